apiVersion: assignments.kube-valet.io/v1alpha1
kind: PlacementTest
rules: [keep-off.yaml]
cases:
  - name: pods keep off the zone and the small types
    workload:
      apiVersion: v1
      kind: Pod
      metadata: {name: web}
      spec: {containers: [{name: main, image: example.com/app}]}
    expect:
      fits: [{labels: {topology.kubernetes.io/zone: eu-west-1a}}, {labels: {}}]
      doesNotFit:
        - {labels: {topology.kubernetes.io/zone: eu-west-1c}}
        - {labels: {node.kubernetes.io/instance-type: t3.micro}}
  - name: even if they ask for the zone
    workload:
      apiVersion: v1
      kind: Pod
      metadata: {name: insists}
      spec:
        containers: [{name: main, image: example.com/app}]
        nodeSelector: {topology.kubernetes.io/zone: eu-west-1c}
    expect:
      doesNotFit: [{labels: {topology.kubernetes.io/zone: eu-west-1c}}]
