apiVersion: assignments.kube-valet.io/v1alpha1
kind: PlacementTest
rules:
  - free-nodes.yaml
  - keep-off.yaml
cases:
  - name: a pod gets what the rules say, and nothing from packing
    workload:
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: web}
      spec:
        replicas: 6
        selector: {matchLabels: {app: web}}
        template:
          metadata: {labels: {app: web}}
          spec:
            containers: [{name: main, image: example.com/app}]
    expect:
      rules: [cpar/keep-off]
      fits: [{labels: {topology.kubernetes.io/zone: eu-west-1a}}]
      doesNotFit: [{labels: {topology.kubernetes.io/zone: eu-west-1c}}]
