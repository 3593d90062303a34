# Objects with only the fields that are required. api.txt records what they are written back as.
{apiVersion: assignments.kube-valet.io/v1alpha1, kind: NodeAssignmentGroup, metadata: {name: empty}, spec: {}}
---
{apiVersion: assignments.kube-valet.io/v1alpha1, kind: PodAssignmentRule, metadata: {name: empty}, spec: {scheduling: {}}}
---
{apiVersion: assignments.kube-valet.io/v1alpha1, kind: ClusterPodAssignmentRule, metadata: {name: empty}, spec: {scheduling: {}}}
---
apiVersion: assignments.kube-valet.io/v1alpha1
kind: NodeAssignmentGroup
metadata: {name: empty-parts}
spec: {targetSelector: {}, assignments: [{name: a, packLeft: {}}]}
status: {}
---
apiVersion: assignments.kube-valet.io/v1alpha1
kind: ClusterPodAssignmentRule
metadata: {name: empty-parts}
spec:
  scheduling:
    affinity:
      nodeAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
          nodeSelectorTerms: [{}, {matchExpressions: [{key: a, operator: Exists}]}]
      podAffinity: {}
      podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: a}]}
    tolerations: [{}]
    topologySpreadConstraints: [{maxSkew: 1, topologyKey: a, whenUnsatisfiable: ScheduleAnyway}]
    pools: [{group: a}]
status: {conditions: [{type: Ready, status: "True", reason: Valid, lastTransitionTime: "2026-01-02T03:04:00Z"}]}
