# A Spark job dies with its driver but survives the loss of an executor, so only executors go to spot nodes.
# Spark sets the label spark-role itself.
apiVersion: assignments.kube-valet.io/v1alpha1
kind: ClusterPodAssignmentRule
metadata:
  name: spark-drivers
spec:
  targetLabels:
    spark-role: driver
  scheduling:
    nodeSelector:
      karpenter.sh/capacity-type: on-demand
---
apiVersion: assignments.kube-valet.io/v1alpha1
kind: ClusterPodAssignmentRule
metadata:
  name: spark-executors
spec:
  targetLabels:
    spark-role: executor
  scheduling:
    nodeSelector:
      karpenter.sh/capacity-type: spot
