"""The label join's entries: on disk, behind the changes made since the last checkpoint."""

import logging
import sqlite3
from functools import partial
from pathlib import Path

import numpy as np

from monitor.join.carried import without_id
from monitor.join.entries import Entries, Keys, key_column, prefixes_of, with_carried
from monitor.join.key_index import KeyIndex, Listed
from monitor.join.names import NameList
from monitor.join.pages import Pages
from monitor.stats.arrays import Ints, no_ints

log = logging.getLogger(__name__)

_PAGES_PER_INDEXING = 4096
_BYTES_PER_ENTRY = 300


class Pending:
    """A changed entry gets a new row at the end, and its outdated row stays until it is due.

    A checkpoint thus writes few pages, in whichever order the labels come.
    """

    def __init__(self, connection: sqlite3.Connection, file: Path | None = None) -> None:
        """The index is kept beside `file`, which is the connection's."""
        self._connection, self._pages, self.names = connection, Pages(connection, file), NameList(connection)
        self._places: dict[bytes, int] = {}
        self._unwritten = Entries.empty(0)
        self._swept, self._tail_bytes = no_ints(), 0
        listed = map(Listed._make, connection.execute("SELECT * FROM pending_index ORDER BY first_page").fetchall())
        self._index = self._completed(KeyIndex.open(file, listed) if file else KeyIndex(None))

    @property
    def unwritten(self) -> int:
        """How many entries wait for a checkpoint. One with a long tail counts as several."""
        return len(self._places) + self._tail_bytes // _BYTES_PER_ENTRY

    def close(self) -> None:
        self._connection.close()

    def load(self, keys: list[bytes]) -> tuple[Ints, Entries]:
        """Each key's place among the unwritten, for `put`, and a copy of its entry. An unknown key has an empty one."""
        known, before = self._places, len(self._places)
        places = np.array([known.setdefault(key, len(known)) for key in keys], dtype=np.int64)
        if len(known) > len(self._unwritten):
            self._unwritten = Entries.concatenate([self._unwritten, Entries.empty(len(known))])
        self._unwritten.key[places] = key_column(keys)
        self._fill(self._unwritten[before : len(known)])
        return places, self.at(places)

    def at(self, places: Ints) -> Entries:
        return self._unwritten[places]

    def put(self, places: Ints, entries: Entries) -> None:
        self._unwritten[places] = entries
        self._tail_bytes += entries.tail_bytes

    def take_due(self, time: float, most: int) -> tuple[list[bytes], bool]:
        """Written keys that may have something due by `time`, earliest first, and whether more do. Load them all."""
        addresses, entries, more_is_due = self._pages.due(time, most)
        self._swept = np.union1d(self._swept, addresses) if len(self._swept) else addresses
        return list(dict.fromkeys(entries.key.tolist())), more_is_due

    def write(self) -> KeyIndex:
        """Call inside a transaction, and `mark_written` once it is committed."""
        entries = self._unwritten[: len(self._places)]
        # An entry that has ended takes all its rows with it, or an outdated one would come back to life.
        ended = entries.key[entries.is_empty]
        self._pages.remove(np.append(self._swept, self._matching(ended, *self._index.every(prefixes_of(ended)))[1]))
        prefixes, addresses = self._pages.append(self._index.next_page, entries[np.flatnonzero(~entries.is_empty)])
        self.names.write()
        self._index.delete_other_files()
        index = self._index.plus(prefixes, addresses, self._pages.span())
        self._connection.execute("DELETE FROM pending_index")
        self._connection.executemany("INSERT INTO pending_index VALUES (?, ?, ?)", index.listed)
        return index

    def mark_written(self, index: KeyIndex) -> None:
        self._index, self._places, self._unwritten = index, {}, Entries.empty(0)
        self._swept, self._tail_bytes = no_ints(), 0
        index.delete_other_files()

    def commit(self) -> None:
        """For a join that has no checkpoints."""
        with self._connection:
            index = self.write()
        self.mark_written(index)

    def drop_ids(self) -> None:
        """Those that were written for examples. Call it before anything is loaded."""
        log.info("Dropping the ids from the pending joins.")
        self._pages.shorten_tails(partial(with_carried, without_id))

    def _fill(self, entries: Entries) -> None:
        """Reads the newest row of each of their keys into them."""
        prefixes = prefixes_of(entries.key)
        candidates, addresses = self._index.newest(prefixes)
        which, _, found = self._matching(entries.key, candidates, addresses)
        entries[which] = found
        if len(which) < len(candidates):  # The row is gone, or has another key that starts the same.
            others = np.setdiff1d(candidates, which, assume_unique=True)
            which, _, found = self._matching(entries.key[others], *self._index.every(prefixes[others]))
            entries[others[which]] = found  # The last one stays.

    def _matching(self, keys: Keys, which: Ints, addresses: Ints) -> tuple[Ints, Ints, Entries]:
        """Of these pairs of a key and an address, those whose row stands and has that key, oldest first."""
        places, entries = self._pages.read(addresses)
        matches = np.flatnonzero(entries.key == keys[which[places]])
        return which[places[matches]], addresses[places[matches]], entries[matches]

    def _completed(self, index: KeyIndex) -> KeyIndex:
        """A restored backup comes without the index."""
        pages = self._pages.span()
        starts = range(max(index.next_page, pages.start), pages.stop, _PAGES_PER_INDEXING)
        if len(starts) > 1:
            log.info("Indexing the pending joins.")
        for start in starts:
            addresses, entries = self._pages.read_whole(np.arange(start, start + _PAGES_PER_INDEXING))
            index.delete_other_files()
            index = index.plus(prefixes_of(entries.key), addresses, pages)
        return index
