{{/* Names are fixed: the CRDs and the nodes' labels allow only one valet in a cluster. */}}

{{- define "valet.labels" -}}
app.kubernetes.io/name: valet
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* Takes the component's name. */}}
{{- define "valet.selector" -}}
app.kubernetes.io/name: valet
app.kubernetes.io/component: {{ . }}
{{- end }}

{{/* Takes (list $ NAME) or (list $ NAME EXTRA_LABELS). */}}
{{- define "valet.clusterMetadata" -}}
{{- $labels := include "valet.labels" (first .) | fromYaml -}}
{{- range slice . 2 }}{{ $labels = merge $labels . }}{{ end -}}
name: {{ index . 1 | quote }}
labels: {{- toYaml $labels | nindent 2 }}
{{- end }}

{{- define "valet.metadata" -}}
namespace: {{ (first .).Release.Namespace | quote }}
{{ include "valet.clusterMetadata" . }}
{{- end }}

{{/* The enabled components, as a JSON list. */}}
{{- define "valet.components" -}}
{{- $enabled := list -}}
{{- range list "controller" "webhook" "web" -}}
{{- /* `helm upgrade --reuse-values` from the first release leaves web unset. */ -}}
{{- if (get $.Values . | default dict).enabled }}{{ $enabled = append $enabled . }}{{ end -}}
{{- end -}}
{{- toJson $enabled -}}
{{- end }}

{{- define "valet.webhookHost" -}}
valet-webhook.{{ .Release.Namespace }}.svc
{{- end }}

{{/* Takes (list $ KIND COMPONENT), and binds the role of the component's name to its account. */}}
{{- define "valet.binding" -}}
{{- $root := first . }}{{ $kind := index . 1 }}{{ $name := printf "valet-%s" (last .) -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata: {{- include (eq $kind "Role" | ternary "valet.metadata" "valet.clusterMetadata") (list $root $name) | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ $name }}}
subjects:
  - kind: ServiceAccount
    name: {{ (get $root.Values (last .)).serviceAccount.name | quote }}
    namespace: {{ $root.Release.Namespace | quote }}
{{- end }}

{{/* Empty if it is off. `helm upgrade --reuse-values` from the first release leaves it unset, which is its default. */}}
{{- define "valet.movePods" -}}
{{- if ne (toString .Values.controller.movePods) "false" }}true{{ end -}}
{{- end }}

{{/* The same for the right to create pods. */}}
{{- define "valet.dryRunPods" -}}
{{- if and (include "valet.movePods" .) (ne (toString .Values.controller.dryRunPods) "false") }}true{{ end -}}
{{- end }}

{{/* Empty unless there is a controller that could move the pods whose evictions the webhook holds. */}}
{{- define "valet.holdsDrains" -}}
{{- if and .Values.controller.enabled .Values.webhook.enabled }}{{ include "valet.movePods" . }}{{ end -}}
{{- end }}

{{/* Takes (list $ ACCOUNT), and is a CEL condition: that account makes the request. */}}
{{- define "valet.isAccount" -}}
request.userInfo.username == {{ printf "system:serviceaccount:%s:%s" (first .).Release.Namespace (last .) | toJson }}
{{- end }}

{{/* Takes (list $ COMPONENT). A shared digest belongs to the shared image, not to a component's own. */}}
{{- define "valet.image" -}}
{{- $root := first . }}{{ $own := (get $root.Values (last .)).image }}
{{- $image := mergeOverwrite (deepCopy $root.Values.image) $own }}
{{- with or $own.repository $own.tag | empty | ternary $image.digest $own.digest -}}
image: {{ printf "%s@%s" $image.repository . | quote }}
{{- else -}}
image: {{ printf "%s:%s" $image.repository ($image.tag | default $root.Chart.AppVersion) | quote }}
{{- end }}
imagePullPolicy: {{ $image.pullPolicy }}
{{- end }}
