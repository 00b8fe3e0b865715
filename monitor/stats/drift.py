"""Changes in a rate or in the score distribution, found without any objective."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from msgspec import field

# The compiled core of river.drift.ADWIN. The public class costs 1.4 s and 60 MB to import, and forgets its whole
# window after each detection, including those too small to report.
from river._river_rust.drift import AdaptiveWindowing
from scipy.special import xlogy

from monitor.codec import Stored, stored_as
from monitor.stats.arrays import Floats, Ints, Mask, no_floats

_HISTORY = 1024
_RETESTS = (0, 4, 8, 16, 32, 64)  # Blocks after ADWIN's signal at which the evidence is weighed.
_LEAST_BLOCKS = 3
_LEAST_LOG_LIKELIHOOD_RATIO = 18.0  # six standard deviations
_LEAST_RARE_CHANGE = 0.002
_BLOCKS_PER_STRETCH = 10
_ENOUGH_STRETCHES = 50
_BLOCKS_PER_SUMMARY = 16
_MOST_EFFECT = 100.0
_OUTAGE = 20  # A stretch with this many times the usual errors is an incident, not the stream's habit.

SCORE_BLOCK = 1000
_REFERENCE_BLOCKS = 4
_EDGES = 64


class Shift(NamedTuple):
    at: int
    """The index, in the values just added, at which it was detected."""
    before: float
    after: float
    size: float


def _no_blocks() -> Ints:
    return np.zeros((2, 0), dtype=np.int64)


class RateWatch(Stored, rename=stored_as("block blocks older open retests effect"), dict=True):
    """ADWIN signals a change; a likelihood test then finds where it began, and whether it is sure and large enough."""

    block: int
    blocks: Ints = field(default_factory=_no_blocks)
    """Hits and trials in each of the latest blocks since the last change."""
    older: tuple[int, int] = (0, 0)
    """Hits and trials between the last change and those blocks."""
    open: tuple[int, int] = (0, 0)
    retests: list[int] = field(default_factory=list)
    effect: float = 1.0
    """The design effect last measured. It outlasts a change, after which there is little to measure."""

    @cached_property
    def _adwin(self) -> AdaptiveWindowing:
        adwin = AdaptiveWindowing(delta=0.002, clock=4, max_buckets=5, min_window_length=5, grace_period=10)
        for value in self._scaled(self.blocks):  # After a restart, the stored blocks rebuild it.
            adwin.update(value)
        return adwin

    def add(self, hits: Mask, min_change: float) -> list[Shift]:
        """Take the next trials, in order. Blocks have a fixed size, so batching changes nothing."""
        first = self.block - self.open[1]
        if len(hits) < first:
            self.open = (self.open[0] + int(np.count_nonzero(hits)), self.open[1] + len(hits))
            return []
        end = len(hits) - (len(hits) - first) % self.block
        sums = np.add.reduceat(hits[:end], np.append(0, np.arange(first, end, self.block)), dtype=np.int64)
        sums[0] += self.open[0]
        self.open = (int(np.count_nonzero(hits[end:])), len(hits) - end)
        shifts = self._add_blocks(np.array([sums, np.full(len(sums), self.block)]), min_change)
        return [shift._replace(at=first - 1 + shift.at * self.block) for shift in shifts]

    def add_counts(self, hits: int, trials: int, min_change: float) -> list[Shift]:
        """Take trials whose order is unknown, as a summary brings them."""
        hits, trials = hits + self.open[0], trials + self.open[1]
        parts = min(trials // self.block, _BLOCKS_PER_SUMMARY)
        self.open = (0, 0) if parts else (hits, trials)
        if not parts:
            return []
        return self._add_blocks(np.diff(np.outer([hits, trials], np.arange(parts + 1)) // parts), min_change)

    def _scaled(self, blocks: Ints) -> list[float]:
        values: list[float] = (blocks[0] * self.block / blocks[1]).tolist()
        return values

    def _add_blocks(self, new: Ints, min_change: float) -> list[Shift]:
        signals = np.flatnonzero(list(map(self._adwin.update, self._scaled(new)))).tolist()
        due = sorted({*self.retests, *(signal + delay for signal in signals for delay in _RETESTS)})
        self.retests = [index - new.shape[1] for index in due if index >= new.shape[1]]
        shifts, taken = [], 0
        for index in due[: len(due) - len(self.retests)]:
            self._remember(new[:, taken : index + 1])
            taken = index + 1
            if found := self._confirm(min_change):
                shifts.append(Shift(index, *found, abs(found[1] - found[0])))
        self._remember(new[:, taken:])
        return shifts

    def _remember(self, new: Ints) -> None:
        blocks = np.concatenate((self.blocks, new), axis=1)
        hits, trials = blocks[:, :-_HISTORY].sum(axis=1).tolist()
        self.older, self.blocks = (self.older[0] + hits, self.older[1] + trials), blocks[:, -_HISTORY:].copy()

    def _confirm(self, min_change: float) -> tuple[float, float] | None:
        if self.blocks.shape[1] < 2 * _LEAST_BLOCKS:
            return None
        running = np.cumsum(self.blocks, axis=1, dtype=np.float64) + np.array(self.older)[:, None]
        before = running[:, _LEAST_BLOCKS - 1 : -_LEAST_BLOCKS]
        after = running[:, -1:] - before
        gain = _log_likelihood(before) + _log_likelihood(after) - _log_likelihood(running[:, -1:])
        best = int(np.argmax(gain))
        was, now = (float(side[0, best] / side[1, best]) for side in (before, after))
        # For a rare event, a change by half its rate matters, however small that is.
        least = min(min_change, max(min(was, 1 - was) / 2, _LEAST_RARE_CHANGE))
        if gain[best] < _LEAST_LOG_LIKELIHOOD_RATIO or abs(now - was) < least:
            return None
        split = best + _LEAST_BLOCKS
        stretches = np.add.reduceat(self.blocks[:, :split], np.arange(0, split, _BLOCKS_PER_STRETCH), axis=1)
        rare = stretches[0] if was < 0.5 else stretches[1] - stretches[0]
        measured = _design_effect(rare, stretches[1])
        self.effect = measured if len(rare) >= _ENOUGH_STRETCHES else max(measured, self.effect)
        # Long runs have a heavier tail than their variance suggests, so clustering is counted twice.
        if gain[best] / (2 * self.effect - 1) < _LEAST_LOG_LIKELIHOOD_RATIO:
            return None
        self.older, self.blocks = (0, 0), self.blocks[:, split:]
        return was, now


def _design_effect(errors: Ints, trials: Ints) -> float:
    """The variance of the error count over what independent errors would give, from consecutive stretches of a stream.

    Dividing counts by it gives the effective sample size. It compares each stretch with its neighbour, and leaves out
    the largest step, so a change in the error rate does not pass for clustering.
    """
    if len(errors) < 4:
        return 1.0
    usual = errors <= _OUTAGE * max(np.median(errors), 1)
    errors, trials = errors[usual], trials[usual]
    rate = errors.sum() / trials.sum()
    if len(errors) < 4 or not 0 < rate < 1:
        return 1.0
    steps = np.diff(errors - rate * trials) ** 2
    variance = (steps.sum() - steps.max()) / (len(steps) - 1) / 2
    return float(np.clip(variance / (trials.mean() * rate * (1 - rate)), 1, _MOST_EFFECT))


def _log_likelihood(counts: Floats) -> Floats:
    hits, trials = counts
    return np.asarray(xlogy(hits, hits / trials) + xlogy(trials - hits, 1 - hits / trials))


class ScoreWatch(Stored, rename=stored_as("open edges shares suspect")):
    """Compares each block of scores with the first ones since the last change. Two distant blocks in a row are one."""

    open: Floats = field(default_factory=no_floats)
    edges: Floats = field(default_factory=no_floats)
    """Quantiles of the reference; empty while it is being gathered."""
    shares: Floats = field(default_factory=no_floats)
    """The reference's share below each edge, then its share at or below each edge."""
    suspect: bool = False

    def add(self, scores: Floats, min_distance: float) -> list[Shift]:
        """The shifts' `before` and `after` are medians, and their size is the Kolmogorov-Smirnov distance."""
        waiting = len(self.open)
        scores = np.concatenate((self.open, scores))
        shifts, start = [], 0
        while (end := start + SCORE_BLOCK * (1 if len(self.edges) else _REFERENCE_BLOCKS)) <= len(scores):
            block, start = np.sort(scores[start:end]), end
            if not len(self.edges):
                self.edges = block[np.arange(_EDGES + 1) * (len(block) - 1) // _EDGES]
                self.shares = self._shares_of(block)
                continue
            distance = float(np.abs(self._shares_of(block) - self.shares).max())
            if self.suspect and distance >= min_distance:
                before, after = self.edges[_EDGES // 2], block[len(block) // 2]
                shifts.append(Shift(end - waiting - 1, float(before), float(after), distance))
                self.edges = no_floats()
            self.suspect = distance >= min_distance and not self.suspect
        self.open = scores[start:].copy()
        return shifts

    def _shares_of(self, ascending: Floats) -> Floats:
        below, up_to = ascending.searchsorted(self.edges, "left"), ascending.searchsorted(self.edges, "right")
        return np.concatenate((below, up_to)) / len(ascending)
