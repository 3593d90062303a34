apiVersion: assignments.kube-valet.io/v1alpha1
kind: PlacementTest
rules: [sandbox.yaml]
cases:
  - name: a customer's image runs under gVisor
    workload:
      apiVersion: v1
      kind: Pod
      metadata: {name: upload}
      spec: {containers: [{name: main, image: registry.example.com/customers/acme/app}]}
    expect:
      pod: {spec: {runtimeClassName: gvisor}}
      fits: [{labels: {example.com/gvisor: "true"}}]
      doesNotFit: [{labels: {}}]
  - name: it cannot choose another runtime
    workload:
      apiVersion: v1
      kind: Pod
      metadata: {name: escape}
      spec:
        containers: [{name: main, image: registry.example.com/customers/acme/app}]
        runtimeClassName: runc
    expect:
      refused: true
  - name: other images are left alone
    workload:
      apiVersion: v1
      kind: Pod
      metadata: {name: web}
      spec: {containers: [{name: main, image: example.com/app}]}
    expect:
      rules: []
      pod: {spec: {runtimeClassName: null}}
