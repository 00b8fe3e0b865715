"""The state file's tables, and how a file of an earlier format comes to have them."""

import sqlite3

from monitor.join.due_index import BLOCK_ROWS

FORMAT = 2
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


def upgrade(connection: sqlite3.Connection) -> None:
    """Each step is one transaction, so an interrupted upgrade leaves a whole file."""
    for version in range(connection.execute("PRAGMA user_version").fetchone()[0], FORMAT):
        with connection:
            connection.executescript(f"BEGIN; {_STEP_FROM[version]} PRAGMA user_version={version + 1};")
