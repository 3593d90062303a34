{{- if include "valet.holdsDrains" . }}
# The evictions that are held. The webhook and the controller write its data.
apiVersion: v1
kind: ConfigMap
metadata: {{- include "valet.metadata" (list . "valet-drains") | nindent 2 }}
{{- end }}
