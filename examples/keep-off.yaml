# Keeps new pods out of a failing zone and off two small instance types, whatever affinity they bring.
# Pods that run there already stay; valetctl drift lists them.
apiVersion: assignments.kube-valet.io/v1alpha1
kind: ClusterPodAssignmentRule
metadata:
  name: keep-off
spec:
  scheduling:
    nodeAntiAffinity:
      - {key: topology.kubernetes.io/zone, values: [eu-west-1c]}
      - {key: node.kubernetes.io/instance-type, values: [t3.micro, t3.small]}
