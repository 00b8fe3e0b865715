"""What a window shows by incident: its figures, their trends, its segments, and the answers to a breach."""

import math

import numpy as np

from monitor.alerting.objectives import OBSTACLES, Verdict
from monitor.incidents.outcomes import Kind
from monitor.outputs.page.timeline import marks_of
from monitor.outputs.report import Json
from monitor.outputs.sentences import headline
from monitor.snapshot import ModelView
from monitor.stats import bounds
from monitor.stats.arrays import Floats
from monitor.stats.limits import TRIALS_PER_DAY
from monitor.text import natural
from monitor.tracking.incident_view import IncidentView
from monitor.tracking.segments import WHOLE
from monitor.tracking.window_metrics import WindowMetrics
from monitor.tracking.windows import ALL

_DAY = 86400
_MOST_THRESHOLDS = 12
_FEWEST_IN_A_TREND, _PER_POINT, _FEW_POINTS, _MOST_POINTS = 20, 5, 6, 24
_NO_TIMES = "The events have no times: set `fields.timestamp`."


def by_incident(model: ModelView, result: WindowMetrics) -> Json | None:
    if (view := model.incidents) is None:
        return None
    figures = result.incident_figures
    if reason := _why_none(view, result.window):
        return {"figures": figures, "why_none": reason}
    return {
        "figures": figures,
        "headline": headline(figures),
        "reasons": _why_undefined(view, figures),
        "trends": _trends(view, result),
        "segments": _worst_segments(model, view, result.window),
    }


def advice(model: ModelView) -> Json | None:
    """A few of the thresholds by incident. Among them are the best, and the best of those that meet the objectives."""
    if model.incidents is None or not (every := model.incidents.advice):
        return None
    meeting = [each for each in every if each["meets_objectives"]]
    best, mending = (max(own, key=lambda each: each["incident_f1"] or 0, default=None) for own in (every, meeting))
    wanted = [*every[:: math.ceil(len(every) / _MOST_THRESHOLDS)], every[-1], *meeting[:1], *meeting[-1:]]
    rows = [each for each in every if each in (*wanted, best, mending)]
    return {"rows": rows, "of": len(every), "best": best, "mending": mending}


def commonest_entity(model: ModelView, breach: Verdict) -> Json | None:
    """Where the misses, or the false alarms, lie in the window of a breach."""
    if breach.segment != WHOLE or (marks := marks_of(model)) is None:
        return None
    return marks.commonest("false" if breach.limit.is_per_day else "missed", _start(marks.view, breach.window or ALL))


def _start(view: IncidentView, window: str) -> float:
    return (view.end or 0) - view.settings.time_windows.get(window, math.inf)


def _why_none(view: IncidentView, window: str) -> str | None:
    if kind := view.withheld(window):
        return f"There are no figures by incident, since {OBSTACLES.get(kind, 'the events are in doubt')}."
    if window.isdecimal():
        return "A count window has no figures by incident: it holds labelled events, and not a stretch of time."
    return None


def _why_undefined(view: IncidentView, figures: dict[str, float | None]) -> dict[str, str]:
    """For each leading figure, the reason that applies if it is missing."""
    none, timed = "No incident counts in this window.", view.findings.has_times
    if view.findings.ranges is None:
        unsettled = "The labels stopped before this window, so its alarms may be true or false."
    else:
        settle = view.settings.incidents.settle
        unsettled = f"An alarm counts as false only after `incidents.settle` ({settle}): choose a longer window."
    is_unsettled = figures["false_alarms"] is None
    too_young = "No stretch of time has been judged yet."
    return {
        "incident_recall": none,
        "time_to_detect_seconds": "No incident was caught in this window." if timed else _NO_TIMES,
        "false_alarms": unsettled,
        "false_alarms_per_day": "It needs the false alarms." if is_unsettled else too_young if timed else _NO_TIMES,
        "incident_f1": "It needs the false alarms." if figures["incidents"] else none,
    }


def _trends(view: IncidentView, result: WindowMetrics) -> Json:
    """Each of the two only if it has enough to show. The timeline shows a few better."""
    seen, confidence = view.findings.seen, view.settings.confidence
    if not (view.findings.has_times and seen.events):
        return {}
    since = max(_start(view, result.window), math.nextafter(seen.watched.start[0], -math.inf))
    log = view.outcomes(result.segment.field).between(since, math.inf)
    log = log.where(log.code == result.place)

    def counts(kind: Kind, edges: Floats) -> Floats:
        own = log.where(log.kind == kind)
        return np.bincount(edges[1:-1].searchsorted(own.time), own.count, len(edges) - 1).astype(np.float64)

    trends = {}
    incidents, false_alarms = log.where(log.kind <= Kind.MISSED), log.where(log.kind == Kind.FALSE_ALARM)
    if incidents.count.sum() >= _FEWEST_IN_A_TREND:
        edges = _edges(since, seen.newest, incidents.time)
        caught, missed = counts(Kind.CAUGHT, edges), counts(Kind.MISSED, edges)
        trends["incident_recall"] = _trend(edges, caught, caught + missed, 1, confidence)
    if false_alarms.count.sum() >= _FEWEST_IN_A_TREND:
        edges = _edges(since, view.judged_until, false_alarms.time)
        days = np.diff(seen.seconds_until(edges)) / _DAY
        trends["false_alarms_per_day"] = _trend(
            edges, counts(Kind.FALSE_ALARM, edges), days, TRIALS_PER_DAY, confidence
        )
    return {metric: each for metric, each in trends.items() if len(each["end"]) > 1}


def _edges(since: float, until: float, times: Floats) -> Floats:
    """At multiples of a power of two, which never part what the log has pooled. No stretch at an end is a scrap."""
    # Events often come on a beat, and a stretch that spans few beats would show only that.
    points = np.clip(len(np.unique(times)) / _PER_POINT, _FEW_POINTS, _MOST_POINTS)
    width = 2.0 ** math.ceil(math.log2(max((until - since) / points, 1)))
    inner = np.arange(math.ceil(since / width + 0.5), math.floor(until / width - 0.5) + 1) * width
    return np.array([since, *inner, until])


def _trend(edges: Floats, hits: Floats, trials: Floats, scale: float, confidence: float) -> Json:
    """`scale` is how many trials of the test make one of `trials`."""
    used = trials > 0
    hits, trials = hits[used], trials[used]
    others = np.maximum(trials * scale - hits, 0)
    return {
        "start": edges[:-1][used].tolist(),
        "end": edges[1:][used].tolist(),
        "after_gap": np.append(True, ~used[:-1])[used].tolist(),
        "hits": hits.tolist(),
        "trials": trials.tolist(),
        "lower": (bounds.lower(hits, others, confidence) * scale).round(6).tolist(),
        "upper": (bounds.upper(hits, others, confidence) * scale).round(6).tolist(),
    }


def _worst_segments(model: ModelView, view: IncidentView, window: str) -> Json | None:
    """By the best recall that their evidence allows; or by false alarms, if only those are in breach."""
    rows: list[Json] = []
    for field, breakdown in model.breakdowns.items():
        if field == WHOLE.field or model.settings.is_version(field):
            continue
        counted = view.counted(field, window)
        caught, missed, false_alarms = counted.totals[[Kind.CAUGHT, Kind.MISSED, Kind.FALSE_ALARM]]
        at_best = bounds.upper(caught, missed, view.settings.confidence)
        elsewhere = bounds.lower(caught.sum() - caught, missed.sum() - missed, view.settings.confidence)
        rows += [
            {
                "field": field,
                "segment": breakdown.values[place],
                "caught": int(caught[place]),
                "missed": int(missed[place]),
                "false_alarms": None if counted.days is None else int(false_alarms[place]),
                "at_best": float(np.nan_to_num(at_best[place], nan=1)),
                "stands_out": bool(at_best[place] < elsewhere[place]),
            }
            for place in np.flatnonzero(caught + missed + false_alarms).tolist()
        ]
    breached = {each.objective.metric for each in model.standing.breaches if each.objective.is_by_incident}
    by_alarms = breached == {"false_alarms_per_day"}
    rows.sort(key=lambda row: (row["at_best"], -(row["false_alarms"] or 0), row["field"], natural(row["segment"])))
    if by_alarms:
        rows.sort(key=lambda row: -(row["false_alarms"] or 0))
    return {"by_alarms": by_alarms, "rows": rows} if rows else None
