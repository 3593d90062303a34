{{/* Takes (list $ KEY), and gives that value's regular expressions as a JSON list. */}}
{{- define "valet.patterns" -}}
{{- $key := last . }}{{ $given := get (first .).Values.webhook $key | default list -}}
{{- if kindIs "string" $given -}}
  {{- if regexMatch "\\{[0-9]*,[0-9]*\\}|\\[[^\\]]*," $given -}}
    {{- fail (printf "webhook.%s: a comma inside {} or [] would split the expression in %q: give a list instead" $key $given) -}}
  {{- end -}}
  {{- $given = splitList "," $given -}}
{{- end -}}
{{- $patterns := list -}}
{{- range $given -}}
  {{/* An empty expression, as after a trailing comma, would match every namespace. */}}
  {{- with trim . -}}
    {{/* Helm's engine is the API server's, so a bad expression stops here, before anything is changed. */}}
    {{- $_ := mustRegexMatch . "" -}}
    {{- $patterns = append $patterns . -}}
  {{- end -}}
{{- end -}}
{{- toJson $patterns -}}
{{- end }}

{{/* The scope as JSON. The configuration is rendered from it, and valetctl reads it. */}}
{{- define "valet.scope" -}}
{{- $scope := dict
  "excluded" (list "kube-system" .Release.Namespace | uniq)
  "honorIgnoreLabel" .Values.webhook.honorIgnoreLabel
  "optIn" .Values.webhook.optIn
  "processNamespaces" (include "valet.patterns" (list . "processNamespaces") | fromJsonArray)
  "bypassNamespaces" (include "valet.patterns" (list . "bypassNamespaces") | fromJsonArray) -}}
{{- with .Values.webhook.objectSelector }}{{ $_ := set $scope "objectSelector" . }}{{ end -}}
{{- toJson $scope -}}
{{- end }}

{{/*
CEL for "the namespace matches one of these". Each gets a call of its own: the API server checks a
literal when the configuration is written, but an entry of a list only when a pod arrives.
*/}}
{{- define "valet.matchesAny" -}}
{{- range $index, $pattern := . -}}
{{- if $index }} || {{ end }}request.namespace.matches({{ toJson $pattern }})
{{- end -}}
{{- end }}
