# The image of all servers. controller.image, webhook.image and web.image override it field by field.
image:
  # The chart of a release names its published image. Here: the name that `make image` gives.
  repository: localhost/valet
  # Empty: the chart's appVersion.
  tag: ""
  # sha256:... Wins over the tag.
  digest: ""
  pullPolicy: IfNotPresent
# For example [{name: registry-credentials}].
imagePullSecrets: []

# text or json.
logFormat: json
# What the servers listen on. On an IPv6 cluster: "[::]".
listenAddress: 0.0.0.0

crds:
  # The CRDs are upgraded with the release, and stay when it is uninstalled.
  install: true

rbac:
  # Lets the built-in roles admin and edit write a namespace's PodAssignmentRules, and view read them.
  aggregateToUserRoles: true

# Keeps nodes in pools, splits workloads, moves misplaced pods, and writes each object's status.
controller:
  enabled: true
  # The rights to evict pods, to take them out of their ReplicaSet and to give them their subset, which policies and splits need.
  movePods: true
  # The right to create pods, which is held to dry runs. Without it, a move learns of a refusal only once it has begun.
  dryRunPods: true
  # One leads, and the others stand by.
  replicaCount: 2
  image: {}
  # The limit covers 5,000 nodes and 150,000 pods with everything on. At that size, request 200Mi: see docs/performance.md.
  resources:
    requests: {cpu: 20m, memory: 128Mi}
    limits: {memory: 512Mi}
  nodeSelector:
    kubernetes.io/os: linux
  # If your groups taint every node, tolerate one of those taints here.
  tolerations:
    - {key: CriticalAddonsOnly, operator: Exists}
    - {key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule}
  affinity: {}
  # Empty: spread over nodes and zones where possible.
  topologySpreadConstraints: []
  priorityClassName: system-cluster-critical
  # Made only for more than one replica.
  podDisruptionBudget:
    enabled: true
    maxUnavailable: 1
  serviceAccount:
    create: true
    name: valet-controller
    annotations: {}
  # On the Deployment.
  labels: {}
  annotations: {}
  podLabels: {}
  podAnnotations: {}
  extraArgs: []
  # As in a container: [{name: ..., value: ...}].
  extraEnv: []
  # /healthz, /readyz and /metrics.
  adminPort: 8080

# Mutates new pods, and validates groups and rules. The keys that it shares with controller mean the same.
webhook:
  enabled: true
  replicaCount: 2
  image: {}
  # The request covers 1,000 rules under full load, and the limit a tenant's worst or a flood of the
  # largest reviews, twice over: see docs/performance.md.
  resources:
    requests: {cpu: 50m, memory: 32Mi}
    limits: {memory: 256Mi}
  nodeSelector:
    kubernetes.io/os: linux
  # If your groups taint every node, tolerate one of those taints here: while the webhook has
  # nowhere to run, no pod in its scope can be created.
  tolerations:
    - {key: CriticalAddonsOnly, operator: Exists}
    - {key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule}
  affinity: {}
  topologySpreadConstraints: []
  priorityClassName: system-cluster-critical
  podDisruptionBudget:
    enabled: true
    maxUnavailable: 1
  serviceAccount:
    create: true
    name: valet-webhook
    annotations: {}
  labels: {}
  annotations: {}
  podLabels: {}
  podAnnotations: {}
  extraArgs: []
  extraEnv: []
  adminPort: 8080

  # For a control plane that cannot reach pods' addresses. Both ports must be free on the nodes.
  hostNetwork: false
  # The HTTPS port. A private GKE cluster reaches only 443 and 10250 by default.
  port: 9443
  service:
    type: ClusterIP
    annotations: {}

  # While the webhook is down, Fail refuses the pods in scope, and Ignore admits them unmutated,
  # past enforced rules and exclusive pools too.
  failurePolicy: Fail
  timeoutSeconds: 10

  # The budget of each namespace's PodAssignmentRules: how many, and how many bytes of JSON their
  # specs have together. Growth past it is refused. Null: 500 rules, and 1 MiB.
  maxRulesPerNamespace: null
  maxRuleBytesPerNamespace: null

  # The scope. The API server applies it, so it holds while the webhook is down. kube-system and the
  # release's namespace are always out.
  # Leaves out namespaces with the label kube-valet.io/ignore, whatever its value.
  honorIgnoreLabel: true
  # Takes in only namespaces with the label kube-valet.io/enabled, whatever its value.
  optIn: false
  # Unanchored regular expressions (RE2), as a list or as one comma-separated string.
  # If any are given, only namespaces that match one are in.
  processNamespaces: []
  # Namespaces that match one are out, whatever else is set.
  bypassNamespaces: []
  # A label selector. Pods that do not match are out: they never wait for the webhook, and no rule or exclusive pool
  # applies to them. Example: {matchExpressions: [{key: placement, operator: Exists}]}
  objectSelector: {}

  tls:
    # selfManaged: the webhook issues and rotates its own certificates, and keeps caBundle right.
    # cert-manager: cert-manager issues them, and injects caBundle.
    # existingSecret: you bring a kubernetes.io/tls Secret for valet-webhook.NAMESPACE.svc.
    mode: selfManaged
    secretName: valet-webhook-tls
    # selfManaged only: the serving certificate's life, such as 720h. Empty: the webhook's default.
    lifetime: ""
    # cert-manager only, such as {kind: ClusterIssuer, name: internal}. Empty: the chart makes a CA.
    issuerRef: {}
    # existingSecret only: the CA's certificate, in PEM. Leave it empty if something injects it.
    caBundle: ""
  # On both webhook configurations, for a CA injector for example.
  configurationAnnotations: {}

# A read-only page that shows where pods run and why. The keys that it shares with controller mean the same.
web:
  enabled: false
  replicaCount: 1
  image: {}
  # At 5,000 nodes and 150,000 pods it takes about 210 MiB. The limit covers the largest text that can be pasted.
  resources:
    requests: {cpu: 20m, memory: 160Mi}
    limits: {memory: 1Gi}
  nodeSelector:
    kubernetes.io/os: linux
  tolerations: []
  affinity: {}
  topologySpreadConstraints: []
  priorityClassName: ""
  podDisruptionBudget:
    enabled: true
    maxUnavailable: 1
  serviceAccount:
    create: true
    name: valet-web
    annotations: {}
  labels: {}
  annotations: {}
  podLabels: {}
  podAnnotations: {}
  extraArgs: []
  extraEnv: []
  adminPort: 8080

  # Plain HTTP, over which viewers send their tokens: end TLS in front of it.
  port: 8000
  service:
    type: ClusterIP
    port: 80
    annotations: {}
  ingress:
    enabled: false
    ingressClassName: ""
    annotations: {}
    # Names, such as [valet.example.com]. Empty: any.
    hosts: []
    # As in an Ingress: [{hosts: [valet.example.com], secretName: valet-web-tls}].
    tls: []

monitoring:
  # These two need the Prometheus operator's CRDs. Their labels are those that your Prometheus selects.
  serviceMonitor:
    enabled: false
    interval: 30s
    labels: {}
  alerts:
    enabled: false
    labels: {}
  # A ConfigMap for Grafana's dashboard sidecar.
  dashboard:
    enabled: false
    labels:
      grafana_dashboard: "1"

# Limits what reaches the pods to the webhook's port, the page's and the admin ports, and what they can reach.
networkPolicy:
  enabled: false
  # Who may reach them, as NetworkPolicy peers. Empty: anyone. webhookFrom must cover the API server.
  webhookFrom: []
  webFrom: []
  metricsFrom: []
  # The servers call only the API server, whose address and port differ from cluster to cluster.
  egress:
    - ports: [{port: 443}, {port: 6443}, {port: 8443}]
