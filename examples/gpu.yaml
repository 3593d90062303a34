# Only pods that ask for a GPU get the nodes of Karpenter's NodePool "gpu".
# On GKE the label is cloud.google.com/gke-nodepool; for EKS node groups, eks.amazonaws.com/nodegroup.
apiVersion: assignments.kube-valet.io/v1alpha1
kind: NodeAssignmentGroup
metadata:
  name: node-pools
spec:
  existingLabel: karpenter.sh/nodepool
  # The device plugin and the drivers ask for no GPU, but must run there.
  daemonSetNamespaces: [gpu-operator]
  assignments:
    - {name: gpu, access: Exclusive}
---
apiVersion: assignments.kube-valet.io/v1alpha1
kind: ClusterPodAssignmentRule
metadata:
  name: gpu
spec:
  targetResources: [nvidia.com/*]
  scheduling:
    pools:
      - {group: node-pools, assignments: [gpu]}
    tolerations:
      - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
