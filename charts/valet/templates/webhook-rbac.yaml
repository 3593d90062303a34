{{- if .Values.webhook.enabled }}
{{- $selfManaged := eq .Values.webhook.tls.mode "selfManaged" }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {{- include "valet.clusterMetadata" (list . "valet-webhook") | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list, watch]
  - apiGroups: [assignments.kube-valet.io]
    resources: [nodeassignmentgroups, podassignmentrules, clusterpodassignmentrules, podevictionpolicies]
    verbs: [list, watch]
  # For rules that name a class, or select pods by their devices.
  - apiGroups: [scheduling.k8s.io]
    resources: [priorityclasses]
    verbs: [list, watch]
  - apiGroups: [node.k8s.io]
    resources: [runtimeclasses]
    verbs: [list, watch]
  - apiGroups: [resource.k8s.io]
    resources: [resourceclaims, resourceclaimtemplates]
    verbs: [get]
  # To warn of a pool that would mislead an autoscaler.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [cluster-autoscaler-status]
    verbs: [list]
  {{- if include "valet.holdsDrains" . }}
  # To judge an eviction, whose review has only the pod's name.
  - apiGroups: [""]
    resources: [pods, nodes]
    verbs: [get]
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [get]
  {{- end }}
  {{- if $selfManaged }}
  # For caBundle.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    resourceNames: [valet]
    verbs: [get, list, watch, patch]
  {{- end }}
---
{{ include "valet.binding" (list . "ClusterRole" "webhook") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{- include "valet.metadata" (list . "valet-webhook") | nindent 2 }}
rules:
  {{- if $selfManaged }}
  # RBAC cannot limit create to a name.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create]
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [{{ .Values.webhook.tls.secretName | quote }}]
    verbs: [get, list, watch, update]
  {{- end }}
  {{- if include "valet.holdsDrains" . }}
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [valet-drains]
    verbs: [get, patch]
  {{- end }}
  # Pods are gated only while a controller leads.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [valet-controller]
    verbs: [list, watch]
---
{{ include "valet.binding" (list . "Role" "webhook") }}
{{- end }}
