# Runs 70% of each labelled workload's pods on spot nodes. The first two go on demand, where there is room.
# A pod that finds no node for five minutes is replaced in the other subset.
apiVersion: assignments.kube-valet.io/v1alpha1
kind: ClusterPodAssignmentRule
metadata:
  name: spot-with-a-floor
spec:
  targetLabels:
    spot: allowed
  scheduling:
    split:
      subsets:
        - name: on-demand
          nodeSelector: {karpenter.sh/capacity-type: on-demand}
          weight: 30
          min: 2
        - name: spot
          nodeSelector: {karpenter.sh/capacity-type: spot}
          tolerations: [{key: spot, operator: Exists}]
          weight: 70
      fallbackSeconds: 300
