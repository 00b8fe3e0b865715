"""A sliding window over a count: the newest labelled events themselves."""

import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from monitor.stats.arrays import Codes
from monitor.stats.confusion import Confusion
from monitor.stats.events import Events
from monitor.stats.history import History, Timeline
from monitor.stats.tally import EXACT, Tally
from monitor.stats.windows import Frozen

_CHUNKS = 32


@dataclass(frozen=True, eq=False)
class Newest:
    """One segment's last `size` labelled events, by record time and then by arrival."""

    size: int
    chunks: dict[int, Events] = field(default_factory=dict)
    """In order, and keyed by a rising number. Usually only the last changes, so a checkpoint rewrites little."""

    def plus(self, events: Events, now: float) -> "Newest":
        """No event counts as newer than `now`, so that a wrong clock cannot hold a place for long."""
        chunks, parts, number = dict(self.chunks), [events], 0
        oldest = min(events.record_time.min(), now)
        for key in reversed(self.chunks):
            if len(parts) > 1 and chunks[key].record_time[-1] <= oldest:
                break
            number = key
            parts.insert(0, chunks.pop(key))
        merged = Events.concatenate(parts)
        if merged.record_time.max() > now:
            merged = merged.replaced(record_time=np.minimum(merged.record_time, now))
        rows, tail = np.argsort(merged.record_time, kind="stable")[-self.size :], -(-self.size // _CHUNKS)
        for key, part in enumerate([rows[:-tail], rows[-tail:]] if len(rows) > 2 * tail else [rows], number):
            chunks[key] = merged[part]
        held = sum(map(len, chunks.values()))
        for key in list(chunks):
            held -= len(chunks[key])
            if held < self.size:
                break
            del chunks[key]
        return Newest(self.size, chunks)

    def amended(self, was: Events, actual: Codes) -> "Newest":
        """Relabel those of these events that are still held. One without a `pair` stands for any that is like it."""
        wanted, chunks = defaultdict[object, dict[float, int]](dict), dict(self.chunks)
        for values, pair, label in zip(_values(was), was.pair.tolist(), actual.tolist(), strict=True):
            wanted[values][pair] = label
        for key, chunk in reversed(self.chunks.items()):
            labels = chunk.actual.copy()
            rows = np.flatnonzero(np.isin(np.nan_to_num(chunk.time), np.nan_to_num(was.time)))[::-1]
            for row, values, pair in zip(rows.tolist(), _values(chunk[rows]), chunk.pair[rows].tolist(), strict=True):
                if alike := wanted.get(values):
                    labels[row] = alike.popitem()[1] if math.isnan(pair) else alike.pop(pair, labels[row])
            if (labels != chunk.actual).any():
                chunks[key] = chunk.replaced(actual=labels)
        return Newest(self.size, chunks)

    def events(self) -> Events | None:
        return Events.concatenate(list(self.chunks.values()))[-self.size :] if self.chunks else None

    @cached_property
    def confusion(self) -> Confusion:
        if not self.chunks:
            return Confusion()
        names = {"actual", "predicted", "arriving", "weight"} & next(iter(self.chunks.values())).arrays.keys()
        return Confusion.of(Events.of(**{name: self._column(name) for name in names}))

    @cached_property
    def oldest(self) -> float:
        """The earliest time among its events; NaN if one has none, or if it is empty."""
        return float(self._column("time").min()) if self.chunks else np.nan

    def _column(self, name: str) -> Codes:
        return np.concatenate([chunk.arrays[name] for chunk in self.chunks.values()])[-self.size :]


class FrozenNewest(Frozen):
    def __init__(self, held: Mapping[int, Newest], positive: int, segments: int, classes: int) -> None:
        super().__init__(EXACT, segments, classes)
        self.held, self._positive = dict(held), positive

    @cached_property
    def confusion(self) -> Confusion:
        return Confusion.merge([each.confusion.as_segment(segment) for segment, each in self.held.items()])

    def events(self, segment: int) -> Events | None:
        return self.held[segment].events() if segment in self.held else None

    def tally(self, segment: int) -> Tally:
        return Tally.of(events, self._positive, EXACT) if (events := self.events(segment)) else Tally()

    def timeline(self, segment: int, code: int) -> Timeline:
        if events := self.events(segment):
            return History().plus(events, int(max(events.actual.max(), events.predicted.max())) + 1).timeline(code)
        return History().timeline(code)

    def since(self, time: float) -> "FrozenNewest":
        held = {}
        for segment, newest in self.held.items():
            if (events := newest.events()) and len(later := events.where(~(events.time <= time))):
                held[segment] = Newest(newest.size, {0: later})
        return FrozenNewest(held, self._positive, *self._shape)

    def is_partial(self, segment: int) -> bool:
        return segment not in self.held or self.counts.labelled[segment] < self.held[segment].size


def _values(events: Events) -> list[tuple[object, ...]]:
    score = np.full(len(events), np.nan) if events.score is None else events.score
    scores = events.class_scores.tolist() if events.class_scores else [{}] * len(events)
    columns = events.actual, events.predicted, np.nan_to_num(events.time), np.nan_to_num(score), np.isnan(score)
    return list(zip(*(each.tolist() for each in columns), (frozenset(each.items()) for each in scores), strict=True))
