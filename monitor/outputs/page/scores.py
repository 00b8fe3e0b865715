"""A class's scores as the page draws them: the cuts of its curves and slider, and its histograms."""

import numpy as np

from monitor.outputs.report import Json
from monitor.stats.advice import spread_along_curves
from monitor.stats.arrays import Floats, as_count
from monitor.stats.ranking import Cuts
from monitor.stats.sketch import NEGATIVES, POSITIVES, PREDICTIONS, Sketch
from monitor.tracking.window_metrics import WindowMetrics

_BARS = 40
_CROWDED = 0.5
_EVEN_SPANS = (1e-9, 1e12)
"""Outside these, a range of scores is too fine or too wide to be divided evenly and labelled."""


def cuts(result: WindowMetrics, code: int, most: int, thresholds: list[float]) -> Json | None:
    """About `most` real cuts, strictest first. Among them are the model's own, and that of each threshold."""
    if (ranking := result.ranking(code)) is None:
        return None
    every = ranking.cuts
    own = _own_row(result, code, every)
    kept = np.isin(every.threshold, spread_along_curves(every, most).threshold)
    kept[list(map(every.row_at, thresholds))] = True
    if own is not None:
        kept[own] = True
    return {
        "threshold": list(map(every.shortest, np.flatnonzero(kept).tolist())),
        "tp": list(map(as_count, every.tp[kept].tolist())),
        "fp": list(map(as_count, every.fp[kept].tolist())),
        "positives": as_count(every.positives),
        "negatives": as_count(every.negatives),
        "own": None if own is None else every.shortest(own),
        "of": len(every.threshold),
    }


def _own_row(result: WindowMetrics, code: int, every: Cuts) -> int | None:
    """The cut that flags as many events as the model did, if it made predictions."""
    seen = result.counts.outcomes(code)
    if result.rates_withheld or not seen.tp + seen.fp + seen.fn + seen.tn:
        return None
    return int(np.argmin(np.abs(every.tp + every.fp - seen.tp - seen.fp)))


def distribution(result: WindowMetrics, code: int) -> Json | None:
    """The share of the class's events in each bar, and of the rest; and of all predictions, if some are neither."""
    if (sketch := result.sketch(code)) is None:
        return None
    events, totals = sketch.counts.sum(axis=1), sketch.weighted.sum(axis=1)
    by_label = not result.withheld or result.ranking(code) is not None
    rows = {"positives": POSITIVES, "negatives": NEGATIVES} if by_label else {}
    if events[PREDICTIONS] > sum(events[row] for row in rows.values()):
        rows["predictions"] = PREDICTIONS
    rows = {name: row for name, row in rows.items() if totals[row]}
    if not rows:
        return None
    weights = np.mean([sketch.weighted[row] / totals[row] for row in rows.values()], axis=0)
    edges = _even_edges(sketch, weights)
    even = edges is not None
    if edges is None:
        edges = _edges_by_rank(sketch, weights)
    shares = {name: _bars(sketch, sketch.weighted[row] / totals[row], edges) for name, row in rows.items()}
    return {"even": even, "edges": edges.tolist(), "shares": {k: v.round(6).tolist() for k, v in shares.items()}}


def _even_edges(sketch: Sketch, weights: Floats) -> Floats | None:
    """None if bars of one width would hide the shape, as with saturated or heavy-tailed scores."""
    low, high = float(sketch.low.min()), float(sketch.high.max())
    if not _EVEN_SPANS[0] * max(abs(low), abs(high), 1) < high - low < _EVEN_SPANS[1]:
        return None
    edges = np.linspace(low, high, _BARS + 1)
    crowded = np.sort(_bars(sketch, weights, edges))[-2:].sum() > _CROWDED
    return None if crowded and len(sketch) > _BARS else edges


def _edges_by_rank(sketch: Sketch, weights: Floats) -> Floats:
    order = np.argsort(sketch.low, kind="stable")
    rows = np.searchsorted(np.cumsum(weights[order]), np.arange(_BARS) / _BARS)
    return np.append(np.unique(sketch.low[order[rows]]), sketch.high.max())


def _bars(sketch: Sketch, weights: Floats, edges: Floats) -> Floats:
    """A bin that spans several bars is spread evenly over them."""
    low, high = sketch.low / 2, sketch.high / 2  # Halved, so that no difference overflows.
    wide = low < high
    inner = edges[1:-1, None] / 2
    below = (inner.clip(low[wide], high[wide]) - low[wide]) / (high[wide] - low[wide]) * weights[wide]
    spread = np.diff(below.sum(axis=1), prepend=0, append=weights[wide].sum())
    bar = np.searchsorted(edges[1:-1], sketch.low[~wide], side="right")
    return np.asarray(spread.clip(0) + np.bincount(bar, weights[~wide], minlength=len(edges) - 1))
