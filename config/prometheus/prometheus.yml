# Prometheus for docker-compose.yml. The intervals are short, so that the demo's faults show within seconds.

global:
  scrape_interval: 5s
  evaluation_interval: 5s

rule_files:
  - rules.yml

alerting:
  alertmanagers:
    - static_configs:
        - targets: [alertmanager:9093]

scrape_configs:
  # One job for everything that reads one topic.
  - job_name: classifier-monitor
    static_configs:
      - targets: [monitor:8710]
    # The workers and the merger share this name. Without the `scale` profile it has no address, so nothing is down.
    dns_sd_configs:
      - names: [scale.classifier-monitor.internal]
        type: A
        port: 8710
