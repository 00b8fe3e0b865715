"""What the label join remembers about each id: on disk, behind the changes made since the last checkpoint."""

import hashlib
import sqlite3
from collections.abc import Iterable, Iterator
from itertools import islice

import msgspec

from monitor.stats.events import NONE
from monitor.tracking import codec

_KEYS_PER_QUERY = 900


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
    """A digest keeps the index small, and ids off the disk. At 96 bits, a billion ids are unlikely to share one."""
    return hashlib.blake2b(event_id.encode(), digest_size=12).digest()


class Pending:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        self._connection.execute("PRAGMA cache_size=-200000")  # 200 MB holds the index of five million ids.
        self.unwritten: dict[bytes, Entry] = {}

    def edit(self, keys: list[bytes]) -> list[Entry]:
        """These keys' entries, new ones included. Whatever is done to them goes into the next checkpoint."""
        unwritten = self.unwritten
        wanted = iter(sorted({key for key in keys if key not in unwritten}))
        while part := list(islice(wanted, _KEYS_PER_QUERY)):
            query = f"SELECT key, entry FROM pending WHERE key IN ({','.join('?' * len(part))})"
            stored = dict(self._connection.execute(query, part))
            unwritten.update({key: _decode(stored[key]) if key in stored else Entry() for key in part})
        return [unwritten[key] for key in keys]

    def edit_due(self, time: float, most: int) -> list[Entry]:
        """Written entries with something due by `time`, earliest first."""
        rows = self._connection.execute(
            "SELECT key, entry FROM pending WHERE due <= ? ORDER BY due LIMIT ?", (time, most)
        )
        return [self.unwritten.get(key) or self.unwritten.setdefault(key, _decode(data)) for key, data in rows]

    def write(self) -> None:
        """Call inside a transaction, and `mark_written` once it is committed."""
        self._connection.executemany(
            "DELETE FROM pending WHERE key = ?",
            [(key,) for key, entry in self.unwritten.items() if not (entry.predictions or entry.labels)],
        )
        self._connection.executemany(
            "INSERT INTO pending VALUES (?, ?, ?) "
            "ON CONFLICT (key) DO UPDATE SET due = excluded.due, entry = excluded.entry",
            _rows(self.unwritten.items()),
        )

    def mark_written(self) -> None:
        self.unwritten = {}

    def commit(self) -> None:
        """For a join that has no checkpoints."""
        with self._connection:
            self.write()
        self.mark_written()


def _rows(entries: Iterable[tuple[bytes, Entry]]) -> Iterator[tuple[bytes, float, bytes]]:
    return ((key, entry.due, codec.encode(entry)) for key, entry in entries if entry.predictions or entry.labels)


def _decode(data: bytes) -> Entry:
    try:
        return codec.decode(data, Entry)
    except (ValueError, TypeError) as error:
        raise sqlite3.DatabaseError(f"in a pending join, {error}") from None
