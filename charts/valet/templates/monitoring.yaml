{{- $monitoring := .Values.monitoring }}
{{- range include "valet.components" . | fromJsonArray }}
---
{{- /* Headless, and apart from the webhook's Service, whose type may open it to the world. */}}
apiVersion: v1
kind: Service
metadata:
  {{- $labels := dict "app.kubernetes.io/component" "metrics" }}
  {{- include "valet.metadata" (list $ (printf "valet-%s-metrics" .) $labels) | nindent 2 }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {{- include "valet.selector" . | nindent 4 }}
  ports:
    - {name: admin, port: 8080, targetPort: admin}
{{- end }}
{{- if $monitoring.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata: {{- include "valet.metadata" (list . "valet" $monitoring.serviceMonitor.labels) | nindent 2 }}
spec:
  selector:
    matchLabels: {{- include "valet.selector" "metrics" | nindent 6 }}
  endpoints:
    - port: admin
      interval: {{ $monitoring.serviceMonitor.interval }}
      {{- /*
      The operator gives every target the label endpoint, and Prometheus would rename the webhook's own. honorLabels
      would prevent that too, but a Prometheus may override it.
      */}}
      relabelings:
        - {action: labeldrop, regex: endpoint}
{{- end }}
{{- if $monitoring.alerts.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {{- include "valet.metadata" (list . "valet" $monitoring.alerts.labels) | nindent 2 }}
spec:
  groups:
    {{- /* A disabled server's alerts would report it as down. */}}
    {{- range (.Files.Get "files/alerts.yaml" | fromYaml).groups }}
    {{- if or (eq .name "valet") (get $.Values (trimPrefix "valet-" .name) | default dict).enabled }}
    {{- list . | toYaml | nindent 4 }}
    {{- end }}
    {{- end }}
{{- end }}
{{- if $monitoring.dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata: {{- include "valet.metadata" (list . "valet-dashboard" $monitoring.dashboard.labels) | nindent 2 }}
data:
  valet.json: {{ .Files.Get "files/dashboard.json" | toJson }}
{{- end }}
