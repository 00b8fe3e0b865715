"""Sliding windows: over time, as a ring of tallies, and over a count, as the events themselves."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from operator import is_

import numpy as np

from monitor.stats.arrays import Codes, Floats, Selection, groups
from monitor.stats.confusion import Confusion
from monitor.stats.events import NONE, Events
from monitor.stats.history import History, Timeline
from monitor.stats.tally import EXACT, Resolution, Tally

PANES = 60
_PANES_PER_BLOCK = 8
_CHUNKS = 16


def pane_of(time: Floats | float, seconds: int) -> Floats:
    return np.asarray(np.floor(time * PANES / seconds))


def slices(time: Floats, spans: Sequence[int], end: float) -> Iterator[tuple[float, Selection]]:
    """Group events that share a pane in every window, so that each is tallied once.

    Yields one of a group's times, and its rows. Events that no window ending at `end` holds form one group.
    """
    group = np.zeros(len(time), dtype=np.int64)
    ends = np.array([time.min(), time.max()])
    for seconds in spans:
        before_first = pane_of(end, seconds) - PANES - 1
        oldest, newest = np.maximum(pane_of(ends, seconds), before_first)
        # Panes only grow with time, so their sum tells the groups apart.
        if oldest != newest:
            group += np.fmax(pane_of(time, seconds) - before_first, 0).astype(np.int64)
    for _, rows in groups(group):
        yield float(time[rows][0]), rows


@dataclass(frozen=True)
class Frozen:
    """A window as it was at one moment. The work of reading it is done when, and in whichever thread, it is wanted."""

    tally: Callable[[], Tally]
    timeline: Callable[[int], Timeline]
    resolution: Resolution


class TimeWindow:
    """The last `seconds`, and less than one pane more."""

    def __init__(self, seconds: int, resolution: Resolution) -> None:
        self.seconds = seconds
        self.resolution = resolution
        self.panes: dict[int, Tally] = {}
        self._first = -math.inf
        self._merges: dict[int | str, tuple[Sequence[Tally], Tally]] = {}
        self._counts: tuple[Sequence[Tally], Confusion] = ((), Confusion.empty())

    def advance(self, end: float) -> None:
        first = float(pane_of(end, self.seconds)) - PANES
        if first != self._first:
            self._first = first
            self.panes = {index: pane for index, pane in self.panes.items() if index >= first}

    def add(self, tallies: Sequence[tuple[float, Tally]]) -> None:
        """Each tally goes to the pane of its time, if the window holds one."""
        by_pane = defaultdict(list)
        for time, tally in tallies:
            if (index := pane_of(time, self.seconds)) >= self._first:
                by_pane[int(index)].append(tally)
        for pane, parts in by_pane.items():
            self.panes[pane] = Tally.merge([self.panes[pane], *parts] if pane in self.panes else parts, self.resolution)

    def amend(self, time: float, was: Tally, now: Tally) -> None:
        if not math.isnan(time) and (index := int(pane_of(time, self.seconds))) in self.panes:
            self.panes[index] = self.panes[index].amended(was, now)

    def confusion(self) -> Confusion:
        """The window's counts, without the cost of merging its scores."""
        *closed, newest = [pane for _, pane in sorted(self.panes.items())] or [Tally()]
        if not _same(closed, self._counts[0]):
            self._counts = closed, Confusion.merge([pane.confusion for pane in closed or [Tally()]])
        return Confusion.merge([self._counts[1], newest.confusion])

    def since(self, time: float) -> Tally:
        """The panes that began after `time`."""
        last_excluded = pane_of(time, self.seconds)
        if last_excluded < self._first:
            return self._merged(self.panes)
        return Tally.merge([pane for index, pane in self.panes.items() if index > last_excluded], self.resolution)

    def newest_parts(self) -> Iterator[Confusion]:
        """The counts of the newest pane, then of the newest two, and so on."""
        newest_first = [pane.confusion for _, pane in sorted(self.panes.items(), reverse=True)]
        return accumulate(newest_first, lambda newer, older: Confusion.merge([newer, older]))

    def freeze(self) -> Frozen:
        panes = dict(self.panes)

        def timeline(code: int) -> Timeline:
            ends = [(index + 1) * self.seconds / PANES for index in sorted(panes)]
            return Timeline.of(ends, [panes[index].confusion for index in sorted(panes)], code)

        return Frozen(lambda: self._merged(panes), timeline, self.resolution)

    def _merged(self, panes: dict[int, Tally]) -> Tally:
        """Merges in blocks and remembers them, since between two readings usually just the newest pane changes."""
        known, merges = self._merges, {}

        def merge(slot: int | str, parts: Sequence[Tally]) -> Tally:
            unchanged = slot in known and _same(parts, known[slot][0])
            merges[slot] = known[slot] if unchanged else (parts, Tally.merge(parts, self.resolution))
            return merges[slot][1]

        ordered = sorted(panes.items())
        blocks = defaultdict(list)
        for index, pane in ordered[:-1]:
            blocks[index // _PANES_PER_BLOCK].append(pane)
        closed = merge("closed", [merge(block, parts) for block, parts in blocks.items()])
        whole = merge("whole", [closed, *(pane for _, pane in ordered[-1:])])
        self._merges = merges
        return whole


def _same(these: Sequence[Tally], those: Sequence[Tally]) -> bool:
    return len(these) == len(those) and all(map(is_, these, those))


class CountWindow:
    """The last `size` labelled events, in the order in which they arrived."""

    def __init__(self, size: int) -> None:
        self.size = size
        self.chunks: dict[int, Events] = {}
        """Keyed by a rising number. Only the newest chunk grows, so a checkpoint rewrites little."""

    def add(self, events: Events) -> None:
        rows = np.flatnonzero(events.actual != NONE)[-self.size :]
        if not len(rows):
            return
        chunk = replace(events[rows], new=np.ones(len(rows), dtype=bool), segments=[])
        newest = max(self.chunks, default=0)
        if newest in self.chunks and len(self.chunks[newest]) < self.size / _CHUNKS:
            self.chunks[newest] = Events.concatenate([self.chunks[newest], chunk])
        else:
            self.chunks[newest + 1] = chunk
        held = sum(map(len, self.chunks.values()))
        for index in sorted(self.chunks):
            held -= len(self.chunks[index])
            if held < self.size:
                break
            del self.chunks[index]

    def amend(self, was: Events, actual: Codes) -> None:
        """Relabel those of these events that are still held. Events alike in every value are interchangeable."""
        wanted = defaultdict(list)
        for row, label in enumerate(actual.tolist()):
            wanted[_identity(was, row)].append(label)
        for index, chunk in sorted(self.chunks.items(), reverse=True):
            labels = chunk.actual.copy()
            for row in np.flatnonzero(np.isin(np.nan_to_num(chunk.time), np.nan_to_num(was.time)))[::-1].tolist():
                if corrections := wanted.get(_identity(chunk, row)):
                    labels[row] = corrections.pop()
            if (labels != chunk.actual).any():
                self.chunks[index] = replace(chunk, actual=labels)

    def events(self) -> Events | None:
        return _last(self.chunks, self.size)

    def freeze(self, positive: int) -> Frozen:
        chunks = dict(self.chunks)

        def tally() -> Tally:
            return Tally.of(events, positive, EXACT) if (events := _last(chunks, self.size)) else Tally()

        def timeline(code: int) -> Timeline:
            if events := _last(chunks, self.size):
                return History().plus(events, int(max(events.actual.max(), events.predicted.max())) + 1).timeline(code)
            return History().timeline(code)

        return Frozen(tally, timeline, EXACT)


def _last(chunks: dict[int, Events], size: int) -> Events | None:
    return Events.concatenate([chunk for _, chunk in sorted(chunks.items())])[-size:] if chunks else None


def _identity(events: Events, row: int) -> tuple[object, ...]:
    scores = frozenset((key, values[row]) for key, values in events.scores.items() if not np.isnan(values[row]))
    return events.actual[row], events.predicted[row], np.nan_to_num(events.time[row]), scores
