apiVersion: assignments.kube-valet.io/v1alpha1
kind: PlacementTest
rules:
  - rebalance.yaml
  - spread-zones.yaml
cases:
  - name: a Deployment gets the constraint that the policy then keeps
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
      rules: [cpar/spread-zones]
      fits: [{labels: {topology.kubernetes.io/zone: eu-west-1a}}]
