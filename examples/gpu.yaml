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
  # Either will do: a resource of the device plugin, or a claim for the DRA driver's class.
  targetResources: [nvidia.com/*]
  targetDeviceClasses: [gpu.nvidia.com]
  scheduling:
    pools:
      - {group: node-pools, assignments: [gpu]}
      # For such a pod that comes with its nodeName, as one from a backup may.
      - {group: node-pools, assignments: [gpu], placement: Allow}
    tolerations:
      - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
