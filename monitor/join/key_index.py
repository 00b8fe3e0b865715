"""Which rows may hold a key: sorted runs in files beside the state, which the system maps into memory as it has room.

A run covers a range of pages, with eight bytes for each row: the start of its key, then its address. Runs never
change, and are merged so that there are few. The files hold nothing that the pages do not, so they need no backup.
"""

import os
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from glob import escape
from itertools import pairwise
from pathlib import Path
from tempfile import mkstemp
from typing import IO, NamedTuple
from zlib import crc32

import numpy as np

from monitor.join.pages import SLOT_BITS
from monitor.stats.arrays import Ints, no_ints, ranges

_ADDRESS_BITS = 26
_ADDRESS_MASK = (1 << _ADDRESS_BITS) - 1
_MOST_PAGES = 1 << _ADDRESS_BITS - SLOT_BITS
_ITEMS_PER_MERGE_STEP = 500_000
_ITEM = np.dtype("<i8")


@contextmanager
def _as_part_of_the_state() -> Iterator[None]:
    """A full or forbidden disk is the same fault, whichever file meets it first."""
    try:
        yield
    except OSError as error:
        fault = sqlite3.OperationalError(f"{error.strerror}, in the index of pending joins")
        fault.sqlite_errorcode = sqlite3.SQLITE_IOERR
        raise fault from None


class Listed(NamedTuple):
    """A run, as the state names it."""

    first_page: int
    next_page: int
    checksum: int


class _Run(NamedTuple):
    listed: Listed
    items: Ints
    """Ascending. Their addresses count from the run's first page."""

    def addresses(self, places: Ints) -> Ints:
        return (self.items[places] & _ADDRESS_MASK) + (self.listed.first_page << SLOT_BITS)


@dataclass(frozen=True)
class KeyIndex:
    """It never changes, so a checkpoint that fails leaves the last one standing."""

    beside: Path | None
    """The state file. Without one, the runs are temporary files."""
    runs: Sequence[_Run] = ()
    """Oldest first."""

    @staticmethod
    def open(beside: Path, listed: Iterable[Listed]) -> "KeyIndex":
        """With the listed runs, up to the first whose file is missing or damaged."""
        runs = []
        for each in listed:
            try:
                with _file_of(beside, each).open("rb") as file:
                    items = _mapped(file)
            except (OSError, ValueError):
                break
            if crc32(items.data) != each.checksum:
                break
            runs.append(_Run(each, items))
        return KeyIndex(beside, runs)

    @property
    def listed(self) -> list[Listed]:
        return [run.listed for run in self.runs]

    @property
    def next_page(self) -> int:
        return self.runs[-1].listed.next_page if self.runs else 0

    def newest(self, prefixes: Ints) -> tuple[Ints, Ints]:
        """Which of these prefixes some row may have, and the address of the newest such row."""
        which, addresses = [no_ints()], [no_ints()]
        sought = np.argsort(prefixes)
        for run in reversed(self.runs):
            highest = prefixes[sought] | _ADDRESS_MASK
            places = _last_up_to(run.items, highest)
            found = run.items[places] | _ADDRESS_MASK == highest
            which.append(sought[found])
            addresses.append(run.addresses(places[found]))
            sought = sought[~found]
        return np.concatenate(which), np.concatenate(addresses)

    def every(self, prefixes: Ints) -> tuple[Ints, Ints]:
        """The same, with a pair for every such row."""
        which, addresses = [no_ints()], [no_ints()]
        sought = np.argsort(prefixes)
        for run in self.runs:
            highest = prefixes[sought] | _ADDRESS_MASK
            last = _last_up_to(run.items, highest)
            found = np.flatnonzero(run.items[last] | _ADDRESS_MASK == highest)
            first = run.items.searchsorted(highest[found] - _ADDRESS_MASK)
            which.append(sought[found].repeat(sizes := last[found] + 1 - first))
            addresses.append(run.addresses(ranges(first, sizes)))
        return np.concatenate(which), np.concatenate(addresses)

    def plus(self, prefixes: Ints, addresses: Ints, pages: range) -> "KeyIndex":
        """With these rows, which are newer than all it has. Those outside `pages` are gone, and may be dropped."""
        runs = [run for run in self.runs if pages and run.listed.next_page > pages.start]
        if len(addresses):
            first_page, next_page = int(addresses[0] >> SLOT_BITS), int(addresses[-1] >> SLOT_BITS) + 1
            items = np.sort(prefixes & ~_ADDRESS_MASK | addresses - (first_page << SLOT_BITS))
            merged, size = [_Run(Listed(first_page, next_page, 0), items)], len(items)
            while runs and len(runs[-1].items) <= 2 * size and next_page - runs[-1].listed.first_page <= _MOST_PAGES:
                size += len(runs[-1].items)
                merged.insert(0, runs.pop())
            first_page = max(merged[0].listed.first_page, pages.start)
            runs.append(self._written(first_page, next_page, _merged(merged, size, first_page)))
        return KeyIndex(self.beside, runs)

    @_as_part_of_the_state()
    def delete_other_files(self) -> None:
        if self.beside:
            own = {_file_of(self.beside, each) for each in self.listed}
            for file in set(self.beside.parent.glob(f"{escape(self.beside.name)}-index-*")) - own:
                file.unlink()

    @_as_part_of_the_state()
    def _written(self, first_page: int, next_page: int, parts: Iterable[Ints]) -> _Run:
        """It is not synced: after a power cut, the checksum tells."""
        folder, name = (self.beside.parent, self.beside.name) if self.beside else (None, "classifier-monitor")
        descriptor, draft = mkstemp(dir=folder, prefix=f"{name}-index-")
        try:
            with open(descriptor, "w+b") as file:
                checksum = 0
                for part in parts:
                    file.write(data := part.astype(_ITEM, copy=False).data)
                    checksum = crc32(data, checksum)
                file.flush()
                run = _Run(Listed(first_page, next_page, checksum), _mapped(file))
            if self.beside:
                os.replace(draft, _file_of(self.beside, run.listed))
            return run
        finally:
            Path(draft).unlink(missing_ok=True)


def _file_of(beside: Path, run: Listed) -> Path:
    return beside.with_name(f"{beside.name}-index-{run.first_page}-{run.checksum:08x}")


def _mapped(file: IO[bytes]) -> Ints:
    return np.asarray(np.memmap(file, _ITEM, "r"))


def _merged(runs: Sequence[_Run], size: int, first_page: int) -> Iterator[Ints]:
    """One range of keys at a time, so that it takes little memory. Rows before `first_page` are left out."""
    steps = size // _ITEMS_PER_MERGE_STEP + 1
    cuts = np.arange(steps) * ((2**63 - 1) // steps) & ~_ADDRESS_MASK
    for spans in zip(*(pairwise([*run.items.searchsorted(cuts).tolist(), None]) for run in runs), strict=True):
        parts = []
        for run, (start, end) in zip(runs, spans, strict=True):
            items, shift = run.items[start:end], run.listed.first_page - first_page << SLOT_BITS
            parts.append((items[items & _ADDRESS_MASK >= -shift] if shift < 0 else items) + shift)
        yield np.sort(np.concatenate(parts), kind="stable")


def _last_up_to(items: Ints, values: Ints) -> Ints:
    """For each value, the place of the last item that is no greater, or else 0.

    All the searches take each step together, so that their cache misses overlap. On a long run that is several times
    as fast as searchsorted.
    """
    places, size = np.zeros(len(values), dtype=np.int64), len(items)
    while len(values) and (half := size // 2):
        places += half * (items[half:].take(places) <= values)
        size -= half
    return places
