"""Goes through one metric's shifts and quarter hours in time order, and tells news from what recurs."""

import math
from collections.abc import Callable, Iterator
from functools import cached_property

from msgspec.structs import replace

from monitor.alerting.change import Change
from monitor.alerting.course import Course
from monitor.stats.cycle import SLOT, Departure, Precedents

_SLOTS_BETWEEN_MEASURES = 24
_LEAST_SHIFTS = 3
_ROLLOUT = 86400
_ECHO = 2 * 3600  # So long after a departure, the slower watch may still come upon the same change.


class Timetable:
    def __init__(
        self,
        course: Course,
        changes: list[Change],
        precedents: Callable[[], Precedents],
        least: float,
        least_trials: int,
    ) -> None:
        """`changes` are this metric's so far, and are brought up to date. A look is due after `least_trials`."""
        self._course, self._changes, self._least, self._least_trials = course, changes, least, least_trials
        self._find_precedents = precedents

    def follow(self, closed: int, latest: float) -> None:
        """Up to the end of the slot `closed`. The newest event is from the time `latest`."""
        course = self._course
        found, course.found = sorted(course.found, key=lambda each: each.event), []
        for change in found:
            if change.is_canary:
                if not any(each.version == change.version for each in self._changes if not each.expected):
                    self._changes.append(change)
            elif math.isnan(change.time):
                self._take(change)
            else:
                self._look_until(min(int(change.time // SLOT) - 1, closed), latest)
                self._take(change)
        self._look_until(closed, latest)

    @cached_property
    def _precedents(self) -> Precedents:
        return self._find_precedents()

    @property
    def _last(self) -> Change | None:
        return next((each for each in reversed(self._changes) if not (each.expected or each.is_canary)), None)

    def _take(self, change: Change) -> None:
        course, last = self._course, self._last
        if change.is_stoppage:
            self._stop(change)
            return
        follows_departure, course.departed = course.departed, False
        if last and change.goes_with(last):
            if last.is_stoppage and (math.isnan(change.time) or course.is_stopped(int(change.time // SLOT))):
                return
            is_no_worse = last.is_return or change.size < 3 * last.size
            if follows_departure and change.time - last.time < _ECHO and is_no_worse:
                if change.size > last.size:  # A quarter of an hour may have held only its start.
                    self._changes[self._changes.index(last)] = replace(last, after=change.after, size=change.size)
                return
        if math.isnan(change.time) or (last and change.resumes(last)) or not self._recurs(change):
            self._record(change)
        else:
            self._changes.append(replace(change, expected=True))

    def _stop(self, change: Change) -> None:
        """A fall that was found after the last flag was this stoppage."""
        start = max((start for start, _ in self._course.stoppages if start <= change.time), default=math.nan)
        fall = self._changes[-1] if self._changes else change
        is_after = fall.time > start or (not fall.time < start and fall.after < fall.before / 4)
        if fall.step < 0 and is_after and not (fall.is_canary or fall.is_stoppage):
            self._changes.pop()
            found = {"event": fall.event, "time": fall.time, "before": fall.before, "size": fall.before}
            change = replace(change, **({} if fall.expected else found), version=change.version or fall.version)
        self._changes.append(change)

    def _recurs(self, change: Change) -> bool:
        course, slot = self._course, int(change.time // SLOT)
        course.shifts += 1
        if course.shifts >= _LEAST_SHIFTS and abs(slot - course.measured) >= _SLOTS_BETWEEN_MEASURES:
            is_blind = course.is_off_scale(self._precedents.slots, slot) or not len(self._precedents.slots)
            course.swing, course.measured = 0.0 if is_blind else self._precedents.swing(slot), slot
        if change.size > 2 * course.swing:
            return False
        found = self._precedents.compare(slot, course.since, self._least)
        if isinstance(found, Departure):
            return not change.goes_with(course.change(0, 0, found.usual, found.seen))
        return found

    def _look_until(self, closed: int, latest: float) -> None:
        """A cycle hides two kinds of news from the watches: a change that fails to come, and one near a usual one."""
        course = self._course
        if not course.swing:
            course.checked = closed
        course.looked = closed
        for slot, event in self._due(closed) if course.checked < closed else ():
            course.checked = slot
            found = self._precedents.compare(slot, course.since, self._least)
            if not isinstance(found, Departure) or course.is_stopped(slot):
                continue
            end = (slot + 1) * SLOT
            change, start = course.change(event, min(end, latest), found.usual, found.seen), end - found.slots * SLOT
            self._changes[:] = [
                each for each in self._changes if not (each.expected and each.time >= start and each.goes_with(change))
            ]
            self._record(replace(change, version=course.version_between(start - 2 * SLOT, end)), slot)
            course.departed = True

    def _due(self, closed: int) -> Iterator[tuple[int, int]]:
        slots = self._precedents.slots
        own = slots[slice(*slots.numbers.searchsorted([self._course.checked, closed], "right"))]
        waiting = 0.0
        for slot, event, size in zip(own.numbers.tolist(), own.events.tolist(), own.sizes, strict=True):
            if (waiting := waiting + size) >= self._least_trials:
                waiting = 0.0
                yield slot, event

    def _record(self, change: Change, slot: int | None = None) -> None:
        course, last = self._course, self._last
        is_return = last is not None and change.undoes(last, in_cycle=course.swing > 0)
        latest = next((each for each in reversed(self._changes) if not each.expected), None)
        if latest and latest.is_canary and latest.goes_with(change) and change.time - latest.time < _ROLLOUT:
            change = replace(change, version=change.version or latest.version)  # Its share has grown.
        self._changes.append(replace(change, is_return=is_return))
        if not math.isnan(change.time):
            course.since = 1 + (int(change.time // SLOT) if slot is None else slot)
