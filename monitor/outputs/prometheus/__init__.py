"""Snapshots as Prometheus series."""

from monitor.outputs.prometheus.exposition import Exposition

__all__ = ["Exposition"]
