# These are unit tests of the alert rules, for `promtool test rules`. Their clock starts at 0.
rule_files:
  - ../infra/prometheus-alerts.yaml

tests:
  # `billing` gets its next file after 24 hours, and `sales` gets none.
  - interval: 1m
    input_series:
      - series: af_evaluator_last_delivery_timestamp_seconds{agent="billing"}
        values: 0+0x1439 86400+0x240
      - series: af_evaluator_last_delivery_timestamp_seconds{agent="sales"}
        values: 0+0x1680
    alert_rule_test:
      - alertname: EvaluatorFileLate
        eval_time: 26h
      - alertname: EvaluatorFileLate
        eval_time: 26h10m
        exp_alerts:
          - exp_labels: {agent: sales, severity: critical}
            exp_annotations:
              summary: No file has been published for sales in 26 hours.
              description: Open the agent's latest run in the monitor, and check that the nightly job started.
      - alertname: EvaluatorMetricsAbsent
        eval_time: 26h10m

  # `sales` is retired after an hour, which ends its gauges.
  - interval: 1m
    input_series:
      - series: af_evaluator_last_delivery_timestamp_seconds{agent="sales"}
        values: 0+0x60
    alert_rule_test:
      - alertname: EvaluatorFileLate
        eval_time: 27h
      - alertname: EvaluatorMetricsAbsent
        eval_time: 1h15m
      - alertname: EvaluatorMetricsAbsent
        eval_time: 1h25m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: The evaluator's metrics are missing, so a late file would go unnoticed.
              description: The monitor or its database is down, the scrape lacks the password, or no night has run yet.

  # `billing` makes up for its missing day within minutes, and `sales` does not.
  - interval: 1m
    input_series:
      - series: af_evaluator_missing_files{agent="billing"}
        values: 1+0x10 0+0x50
      - series: af_evaluator_missing_files{agent="sales"}
        values: 2+0x60
    alert_rule_test:
      - alertname: EvaluatorFileMissing
        eval_time: 10m
      - alertname: EvaluatorFileMissing
        eval_time: 40m
        exp_alerts:
          - exp_labels: {agent: sales, severity: warning}
            exp_annotations:
              summary: sales has no file for 2 of its earlier days.
              description: The agent's card in the monitor names each day, with the command that delivers it.

  - interval: 1m
    input_series:
      - series: af_evaluator_regression{agent="billing",metric="judgeScore"}
        values: 0 1
      - series: af_evaluator_regression{agent="billing",metric="resolution"}
        values: 0 0
    alert_rule_test:
      - alertname: EvaluatorRegression
        eval_time: 0m
      - alertname: EvaluatorRegression
        eval_time: 1m
        exp_alerts:
          - exp_labels: {agent: billing, metric: judgeScore, severity: warning}
            exp_annotations:
              summary: judgeScore of billing is worse than on recent nights.
              description: Open the agent's last published run in the monitor.

  # On its second night, `billing` has few sessions, another judge's model, and so no alarms.
  - interval: 1m
    input_series:
      - series: af_evaluator_volume_unusual{agent="billing"}
        values: 0 1
      - series: af_evaluator_judge_model_changed{agent="billing"}
        values: 0 1
      - series: af_evaluator_alarm_off{agent="billing",metric="judgeScore"}
        values: 0 1
      - series: af_evaluator_alarm_off{agent="billing",metric="resolution"}
        values: 0 1
      - series: af_evaluator_alarm_off{agent="billing",metric="answerRate"}
        values: 0 0
    alert_rule_test:
      - alertname: EvaluatorVolume
        eval_time: 0m
      - alertname: EvaluatorVolume
        eval_time: 1m
        exp_alerts:
          - exp_labels: {agent: billing, severity: warning}
            exp_annotations:
              summary: billing had far more or far fewer sessions than on like days.
              description: Either the traffic changed, or the traces did. Check the agent's aliases and its telemetry.
      - alertname: EvaluatorJudgeModelChanged
        eval_time: 0m
      - alertname: EvaluatorJudgeModelChanged
        eval_time: 1m
        exp_alerts:
          - exp_labels: {agent: billing, severity: warning}
            exp_annotations:
              summary: Another model answered for the judge of billing.
              description: Scores can step for that reason alone. The agent's last published run names both models.
      - alertname: EvaluatorAlarmsOff
        eval_time: 0m
      - alertname: EvaluatorAlarmsOff
        eval_time: 1m
        exp_alerts:
          - exp_labels: {agent: billing, severity: info}
            exp_annotations:
              summary: Some metrics of billing were not tested for a regression.
              description: A test needs three earlier nights with the same judge, and five scored sessions a night.
