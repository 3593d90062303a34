# For `promtool test rules`, which `make lint` runs.
rule_files: [../../../charts/valet/files/alerts.yaml]
tests:
  - name: a healthy valet raises nothing
    interval: 1m
    input_series:
      - {series: 'valet_watch_age_seconds{resource="nodes"}', values: 20x60}
      - {series: 'valet_webhook_reviews_total{outcome="patched"}', values: 0+100x60}
      - {series: 'valet_webhook_reviews_total{outcome="denied"}', values: 0+100x60}
      - {series: 'valet_webhook_reviews_total{outcome="error"}', values: 3x60}
      - {series: 'valet_webhook_review_duration_seconds_bucket{endpoint="mutate", le="0.1"}', values: 0+100x60}
      - {series: 'valet_webhook_review_duration_seconds_bucket{endpoint="mutate", le="+Inf"}', values: 0+100x60}
      - {series: 'valet_certificate_expiry_timestamp_seconds{certificate="serving"}', values: 4000000x60}
      - {series: valet_certificate_errors_total, values: 1x60}
      - {series: 'valet_webhook_objects{kind="par", state="valid"}', values: 5x60}
      - {series: 'valet_leader{pod="a"}', values: 0x60}
      - {series: 'valet_leader{pod="b"}', values: 1x60}
      - {series: 'valet_node_writes_total{outcome="conflict"}', values: 0+1x60}
      - {series: 'valet_group_ready{group="g", reason="Paused"}', values: 0x60}
      - {series: 'valet_policy_ready{policy="p", reason="Moving"}', values: 0x60}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 1h, exp_samples: []}

  - name: silence raises both servers' alerts
    interval: 1m
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples:
          - {labels: '{alertname="ValetWebhookDown"}', value: 1}
          - {labels: '{alertname="ValetNoLeader"}', value: 1}

  - name: each fault raises its alert
    interval: 1m
    input_series:
      - {series: 'valet_watch_age_seconds{resource="nodes"}', values: 0+60x60}
      - {series: 'apiserver_admission_webhook_fail_open_count{name="pods.kube-valet.io"}', values: 0+1x60}
      - {series: 'valet_webhook_reviews_total{outcome="patched"}', values: 0+100x60}
      - {series: 'valet_webhook_reviews_total{outcome="error"}', values: 0+2x60}
      - {series: 'valet_webhook_review_duration_seconds_bucket{endpoint="mutate", le="0.4"}', values: 0+90x60}
      - {series: 'valet_webhook_review_duration_seconds_bucket{endpoint="mutate", le="+Inf"}', values: 0+100x60}
      - {series: 'valet_certificate_expiry_timestamp_seconds{certificate="serving"}', values: 200000x60}
      - {series: valet_certificate_errors_total, values: 0+1x60}
      - {series: 'valet_webhook_objects{kind="par", state="invalid"}', values: 1x60}
      - {series: valet_leader, values: 0x60}
      - {series: 'valet_node_writes_total{outcome="error"}', values: 0+1x60}
      - {series: 'valet_group_ready{group="g", reason="NotEnoughNodes"}', values: 0x60}
      - {series: 'valet_policy_ready{policy="p", reason="Halted"}', values: 0x60}
      - {series: valet_oldest_gate_age_seconds, values: 0+60x60}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 1h
        exp_samples:
          - {labels: '{alertname="ValetWatchStale"}', value: 1}
          - {labels: '{alertname="ValetWebhookUnreachable"}', value: 1}
          - {labels: '{alertname="ValetWebhookErrors"}', value: 1}
          - {labels: '{alertname="ValetWebhookSlow"}', value: 1}
          - {labels: '{alertname="ValetCertificateExpiring"}', value: 1}
          - {labels: '{alertname="ValetCertificateErrors"}', value: 1}
          - {labels: '{alertname="ValetInvalidObjects"}', value: 1}
          - {labels: '{alertname="ValetNoLeader"}', value: 1}
          - {labels: '{alertname="ValetNodeWritesFailing"}', value: 1}
          - {labels: '{alertname="ValetGroupShort"}', value: 1}
          - {labels: '{alertname="ValetGateStuck"}', value: 1}
          - {labels: '{alertname="ValetEvictionHalted"}', value: 1}

  - name: blocked pods raise an alert, unless they are only audited or wait for a window
    interval: 1m
    input_series:
      - {series: 'valet_blocked_pods{policy="stuck", reason="NoRoom"}', values: 2x420}
      - {series: 'valet_blocked_pods{policy="nightly", reason="OutsideWindow"}', values: 2x420}
      - {series: 'valet_blocked_pods{policy="audited", reason="NoRoom"}', values: 2x420}
      - {series: 'valet_policy_ready{policy="audited", reason="Audit"}', values: 0x420}
    promql_expr_test:
      - expr: count by (policy) (ALERTS{alertname="ValetPodsBlocked", alertstate="firing"})
        eval_time: 7h
        exp_samples: [{labels: '{policy="stuck"}', value: 1}]
