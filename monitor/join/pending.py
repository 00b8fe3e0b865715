"""The label join's entries: on disk, behind the changes made since the last checkpoint."""

import sqlite3
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from monitor.codec import decoder_of, encode
from monitor.join.due_index import due_rows, reindex
from monitor.join.entry import Entry, reading_joins
from monitor.join.key_index import NO_ROW, KeyChange, KeyIndex, log_change, logged_changes, prefixes_of
from monitor.stats.arrays import Codes, Floats, Ints

_VALUES_PER_STATEMENT = 900


@dataclass
class _Unwritten:
    """The changed entries, in columns."""

    places: dict[bytes, int] = field(default_factory=dict)
    """Where each key is in the columns."""
    data: list[bytes] = field(default_factory=list)
    """Empty if there is nothing in the entry."""
    due: list[float] = field(default_factory=list)
    read_from: list[int] = field(default_factory=list)


class Written(NamedTuple):
    """What the index must learn once a write is committed."""

    change: KeyChange
    outdated_prefixes: Codes


class Pending:
    """A changed entry gets a new row at the end, and its outdated row stays until it is due.

    A checkpoint thus writes few pages, in whichever order the labels come.
    """

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        self._unwritten = _Unwritten()
        self._swept: set[int] = set()
        self._index = KeyIndex(logged_changes(connection))

    @property
    def unwritten(self) -> int:
        return len(self._unwritten.places)

    def edit(self, keys: list[bytes]) -> Iterator[Entry]:
        """Each key's entry, new ones included. An entry is put back when the next is asked for, so read to the end.

        Only one is unpacked at a time, which keeps the work within the processor's cache.
        """
        data, due, decode = self._unwritten.data, self._unwritten.due, decoder_of(Entry)
        with reading_joins():
            for place in self._load(keys):
                entry = decode(data[place]) if data[place] else Entry()
                yield entry
                data[place], due[place] = encode(entry) if entry.predictions or entry.labels else b"", entry.due

    def take_due(self, time: float, most: int) -> tuple[list[bytes], bool]:
        """Written keys that may have something due by `time`, earliest first, and whether more do. Edit them all."""
        key_by_row, more_is_due = due_rows(self._connection, time, most)
        self._swept.update(key_by_row)
        return list(dict.fromkeys(key_by_row.values())), more_is_due

    def write(self) -> Written:
        """Call inside a transaction, and `mark_written` once it is committed."""
        unwritten = self._unwritten
        due, read_from = np.array(unwritten.due), np.array(unwritten.read_from, dtype=np.int64)
        is_empty, had_row = np.fromiter(map(len, unwritten.data), int) == 0, read_from != NO_ROW
        deleted = sorted(self._swept.union(read_from[had_row & is_empty].tolist()))
        for part in _in_parts(deleted):
            self._connection.execute(f"DELETE FROM pending WHERE row IN ({_repeated('?', len(part))})", part)

        # Rows lie in the order in which they are swept, by due time and key, so that a sweep takes whole pages.
        prefixes = prefixes_of(unwritten.places)
        order = np.lexsort((prefixes.view(">u4"), due))
        kept = order[~is_empty[order]]
        change = KeyChange(self._index.next_row, prefixes[kept], read_from[had_row])
        self._append(kept, change.rows, due)
        reindex(self._connection, np.concatenate((np.array(deleted, dtype=np.int64), change.rows)))
        log_change(self._connection, change)
        return Written(change, prefixes[had_row])

    def mark_written(self, written: Written) -> None:
        self._index.apply(written.change, written.outdated_prefixes)
        self._unwritten, self._swept = _Unwritten(), set()

    def commit(self) -> None:
        """For a join that has no checkpoints."""
        with self._connection:
            written = self.write()
        self.mark_written(written)

    def _load(self, keys: list[bytes]) -> list[int]:
        """Gives each key a place among the unwritten, and reads the stored entries of those that had none."""
        unwritten, places, before = self._unwritten, self._unwritten.places, self.unwritten
        chosen = [places.setdefault(key, len(places)) for key in keys]
        unwritten.data += [b""] * (len(places) - before)
        unwritten.due += [0.0] * (len(places) - before)
        unwritten.read_from += [NO_ROW] * (len(places) - before)
        for part in _in_parts(self._index.candidates(prefixes_of(keys)[np.array(chosen) >= before])):
            query = f"SELECT row, key, entry FROM pending WHERE row IN ({_repeated('?', len(part))})"
            for row, key, data in self._connection.execute(query, part).fetchall():
                if (place := places.get(key, -1)) >= before:
                    unwritten.data[place], unwritten.read_from[place] = data, row
        return chosen

    def _append(self, places: Ints, rows: Ints, due: Floats) -> None:
        """With OR FAIL, SQLite keeps no journal for each statement. The transaction's is enough."""
        keys, data, step = list(self._unwritten.places), self._unwritten.data, _VALUES_PER_STATEMENT // 4
        for start in range(0, len(rows), step):
            part = places[start : start + step].tolist()
            values: list[Any] = [None] * (4 * len(part))
            values[0::4] = rows[start : start + step].tolist()
            # sqlite3 binds a bytearray several times as fast as bytes.
            values[1::4] = map(bytearray, [keys[place] for place in part])
            values[2::4] = due[part].tolist()
            values[3::4] = map(bytearray, [data[place] for place in part])
            marks = _repeated("(?, ?, ?, ?)", len(part))
            self._connection.execute(f"INSERT OR FAIL INTO pending VALUES {marks}", values)


def _in_parts(values: list[int]) -> Iterator[list[int]]:
    return (values[start : start + _VALUES_PER_STATEMENT] for start in range(0, len(values), _VALUES_PER_STATEMENT))


def _repeated(marks: str, times: int) -> str:
    return ", ".join([marks] * times)
