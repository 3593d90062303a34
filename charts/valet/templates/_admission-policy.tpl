{{/*
A ValidatingAdmissionPolicy that limits the controller's writes on one resource, and its binding. Takes a dict.
`places` is CEL: a list of places in the new object, each with the same place in the old one and the fields in which the
two may differ there. `also` is a further condition, and `purpose` ends the refusal.
*/}}
{{- define "valet.controllerPolicy" -}}
{{- $user := printf "system:serviceaccount:%s:%s" .root.Release.Namespace .root.Values.controller.serviceAccount.name -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {{- include "valet.clusterMetadata" (list .root .name) | nindent 2 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [{{ .group | quote }}]
        apiVersions: ["*"]
        resources: [{{ .resource }}]
        operations: [UPDATE]
  matchConditions:
    - name: by-the-controller
      expression: {{ toJson $user | printf "request.userInfo.username == %s" | toJson }}
  variables:
    - name: places
      expression: |- {{- trim .places | nindent 8 }}
  validations:
    - expression: |-
        variables.places.all(it,
          it[0].all(field, field in it[2] || (field in it[1] && it[0][field] == it[1][field]))
          && it[1].all(field, field in it[2] || field in it[0]))
        {{- with .also }}{{ trim . | print "&& " | nindent 8 }}{{ end }}
      message: valet's controller may only {{ .purpose }}
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {{- include "valet.clusterMetadata" (list .root .name) | nindent 2 }}
spec:
  policyName: {{ .name }}
  validationActions: [Deny]
{{- end }}
