"""The events that the benchmarks feed, with the counts that a right answer must give."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

REGIONS = 100


@dataclass
class Workload:
    values: list[bytes]
    counts: Counter
    """By (actual, predicted)."""

    def times(self, repeats):
        return Counter({cell: count * repeats for cell, count in self.counts.items()})


def _workload(random, actual, predicted, scores):
    regions = random.integers(REGIONS, size=len(actual))
    rows = zip(actual.tolist(), predicted.tolist(), scores.tolist(), regions.tolist(), strict=True)
    values = [b'{"actual": %d, "predicted": %d, "score": %r, "region": "r%d"}' % row for row in rows]
    return Workload(values, Counter(zip(map(str, actual.tolist()), map(str, predicted.tolist()), strict=True)))


def binary(events, seed=0):
    """5% positives, and scores at full precision."""
    random = np.random.default_rng(seed)
    actual = (random.random(events) < 0.05).astype(int)
    scores = expit(random.normal(size=events) + 3 * actual - 2)
    return _workload(random, actual, (scores >= 0.5).astype(int), scores)


def multiclass(events, classes=150):
    random = np.random.default_rng(0)
    actual, guess = random.integers(classes, size=(2, events))
    return _workload(random, actual, np.where(random.random(events) < 0.8, actual, guess), random.random(events))


def counts_in(result):
    """A report's confusion matrix, in the form of `Workload.counts`."""
    return Counter({(a, p): count for a, row in result["confusion"].items() for p, count in row.items()})
