"""The flags and alarms that a live monitor keeps, since a range may yet come for them."""

import math
from collections.abc import Collection, Mapping

import numpy as np
from msgspec import field, structs

from monitor.codec import StoredValue, stored_as
from monitor.incidents import matching
from monitor.incidents.matching import WHOLE_MODEL
from monitor.incidents.outcomes import Kind, Logs, Outcomes, added, edges_by_age
from monitor.incidents.ranges import Range
from monitor.incidents.seen import Seen
from monitor.incidents.tables import Entities, Spans
from monitor.incidents.whereabouts import Whereabouts
from monitor.stats.arrays import Floats, Mask, ratio

MOST_KEPT = 200_000
"""Alarms, and as many flags."""

_ROOM = 0.9


class Estimated:
    """Events are not kept, so those in a range are taken to have come at their entity's or segment's usual pace."""

    def __init__(self, entities: Entities, logs: Logs, seen: Seen, whereabouts: Whereabouts) -> None:
        self._entities, self._logs, self._seen, self._whereabouts = entities, logs, seen, whereabouts

    def of_entities(self, ranges: Spans) -> tuple[Floats, Spans]:
        own = self._entities[ranges.entity.astype(np.int64)]
        seconds = np.minimum(ranges.end, own.last) - np.maximum(ranges.start, own.first)
        pace = np.nan_to_num(ratio(own.events - 1, own.last - own.first))
        return np.where(seconds >= 0, 1 + pace * seconds, 0), self._whereabouts.place(ranges, self._entities)

    def of_segments(self, field: str, ranges: Spans) -> Floats:
        log, sizes = self._logs[field], np.zeros(len(ranges))
        if not len(ranges):
            return sizes
        log = log.where((log.kind == Kind.OUTSIDE) & (log.count > 0))
        edges = edges_by_age(self._seen.newest)
        watched = self._seen.seconds_until(edges), *map(self._seen.seconds_until, (ranges.start, ranges.end))
        for segment in np.unique(log.code).tolist():
            own, rows = log.where(log.code == segment), ranges.entity == segment
            so_far = np.cumsum(np.bincount(edges.searchsorted(own.time), own.count, len(edges)))
            sizes[rows] = np.interp(watched[2][rows], watched[0], so_far) - np.interp(
                watched[1][rows], watched[0], so_far
            )
        return sizes.clip(1) * self._whereabouts.had_events(field, ranges) if field else sizes


class Kept(
    StoredValue,
    rename=stored_as("flags alarms whereabouts began flags_since alarms_since closed lingering too_old too_old_at"),
    frozen=True,
):
    flags: Spans
    alarms: Spans
    whereabouts: Whereabouts
    began: float = -math.inf
    """Up to this time the model had events that were not followed, and that may have caught a range."""
    flags_since: float = -math.inf
    """An alarm that began earlier has lost flags, and counts as flagging throughout."""
    alarms_since: float = -math.inf
    """Alarms that ended earlier are counted for good, so a range that began earlier comes too late."""
    closed: frozenset[str] = frozenset()
    """The keys of the ranges that are not judged again."""
    lingering: Spans = field(default_factory=Spans.blank)
    """Those of them that touch an alarm which is still kept."""
    too_old: int = 0
    too_old_at: float = -math.inf

    def plus(self, flags: Spans, alarms: Spans) -> "Kept":
        return structs.replace(self, flags=self.flags.plus(flags), alarms=self.alarms.plus(alarms))

    def cuts(self) -> tuple[float, float] | None:
        """If there are too many: the times before which flags, and alarms, must go."""
        if max(len(self.flags), len(self.alarms)) <= MOST_KEPT:
            return None
        surplus = (np.sort(each.end)[: -int(_ROOM * MOST_KEPT)] for each in (self.flags, self.alarms))
        flags, alarms = (math.nextafter(each.max(), math.inf) if len(each) else -math.inf for each in surplus)
        return max(flags, alarms), alarms

    def judge_ranges(
        self, ranges: Spans, traffic: Estimated, segments: Mapping[str, int], newest: float
    ) -> tuple[Floats, Logs]:
        """When each was first flagged, and their outcomes. Every event was logged as outside incidents when it came."""
        flags = self.flags.plus(self.alarms.where(self.alarms.start < self.flags_since))
        flags = flags.where(matching.touch(ranges, flags))
        detected, logs = matching.judged(ranges, flags, traffic, segments, newest)
        return detected, added(logs, _events_taken_back(ranges, traffic, segments, newest))

    def judge_alarms(self, ranges: Spans, fields: Collection[str]) -> tuple[Spans, Logs]:
        """The false ones, and their outcomes."""
        ranges = ranges.plus(self.lingering)
        false_alarms = self.alarms.where(~matching.touch(ranges, self.alarms))
        inside = self.flags.where(matching.touch(ranges, self.flags))
        taken_back = {
            each: Outcomes.rows(Kind.FLAGGED_OUTSIDE, inside.segment(each), inside.end, 0, -1) for each in fields
        }
        return false_alarms, added(matching.false_alarms_in(fields, false_alarms), taken_back)

    def refuses(self, new: Range, was: Range | None) -> bool:
        """A range that was known in time has kept its alarms."""
        was_known = was and (was.entity, was.model) == (new.entity, new.model) and was.start <= new.start
        return new.key in self.closed or (new.start < self.alarms_since and not was_known)

    def where(self, flags: Mask, alarms: Mask) -> "Kept":
        return structs.replace(self, flags=self.flags.where(flags), alarms=self.alarms.where(alarms))


def _events_taken_back(ranges: Spans, traffic: Estimated, segments: Mapping[str, int], newest: float) -> Logs:
    """One that is in several ranges is taken back once."""
    ranges = matching.merged(ranges.replaced(end=np.minimum(ranges.end, newest)))
    whole = ranges.where(ranges.entity == WHOLE_MODEL)
    sizes, own = traffic.of_entities(ranges.where(~matching.touch(whole, ranges)))
    logs = {}
    for name, count in segments.items():
        each = matching.in_each_segment(whole, count)
        logs[name] = Outcomes.rows(Kind.OUTSIDE, own.segment(name), own.end, own.end - own.start, -sizes).plus(
            Outcomes.rows(Kind.OUTSIDE, each.entity, each.end, each.end - each.start, -traffic.of_segments(name, each))
        )
    return logs
