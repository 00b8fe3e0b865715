{{- if not (kindIs "string" .Values.settings) }}
{{- fail "settings must be text, or Helm would turn the classes 007 and NO into 7 and false: write `settings: |`, or pass --set-file settings=FILE." }}
{{- end }}
{{- $text := required "Set settings, as with --set-file settings=monitor.yml." .Values.settings | default "" }}
{{- $settings := fromYaml $text }}
{{- if $settings.Error }}
{{- fail "settings is not a YAML mapping. `monitor check --config FILE` says where the fault is." }}
{{- end }}
{{- range list "listen" "state_dir" }}
{{- if get $settings . }}
{{- fail (printf "Remove `%s` from settings: the chart sets it, to suit its probes and its volume." .) }}
{{- end }}
{{- end }}
{{- $kafka := $settings.kafka | default dict }}
{{- if and .Values.workers.replicas (not (and $kafka.summary_topic $kafka.group)) }}
{{- fail "Workers need `kafka.summary_topic` and `kafka.group` in settings. Give each release its own, or they would share or repeat events." }}
{{- end -}}
apiVersion: v1
kind: ConfigMap
{{ include "classifier-monitor.metadata" (list . ".settings" dict) }}
data:
  settings.yml: {{ quote $text }}
