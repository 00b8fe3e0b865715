"""Which rows may hold a key, at 12 bytes of memory a row.

An index of random keys on disk would be rewritten nearly whole at every checkpoint.
"""

from typing import NamedTuple

import numpy as np

from monitor.stats.arrays import Codes, Ints

KEY_BYTES = 12


def prefixes_of(keys: list[bytes]) -> Codes:
    return np.frombuffer(b"".join(keys), dtype="<i4")[:: KEY_BYTES // 4].copy()


class _Run(NamedTuple):
    prefixes: Codes
    """Ascending."""
    rows: Ints


class KeyIndex:
    def __init__(self) -> None:
        self._runs: list[_Run] = []
        """Each is over twice as long as the next, so there are few."""

    def add(self, prefixes: Codes, rows: Ints, oldest_row: int) -> None:
        """Rows before `oldest_row` are gone, and are forgotten as runs merge."""
        while self._runs and len(self._runs[-1].rows) <= 2 * len(rows):
            last = self._runs.pop()
            alive = last.rows >= oldest_row
            prefixes, rows = np.concatenate((last.prefixes[alive], prefixes)), np.concatenate((last.rows[alive], rows))
        order = np.argsort(prefixes)
        self._runs.append(_Run(prefixes[order], rows[order]))

    def candidates(self, keys: list[bytes]) -> list[int]:
        """Every row that holds one of the keys, in order, and perhaps a few that do not."""
        wanted, found = np.sort(prefixes_of(keys)), [np.zeros(0, np.int64)]
        for run in self._runs:
            start, end = run.prefixes.searchsorted(wanted, "left"), run.prefixes.searchsorted(wanted, "right")
            while (more := start < end).any():
                start, end = start[more], end[more]
                found.append(run.rows[start])
                start += 1
        rows: list[int] = np.unique(np.concatenate(found)).tolist()
        return rows
