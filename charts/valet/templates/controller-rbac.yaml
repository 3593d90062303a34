{{- if .Values.controller.enabled }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {{- include "valet.clusterMetadata" (list . "valet-controller") | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list, watch, patch]
  - apiGroups: [""]
    resources: [pods, namespaces, persistentvolumes]
    verbs: [list, watch]
  - apiGroups: [assignments.kube-valet.io]
    resources: [nodeassignmentgroups, podassignmentrules, clusterpodassignmentrules]
    verbs: [get, list, watch]
  # For the finalizer.
  - apiGroups: [assignments.kube-valet.io]
    resources: [nodeassignmentgroups]
    verbs: [patch]
  - apiGroups: [assignments.kube-valet.io]
    resources: [nodeassignmentgroups/status, podassignmentrules/status, clusterpodassignmentrules/status]
    verbs: [patch]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
---
{{ include "valet.binding" (list . "ClusterRole" "controller") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{- include "valet.metadata" (list . "valet-controller") | nindent 2 }}
rules:
  # RBAC cannot limit create to a name.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [valet-controller]
    verbs: [get, update]
---
{{ include "valet.binding" (list . "Role" "controller") }}
{{- end }}
