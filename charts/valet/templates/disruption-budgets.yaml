{{- range include "valet.components" . | fromJsonArray }}
{{- $own := get $.Values . }}
{{- if and $own.podDisruptionBudget.enabled (gt (int $own.replicaCount) 1) }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "valet.metadata" (list $ (print "valet-" .)) | nindent 2 }}
spec:
  maxUnavailable: {{ toJson $own.podDisruptionBudget.maxUnavailable }}
  # A broken replica must not hold up a drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "valet.selector" . | nindent 6 }}
{{- end }}
{{- end }}
