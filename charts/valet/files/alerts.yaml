# Prometheus alert rules. A group named after a server is left out when that server is disabled.
groups:
  - name: valet
    rules:
      - alert: ValetWatchStale
        expr: valet_watch_age_seconds > 120
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.pod }} works from old {{ $labels.resource }}: check its log and its way to the API server."

  - name: valet-webhook
    rules:
      - alert: ValetWebhookDown
        expr: absent(valet_webhook_reviews_total)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No replica of the webhook answers. Pods in its scope are refused or go unmutated.
      - alert: ValetWebhookUnreachable
        expr: >-
          sum(rate(apiserver_admission_webhook_rejection_count{name="pods.kube-valet.io", error_type="calling_webhook_error"}[5m])) > 0
          or sum(rate(apiserver_admission_webhook_fail_open_count{name="pods.kube-valet.io"}[5m])) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The API server's calls to the webhook fail. Check the network between them, and caBundle.
      - alert: ValetWebhookErrors
        expr: >-
          sum(rate(valet_webhook_reviews_total{outcome="error"}[5m])) / sum(rate(valet_webhook_reviews_total[5m])) > 0.01
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: More than 1% of reviews end in an error.
      - alert: ValetWebhookSlow
        expr: >-
          histogram_quantile(0.99, sum by (le) (rate(valet_webhook_review_duration_seconds_bucket{endpoint="mutate"}[5m]))) > 0.25
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: One review in a hundred takes more than 250 ms. Check for CPU throttling.
      - alert: ValetCertificateExpiring
        expr: valet_certificate_expiry_timestamp_seconds - time() < 3 * 86400
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: The {{ $labels.certificate }} certificate of {{ $labels.pod }} expires within three days.
      - alert: ValetCertificateErrors
        expr: rate(valet_certificate_errors_total[5m]) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.pod }} cannot load, store or publish its certificates: its log says why."
      - alert: ValetInvalidObjects
        expr: max by (kind) (valet_webhook_objects{state="invalid"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Some {{ $labels.kind }} is invalid: `kubectl get valet -A` shows which."

  - name: valet-controller
    rules:
      - alert: ValetNoLeader
        expr: absent(valet_leader == 1)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: No controller leads, so pools do not follow their nodes. `valetctl ungate` frees pods that wait for a subset.
      - alert: ValetNodeWritesFailing
        expr: sum(rate(valet_node_writes_total{outcome="error"}[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The controller's writes to nodes keep failing. Its log says why.
      - alert: ValetGroupShort
        expr: max by (group) (valet_group_ready{reason=~"NotEnoughNodes|Autoscaled"}) == 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: The group {{ $labels.group }} has too few nodes for its assignments.
      - alert: ValetGateStuck
        expr: max(valet_oldest_gate_age_seconds) > 60
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "A pod has waited over a minute for its subset. The controller's log says why, and `valetctl ungate` frees it."
      - alert: ValetMoveStuck
        expr: max(valet_oldest_replaced_pod_age_seconds) > 900
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "A pod has run outside its ReplicaSet for a quarter of an hour. `kubectl get pods -A -l kube-valet.io/replaced` finds it, and `valetctl ungate` gives it back."
      - alert: ValetEvictionHalted
        expr: max by (policy, reason) (valet_policy_ready{reason=~"Halted|Invalid"}) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The policy {{ $labels.policy }} is {{ $labels.reason }}: `kubectl describe pep` says why."
      - alert: ValetPodsBlocked
        expr: >-
          sum by (policy) (valet_blocked_pods{reason!="OutsideWindow"}) > 0
          unless max by (policy) (valet_policy_ready{reason="Audit"})
        for: 6h
        labels: {severity: warning}
        annotations:
          summary: "The policy {{ $labels.policy }} cannot move some misplaced pods: its status says which, and why."
