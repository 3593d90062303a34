apiVersion: assignments.kube-valet.io/v1alpha1
kind: PlacementTest
rules: [default-architecture.yaml]
cases:
  - name: a pod that names no architecture gets amd64
    workload:
      apiVersion: v1
      kind: Pod
      metadata: {name: silent}
      spec: {containers: [{name: main, image: example.com/app}]}
    expect:
      rules: [cpar/default-architecture]
      fits: [{labels: {kubernetes.io/arch: amd64}}]
      doesNotFit: [{labels: {kubernetes.io/arch: arm64}}]
  - name: a pod keeps its choice
    workload:
      apiVersion: v1
      kind: Pod
      metadata: {name: chosen}
      spec:
        containers: [{name: main, image: example.com/app}]
        nodeSelector: {kubernetes.io/arch: arm64}
    expect:
      fits: [{labels: {kubernetes.io/arch: arm64}}]
  - name: also if it makes it by the deprecated label
    workload:
      apiVersion: v1
      kind: Pod
      metadata: {name: old-chart}
      spec:
        containers: [{name: main, image: example.com/app}]
        nodeSelector: {beta.kubernetes.io/arch: arm64}
    expect:
      fits: [{labels: {kubernetes.io/arch: arm64, beta.kubernetes.io/arch: arm64}}]
