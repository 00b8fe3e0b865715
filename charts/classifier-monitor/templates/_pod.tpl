{{/* The selector and the pod template. Takes the root, and "monitor" or "worker". */}}
{{- define "classifier-monitor.pods" -}}
{{- $root := index . 0 }}{{ $role := index . 1 }}{{ $values := $root.Values }}
{{- $isMonitor := eq $role "monitor" }}
{{- $labels := set (include "classifier-monitor.labels" $root | fromYaml) "app.kubernetes.io/component" $role }}
{{- $repository := required "Set image.repository to where you pushed the image: none is published." $values.image.repository -}}
selector:
  matchLabels: {{ toJson $labels }}
template:
  metadata:
    labels: {{ merge (dict) $labels $values.podLabels | toJson }}
    {{- /* Settings are read at start, so a change must replace the pods. */}}
    annotations: {{ merge (dict "checksum/settings" (toString $values.settings | sha256sum)) $values.podAnnotations | toJson }}
  spec:
    automountServiceAccountToken: false
    enableServiceLinks: false
    terminationGracePeriodSeconds: 60
    securityContext: {{ toJson $values.podSecurityContext }}
    nodeSelector: {{ toJson $values.nodeSelector }}
    tolerations: {{ toJson $values.tolerations }}
    affinity: {{ toJson $values.affinity }}
    {{- with $values.image.pullSecrets }}
    imagePullSecrets:
      {{- range . }}
      - name: {{ quote . }}
      {{- end }}
    {{- end }}
    containers:
      - name: {{ $role }}
        image: {{ print $repository ":" ($values.image.tag | default $root.Chart.AppVersion) | quote }}
        imagePullPolicy: {{ $values.image.pullPolicy }}
        {{- if $isMonitor }}
        args: [run, --listen, "0.0.0.0:8710", --state-dir, /var/lib/classifier-monitor]
        {{- else }}
        args: [worker, --listen, "0.0.0.0:8710"]
        {{- end }}
        env:
          - {name: MONITOR_CONFIG, value: /etc/classifier-monitor/settings.yml}
          {{- range $values.env }}
          - {{ toJson . }}
          {{- end }}
        ports:
          - {name: http, containerPort: 8710}
        startupProbe:
          httpGet: {path: /healthz, port: http}
          periodSeconds: 5
          timeoutSeconds: 5
          failureThreshold: {{ div (ternary $values.monitor.startupSeconds 120 $isMonitor) 5 }}
        livenessProbe:
          httpGet: {path: /healthz, port: http}
          timeoutSeconds: 5
          failureThreshold: 6
        readinessProbe:
          httpGet: {path: /readyz, port: http}
          timeoutSeconds: 5
        resources: {{ toJson (ternary $values.monitor $values.workers $isMonitor).resources }}
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
        volumeMounts:
          - {name: settings, mountPath: /etc/classifier-monitor, readOnly: true}
          - {name: tmp, mountPath: /tmp}
          {{- if $isMonitor }}
          - {name: state, mountPath: /var/lib/classifier-monitor}
          {{- end }}
          {{- range $number, $name := $values.secrets }}
          - {name: secret-{{ $number }}, mountPath: {{ print "/etc/secrets/" $name | quote }}, readOnly: true}
          {{- end }}
    volumes:
      - {name: settings, configMap: {name: {{ include "classifier-monitor.name" $root }}.settings}}
      - {name: tmp, emptyDir: {}}
      {{- range $number, $name := $values.secrets }}
      - {name: secret-{{ $number }}, secret: {secretName: {{ quote $name }}}}
      {{- end }}
{{- end }}
