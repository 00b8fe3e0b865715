"""Pending joins of state formats 1 and 2, which had a row for each entry, to the present format."""

import logging
import sqlite3
from pathlib import Path

import msgspec
import numpy as np

from monitor.codec import decode, decoder_of
from monitor.join.carried import tail_of
from monitor.join.entries import Entries
from monitor.join.entry import Entry, Prediction, reading_joins
from monitor.join.pending import Pending
from monitor.stats.arrays import Codes, Ints, Mask, no_ints
from monitor.stats.events import NONE, SCORE, SEGMENT
from monitor.text import FOLDED_EARLIER

log = logging.getLogger(__name__)

_ROWS_PER_STEP = 50_000


class _Prediction(msgspec.Struct, array_like=True, gc=False):
    model: str
    time: float
    predicted: int
    scores: dict[int, float]
    segments: dict[str, str]
    counted_at: float
    label: int = NONE
    labelled_at: float = 0.0
    counted_as: int = NONE
    counted_in_run: int = 0


class _Entry(msgspec.Struct, array_like=True, gc=False):
    predictions: list[_Prediction] = []
    labels: list[tuple[float, str]] = []
    claimed: bool = False
    due: float = 0.0


class _KeyChange(msgspec.Struct, array_like=True):
    first_row: int
    prefixes: Codes
    outdated: Ints = msgspec.field(default_factory=no_ints)


def move_pending(connection: sqlite3.Connection, file: Path) -> None:
    """From the table `earlier_pending`, which it empties as it goes, so that the file need not grow."""
    query = "SELECT (SELECT min(row) FROM earlier_pending), (SELECT max(row) FROM earlier_pending)"
    first, last = connection.execute(query).fetchone()
    if first is None:
        return
    log.info("Upgrading the pending joins.")
    pending, unpack = Pending(connection, file), decoder_of(_Entry)
    with reading_joins():
        is_outdated = _outdated(connection, first, last)
        query = "SELECT row, key, entry FROM earlier_pending ORDER BY row LIMIT ?"
        while rows := connection.execute(query, (_ROWS_PER_STEP,)).fetchall():
            connection.execute("DELETE FROM earlier_pending WHERE row <= ?", (rows[-1][0],))
            current = [(key, data) for row, key, data in rows if not is_outdated[row - first]]
            places, held = pending.load([key for key, _ in current])
            pending.put(places, Entries.of(held.key, [_entry(unpack(data)) for _, data in current], pending.names))
            pending.mark_written(pending.write())


def _outdated(connection: sqlite3.Connection, first: int, last: int) -> Mask:
    is_outdated = np.zeros(last + 1 - first, dtype=bool)
    for (data,) in connection.execute("SELECT prefixes FROM pending_keys"):
        rows = decode(data, _KeyChange).outdated
        is_outdated[rows[(rows >= first) & (rows <= last)] - first] = True
    return is_outdated


def _entry(old: _Entry) -> Entry:
    labels = [(time, FOLDED_EARLIER.get(label, label)) for time, label in old.labels]
    return Entry(list(map(_prediction, old.predictions)), labels, old.claimed, old.due)


def _prediction(old: _Prediction) -> Prediction:
    carried: dict[str, object] = {SEGMENT + field: value for field, value in old.segments.items()}
    score = old.scores.pop(SCORE, np.nan)
    if scores := {code: value for code, value in old.scores.items() if not np.isnan(value)}:
        carried["scores"] = scores
    counting = old.counted_at, old.label, old.labelled_at, old.counted_as, old.counted_in_run
    return Prediction(old.model, old.time, old.predicted, score, tail_of(carried), *counting)
