# The alert rules, written as if no target had a label that the monitor uses too. `python -m tools.rules` builds
# config/prometheus/rules.yml from them:
#
# - REPLICA and ENVIRONMENT stand for the labels that tools/labels.py lists.
# - Where a matcher, `without`, `ignoring` or a template names a label of ours, `exported_<name>` serves too.
#
# Match two series of one target by `ignoring` our labels, since two environments may share `job` and `instance`.

groups:
  - name: classifier-models
    rules:
      # When a process last answered, and when it last spoke of the models' present.
      - record: classifier_monitor:answered
        expr: 0 * classifier_monitor_catching_up + time()
      - record: classifier_monitor:current
        expr: |
          classifier_monitor:answered
            and classifier_monitor_catching_up == 0
            and classifier_monitor_last_event_timestamp_seconds

      # A monitor that is gone or behind has the last word only until a copy has a later one.
      - record: classifier_monitor:replaced
        expr: |
          (max_over_time(classifier_monitor:current[15m]) or 0 * max_over_time(classifier_monitor:answered[15m]))
            < ignoring (REPLICA) group_left
              max without (REPLICA) (max_over_time(classifier_monitor:current[15m]))

      # Sets of copies that have no word on the present yet, but one on its way.
      - record: classifier_monitor:awaited
        expr: |
          max without (REPLICA) (
            max_over_time(classifier_monitor_catching_up[10m]) == 1
              unless ignoring (role, input_topic) last_over_time(classifier_monitor_info{role="worker"}[10m])
          )
          unless max without (REPLICA) (classifier_monitor:current)

      # The monitor decides what is breached. Looking back keeps a restart from resolving a breach and paging again.
      # While a word is awaited, the rule repeats its own last result, which cannot revive a breach that has ended.
      - record: classifier:objective_value:breached
        expr: |
          (
            last_over_time(classifier_objective_value[10m])
              and last_over_time(classifier_objective_breached[10m]) == 1
            or
            last_over_time(classifier_segment_objective_value[10m])
              and last_over_time(classifier_segment_objective_breached[10m]) == 1
            or
            classifier:objective_value:breached
              and ignoring (REPLICA, model, class, metric, field, segment) classifier_monitor:awaited
          )
          unless ignoring (model, class, metric, field, segment) classifier_monitor:replaced

      # The severity is 2 for critical, 1 for warning and 0 for none.
      - record: classifier:objective_severity:breached
        expr: |
          last_over_time(classifier_objective_severity[10m])
          or
          last_over_time(classifier_segment_objective_severity[10m])
          or
          classifier:objective_severity:breached and classifier:objective_value:breached

      - record: classifier:objective_value:critical
        expr: classifier:objective_value:breached unless classifier:objective_severity:breached < 2

      - record: classifier:objective_value:warning
        expr: classifier:objective_value:breached and classifier:objective_severity:breached == 1

      - alert: ClassifierRecallLow
        expr: avg without (REPLICA) (classifier:objective_value:warning{metric="recall"})
        labels: {severity: warning}
        annotations: &recall
          summary: A model misses more than its objective allows.
          runbook: docs/runbooks.md#classifierrecalllow
          # %q quotes any label value as PromQL reads it.
          description: &breach |-
            {{- $own := "" }}{{ range $name, $text := $labels }}{{ $own = printf "%s%s=%q," $own $name $text }}{{ end }}
            {{- $series := "classifier_objective" }}
            {{- /* A whole model's breach may have a `field` too, from its target. */}}
            {{- $whole := query (printf "last_over_time(up{job=%q,field=%q}[15m])" $labels.job $labels.field) }}
            {{- $part := and $labels.field (not $whole) }}
            {{- if $part }}{{ $series = "classifier_segment_objective" }}{{ end }}
            {{- /* The bound of a monitor that has not reached the breach yet does not go with the held value. */}}
            {{- $sees := printf "and last_over_time(%s_breached{%s}[10m]) == 1" $series $own }}
            {{- $figure := "avg(last_over_time(%s%s{%s}[10m]) and classifier:objective_value:breached %s)" -}}
            Model {{ printf "%q" $labels.model }}, class {{ printf "%q" $labels.class }}
            {{- if $part }}, {{ $labels.field }} {{ printf "%q" $labels.segment }}{{ end -}}
            : {{ $labels.metric }} is {{ printf "%.4g" $value }}
            {{- range query (printf $figure $series "_bound" $own $sees) }}, and {{ printf "%.4g" .Value }} at best
            {{- end }}
            {{- range query (printf $figure $series "" $own "") }}; the objective is {{ printf "%.4g" .Value }}{{ end }}.
      - alert: ClassifierRecallLow
        expr: avg without (REPLICA) (classifier:objective_value:critical{metric="recall"})
        labels: {severity: critical}
        annotations: *recall

      - alert: ClassifierFalsePositiveRateHigh
        expr: avg without (REPLICA) (classifier:objective_value:warning{metric="false_positive_rate"})
        labels: {severity: warning}
        annotations: &false_positive_rate
          summary: A model flags more events wrongly than its objective allows.
          runbook: docs/runbooks.md#classifierfalsepositiveratehigh
          description: *breach
      - alert: ClassifierFalsePositiveRateHigh
        expr: avg without (REPLICA) (classifier:objective_value:critical{metric="false_positive_rate"})
        labels: {severity: critical}
        annotations: *false_positive_rate

      - alert: ClassifierPrecisionLow
        expr: avg without (REPLICA) (classifier:objective_value:warning{metric="precision"})
        labels: {severity: warning}
        annotations: &precision
          summary: Fewer of a model's flags are right than its objective demands.
          runbook: docs/runbooks.md#classifierprecisionlow
          description: *breach
      - alert: ClassifierPrecisionLow
        expr: avg without (REPLICA) (classifier:objective_value:critical{metric="precision"})
        labels: {severity: critical}
        annotations: *precision

      - alert: ClassifierFlagRateOutOfRange
        expr: avg without (REPLICA) (classifier:objective_value:warning{metric="flag_rate"})
        labels: {severity: warning}
        annotations: &flag_rate
          summary: A model flags more or less often than its objective allows.
          runbook: docs/runbooks.md#classifierflagrateoutofrange
          description: *breach
      - alert: ClassifierFlagRateOutOfRange
        expr: avg without (REPLICA) (classifier:objective_value:critical{metric="flag_rate"})
        labels: {severity: critical}
        annotations: *flag_rate

      - alert: ClassifierRocAucLow
        expr: avg without (REPLICA) (classifier:objective_value:warning{metric="roc_auc"})
        labels: {severity: warning}
        annotations: &roc_auc
          summary: A model's ROC AUC is below its objective.
          runbook: docs/runbooks.md#classifierrocauclow
          description: *breach
      - alert: ClassifierRocAucLow
        expr: avg without (REPLICA) (classifier:objective_value:critical{metric="roc_auc"})
        labels: {severity: critical}
        annotations: *roc_auc

      - alert: ClassifierPrAucLow
        expr: avg without (REPLICA) (classifier:objective_value:warning{metric="pr_auc"})
        labels: {severity: warning}
        annotations: &pr_auc
          summary: A model's PR AUC is below its objective.
          runbook: docs/runbooks.md#classifierprauclow
          description: *breach
      - alert: ClassifierPrAucLow
        expr: avg without (REPLICA) (classifier:objective_value:critical{metric="pr_auc"})
        labels: {severity: critical}
        annotations: *pr_auc

      - alert: ClassifierIncidentRecallLow
        expr: avg without (REPLICA) (classifier:objective_value:warning{metric="incident_recall"})
        labels: {severity: warning}
        annotations: &incident_recall
          summary: A detector misses more incidents than its objective allows.
          runbook: docs/runbooks.md#classifierincidentrecalllow
          description: *breach
      - alert: ClassifierIncidentRecallLow
        expr: avg without (REPLICA) (classifier:objective_value:critical{metric="incident_recall"})
        labels: {severity: critical}
        annotations: *incident_recall

      - alert: ClassifierFalseAlarmsHigh
        expr: avg without (REPLICA) (classifier:objective_value:warning{metric="false_alarms_per_day"})
        labels: {severity: warning}
        annotations: &false_alarms_per_day
          summary: A detector raises more false alarms a day than its objective allows.
          runbook: docs/runbooks.md#classifierfalsealarmshigh
          description: *breach
      - alert: ClassifierFalseAlarmsHigh
        expr: avg without (REPLICA) (classifier:objective_value:critical{metric="false_alarms_per_day"})
        labels: {severity: critical}
        annotations: *false_alarms_per_day

      # It follows the last reading that spoke of the present, so a restart or a short backlog changes nothing.
      # `for` gives a breach with the same cause the time to mute it.
      - alert: ClassifierMetricDrift
        expr: |
          max without (REPLICA) (
            last_over_time(
              (classifier_drift unless ignoring (model, class, metric) classifier_monitor_catching_up == 1)[10m:10s]
            )
            unless ignoring (model, class, metric) classifier_monitor:replaced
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
            {{- $classless := query (printf "last_over_time(up{job=%q,class=%q}[15m])" $labels.job $labels.class) -}}
            Model {{ printf "%q" $labels.model }}
            {{- if and $labels.class (not $classless) }}, class {{ printf "%q" $labels.class }}{{ end -}}
            : {{ if eq $labels.metric "score_distribution" }}the scores have shifted
            {{- range query (printf $figure "classifier_drift_size" $own) }} by a distance of {{ printf "%.3g" .Value }}
            {{- end }}, and their median{{ else }}{{ $labels.metric }}{{ end }} went
            {{- range query (printf $figure "classifier_drift_before" $own) }} from {{ printf "%.4g" .Value }}{{ end }}
            {{- range query (printf $figure "classifier_drift_after" $own) }} to {{ printf "%.4g" .Value }}{{ end }}
            {{- range query (printf "topk(1, classifier_drift_version{%s})" $own) }} with version
            {{- printf " %q" .Labels.version }}{{ end }}.

      # The monitor neither begins nor ends this while it catches up. `for` gives a breach the time to mute it.
      - alert: ClassifierEstimateMissesObjective
        expr: |
          avg without (REPLICA) (
            last_over_time(classifier_objective_estimate[10m])
              and last_over_time(classifier_objective_estimate_missed[10m]) == 1
              unless ignoring (model, class, metric) classifier_monitor:replaced
          )
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: Judging by its scores, a model will miss its objective once the labels come.
          runbook: docs/runbooks.md#classifierestimatemissesobjective
          description: |-
            {{- $own := "" }}{{ range $name, $text := $labels }}{{ $own = printf "%s%s=%q," $own $name $text }}{{ end -}}
            Model {{ printf "%q" $labels.model }}, class {{ printf "%q" $labels.class -}}
            : {{ $labels.metric }} is estimated at {{ printf "%.4g" $value }}
            {{- range query (printf "avg(last_over_time(classifier_objective{%s}[10m]))" $own) -}}
            ; the objective is {{ printf "%.4g" .Value }}{{ end }}. This is not a measurement.

      - alert: ClassifierScoresWorseThanChance
        expr: |
          min without (REPLICA, window) (
            classifier_roc_auc_upper < 0.5
              and ignoring (class) classifier_window_current == 1
              unless ignoring (model, window, class) classifier_monitor_catching_up == 1
          )
        for: 5m
        keep_firing_for: 5m
        labels: {severity: warning}
        annotations:
          summary: A model's scores rank the classes the wrong way round.
          runbook: docs/runbooks.md#classifierscoresworsethanchance
          description: >-
            Model {{ printf "%q" $labels.model }}, class {{ printf "%q" $labels.class }}: ROC AUC is
            {{ printf "%.3g" $value }} at best, where chance gives 0.5. The score's direction or the classes are
            probably inverted: check `score_direction`, `positive` and `label_map`.

      - alert: ClassifierObjectiveUnevaluable
        expr: |
          max without (REPLICA) (
            count without (class, metric, field, segment) (
              (classifier_objective_unevaluable == 1 or classifier_segment_objective_unevaluable == 1)
                unless ignoring (model, class, metric, field, segment, reason) classifier_monitor_catching_up == 1
            )
          )
        for: 5m
        keep_firing_for: 5m
        labels: {severity: warning}
        annotations:
          summary: An objective cannot be evaluated, so it cannot page.
          runbook: docs/runbooks.md#classifierobjectiveunevaluable
          description: >-
            Model {{ printf "%q" $labels.model }}: {{ $value }} of its objectives cannot be evaluated
            ({{ $labels.reason }}). The monitor's page and log name the setting that mends it.

  - name: classifier-monitors
    rules:
      - record: classifier_monitor:serving
        expr: |
          classifier_monitor_start_timestamp_seconds
            unless ignoring (role, input_topic) classifier_monitor_info{role="worker"}

      # A target is known by the series that it once gave, and stays known for as long as it stays down.
      # One that has never been up can only be known by its job's name.
      - record: classifier_monitor:down
        expr: |
          (
            up == 0 and on (ENVIRONMENT, instance) (
              last_over_time(classifier_monitor_start_timestamp_seconds[1d])
                or last_over_time(classifier_monitor:down[1h])
            )
            or up{job=~"classifier-monitor(/.+)?"} == 0
          )
          unless on (ENVIRONMENT, instance, pod) last_over_time(classifier_monitor_info{role="worker"}[1d])

      # The sum loses a target's own `topic`, so the labels are taken from the other side.
      - record: classifier_monitor:lag_events:sum
        expr: |
          0 * classifier_monitor:serving
            + ignoring (topic, partition) group_left sum without (topic, partition) (classifier_monitor_lag_events)

      # Each set of copies that has a target, and how many sets an environment has.
      - record: classifier_monitor:listed
        expr: count without (REPLICA) (classifier_monitor:serving or classifier_monitor:down)
      - record: classifier_monitor:sets
        expr: count by (ENVIRONMENT) (classifier_monitor:listed)

      # For each set that answers, how many its environment usually has. The median leaves out restarts and roll-outs.
      - record: classifier_monitor:sets:usual
        expr: |
          0 * count without (REPLICA) (classifier_monitor:serving)
            + on (ENVIRONMENT) group_left quantile_over_time(0.5, classifier_monitor:sets[30m])

      - alert: ClassifierMonitorDown
        expr: |
          count without (REPLICA) (classifier_monitor:down)
            unless count without (REPLICA) (classifier_monitor:serving)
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
          last_over_time(classifier_monitor:sets:usual[1d]) > 1
            and (
              last_over_time(classifier_monitor:listed[15m])
                and ignoring (alertname, alertstate, severity)
                  ALERTS{alertname="ClassifierMonitorAbsent", alertstate="firing"}
              or classifier_monitor:lost
            )
            unless classifier_monitor:listed

      # A release may change any of a target's labels, so a set is not missed if another has taken its place.
      - alert: ClassifierMonitorAbsent
        expr: |
          last_over_time(classifier_monitor:sets:usual[1d])
            unless classifier_monitor:listed
            unless (
              last_over_time(classifier_monitor:sets:usual[1d]) <= on (ENVIRONMENT) group_left classifier_monitor:sets
                unless classifier_monitor:lost
            )
          or on ()
          absent(classifier_monitor:listed)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Prometheus has no monitor to scrape, so the models are unwatched.
          runbook: docs/runbooks.md#classifiermonitorabsent
          description: >-
            For 5 minutes or more, no target{{ with $labels.job }} of job {{ printf "%q" . }}{{ end }} has been a
            monitor.

      - alert: ClassifierMonitorDisconnected
        expr: max without (REPLICA) (classifier_monitor_connected and classifier_monitor:serving) == 0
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
            classifier_monitor:down
              or classifier_monitor_connected == 0
              or up == 0 and on (ENVIRONMENT, instance, pod) last_over_time(classifier_monitor_info{role="worker"}[1d])
          )
          unless ignoring (REPLICA, alertname, alertstate, severity)
            ALERTS{alertname=~"ClassifierMonitorDown|ClassifierMonitorDisconnected"}
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A worker, or one of several monitors, is down or disconnected.
          runbook: docs/runbooks.md#classifierinstanceunavailable
          description: "{{ $labels.instance }} has been down or unable to read its input for 5 minutes or more."

      # A process that keeps crashing may never be down, disconnected or behind for long enough to alert.
      - alert: ClassifierInstanceRestarting
        expr: changes(classifier_monitor_start_timestamp_seconds[15m]) >= 4
        labels: {severity: warning}
        annotations:
          summary: A monitor or worker keeps restarting.
          runbook: docs/runbooks.md#classifierinstancerestarting
          description: "{{ $labels.instance }} has restarted at least {{ $value }} times in 15 minutes."

      - alert: ClassifierNoWorkers
        expr: |
          max without (REPLICA) (classifier_monitor_workers unless classifier_monitor_catching_up == 1) == 0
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
          max without (REPLICA) (
            (
              classifier_monitor:lag_events:sum > 0 and classifier_monitor_catching_up == 1
              or
              classifier_monitor:lag_events:sum > 10000 > 60 * rate(classifier_monitor_events_total[5m])
            )
            >= classifier_monitor:lag_events:sum offset 5m
            and classifier_monitor_connected == 1
          )
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A monitor is behind its input, and not gaining on it.
          runbook: docs/runbooks.md#classifierconsumerlaghigh
          description: '{{ printf "%.0f" $value }} events are unread, and their number has not fallen for 10 minutes.'

      - alert: ClassifierMonitorBehind
        expr: |
          min without (REPLICA) (
            classifier_monitor_catching_up
              and classifier_monitor:serving
              and max_over_time(classifier_monitor_connected[2m]) == 1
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
        expr: max without () (classifier_monitor_checkpoint_failing) == 1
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
        expr: count without (input_topic) (count without (REPLICA, role) (classifier_monitor_info)) > 1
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
        expr: classifier_monitor_events_total
        labels: {kind: accepted}
      - record: classifier_monitor:counted
        expr: classifier_monitor_rejected_total
        labels: {kind: rejected}
      - record: classifier_monitor:counted
        expr: classifier_monitor_rejected_in_batches_total
        labels: {kind: rejected, reason: batch}
      - record: classifier_monitor:counted
        expr: classifier_monitor_future_events_total
        labels: {kind: future}
      - record: classifier_monitor:counted
        expr: classifier_monitor_missed_events_total
        labels: {kind: missed}
      - record: classifier_monitor:counted
        expr: classifier_monitor_topic_resets_total
        labels: {kind: reset}
      - record: classifier_monitor:counted
        expr: classifier_monitor_unreadable_events_total
        labels: {kind: unreadable}
      - record: classifier_monitor:counted
        expr: classifier_monitor_unreadable_values_total
        labels: {kind: value}
      - record: classifier_monitor:counted
        expr: classifier_monitor_unfollowed_events_total
        labels: {kind: unfollowed}

      # increase() misses what was counted before the first scrape, so a young process or series counts in full.
      - record: classifier_monitor:counted:increase15m
        expr: |
          classifier_monitor:counted
            and ignoring (kind, model, topic, reason, field) time() - classifier_monitor_start_timestamp_seconds < 15 * 60
          or
          classifier_monitor:counted unless last_over_time(classifier_monitor:counted[10m] offset 15m)
          or
          round(increase(classifier_monitor:counted[15m]))

      - alert: ClassifierNoEvents
        expr: |
          time() - max without (REPLICA) (
            (classifier_monitor_last_event_timestamp_seconds or classifier_monitor_counting_since_timestamp_seconds)
              unless ignoring (role, input_topic) classifier_monitor_info{role="worker"}
              unless classifier_monitor_catching_up == 1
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
          min without (REPLICA) (
            classifier_monitor_last_event_timestamp_seconds
              - ignoring (model) group_right classifier_monitor_model_last_event_timestamp_seconds
              unless ignoring (model) classifier_monitor_catching_up == 1
          ) > 15 * 60
        for: 2m
        keep_firing_for: 2m
        labels: {severity: warning}
        annotations:
          summary: One model sends no events, while others do.
          runbook: docs/runbooks.md#classifiermodelsilent
          description: >-
            Model {{ printf "%q" $labels.model }} has sent nothing for {{ humanizeDuration $value }}, while other
            models went on.

      - record: classifier_monitor:unlabelled_seconds
        expr: |
          classifier_monitor_model_last_event_timestamp_seconds - classifier_monitor_model_last_label_timestamp_seconds
            unless ignoring (model) classifier_monitor_catching_up == 1

      # Labels that come in the events get an hour. Joined ones get three days, and the very first `labels.max_age`.
      - alert: ClassifierNoLabels
        expr: |
          min without (REPLICA) (
            classifier_monitor:unlabelled_seconds > 3600
              unless ignoring (model) classifier_monitor_join_pending
            or
            classifier_monitor:unlabelled_seconds > 3 * 86400
              and ignoring (window) classifier_labelled_events{window="all"} > 0
            or
            classifier_monitor:unlabelled_seconds > ignoring (model) group_left classifier_monitor_join_max_age_seconds
              > 3600
          )
        for: 5m
        keep_firing_for: 2m
        labels: {severity: warning}
        annotations:
          summary: A model's events arrive without labels, so its objectives cannot page.
          runbook: docs/runbooks.md#classifiernolabels
          description: >-
            Model {{ printf "%q" $labels.model }} has sent events for {{ humanizeDuration $value }} since one was
            last labelled.

      - alert: ClassifierOnlyDefaultLabels
        expr: |
          max without (REPLICA) (
            round(increase(classifier_monitor_join_defaulted_total[1h])) > 0
              and classifier_monitor_join_defaulted_total offset 3d > 0
              and increase(classifier_monitor_join_matched_total[3d]) == 0
              unless classifier_monitor_catching_up == 1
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
          max without (REPLICA) (
            (sum without (kind, reason) (classifier_monitor:counted:increase15m{kind="rejected"}) >= 5)
              / sum without (kind, reason) (classifier_monitor:counted:increase15m{kind=~"accepted|rejected"})
              unless ignoring (kind, reason, role, input_topic) classifier_monitor_info{role="worker"}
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
            {{- range query (printf $commonest $own) }}, most often as {{ .Labels.reason }}{{ end }}.

      - alert: ClassifierValuesUnreadable
        expr: |
          max without (REPLICA, kind) (
            (classifier_monitor:counted:increase15m{kind="value"} >= 5)
              / ignoring (kind, field) group_left classifier_monitor:counted:increase15m{kind="accepted"}
              unless ignoring (kind, field, role, input_topic) classifier_monitor_info{role="worker"}
          ) > 0.01
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: Scores or times cannot be read, so the areas or the time windows cover only part of the stream.
          runbook: docs/runbooks.md#classifiervaluesunreadable
          description: >-
            {{ humanizePercentage $value }} of the last 15 minutes' events count without their {{ $labels.field }}.

      # Events with no usable time have alerts of their own.
      - alert: ClassifierEventsUnfollowed
        expr: |
          max without (REPLICA, kind) (
            (classifier_monitor:counted:increase15m{kind="unfollowed",reason!="no_time"} >= 5)
              / ignoring (kind, model, reason) group_left classifier_monitor:counted:increase15m{kind="accepted"}
          ) > 0.01
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: Events are left out of incidents, so catches and false alarms may go unseen.
          runbook: docs/runbooks.md#classifiereventsunfollowed
          description: >-
            {{ humanizePercentage $value }} of the last 15 minutes' events were left out of the incidents of model
            {{ printf "%q" $labels.model }} ({{ $labels.reason }}).

      # Ranges are few beside events, and each one counts.
      - alert: ClassifierRangesRejected
        expr: |
          max without (REPLICA, kind) (
            classifier_monitor:counted:increase15m{kind="rejected",reason=~"invalid_range|too_many_ranges"}
          ) > 0
        labels: {severity: warning}
        annotations:
          summary: True incidents were rejected, so they count as neither caught nor missed.
          runbook: docs/runbooks.md#classifierrangesrejected
          description: >-
            In the last 15 minutes, {{ printf "%.0f" $value }} of the ranges were rejected as {{ $labels.reason }}.

      - alert: ClassifierRangesInDoubt
        expr: |
          max without (REPLICA) (
            classifier_monitor_notice{kind=~"no_incidents_topic|unmatched_ranges|open_range"}
              unless ignoring (model, kind) classifier_monitor_catching_up == 1
          )
        for: 15m
        keep_firing_for: 2m
        labels: {severity: warning}
        annotations:
          summary: True incidents are unread, unmatched or left open, so the figures by incident may be wrong.
          runbook: docs/runbooks.md#classifierrangesindoubt
          description: >-
            Model {{ printf "%q" $labels.model }} has the notice {{ $labels.kind }}. The monitor's page says what
            mends it.

      - alert: ClassifierUndeclaredLabels
        expr: |
          max without (REPLICA, window) (
            (classifier_undeclared_labels >= 5) / classifier_labelled_events
              and classifier_window_current == 1
          ) > 0.01
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: True labels are outside the declared classes, and count as negatives for all of them.
          runbook: docs/runbooks.md#classifierundeclaredlabels
          description: >-
            Model {{ printf "%q" $labels.model }}: {{ humanizePercentage $value }} of the labels in a window are not
            among its classes.

      - alert: ClassifierEventsFromFuture
        expr: max without (REPLICA, kind) (classifier_monitor:counted:increase15m{kind="future"}) > 0
        labels: {severity: warning}
        annotations:
          summary: Events are dated in the future, so they reach no time window.
          runbook: docs/runbooks.md#classifiereventsfromfuture
          description: >-
            Model {{ printf "%q" $labels.model }}: in the last 15 minutes, {{ printf "%.0f" $value }} of its events
            were dated over 5 minutes past the monitor's clock.

      - alert: ClassifierOffsetsMissed
        expr: max without (REPLICA, kind) (classifier_monitor:counted:increase15m{kind="missed"}) > 0
        labels: {severity: warning}
        annotations:
          summary: Kafka deleted records before they were read.
          runbook: docs/runbooks.md#classifieroffsetsmissed
          description: 'At least {{ printf "%.0f" $value }} offsets of topic {{ $labels.topic }} were deleted unread.'

      - alert: ClassifierOffsetsUnreadable
        expr: max without (REPLICA, kind) (classifier_monitor:counted:increase15m{kind="unreadable"}) > 0
        labels: {severity: warning}
        annotations:
          summary: Records could not be fetched or decompressed, and were skipped.
          runbook: docs/runbooks.md#classifieroffsetsunreadable
          description: 'At least {{ printf "%.0f" $value }} offsets of topic {{ $labels.topic }} were skipped.'

      - alert: ClassifierTopicReset
        expr: max without (REPLICA, kind) (classifier_monitor:counted:increase15m{kind="reset"}) > 0
        labels: {severity: warning}
        annotations:
          summary: A topic was recreated or truncated.
          runbook: docs/runbooks.md#classifiertopicreset
          description: >-
            Topic {{ $labels.topic }} was found recreated or truncated (times in the last 15 minutes: {{ $value }}).
            Events may have been lost, or sent twice.
