# What the recorder applies. Between them, the groups and the rules use every field.
{apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {tenant: red, home-zone: a}}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: lab, labels: {tenant: blue}}}
---
apiVersion: assignments.kube-valet.io/v1alpha1
kind: NodeAssignmentGroup
metadata: {name: work}
spec:
  targetLabels: {node-role.kubernetes.io/worker: ""}
  targetSelector:
    matchLabels: {kubernetes.io/os: linux}
    matchExpressions: [{key: example.com/pool, operator: DoesNotExist}]
  notReadyGraceSeconds: 60
  cordonGraceSeconds: 30
  maxMovesPerMinute: 10
  startupTaint: example.com/starting
  daemonSetNamespaces: [lab]
  assignments:
    - {name: red, mode: LabelAndTaint, taintEffect: NoExecute, numDesired: 2, maxDesired: 3, access: Exclusive,
       spreadBy: topology.kubernetes.io/zone}
    - {name: jobs, mode: LabelAndTaint, percentDesired: 10, capacityDesired: {cpu: "12", memory: 1Gi}, access: Audit,
       takeNodes: Free}
  defaultAssignment:
    name: rest
    schedulingMode: PackLeft
    packLeft: {fullPercent: 50, numAvoid: 1, percentAvoid: 10}
---
apiVersion: assignments.kube-valet.io/v1alpha1
kind: NodeAssignmentGroup
metadata: {name: scaled}
spec:
  targetLabels: {example.com/pool: spot}
  deletionPolicy: Orphan
  assignments:
    - {name: batch, mode: LabelAndTaint, taintEffect: PreferNoSchedule, numDesired: 5, takeNodes: Empty,
       schedulingMode: PackLeft, packLeft: {autoscalerSafe: true}}
---
apiVersion: assignments.kube-valet.io/v1alpha1
kind: NodeAssignmentGroup
metadata: {name: cloud}
spec:
  existingLabel: example.com/pool
  assignments: [{name: gpu, access: Exclusive}, {name: spot}]
---
apiVersion: assignments.kube-valet.io/v1alpha1
kind: NodeAssignmentGroup
metadata: {name: later}
spec:
  paused: true
  assignments: [{name: canary, numDesired: 1}]
---
apiVersion: assignments.kube-valet.io/v1alpha1
kind: ClusterPodAssignmentRule
metadata: {name: tenants}
spec:
  enforced: true
  onConflict: Deny
  namespaceSelector: {matchExpressions: [{key: tenant, operator: In, values: [red]}]}
  excludeOwnerKinds: [DaemonSet]
  scheduling:
    pools: [{group: work, assignmentFromNamespaceLabel: tenant}]
---
apiVersion: assignments.kube-valet.io/v1alpha1
kind: ClusterPodAssignmentRule
metadata: {name: jobs}
spec:
  priority: 10
  targetOwnerKinds: [Job]
  scheduling:
    schedulerName: batch
    pools:
      - {group: work, assignments: [jobs], placement: Prefer, weight: 40}
      - {group: scaled, placement: Avoid}
    nodeAntiAffinity: [{key: example.com/lifecycle, values: [preemptible]}]
---
apiVersion: assignments.kube-valet.io/v1alpha1
kind: ClusterPodAssignmentRule
metadata: {name: gpu}
spec:
  targetResources: [nvidia.com/*]
  scheduling:
    pools: [{group: cloud, assignments: [gpu]}]
    tolerations: [{key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}]
---
apiVersion: assignments.kube-valet.io/v1alpha1
kind: ClusterPodAssignmentRule
metadata: {name: home-zone}
spec:
  targetLabels: {app: local}
  scheduling:
    nodeSelectorFromNamespace: {topology.kubernetes.io/zone: home-zone}
---
# Only an Audit rule has matchLabelKeys, because each version of the API server rewrites them in a pod differently.
apiVersion: assignments.kube-valet.io/v1alpha1
kind: ClusterPodAssignmentRule
metadata: {name: trial}
spec:
  action: Audit
  targetSelector: {matchLabels: {app: web}}
  scheduling:
    affinity:
      podAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
          - {labelSelector: {}, topologyKey: kubernetes.io/hostname, matchLabelKeys: [version], mismatchLabelKeys: [shard]}
    topologySpreadConstraints:
      - {maxSkew: 1, topologyKey: kubernetes.io/hostname, whenUnsatisfiable: ScheduleAnyway, labelSelector: {},
         matchLabelKeys: [version]}
---
apiVersion: assignments.kube-valet.io/v1alpha1
kind: PodAssignmentRule
metadata: {name: web, namespace: default}
spec:
  targetLabels: {app: web}
  targetSelector: {matchExpressions: [{key: track, operator: NotIn, values: [canary]}]}
  scheduling:
    nodeSelector: {kubernetes.io/os: linux}
    affinity:
      nodeAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
          nodeSelectorTerms:
            - matchExpressions: [{key: node-role.kubernetes.io/worker, operator: Exists}]
            - matchFields: [{key: metadata.name, operator: In, values: [spot-1]}]
        preferredDuringSchedulingIgnoredDuringExecution:
          - {weight: 10, preference: {matchExpressions: [{key: example.com/cores, operator: Gt, values: ["4"]}]}}
      podAffinity:
        preferredDuringSchedulingIgnoredDuringExecution:
          - weight: 20
            podAffinityTerm:
              labelSelector: {matchLabels: {app: cache}}
              namespaces: [shop]
              namespaceSelector: {matchLabels: {tenant: blue}}
              topologyKey: topology.kubernetes.io/zone
      podAntiAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
          - {labelSelector: {matchLabels: {app: db}}, topologyKey: kubernetes.io/hostname}
    tolerations: [{key: example.com/draining, operator: Equal, value: "yes", effect: NoExecute, tolerationSeconds: 60}]
    topologySpreadConstraints:
      - {maxSkew: 2, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: DoNotSchedule, minDomains: 2,
         labelSelector: {matchLabels: {app: web}}, nodeAffinityPolicy: Ignore, nodeTaintsPolicy: Honor}
---
apiVersion: assignments.kube-valet.io/v1alpha1
kind: PodAssignmentRule
metadata: {name: overwrite, namespace: lab}
spec:
  targetLabels: {app: overwritten}
  scheduling:
    mergeStrategy: OverwriteAll
    nodeSelector: {example.com/pool: spot}
    pools: [{group: scaled, placement: Allow}]
---
apiVersion: assignments.kube-valet.io/v1alpha1
kind: PodAssignmentRule
metadata: {name: fallback, namespace: lab}
spec:
  priority: -1
  targetLabels: {app: defaulted}
  scheduling:
    mergeStrategy: IfUnset
    nodeSelector: {kubernetes.io/os: linux}
    pools: [{group: work, assignments: [jobs], placement: Forbid}]
---
apiVersion: assignments.kube-valet.io/v1alpha1
kind: PodAssignmentRule
metadata: {name: early, namespace: lab}
spec:
  targetLabels: {app: early}
  scheduling:
    pools: [{group: planned, assignments: [next]}]
