{{- range $kind, $short := dict "NodeAssignmentGroup" "nag" "ClusterPodAssignmentRule" "cpar" "PodAssignmentRule" "par" }}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: {{ lower $kind }}s.assignments.kube-valet.io
spec:
  group: assignments.kube-valet.io
  scope: {{ eq $short "par" | ternary "Namespaced" "Cluster" }}
  names:
    kind: {{ $kind }}
    plural: {{ lower $kind }}s
    singular: {{ lower $kind }}{{ if eq $short "nag" }}s{{ end }}
    shortNames: [{{ $short }}, {{ $short }}s]
  versions:
    - name: v1alpha1
      served: true
      storage: true
      schema:
        openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
{{- end }}
