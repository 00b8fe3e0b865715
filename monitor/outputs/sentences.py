"""How an objective stands, in words."""

import math
from datetime import UTC, datetime

from monitor.alerting.objectives import OBSTACLES, Verdict
from monitor.stats.confusion import RATE_OUTCOMES
from monitor.tracking.segments import WHOLE, Segment

_UNITS = {"year": 365 * 86400, "month": 30 * 86400, "day": 86400, "hour": 3600, "minute": 60, "second": 1}
_CUTS = {"onset": " since the change began", "recovery": " since it recovered"}


def describe(verdict: Verdict) -> str:
    objective = verdict.objective
    goal = " and ".join(
        f"at {'least' if side == 'min' else 'most'} {limit:g}" for side, limit in objective.limits.items()
    )
    of_class = f" of class {verdict.class_}" if verdict.class_ else ""
    subject = f"{objective.metric}{of_class}{where(verdict.segment)} ({goal})"
    if verdict.obstacle:
        return f"{subject} cannot be evaluated: {OBSTACLES[verdict.obstacle]}."
    if verdict.is_deferred:
        return f"{subject} is not judged yet: the monitor is catching up."
    lead = "That is the whole file; in time order, it recovered" if verdict.state == "breached" else "Recovered"
    recovered = f" {lead} at {moment(verdict.recovered)}." if verdict.recovered else ""
    return f"{subject} {_standing(verdict)}.{recovered}{_sensitivity(verdict)}"


def where(segment: Segment) -> str:
    return "" if segment == WHOLE else f" where {segment.field} is {segment.value}"


def moment(time: float) -> str:
    return datetime.fromtimestamp(time, UTC).strftime("%Y-%m-%d %H:%M:%SZ")


def _standing(verdict: Verdict) -> str:
    if verdict.value is None or verdict.evidence is None:
        return "has no recent evidence" if verdict.traffic else "has no evidence yet"
    size = f" over {verdict.evidence.trials:,.0f} events" if verdict.limit.metric in RATE_OUTCOMES else ""
    span = _CUTS[verdict.cut_at] if verdict.cut_at else f" in the window {verdict.window}"
    seen = f"{verdict.value:.4g}{size}{span}"
    if verdict.state == "breached":
        worse = f". Since the change began it is {verdict.since_onset.value:.4g}" if verdict.since_onset else ""
        return f"is breached: {seen}, and at best {verdict.bound:.4g}{worse}"
    if verdict.state == "holds":
        if verdict.missed_in and not verdict.recovered:
            return f"is met by {seen}, but is missed in the window {verdict.missed_in}"
        return f"is not breached: {seen}"
    if verdict.limit.meets(verdict.evidence):
        return f"is doubtful: {seen}, but the latest events would page"
    return f"is doubtful: {seen}, and at best {verdict.bound:.4g}. That is not yet enough for a breach"


def _sensitivity(verdict: Verdict) -> str:
    if verdict.state == "breached" or not (sensitivity := verdict.sensitivity):
        return ""
    value, seconds = sensitivity
    verb = "page" if verdict.objective.severity in (None, "critical") else "be a breach"
    outcome = f"would not {verb}" if math.isinf(seconds) else f"would {verb} in about {_span(seconds)}"
    return f" At this traffic, a {'rise' if verdict.limit.is_max else 'fall'} to {value:.10g} {outcome}."


def _span(seconds: float) -> str:
    unit = next((name for name, length in _UNITS.items() if seconds >= 1.5 * length), "second")
    amount = max(round(seconds / _UNITS[unit]), 1)
    return f"{amount:,} {unit}{'s' if amount > 1 else ''}"
