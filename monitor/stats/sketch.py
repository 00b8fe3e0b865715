"""A mergeable summary of scores on any scale, in bounded memory.

A sketch is a set of bins. Each has its lowest and highest score, and counts that are certain to lie between the two.
While there are few distinct scores, each is a bin of its own and nothing is lost. Past that, neighbours share a cell of
a grid laid over the scores' bits, which coarsens as needed. Heavy values, such as a fallback score, keep a bin of their
own, and split their cell into what lies below and above them.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from monitor.stats.arrays import Floats, Ints, Mask, run_starts

PREDICTIONS, POSITIVES, NEGATIVES = range(3)
"""The rows of `Sketch.counts`."""

_BINS_PER_HEAVY_VALUE = 16
_SLACK = 1.5  # How far a sketch may outgrow its limit, so that most merges need no sort.
_CLOSEST_TO_ONE = 2.0**-54


def _bits(values: Floats | float) -> Ints:
    return np.asarray(values, dtype=np.float64).view(np.int64) >> 1  # Halved, to leave room for the mirrored stretch.


def _grid_keys(ascending: Floats) -> Ints:
    """Integers in the scores' order. From 0.5 to 1 they follow 1 - score, so saturated probabilities stay apart."""
    zero, half, one = np.searchsorted(ascending, [0.0, 0.5, 1.0])
    mirror = 2 * _bits(0.5)
    return np.concatenate(
        (
            -_bits(-ascending[:zero]),
            _bits(ascending[zero:half]),
            mirror - _bits(1 - ascending[half:one]),
            mirror - _bits(_CLOSEST_TO_ONE) + (_bits(ascending[one:]) - _bits(1.0)),
        )
    )


def _least_shift(keys: Ints, limit: int) -> int:
    """The fewest low bits to drop so that ascending keys fall into at most `limit` cells."""
    steps = (keys[1:] ^ keys[:-1]).view(np.uint64)
    if len(steps) < limit:
        return 1
    return max(1, int(np.partition(steps, -limit)[-limit]).bit_length())


@dataclass(frozen=True)
class Sketch:
    low: Floats
    high: Floats
    counts: Ints
    shift: int = 0
    """The low bits that a grid cell ignores; 0 while every score has its own bin."""

    def __len__(self) -> int:
        return len(self.low)

    @staticmethod
    def of(scores: Floats, predictions: Mask, positives: Mask, negatives: Mask, limit: int) -> "Sketch":
        ascending = np.sort(scores)
        starts = run_starts(ascending)
        values = ascending[starts] + 0.0  # -0.0 and 0.0 are one score
        repeats = np.diff(starts, append=len(scores))

        def tallied(mask: Mask) -> Ints:
            """Sorting the scores once and placing only the rarer side is several times as fast as an argsort."""
            is_common = 2 * np.count_nonzero(mask) > len(mask)
            rarer = np.sort(scores[~mask if is_common else mask])
            counts = np.bincount(np.searchsorted(values, rarer), minlength=len(values))
            return repeats - counts if is_common else counts

        points = Sketch(
            values, values, np.array([tallied(each) for each in (predictions, positives, negatives)], np.int32)
        )
        return points if len(points) <= limit * _SLACK else points._coarsened(points, limit, heavy_share=0.0)

    @staticmethod
    def merge(parts: Sequence["Sketch"], limit: int) -> "Sketch":
        if len(parts) == 1:
            return parts[0]._within(limit)
        return _joined(parts)._within(limit)

    def settled(self, limit: int) -> "Sketch":
        """The form that metrics read: free of how the scores were batched, as far as the bins allow."""
        return self._compressed(limit, heavy_share=_BINS_PER_HEAVY_VALUE / limit)

    def amended(self, changes: "Sketch") -> "Sketch":
        """With `changes`, whose counts may be negative, applied to scores that this sketch already holds."""
        bins = _joined([self, changes])
        order = np.argsort(bins.low, kind="stable")
        bins, changed = bins._take(order), order >= len(self)
        # Any of the bins that overlap a changed score may be the one that holds it, so they become one.
        apart = np.concatenate(([True], bins.low[1:] > np.maximum.accumulate(bins.high)[:-1]))
        cluster = np.cumsum(apart)
        return bins._pooled(np.flatnonzero(apart | ~np.isin(cluster, cluster[changed])))

    def middles(self) -> Floats:
        return np.where(self.low == self.high, self.low, self.low / 2 + self.high / 2)

    def share_up_to(self, scores: Floats, row: int = PREDICTIONS) -> Floats:
        """The share of a row's counts at or below each score, taking every bin at its middle."""
        middles, total = self._cumulative(row)
        return np.asarray(np.concatenate(([0], total))[np.searchsorted(middles, scores, side="right")] / total[-1])

    def quantiles(self, shares: Floats, row: int = PREDICTIONS) -> Floats:
        middles, total = self._cumulative(row)
        return np.asarray(middles[np.searchsorted(total, np.maximum(shares * total[-1], 0.5))])

    def _cumulative(self, row: int) -> tuple[Floats, Ints]:
        middles = self.middles()
        order = np.argsort(middles, kind="stable")
        return middles[order], np.cumsum(self.counts[row, order])

    def _within(self, limit: int) -> "Sketch":
        return self if len(self) <= limit * _SLACK else self._compressed(limit, heavy_share=0.0)

    def _compressed(self, limit: int, heavy_share: float) -> "Sketch":
        is_point = self.low == self.high
        rows = np.flatnonzero(is_point)
        points = self._take(rows[np.argsort(self.low[rows])])
        bins = points = points._pooled(run_starts(points.low))
        if len(rows) < len(self):
            bins = _joined([points, self._take(np.flatnonzero(~is_point))])
            bins = bins._take(np.argsort(bins.low, kind="stable"))
        return bins if self.shift == 0 and len(bins) <= limit else bins._coarsened(points, limit, heavy_share)

    def _coarsened(self, points: "Sketch", limit: int, heavy_share: float) -> "Sketch":
        """These ascending bins on a grid of at most `limit` cells. `points` are those that hold a single score."""
        keys = _grid_keys(self.low)
        shift = max(self.shift, _least_shift(keys, limit))
        bins, cells = Sketch(self.low, self.high, self.counts, shift), keys >> shift
        heavy = self._heavy_values(points, limit // _BINS_PER_HEAVY_VALUE, heavy_share)
        if not len(heavy):
            return bins._pooled(run_starts(cells))
        # 2i + 1 for the bins that start at the i-th heavy value, and the even numbers between.
        edges = np.column_stack((bins.low.searchsorted(heavy, "left"), bins.low.searchsorted(heavy, "right"))).ravel()
        side = np.repeat(np.arange(len(edges) + 1), np.diff(edges, prepend=0, append=len(bins)))
        # A bin made before a value became heavy may span it, and must not blur the bins on either side.
        spans = (bins.low < bins.high) & (np.append(heavy, np.inf)[side // 2] <= bins.high)
        clear, spanning = np.flatnonzero(~spans), np.flatnonzero(spans)
        beside = bins._take(clear)._pooled(run_starts(cells[clear], side[clear]))
        return _joined([beside, bins._take(spanning)._pooled(run_starts(cells[spanning]))])

    def _heavy_values(self, points: "Sketch", most: int, least_share: float) -> Floats:
        repeated = points._take(np.flatnonzero(points.counts.max(axis=0) > 1))
        if not len(repeated):
            return repeated.low
        share = (repeated.counts / np.maximum(self.counts.sum(axis=1, keepdims=True), 1)).max(axis=0)
        heaviest = np.argsort(-share, kind="stable")[:most]
        return np.sort(repeated.low[heaviest[share[heaviest] >= least_share]])

    def _take(self, rows: Ints) -> "Sketch":
        return Sketch(self.low[rows], self.high[rows], self.counts.take(rows, axis=1), self.shift)

    def _pooled(self, starts: Ints) -> "Sketch":
        """One bin for each run of these ascending bins."""
        if len(starts) == len(self):
            return self
        counts = _compact(np.add.reduceat(self.counts, starts, axis=1, dtype=np.int64))
        return Sketch(self.low[starts], np.maximum.reduceat(self.high, starts), counts, self.shift)


def _compact(counts: Ints) -> Ints:
    """Half the memory where it is safe. numpy sums 32-bit integers in 64 bits."""
    return counts.astype(np.int32) if counts.max(initial=0) < 2**30 else counts


def _joined(parts: Sequence[Sketch]) -> Sketch:
    return Sketch(
        np.concatenate([part.low for part in parts]),
        np.concatenate([part.high for part in parts]),
        np.concatenate([part.counts for part in parts], axis=1),
        max(part.shift for part in parts),
    )


def distance(one: Sketch, other: Sketch) -> float:
    """The Kolmogorov-Smirnov distance between two sketches' predictions: the widest gap between their distributions."""
    if not (one.counts[PREDICTIONS].any() and other.counts[PREDICTIONS].any()):
        return np.nan
    scores = np.concatenate((one.high, other.high))
    return float(np.abs(one.share_up_to(scores) - other.share_up_to(scores)).max())
