"""Watches deployed classifiers and anomaly detectors."""
