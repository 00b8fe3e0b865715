"""The state file's tables, and how a file of an earlier format comes to have them."""

import sqlite3
from collections.abc import Iterable
from pathlib import Path

from monitor.state.pending2 import move_pending

FORMAT = 3
TABLES = ("parts", "pending", "pending_names", "pending_index")

_PENDING = """
CREATE TABLE pending (
    page INTEGER PRIMARY KEY, due REAL NOT NULL, prefix INTEGER NOT NULL,
    standing INTEGER NOT NULL, checksum INTEGER NOT NULL, data BLOB NOT NULL
);
CREATE INDEX pending_by_due ON pending (due, prefix);
CREATE TABLE pending_names (code INTEGER PRIMARY KEY, name BLOB NOT NULL);
CREATE TABLE pending_index (first_page INTEGER PRIMARY KEY, next_page INTEGER NOT NULL, checksum INTEGER NOT NULL);
"""

SCHEMA = f"""
CREATE TABLE parts (
    kind TEXT, model TEXT, field TEXT, segment TEXT, window TEXT, number INTEGER, data BLOB NOT NULL,
    UNIQUE (kind, model, field, segment, window, number)
);
{_PENDING}
"""

_FROM_FORMAT = {1: "DROP INDEX pending_by_due;", 2: "DROP TABLE pending_blocks;"}


def format_of(connection: sqlite3.Connection) -> int:
    return int(connection.execute("PRAGMA user_version").fetchone()[0])


def upgrade(connection: sqlite3.Connection, file: Path, parts: Iterable[tuple[object, ...]]) -> None:
    """`parts` are the file's own, in the present format. It is one transaction, so a failure changes nothing."""
    if (version := format_of(connection)) < FORMAT:
        with connection:
            connection.executescript(
                f"""BEGIN; {_FROM_FORMAT[version]} ALTER TABLE pending RENAME TO earlier_pending; {_PENDING}
                DELETE FROM parts; PRAGMA user_version={FORMAT};"""
            )
            connection.executemany("INSERT INTO parts VALUES (?, ?, ?, ?, ?, ?, ?)", parts)
            move_pending(connection, file)
            for table in ("earlier_pending", "pending_keys"):
                connection.execute(f"DROP TABLE {table}")
