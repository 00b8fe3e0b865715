"""Changes in a rate or in the score distribution, found without any objective."""

from functools import cache, cached_property
from typing import NamedTuple

import numpy as np
from msgspec import field

# The compiled core of river.drift.ADWIN. The public class costs 1.4 s and 60 MB to import, and forgets its whole
# window after each detection, including those too small to report.
from river._river_rust.drift import AdaptiveWindowing
from scipy.special import xlogy

from monitor.codec import Stored, stored_as
from monitor.stats.arrays import Amounts, Floats, Ints, no_floats, running_total
from monitor.stats.shares import Observed, effective_sizes, least_change

_HISTORY = 1024
_RETESTS = (0, 4, 8, 16, 32, 64)  # Blocks after ADWIN's signal at which the evidence is weighed.
_LEAST_BLOCKS = 3
_LEAST_LOG_LIKELIHOOD_RATIO = 18.0  # six standard deviations
_BLOCKS_PER_STRETCH = 10
_ENOUGH_STRETCHES = 50
_BLOCKS_PER_SUMMARY = 16
_MOST_EFFECT = 100.0
_OUTAGE = 20  # A stretch with this many times the usual errors is an incident, not the stream's habit.

SCORE_BLOCK = 1000
_REFERENCE_BLOCKS = 4
_EDGES = 64
_LEAST_SCORE_DEVIATIONS = 2.8  # Times sqrt(1/n + 1/m). Unweighted blocks have 0.1 at about this.


class Shift(NamedTuple):
    at: int
    """The index, in the values just added, at which it was detected."""
    before: float
    after: float
    size: float
    trials: int
    """About how many have come since it began."""


def _no_blocks() -> Ints:
    return np.zeros((2, 0), dtype=np.int64)


class RateWatch(Stored, rename=stored_as("block blocks older open retests effect"), dict=True):
    """ADWIN signals a change; a likelihood test then finds where it began, and whether it is sure and large enough."""

    block: int
    blocks: Amounts = field(default_factory=_no_blocks)
    """Hits and trials in each of the latest blocks since the last change. With weights, their `shares` sums follow."""
    older: tuple[float, ...] = (0.0, 0.0)
    """The same, between the last change and those blocks."""
    open: tuple[float, ...] = (0.0, 0.0)
    retests: list[int] = field(default_factory=list)
    effect: float = 1.0
    """The design effect last measured. It outlasts a change, after which there is little to measure."""

    @cached_property
    def _adwin(self) -> AdaptiveWindowing:
        adwin = AdaptiveWindowing(delta=0.002, clock=4, max_buckets=5, min_window_length=5, grace_period=10)
        for value in self._scaled(self.blocks):  # After a restart, the stored blocks rebuild it.
            adwin.update(value)
        return adwin

    @property
    def inflation(self) -> float:
        """Long runs have a heavier tail than their variance suggests, so clustering is counted twice."""
        return 2 * self.effect - 1

    def add(self, trials: Observed, min_change: float) -> list[Shift]:
        """Take the next trials. Blocks have a fixed size, so batching changes nothing."""
        if trials.counts is not None:
            return self._add_unordered(trials, trials.counts, min_change)
        hits, weights, first = trials.values, trials.weights, self.block - int(self.open[1])
        starts = np.append(0, np.arange(first, len(hits), self.block))
        rows = [np.add.reduceat(hits, starts, dtype=np.int64), np.append(starts[1:], len(hits)) - starts]
        if weights is not None:
            rows += [np.add.reduceat(each, starts) for own in (weights, weights**2) for each in (own * hits, own)]
        sums = self._with_open(np.array(rows))
        whole = sums.shape[1] - int(sums[1, -1] < self.block)
        self.open = tuple(sums[:, whole:].sum(axis=1, dtype=float).tolist())
        shifts = self._add_blocks(sums[:, :whole], min_change) if whole else []
        return [shift._replace(at=first - 1 + shift.at * self.block) for shift in shifts]

    def _add_unordered(self, trials: Observed, counts: Ints, min_change: float) -> list[Shift]:
        logged, [weighted] = [counts[trials.values].sum(), counts.sum()], trials.sums(no_floats())
        rows = logged if weighted.tolist() == logged * 2 else [*logged, *weighted]
        sums = self._with_open(np.array(rows)[:, None])[:, 0]
        parts = min(int(sums[1]) // self.block, _BLOCKS_PER_SUMMARY)
        self.open = tuple((sums * float(not parts)).tolist())
        if not parts:
            return []
        running = np.outer(sums, np.arange(parts + 1))
        shifts = self._add_blocks(np.diff(running // parts if len(sums) == 2 else running / parts), min_change)
        return [shift._replace(at=0) for shift in shifts]

    def _with_open(self, sums: Amounts) -> Amounts:
        """Once there have been weights, events without them weigh 1."""
        if len(sums) > len(self.open):
            self.open, self.older = self.open * 3, self.older * 3
            self.blocks = np.tile(self.blocks, (3, 1)).astype(np.float64)
        elif len(sums) < len(self.open):
            sums = np.tile(sums, (3, 1)).astype(np.float64)
        sums[:, 0] += np.array(self.open, dtype=sums.dtype)
        return sums

    def _scaled(self, blocks: Amounts) -> list[float]:
        hits, trials = blocks[:2] if len(blocks) == 2 else blocks[2:4]
        values: list[float] = (hits * self.block / trials).tolist()
        return values

    def _add_blocks(self, new: Amounts, min_change: float) -> list[Shift]:
        signals = np.flatnonzero(list(map(self._adwin.update, self._scaled(new)))).tolist()
        due = sorted({*self.retests, *(signal + delay for signal in signals for delay in _RETESTS)})
        self.retests = [index - new.shape[1] for index in due if index >= new.shape[1]]
        shifts, taken = [], 0
        for index in due[: len(due) - len(self.retests)]:
            self._remember(new[:, taken : index + 1])
            taken = index + 1
            if found := self._confirm(min_change):
                shifts.append(Shift(index, *found, abs(found[1] - found[0]), int(self.blocks[1].sum())))
        self._remember(new[:, taken:])
        return shifts

    def _remember(self, new: Amounts) -> None:
        blocks = np.concatenate((self.blocks, new), axis=1)
        self.older = tuple((blocks[:, :-_HISTORY].sum(axis=1) + self.older).tolist())
        self.blocks = blocks[:, -_HISTORY:].copy()

    def _confirm(self, min_change: float) -> tuple[float, float] | None:
        if self.blocks.shape[1] < 2 * _LEAST_BLOCKS:
            return None
        running = np.cumsum(self.blocks, axis=1, dtype=np.float64) + np.array(self.older)[:, None]
        before = running[:, _LEAST_BLOCKS - 1 : -_LEAST_BLOCKS]
        before, after = _as_unweighted(before, running[:, -1:] - before)
        gain = _log_likelihood(before) + _log_likelihood(after) - _log_likelihood(before + after)
        best = int(np.argmax(gain))
        was, now = (float(side[0, best] / side[1, best]) for side in (before, after))
        if gain[best] < _LEAST_LOG_LIKELIHOOD_RATIO or abs(now - was) < least_change(np.array([was]), min_change):
            return None
        split = best + _LEAST_BLOCKS
        starts = np.arange(0, split, _BLOCKS_PER_STRETCH)
        [stretches] = _as_unweighted(np.add.reduceat(self.blocks[:, :split], starts, axis=1))
        rare = stretches[0] if was < 0.5 else stretches[1] - stretches[0]
        measured = _design_effect(rare, stretches[1])
        self.effect = measured if len(rare) >= _ENOUGH_STRETCHES else max(measured, self.effect)
        if gain[best] / self.inflation < _LEAST_LOG_LIKELIHOOD_RATIO:
            return None
        self.older, self.blocks = (0.0,) * len(self.older), self.blocks[:, split:]
        return was, now


def _as_unweighted(*parts: Amounts) -> tuple[Amounts, ...]:
    """Hits and trials that have each column's weighted rate, and its variance."""
    if len(parts[0]) == 2:
        return parts
    sums = np.stack([each[2:].T for each in parts])
    sizes = effective_sizes(sums)
    return tuple(np.stack((np.clip(sums[..., 0] / sums[..., 1], 0, 1) * sizes, sizes), axis=1))


def _design_effect(errors: Amounts, trials: Amounts) -> float:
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


class ScoreWatch(Stored, rename=stored_as("open edges shares suspect weights size")):
    """Compares each block of scores with the first ones since the last change. Two distant blocks in a row are one."""

    open: Floats = field(default_factory=no_floats)
    edges: Floats = field(default_factory=no_floats)
    """Quantiles of the reference; empty while it is being gathered."""
    shares: Floats = field(default_factory=no_floats)
    """The reference's share below each edge, then its share at or below each edge."""
    suspect: bool = False
    weights: Floats = field(default_factory=no_floats)
    """Of the `open` scores, if they have any."""
    size: float = float(SCORE_BLOCK * _REFERENCE_BLOCKS)
    """How many unweighted scores would tell as much as the reference."""

    def add(self, new: Observed, min_distance: float) -> list[Shift]:
        """The shifts' `before` and `after` are medians, and their size is the Kolmogorov-Smirnov distance."""
        waiting, scores, weights = len(self.open), np.concatenate((self.open, new.values)), no_floats()
        if new.weights is not None:
            weights = np.concatenate((self.weights if len(self.weights) else np.ones(waiting), new.weights))
        shifts, start = [], 0
        while (end := start + SCORE_BLOCK * (1 if len(self.edges) else _REFERENCE_BLOCKS)) <= len(scores):
            block, start = _Block.of(scores[start:end], weights[start:end]), end
            if not len(self.edges):
                self.edges, self.size = block.quantiles(np.linspace(0, 1, _EDGES + 1)), block.size
                self.shares = block.shares_at(self.edges)
                continue
            distance = float(np.abs(block.shares_at(self.edges) - self.shares).max())
            noise = _LEAST_SCORE_DEVIATIONS * (1 / block.size + 1 / self.size) ** 0.5 if len(weights) else 0
            is_far = distance >= max(min_distance, noise)
            if self.suspect and is_far:
                before, [after] = self.edges[_EDGES // 2], block.quantiles(np.array([0.5]))
                shifts.append(Shift(end - waiting - 1, float(before), float(after), distance, 2 * SCORE_BLOCK))
                self.edges = no_floats()
            self.suspect = is_far and not self.suspect
        self.open, self.weights = scores[start:].copy(), weights[start:].copy()
        return shifts


class _Block(NamedTuple):
    ascending: Floats
    running: Floats
    """The share of the first i scores."""
    size: float

    @staticmethod
    def of(scores: Floats, weights: Floats) -> "_Block":
        if not len(weights):
            return _Block(np.sort(scores), _even_shares(len(scores)), float(len(scores)))
        order = np.argsort(scores)
        running = running_total(weights[order])
        return _Block(scores[order], running / running[-1], float(running[-1] ** 2 / (weights @ weights)))

    def quantiles(self, shares: Floats) -> Floats:
        return self.ascending[self.running[1:].searchsorted(shares)]

    def shares_at(self, edges: Floats) -> Floats:
        below, up_to = self.ascending.searchsorted(edges, "left"), self.ascending.searchsorted(edges, "right")
        return self.running[np.concatenate((below, up_to))]


@cache
def _even_shares(count: int) -> Floats:
    return np.linspace(0, 1, count + 1)
