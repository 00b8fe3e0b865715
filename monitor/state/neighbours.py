"""The other default state folders, and what each has counted."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

import msgspec

from monitor import codec
from monitor.config.settings import listed
from monitor.state.compatibility import CountingSettings
from monitor.state.database import FILE_NAME
from monitor.state.parts import HEAD, WHERE_KEY


class Neighbour(NamedTuple):
    path: Path
    topics: list[str]
    """Those of its events, or of its workers' summaries."""
    cursor: bytes | None


class _HeadOfAnyFormat(msgspec.Struct):
    events: int
    cursor: bytes
    settings: CountingSettings | None = None
    meaning: CountingSettings | None = None


def neighbours_of(folder: Path) -> Iterator[Neighbour]:
    """Those that hold counts, the last written first."""
    for file in sorted(folder.parent.glob(f"*/{FILE_NAME}"), key=_last_written, reverse=True):
        try:
            with closing(sqlite3.connect(f"{file.resolve().as_uri()}?mode=ro", uri=True)) as connection:
                row = connection.execute(f"SELECT data FROM parts WHERE {WHERE_KEY}", HEAD).fetchone()
            head = row and codec.decode(row[0], _HeadOfAnyFormat)
        except (sqlite3.Error, ValueError, TypeError):  # Another monitor's damage must not stop this one.
            yield Neighbour(file.parent, [file.parent.name.rpartition("-")[0]], None)
            continue
        if head and head.events and (settings := head.settings or head.meaning):
            topics = settings.fixed.get("kafka.summary_topic") or settings.fixed["kafka.topic"]
            yield Neighbour(file.parent, listed(topics), head.cursor)


def _last_written(file: Path) -> float:
    times = [0.0]
    for each in (file, file.with_name(f"{FILE_NAME}-wal")):
        with suppress(OSError):
            if (status := each.stat()).st_size:  # Reading leaves an empty log behind.
                times.append(status.st_mtime)
    return max(times)
