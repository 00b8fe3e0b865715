"""What answers the questions about a breach: the events since the change began, and only its version's."""

import math

from monitor.alerting.objectives import Verdict
from monitor.config.settings import VERSION
from monitor.outputs.page.comparisons import worst_segment
from monitor.outputs.page.incidents import commonest_entity
from monitor.outputs.page.selection import View, label_delay
from monitor.outputs.report import Json
from monitor.snapshot import ModelView
from monitor.stats.arrays import as_count
from monitor.tracking.segments import WHOLE, Segment, version_named
from monitor.tracking.window_metrics import WindowMetrics, source_of

_EARLY_IN_A_VERSION = 0.1


def answers(view: View, code: int, breach: Verdict) -> Json:
    # Other versions, or a window that reaches back before the change, make it look milder.
    origin = _origin(view.model, breach)
    worst = origin.since_onset or origin
    metric, is_by_incident = breach.objective.metric, breach.objective.is_by_incident
    return {
        "metric": metric,
        "how_bad": {"value": worst.value, "bound": worst.bound, "cut_at": worst.cut_at, "version": worst.version},
        "since_change": None if is_by_incident else _since_change(view, code, breach, origin),
        "worst_segment": None if is_by_incident else worst_segment(view, code, metric),
        "commonest_entity": commonest_entity(view.model, breach) if is_by_incident else None,
    }


def _since_change(view: View, code: int, breach: Verdict, origin: Verdict) -> Json | None:
    """None for a breach that has neither a known start nor a version."""
    metric, segment = breach.objective.metric, origin.segment
    onset = origin.since if origin.onset is None else origin.onset
    # Flags and reviews count at once, but the same events count with their labels only after the delay.
    is_prompt = metric == "flag_rate" or source_of(metric, view.result, code) is not view.result
    delay = label_delay(view.result)
    labelled_since = None if onset is None else onset + delay * is_prompt
    release = next((each for each in view.model.releases if segment == (VERSION, version_named(each.name))), None)
    if release:
        early = release.first + _EARLY_IN_A_VERSION * (release.last - release.first) + delay
        labelled_since = -math.inf if labelled_since is None or labelled_since <= early else labelled_since
    if labelled_since is None:
        return None
    segment_since = None if onset is None else _worst_segment(view.model.since(onset), breach, code)
    return _advice(view.model.since(labelled_since), segment, code) | {
        "worst_segment": segment_since,
        "version": release and release.name,
        "is_whole_version": bool(release) and math.isinf(labelled_since),
        "waits": delay * is_prompt,
    }


def _origin(model: ModelView, breach: Verdict) -> Verdict:
    """The version's breach behind the whole model's. A file that fails as a whole has one only if no other fails."""
    alike = [
        each
        for each in model.standing.breaches
        if breach.segment == WHOLE and model.settings.is_version(each.segment.field)
        if (each.class_, each.limit) == (breach.class_, breach.limit)
        if not breach.is_echo or each.version == breach.version
    ]
    return alike[0] if len(alike) == 1 else breach


def _windows(model: ModelView, segment: Segment) -> list[WindowMetrics]:
    breakdown = model.breakdowns[segment.field]
    return [model.result(segment.field, breakdown.values.index(segment.value), each) for each in breakdown.windows]


def _worst_segment(model: ModelView, breach: Verdict, code: int) -> Json | None:
    metric = breach.objective.metric

    def size(result: WindowMetrics) -> float:
        return source_of(metric, result, code).counts.labelled

    fullest = max(_windows(model, breach.segment), key=size, default=None)
    return worst_segment(View(model, fullest, code), code, metric) if fullest and size(fullest) else None


def _advice(model: ModelView, segment: Segment, code: int) -> Json:
    results = sorted(_windows(model, segment), key=lambda each: -each.counts.labelled)
    if not results or not results[0].counts.labelled:
        return {"labelled": 0}
    basis, advice = results[0], results[0].thresholds(code)
    for latest in results[1:]:  # The model may have changed again since.
        if (cut := (advice or {}).get("meets_objectives")) and latest.refutes(code, cut["threshold"]):
            basis, advice = latest, latest.thresholds(code)
    ranking = basis.ranking(code)
    return {
        "labelled": basis.counts.labelled,
        "window": None if basis is results[0] else basis.window,
        "advice": advice,
        "cuts": ranking and {"positives": as_count(ranking.positives), "negatives": as_count(ranking.negatives)},
        # How many unweighted events of the rarer side would tell as much.
        "evidence": ranking
        and min(
            ranking.positives / basis.weight_effect("recall", code),
            ranking.negatives / basis.weight_effect("false_positive_rate", code),
        ),
    }
