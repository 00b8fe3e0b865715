"""The numbers that a model gives to its entities."""

from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np
from numpy.dtypes import StringDType
from numpy.typing import NDArray

from monitor.codec import StoredValue, stored_as
from monitor.stats.arrays import Codes, Ints
from monitor.stats.events import NONE

UNNAMED = ""
"""Events that name no entity are one series."""

_LAST = np.iinfo(np.int64).max


class Roll(StoredValue, rename=stored_as("names numbers size"), frozen=True):
    names: bytes
    """A list, in MessagePack."""
    numbers: Codes
    size: int


class Roster:
    """A name is known by its 64-bit hash, in arrays.

    A dict's many small objects would pin the memory between them. Every later batch would then be scattered over it,
    and be parsed at half the speed.
    """

    def __init__(self) -> None:
        self.names: NDArray[Any] = np.zeros(0, dtype=StringDType())
        """By number."""
        self._hashes, self._numbers = np.array([_LAST]), np.array([NONE], dtype=np.int32)
        self._roll: Roll | None = None

    def __len__(self) -> int:
        """One more than the highest number so far."""
        return len(self.names)

    @property
    def numbers(self) -> Codes:
        """Those that are in use."""
        return self._numbers[:-1]

    @property
    def roll(self) -> Roll:
        """It stays as it is, and is the same object until an entity comes or goes."""
        if self._roll is None:
            self._roll = Roll(msgspec.msgpack.encode(self.names[self.numbers].tolist()), self.numbers, len(self))
        return self._roll

    def restore(self, roll: Roll) -> None:
        self.names = np.zeros(roll.size, dtype=StringDType())
        self._enter(msgspec.msgpack.decode(roll.names, type=list[str]), roll.numbers)
        self._roll = roll

    def known(self, names: Sequence[str]) -> Codes:
        """NONE for a new one."""
        hashes = _hashes_of(names)
        order = np.argsort(hashes)  # A search in order keeps to the cache.
        places = np.empty(len(names), dtype=np.intp)
        places[order] = self._hashes.searchsorted(hashes[order])
        return np.where(self._hashes[places] == hashes, self._numbers[places], np.int32(NONE))

    def admit(self, names: Sequence[str], most: float) -> None:
        """These are new and distinct. They get numbers until `most` are in use."""
        names = names[: int(min(len(names), most - len(self.numbers)))]
        if more := max(len(self.numbers) + len(names) - len(self), 0):
            self.names = np.append(self.names, np.zeros(more, dtype=StringDType()))
        is_free = np.ones(len(self), dtype=bool)
        is_free[self.numbers] = False
        if names:
            self._enter(names, np.flatnonzero(is_free)[: len(names)].astype(np.int32))

    def release(self, numbers: Codes) -> None:
        stays = ~np.isin(self._numbers, numbers)
        self._hashes, self._numbers, self._roll = self._hashes[stays], self._numbers[stays], None

    def _enter(self, names: Sequence[str], numbers: Codes) -> None:
        hashes = _hashes_of(names)
        order = np.argsort(hashes)
        places = self._hashes.searchsorted(hashes[order])
        self._hashes = np.insert(self._hashes, places, hashes[order])
        self._numbers = np.insert(self._numbers, places, numbers[order])
        self.names[numbers], self._roll = names, None


def _hashes_of(names: Sequence[str]) -> Ints:
    return np.fromiter(map(hash, names), np.int64, len(names))
