{{- /* GKE admits pods of the system priority classes outside kube-system only under a quota for them. */}}
{{- $classes := list }}
{{- range include "valet.components" . | fromJsonArray }}
{{- $class := (get $.Values .).priorityClassName }}
{{- if hasPrefix "system-" $class }}{{ $classes = append $classes $class }}{{ end }}
{{- end }}
{{- if and $classes (ne .Release.Namespace "kube-system") }}
apiVersion: v1
kind: ResourceQuota
metadata: {{- include "valet.metadata" (list . "valet-critical-pods") | nindent 2 }}
spec:
  hard:
    pods: "500"
  scopeSelector:
    matchExpressions:
      - {scopeName: PriorityClass, operator: In, values: {{ uniq $classes | toJson }}}
{{- end }}
