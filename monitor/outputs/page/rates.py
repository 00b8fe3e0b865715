"""The rates that objectives speak of, with their bounds: over time, and from segment to segment."""

import numpy as np

from monitor.outputs.page.selection import View
from monitor.outputs.report import Json
from monitor.snapshot import Snapshot
from monitor.stats import bounds
from monitor.stats.arrays import Floats, ratio
from monitor.stats.confusion import HITS_AND_MISSES
from monitor.stats.history import Timeline
from monitor.tracking.segments import WHOLE
from monitor.tracking.window_metrics import WindowMetrics
from monitor.tracking.windows import ALL

_LEAST_TRIALS = 30
_LEAST_RARER_OUTCOMES = 5
_FEW_POINTS, _MOST_POINTS = 20, 80
_WORST_SEGMENTS = 8


def trends(snapshot: Snapshot, view: View, code: int) -> Json | None:
    """Recall and FPR through the window, and precision if it has an objective. None where no history is kept."""
    result, timeline = view.result, view.result.timeline(code)
    if result.rates_withheld or not len(timeline.time):
        return None
    timed = result.window in snapshot.settings.time_windows or _runs_with_the_clock(timeline.time)
    events = np.cumsum(timeline.tp + timeline.fp + timeline.fn + timeline.tn)
    ends = np.minimum(timeline.time, snapshot.time or np.inf) if timed else events.astype(np.float64)
    shown = {"recall", "false_positive_rate", *(each.objective.metric for each in view.verdicts)}
    confidence = snapshot.settings.confidence
    return {
        "timed": timed,
        # A change is placed by the count of all events, which is this axis only if every one of them is on it.
        "counts_every_event": result.window == ALL and int(events[-1]) == snapshot.events,
        "rates": {
            metric: _trend(
                timeline, ends, metric, confidence, result.effect(metric, code), result.weight_effect(metric, code)
            )
            for metric in HITS_AND_MISSES
            if metric in shown
        },
    }


def _runs_with_the_clock(time: Floats) -> bool:
    """Stretches are in order of arrival: their times may be missing, shuffled, or all of one burst."""
    steps = np.diff(time)
    return bool(np.isfinite(time).all() and (steps >= 0).all() and 2 * np.count_nonzero(steps) >= len(steps))


def _trend(timeline: Timeline, ends: Floats, metric: str, confidence: float, effect: float, unit: float) -> Json:
    """`unit` is the weight that tells as much as one event."""
    hits, misses = (getattr(timeline, name) for name in HITS_AND_MISSES[metric])
    used = hits + misses > 0
    hits, misses, ends = hits[used], misses[used], ends[used]
    if used.any():
        starts = _pools(hits / unit, misses / unit, ends)
        hits, misses, ends = (
            np.add.reduceat(hits, starts),
            np.add.reduceat(misses, starts),
            np.maximum.reduceat(ends, starts),
        )
    return {
        "at": ends.tolist(),
        "hits": hits.tolist(),
        "trials": (hits + misses).tolist(),
        "lower": bounds.lower(hits / effect, misses / effect, confidence).round(6).tolist(),
        "upper": bounds.upper(hits / effect, misses / effect, confidence).round(6).tolist(),
    }


def _pools(hits: Floats, misses: Floats, ends: Floats) -> list[int]:
    """Where each pool of stretches starts. They fill from the newest back, so the last point is never a scrap."""
    trials = hits + misses
    # A rare outcome needs larger pools before its bounds say anything, but not so large that the line loses its shape.
    points = np.clip(min(hits.sum(), misses.sum()) / _LEAST_RARER_OUTCOMES, _FEW_POINTS, _MOST_POINTS)
    least = max(_LEAST_TRIALS, trials.sum() / points)
    starts, held = [], 0.0
    for index in reversed(range(len(trials))):
        held += float(trials[index])
        if held >= least and (index == 0 or ends[index - 1] < ends[index]):
            starts.append(index)
            held = 0
    return [0, *reversed(starts[:-1])]


def worst_segments(view: View, code: int) -> Json | None:
    """The first few of `ranked_segments`, each beside the rest of its field. None for a model without segments."""
    metric, ranked = _metric_in_question(view), ranked_segments(view, code)
    if not ranked:
        return None
    confidence = view.result.settings.confidence

    def row(result: WindowMetrics) -> Json:
        rest = [each for each in ranked if each.segment.field == result.segment.field and each is not result]
        here, elsewhere = _counts([result], code, metric).sum(axis=1), _counts(rest, code, metric).sum(axis=1)
        rates = {name: _counts([result], code, name).sum(axis=1) for name in HITS_AND_MISSES}
        effect = result.effect(metric, code)
        worst_elsewhere = 1 - _at_best(elsewhere[::-1] / effect, metric, confidence)
        return {
            "field": result.segment.field,
            "segment": result.segment.value,
            "labelled": result.counts.labelled,
            "withheld": result.rates_withheld is not None,
            "rates": {name: _rate(each) for name, each in rates.items()},
            "elsewhere": _rate(elsewhere),
            "stands_out": bool(_at_best(here / effect, metric, confidence) < worst_elsewhere),
        }

    return {"metric": metric, "of": len(ranked), "rows": list(map(row, ranked[:_WORST_SEGMENTS]))}


def ranked_segments(view: View, code: int) -> list[WindowMetrics]:
    """Worst first, by the best value that each one's evidence allows: a few unlucky events top no list."""
    results = [each for each in view.model.results() if each.segment != WHOLE and each.window == view.result.window]
    metric = _metric_in_question(view)
    units = np.array([each.weight_effect(metric, code) for each in results])
    at_best = _at_best(_counts(results, code, metric) / units, metric, view.result.settings.confidence)
    return [results[index] for index in np.argsort(at_best, kind="stable")]


def _metric_in_question(view: View) -> str:
    rates = (each for each in view.verdicts if each.objective.metric in HITS_AND_MISSES)
    verdict = min(rates, key=lambda each: each.state != "breached", default=None)
    return verdict.objective.metric if verdict else "recall"


def _counts(results: list[WindowMetrics], code: int, metric: str) -> Floats:
    """A row of hits and a row of misses. A result whose rates are withheld has neither."""
    return np.array(
        [
            [0 if each.rates_withheld else getattr(each.counts, name)[code] for each in results]
            for name in HITS_AND_MISSES[metric]
        ],
        dtype=np.float64,
    )


def _rate(counts: Floats) -> float | None:
    return float(ratio(counts[0], counts.sum())) if counts.any() else None


def _at_best(counts: Floats, metric: str, confidence: float) -> Floats:
    """The highest plausible share of right answers; NaN without trials."""
    right, wrong = counts[::-1] if metric == "false_positive_rate" else counts
    return bounds.upper(right, wrong, confidence)
