"""The rates that objectives speak of, with their bounds: over time, and from segment to segment."""

from collections.abc import Sequence

import numpy as np

from monitor.config.settings import VERSION
from monitor.outputs.page.selection import View, label_delay, source_of
from monitor.outputs.report import Json
from monitor.snapshot import Snapshot
from monitor.stats import bounds
from monitor.stats.arrays import Floats, ratio
from monitor.stats.confusion import HITS_AND_MISSES
from monitor.stats.history import Timeline
from monitor.stats.weights import weight_effect
from monitor.tracking.segments import WHOLE
from monitor.tracking.window_metrics import WindowMetrics
from monitor.tracking.windows import ALL

_LEAST_TRIALS = 30
_LEAST_RARER_OUTCOMES = 5
_FEW_POINTS, _MOST_POINTS = 20, 80
_WORST_SEGMENTS = 8


def trends(snapshot: Snapshot, view: View, code: int) -> Json | None:
    """Recall and FPR through the window, and precision if it has an objective. None where no history is kept."""
    shown = {"recall", "false_positive_rate", *(each.objective.metric for each in view.verdicts)}
    own = [each for each in HITS_AND_MISSES if each in shown and source_of(each, view.result, code) is view.result]
    return _trends(snapshot, view.result, code, own, label_delay(view.result))


def review_trends(snapshot: Snapshot, view: View, code: int) -> Json | None:
    """The same for precision, where it comes from reviews. They have times of their own."""
    reviews = source_of("precision", view.result, code)
    if reviews is view.result or _is_withheld(view.result, code, "precision"):
        return None
    trends = _trends(snapshot, reviews, code, ["precision"], 0)
    return trends and trends | {"counts_every_event": False, "of_reviews": True}


def _trends(snapshot: Snapshot, result: WindowMetrics, code: int, metrics: Sequence[str], delay: int) -> Json | None:
    timeline = result.timeline(code)
    if result.rates_withheld or not len(timeline.time):
        return None
    timed = result.window in snapshot.settings.time_windows or _runs_with_the_clock(timeline.time)
    events = np.cumsum(timeline.tp + timeline.fp + timeline.fn + timeline.tn)
    ends = np.minimum(timeline.time, snapshot.time or np.inf) if timed else events.astype(np.float64)
    return {
        "timed": timed,
        "delay": delay,
        # A change is placed by the count of all events, which is this axis only if every one of them is on it.
        "counts_every_event": result.window == ALL and int(events[-1]) == snapshot.events,
        "rates": {metric: _trend(result, code, timeline, ends, metric) for metric in metrics},
    }


def _runs_with_the_clock(time: Floats) -> bool:
    """Stretches are in order of arrival: their times may be missing, shuffled, or all of one burst."""
    steps = np.diff(time)
    return bool(np.isfinite(time).all() and (steps >= 0).all() and 2 * np.count_nonzero(steps) >= len(steps))


def _trend(result: WindowMetrics, code: int, timeline: Timeline, ends: Floats, metric: str) -> Json:
    unit = result.weight_effect(metric, code)  # The weight that tells as much as one event.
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
    # Hits and misses may weigh differently, so a point's variance follows its own rate.
    of_hits, of_misses = (result.diagnosis.weight_effects(result.frozen, metric, code, rate) for rate in (0, 1))
    effect: Floats | float = result.effect(metric, code)
    if of_hits is not None and of_misses is not None:
        effect *= weight_effect(of_hits[result.place], of_misses[result.place], hits / (hits + misses)) / unit
    confidence = result.settings.confidence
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
    metric, ranked = _metric_in_question(view, code), ranked_segments(view, code)
    if not ranked:
        return None
    confidence = view.result.settings.confidence
    units = {each.segment: source_of(metric, each, code).weight_effect(metric, code) for each in ranked}

    def row(result: WindowMetrics) -> Json:
        rest = [each for each in ranked if each.segment.field == result.segment.field and each is not result]
        here, elsewhere = _counts([result], code, metric).sum(axis=1), _counts(rest, code, metric).sum(axis=1)
        effect = source_of(metric, result, code).effect(metric, code)
        heavier = max((units[each.segment] for each in rest), default=1) / units[result.segment]
        worst_elsewhere = 1 - _at_best(elsewhere[::-1] / (effect * heavier), metric, confidence)
        return _row(result, code) | {
            "elsewhere": _rate(elsewhere),
            "stands_out": bool(_at_best(here / effect, metric, confidence) < worst_elsewhere),
        }

    return {"metric": metric, "of": len(ranked), "rows": list(map(row, ranked[:_WORST_SEGMENTS]))}


def versions(view: View, code: int) -> list[Json]:
    """Those with events in the window, the newest first."""
    model, window = view.model, view.result.window
    if not model.releases or window not in (breakdown := model.breakdowns[VERSION]).windows:
        return []
    results = (model.result(VERSION, breakdown.values.index(each.name), window) for each in model.releases)
    rows = (_row(each, code) | each.figures([code], ["flag_rate"])[code] for each in results)
    return [each for each in rows if each["predictions"] or each["labelled"] or each["reviews"]]


def _row(result: WindowMetrics, code: int) -> Json:
    reviews = source_of("precision", result, code)
    return {
        "field": result.segment.field,
        "segment": result.segment.value,
        "predictions": result.predictions,
        "labelled": result.counts.labelled,
        "reviews": None if reviews is result else float(reviews.counts.tp[code] + reviews.counts.fp[code]),
        "withheld": [name for name in HITS_AND_MISSES if _is_withheld(result, code, name)],
        "rates": {name: _rate(_counts([result], code, name).sum(axis=1)) for name in HITS_AND_MISSES},
    }


def ranked_segments(view: View, code: int) -> list[WindowMetrics]:
    """Worst first, by the best value that each one's evidence allows: a few unlucky events top no list.

    Versions follow one another, and so are no rivals: the one that served during any fault would take the blame.
    """
    results = [
        each
        for each in view.model.results()
        if each.segment != WHOLE and each.window == view.result.window
        if not each.settings.is_version(each.segment.field)
    ]
    metric = _metric_in_question(view, code)
    units = np.array([source_of(metric, each, code).weight_effect(metric, code) for each in results])
    at_best = _at_best(_counts(results, code, metric) / units, metric, view.result.settings.confidence)
    return [results[index] for index in np.argsort(at_best, kind="stable")]


def _metric_in_question(view: View, code: int) -> str:
    if not view.result.counts.labelled and source_of("precision", view.result, code) is not view.result:
        return "precision"  # Nothing else is known yet.
    known = HITS_AND_MISSES.keys() - view.result.withholds(code)
    breach, rates = view.breach, (each for each in view.verdicts if each.objective.metric in known)
    verdict = min(rates, key=lambda each: (each is not breach, each.state != "breached"), default=None)
    return verdict.objective.metric if verdict else "recall"


def _is_withheld(result: WindowMetrics, code: int, metric: str) -> bool:
    return result.rates_withheld is not None or metric in result.withholds(code)


def _counts(results: list[WindowMetrics], code: int, metric: str) -> Floats:
    """A row of hits and a row of misses. A result whose rate is withheld has neither."""
    counts = [None if _is_withheld(each, code, metric) else source_of(metric, each, code).counts for each in results]
    return np.array(
        [[0 if each is None else getattr(each, name)[code] for each in counts] for name in HITS_AND_MISSES[metric]],
        dtype=np.float64,
    )


def _rate(counts: Floats) -> float | None:
    return float(ratio(counts[0], counts.sum())) if counts.any() else None


def _at_best(counts: Floats, metric: str, confidence: float) -> Floats:
    """The highest plausible share of right answers; NaN without trials."""
    right, wrong = counts[::-1] if metric == "false_positive_rate" else counts
    return bounds.upper(right, wrong, confidence)
