"""Whether scores that claim to be probabilities are right about it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from monitor.stats.arrays import Floats, Ints, Mask, ratio

BINS = 10
_ROUNDING = 1e-6  # A float32 softmax can pass 1 by a few parts in ten million.
_LEAST_PROBABILITY = float(np.finfo(np.float64).eps)


@dataclass(frozen=True)
class Calibration:
    """Sums over labelled, scored events."""

    counts: Ints
    """Negatives and positives in each tenth of [0, 1]."""
    score_sums: Floats
    squared_error: float
    surprise: float
    outside: int
    """How many scores were no probability."""

    @staticmethod
    def of(scores: Floats, positive: Mask) -> "Calibration":
        outside = int(np.count_nonzero((scores < -_ROUNDING) | (scores > 1 + _ROUNDING)))
        claimed = scores.clip(0, 1)
        tenth = np.minimum((claimed * BINS).astype(np.intp), BINS - 1)
        miss = np.abs(claimed - positive)
        truth = np.where(positive, claimed, 1 - claimed)
        return Calibration(
            np.bincount(tenth + BINS * positive, minlength=2 * BINS).reshape(2, BINS),
            np.bincount(tenth, weights=claimed, minlength=BINS).astype(np.float64),
            float((miss * miss).sum()),
            -float(np.log(np.maximum(truth, _LEAST_PROBABILITY)).sum()),
            outside,
        )

    @staticmethod
    def merge(parts: Sequence["Calibration"]) -> "Calibration":
        total = parts[0]
        for part in parts[1:]:
            total = total.plus(part)
        return total

    def plus(self, other: "Calibration", times: int = 1) -> "Calibration":
        return Calibration(
            self.counts + times * other.counts,
            self.score_sums + times * other.score_sums,
            self.squared_error + times * other.squared_error,
            self.surprise + times * other.surprise,
            self.outside + times * other.outside,
        )

    @property
    def events(self) -> int:
        return int(self.counts.sum())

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

    def reliability(self) -> tuple[Floats, Floats, Ints]:
        """The mean score, the share of positives and the number of events in each tenth that has any."""
        events = self.counts.sum(axis=0)
        used = events > 0
        return self.score_sums[used] / events[used], self.counts[1, used] / events[used], events[used]
