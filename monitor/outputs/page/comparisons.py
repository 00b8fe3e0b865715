"""Classes, segments and versions side by side, with the worst first."""

import math
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from monitor.config.settings import VERSION
from monitor.outputs.page.selection import View, is_withheld
from monitor.outputs.report import Json
from monitor.snapshot import ModelView
from monitor.stats import bounds
from monitor.stats.arrays import Floats, Mask, as_count, ratio
from monitor.stats.confusion import HITS_AND_MISSES
from monitor.stats.limits import Limit
from monitor.tracking.segments import WHOLE, Segment
from monitor.tracking.window_metrics import Figures, WindowMetrics, source_of

_COMMONEST_CONFUSIONS = 10


class _Contrast(NamedTuple):
    """One rate in each segment, beside the rest of that segment's field."""

    here: Floats
    elsewhere: Floats
    at_best: Floats
    """The highest plausible share of right answers."""
    stands_out: Mask


class _Standards:
    """What a model is held to. A segment without an objective of its own keeps the model's limits."""

    def __init__(self, model: ModelView) -> None:
        self._limits: dict[tuple[Segment, str | None], dict[str, list[Limit]]] = {}
        self._breached = {(each.segment, each.class_) for each in model.standing.breaches}
        for verdict in (each for each in model.standing.verdicts if not each.objective.is_by_incident):
            metric, confidence = verdict.objective.metric, model.settings.confidence
            self._limits.setdefault((verdict.segment, verdict.class_), {})[metric] = [
                Limit(metric, value, side == "max", confidence) for side, value in verdict.objective.limits.items()
            ]

    def metrics(self, classes: Collection[str]) -> list[str]:
        """The usual rates, and whatever else has an objective."""
        judged = (metric for (_, class_), own in self._limits.items() if class_ in classes for metric in own)
        return list(dict.fromkeys([*HITS_AND_MISSES, *judged]))

    def rank(self, segment: Segment, class_: str, figures: Figures, stands_out: bool = False) -> tuple[int, float]:
        """In breach; past a limit, bound and all; unlike its peers; past a limit by what may be chance; the rest."""
        limits = self._limits.get((WHOLE, class_), {}) | self._limits.get((segment, class_), {})
        seen = at_best = 0.0
        for limit in (each for own in limits.values() for each in own):
            if (value := figures[limit.metric]) is not None:
                bound = figures.get(f"{limit.metric}_{'lower' if limit.is_max else 'upper'}")
                seen = max(seen, _excess(limit, value))
                at_best = max(at_best, _excess(limit, value if bound is None else bound))
        tier = [(segment, class_) in self._breached, at_best > 0, stands_out, seen > 0, True].index(True)
        return tier, -at_best


def _excess(limit: Limit, value: float) -> float:
    """By what share its errors pass those that the limit allows."""
    errors = limit.as_error_rate(value)
    return (errors - limit.allowed) / errors if errors > limit.allowed else 0.0


def _with_bounds(metrics: Sequence[str]) -> list[str]:
    return [f"{metric}{end}" for metric in metrics for end in ("", "_lower", "_upper")]


def ranked_classes(model: ModelView, result: WindowMetrics) -> list[Json]:
    """Of those that miss no objective, by the best recall that the evidence allows."""
    standards, names = _Standards(model), result.diagnosis.classes
    metrics = standards.metrics(set(names))
    figures = result.figures(result.codes, _with_bounds(metrics))

    def rank(code: int) -> tuple[object, ...]:
        at_best = figures[code]["recall_upper"]
        return *standards.rank(result.segment, names[code], figures[code]), math.inf if at_best is None else at_best

    return [
        {"class": names[code], "positives": as_count(float(result.counts.actual[code]))}
        | _rates(result, code, figures[code], metrics)
        for code in sorted(result.codes, key=rank)
    ]


def ranked_segments(view: View, code: int) -> Json | None:
    """Of those that miss no objective, by the best value that the evidence allows: a few unlucky events top no list."""
    if not (results := _segments_of(view)):
        return None
    standards, class_, leading = _Standards(view.model), view.class_ or "", _leading_metric(view, code)
    metrics = standards.metrics([class_])
    contrasted = dict.fromkeys(("recall", "false_positive_rate", leading))
    contrasts = {name: _contrast(results, code, name) for name in contrasted}
    ranked = []
    for place, result in enumerate(results):
        figures = result.figures([code], _with_bounds(metrics))[code]
        unlike = [name for name, each in contrasts.items() if each.stands_out[place]]
        at_best = float(np.nan_to_num(contrasts[leading].at_best[place], nan=math.inf))
        row = _row(result, code) | _rates(result, code, figures, metrics) | {"stands_out": unlike}
        ranked.append(((*standards.rank(result.segment, class_, figures, bool(unlike)), at_best), row))
    return {"metric": leading, "rows": [row for _, row in sorted(ranked, key=lambda pair: pair[0])]}


def worst_segment(view: View, code: int, metric: str) -> Json | None:
    """The worst by this rate of those that stand out; empty if none does, and None without segments."""
    if not (results := _segments_of(view)):
        return None
    metric = metric if metric in HITS_AND_MISSES else _leading_metric(view, code)
    contrast = _contrast(results, code, metric)
    if not contrast.stands_out.any():
        return {"metric": metric}
    place = int(np.where(contrast.stands_out, contrast.at_best, np.inf).argmin())
    field, value = results[place].segment
    here, elsewhere = float(contrast.here[place]), float(contrast.elsewhere[place])
    return {"metric": metric, "field": field, "segment": value, "here": here, "elsewhere": elsewhere}


def versions(view: View, code: int) -> list[Json]:
    """Those with events in the window, the newest first."""
    model, window, metrics = view.model, view.result.window, ["flag_rate", *HITS_AND_MISSES]
    if not model.releases or window not in (breakdown := model.breakdowns[VERSION]).windows:
        return []
    results = (model.result(VERSION, breakdown.values.index(each.name), window) for each in model.releases)
    rows = (_row(each, code) | _rates(each, code, each.figures([code], metrics)[code], metrics) for each in results)
    return [each for each in rows if each["predictions"] or each["labelled"] or each["reviews"]]


def commonest_confusions(result: WindowMetrics, code: int | None = None) -> list[tuple[str, str, float]]:
    """Of all classes; or one's commonest misses, and then its commonest false alarms."""
    names = result.diagnosis.classes
    actual, predicted, counts = result.confusion.cells()
    rows: list[int] = []
    for own in [True] if code is None else [actual == code, predicted == code]:
        errors = np.flatnonzero((actual != predicted) & own)
        rows += errors[np.argsort(-counts[errors], kind="stable")[:_COMMONEST_CONFUSIONS]].tolist()
    return [(names[actual[row]], names[predicted[row]], as_count(float(counts[row]))) for row in rows]


def _segments_of(view: View) -> list[WindowMetrics]:
    """Versions follow one another, and so are no rivals: the one that served during any fault would take the blame."""
    return [
        each
        for each in view.model.results()
        if each.segment != WHOLE and each.window == view.result.window
        if not each.settings.is_version(each.segment.field)
    ]


def _row(result: WindowMetrics, code: int) -> Json:
    reviews = source_of("precision", result, code)
    return {
        "field": result.segment.field,
        "segment": result.segment.value,
        "predictions": result.predictions,
        "labelled": result.counts.labelled,
        "positives": as_count(float(result.counts.actual[code])),
        "reviews": None if reviews is result else float(reviews.counts.tp[code] + reviews.counts.fp[code]),
    }


def _rates(result: WindowMetrics, code: int, figures: Figures, metrics: Sequence[str]) -> Json:
    return {
        "rates": {name: figures[name] for name in metrics},
        "withheld": [name for name in metrics if figures[name] is None and is_withheld(result, code, name)],
    }


def _leading_metric(view: View, code: int) -> str:
    if not view.result.counts.labelled and source_of("precision", view.result, code) is not view.result:
        return "precision"  # Nothing else is known yet.
    known = HITS_AND_MISSES.keys() - view.result.withholds(code)
    rates = (each for each in view.verdicts if each.objective.metric in known)
    verdict = min(rates, key=lambda each: each.state != "breached", default=None)
    return verdict.objective.metric if verdict else "recall"


def _contrast(results: list[WindowMetrics], code: int, metric: str) -> _Contrast:
    """A segment stands out if its bound is clear of the bound of the rest."""
    sources, confidence = [source_of(metric, each, code) for each in results], results[0].settings.confidence
    counted = [not is_withheld(each, code, metric) for each in results]
    here = (
        np.array([[getattr(each.counts, name)[code] for each in sources] for name in HITS_AND_MISSES[metric]]) * counted
    )
    units = np.array([each.weight_effect(metric, code) for each in sources])
    effects = np.array([each.effect(metric, code) for each in sources])
    fields = np.array([each.segment.field for each in results])
    elsewhere, heaviest = np.zeros_like(here), np.ones_like(units)
    for own in (fields == field for field in set(fields)):
        elsewhere[:, own], heaviest[own] = here[:, own].sum(axis=1, keepdims=True) - here[:, own], units[own].max()

    def at_best(counts: Floats) -> Floats:
        right, wrong = counts[::-1] if metric == "false_positive_rate" else counts
        return bounds.upper(right, wrong, confidence)

    worst_elsewhere = 1 - at_best(elsewhere[::-1].clip(0) / (effects * heaviest / units))
    rates = (ratio(each[0], each.sum(axis=0)) for each in (here, elsewhere))
    return _Contrast(next(rates), next(rates), at_best(here / units), at_best(here / effects) < worst_elsewhere)
