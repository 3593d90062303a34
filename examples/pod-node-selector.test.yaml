apiVersion: assignments.kube-valet.io/v1alpha1
kind: PlacementTest
rules:
  - pod-node-selector.yaml
  - {apiVersion: v1, kind: Namespace, metadata: {name: live, labels: {node-env: prod}}}
cases:
  - name: a pod gets its namespace's value
    workload:
      apiVersion: v1
      kind: Pod
      metadata: {name: app, namespace: live}
      spec: {containers: [{name: main, image: example.com/app}]}
    expect:
      fits: [{labels: {env: prod}}]
      doesNotFit: [{labels: {env: test}}]
  - name: a pod that asks for another is refused
    workload:
      apiVersion: v1
      kind: Pod
      metadata: {name: stray, namespace: live}
      spec:
        containers: [{name: main, image: example.com/app}]
        nodeSelector: {env: test}
    expect:
      refused: true
