# Between them, these documents set every released value. Each text that begins with given- must be rendered.
global: {team: platform}
imagePullSecrets: [{name: given-pull-secret}]
logFormat: text
listenAddress: "[::]"
controller:
  enabled: true
  replicaCount: 3
  image: {repository: given-controller-repository, tag: given-controller-tag, digest: "", pullPolicy: Never}
  resources: {limits: {given-controller-resource: 1}}
  nodeSelector: {disk: given-controller-node-selector}
  tolerations: [{key: given-controller-toleration, operator: Exists}]
  affinity: {podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: given-controller-affinity}]}}
  topologySpreadConstraints: [{topologyKey: given-controller-spread, maxSkew: 1, whenUnsatisfiable: DoNotSchedule}]
  priorityClassName: given-controller-priority
  podDisruptionBudget: {enabled: true, maxUnavailable: 50%}
  serviceAccount: {create: true, name: given-controller-account, annotations: {a: given-controller-role}}
  labels: {a: given-controller-label}
  annotations: {a: given-controller-annotation}
  podLabels: {a: given-controller-pod-label}
  podAnnotations: {a: given-controller-pod-annotation}
  extraArgs: [given-controller-argument]
  extraEnv: [{name: A, value: given-controller-variable}]
  adminPort: 1024
webhook:
  enabled: true
  replicaCount: 3
  image: {repository: given-webhook-repository, tag: given-webhook-tag, digest: "", pullPolicy: Never}
  resources: {limits: {given-webhook-resource: 1}}
  nodeSelector: {disk: given-webhook-node-selector}
  tolerations: [{key: given-webhook-toleration, operator: Exists}]
  affinity: {podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: given-webhook-affinity}]}}
  topologySpreadConstraints: [{topologyKey: given-webhook-spread, maxSkew: 1, whenUnsatisfiable: DoNotSchedule}]
  priorityClassName: given-webhook-priority
  podDisruptionBudget: {enabled: true, maxUnavailable: 2}
  serviceAccount: {create: true, name: given-webhook-account, annotations: {a: given-webhook-role}}
  labels: {a: given-webhook-label}
  annotations: {a: given-webhook-annotation}
  podLabels: {a: given-webhook-pod-label}
  podAnnotations: {a: given-webhook-pod-annotation}
  extraArgs: [given-webhook-argument]
  extraEnv: [{name: A, value: given-webhook-variable}]
  adminPort: 65535
  hostNetwork: true
  port: 10250
  service: {type: NodePort, annotations: {a: given-service-annotation}}
  failurePolicy: Ignore
  timeoutSeconds: 30
  honorIgnoreLabel: false
  optIn: true
  processNamespaces: [given-process-list]
  bypassNamespaces: given-bypass-text
  tls: {mode: selfManaged, secretName: given-secret, lifetime: 30d12h}
  configurationAnnotations: {a: given-configuration-annotation}
monitoring:
  serviceMonitor: {enabled: true, interval: 1m30s, labels: {a: given-monitor-label}}
  alerts: {enabled: true, labels: {a: given-alerts-label}}
  dashboard: {enabled: true, labels: {a: given-dashboard-label}}
networkPolicy:
  enabled: true
  webhookFrom: [{podSelector: {matchLabels: {a: given-webhook-peer}}}]
  metricsFrom: [{podSelector: {matchLabels: {a: given-metrics-peer}}}]
  egress: [{ports: [{port: given-egress}]}]
---
image: {repository: given-repository, tag: given-tag, pullPolicy: Always}
crds: {install: false}
rbac: {aggregateToUserRoles: false}
controller: {replicaCount: 0, podDisruptionBudget: {enabled: false}, serviceAccount: {create: false}}
webhook:
  timeoutSeconds: 1
  processNamespaces: given-process-text
  bypassNamespaces: [given-bypass-list]
  tls: {mode: cert-manager, issuerRef: {name: given-issuer-name, kind: given-issuer-kind, group: given-issuer-group}}
---
image: {digest: "sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"}
controller: {enabled: false}
webhook:
  service: {type: LoadBalancer}
  tls: {mode: existingSecret, secretName: given-existing-secret, caBundle: "-----BEGIN CERTIFICATE-----"}
---
webhook: {enabled: false}
