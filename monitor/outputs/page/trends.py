"""The rates that objectives speak of over time, with their bounds."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from monitor.outputs.page.selection import View, is_withheld, label_delay
from monitor.outputs.report import Json
from monitor.snapshot import Snapshot
from monitor.stats import bounds
from monitor.stats.arrays import Floats
from monitor.stats.confusion import HITS_AND_MISSES
from monitor.stats.history import Timeline
from monitor.stats.weights import weight_effect
from monitor.tracking.window_metrics import WindowMetrics, source_of
from monitor.tracking.windows import ALL

_LEAST_TRIALS = 30
_LEAST_RARER_OUTCOMES = 5
_FEW_POINTS, _MOST_POINTS = 20, 80
_VISIBLE_GAP = 0.04
"""As a share of the chart's width."""


def trends(snapshot: Snapshot, view: View, code: int) -> Json | None:
    """Recall and FPR through the window, and precision if it has an objective. None where no history is kept."""
    shown = {"recall", "false_positive_rate", *(each.objective.metric for each in view.verdicts)}
    own = [each for each in HITS_AND_MISSES if each in shown and source_of(each, view.result, code) is view.result]
    found = trends_of(snapshot, view.result, code, own)
    return found and found | {"delay": label_delay(view.result)}


def review_trends(snapshot: Snapshot, view: View, code: int) -> Json | None:
    """The same for precision, where it comes from reviews. They have times of their own."""
    reviews = source_of("precision", view.result, code)
    if reviews is view.result or is_withheld(view.result, code, "precision"):
        return None
    found = trends_of(snapshot, reviews, code, ["precision"])
    return found and found | {"delay": 0, "counts_every_event": False, "of_reviews": True}


def trends_of(snapshot: Snapshot, result: WindowMetrics, code: int, metrics: Sequence[str]) -> Json | None:
    timeline = result.timeline(code)
    if result.rates_withheld or not len(timeline.end):
        return None
    first, last = float(timeline.start[0]), float(timeline.end[-1])
    # Up to the present, so that a silence shows; but not where old events would shrink to a line.
    now = snapshot.time if timeline.is_dated else None
    if now and (result.window in snapshot.settings.time_windows or 0 < now - last < last - first):
        last = max(now, first)
    return {
        "timed": timeline.is_dated,
        "span": (first, last),
        # A change is placed by the count of all events, which is this axis only if every one of them is on it.
        "counts_every_event": result.window == ALL and last == snapshot.events,
        "rates": {metric: _trend(result, code, timeline, metric, (first, last)) for metric in metrics},
    }


def _trend(result: WindowMetrics, code: int, timeline: Timeline, metric: str, span: tuple[float, float]) -> Json:
    unit = result.weight_effect(metric, code)  # The weight that tells as much as one event.
    hits, misses = (getattr(timeline, name) for name in HITS_AND_MISSES[metric])
    used = hits + misses > 0
    hits, misses, start, end = hits[used], misses[used], timeline.start[used], timeline.end[used]
    after_gap = start - np.append(-np.inf, end[:-1])[: len(start)] > _VISIBLE_GAP * (span[1] - span[0])
    if used.any():
        firsts = list(_pools(hits / unit, misses / unit, np.flatnonzero(after_gap).tolist()))
        hits, misses, end = (
            np.add.reduceat(hits, firsts),
            np.add.reduceat(misses, firsts),
            np.maximum.reduceat(end, firsts),
        )
        start, after_gap = start[firsts], after_gap[firsts]
    # Hits and misses may weigh differently, so a point's variance follows its own rate.
    of_hits, of_misses = (result.diagnosis.weight_effects(result.frozen, metric, code, rate) for rate in (0, 1))
    effect: Floats | float = result.effect(metric, code)
    if of_hits is not None and of_misses is not None:
        effect *= weight_effect(of_hits[result.place], of_misses[result.place], hits / (hits + misses)) / unit
    confidence = result.settings.confidence
    return {
        "start": np.minimum(start, span[1]).tolist(),
        "end": np.minimum(end, span[1]).tolist(),
        "after_gap": after_gap.tolist(),
        "hits": hits.tolist(),
        "trials": (hits + misses).tolist(),
        "lower": bounds.lower(hits / effect, misses / effect, confidence).round(6).tolist(),
        "upper": bounds.upper(hits / effect, misses / effect, confidence).round(6).tolist(),
    }


def _pools(hits: Floats, misses: Floats, after_gaps: list[int]) -> Iterator[int]:
    """Where each pool of stretches starts. None spans a gap, and they fill from the newest back."""
    trials = hits + misses
    # A rare outcome needs larger pools before its bounds say anything, but not so large that the line loses its shape.
    points = np.clip(min(hits.sum(), misses.sum()) / _LEAST_RARER_OUTCOMES, _FEW_POINTS, _MOST_POINTS)
    least = max(_LEAST_TRIALS, trials.sum() / points)
    for first, stop in pairwise([*after_gaps, len(trials)]):
        starts, held = [], 0.0
        for index in reversed(range(first, stop)):
            if (held := held + float(trials[index])) >= least:
                starts.append(index)
                held = 0
        yield from (first, *reversed(starts[:-1]))
