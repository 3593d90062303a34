apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: nodeassignmentgroups.assignments.kube-valet.io
spec:
  group: assignments.kube-valet.io
  names:
    categories:
    - valet
    kind: NodeAssignmentGroup
    plural: nodeassignmentgroups
    shortNames:
    - nag
    - nags
    singular: nodeassignmentgroup
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.numMatched
      name: Matched
      type: integer
    - jsonPath: .status.summary
      name: Pools
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Keeps nodes in pools, by label and taint.
        properties:
          spec:
            description: Which nodes the group covers, and the pools that it divides them into.
            properties:
              assignments:
                description: The pools, highest priority first.
                items:
                  description: One pool of nodes.
                  properties:
                    access:
                      default: Open
                      description: Open to all pods; Exclusive to those that a cluster rule sends or allows here; or Audit, which only records the pods that Exclusive would keep out.
                      enum:
                      - Open
                      - Audit
                      - Exclusive
                      type: string
                    capacityDesired:
                      additionalProperties:
                        minimum: 0.0
                        pattern: ^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$
                        x-kubernetes-int-or-string: true
                      description: Allocatable resources that the members must add up to, such as cpu or nvidia.com/gpu.
                      maxProperties: 64
                      type: object
                    elastic:
                      description: Lets the pool grow above its size, up to maxDesired, while pods wait for it.
                      properties:
                        idleSeconds:
                          description: A node goes back once no pod has depended on it for this long. If left out, 300.
                          format: int32
                          maximum: 2147483647.0
                          minimum: 0.0
                          type: integer
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    maxDesired:
                      description: The most nodes that the pool may have.
                      format: int32
                      maximum: 2147483647.0
                      minimum: 0.0
                      type: integer
                    mode:
                      default: LabelOnly
                      description: LabelOnly, or LabelAndTaint to keep out pods that do not tolerate the pool.
                      enum:
                      - LabelOnly
                      - LabelAndTaint
                      type: string
                    name:
                      description: The value of the members' label and taint.
                      maxLength: 63
                      pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                      type: string
                    numDesired:
                      default: 0
                      description: How many nodes the pool wants at least. An elastic pool is guaranteed these.
                      format: int32
                      maximum: 2147483647.0
                      minimum: 0.0
                      type: integer
                    packLeft:
                      description: Tunes PackLeft.
                      properties:
                        autoscalerSafe:
                          default: false
                          description: Uses a taint key that the cluster autoscaler leaves out of its node templates.
                          type: boolean
                        fullPercent:
                          default: 80
                          description: A node whose CPU or memory is requested above this share counts as full.
                          format: int32
                          maximum: 100.0
                          minimum: 0.0
                          type: integer
                        numAvoid:
                          default: 1
                          description: How many nodes are kept as Avoid, to take what the Use nodes cannot. Always one or more.
                          format: int32
                          maximum: 2147483647.0
                          minimum: 0.0
                          type: integer
                        percentAvoid:
                          default: 0
                          description: The same as a share of the members, rounded down. The larger number counts.
                          format: int32
                          maximum: 100.0
                          minimum: 0.0
                          type: integer
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    percentDesired:
                      default: 0
                      description: "The share of the group's nodes that the pool wants at least: rounded down, but one node or more when above 0."
                      format: int32
                      maximum: 100.0
                      minimum: 0.0
                      type: integer
                    releaseNodes:
                      description: "When a member leaves. If left out: once no pod depends on its label, with a PreferNoSchedule taint until then. Idle: the same with NoSchedule. Now: at once."
                      enum:
                      - Now
                      - Idle
                      type: string
                    releaseTimeoutSeconds:
                      description: How long a leaving member waits for its pods at most. If left out, for ever.
                      format: int32
                      maximum: 2147483647.0
                      minimum: 0.0
                      type: integer
                    schedulingMode:
                      description: PackLeft fills the pool from one side, so that the other empties.
                      enum:
                      - PackLeft
                      type: string
                    spreadBy:
                      description: A node label over whose values the members are spread evenly.
                      maxLength: 317
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                      type: string
                    taintEffect:
                      default: NoSchedule
                      description: The effect of the taint under LabelAndTaint. NoExecute evicts running pods, whatever their disruption budgets.
                      enum:
                      - NoSchedule
                      - PreferNoSchedule
                      - NoExecute
                      type: string
                    takeNodes:
                      default: Any
                      description: "Which nodes the pool may take. Any: also those of lower pools. Free: only those with no pool or the default. Empty: free nodes that run only DaemonSet and mirror pods."
                      enum:
                      - Any
                      - Free
                      - Empty
                      type: string
                    targetSelector:
                      description: The pool takes only those of the group's nodes whose labels match.
                      properties:
                        matchExpressions:
                          description: Requirements that must all hold.
                          items:
                            description: A requirement on one label.
                            properties:
                              key:
                                description: The label's key.
                                maxLength: 317
                                pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                type: string
                              operator:
                                description: In, NotIn, Exists or DoesNotExist. NotIn also holds where the label is absent.
                                enum:
                                - In
                                - NotIn
                                - Exists
                                - DoesNotExist
                                type: string
                              values:
                                description: The values for In and NotIn.
                                items:
                                  maxLength: 63
                                  pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                  type: string
                                maxItems: 1024
                                type: array
                            required:
                            - key
                            - operator
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                            x-kubernetes-validations:
                            - fieldPath: .values
                              message: In and NotIn need values; Exists and DoesNotExist take none
                              rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)
                          maxItems: 64
                          type: array
                        matchLabels:
                          additionalProperties:
                            maxLength: 63
                            nullable: true
                            pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                            type: string
                          description: Labels that must be there, with these values.
                          maxProperties: 64
                          type: object
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                  required:
                  - name
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                maxItems: 1024
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              cordonGraceSeconds:
                default: 0
                description: How long a cordoned member still counts toward its pool's size.
                format: int32
                maximum: 2147483647.0
                minimum: 0.0
                type: integer
              daemonSetNamespaces:
                description: Namespaces whose DaemonSets may run on the group's exclusive pools; * for all.
                items:
                  maxLength: 63
                  pattern: ^(\*|[a-z0-9]([-a-z0-9]*[a-z0-9])?)$
                  type: string
                maxItems: 1024
                type: array
              defaultAssignment:
                description: Gets every node that is left over, available or not. Its size fields are ignored.
                properties:
                  access:
                    default: Open
                    description: Open to all pods; Exclusive to those that a cluster rule sends or allows here; or Audit, which only records the pods that Exclusive would keep out.
                    enum:
                    - Open
                    - Audit
                    - Exclusive
                    type: string
                  capacityDesired:
                    additionalProperties:
                      minimum: 0.0
                      pattern: ^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$
                      x-kubernetes-int-or-string: true
                    description: Allocatable resources that the members must add up to, such as cpu or nvidia.com/gpu.
                    maxProperties: 64
                    type: object
                  elastic:
                    description: Lets the pool grow above its size, up to maxDesired, while pods wait for it.
                    properties:
                      idleSeconds:
                        description: A node goes back once no pod has depended on it for this long. If left out, 300.
                        format: int32
                        maximum: 2147483647.0
                        minimum: 0.0
                        type: integer
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  maxDesired:
                    description: The most nodes that the pool may have.
                    format: int32
                    maximum: 2147483647.0
                    minimum: 0.0
                    type: integer
                  mode:
                    default: LabelOnly
                    description: LabelOnly, or LabelAndTaint to keep out pods that do not tolerate the pool.
                    enum:
                    - LabelOnly
                    - LabelAndTaint
                    type: string
                  name:
                    description: The value of the members' label and taint.
                    maxLength: 63
                    pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                    type: string
                  numDesired:
                    default: 0
                    description: How many nodes the pool wants at least. An elastic pool is guaranteed these.
                    format: int32
                    maximum: 2147483647.0
                    minimum: 0.0
                    type: integer
                  packLeft:
                    description: Tunes PackLeft.
                    properties:
                      autoscalerSafe:
                        default: false
                        description: Uses a taint key that the cluster autoscaler leaves out of its node templates.
                        type: boolean
                      fullPercent:
                        default: 80
                        description: A node whose CPU or memory is requested above this share counts as full.
                        format: int32
                        maximum: 100.0
                        minimum: 0.0
                        type: integer
                      numAvoid:
                        default: 1
                        description: How many nodes are kept as Avoid, to take what the Use nodes cannot. Always one or more.
                        format: int32
                        maximum: 2147483647.0
                        minimum: 0.0
                        type: integer
                      percentAvoid:
                        default: 0
                        description: The same as a share of the members, rounded down. The larger number counts.
                        format: int32
                        maximum: 100.0
                        minimum: 0.0
                        type: integer
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  percentDesired:
                    default: 0
                    description: "The share of the group's nodes that the pool wants at least: rounded down, but one node or more when above 0."
                    format: int32
                    maximum: 100.0
                    minimum: 0.0
                    type: integer
                  releaseNodes:
                    description: "When a member leaves. If left out: once no pod depends on its label, with a PreferNoSchedule taint until then. Idle: the same with NoSchedule. Now: at once."
                    enum:
                    - Now
                    - Idle
                    type: string
                  releaseTimeoutSeconds:
                    description: How long a leaving member waits for its pods at most. If left out, for ever.
                    format: int32
                    maximum: 2147483647.0
                    minimum: 0.0
                    type: integer
                  schedulingMode:
                    description: PackLeft fills the pool from one side, so that the other empties.
                    enum:
                    - PackLeft
                    type: string
                  spreadBy:
                    description: A node label over whose values the members are spread evenly.
                    maxLength: 317
                    pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                    type: string
                  taintEffect:
                    default: NoSchedule
                    description: The effect of the taint under LabelAndTaint. NoExecute evicts running pods, whatever their disruption budgets.
                    enum:
                    - NoSchedule
                    - PreferNoSchedule
                    - NoExecute
                    type: string
                  takeNodes:
                    default: Any
                    description: "Which nodes the pool may take. Any: also those of lower pools. Free: only those with no pool or the default. Empty: free nodes that run only DaemonSet and mirror pods."
                    enum:
                    - Any
                    - Free
                    - Empty
                    type: string
                  targetSelector:
                    description: The pool takes only those of the group's nodes whose labels match.
                    properties:
                      matchExpressions:
                        description: Requirements that must all hold.
                        items:
                          description: A requirement on one label.
                          properties:
                            key:
                              description: The label's key.
                              maxLength: 317
                              pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                              type: string
                            operator:
                              description: In, NotIn, Exists or DoesNotExist. NotIn also holds where the label is absent.
                              enum:
                              - In
                              - NotIn
                              - Exists
                              - DoesNotExist
                              type: string
                            values:
                              description: The values for In and NotIn.
                              items:
                                maxLength: 63
                                pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                type: string
                              maxItems: 1024
                              type: array
                          required:
                          - key
                          - operator
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                          x-kubernetes-validations:
                          - fieldPath: .values
                            message: In and NotIn need values; Exists and DoesNotExist take none
                            rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)
                        maxItems: 64
                        type: array
                      matchLabels:
                        additionalProperties:
                          maxLength: 63
                          nullable: true
                          pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                          type: string
                        description: Labels that must be there, with these values.
                        maxProperties: 64
                        type: object
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                required:
                - name
                type: object
                x-kubernetes-preserve-unknown-fields: true
              deletionPolicy:
                default: Clean
                description: "What deleting the group does to its labels and taints: Clean removes them, Orphan leaves them."
                enum:
                - Clean
                - Orphan
                type: string
              existingLabel:
                description: Takes the members from this node label, which something else keeps, and writes no node. Each pool names one of its values. Cannot be changed.
                maxLength: 317
                pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                type: string
              ignoreAutoscalers:
                description: Lets pools that would mislead an autoscaler take its nodes all the same.
                type: boolean
              maxMovesPerMinute:
                default: 20
                description: "Paces the moves that can hurt: out of a pool other than the default, or into a NoExecute taint. 0 is no limit."
                format: int32
                maximum: 2147483647.0
                minimum: 0.0
                type: integer
              notReadyGraceSeconds:
                default: 120
                description: How long a member that is not Ready still counts toward its pool's size.
                format: int32
                maximum: 2147483647.0
                minimum: 0.0
                type: integer
              paused:
                default: false
                description: Reports, but writes no node.
                type: boolean
              startupTaint:
                description: The key of a taint that new nodes register with. It is removed once the node is Ready, in the write that gives it its pools.
                maxLength: 317
                pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                type: string
              targetLabels:
                additionalProperties:
                  maxLength: 63
                  nullable: true
                  pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                  type: string
                description: Labels that a node must have, with these values. With neither this nor targetSelector, every node is selected, the control plane too.
                maxProperties: 64
                type: object
              targetSelector:
                description: A selector that a node's labels must match as well.
                properties:
                  matchExpressions:
                    description: Requirements that must all hold.
                    items:
                      description: A requirement on one label.
                      properties:
                        key:
                          description: The label's key.
                          maxLength: 317
                          pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                          type: string
                        operator:
                          description: In, NotIn, Exists or DoesNotExist. NotIn also holds where the label is absent.
                          enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                          type: string
                        values:
                          description: The values for In and NotIn.
                          items:
                            maxLength: 63
                            pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                            type: string
                          maxItems: 1024
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      x-kubernetes-validations:
                      - fieldPath: .values
                        message: In and NotIn need values; Exists and DoesNotExist take none
                        rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)
                    maxItems: 64
                    type: array
                  matchLabels:
                    additionalProperties:
                      maxLength: 63
                      nullable: true
                      pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                      type: string
                    description: Labels that must be there, with these values.
                    maxProperties: 64
                    type: object
                type: object
                x-kubernetes-preserve-unknown-fields: true
            type: object
            x-kubernetes-preserve-unknown-fields: true
            x-kubernetes-validations:
            - fieldPath: .existingLabel
              message: existingLabel cannot be changed; create a new group
              rule: has(self.existingLabel) == has(oldSelf.existingLabel) && (!has(self.existingLabel) || self.existingLabel == oldSelf.existingLabel)
            - fieldPath: .defaultAssignment.name
              message: a pool has this name already; choose another
              rule: "!has(self.defaultAssignment) || !has(self.assignments) || self.assignments.all(a, a.name != self.defaultAssignment.name)"
            - fieldPath: .existingLabel
              message: a group with existingLabel writes no node; remove defaultAssignment and startupTaint
              rule: "!has(self.existingLabel) || !has(self.defaultAssignment) && !has(self.startupTaint)"
            - fieldPath: .assignments
              message: with existingLabel, a pool may set only name and access
              rule: "!has(self.existingLabel) || !has(self.assignments) || self.assignments.all(a, a.mode == 'LabelOnly' && a.taintEffect == 'NoSchedule' && a.numDesired == 0 && a.percentDesired == 0 && a.takeNodes == 'Any' && !has(a.capacityDesired) && !has(a.maxDesired) && !has(a.spreadBy) && !has(a.schedulingMode) && !has(a.packLeft) && !has(a.targetSelector) && !has(a.elastic) && !has(a.releaseNodes) && !has(a.releaseTimeoutSeconds))"
          status:
            description: What the controller last saw of the group.
            properties:
              assignments:
                description: The size of each pool, the default last.
                items:
                  description: The size of one pool.
                  properties:
                    access:
                      description: Exclusive, if the pool is. Its nodes stay so after it is removed or renamed, until they are relabelled.
                      enum:
                      - Open
                      - Audit
                      - Exclusive
                      type: string
                    available:
                      description: How many of those are Ready, schedulable and not being removed.
                      format: int32
                      maximum: 2147483647.0
                      minimum: 0.0
                      type: integer
                    current:
                      description: How many nodes carry its label.
                      format: int32
                      maximum: 2147483647.0
                      minimum: 0.0
                      type: integer
                    desired:
                      description: How many nodes it wants.
                      format: int32
                      maximum: 2147483647.0
                      minimum: 0.0
                      type: integer
                    name:
                      description: The pool's name.
                      type: string
                    releaseNodes:
                      description: As the pool has it, for its nodes after it is removed.
                      enum:
                      - Now
                      - Idle
                      type: string
                  required:
                  - available
                  - current
                  - desired
                  - name
                  type: object
                type: array
              conditions:
                description: Ready, with the reason Satisfied, Moving, NotEnoughNodes, Autoscaled, Paused, Unstable or Invalid.
                items:
                  description: One aspect of an object's state.
                  properties:
                    lastTransitionTime:
                      description: When the status last changed, in RFC 3339.
                      format: date-time
                      type: string
                    message:
                      description: The cause, for people to read.
                      type: string
                    observedGeneration:
                      description: The generation that this condition describes.
                      format: int64
                      type: integer
                    reason:
                      description: The cause, in one word.
                      type: string
                    status:
                      description: True or False.
                      type: string
                    type:
                      description: "The aspect: Ready."
                      type: string
                  required:
                  - lastTransitionTime
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              formerAssignments:
                description: Pools that were removed or renamed, for as long as a node has their label.
                items:
                  description: The size of one pool.
                  properties:
                    access:
                      description: Exclusive, if the pool is. Its nodes stay so after it is removed or renamed, until they are relabelled.
                      enum:
                      - Open
                      - Audit
                      - Exclusive
                      type: string
                    available:
                      description: How many of those are Ready, schedulable and not being removed.
                      format: int32
                      maximum: 2147483647.0
                      minimum: 0.0
                      type: integer
                    current:
                      description: How many nodes carry its label.
                      format: int32
                      maximum: 2147483647.0
                      minimum: 0.0
                      type: integer
                    desired:
                      description: How many nodes it wants.
                      format: int32
                      maximum: 2147483647.0
                      minimum: 0.0
                      type: integer
                    name:
                      description: The pool's name.
                      type: string
                    releaseNodes:
                      description: As the pool has it, for its nodes after it is removed.
                      enum:
                      - Now
                      - Idle
                      type: string
                  required:
                  - available
                  - current
                  - desired
                  - name
                  type: object
                type: array
              heedsAutoscalers:
                description: The group keeps off autoscaled nodes unless ignoreAutoscalers is true. A group from before valet 0.2 lacks this, and does so only if ignoreAutoscalers is false.
                type: boolean
              numMatched:
                default: 0
                description: How many nodes the group selects.
                format: int32
                maximum: 2147483647.0
                minimum: 0.0
                type: integer
              observedGeneration:
                description: The generation that this status describes.
                format: int64
                type: integer
              recentMoves:
                description: The latest moves that count toward maxMovesPerMinute. They are recorded before they are made, so that a restart keeps the pace.
                items:
                  description: Paced moves that were made together.
                  properties:
                    count:
                      description: How many.
                      format: int32
                      maximum: 2147483647.0
                      minimum: 0.0
                      type: integer
                    time:
                      description: When, in RFC 3339. They count for a minute from then.
                      format: date-time
                      type: string
                  required:
                  - count
                  - time
                  type: object
                type: array
              summary:
                description: The first few pools on one line, each as name=current/desired.
                type: string
            type: object
        required:
        - spec
        title: NodeAssignmentGroup
        type: object
        x-kubernetes-preserve-unknown-fields: true
        x-kubernetes-validations:
        - message: metadata.name becomes part of a label key; use at most 63 characters
          optionalOldSelf: true
          rule: oldSelf.hasValue() || size(self.metadata.name) <= 63
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: podassignmentrules.assignments.kube-valet.io
spec:
  group: assignments.kube-valet.io
  names:
    categories:
    - valet
    kind: PodAssignmentRule
    plural: podassignmentrules
    shortNames:
    - par
    - pars
    singular: podassignmentrule
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.priority
      name: Priority
      type: integer
    - jsonPath: .spec.scheduling.mergeStrategy
      name: Strategy
      type: string
    - jsonPath: .spec.action
      name: Action
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Sends the new pods of its namespace to the right nodes.
        properties:
          spec:
            description: Which pods the rule selects, and what it gives them.
            properties:
              action:
                default: Apply
                description: Apply, or Audit to record the match in an annotation and change no scheduling field.
                enum:
                - Apply
                - Audit
                type: string
              enforced:
                default: false
                description: Applies after ordinary rules, always merges, and cannot be opted out of. Cluster rules only.
                type: boolean
              excludeOwnerKinds:
                description: Kinds that the pod's controlling owner must not have. In an enforced rule, only DaemonSet.
                items:
                  maxLength: 63
                  pattern: ^[A-Z][A-Za-z0-9]*$
                  type: string
                maxItems: 64
                type: array
              namespaceSelector:
                description: A selector that the labels of the pod's namespace must match. Cluster rules only.
                properties:
                  matchExpressions:
                    description: Requirements that must all hold.
                    items:
                      description: A requirement on one label.
                      properties:
                        key:
                          description: The label's key.
                          maxLength: 317
                          pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                          type: string
                        operator:
                          description: In, NotIn, Exists or DoesNotExist. NotIn also holds where the label is absent.
                          enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                          type: string
                        values:
                          description: The values for In and NotIn.
                          items:
                            maxLength: 63
                            pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                            type: string
                          maxItems: 1024
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      x-kubernetes-validations:
                      - fieldPath: .values
                        message: In and NotIn need values; Exists and DoesNotExist take none
                        rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)
                    maxItems: 64
                    type: array
                  matchLabels:
                    additionalProperties:
                      maxLength: 63
                      nullable: true
                      pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                      type: string
                    description: Labels that must be there, with these values.
                    maxProperties: 64
                    type: object
                type: object
                x-kubernetes-preserve-unknown-fields: true
              onConflict:
                default: Warn
                description: "For a pod that contradicts the rule: Warn admits it with a warning, Deny refuses it."
                enum:
                - Warn
                - Deny
                type: string
              priority:
                default: 0
                description: Among cluster rules, a namespace's rules or enforced rules, the higher wins.
                format: int32
                maximum: 2147483647.0
                minimum: -2147483648.0
                type: integer
              scheduling:
                description: What the rule gives to a pod. A field that is empty counts as not set.
                properties:
                  affinity:
                    description: Affinity, as in a pod. When merged, a node must match both the pod's required terms and the rule's.
                    properties:
                      nodeAffinity:
                        description: The nodes that the pod must or should run on.
                        properties:
                          preferredDuringSchedulingIgnoredDuringExecution:
                            description: What a node should match.
                            items:
                              description: A term that adds to the score of the nodes that match it.
                              properties:
                                preference:
                                  description: What a node should match.
                                  properties:
                                    matchExpressions:
                                      description: Requirements on the node's labels.
                                      items:
                                        description: A requirement on one label of a node.
                                        properties:
                                          key:
                                            description: The label's key.
                                            maxLength: 317
                                            pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                            type: string
                                          operator:
                                            description: In, NotIn, Exists, DoesNotExist, Gt or Lt. NotIn also holds where the label is absent.
                                            enum:
                                            - In
                                            - NotIn
                                            - Exists
                                            - DoesNotExist
                                            - Gt
                                            - Lt
                                            type: string
                                          values:
                                            description: The values for In and NotIn, or one whole number for Gt and Lt.
                                            items:
                                              maxLength: 63
                                              pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                              type: string
                                            maxItems: 1024
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                        x-kubernetes-preserve-unknown-fields: true
                                        x-kubernetes-validations:
                                        - fieldPath: .values
                                          message: In, NotIn, Gt and Lt need values; Exists and DoesNotExist take none
                                          rule: (self.operator in ['Exists', 'DoesNotExist']) != (has(self.values) && size(self.values) > 0)
                                        - fieldPath: .values
                                          message: Gt and Lt take exactly one value, a whole number
                                          rule: "!(self.operator in ['Gt', 'Lt']) || !has(self.values) || (size(self.values) == 1 && int(self.values[0]) >= 0)"
                                      maxItems: 64
                                      type: array
                                    matchFields:
                                      description: Requirements on the node's name.
                                      items:
                                        description: A requirement on a node's name.
                                        properties:
                                          key:
                                            description: Only metadata.name.
                                            enum:
                                            - metadata.name
                                            type: string
                                          operator:
                                            description: In or NotIn.
                                            enum:
                                            - In
                                            - NotIn
                                            type: string
                                          values:
                                            description: Exactly one node name.
                                            items:
                                              maxLength: 253
                                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                              type: string
                                            maxItems: 1
                                            minItems: 1
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        - values
                                        type: object
                                        x-kubernetes-preserve-unknown-fields: true
                                      maxItems: 64
                                      type: array
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                                  x-kubernetes-validations:
                                  - message: an empty term matches no node; give it matchExpressions or remove it
                                    rule: (has(self.matchExpressions) && size(self.matchExpressions) > 0) || (has(self.matchFields) && size(self.matchFields) > 0)
                                weight:
                                  description: How much it adds, from 1 to 100.
                                  format: int32
                                  maximum: 100.0
                                  minimum: 1.0
                                  type: integer
                              required:
                              - preference
                              - weight
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            maxItems: 64
                            type: array
                          requiredDuringSchedulingIgnoredDuringExecution:
                            description: What a node must match.
                            properties:
                              nodeSelectorTerms:
                                description: "Alternatives: one matching term is enough."
                                items:
                                  description: Requirements that a node must all meet.
                                  properties:
                                    matchExpressions:
                                      description: Requirements on the node's labels.
                                      items:
                                        description: A requirement on one label of a node.
                                        properties:
                                          key:
                                            description: The label's key.
                                            maxLength: 317
                                            pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                            type: string
                                          operator:
                                            description: In, NotIn, Exists, DoesNotExist, Gt or Lt. NotIn also holds where the label is absent.
                                            enum:
                                            - In
                                            - NotIn
                                            - Exists
                                            - DoesNotExist
                                            - Gt
                                            - Lt
                                            type: string
                                          values:
                                            description: The values for In and NotIn, or one whole number for Gt and Lt.
                                            items:
                                              maxLength: 63
                                              pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                              type: string
                                            maxItems: 1024
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                        x-kubernetes-preserve-unknown-fields: true
                                        x-kubernetes-validations:
                                        - fieldPath: .values
                                          message: In, NotIn, Gt and Lt need values; Exists and DoesNotExist take none
                                          rule: (self.operator in ['Exists', 'DoesNotExist']) != (has(self.values) && size(self.values) > 0)
                                        - fieldPath: .values
                                          message: Gt and Lt take exactly one value, a whole number
                                          rule: "!(self.operator in ['Gt', 'Lt']) || !has(self.values) || (size(self.values) == 1 && int(self.values[0]) >= 0)"
                                      maxItems: 64
                                      type: array
                                    matchFields:
                                      description: Requirements on the node's name.
                                      items:
                                        description: A requirement on a node's name.
                                        properties:
                                          key:
                                            description: Only metadata.name.
                                            enum:
                                            - metadata.name
                                            type: string
                                          operator:
                                            description: In or NotIn.
                                            enum:
                                            - In
                                            - NotIn
                                            type: string
                                          values:
                                            description: Exactly one node name.
                                            items:
                                              maxLength: 253
                                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                              type: string
                                            maxItems: 1
                                            minItems: 1
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        - values
                                        type: object
                                        x-kubernetes-preserve-unknown-fields: true
                                      maxItems: 64
                                      type: array
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                                  x-kubernetes-validations:
                                  - message: an empty term matches no node; give it matchExpressions or remove it
                                    rule: (has(self.matchExpressions) && size(self.matchExpressions) > 0) || (has(self.matchFields) && size(self.matchFields) > 0)
                                maxItems: 64
                                minItems: 1
                                type: array
                            required:
                            - nodeSelectorTerms
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      podAffinity:
                        description: The pods that it must or should run near.
                        properties:
                          preferredDuringSchedulingIgnoredDuringExecution:
                            description: Terms that should hold.
                            items:
                              description: A term that changes the score of the nodes near some pods.
                              properties:
                                podAffinityTerm:
                                  description: The pods meant.
                                  properties:
                                    labelSelector:
                                      description: The pods meant. Left out, it selects none; empty, all.
                                      properties:
                                        matchExpressions:
                                          description: Requirements that must all hold.
                                          items:
                                            description: A requirement on one label.
                                            properties:
                                              key:
                                                description: The label's key.
                                                maxLength: 317
                                                pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                                type: string
                                              operator:
                                                description: In, NotIn, Exists or DoesNotExist. NotIn also holds where the label is absent.
                                                enum:
                                                - In
                                                - NotIn
                                                - Exists
                                                - DoesNotExist
                                                type: string
                                              values:
                                                description: The values for In and NotIn.
                                                items:
                                                  maxLength: 63
                                                  pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                                  type: string
                                                maxItems: 1024
                                                type: array
                                            required:
                                            - key
                                            - operator
                                            type: object
                                            x-kubernetes-preserve-unknown-fields: true
                                            x-kubernetes-validations:
                                            - fieldPath: .values
                                              message: In and NotIn need values; Exists and DoesNotExist take none
                                              rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)
                                          maxItems: 64
                                          type: array
                                        matchLabels:
                                          additionalProperties:
                                            maxLength: 63
                                            nullable: true
                                            pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                            type: string
                                          description: Labels that must be there, with these values.
                                          maxProperties: 64
                                          type: object
                                      type: object
                                      x-kubernetes-preserve-unknown-fields: true
                                    matchLabelKeys:
                                      description: Labels whose values the other pods must share with this pod.
                                      items:
                                        maxLength: 317
                                        pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                        type: string
                                      maxItems: 64
                                      type: array
                                      x-kubernetes-list-type: set
                                    mismatchLabelKeys:
                                      description: Labels whose values the other pods must not share with this pod.
                                      items:
                                        maxLength: 317
                                        pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                        type: string
                                      maxItems: 64
                                      type: array
                                      x-kubernetes-list-type: set
                                    namespaceSelector:
                                      description: Further namespaces, by label.
                                      properties:
                                        matchExpressions:
                                          description: Requirements that must all hold.
                                          items:
                                            description: A requirement on one label.
                                            properties:
                                              key:
                                                description: The label's key.
                                                maxLength: 317
                                                pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                                type: string
                                              operator:
                                                description: In, NotIn, Exists or DoesNotExist. NotIn also holds where the label is absent.
                                                enum:
                                                - In
                                                - NotIn
                                                - Exists
                                                - DoesNotExist
                                                type: string
                                              values:
                                                description: The values for In and NotIn.
                                                items:
                                                  maxLength: 63
                                                  pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                                  type: string
                                                maxItems: 1024
                                                type: array
                                            required:
                                            - key
                                            - operator
                                            type: object
                                            x-kubernetes-preserve-unknown-fields: true
                                            x-kubernetes-validations:
                                            - fieldPath: .values
                                              message: In and NotIn need values; Exists and DoesNotExist take none
                                              rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)
                                          maxItems: 64
                                          type: array
                                        matchLabels:
                                          additionalProperties:
                                            maxLength: 63
                                            nullable: true
                                            pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                            type: string
                                          description: Labels that must be there, with these values.
                                          maxProperties: 64
                                          type: object
                                      type: object
                                      x-kubernetes-preserve-unknown-fields: true
                                    namespaces:
                                      description: Their namespaces. With neither this nor namespaceSelector, the pod's own.
                                      items:
                                        maxLength: 63
                                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                                        type: string
                                      maxItems: 64
                                      type: array
                                    topologyKey:
                                      description: Nodes with the same value of this label are near each other.
                                      maxLength: 317
                                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                      type: string
                                  required:
                                  - topologyKey
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                                  x-kubernetes-validations:
                                  - fieldPath: .labelSelector
                                    message: matchLabelKeys and mismatchLabelKeys need a labelSelector; {} selects every pod
                                    rule: has(self.labelSelector) || ((!has(self.matchLabelKeys) || size(self.matchLabelKeys) == 0) && (!has(self.mismatchLabelKeys) || size(self.mismatchLabelKeys) == 0))
                                weight:
                                  description: By how much, from 1 to 100.
                                  format: int32
                                  maximum: 100.0
                                  minimum: 1.0
                                  type: integer
                              required:
                              - podAffinityTerm
                              - weight
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            maxItems: 64
                            type: array
                          requiredDuringSchedulingIgnoredDuringExecution:
                            description: Terms that must all hold.
                            items:
                              description: A set of pods, and what counts as near them.
                              properties:
                                labelSelector:
                                  description: The pods meant. Left out, it selects none; empty, all.
                                  properties:
                                    matchExpressions:
                                      description: Requirements that must all hold.
                                      items:
                                        description: A requirement on one label.
                                        properties:
                                          key:
                                            description: The label's key.
                                            maxLength: 317
                                            pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                            type: string
                                          operator:
                                            description: In, NotIn, Exists or DoesNotExist. NotIn also holds where the label is absent.
                                            enum:
                                            - In
                                            - NotIn
                                            - Exists
                                            - DoesNotExist
                                            type: string
                                          values:
                                            description: The values for In and NotIn.
                                            items:
                                              maxLength: 63
                                              pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                              type: string
                                            maxItems: 1024
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                        x-kubernetes-preserve-unknown-fields: true
                                        x-kubernetes-validations:
                                        - fieldPath: .values
                                          message: In and NotIn need values; Exists and DoesNotExist take none
                                          rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)
                                      maxItems: 64
                                      type: array
                                    matchLabels:
                                      additionalProperties:
                                        maxLength: 63
                                        nullable: true
                                        pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                        type: string
                                      description: Labels that must be there, with these values.
                                      maxProperties: 64
                                      type: object
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                                matchLabelKeys:
                                  description: Labels whose values the other pods must share with this pod.
                                  items:
                                    maxLength: 317
                                    pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                    type: string
                                  maxItems: 64
                                  type: array
                                  x-kubernetes-list-type: set
                                mismatchLabelKeys:
                                  description: Labels whose values the other pods must not share with this pod.
                                  items:
                                    maxLength: 317
                                    pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                    type: string
                                  maxItems: 64
                                  type: array
                                  x-kubernetes-list-type: set
                                namespaceSelector:
                                  description: Further namespaces, by label.
                                  properties:
                                    matchExpressions:
                                      description: Requirements that must all hold.
                                      items:
                                        description: A requirement on one label.
                                        properties:
                                          key:
                                            description: The label's key.
                                            maxLength: 317
                                            pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                            type: string
                                          operator:
                                            description: In, NotIn, Exists or DoesNotExist. NotIn also holds where the label is absent.
                                            enum:
                                            - In
                                            - NotIn
                                            - Exists
                                            - DoesNotExist
                                            type: string
                                          values:
                                            description: The values for In and NotIn.
                                            items:
                                              maxLength: 63
                                              pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                              type: string
                                            maxItems: 1024
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                        x-kubernetes-preserve-unknown-fields: true
                                        x-kubernetes-validations:
                                        - fieldPath: .values
                                          message: In and NotIn need values; Exists and DoesNotExist take none
                                          rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)
                                      maxItems: 64
                                      type: array
                                    matchLabels:
                                      additionalProperties:
                                        maxLength: 63
                                        nullable: true
                                        pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                        type: string
                                      description: Labels that must be there, with these values.
                                      maxProperties: 64
                                      type: object
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                                namespaces:
                                  description: Their namespaces. With neither this nor namespaceSelector, the pod's own.
                                  items:
                                    maxLength: 63
                                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                                    type: string
                                  maxItems: 64
                                  type: array
                                topologyKey:
                                  description: Nodes with the same value of this label are near each other.
                                  maxLength: 317
                                  pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                  type: string
                              required:
                              - topologyKey
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                              x-kubernetes-validations:
                              - fieldPath: .labelSelector
                                message: matchLabelKeys and mismatchLabelKeys need a labelSelector; {} selects every pod
                                rule: has(self.labelSelector) || ((!has(self.matchLabelKeys) || size(self.matchLabelKeys) == 0) && (!has(self.mismatchLabelKeys) || size(self.mismatchLabelKeys) == 0))
                            maxItems: 64
                            type: array
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      podAntiAffinity:
                        description: The pods that it must or should keep away from.
                        properties:
                          preferredDuringSchedulingIgnoredDuringExecution:
                            description: Terms that should hold.
                            items:
                              description: A term that changes the score of the nodes near some pods.
                              properties:
                                podAffinityTerm:
                                  description: The pods meant.
                                  properties:
                                    labelSelector:
                                      description: The pods meant. Left out, it selects none; empty, all.
                                      properties:
                                        matchExpressions:
                                          description: Requirements that must all hold.
                                          items:
                                            description: A requirement on one label.
                                            properties:
                                              key:
                                                description: The label's key.
                                                maxLength: 317
                                                pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                                type: string
                                              operator:
                                                description: In, NotIn, Exists or DoesNotExist. NotIn also holds where the label is absent.
                                                enum:
                                                - In
                                                - NotIn
                                                - Exists
                                                - DoesNotExist
                                                type: string
                                              values:
                                                description: The values for In and NotIn.
                                                items:
                                                  maxLength: 63
                                                  pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                                  type: string
                                                maxItems: 1024
                                                type: array
                                            required:
                                            - key
                                            - operator
                                            type: object
                                            x-kubernetes-preserve-unknown-fields: true
                                            x-kubernetes-validations:
                                            - fieldPath: .values
                                              message: In and NotIn need values; Exists and DoesNotExist take none
                                              rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)
                                          maxItems: 64
                                          type: array
                                        matchLabels:
                                          additionalProperties:
                                            maxLength: 63
                                            nullable: true
                                            pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                            type: string
                                          description: Labels that must be there, with these values.
                                          maxProperties: 64
                                          type: object
                                      type: object
                                      x-kubernetes-preserve-unknown-fields: true
                                    matchLabelKeys:
                                      description: Labels whose values the other pods must share with this pod.
                                      items:
                                        maxLength: 317
                                        pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                        type: string
                                      maxItems: 64
                                      type: array
                                      x-kubernetes-list-type: set
                                    mismatchLabelKeys:
                                      description: Labels whose values the other pods must not share with this pod.
                                      items:
                                        maxLength: 317
                                        pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                        type: string
                                      maxItems: 64
                                      type: array
                                      x-kubernetes-list-type: set
                                    namespaceSelector:
                                      description: Further namespaces, by label.
                                      properties:
                                        matchExpressions:
                                          description: Requirements that must all hold.
                                          items:
                                            description: A requirement on one label.
                                            properties:
                                              key:
                                                description: The label's key.
                                                maxLength: 317
                                                pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                                type: string
                                              operator:
                                                description: In, NotIn, Exists or DoesNotExist. NotIn also holds where the label is absent.
                                                enum:
                                                - In
                                                - NotIn
                                                - Exists
                                                - DoesNotExist
                                                type: string
                                              values:
                                                description: The values for In and NotIn.
                                                items:
                                                  maxLength: 63
                                                  pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                                  type: string
                                                maxItems: 1024
                                                type: array
                                            required:
                                            - key
                                            - operator
                                            type: object
                                            x-kubernetes-preserve-unknown-fields: true
                                            x-kubernetes-validations:
                                            - fieldPath: .values
                                              message: In and NotIn need values; Exists and DoesNotExist take none
                                              rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)
                                          maxItems: 64
                                          type: array
                                        matchLabels:
                                          additionalProperties:
                                            maxLength: 63
                                            nullable: true
                                            pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                            type: string
                                          description: Labels that must be there, with these values.
                                          maxProperties: 64
                                          type: object
                                      type: object
                                      x-kubernetes-preserve-unknown-fields: true
                                    namespaces:
                                      description: Their namespaces. With neither this nor namespaceSelector, the pod's own.
                                      items:
                                        maxLength: 63
                                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                                        type: string
                                      maxItems: 64
                                      type: array
                                    topologyKey:
                                      description: Nodes with the same value of this label are near each other.
                                      maxLength: 317
                                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                      type: string
                                  required:
                                  - topologyKey
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                                  x-kubernetes-validations:
                                  - fieldPath: .labelSelector
                                    message: matchLabelKeys and mismatchLabelKeys need a labelSelector; {} selects every pod
                                    rule: has(self.labelSelector) || ((!has(self.matchLabelKeys) || size(self.matchLabelKeys) == 0) && (!has(self.mismatchLabelKeys) || size(self.mismatchLabelKeys) == 0))
                                weight:
                                  description: By how much, from 1 to 100.
                                  format: int32
                                  maximum: 100.0
                                  minimum: 1.0
                                  type: integer
                              required:
                              - podAffinityTerm
                              - weight
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            maxItems: 64
                            type: array
                          requiredDuringSchedulingIgnoredDuringExecution:
                            description: Terms that must all hold.
                            items:
                              description: A set of pods, and what counts as near them.
                              properties:
                                labelSelector:
                                  description: The pods meant. Left out, it selects none; empty, all.
                                  properties:
                                    matchExpressions:
                                      description: Requirements that must all hold.
                                      items:
                                        description: A requirement on one label.
                                        properties:
                                          key:
                                            description: The label's key.
                                            maxLength: 317
                                            pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                            type: string
                                          operator:
                                            description: In, NotIn, Exists or DoesNotExist. NotIn also holds where the label is absent.
                                            enum:
                                            - In
                                            - NotIn
                                            - Exists
                                            - DoesNotExist
                                            type: string
                                          values:
                                            description: The values for In and NotIn.
                                            items:
                                              maxLength: 63
                                              pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                              type: string
                                            maxItems: 1024
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                        x-kubernetes-preserve-unknown-fields: true
                                        x-kubernetes-validations:
                                        - fieldPath: .values
                                          message: In and NotIn need values; Exists and DoesNotExist take none
                                          rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)
                                      maxItems: 64
                                      type: array
                                    matchLabels:
                                      additionalProperties:
                                        maxLength: 63
                                        nullable: true
                                        pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                        type: string
                                      description: Labels that must be there, with these values.
                                      maxProperties: 64
                                      type: object
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                                matchLabelKeys:
                                  description: Labels whose values the other pods must share with this pod.
                                  items:
                                    maxLength: 317
                                    pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                    type: string
                                  maxItems: 64
                                  type: array
                                  x-kubernetes-list-type: set
                                mismatchLabelKeys:
                                  description: Labels whose values the other pods must not share with this pod.
                                  items:
                                    maxLength: 317
                                    pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                    type: string
                                  maxItems: 64
                                  type: array
                                  x-kubernetes-list-type: set
                                namespaceSelector:
                                  description: Further namespaces, by label.
                                  properties:
                                    matchExpressions:
                                      description: Requirements that must all hold.
                                      items:
                                        description: A requirement on one label.
                                        properties:
                                          key:
                                            description: The label's key.
                                            maxLength: 317
                                            pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                            type: string
                                          operator:
                                            description: In, NotIn, Exists or DoesNotExist. NotIn also holds where the label is absent.
                                            enum:
                                            - In
                                            - NotIn
                                            - Exists
                                            - DoesNotExist
                                            type: string
                                          values:
                                            description: The values for In and NotIn.
                                            items:
                                              maxLength: 63
                                              pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                              type: string
                                            maxItems: 1024
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                        x-kubernetes-preserve-unknown-fields: true
                                        x-kubernetes-validations:
                                        - fieldPath: .values
                                          message: In and NotIn need values; Exists and DoesNotExist take none
                                          rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)
                                      maxItems: 64
                                      type: array
                                    matchLabels:
                                      additionalProperties:
                                        maxLength: 63
                                        nullable: true
                                        pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                        type: string
                                      description: Labels that must be there, with these values.
                                      maxProperties: 64
                                      type: object
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                                namespaces:
                                  description: Their namespaces. With neither this nor namespaceSelector, the pod's own.
                                  items:
                                    maxLength: 63
                                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                                    type: string
                                  maxItems: 64
                                  type: array
                                topologyKey:
                                  description: Nodes with the same value of this label are near each other.
                                  maxLength: 317
                                  pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                  type: string
                              required:
                              - topologyKey
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                              x-kubernetes-validations:
                              - fieldPath: .labelSelector
                                message: matchLabelKeys and mismatchLabelKeys need a labelSelector; {} selects every pod
                                rule: has(self.labelSelector) || ((!has(self.matchLabelKeys) || size(self.matchLabelKeys) == 0) && (!has(self.mismatchLabelKeys) || size(self.mismatchLabelKeys) == 0))
                            maxItems: 64
                            type: array
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  annotations:
                    additionalProperties:
                      maxLength: 2048
                      nullable: true
                      type: string
                    description: Annotations for the pod, such as karpenter.sh/do-not-disrupt. Its others stay, whatever the strategy.
                    maxProperties: 64
                    type: object
                  mergeStrategy:
                    default: Merge
                    description: How the rule's fields meet the pod's own. Merge adds to them, OverwriteAll replaces those that the rule sets, and IfUnset only fills gaps. An enforced rule always merges.
                    enum:
                    - Merge
                    - OverwriteAll
                    - IfUnset
                    type: string
                  nodeAntiAffinity:
                    description: Node labels to keep away from. Each becomes a NotIn in every required term, whatever the strategy.
                    items:
                      description: Values of a node label that the pod must not run on.
                      properties:
                        key:
                          description: The label's key. Nodes without it stay allowed.
                          maxLength: 317
                          pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                          type: string
                        values:
                          description: The forbidden values.
                          items:
                            maxLength: 63
                            pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                            type: string
                          maxItems: 1024
                          minItems: 1
                          type: array
                      required:
                      - key
                      - values
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    maxItems: 64
                    type: array
                  nodeSelector:
                    additionalProperties:
                      maxLength: 63
                      nullable: true
                      pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                      type: string
                    description: Labels that the node must have.
                    maxProperties: 64
                    type: object
                  nodeSelectorFromNamespace:
                    additionalProperties:
                      maxLength: 317
                      nullable: true
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                      type: string
                    description: Maps a node label to the label of the pod's namespace that holds its value. A pod whose namespace lacks that label is refused.
                    maxProperties: 64
                    type: object
                  pools:
                    description: Pools of a NodeAssignmentGroup to go to or keep away from.
                    items:
                      description: Some pools of one group, and how the pod stands to them.
                      properties:
                        assignmentFromNamespaceLabel:
                          description: The label of the pod's namespace that names the pool. A pod whose namespace lacks it is refused.
                          maxLength: 317
                          pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                          type: string
                        assignments:
                          description: Its pools. With none named, any member of the group is meant.
                          items:
                            maxLength: 63
                            pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                            type: string
                          maxItems: 1024
                          type: array
                        group:
                          description: The name of the NodeAssignmentGroup.
                          maxLength: 63
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                          type: string
                        placement:
                          default: Require
                          description: Require, Prefer and Allow tolerate the pool's taint, and demand, favour or merely permit its nodes. Avoid and Forbid disfavour or rule out its nodes.
                          enum:
                          - Require
                          - Prefer
                          - Allow
                          - Avoid
                          - Forbid
                          type: string
                        weight:
                          description: "For Prefer and Avoid: from 1 to 100. Left out, 100."
                          format: int32
                          maximum: 100.0
                          minimum: 1.0
                          type: integer
                      required:
                      - group
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      x-kubernetes-validations:
                      - fieldPath: .assignments
                        message: set assignments or assignmentFromNamespaceLabel, not both
                        rule: "!has(self.assignmentFromNamespaceLabel) || !has(self.assignments) || size(self.assignments) == 0"
                    maxItems: 64
                    type: array
                  priorityClassName:
                    description: The pod's PriorityClass. If there is no such class, the pod is refused.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                  runtimeClassName:
                    description: The RuntimeClass of a pod that names none. An enforced rule refuses a pod that names another.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                  schedulerName:
                    description: The scheduler that places the pod.
                    maxLength: 253
                    minLength: 1
                    type: string
                  split:
                    description: Divides each workload's pods among sets of nodes, whatever the strategy.
                    properties:
                      fallbackSeconds:
                        description: A pod that is unschedulable for this long is replaced in another subset. Left out, it waits for its own.
                        format: int32
                        maximum: 2147483647.0
                        minimum: 0.0
                        type: integer
                      retrySeconds:
                        description: How long a workload shuns a subset that it has fallen back from. Left out, 600.
                        format: int32
                        maximum: 2147483647.0
                        minimum: 1.0
                        type: integer
                      subsets:
                        description: The sets of nodes. No pod runs outside them, and ties go to the earlier one.
                        items:
                          description: A set of nodes, and how many of a workload's pods it gets.
                          properties:
                            max:
                              description: The most pods that it gets. With every subset at its max, a pod may go to any.
                              format: int32
                              maximum: 2147483647.0
                              minimum: 0.0
                              type: integer
                            min:
                              description: How many pods it gets before the weights count.
                              format: int32
                              maximum: 2147483647.0
                              minimum: 0.0
                              type: integer
                            name:
                              description: The value of its pods' label kube-valet.io/subset.
                              maxLength: 63
                              pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                              type: string
                            nodeSelector:
                              additionalProperties:
                                maxLength: 63
                                nullable: true
                                pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                type: string
                              description: Labels that its nodes have.
                              maxProperties: 64
                              type: object
                            pool:
                              description: Or the pools that its nodes are in. Their taints are tolerated.
                              properties:
                                assignments:
                                  description: Its pools. With none named, any member of the group is meant.
                                  items:
                                    maxLength: 63
                                    pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                    type: string
                                  maxItems: 1024
                                  type: array
                                group:
                                  description: The name of the NodeAssignmentGroup.
                                  maxLength: 63
                                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                  type: string
                              required:
                              - group
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            tolerations:
                              description: Tolerations for its nodes. Every pod of the split gets them.
                              items:
                                description: Lets the pod onto nodes with a matching taint.
                                properties:
                                  effect:
                                    description: The taint's effect. Empty, it matches all three.
                                    enum:
                                    - NoSchedule
                                    - PreferNoSchedule
                                    - NoExecute
                                    - ""
                                    type: string
                                  key:
                                    description: The taint's key. Empty, with Exists, it matches every taint.
                                    maxLength: 317
                                    pattern: ^(([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                    type: string
                                  operator:
                                    description: Equal (the default) or Exists.
                                    enum:
                                    - Equal
                                    - Exists
                                    - ""
                                    type: string
                                  tolerationSeconds:
                                    description: "For NoExecute: how long the pod may stay once the taint is there. Left out, for ever."
                                    format: int64
                                    type: integer
                                  value:
                                    description: The taint's value, for Equal.
                                    maxLength: 63
                                    pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                    type: string
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                                x-kubernetes-validations:
                                - fieldPath: .operator
                                  message: a toleration with no key needs the operator Exists
                                  rule: has(self.key) && size(self.key) > 0 || has(self.operator) && self.operator == 'Exists'
                                - fieldPath: .value
                                  message: Exists takes no value; remove it or use Equal
                                  rule: "!has(self.operator) || self.operator != 'Exists' || !has(self.value) || size(self.value) == 0"
                                - fieldPath: .effect
                                  message: tolerationSeconds needs the effect NoExecute
                                  rule: "!has(self.tolerationSeconds) || has(self.effect) && self.effect == 'NoExecute'"
                              maxItems: 64
                              type: array
                            weight:
                              description: Its share, against the sum of the weights. With 0 or left out, it gets only its min and what the others cannot take.
                              format: int32
                              maximum: 2147483647.0
                              minimum: 0.0
                              type: integer
                          required:
                          - name
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                          x-kubernetes-validations:
                          - message: set either nodeSelector or pool
                            rule: (has(self.nodeSelector) && size(self.nodeSelector) > 0) != has(self.pool)
                          - fieldPath: .min
                            message: must not be above max
                            rule: "!has(self.min) || !has(self.max) || self.min <= self.max"
                        maxItems: 16
                        minItems: 1
                        type: array
                        x-kubernetes-list-map-keys:
                        - name
                        x-kubernetes-list-type: map
                      tunable:
                        description: Whether a pod's annotation kube-valet.io/weights may change the weights, as in "on-demand=50,spot=50".
                        type: boolean
                    required:
                    - subsets
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  spreadOver:
                    description: Spreads the pods of each workload and revision over the values of node labels, among the nodes that they can use.
                    items:
                      description: A node label to spread a workload's pods over.
                      properties:
                        maxSkew:
                          description: The largest allowed difference in the number of pods between two domains. Left out, 1.
                          format: int32
                          maximum: 2147483647.0
                          minimum: 1.0
                          type: integer
                        topologyKey:
                          description: The node label whose values are the domains.
                          maxLength: 317
                          pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                          type: string
                        whenUnsatisfiable:
                          description: DoNotSchedule or ScheduleAnyway. Left out, ScheduleAnyway.
                          enum:
                          - DoNotSchedule
                          - ScheduleAnyway
                          type: string
                      required:
                      - topologyKey
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    maxItems: 64
                    type: array
                  tolerations:
                    description: Tolerations, as in a pod.
                    items:
                      description: Lets the pod onto nodes with a matching taint.
                      properties:
                        effect:
                          description: The taint's effect. Empty, it matches all three.
                          enum:
                          - NoSchedule
                          - PreferNoSchedule
                          - NoExecute
                          - ""
                          type: string
                        key:
                          description: The taint's key. Empty, with Exists, it matches every taint.
                          maxLength: 317
                          pattern: ^(([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                          type: string
                        operator:
                          description: Equal (the default) or Exists.
                          enum:
                          - Equal
                          - Exists
                          - ""
                          type: string
                        tolerationSeconds:
                          description: "For NoExecute: how long the pod may stay once the taint is there. Left out, for ever."
                          format: int64
                          type: integer
                        value:
                          description: The taint's value, for Equal.
                          maxLength: 63
                          pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                          type: string
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      x-kubernetes-validations:
                      - fieldPath: .operator
                        message: a toleration with no key needs the operator Exists
                        rule: has(self.key) && size(self.key) > 0 || has(self.operator) && self.operator == 'Exists'
                      - fieldPath: .value
                        message: Exists takes no value; remove it or use Equal
                        rule: "!has(self.operator) || self.operator != 'Exists' || !has(self.value) || size(self.value) == 0"
                      - fieldPath: .effect
                        message: tolerationSeconds needs the effect NoExecute
                        rule: "!has(self.tolerationSeconds) || has(self.effect) && self.effect == 'NoExecute'"
                    maxItems: 64
                    type: array
                  topologySpreadConstraints:
                    description: Spread constraints, as in a pod. Any constraint turns the scheduler's default spreading off.
                    items:
                      description: Spreads matching pods over the values of a node label.
                      properties:
                        labelSelector:
                          description: The pods that are counted. Left out, it selects none; empty, all in the namespace.
                          properties:
                            matchExpressions:
                              description: Requirements that must all hold.
                              items:
                                description: A requirement on one label.
                                properties:
                                  key:
                                    description: The label's key.
                                    maxLength: 317
                                    pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                    type: string
                                  operator:
                                    description: In, NotIn, Exists or DoesNotExist. NotIn also holds where the label is absent.
                                    enum:
                                    - In
                                    - NotIn
                                    - Exists
                                    - DoesNotExist
                                    type: string
                                  values:
                                    description: The values for In and NotIn.
                                    items:
                                      maxLength: 63
                                      pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                      type: string
                                    maxItems: 1024
                                    type: array
                                required:
                                - key
                                - operator
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                                x-kubernetes-validations:
                                - fieldPath: .values
                                  message: In and NotIn need values; Exists and DoesNotExist take none
                                  rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)
                              maxItems: 64
                              type: array
                            matchLabels:
                              additionalProperties:
                                maxLength: 63
                                nullable: true
                                pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                type: string
                              description: Labels that must be there, with these values.
                              maxProperties: 64
                              type: object
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        matchLabelKeys:
                          description: Labels whose values the counted pods must share with this pod.
                          items:
                            maxLength: 317
                            pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                            type: string
                          maxItems: 64
                          type: array
                          x-kubernetes-list-type: set
                        maxSkew:
                          description: The largest allowed difference in the number of pods between two domains.
                          format: int32
                          maximum: 2147483647.0
                          minimum: 1.0
                          type: integer
                        minDomains:
                          description: With fewer domains than this, the emptiest counts as having no pod.
                          format: int32
                          maximum: 2147483647.0
                          minimum: 1.0
                          type: integer
                        nodeAffinityPolicy:
                          description: "Whether nodes that the pod's affinity rules out are left out of the count: Honor (the default) or Ignore."
                          enum:
                          - Honor
                          - Ignore
                          type: string
                        nodeTaintsPolicy:
                          description: "Whether nodes with taints that the pod does not tolerate are left out of the count: Honor or Ignore (the default)."
                          enum:
                          - Honor
                          - Ignore
                          type: string
                        topologyKey:
                          description: The node label whose values are the domains.
                          maxLength: 317
                          pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                          type: string
                        whenUnsatisfiable:
                          description: DoNotSchedule or ScheduleAnyway.
                          enum:
                          - DoNotSchedule
                          - ScheduleAnyway
                          type: string
                      required:
                      - maxSkew
                      - topologyKey
                      - whenUnsatisfiable
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      x-kubernetes-validations:
                      - fieldPath: .minDomains
                        message: "minDomains needs whenUnsatisfiable: DoNotSchedule"
                        rule: "!has(self.minDomains) || self.whenUnsatisfiable == 'DoNotSchedule'"
                      - fieldPath: .labelSelector
                        message: matchLabelKeys needs a labelSelector; {} selects every pod
                        rule: has(self.labelSelector) || !has(self.matchLabelKeys) || size(self.matchLabelKeys) == 0
                    maxItems: 64
                    type: array
                    x-kubernetes-list-map-keys:
                    - topologyKey
                    - whenUnsatisfiable
                    x-kubernetes-list-type: map
                type: object
                x-kubernetes-preserve-unknown-fields: true
              targetDeviceClasses:
                description: DeviceClasses, of which some claim of the pod must ask for one. With targetResources, either will do.
                items:
                  maxLength: 253
                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                  type: string
                maxItems: 64
                type: array
              targetImages:
                description: Images, of which some container must have one, as the pod spells it. A * stands for any text, slashes too.
                items:
                  maxLength: 512
                  minLength: 1
                  pattern: ^[-A-Za-z0-9_./:@*]+$
                  type: string
                maxItems: 64
                type: array
              targetLabels:
                additionalProperties:
                  maxLength: 63
                  nullable: true
                  pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                  type: string
                description: Labels that the pod must have, with these values.
                maxProperties: 64
                type: object
              targetOwnerKinds:
                description: Kinds that the pod's controlling owner may have, such as ReplicaSet or Job; None for a bare pod. An ordinary rule applies to a DaemonSet's pods only if DaemonSet is listed.
                items:
                  maxLength: 63
                  pattern: ^[A-Z][A-Za-z0-9]*$
                  type: string
                maxItems: 64
                type: array
              targetResources:
                description: Resources, of which some container must ask for more than zero. A final * is a wildcard, as in nvidia.com/*.
                items:
                  maxLength: 317
                  minLength: 1
                  pattern: ^[-A-Za-z0-9_./]*\*?$
                  type: string
                maxItems: 64
                type: array
              targetSelector:
                description: A selector that the pod's labels must match.
                properties:
                  matchExpressions:
                    description: Requirements that must all hold.
                    items:
                      description: A requirement on one label.
                      properties:
                        key:
                          description: The label's key.
                          maxLength: 317
                          pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                          type: string
                        operator:
                          description: In, NotIn, Exists or DoesNotExist. NotIn also holds where the label is absent.
                          enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                          type: string
                        values:
                          description: The values for In and NotIn.
                          items:
                            maxLength: 63
                            pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                            type: string
                          maxItems: 1024
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      x-kubernetes-validations:
                      - fieldPath: .values
                        message: In and NotIn need values; Exists and DoesNotExist take none
                        rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)
                    maxItems: 64
                    type: array
                  matchLabels:
                    additionalProperties:
                      maxLength: 63
                      nullable: true
                      pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                      type: string
                    description: Labels that must be there, with these values.
                    maxProperties: 64
                    type: object
                type: object
                x-kubernetes-preserve-unknown-fields: true
              targetServiceAccounts:
                description: ServiceAccounts, of which the pod must run as one.
                items:
                  maxLength: 253
                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                  type: string
                maxItems: 64
                type: array
            required:
            - scheduling
            type: object
            x-kubernetes-preserve-unknown-fields: true
            x-kubernetes-validations:
            - fieldPath: .targetOwnerKinds
              message: a Deployment's pods are owned by a ReplicaSet and a CronJob's by a Job; name those
              rule: "!has(self.targetOwnerKinds) || !self.targetOwnerKinds.exists(k, k in ['Deployment', 'CronJob'])"
            - fieldPath: .excludeOwnerKinds
              message: a Deployment's pods are owned by a ReplicaSet and a CronJob's by a Job; name those
              rule: "!has(self.excludeOwnerKinds) || !self.excludeOwnerKinds.exists(k, k in ['Deployment', 'CronJob'])"
            - fieldPath: .excludeOwnerKinds
              message: an enforced rule can exclude only DaemonSet, since any other owner can be forged
              rule: "!self.enforced || !has(self.excludeOwnerKinds) || self.excludeOwnerKinds.all(k, k == 'DaemonSet')"
            - fieldPath: .enforced
              message: only a ClusterPodAssignmentRule can set this
              rule: "!self.enforced"
            - fieldPath: .namespaceSelector
              message: only a ClusterPodAssignmentRule can set this
              rule: "!has(self.namespaceSelector)"
          status:
            description: What the controller last saw of the rule.
            properties:
              conditions:
                description: Ready, with the reason Valid, Invalid, UnknownPool, UnknownClass or NoRights.
                items:
                  description: One aspect of an object's state.
                  properties:
                    lastTransitionTime:
                      description: When the status last changed, in RFC 3339.
                      format: date-time
                      type: string
                    message:
                      description: The cause, for people to read.
                      type: string
                    observedGeneration:
                      description: The generation that this condition describes.
                      format: int64
                      type: integer
                    reason:
                      description: The cause, in one word.
                      type: string
                    status:
                      description: True or False.
                      type: string
                    type:
                      description: "The aspect: Ready."
                      type: string
                  required:
                  - lastTransitionTime
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              lastMatchTime:
                description: When the last pod that the rule matched was created, in RFC 3339. It is brought up to date every ten minutes.
                format: date-time
                type: string
              observedGeneration:
                description: The generation that this status describes.
                format: int64
                type: integer
              offSplit:
                description: Up to 20 of the workloads that are off their split.
                items:
                  description: A workload that has pods in another subset than the split gives them.
                  properties:
                    message:
                      description: "Why some of those pods stay: a spread constraint wins over the split."
                      type: string
                    namespace:
                      description: The workload's namespace.
                      type: string
                    pods:
                      description: How many pods are in a subset that has too many.
                      format: int32
                      maximum: 2147483647.0
                      minimum: 0.0
                      type: integer
                    subsets:
                      description: For each subset, the pods that it has and should have, as in "on-demand 10/3, spot 0/7".
                      type: string
                    workload:
                      description: Its Deployment or other controller, as kind/name.
                      type: string
                  required:
                  - namespace
                  - pods
                  - subsets
                  - workload
                  type: object
                type: array
              offSplitWorkloads:
                description: How many of those there are in all.
                format: int32
                maximum: 2147483647.0
                minimum: 0.0
                type: integer
              overridden:
                description: Up to 20 of the workloads for which the rule loses its split to another rule.
                items:
                  description: A workload that the rule selects, and that another rule splits.
                  properties:
                    by:
                      description: The rule whose split counts.
                      type: string
                    drops:
                      description: What this rule's split has and that one lacks, such as its fallback or a min.
                      items:
                        type: string
                      type: array
                    namespace:
                      description: The workload's namespace.
                      type: string
                    workload:
                      description: Its Deployment or other controller, as kind/name.
                      type: string
                  required:
                  - by
                  - namespace
                  - workload
                  type: object
                type: array
              shunned:
                description: The subsets of the split that workloads have fallen back from, up to 200.
                items:
                  description: A subset that a workload's pods have waited for in vain.
                  properties:
                    namespace:
                      description: The workload's namespace.
                      type: string
                    since:
                      description: When it last failed, in RFC 3339. A pod that is bound there later ends the entry.
                      format: date-time
                      type: string
                    subset:
                      description: The subset's name.
                      type: string
                    until:
                      description: From when one pod may be tried there, in RFC 3339.
                      format: date-time
                      type: string
                    workload:
                      description: Its Deployment or other controller, as kind/name.
                      type: string
                  required:
                  - namespace
                  - since
                  - subset
                  - until
                  - workload
                  type: object
                type: array
            type: object
        required:
        - spec
        title: PodAssignmentRule
        type: object
        x-kubernetes-preserve-unknown-fields: true
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: clusterpodassignmentrules.assignments.kube-valet.io
spec:
  group: assignments.kube-valet.io
  names:
    categories:
    - valet
    kind: ClusterPodAssignmentRule
    plural: clusterpodassignmentrules
    shortNames:
    - cpar
    - cpars
    singular: clusterpodassignmentrule
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.priority
      name: Priority
      type: integer
    - jsonPath: .spec.scheduling.mergeStrategy
      name: Strategy
      type: string
    - jsonPath: .spec.action
      name: Action
      type: string
    - jsonPath: .spec.enforced
      name: Enforced
      type: boolean
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Sends new pods in any namespace to the right nodes.
        properties:
          spec:
            description: Which pods the rule selects, and what it gives them.
            properties:
              action:
                default: Apply
                description: Apply, or Audit to record the match in an annotation and change no scheduling field.
                enum:
                - Apply
                - Audit
                type: string
              enforced:
                default: false
                description: Applies after ordinary rules, always merges, and cannot be opted out of. Cluster rules only.
                type: boolean
              excludeOwnerKinds:
                description: Kinds that the pod's controlling owner must not have. In an enforced rule, only DaemonSet.
                items:
                  maxLength: 63
                  pattern: ^[A-Z][A-Za-z0-9]*$
                  type: string
                maxItems: 64
                type: array
              namespaceSelector:
                description: A selector that the labels of the pod's namespace must match. Cluster rules only.
                properties:
                  matchExpressions:
                    description: Requirements that must all hold.
                    items:
                      description: A requirement on one label.
                      properties:
                        key:
                          description: The label's key.
                          maxLength: 317
                          pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                          type: string
                        operator:
                          description: In, NotIn, Exists or DoesNotExist. NotIn also holds where the label is absent.
                          enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                          type: string
                        values:
                          description: The values for In and NotIn.
                          items:
                            maxLength: 63
                            pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                            type: string
                          maxItems: 1024
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      x-kubernetes-validations:
                      - fieldPath: .values
                        message: In and NotIn need values; Exists and DoesNotExist take none
                        rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)
                    maxItems: 64
                    type: array
                  matchLabels:
                    additionalProperties:
                      maxLength: 63
                      nullable: true
                      pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                      type: string
                    description: Labels that must be there, with these values.
                    maxProperties: 64
                    type: object
                type: object
                x-kubernetes-preserve-unknown-fields: true
              onConflict:
                default: Warn
                description: "For a pod that contradicts the rule: Warn admits it with a warning, Deny refuses it."
                enum:
                - Warn
                - Deny
                type: string
              priority:
                default: 0
                description: Among cluster rules, a namespace's rules or enforced rules, the higher wins.
                format: int32
                maximum: 2147483647.0
                minimum: -2147483648.0
                type: integer
              scheduling:
                description: What the rule gives to a pod. A field that is empty counts as not set.
                properties:
                  affinity:
                    description: Affinity, as in a pod. When merged, a node must match both the pod's required terms and the rule's.
                    properties:
                      nodeAffinity:
                        description: The nodes that the pod must or should run on.
                        properties:
                          preferredDuringSchedulingIgnoredDuringExecution:
                            description: What a node should match.
                            items:
                              description: A term that adds to the score of the nodes that match it.
                              properties:
                                preference:
                                  description: What a node should match.
                                  properties:
                                    matchExpressions:
                                      description: Requirements on the node's labels.
                                      items:
                                        description: A requirement on one label of a node.
                                        properties:
                                          key:
                                            description: The label's key.
                                            maxLength: 317
                                            pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                            type: string
                                          operator:
                                            description: In, NotIn, Exists, DoesNotExist, Gt or Lt. NotIn also holds where the label is absent.
                                            enum:
                                            - In
                                            - NotIn
                                            - Exists
                                            - DoesNotExist
                                            - Gt
                                            - Lt
                                            type: string
                                          values:
                                            description: The values for In and NotIn, or one whole number for Gt and Lt.
                                            items:
                                              maxLength: 63
                                              pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                              type: string
                                            maxItems: 1024
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                        x-kubernetes-preserve-unknown-fields: true
                                        x-kubernetes-validations:
                                        - fieldPath: .values
                                          message: In, NotIn, Gt and Lt need values; Exists and DoesNotExist take none
                                          rule: (self.operator in ['Exists', 'DoesNotExist']) != (has(self.values) && size(self.values) > 0)
                                        - fieldPath: .values
                                          message: Gt and Lt take exactly one value, a whole number
                                          rule: "!(self.operator in ['Gt', 'Lt']) || !has(self.values) || (size(self.values) == 1 && int(self.values[0]) >= 0)"
                                      maxItems: 64
                                      type: array
                                    matchFields:
                                      description: Requirements on the node's name.
                                      items:
                                        description: A requirement on a node's name.
                                        properties:
                                          key:
                                            description: Only metadata.name.
                                            enum:
                                            - metadata.name
                                            type: string
                                          operator:
                                            description: In or NotIn.
                                            enum:
                                            - In
                                            - NotIn
                                            type: string
                                          values:
                                            description: Exactly one node name.
                                            items:
                                              maxLength: 253
                                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                              type: string
                                            maxItems: 1
                                            minItems: 1
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        - values
                                        type: object
                                        x-kubernetes-preserve-unknown-fields: true
                                      maxItems: 64
                                      type: array
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                                  x-kubernetes-validations:
                                  - message: an empty term matches no node; give it matchExpressions or remove it
                                    rule: (has(self.matchExpressions) && size(self.matchExpressions) > 0) || (has(self.matchFields) && size(self.matchFields) > 0)
                                weight:
                                  description: How much it adds, from 1 to 100.
                                  format: int32
                                  maximum: 100.0
                                  minimum: 1.0
                                  type: integer
                              required:
                              - preference
                              - weight
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            maxItems: 64
                            type: array
                          requiredDuringSchedulingIgnoredDuringExecution:
                            description: What a node must match.
                            properties:
                              nodeSelectorTerms:
                                description: "Alternatives: one matching term is enough."
                                items:
                                  description: Requirements that a node must all meet.
                                  properties:
                                    matchExpressions:
                                      description: Requirements on the node's labels.
                                      items:
                                        description: A requirement on one label of a node.
                                        properties:
                                          key:
                                            description: The label's key.
                                            maxLength: 317
                                            pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                            type: string
                                          operator:
                                            description: In, NotIn, Exists, DoesNotExist, Gt or Lt. NotIn also holds where the label is absent.
                                            enum:
                                            - In
                                            - NotIn
                                            - Exists
                                            - DoesNotExist
                                            - Gt
                                            - Lt
                                            type: string
                                          values:
                                            description: The values for In and NotIn, or one whole number for Gt and Lt.
                                            items:
                                              maxLength: 63
                                              pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                              type: string
                                            maxItems: 1024
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                        x-kubernetes-preserve-unknown-fields: true
                                        x-kubernetes-validations:
                                        - fieldPath: .values
                                          message: In, NotIn, Gt and Lt need values; Exists and DoesNotExist take none
                                          rule: (self.operator in ['Exists', 'DoesNotExist']) != (has(self.values) && size(self.values) > 0)
                                        - fieldPath: .values
                                          message: Gt and Lt take exactly one value, a whole number
                                          rule: "!(self.operator in ['Gt', 'Lt']) || !has(self.values) || (size(self.values) == 1 && int(self.values[0]) >= 0)"
                                      maxItems: 64
                                      type: array
                                    matchFields:
                                      description: Requirements on the node's name.
                                      items:
                                        description: A requirement on a node's name.
                                        properties:
                                          key:
                                            description: Only metadata.name.
                                            enum:
                                            - metadata.name
                                            type: string
                                          operator:
                                            description: In or NotIn.
                                            enum:
                                            - In
                                            - NotIn
                                            type: string
                                          values:
                                            description: Exactly one node name.
                                            items:
                                              maxLength: 253
                                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                              type: string
                                            maxItems: 1
                                            minItems: 1
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        - values
                                        type: object
                                        x-kubernetes-preserve-unknown-fields: true
                                      maxItems: 64
                                      type: array
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                                  x-kubernetes-validations:
                                  - message: an empty term matches no node; give it matchExpressions or remove it
                                    rule: (has(self.matchExpressions) && size(self.matchExpressions) > 0) || (has(self.matchFields) && size(self.matchFields) > 0)
                                maxItems: 64
                                minItems: 1
                                type: array
                            required:
                            - nodeSelectorTerms
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      podAffinity:
                        description: The pods that it must or should run near.
                        properties:
                          preferredDuringSchedulingIgnoredDuringExecution:
                            description: Terms that should hold.
                            items:
                              description: A term that changes the score of the nodes near some pods.
                              properties:
                                podAffinityTerm:
                                  description: The pods meant.
                                  properties:
                                    labelSelector:
                                      description: The pods meant. Left out, it selects none; empty, all.
                                      properties:
                                        matchExpressions:
                                          description: Requirements that must all hold.
                                          items:
                                            description: A requirement on one label.
                                            properties:
                                              key:
                                                description: The label's key.
                                                maxLength: 317
                                                pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                                type: string
                                              operator:
                                                description: In, NotIn, Exists or DoesNotExist. NotIn also holds where the label is absent.
                                                enum:
                                                - In
                                                - NotIn
                                                - Exists
                                                - DoesNotExist
                                                type: string
                                              values:
                                                description: The values for In and NotIn.
                                                items:
                                                  maxLength: 63
                                                  pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                                  type: string
                                                maxItems: 1024
                                                type: array
                                            required:
                                            - key
                                            - operator
                                            type: object
                                            x-kubernetes-preserve-unknown-fields: true
                                            x-kubernetes-validations:
                                            - fieldPath: .values
                                              message: In and NotIn need values; Exists and DoesNotExist take none
                                              rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)
                                          maxItems: 64
                                          type: array
                                        matchLabels:
                                          additionalProperties:
                                            maxLength: 63
                                            nullable: true
                                            pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                            type: string
                                          description: Labels that must be there, with these values.
                                          maxProperties: 64
                                          type: object
                                      type: object
                                      x-kubernetes-preserve-unknown-fields: true
                                    matchLabelKeys:
                                      description: Labels whose values the other pods must share with this pod.
                                      items:
                                        maxLength: 317
                                        pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                        type: string
                                      maxItems: 64
                                      type: array
                                      x-kubernetes-list-type: set
                                    mismatchLabelKeys:
                                      description: Labels whose values the other pods must not share with this pod.
                                      items:
                                        maxLength: 317
                                        pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                        type: string
                                      maxItems: 64
                                      type: array
                                      x-kubernetes-list-type: set
                                    namespaceSelector:
                                      description: Further namespaces, by label.
                                      properties:
                                        matchExpressions:
                                          description: Requirements that must all hold.
                                          items:
                                            description: A requirement on one label.
                                            properties:
                                              key:
                                                description: The label's key.
                                                maxLength: 317
                                                pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                                type: string
                                              operator:
                                                description: In, NotIn, Exists or DoesNotExist. NotIn also holds where the label is absent.
                                                enum:
                                                - In
                                                - NotIn
                                                - Exists
                                                - DoesNotExist
                                                type: string
                                              values:
                                                description: The values for In and NotIn.
                                                items:
                                                  maxLength: 63
                                                  pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                                  type: string
                                                maxItems: 1024
                                                type: array
                                            required:
                                            - key
                                            - operator
                                            type: object
                                            x-kubernetes-preserve-unknown-fields: true
                                            x-kubernetes-validations:
                                            - fieldPath: .values
                                              message: In and NotIn need values; Exists and DoesNotExist take none
                                              rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)
                                          maxItems: 64
                                          type: array
                                        matchLabels:
                                          additionalProperties:
                                            maxLength: 63
                                            nullable: true
                                            pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                            type: string
                                          description: Labels that must be there, with these values.
                                          maxProperties: 64
                                          type: object
                                      type: object
                                      x-kubernetes-preserve-unknown-fields: true
                                    namespaces:
                                      description: Their namespaces. With neither this nor namespaceSelector, the pod's own.
                                      items:
                                        maxLength: 63
                                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                                        type: string
                                      maxItems: 64
                                      type: array
                                    topologyKey:
                                      description: Nodes with the same value of this label are near each other.
                                      maxLength: 317
                                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                      type: string
                                  required:
                                  - topologyKey
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                                  x-kubernetes-validations:
                                  - fieldPath: .labelSelector
                                    message: matchLabelKeys and mismatchLabelKeys need a labelSelector; {} selects every pod
                                    rule: has(self.labelSelector) || ((!has(self.matchLabelKeys) || size(self.matchLabelKeys) == 0) && (!has(self.mismatchLabelKeys) || size(self.mismatchLabelKeys) == 0))
                                weight:
                                  description: By how much, from 1 to 100.
                                  format: int32
                                  maximum: 100.0
                                  minimum: 1.0
                                  type: integer
                              required:
                              - podAffinityTerm
                              - weight
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            maxItems: 64
                            type: array
                          requiredDuringSchedulingIgnoredDuringExecution:
                            description: Terms that must all hold.
                            items:
                              description: A set of pods, and what counts as near them.
                              properties:
                                labelSelector:
                                  description: The pods meant. Left out, it selects none; empty, all.
                                  properties:
                                    matchExpressions:
                                      description: Requirements that must all hold.
                                      items:
                                        description: A requirement on one label.
                                        properties:
                                          key:
                                            description: The label's key.
                                            maxLength: 317
                                            pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                            type: string
                                          operator:
                                            description: In, NotIn, Exists or DoesNotExist. NotIn also holds where the label is absent.
                                            enum:
                                            - In
                                            - NotIn
                                            - Exists
                                            - DoesNotExist
                                            type: string
                                          values:
                                            description: The values for In and NotIn.
                                            items:
                                              maxLength: 63
                                              pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                              type: string
                                            maxItems: 1024
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                        x-kubernetes-preserve-unknown-fields: true
                                        x-kubernetes-validations:
                                        - fieldPath: .values
                                          message: In and NotIn need values; Exists and DoesNotExist take none
                                          rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)
                                      maxItems: 64
                                      type: array
                                    matchLabels:
                                      additionalProperties:
                                        maxLength: 63
                                        nullable: true
                                        pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                        type: string
                                      description: Labels that must be there, with these values.
                                      maxProperties: 64
                                      type: object
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                                matchLabelKeys:
                                  description: Labels whose values the other pods must share with this pod.
                                  items:
                                    maxLength: 317
                                    pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                    type: string
                                  maxItems: 64
                                  type: array
                                  x-kubernetes-list-type: set
                                mismatchLabelKeys:
                                  description: Labels whose values the other pods must not share with this pod.
                                  items:
                                    maxLength: 317
                                    pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                    type: string
                                  maxItems: 64
                                  type: array
                                  x-kubernetes-list-type: set
                                namespaceSelector:
                                  description: Further namespaces, by label.
                                  properties:
                                    matchExpressions:
                                      description: Requirements that must all hold.
                                      items:
                                        description: A requirement on one label.
                                        properties:
                                          key:
                                            description: The label's key.
                                            maxLength: 317
                                            pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                            type: string
                                          operator:
                                            description: In, NotIn, Exists or DoesNotExist. NotIn also holds where the label is absent.
                                            enum:
                                            - In
                                            - NotIn
                                            - Exists
                                            - DoesNotExist
                                            type: string
                                          values:
                                            description: The values for In and NotIn.
                                            items:
                                              maxLength: 63
                                              pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                              type: string
                                            maxItems: 1024
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                        x-kubernetes-preserve-unknown-fields: true
                                        x-kubernetes-validations:
                                        - fieldPath: .values
                                          message: In and NotIn need values; Exists and DoesNotExist take none
                                          rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)
                                      maxItems: 64
                                      type: array
                                    matchLabels:
                                      additionalProperties:
                                        maxLength: 63
                                        nullable: true
                                        pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                        type: string
                                      description: Labels that must be there, with these values.
                                      maxProperties: 64
                                      type: object
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                                namespaces:
                                  description: Their namespaces. With neither this nor namespaceSelector, the pod's own.
                                  items:
                                    maxLength: 63
                                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                                    type: string
                                  maxItems: 64
                                  type: array
                                topologyKey:
                                  description: Nodes with the same value of this label are near each other.
                                  maxLength: 317
                                  pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                  type: string
                              required:
                              - topologyKey
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                              x-kubernetes-validations:
                              - fieldPath: .labelSelector
                                message: matchLabelKeys and mismatchLabelKeys need a labelSelector; {} selects every pod
                                rule: has(self.labelSelector) || ((!has(self.matchLabelKeys) || size(self.matchLabelKeys) == 0) && (!has(self.mismatchLabelKeys) || size(self.mismatchLabelKeys) == 0))
                            maxItems: 64
                            type: array
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      podAntiAffinity:
                        description: The pods that it must or should keep away from.
                        properties:
                          preferredDuringSchedulingIgnoredDuringExecution:
                            description: Terms that should hold.
                            items:
                              description: A term that changes the score of the nodes near some pods.
                              properties:
                                podAffinityTerm:
                                  description: The pods meant.
                                  properties:
                                    labelSelector:
                                      description: The pods meant. Left out, it selects none; empty, all.
                                      properties:
                                        matchExpressions:
                                          description: Requirements that must all hold.
                                          items:
                                            description: A requirement on one label.
                                            properties:
                                              key:
                                                description: The label's key.
                                                maxLength: 317
                                                pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                                type: string
                                              operator:
                                                description: In, NotIn, Exists or DoesNotExist. NotIn also holds where the label is absent.
                                                enum:
                                                - In
                                                - NotIn
                                                - Exists
                                                - DoesNotExist
                                                type: string
                                              values:
                                                description: The values for In and NotIn.
                                                items:
                                                  maxLength: 63
                                                  pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                                  type: string
                                                maxItems: 1024
                                                type: array
                                            required:
                                            - key
                                            - operator
                                            type: object
                                            x-kubernetes-preserve-unknown-fields: true
                                            x-kubernetes-validations:
                                            - fieldPath: .values
                                              message: In and NotIn need values; Exists and DoesNotExist take none
                                              rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)
                                          maxItems: 64
                                          type: array
                                        matchLabels:
                                          additionalProperties:
                                            maxLength: 63
                                            nullable: true
                                            pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                            type: string
                                          description: Labels that must be there, with these values.
                                          maxProperties: 64
                                          type: object
                                      type: object
                                      x-kubernetes-preserve-unknown-fields: true
                                    matchLabelKeys:
                                      description: Labels whose values the other pods must share with this pod.
                                      items:
                                        maxLength: 317
                                        pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                        type: string
                                      maxItems: 64
                                      type: array
                                      x-kubernetes-list-type: set
                                    mismatchLabelKeys:
                                      description: Labels whose values the other pods must not share with this pod.
                                      items:
                                        maxLength: 317
                                        pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                        type: string
                                      maxItems: 64
                                      type: array
                                      x-kubernetes-list-type: set
                                    namespaceSelector:
                                      description: Further namespaces, by label.
                                      properties:
                                        matchExpressions:
                                          description: Requirements that must all hold.
                                          items:
                                            description: A requirement on one label.
                                            properties:
                                              key:
                                                description: The label's key.
                                                maxLength: 317
                                                pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                                type: string
                                              operator:
                                                description: In, NotIn, Exists or DoesNotExist. NotIn also holds where the label is absent.
                                                enum:
                                                - In
                                                - NotIn
                                                - Exists
                                                - DoesNotExist
                                                type: string
                                              values:
                                                description: The values for In and NotIn.
                                                items:
                                                  maxLength: 63
                                                  pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                                  type: string
                                                maxItems: 1024
                                                type: array
                                            required:
                                            - key
                                            - operator
                                            type: object
                                            x-kubernetes-preserve-unknown-fields: true
                                            x-kubernetes-validations:
                                            - fieldPath: .values
                                              message: In and NotIn need values; Exists and DoesNotExist take none
                                              rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)
                                          maxItems: 64
                                          type: array
                                        matchLabels:
                                          additionalProperties:
                                            maxLength: 63
                                            nullable: true
                                            pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                            type: string
                                          description: Labels that must be there, with these values.
                                          maxProperties: 64
                                          type: object
                                      type: object
                                      x-kubernetes-preserve-unknown-fields: true
                                    namespaces:
                                      description: Their namespaces. With neither this nor namespaceSelector, the pod's own.
                                      items:
                                        maxLength: 63
                                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                                        type: string
                                      maxItems: 64
                                      type: array
                                    topologyKey:
                                      description: Nodes with the same value of this label are near each other.
                                      maxLength: 317
                                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                      type: string
                                  required:
                                  - topologyKey
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                                  x-kubernetes-validations:
                                  - fieldPath: .labelSelector
                                    message: matchLabelKeys and mismatchLabelKeys need a labelSelector; {} selects every pod
                                    rule: has(self.labelSelector) || ((!has(self.matchLabelKeys) || size(self.matchLabelKeys) == 0) && (!has(self.mismatchLabelKeys) || size(self.mismatchLabelKeys) == 0))
                                weight:
                                  description: By how much, from 1 to 100.
                                  format: int32
                                  maximum: 100.0
                                  minimum: 1.0
                                  type: integer
                              required:
                              - podAffinityTerm
                              - weight
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            maxItems: 64
                            type: array
                          requiredDuringSchedulingIgnoredDuringExecution:
                            description: Terms that must all hold.
                            items:
                              description: A set of pods, and what counts as near them.
                              properties:
                                labelSelector:
                                  description: The pods meant. Left out, it selects none; empty, all.
                                  properties:
                                    matchExpressions:
                                      description: Requirements that must all hold.
                                      items:
                                        description: A requirement on one label.
                                        properties:
                                          key:
                                            description: The label's key.
                                            maxLength: 317
                                            pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                            type: string
                                          operator:
                                            description: In, NotIn, Exists or DoesNotExist. NotIn also holds where the label is absent.
                                            enum:
                                            - In
                                            - NotIn
                                            - Exists
                                            - DoesNotExist
                                            type: string
                                          values:
                                            description: The values for In and NotIn.
                                            items:
                                              maxLength: 63
                                              pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                              type: string
                                            maxItems: 1024
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                        x-kubernetes-preserve-unknown-fields: true
                                        x-kubernetes-validations:
                                        - fieldPath: .values
                                          message: In and NotIn need values; Exists and DoesNotExist take none
                                          rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)
                                      maxItems: 64
                                      type: array
                                    matchLabels:
                                      additionalProperties:
                                        maxLength: 63
                                        nullable: true
                                        pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                        type: string
                                      description: Labels that must be there, with these values.
                                      maxProperties: 64
                                      type: object
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                                matchLabelKeys:
                                  description: Labels whose values the other pods must share with this pod.
                                  items:
                                    maxLength: 317
                                    pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                    type: string
                                  maxItems: 64
                                  type: array
                                  x-kubernetes-list-type: set
                                mismatchLabelKeys:
                                  description: Labels whose values the other pods must not share with this pod.
                                  items:
                                    maxLength: 317
                                    pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                    type: string
                                  maxItems: 64
                                  type: array
                                  x-kubernetes-list-type: set
                                namespaceSelector:
                                  description: Further namespaces, by label.
                                  properties:
                                    matchExpressions:
                                      description: Requirements that must all hold.
                                      items:
                                        description: A requirement on one label.
                                        properties:
                                          key:
                                            description: The label's key.
                                            maxLength: 317
                                            pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                            type: string
                                          operator:
                                            description: In, NotIn, Exists or DoesNotExist. NotIn also holds where the label is absent.
                                            enum:
                                            - In
                                            - NotIn
                                            - Exists
                                            - DoesNotExist
                                            type: string
                                          values:
                                            description: The values for In and NotIn.
                                            items:
                                              maxLength: 63
                                              pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                              type: string
                                            maxItems: 1024
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                        x-kubernetes-preserve-unknown-fields: true
                                        x-kubernetes-validations:
                                        - fieldPath: .values
                                          message: In and NotIn need values; Exists and DoesNotExist take none
                                          rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)
                                      maxItems: 64
                                      type: array
                                    matchLabels:
                                      additionalProperties:
                                        maxLength: 63
                                        nullable: true
                                        pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                        type: string
                                      description: Labels that must be there, with these values.
                                      maxProperties: 64
                                      type: object
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                                namespaces:
                                  description: Their namespaces. With neither this nor namespaceSelector, the pod's own.
                                  items:
                                    maxLength: 63
                                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                                    type: string
                                  maxItems: 64
                                  type: array
                                topologyKey:
                                  description: Nodes with the same value of this label are near each other.
                                  maxLength: 317
                                  pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                  type: string
                              required:
                              - topologyKey
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                              x-kubernetes-validations:
                              - fieldPath: .labelSelector
                                message: matchLabelKeys and mismatchLabelKeys need a labelSelector; {} selects every pod
                                rule: has(self.labelSelector) || ((!has(self.matchLabelKeys) || size(self.matchLabelKeys) == 0) && (!has(self.mismatchLabelKeys) || size(self.mismatchLabelKeys) == 0))
                            maxItems: 64
                            type: array
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  annotations:
                    additionalProperties:
                      maxLength: 2048
                      nullable: true
                      type: string
                    description: Annotations for the pod, such as karpenter.sh/do-not-disrupt. Its others stay, whatever the strategy.
                    maxProperties: 64
                    type: object
                  mergeStrategy:
                    default: Merge
                    description: How the rule's fields meet the pod's own. Merge adds to them, OverwriteAll replaces those that the rule sets, and IfUnset only fills gaps. An enforced rule always merges.
                    enum:
                    - Merge
                    - OverwriteAll
                    - IfUnset
                    type: string
                  nodeAntiAffinity:
                    description: Node labels to keep away from. Each becomes a NotIn in every required term, whatever the strategy.
                    items:
                      description: Values of a node label that the pod must not run on.
                      properties:
                        key:
                          description: The label's key. Nodes without it stay allowed.
                          maxLength: 317
                          pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                          type: string
                        values:
                          description: The forbidden values.
                          items:
                            maxLength: 63
                            pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                            type: string
                          maxItems: 1024
                          minItems: 1
                          type: array
                      required:
                      - key
                      - values
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    maxItems: 64
                    type: array
                  nodeSelector:
                    additionalProperties:
                      maxLength: 63
                      nullable: true
                      pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                      type: string
                    description: Labels that the node must have.
                    maxProperties: 64
                    type: object
                  nodeSelectorFromNamespace:
                    additionalProperties:
                      maxLength: 317
                      nullable: true
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                      type: string
                    description: Maps a node label to the label of the pod's namespace that holds its value. A pod whose namespace lacks that label is refused.
                    maxProperties: 64
                    type: object
                  pools:
                    description: Pools of a NodeAssignmentGroup to go to or keep away from.
                    items:
                      description: Some pools of one group, and how the pod stands to them.
                      properties:
                        assignmentFromNamespaceLabel:
                          description: The label of the pod's namespace that names the pool. A pod whose namespace lacks it is refused.
                          maxLength: 317
                          pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                          type: string
                        assignments:
                          description: Its pools. With none named, any member of the group is meant.
                          items:
                            maxLength: 63
                            pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                            type: string
                          maxItems: 1024
                          type: array
                        group:
                          description: The name of the NodeAssignmentGroup.
                          maxLength: 63
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                          type: string
                        placement:
                          default: Require
                          description: Require, Prefer and Allow tolerate the pool's taint, and demand, favour or merely permit its nodes. Avoid and Forbid disfavour or rule out its nodes.
                          enum:
                          - Require
                          - Prefer
                          - Allow
                          - Avoid
                          - Forbid
                          type: string
                        weight:
                          description: "For Prefer and Avoid: from 1 to 100. Left out, 100."
                          format: int32
                          maximum: 100.0
                          minimum: 1.0
                          type: integer
                      required:
                      - group
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      x-kubernetes-validations:
                      - fieldPath: .assignments
                        message: set assignments or assignmentFromNamespaceLabel, not both
                        rule: "!has(self.assignmentFromNamespaceLabel) || !has(self.assignments) || size(self.assignments) == 0"
                    maxItems: 64
                    type: array
                  priorityClassName:
                    description: The pod's PriorityClass. If there is no such class, the pod is refused.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                  runtimeClassName:
                    description: The RuntimeClass of a pod that names none. An enforced rule refuses a pod that names another.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                  schedulerName:
                    description: The scheduler that places the pod.
                    maxLength: 253
                    minLength: 1
                    type: string
                  split:
                    description: Divides each workload's pods among sets of nodes, whatever the strategy.
                    properties:
                      fallbackSeconds:
                        description: A pod that is unschedulable for this long is replaced in another subset. Left out, it waits for its own.
                        format: int32
                        maximum: 2147483647.0
                        minimum: 0.0
                        type: integer
                      retrySeconds:
                        description: How long a workload shuns a subset that it has fallen back from. Left out, 600.
                        format: int32
                        maximum: 2147483647.0
                        minimum: 1.0
                        type: integer
                      subsets:
                        description: The sets of nodes. No pod runs outside them, and ties go to the earlier one.
                        items:
                          description: A set of nodes, and how many of a workload's pods it gets.
                          properties:
                            max:
                              description: The most pods that it gets. With every subset at its max, a pod may go to any.
                              format: int32
                              maximum: 2147483647.0
                              minimum: 0.0
                              type: integer
                            min:
                              description: How many pods it gets before the weights count.
                              format: int32
                              maximum: 2147483647.0
                              minimum: 0.0
                              type: integer
                            name:
                              description: The value of its pods' label kube-valet.io/subset.
                              maxLength: 63
                              pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                              type: string
                            nodeSelector:
                              additionalProperties:
                                maxLength: 63
                                nullable: true
                                pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                type: string
                              description: Labels that its nodes have.
                              maxProperties: 64
                              type: object
                            pool:
                              description: Or the pools that its nodes are in. Their taints are tolerated.
                              properties:
                                assignments:
                                  description: Its pools. With none named, any member of the group is meant.
                                  items:
                                    maxLength: 63
                                    pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                    type: string
                                  maxItems: 1024
                                  type: array
                                group:
                                  description: The name of the NodeAssignmentGroup.
                                  maxLength: 63
                                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                  type: string
                              required:
                              - group
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            tolerations:
                              description: Tolerations for its nodes. Every pod of the split gets them.
                              items:
                                description: Lets the pod onto nodes with a matching taint.
                                properties:
                                  effect:
                                    description: The taint's effect. Empty, it matches all three.
                                    enum:
                                    - NoSchedule
                                    - PreferNoSchedule
                                    - NoExecute
                                    - ""
                                    type: string
                                  key:
                                    description: The taint's key. Empty, with Exists, it matches every taint.
                                    maxLength: 317
                                    pattern: ^(([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                    type: string
                                  operator:
                                    description: Equal (the default) or Exists.
                                    enum:
                                    - Equal
                                    - Exists
                                    - ""
                                    type: string
                                  tolerationSeconds:
                                    description: "For NoExecute: how long the pod may stay once the taint is there. Left out, for ever."
                                    format: int64
                                    type: integer
                                  value:
                                    description: The taint's value, for Equal.
                                    maxLength: 63
                                    pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                    type: string
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                                x-kubernetes-validations:
                                - fieldPath: .operator
                                  message: a toleration with no key needs the operator Exists
                                  rule: has(self.key) && size(self.key) > 0 || has(self.operator) && self.operator == 'Exists'
                                - fieldPath: .value
                                  message: Exists takes no value; remove it or use Equal
                                  rule: "!has(self.operator) || self.operator != 'Exists' || !has(self.value) || size(self.value) == 0"
                                - fieldPath: .effect
                                  message: tolerationSeconds needs the effect NoExecute
                                  rule: "!has(self.tolerationSeconds) || has(self.effect) && self.effect == 'NoExecute'"
                              maxItems: 64
                              type: array
                            weight:
                              description: Its share, against the sum of the weights. With 0 or left out, it gets only its min and what the others cannot take.
                              format: int32
                              maximum: 2147483647.0
                              minimum: 0.0
                              type: integer
                          required:
                          - name
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                          x-kubernetes-validations:
                          - message: set either nodeSelector or pool
                            rule: (has(self.nodeSelector) && size(self.nodeSelector) > 0) != has(self.pool)
                          - fieldPath: .min
                            message: must not be above max
                            rule: "!has(self.min) || !has(self.max) || self.min <= self.max"
                        maxItems: 16
                        minItems: 1
                        type: array
                        x-kubernetes-list-map-keys:
                        - name
                        x-kubernetes-list-type: map
                      tunable:
                        description: Whether a pod's annotation kube-valet.io/weights may change the weights, as in "on-demand=50,spot=50".
                        type: boolean
                    required:
                    - subsets
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  spreadOver:
                    description: Spreads the pods of each workload and revision over the values of node labels, among the nodes that they can use.
                    items:
                      description: A node label to spread a workload's pods over.
                      properties:
                        maxSkew:
                          description: The largest allowed difference in the number of pods between two domains. Left out, 1.
                          format: int32
                          maximum: 2147483647.0
                          minimum: 1.0
                          type: integer
                        topologyKey:
                          description: The node label whose values are the domains.
                          maxLength: 317
                          pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                          type: string
                        whenUnsatisfiable:
                          description: DoNotSchedule or ScheduleAnyway. Left out, ScheduleAnyway.
                          enum:
                          - DoNotSchedule
                          - ScheduleAnyway
                          type: string
                      required:
                      - topologyKey
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    maxItems: 64
                    type: array
                  tolerations:
                    description: Tolerations, as in a pod.
                    items:
                      description: Lets the pod onto nodes with a matching taint.
                      properties:
                        effect:
                          description: The taint's effect. Empty, it matches all three.
                          enum:
                          - NoSchedule
                          - PreferNoSchedule
                          - NoExecute
                          - ""
                          type: string
                        key:
                          description: The taint's key. Empty, with Exists, it matches every taint.
                          maxLength: 317
                          pattern: ^(([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                          type: string
                        operator:
                          description: Equal (the default) or Exists.
                          enum:
                          - Equal
                          - Exists
                          - ""
                          type: string
                        tolerationSeconds:
                          description: "For NoExecute: how long the pod may stay once the taint is there. Left out, for ever."
                          format: int64
                          type: integer
                        value:
                          description: The taint's value, for Equal.
                          maxLength: 63
                          pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                          type: string
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      x-kubernetes-validations:
                      - fieldPath: .operator
                        message: a toleration with no key needs the operator Exists
                        rule: has(self.key) && size(self.key) > 0 || has(self.operator) && self.operator == 'Exists'
                      - fieldPath: .value
                        message: Exists takes no value; remove it or use Equal
                        rule: "!has(self.operator) || self.operator != 'Exists' || !has(self.value) || size(self.value) == 0"
                      - fieldPath: .effect
                        message: tolerationSeconds needs the effect NoExecute
                        rule: "!has(self.tolerationSeconds) || has(self.effect) && self.effect == 'NoExecute'"
                    maxItems: 64
                    type: array
                  topologySpreadConstraints:
                    description: Spread constraints, as in a pod. Any constraint turns the scheduler's default spreading off.
                    items:
                      description: Spreads matching pods over the values of a node label.
                      properties:
                        labelSelector:
                          description: The pods that are counted. Left out, it selects none; empty, all in the namespace.
                          properties:
                            matchExpressions:
                              description: Requirements that must all hold.
                              items:
                                description: A requirement on one label.
                                properties:
                                  key:
                                    description: The label's key.
                                    maxLength: 317
                                    pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                    type: string
                                  operator:
                                    description: In, NotIn, Exists or DoesNotExist. NotIn also holds where the label is absent.
                                    enum:
                                    - In
                                    - NotIn
                                    - Exists
                                    - DoesNotExist
                                    type: string
                                  values:
                                    description: The values for In and NotIn.
                                    items:
                                      maxLength: 63
                                      pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                      type: string
                                    maxItems: 1024
                                    type: array
                                required:
                                - key
                                - operator
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                                x-kubernetes-validations:
                                - fieldPath: .values
                                  message: In and NotIn need values; Exists and DoesNotExist take none
                                  rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)
                              maxItems: 64
                              type: array
                            matchLabels:
                              additionalProperties:
                                maxLength: 63
                                nullable: true
                                pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                type: string
                              description: Labels that must be there, with these values.
                              maxProperties: 64
                              type: object
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        matchLabelKeys:
                          description: Labels whose values the counted pods must share with this pod.
                          items:
                            maxLength: 317
                            pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                            type: string
                          maxItems: 64
                          type: array
                          x-kubernetes-list-type: set
                        maxSkew:
                          description: The largest allowed difference in the number of pods between two domains.
                          format: int32
                          maximum: 2147483647.0
                          minimum: 1.0
                          type: integer
                        minDomains:
                          description: With fewer domains than this, the emptiest counts as having no pod.
                          format: int32
                          maximum: 2147483647.0
                          minimum: 1.0
                          type: integer
                        nodeAffinityPolicy:
                          description: "Whether nodes that the pod's affinity rules out are left out of the count: Honor (the default) or Ignore."
                          enum:
                          - Honor
                          - Ignore
                          type: string
                        nodeTaintsPolicy:
                          description: "Whether nodes with taints that the pod does not tolerate are left out of the count: Honor or Ignore (the default)."
                          enum:
                          - Honor
                          - Ignore
                          type: string
                        topologyKey:
                          description: The node label whose values are the domains.
                          maxLength: 317
                          pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                          type: string
                        whenUnsatisfiable:
                          description: DoNotSchedule or ScheduleAnyway.
                          enum:
                          - DoNotSchedule
                          - ScheduleAnyway
                          type: string
                      required:
                      - maxSkew
                      - topologyKey
                      - whenUnsatisfiable
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      x-kubernetes-validations:
                      - fieldPath: .minDomains
                        message: "minDomains needs whenUnsatisfiable: DoNotSchedule"
                        rule: "!has(self.minDomains) || self.whenUnsatisfiable == 'DoNotSchedule'"
                      - fieldPath: .labelSelector
                        message: matchLabelKeys needs a labelSelector; {} selects every pod
                        rule: has(self.labelSelector) || !has(self.matchLabelKeys) || size(self.matchLabelKeys) == 0
                    maxItems: 64
                    type: array
                    x-kubernetes-list-map-keys:
                    - topologyKey
                    - whenUnsatisfiable
                    x-kubernetes-list-type: map
                type: object
                x-kubernetes-preserve-unknown-fields: true
              targetDeviceClasses:
                description: DeviceClasses, of which some claim of the pod must ask for one. With targetResources, either will do.
                items:
                  maxLength: 253
                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                  type: string
                maxItems: 64
                type: array
              targetImages:
                description: Images, of which some container must have one, as the pod spells it. A * stands for any text, slashes too.
                items:
                  maxLength: 512
                  minLength: 1
                  pattern: ^[-A-Za-z0-9_./:@*]+$
                  type: string
                maxItems: 64
                type: array
              targetLabels:
                additionalProperties:
                  maxLength: 63
                  nullable: true
                  pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                  type: string
                description: Labels that the pod must have, with these values.
                maxProperties: 64
                type: object
              targetOwnerKinds:
                description: Kinds that the pod's controlling owner may have, such as ReplicaSet or Job; None for a bare pod. An ordinary rule applies to a DaemonSet's pods only if DaemonSet is listed.
                items:
                  maxLength: 63
                  pattern: ^[A-Z][A-Za-z0-9]*$
                  type: string
                maxItems: 64
                type: array
              targetResources:
                description: Resources, of which some container must ask for more than zero. A final * is a wildcard, as in nvidia.com/*.
                items:
                  maxLength: 317
                  minLength: 1
                  pattern: ^[-A-Za-z0-9_./]*\*?$
                  type: string
                maxItems: 64
                type: array
              targetSelector:
                description: A selector that the pod's labels must match.
                properties:
                  matchExpressions:
                    description: Requirements that must all hold.
                    items:
                      description: A requirement on one label.
                      properties:
                        key:
                          description: The label's key.
                          maxLength: 317
                          pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                          type: string
                        operator:
                          description: In, NotIn, Exists or DoesNotExist. NotIn also holds where the label is absent.
                          enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                          type: string
                        values:
                          description: The values for In and NotIn.
                          items:
                            maxLength: 63
                            pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                            type: string
                          maxItems: 1024
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      x-kubernetes-validations:
                      - fieldPath: .values
                        message: In and NotIn need values; Exists and DoesNotExist take none
                        rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)
                    maxItems: 64
                    type: array
                  matchLabels:
                    additionalProperties:
                      maxLength: 63
                      nullable: true
                      pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                      type: string
                    description: Labels that must be there, with these values.
                    maxProperties: 64
                    type: object
                type: object
                x-kubernetes-preserve-unknown-fields: true
              targetServiceAccounts:
                description: ServiceAccounts, of which the pod must run as one.
                items:
                  maxLength: 253
                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                  type: string
                maxItems: 64
                type: array
            required:
            - scheduling
            type: object
            x-kubernetes-preserve-unknown-fields: true
            x-kubernetes-validations:
            - fieldPath: .targetOwnerKinds
              message: a Deployment's pods are owned by a ReplicaSet and a CronJob's by a Job; name those
              rule: "!has(self.targetOwnerKinds) || !self.targetOwnerKinds.exists(k, k in ['Deployment', 'CronJob'])"
            - fieldPath: .excludeOwnerKinds
              message: a Deployment's pods are owned by a ReplicaSet and a CronJob's by a Job; name those
              rule: "!has(self.excludeOwnerKinds) || !self.excludeOwnerKinds.exists(k, k in ['Deployment', 'CronJob'])"
            - fieldPath: .excludeOwnerKinds
              message: an enforced rule can exclude only DaemonSet, since any other owner can be forged
              rule: "!self.enforced || !has(self.excludeOwnerKinds) || self.excludeOwnerKinds.all(k, k == 'DaemonSet')"
          status:
            description: What the controller last saw of the rule.
            properties:
              conditions:
                description: Ready, with the reason Valid, Invalid, UnknownPool, UnknownClass or NoRights.
                items:
                  description: One aspect of an object's state.
                  properties:
                    lastTransitionTime:
                      description: When the status last changed, in RFC 3339.
                      format: date-time
                      type: string
                    message:
                      description: The cause, for people to read.
                      type: string
                    observedGeneration:
                      description: The generation that this condition describes.
                      format: int64
                      type: integer
                    reason:
                      description: The cause, in one word.
                      type: string
                    status:
                      description: True or False.
                      type: string
                    type:
                      description: "The aspect: Ready."
                      type: string
                  required:
                  - lastTransitionTime
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              lastMatchTime:
                description: When the last pod that the rule matched was created, in RFC 3339. It is brought up to date every ten minutes.
                format: date-time
                type: string
              observedGeneration:
                description: The generation that this status describes.
                format: int64
                type: integer
              offSplit:
                description: Up to 20 of the workloads that are off their split.
                items:
                  description: A workload that has pods in another subset than the split gives them.
                  properties:
                    message:
                      description: "Why some of those pods stay: a spread constraint wins over the split."
                      type: string
                    namespace:
                      description: The workload's namespace.
                      type: string
                    pods:
                      description: How many pods are in a subset that has too many.
                      format: int32
                      maximum: 2147483647.0
                      minimum: 0.0
                      type: integer
                    subsets:
                      description: For each subset, the pods that it has and should have, as in "on-demand 10/3, spot 0/7".
                      type: string
                    workload:
                      description: Its Deployment or other controller, as kind/name.
                      type: string
                  required:
                  - namespace
                  - pods
                  - subsets
                  - workload
                  type: object
                type: array
              offSplitWorkloads:
                description: How many of those there are in all.
                format: int32
                maximum: 2147483647.0
                minimum: 0.0
                type: integer
              overridden:
                description: Up to 20 of the workloads for which the rule loses its split to another rule.
                items:
                  description: A workload that the rule selects, and that another rule splits.
                  properties:
                    by:
                      description: The rule whose split counts.
                      type: string
                    drops:
                      description: What this rule's split has and that one lacks, such as its fallback or a min.
                      items:
                        type: string
                      type: array
                    namespace:
                      description: The workload's namespace.
                      type: string
                    workload:
                      description: Its Deployment or other controller, as kind/name.
                      type: string
                  required:
                  - by
                  - namespace
                  - workload
                  type: object
                type: array
              shunned:
                description: The subsets of the split that workloads have fallen back from, up to 200.
                items:
                  description: A subset that a workload's pods have waited for in vain.
                  properties:
                    namespace:
                      description: The workload's namespace.
                      type: string
                    since:
                      description: When it last failed, in RFC 3339. A pod that is bound there later ends the entry.
                      format: date-time
                      type: string
                    subset:
                      description: The subset's name.
                      type: string
                    until:
                      description: From when one pod may be tried there, in RFC 3339.
                      format: date-time
                      type: string
                    workload:
                      description: Its Deployment or other controller, as kind/name.
                      type: string
                  required:
                  - namespace
                  - since
                  - subset
                  - until
                  - workload
                  type: object
                type: array
            type: object
        required:
        - spec
        title: ClusterPodAssignmentRule
        type: object
        x-kubernetes-preserve-unknown-fields: true
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: podevictionpolicies.assignments.kube-valet.io
spec:
  group: assignments.kube-valet.io
  names:
    categories:
    - valet
    kind: PodEvictionPolicy
    plural: podevictionpolicies
    shortNames:
    - pep
    - peps
    singular: podevictionpolicy
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.action
      name: Action
      type: string
    - jsonPath: .status.misplaced
      name: Misplaced
      type: integer
    - jsonPath: .status.moving
      name: Moving
      type: integer
    - jsonPath: .status.moved
      name: Moved
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Moves running pods to where today's rules would put them.
        properties:
          spec:
            description: Which pods are moved, for what reasons, and how carefully.
            properties:
              action:
                default: Audit
                description: Audit only reports in the status. Evict moves pods.
                enum:
                - Audit
                - Evict
                type: string
              afterSeconds:
                default: 120
                description: How long the reason for a move must have lasted.
                format: int32
                maximum: 2147483647.0
                minimum: 0.0
                type: integer
              drainHoldSeconds:
                description: "For Drains: how long after a node's first held eviction all of its evictions pass. Left out, 100."
                format: int32
                maximum: 86400.0
                minimum: 1.0
                type: integer
              include:
                description: "Pods that are moved only if listed here: LocalStorage, Jobs, OptedOut."
                items:
                  enum:
                  - LocalStorage
                  - Jobs
                  - OptedOut
                  type: string
                maxItems: 16
                type: array
              maxFailures:
                default: 3
                description: This many stopped workloads halt the policy in their namespace, and this many halted namespaces halt it everywhere.
                format: int32
                maximum: 2147483647.0
                minimum: 1.0
                type: integer
              maxPerMinute:
                default: 10
                description: How many moves may begin in any minute.
                format: int32
                maximum: 2147483647.0
                minimum: 1.0
                type: integer
              moveFor:
                description: "Why pods are moved: Rules, Drains, Spread, Packing, PendingPods. Left out, only for Rules. For each reason, the first policy that lists it decides."
                items:
                  enum:
                  - Rules
                  - Drains
                  - Spread
                  - Packing
                  - PendingPods
                  type: string
                maxItems: 16
                minItems: 1
                type: array
              namespaceSelector:
                description: A selector that the labels of the pod's namespace must match. Of the policies that select a pod, the first by name decides.
                properties:
                  matchExpressions:
                    description: Requirements that must all hold.
                    items:
                      description: A requirement on one label.
                      properties:
                        key:
                          description: The label's key.
                          maxLength: 317
                          pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                          type: string
                        operator:
                          description: In, NotIn, Exists or DoesNotExist. NotIn also holds where the label is absent.
                          enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                          type: string
                        values:
                          description: The values for In and NotIn.
                          items:
                            maxLength: 63
                            pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                            type: string
                          maxItems: 1024
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      x-kubernetes-validations:
                      - fieldPath: .values
                        message: In and NotIn need values; Exists and DoesNotExist take none
                        rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)
                    maxItems: 64
                    type: array
                  matchLabels:
                    additionalProperties:
                      maxLength: 63
                      nullable: true
                      pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                      type: string
                    description: Labels that must be there, with these values.
                    maxProperties: 64
                    type: object
                type: object
                x-kubernetes-preserve-unknown-fields: true
              replacementTimeoutSeconds:
                default: 600
                description: A replacement that is not Ready after this long stops its workload.
                format: int32
                maximum: 2147483647.0
                minimum: 1.0
                type: integer
              requireRoom:
                default: true
                description: "Whether a node must have room for the replacement. Set it to false for pools that autoscale: one pod of a workload then goes on trial."
                type: boolean
              singleReplica:
                default: Restart
                description: "For a workload of one pod: Restart moves it if its replacement can start first, and skips all others. Skip leaves it. Evict accepts its outage."
                enum:
                - Restart
                - Skip
                - Evict
                type: string
              targetSelector:
                description: A selector that the pod's labels must match.
                properties:
                  matchExpressions:
                    description: Requirements that must all hold.
                    items:
                      description: A requirement on one label.
                      properties:
                        key:
                          description: The label's key.
                          maxLength: 317
                          pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                          type: string
                        operator:
                          description: In, NotIn, Exists or DoesNotExist. NotIn also holds where the label is absent.
                          enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                          type: string
                        values:
                          description: The values for In and NotIn.
                          items:
                            maxLength: 63
                            pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                            type: string
                          maxItems: 1024
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      x-kubernetes-validations:
                      - fieldPath: .values
                        message: In and NotIn need values; Exists and DoesNotExist take none
                        rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)
                    maxItems: 64
                    type: array
                  matchLabels:
                    additionalProperties:
                      maxLength: 63
                      nullable: true
                      pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                      type: string
                    description: Labels that must be there, with these values.
                    maxProperties: 64
                    type: object
                type: object
                x-kubernetes-preserve-unknown-fields: true
              windows:
                description: When moves may begin. With none, at any time.
                items:
                  description: A time of the week.
                  properties:
                    days:
                      description: The days on which it opens, from Mon to Sun. With none, every day.
                      items:
                        enum:
                        - Mon
                        - Tue
                        - Wed
                        - Thu
                        - Fri
                        - Sat
                        - Sun
                        type: string
                      maxItems: 7
                      type: array
                    from:
                      description: When it opens, as HH:MM.
                      maxLength: 5
                      pattern: ^([01][0-9]|2[0-3]):[0-5][0-9]$
                      type: string
                    timeZone:
                      description: An IANA name, such as Europe/Berlin. Left out, UTC.
                      maxLength: 64
                      type: string
                    to:
                      description: When it closes, as HH:MM, up to 24:00. A time before from is on the next day.
                      maxLength: 5
                      pattern: ^(([01][0-9]|2[0-3]):[0-5][0-9]|24:00)$
                      type: string
                  required:
                  - from
                  - to
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                maxItems: 64
                type: array
            type: object
            x-kubernetes-preserve-unknown-fields: true
          status:
            description: What the controller last saw of the pods that the policy decides on.
            properties:
              activeMoves:
                description: The moves under way. Each is recorded before it is made, so that another leader carries on with it.
                items:
                  description: The move of one pod.
                  properties:
                    failure:
                      description: "Why it failed: NotReady, MisplacedAgain, NoBetter, Refused, Unschedulable or EvictionRefused."
                      enum:
                      - NotReady
                      - MisplacedAgain
                      - NoBetter
                      - Refused
                      - Unschedulable
                      - EvictionRefused
                      type: string
                    failures:
                      description: How many moves of the workload have failed in a row.
                      format: int32
                      maximum: 2147483647.0
                      minimum: 0.0
                      type: integer
                    from:
                      description: The pod's node.
                      type: string
                    message:
                      description: What the API server or the scheduler said of that.
                      type: string
                    namespace:
                      description: The pod's namespace.
                      type: string
                    newestPodTime:
                      description: When its newest pod had been created, in RFC 3339. A newer pod is a replacement.
                      format: date-time
                      type: string
                    ownerHash:
                      description: A hash of the UID of the pod's owner, which makes the replacement.
                      type: string
                    pod:
                      description: The pod's name.
                      type: string
                    podHash:
                      description: A hash of the pod's UID, which tells it from a successor of the same name.
                      type: string
                    reason:
                      description: As under moveFor. Left out, Rules.
                      enum:
                      - Rules
                      - Drains
                      - Spread
                      - Packing
                      - PendingPods
                      type: string
                    replaceFirst:
                      description: Whether the replacement starts before the pod is evicted.
                      type: boolean
                    replicas:
                      description: How many pods the workload had.
                      format: int32
                      maximum: 2147483647.0
                      minimum: 0.0
                      type: integer
                    retryTime:
                      description: When the workload is tried again, in RFC 3339.
                      format: date-time
                      type: string
                    rulesHash:
                      description: A hash of what the rules gave such a pod, which tells a later change of the rules from a failure.
                      type: string
                    short:
                      description: How many Ready pods the workload lacked already. Only a drain's move begins then.
                      format: int32
                      maximum: 2147483647.0
                      minimum: 0.0
                      type: integer
                    subset:
                      description: The subset that the pod is to leave, if it is off its split.
                      type: string
                    time:
                      description: When the move began, in RFC 3339.
                      format: date-time
                      type: string
                    to:
                      description: The node that was planned for the replacement.
                      type: string
                    workload:
                      description: Its Deployment or other controller, as kind/name.
                      type: string
                    workloadHash:
                      description: A hash of the workload's UID.
                      type: string
                  required:
                  - namespace
                  - newestPodTime
                  - pod
                  - podHash
                  - replicas
                  - rulesHash
                  - time
                  - workload
                  - workloadHash
                  type: object
                type: array
              blocked:
                description: The pods that cannot be moved now, by reason.
                items:
                  description: Pods that cannot be moved for one reason.
                  properties:
                    count:
                      description: How many pods.
                      format: int32
                      maximum: 2147483647.0
                      minimum: 0.0
                      type: integer
                    examples:
                      default: []
                      description: A few of them, as namespace/name.
                      items:
                        type: string
                      type: array
                    message:
                      description: The reason for the first of those, for people to read.
                      type: string
                    reason:
                      description: The reason, in one word.
                      type: string
                  required:
                  - count
                  - reason
                  type: object
                type: array
              conditions:
                description: Ready, with the reason Settled, Moving, Blocked, Audit, Halted or Invalid.
                items:
                  description: One aspect of an object's state.
                  properties:
                    lastTransitionTime:
                      description: When the status last changed, in RFC 3339.
                      format: date-time
                      type: string
                    message:
                      description: The cause, for people to read.
                      type: string
                    observedGeneration:
                      description: The generation that this condition describes.
                      format: int64
                      type: integer
                    reason:
                      description: The cause, in one word.
                      type: string
                    status:
                      description: True or False.
                      type: string
                    type:
                      description: "The aspect: Ready."
                      type: string
                  required:
                  - lastTransitionTime
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              delayed:
                description: Workloads whose next move waits for afterSeconds, or after a refusal. At most 100.
                items:
                  description: A workload that is left alone until a time.
                  properties:
                    namespace:
                      description: Its namespace.
                      type: string
                    refusal:
                      description: What the API server said, if it has refused a move.
                      type: string
                    until:
                      description: When its first pod may be moved, in RFC 3339.
                      format: date-time
                      type: string
                    workload:
                      description: As kind/name.
                      type: string
                  required:
                  - namespace
                  - until
                  - workload
                  type: object
                type: array
              failedMoves:
                description: The moves that have stopped their workloads. One goes when its workload recovers, and all when the spec is edited.
                items:
                  description: The move of one pod.
                  properties:
                    failure:
                      description: "Why it failed: NotReady, MisplacedAgain, NoBetter, Refused, Unschedulable or EvictionRefused."
                      enum:
                      - NotReady
                      - MisplacedAgain
                      - NoBetter
                      - Refused
                      - Unschedulable
                      - EvictionRefused
                      type: string
                    failures:
                      description: How many moves of the workload have failed in a row.
                      format: int32
                      maximum: 2147483647.0
                      minimum: 0.0
                      type: integer
                    from:
                      description: The pod's node.
                      type: string
                    message:
                      description: What the API server or the scheduler said of that.
                      type: string
                    namespace:
                      description: The pod's namespace.
                      type: string
                    newestPodTime:
                      description: When its newest pod had been created, in RFC 3339. A newer pod is a replacement.
                      format: date-time
                      type: string
                    ownerHash:
                      description: A hash of the UID of the pod's owner, which makes the replacement.
                      type: string
                    pod:
                      description: The pod's name.
                      type: string
                    podHash:
                      description: A hash of the pod's UID, which tells it from a successor of the same name.
                      type: string
                    reason:
                      description: As under moveFor. Left out, Rules.
                      enum:
                      - Rules
                      - Drains
                      - Spread
                      - Packing
                      - PendingPods
                      type: string
                    replaceFirst:
                      description: Whether the replacement starts before the pod is evicted.
                      type: boolean
                    replicas:
                      description: How many pods the workload had.
                      format: int32
                      maximum: 2147483647.0
                      minimum: 0.0
                      type: integer
                    retryTime:
                      description: When the workload is tried again, in RFC 3339.
                      format: date-time
                      type: string
                    rulesHash:
                      description: A hash of what the rules gave such a pod, which tells a later change of the rules from a failure.
                      type: string
                    short:
                      description: How many Ready pods the workload lacked already. Only a drain's move begins then.
                      format: int32
                      maximum: 2147483647.0
                      minimum: 0.0
                      type: integer
                    subset:
                      description: The subset that the pod is to leave, if it is off its split.
                      type: string
                    time:
                      description: When the move began, in RFC 3339.
                      format: date-time
                      type: string
                    to:
                      description: The node that was planned for the replacement.
                      type: string
                    workload:
                      description: Its Deployment or other controller, as kind/name.
                      type: string
                    workloadHash:
                      description: A hash of the workload's UID.
                      type: string
                  required:
                  - namespace
                  - newestPodTime
                  - pod
                  - podHash
                  - replicas
                  - rulesHash
                  - time
                  - workload
                  - workloadHash
                  type: object
                type: array
              lastNamespace:
                description: The namespace that had the last turn.
                type: string
              misplaced:
                default: 0
                description: How many pods are misplaced, held by an outdated rule, or on a node that is leaving its pool.
                format: int32
                maximum: 2147483647.0
                minimum: 0.0
                type: integer
              moved:
                default: 0
                description: How many moves have succeeded since the policy was created.
                format: int32
                maximum: 2147483647.0
                minimum: 0.0
                type: integer
              moving:
                default: 0
                description: How many moves wait for their replacement to be Ready.
                format: int32
                maximum: 2147483647.0
                minimum: 0.0
                type: integer
              observedGeneration:
                description: The generation that this status describes.
                format: int64
                type: integer
              reasons:
                description: How many pods there are to move, for each reason under moveFor.
                items:
                  description: Pods that are to be moved for one reason.
                  properties:
                    count:
                      description: How many pods.
                      format: int32
                      maximum: 2147483647.0
                      minimum: 0.0
                      type: integer
                    gain:
                      description: "What those moves bring: for Spread the workloads that get more even, for Packing the nodes that are freed, and for PendingPods the pods that get a node."
                      format: int32
                      maximum: 2147483647.0
                      minimum: 0.0
                      type: integer
                    reason:
                      description: As under moveFor.
                      enum:
                      - Rules
                      - Drains
                      - Spread
                      - Packing
                      - PendingPods
                      type: string
                  required:
                  - count
                  - reason
                  type: object
                type: array
              recentMoves:
                description: The latest moves that count toward maxPerMinute.
                items:
                  description: Paced moves that were made together.
                  properties:
                    count:
                      description: How many.
                      format: int32
                      maximum: 2147483647.0
                      minimum: 0.0
                      type: integer
                    time:
                      description: When, in RFC 3339. They count for a minute from then.
                      format: date-time
                      type: string
                  required:
                  - count
                  - time
                  type: object
                type: array
            type: object
        required:
        - spec
        title: PodEvictionPolicy
        type: object
        x-kubernetes-preserve-unknown-fields: true
    served: true
    storage: true
    subresources:
      status: {}
