{{- /*
Undoes the moves under way and lifts valet's gates, once all else has gone. A hook that ran earlier would race the
controller, and one that failed would keep the webhook from being removed.
*/}}
{{- if and .Values.controller.enabled (include "valet.movePods" .) }}
{{- $policy := "before-hook-creation,hook-succeeded,hook-failed" }}
{{- $hook := dict "helm.sh/hook" "post-delete" "helm.sh/hook-delete-policy" $policy }}
{{- $own := .Values.controller }}
{{ include "valet.podPatchPolicy" (dict "root" . "name" "valet-uninstall" "account" "valet-uninstall" "annotations" $hook) }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "valet.metadata" (list . "valet-uninstall") | nindent 2 }}
  annotations: {{- toYaml $hook | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "valet.clusterMetadata" (list . "valet-uninstall") | nindent 2 }}
  annotations: {{- toYaml $hook | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  {{- include "valet.clusterMetadata" (list . "valet-uninstall") | nindent 2 }}
  annotations: {{- toYaml $hook | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: valet-uninstall}
subjects:
  - {kind: ServiceAccount, name: valet-uninstall, namespace: {{ .Release.Namespace | quote }}}
---
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "valet.metadata" (list . "valet-uninstall") | nindent 2 }}
  annotations: {{- merge (dict "helm.sh/hook-weight" "1") $hook | toYaml | nindent 4 }}
spec:
  backoffLimit: 3
  activeDeadlineSeconds: 120
  ttlSecondsAfterFinished: 60
  template:
    metadata:
      labels: {{- merge (include "valet.labels" . | fromYaml) (include "valet.selector" "uninstall" | fromYaml) $own.podLabels | toYaml | nindent 8 }}
    spec:
      restartPolicy: Never
      serviceAccountName: valet-uninstall
      automountServiceAccountToken: true
      enableServiceLinks: false
      {{- with .Values.imagePullSecrets }}
      imagePullSecrets: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- range $field, $value := pick $own "nodeSelector" "tolerations" }}
      {{- if $value }}
      {{- dict $field $value | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: ungate
          {{- include "valet.image" (list . "controller") | nindent 10 }}
          command: [/usr/bin/valetctl, ungate]
          resources: {{- toYaml $own.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
{{- end }}
