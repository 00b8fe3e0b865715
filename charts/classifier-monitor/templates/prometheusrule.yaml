{{- if .Values.prometheusRule.enabled }}
{{- /* Each release's rules read only its own pods, so that two releases never raise one alert twice. */}}
{{- $own := printf "job=%q, namespace=%q" (include "classifier-monitor.job" .) .Release.Namespace }}
{{- $rules := .Files.Get "files/rules.yml" | replace `job!=""` $own | fromYaml }}
{{- if not $rules.groups }}
{{- fail "files/rules.yml has no rules. It is a symbolic link: use the chart from a checkout that keeps those, or from `helm package`." }}
{{- end }}
{{- with $url := .Values.prometheusRule.runbookUrl }}
{{- if not (regexMatch `^https?://[\w.~:/?\[\]@!$&'()*+,;=%-]+$` $url) }}
{{- fail "prometheusRule.runbookUrl takes the http or https address of a copy of docs/runbooks.md, with no `#`, and with spaces, braces and the like percent-encoded." }}
{{- end }}
{{- range $rules.groups }}{{ range .rules }}{{ if .alert }}
{{- $_ := set .annotations "runbook_url" (print $url "#" (lower .alert)) }}
{{- end }}{{ end }}{{ end }}
{{- end -}}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
{{ include "classifier-monitor.metadata" (list . "" .Values.prometheusRule.labels) }}
spec:
  {{- toYaml $rules | nindent 2 }}
{{- end }}
