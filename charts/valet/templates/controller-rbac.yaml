{{- if .Values.controller.enabled }}
{{- $movePods := include "valet.movePods" . }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {{- include "valet.clusterMetadata" (list . "valet-controller") | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list, watch, patch]
  # All that decides where a pod can go, and what its replacement would be.
  - apiGroups: [""]
    resources: [pods, namespaces, persistentvolumes, persistentvolumeclaims, replicationcontrollers]
    verbs: [list, watch]
  - apiGroups: [apps]
    resources: [daemonsets, deployments, replicasets, statefulsets]
    verbs: [list, watch]
  - apiGroups: [batch]
    resources: [cronjobs, jobs]
    verbs: [list, watch]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list, watch]
  - apiGroups: [storage.k8s.io]
    resources: [csidrivers, csinodes, csistoragecapacities, storageclasses, volumeattachments]
    verbs: [list, watch]
  - apiGroups: [resource.k8s.io]
    resources: [deviceclasses, resourceclaims, resourceclaimtemplates, resourceslices]
    verbs: [list, watch]
  - apiGroups: [assignments.kube-valet.io]
    resources: [nodeassignmentgroups, podassignmentrules, clusterpodassignmentrules, podevictionpolicies]
    verbs: [get, list, watch]
  # For the finalizer.
  - apiGroups: [assignments.kube-valet.io]
    resources: [nodeassignmentgroups]
    verbs: [patch]
  - apiGroups: [assignments.kube-valet.io]
    resources:
      [nodeassignmentgroups/status, podassignmentrules/status, clusterpodassignmentrules/status, podevictionpolicies/status]
    verbs: [patch]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  # For rules that name a class.
  - apiGroups: [scheduling.k8s.io]
    resources: [priorityclasses]
    verbs: [list, watch]
  - apiGroups: [node.k8s.io]
    resources: [runtimeclasses]
    verbs: [list, watch]
  # Tells whether the cluster autoscaler runs.
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [cluster-autoscaler-status]
    verbs: [list, watch]
  # For the webhook's scope.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations]
    resourceNames: [valet]
    verbs: [get, list, watch]
  {{- if $movePods }}
  # The admission policies valet-controller-pods and valet-controller-nominations say what these may change.
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, patch]
  - apiGroups: [""]
    resources: [pods/status]
    verbs: [patch]
  {{- if include "valet.dryRunPods" . }}
  # For dry runs. The admission policy valet-controller-dry-runs and valet's webhook each refuse a real creation.
  - apiGroups: [""]
    resources: [pods]
    verbs: [create]
  - apiGroups: [""]
    resources: [resourcequotas]
    verbs: [list]
  {{- end }}
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]
  # A workload is read again just before its pod is moved.
  - apiGroups: [""]
    resources: [replicationcontrollers]
    verbs: [get]
  - apiGroups: [apps]
    resources: [deployments, replicasets, statefulsets]
    verbs: [get]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingwebhookconfigurations]
    resourceNames: [valet]
    verbs: [get]
  {{- end }}
---
{{ include "valet.binding" (list . "ClusterRole" "controller") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{- include "valet.metadata" (list . "valet-controller") | nindent 2 }}
rules:
  # RBAC cannot limit create to a name.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [valet-controller]
    verbs: [get, list, watch, update]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [valet-drains]
    verbs: [list, watch, patch]
  {{- if $movePods }}
  # For the dry run that probes the webhook. No rule applies in this namespace.
  - apiGroups: [assignments.kube-valet.io]
    resources: [podassignmentrules]
    verbs: [create]
  {{- end }}
---
{{ include "valet.binding" (list . "Role" "controller") }}
{{- end }}
