{{- /* RBAC cannot limit a patch to a field. Without this, the controller could run any image under any service account. */}}
{{- if and .Values.controller.enabled (include "valet.movePods" .) }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {{- include "valet.clusterMetadata" (list . "valet-controller") | nindent 2 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [apps]
        apiVersions: ["*"]
        resources: [deployments]
        operations: [CREATE, UPDATE]
  matchConditions:
    - name: by-the-controller
      expression: {{ printf "system:serviceaccount:%s:%s" .Release.Namespace .Values.controller.serviceAccount.name | toJson | printf "request.userInfo.username == %s" | toJson }}
  variables:
    # Each place in the new object and in the old, with the fields in which the two may differ there.
    - name: places
      expression: >-
        [
          [dyn(object.metadata), dyn(oldObject.metadata), dyn(['generation', 'managedFields'])],
          [dyn(object.spec), dyn(oldObject.spec), dyn(['template'])],
          [dyn(object.spec.template), dyn(oldObject.spec.template), dyn(['metadata'])],
          [dyn(object.spec.template.metadata), dyn(oldObject.spec.template.metadata), dyn(['annotations'])],
          [
            dyn(object.spec.template.metadata.?annotations.orValue({})),
            dyn(oldObject.spec.template.metadata.?annotations.orValue({})),
            dyn(['kubectl.kubernetes.io/restartedAt'])
          ]
        ]
  validations:
    - expression: >-
        request.operation == 'UPDATE' && variables.places.all(it,
          it[0].all(field, field in it[2] || (field in it[1] && it[0][field] == it[1][field]))
          && it[1].all(field, field in it[2] || field in it[0]))
      message: valet's controller may only restart a Deployment
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {{- include "valet.clusterMetadata" (list . "valet-controller") | nindent 2 }}
spec:
  policyName: valet-controller
  validationActions: [Deny]
{{- end }}
