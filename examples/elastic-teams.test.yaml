apiVersion: assignments.kube-valet.io/v1alpha1
kind: PlacementTest
rules:
  - elastic-teams.yaml
  - {apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {team: web}}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: nightly, labels: {team: batch}}}
cases:
  - name: a team runs only in its own pool
    workload:
      apiVersion: v1
      kind: Pod
      metadata: {name: web, namespace: shop}
      spec: {containers: [{name: main, image: example.com/app}]}
    expect:
      rules: [cpar/teams]
      fits:
        - labels: {nag.assignments.kube-valet.io/teams: web}
          taints: [{key: nag.assignments.kube-valet.io/teams, value: web, effect: NoSchedule}]
      doesNotFit:
        - labels: {nag.assignments.kube-valet.io/teams: data}
          taints: [{key: nag.assignments.kube-valet.io/teams, value: data, effect: NoSchedule}]
        - {labels: {}}
  - name: the batch has a pool too
    workload:
      apiVersion: v1
      kind: Pod
      metadata: {name: report, namespace: nightly}
      spec: {containers: [{name: main, image: example.com/app}]}
    expect:
      fits:
        - labels: {nag.assignments.kube-valet.io/teams: batch}
          taints: [{key: nag.assignments.kube-valet.io/teams, value: batch, effect: NoSchedule}]
  - name: a namespace with no team stays off the pools
    workload:
      apiVersion: v1
      kind: Pod
      metadata: {name: other}
      spec: {containers: [{name: main, image: example.com/app}]}
    expect:
      rules: []
      doesNotFit:
        - labels: {nag.assignments.kube-valet.io/teams: web}
          taints: [{key: nag.assignments.kube-valet.io/teams, value: web, effect: NoSchedule}]
