# Alertmanager for docker-compose.yml. For one of your own, copy `group_by` and `inhibit_rules`.
# If another label tells your environments apart, add it wherever `job` is.
# Where a target has a label of the monitor's own, such as `model`, Prometheus calls ours `exported_model`.

route:
  receiver: log
  group_by: [job, cluster, namespace, kubernetes_namespace, env, environment, topic, model, exported_model]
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
    equal: &environment [job, cluster, namespace, kubernetes_namespace, env, environment, topic]

  - source_matchers:
      - alertname = "ClassifierEventsRejected"
    target_matchers:
      - alertname = "ClassifierNoEvents"
    equal: *environment

  - source_matchers:
      - alertname = "ClassifierNoEvents"
    target_matchers:
      - alertname =~ "Classifier(ModelSilent|NoLabels|OnlyDefaultLabels)"
    equal: *environment

  - source_matchers:
      - alertname = "ClassifierModelSilent"
    target_matchers:
      - alertname = "ClassifierNoLabels"
    equal: &model [job, cluster, namespace, kubernetes_namespace, env, environment, topic, model, exported_model]

  - source_matchers:
      - alertname = "ClassifierEventsFromFuture"
    target_matchers:
      - alertname = "ClassifierObjectiveUnevaluable"
      - reason = "no_current_window"
    equal: *model

  - source_matchers:
      - alertname = "ClassifierEventsUnfollowed"
    target_matchers:
      - alertname = "ClassifierObjectiveUnevaluable"
      - reason = "unfollowed_events"
    equal: *model

  - source_matchers:
      - &breach alertname =~ "Classifier((Recall|Precision|RocAuc|PrAuc|IncidentRecall)Low|(FalsePositiveRate|FalseAlarms)High|FlagRateOutOfRange)"
      - field = ""
    target_matchers:
      - field != ""
    equal: &alike [job, cluster, namespace, kubernetes_namespace, env, environment, topic, model, exported_model,
                   class, exported_class, alertname, severity]

  # With `fields.version`, a version's alert stands for the whole model's.
  - source_matchers:
      - *breach
      - field = "version"
    target_matchers:
      - field !~ "|version"
    equal: *alike

  - source_matchers:
      - *breach
    target_matchers:
      - alertname = "ClassifierMetricDrift"
    equal: *model

  - source_matchers:
      - *breach
      - field = ""
    target_matchers:
      - alertname = "ClassifierEstimateMissesObjective"
    equal: &objective [job, cluster, namespace, kubernetes_namespace, env, environment, topic, model, exported_model,
                       class, exported_class, metric, exported_metric]

  # A version's warning may be about a former release, while the estimate is about today's.
  - source_matchers:
      - *breach
      - field = "version"
      - severity = "critical"
    target_matchers:
      - alertname = "ClassifierEstimateMissesObjective"
    equal: *objective
