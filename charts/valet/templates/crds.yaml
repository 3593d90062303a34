{{- /* Here rather than in crds/, which Helm never upgrades. `make crds` writes the file. */}}
{{- if .Values.crds.install }}
{{- $keep := dict "helm.sh/resource-policy" "keep" "argocd.argoproj.io/sync-options" "Delete=false,Prune=false" }}
{{- range regexSplit "(?m)^---$" (.Files.Get "files/crds.yaml") -1 }}
{{- with fromYaml . }}
{{- $_ := merge .metadata (dict "annotations" $keep "labels" (include "valet.labels" $ | fromYaml)) }}
---
{{ toYaml . }}
{{- end }}
{{- end }}
{{- end }}
