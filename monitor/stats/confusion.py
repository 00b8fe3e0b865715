"""A sparse confusion matrix for each segment, with the count of all predictions beside it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from msgspec import field

from monitor.codec import StoredValue, stored_as
from monitor.stats.arrays import (
    SEGMENT_BITS,
    WITHIN_SEGMENT,
    Codes,
    Floats,
    Ints,
    counted,
    no_ints,
    rows_of_segment,
    summed,
)
from monitor.stats.events import NONE, Events

_CODE_BITS = 16

HITS_AND_MISSES = {"recall": ("tp", "fn"), "false_positive_rate": ("fp", "tn"), "precision": ("tp", "fp")}
"""The two outcomes of each rate that needs labels."""
RATE_OUTCOMES = HITS_AND_MISSES | {"flag_rate": ("flagged", "unflagged")}


class Outcomes(NamedTuple):
    """One class against the rest. `flagged` and `unflagged` count all predictions, labelled or not."""

    tp: int = 0
    fp: int = 0
    fn: int = 0
    tn: int = 0
    flagged: int = 0
    unflagged: int = 0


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


class PerSegment:
    """`PerClass` for every segment of a confusion matrix, worked out at once."""

    def __init__(self, confusion: "Confusion", segments: int, classes: int) -> None:
        """For at least so many segments and classes."""
        segment, actual, predicted, counts = confusion.segment, confusion.actual, confusion.predicted, confusion.counts
        segments = max(segments, int(segment.max(initial=0)) + 1)
        width = 1 + max(classes, int(np.maximum(actual, predicted).max(initial=NONE)) + 1)

        def totals(codes: Ints, counts: Ints) -> Floats:
            sums = np.bincount(segment * width + codes + 1, weights=counts, minlength=segments * width)
            return sums.reshape(-1, width)[:, 1:].astype(np.float64)

        proper = counts * ((actual != NONE) & (predicted != NONE))
        tp, true = totals(actual, proper * (actual == predicted)), totals(actual, proper)
        fp, flagged = totals(predicted, proper) - tp, totals(predicted, counts * (actual == NONE))
        tn = true.sum(axis=1, keepdims=True) - true - fp
        self._outcomes = np.array([tp, fp, true - tp, tn, flagged, flagged.sum(axis=1, keepdims=True) - flagged])
        self._actual = totals(actual, counts)
        self.labelled: list[int] = self._actual.sum(axis=1).astype(np.int64).tolist()
        arrivals = np.bincount(segment, weights=counts * (actual == NONE), minlength=segments)
        self.predictions: list[int] = arrivals.astype(np.int64).tolist()

    def of(self, segment: int) -> PerClass:
        tp, fp, fn, tn, flagged, unflagged = self._outcomes[:, segment]
        return PerClass(tp, fp, fn, tn, flagged, unflagged, self._actual[segment], self.labelled[segment])

    def hits_and_misses(self, metric: str, code: int) -> tuple[Ints, Ints]:
        """Of a class's rate, or of accuracy, in each segment. A code below 0 is a class that has not occurred."""
        tp, _, fn, _, flagged, _ = self._outcomes
        if metric == "accuracy":
            return tp.sum(axis=1, dtype=np.int64), fn.sum(axis=1, dtype=np.int64)
        if code >= 0:
            own = self._outcomes[:, :, code]
        else:
            own = np.zeros(self._outcomes.shape[:2])
            own[3], own[5] = (tp + fn).sum(axis=1), flagged.sum(axis=1)
        hits, misses = (own[Outcomes._fields.index(name)].astype(np.int64) for name in RATE_OUTCOMES[metric])
        return hits, misses

    def outcomes(self, code: int) -> list[Outcomes]:
        """One class's, in each segment."""
        return list(map(Outcomes._make, self._outcomes[:, :, code].T.astype(np.int64).tolist()))


def _keys(segment: Codes | Ints, actual: Codes | Ints, predicted: Codes | Ints) -> Ints:
    cell = (actual.astype(np.int64) + 1 << _CODE_BITS) + predicted + 1
    return np.asarray((segment.astype(np.int64) << SEGMENT_BITS) + cell)


class Confusion(StoredValue, rename=stored_as("keys counts"), frozen=True):
    """Counts by (segment, actual, predicted).

    Row NONE counts every prediction; column NONE, events with only a score.
    """

    keys: Ints = field(default_factory=no_ints)
    counts: Ints = field(default_factory=no_ints)

    @staticmethod
    def of(events: Events, segments: Codes | None = None) -> "Confusion":
        actual, predicted = events.actual, events.predicted
        side, bound = int(max(actual.max(), predicted.max())) + 2, 1
        columns = predicted + 1
        if segments is not None:
            columns, bound = columns + segments.astype(np.int64) * side * side, int(segments.max()) + 1
        labelled = (actual + 1) * side + columns
        if actual.min() == NONE:
            labelled = labelled[actual != NONE]
        cells, counts = counted(np.concatenate((labelled, columns[events.arriving])), bound * side * side)
        return Confusion(_keys(cells // (side * side), cells // side % side - 1, cells % side - 1), counts)

    @staticmethod
    def merge(parts: Sequence["Confusion"]) -> "Confusion":
        if len(parts) < 2:
            return parts[0] if parts else Confusion()
        return Confusion(*summed([part.keys for part in parts], [part.counts for part in parts]))

    def without(self, other: "Confusion") -> "Confusion":
        keys, counts = summed([self.keys, other.keys], [self.counts, -other.counts])
        return Confusion(keys[counts != 0], counts[counts != 0])

    def of_segment(self, segment: int) -> "Confusion":
        rows = rows_of_segment(self.keys, segment)
        return Confusion(self.keys[rows] & WITHIN_SEGMENT, self.counts[rows])

    def as_segment(self, segment: int) -> "Confusion":
        return Confusion(self.keys + (segment << SEGMENT_BITS), self.counts)

    def recoded(self, segments: Codes, classes: Codes | None) -> "Confusion":
        """With segment i renamed `segments[i]`, and classes likewise. A class that maps to NONE is left out."""
        actual, predicted = self.actual, self.predicted
        if classes is not None:
            actual, predicted = (np.append(classes, NONE)[each] for each in (actual, predicted))
        kept = ((actual == NONE) == (self.actual == NONE)) & ((predicted == NONE) == (self.predicted == NONE))
        return Confusion(*summed([_keys(segments[self.segment], actual, predicted)[kept]], [self.counts[kept]]))

    @property
    def segment(self) -> Ints:
        return self.keys >> SEGMENT_BITS

    @property
    def actual(self) -> Ints:
        return ((self.keys & WITHIN_SEGMENT) >> _CODE_BITS) - 1

    @property
    def predicted(self) -> Ints:
        return (self.keys & (1 << _CODE_BITS) - 1) - 1

    @property
    def predictions(self) -> int:
        return int(self.counts[self.actual == NONE].sum())

    def cells(self) -> tuple[Ints, Ints, Ints]:
        """The actual class, the predicted class and the count of each cell of the matrix proper."""
        actual, predicted = self.actual, self.predicted
        proper = (actual != NONE) & (predicted != NONE)
        return actual[proper], predicted[proper], self.counts[proper]

    def per_class(self, classes: int) -> PerClass:
        """Of a matrix with one segment."""
        return PerSegment(self, 1, classes).of(0)
