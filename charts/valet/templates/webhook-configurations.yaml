{{- define "valet.clientConfig" -}}
{{- $root := first . }}{{ $tls := $root.Values.webhook.tls -}}
service:
  name: valet-webhook
  namespace: {{ $root.Release.Namespace | quote }}
  path: {{ last . }}
  port: 443
{{- if and (eq $tls.mode "existingSecret") $tls.caBundle }}
caBundle: {{ b64enc $tls.caBundle }}
{{- end }}
{{- end }}

{{/* Takes the scope. */}}
{{- define "valet.namespacesInScope" -}}
namespaceSelector:
  matchExpressions:
    - {key: kubernetes.io/metadata.name, operator: NotIn, values: {{ toJson .excluded }}}
    {{- if .honorIgnoreLabel }}
    - {key: kube-valet.io/ignore, operator: DoesNotExist}
    {{- end }}
    {{- if .optIn }}
    - {key: kube-valet.io/enabled, operator: Exists}
    {{- end }}
{{- if or .processNamespaces .bypassNamespaces }}
matchConditions:
  {{- with .processNamespaces }}
  - name: process-namespaces
    expression: {{ include "valet.matchesAny" . | toJson }}
  {{- end }}
  {{- with .bypassNamespaces }}
  - name: bypass-namespaces
    expression: {{ include "valet.matchesAny" . | printf "!(%s)" | toJson }}
  {{- end }}
{{- end }}
{{- end }}

{{- if .Values.webhook.enabled }}
{{- $webhook := .Values.webhook }}
{{- $scope := include "valet.scope" . | fromJson }}
{{- $annotations := deepCopy $webhook.configurationAnnotations }}
{{- if eq $webhook.tls.mode "cert-manager" }}
{{- $_ := set $annotations "cert-manager.io/inject-ca-from" (printf "%s/valet-webhook" .Release.Namespace) }}
{{- end }}
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  {{- include "valet.clusterMetadata" (list . "valet") | nindent 2 }}
  annotations: {{- merge (dict "kube-valet.io/scope" (toJson $scope)) $annotations | toYaml | nindent 4 }}
webhooks:
  - name: pods.kube-valet.io
    admissionReviewVersions: [v1]
    matchPolicy: Equivalent
    sideEffects: None
    failurePolicy: {{ $webhook.failurePolicy }}
    timeoutSeconds: {{ $webhook.timeoutSeconds }}
    reinvocationPolicy: IfNeeded
    clientConfig: {{- include "valet.clientConfig" (list . "/mutate") | nindent 6 }}
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [pods]
        operations: [CREATE]
        scope: Namespaced
    {{- include "valet.namespacesInScope" $scope | nindent 4 }}
    objectSelector: {{ $scope.objectSelector | default dict | toJson }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  {{- include "valet.clusterMetadata" (list . "valet") | nindent 2 }}
  {{- with $annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
webhooks:
  - name: validate.kube-valet.io
    admissionReviewVersions: [v1]
    matchPolicy: Equivalent
    sideEffects: None
    failurePolicy: Fail
    timeoutSeconds: {{ $webhook.timeoutSeconds }}
    clientConfig: {{- include "valet.clientConfig" (list . "/validate") | nindent 6 }}
    rules:
      - apiGroups: [assignments.kube-valet.io]
        apiVersions: [v1alpha1]
        resources: [nodeassignmentgroups, podassignmentrules, clusterpodassignmentrules, podevictionpolicies]
        operations: [CREATE, UPDATE]
        scope: "*"
    namespaceSelector: {}
    objectSelector: {}
    # Finalizers and labels can be edited while the webhook is down.
    matchConditions:
      - name: spec-changes
        expression: >-
          request.operation == 'CREATE' || has(object.spec) != has(oldObject.spec)
          || (has(object.spec) && object.spec != oldObject.spec)
          || object.exists(field, field != 'status' && !(field in oldObject))
  # It only warns, so a group can be deleted while the webhook is down.
  - name: deletions.kube-valet.io
    admissionReviewVersions: [v1]
    matchPolicy: Equivalent
    sideEffects: None
    failurePolicy: Ignore
    timeoutSeconds: {{ min 2 $webhook.timeoutSeconds }}
    clientConfig: {{- include "valet.clientConfig" (list . "/validate") | nindent 6 }}
    rules:
      - apiGroups: [assignments.kube-valet.io]
        apiVersions: [v1alpha1]
        resources: [nodeassignmentgroups]
        operations: [DELETE]
        scope: "*"
    namespaceSelector: {}
    objectSelector: {}
  {{- if and .Values.controller.enabled (include "valet.dryRunPods" .) }}
  # A second lock on the controller's right to create pods, in every namespace. No other request is sent.
  - name: creations.kube-valet.io
    admissionReviewVersions: [v1]
    matchPolicy: Equivalent
    sideEffects: None
    failurePolicy: Fail
    timeoutSeconds: {{ $webhook.timeoutSeconds }}
    clientConfig: {{- include "valet.clientConfig" (list . "/validate") | nindent 6 }}
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [pods]
        operations: [CREATE]
        scope: "*"
    namespaceSelector: {}
    objectSelector: {}
    matchConditions:
      - name: really-by-the-controller
        expression: {{ include "valet.isAccount" (list . .Values.controller.serviceAccount.name) | printf "%s && !request.?dryRun.orValue(false)" | toJson }}
  {{- end }}
  {{- if include "valet.holdsDrains" . }}
  # It holds an eviction only under a policy with Drains, and never while it is down.
  - name: evictions.kube-valet.io
    admissionReviewVersions: [v1]
    matchPolicy: Equivalent
    sideEffects: NoneOnDryRun
    failurePolicy: Ignore
    timeoutSeconds: 5
    clientConfig: {{- include "valet.clientConfig" (list . "/evict") | nindent 6 }}
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [pods/eviction]
        operations: [CREATE]
        scope: "*"
    objectSelector: {}
    {{- include "valet.namespacesInScope" $scope | nindent 4 }}
  {{- end }}
{{- end }}
