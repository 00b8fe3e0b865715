# The demo on a whole stack: `docker compose up --build`. docs/deployment.md describes it.

name: classifier-monitor

x-product: &product
  build: .
  restart: unless-stopped
  environment:
    MONITOR_CONFIG: /etc/classifier-monitor.yml
  volumes:
    - &settings ./config/compose.yml:/etc/classifier-monitor.yml:ro
  depends_on:
    topics: {condition: service_completed_successfully}

x-scale: &scale
  profiles: [scale]
  networks:
    default:
      aliases: [scale.classifier-monitor.internal]

x-checks: &checks
  interval: 10s
  timeout: 5s
  start_period: 30s

services:
  kafka:
    image: &kafka apache/kafka:4.3.0
    restart: unless-stopped
    ports: ["127.0.0.1:9092:9092"]
    # Setting one property here discards all of the image's defaults.
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: INTERNAL://:19092,HOST://:9092,CONTROLLER://:29093
      KAFKA_ADVERTISED_LISTENERS: INTERNAL://kafka:19092,HOST://localhost:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INTERNAL:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INTERNAL
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@kafka:29093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_LOG_RETENTION_HOURS: 24
    volumes:
      - kafka:/var/lib/kafka/data
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-broker-api-versions.sh, --bootstrap-server, "localhost:9092"]
      interval: 15s
      timeout: 30s
      start_period: 90s

  # The monitor never creates a topic.
  topics:
    image: *kafka
    entrypoint: [sh, -ec]
    command:
      - |
        create="/opt/kafka/bin/kafka-topics.sh --bootstrap-server kafka:19092 --create --if-not-exists"
        $$create --topic predictions --partitions 6
        $$create --topic summaries --partitions 1
    depends_on:
      kafka: {condition: service_healthy}

  demo:
    <<: *product
    command: [demo, --bootstrap-servers, "kafka:19092"]
    # It only produces, and serves nothing to check.
    healthcheck: {disable: true}

  monitor:
    <<: *product
    command: [run]
    ports: ["127.0.0.1:8710:8710"]
    volumes:
      - *settings
      - monitor:/var/lib/classifier-monitor

  worker:
    <<: [*product, *scale]
    command: [worker, --summary-topic, summaries]
    deploy: {replicas: 3}

  merger:
    <<: [*product, *scale]
    command: [run, --summary-topic, summaries]
    ports: ["127.0.0.1:8712:8710"]
    volumes:
      - *settings
      - merger:/var/lib/classifier-monitor

  prometheus:
    image: prom/prometheus:v3.13.2
    restart: unless-stopped
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./config/prometheus:/etc/prometheus:ro
      - prometheus:/prometheus
    healthcheck:
      <<: *checks
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:9090/-/ready"]
    # Started sooner, it would report the monitor down while Kafka is still starting.
    depends_on:
      monitor: {condition: service_healthy}

  alertmanager:
    image: prom/alertmanager:v0.34.0
    restart: unless-stopped
    ports: ["127.0.0.1:9093:9093"]
    volumes:
      - ./config/alertmanager:/etc/alertmanager:ro
      - alertmanager:/alertmanager
    healthcheck:
      <<: *checks
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:9093/-/ready"]

  alert-log:
    build: .
    restart: unless-stopped
    entrypoint: [python, /alert_log.py, 0.0.0.0, "8711"]
    volumes:
      - ./config/alertmanager/alert_log.py:/alert_log.py:ro
    healthcheck:
      <<: *checks
      test: [CMD, python, -c, "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8711/healthz')"]

  grafana:
    image: grafana/grafana:13.1.2
    restart: unless-stopped
    ports: ["127.0.0.1:3000:3000"]
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/classifier-monitor.json
    volumes:
      # File by file, since Grafana expects the image's other folders beside them.
      - ./config/grafana/provisioning/dashboards/classifier-monitor.yml:/etc/grafana/provisioning/dashboards/classifier-monitor.yml:ro
      - ./config/grafana/provisioning/datasources/prometheus.yml:/etc/grafana/provisioning/datasources/prometheus.yml:ro
      - ./config/grafana/dashboards:/etc/grafana/dashboards:ro
    healthcheck:
      <<: *checks
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:3000/api/health"]

volumes:
  kafka:
  monitor:
  merger:
  prometheus:
  alertmanager:
