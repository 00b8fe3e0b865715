"""ROC AUC and average precision as river metrics, on the monitor's sketch: any score scale, in bounded memory."""

import math
import sys
from collections import Counter
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
from river import base
from river.metrics.base import BinaryMetric

from monitor.sources.frames import plain
from monitor.stats.ranking import UNDEFINED, Area, Ranking
from monitor.stats.sketch import Sketches
from monitor.text import label_of

__all__ = ["PRAUC", "ROCAUC"]

_BINS = 8192
_MOST_WAITING = 4096
_LARGEST = sys.float_info.max

Prediction = float | Mapping[Any, float] | None
"""A score, or a score for each class."""


class _AreaMetric(BinaryMetric):
    def __init__(self, pos_val: Hashable = True) -> None:
        self.pos_val = pos_val
        self._sketch = Sketches()
        self._waiting = Counter[tuple[float, bool]]()
        """By score and whether it is a positive's: the updates less the reverts."""

    def update(self, y_true: Any, y_pred: Prediction, w: float = 1.0) -> None:
        """An event without a label or a score is left out."""
        self._count(y_true, y_pred, w, 1)

    def revert(self, y_true: Any, y_pred: Prediction, w: float = 1.0) -> None:
        self._count(y_true, y_pred, w, -1)

    def get(self) -> float:
        """NaN until both classes have been seen."""
        return self._area().value

    @property
    def max_error(self) -> float:
        """The exact area is certain to lie within this distance of `get()`."""
        return self._area().max_error

    @property
    def requires_labels(self) -> bool:
        return False

    @property
    def works_with_weights(self) -> bool:
        return False

    def works_with(self, model: Any) -> bool:
        return isinstance(model, (base.Classifier, base.AnomalyDetector, base.AnomalyFilter))

    def _of(self, ranking: Ranking) -> Area:
        raise NotImplementedError

    def _area(self) -> Area:
        self._fold()
        settled = self._sketch.settled(_BINS)
        return self._of(Ranking(settled[0], higher_is_positive=True)) if settled else UNDEFINED

    def _count(self, label: Any, prediction: Prediction, weight: float, change: int) -> None:
        if weight != 1:
            raise ValueError(f"{type(self).__name__} counts whole events, and takes no weight but 1, not {weight!r}")
        if isinstance(prediction, Mapping):
            own = (score for name, score in prediction.items() if self._is_positive(name))
            prediction = next(own, 0.0) if prediction else None  # A young classifier has not met every class.
        if prediction is None or math.isnan(prediction) or (label := plain(label)) is None or label != label:
            return
        self._waiting[min(max(float(prediction), -_LARGEST), _LARGEST), self._is_positive(label)] += change
        if len(self._waiting) >= _MOST_WAITING:
            self._fold()

    def _is_positive(self, label: Any) -> bool:
        """As in an event, "1" and "true" are the class 1."""
        own = plain(self.pos_val)
        return bool(label_of(label) == label_of(own) if isinstance(label, str) else plain(label) == own)

    def _fold(self) -> None:
        added, reverted = +self._waiting, -self._waiting
        self._waiting.clear()
        if added:
            self._sketch = Sketches.merge([self._sketch, _exactly(added, 1)], _BINS)
        if reverted:
            left = self._sketch.amended(_exactly(reverted, -1))
            if not len(left.keys) or left.counts.min() < 0:
                raise ValueError(f"{type(self).__name__} was asked to revert an event that it had not counted")
            # Without its empty bins, a rolling window stays exact.
            held = left.counts.any(axis=0)
            bins = left.low[held], left.high[held], left.counts[:, held]
            self._sketch = Sketches(left.keys, np.array([held.sum()]), left.shifts, *bins) if held.any() else Sketches()


class ROCAUC(_AreaMetric):
    """The area under the ROC curve of the class `pos_val`."""

    def _of(self, ranking: Ranking) -> Area:
        return ranking.roc_auc


class PRAUC(_AreaMetric):
    """The average precision of the class `pos_val`."""

    def _of(self, ranking: Ranking) -> Area:
        return ranking.pr_auc


def _exactly(events: Counter[tuple[float, bool]], sign: int) -> Sketches:
    """A sketch with a bin for each entry."""
    scores, is_positive = map(np.array, zip(*events, strict=True))
    counts = sign * np.array(list(events.values())) * np.array([np.ones_like(is_positive), is_positive, ~is_positive])
    zero = np.zeros(1, dtype=np.int64)
    return Sketches(zero, np.array([len(scores)]), zero, scores + 0.0, scores + 0.0, counts)
