"""Events from typed columns: pandas, Polars and Arrow tables, and dicts of arrays."""

from monitor.sources.frames.frame import Frame, pieces
from monitor.sources.frames.values import plain

__all__ = ["Frame", "pieces", "plain"]
