"""Summaries: the tallies that workers publish, in messages that each stand alone and fit Kafka's size limit."""

from collections.abc import Iterator
from typing import Any

import msgspec
import numpy as np
from msgspec.structs import replace

from monitor import codec
from monitor.codec import StoredValue, stored_as
from monitor.config.settings import Settings, overlap
from monitor.stats.examples import Examples
from monitor.stats.single_tally import SingleTally, combined
from monitor.tracking.clues import Clues
from monitor.tracking.segments import Segment
from monitor.tracking.tallied import Piece, Tallied
from monitor.tracking.vocabulary import present_name

FORMAT = 2
_MAGIC = b"CMS"
_FOLDS_ALL_WORDS = "folds_all_words"
_MESSAGE_BYTES = 800_000
_EXAMPLE_BYTES = 100_000
_BYTES_OF_OVERHEAD = 600
_COHORTS_PER_MESSAGE = 4  # Each takes 90 kB at the very most.


class Summary(
    StoredValue, rename=stored_as("worker behind_since rejected rejection_examples model examples"), frozen=True
):
    worker: str
    behind_since: float | None = None
    rejected: dict[str, int] = msgspec.field(default_factory=dict)
    rejection_examples: dict[str, str] = msgspec.field(default_factory=dict)
    model: Tallied | None = None
    examples: Examples | None = None
    """Of that model: with its class codes, and with segments by name."""


def terms_of(settings: Settings, model: str) -> dict[str, Any]:
    """The settings on which a worker and the monitor must agree, for their tallies to add up."""
    own = settings.for_model(model)
    return {
        "kafka.topic": settings.kafka.topics,
        **settings.fields.counted,
        "positive": own.positive or "1",
        "classes": own.classes or None,
        "score_direction": own.score_direction or "higher",
        "score_of": own.score_of or "positive",
        "label_map": msgspec.to_builtins(settings.label_map),
        "windows": sorted(set(settings.time_windows.values())),
        "segments": sorted(settings.segment_fields),
    }


def disagreement(theirs: dict[str, Any], own: dict[str, Any]) -> str | None:
    """The first setting that rules a summary out.

    So that processes can be changed one at a time, workers may have more windows and segments, and need only share
    a topic, and a path for each field.
    """
    for setting, value in own.items():
        other = theirs.get(setting)
        if setting in ("windows", "segments"):
            agrees = {*value} <= {*(other or [])}
        else:
            agrees = overlap(value, other) if setting.startswith(("kafka.", "fields.")) else value == other
        if not agrees:
            return setting
    return None


def as_declared(tallied: Tallied, settings: Settings) -> Tallied:
    """In format 1, "no" was the class 0 even among many."""
    if not tallied.terms.get(_FOLDS_ALL_WORDS):
        return tallied
    own, terms = settings.for_model(tallied.name), dict(tallied.terms)
    if terms.get("classes"):
        terms["classes"] = [present_name(name, own) for name in terms["classes"]]
    if own.positive and terms.get("positive"):
        terms["positive"] = present_name(terms["positive"], own)
    return replace(tallied, terms=terms, classes=[present_name(name, own) for name in tallied.classes])


def encode(summary: Summary, models: list[tuple[Tallied, Examples | None]]) -> list[bytes]:
    """One message for `summary` itself, and as many for each model as its tallies and examples need."""
    bare = Summary(summary.worker, summary.behind_since)
    summaries = [summary]
    for model, examples in models:
        first, *others = _slices(examples) if examples else [None]
        *parts, last = _parts(model, _MESSAGE_BYTES - len(codec.encode(first)))
        # Examples come last, when their classes and segments have places.
        nothing = replace(model, pieces=[], future=0, clues=Clues(), cohorts=())
        contents = [*((part, None) for part in parts), (last, first), *((nothing, each) for each in others)]
        summaries += (replace(bare, model=part, examples=own) for part, own in contents)
    return [_MAGIC + bytes([FORMAT]) + codec.encode(each) for each in summaries]


def decode(message: bytes | None) -> Summary:
    """Raises ValueError, in words for the user."""
    if not message or not message.startswith(_MAGIC) or len(message) == len(_MAGIC):
        raise ValueError("the record is not a worker's summary")
    number, body = message[len(_MAGIC)], message[len(_MAGIC) + 1 :]
    if not 1 <= number <= FORMAT:
        raise ValueError(f"the summary has format {number}, and this release reads up to {FORMAT}")
    return codec.decode(body, Summary) if number == FORMAT else codec.decode(body, _Summary1).upgraded()


def trimmed(piece: Piece) -> Piece:
    """It names only the segments that its tally holds."""
    held, codes = piece.tally.segments, np.zeros(len(piece.values), dtype=np.int32)
    codes[held] = np.arange(len(held))
    return replace(piece, values=[piece.values[code] for code in held.tolist()], tally=piece.tally.recoded(codes))


def _slices(examples: Examples) -> list[Examples]:
    if (half := len(examples) // 2) and len(codec.encode(examples)) > _EXAMPLE_BYTES:
        return [*_slices(examples[:half]), *_slices(examples[half:])]
    return [examples]


def _parts(model: Tallied, most_bytes: int) -> Iterator[Tallied]:
    for start in range(_COHORTS_PER_MESSAGE, len(model.cohorts), _COHORTS_PER_MESSAGE):
        cohorts = model.cohorts[start : start + _COHORTS_PER_MESSAGE]
        yield replace(model, pieces=[], future=0, clues=Clues(), cohorts=cohorts)
    model = replace(model, cohorts=model.cohorts[:_COHORTS_PER_MESSAGE])
    room = most_bytes - len(codec.encode(replace(model, pieces=[])))
    pieces: list[Piece] = []
    used = 0
    for piece in (small for whole in model.pieces for small in _within(whole, room)):
        if pieces and used + _size(piece) > room:
            yield replace(model, pieces=pieces, future=0, clues=Clues(), cohorts=())
            pieces, used = [], 0
        pieces.append(piece)
        used += _size(piece)
    yield replace(model, pieces=pieces)


def _size(piece: Piece) -> int:
    return _BYTES_OF_OVERHEAD + len(msgspec.msgpack.encode([piece.field, piece.values])) + piece.tally.nbytes


def _within(piece: Piece, room: int) -> Iterator[Piece]:
    """Tallies add up, so a large one can travel in halves."""
    if _size(piece) <= room or not (halves := piece.tally.halves()):
        yield piece
        return
    for half in halves:
        yield from _within(trimmed(replace(piece, tally=half)), room)


class _Piece1(msgspec.Struct):
    """This class and the next two are frozen: they describe format 1."""

    segment: Segment
    time: float
    tally: SingleTally


class _Model1(msgspec.Struct):
    name: str
    terms: dict[str, Any]
    classes: list[str]
    thresholded: bool
    ranked: bool
    future: int
    pieces: list[_Piece1]


class _Summary1(msgspec.Struct):
    worker: str
    behind_since: float | None
    rejected: dict[str, int]
    rejection_examples: dict[str, str]
    model: _Model1 | None

    def upgraded(self) -> Summary:
        model = None
        if old := self.model:
            pieces = [
                Piece(each.segment.field, [each.segment.value], each.time, combined({0: each.tally}))
                for each in old.pieces
            ]
            terms = old.terms | {_FOLDS_ALL_WORDS: True, "score_of": "positive"}
            model = Tallied(old.name, terms, old.classes, old.thresholded, old.ranked, old.future, pieces)
        return Summary(self.worker, self.behind_since, self.rejected, self.rejection_examples, model)
