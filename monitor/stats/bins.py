"""How the bins of score sketches are sorted, pooled and coarsened, for many sketches at once."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from monitor.stats.arrays import Amounts, Floats, Ints, Mask, run_starts, stable_order, starts_of, sum_type

BINS_PER_HEAVY_VALUE = 16
EVENT_ROWS = 3
"""The rows of counts that count events. Any others hold their weights."""

_CLOSEST_TO_ONE = 2.0**-54
_BIT_LENGTHS = 65
_WORTH_ITS_OWN_SORT = 200  # Short sorts stay in the cache, which from this many bins outweighs the loop.


def _bits(values: Floats | float) -> Ints:
    return np.asarray(values, dtype=np.float64).view(np.int64) >> 1  # Halved, to leave room for the mirrored stretch.


def grid_keys(scores: Floats) -> Ints:
    """Integers in the scores' order. From 0.5 to 1 they follow 1 - score, so saturated probabilities stay apart."""
    mirror, keys = 2 * _bits(0.5), _bits(np.abs(scores))
    np.negative(keys, out=keys, where=scores < 0)
    upper = scores[rows := np.flatnonzero(scores >= 0.5)]
    keys[rows] = np.where(
        upper < 1, mirror - _bits(np.abs(1 - upper)), mirror - _bits(_CLOSEST_TO_ONE) + (keys[rows] - _bits(1.0))
    )
    return keys


@dataclass(frozen=True)
class Bins:
    group: Ints | None
    """Which sketch each bin belongs to, counting from 0; None if there is only one."""
    low: Floats
    high: Floats
    counts: Amounts

    def __len__(self) -> int:
        return len(self.low)

    @staticmethod
    def of(group: Ints | None, scores: Floats, masks: Sequence[Mask]) -> "Bins":
        """A bin for each distinct score, in order, with a row of counts for each mask."""
        if group is not None:
            return Bins.of_rows(group, scores, np.array(masks).view(np.int8))
        ascending = np.sort(scores)
        starts = run_starts(ascending)
        values, repeats = ascending[starts] + 0.0, np.diff(starts, append=len(scores))

        def tallied(mask: Mask) -> Ints:
            """Sorting the scores once and placing only the rarer side is several times as fast as an argsort."""
            is_common = 2 * np.count_nonzero(mask) > len(mask)
            rarer = np.sort(scores[~mask if is_common else mask])
            counts = np.bincount(np.searchsorted(values, rarer), minlength=len(values))
            return repeats - counts if is_common else counts

        return Bins(None, values, values, np.array(list(map(tallied, masks)), np.int32))

    @staticmethod
    def of_rows(group: Ints | None, scores: Floats, counts: Amounts) -> "Bins":
        """The same, from a column of counts for each score."""
        scores = scores + 0.0  # -0.0 and 0.0 are one score
        points = Bins(group, scores, scores, counts)._sorted()
        return points._pooled(points._runs(points.low))

    def sizes(self, groups: int) -> Ints:
        return np.array([len(self)]) if self.group is None else np.bincount(self.group, minlength=groups)

    def tidied(self) -> tuple["Bins", "Bins"]:
        """All the bins in order, with equal scores pooled; and those of them that hold a single score."""
        is_point = self.low == self.high
        points = self._take(np.flatnonzero(is_point))._sorted()
        points = points._pooled(points._runs(points.low))
        return points if is_point.all() else points._plus(self._take(np.flatnonzero(~is_point)))._sorted(), points

    def coarsened(self, points: "Bins", shifts: Ints, limit: int, heavy_share: float) -> tuple["Bins", Ints]:
        """These tidied bins on grids of at most `limit` cells, and each grid's shift. Exact ones that fit stay so."""
        exact = (shifts == 0) & (self.sizes(len(shifts)) <= limit)
        if exact.all():
            return self, shifts
        keys = grid_keys(self.low)
        shifts = np.where(exact, 0, np.maximum(shifts, self._least_shifts(keys, len(shifts), limit)))
        cells = keys >> self._each(shifts)
        if exact.any():
            cells = np.where(self._each(exact), np.arange(len(self)), cells)
        heavy = points._heaviest(self, len(shifts), limit // BINS_PER_HEAVY_VALUE, heavy_share)
        if not len(heavy):
            return self._pooled(self._runs(cells)), shifts
        # 2i + 1 for the bins that start at the i-th heavy value, and the even numbers between.
        values, lows = heavy._ranked(heavy.low), self._ranked(self.low)
        edges = np.column_stack((lows.searchsorted(values, "left"), lows.searchsorted(values, "right"))).ravel()
        side = np.repeat(np.arange(len(edges) + 1), np.diff(edges, prepend=0, append=len(self)))
        # A bin made before a value became heavy may span it, and must not blur the bins on either side.
        spans = (self.low < self.high) & (np.append(values, np.inf)[side // 2] <= self._ranked(self.high))
        if not spans.any():
            return self._pooled(self._runs(cells, side)), shifts
        clear, spanning = self._take(np.flatnonzero(~spans)), self._take(np.flatnonzero(spans))
        bins = clear._pooled(clear._runs(cells[~spans], side[~spans]))._plus(
            spanning._pooled(spanning._runs(cells[spans]))
        )
        return bins if bins.group is None else bins._take(stable_order(bins.group, len(shifts))), shifts

    def amended(self, changes: "Bins") -> "Bins":
        """Any of the bins that overlap a changed score may be the one that holds it, so they become one."""
        bins = self._plus(changes)
        order = bins._order()
        bins, changed = bins._take(order), order >= len(self)
        reach = np.maximum.accumulate(bins._ranked(bins.high))
        apart = np.concatenate(([True], bins._ranked(bins.low)[1:] > reach[:-1]))
        cluster = np.cumsum(apart)
        return bins._pooled(np.flatnonzero(apart | ~np.isin(cluster, cluster[changed])))

    def _least_shifts(self, keys: Ints, groups: int, limit: int) -> Ints:
        """For each sketch, the fewest low bits to drop so that its ascending keys fall into at most `limit` cells."""
        steps = (keys[1:] ^ keys[:-1]).view(np.uint64)
        if self.group is None:
            return np.array(
                [max(1, int(np.partition(steps, -limit)[-limit]).bit_length() if len(steps) >= limit else 1)]
            )
        # With the bit below the highest cleared, a float cannot round up to the next power of two.
        lengths = np.frexp((steps & ~(steps >> 1)).astype(np.float64))[1] * (self.group[1:] == self.group[:-1])
        counts = np.bincount(self.group[1:] * _BIT_LENGTHS + lengths, minlength=groups * _BIT_LENGTHS)
        at_least = counts.reshape(groups, -1)[:, :0:-1].cumsum(axis=1)
        return np.asarray(np.maximum(np.count_nonzero(at_least >= limit, axis=1), 1))

    def _heaviest(self, every: "Bins", groups: int, most: int, least_share: float) -> "Bins":
        """Of these points, those that repeat most in each sketch of `every`."""
        repeated = self._take(np.flatnonzero(self.counts[:EVENT_ROWS].max(axis=0) > 1))
        if not len(repeated):
            return repeated
        totals = np.add.reduceat(every.counts[:EVENT_ROWS], starts_of(every.sizes(groups)), axis=1, dtype=np.float64)
        group = np.zeros(len(repeated), dtype=np.int64) if repeated.group is None else repeated.group
        share = (repeated.counts[:EVENT_ROWS] / np.maximum(totals, 1)[:, group]).max(axis=0)
        order = np.lexsort((-share, group))
        rank = np.arange(len(order)) - group.searchsorted(group)
        return repeated._take(np.sort(order[(rank < most) & (share[order] >= least_share)]))

    def _each(self, by_group: NDArray[Any]) -> Any:
        return by_group[0] if self.group is None else by_group[self.group]

    def _ranked(self, scores: Floats) -> NDArray[Any]:
        """Values that compare by sketch, and then by score, as numpy compares complex numbers."""
        return scores if self.group is None else np.column_stack((self.group, scores)).view(np.complex128).ravel()

    def _runs(self, *columns: NDArray[Any]) -> Ints:
        return run_starts(*columns) if self.group is None else run_starts(self.group, *columns)

    def _order(self) -> Ints:
        if self.group is None:
            return np.argsort(self.low, kind="stable")  # Which is quick on a few ascending runs.
        groups = int(self.group.max(initial=0)) + 1
        if len(self) < groups * _WORTH_ITS_OWN_SORT:
            order = np.argsort(self.low)
            return order[stable_order(self.group[order], groups)]
        by_group = np.split(stable_order(self.group, groups), np.cumsum(self.sizes(groups))[:-1])
        return np.concatenate([rows[np.argsort(self.low[rows])] for rows in by_group])

    def _sorted(self) -> "Bins":
        return self._take(self._order())

    def _take(self, rows: Ints) -> "Bins":
        low = self.low[rows]
        high = low if self.high is self.low else self.high[rows]
        return Bins(None if self.group is None else self.group[rows], low, high, self.counts.take(rows, axis=1))

    def _plus(self, other: "Bins") -> "Bins":
        return Bins(
            None if self.group is None or other.group is None else np.concatenate((self.group, other.group)),
            np.concatenate((self.low, other.low)),
            np.concatenate((self.high, other.high)),
            np.concatenate((self.counts, other.counts), axis=1),
        )

    def _pooled(self, starts: Ints) -> "Bins":
        """One bin for each run of these ascending bins."""
        if len(starts) == len(self):
            return self
        ends = np.append(starts[1:], len(self)) - 1
        return Bins(
            None if self.group is None else self.group[starts],
            self.low[starts],
            self.low[ends] if self.high is self.low else np.maximum.reduceat(self.high, starts),
            np.add.reduceat(self.counts, starts, axis=1, dtype=sum_type(self.counts)),
        )
