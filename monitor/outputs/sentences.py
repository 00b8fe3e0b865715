"""How an objective stands, in words."""

import math
from collections.abc import Mapping

from monitor.alerting.objectives import OBSTACLES, Verdict
from monitor.config.settings import VERSION
from monitor.stats.confusion import RATE_OUTCOMES
from monitor.stats.limits import TRIALS_PER_DAY, Evidence, Limit
from monitor.text import moment
from monitor.tracking.segments import WHOLE, Segment

_UNITS = {"year": 365 * 86400, "month": 30 * 86400, "day": 86400, "hour": 3600, "minute": 60, "second": 1}
_CUTS = {"onset": " since the change began", "recovery": " since it recovered"}
_FORMER = {
    None: "",
    "alone": " That version no longer serves.",
    "repeats": " That version no longer serves, but the fault has outlived a release.",
}


def describe(verdict: Verdict) -> str:
    objective = verdict.objective
    goal = " and ".join(
        f"at {'least' if side == 'min' else 'most'} {limit:g}" for side, limit in objective.limits.items()
    )
    of_class = f" of class {verdict.class_}" if verdict.class_ and not objective.is_by_incident else ""
    subject = f"{objective.metric}{of_class}{where(verdict.segment, verdict.version)} ({goal})"
    if verdict.obstacle:
        return f"{subject} cannot be evaluated: {OBSTACLES[verdict.obstacle]}."
    if verdict.is_deferred:
        return f"{subject} is not judged yet: the monitor is catching up."
    lead = "That is the whole file; in time order, it recovered" if verdict.state == "breached" else "Recovered"
    recovered = f" {lead} at {moment(verdict.recovered)}." if verdict.recovered else ""
    return f"{subject} {_standing(verdict)}.{recovered}{_FORMER[verdict.former]}{_sensitivity(verdict)}"


def where(segment: Segment, version: str | None = None) -> str:
    is_version = version is not None and segment == Segment(VERSION, version)
    place = "" if segment == WHOLE or is_version else f" where {segment.field} is {segment.value}"
    return place if version is None else f"{place} in version {version}"


def _standing(verdict: Verdict) -> str:
    if verdict.value is None or verdict.evidence is None:
        return "has no recent evidence" if verdict.traffic else "has no evidence yet"
    size = _size(verdict.limit, verdict.evidence, verdict.is_weighted)
    within = _CUTS[verdict.cut_at] if verdict.cut_at else f" in the window {verdict.window}"
    seen = f"{_figure(verdict.value)}{size}{within}"
    if verdict.state == "breached":
        worse = f". Since the change began it is {_figure(verdict.since_onset.value)}" if verdict.since_onset else ""
        return f"is breached: {seen}, and at best {_figure(verdict.bound)}{worse}"
    if verdict.state == "holds":
        if verdict.missed_in and not verdict.recovered:
            return f"is met by {seen}, but is missed in the window {verdict.missed_in}"
        return f"is not breached: {seen}"
    if verdict.flags_most:
        return f"is doubtful: {seen}, but most of the latest events outside incidents are flagged"
    if verdict.awaits_labels:
        return f"is doubtful: {seen}, but labels that are still to come could reverse that"
    if verdict.limit.meets(verdict.evidence):
        return f"is doubtful: {seen}, but the latest events would page"
    return f"is doubtful: {seen}, and at best {_figure(verdict.bound)}. That is not yet enough for a breach"


def _figure(value: float | None) -> str:
    return f"{value:,.0f}" if value and value >= 1000 else f"{value:.4g}"


def _size(limit: Limit, evidence: Evidence, is_weighted: bool) -> str:
    if limit.is_per_day:
        return f" a day ({evidence.errors:,.0f} in {span(evidence.trials / TRIALS_PER_DAY * _UNITS['day'])})"
    if limit.metric == "incident_recall":
        return f" ({evidence.trials - evidence.errors:,.0f} of {evidence.trials:,.0f} caught)"
    size = f"a weight of {_figure(evidence.trials)}" if is_weighted else f"{evidence.trials:,.0f} events"
    return f" over {size}" if limit.metric in RATE_OUTCOMES else ""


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
    amount = max(round(seconds / _UNITS[unit]), 1)
    return _count(amount, unit)


def headline(figures: Mapping[str, float | None]) -> str:
    """A window's figures by incident, in a sentence."""
    incidents, delay, false_alarms = (figures[name] for name in ("incidents", "time_to_detect_seconds", "false_alarms"))
    caught = (
        f"Caught {figures['incidents_caught']:,} of {_count(incidents, 'incident')}" if incidents else "No incidents"
    )
    speed = "" if delay is None else f", typically after {span(delay)}" if delay else ", typically at once"
    if false_alarms is None:
        return f"{caught}{speed}. No alarm here is old enough to be called false."
    rate = f" ({_rounded(per_day)} a day)" if (per_day := figures["false_alarms_per_day"]) else ""
    return f"{caught}{speed}, with {_count(false_alarms, 'false alarm')}{rate}."


def _count(amount: float, noun: str) -> str:
    return f"{amount:,} {noun}{'' if amount == 1 else 's'}"


def _rounded(value: float) -> str:
    return f"{value:,.0f}" if value >= 10 else f"{value:.2g}"
