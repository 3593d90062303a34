# Keeps each workload within its spread constraints, as after a zone has come back, and makes room for large pods that wait.
# Use it beside spread-zones.yaml, or with constraints of the workloads' own.
apiVersion: assignments.kube-valet.io/v1alpha1
kind: PodEvictionPolicy
metadata:
  name: rebalance
spec:
  action: Evict
  moveFor: [Spread, PendingPods]
