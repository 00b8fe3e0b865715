"""Whether a file's positives come in long runs, as incidents do."""

import numpy as np

from monitor.stats.events import NONE
from monitor.tracking.increment import Increment
from monitor.tracking.model import Accumulator, Model
from monitor.tracking.of_events import OfEvents

_LONG = 10
_RARE = 0.3


class LabelRuns(Accumulator):
    """In row order, and only for a model that is not judged by incident."""

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self._labelled = self._positives = self._runs = 0
        self._first = self._last = False

    @property
    def long_runs(self) -> tuple[int, int] | None:
        """How many there are, and their mean length. One run at an end is only a file that is sorted by label."""
        is_sorted = self._runs == 1 and (self._first or self._last)
        if self._runs and not is_sorted and _LONG * self._runs <= self._positives <= _RARE * self._labelled:
            return self._runs, round(self._positives / self._runs)
        return None

    def add(self, increment: Increment) -> None:
        model = self.model
        if (
            model.conditions.live
            or model.follows_incidents
            or not (isinstance(increment, OfEvents) and increment.has_labels)
        ):
            return
        actual = increment.events.actual
        positive = (actual == model.score_class)[slice(None) if actual.min() > NONE else actual > NONE]
        self._first = self._first if self._labelled else bool(positive[0])
        self._runs += int(np.count_nonzero(positive[1:] > positive[:-1])) + bool(positive[0] > self._last)
        self._positives += int(np.count_nonzero(positive))
        self._labelled, self._last = self._labelled + len(positive), bool(positive[-1])
