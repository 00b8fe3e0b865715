"""The numbers that a model gives to its entities."""

from collections.abc import Iterable, Sequence
from itertools import repeat

import numpy as np

from monitor.codec import StoredValue, stored_as
from monitor.stats.arrays import Codes, no_ints
from monitor.stats.events import NONE

UNNAMED = ""
"""Events that name no entity are one series."""

_SLOTS_PER_NAME = 8
_NO_HASH = -1  # Python never gives it.


class Roll(StoredValue, rename=stored_as("names"), frozen=True):
    names: tuple[str | None, ...] = ()
    """By number; None where a number is free."""


class Roster:
    def __init__(self) -> None:
        self.names: list[str | None] = []
        self.numbers: dict[str, int] = {}
        self._free: list[int] = []
        self._roll: Roll | None = None
        self._slots, self._hashes = np.zeros(0, dtype=np.int32), no_ints()

    def restore(self, roll: Roll) -> None:
        self.names, self._roll = list(roll.names), roll
        self.numbers.update((name, number) for number, name in enumerate(self.names) if name is not None)
        self._free = [number for number, name in enumerate(self.names) if name is None]

    def __len__(self) -> int:
        """One more than the highest number."""
        return len(self.names)

    @property
    def roll(self) -> Roll:
        """It stays as it is, and is the same object until an entity comes or goes."""
        self._roll = self._roll or Roll(tuple(self.names))
        return self._roll

    def known(self, names: Sequence[str]) -> Codes:
        """NONE for a new one.

        A large dict misses the processor's cache several times for each name, so a table of 64-bit hashes goes first.
        """
        if len(self._slots) < _SLOTS_PER_NAME * (len(self.names) + 1):
            size = 2 ** (_SLOTS_PER_NAME * (len(self.names) + 1)).bit_length()
            self._slots, self._hashes = np.full(size, NONE, dtype=np.int32), np.full(size // _SLOTS_PER_NAME, _NO_HASH)
        hashes = np.fromiter(map(hash, names), np.int64, len(names))
        slots = hashes & len(self._slots) - 1
        numbers = self._slots.take(slots)
        missed = np.flatnonzero(self._hashes.take(numbers) != hashes)
        numbers[missed] = list(map(self.numbers.get, map(names.__getitem__, missed.tolist()), repeat(NONE)))
        found = missed[(numbers[missed] != NONE) & (self._slots[slots[missed]] == NONE)]  # The first keeps a slot.
        self._slots[slots[found]], self._hashes[numbers[found]] = numbers[found], hashes[found]
        return numbers

    def admit(self, names: Iterable[str], most: float = np.inf) -> None:
        # Copies lie together. The originals would pin the memory between them, and scatter every later batch over it.
        for name in [each.encode().decode() for each in dict.fromkeys(names) if each not in self.numbers]:
            if len(self.numbers) < most:
                if not self._free:
                    self._free.append(len(self.names))
                    self.names.append(None)
                self.numbers[name] = number = self._free.pop()
                self.names[number], self._roll = name, None

    def release(self, numbers: Codes) -> None:
        self._slots = self._slots[:0]
        for number in numbers.tolist():
            del self.numbers[self.names[number]]
            self.names[number], self._roll = None, None
            self._free.append(number)
