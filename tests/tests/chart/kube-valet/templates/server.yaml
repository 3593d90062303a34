apiVersion: v1
kind: Namespace
metadata: {name: kube-valet}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: kube-valet}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: kube-valet}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: kube-valet}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: kube-valet, namespace: kube-valet}
spec:
  selector:
    matchLabels: {k8s-app: kube-valet}
  template:
    metadata:
      labels: {k8s-app: kube-valet}
    spec:
      containers: [{name: server, image: never-run}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: scheduling.kube-valet.io}
webhooks:
  - name: scheduling.kube-valet.io
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig:
      service: {namespace: kube-valet, name: kube-valet}
    namespaceSelector:
      matchExpressions:
        - {key: kube-valet.io/ignore, operator: DoesNotExist}
        - {key: kube-valet.io/enabled, operator: Exists}
    rules:
      - {operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods]}
