apiVersion: assignments.kube-valet.io/v1alpha1
kind: PlacementTest
rules: [gradual-migration.yaml]
cases:
  - name: a labelled workload is split over both architectures
    workload:
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: web}
      spec:
        replicas: 6
        selector: {matchLabels: {app: web}}
        template:
          metadata: {labels: {app: web, multi-arch: "true"}}
          spec:
            containers: [{name: main, image: example.com/app}]
    expect:
      rules: [cpar/to-arm64]
      fits: [{labels: {kubernetes.io/arch: amd64}}, {labels: {kubernetes.io/arch: arm64}}]
      doesNotFit: [{labels: {kubernetes.io/arch: s390x}}]
      pod: {spec: {schedulingGates: [{name: kube-valet.io/split}]}}
  - name: others are left alone
    workload:
      apiVersion: v1
      kind: Pod
      metadata: {name: legacy}
      spec: {containers: [{name: main, image: example.com/app}]}
    expect:
      rules: []
