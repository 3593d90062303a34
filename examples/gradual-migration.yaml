# Moves labelled workloads to arm64. Change the weights to 50 and 50, and then to 0 and 100: at each step the policy moves
# running pods one at a time, and stops at a workload whose pods do not get Ready there.
apiVersion: assignments.kube-valet.io/v1alpha1
kind: ClusterPodAssignmentRule
metadata:
  name: to-arm64
spec:
  targetLabels:
    multi-arch: "true"
  scheduling:
    split:
      subsets:
        - name: amd64
          nodeSelector: {kubernetes.io/arch: amd64}
          weight: 90
        - name: arm64
          nodeSelector: {kubernetes.io/arch: arm64}
          weight: 10
---
apiVersion: assignments.kube-valet.io/v1alpha1
kind: PodEvictionPolicy
metadata:
  name: to-arm64
spec:
  action: Evict
  targetSelector:
    matchLabels: {multi-arch: "true"}
