# Spreads each revision of each Deployment evenly over the zones, unless it has constraints of its own.
# A zone counts only if it has a node whose labels and taints suit the pod.
apiVersion: assignments.kube-valet.io/v1alpha1
kind: ClusterPodAssignmentRule
metadata:
  name: spread-zones
spec:
  targetOwnerKinds: [ReplicaSet]
  scheduling:
    mergeStrategy: IfUnset
    spreadOver:
      # Leave out whenUnsatisfiable if pods may also use nodes that have no zone, or overflow from a zone that is full.
      - {topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: DoNotSchedule}
