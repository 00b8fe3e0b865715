{{- if .Values.workers.replicas -}}
apiVersion: apps/v1
kind: Deployment
{{ include "classifier-monitor.metadata" (list . "-workers" dict) }}
spec:
  replicas: {{ int .Values.workers.replicas }}
  {{- include "classifier-monitor.pods" (list . "worker") | nindent 2 }}
{{- end }}
