"""Objectives, changes and incidents, in words."""

import math
from collections.abc import Mapping

from monitor.alerting.change import Change
from monitor.alerting.objectives import OBSTACLES, Verdict
from monitor.config.settings import VERSION
from monitor.outputs.names import capitalised, counted, figure, in_window, metric_name, trials
from monitor.stats.confusion import RATE_OUTCOMES
from monitor.stats.events import MISSING_SEGMENT
from monitor.stats.limits import TRIALS_PER_DAY, Evidence, Limit
from monitor.stats.metrics import BY_INCIDENT
from monitor.text import moment
from monitor.tracking.segments import WHOLE, Segment
from monitor.tracking.windows import ALL

_UNITS = {"year": 365 * 86400, "month": 30 * 86400, "day": 86400, "hour": 3600, "minute": 60, "second": 1}
_CUTS = {"onset": "since the change began", "recovery": "since it recovered"}
_FORMER = {
    None: "",
    "alone": " That version no longer serves.",
    "repeats": " That version no longer serves, but the fault has outlived a release.",
}


def describe(verdict: Verdict, with_sensitivity: bool = True) -> str:
    objective = verdict.objective
    goal = " and ".join(
        f"at {'least' if side == 'min' else 'most'} {limit:g}" for side, limit in objective.limits.items()
    )
    subject = f"{capitalised(subject_of(objective.metric, verdict.class_))}{where(verdict.segment, verdict.version)}"
    subject += f" ({goal})"
    if verdict.obstacle:
        return f"{subject} cannot be evaluated: {OBSTACLES[verdict.obstacle]}."
    if verdict.is_deferred:
        return f"{subject} is not judged yet: the monitor is catching up."
    lead = "That is the whole file; in time order, it recovered" if verdict.state == "breached" else "Recovered"
    recovered = f" {lead} at {moment(verdict.recovered)}." if verdict.recovered else ""
    sensitivity = _sensitivity(verdict) if with_sensitivity else ""
    return f"{subject} {_standing(verdict)}.{recovered}{_FORMER[verdict.former]}{sensitivity}"


def describe_change(change: Change) -> str:
    version = "" if change.version is None else f" with version {change.version!r}"
    return f"{subject_of(change.metric, change.class_)} changed from {change.before:.3g} to {change.after:.3g}{version}"


def subject_of(metric: str, class_: str | None) -> str:
    return metric_name(metric) + (f" of class {class_}" if class_ and metric not in BY_INCIDENT else "")


def where(segment: Segment, version: str | None = None) -> str:
    if segment == Segment(VERSION, MISSING_SEGMENT):
        return " among events with no version"
    is_version = version is not None and segment == Segment(VERSION, version)
    place = "" if segment == WHOLE or is_version else f" where {segment.field} is {segment.value}"
    return place if version is None else f"{place} in version {version}"


def _standing(verdict: Verdict) -> str:
    if verdict.value is None or verdict.bound is None or verdict.evidence is None:
        return "has no recent evidence" if verdict.traffic else "has no evidence"
    limit = verdict.limit
    size = _size(limit, verdict.evidence, verdict.is_weighted)
    window = "in all" if size and verdict.window == ALL else in_window(verdict.window or ALL)
    within = _CUTS[verdict.cut_at] if verdict.cut_at else window
    seen, at_best = f"{figure(verdict.value, 1, limit.value)}{size} {within}", figure(verdict.bound, limit.value)
    if verdict.state == "breached":
        lately = verdict.since_onset.value if verdict.since_onset else None
        worse = "" if lately is None else f". Since the change began it is {figure(lately, 1, limit.value)}"
        return f"is breached: {seen}, and at best {at_best}{worse}"
    if verdict.state == "holds":
        if verdict.missed_in and not verdict.recovered:
            return f"is met by {seen}, but is missed {in_window(verdict.missed_in)}"
        return f"is not breached: {seen}"
    if verdict.flags_most:
        return f"is doubtful: {seen}, but most of the latest events outside incidents are flagged"
    if verdict.awaits_labels:
        return f"is doubtful: {seen}, but labels that are still to come could reverse that"
    if verdict.missed_in:
        return f"is doubtful: {seen}, but it is missed {in_window(verdict.missed_in)}"
    if limit.meets(verdict.evidence):
        return f"is doubtful: {seen}, but the latest events would page"
    return f"is doubtful: {seen}, and at best {at_best}. That is too little evidence for a breach"


def _size(limit: Limit, evidence: Evidence, is_weighted: bool) -> str:
    if limit.is_per_day:
        return f" a day ({evidence.errors:,.0f} in {span(evidence.trials / TRIALS_PER_DAY * _UNITS['day'])})"
    if limit.metric == "incident_recall":
        return f" ({evidence.trials - evidence.errors:,.0f} of {evidence.trials:,.0f} caught)"
    number = evidence.trials if is_weighted else round(evidence.trials)
    return f" over {trials(limit.metric, number, is_weighted)}" if limit.metric in RATE_OUTCOMES else ""


def _sensitivity(verdict: Verdict) -> str:
    if verdict.state == "breached" or not (sensitivity := verdict.sensitivity):
        return ""
    value, seconds = sensitivity
    unit = " a day" * verdict.limit.is_per_day
    verb = "page" if verdict.objective.severity in (None, "critical") else "be a breach"
    outcome = f"would not {verb}" if math.isinf(seconds) else f"would {verb} in about {span(seconds)}"
    return f" At this traffic, a {'rise' if verdict.limit.is_max else 'fall'} to {value:.10g}{unit} {outcome}."


def span(seconds: float) -> str:
    unit = next((name for name, length in _UNITS.items() if seconds >= 1.5 * length), "second")
    return counted(max(round(seconds / _UNITS[unit]), 1), unit)


def headline(figures: Mapping[str, float | None]) -> str:
    """A window's figures by incident, in a sentence."""
    incidents, delay, false_alarms = (figures[name] for name in ("incidents", "time_to_detect_seconds", "false_alarms"))
    caught = (
        f"Caught {figures['incidents_caught']:,} of {counted(incidents, 'incident')}" if incidents else "No incidents"
    )
    speed = "" if delay is None else f", typically after {span(delay)}" if delay else ", typically at once"
    if false_alarms is None:
        return f"{caught}{speed}. No alarm here is old enough to be called false."
    rate = f" ({_rounded(per_day)} a day)" if (per_day := figures["false_alarms_per_day"]) else ""
    return f"{caught}{speed}, with {counted(false_alarms, 'false alarm')}{rate}."


def _rounded(value: float) -> str:
    return f"{value:,.0f}" if value >= 10 else f"{value:.2g}"
