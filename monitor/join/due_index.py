"""Which pending rows fall due first.

Only the earliest row of each block is indexed: an index of all rows would change a random page for every late label.
Rows that fall due together are ordered by key, since the order of writing would put the labelled ones last.
"""

import sqlite3

import numpy as np

from monitor.join.entry import KEY_BYTES
from monitor.stats.arrays import Ints

BLOCK_ROWS = 64
"""Part of the stored format."""

_IN_BLOCK = f"row BETWEEN {{0}} * {BLOCK_ROWS} AND {{0}} * {BLOCK_ROWS} + {BLOCK_ROWS - 1}"
_LAST_KEY = b"\xff" * KEY_BYTES


def due_rows(connection: sqlite3.Connection, time: float, most: int) -> tuple[dict[int, bytes], bool]:
    """The rows that are due by `time` with their keys, earliest first, and whether more are due.

    It takes up to `most`, in whole blocks, and none ahead of a row that is left.
    """
    blocks = max(most // BLOCK_ROWS, 1)
    first_left = connection.execute(
        "SELECT due, key FROM pending_blocks WHERE due <= ? ORDER BY due, key LIMIT 1 OFFSET ?", (time, blocks)
    ).fetchone()
    rows = connection.execute(
        f"""SELECT row, key FROM (SELECT block FROM pending_blocks WHERE due <= ? ORDER BY due, key LIMIT ?)
        CROSS JOIN pending ON {_IN_BLOCK.format("block")} WHERE (due, key) <= (?, ?) ORDER BY due, key""",
        (time, blocks, *(first_left or (time, _LAST_KEY))),
    )
    return dict(rows), first_left is not None


def reindex(connection: sqlite3.Connection, rows: Ints) -> None:
    """Call after these rows were added or deleted."""
    blocks = np.unique(rows // BLOCK_ROWS)[:, None].tolist()
    connection.executemany("DELETE FROM pending_blocks WHERE block = ?", blocks)
    connection.executemany(
        f"""INSERT INTO pending_blocks
        SELECT ?1, due, key FROM pending WHERE {_IN_BLOCK.format("?1")} ORDER BY due, key LIMIT 1""",
        blocks,
    )
