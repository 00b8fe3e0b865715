"""The monitor as a library."""

from monitor.api.live import Monitor
from monitor.api.offline import evaluate
from monitor.api.report import Report

__all__ = ["Monitor", "Report", "evaluate"]
