apiVersion: assignments.kube-valet.io/v1alpha1
kind: PlacementTest
rules:
  - gpu.yaml
  - apiVersion: resource.k8s.io/v1
    kind: ResourceClaimTemplate
    metadata: {name: one-gpu}
    spec: {spec: {devices: {requests: [{name: gpu, exactly: {deviceClassName: gpu.nvidia.com}}]}}}
cases:
  - name: a pod that asks the device plugin gets a GPU node
    workload:
      apiVersion: v1
      kind: Pod
      metadata: {name: train}
      spec: {containers: [{name: main, image: example.com/app, resources: {limits: {nvidia.com/gpu: 1}}}]}
    expect:
      rules: [cpar/gpu]
      fits: [{labels: {karpenter.sh/nodepool: gpu}, taints: [{key: nvidia.com/gpu, effect: NoSchedule}]}]
      doesNotFit: [{labels: {karpenter.sh/nodepool: general}}]
  - name: so does a pod with a claim
    workload:
      apiVersion: v1
      kind: Pod
      metadata: {name: infer}
      spec:
        containers: [{name: main, image: example.com/app}]
        resourceClaims: [{name: gpu, resourceClaimTemplateName: one-gpu}]
    expect:
      rules: [cpar/gpu]
      fits: [{labels: {karpenter.sh/nodepool: gpu}, taints: [{key: nvidia.com/gpu, effect: NoSchedule}]}]
  - name: others stay off, whatever they tolerate
    workload:
      apiVersion: v1
      kind: Pod
      metadata: {name: squatter}
      spec:
        containers: [{name: main, image: example.com/app}]
        tolerations: [{operator: Exists}]
    expect:
      rules: [nag/node-pools]
      fits: [{labels: {karpenter.sh/nodepool: general}}]
      doesNotFit:
        - {labels: {karpenter.sh/nodepool: gpu}, taints: [{key: nvidia.com/gpu, effect: NoSchedule}]}
