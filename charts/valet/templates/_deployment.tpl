{{/*
A server's Deployment. Takes a dict of root, component, and optionally args, ports, volumes and
volumeMounts.
*/}}
{{- define "valet.deployment" -}}
{{- $root := .root }}{{ $own := get $root.Values .component }}{{ $name := printf "valet-%s" .component }}
{{- $selector := include "valet.selector" .component | fromYaml -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "valet.metadata" (list $root $name $selector $own.labels) | nindent 2 }}
  {{- with $own.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  replicas: {{ $own.replicaCount }}
  selector:
    matchLabels: {{- toYaml $selector | nindent 6 }}
  strategy:
    rollingUpdate:
      {{- /* On the host's network, a new pod may have to wait for an old one's ports. */}}
      maxUnavailable: {{ $own.hostNetwork | default false | ternary 1 0 }}
      maxSurge: 1
  template:
    metadata:
      labels: {{- merge (include "valet.labels" $root | fromYaml) $selector $own.podLabels | toYaml | nindent 8 }}
      {{- with $own.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ $own.serviceAccount.name | quote }}
      automountServiceAccountToken: true
      # Services' variables, such as VALET_WEBHOOK_PORT, would mingle with those that set flags.
      enableServiceLinks: false
      {{- if $own.hostNetwork }}
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      {{- end }}
      {{- with $root.Values.imagePullSecrets }}
      imagePullSecrets: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- range $field, $value := pick $own "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
      {{- if $value }}
      {{- dict $field $value | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      topologySpreadConstraints:
        {{- with $own.topologySpreadConstraints }}
        {{- toYaml . | nindent 8 }}
        {{- else }}
        {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- toYaml $selector | nindent 14 }}
        {{- end }}
        {{- end }}
      securityContext:
        # The image names its user, 65532, by number; platforms that assign their own may do so.
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: {{ .component }}
          {{- include "valet.image" (list $root .component) | nindent 10 }}
          command: [/usr/bin/{{ $name }}]
          args:
            - --namespace={{ $root.Release.Namespace }}
            - --admin-listen={{ $root.Values.listenAddress }}:{{ $own.adminPort }}
            - --log-format={{ $root.Values.logFormat }}
            {{- range concat (.args | default list) $own.extraArgs }}
            - {{ quote . }}
            {{- end }}
          {{- with $own.extraEnv }}
          env: {{- toYaml . | nindent 12 }}
          {{- end }}
          ports: {{- append (.ports | default list) (dict "name" "admin" "containerPort" $own.adminPort) | toYaml | nindent 12 }}
          readinessProbe:
            httpGet: {path: /readyz, port: admin}
            periodSeconds: 2
            timeoutSeconds: 3
          livenessProbe:
            httpGet: {path: /healthz, port: admin}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          resources: {{- toYaml $own.resources | nindent 12 }}
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          {{- with .volumeMounts }}
          volumeMounts: {{- toYaml . | nindent 12 }}
          {{- end }}
      {{- with .volumes }}
      volumes: {{- toYaml . | nindent 8 }}
      {{- end }}
{{- end }}
