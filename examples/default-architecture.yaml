# Pods that name no architecture run on amd64. Those that choose one keep their choice.
apiVersion: assignments.kube-valet.io/v1alpha1
kind: ClusterPodAssignmentRule
metadata:
  name: default-architecture
spec:
  scheduling:
    mergeStrategy: IfUnset
    nodeSelector:
      kubernetes.io/arch: amd64
