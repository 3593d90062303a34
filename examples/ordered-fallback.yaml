# Sends up to four pods of each labelled workload to reserved nodes, the rest to spot nodes, and to on-demand nodes only
# those that find no node there for two minutes. Subsets with no weight are used in their order.
apiVersion: assignments.kube-valet.io/v1alpha1
kind: ClusterPodAssignmentRule
metadata:
  name: cheapest-first
spec:
  targetLabels:
    capacity: cheapest
  scheduling:
    split:
      subsets:
        - name: reserved
          nodeSelector: {karpenter.sh/capacity-type: reserved}
          max: 4
        - name: spot
          nodeSelector: {karpenter.sh/capacity-type: spot}
        - name: on-demand
          nodeSelector: {karpenter.sh/capacity-type: on-demand}
      fallbackSeconds: 120
