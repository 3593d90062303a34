{{- if .Values.webhook.enabled }}
{{- $webhook := .Values.webhook }}{{ $tls := $webhook.tls }}
{{- if eq (int $webhook.port) (int $webhook.adminPort) }}
{{- fail "webhook.port and webhook.adminPort must differ" }}
{{- end }}
{{- $own := dict "root" . "component" "webhook" "ports" (list (dict "name" "https" "containerPort" $webhook.port)) }}
{{- $args := list (printf "--listen=%s:%d" .Values.listenAddress (int $webhook.port)) }}
{{- range $flag, $value := dict "max-rules" $webhook.maxRulesPerNamespace "max-rule-bytes" $webhook.maxRuleBytesPerNamespace }}
{{- if not (kindIs "invalid" $value) }}{{ $args = append $args (printf "--%s-per-namespace=%d" $flag (int64 $value)) }}{{ end }}
{{- end }}
{{- if eq $tls.mode "selfManaged" }}
{{- $args = concat $args (list
  (print "--cert-secret=" $tls.secretName)
  (print "--cert-name=" (include "valet.webhookHost" .))
  "--webhook-config=valet") }}
{{- with $tls.lifetime }}{{ $args = append $args (print "--cert-lifetime=" .) }}{{ end }}
{{- else }}
{{- $args = concat $args (list "--cert=/tls/tls.crt" "--key=/tls/tls.key") }}
{{- $_ := set $own "volumes" (list (dict "name" "tls" "secret" (dict "secretName" $tls.secretName))) }}
{{- $_ = set $own "volumeMounts" (list (dict "name" "tls" "mountPath" "/tls" "readOnly" true)) }}
{{- end }}
{{- include "valet.deployment" (set $own "args" $args) }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "valet.metadata" (list . "valet-webhook") | nindent 2 }}
  {{- with $webhook.service.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ $webhook.service.type }}
  selector: {{- include "valet.selector" "webhook" | nindent 4 }}
  ports:
    # By name, so that old and new pods both serve while webhook.port changes.
    - {name: https, port: 443, targetPort: https}
{{- end }}
