apiVersion: assignments.kube-valet.io/v1alpha1
kind: PlacementTest
rules: [spread-zones.yaml]
cases:
  - name: a Deployment is spread over the zones that it can use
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
      fits: [{labels: {topology.kubernetes.io/zone: a}}]
      pod:
        spec:
          topologySpreadConstraints:
            - {topologyKey: topology.kubernetes.io/zone, maxSkew: 1, nodeTaintsPolicy: Honor, matchLabelKeys: null}
  - name: its own constraints are kept
    workload:
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: api}
      spec:
        replicas: 6
        selector: {matchLabels: {app: api}}
        template:
          metadata: {labels: {app: api}}
          spec:
            containers: [{name: main, image: example.com/app}]
            topologySpreadConstraints:
              - {topologyKey: topology.kubernetes.io/zone, maxSkew: 3, whenUnsatisfiable: ScheduleAnyway}
    expect:
      pod: {spec: {topologySpreadConstraints: [{maxSkew: 3}]}}
