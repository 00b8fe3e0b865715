"""Whether labels and predictions name their classes alike."""

from typing import NamedTuple

import numpy as np

from monitor.stats.arrays import Mask
from monitor.stats.confusion import Confusion, PerClass

STRAY_SHARE = 0.01
"""So few of a model's events say nothing of how it names its classes, or writes its scores."""

_STRAYS = 10
_RECURS = 3
_MUCH = 1 / 3
_SHORT_HISTORY, _LONG_HISTORY = 50, 200


class Mismatch(NamedTuple):
    """The class codes that only one side uses."""

    actual: list[int]
    predicted: list[int]


class Vocabularies:
    """Of the events that have both a label and a prediction."""

    def __init__(self, confusion: Confusion, counts: PerClass) -> None:
        """`counts` are that matrix's."""
        self._confusion = confusion
        self._right, self._actual, self._predicted = counts.tp, counts.tp + counts.fn, counts.tp + counts.fp
        self._events = float(self._actual.sum())
        flagged = np.maximum(counts.flagged, self._predicted)
        self._only_actual: Mask = (flagged < _STRAYS) & (flagged < STRAY_SHARE * self._actual)
        self._only_predicted: Mask = (counts.actual < _STRAYS) & (counts.actual < STRAY_SHARE * self._predicted)

    @property
    def mismatch(self) -> Mismatch | None:
        """Each side has classes of its own, and other names would mend that."""
        # A label that is seen once or twice may be missing from the predictions by chance.
        unpredicted = self._only_actual & (self._actual >= _RECURS)
        if min(self._actual[unpredicted].sum(), self._foreign) < max(STRAY_SHARE * self._events, 1):
            return None
        # A model that says one thing is dead under any names.
        if min(np.count_nonzero(self._actual), np.count_nonzero(self._predicted)) < 2:
            return None
        if 2 * self._right.sum() > self._events - self._foreign:
            # The shared names agree. So an answer such as "unknown" is an error, unless it stands for a missing class.
            actual, predicted, counts = self._confusion.cells()
            stands_for = counts >= np.maximum(_MUCH * self._actual[actual], _RECURS)
            found = (unpredicted[actual] & self._only_predicted[predicted] & stands_for).any()
        else:
            has_names_for_them = 2 * self._only_predicted.sum() > unpredicted.sum()
            found = has_names_for_them and self._actual[unpredicted].sum() >= _MUCH * self._events
        sides = (np.flatnonzero(each).tolist() for each in (self._only_actual, self._only_predicted))
        return Mismatch(*sides) if found else None

    @property
    def agree(self) -> bool:
        """Whether there is enough to show that the names are the same."""
        is_plain = self._foreign < STRAY_SHARE * self._events and 2 * self._right.sum() > self._events
        tells_apart = np.count_nonzero(self._right >= _RECURS) >= 2
        needed = _SHORT_HISTORY if is_plain and tells_apart else _LONG_HISTORY
        return bool(is_plain or tells_apart) and self._events >= needed and not self.mismatch

    @property
    def _foreign(self) -> float:
        return float(self._predicted[self._only_predicted].sum())
