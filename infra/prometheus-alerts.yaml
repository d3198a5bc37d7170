# These Prometheus rules alert on the monitor's /metrics. See docs/kubernetes.md.
groups:
  - name: af-evaluator
    rules:
      # An agent with no recent file reports 0, which counts as late.
      - alert: EvaluatorFileLate
        expr: time() - af_evaluator_last_delivery_timestamp_seconds > 26 * 3600
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "No file has been published for {{ $labels.agent }} in 26 hours."
          description: Open the agent's latest run in the monitor, and check that the nightly job started.
      # A later day's file ends EvaluatorFileLate, so this reports the gap that is left behind.
      - alert: EvaluatorFileMissing
        expr: af_evaluator_missing_files > 0
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.agent }} has no file for {{ $value }} of its earlier days."
          description: The agent's card in the monitor names each day, with the command that delivers it.
      - alert: EvaluatorMetricsAbsent
        expr: absent(af_evaluator_last_delivery_timestamp_seconds)
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: The evaluator's metrics are missing, so a late file would go unnoticed.
          description: The monitor or its database is down, the scrape lacks the password, or no night has run yet.
      - alert: EvaluatorRegression
        expr: af_evaluator_regression == 1
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.metric }} of {{ $labels.agent }} is worse than on recent nights."
          description: Open the agent's last published run in the monitor.
      - alert: EvaluatorVolume
        expr: af_evaluator_volume_unusual == 1
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.agent }} had far more or far fewer sessions than on like days."
          description: Either the traffic changed, or the traces did. Check the agent's aliases and its telemetry.
      - alert: EvaluatorJudgeModelChanged
        expr: af_evaluator_judge_model_changed == 1
        labels:
          severity: warning
        annotations:
          summary: "Another model answered for the judge of {{ $labels.agent }}."
          description: Scores can step for that reason alone. The agent's last published run names both models.
      - alert: EvaluatorAlarmsOff
        expr: max by (agent) (af_evaluator_alarm_off) == 1
        labels:
          severity: info
        annotations:
          summary: "Some metrics of {{ $labels.agent }} were not tested for a regression."
          description: A test needs three earlier nights with the same judge, and five scored sessions a night.
