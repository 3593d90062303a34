{{- $tls := .Values.webhook.tls }}
{{- if and .Values.webhook.enabled (eq $tls.mode "cert-manager") }}
{{- if not $tls.issuerRef }}
{{- /* A long-lived CA, so that renewing the serving certificate leaves caBundle as it is. */}}
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {{- include "valet.metadata" (list . "valet-self-signed") | nindent 2 }}
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {{- include "valet.metadata" (list . "valet-ca") | nindent 2 }}
spec:
  isCA: true
  commonName: valet-ca
  secretName: valet-ca
  duration: 87600h
  privateKey: {algorithm: ECDSA, rotationPolicy: Never}
  issuerRef: {kind: Issuer, name: valet-self-signed}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {{- include "valet.metadata" (list . "valet-ca") | nindent 2 }}
spec:
  ca: {secretName: valet-ca}
---
{{- end }}
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {{- include "valet.metadata" (list . "valet-webhook") | nindent 2 }}
spec:
  secretName: {{ quote $tls.secretName }}
  dnsNames: [{{ include "valet.webhookHost" . | quote }}]
  privateKey: {algorithm: ECDSA}
  issuerRef: {{ $tls.issuerRef | default (dict "kind" "Issuer" "name" "valet-ca") | toJson }}
{{- end }}
