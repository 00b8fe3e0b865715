{{- if .Values.podMonitor.enabled -}}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
{{ include "classifier-monitor.metadata" (list . "" .Values.podMonitor.labels) }}
spec:
  # Pods are scraped whether or not they are ready, so one that has lost Kafka can say so.
  selector:
    matchLabels:
      {{- include "classifier-monitor.labels" . | nindent 6 }}
  podMetricsEndpoints:
    - port: http
      interval: 15s
      relabelings:
        - {action: replace, targetLabel: job, replacement: {{ include "classifier-monitor.job" . | quote }}}
        # A monitor's pod keeps its name when it is replaced, but not its address.
        - {action: replace, targetLabel: instance, sourceLabels: [__meta_kubernetes_pod_name]}
        # It would set workers apart from their monitor.
        - {action: labeldrop, regex: container}
{{- end }}
