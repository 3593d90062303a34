# Bound to nobody: it is for handing out.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {{- include "valet.clusterMetadata" (list . "valet-reader") | nindent 2 }}
rules: {{- include "valet.readerRules" . | trim | nindent 2 }}
{{- if .Values.rbac.aggregateToUserRoles }}
{{- range $role, $verbs := dict "view" (list "get" "list" "watch") "edit" (list "create" "update" "patch" "delete" "deletecollection") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- $label := dict (printf "rbac.authorization.k8s.io/aggregate-to-%s" $role) "true" }}
  {{- include "valet.clusterMetadata" (list $ (printf "valet-%s" $role) $label) | nindent 2 }}
rules:
  - apiGroups: [assignments.kube-valet.io]
    resources: [podassignmentrules]
    verbs: {{ toJson $verbs }}
{{- end }}
{{- end }}
