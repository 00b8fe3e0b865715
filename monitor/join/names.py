"""Short codes for the models and labels that pending joins name."""

import sqlite3
from collections.abc import Sequence

import numpy as np

from monitor.codec import decode, encode
from monitor.join.entry import reading_joins
from monitor.stats.arrays import Codes

UNLISTED = -2
"""In place of a code, once the list is full. An entry with such a name is packed."""

_MOST_NAMES = 20_000


class NameList:
    """It only grows, so a code means the same for as long as the state lasts."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        with reading_joins():
            stored = connection.execute("SELECT code, name FROM pending_names ORDER BY code").fetchall()
            self._names = [decode(name, str) for _, name in stored]
            if stored and stored[-1][0] != len(stored) - 1:
                raise ValueError("a name is missing")
        self._codes = {name: code for code, name in enumerate(self._names)}

    def __getitem__(self, code: int) -> str:
        return self._names[code]

    def code(self, name: str) -> int:
        if name not in self._codes and len(self._names) < _MOST_NAMES:
            self._codes[name] = len(self._names)
            self._names.append(name)
        return self._codes.get(name, UNLISTED)

    def codes(self, names: Sequence[str | None], chosen: Codes) -> Codes:
        """The code of each name that `chosen` points to. The others are not listed."""
        lookup = np.zeros(len(names), dtype=np.int32)
        for place in np.flatnonzero(np.bincount(chosen)).tolist():
            lookup[place] = self.code(names[place] or "")
        return lookup.take(chosen)

    def write(self) -> None:
        (written,) = self._connection.execute("SELECT coalesce(max(code) + 1, 0) FROM pending_names").fetchone()
        new = enumerate(map(encode, self._names[written:]), written)
        self._connection.executemany("INSERT INTO pending_names VALUES (?, ?)", new)
