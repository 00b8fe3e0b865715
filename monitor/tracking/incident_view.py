"""A model's incidents as readers see them: each window's figures, and what withholds them."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from monitor.config.settings import Settings, seconds_in
from monitor.incidents.findings import Findings, Unjudged
from monitor.incidents.outcomes import MOSTLY, TELLING_EVENTS, Counted, Kind, Outcomes, edges_by_age
from monitor.stats.metrics import INCIDENT_METRICS
from monitor.tracking.diagnosis import Diagnosis
from monitor.tracking.doubts import Doubts
from monitor.tracking.incidents import Incidents
from monitor.tracking.model import Model
from monitor.tracking.windows import ALL

_DAY = 86400
_MANY_LEFT_OUT, _MANY_STUCK = 0.1, 0.2
_FEW_EVENTS = 20
_ADVISED = ("incidents_caught", "incident_recall", "false_alarms", "false_alarms_per_day", "incident_f1")
_OF_TIME = ("false_alarms_per_day", "time_to_detect_seconds")


@dataclass(frozen=True, eq=False)
class IncidentView:
    findings: Findings
    settings: Settings
    diagnosis: Diagnosis
    doubts: Doubts
    segments: dict[str, int]
    end: float | None
    """Where the time windows end."""
    _counted: dict[tuple[str, str], Counted] = field(default_factory=dict)

    @staticmethod
    def of(model: Model, diagnosis: Diagnosis, doubts: Doubts, end: float | None) -> "IncidentView | None":
        if (findings := model.accumulator(Incidents).findings) is None:
            return None
        segments = {"": 1} | {name: len(each.names) for name, each in model.state.segments.items()}
        return IncidentView(findings, model.conditions.settings, diagnosis, doubts, segments, end)

    @cached_property
    def settled(self) -> float:
        """Later alarms are not called false yet."""
        if self.findings.ranges is None:
            return self.findings.seen.labelled_until
        return (self.end or 0) - seconds_in(self.settings.incidents.settle) if self.diagnosis.is_live else math.inf

    @property
    def judged_until(self) -> float:
        return min(self.settled, self.findings.seen.newest)

    @property
    def code(self) -> int | None:
        return self.diagnosis.flagged_class

    def outcomes(self, field: str) -> Outcomes:
        log = self.findings.logs[field]
        return log.where(
            ((log.kind != Kind.FALSE_ALARM) | (log.time <= self.settled)) & (log.time > self._since(field))
        )

    def counted(self, field: str, window: str) -> Counted:
        """For a time window, or `all`."""
        if (field, window) not in self._counted:
            since = -math.inf if window == ALL else self._edge((self.end or 0) - self.settings.time_windows[window])
            since = max(since, self._since(field))
            watched = self.findings.seen.seconds_until([since, max(self.judged_until, since)])
            days = float(watched[1] - watched[0]) / _DAY if since < self.settled else None
            own = self.outcomes(field).between(since, math.inf)
            self._counted[field, window] = Counted(own, self.segments[field], days)
        return self._counted[field, window]

    def figures(self, field: str, segment: int, window: str) -> dict[str, float | None]:
        """A count window has none: it holds events, and not a stretch of time."""
        if window.isdecimal() or self.withheld(window):
            return dict.fromkeys(each.name for each in INCIDENT_METRICS)
        counts = self.counted(field, window).of(segment)
        values = {each.name: each.of(counts) for each in INCIDENT_METRICS}
        if not self.findings.has_times:
            values |= dict.fromkeys(_OF_TIME, math.nan)
        return _defined(values)

    @cached_property
    def advice(self) -> list[dict[str, float | bool | None]]:
        """For a file: for each number of incidents caught, the strictest threshold, and what it would have cost."""
        if self.spoiler not in (None, "no_predictions") or self.doubts.spoil("roc_auc", self.code):
            return []
        whole, rows = self.counted("", ALL).of(0), []
        limits = {
            each.metric: each
            for each in self.diagnosis.settings.objectives or []
            if each.is_by_incident and not each.per_segment
        }
        for threshold, caught, false_alarms, rate in self.findings.cuts():
            missed, days = whole.caught + whole.missed - caught, whole.days * self.findings.has_times
            counts = replace(
                whole, caught=caught, missed=missed, false_alarms=false_alarms, days=days, false_positive_rate=rate
            )
            own = {each.name: each.of(counts) for each in INCIDENT_METRICS if each.name in _ADVISED}
            meets = rate < MOSTLY and all(
                (each.min or 0) <= own[name] <= (math.inf if each.max is None else each.max)
                for name, each in limits.items()
            )
            rows.append(
                {
                    "threshold": threshold,
                    **_defined(own),
                    "false_positive_rate": rate,
                    "meets_objectives": meets if limits else None,
                }
            )
        return rows

    def withheld(self, window: str) -> str | None:
        """Why a window has no figures by incident, as an objective would give the reason."""
        if self.spoiler or window.isdecimal():
            return self.spoiler
        return "unfollowed_events" if _lacks_many(self.counted("", window), Kind.LEFT_OUT) else None

    @cached_property
    def spoiler(self) -> str | None:
        """The same, whichever the window."""
        own, seen, ranges = self.diagnosis, self.findings.seen, self.findings.ranges
        if not own.predictions:
            return None
        if doubt := self.doubts.spoil("recall" if ranges is None else "flag_rate", self.code):
            return doubt.obstacle or doubt.kind
        if own.is_ambiguous(own.counts):
            return "ambiguous_labels"
        if not own.counts.flagged.any():
            return "no_predictions"
        if self.code is None or own.unknown_positive:
            return "no_positive_class" if self.code is None else "unknown_class"
        if ranges is not None:
            is_lost = ranges.strays and not (ranges.unwatched or len(self.findings.incidents))
            return "unmatched_ranges" if is_lost else None
        # With no negative label, nothing would ever end an incident.
        return "no_incident_truth" if seen.positive == seen.labelled < seen.events else None

    @cached_property
    def obstacle(self) -> str | None:
        """What keeps an objective from being evaluated now."""
        if self.spoiler:
            return self.spoiler
        if _lacks_many(self.latest(), Kind.REFUSED):
            return "unfollowed_events"
        outside, flagged = self.latest(self.judged_until).totals[[Kind.OUTSIDE, Kind.FLAGGED_OUTSIDE], 0]
        stuck, active = self.findings.stuck
        if flagged >= max(MOSTLY * outside, TELLING_EVENTS) or len(stuck) > _MANY_STUCK * active:
            return "always_flagging"
        return "open_range" if self.overdue else None

    @cached_property
    def overdue(self) -> list[float]:
        """The starts of the ranges that should have been given an end by now."""
        until = min(self.judged_until, self.findings.seen.newest - _DAY)
        return [each.start for each in (self.findings.ranges or Unjudged()).unended if each.start < until]

    def latest(self, until: float | None = None) -> Counted:
        """The whole model's last day of events, or the day up to a time; all of a file."""
        seen, span = self.findings.seen, _DAY if self.diagnosis.is_live else math.inf
        if until is None:
            until = seen.newest if seen.events else self.end or 0
        return Counted(self.findings.logs[""].between(self._edge(until - span), self._edge(until, side=1)), 1, 0)

    def _since(self, field: str) -> float:
        return self.findings.seen.fields_since.get(field, -math.inf)

    def _edge(self, time: float, side: int = 0) -> float:
        """Old outcomes are pooled, so a window begins and ends where a cell does."""
        newest = self.findings.seen.newest
        if not (math.isfinite(time) and time < newest):
            return time
        edges = edges_by_age(newest)
        return float(edges[max(int(np.searchsorted(edges, time)) - 1 + side, 0)])


def _defined(values: dict[str, float]) -> dict[str, float | None]:
    return {name: None if value != value else value for name, value in values.items()}


def _lacks_many(counted: Counted, kind: Kind) -> bool:
    lost, others = counted.totals[kind, 0], counted.totals[Kind.OUTSIDE, 0]
    return bool(lost > _MANY_LEFT_OUT * (lost + others) and lost >= _FEW_EVENTS)
