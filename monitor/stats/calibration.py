"""Whether scores that claim to be probabilities are right about it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from msgspec import field
from numpy.typing import NDArray

from monitor.codec import StoredValue, stored_as
from monitor.stats.arrays import Floats, Ints, Mask, as_count, no_ints, ratio, summed

BINS = 10
_ROUNDING = 1e-6  # A float32 softmax can pass 1 by a few parts in ten million.
_LEAST_PROBABILITY = float(np.finfo(np.float64).eps)
_COLUMNS = 3 * BINS + 3


@dataclass(frozen=True)
class Calibration:
    """Sums over labelled, scored events."""

    counts: Floats
    """Negatives and positives in each tenth of [0, 1]."""
    score_sums: Floats
    squared_error: float
    surprise: float
    outside: float
    """How many scores were no probability."""

    @property
    def events(self) -> float:
        return float(self.counts.sum())

    @property
    def brier(self) -> float:
        """mean((score - truth)^2)"""
        return float(ratio(self.squared_error, self.events))

    @property
    def log_loss(self) -> float:
        """mean(-ln(the probability given to the truth))"""
        return float(ratio(self.surprise, self.events))

    @property
    def expected_error(self) -> float:
        """The gap between mean score and share of positives, averaged over the tenths by their size."""
        return float(ratio(np.abs(self.score_sums - self.counts[1]).sum(), self.events))

    def reliability(self) -> tuple[list[float], list[float], list[float]]:
        """The mean score, the share of positives and the number of events in each tenth that has any."""
        events = self.counts.sum(axis=0)
        used = events > 0
        scores, observed = (np.clip(each[used] / events[used], 0, 1) for each in (self.score_sums, self.counts[1]))
        return scores.tolist(), observed.tolist(), list(map(as_count, events[used].tolist()))


class Calibrations(StoredValue, rename=stored_as("keys sums"), frozen=True):
    """A row for each key, which holds the fields of its `Calibration` one after another."""

    keys: Ints = field(default_factory=no_ints)
    sums: Floats = field(default_factory=lambda: np.zeros((0, _COLUMNS)))

    @staticmethod
    def of(
        keys: Ints, group: Ints | None, scores: Floats, positive: Mask, weight: Floats | None = None
    ) -> "Calibrations":
        """`group` gives each score's place in `keys`; it is None if there is one key."""

        def by_tenth(column: Ints, width: int, values: Floats | None) -> NDArray[Any]:
            cells = column if group is None else group * width + column
            return np.bincount(cells, values, len(keys) * width).reshape(-1, width)

        def total(values: NDArray[Any]) -> NDArray[Any]:
            values = values if weight is None else values * weight
            return np.atleast_1d(values.sum()) if group is None else np.bincount(group, values, len(keys))

        claimed = scores.clip(0, 1)
        tenth = np.minimum((claimed * BINS).astype(np.intp), BINS - 1)
        miss = claimed - positive
        truth = np.where(positive, claimed, 1 - claimed)
        columns = (
            by_tenth(tenth + BINS * positive, 2 * BINS, weight),
            by_tenth(tenth, BINS, claimed if weight is None else claimed * weight),
            total(miss * miss),
            -total(np.log(np.maximum(truth, _LEAST_PROBABILITY))),
            total((scores < -_ROUNDING) | (scores > 1 + _ROUNDING)),
        )
        return Calibrations(keys, np.column_stack(columns).astype(np.float64))

    @staticmethod
    def merge(parts: Sequence["Calibrations"]) -> "Calibrations":
        return Calibrations(*summed([part.keys for part in parts], [part.sums for part in parts]))

    def __getitem__(self, place: int) -> Calibration:
        row = self.sums[place]
        squared_error, surprise, outside = row[3 * BINS :].tolist()
        counts = row[: 2 * BINS].reshape(2, BINS)
        return Calibration(counts, row[2 * BINS : 3 * BINS], squared_error, surprise, outside)
