"""Short codes for the models, labels and partitions that pending joins name."""

import sqlite3
from collections.abc import Iterable

import numpy as np

from monitor.codec import decode, encode
from monitor.join.entry import reading_joins
from monitor.stats.arrays import Codes
from monitor.stats.columns import Names

UNLISTED = -2
"""In place of a code. An entry with such a name is packed."""

_MOST_NAMES = 20_000


class NameList:
    """It lasts as long as the state. So a label is added only once it is a class: other text must expire."""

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

    def add(self, names: Iterable[str]) -> None:
        for name in names:
            if name not in self._codes and len(self._names) < _MOST_NAMES:
                self._codes[name] = len(self._names)
                self._names.append(name)

    def code(self, name: str | None) -> int:
        return self._codes.get(name or "", UNLISTED)

    def codes(self, names: Iterable[str | None]) -> Codes:
        return np.fromiter(map(self.code, names), np.int32)

    def column(self, codes: Codes) -> Names:
        """A code below 0 is a missing value."""
        distinct, which = np.unique(codes, return_inverse=True)
        return Names(which.astype(np.int32), [None if each < 0 else self._names[each] for each in distinct.tolist()])

    def write(self) -> None:
        (written,) = self._connection.execute("SELECT coalesce(max(code) + 1, 0) FROM pending_names").fetchone()
        new = enumerate(map(encode, self._names[written:]), written)
        self._connection.executemany("INSERT INTO pending_names VALUES (?, ?)", new)
