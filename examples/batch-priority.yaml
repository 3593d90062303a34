# The pods of the ServiceAccount "batch" yield to all others, but Karpenter does not interrupt them to save a node.
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: batch
value: -100
preemptionPolicy: Never
---
apiVersion: assignments.kube-valet.io/v1alpha1
kind: ClusterPodAssignmentRule
metadata:
  name: batch-priority
spec:
  targetServiceAccounts: [batch]
  scheduling:
    priorityClassName: batch
    annotations:
      karpenter.sh/do-not-disrupt: "true"
