"""A file's incidents. All its events are at hand, so the order of its rows makes no difference."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache, cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from monitor.incidents import matching
from monitor.incidents.advice import cuts_of, highest, spans_between
from monitor.incidents.findings import Cut, Findings, Trace, Unjudged, listed, simultaneous
from monitor.incidents.matching import WHOLE_MODEL, keys_of
from monitor.incidents.outcomes import Kind, Logs, Outcomes, added
from monitor.incidents.ranges import Range
from monitor.incidents.roster import UNNAMED, Roster
from monitor.incidents.runs import Followed, false_ones, follow, in_order
from monitor.incidents.seen import Seen
from monitor.incidents.tables import Points, Spans
from monitor.stats.arrays import Floats, Ints, Mask, run_starts


class WholeFile:
    def __init__(
        self, points: Points, roster: Roster, segments: Mapping[str, Sequence[str]], gap: float, sign: int
    ) -> None:
        """`segments` has each field's names, and `sign` is -1 if lower scores mean positive."""
        is_timed = ~np.isnan(points.time)
        self._has_times = bool(is_timed.any())
        self._untimed = int(np.count_nonzero(~is_timed)) * self._has_times
        points = points.where(is_timed) if self._has_times else points.replaced(time=np.arange(1.0, len(points) + 1))
        self._gap, self._sign = gap * self._has_times, sign
        self._sizes = {"": 1} | {field: len(names) for field, names in segments.items()}
        # Entities are numbered by name, so that nothing follows from which of them came first.
        self._names, self._roster = np.sort(roster.names), Roster()
        self._roster.admit(self._names.tolist(), np.inf)
        points = points.replaced(entity=self._roster.known(roster.names.tolist()).take(points.entity))
        points = points[in_order(points)]
        self._simultaneous = simultaneous(points)
        if self._simultaneous:
            ranks = (np.argsort(np.argsort(names)).take(points.segment(field)) for field, names in segments.items())
            points = points[
                np.lexsort((points.score, *ranks, ~points.flagged, -points.truth, points.time, points.entity))
            ]
        self._points, self._seen = points, Seen().plus(points, int(self._roster.known([UNNAMED])[0]))
        blank = Followed.blank(len(roster), list(segments))
        moments = points.replaced(truth=self._by_moment(points.truth), flagged=self._by_moment(points.flagged))
        step = follow(blank, moments, self._gap)
        self._entities, self._inside = step.followed.entities, step.inside
        self._incidents = step.incidents.plus(step.followed.incidents)
        self._alarms = step.alarms.plus(step.followed.alarms)

    def by_labels(self) -> Findings:
        incidents, (alarms, over) = self._incidents, false_ones(self._alarms, self._entities, self._gap, self._seen)
        logs = {field: Outcomes.of_runs(field, incidents, alarms, over) for field in self._sizes}

        def cuts() -> list[Cut]:
            offset = self._points.entity.searchsorted(incidents.entity)
            peaks = highest(self._merit, offset + incidents.first, offset + incidents.last + 1)
            so_far, time = np.append(0, np.cumsum(self._inside)), self._points.time

            def is_false(first: Ints, last: Ints) -> Mask:
                return np.asarray((so_far[last + 1] == so_far[first]) & self._seen.has_truth(time[first]))

            return cuts_of(self._points, self._merit, peaks, ~self._inside, is_false, self._gap, self._sign)

        found = Spans.of_runs(incidents), incidents.detected
        return self._findings(logs, ~self._inside, *found, Spans.of_runs(alarms), None, cache(cuts))

    def by_ranges(self, given: list[Range], strays: list[Range]) -> Findings:
        own, every = matching.placed(given, self._roster)
        points, newest = self._points, self._seen.newest
        ranges = every.where(matching.were_watched(every, self._entities, self._seen.watched))
        ranges = ranges[np.lexsort((ranges.end, ranges.start, ranges.entity))]
        ended = ranges.replaced(end=np.minimum(ranges.end, newest))
        outside = ~matching.touch(ranges, Spans.of_points(points))
        flags = Spans.of_points(points.where(points.flagged & ~outside))
        detected, logs = matching.judged(ended, flags, self, self._sizes, newest)
        alarms = Spans.of_runs(self._alarms)
        alarms = alarms.where(~matching.touch(ranges, alarms))

        def cuts() -> list[Cut]:
            is_whole, by_time = ranges.entity == WHOLE_MODEL, np.argsort(points.time)
            whole, keys = ranges.where(is_whole), keys_of(np.full(len(points), WHOLE_MODEL), points.time[by_time])
            peaks = np.append(
                highest(self._merit, *_rows_in(self._keys, ranges.where(~is_whole))),
                highest(self._merit[by_time], *_rows_in(keys, whole)),
            )

            def is_false(first: Ints, last: Ints) -> Mask:
                return ~matching.touch(ranges, spans_between(points, first, last))

            return cuts_of(points, self._merit, peaks, outside, is_false, self._gap, self._sign)

        unended = [each for each in own if each.end == np.inf and each.start <= newest]
        unjudged = Unjudged(len(every) - len(ranges), 0, strays, unended)
        logs = added(logs, matching.false_alarms_in(self._sizes, alarms))
        return self._findings(logs, outside, ranges, detected, alarms, unjudged, cache(cuts))

    def of_entities(self, ranges: Spans) -> tuple[Floats, Spans]:
        """A range has the segments of its first event; if it has none, of the entity's last before it."""
        first, stop = _rows_in(self._keys, ranges)
        segments = {name: codes[np.minimum(first, stop - 1)] for name, codes in self._points.segments.items()}
        return (stop - first).astype(np.float64), ranges.replaced(**segments)

    def of_segments(self, field: str, ranges: Spans) -> Floats:
        if not len(ranges):
            return np.zeros(0)
        first, stop = _rows_in(np.sort(keys_of(self._points.segment(field), self._points.time)), ranges)
        return (stop - first).astype(np.float64)

    def _findings(
        self,
        logs: Logs,
        outside: Mask,
        incidents: Spans,
        detected: Floats,
        alarms: Spans,
        ranges: Unjudged | None,
        cuts: Callable[[], list[Cut]],
    ) -> Findings:
        points, newest = self._points, self._seen.newest
        chosen = {Kind.OUTSIDE: outside, Kind.FLAGGED_OUTSIDE: outside & points.flagged}
        first = np.full(2, -np.finfo(float).max)
        untimed = Outcomes.rows([Kind.LEFT_OUT, Kind.REFUSED], np.zeros(2, np.int32), first, 0, self._untimed)
        by_entity = np.argsort(incidents.entity, kind="stable")
        alarms = alarms[np.argsort(alarms.entity, kind="stable")]
        return Findings(
            added(logs, Outcomes.of_events(self._sizes, points, chosen, newest), {"": untimed}),
            self._seen,
            listed(incidents[by_entity], detected[by_entity], self._names, None),
            listed(alarms, alarms.start, self._names, None),
            {"no_time": self._untimed} if self._untimed else {},
            self._simultaneous,
            ranges,
            self._trace,
            self._names.tolist(),
            self._has_times,
            cuts,
        )

    def _trace(self, name: str) -> Trace | None:
        if (number := int(self._roster.known([name])[0])) < 0:
            return None
        own = self._points.scored(number)
        return Trace(own.time, own.score)

    @cached_property
    def _keys(self) -> NDArray[np.complex128]:
        return keys_of(self._points.entity, self._points.time)

    @cached_property
    def _merit(self) -> Floats:
        return self._by_moment(np.nan_to_num(self._sign * self._points.score, nan=-np.inf))

    def _by_moment(self, values: NDArray[Any]) -> NDArray[Any]:
        """An entity's events of one moment have no order, so each is as positive, and as flagged, as any of them."""
        if not self._simultaneous:
            return values
        starts = run_starts(self._points.entity, self._points.time)
        return np.maximum.reduceat(values, starts).repeat(np.diff(starts, append=len(values)))


def _rows_in(keys: NDArray[np.complex128], ranges: Spans) -> tuple[Ints, Ints]:
    first = keys.searchsorted(keys_of(ranges.entity, ranges.start))
    return first, keys.searchsorted(keys_of(ranges.entity, ranges.end), "right")
