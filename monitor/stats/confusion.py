"""A sparse confusion matrix, with the count of all predictions beside it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from monitor.stats.arrays import Codes, Floats, Ints, run_starts
from monitor.stats.events import NONE, Events

_CODE_BITS = 16


class Outcomes(NamedTuple):
    """One class against the rest. `flagged` and `unflagged` count all predictions, labelled or not."""

    tp: int = 0
    fp: int = 0
    fn: int = 0
    tn: int = 0
    flagged: int = 0
    unflagged: int = 0

    def minus(self, other: "Outcomes") -> "Outcomes":
        return Outcomes(*map(int.__sub__, self, other))


@dataclass(frozen=True)
class PerClass:
    """`Outcomes` as arrays indexed by class code. They are floats, so that no product overflows."""

    tp: Floats
    fp: Floats
    fn: Floats
    tn: Floats
    flagged: Floats
    unflagged: Floats
    actual: Floats
    """Labelled events of the class, with a prediction or without."""
    labelled: int

    def __getitem__(self, codes: Sequence[int] | Ints) -> "PerClass":
        arrays = (self.tp, self.fp, self.fn, self.tn, self.flagged, self.unflagged, self.actual)
        tp, fp, fn, tn, flagged, unflagged, actual = (array.take(codes) for array in arrays)
        return PerClass(tp, fp, fn, tn, flagged, unflagged, actual, self.labelled)

    def outcomes(self, code: int) -> Outcomes:
        return Outcomes(
            *(int(each[code]) for each in (self.tp, self.fp, self.fn, self.tn, self.flagged, self.unflagged))
        )


def _keys(actual: Codes | Ints | int, predicted: Codes | Ints) -> Ints:
    return (np.asarray(actual, dtype=np.int64) + 1 << _CODE_BITS) + predicted + 1


@dataclass(frozen=True)
class Confusion:
    """Counts by (actual, predicted). Row NONE counts every prediction; column NONE, events with only a score."""

    keys: Ints
    counts: Ints

    @staticmethod
    def empty() -> "Confusion":
        return Confusion(np.zeros(0, np.int64), np.zeros(0, np.int64))

    @staticmethod
    def of(events: Events) -> "Confusion":
        side = int(max(events.actual.max(), events.predicted.max())) + 2
        labelled = events.where(events.actual != NONE) if events.actual.min() == NONE else events
        cells = np.concatenate(((labelled.actual + 1) * side + labelled.predicted, events.predicted[events.new])) + 1
        if side * side > 8 * len(cells):
            cells, counts = np.unique(cells, return_counts=True)
        else:
            counts = np.bincount(cells)
            cells = np.flatnonzero(counts)
            counts = counts[cells]
        return Confusion(_keys(cells // side - 1, cells % side - 1), counts)

    @staticmethod
    def merge(parts: Sequence["Confusion"]) -> "Confusion":
        keys = parts[0].keys
        if all(len(part.keys) == len(keys) and (part.keys == keys).all() for part in parts[1:]):
            return Confusion(keys, sum((part.counts for part in parts[1:]), parts[0].counts))
        return _summed(np.concatenate([part.keys for part in parts]), np.concatenate([part.counts for part in parts]))

    def without(self, other: "Confusion") -> "Confusion":
        return _summed(np.concatenate((self.keys, other.keys)), np.concatenate((self.counts, -other.counts)))

    def recoded(self, codes: Codes) -> "Confusion":
        """With class i renamed `codes[i]`. Cells of a class that maps to NONE are left out."""
        lookup = np.append(codes, NONE)
        actual, predicted = lookup[self.actual], lookup[self.predicted]
        kept = ((actual == NONE) == (self.actual == NONE)) & ((predicted == NONE) == (self.predicted == NONE))
        return _summed(_keys(actual, predicted)[kept], self.counts[kept])

    @property
    def actual(self) -> Ints:
        return (self.keys >> _CODE_BITS) - 1

    @property
    def predicted(self) -> Ints:
        return (self.keys & (1 << _CODE_BITS) - 1) - 1

    @cached_property
    def predictions(self) -> int:
        return int(self.counts[self.actual == NONE].sum())

    def cells(self) -> tuple[Ints, Ints, Ints]:
        """The actual class, the predicted class and the count of each cell of the matrix proper."""
        actual, predicted = self.actual, self.predicted
        proper = (actual != NONE) & (predicted != NONE)
        return actual[proper], predicted[proper], self.counts[proper]

    def per_class(self, classes: int) -> PerClass:
        """For at least so many classes."""
        classes = max(classes, self.actual.max(initial=NONE) + 1, self.predicted.max(initial=NONE) + 1)

        def totals(codes: Ints, counts: Ints) -> Floats:
            return np.bincount(codes + 1, weights=counts, minlength=classes + 1)[1:].astype(np.float64)

        actual, predicted, counts = self.cells()
        tp = totals(actual, counts * (actual == predicted))
        fn, fp = totals(actual, counts) - tp, totals(predicted, counts) - tp
        flagged = totals(self.predicted, self.counts * (self.actual == NONE))
        labelled = totals(self.actual, self.counts)
        tn = counts.sum() - tp - fp - fn
        return PerClass(tp, fp, fn, tn, flagged, flagged.sum() - flagged, labelled, int(labelled.sum()))


def _summed(keys: Ints, counts: Ints) -> Confusion:
    if not len(keys):
        return Confusion.empty()
    order = np.argsort(keys, kind="stable")
    starts = run_starts(keys[order])
    keys, counts = keys[order[starts]], np.add.reduceat(counts[order], starts)
    return Confusion(keys[counts != 0], counts[counts != 0])
