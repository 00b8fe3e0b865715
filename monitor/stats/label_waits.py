"""Tells labels that are late from labels that are chosen."""

import math
from typing import NamedTuple

import numpy as np
from msgspec import field

from monitor.codec import StoredValue, stored_as
from monitor.stats import coverage
from monitor.stats.arrays import Floats, ratio
from monitor.stats.cohorts import FLAGGED, SIDES, UNFLAGGED, Table, by_side, events_in, sides_of
from monitor.stats.events import Events
from monitor.stats.sketch import NEGATIVES, POSITIVES, PREDICTIONS, Sketch

_SECONDS = 2.0 ** (np.arange(112) / 4)
_HALF_LIFE = 30 * 86400
_LEAST_GAP = 0.05
_KOLMOGOROV_AT_1_PERCENT = 1.63
_NEARLY_ALL, _ALL_BUT_STRAYS = 0.96, 0.99
_FINE = 1000  # Expected labels are fractions, and only their proportions count.


class Waits(StoredValue, rename=stored_as("counts time"), frozen=True):
    """How long labels took, by side and by class; older labels fade."""

    counts: Floats = field(default_factory=lambda: np.zeros((SIDES, 2, len(_SECONDS))))
    time: float = 0.0

    def plus(self, pairs: Events, seconds: Floats, positive: int, time: float) -> "Waits":
        rows = sides_of(pairs, positive).astype(np.int64) * 2 + (pairs.actual == positive)
        new = np.bincount(rows * len(_SECONDS) + _SECONDS[:-1].searchsorted(seconds), minlength=self.counts.size)
        kept = 0.5 ** (max(time - self.time, 0) / _HALF_LIFE)
        return Waits(self.counts * kept + new.reshape(self.counts.shape), max(time, self.time))

    @property
    def due_after(self) -> float:
        return _quantile(self.counts.sum(axis=(0, 1)), _ALL_BUT_STRAYS)

    def fair_after(self, side: int) -> float:
        """The age from which a cohort's labels are a fair sample of it: 0, unless one class is labelled sooner."""
        own = self.counts[side]
        if (sizes := own.sum(axis=1)).min() < 1:
            return 0.0
        gap = np.abs(np.subtract(*own.cumsum(axis=1) / sizes[:, None])).max()
        differ = gap > max(_LEAST_GAP, _KOLMOGOROV_AT_1_PERCENT * math.sqrt((1 / sizes).sum()))
        return max(_quantile(each, _NEARLY_ALL) for each in own) if differ else 0.0


def _quantile(counts: Floats, share: float) -> float:
    return float(_SECONDS[counts.cumsum().searchsorted(share * counts.sum())]) if counts.any() else 0.0


class Evenness(NamedTuple):
    """Of the labels, among predictions that have had equally long to get one."""

    labels: float
    by_score: bool
    due: tuple[float, float]
    """The labels that flagged and unflagged predictions would have, if they were even."""
    is_complete: bool
    """Nearly all that are due have one, so they are even by any measure."""
    at_one_time: tuple[float, float]
    """Like `due`, if they were only even within each cohort. So a spell without labels is excused too."""


def evenness(table: Table, due_before: float) -> Evenness:
    """A younger cohort may have fewer labels, and nothing else is excused. Those before `due_before` count as one."""
    from scipy.optimize import isotonic_regression  # It takes 24 MB, and a fully labelled model never needs it.

    predictions = events_in(table.totals, PREDICTIONS).sum(axis=1) + 1e-9
    labels = (events_in(table.totals, POSITIVES) + events_in(table.totals, NEGATIVES)).sum(axis=1)
    shares, is_due = labels / predictions, table.last < due_before
    at_one_time = by_side(events_in(table.sum(shares[:, None]), PREDICTIONS).sum(axis=1))
    shares[is_due] = ratio(labels[is_due].sum(), predictions[is_due].sum())
    shares = isotonic_regression(shares, weights=predictions, increasing=False).x
    every = table.sum(np.ones(1))
    seen = events_in(every, POSITIVES) + events_in(every, NEGATIVES)
    expected = _FINE * events_in(table.sum(shares[:, None]), PREDICTIONS)

    cells = np.arange(seen.shape[1], dtype=np.float64)
    counts = np.array([each[:SIDES].sum(axis=0) for each in (expected, seen, 0 * seen)]).round().astype(np.int64)
    due = by_side(expected.sum(axis=1)) / _FINE
    return Evenness(
        float(labels.sum()),
        not coverage.surely_skewed(coverage.by_score(Sketch(cells, cells, counts))),
        (float(due[FLAGGED]), float(due[UNFLAGGED])),
        bool(labels @ shares >= _NEARLY_ALL * labels.sum()),
        (float(at_one_time[FLAGGED]), float(at_one_time[UNFLAGGED])),
    )
