"""What the label join remembers about each id: on disk, behind the changes made since the last checkpoint."""

import hashlib
import sqlite3
from collections.abc import Iterable
from itertools import count, islice
from operator import itemgetter

import msgspec
import numpy as np

from monitor.state.key_index import KEY_BYTES, KeyIndex, prefixes_of
from monitor.stats.arrays import Codes
from monitor.stats.events import NONE
from monitor.tracking.codec import T, decode, encode

_ROWS_PER_QUERY = 900
_SELECT = "SELECT row, key, entry FROM pending"


class Prediction(msgspec.Struct, array_like=True, gc=False):
    model: str
    time: float
    predicted: int
    scores: dict[int, float]
    segments: dict[str, str]
    counted_at: float
    """The time at which the pair is in the windows, or will be if it takes the default label."""
    label: int = NONE
    labelled_at: float = 0.0
    counted_as: int = NONE
    """The class under which the pair is in the windows."""
    counted_in_run: int = 0


class Entry(msgspec.Struct, array_like=True, gc=False):
    predictions: list[Prediction] = []
    labels: list[tuple[float, str]] = []
    """Each label with its time, oldest first."""
    claimed: bool = False
    """Some prediction has met one of these labels."""
    due: float = 0.0
    """When something here is next released or expires."""


def key_of(event_id: str) -> bytes:
    """A digest keeps rows small, and ids off the disk. At 96 bits, a billion ids are unlikely to share one."""
    return hashlib.blake2b(event_id.encode(), digest_size=KEY_BYTES).digest()


class Pending:
    """Rows are appended as ids arrive, so a checkpoint writes few pages. A restart indexes them by `pending_keys`."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        self._connection.execute("PRAGMA cache_size=-32000")
        self.unwritten: dict[bytes, Entry] = {}
        self._read_from: dict[bytes, tuple[int, float]] = {}
        """The row and due time of each unwritten entry that has a row."""
        self._index, self._next_row = KeyIndex(), 0
        self._appended = prefixes_of([])
        if parts := stored_keys(connection):
            rows = np.concatenate([np.arange(first, first + len(prefixes)) for first, prefixes in parts])
            self._index.add(np.concatenate([prefixes for _, prefixes in parts]), rows, oldest_row=0)
            self._next_row = int(rows[-1]) + 1

    def edit(self, keys: list[bytes]) -> list[Entry]:
        """These keys' entries, new ones included. Whatever is done to them goes into the next checkpoint."""
        unwritten = self.unwritten
        wanted = {key for key in keys if key not in unwritten}
        rows = iter(self._index.candidates(list(wanted)))
        while part := list(islice(rows, _ROWS_PER_QUERY)):
            found = self._connection.execute(f"{_SELECT} WHERE row IN ({','.join('?' * len(part))})", part)
            self._load(each for each in found if each[1] in wanted)
        return [unwritten.get(key) or unwritten.setdefault(key, Entry()) for key in keys]

    def edit_due(self, time: float, most: int) -> list[Entry]:
        """Written entries with something due by `time`, earliest first."""
        found = self._connection.execute(f"{_SELECT} WHERE due <= ? ORDER BY due LIMIT ?", (time, most)).fetchall()
        self._load(each for each in found if each[1] not in self.unwritten)
        return [self.unwritten[key] for _, key, _ in found]

    def write(self) -> None:
        """Call inside a transaction, and `mark_written` once it is committed."""
        database, kept, deleted, appended = self._connection, [], [], []
        for key, entry in self.unwritten.items():
            is_alive = bool(entry.predictions or entry.labels)
            if place := self._read_from.get(key):
                # An entry that is due anew moves to the end, so that no old row keeps the index from shrinking.
                if is_alive and place[1] == entry.due:
                    kept.append((place[0], entry))
                    continue
                deleted.append(place[:1])
            if is_alive:
                appended.append(key)
        kept.sort(key=itemgetter(0))
        database.executemany("UPDATE pending SET entry = ? WHERE row = ?", ((encode(each), row) for row, each in kept))
        database.executemany("DELETE FROM pending WHERE row = ?", sorted(deleted))
        rows = zip(count(self._next_row), appended, map(self.unwritten.__getitem__, appended))
        database.executemany(
            "INSERT INTO pending VALUES (?, ?, ?, ?)", ((row, key, each.due, encode(each)) for row, key, each in rows)
        )
        self._appended = prefixes_of(appended)
        if appended:
            database.execute(
                "INSERT INTO pending_keys VALUES (?, ?)", (self._next_row, encode((self._next_row, self._appended)))
            )
        database.execute(
            "DELETE FROM pending_keys WHERE first_row < (SELECT max(first_row) FROM pending_keys WHERE first_row <= ?)",
            (self._oldest_row(),),
        )

    def mark_written(self) -> None:
        first, self._next_row = self._next_row, self._next_row + len(self._appended)
        if len(self._appended):
            self._index.add(self._appended, np.arange(first, self._next_row), self._oldest_row())
        self.unwritten, self._read_from = {}, {}

    def commit(self) -> None:
        """For a join that has no checkpoints."""
        with self._connection:
            self.write()
        self.mark_written()

    def _oldest_row(self) -> int:
        oldest = self._connection.execute("SELECT min(row) FROM pending").fetchone()[0]
        return self._next_row if oldest is None else int(oldest)

    def _load(self, found: Iterable[tuple[int, bytes, bytes]]) -> None:
        for row, key, data in found:
            self.unwritten[key] = entry = _decode(data, Entry)
            self._read_from[key] = row, entry.due


def stored_keys(connection: sqlite3.Connection) -> list[tuple[int, Codes]]:
    """Each checkpoint's first new row, and the prefixes of the keys from there on."""
    stored = connection.execute("SELECT prefixes FROM pending_keys ORDER BY first_row")
    return [_decode(data, tuple[int, Codes]) for (data,) in stored]


def _decode(data: bytes, kind: type[T]) -> T:
    try:
        return decode(data, kind)
    except (ValueError, TypeError) as error:
        raise sqlite3.DatabaseError(f"in a pending join, {error}") from None
