"""A stream's incidents.

Each entity's newest events are held back, so that one which comes late can still take its place. They count at once
all the same: the findings are what was followed for good, and then the held events, followed on trial.
"""

import copy
import math
from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np

from monitor.incidents import traces
from monitor.incidents.findings import Findings, Stuck, Trace, Unjudged, listed, simultaneous
from monitor.incidents.outcomes import Kind, Logs, Outcomes, added
from monitor.incidents.roster import UNNAMED, Roster
from monitor.incidents.runs import Followed, false_ones, follow, in_order
from monitor.incidents.seen import Seen
from monitor.incidents.tables import Entities, Listed, Points, Runs, Spans
from monitor.stats.arrays import Codes, Floats, Mask, no_floats, run_starts

MOST_ENTITIES = 200_000
MOST_LISTED = 1000

_HELD_EVENTS, _HELD_SECONDS, _FEWEST_HELD = 16, 60, 2
_LOG_SLACK = 1000
_STUCK_SECONDS, _STUCK_EVENTS = 86400, 20


class Stream:
    """Its labels give the incidents. Every table is replaced and never changed, so that it can be shared."""

    def __init__(self, fields: Sequence[str], gap: float) -> None:
        self._fields, self._gap = fields, gap
        self.roster, self.seen = Roster(), Seen()
        self.held = Points.blank(0, fields).replaced(arrived=no_floats())
        self.followed = Followed.blank(0, fields)
        self.logs: Logs = {field: Outcomes.blank() for field in ("", *fields)}
        self.incidents = self.alarms = listed(Spans.blank(), no_floats(), self.roster.names, None)
        """The latest that have ended."""
        self.traces: traces.Traces = {}
        self.left_out: dict[str, int] = {}
        self.simultaneous = 0
        self._is_due = np.zeros(0, dtype=bool)
        """By entity: whether it has events that were numbered, and not yet added."""
        self._pooled_rows: dict[str, int] = {}

    def number(self, names: Sequence[str], idle_before: float, most: float) -> Codes:
        """Gives new entities their numbers, up to `most`. These stay theirs until the next `add`.

        A backlog may bring more than fit, long before the clock finds any idle. Then their events' times decide.
        """
        numbers = self.roster.known(names)
        self._is_due[numbers[numbers >= 0]] = True
        if len(new := np.flatnonzero(numbers < 0)):
            wanted = list(map(names.__getitem__, new.tolist()))
            distinct = list(dict.fromkeys(wanted))
            if len(self.roster.numbers) + len(distinct) > most and (idle := self.idle(dated_before=idle_before)).any():
                self.release(idle)
            self.roster.admit(distinct, most)
            numbers[new] = self.roster.known(wanted)
            self.make_room()
            self._is_due[numbers[numbers >= 0]] = True
        return numbers

    def make_room(self) -> None:
        """For all the entities of the roster."""
        entities, size = self.followed.entities, len(self.roster)
        self.followed = self.followed._replace(
            entities=entities.plus(Entities.blank(size - len(entities), self._fields))
        )
        self._is_due = np.append(self._is_due, np.zeros(size - len(self._is_due), dtype=bool))

    def add(self, points: Points, now: float, room: int) -> None:
        """`room` is how many events may be held."""
        entities = self.followed.entities.updated(self._is_due, arrived=now)
        self.followed, self._is_due = self.followed._replace(entities=entities), np.zeros_like(self._is_due)
        faults = {"too_many_entities": points.entity < 0, "no_time": np.isnan(points.time)}
        faults["out_of_order"] = points.time < entities.last.take(points.entity)
        is_left_out = np.zeros(len(points), dtype=bool)
        for reason, rows in faults.items():
            if count := int(np.count_nonzero(rows & ~is_left_out)):
                self.left_out = self.left_out | {reason: self.left_out.get(reason, 0) + count}
                is_left_out |= rows
        lost, points = points[np.flatnonzero(is_left_out)], points.where(~is_left_out)
        self.seen = self.seen.plus(points, int(self.roster.known([UNNAMED])[0]))
        if len(lost):
            at, every = self.seen.newest if self.seen.events else now, np.ones(len(lost), dtype=bool)
            for kind, time in ((Kind.LEFT_OUT, np.fmin(lost.time, at)), (Kind.REFUSED, np.full(len(lost), at))):
                self._log(Outcomes.of_events(self.logs, lost.replaced(time=time), {kind: every}, at))
        if len(points):
            self.note(points.entity, np.where(points.flagged | (points.truth > 0), points.time, -np.inf))
            self._follow(self._hold(points.replaced(arrived=np.broadcast_to(now, len(points))), now, room))

    def note(self, entity: Codes, notable: Floats) -> None:
        """These entities had incidents or alarms then."""
        if len(self.traces) == traces.MOST_TRACED:
            rows = np.flatnonzero(notable > min(each.notable for each in self.traces.values()))
            entity, notable = entity[rows], notable[rows]
        self.traces = traces.chosen(self.traces, entity, notable)

    def idle(self, arrived_before: float = math.inf, dated_before: float = math.inf) -> Mask:
        """By entity."""
        arrived = self.followed.entities.arrived
        return (arrived > 0) & (arrived < arrived_before) & (self._last() < dated_before) & ~self._is_due

    def _last(self) -> Floats:
        """The time of each entity's last event, held or not."""
        return self.followed.entities.updated(self.held.entity, last=self.held.time).last

    def end_runs(self, chosen: Mask) -> bool:
        """Ends the incidents and alarms of these entities, and says whether there was anything to do."""
        is_held = chosen[self.held.entity]
        ready, self.held = self.held.where(is_held), self.held.where(~is_held)
        self._follow(ready)
        entities, incidents, alarms = self.followed
        ending = chosen[incidents.entity], chosen[alarms.entity]
        self.followed = Followed(entities, incidents.where(~ending[0]), alarms.where(~ending[1]))
        self._count(incidents.where(ending[0]), alarms.where(ending[1]))
        return bool(len(ready) or ending[0].any() or ending[1].any())

    def release(self, chosen: Mask) -> None:
        """Forgets these entities, and keeps what they counted for."""
        self.end_runs(chosen)
        numbers, blank = np.flatnonzero(chosen).astype(np.int32), Entities.blank(1, self._fields).arrays
        self.followed = self.followed._replace(entities=self.followed.entities.updated(numbers, **blank))
        self.traces = {number: each for number, each in self.traces.items() if not chosen[number]}
        self.roster.release(numbers)

    def expire(self, arrived_before: float) -> bool:
        """Whether any entity was idle."""
        if is_any := bool((idle := self.idle(arrived_before=arrived_before)).any()):
            self.release(idle)
        return is_any

    def rewind(self, time: float) -> None:
        """For a clock that was ahead. What is dated later is moved to this time, or all that follows would be late."""
        self.end_runs(self._last() > time)
        entities = self.followed.entities.capped(time, "first", "last", "arrived")
        entities = entities.replaced(first=np.where(entities.events > 0, entities.first, np.inf))
        self.followed, self.seen = self.followed._replace(entities=entities), self.seen.rewound(time)
        self.logs = {field: log.capped(time, "time") for field, log in self.logs.items()}
        self.incidents, self.alarms = (
            each.capped(time, "start", "end", "detected") for each in (self.incidents, self.alarms)
        )
        self.traces = {
            number: each for number, each in self.traces.items() if each.time.max(initial=each.notable) <= time
        }

    def change_tables(self, change: Callable[[Any], Any]) -> None:
        """For segments that merge, and fields that come or go."""
        self.held, self.followed = change(self.held), Followed(*map(change, self.followed))

    def findings(self) -> Findings:
        trial = self._on_trial()
        _, incidents, alarms = trial.followed
        caught = incidents.where(~np.isnan(incidents.detected))
        trial._log({field: Outcomes.of_runs(field, caught, alarms[:0], no_floats()) for field in self.logs})
        lasting = Spans.of_runs(incidents).replaced(end=np.full(len(incidents), np.inf))
        trial._list(lasting, incidents.detected, lasting[:0])
        return trial._found(None)

    def _found(self, ranges: Unjudged | None) -> Findings:
        names = self.roster.names
        traced = {names[number]: Trace(each.time, each.score) for number, each in self.traces.items()}
        lists = self.incidents, self.alarms
        return Findings(
            self.logs,
            self.seen,
            *lists,
            self.left_out,
            self.simultaneous,
            ranges,
            traced.get,
            sorted(traced),
            stuck=self._stuck(),
        )

    def _stuck(self) -> Stuck:
        entities, incidents, alarms = self.followed
        is_active = entities.last > self.seen.newest - _STUCK_SECONDS
        is_long = (alarms.end - alarms.start > _STUCK_SECONDS) & (alarms.last - alarms.first >= _STUCK_EVENTS)
        stuck = np.setdiff1d(alarms.entity[is_long & is_active[alarms.entity]], incidents.entity)
        return Stuck(self.roster.names[stuck].tolist(), int(np.count_nonzero(is_active)))

    def _hold(self, new: Points, now: float, room: int) -> Points:
        """Puts these in order among the held ones, and returns those that are held no longer."""
        points = self.held.plus(new)
        order = in_order(points)
        is_held = _are_held(points.entity[order], (points.arrays["arrived"] > now - _HELD_SECONDS)[order], room)
        self.held = points[order[is_held]]
        return points.replaced(arrived=None)[order[~is_held]]

    def _follow(self, points: Points) -> None:
        if not len(points):
            return
        self.followed, incidents, alarms, inside = follow(self.followed, points, self._gap)
        chosen = {Kind.OUTSIDE: ~inside, Kind.FLAGGED_OUTSIDE: ~inside & points.flagged}
        self._log(Outcomes.of_events(self.logs, points, chosen, self.seen.newest))
        self.traces, self.simultaneous = traces.extended(self.traces, points), self.simultaneous + simultaneous(points)
        self._count(incidents, alarms)

    def _count(self, incidents: Runs, alarms: Runs) -> None:
        """These have ended."""
        alarms, over = false_ones(alarms, self.followed.entities, self._gap, self.seen)
        self._log({field: Outcomes.of_runs(field, incidents, alarms, over) for field in self.logs})
        self._list(Spans.of_runs(incidents), incidents.detected, Spans.of_runs(alarms))

    def _list(self, incidents: Spans, detected: Floats, alarms: Spans) -> None:
        def longer(was: Listed, new: Spans, detected: Floats) -> Listed:
            if not len(new):
                return was
            return was.plus(listed(new, detected, self.roster.names, MOST_LISTED)).latest(MOST_LISTED)

        self.incidents = longer(self.incidents, incidents, detected)
        self.alarms = longer(self.alarms, alarms, alarms.start)

    def _log(self, new: Logs) -> None:
        self.logs = added(self.logs, new)
        for field, log in self.logs.items():
            if len(log) > 2 * self._pooled_rows.get(field, 0) + _LOG_SLACK:
                self.logs[field] = log.pooled(self.seen.newest if self.seen.events else float(log.time.max()))
                self._pooled_rows[field] = len(self.logs[field])

    def _on_trial(self) -> Self:
        """A copy that has followed the held events too. It lasts a moment, so its logs are not worth pooling."""
        trial = copy.copy(self)
        trial._pooled_rows = dict.fromkeys(self.logs, 2**62)
        trial._follow(self.held)
        return trial


def _are_held(entity: Codes, is_recent: Mask, room: int) -> Mask:
    """Of events in order: each entity's newest few, and all from the first that came lately, within `room`."""
    starts, rows = run_starts(entity), np.arange(len(entity))
    stops = np.append(starts[1:], len(entity))
    first = np.minimum(np.minimum.reduceat(np.where(is_recent, rows, len(rows)), starts), stops - _HELD_EVENTS)
    first = np.maximum(first, stops - max(room // len(starts), _FEWEST_HELD))
    return np.asarray(rows >= first.repeat(stops - starts))
