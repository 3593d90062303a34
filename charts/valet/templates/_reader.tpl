{{/* The rules of a role that may read all that valetctl and the page look at, and change nothing. */}}
{{- define "valet.readerRules" -}}
{{- range $group, $resources := dict
  "" (list "events" "namespaces" "nodes" "persistentvolumeclaims" "persistentvolumes" "pods" "replicationcontrollers")
  "apps" (list "daemonsets" "deployments" "replicasets" "statefulsets")
  "assignments.kube-valet.io" (list "clusterpodassignmentrules" "nodeassignmentgroups" "podassignmentrules" "podevictionpolicies")
  "batch" (list "cronjobs" "jobs")
  "node.k8s.io" (list "runtimeclasses")
  "policy" (list "poddisruptionbudgets")
  "resource.k8s.io" (list "deviceclasses" "resourceclaims" "resourceclaimtemplates" "resourceslices")
  "scheduling.k8s.io" (list "priorityclasses")
  "storage.k8s.io" (list "csidrivers" "csinodes" "csistoragecapacities" "storageclasses" "volumeattachments") }}
- apiGroups: [{{ quote $group }}]
  resources: {{ toJson $resources }}
  verbs: [get, list, watch]
{{- end }}
# Tells whether the cluster autoscaler runs.
- apiGroups: [""]
  resources: [configmaps]
  resourceNames: [cluster-autoscaler-status]
  verbs: [get, list, watch]
# Tells whether the controller runs.
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [valet-controller]
  verbs: [get, list, watch]
# For the webhook's scope.
- apiGroups: [admissionregistration.k8s.io]
  resources: [mutatingwebhookconfigurations]
  resourceNames: [valet]
  verbs: [get, list, watch]
{{- end }}
