apiVersion: assignments.kube-valet.io/v1alpha1
kind: PlacementTest
rules: [spot-with-a-floor.yaml]
cases:
  - name: a labelled workload waits for its subset, which is one of the two
    workload:
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: web}
      spec:
        replicas: 6
        selector: {matchLabels: {app: web}}
        template:
          metadata: {labels: {app: web, spot: allowed}}
          spec:
            containers: [{name: main, image: example.com/app}]
    expect:
      rules: [cpar/spot-with-a-floor]
      fits: [{labels: {karpenter.sh/capacity-type: on-demand}}, {labels: {karpenter.sh/capacity-type: spot}}]
      doesNotFit: [{labels: {karpenter.sh/capacity-type: reserved}}]
      pod: {spec: {schedulingGates: [{name: kube-valet.io/split}]}}
  - name: others stay off tainted spot nodes
    workload:
      apiVersion: v1
      kind: Pod
      metadata: {name: db}
      spec: {containers: [{name: main, image: example.com/app}]}
    expect:
      rules: []
      doesNotFit: [{labels: {karpenter.sh/capacity-type: spot}, taints: [{key: spot, effect: NoSchedule}]}]
