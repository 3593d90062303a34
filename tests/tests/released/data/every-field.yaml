# Every field of the released types, none at its default. These objects are only read and written, so need not be valid.
apiVersion: assignments.kube-valet.io/v1alpha1
kind: NodeAssignmentGroup
metadata: {name: work, generation: 3, finalizers: [nag.finalizer.kube-valet.io]}
spec:
  targetLabels: {role: worker}
  targetSelector:
    matchLabels: {disk: ssd}
    matchExpressions: [{key: zone, operator: In, values: [a, b]}]
  existingLabel: example.com/pool
  paused: true
  notReadyGraceSeconds: 30
  cordonGraceSeconds: 40
  maxMovesPerMinute: 5
  deletionPolicy: Orphan
  startupTaint: example.com/starting
  daemonSetNamespaces: [monitoring]
  assignments:
    - &assignment
      name: jobs
      mode: LabelAndTaint
      taintEffect: NoExecute
      numDesired: 2
      percentDesired: 10
      capacityDesired: {cpu: "64", memory: 1Ti}
      maxDesired: 9
      spreadBy: zone
      takeNodes: Empty
      access: Exclusive
      schedulingMode: PackLeft
      packLeft: {fullPercent: 70, numAvoid: 3, percentAvoid: 15, autoscalerSafe: true}
  defaultAssignment: *assignment
status:
  observedGeneration: 3
  numMatched: 7
  assignments: [{name: jobs, desired: 4, current: 3, available: 2}]
  summary: jobs=3/4
  recentMoves: [{time: "2026-01-02T03:04:05Z", count: 2}]
  conditions:
    - {type: Ready, status: "False", reason: Moving, message: soon, lastTransitionTime: "2026-01-02T03:04:00Z", observedGeneration: 3}
---
apiVersion: assignments.kube-valet.io/v1alpha1
kind: ClusterPodAssignmentRule
metadata: {name: jobs, generation: 2}
spec:
  targetLabels: {app: web}
  targetSelector: &selector
    matchLabels: {tier: front}
    matchExpressions: [{key: track, operator: NotIn, values: [canary]}]
  targetOwnerKinds: [Job]
  excludeOwnerKinds: [DaemonSet]
  targetResources: [nvidia.com/*]
  namespaceSelector: &namespaces
    matchLabels: {tenant: red}
    matchExpressions: [{key: stage, operator: In, values: [live]}]
  enforced: true
  priority: -5
  action: Audit
  onConflict: Deny
  scheduling:
    mergeStrategy: IfUnset
    nodeSelector: {disk: ssd}
    nodeSelectorFromNamespace: {zone: home-zone}
    affinity:
      nodeAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
          nodeSelectorTerms:
            - &nodes
              matchExpressions: [{key: cores, operator: Gt, values: ["4"]}]
              matchFields: [{key: metadata.name, operator: NotIn, values: [node-1]}]
        preferredDuringSchedulingIgnoredDuringExecution: [{weight: 10, preference: *nodes}]
      podAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
          - &pods
            labelSelector: *selector
            namespaces: [shop]
            namespaceSelector: *namespaces
            topologyKey: zone
            matchLabelKeys: [version]
            mismatchLabelKeys: [shard]
        preferredDuringSchedulingIgnoredDuringExecution: [{weight: 20, podAffinityTerm: *pods}]
      podAntiAffinity:
        requiredDuringSchedulingIgnoredDuringExecution: [*pods]
        preferredDuringSchedulingIgnoredDuringExecution: [{weight: 30, podAffinityTerm: *pods}]
    tolerations: [{key: spot, operator: Equal, value: "true", effect: NoExecute, tolerationSeconds: 60}]
    topologySpreadConstraints:
      - maxSkew: 2
        topologyKey: zone
        whenUnsatisfiable: DoNotSchedule
        labelSelector: *selector
        minDomains: 3
        nodeAffinityPolicy: Ignore
        nodeTaintsPolicy: Honor
        matchLabelKeys: [version]
    schedulerName: batch
    nodeAntiAffinity: [{key: lifecycle, values: [spot]}]
    pools: [{group: work, assignments: [jobs], assignmentFromNamespaceLabel: tenant, placement: Prefer, weight: 40}]
status:
  observedGeneration: 2
  conditions:
    - {type: Ready, status: "True", reason: Valid, message: fine, lastTransitionTime: "2026-01-02T03:04:00Z", observedGeneration: 2}
