"""Summaries: the tallies that workers publish, in messages that each stand alone and fit Kafka's size limit."""

from collections.abc import Iterator

import msgspec
import numpy as np
from msgspec.structs import replace

from monitor import codec
from monitor.codec import StoredValue, stored_as
from monitor.stats.examples import Examples
from monitor.tracking.clues import Clues
from monitor.tracking.tallied import Piece, Tallied
from monitor.workers import format1

FORMAT = 2
_MAGIC = b"CMS"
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
    if number == FORMAT:
        return codec.decode(body, Summary)
    old = codec.decode(body, format1.Summary)
    model = old.model.upgraded() if old.model else None
    return Summary(old.worker, old.behind_since, old.rejected, old.rejection_examples, model)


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
