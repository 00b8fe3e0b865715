apiVersion: apps/v1
kind: StatefulSet
{{ include "classifier-monitor.metadata" (list . "" dict) }}
spec:
  replicas: {{ int .Values.monitor.replicas }}
  serviceName: {{ include "classifier-monitor.name" . }}
  # In order, a pod that cannot reach Kafka would hold up the settings that mend it.
  podManagementPolicy: Parallel
  {{- include "classifier-monitor.pods" (list . "monitor") | nindent 2 }}
  volumeClaimTemplates:
    - metadata: {name: state}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: {{ quote .Values.monitor.storage }}}}
        {{- with .Values.monitor.storageClass }}
        storageClassName: {{ quote . }}
        {{- end }}
---
apiVersion: v1
kind: Service
{{ include "classifier-monitor.metadata" (list . "" dict) }}
spec:
  clusterIP: None
  # The page says why a monitor is not ready.
  publishNotReadyAddresses: true
  selector:
    {{- include "classifier-monitor.labels" . | nindent 4 }}
    app.kubernetes.io/component: monitor
  ports:
    - {name: http, port: 8710, targetPort: http}
