{{- if include "valet.components" . | fromJsonArray | has "web" }}
{{- $web := .Values.web }}
{{- if eq (int $web.port) (int $web.adminPort) }}
{{- fail "web.port and web.adminPort must differ" }}
{{- end }}
{{- include "valet.deployment" (dict "root" . "component" "web"
  "ports" (list (dict "name" "http" "containerPort" $web.port))
  "args" (list (printf "--listen=%s:%d" .Values.listenAddress (int $web.port)))) }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "valet.metadata" (list . "valet-web") | nindent 2 }}
  {{- with $web.service.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ $web.service.type }}
  selector: {{- include "valet.selector" "web" | nindent 4 }}
  {{- if gt (int $web.replicaCount) 1 }}
  # Each replica knows only those who have signed in with it.
  sessionAffinity: ClientIP
  {{- end }}
  ports:
    - {name: http, port: {{ $web.service.port }}, targetPort: http}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {{- include "valet.clusterMetadata" (list . "valet-web") | nindent 2 }}
rules:
  {{- include "valet.readerRules" . | trim | nindent 2 }}
  # To learn who a viewer is, and what they may see. A review stores nothing.
  - apiGroups: [authentication.k8s.io]
    resources: [tokenreviews]
    verbs: [create]
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
---
{{ include "valet.binding" (list . "ClusterRole" "web") }}
{{- if $web.ingress.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "valet.metadata" (list . "valet-web") | nindent 2 }}
  {{- $sticky := gt (int $web.replicaCount) 1 | ternary (dict "nginx.ingress.kubernetes.io/affinity" "cookie") dict }}
  {{- with merge (deepCopy $web.ingress.annotations) $sticky }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  {{- with $web.ingress.ingressClassName }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- with $web.ingress.tls }}
  tls: {{- toYaml . | nindent 4 }}
  {{- end }}
  rules:
    {{- range $web.ingress.hosts | default (list "") }}
    - http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service: {name: valet-web, port: {name: http}}
      {{- with . }}
      host: {{ quote . }}
      {{- end }}
    {{- end }}
{{- end }}
{{- end }}
