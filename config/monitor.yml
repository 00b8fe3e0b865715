# A starting point: `monitor run --config config/monitor.yml`. Every key is optional; docs/settings.md lists them all.

kafka:
  bootstrap_servers: localhost:9092
  topic: predictions

# Where each value is in an event. `output.scores.0` reaches into nested data.
fields:
  actual: actual
  predicted: predicted
  score: score

# The class that `score` speaks for. Labels 0 and 1 need no setting.
# positive: fraud

windows: [5m, 1h, 24h, 10000]

# These page only when the evidence puts the metric past its limit.
objectives:
  - {metric: recall, min: 0.8}
  - {metric: false_positive_rate, max: 0.05}
