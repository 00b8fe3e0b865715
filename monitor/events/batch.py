"""Decoded events, column by column, and the account of those that were refused."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from monitor.stats.arrays import Codes, Floats, Ints, Mask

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


@dataclass
class Sieve:
    """Which of a chunk's records still stand. A record is rejected at most once, for its first fault."""

    kept: Mask
    position: Callable[[int], str]
    rejections: list[Rejection] = field(default_factory=list)

    def reject(self, rows: Ints | list[int], reason: str, detail: str | Callable[[int], str]) -> None:
        standing = np.asarray(rows, dtype=np.int64)
        standing = standing[self.kept[standing]]
        if len(standing):
            self.kept[standing] = False
            first = int(standing[0])
            described = detail if isinstance(detail, str) else detail(first)
            self.rejections.append(Rejection(reason, len(standing), self.position(first), described))


@dataclass(frozen=True)
class Names:
    """A column of text, as codes into its distinct values. None stands for a missing value."""

    codes: Codes
    names: list[str | None]

    @staticmethod
    def missing(length: int) -> "Names":
        return Names(np.zeros(length, dtype=np.int32), [None])

    def __getitem__(self, row: int) -> str | None:
        return self.names[int(self.codes[row])]

    def present(self) -> Mask:
        return np.array([name is not None for name in self.names], dtype=bool).take(self.codes)


@dataclass(frozen=True)
class Batch:
    sieve: Sieve
    model: Names
    actual: Names
    predicted: Names
    score: Floats | None
    class_scores: dict[str | int, Floats]
    """Keyed by class, or by position for scores that came as an array."""
    array_lengths: Ints | None
    """How many scores each event's array held; 0 where there was none."""
    time: Floats
    """The time that places an event in the windows."""
    record_time: Floats
    segments: list[Names]
    ids: list[str | None]
    """Empty unless labels are joined."""


@dataclass(frozen=True)
class Labels:
    """Labels that arrived apart from their predictions."""

    sieve: Sieve
    actual: Names
    record_time: Floats
    ids: list[str | None]
