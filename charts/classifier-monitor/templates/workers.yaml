{{- if .Values.workers.replicas -}}
apiVersion: apps/v1
kind: Deployment
{{ include "classifier-monitor.metadata" (list . "-workers" dict) }}
spec:
  replicas: {{ int .Values.workers.replicas }}
  # The monitor takes summaries that lack a new window or segment for only a minute, so old workers must not linger.
  strategy: {type: Recreate}
  {{- include "classifier-monitor.pods" (list . "worker") | nindent 2 }}
{{- end }}
