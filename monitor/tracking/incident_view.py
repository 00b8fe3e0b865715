"""A model's incidents as readers see them: each window's figures, and the doubts about them."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from monitor.config.settings import Settings, seconds_in
from monitor.incidents.findings import LEFT_OUT, Findings
from monitor.incidents.live import MOST_ENTITIES
from monitor.incidents.outcomes import Counted, Kind, Outcomes, edges_by_age
from monitor.stats.metrics import INCIDENT_METRICS
from monitor.text import moment
from monitor.tracking.diagnosis import Diagnosis
from monitor.tracking.doubts import Doubts
from monitor.tracking.incidents import Incidents
from monitor.tracking.model import Model
from monitor.tracking.windows import ALL

_DAY = 86400
_NAMES_SHOWN = 5
_MANY_LEFT_OUT, _MANY_UNLABELLED = 0.1, 0.2
_FEW_EVENTS, _MOSTLY = 20, 0.5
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
        """The class that a flag names. A model that flags everything never shows its other class."""
        own = self.diagnosis
        return own.code_of("1") if own.positive is None and own.is_zero_or_one else own.positive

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
            meets = rate < _MOSTLY and all(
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
        return "unfollowed_events" if _lacks_many(self.counted("", window)) else None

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
        is_live, log, seen = self.diagnosis.is_live, self.findings.logs[""], self.findings.seen
        span = max(self.settings.time_windows.values(), default=_DAY) if is_live else math.inf

        def latest(until: float) -> Counted:
            return Counted(log.between(self._edge(until - span), self._edge(until, side=1)), 1, 0)

        if _lacks_many(latest(seen.newest if seen.events else self.end or 0)):
            return "unfollowed_events"
        outside, flagged = latest(self.judged_until).totals[[Kind.OUTSIDE, Kind.FLAGGED_OUTSIDE], 0]
        return "always_flagging" if flagged >= max(_MOSTLY * outside, _FEW_EVENTS) else None

    @cached_property
    def notices(self) -> dict[str, str]:
        return dict(self._notices()) if self.diagnosis.predictions else {}

    def _notices(self) -> Iterator[tuple[str, str]]:
        found, seen, is_live = self.findings, self.findings.seen, self.diagnosis.is_live
        give = "set `kafka.incidents_topic`" if is_live else "give them with --incidents"
        if self.spoiler == "no_incident_truth":
            lead = "Only incidents have labels, so none ever ends" if seen.labelled else "No event has a label"
            yield "no_incident_truth", f"{lead}, and there are no figures by incident. If you have their times, {give}."
        elif self.spoiler == "no_predictions" and self.diagnosis.settings.threshold is None:
            yield "no_flags", "The events have no prediction, so there are no figures by incident: set `threshold`."
        elif not self.spoiler and (bare := seen.events - seen.labelled) > _MANY_UNLABELLED * seen.events:
            words = (
                "An alarm among them counts as false, unless an incident is under way, or the labels are away for long."
            )
            yield "unlabelled_events", f"{bare:,} of {seen.events:,} events have no label. {words}"
        if found.left_out:
            causes = "; ".join(f"{count:,} {LEFT_OUT[reason]}" for reason, count in found.left_out.items())
            mend = " Key the records by entity." * ("out_of_order" in found.left_out)
            mend += f" The limit is {MOST_ENTITIES:,}: shorten `retire_after`." * (
                "too_many_entities" in found.left_out
            )
            yield "unfollowed_events", f"Some events are left out of incidents: {causes}.{mend}"
        if self.settings.fields.entity and seen.unnamed:
            yield "unnamed_entities", f"{seen.unnamed:,} events name no entity, and are followed as one series."
        has_own_times = self.settings.fields.timestamp and found.has_times
        if has_own_times and seen.unnamed and found.simultaneous >= max(0.4 * seen.events, _FEW_EVENTS):
            words = "If they are several series, name the field that tells them apart in `fields.entity` (--entity)."
            yield "simultaneous_events", f"Many events share their times, and are followed as one series. {words}"
        if not found.has_times:
            words = "so they are followed in row order, with their numbers for times, and `incidents.gap` is not used."
            yield "incidents_by_row", f"The events have no times, {words} Name their field with --timestamp."
        if self.obstacle == "always_flagging":
            words = "so alarms run together, and incidents are caught by chance. Go by `incident_f1`."
            yield "always_flagging", f"Most events outside incidents are flagged, {words}"
        yield from self._about_ranges()

    def _about_ranges(self) -> Iterator[tuple[str, str]]:
        if (ranges := self.findings.ranges) is None:
            return
        if ranges.strays:
            names = sorted({" of ".join(map(repr, filter(None, (each.entity, each.model)))) for each in ranges.strays})
            shown = ", ".join(names[:_NAMES_SHOWN]) + f" and {len(names) - _NAMES_SHOWN} more" * (
                len(names) > _NAMES_SHOWN
            )
            mend = "Check the spelling" if self.settings.fields.entity else "Set `fields.entity` (--entity)"
            words = f"Ranges are left out that name an entity or a model with no events: {shown}. {mend}."
            yield (
                "unmatched_ranges",
                words + " Until one matches, there are no figures by incident." * bool(self.spoiler),
            )
        if ranges.unwatched:
            words = "from the time of the events: check `timezone` and `date_order` if that is a surprise."
            yield "unwatched_ranges", f"{ranges.unwatched:,} of the ranges are left out, since they lie apart {words}"
        if ranges.too_old:
            words = "came after their alarms had been counted for good, and are left out."
            yield "late_ranges", f"{ranges.too_old:,} of the ranges or their corrections {words}"
        if old := [each.start for each in ranges.unended if each.start < self.judged_until]:
            words = "While it is open, no alarm there is false: give its `end`."
            yield "open_range", f"A range that began at {moment(min(old))} has no end. {words}"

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


def _lacks_many(counted: Counted) -> bool:
    lost, others = counted.totals[Kind.LEFT_OUT, 0], counted.totals[Kind.OUTSIDE, 0]
    return bool(lost > _MANY_LEFT_OUT * (lost + others) and lost >= _FEW_EVENTS)
