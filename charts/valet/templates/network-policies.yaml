{{- if .Values.networkPolicy.enabled }}
{{- range include "valet.components" . | fromJsonArray }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "valet.metadata" (list $ (print "valet-" .)) | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "valet.selector" . | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports: [{port: {{ (get $.Values .).adminPort }}}]
      {{- with $.Values.networkPolicy.metricsFrom }}
      from: {{- toYaml . | nindent 8 }}
      {{- end }}
    {{- if ne . "controller" }}
    - ports: [{port: {{ (get $.Values .).port }}}]
      {{- with get $.Values.networkPolicy (print . "From") }}
      from: {{- toYaml . | nindent 8 }}
      {{- end }}
    {{- end }}
  egress: {{- toYaml $.Values.networkPolicy.egress | nindent 4 }}
{{- end }}
{{- end }}
