# The settings of the monitor, the workers and the merger in docker-compose.yml.

kafka:
  bootstrap_servers: kafka:19092
  topic: predictions

# The demo's fault lasts a minute. There is no count window, since workers cannot keep one.
windows: [1m, 5m, 1h]
segments: [f3]

objectives:
  - {metric: recall, min: 0.8}
  - {metric: false_positive_rate, max: 0.05}
