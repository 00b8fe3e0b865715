# Alert rules for classifier-monitor, the same for all settings. docs/runbooks.md explains each alert, and
# docs/deployment.md which monitors are taken for copies. To watch only some targets, replace each job!="".
# Built from tools/rules/source.yml.

groups:
  - name: classifier-models
    rules:
      # When a process last answered, and when it last spoke of the models' present.
      - record: classifier_monitor:answered
        expr: 0 * classifier_monitor_catching_up{job!=""} + time()
      - record: classifier_monitor:current
        expr: |
          classifier_monitor:answered{job!=""}
            and classifier_monitor_catching_up{job!=""} == 0
            and classifier_monitor_last_event_timestamp_seconds{job!=""}

      # A monitor that is gone or behind has the last word only until a copy has a later one.
      - record: classifier_monitor:replaced
        expr: |
          (max_over_time(classifier_monitor:current{job!=""}[15m]) or 0 * max_over_time(classifier_monitor:answered{job!=""}[15m]))
            < ignoring (instance, pod, node, host, hostname, version, pod_name, node_name, kubernetes_pod_name, kubernetes_node, pod_template_hash, controller_revision_hash, statefulset_kubernetes_io_pod_name, apps_kubernetes_io_pod_index, topology_kubernetes_io_zone, app_kubernetes_io_version, helm_sh_chart, container, app_kubernetes_io_component) group_left
              max without (instance, pod, node, host, hostname, version, pod_name, node_name, kubernetes_pod_name, kubernetes_node, pod_template_hash, controller_revision_hash, statefulset_kubernetes_io_pod_name, apps_kubernetes_io_pod_index, topology_kubernetes_io_zone, app_kubernetes_io_version, helm_sh_chart, container, app_kubernetes_io_component) (max_over_time(classifier_monitor:current{job!=""}[15m]))

      # Sets of copies that have no word on the present yet, but one on its way.
      - record: classifier_monitor:awaited
        expr: |
          max without (instance, pod, node, host, hostname, version, pod_name, node_name, kubernetes_pod_name, kubernetes_node, pod_template_hash, controller_revision_hash, statefulset_kubernetes_io_pod_name, apps_kubernetes_io_pod_index, topology_kubernetes_io_zone, app_kubernetes_io_version, helm_sh_chart, container, app_kubernetes_io_component) (
            max_over_time(classifier_monitor_catching_up{job!=""}[10m]) == 1
              unless ignoring (role, exported_role, input_topic, exported_input_topic) (last_over_time(classifier_monitor_info{job!="", role="worker", exported_role=""}[10m]) or last_over_time(classifier_monitor_info{job!="", exported_role="worker"}[10m]))
          )
          unless max without (instance, pod, node, host, hostname, version, pod_name, node_name, kubernetes_pod_name, kubernetes_node, pod_template_hash, controller_revision_hash, statefulset_kubernetes_io_pod_name, apps_kubernetes_io_pod_index, topology_kubernetes_io_zone, app_kubernetes_io_version, helm_sh_chart, container, app_kubernetes_io_component) (classifier_monitor:current{job!=""})

      # The monitor decides what is breached. Looking back keeps a restart from resolving a breach and paging again.
      # While a word is awaited, the rule repeats its own last result, which cannot revive a breach that has ended.
      - record: classifier:objective_value:breached
        expr: |
          (
            last_over_time(classifier_objective_value{job!=""}[10m])
              and last_over_time(classifier_objective_breached{job!=""}[10m]) == 1
            or
            last_over_time(classifier_segment_objective_value{job!=""}[10m])
              and last_over_time(classifier_segment_objective_breached{job!=""}[10m]) == 1
            or
            classifier:objective_value:breached{job!=""}
              and ignoring (instance, pod, node, host, hostname, version, pod_name, node_name, kubernetes_pod_name, kubernetes_node, pod_template_hash, controller_revision_hash, statefulset_kubernetes_io_pod_name, apps_kubernetes_io_pod_index, topology_kubernetes_io_zone, app_kubernetes_io_version, helm_sh_chart, container, app_kubernetes_io_component, model, exported_model, class, exported_class, metric, exported_metric, field, exported_field, segment, exported_segment) classifier_monitor:awaited{job!=""}
          )
          unless ignoring (model, exported_model, class, exported_class, metric, exported_metric, field, exported_field, segment, exported_segment) classifier_monitor:replaced{job!=""}

      # The severity is 2 for critical, 1 for warning and 0 for none.
      - record: classifier:objective_severity:breached
        expr: |
          last_over_time(classifier_objective_severity{job!=""}[10m])
          or
          last_over_time(classifier_segment_objective_severity{job!=""}[10m])
          or
          classifier:objective_severity:breached{job!=""} and classifier:objective_value:breached{job!=""}

      - record: classifier:objective_value:critical
        expr: classifier:objective_value:breached{job!=""} unless classifier:objective_severity:breached{job!=""} < 2

      - record: classifier:objective_value:warning
        expr: classifier:objective_value:breached{job!=""} and classifier:objective_severity:breached{job!=""} == 1

      - alert: ClassifierRecallLow
        expr: avg without (instance, pod, node, host, hostname, version, pod_name, node_name, kubernetes_pod_name, kubernetes_node, pod_template_hash, controller_revision_hash, statefulset_kubernetes_io_pod_name, apps_kubernetes_io_pod_index, topology_kubernetes_io_zone, app_kubernetes_io_version, helm_sh_chart, container, app_kubernetes_io_component) ((classifier:objective_value:warning{job!="", metric="recall", exported_metric=""} or classifier:objective_value:warning{job!="", exported_metric="recall"}))
        labels: {severity: warning}
        annotations: &recall
          summary: A model misses more than its objective allows.
          runbook: docs/runbooks.md#classifierrecalllow
          # %q quotes any label value as PromQL reads it.
          description: &breach |-
            {{- $own := "" }}{{ range $name, $text := $labels }}{{ $own = printf "%s%s=%q," $own $name $text }}{{ end }}
            {{- $series := "classifier_objective" }}
            {{- /* A whole model's breach may have a `field` too, from its target. */}}
            {{- $whole := query (printf "last_over_time(up{job=%q,field=%q}[15m])" $labels.job (or $labels.exported_field $labels.field)) }}
            {{- $part := and (or $labels.exported_field $labels.field) (not $whole) }}
            {{- if $part }}{{ $series = "classifier_segment_objective" }}{{ end }}
            {{- /* The bound of a monitor that has not reached the breach yet does not go with the held value. */}}
            {{- $sees := printf "and last_over_time(%s_breached{%s}[10m]) == 1" $series $own }}
            {{- $figure := "avg(last_over_time(%s%s{%s}[10m]) and classifier:objective_value:breached %s)" -}}
            Model {{ printf "%q" (or $labels.exported_model $labels.model) }}, class {{ printf "%q" (or $labels.exported_class $labels.class) }}
            {{- if $part }}, {{ (or $labels.exported_field $labels.field) }} {{ printf "%q" (or $labels.exported_segment $labels.segment) }}{{ end -}}
            : {{ (or $labels.exported_metric $labels.metric) }} is {{ printf "%.4g" $value }}
            {{- range query (printf $figure $series "_bound" $own $sees) }}, and {{ printf "%.4g" .Value }} at best
            {{- end }}
            {{- range query (printf $figure $series "" $own "") }}; the objective is {{ printf "%.4g" .Value }}{{ end }}.
      - alert: ClassifierRecallLow
        expr: avg without (instance, pod, node, host, hostname, version, pod_name, node_name, kubernetes_pod_name, kubernetes_node, pod_template_hash, controller_revision_hash, statefulset_kubernetes_io_pod_name, apps_kubernetes_io_pod_index, topology_kubernetes_io_zone, app_kubernetes_io_version, helm_sh_chart, container, app_kubernetes_io_component) ((classifier:objective_value:critical{job!="", metric="recall", exported_metric=""} or classifier:objective_value:critical{job!="", exported_metric="recall"}))
        labels: {severity: critical}
        annotations: *recall

      - alert: ClassifierFalsePositiveRateHigh
        expr: avg without (instance, pod, node, host, hostname, version, pod_name, node_name, kubernetes_pod_name, kubernetes_node, pod_template_hash, controller_revision_hash, statefulset_kubernetes_io_pod_name, apps_kubernetes_io_pod_index, topology_kubernetes_io_zone, app_kubernetes_io_version, helm_sh_chart, container, app_kubernetes_io_component) ((classifier:objective_value:warning{job!="", metric="false_positive_rate", exported_metric=""} or classifier:objective_value:warning{job!="", exported_metric="false_positive_rate"}))
        labels: {severity: warning}
        annotations: &false_positive_rate
          summary: A model flags more events wrongly than its objective allows.
          runbook: docs/runbooks.md#classifierfalsepositiveratehigh
          description: *breach
      - alert: ClassifierFalsePositiveRateHigh
        expr: avg without (instance, pod, node, host, hostname, version, pod_name, node_name, kubernetes_pod_name, kubernetes_node, pod_template_hash, controller_revision_hash, statefulset_kubernetes_io_pod_name, apps_kubernetes_io_pod_index, topology_kubernetes_io_zone, app_kubernetes_io_version, helm_sh_chart, container, app_kubernetes_io_component) ((classifier:objective_value:critical{job!="", metric="false_positive_rate", exported_metric=""} or classifier:objective_value:critical{job!="", exported_metric="false_positive_rate"}))
        labels: {severity: critical}
        annotations: *false_positive_rate

      - alert: ClassifierPrecisionLow
        expr: avg without (instance, pod, node, host, hostname, version, pod_name, node_name, kubernetes_pod_name, kubernetes_node, pod_template_hash, controller_revision_hash, statefulset_kubernetes_io_pod_name, apps_kubernetes_io_pod_index, topology_kubernetes_io_zone, app_kubernetes_io_version, helm_sh_chart, container, app_kubernetes_io_component) ((classifier:objective_value:warning{job!="", metric="precision", exported_metric=""} or classifier:objective_value:warning{job!="", exported_metric="precision"}))
        labels: {severity: warning}
        annotations: &precision
          summary: Fewer of a model's flags are right than its objective demands.
          runbook: docs/runbooks.md#classifierprecisionlow
          description: *breach
      - alert: ClassifierPrecisionLow
        expr: avg without (instance, pod, node, host, hostname, version, pod_name, node_name, kubernetes_pod_name, kubernetes_node, pod_template_hash, controller_revision_hash, statefulset_kubernetes_io_pod_name, apps_kubernetes_io_pod_index, topology_kubernetes_io_zone, app_kubernetes_io_version, helm_sh_chart, container, app_kubernetes_io_component) ((classifier:objective_value:critical{job!="", metric="precision", exported_metric=""} or classifier:objective_value:critical{job!="", exported_metric="precision"}))
        labels: {severity: critical}
        annotations: *precision

      - alert: ClassifierFlagRateOutOfRange
        expr: avg without (instance, pod, node, host, hostname, version, pod_name, node_name, kubernetes_pod_name, kubernetes_node, pod_template_hash, controller_revision_hash, statefulset_kubernetes_io_pod_name, apps_kubernetes_io_pod_index, topology_kubernetes_io_zone, app_kubernetes_io_version, helm_sh_chart, container, app_kubernetes_io_component) ((classifier:objective_value:warning{job!="", metric="flag_rate", exported_metric=""} or classifier:objective_value:warning{job!="", exported_metric="flag_rate"}))
        labels: {severity: warning}
        annotations: &flag_rate
          summary: A model flags more or less often than its objective allows.
          runbook: docs/runbooks.md#classifierflagrateoutofrange
          description: *breach
      - alert: ClassifierFlagRateOutOfRange
        expr: avg without (instance, pod, node, host, hostname, version, pod_name, node_name, kubernetes_pod_name, kubernetes_node, pod_template_hash, controller_revision_hash, statefulset_kubernetes_io_pod_name, apps_kubernetes_io_pod_index, topology_kubernetes_io_zone, app_kubernetes_io_version, helm_sh_chart, container, app_kubernetes_io_component) ((classifier:objective_value:critical{job!="", metric="flag_rate", exported_metric=""} or classifier:objective_value:critical{job!="", exported_metric="flag_rate"}))
        labels: {severity: critical}
        annotations: *flag_rate

      - alert: ClassifierRocAucLow
        expr: avg without (instance, pod, node, host, hostname, version, pod_name, node_name, kubernetes_pod_name, kubernetes_node, pod_template_hash, controller_revision_hash, statefulset_kubernetes_io_pod_name, apps_kubernetes_io_pod_index, topology_kubernetes_io_zone, app_kubernetes_io_version, helm_sh_chart, container, app_kubernetes_io_component) ((classifier:objective_value:warning{job!="", metric="roc_auc", exported_metric=""} or classifier:objective_value:warning{job!="", exported_metric="roc_auc"}))
        labels: {severity: warning}
        annotations: &roc_auc
          summary: A model's ROC AUC is below its objective.
          runbook: docs/runbooks.md#classifierrocauclow
          description: *breach
      - alert: ClassifierRocAucLow
        expr: avg without (instance, pod, node, host, hostname, version, pod_name, node_name, kubernetes_pod_name, kubernetes_node, pod_template_hash, controller_revision_hash, statefulset_kubernetes_io_pod_name, apps_kubernetes_io_pod_index, topology_kubernetes_io_zone, app_kubernetes_io_version, helm_sh_chart, container, app_kubernetes_io_component) ((classifier:objective_value:critical{job!="", metric="roc_auc", exported_metric=""} or classifier:objective_value:critical{job!="", exported_metric="roc_auc"}))
        labels: {severity: critical}
        annotations: *roc_auc

      - alert: ClassifierPrAucLow
        expr: avg without (instance, pod, node, host, hostname, version, pod_name, node_name, kubernetes_pod_name, kubernetes_node, pod_template_hash, controller_revision_hash, statefulset_kubernetes_io_pod_name, apps_kubernetes_io_pod_index, topology_kubernetes_io_zone, app_kubernetes_io_version, helm_sh_chart, container, app_kubernetes_io_component) ((classifier:objective_value:warning{job!="", metric="pr_auc", exported_metric=""} or classifier:objective_value:warning{job!="", exported_metric="pr_auc"}))
        labels: {severity: warning}
        annotations: &pr_auc
          summary: A model's PR AUC is below its objective.
          runbook: docs/runbooks.md#classifierprauclow
          description: *breach
      - alert: ClassifierPrAucLow
        expr: avg without (instance, pod, node, host, hostname, version, pod_name, node_name, kubernetes_pod_name, kubernetes_node, pod_template_hash, controller_revision_hash, statefulset_kubernetes_io_pod_name, apps_kubernetes_io_pod_index, topology_kubernetes_io_zone, app_kubernetes_io_version, helm_sh_chart, container, app_kubernetes_io_component) ((classifier:objective_value:critical{job!="", metric="pr_auc", exported_metric=""} or classifier:objective_value:critical{job!="", exported_metric="pr_auc"}))
        labels: {severity: critical}
        annotations: *pr_auc

      - alert: ClassifierIncidentRecallLow
        expr: avg without (instance, pod, node, host, hostname, version, pod_name, node_name, kubernetes_pod_name, kubernetes_node, pod_template_hash, controller_revision_hash, statefulset_kubernetes_io_pod_name, apps_kubernetes_io_pod_index, topology_kubernetes_io_zone, app_kubernetes_io_version, helm_sh_chart, container, app_kubernetes_io_component) ((classifier:objective_value:warning{job!="", metric="incident_recall", exported_metric=""} or classifier:objective_value:warning{job!="", exported_metric="incident_recall"}))
        labels: {severity: warning}
        annotations: &incident_recall
          summary: A detector misses more incidents than its objective allows.
          runbook: docs/runbooks.md#classifierincidentrecalllow
          description: *breach
      - alert: ClassifierIncidentRecallLow
        expr: avg without (instance, pod, node, host, hostname, version, pod_name, node_name, kubernetes_pod_name, kubernetes_node, pod_template_hash, controller_revision_hash, statefulset_kubernetes_io_pod_name, apps_kubernetes_io_pod_index, topology_kubernetes_io_zone, app_kubernetes_io_version, helm_sh_chart, container, app_kubernetes_io_component) ((classifier:objective_value:critical{job!="", metric="incident_recall", exported_metric=""} or classifier:objective_value:critical{job!="", exported_metric="incident_recall"}))
        labels: {severity: critical}
        annotations: *incident_recall

      - alert: ClassifierFalseAlarmsHigh
        expr: avg without (instance, pod, node, host, hostname, version, pod_name, node_name, kubernetes_pod_name, kubernetes_node, pod_template_hash, controller_revision_hash, statefulset_kubernetes_io_pod_name, apps_kubernetes_io_pod_index, topology_kubernetes_io_zone, app_kubernetes_io_version, helm_sh_chart, container, app_kubernetes_io_component) ((classifier:objective_value:warning{job!="", metric="false_alarms_per_day", exported_metric=""} or classifier:objective_value:warning{job!="", exported_metric="false_alarms_per_day"}))
        labels: {severity: warning}
        annotations: &false_alarms_per_day
          summary: A detector raises more false alarms a day than its objective allows.
          runbook: docs/runbooks.md#classifierfalsealarmshigh
          description: *breach
      - alert: ClassifierFalseAlarmsHigh
        expr: avg without (instance, pod, node, host, hostname, version, pod_name, node_name, kubernetes_pod_name, kubernetes_node, pod_template_hash, controller_revision_hash, statefulset_kubernetes_io_pod_name, apps_kubernetes_io_pod_index, topology_kubernetes_io_zone, app_kubernetes_io_version, helm_sh_chart, container, app_kubernetes_io_component) ((classifier:objective_value:critical{job!="", metric="false_alarms_per_day", exported_metric=""} or classifier:objective_value:critical{job!="", exported_metric="false_alarms_per_day"}))
        labels: {severity: critical}
        annotations: *false_alarms_per_day

      # It follows the last reading that spoke of the present, so a restart or a short backlog changes nothing.
      # `for` gives a breach with the same cause the time to mute it.
      - alert: ClassifierMetricDrift
        expr: |
          max without (instance, pod, node, host, hostname, version, pod_name, node_name, kubernetes_pod_name, kubernetes_node, pod_template_hash, controller_revision_hash, statefulset_kubernetes_io_pod_name, apps_kubernetes_io_pod_index, topology_kubernetes_io_zone, app_kubernetes_io_version, helm_sh_chart, container, app_kubernetes_io_component) (
            last_over_time(
              (classifier_drift{job!=""} unless ignoring (model, exported_model, class, exported_class, metric, exported_metric) classifier_monitor_catching_up{job!=""} == 1)[10m:10s]
            )
            unless ignoring (model, exported_model, class, exported_class, metric, exported_metric) classifier_monitor:replaced{job!=""}
          ) == 1
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: A model's behaviour has changed.
          runbook: docs/runbooks.md#classifiermetricdrift
          description: |-
            {{- $own := "" }}{{ range $name, $text := $labels }}{{ $own = printf "%s%s=%q," $own $name $text }}{{ end }}
            {{- $figure := "avg(last_over_time(%s{%s}[10m]) and max_over_time(classifier_drift[10m]) == 1)" }}
            {{- /* A change of no class may have a `class` too, from its target. */}}
            {{- $classless := query (printf "last_over_time(up{job=%q,class=%q}[15m])" $labels.job (or $labels.exported_class $labels.class)) -}}
            Model {{ printf "%q" (or $labels.exported_model $labels.model) }}
            {{- if and (or $labels.exported_class $labels.class) (not $classless) }}, class {{ printf "%q" (or $labels.exported_class $labels.class) }}{{ end -}}
            : {{ if eq (or $labels.exported_metric $labels.metric) "score_distribution" }}the scores have shifted
            {{- range query (printf $figure "classifier_drift_size" $own) }} by a distance of {{ printf "%.3g" .Value }}
            {{- end }}, and their median{{ else }}{{ (or $labels.exported_metric $labels.metric) }}{{ end }} went
            {{- range query (printf $figure "classifier_drift_before" $own) }} from {{ printf "%.4g" .Value }}{{ end }}
            {{- range query (printf $figure "classifier_drift_after" $own) }} to {{ printf "%.4g" .Value }}{{ end }}
            {{- range query (printf "topk(1, classifier_drift_version{%s})" $own) }} with version
            {{- printf " %q" (or .Labels.exported_version .Labels.version) }}{{ end }}.

      # The monitor neither begins nor ends this while it catches up. `for` gives a breach the time to mute it.
      - alert: ClassifierEstimateMissesObjective
        expr: |
          avg without (instance, pod, node, host, hostname, version, pod_name, node_name, kubernetes_pod_name, kubernetes_node, pod_template_hash, controller_revision_hash, statefulset_kubernetes_io_pod_name, apps_kubernetes_io_pod_index, topology_kubernetes_io_zone, app_kubernetes_io_version, helm_sh_chart, container, app_kubernetes_io_component) (
            last_over_time(classifier_objective_estimate{job!=""}[10m])
              and last_over_time(classifier_objective_estimate_missed{job!=""}[10m]) == 1
              unless ignoring (model, exported_model, class, exported_class, metric, exported_metric) classifier_monitor:replaced{job!=""}
          )
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: Judging by its scores, a model will miss its objective once the labels come.
          runbook: docs/runbooks.md#classifierestimatemissesobjective
          description: |-
            {{- $own := "" }}{{ range $name, $text := $labels }}{{ $own = printf "%s%s=%q," $own $name $text }}{{ end -}}
            Model {{ printf "%q" (or $labels.exported_model $labels.model) }}, class {{ printf "%q" (or $labels.exported_class $labels.class) -}}
            : {{ (or $labels.exported_metric $labels.metric) }} is estimated at {{ printf "%.4g" $value }}
            {{- range query (printf "avg(last_over_time(classifier_objective{%s}[10m]))" $own) -}}
            ; the objective is {{ printf "%.4g" .Value }}{{ end }}. This is not a measurement.

      - alert: ClassifierScoresWorseThanChance
        expr: |
          min without (instance, pod, node, host, hostname, version, pod_name, node_name, kubernetes_pod_name, kubernetes_node, pod_template_hash, controller_revision_hash, statefulset_kubernetes_io_pod_name, apps_kubernetes_io_pod_index, topology_kubernetes_io_zone, app_kubernetes_io_version, helm_sh_chart, container, app_kubernetes_io_component, window, exported_window) (
            classifier_roc_auc_upper{job!=""} < 0.5
              and ignoring (class, exported_class) classifier_window_current{job!=""} == 1
              unless ignoring (model, exported_model, window, exported_window, class, exported_class) classifier_monitor_catching_up{job!=""} == 1
          )
        for: 5m
        keep_firing_for: 5m
        labels: {severity: warning}
        annotations:
          summary: A model's scores rank the classes the wrong way round.
          runbook: docs/runbooks.md#classifierscoresworsethanchance
          description: >-
            Model {{ printf "%q" (or $labels.exported_model $labels.model) }}, class {{ printf "%q" (or $labels.exported_class $labels.class) }}: ROC AUC is
            {{ printf "%.3g" $value }} at best, where chance gives 0.5. The score's direction or the classes are
            probably inverted: check `score_direction`, `positive` and `label_map`.

      - alert: ClassifierObjectiveUnevaluable
        expr: |
          max without (instance, pod, node, host, hostname, version, pod_name, node_name, kubernetes_pod_name, kubernetes_node, pod_template_hash, controller_revision_hash, statefulset_kubernetes_io_pod_name, apps_kubernetes_io_pod_index, topology_kubernetes_io_zone, app_kubernetes_io_version, helm_sh_chart, container, app_kubernetes_io_component) (
            count without (class, exported_class, metric, exported_metric, field, exported_field, segment, exported_segment) (
              (classifier_objective_unevaluable{job!=""} == 1 or classifier_segment_objective_unevaluable{job!=""} == 1)
                unless ignoring (model, exported_model, class, exported_class, metric, exported_metric, field, exported_field, segment, exported_segment, reason, exported_reason) classifier_monitor_catching_up{job!=""} == 1
            )
          )
        for: 5m
        keep_firing_for: 5m
        labels: {severity: warning}
        annotations:
          summary: An objective cannot be evaluated, so it cannot page.
          runbook: docs/runbooks.md#classifierobjectiveunevaluable
          description: >-
            Model {{ printf "%q" (or $labels.exported_model $labels.model) }}: {{ $value }} of its objectives cannot be evaluated
            ({{ (or $labels.exported_reason $labels.reason) }}). The monitor's page and log name the setting that mends it.

  - name: classifier-monitors
    rules:
      - record: classifier_monitor:serving
        expr: |
          classifier_monitor_start_timestamp_seconds{job!=""}
            unless ignoring (role, exported_role, input_topic, exported_input_topic) (classifier_monitor_info{job!="", role="worker", exported_role=""} or classifier_monitor_info{job!="", exported_role="worker"})

      # A target is known by the series that it once gave, and stays known for as long as it stays down.
      # One that has never been up can only be known by its job's name.
      - record: classifier_monitor:down
        expr: |
          (
            up{job!=""} == 0 and on (job, cluster, namespace, kubernetes_namespace, env, environment, topic, instance) (
              last_over_time(classifier_monitor_start_timestamp_seconds{job!=""}[1d])
                or last_over_time(classifier_monitor:down{job!=""}[1h])
            )
            or up{job!="", job=~"classifier-monitor(/.+)?"} == 0
          )
          unless on (job, cluster, namespace, kubernetes_namespace, env, environment, topic, instance, pod) (last_over_time(classifier_monitor_info{job!="", role="worker", exported_role=""}[1d]) or last_over_time(classifier_monitor_info{job!="", exported_role="worker"}[1d]))

      # The sum loses a target's own `topic`, so the labels are taken from the other side.
      - record: classifier_monitor:lag_events:sum
        expr: |
          0 * classifier_monitor:serving{job!=""}
            + ignoring (topic, exported_topic, partition, exported_partition) group_left sum without (topic, exported_topic, partition, exported_partition) (classifier_monitor_lag_events{job!=""})

      # Each set of copies that has a target, and how many sets an environment has.
      - record: classifier_monitor:listed
        expr: count without (instance, pod, node, host, hostname, version, pod_name, node_name, kubernetes_pod_name, kubernetes_node, pod_template_hash, controller_revision_hash, statefulset_kubernetes_io_pod_name, apps_kubernetes_io_pod_index, topology_kubernetes_io_zone, app_kubernetes_io_version, helm_sh_chart, container, app_kubernetes_io_component) (classifier_monitor:serving{job!=""} or classifier_monitor:down{job!=""})
      - record: classifier_monitor:sets
        expr: count by (job, cluster, namespace, kubernetes_namespace, env, environment, topic) (classifier_monitor:listed{job!=""})

      # For each set that answers, how many its environment usually has. The median leaves out restarts and roll-outs.
      - record: classifier_monitor:sets:usual
        expr: |
          0 * count without (instance, pod, node, host, hostname, version, pod_name, node_name, kubernetes_pod_name, kubernetes_node, pod_template_hash, controller_revision_hash, statefulset_kubernetes_io_pod_name, apps_kubernetes_io_pod_index, topology_kubernetes_io_zone, app_kubernetes_io_version, helm_sh_chart, container, app_kubernetes_io_component) (classifier_monitor:serving{job!=""})
            + on (job, cluster, namespace, kubernetes_namespace, env, environment, topic) group_left quantile_over_time(0.5, classifier_monitor:sets{job!=""}[30m])

      - alert: ClassifierMonitorDown
        expr: |
          count without (instance, pod, node, host, hostname, version, pod_name, node_name, kubernetes_pod_name, kubernetes_node, pod_template_hash, controller_revision_hash, statefulset_kubernetes_io_pod_name, apps_kubernetes_io_pod_index, topology_kubernetes_io_zone, app_kubernetes_io_version, helm_sh_chart, container, app_kubernetes_io_component) (classifier_monitor:down{job!=""})
            unless count without (instance, pod, node, host, hostname, version, pod_name, node_name, kubernetes_pod_name, kubernetes_node, pod_template_hash, controller_revision_hash, statefulset_kubernetes_io_pod_name, apps_kubernetes_io_pod_index, topology_kubernetes_io_zone, app_kubernetes_io_version, helm_sh_chart, container, app_kubernetes_io_component) (classifier_monitor:serving{job!=""})
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: No monitor answers, so the models are unwatched.
          runbook: docs/runbooks.md#classifiermonitordown
          description: >-
            No monitor of job {{ printf "%q" $labels.job }} answers ({{ $value }} tried). A monitor also refuses
            scrapes when its ingestion hangs.

      # One of several sets, whose going raised the alert: a later newcomer need not be its successor.
      - record: classifier_monitor:lost
        expr: |
          last_over_time(classifier_monitor:sets:usual{job!=""}[1d]) > 1
            and (
              last_over_time(classifier_monitor:listed{job!=""}[15m])
                and ignoring (alertname, alertstate, severity)
                  ALERTS{job!="", alertname="ClassifierMonitorAbsent", alertstate="firing"}
              or classifier_monitor:lost{job!=""}
            )
            unless classifier_monitor:listed{job!=""}

      # A release may change any of a target's labels, so a set is not missed if another has taken its place.
      - alert: ClassifierMonitorAbsent
        expr: |
          last_over_time(classifier_monitor:sets:usual{job!=""}[1d])
            unless classifier_monitor:listed{job!=""}
            unless (
              last_over_time(classifier_monitor:sets:usual{job!=""}[1d]) <= on (job, cluster, namespace, kubernetes_namespace, env, environment, topic) group_left classifier_monitor:sets{job!=""}
                unless classifier_monitor:lost{job!=""}
            )
          or on ()
          absent(classifier_monitor:listed{job!=""})
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Prometheus has no monitor to scrape, so the models are unwatched.
          runbook: docs/runbooks.md#classifiermonitorabsent
          description: >-
            For 5 minutes or more, no target{{ with $labels.job }} of job {{ printf "%q" . }}{{ end }} has been a
            monitor.

      - alert: ClassifierMonitorDisconnected
        expr: max without (instance, pod, node, host, hostname, version, pod_name, node_name, kubernetes_pod_name, kubernetes_node, pod_template_hash, controller_revision_hash, statefulset_kubernetes_io_pod_name, apps_kubernetes_io_pod_index, topology_kubernetes_io_zone, app_kubernetes_io_version, helm_sh_chart, container, app_kubernetes_io_component) (classifier_monitor_connected{job!=""} and classifier_monitor:serving{job!=""}) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No monitor can read its input, so the models are unwatched.
          runbook: docs/runbooks.md#classifiermonitordisconnected
          description: >-
            For 2 minutes or more, no monitor of job {{ printf "%q" $labels.job }} could read its input.
            Its /readyz says why.

      - alert: ClassifierInstanceUnavailable
        expr: |
          (
            classifier_monitor:down{job!=""}
              or classifier_monitor_connected{job!=""} == 0
              or up{job!=""} == 0 and on (job, cluster, namespace, kubernetes_namespace, env, environment, topic, instance, pod) (last_over_time(classifier_monitor_info{job!="", role="worker", exported_role=""}[1d]) or last_over_time(classifier_monitor_info{job!="", exported_role="worker"}[1d]))
          )
          unless ignoring (instance, pod, node, host, hostname, version, pod_name, node_name, kubernetes_pod_name, kubernetes_node, pod_template_hash, controller_revision_hash, statefulset_kubernetes_io_pod_name, apps_kubernetes_io_pod_index, topology_kubernetes_io_zone, app_kubernetes_io_version, helm_sh_chart, container, app_kubernetes_io_component, alertname, alertstate, severity)
            ALERTS{job!="", alertname=~"ClassifierMonitorDown|ClassifierMonitorDisconnected"}
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A worker, or one of several monitors, is down or disconnected.
          runbook: docs/runbooks.md#classifierinstanceunavailable
          description: "{{ $labels.instance }} has been down or unable to read its input for 5 minutes or more."

      # A process that keeps crashing may never be down, disconnected or behind for long enough to alert.
      - alert: ClassifierInstanceRestarting
        expr: changes(classifier_monitor_start_timestamp_seconds{job!=""}[15m]) >= 4
        labels: {severity: warning}
        annotations:
          summary: A monitor or worker keeps restarting.
          runbook: docs/runbooks.md#classifierinstancerestarting
          description: "{{ $labels.instance }} has restarted at least {{ $value }} times in 15 minutes."

      - alert: ClassifierNoWorkers
        expr: |
          max without (instance, pod, node, host, hostname, version, pod_name, node_name, kubernetes_pod_name, kubernetes_node, pod_template_hash, controller_revision_hash, statefulset_kubernetes_io_pod_name, apps_kubernetes_io_pod_index, topology_kubernetes_io_zone, app_kubernetes_io_version, helm_sh_chart, container, app_kubernetes_io_component) (classifier_monitor_workers{job!=""} unless classifier_monitor_catching_up{job!=""} == 1) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No worker is writing summaries, so the models are unwatched.
          runbook: docs/runbooks.md#classifiernoworkers
          description: >-
            For 2 minutes or more, job {{ printf "%q" $labels.job }} has heard from no worker.
            {{- $own := "" }}{{ range $name, $text := $labels }}{{ $own = printf "%s%s=%q," $own $name $text }}{{ end }}
            {{- range query (printf "max(classifier_monitor:lag_events:sum{%s})" $own) }}
            {{ printf "%.0f" .Value }} events are waiting.{{ end }}

      # A lag is large if it hides the present, or is over both 10,000 events and a minute's reading.
      - alert: ClassifierConsumerLagHigh
        expr: |
          max without (instance, pod, node, host, hostname, version, pod_name, node_name, kubernetes_pod_name, kubernetes_node, pod_template_hash, controller_revision_hash, statefulset_kubernetes_io_pod_name, apps_kubernetes_io_pod_index, topology_kubernetes_io_zone, app_kubernetes_io_version, helm_sh_chart, container, app_kubernetes_io_component) (
            (
              classifier_monitor:lag_events:sum{job!=""} > 0 and classifier_monitor_catching_up{job!=""} == 1
              or
              classifier_monitor:lag_events:sum{job!=""} > 10000 > 60 * rate(classifier_monitor_events_total{job!=""}[5m])
            )
            >= classifier_monitor:lag_events:sum{job!=""} offset 5m
            and classifier_monitor_connected{job!=""} == 1
          )
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A monitor is behind its input, and not gaining on it.
          runbook: docs/runbooks.md#classifierconsumerlaghigh
          description: '{{ printf "%.0f" $value }} events are unread, and their number has not fallen for 10 minutes.'

      - alert: ClassifierMonitorBehind
        expr: |
          min without (instance, pod, node, host, hostname, version, pod_name, node_name, kubernetes_pod_name, kubernetes_node, pod_template_hash, controller_revision_hash, statefulset_kubernetes_io_pod_name, apps_kubernetes_io_pod_index, topology_kubernetes_io_zone, app_kubernetes_io_version, helm_sh_chart, container, app_kubernetes_io_component) (
            classifier_monitor_catching_up{job!=""}
              and classifier_monitor:serving{job!=""}
              and max_over_time(classifier_monitor_connected{job!=""}[2m]) == 1
          ) == 1
        for: 1h
        labels: {severity: critical}
        annotations:
          summary: A backlog has hidden the present for an hour, so the models are unwatched.
          runbook: docs/runbooks.md#classifiermonitorbehind
          description: >-
            Every monitor of job {{ printf "%q" $labels.job }} has been catching up for an hour or more.
            {{- $own := "" }}{{ range $name, $text := $labels }}{{ $own = printf "%s%s=%q," $own $name $text }}{{ end }}
            {{- range query (printf "min(classifier_monitor:lag_events:sum{%s})" $own) }}
            {{ printf "%.0f" .Value }} events are unread.{{ end }}

      - alert: ClassifierCheckpointFailing
        expr: max without () (classifier_monitor_checkpoint_failing{job!=""}) == 1
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: A monitor cannot save its state.
          runbook: docs/runbooks.md#classifiercheckpointfailing
          description: >-
            {{ $labels.instance }} cannot write checkpoints; its disk may be full.
            {{- $own := "" }}{{ range $name, $text := $labels }}{{ $own = printf "%s%s=%q," $own $name $text }}{{ end }}
            {{- range query (printf "time() - classifier_monitor_last_checkpoint_timestamp_seconds{%s}" $own) }}
            The last one is {{ humanizeDuration .Value }} old.{{ end }}

      - alert: ClassifierTopicsShareJob
        expr: count without (input_topic, exported_input_topic) (count without (instance, pod, node, host, hostname, version, pod_name, node_name, kubernetes_pod_name, kubernetes_node, pod_template_hash, controller_revision_hash, statefulset_kubernetes_io_pod_name, apps_kubernetes_io_pod_index, topology_kubernetes_io_zone, app_kubernetes_io_version, helm_sh_chart, container, app_kubernetes_io_component, role, exported_role) (classifier_monitor_info{job!=""})) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Monitors of different topics are taken for copies, so one can hide another's trouble.
          runbook: docs/runbooks.md#classifiertopicssharejob
          description: >-
            Job {{ printf "%q" $labels.job }} scrapes monitors of {{ $value }} topics under the same labels.
            Give each topic a job of its own.

  - name: classifier-input
    rules:
      - record: classifier_monitor:counted
        expr: classifier_monitor_events_total{job!=""}
        labels: {kind: accepted}
      - record: classifier_monitor:counted
        expr: classifier_monitor_rejected_total{job!=""}
        labels: {kind: rejected}
      - record: classifier_monitor:counted
        expr: classifier_monitor_rejected_in_batches_total{job!=""}
        labels: {kind: rejected, reason: batch}
      - record: classifier_monitor:counted
        expr: classifier_monitor_future_events_total{job!=""}
        labels: {kind: future}
      - record: classifier_monitor:counted
        expr: classifier_monitor_missed_events_total{job!=""}
        labels: {kind: missed}
      - record: classifier_monitor:counted
        expr: classifier_monitor_topic_resets_total{job!=""}
        labels: {kind: reset}
      - record: classifier_monitor:counted
        expr: classifier_monitor_unreadable_events_total{job!=""}
        labels: {kind: unreadable}
      - record: classifier_monitor:counted
        expr: classifier_monitor_unreadable_values_total{job!=""}
        labels: {kind: value}
      - record: classifier_monitor:counted
        expr: classifier_monitor_unfollowed_events_total{job!=""}
        labels: {kind: unfollowed}

      # increase() misses what was counted before the first scrape, so a young process or series counts in full.
      - record: classifier_monitor:counted:increase15m
        expr: |
          classifier_monitor:counted{job!=""}
            and ignoring (kind, exported_kind, model, exported_model, topic, exported_topic, reason, exported_reason, field, exported_field) time() - classifier_monitor_start_timestamp_seconds{job!=""} < 15 * 60
          or
          classifier_monitor:counted{job!=""} unless last_over_time(classifier_monitor:counted{job!=""}[10m] offset 15m)
          or
          round(increase(classifier_monitor:counted{job!=""}[15m]))

      - alert: ClassifierNoEvents
        expr: |
          time() - max without (instance, pod, node, host, hostname, version, pod_name, node_name, kubernetes_pod_name, kubernetes_node, pod_template_hash, controller_revision_hash, statefulset_kubernetes_io_pod_name, apps_kubernetes_io_pod_index, topology_kubernetes_io_zone, app_kubernetes_io_version, helm_sh_chart, container, app_kubernetes_io_component) (
            (classifier_monitor_last_event_timestamp_seconds{job!=""} or classifier_monitor_counting_since_timestamp_seconds{job!=""})
              unless ignoring (role, exported_role, input_topic, exported_input_topic) (classifier_monitor_info{job!="", role="worker", exported_role=""} or classifier_monitor_info{job!="", exported_role="worker"})
              unless classifier_monitor_catching_up{job!=""} == 1
          ) > 15 * 60
        for: 2m
        keep_firing_for: 2m
        labels: {severity: warning}
        annotations:
          summary: No events are arriving.
          runbook: docs/runbooks.md#classifiernoevents
          description: Job {{ printf "%q" $labels.job }} has accepted no event for {{ humanizeDuration $value }}.

      # Measured against the newest event of any model, so that a silent topic is one alert and not one per model.
      - alert: ClassifierModelSilent
        expr: |
          min without (instance, pod, node, host, hostname, version, pod_name, node_name, kubernetes_pod_name, kubernetes_node, pod_template_hash, controller_revision_hash, statefulset_kubernetes_io_pod_name, apps_kubernetes_io_pod_index, topology_kubernetes_io_zone, app_kubernetes_io_version, helm_sh_chart, container, app_kubernetes_io_component) (
            classifier_monitor_last_event_timestamp_seconds{job!=""}
              - ignoring (model, exported_model) group_right classifier_monitor_model_last_event_timestamp_seconds{job!=""}
              unless ignoring (model, exported_model) classifier_monitor_catching_up{job!=""} == 1
          ) > 15 * 60
        for: 2m
        keep_firing_for: 2m
        labels: {severity: warning}
        annotations:
          summary: One model sends no events, while others do.
          runbook: docs/runbooks.md#classifiermodelsilent
          description: >-
            Model {{ printf "%q" (or $labels.exported_model $labels.model) }} has sent nothing for {{ humanizeDuration $value }}, while other
            models went on.

      - record: classifier_monitor:unlabelled_seconds
        expr: |
          classifier_monitor_model_last_event_timestamp_seconds{job!=""} - classifier_monitor_model_last_label_timestamp_seconds{job!=""}
            unless ignoring (model, exported_model) classifier_monitor_catching_up{job!=""} == 1

      # Labels that come in the events get an hour. Joined ones get three days, and the very first `labels.max_age`.
      - alert: ClassifierNoLabels
        expr: |
          min without (instance, pod, node, host, hostname, version, pod_name, node_name, kubernetes_pod_name, kubernetes_node, pod_template_hash, controller_revision_hash, statefulset_kubernetes_io_pod_name, apps_kubernetes_io_pod_index, topology_kubernetes_io_zone, app_kubernetes_io_version, helm_sh_chart, container, app_kubernetes_io_component) (
            classifier_monitor:unlabelled_seconds{job!=""} > 3600
              unless ignoring (model, exported_model) classifier_monitor_join_pending{job!=""}
            or
            classifier_monitor:unlabelled_seconds{job!=""} > 3 * 86400
              and ignoring (window, exported_window) (classifier_labelled_events{job!="", window="all", exported_window=""} or classifier_labelled_events{job!="", exported_window="all"}) > 0
            or
            classifier_monitor:unlabelled_seconds{job!=""} > ignoring (model, exported_model) group_left classifier_monitor_join_max_age_seconds{job!=""}
              > 3600
          )
        for: 5m
        keep_firing_for: 2m
        labels: {severity: warning}
        annotations:
          summary: A model's events arrive without labels, so its objectives cannot page.
          runbook: docs/runbooks.md#classifiernolabels
          description: >-
            Model {{ printf "%q" (or $labels.exported_model $labels.model) }} has sent events for {{ humanizeDuration $value }} since one was
            last labelled.

      - alert: ClassifierOnlyDefaultLabels
        expr: |
          max without (instance, pod, node, host, hostname, version, pod_name, node_name, kubernetes_pod_name, kubernetes_node, pod_template_hash, controller_revision_hash, statefulset_kubernetes_io_pod_name, apps_kubernetes_io_pod_index, topology_kubernetes_io_zone, app_kubernetes_io_version, helm_sh_chart, container, app_kubernetes_io_component) (
            round(increase(classifier_monitor_join_defaulted_total{job!=""}[1h])) > 0
              and classifier_monitor_join_defaulted_total{job!=""} offset 3d > 0
              and increase(classifier_monitor_join_matched_total{job!=""}[3d]) == 0
              unless classifier_monitor_catching_up{job!=""} == 1
          )
        for: 5m
        keep_firing_for: 2m
        labels: {severity: warning}
        annotations:
          summary: Every prediction takes the default label, so misses go unseen.
          runbook: docs/runbooks.md#classifieronlydefaultlabels
          description: >-
            No label has met a prediction for 3 days, and {{ printf "%.0f" $value }} predictions took the default
            label in the last hour.

      # A monitor counts its workers' rejections too.
      - alert: ClassifierEventsRejected
        expr: |
          max without (instance, pod, node, host, hostname, version, pod_name, node_name, kubernetes_pod_name, kubernetes_node, pod_template_hash, controller_revision_hash, statefulset_kubernetes_io_pod_name, apps_kubernetes_io_pod_index, topology_kubernetes_io_zone, app_kubernetes_io_version, helm_sh_chart, container, app_kubernetes_io_component) (
            (sum without (kind, exported_kind, reason, exported_reason) (classifier_monitor:counted:increase15m{job!="", kind="rejected"}) >= 5)
              / sum without (kind, exported_kind, reason, exported_reason) (classifier_monitor:counted:increase15m{job!="", kind=~"accepted|rejected"})
              unless ignoring (kind, exported_kind, reason, exported_reason, role, exported_role, input_topic, exported_input_topic) (classifier_monitor_info{job!="", role="worker", exported_role=""} or classifier_monitor_info{job!="", exported_role="worker"})
          ) > 0.01
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: Records are being rejected, so the figures cover only part of the stream.
          runbook: docs/runbooks.md#classifiereventsrejected
          description: >-
            {{ humanizePercentage $value }} of the last 15 minutes' records were rejected
            {{- $own := "" }}{{ range $name, $text := $labels }}{{ $own = printf "%s%s=%q," $own $name $text }}{{ end }}
            {{- $commonest := `topk(1, classifier_monitor:counted:increase15m{kind="rejected",reason!="batch",%s})` }}
            {{- range query (printf $commonest $own) }}, most often as {{ (or .Labels.exported_reason .Labels.reason) }}{{ end }}.

      - alert: ClassifierValuesUnreadable
        expr: |
          max without (instance, pod, node, host, hostname, version, pod_name, node_name, kubernetes_pod_name, kubernetes_node, pod_template_hash, controller_revision_hash, statefulset_kubernetes_io_pod_name, apps_kubernetes_io_pod_index, topology_kubernetes_io_zone, app_kubernetes_io_version, helm_sh_chart, container, app_kubernetes_io_component, kind, exported_kind) (
            (classifier_monitor:counted:increase15m{job!="", kind="value"} >= 5)
              / ignoring (kind, exported_kind, field, exported_field) group_left classifier_monitor:counted:increase15m{job!="", kind="accepted"}
              unless ignoring (kind, exported_kind, field, exported_field, role, exported_role, input_topic, exported_input_topic) (classifier_monitor_info{job!="", role="worker", exported_role=""} or classifier_monitor_info{job!="", exported_role="worker"})
          ) > 0.01
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: Scores or times cannot be read, so the areas or the time windows cover only part of the stream.
          runbook: docs/runbooks.md#classifiervaluesunreadable
          description: >-
            {{ humanizePercentage $value }} of the last 15 minutes' events count without their {{ (or $labels.exported_field $labels.field) }}.

      # Events with no usable time have alerts of their own.
      - alert: ClassifierEventsUnfollowed
        expr: |
          max without (instance, pod, node, host, hostname, version, pod_name, node_name, kubernetes_pod_name, kubernetes_node, pod_template_hash, controller_revision_hash, statefulset_kubernetes_io_pod_name, apps_kubernetes_io_pod_index, topology_kubernetes_io_zone, app_kubernetes_io_version, helm_sh_chart, container, app_kubernetes_io_component, kind, exported_kind) (
            ((classifier_monitor:counted:increase15m{job!="", kind="unfollowed", reason!="no_time", exported_reason=""} or classifier_monitor:counted:increase15m{job!="", kind="unfollowed", exported_reason!="no_time", exported_reason!=""}) >= 5)
              / ignoring (kind, exported_kind, model, exported_model, reason, exported_reason) group_left classifier_monitor:counted:increase15m{job!="", kind="accepted"}
          ) > 0.01
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: Events are left out of incidents, so catches and false alarms may go unseen.
          runbook: docs/runbooks.md#classifiereventsunfollowed
          description: >-
            {{ humanizePercentage $value }} of the last 15 minutes' events were left out of the incidents of model
            {{ printf "%q" (or $labels.exported_model $labels.model) }} ({{ (or $labels.exported_reason $labels.reason) }}).

      # Ranges are few beside events, and each one counts.
      - alert: ClassifierRangesRejected
        expr: |
          max without (instance, pod, node, host, hostname, version, pod_name, node_name, kubernetes_pod_name, kubernetes_node, pod_template_hash, controller_revision_hash, statefulset_kubernetes_io_pod_name, apps_kubernetes_io_pod_index, topology_kubernetes_io_zone, app_kubernetes_io_version, helm_sh_chart, container, app_kubernetes_io_component, kind, exported_kind) (
            (classifier_monitor:counted:increase15m{job!="", kind="rejected", reason=~"invalid_range|too_many_ranges", exported_reason=""} or classifier_monitor:counted:increase15m{job!="", kind="rejected", exported_reason=~"invalid_range|too_many_ranges"})
          ) > 0
        labels: {severity: warning}
        annotations:
          summary: True incidents were rejected, so they count as neither caught nor missed.
          runbook: docs/runbooks.md#classifierrangesrejected
          description: >-
            In the last 15 minutes, {{ printf "%.0f" $value }} of the ranges were rejected as {{ (or $labels.exported_reason $labels.reason) }}.

      - alert: ClassifierRangesInDoubt
        expr: |
          max without (instance, pod, node, host, hostname, version, pod_name, node_name, kubernetes_pod_name, kubernetes_node, pod_template_hash, controller_revision_hash, statefulset_kubernetes_io_pod_name, apps_kubernetes_io_pod_index, topology_kubernetes_io_zone, app_kubernetes_io_version, helm_sh_chart, container, app_kubernetes_io_component) (
            (classifier_monitor_notice{job!="", kind=~"no_incidents_topic|unmatched_ranges|open_range", exported_kind=""} or classifier_monitor_notice{job!="", exported_kind=~"no_incidents_topic|unmatched_ranges|open_range"})
              unless ignoring (model, exported_model, kind, exported_kind) classifier_monitor_catching_up{job!=""} == 1
          )
        for: 15m
        keep_firing_for: 2m
        labels: {severity: warning}
        annotations:
          summary: True incidents are unread, unmatched or left open, so the figures by incident may be wrong.
          runbook: docs/runbooks.md#classifierrangesindoubt
          description: >-
            Model {{ printf "%q" (or $labels.exported_model $labels.model) }} has the notice {{ (or $labels.exported_kind $labels.kind) }}. The monitor's page says what
            mends it.

      - alert: ClassifierUndeclaredLabels
        expr: |
          max without (instance, pod, node, host, hostname, version, pod_name, node_name, kubernetes_pod_name, kubernetes_node, pod_template_hash, controller_revision_hash, statefulset_kubernetes_io_pod_name, apps_kubernetes_io_pod_index, topology_kubernetes_io_zone, app_kubernetes_io_version, helm_sh_chart, container, app_kubernetes_io_component, window, exported_window) (
            (classifier_undeclared_labels{job!=""} >= 5) / classifier_labelled_events{job!=""}
              and classifier_window_current{job!=""} == 1
          ) > 0.01
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: True labels are outside the declared classes, and count as negatives for all of them.
          runbook: docs/runbooks.md#classifierundeclaredlabels
          description: >-
            Model {{ printf "%q" (or $labels.exported_model $labels.model) }}: {{ humanizePercentage $value }} of the labels in a window are not
            among its classes.

      - alert: ClassifierEventsFromFuture
        expr: max without (instance, pod, node, host, hostname, version, pod_name, node_name, kubernetes_pod_name, kubernetes_node, pod_template_hash, controller_revision_hash, statefulset_kubernetes_io_pod_name, apps_kubernetes_io_pod_index, topology_kubernetes_io_zone, app_kubernetes_io_version, helm_sh_chart, container, app_kubernetes_io_component, kind, exported_kind) (classifier_monitor:counted:increase15m{job!="", kind="future"}) > 0
        labels: {severity: warning}
        annotations:
          summary: Events are dated in the future, so they reach no time window.
          runbook: docs/runbooks.md#classifiereventsfromfuture
          description: >-
            Model {{ printf "%q" (or $labels.exported_model $labels.model) }}: in the last 15 minutes, {{ printf "%.0f" $value }} of its events
            were dated over 5 minutes past the monitor's clock.

      - alert: ClassifierOffsetsMissed
        expr: max without (instance, pod, node, host, hostname, version, pod_name, node_name, kubernetes_pod_name, kubernetes_node, pod_template_hash, controller_revision_hash, statefulset_kubernetes_io_pod_name, apps_kubernetes_io_pod_index, topology_kubernetes_io_zone, app_kubernetes_io_version, helm_sh_chart, container, app_kubernetes_io_component, kind, exported_kind) (classifier_monitor:counted:increase15m{job!="", kind="missed"}) > 0
        labels: {severity: warning}
        annotations:
          summary: Kafka deleted records before they were read.
          runbook: docs/runbooks.md#classifieroffsetsmissed
          description: 'At least {{ printf "%.0f" $value }} offsets of topic {{ (or $labels.exported_topic $labels.topic) }} were deleted unread.'

      - alert: ClassifierOffsetsUnreadable
        expr: max without (instance, pod, node, host, hostname, version, pod_name, node_name, kubernetes_pod_name, kubernetes_node, pod_template_hash, controller_revision_hash, statefulset_kubernetes_io_pod_name, apps_kubernetes_io_pod_index, topology_kubernetes_io_zone, app_kubernetes_io_version, helm_sh_chart, container, app_kubernetes_io_component, kind, exported_kind) (classifier_monitor:counted:increase15m{job!="", kind="unreadable"}) > 0
        labels: {severity: warning}
        annotations:
          summary: Records could not be fetched or decompressed, and were skipped.
          runbook: docs/runbooks.md#classifieroffsetsunreadable
          description: 'At least {{ printf "%.0f" $value }} offsets of topic {{ (or $labels.exported_topic $labels.topic) }} were skipped.'

      - alert: ClassifierTopicReset
        expr: max without (instance, pod, node, host, hostname, version, pod_name, node_name, kubernetes_pod_name, kubernetes_node, pod_template_hash, controller_revision_hash, statefulset_kubernetes_io_pod_name, apps_kubernetes_io_pod_index, topology_kubernetes_io_zone, app_kubernetes_io_version, helm_sh_chart, container, app_kubernetes_io_component, kind, exported_kind) (classifier_monitor:counted:increase15m{job!="", kind="reset"}) > 0
        labels: {severity: warning}
        annotations:
          summary: A topic was recreated or truncated.
          runbook: docs/runbooks.md#classifiertopicreset
          description: >-
            Topic {{ (or $labels.exported_topic $labels.topic) }} was found recreated or truncated (times in the last 15 minutes: {{ $value }}).
            Events may have been lost, or sent twice.
