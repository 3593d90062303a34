# Sends new pods to the fullest workers, and moves the pods of the emptiest there, so that those nodes can be removed.
apiVersion: assignments.kube-valet.io/v1alpha1
kind: NodeAssignmentGroup
metadata:
  name: workers
spec:
  targetLabels:
    node-role.kubernetes.io/worker: ""
  defaultAssignment:
    name: packed
    schedulingMode: PackLeft
    packLeft: {autoscalerSafe: true}
---
apiVersion: assignments.kube-valet.io/v1alpha1
kind: PodEvictionPolicy
metadata:
  name: free-nodes
spec:
  # To see first what it would do, write Audit and read `kubectl describe pep free-nodes`.
  action: Evict
  moveFor: [Packing]
