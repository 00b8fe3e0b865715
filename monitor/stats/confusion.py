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
    Amounts,
    Codes,
    Floats,
    Ints,
    Selection,
    as_count,
    counted,
    no_ints,
    rows_of_segment,
    sum_type,
    summed,
)
from monitor.stats.events import NONE, Events

_CODE_BITS = 16
_ROUNDING = 1e-14

HITS_AND_MISSES = {"recall": ("tp", "fn"), "false_positive_rate": ("fp", "tn"), "precision": ("tp", "fp")}
"""The two outcomes of each rate that needs labels."""
RATE_OUTCOMES = HITS_AND_MISSES | {"flag_rate": ("flagged", "unflagged")}


class Outcomes(NamedTuple):
    """One class against the rest. `flagged` and `unflagged` count all predictions, labelled or not."""

    tp: float = 0
    fp: float = 0
    fn: float = 0
    tn: float = 0
    flagged: float = 0
    unflagged: float = 0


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
    labelled: float

    def __getitem__(self, codes: Sequence[int] | Ints) -> "PerClass":
        arrays = (self.tp, self.fp, self.fn, self.tn, self.flagged, self.unflagged, self.actual)
        tp, fp, fn, tn, flagged, unflagged, actual = (array.take(np.asarray(codes, np.intp)) for array in arrays)
        return PerClass(tp, fp, fn, tn, flagged, unflagged, actual, self.labelled)

    def outcomes(self, code: int) -> Outcomes:
        return Outcomes(
            *(
                as_count(float(each[code]))
                for each in (self.tp, self.fp, self.fn, self.tn, self.flagged, self.unflagged)
            )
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
        self._actual, self._type = totals(actual, counts), sum_type(counts)
        if self._type is np.float64:  # What is left of a difference of sums is no event.
            noise = _ROUNDING * np.array([true.sum(axis=1, keepdims=True)] * 4)
            self._outcomes[:4] *= self._outcomes[:4] > noise
        self.labelled: list[float] = self._actual.sum(axis=1).astype(self._type).tolist()
        arrivals = np.bincount(segment, weights=counts * (actual == NONE), minlength=segments)
        self.predictions: list[float] = arrivals.astype(self._type).tolist()

    def of(self, segment: int) -> PerClass:
        tp, fp, fn, tn, flagged, unflagged = self._outcomes[:, segment]
        return PerClass(tp, fp, fn, tn, flagged, unflagged, self._actual[segment], as_count(self.labelled[segment]))

    def hits_and_misses(self, metric: str, code: int) -> tuple[Amounts, Amounts]:
        """Of a class's rate, or of accuracy, in each segment. A code below 0 is a class that has not occurred."""
        tp, _, fn, _, flagged, _ = self._outcomes
        if metric == "accuracy":
            return tp.sum(axis=1, dtype=self._type), fn.sum(axis=1, dtype=self._type)
        if code >= 0:
            own = self._outcomes[:, :, code]
        else:
            own = np.zeros(self._outcomes.shape[:2])
            own[3], own[5] = (tp + fn).sum(axis=1), flagged.sum(axis=1)
        hits, misses = (own[Outcomes._fields.index(name)].astype(self._type) for name in RATE_OUTCOMES[metric])
        return hits, misses

    def outcomes(self, code: int) -> list[Outcomes]:
        """One class's, in each segment."""
        return list(map(Outcomes._make, self._outcomes[:, :, code].T.astype(self._type).tolist()))


def _keys(segment: Codes | Ints, actual: Codes | Ints, predicted: Codes | Ints) -> Ints:
    cell = (actual.astype(np.int64) + 1 << _CODE_BITS) + predicted + 1
    return np.asarray((segment.astype(np.int64) << SEGMENT_BITS) + cell)


class Confusion(StoredValue, rename=stored_as("keys counts weights"), frozen=True):
    """Counts by (segment, actual, predicted).

    Row NONE counts every prediction; column NONE, events with only a score.
    """

    keys: Ints = field(default_factory=no_ints)
    counts: Amounts = field(default_factory=no_ints)
    weights: Floats | None = None
    """For each cell, the sum of its events' weights, and that of their squares."""

    @staticmethod
    def of(events: Events, segments: Codes | None = None) -> "Confusion":
        actual, predicted, weights = events.actual, events.predicted, None
        side, bound = int(max(actual.max(), predicted.max())) + 2, 1
        columns = predicted + 1
        if segments is not None:
            columns, bound = columns + segments.astype(np.int64) * side * side, int(segments.max()) + 1
        labelled = (actual + 1) * side + columns
        if actual.min() == NONE:
            labelled = labelled[actual != NONE]
        every = np.concatenate((labelled, columns[events.arriving]))
        cells, counts = counted(every, bound * side * side)
        if events.weight is not None:
            weight = np.concatenate((events.weight[actual != NONE], events.weight[events.arriving]))
            places = cells.searchsorted(every)
            weights = np.array([np.bincount(places, each, len(cells)) for each in (weight, weight**2)], np.float64).T
        return Confusion(_keys(cells // (side * side), cells // side % side - 1, cells % side - 1), counts, weights)

    @staticmethod
    def merge(parts: Sequence["Confusion"]) -> "Confusion":
        if len(parts := [part for part in parts if len(part.keys)]) < 2:
            return parts[0] if parts else Confusion()
        return Confusion._summed([part.keys for part in parts], [part._rows for part in parts])

    @staticmethod
    def _summed(keys: Sequence[Ints], rows: Sequence[Amounts]) -> "Confusion":
        distinct, sums = summed(keys, rows)
        if sums.ndim == 1:
            return Confusion(distinct, sums)
        return Confusion(distinct, sums[:, 0].astype(np.int64), sums[:, 1:])

    @property
    def _rows(self) -> Amounts:
        return self.counts if self.weights is None else np.column_stack((self.counts, self.weights))

    @property
    def weighted(self) -> "Confusion":
        """With each event counted as so many as it stands for."""
        return self if self.weights is None else Confusion(self.keys, self.weights[:, 0])

    @property
    def squared(self) -> "Confusion":
        return self if self.weights is None else Confusion(self.keys, self.weights[:, 1])

    def __getitem__(self, rows: Selection) -> "Confusion":
        return Confusion(self.keys[rows], self.counts[rows], None if self.weights is None else self.weights[rows])

    def without(self, other: "Confusion") -> "Confusion":
        rest = Confusion._summed([self.keys, other.keys], [self._rows, -other._rows])
        return rest[rest.counts != 0]

    def of_segment(self, segment: int) -> "Confusion":
        own = self[rows_of_segment(self.keys, segment)]
        return Confusion(own.keys & WITHIN_SEGMENT, own.counts, own.weights)

    def as_segment(self, segment: int) -> "Confusion":
        return Confusion(self.keys + (segment << SEGMENT_BITS), self.counts, self.weights)

    def recoded(self, segments: Codes, classes: Codes | None) -> "Confusion":
        """With segment i renamed `segments[i]`, and classes likewise. A class that maps to NONE is left out."""
        actual, predicted = self.actual, self.predicted
        if classes is not None:
            actual, predicted = (np.append(classes, NONE)[each] for each in (actual, predicted))
        kept = ((actual == NONE) == (self.actual == NONE)) & ((predicted == NONE) == (self.predicted == NONE))
        return Confusion._summed([_keys(segments[self.segment], actual, predicted)[kept]], [self._rows[kept]])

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

    def cells(self) -> tuple[Ints, Ints, Amounts]:
        """The actual class, the predicted class and the count of each cell of the matrix proper."""
        actual, predicted = self.actual, self.predicted
        proper = (actual != NONE) & (predicted != NONE)
        return actual[proper], predicted[proper], self.counts[proper]

    def per_class(self, classes: int) -> PerClass:
        """Of a matrix with one segment."""
        return PerSegment(self, 1, classes).of(0)
