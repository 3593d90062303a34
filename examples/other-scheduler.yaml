# Hands the pods of the namespaces labelled scheduler=yunikorn to that scheduler.
apiVersion: assignments.kube-valet.io/v1alpha1
kind: ClusterPodAssignmentRule
metadata:
  name: yunikorn
spec:
  namespaceSelector:
    matchLabels:
      scheduler: yunikorn
  scheduling:
    schedulerName: yunikorn
