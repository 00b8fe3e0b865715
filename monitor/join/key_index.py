"""Which rows may hold a key, at 12 bytes of memory a key.

An index of random keys on disk would be rewritten nearly whole at every checkpoint, so the disk has a log of changes.
"""

import sqlite3
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import msgspec
import numpy as np

from monitor.codec import decode, encode
from monitor.join.entry import KEY_BYTES, reading_joins
from monitor.stats.arrays import Codes, Ints

NO_ROW = -1

# A restart reads the whole log, and months of checkpoints would be millions of changes. So small ones are combined.
_SMALL_CHANGE_BYTES = 16_000


def prefixes_of(keys: Iterable[bytes]) -> Codes:
    return np.frombuffer(b"".join(keys), dtype="<i4")[:: KEY_BYTES // 4].copy()


class KeyChange(msgspec.Struct, array_like=True):
    """What a checkpoint, or a run of them, does to the index."""

    first_row: int
    prefixes: Codes
    """Of the keys in the rows from `first_row` on."""
    outdated: Ints = msgspec.field(default_factory=lambda: np.zeros(0, np.int64))
    """Rows that no longer hold their key's entry."""

    @property
    def next_row(self) -> int:
        return self.first_row + len(self.prefixes)

    @property
    def rows(self) -> Ints:
        return np.arange(self.first_row, self.next_row)

    def followed_by(self, other: "KeyChange") -> "KeyChange":
        return KeyChange(
            self.first_row, np.append(self.prefixes, other.prefixes), np.append(self.outdated, other.outdated)
        )


def log_change(connection: sqlite3.Connection, change: KeyChange) -> None:
    """A change that adds no row is not needed: the rows that it outdates are deleted ones."""
    if len(change.prefixes):
        last = connection.execute("SELECT prefixes FROM pending_keys ORDER BY first_row DESC LIMIT 1").fetchone()
        if last and len(last[0]) < _SMALL_CHANGE_BYTES:
            with reading_joins():
                change = decode(last[0], KeyChange).followed_by(change)
        connection.execute("INSERT OR REPLACE INTO pending_keys VALUES (?, ?)", (change.first_row, encode(change)))
    connection.execute(
        """DELETE FROM pending_keys WHERE first_row < (
            SELECT max(first_row) FROM pending_keys WHERE first_row <= coalesce((SELECT min(row) FROM pending), ?)
        )""",
        (change.next_row,),
    )


def logged_changes(connection: sqlite3.Connection) -> list[KeyChange]:
    stored = connection.execute("SELECT prefixes FROM pending_keys ORDER BY first_row")
    with reading_joins():
        return [decode(data, KeyChange) for (data,) in stored]


class _Run(NamedTuple):
    prefixes: Codes
    """Ascending."""
    rows: Ints


class KeyIndex:
    def __init__(self, changes: list[KeyChange]) -> None:
        self._runs: list[_Run] = []
        """Each is over twice as long as the next, so there are few."""
        self.next_row = changes[-1].next_row if changes else 0
        if changes:
            rows = np.concatenate([each.rows for each in changes])
            current = np.isin(rows, np.concatenate([each.outdated for each in changes]), invert=True, kind="table")
            rows = rows[current]
            self._add(np.concatenate([each.prefixes for each in changes])[current], rows)

    def candidates(self, prefixes: Codes) -> list[int]:
        """The rows whose keys have these prefixes, in order. A row may be named twice."""
        found = [run.rows[places] for run, places, _ in self._places(prefixes)]
        rows = np.concatenate([np.zeros(0, np.int64), *found])
        current: list[int] = np.sort(rows[rows != NO_ROW]).tolist()
        return current

    def apply(self, change: KeyChange, outdated_prefixes: Codes) -> None:
        """`outdated_prefixes` are those of `change.outdated`, in its order."""
        for run, places, which in self._places(outdated_prefixes):
            run.rows[places[run.rows[places] == change.outdated[which]]] = NO_ROW
        self._add(change.prefixes, change.rows)
        self.next_row = change.next_row

    def _add(self, prefixes: Codes, rows: Ints) -> None:
        while self._runs and len(self._runs[-1].rows) <= 2 * len(rows):
            last = self._runs.pop()
            kept = last.rows != NO_ROW
            prefixes, rows = np.concatenate((last.prefixes[kept], prefixes)), np.concatenate((last.rows[kept], rows))
        if len(order := np.argsort(prefixes)):
            self._runs.append(_Run(prefixes[order], rows[order]))

    def _places(self, prefixes: Codes) -> Iterator[tuple[_Run, Ints, Ints]]:
        """Where the runs have these prefixes, and which of them those are."""
        ascending = np.argsort(prefixes)
        for run in self._runs:
            which, places = ascending, run.prefixes.searchsorted(prefixes[ascending])
            while len(which):
                found = (places < len(run.rows)) & (run.prefixes.take(places, mode="clip") == prefixes[which])
                yield run, places[found], which[found]
                which, places = which[found], places[found] + 1
