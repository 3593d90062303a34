apiVersion: assignments.kube-valet.io/v1alpha1
kind: PlacementTest
rules: [ordered-fallback.yaml]
cases:
  - name: a labelled workload may use all three kinds of node, and no other
    workload:
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: web}
      spec:
        replicas: 6
        selector: {matchLabels: {app: web}}
        template:
          metadata: {labels: {app: web, capacity: cheapest}}
          spec:
            containers: [{name: main, image: example.com/app}]
    expect:
      rules: [cpar/cheapest-first]
      fits:
        - {labels: {karpenter.sh/capacity-type: reserved}}
        - {labels: {karpenter.sh/capacity-type: spot}}
        - {labels: {karpenter.sh/capacity-type: on-demand}}
      doesNotFit: [{labels: {}}]
      pod: {spec: {schedulingGates: [{name: kube-valet.io/split}]}}
