"""The rows of a checkpoint."""

import sqlite3
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from monitor.codec import StoredValue, stored_as
from monitor.incidents.ranges import Range
from monitor.join.join import JoinState
from monitor.state.compatibility import CountingSettings
from monitor.tracking.model import Part


class Key(NamedTuple):
    kind: str
    model: str = ""
    field: str = ""
    segment: str = ""
    window: str = ""
    number: int = 0

    @staticmethod
    def of(model: str, part: Part) -> "Key":
        return Key(part.kind, model, *part[1:])

    @property
    def part(self) -> Part:
        return Part(self.kind, self.field, self.segment, self.window, self.number)


class Head(
    StoredValue,
    rename=stored_as("settings since events rejected cursor join run is_crowded parts ranges range_entity has_ids"),
    frozen=True,
):
    settings: CountingSettings
    since: float
    events: int
    rejected: dict[str, int]
    cursor: bytes
    join: JoinState | None
    run: int
    is_crowded: bool
    parts: int
    """How many other rows belong to this checkpoint."""
    ranges: tuple[Range, ...] = ()
    range_entity: list[str] | None = None
    """The `fields.entity` under which they were read; None if none were."""
    has_ids: bool = False
    """Examples and pending joins may hold events' ids."""


HEAD = Key("head")
WHERE_KEY = " AND ".join(f"{column} = ?" for column in Key._fields)


class StoredParts(Mapping[Key, bytes]):
    """Reads a row only when it is asked for."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        # Checksums cover the data. Its keys are stored twice, in the table and in the index, and these must agree.
        if connection.execute("PRAGMA integrity_check(parts)").fetchone() != ("ok",):
            raise ValueError("its structure is broken")
        self._connection = connection
        self._keys = [Key(*row) for row in connection.execute(f"SELECT {', '.join(Key._fields)} FROM parts")]

    def __getitem__(self, key: Key) -> bytes:
        row = self._connection.execute(f"SELECT data FROM parts WHERE {WHERE_KEY}", key).fetchone()
        if row is None:
            raise ValueError("a part is missing")
        return bytes(row[0])

    def __iter__(self) -> Iterator[Key]:
        return iter(self._keys)

    def __len__(self) -> int:
        return len(self._keys)
