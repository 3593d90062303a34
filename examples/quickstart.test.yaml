apiVersion: assignments.kube-valet.io/v1alpha1
kind: PlacementTest
rules: [quickstart.yaml]
cases:
  - name: jobs go to their pool
    workload:
      apiVersion: v1
      kind: Pod
      metadata: {name: report, labels: {workload: job}}
      spec: {containers: [{name: main, image: example.com/app}]}
    expect:
      rules: [cpar/jobs]
      fits:
        - labels: {nag.assignments.kube-valet.io/workloads: jobs}
          taints: [{key: nag.assignments.kube-valet.io/workloads, value: jobs, effect: NoSchedule}]
      doesNotFit: [{labels: {nag.assignments.kube-valet.io/workloads: services}}]
  - name: web pods stay off it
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
      rules: [cpar/web]
      fits: [{labels: {nag.assignments.kube-valet.io/workloads: services}}, {labels: {}}]
      doesNotFit:
        - labels: {nag.assignments.kube-valet.io/workloads: jobs}
          taints: [{key: nag.assignments.kube-valet.io/workloads, value: jobs, effect: NoSchedule}]
