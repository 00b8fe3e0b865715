"""Stores the ledger, the pending joins and the offsets in one transaction, and brings them back."""

import logging
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from typing import NamedTuple

from monitor import codec
from monitor.alerting.objectives import judge_key
from monitor.errors import MonitorError
from monitor.join.join import Join, JoinState
from monitor.join.key_index import logged_changes
from monitor.state.compatibility import CountingSettings, conflicts
from monitor.state.database import StateFolder
from monitor.stats.events import Events
from monitor.stats.judge import AreaJudge, RateJudge
from monitor.stats.tally import Tally
from monitor.tracking.ledger import Ledger
from monitor.tracking.model import ModelState
from monitor.tracking.scope import WHOLE, Segment

log = logging.getLogger(__name__)


class Key(NamedTuple):
    kind: str
    model: str = ""
    field: str = ""
    segment: str = ""
    window: str = ""
    number: int = 0


@dataclass(frozen=True)
class Head:
    meaning: CountingSettings
    since: float
    events: int
    rejected: dict[str, int]
    cursor: bytes
    join: JoinState | None
    parts: int
    """How many other rows belong to this checkpoint."""


@dataclass(frozen=True)
class Judges:
    rates: dict[str, RateJudge]
    areas: dict[str, AreaJudge]


_HEAD = Key("head")
_WHERE = " AND ".join(f"{column} = ?" for column in Key._fields)


class Checkpoints:
    """Opening restores whatever is stored into `ledger`, or refuses and leaves the file as it was."""

    def __init__(self, folder: StateFolder, ledger: Ledger) -> None:
        self._ledger = ledger
        self._written: dict[Key, object] = {}
        self.cursor: bytes | None = None
        self.join_state: JoinState | None = None
        if folder.file.exists():
            try:
                with closing(folder.open_to_read()) as connection:
                    self._restore(folder, connection)
            except (sqlite3.Error, ValueError, TypeError, KeyError) as error:
                raise folder.unreadable(error) from None
        self.connection = folder.open_to_write(emptied=self.cursor is None)

    def save(self, cursor: bytes, join: Join | None) -> None:
        """On sqlite3.Error the last checkpoint stands, and the next try writes all that is owed."""
        ledger = self._ledger
        parts = dict(self._parts())
        meaning = CountingSettings.of(ledger.settings, list(ledger.models))
        rejected = dict(ledger.rejections.counts)
        head = Head(meaning, ledger.since, ledger.events, rejected, cursor, join.state if join else None, len(parts))
        parts[_HEAD] = codec.encode(head)
        changed = [
            key
            for key, part in parts.items()
            if (part != self._written.get(key) if isinstance(part, bytes) else part is not self._written.get(key))
        ]
        with self.connection:
            self.connection.executemany(f"DELETE FROM parts WHERE {_WHERE}", self._written.keys() - parts.keys())
            self.connection.executemany(
                "INSERT OR REPLACE INTO parts VALUES (?, ?, ?, ?, ?, ?, ?)",
                ((*key, part if isinstance(part := parts[key], bytes) else codec.encode(part)) for key in changed),
            )
            joins_written = join.pending.write() if join else None
        self._written = parts
        if join and joins_written:
            join.pending.mark_written(joins_written)

    def _parts(self) -> Iterator[tuple[Key, object]]:
        """Tallies and chunks never change, so identity tells whether they were written. The rest comes encoded."""
        for name, model in self._ledger.models.items():
            yield Key("model", name), codec.encode(model.state)
            for segment, scope in model.scopes.items():
                yield Key("total", name, *segment), scope.total
                if scope.rate_judges or scope.area_judges:
                    yield Key("judges", name, *segment), codec.encode(Judges(scope.rate_judges, scope.area_judges))
                for time_window in scope.time_windows.values():
                    for number, pane in time_window.panes.items():
                        yield Key("pane", name, *segment, f"{time_window.seconds}s", number), pane
                for count_window in scope.count_windows.values():
                    for number, chunk in count_window.chunks.items():
                        yield Key("chunk", name, *segment, str(count_window.size), number), chunk

    def _restore(self, folder: StateFolder, connection: sqlite3.Connection) -> None:
        ledger = self._ledger
        # Checksums cover the data. Its keys are stored twice, in the table and in the index, and these must agree.
        if connection.execute("PRAGMA integrity_check(parts)").fetchone() != ("ok",):
            raise ValueError("its structure is broken")
        keys = [Key(*row) for row in connection.execute(f"SELECT {', '.join(Key._fields)} FROM parts")]
        if not keys:
            return

        def read(key: Key) -> bytes:
            row = connection.execute(f"SELECT data FROM parts WHERE {_WHERE}", key).fetchone()
            if row is None:
                raise ValueError("a part is missing")
            return bytes(row[0])

        head = codec.decode(read(_HEAD), Head)
        if head.parts != len(keys) - 1:
            raise ValueError("parts are missing")
        if not head.events:
            return  # Nothing was counted, so the topics are read again: the settings may since have been mended.
        # Read only to find damage now, while the file is still untouched.
        connection.execute("SELECT min(row), max(row) FROM pending").fetchone()
        logged_changes(connection)
        self._written = dict.fromkeys(keys)
        for key in keys:
            if key.kind == "model":
                ledger.add_model(key.model, codec.decode(read(key), ModelState))
        # What a judge has seen is about one positive class, and one direction of its scores.
        present = CountingSettings.of(ledger.settings, list(ledger.models)).models
        wanted = (
            key
            for key in keys
            if key.kind not in ("head", "model")
            and (key.kind != "judges" or head.meaning.models[key.model] == present[key.model])
        )
        unwanted = {what for key in wanted if (what := self._place(key, read(key)))}
        stored = [model for name, model in ledger.models.items() if name in head.meaning.models]
        if reasons := list(conflicts(head.meaning, ledger.settings, stored)):
            raise MonitorError(
                f"The counts in {folder.path} were made under other settings: {reasons[0]}. "
                "Restore that setting, or start with --reset to move them aside and count afresh."
            )
        if unwanted:
            copy = folder.copy_aside(connection)
            log.warning(
                "No longer configured: %s. The state as it was is kept in %s.", ", ".join(sorted(unwanted)), copy
            )
        ledger.since, ledger.events = head.since, head.events
        ledger.rejections.counts.update(head.rejected)
        self.cursor, self.join_state = head.cursor, head.join
        log.info("Resuming from %s, with %s events counted.", folder.path, f"{head.events:,}")

    def _place(self, key: Key, data: bytes) -> str | None:
        """Put a part where it belongs, or name the window or segment that the settings no longer have."""
        segment, model = Segment(key.field, key.segment), self._ledger.models[key.model]
        if segment != WHOLE and segment.field not in self._ledger.settings.segments:
            return f"the segments by {segment.field!r}"
        scope = model.scope(segment)
        if key.kind == "total":
            self._written[key] = scope.total = codec.decode(data, Tally)
        elif key.kind == "judges":
            judges, wanted = codec.decode(data, Judges), set(map(judge_key, model.settings.objectives or []))
            scope.rate_judges = {name: judge for name, judge in judges.rates.items() if name in wanted}
            scope.area_judges = {name: judge for name, judge in judges.areas.items() if name in wanted}
        elif key.kind == "pane":
            homes = [each.panes for each in scope.time_windows.values() if f"{each.seconds}s" == key.window]
            self._written[key] = pane = codec.decode(data, Tally)
            for panes in homes:
                panes[key.number] = pane
            return None if homes else f"the {key.window} window"
        else:
            shelves = [each.chunks for each in scope.count_windows.values() if str(each.size) == key.window]
            self._written[key] = chunk = codec.decode(data, Events)
            for chunks in shelves:
                chunks[key.number] = chunk
            return None if shelves else f"the window of {key.window} events"
        return None
