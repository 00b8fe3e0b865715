"""The numbers that a model gives to its entities."""

from collections.abc import Iterable, Sequence
from itertools import repeat

import numpy as np

from monitor.codec import StoredValue, stored_as
from monitor.stats.arrays import Codes
from monitor.stats.events import NONE

UNNAMED = ""
"""Events that name no entity are one series."""


class Roll(StoredValue, rename=stored_as("names"), frozen=True):
    names: tuple[str | None, ...] = ()
    """By number; None where a number is free."""


class Roster:
    def __init__(self) -> None:
        self.names: list[str | None] = []
        self.numbers: dict[str, int] = {}
        self._free: list[int] = []
        self._roll: Roll | None = None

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
        """NONE for a new one."""
        return np.fromiter(map(self.numbers.get, names, repeat(NONE)), np.int32, len(names))

    def admit(self, names: Iterable[str], most: float = np.inf) -> None:
        for name in dict.fromkeys(names):
            if name not in self.numbers and len(self.numbers) < most:
                if not self._free:
                    self._free.append(len(self.names))
                    self.names.append(None)
                self.numbers[name] = number = self._free.pop()
                self.names[number], self._roll = name, None

    def release(self, numbers: Codes) -> None:
        for number in numbers.tolist():
            del self.numbers[self.names[number]]
            self.names[number], self._roll = None, None
            self._free.append(number)
