{{- if .Values.dashboard.enabled }}
{{- /* Grafana keeps one dashboard for each uid, and its sidecar one file for each key, so each release has its own. */}}
{{- $job := include "classifier-monitor.job" . }}
{{- $uid := print "classifier-monitor-" (sha256sum $job | trunc 16) }}
{{- $dashboard := .Files.Get "files/dashboard.json" | mustFromJson }}
{{- $_ := set $dashboard "uid" $uid }}
{{- $_ = set $dashboard "title" (printf "%s: %s/%s" $dashboard.title .Release.Namespace .Release.Name) }}
{{- /* A fixed job, since Grafana would fall back on another release's while this one has no data. */}}
{{- range $dashboard.templating.list }}{{ if eq .name "job" }}
{{- $_ = unset . "datasource" }}
{{- $_ = mergeOverwrite . (dict "type" "constant" "query" $job "hide" 2 "current" (dict "text" $job "value" $job)) }}
{{- end }}{{ end -}}
apiVersion: v1
kind: ConfigMap
{{ include "classifier-monitor.metadata" (list . ".dashboard" .Values.dashboard.labels) }}
data:
  {{ $uid }}.json: {{ toRawJson $dashboard | quote }}
{{- end }}
