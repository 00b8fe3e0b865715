"""The state file's tables, and how a file of an earlier format comes to have them."""

import sqlite3
from collections.abc import Iterable

from monitor.join.due_index import BLOCK_ROWS

FORMAT = 3
TABLES = ("parts", "pending", "pending_keys", "pending_blocks")

_PENDING_BLOCKS = """
CREATE TABLE pending_blocks (block INTEGER PRIMARY KEY, due REAL NOT NULL, key BLOB NOT NULL);
CREATE INDEX pending_blocks_by_due ON pending_blocks (due, key);
"""

SCHEMA = f"""
CREATE TABLE parts (
    kind TEXT, model TEXT, field TEXT, segment TEXT, window TEXT, number INTEGER, data BLOB NOT NULL,
    UNIQUE (kind, model, field, segment, window, number)
);
CREATE TABLE pending (row INTEGER PRIMARY KEY, key BLOB NOT NULL, due REAL NOT NULL, entry BLOB NOT NULL);
CREATE TABLE pending_keys (first_row INTEGER PRIMARY KEY, prefixes BLOB NOT NULL);
{_PENDING_BLOCKS}
"""

_STEP_FROM = {
    1: f"""
    DROP INDEX pending_by_due;
    {_PENDING_BLOCKS}
    INSERT INTO pending_blocks SELECT row / {BLOCK_ROWS}, due, key FROM pending WHERE true
    ON CONFLICT (block) DO UPDATE SET due = excluded.due, key = excluded.key
    WHERE (excluded.due, excluded.key) < (due, key);
    """,
}


def format_of(connection: sqlite3.Connection) -> int:
    return int(connection.execute("PRAGMA user_version").fetchone()[0])


def upgrade(connection: sqlite3.Connection, parts: Iterable[tuple[object, ...]]) -> None:
    """`parts` are the file's own, in the present format. It is one transaction, so a failure changes nothing."""
    if (version := format_of(connection)) < FORMAT:
        with connection:
            steps = "".join(_STEP_FROM.get(each, "") for each in range(version, FORMAT))
            connection.executescript(f"BEGIN; {steps} DELETE FROM parts; PRAGMA user_version={FORMAT};")
            connection.executemany("INSERT INTO parts VALUES (?, ?, ?, ?, ?, ?, ?)", parts)
