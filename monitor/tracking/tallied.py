"""A model's events as a worker has tallied them, under the worker's own codes."""

from typing import Any, NamedTuple

import msgspec
import numpy as np

from monitor.codec import StoredValue, stored_as
from monitor.stats.arrays import Codes
from monitor.stats.cohorts import Cohort
from monitor.stats.confusion import Confusion
from monitor.stats.events import NONE
from monitor.stats.tally import Tally
from monitor.tracking.clues import Clues
from monitor.tracking.segments import WHOLE
from monitor.tracking.vocabulary import Classes, Use, refusal


class Refused(NamedTuple):
    reason: str
    events: int
    detail: str


class Piece(StoredValue, rename=stored_as("field values time tally is_pooled"), frozen=True):
    field: str
    values: list[str]
    """The tally's segments, by code."""
    time: float
    """The time of one of its events, which all share their panes."""
    tally: Tally
    is_pooled: bool = False
    """Its events may lie in several quarters of an hour."""


class Tallied(
    StoredValue,
    rename=stored_as("name terms classes thresholded ranked future pieces words clues cohorts"),
    frozen=True,
):
    name: str
    terms: dict[str, Any]
    """The settings on which the worker and the monitor must agree."""
    classes: list[str]
    thresholded: bool
    ranked: bool
    future: int
    pieces: list[Piece]
    words: tuple[str, ...] = ()
    """As `Classes.words`."""
    clues: Clues = msgspec.field(default_factory=Clues)
    cohorts: tuple[Cohort, ...] = ()

    @property
    def whole(self) -> Confusion:
        return Confusion.merge([piece.tally.confusion for piece in self.pieces if piece.field == WHOLE.field])

    def class_codes(self, classes: Classes) -> tuple[Codes, Refused | None]:
        """The monitor's code for each of its classes, or NONE; and the events that this leaves out."""
        whole = self.whole
        counts = whole.per_class(len(self.classes))
        seen = (counts.actual + counts.flagged).astype(np.int64)
        uses: list[Use] = ["predicted" if each else "actual" for each in counts.flagged]
        admitted = list(map(classes.admit, self.classes, seen.tolist(), uses))
        classes.note_words(self.words)
        codes = np.maximum(np.array(admitted, dtype=np.int32), NONE)
        if not (left_out := np.flatnonzero((codes == NONE) & (seen > 0)).tolist()):
            return codes, None
        lost = whole.predictions - whole.recoded(np.zeros(1, dtype=np.int32), codes).predictions
        reason, words = refusal(admitted[left_out[0]], self.classes[left_out[0]])
        return codes, Refused(reason, max(lost, int(seen[left_out].sum())), words)
