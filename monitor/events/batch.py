"""Decoded events, column by column, and the account of those that were refused."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from monitor.codec import stored_as
from monitor.stats.arrays import Floats, Ints, Mask
from monitor.stats.columns import Columns, Names, Sparse

REASONS = {
    "empty": "The record has no value.",
    "malformed": "The record is not a JSON object, a readable Avro record or a whole table row.",
    "too_large": "The record is past the size limit.",
    "too_deep": "The record is past the nesting limit.",
    "unknown_schema": "The Schema Registry does not have the record's schema.",
    "no_prediction": "The event has neither a prediction nor a score.",
    "no_label": "A record on the labels topic has no label.",
    "no_id": "Labels are joined by id, and the record has none.",
    "invalid_label": "A label, model, segment or id is a list or an object.",
    "label_too_long": "A label, model, segment or id is past the length limit.",
    "invalid_score": "A score is not a finite number, or the scores do not match `classes`.",
    "invalid_timestamp": "The time cannot be read.",
    "unknown_class": "A label is not one of the declared `classes`.",
    "too_many_classes": "A label would pass the limit on classes.",
    "too_many_models": "A model would pass `max_models`.",
    "incompatible_summary": "A worker's summary is unreadable, newer, or was made under other settings.",
}


@dataclass(frozen=True)
class Rejection:
    """Records refused for one reason, with the position and the fault of the first."""

    reason: str
    count: int
    position: str
    detail: str
    is_ambiguity: bool = False
    """A setting must say how to read these, and their neighbours may have been misread."""


@dataclass
class Sieve:
    """Which of a chunk's records still stand. A record is rejected at most once, for its first fault."""

    kept: Mask
    position: Callable[[int], str]
    rejections: list[Rejection] = field(default_factory=list)

    def reject(
        self, rows: Ints | list[int], reason: str, detail: str | Callable[[int], str], is_ambiguity: bool = False
    ) -> None:
        standing = np.asarray(rows, dtype=np.int64)
        standing = standing[self.kept[standing]]
        if len(standing):
            self.kept[standing] = False
            first = int(standing[0])
            described = detail if isinstance(detail, str) else detail(first)
            self.rejections.append(Rejection(reason, len(standing), self.position(first), described, is_ambiguity))


class ClassScores(Sparse, rename=stored_as("classes"), frozen=True):
    """Scores for each class as the records give them, with NaN for a null."""

    classes: list[str | int]
    """What each key stands for: a class, or a place in an array of scores."""


@dataclass(frozen=True)
class Batch:
    sieve: Sieve
    columns: Columns
    """Those of `declared_columns`, and `record_time`."""


@dataclass(frozen=True)
class Labels:
    """Labels that arrived apart from their predictions."""

    sieve: Sieve
    actual: Names
    record_time: Floats
    ids: list[str | None]
