"""Watches deployed classifiers and anomaly detectors."""

from importlib import import_module
from typing import TYPE_CHECKING

from monitor.errors import MonitorError

__all__ = ["Monitor", "MonitorError", "Report", "evaluate"]

if TYPE_CHECKING:
    from monitor.api import Monitor, Report, evaluate
else:

    def __getattr__(name: str) -> object:
        """Every command imports this package, so the API is loaded only when it is asked for."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module("monitor.api"), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
