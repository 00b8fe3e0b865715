{{/* A StatefulSet's name has room for 52 characters and a Service's for no dot. A hash keeps changed names apart. */}}
{{- define "classifier-monitor.name" -}}
{{- $name := ternary .Release.Name (print "classifier-monitor-" .Release.Name) (eq .Release.Name "classifier-monitor") }}
{{- if or (gt (len $name) 52) (contains "." $name) }}
{{- $name = printf "%s-%s" ($name | replace "." "-" | trunc 43) (sha256sum $name | trunc 8) }}
{{- end }}
{{- $name }}
{{- end }}

{{/* The rules know a job of this form for a monitor's, even if it has never answered. */}}
{{- define "classifier-monitor.job" -}}
classifier-monitor/{{ .Release.Namespace }}/{{ .Release.Name }}
{{- end }}

{{- define "classifier-monitor.labels" -}}
app.kubernetes.io/name: classifier-monitor
app.kubernetes.io/instance: {{ quote .Release.Name }}
{{- end }}

{{/* Takes the root, the end of the name, and further labels. */}}
{{- define "classifier-monitor.metadata" -}}
{{- $root := index . 0 -}}
metadata:
  name: {{ include "classifier-monitor.name" $root }}{{ index . 1 }}
  namespace: {{ quote $root.Release.Namespace }}
  labels: {{ merge (include "classifier-monitor.labels" $root | fromYaml) (index . 2) | toJson }}
{{- end }}
