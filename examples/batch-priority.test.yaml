apiVersion: assignments.kube-valet.io/v1alpha1
kind: PlacementTest
rules: [batch-priority.yaml]
cases:
  - name: the batch yields, and is not interrupted
    workload:
      apiVersion: v1
      kind: Pod
      metadata: {name: report}
      spec:
        containers: [{name: main, image: example.com/app}]
        serviceAccountName: batch
    expect:
      fits: [{labels: {}}]
      pod:
        metadata: {annotations: {karpenter.sh/do-not-disrupt: "true"}}
        spec: {priorityClassName: batch, priority: -100, preemptionPolicy: Never}
  - name: other accounts are left alone
    workload:
      apiVersion: v1
      kind: Pod
      metadata: {name: web}
      spec: {containers: [{name: main, image: example.com/app}]}
    expect:
      rules: []
