apiVersion: assignments.kube-valet.io/v1alpha1
kind: PlacementTest
rules:
  - tenants.yaml
  - {apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {tenant: acme}}}
cases:
  - name: a tenant runs only on its own nodes
    workload:
      apiVersion: v1
      kind: Pod
      metadata: {name: web, namespace: shop}
      spec: {containers: [{name: main, image: example.com/app}]}
    expect:
      rules: [cpar/tenants]
      fits: [{labels: {nag.assignments.kube-valet.io/tenants: acme}}]
      doesNotFit:
        - {labels: {nag.assignments.kube-valet.io/tenants: globex}}
        - {labels: {nag.assignments.kube-valet.io/tenants: shared}}
  - name: nobody else runs there
    workload:
      apiVersion: v1
      kind: Pod
      metadata: {name: other}
      spec: {containers: [{name: main, image: example.com/app}]}
    expect:
      rules: [nag/tenants]
      fits: [{labels: {nag.assignments.kube-valet.io/tenants: shared}}]
      doesNotFit: [{labels: {nag.assignments.kube-valet.io/tenants: acme}}]
