apiVersion: v2
name: classifier-monitor
description: Watches deployed classifiers, from Kafka to Prometheus
version: 0.3.0
appVersion: 0.3.0
