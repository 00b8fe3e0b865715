"""Which of a segment field's values have places of their own."""

import math
from typing import NamedTuple

import msgspec
import numpy as np

from monitor.codec import Stored, stored_as
from monitor.stats.arrays import Codes, Floats, Ints
from monitor.stats.events import MISSING_SEGMENT, NONE, OTHER_SEGMENT

_RESERVED = (OTHER_SEGMENT, MISSING_SEGMENT)


class Segment(NamedTuple):
    field: str
    value: str


WHOLE = Segment("", "")
"""In place of a segment: the whole model."""


class SegmentValues(Stored, rename=stored_as("names last since pooled_until first"), dict=True):
    """Values past the limit share a bucket. So does an idle value, with its counts, once a new one needs its place."""

    names: list[str] = msgspec.field(default_factory=list)
    """By code."""
    last: list[float] = msgspec.field(default_factory=list)
    """The time of each one's newest event."""
    since: list[float] = msgspec.field(default_factory=list)
    """Each one's events up to this time may have been counted in the bucket."""
    pooled_until: float = -math.inf
    """The time of the newest event in the bucket."""
    first: dict[str, float] = msgspec.field(default_factory=dict)
    """For versions, by name: the time of each one's oldest prediction."""

    def __post_init__(self) -> None:
        self._codes = {name: code for code, name in enumerate(self.names)}

    @property
    def has_pooled(self) -> bool:
        return OTHER_SEGMENT in self._codes

    def admit(self, names: list[str | None], counts: Ints, newest: Floats, limit: int, idle: float) -> Codes | None:
        """Finds places for values with so many events, the commonest first. One is idle after `idle` seconds.

        If any gave up its place, returns the code to which each code's counts now belong.
        """
        rows = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
        return self._admit(names, rows, newest, limit, idle)

    def admit_latest(
        self, names: list[str | None], counts: Ints, oldest: Floats, newest: Floats, limit: int
    ) -> Codes | None:
        """The same, where the places go to the values with the newest events."""
        rows = np.lexsort((-counts, -newest))
        moves = self._admit(names, rows[counts[rows] > 0], newest, limit, 0)
        known = [*self.first.items(), *zip(names, oldest.tolist(), strict=True)]
        self.first = {}
        for name, time in known:
            if name in self._codes:
                self.first[name] = min(time, self.first.get(name, time))
        return moves

    def _admit(self, names: list[str | None], rows: Ints, newest: Floats, limit: int, idle: float) -> Codes | None:
        wanted: dict[str, float] = {}
        for name, time in zip(map(names.__getitem__, rows.tolist()), newest[rows].tolist(), strict=True):
            if (code := self._codes.get(name)) is not None:  # type: ignore[arg-type]
                self.last[code] = max(self.last[code], time)
            elif name is not None:
                wanted[name] = max(time, wanted.get(name, time))
        if not wanted:
            return None
        for name in _RESERVED:
            if name in wanted:
                self._place(name, wanted.pop(name))
        room = limit - len(self.names) + sum(name in self._codes for name in _RESERVED)
        for name in list(wanted)[: max(room, 0)]:
            self._place(name, wanted.pop(name))
        return self._make_room(wanted, idle) if wanted else None

    def codes_of(self, names: list[str | None]) -> Codes:
        other = self._codes.get(OTHER_SEGMENT, NONE)
        return np.array([NONE if name is None else self._codes.get(name, other) for name in names], dtype=np.int32)

    def as_of(self, codes: Codes, times: Floats) -> Codes:
        """The codes under which predictions made at these times are counted. A label must find them there again."""
        if not self.has_pooled:
            return codes
        return np.where(times <= np.append(self.since, -math.inf)[codes], self._codes[OTHER_SEGMENT], codes)

    def _make_room(self, wanted: dict[str, float], idle: float) -> Codes | None:
        if not self.has_pooled:
            self._place(OTHER_SEGMENT, -math.inf)
        own = (code for code, name in enumerate(self.names) if name not in _RESERVED)
        idlest, freed = sorted(own, key=self.last.__getitem__, reverse=True), []
        for name, time in list(wanted.items()):
            if idlest and self.last[idlest[-1]] < time - idle:
                freed.append(code := idlest.pop())
                self.pooled_until = max(self.pooled_until, self.last[code])
                del self._codes[self.names[code]], wanted[name]
                self.names[code], self.last[code], self.since[code] = name, time, self.pooled_until
                self._codes[name] = code
        self.pooled_until = max([self.pooled_until, *wanted.values()])
        if not freed:
            return None
        codes = np.arange(len(self.names), dtype=np.int32)
        codes[freed] = self._codes[OTHER_SEGMENT]
        return codes

    def _place(self, name: str, time: float) -> None:
        self._codes[name] = len(self.names)
        self.names.append(name)
        self.last.append(time)
        self.since.append(-math.inf if name in _RESERVED else self.pooled_until)


def version_named(value: str | None) -> str | None:
    """The release that a value of the version field stands for, if it is one."""
    return None if value in _RESERVED else value
