"""How much less a weighted count tells than so many events would.

A weighted rate p varies as sum(w^2 (y - p)^2) / sum(w)^2. Let a and b be sum(w^2) / sum(w) among its hits and among its
misses. Then that is p (1 - p) / sum(w) times the design effect a (1 - p) + b p.
"""

import numpy as np

from monitor.stats.arrays import Floats, ratio
from monitor.stats.confusion import Confusion, PerSegment


def weight_effect(of_hits: Floats | float, of_misses: Floats | float, rate: Floats | float) -> Floats:
    return np.asarray(of_hits + (of_misses - of_hits) * rate)


def mean_weights(events: Floats, sums: Floats, squares: Floats) -> Floats:
    """sum(w^2) / sum(w), or NaN. An outcome is a difference of sums, which may round to nothing beside heavier ones."""
    return ratio(squares, sums * (events > 0) * (squares > 0))


class Weights:
    """Of a confusion matrix whose events have weights."""

    def __init__(self, confusion: Confusion, segments: int, classes: int) -> None:
        weighted, squared = confusion.weighted, confusion.squared
        self.sums, self._squares = PerSegment(weighted, segments, classes), PerSegment(squared, segments, classes)
        self._events = PerSegment(confusion, segments, classes)
        self._heaviest = np.full(len(self.sums.labelled), np.nan)
        np.fmax.at(self._heaviest, confusion.segment, ratio(squared.counts, weighted.counts))
        self._means: dict[tuple[str, int], Floats] = {}

    @staticmethod
    def of(confusion: Confusion, segments: int, classes: int) -> "Weights | None":
        return None if confusion.weights is None or not len(confusion.keys) else Weights(confusion, segments, classes)

    def effects(self, metric: str, code: int, overall: "Weights", rate: float | None = None) -> Floats:
        """In each segment, at this rate or else at its own. NaN for one with no events."""
        (hits, misses), means = self.sums.hits_and_misses(metric, code), self.means(metric, code, overall)
        return weight_effect(means[0], means[1], np.nan_to_num(ratio(hits, hits + misses)) if rate is None else rate)

    def means(self, metric: str, code: int, overall: "Weights") -> Floats:
        """A row of a, and one of b, with a column for each segment.

        An outcome that has not been seen may be the one that is sampled thinly. So it weighs as the segment's heaviest
        does, unless it is lighter `overall`.
        """
        usual = np.minimum(np.nan_to_num(overall._mean_weights(metric, code)[:, :1], nan=np.inf), self._heaviest)
        own = self._mean_weights(metric, code)
        return np.where(np.isnan(own), usual, own)

    def _mean_weights(self, metric: str, code: int) -> Floats:
        """A row for hits and one for misses, with NaN where there are none."""
        if (metric, code) not in self._means:
            squares, sums, events = (
                np.array(each.hits_and_misses(metric, code)) for each in (self._squares, self.sums, self._events)
            )
            self._means[metric, code] = mean_weights(events, sums, squares)
        return self._means[metric, code]
