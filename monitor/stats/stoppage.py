"""Whether a model has stopped flagging: it has gone far longer without a flag than it ever did in health."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np
from msgspec import field

from monitor.codec import Stored, stored_as
from monitor.stats.arrays import Floats
from monitor.stats.shares import Observed

_LEAST_GAP = 300
_LEAST_GAPS = 20
_TIMES_THE_MEAN, _TIMES_THE_LONGEST = 20, 3
_FLAGS_TO_END = 5
_GAPS_PER_SUMMARY = 16


class Turn(NamedTuple):
    at: int
    """The index, in the values just added, at which a stoppage was seen to begin or end."""
    dry: int
    """The events since the last flag, or 0 for an end."""
    rate: float
    """The flag rate in health."""


class Stoppage(Stored, rename=stored_as("state dry gaps total longest flags trickle")):
    """A gap is measured in logged events and in weight. A change of sampling stretches only one of them."""

    state: Literal["flagging", "stopped", "fallen"] = "flagging"
    """It has `fallen` if flags came back, but as a trickle."""
    dry: Floats = field(default_factory=lambda: np.zeros(2))
    gaps: int = 0
    total: Floats = field(default_factory=lambda: np.zeros(3))
    """Of the gaps in health, and then the weight of the flags that ended them."""
    longest: Floats = field(default_factory=lambda: np.zeros(2))
    flags: int = 0
    """Since it stopped."""
    trickle: float = 0.0
    """The weight of the events between those flags."""

    def add(self, trials: Observed) -> Iterator[Turn]:
        gaps, before = _gaps_in(trials), self.dry[0]
        gaps[:2, 0] += self.dry
        self.dry, last = gaps[:2, -1].copy(), gaps.shape[1] - 1

        def row(gap: int, within: float) -> int:
            return int(np.clip(gaps[0, :gap].sum() + gap + within - before, 0, len(trials) - 1))

        long, taken = np.flatnonzero(gaps[0] >= _LEAST_GAP), 0
        while taken <= last:
            if self.state == "stopped":
                if taken < last and self._ends_with(gaps[1, taken]):
                    yield Turn(row(taken, gaps[0, taken]), 0, 0.0)
                taken += 1
                continue
            if (place := long.searchsorted(taken)) == len(long):
                break
            gap = int(long[place])
            self._learn(gaps[:, taken:gap])
            taken = gap + 1
            if self.gaps >= _LEAST_GAPS and (gaps[:2, gap] >= (limit := self._limit())).all():
                dry = np.ceil(max(limit[0], limit[1] * gaps[0, gap] / gaps[1, gap]))
                self.state, self.flags, self.trickle, taken = "stopped", 0, 0.0, gap
                yield Turn(row(gap, dry - 1), int(dry), float(self.total[2] / self.total[1:].sum()))
            elif gap < last:
                self._learn(gaps[:, gap:taken])
        self._learn(gaps[:, taken:last])

    def _limit(self) -> Floats:
        usual = np.maximum(_TIMES_THE_MEAN * self.total[:2] / self.gaps, _TIMES_THE_LONGEST * self.longest)
        return np.asarray(np.maximum(usual, [_LEAST_GAP, 0]))

    def _learn(self, gaps: Floats) -> None:
        if gaps.shape[1]:
            self.gaps += int(np.count_nonzero(gaps[0]))
            self.total, self.longest = self.total + gaps.sum(axis=1), np.maximum(self.longest, gaps[:2].max(axis=1))

    def _ends_with(self, gap: float) -> bool:
        self.trickle += float(gap) if self.flags else 0
        self.flags += 1
        if self.flags < _FLAGS_TO_END:
            return False
        self.state = "flagging"
        if self.trickle >= self._limit()[1]:  # That is its rate now.
            self.state, self.gaps, self.total, self.longest = "fallen", 0, np.zeros(3), np.zeros(2)
        return True


def _gaps_in(trials: Observed) -> Floats:
    """Before each flag and after the last: the unflagged events, their weight, and the flag's own."""
    hits, weights = trials.values, trials.weights
    if trials.counts is not None and weights is not None:
        flags = int(trials.counts[hits].sum())
        whole = np.array([[trials.counts[~hits].sum()], [weights[~hits].sum()], [weights[hits].sum()]])
        if not flags:
            return whole
        return np.column_stack((np.repeat(whole / flags, min(flags, _GAPS_PER_SUMMARY), axis=1), np.zeros(3)))
    ends = np.concatenate(([-1], np.flatnonzero(hits), [len(hits)]))
    gaps = np.ones((3, len(ends) - 1))
    gaps[:2] = ends[1:] - ends[:-1] - 1
    if weights is not None:
        running = np.concatenate(([0], np.cumsum(weights * ~hits)))
        gaps[1], gaps[2, :-1] = running[ends[1:]] - running[ends[:-1] + 1], weights[hits]
    return gaps
