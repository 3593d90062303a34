{{- if .Values.controller.enabled }}
{{- include "valet.deployment" (dict "root" . "component" "controller") }}
{{- end }}
