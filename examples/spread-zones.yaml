# Spreads each revision of each Deployment evenly over the zones, unless it has constraints of its own.
apiVersion: assignments.kube-valet.io/v1alpha1
kind: ClusterPodAssignmentRule
metadata:
  name: spread-zones
spec:
  targetOwnerKinds: [ReplicaSet]
  targetSelector:
    matchExpressions:
      - {key: pod-template-hash, operator: Exists}
  scheduling:
    mergeStrategy: IfUnset
    topologySpreadConstraints:
      - topologyKey: topology.kubernetes.io/zone
        maxSkew: 1
        whenUnsatisfiable: DoNotSchedule
        # Counts the pods that share this pod's hash, so one rule serves every Deployment.
        labelSelector: {}
        matchLabelKeys: [pod-template-hash]
