# Alertmanager for docker-compose.yml. For one of your own, copy `group_by` and `inhibit_rules`.

route:
  receiver: log
  group_by: [job, model]
  # Short, to suit the demo. Alertmanager's defaults, 30s and 5m, send fewer messages.
  group_wait: 5s
  group_interval: 10s
  repeat_interval: 4h

receivers:
  - name: log
    webhook_configs:
      - url: http://alert-log:8711/
        send_resolved: true

# A cause mutes its symptoms. Nothing mutes a whole model's breach.
inhibit_rules:
  - source_matchers:
      - alertname =~ "ClassifierMonitor(Down|Absent|Disconnected|Behind)|ClassifierNoWorkers"
    target_matchers:
      - alertname =~ "Classifier(NoEvents|ModelSilent|NoLabels|OnlyDefaultLabels|ConsumerLagHigh|InstanceUnavailable)"
    equal: [job]

  - source_matchers:
      - alertname = "ClassifierEventsRejected"
    target_matchers:
      - alertname = "ClassifierNoEvents"
    equal: [job]

  - source_matchers:
      - alertname = "ClassifierNoEvents"
    target_matchers:
      - alertname =~ "Classifier(ModelSilent|NoLabels|OnlyDefaultLabels)"
    equal: [job]

  - source_matchers:
      - alertname = "ClassifierModelSilent"
    target_matchers:
      - alertname = "ClassifierNoLabels"
    equal: [job, model]

  - source_matchers:
      - alertname = "ClassifierEventsFromFuture"
    target_matchers:
      - alertname = "ClassifierObjectiveUnevaluable"
      - reason = "no_current_window"
    equal: [job, model]

  - source_matchers:
      - alertname = "ClassifierEventsUnfollowed"
    target_matchers:
      - alertname = "ClassifierObjectiveUnevaluable"
      - reason = "unfollowed_events"
    equal: [job, model]

  - source_matchers:
      - &breach alertname =~ "Classifier((Recall|Precision|RocAuc|PrAuc|IncidentRecall)Low|(FalsePositiveRate|FalseAlarms)High|FlagRateOutOfRange)"
      - field = ""
    target_matchers:
      - field != ""
    equal: [job, alertname, model, class, severity]

  - source_matchers:
      - *breach
    target_matchers:
      - alertname = "ClassifierMetricDrift"
    equal: [job, model]

  - source_matchers:
      - *breach
      - field = ""
    target_matchers:
      - alertname = "ClassifierEstimateMissesObjective"
    equal: [job, model, class, metric]
