# What valet refuses. `field` is the end of the path that the validator names, and `says` is part of its message.
# `crd` is part of the API server's message where the CRD refuses it alone; without it, only the validator does.
# A case gives a `group`'s spec, a cluster `rule`'s, a `namespaced` rule's, a rule's `scheduling`, one required node
# `term`, one `podTerm`, one `toleration` or one `spread` constraint.

# Groups
- {group: {assignments: [{name: a}, {name: a}]}, field: "assignments[1].name", says: repeated, crd: Duplicate value}
- {group: {assignments: [{name: a}], defaultAssignment: {name: a}}, field: defaultAssignment.name, says: repeated, crd: defaultAssignment.name}
- {group: {assignments: [{name: a b}]}, field: "assignments[0].name", says: cannot be a label's value, crd: "assignments[0].name"}
- {group: {assignments: [{numDesired: 1}]}, field: "assignments[0].name", says: required, crd: "assignments[0].name"}
- {group: {}, name: a-name-that-is-longer-than-the-63-characters-which-a-label-allows, field: metadata.name, says: "63", crd: metadata.name}
- {group: {assignments: [{name: a, numDesired: -1}]}, field: numDesired, says: 0 or more, crd: numDesired}
- {group: {assignments: [{name: a, maxDesired: -1}]}, field: maxDesired, says: 0 or more, crd: maxDesired}
- {group: {assignments: [{name: a, percentDesired: 101}]}, field: percentDesired, says: 100 or less, crd: percentDesired}
- {group: {assignments: [{name: a, packLeft: {fullPercent: 101}}]}, field: fullPercent, says: 100 or less, crd: fullPercent}
- {group: {assignments: [{name: a, capacityDesired: {cpu: "-1"}}]}, field: capacityDesired.cpu, says: negative, crd: capacityDesired.cpu}
- {group: {assignments: [{name: a, capacityDesired: {cpu: -1}}]}, field: capacityDesired.cpu, says: 0 or more, crd: capacityDesired.cpu}
- {group: {assignments: [{name: a, capacityDesired: {memory: 1K}}]}, field: capacityDesired.memory, says: unknown suffix, crd: capacityDesired.memory}
- {group: {assignments: [{name: a, taintEffect: Noschedule}]}, field: taintEffect, says: "did you mean NoSchedule?", crd: taintEffect}
- {group: {assignments: [{name: a, elastic: {}}]}, field: maxDesired, says: required with elastic}
- {group: {assignments: [{name: a, releaseNodes: idle}]}, field: releaseNodes, says: "did you mean Idle?", crd: releaseNodes}
- {group: {assignments: [{name: a, targetSelector: {matchLabels: {nag.assignments.kube-valet.io/case: a}}}]}, field: targetSelector, says: this very group}
- {group: {existingLabel: a, assignments: [{name: a, releaseNodes: Idle}]}, field: releaseNodes, says: existingLabel, crd: only name and access}
- {group: {assignments: [{name: a, spreadBy: a/b/c}]}, field: spreadBy, says: not a label key, crd: spreadBy}
- {group: {notReadyGraceSeconds: -5}, field: notReadyGraceSeconds, says: 0 or more, crd: notReadyGraceSeconds}
- {group: {targetLabels: {worker: null}}, field: targetLabels.worker, says: write ""}
- {group: {targetLabels: {worker: true}}, field: targetLabels.worker, says: put it in quotes, crd: targetLabels.worker}
- {group: {targetLabels: {nag.assignments.kube-valet.io/case: a}}, field: targetLabels, says: written by this very group}
- {group: {startupTaint: node.kubernetes.io/not-ready}, field: startupTaint, says: a key of your own}
- {group: {daemonSetNamespaces: [Logging]}, field: "daemonSetNamespaces[0]", says: namespace's name, crd: "daemonSetNamespaces[0]"}
- {group: {existingLabel: pool, assignments: [{name: a, numDesired: 1}]}, field: numDesired, says: existingLabel, crd: only name and access}
- {group: {existingLabel: pool, defaultAssignment: {name: a}}, field: defaultAssignment, says: existingLabel, crd: remove defaultAssignment}

# Which pods
- {rule: {targetOwnerKinds: [Deployment]}, field: "targetOwnerKinds[0]", says: ReplicaSet, crd: ReplicaSet}
- {rule: {excludeOwnerKinds: [CronJob]}, field: "excludeOwnerKinds[0]", says: write Job, crd: by a Job}
- {rule: {targetOwnerKinds: [job]}, field: "targetOwnerKinds[0]", says: not a kind, crd: "targetOwnerKinds[0]"}
- {rule: {enforced: true, excludeOwnerKinds: [Job]}, field: "excludeOwnerKinds[0]", says: forged, crd: forged}
- {rule: {targetResources: ["*/gpu"]}, field: "targetResources[0]", says: with the * last, crd: "targetResources[0]"}
- {rule: {targetSelector: {matchExpressions: [{key: a, operator: In}]}}, field: values, says: at least one value, crd: need values}
- {rule: {targetLabel: {a: b}}, field: targetLabel, says: "did you mean targetLabels?"}
- {namespaced: {enforced: true}, field: enforced, says: ClusterPodAssignmentRule, crd: spec.enforced}
- {namespaced: {namespaceSelector: {}}, field: namespaceSelector, says: ClusterPodAssignmentRule, crd: spec.namespaceSelector}

# What is injected
- {scheduling: {}, field: scheduling, says: injects nothing}
- {scheduling: {nodeSelector: {}, tolerations: []}, field: scheduling, says: injects nothing}
- {scheduling: {affinity: {nodeAffinity: {}}}, field: scheduling, says: injects nothing}
- {scheduling: {nodeSelector: {a: not valid}}, field: nodeSelector.a, says: not a label value, crd: nodeSelector.a}
- {scheduling: {nodeSelector: {not valid: a}}, field: nodeSelector.not valid, says: not a label key}
- {scheduling: {nodeSelector: {a: b}, nodeSelectorFromNamespace: {a: c}}, field: nodeSelectorFromNamespace.a, says: remove one}
- {scheduling: {schedulerName: ""}, field: schedulerName, says: 1 to 253, crd: schedulerName}
- {scheduling: {nodeAntiAffinity: [{key: a, values: []}]}, field: values, says: at least one, crd: "nodeAntiAffinity[0].values"}
- {scheduling: {pools: [{group: g, weight: 0}]}, field: weight, says: 1 or more, crd: weight}
- {scheduling: {pools: [{group: G}]}, field: group, says: lower-case, crd: "pools[0].group"}
- {scheduling: {pools: [{group: g, assignments: [a], assignmentFromNamespaceLabel: b}]}, field: assignments, says: not both, crd: not both}
- scheduling: {affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: []}}}}
  field: nodeSelectorTerms
  says: at least one
  crd: nodeSelectorTerms
- scheduling:
    affinity:
      nodeAffinity:
        preferredDuringSchedulingIgnoredDuringExecution:
          - {weight: 101, preference: {matchExpressions: [{key: a, operator: Exists}]}}
  field: weight
  says: 100 or less
  crd: weight
- scheduling:
    topologySpreadConstraints:
      - {maxSkew: 1, topologyKey: a, whenUnsatisfiable: DoNotSchedule}
      - {maxSkew: 2, topologyKey: a, whenUnsatisfiable: DoNotSchedule}
  field: "topologySpreadConstraints[1]"
  says: keep one
  crd: Duplicate value
- {term: {}, field: "nodeSelectorTerms[0]", says: empty term, crd: empty term}
- {term: {matchExpressions: [{key: a, operator: NotIn}]}, field: values, says: at least one value, crd: need values}
- {term: {matchExpressions: [{key: a, operator: Exists, values: [b]}]}, field: values, says: take no values, crd: take none}
- {term: {matchExpressions: [{key: a, operator: Equals, values: [b]}]}, field: operator, says: not one of, crd: operator}
- {term: {matchExpressions: [{key: a, operator: In, values: [b c]}]}, field: "values[0]", says: not a label value, crd: "values[0]"}
- {term: {matchExpressions: [{key: a, operator: Gt, values: [many]}]}, field: values, says: whole number, crd: whole number}
- {term: {matchExpressions: [{key: a, operator: Gt, values: ["-1"]}]}, field: values, says: no sign, crd: values}
- {term: {matchExpressions: [{key: a, operator: Lt, values: ["1", "2"]}]}, field: values, says: exactly one, crd: exactly one}
- {term: {matchFields: [{key: metadata.name, operator: In, values: [a, b]}]}, field: values, says: at most 1, crd: "matchFields[0].values"}
- {term: {matchFields: [{key: spec.podCIDR, operator: In, values: [a]}]}, field: key, says: metadata.name, crd: "matchFields[0].key"}
- {term: {matchFields: [{key: metadata.name, operator: In, values: [A]}]}, field: "values[0]", says: node's name, crd: "values[0]"}
- {podTerm: {labelSelector: {}}, field: topologyKey, says: required, crd: topologyKey}
- {podTerm: {topologyKey: ""}, field: topologyKey, says: not a label key, crd: topologyKey}
- {podTerm: {topologyKey: a, namespaces: [a.b]}, field: "namespaces[0]", says: namespace's name, crd: "namespaces[0]"}
- {podTerm: {topologyKey: a, matchLabelKeys: [b]}, field: labelSelector, says: is needed, crd: need a labelSelector}
- {podTerm: {topologyKey: a, labelSelector: {matchLabels: {b: c}}, matchLabelKeys: [b]}, field: "matchLabelKeys[0]", says: in labelSelector too}
- {podTerm: {topologyKey: a, labelSelector: {}, matchLabelKeys: [b], mismatchLabelKeys: [b]}, field: "mismatchLabelKeys[0]", says: repeated}
- {toleration: {value: a}, field: operator, says: needs Exists, crd: needs the operator Exists}
- {toleration: {key: a, operator: Exists, value: b}, field: value, says: takes no value, crd: takes no value}
- {toleration: {key: a, tolerationSeconds: 5}, field: effect, says: needs NoExecute, crd: needs the effect NoExecute}
- {toleration: {key: a, effect: Never}, field: effect, says: not one of, crd: effect}
- {spread: {maxSkew: 0}, field: maxSkew, says: 1 or more, crd: maxSkew}
- {spread: {minDomains: 2}, field: minDomains, says: DoNotSchedule, crd: minDomains}
- {spread: {labelSelector: {matchLabels: {b: c}}, matchLabelKeys: [b]}, field: "matchLabelKeys[0]", says: in labelSelector too}
