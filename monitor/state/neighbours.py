"""The first topic names the default state folder, so a changed list of topics could leave its counts behind."""

import sqlite3
from contextlib import closing, suppress
from pathlib import Path

from monitor import codec
from monitor.config.settings import Settings, listed
from monitor.errors import MonitorError
from monitor.state.database import FILE_NAME, folder_for
from monitor.state.parts import HEAD, WHERE_KEY, Head
from monitor.state.schema import FORMAT, format_of


def refuse_to_strand_counts(settings: Settings) -> None:
    """Raises if the default folder is new, while another of this cluster has counted one of the topics."""
    folder, kafka = folder_for(settings), settings.kafka
    if settings.state_dir or kafka.summary_topic or (folder / FILE_NAME).exists():
        return
    for file in sorted(folder.parent.glob(f"*-{folder.name.rpartition('-')[2]}/{FILE_NAME}")):
        if shared := [topic for topic in _topics_counted_in(file) if topic in kafka.topics]:
            raise MonitorError(
                f"The counts of {shared[0]} are in {file.parent}, but the first topic names the state folder, and is "
                f"now {kafka.topics[0]}. To keep them, pass --state-dir {file.parent}. To count afresh, start once "
                "with --reset, which leaves them as they are."
            )


def _topics_counted_in(file: Path) -> list[str]:
    with (
        suppress(sqlite3.Error, ValueError, TypeError),  # Another monitor's damage must not stop this one.
        closing(sqlite3.connect(f"{file.resolve().as_uri()}?mode=ro", uri=True)) as connection,
    ):
        if format_of(connection) == FORMAT:
            row = connection.execute(f"SELECT data FROM parts WHERE {WHERE_KEY}", HEAD).fetchone()
            if not (row and (head := codec.decode(row[0], Head)).events) or head.settings.fixed["kafka.summary_topic"]:
                return []
            return listed(head.settings.fixed["kafka.topic"])
    return [file.parent.name.rpartition("-")[0]]
