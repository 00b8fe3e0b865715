"""Mergeable summaries of scores on any scale, in bounded memory.

A sketch is a set of bins. Each has its lowest and highest score, and counts that are certain to lie between the two.
While there are few distinct scores, each is a bin of its own and nothing is lost. Past that, neighbours share a cell of
a grid laid over the scores' bits, which coarsens as needed. Heavy values, such as a fallback score, keep a bin of their
own, and split their cell into what lies below and above them.

A tally has a sketch for each segment and class. They share their arrays, so that the cost follows the scores.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from msgspec import field

from monitor.codec import StoredValue, stored_as
from monitor.stats.arrays import (
    Amounts,
    Floats,
    Ints,
    Mask,
    narrowed,
    no_floats,
    no_ints,
    ranges,
    run_starts,
    starts_of,
)
from monitor.stats.bins import BINS_PER_HEAVY_VALUE, EVENT_ROWS, Bins

PREDICTIONS, POSITIVES, NEGATIVES = range(3)
"""The rows of a sketch's counts."""

_WEIGHT_ROWS = [PREDICTIONS, POSITIVES, NEGATIVES, POSITIVES, NEGATIVES]
_SLACK = 1.5  # How far a sketch may outgrow its limit, so that most merges need no sort.


@dataclass(frozen=True)
class Sketch:
    low: Floats
    high: Floats
    counts: Ints
    weights: Floats | None = None
    """The sums of the weights, in the rows of `counts`; then those of the positives' and the negatives' squares."""

    @staticmethod
    def of_rows(low: Floats, high: Floats, rows: Amounts) -> "Sketch":
        if len(rows) == EVENT_ROWS:
            return Sketch(low, high, rows)
        counts = rows[:EVENT_ROWS].astype(np.int64)
        # A correction leaves a rounding error where it takes a bin's last event.
        return Sketch(low, high, counts, rows[EVENT_ROWS:] * (counts[_WEIGHT_ROWS] > 0))

    def __len__(self) -> int:
        return len(self.low)

    @property
    def weighted(self) -> Amounts:
        """Like `counts`, with each event counted as so many as it stands for."""
        return self.counts if self.weights is None else self.weights[:EVENT_ROWS]

    def middles(self) -> Floats:
        return np.where(self.low == self.high, self.low, self.low / 2 + self.high / 2)

    def share_up_to(self, scores: Floats) -> Floats:
        """The share of predictions at or below each score, taking every bin at its middle."""
        middles, total = self._cumulative()
        return np.asarray(np.concatenate(([0], total))[np.searchsorted(middles, scores, side="right")] / total[-1])

    def quantiles(self, shares: Floats) -> Floats:
        middles, total = self._cumulative()
        return np.asarray(middles[np.searchsorted(total, np.maximum(shares * total[-1], math.ulp(0)))])

    def _cumulative(self) -> tuple[Floats, Amounts]:
        middles = self.middles()
        order = np.argsort(middles, kind="stable")
        return middles[order], np.cumsum(self.weighted[PREDICTIONS, order])


def distance(one: Sketch, other: Sketch) -> float:
    """The Kolmogorov-Smirnov distance between two sketches' predictions: the widest gap between their distributions."""
    if not (one.counts[PREDICTIONS].any() and other.counts[PREDICTIONS].any()):
        return np.nan
    scores = np.concatenate((one.high, other.high))
    return float(np.abs(one.share_up_to(scores) - other.share_up_to(scores)).max())


class Sketches(StoredValue, rename=stored_as("keys sizes shifts low high counts"), frozen=True):
    """A sketch for each key, one after another. None is empty."""

    keys: Ints = field(default_factory=no_ints)
    sizes: Ints = field(default_factory=no_ints)
    shifts: Ints = field(default_factory=no_ints)
    """The low bits that a sketch's grid ignores; 0 while each of its scores has a bin of its own."""
    low: Floats = field(default_factory=no_floats)
    high: Floats = field(default_factory=no_floats)
    counts: Amounts = field(default_factory=lambda: np.zeros((EVENT_ROWS, 0), dtype=np.int8))
    """Each sketch's `counts`, with any `weights` below them."""

    @staticmethod
    def of(
        keys: Ints, group: Ints | None, scores: Floats, masks: Sequence[Mask], limit: int, weight: Floats | None = None
    ) -> "Sketches":
        """`group` gives each score's place in `keys`, or is None if there is one key. `masks` give the counts' rows."""
        shifts = np.zeros(len(keys), dtype=np.int64)
        if weight is None:
            points = Bins.of(group, scores, masks)
        else:
            events = np.array(masks)
            points = Bins.of_rows(group, scores, np.vstack((events, events * weight, events[1:] * weight**2)))
        if len(points) > len(keys) * limit * _SLACK:
            return _packed(keys, *points.coarsened(points, shifts, limit, heavy_share=0.0))
        return _packed(keys, points, shifts)._within(limit, _SLACK)

    @staticmethod
    def merge(parts: Sequence["Sketches"], limit: int) -> "Sketches":
        return _joined(parts)._within(limit, _SLACK)

    def trimmed(self, limit: int) -> "Sketches":
        """Without slack, for sketches that have stopped growing."""
        return self._within(limit, 1)

    def settled(self, limit: int) -> list[Sketch]:
        """The form that metrics read: free of how the scores were batched, as far as the bins allow."""
        if not len(self.keys):
            return []
        return list(self._compressed(limit, heavy_share=BINS_PER_HEAVY_VALUE / limit))

    def __iter__(self) -> Iterator[Sketch]:
        for span in map(slice, starts_of(self.sizes).tolist(), np.cumsum(self.sizes).tolist()):
            yield Sketch.of_rows(self.low[span], self.high[span], self.counts[:, span])

    def amended(self, changes: "Sketches") -> "Sketches":
        """With `changes`, whose counts may be negative, applied to scores that these sketches already hold."""
        touched = np.isin(self.keys, changes.keys)
        if not touched.any():
            return self
        own, changes = self.select(touched), changes.select(np.isin(changes.keys, self.keys))
        return _joined([self.select(~touched), _packed(own.keys, own._bins().amended(changes._bins()), own.shifts)])

    def select(self, which: Mask | Ints | slice) -> "Sketches":
        sizes = self.sizes[which]
        rows = ranges(starts_of(self.sizes)[which], sizes)
        counts = self.counts.take(rows, axis=1)
        return Sketches(self.keys[which], sizes, self.shifts[which], self.low[rows], self.high[rows], counts)

    def rekeyed(self, keys: Ints) -> "Sketches":
        """Sketches that come to share a key become one."""
        renamed = Sketches(keys, self.sizes, self.shifts, self.low, self.high, self.counts)
        if (keys[1:] > keys[:-1]).all():
            return renamed
        if not (keys[1:] >= keys[:-1]).all():
            renamed = renamed.select(np.argsort(keys, kind="stable"))
        starts = run_starts(renamed.keys)
        sizes, shifts = np.add.reduceat(renamed.sizes, starts), np.maximum.reduceat(renamed.shifts, starts)
        return Sketches(renamed.keys[starts], sizes, shifts, renamed.low, renamed.high, renamed.counts)

    def _bins(self) -> Bins:
        group = np.repeat(np.arange(len(self.keys)), self.sizes) if len(self.keys) > 1 else None
        return Bins(group, self.low, self.high, self.counts)

    def _within(self, limit: int, slack: float) -> "Sketches":
        if len(self.low) <= limit * slack or not (over := self.sizes > limit * slack).any():
            return self
        if over.all():
            return self._compressed(limit, heavy_share=0.0)
        return _joined([self.select(~over), self.select(over)._compressed(limit, heavy_share=0.0)])

    def _compressed(self, limit: int, heavy_share: float) -> "Sketches":
        bins, points = self._bins().tidied()
        return _packed(self.keys, *bins.coarsened(points, self.shifts, limit, heavy_share))


def _packed(keys: Ints, bins: Bins, shifts: Ints) -> Sketches:
    return Sketches(keys, bins.sizes(len(keys)), shifts, bins.low, bins.high, narrowed(bins.counts))


def _joined(parts: Sequence[Sketches]) -> Sketches:
    parts = [part for part in parts if len(part.keys)]
    if len(parts) < 2:
        return parts[0] if parts else Sketches()
    every = Sketches(
        np.concatenate([part.keys for part in parts]),
        np.concatenate([part.sizes for part in parts]),
        np.concatenate([part.shifts for part in parts]),
        np.concatenate([part.low for part in parts]),
        np.concatenate([part.high for part in parts]),
        np.concatenate([part.counts for part in parts], axis=1),
    )
    return every.rekeyed(every.keys)
