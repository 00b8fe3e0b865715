"""Decoded events, column by column, and the account of those that were refused."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np

from monitor.codec import stored_as
from monitor.events.faults import UnreadableRecord
from monitor.stats.arrays import Floats, Ints, Mask
from monitor.stats.columns import Columns, Names, Sparse

REASONS = {
    "empty": "The record has no value.",
    "malformed": "The record cannot be parsed, decoded or unpacked, or is not a whole table row.",
    "too_large": "The record is past the size limit.",
    "too_deep": "The record is past the nesting limit.",
    "unknown_schema": "The Schema Registry does not have the record's schema.",
    "no_prediction": "The event has neither a prediction nor a score.",
    "no_label": "A record on the labels topic has no label.",
    "no_id": "Labels are joined by id, and the record has none.",
    "invalid_label": "A label, model, segment or id is a list or an object.",
    "label_too_long": "A label, model, segment or id is past the length limit.",
    "invalid_score": "The event has no prediction, and its scores cannot be read.",
    "invalid_weight": "`fields.weight` is set, and the event's weight is missing or not a positive number.",
    "unknown_class": "A label is not one of the declared `classes`.",
    "too_many_classes": "A label would pass the limit on classes.",
    "too_many_models": "A model would pass `max_models`.",
    "invalid_range": "A true incident cannot be read, has no start, or ends before it starts.",
    "too_many_ranges": "A true incident would pass the limit on ranges, and none of those has ended.",
    "incompatible_summary": "A worker's summary is unreadable, newer, or was made under other settings.",
}
UNREADABLE = {"unreadable_score": "score", "unreadable_time": "time"}
"""These are tallied as the reasons are, but their events count all the same."""
SKIPPED = "skipped"
"""So is this, for a record that holds no event."""
REST_OF_BATCH = "rest_of_batch"
"""And this, for the events past the first in a batch that is rejected whole."""


@dataclass(frozen=True)
class Rejection:
    """Records refused for one reason, with the position and the fault of the first."""

    reason: str
    count: int
    position: str
    detail: str
    is_ambiguity: bool = False
    """A setting must say how to read these, and their neighbours may have been misread."""


Detail = str | Callable[[int], str]


@dataclass
class Sieve:
    """Which of a chunk's events still stand. One is rejected at most once, for its first fault."""

    kept: Mask
    position: Callable[[int], str]
    rejections: list[Rejection] = field(default_factory=list)
    refused: list[Ints] = field(default_factory=list)
    """The rows that it has itself rejected for a fault."""
    _losses: list[tuple[Ints, str, Detail, bool]] = field(default_factory=list)

    def reject(self, rows: Ints | list[int], reason: str, detail: Detail, is_ambiguity: bool = False) -> None:
        rows = np.asarray(rows, dtype=np.int64)
        if len(rows) and reason != SKIPPED:
            self.refused.append(rows[self.kept[rows]])
        self.rejections += self._taken(self.kept, rows, reason, detail, is_ambiguity)

    def reject_each(self, faults: Mapping[int, UnreadableRecord]) -> None:
        for reason in dict.fromkeys(fault.reason for fault in faults.values()):
            rows = sorted(row for row, fault in faults.items() if fault.reason == reason)
            self.reject(rows, reason, lambda row: faults[row].detail)

    def lose(self, rows: Ints | list[int], reason: str, detail: Detail, is_ambiguity: bool = False) -> None:
        """These events go on without a value that cannot be read."""
        if len(rows):
            self._losses.append((np.asarray(rows, dtype=np.int64), reason, detail, is_ambiguity))

    def lost(self, reason: str) -> list[int]:
        return [row for rows, own, _, _ in self._losses if own == reason for row in rows.tolist()]

    def reject_if_scores_were_lost(self, rows: Ints) -> None:
        """For events that have nothing else to be judged by."""
        for lost, reason, detail, is_ambiguity in self._losses:
            if reason == "unreadable_score":
                self.reject(np.intersect1d(lost, rows), "invalid_score", detail, is_ambiguity)

    def losses(self) -> list[Rejection]:
        """What the events that still stand have lost."""
        uncounted = {reason: self.kept.copy() for _, reason, _, _ in self._losses}
        return [each for loss in self._losses for each in self._taken(uncounted[loss[1]], *loss)]

    def _taken(self, standing: Mask, rows: Ints, reason: str, detail: Detail, is_ambiguity: bool) -> list[Rejection]:
        if not len(rows := rows[standing[rows]]):
            return []
        standing[rows], first = False, int(rows[0])
        described = detail if isinstance(detail, str) else detail(first)
        return [Rejection(reason, len(rows), self.position(first), described, is_ambiguity)]


class ClassScores(Sparse, rename=stored_as("classes"), frozen=True):
    """Scores for each class as the records give them, with NaN for a null."""

    classes: list[str | int]
    """What each key stands for: a class, or a place in an array of scores."""


@dataclass(frozen=True)
class Batch:
    sieve: Sieve
    columns: Columns
    """Those of `declared_columns`, `record_time`, and the position."""


@dataclass(frozen=True)
class Labels:
    """Labels that arrived apart from their predictions."""

    sieve: Sieve
    actual: Names
    record_time: Floats
    ids: list[str | None]
