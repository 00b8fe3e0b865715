# docs/kubernetes.md has an example.

image:
  repository: ""  # Required: where you pushed the image that the Dockerfile builds.
  tag: ""  # By default, the chart's appVersion.
  pullPolicy: IfNotPresent
  pullSecrets: []  # Names of Secrets.

# Required: the text of a settings file, as with `--set-file settings=monitor.yml`.
# It is text because Helm would turn the classes 007 and NO into 7 and false.
settings: ""

env: []  # As in a container, for `${env:NAME}`.
secrets: []  # Names of Secrets. Each key is at `${file:/etc/secrets/NAME/KEY}`.

monitor:
  replicas: 1  # Each reads everything, and has a volume of its own.
  storage: 10Gi
  storageClass: ""  # By default, the cluster's. It must give block volumes, not a network file system.
  startupSeconds: 1800  # An upgrade of the state serves nothing for about 6 seconds a million pending ids.
  resources:
    requests: {cpu: 500m, memory: 512Mi}

workers:
  replicas: 0  # They need `kafka.summary_topic` and `kafka.group` in the settings.
  resources:
    requests: {cpu: "1", memory: 512Mi}

# For all pods.
podLabels: {}
podAnnotations: {}
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
nodeSelector: {}
tolerations: []
affinity: {}

# These two need the Prometheus Operator. Give them the labels by which your Prometheus selects them.
podMonitor:
  enabled: true
  labels: {}
prometheusRule:
  enabled: true
  labels: {}
  runbookUrl: ""  # Where you publish docs/runbooks.md.

dashboard:
  enabled: true
  labels: {grafana_dashboard: "1"}
