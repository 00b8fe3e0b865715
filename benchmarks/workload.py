"""The events that the benchmarks feed, with the counts that a right answer must give."""

import json
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import cycle

import numpy as np
from scipy.ndimage import label
from scipy.special import expit

REGIONS = 100
FEATURES = 30


@dataclass
class Workload:
    values: Iterable[bytes]
    counts: Counter
    """By (actual, predicted)."""

    def times(self, repeats):
        return Counter({cell: count * repeats for cell, count in self.counts.items()})

    def flags(self):
        """The counts if each prediction were its own label."""
        return sum((Counter({(p, p): count}) for (_, p), count in self.counts.items()), Counter())


def _workload(random, actual, predicted, scores):
    regions = random.integers(REGIONS, size=len(actual))
    rows = zip(actual.tolist(), predicted.tolist(), scores.tolist(), regions.tolist(), strict=True)
    values = [b'{"actual": %d, "predicted": %d, "score": %r, "region": "r%d"}' % row for row in rows]
    return Workload(values, Counter(zip(map(str, actual.tolist()), map(str, predicted.tolist()), strict=True)))


def binary_columns(random, events):
    """5% positives, and scores at full precision."""
    actual = (random.random(events) < 0.05).astype(int)
    scores = expit(random.normal(size=events) + 3 * actual - 2)
    return actual, (scores >= 0.5).astype(int), scores


def binary(events, seed=0):
    """Events of 75 bytes."""
    random = np.random.default_rng(seed)
    return _workload(random, *binary_columns(random, events))


def with_features(events):
    """Events of 600 bytes: those of `binary`, each with an id of its own and 30 features."""
    load, random = binary(events), np.random.default_rng(1)
    rows = random.normal(size=(10_007, FEATURES)).round(3).tolist()
    features = [json.dumps({f"f_{at:02}": value for at, value in enumerate(row)}).encode() for row in rows]
    values = [
        b'{"id": "%s", %s, "features": %s}' % (random.bytes(16).hex().encode(), value[1:-1], each)
        for value, each in zip(load.values, cycle(features))
    ]
    return Workload(values, load.counts)


def of_entities(events, entities):
    """Each entity in turn. 2% of the events lie in incidents of four. A quarter of those are flagged, and 0.5% of
    the others. Also gives the incidents caught, the incidents and the false alarms.
    """
    random, rounds = np.random.default_rng(0), events // entities
    actual = np.zeros((rounds, entities), dtype=int)
    actual[: (rounds - 1) // 5 * 5].reshape(-1, 5, entities)[:, :4] = (
        random.random(((rounds - 1) // 5, 1, entities)) < 0.025
    )
    predicted = (random.random(actual.shape) < np.where(actual, 0.25, 0.005)).astype(int)
    predicted[-1] = 0
    load = _workload(random, actual.ravel(), predicted.ravel(), (predicted + random.random(actual.shape)).ravel() / 2)
    values = [b'%s, "host": "host-%06d"}' % (value[:-1], row % entities) for row, value in enumerate(load.values)]
    (incidents, count), (alarms, alarm_count) = (label(each, [[0, 1, 0]] * 3) for each in (actual, predicted))
    both = (actual & predicted) > 0
    return Workload(values, load.counts), [
        len(np.unique(incidents[both])),
        count,
        alarm_count - len(np.unique(alarms[both])),
    ]


def labels_apart(load):
    """The events of `with_features` as predictions, and their labels."""
    parts = [value.split(b", ", 2) for value in load.values]
    return [b"%s, %s" % (id, rest) for id, _, rest in parts], [b"%s, %s}" % (id, actual) for id, actual, _ in parts]


def mostly_zeros(events):
    """Events of 900 kB, which zstd packs into about 200 bytes each. The values are made as they are read."""
    load, padding = binary(events), b"0" * 900_000
    return Workload((b'%s, "padding": "%s"}' % (value[:-1], padding) for value in load.values), load.counts)


def as_csv(load):
    """The lines of a table that holds the events of `binary`."""
    rows = [re.sub(rb'"\w+": |[{}" ]', b"", value) for value in load.values]
    return [b"actual,predicted,score,region", *rows]


def multiclass(events, classes=150):
    random = np.random.default_rng(0)
    actual, guess = random.integers(classes, size=(2, events))
    return _workload(random, actual, np.where(random.random(events) < 0.8, actual, guess), random.random(events))


def counts_in(result):
    """A report's confusion matrix, in the form of `Workload.counts`."""
    return Counter({(a, p): count for a, row in result["confusion"].items() for p, count in row.items()})
