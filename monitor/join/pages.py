"""Pending entries on disk, some fifty to a page of the state file.

A page's rows never change: a mask says which still stand, and the page goes with the last of them. A row's address
is its page and its slot. Only each page's earliest row is indexed by time, and rows that fall due together are
ordered by key, since the order of writing would put the labelled ones last.
"""

import sqlite3
from bisect import bisect_right
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from itertools import pairwise
from pathlib import Path
from zlib import crc32

import numpy as np

from monitor.join.entries import KEY, Entries, prefixes_of
from monitor.join.entry import reading_joins
from monitor.stats.arrays import Ints, run_starts, starts_of

SLOT_BITS = 6

# The stored format of a row. The tails follow a page's rows.
_ROW = np.dtype(
    [
        *((name, "<f8") for name in ("due", "time", "score", "counted_at", "labelled_at", "number")),
        ("key", KEY),
        ("counted_in_run", "<i4"),
        ("tail_size", "<u4"),
        ("tail_start", "<u2"),
        *((name, "<i2") for name in ("model", "label_name", "predicted", "label", "counted_as", "origin")),
        *((name, "?") for name in ("is_packed", "claimed")),
    ]
)
_OWN_FIELDS = [name for name in Entries.__struct_fields__ if name != "tail"]
_PAGE_BYTES = 4000  # With its other columns, it fills one of SQLite's pages.
_SMALL_PAGE_BYTES, _SMALL_WRITE_BYTES = 980, 50_000
_ROWS_PER_PAGE = _PAGE_BYTES // _ROW.itemsize
_SLOT_MASK = (1 << SLOT_BITS) - 1
_PAGES_PER_STATEMENT = 900
_READERS, _LEAST_PER_READER, _NEARBY_PAGES = 16, 8, 8

_Page = tuple[int, int, int, bytes]
"""Its number, the mask of its standing rows, its checksum and its data."""


class Pages:
    def __init__(self, connection: sqlite3.Connection, file: Path | None) -> None:
        self._connection, self._file = connection, file

    def span(self) -> range:
        """From the first page that is left to the last."""
        query = "SELECT (SELECT min(page) FROM pending), (SELECT max(page) FROM pending)"
        first, last = self._connection.execute(query).fetchone()
        return range(0) if first is None else range(first, last + 1)

    def read(self, addresses: Ints) -> tuple[Ints, Entries]:
        """The rows that still stand, oldest first, and where each is among `addresses`."""
        order = np.argsort(addresses)
        firsts = run_starts(pages := addresses[order] >> SLOT_BITS)
        self._prefetch(pages[firsts])
        starts = [*firsts[::_PAGES_PER_STATEMENT].tolist(), len(order)]
        places, parts = [order[:0]], []
        for start, end in pairwise(starts):
            standing, entries = self._read(addresses[order[start:end]])
            places.append(order[start:end][standing])
            parts.append(entries)
        return np.concatenate(places), Entries.concatenate(parts)

    def read_whole(self, pages: Ints) -> tuple[Ints, Entries]:
        """The addresses and rows that stand in these pages, oldest first."""
        addresses = (pages[:, None] << SLOT_BITS | np.arange(_ROWS_PER_PAGE)).ravel()
        places, entries = self.read(addresses)
        return addresses[places], entries

    def due(self, time: float, most: int) -> tuple[Ints, Entries, bool]:
        """The addresses and rows that are due by `time`, earliest first, and whether more are due.

        It takes up to `most`, in whole pages, and none ahead of a row that is left.
        """
        count = max(most // _ROWS_PER_PAGE, 1)
        query = "SELECT page, due, prefix FROM pending WHERE due <= ? ORDER BY due, prefix LIMIT ?"
        found = self._connection.execute(query, (time, count + 1)).fetchall()
        addresses, entries = self.read_whole(np.array([page for page, _, _ in found[:count]], dtype=np.int64))
        prefixes, is_due = prefixes_of(entries.key), entries.due <= time
        for _, due, prefix in found[count:]:
            is_due = (entries.due < due) | ((entries.due == due) & (prefixes <= prefix))
        order = np.lexsort((prefixes, entries.due))
        order = order[is_due[order]]
        return addresses[order], entries[order], len(found) > count

    def append(self, first_page: int, entries: Entries) -> tuple[Ints, Ints]:
        """Returns the rows' prefixes and addresses. They lie as they will be swept, so a sweep takes whole pages."""
        prefixes = prefixes_of(entries.key)
        order = np.lexsort((prefixes, entries.due))
        entries, prefixes = entries[order], prefixes[order]
        rows, tails = np.zeros(len(entries), _ROW), entries.tail.tolist()
        for name in _OWN_FIELDS:
            rows[name] = getattr(entries, name)
        rows["tail_size"] = sizes = np.fromiter(map(len, tails), np.int64, len(tails))
        bounds = np.array([0, *_page_ends(sizes + _ROW.itemsize)])
        starts, counts = bounds[:-1], np.diff(bounds)
        rows["tail_start"] = (at := starts_of(sizes)) + (counts * _ROW.itemsize - at[starts]).repeat(counts)

        def pages() -> Iterator[tuple[int, float, int, int, int, bytearray]]:
            data, dues, earliest = rows.tobytes(), entries.due[starts].tolist(), prefixes[starts].tolist()
            for number, (start, end) in enumerate(pairwise(bounds.tolist())):
                # sqlite3 binds a bytearray several times as fast as bytes.
                page = bytearray(data[start * _ROW.itemsize : end * _ROW.itemsize] + b"".join(tails[start:end]))
                standing = (1 << end - start) - 1
                yield first_page + number, dues[number], earliest[number], standing, crc32(page) + standing, page

        self._connection.executemany("INSERT INTO pending VALUES (?, ?, ?, ?, ?, ?)", pages())
        first_addresses = first_page + np.arange(len(counts)) << SLOT_BITS
        return prefixes, (first_addresses - starts).repeat(counts) + np.arange(len(rows))

    def remove(self, addresses: Ints) -> None:
        pages = np.sort(addresses >> SLOT_BITS)
        pages = pages[run_starts(pages)]
        left, entries = self.read_whole(pages)
        stays = np.isin(left, addresses, invert=True)
        left, entries = left[stays], entries[stays]
        first = run_starts(left >> SLOT_BITS)
        self._connection.executemany(
            "DELETE FROM pending WHERE page = ?", np.setdiff1d(pages, left >> SLOT_BITS)[:, None].tolist()
        )
        standing = np.add.reduceat(1 << (left & _SLOT_MASK), first)
        columns = entries.due[first], prefixes_of(entries.key[first]), standing, left[first] >> SLOT_BITS
        self._connection.executemany(
            "UPDATE pending SET due = ?1, prefix = ?2, checksum = checksum - standing + ?3, standing = ?3 "
            "WHERE page = ?4",
            zip(*(each.tolist() for each in columns), strict=True),
        )

    def shorten_tails(self, change: Callable[[bytes, bool], bytes]) -> None:
        """Of every row, standing or not. `change` is also told whether the row is packed. No address changes.

        It commits as it goes, or the log would grow as large as the file.
        """
        query = "SELECT page, standing, checksum, data FROM pending WHERE page >= ? AND page < ?"
        for first in self.span()[::_PAGES_PER_STATEMENT]:
            found = self._connection.execute(query, (first, first + _PAGES_PER_STATEMENT)).fetchall()
            with self._connection, reading_joins():
                for page, standing, _, was in _checked(found):
                    data = _with_tails(change, was)
                    update = "UPDATE pending SET checksum = ?, data = ? WHERE page = ?"
                    self._connection.execute(update, (crc32(data) + standing, data, page))

    def _prefetch(self, pages: Ints) -> None:
        """Brings scattered pages into the system's cache, many at a time. One by one, each would wait for the disk."""
        scattered = pages[1:][np.diff(pages) > _NEARBY_PAGES]
        if self._file and len(scattered) >= _READERS * _LEAST_PER_READER:
            with ThreadPoolExecutor(_READERS) as readers:
                readers.map(partial(_touch, self._file), np.array_split(scattered, _READERS))

    def _read(self, addresses: Ints) -> tuple[Ints, Entries]:
        """For ascending addresses in few enough pages."""
        pages, slots = addresses >> SLOT_BITS, addresses & _SLOT_MASK
        wanted = pages[run_starts(pages)].tolist()
        query = f"SELECT page, standing, checksum, data FROM pending WHERE page IN ({', '.join('?' * len(wanted))})"
        if not (found := self._connection.execute(f"{query} ORDER BY page", wanted).fetchall()):
            return addresses[:0], Entries.empty(0)
        numbers, standing, _, contents = zip(*_checked(found), strict=True)
        at = np.searchsorted(numbers, pages).clip(max=len(found) - 1)
        places = np.flatnonzero((np.take(numbers, at) == pages) & (np.take(standing, at) >> slots & 1 == 1))
        data, page_starts = b"".join(contents), starts_of(np.fromiter(map(len, contents), np.int64))[at[places]]
        at_each_byte = np.ndarray(len(data) - _ROW.itemsize + 1, f"V{_ROW.itemsize}", data, strides=(1,))
        rows = at_each_byte[page_starts + slots[places] * _ROW.itemsize].view(_ROW)
        entries = Entries.empty(len(rows), **{name: rows[name] for name in _OWN_FIELDS})
        if len(tailed := np.flatnonzero(rows["tail_size"])):
            starts = page_starts[tailed] + rows["tail_start"][tailed]
            spans = zip(starts.tolist(), (starts + rows["tail_size"][tailed]).tolist(), strict=True)
            entries.tail[tailed] = np.fromiter((data[start:end] for start, end in spans), object, len(tailed))
        return places, entries


def _checked(pages: list[_Page]) -> list[_Page]:
    with reading_joins():
        if any(crc32(data) + standing != checksum for _, standing, checksum, data in pages):
            raise ValueError("a checksum does not match")
    return pages


def _with_tails(change: Callable[[bytes, bool], bytes], page: bytes) -> bytes:
    first_tail = int(np.frombuffer(page, _ROW, 1)["tail_start"][0])
    rows = np.frombuffer(page[:first_tail], _ROW).copy()
    spans = rows[["tail_start", "tail_size", "is_packed"]].tolist()
    tails = [change(page[start : start + size], is_packed) for start, size, is_packed in spans]
    rows["tail_size"] = sizes = np.fromiter(map(len, tails), np.int64, len(tails))
    rows["tail_start"] = first_tail + starts_of(sizes)
    return rows.tobytes() + b"".join(tails)


def _touch(file: Path, pages: Ints) -> None:
    """One step of one statement, so it does not take the interpreter's lock. The real read will meet any fault."""
    with closing(sqlite3.connect(f"{file.resolve().as_uri()}?mode=ro", timeout=0, uri=True)) as connection:
        connection.execute(f"SELECT sum(standing) FROM pending WHERE page IN ({str(pages.tolist())[1:-1]})").fetchone()


def _page_ends(sizes: Ints) -> Iterator[int]:
    """A row that is too long for a page has one to itself."""
    before, end = [0, *np.cumsum(sizes).tolist()], 0
    # A write ends in a page that is part empty. Under light traffic that would be half the file.
    room = _PAGE_BYTES if before[-1] > _SMALL_WRITE_BYTES else _SMALL_PAGE_BYTES
    while end < len(sizes):
        yield (end := max(bisect_right(before, before[end] + room, end) - 1, end + 1))
