apiVersion: assignments.kube-valet.io/v1alpha1
kind: PlacementTest
rules:
  - other-scheduler.yaml
  - {apiVersion: v1, kind: Namespace, metadata: {name: batch, labels: {scheduler: yunikorn}}}
cases:
  - name: a labelled namespace goes to YuniKorn
    workload:
      apiVersion: v1
      kind: Pod
      metadata: {name: job, namespace: batch}
      spec: {containers: [{name: main, image: example.com/app}]}
    expect:
      pod: {spec: {schedulerName: yunikorn}}
      fits: [{labels: {}}]
  - name: others keep the default
    workload:
      apiVersion: v1
      kind: Pod
      metadata: {name: web}
      spec: {containers: [{name: main, image: example.com/app}]}
    expect:
      pod: {spec: {schedulerName: default-scheduler}}
