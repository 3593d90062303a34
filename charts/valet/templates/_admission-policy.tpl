{{/*
A ValidatingAdmissionPolicy that limits one account's requests on pods, and its binding. Takes a dict of root, name, account,
resource and operation. `variables` are CEL by name, `condition` is what a request must meet, `purpose` ends the refusal, and
`annotations` are optional.
*/}}
{{- define "valet.podPolicy" -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  {{- include "valet.clusterMetadata" (list .root .name) | nindent 2 }}
  {{- with .annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  failurePolicy: Fail
  matchConstraints:
    {{- /* The API server's defaults are spelt out, or GitOps tools would take them for drift. */}}
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
      - apiGroups: [""]
        apiVersions: ["*"]
        resources: [{{ .resource }}]
        operations: [{{ .operation }}]
        scope: "*"
  matchConditions:
    - name: by-valet
      expression: {{ include "valet.isAccount" (list .root .account) | toJson }}
  {{- with .variables }}
  variables:
    {{- range $name, $expression := . }}
    - name: {{ $name }}
      expression: |- {{- trim $expression | nindent 8 }}
    {{- end }}
  {{- end }}
  validations:
    - expression: |- {{- trim .condition | nindent 8 }}
      message: {{ .account }} may only {{ .purpose }}
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  {{- include "valet.clusterMetadata" (list .root .name) | nindent 2 }}
  {{- with .annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  policyName: {{ .name }}
  validationActions: [Deny]
{{- end }}

{{/*
CEL. The variable `places` lists places in the new object, each with the same place in the old one and the fields in which the
two may differ there. This holds if they differ in no other.
*/}}
{{- define "valet.onlyPlacesDiffer" -}}
variables.places.all(it,
  it[0].all(field, field in it[2] || (field in it[1] && it[0][field] == it[1][field]))
  && it[1].all(field, field in it[2] || field in it[0]))
{{- end }}

{{/* The policy on patches of pods. Takes a dict of root, name and account, and optionally annotations. */}}
{{- define "valet.podPatchPolicy" -}}
{{- /*
The policy sees a write as other admission plugins have changed it. So that they cannot keep a pod gated for good, the write
that lifts a gate may also bring labels, annotations and tolerations.
*/}}
{{- $lifts := `
oldObject.spec.?schedulingGates.orValue([]).exists(gate,
  gate.name in ['kube-valet.io/split', 'kube-valet.io/move'] && !(gate in object.spec.?schedulingGates.orValue([])))` }}
{{- $places := `
[
  [dyn(object.metadata), dyn(oldObject.metadata), dyn(['generation', 'managedFields', 'labels', 'annotations', 'ownerReferences'])],
  [
    dyn(object.metadata.?labels.orValue({})),
    dyn(oldObject.metadata.?labels.orValue({})),
    dyn(['kube-valet.io/subset', 'kube-valet.io/replaced', 'pod-template-hash']
      + object.metadata.?labels.orValue({}).filter(key, variables.lifts && !(key in oldObject.metadata.?labels.orValue({}))))
  ],
  [
    dyn(object.metadata.?annotations.orValue({})),
    dyn(oldObject.metadata.?annotations.orValue({})),
    dyn([
      'kube-valet.io/slot', 'kube-valet.io/placement', 'kube-valet.io/undo', 'kube-valet.io/replaced',
      'controller.kubernetes.io/pod-deletion-cost'
    ] + object.metadata.?annotations.orValue({}).filter(key, variables.lifts))
  ],
  [
    dyn(object.spec),
    dyn(oldObject.spec),
    dyn(['schedulingGates'] + (variables.lifts ? ['tolerations'] : [])
      + (oldObject.spec.?schedulingGates.orValue([]).exists(gate, gate.name == 'kube-valet.io/split') ? ['nodeSelector', 'affinity'] : []))
  ]
]` }}
{{- /* For the old pod and the new: its hash, whether it is marked, its controller, and its other owners. */}}
{{- $sides := `
[oldObject.metadata, object.metadata].map(it, {
  'hash': dyn(it.?labels.orValue({})[?'pod-template-hash'].orValue('')),
  'marked': dyn('kube-valet.io/replaced' in it.?labels.orValue({})),
  'controller': dyn(it.?ownerReferences.orValue([]).filter(owner, owner.?controller.orValue(false))),
  'others': dyn(it.?ownerReferences.orValue([]).filter(owner, !owner.?controller.orValue(false)))
})` }}
{{- $condition := printf `%s
&& oldObject.spec.?schedulingGates.orValue([]).all(gate,
  gate.name in ['kube-valet.io/split', 'kube-valet.io/move'] || gate in object.spec.?schedulingGates.orValue([]))
&& (variables.sides[0] == variables.sides[1] || (
  variables.sides[0].others == variables.sides[1].others
  && variables.sides[0].marked != variables.sides[1].marked
  && variables.sides[1].controller.size() == 1
  && variables.sides.all(side,
    side.marked == (side.hash == '')
    && side.controller.all(owner, owner.apiVersion == 'apps/v1' && owner.kind == (side.marked ? 'Deployment' : 'ReplicaSet')))))`
  (include "valet.onlyPlacesDiffer" .) }}
{{- include "valet.podPolicy" (merge (dict "resource" "pods" "operation" "UPDATE" "condition" $condition
  "variables" (dict "lifts" $lifts "places" $places "sides" $sides)
  "purpose" "give a pod its subset, lift valet's gates, and take a pod out of its ReplicaSet or give it back") .) }}
{{- end }}
