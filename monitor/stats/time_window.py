"""A sliding window over time: a row of panes, each with a tally.

The clock only chooses which panes are read. Old ones go when new ones need their room, so they outlast a wrong clock.
"""

import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from operator import attrgetter, is_
from typing import Generic, TypeVar

import numpy as np

from monitor.codec import StoredValue, stored_as
from monitor.stats.arrays import Floats, Selection, groups
from monitor.stats.confusion import Confusion, PerSegment
from monitor.stats.history import Timeline
from monitor.stats.steps import Steps
from monitor.stats.tally import Resolution, Tally
from monitor.stats.windows import Frozen

PANES = 60
"""Also the ticks in a second, so that a pane of a window of n seconds is n ticks wide."""

MAX_CLOCK_LEAD = 300
"""An event dated further than this past the clock is in no time window."""

_SPARE_PANES = 2
_PANES_PER_BLOCK = 8
_NO_FLOOR = -(2**62)

Part = TypeVar("Part")


def tick_of(time: float) -> int:
    return math.floor(time * PANES)


def first_tick(seconds: int, end: float) -> int:
    """Where a window begins that ends at `end`."""
    return (tick_of(end) // seconds - PANES) * seconds


def slices(time: Floats, edges: Iterable[int]) -> Iterator[tuple[float, Selection]]:
    """Group events between neighbouring edges, so that each is tallied once. Yields a group's first time and rows."""
    ascending = np.array(sorted(edges), dtype=np.float64)
    ends = np.floor(np.array([time.min(), time.max()]) * PANES)
    if ends[0] <= ends[1] and np.ptp(ascending.searchsorted(ends, "right")) == 0:
        yield float(time[0]), slice(None)
        return
    for _, rows in groups(ascending.searchsorted(np.fmax(np.floor(time * PANES), -np.inf), "right")):
        yield float(time[rows][0]), rows


class Pane(StoredValue, rename=stored_as("start end tally"), frozen=True):
    """The events from tick `start` to before tick `end`."""

    start: int
    end: int
    tally: Tally


class TimeWindow:
    """The last `seconds`, and less than one pane more."""

    def __init__(self, seconds: int, resolution: Resolution, since: float = -math.inf, keeps_past: bool = True) -> None:
        self.seconds, self.resolution = seconds, resolution
        self.since = since
        """It has every event from this time on."""
        self.floor = _NO_FLOOR
        """Events before this tick have been let go, and are not taken."""
        self.panes: tuple[Pane, ...] = ()
        self._capacity = PANES + 1 + _SPARE_PANES if keeps_past else 0
        """Panes that have left the window are kept while there are no more than this in all."""
        self._width = seconds
        self._tallies = _Merges(lambda parts: Tally.merge(parts, self.resolution))
        self._confusions = _Merges(Confusion.merge)

    def make_room(self, ticks: Floats, end: float) -> list[int]:
        """Lets old panes go, for events at these ascending ticks. Returns the ticks at which their panes start."""
        first = first_tick(self.seconds, end)
        if self.floor > tick_of(end):  # The clock was ahead for so long that its panes took all the room.
            self.floor, self.since = min([first, *(pane.start for pane in self.panes[:1])]), end
        spans: list[tuple[int, int]] = []
        row, stale = len(ticks), 0
        while row and ticks[row - 1] >= self.floor and stale <= self._capacity:
            spans.append(span := self.span_at(int(ticks[row - 1])))
            row, stale = int(ticks.searchsorted(span[0])), stale + (span[1] <= first)
        if len(self.panes) + len(spans) > self._capacity:
            last = tick_of(end + MAX_CLOCK_LEAD)
            ends = sorted({*(pane.end for pane in self.panes if pane.start <= last), *(stop for _, stop in spans)})
            if surplus := [stop for stop in ends[: max(len(ends) - self._capacity, 0)] if stop <= first]:
                self._raise_floor(surplus[-1])
        return [start for start, _ in spans if start >= self.floor]

    def span_at(self, tick: int) -> tuple[int, int]:
        """The pane that holds a tick. A new one lies on the grid, as far as panes of another width leave room."""
        place = bisect_right(self.panes, tick, key=attrgetter("start"))
        before = self.panes[place - 1] if place else None
        if before and tick < before.end:
            return before.start, before.end
        start = tick // self._width * self._width
        end = min(start + self._width, self.panes[place].start) if place < len(self.panes) else start + self._width
        return max(start, before.end if before else self.floor), end

    def add(self, tallies: Sequence[tuple[float, Tally]]) -> None:
        """Each tally goes to the pane of its time, unless that was let go. Call `make_room` first."""
        by_span = defaultdict(list)
        for time, tally in tallies:
            if time * PANES >= self.floor:
                by_span[self.span_at(tick_of(time))].append(tally)
        if not by_span:
            return
        panes, newest = {pane.start: pane for pane in self.panes}, self.panes[-1:]
        for (start, end), parts in by_span.items():
            held = [panes[start].tally] if start in panes else []
            panes[start] = Pane(start, end, Tally.merge(held + parts, self.resolution))
        last = max(panes)
        for start in {*(start for start, _ in by_span), *(pane.start for pane in newest)}:
            if newest and newest[0].start <= start < last:
                panes[start] = Pane(start, panes[start].end, panes[start].tally.trimmed(self.resolution))
        self.panes = tuple(panes[start] for start in sorted(panes))

    def amend(self, time: Floats, amended: Callable[[Tally, Selection], Tally]) -> None:
        """`amended` corrects a pane's tally for those rows, of events at `time`, that it holds."""
        panes = {pane.start: pane for pane in self.panes}
        for when, rows in slices(time, {edge for pane in self.panes for edge in (pane.start, pane.end)}):
            if when * PANES >= self.floor and (pane := panes.get(self.span_at(tick_of(when))[0])):
                panes[pane.start] = Pane(pane.start, pane.end, amended(pane.tally, rows))
        self.panes = tuple(panes.values())

    def change_all(self, changed: Callable[[Tally], Tally]) -> None:
        self.panes = tuple(Pane(pane.start, pane.end, changed(pane.tally)) for pane in self.panes)

    def coarsen(self, panes: int, resolution: Resolution) -> None:
        """From now on it has so many panes. Those that it holds are pooled."""
        self._width, self.resolution = self.seconds * PANES // panes, resolution
        self._capacity = panes + 1 + _SPARE_PANES
        pools = defaultdict(list)
        for pane in self.panes:
            pools[pane.start // self._width].append(pane)
        pooled: list[Pane] = []
        for cell, pool in pools.items():
            start = max(cell * self._width, min(pool[0].start, pooled[-1].end if pooled else self.floor))
            end = max((cell + 1) * self._width, pool[-1].end)
            pooled.append(Pane(start, end, Tally.merge([pane.tally for pane in pool], resolution)))
        self.panes = tuple(pooled)

    def expire(self, end: float) -> None:
        """Lets go of the panes that have left the window."""
        self._raise_floor(self.span_at(first_tick(self.seconds, end))[0])

    def begin_at(self, time: float) -> None:
        """For a window that has the panes of a shorter one, which reached back to `time`."""
        self._raise_floor(min([tick_of(time), *(pane.start for pane in self.panes if pane.end > tick_of(time))]))

    def freeze(self, end: float, began: float, segments: int, classes: int) -> "FrozenPanes":
        """`began` is the time of the model's earliest event."""
        first, last = first_tick(self.seconds, end), tick_of(end + MAX_CLOCK_LEAD)
        panes = [pane for pane in self.panes if pane.end > first and pane.start <= last]
        full_at = max(self.since, began, self.floor / PANES) + self.seconds
        changes = [
            *((-(-pane.end // self.seconds) + PANES) * self.seconds / PANES for pane in panes[:1]),
            *(pane.start / PANES - MAX_CLOCK_LEAD for pane in self.panes if pane.start > last),
            full_at if end < full_at else math.inf,
        ]
        return FrozenPanes(self, panes, end < full_at, min(changes), segments, classes)

    def _raise_floor(self, tick: int) -> None:
        self.floor = max(self.floor, tick)
        self.panes = tuple(pane for pane in self.panes if pane.start >= self.floor)


class FrozenPanes(Frozen):
    def __init__(
        self, window: TimeWindow, panes: list[Pane], partial: bool, until: float, segments: int, classes: int
    ) -> None:
        super().__init__(window.resolution, segments, classes)
        self._panes, self._partial, self._seconds = panes, partial, window.seconds
        self._tallies, self._confusions = window._tallies, window._confusions
        self._blocks = [pane.start // (window._width * _PANES_PER_BLOCK) for pane in panes]
        self.until = until
        """With no new event, the window stays as it is until the clock reaches this."""

    @cached_property
    def confusion(self) -> Confusion:
        return self._confusions.of([pane.tally.confusion for pane in self._panes], self._blocks)

    def tally(self, segment: int) -> Tally:
        return self._tallies.of([pane.tally for pane in self._panes], self._blocks).of_segment(segment)

    def timeline(self, segment: int, code: int) -> Timeline:
        held = [(pane, own) for pane in self._panes if len((own := self._counts_in(pane, segment)).keys)]
        spans = [(pane.start / PANES, pane.end / PANES) for pane, _ in held]
        return Timeline.of(spans, [confusion for _, confusion in held], code)

    def is_partial(self, segment: int) -> bool:
        return self._partial

    def steps(self, metric: str, code: int) -> Steps:
        """A rate's trials, at the ends of their panes."""
        each_pane = (PerSegment(pane.tally.confusion.weighted, *self._shape) for pane in self._panes)
        counts = (each.hits_and_misses(metric, code) for each in each_pane)
        return Steps.concatenate(
            Steps.by_segment(pane.end / PANES, *own) for pane, own in zip(self._panes, counts, strict=True)
        )

    def since(self, time: float) -> "FrozenPanes":
        later = [pane for pane in self._panes if pane.start > time * PANES]
        if len(later) == len(self._panes):
            return self
        return FrozenPanes(TimeWindow(self._seconds, self.resolution), later, True, self.until, *self._shape)

    @staticmethod
    def _counts_in(pane: Pane, segment: int) -> Confusion:
        return pane.tally.confusion.weighted.of_segment(segment)


class _Merges(Generic[Part]):
    """Merges in blocks and remembers them, since between two readings usually just the newest pane changes."""

    def __init__(self, merge: Callable[[Sequence[Part]], Part]) -> None:
        self._merge = merge
        self._known: dict[int | str, tuple[Sequence[Part], Part]] = {}

    def of(self, parts: Sequence[Part], blocks: Sequence[int]) -> Part:
        known, merges = self._known, {}

        def merge(slot: int | str, parts: Sequence[Part]) -> Part:
            before = known[slot][0] if slot in known else None
            unchanged = before is not None and len(before) == len(parts) and all(map(is_, before, parts))
            merges[slot] = known[slot] if unchanged else (parts, self._merge(parts))
            return merges[slot][1]

        by_block = defaultdict(list)
        for block, part in zip(blocks, parts[:-1], strict=False):
            by_block[block].append(part)
        closed = merge("closed", [merge(block, own) for block, own in by_block.items()])
        whole = merge("whole", [closed, *parts[-1:]])
        self._known = merges
        return whole
