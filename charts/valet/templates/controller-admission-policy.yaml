{{- /* RBAC cannot limit a patch to a field. Without these, the controller could run any image under any service account. */}}
{{- if and .Values.controller.enabled (include "valet.movePods" .) }}
{{ include "valet.controllerPolicy" (dict "root" . "name" "valet-controller" "group" "apps" "resource" "deployments"
  "purpose" "restart a Deployment"
  "places" `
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
]`) }}
---
{{ include "valet.controllerPolicy" (dict "root" . "name" "valet-controller-pods" "group" "" "resource" "pods"
  "purpose" "give a pod its subset"
  "places" `
[
  [dyn(object.metadata), dyn(oldObject.metadata), dyn(['generation', 'managedFields', 'labels', 'annotations'])],
  [dyn(object.metadata.?labels.orValue({})), dyn(oldObject.metadata.?labels.orValue({})), dyn(['kube-valet.io/subset'])],
  [
    dyn(object.metadata.?annotations.orValue({})),
    dyn(oldObject.metadata.?annotations.orValue({})),
    dyn(['kube-valet.io/slot', 'kube-valet.io/placement', 'kube-valet.io/undo', 'controller.kubernetes.io/pod-deletion-cost'])
  ],
  [
    dyn(object.spec),
    dyn(oldObject.spec),
    dyn(oldObject.spec.?schedulingGates.orValue([]).exists(gate, gate.name == 'kube-valet.io/split')
      ? ['schedulingGates', 'nodeSelector', 'affinity'] : [])
  ]
]`
  "also" `
oldObject.spec.?schedulingGates.orValue([]).all(gate,
  gate.name == 'kube-valet.io/split' || gate in object.spec.?schedulingGates.orValue([]))`) }}
{{- end }}
