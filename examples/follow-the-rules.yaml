# Moves running pods to where the rules say, and off nodes that are being drained. A Deployment gets its new pod first.
apiVersion: assignments.kube-valet.io/v1alpha1
kind: PodEvictionPolicy
metadata:
  name: all
spec:
  action: Evict
  moveFor: [Rules, Drains]
  afterSeconds: 5
  maxPerMinute: 10
