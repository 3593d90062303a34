{{- /* RBAC cannot limit a right to a field or to dry runs. Without these, the controller could run any image under any account. */}}
{{- if and .Values.controller.enabled (include "valet.movePods" .) }}
{{- $account := .Values.controller.serviceAccount.name }}
{{ include "valet.podPatchPolicy" (dict "root" . "name" "valet-controller-pods" "account" $account) }}
---
{{ include "valet.podPolicy" (dict "root" . "name" "valet-controller-nominations" "account" $account
  "resource" "pods/status" "operation" "UPDATE"
  "purpose" "nominate a pod that waits at valet's gate, or for room"
  "variables" (dict "places" `
[
  [dyn(object.metadata), dyn(oldObject.metadata), dyn(['managedFields'])],
  [dyn(object.status), dyn(oldObject.status), dyn(['nominatedNodeName'])]
]`)
  "condition" (printf `%s
&& (oldObject.spec.?schedulingGates.orValue([]).exists(gate, gate.name in ['kube-valet.io/split', 'kube-valet.io/move'])
  || oldObject.status.?conditions.orValue([]).exists(it, it.type == 'PodScheduled' && it.?reason.orValue('') == 'Unschedulable'))`
  (include "valet.onlyPlacesDiffer" .))) }}
{{- if include "valet.dryRunPods" . }}
---
{{ include "valet.podPolicy" (dict "root" . "name" "valet-controller-dry-runs" "account" $account
  "resource" "pods" "operation" "CREATE"
  "purpose" "create a pod in a dry run"
  "condition" "request.?dryRun.orValue(false)") }}
{{- end }}
{{- end }}
