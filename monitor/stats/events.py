"""One model's events, with its classes as codes: what the ledger folds."""

from typing import Self

import numpy as np

from monitor.stats.arrays import Codes, Floats, Mask
from monitor.stats.columns import Columns, Sparse

NONE = -1
"""The code of a missing label, prediction or segment."""

SCORE = -1
"""The key of the single `score`, beside the class codes that key per-class scores."""

SEGMENT = "segment:"
"""A segment field's column has this before the field's name."""

OTHER_SEGMENT, MISSING_SEGMENT = "__other__", "__missing__"

POSITION = ("origin", "number", "item", "element")
"""The columns that say where an event was read."""
_TRACES = (*POSITION, "id", "own_time")


class Events(Columns, frozen=True):
    """These are the columns that the statistics read. Any others travel with them."""

    @property
    def actual(self) -> Codes:
        return self.arrays["actual"]

    @property
    def predicted(self) -> Codes:
        return self.arrays["predicted"]

    @property
    def time(self) -> Floats:
        """Epoch seconds; NaN for an event that belongs to no time window."""
        return self.arrays["time"]

    @property
    def record_time(self) -> Floats:
        """When its record was written, which orders a live count window."""
        return self.arrays["record_time"]

    @property
    def predicted_at(self) -> Floats:
        """Where labels are joined: the time of the prediction's record, or in a file its own."""
        return self.arrays["predicted_at"]

    @property
    def arriving(self) -> Mask:
        """False for a prediction that was counted when it arrived, and now returns with its label."""
        return self.arrays["arriving"]

    @property
    def pair(self) -> Floats:
        """A number that tells a joined pair from those that look like it; NaN for any other event."""
        return self.arrays["pair"] if "pair" in self.arrays else np.full(len(self), np.nan)

    @property
    def score(self) -> Floats | None:
        """NaN where it is missing."""
        return self.arrays.get("score")

    @property
    def weight(self) -> Floats | None:
        """How many events each stands for."""
        return self.arrays.get("weight")

    @property
    def class_scores(self) -> Sparse | None:
        return self.sparse.get("scores")

    @property
    def errors(self) -> Mask:
        """Which have a label and a prediction that differ."""
        return np.asarray((self.actual != self.predicted) & (self.actual != NONE) & (self.predicted != NONE))

    @property
    def untraced(self) -> Self:
        """Without the columns that lead back to an event's record. Only examples may keep those."""
        return self.replaced(**dict.fromkeys(_TRACES))

    def scores_of(self, key: int) -> Floats:
        """SCORE or one class's scores, with NaN where they are missing."""
        if key == SCORE:
            return np.full(len(self), np.nan) if self.score is None else self.score
        return (self.class_scores or Sparse.missing(len(self))).dense(key)

    @property
    def bulk(self) -> int:
        """About how many values a fold has to go through."""
        extra = (self.score is not None) + ("entity" in self.arrays) + 2 * (self.weight is not None)
        return len(self) * (1 + extra) + sum(len(each.values) for each in self.sparse.values())
