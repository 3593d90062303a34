apiVersion: assignments.kube-valet.io/v1alpha1
kind: PlacementTest
rules: [spark.yaml]
cases:
  - name: drivers stay off spot
    workload:
      apiVersion: v1
      kind: Pod
      metadata: {name: driver, labels: {spark-role: driver}}
      spec: {containers: [{name: main, image: example.com/app}]}
    expect:
      rules: [cpar/spark-drivers]
      fits: [{labels: {karpenter.sh/capacity-type: on-demand}}]
      doesNotFit: [{labels: {karpenter.sh/capacity-type: spot}}]
  - name: executors go there
    workload:
      apiVersion: v1
      kind: Pod
      metadata: {name: executor, labels: {spark-role: executor}}
      spec: {containers: [{name: main, image: example.com/app}]}
    expect:
      rules: [cpar/spark-executors]
      fits: [{labels: {karpenter.sh/capacity-type: spot}}]
      doesNotFit: [{labels: {karpenter.sh/capacity-type: on-demand}}]
