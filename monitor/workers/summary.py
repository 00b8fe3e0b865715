"""Summaries: the tallies that workers publish, in messages that each stand alone and fit Kafka's size limit."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import msgspec

from monitor import codec
from monitor.config.settings import Settings
from monitor.stats.confusion import Confusion
from monitor.stats.tally import Tally
from monitor.tracking.scope import Segment

FORMAT = 1
_MAGIC = b"CMS"
_MESSAGE_BYTES = 800_000
_CELLS_PER_PIECE = 20_000
_BYTES_PER_BIN, _BYTES_PER_CELL, _BYTES_OF_OVERHEAD = 40, 16, 600
_COUNTED_FIELDS = ("actual", "predicted", "score", "scores", "model")


@dataclass(frozen=True)
class Piece:
    segment: Segment
    time: float
    """The time of one of its events, which all share their panes."""
    tally: Tally


@dataclass(frozen=True)
class ModelSummary:
    name: str
    terms: dict[str, Any]
    classes: list[str]
    thresholded: bool
    ranked: bool
    future: int
    pieces: list[Piece]


@dataclass(frozen=True)
class Summary:
    worker: str
    behind_since: float | None = None
    rejected: dict[str, int] = field(default_factory=dict)
    rejection_examples: dict[str, str] = field(default_factory=dict)
    model: ModelSummary | None = None


def terms_of(settings: Settings, model: str) -> dict[str, Any]:
    """The settings on which a worker and the monitor must agree, for their tallies to add up."""
    own = settings.for_model(model)
    return {
        "kafka.topic": settings.kafka.topic,
        **{f"fields.{name}": getattr(settings.fields, name) for name in _COUNTED_FIELDS},
        "positive": own.positive or "1",
        "classes": own.classes or None,
        "score_direction": own.score_direction or "higher",
        "label_map": msgspec.to_builtins(settings.label_map),
        "windows": sorted(set(settings.time_windows.values())),
        "segments": sorted(settings.segments),
    }


def disagreement(theirs: dict[str, Any], own: dict[str, Any]) -> str | None:
    """The first setting that rules a summary out. Workers may have more windows and segments, so they can go first."""
    for setting, value in own.items():
        other = theirs.get(setting)
        if not ({*value} <= {*(other or [])} if setting in ("windows", "segments") else value == other):
            return setting
    return None


def encode(summary: Summary, models: list[ModelSummary]) -> list[bytes]:
    """One message for `summary` itself, and as many for each model as its tallies need."""
    bare = Summary(summary.worker, summary.behind_since)
    summaries = [summary, *(replace(bare, model=part) for model in models for part in _parts(model))]
    return [_MAGIC + bytes([FORMAT]) + codec.encode(each) for each in summaries]


def decode(message: bytes | None) -> Summary:
    """Raises ValueError, in words for the user."""
    if not message or not message.startswith(_MAGIC) or len(message) == len(_MAGIC):
        raise ValueError("the record is not a worker's summary")
    if message[len(_MAGIC)] != FORMAT:
        raise ValueError(f"the summary has format {message[len(_MAGIC)]}, and this release reads {FORMAT}")
    return codec.decode(message[len(_MAGIC) + 1 :], Summary)


def _parts(model: ModelSummary) -> Iterator[ModelSummary]:
    room = _MESSAGE_BYTES - len(codec.encode(replace(model, pieces=[])))
    pieces: list[Piece] = []
    used = 0
    for piece in (small for whole in model.pieces for small in _within(whole, room)):
        if pieces and used + _size(piece) > room:
            yield replace(model, pieces=pieces, future=0)
            pieces, used = [], 0
        pieces.append(piece)
        used += _size(piece)
    yield replace(model, pieces=pieces)


def _size(piece: Piece) -> int:
    sketches = sum(_BYTES_OF_OVERHEAD + _BYTES_PER_BIN * len(each.sketch) for each in piece.tally.scores.values())
    names = 4 * sum(map(len, piece.segment))
    return _BYTES_OF_OVERHEAD + names + _BYTES_PER_CELL * len(piece.tally.confusion.keys) + sketches


def _within(piece: Piece, room: int) -> Iterator[Piece]:
    """Tallies add up, so a large one can travel as its cells and its sketches."""
    if _size(piece) <= room:
        yield piece
        return
    confusion = piece.tally.confusion
    for start in range(0, len(confusion.keys), _CELLS_PER_PIECE):
        cells = slice(start, start + _CELLS_PER_PIECE)
        yield replace(piece, tally=Tally(Confusion(confusion.keys[cells], confusion.counts[cells])))
    for key, scores in piece.tally.scores.items():
        yield replace(piece, tally=Tally(scores={key: scores}))
