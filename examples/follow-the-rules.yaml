# Moves running pods to where the rules say: one pod of a workload at a time, and within disruption budgets.
apiVersion: assignments.kube-valet.io/v1alpha1
kind: PodEvictionPolicy
metadata:
  name: all
spec:
  action: Evict
  afterSeconds: 5
  maxPerMinute: 10
