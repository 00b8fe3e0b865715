"""Stores the ledger, the pending joins and the offsets in one transaction, and brings them back."""

import logging
import sqlite3
from collections import defaultdict
from collections.abc import Callable, Mapping
from contextlib import closing
from weakref import ReferenceType, ref

from monitor import codec
from monitor.alerting.judges import Judges
from monitor.codec import StoredValue
from monitor.config.settings import listed, overlap
from monitor.errors import MonitorError
from monitor.join.join import Join, JoinState
from monitor.state.compatibility import CountingSettings, conflicts
from monitor.state.database import StateFolder
from monitor.state.format2 import upgraded_parts
from monitor.state.parts import HEAD, WHERE_KEY, Head, Key, StoredParts
from monitor.state.renaming import with_classes_renamed
from monitor.state.schema import FORMAT, format_of
from monitor.tracking.ledger import Ledger
from monitor.tracking.model import Model, ModelState, Part

log = logging.getLogger(__name__)

Parts = dict[Part, StoredValue | bytes]
Written = dict[Part, ReferenceType[StoredValue] | bytes]


class Checkpoints:
    """Opening restores whatever is stored into `ledger`, or refuses and leaves the file as it was."""

    def __init__(self, folder: StateFolder, ledger: Ledger, now: float) -> None:
        self._ledger = ledger
        self._written: dict[str, Written] = {}
        self._written_at: dict[str, tuple[int, int]] = {}
        self._head = b""
        self.cursor: bytes | None = None
        self.has_ranges = False
        """If not, the incidents topic must be read from its start, whatever the cursor says."""
        self.join_state: JoinState | None = None
        self.has_unwanted_ids = False
        """`examples.ids` was turned off, and no checkpoint has been written since."""
        upgraded: Mapping[Key, bytes] = {}
        if folder.file.exists():
            try:
                with closing(folder.open_to_read()) as connection:
                    parts: Mapping[Key, bytes] = StoredParts(connection)
                    if parts and format_of(connection) < FORMAT:
                        parts = upgraded = upgraded_parts(parts)
                    if parts:
                        self._restore(folder, connection, parts, now)
            except (sqlite3.Error, ValueError, TypeError, KeyError) as error:
                raise folder.unreadable(error) from None
        rows = ((*key, data) for key, data in upgraded.items())
        self.connection = folder.open_to_write(emptied=self.cursor is None, parts=rows)
        if ledger.settings.examples.keeps_ids or self.has_unwanted_ids:
            self.connection.execute("PRAGMA secure_delete=ON")  # Or ids would linger in the file's free space.

    def capture(self, cursor: bytes, join: Join | None) -> Callable[[], None]:
        """Returns the step that writes the state as it is now. The ledger may go on meanwhile, but not the join.

        If that raises sqlite3.Error, the last checkpoint stands, and the next writes all that is owed.
        """
        ledger = self._ledger
        changed = {
            name: _parts_of(model)
            for name, model in ledger.models.items()
            if self._written_at.get(name) != (model.writes, model.reviews)
        }
        head = codec.encode(
            Head(
                CountingSettings.of(ledger.settings, ledger.models.values()),
                ledger.since,
                ledger.events,
                dict(ledger.rejections.counts),
                cursor,
                join.state if join else None,
                ledger.conditions.run,
                ledger.conditions.is_crowded,
                sum(len(changed.get(name) or self._written[name]) for name in ledger.models),
                tuple(ledger.conditions.ranges.by_key.values() if ledger.conditions.ranges else ()),
                listed(ledger.settings.fields.entity or "entity") if ledger.conditions.ranges else None,
                ledger.settings.examples.keeps_ids,
            )
        )
        revisions = {name: (ledger.models[name].writes, ledger.models[name].reviews) for name in changed}

        def write() -> None:
            with self.connection:
                for name, parts in changed.items():
                    self._write(name, parts, self._written.get(name, {}))
                self._write("", {HEAD.part: head}, {HEAD.part: self._head})
                joins_written = join.pending.write() if join else None
            self._written |= {name: _as_written(parts) for name, parts in changed.items()}
            self._written_at |= revisions
            self._head = head
            if join and joins_written:
                join.pending.mark_written(joins_written)
            if self.has_unwanted_ids:
                self.connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
                self.has_unwanted_ids = False

        return write

    def _write(self, model: str, parts: Parts, written: Written) -> None:
        gone = (Key.of(model, part) for part in written.keys() - parts.keys())
        self.connection.executemany(f"DELETE FROM parts WHERE {WHERE_KEY}", gone)
        self.connection.executemany(
            "INSERT OR REPLACE INTO parts VALUES (?, ?, ?, ?, ?, ?, ?)",
            (
                (*Key.of(model, part), value if isinstance(value, bytes) else codec.encode(value))
                for part, value in parts.items()
                if not _is_same(value, written.get(part))
            ),
        )

    def _restore(
        self, folder: StateFolder, connection: sqlite3.Connection, parts: Mapping[Key, bytes], now: float
    ) -> None:
        ledger, head = self._ledger, codec.decode(parts[HEAD], Head)
        if head.parts != len(parts) - 1:
            raise ValueError("parts are missing")
        if not head.events:
            return  # Nothing was counted, so the topics are read again: the settings may since have been mended.
        ledger.since, ledger.events, ledger.conditions.run = head.since, head.events, head.run + 1
        ledger.rejections.restore(head.rejected, head.events)
        if head.join:
            ledger.conditions.read_until = head.join.newest
        if ledger.conditions.ranges and overlap(head.range_entity, listed(ledger.settings.fields.entity or "entity")):
            self.has_ranges = True
            ledger.conditions.ranges.by_key = {each.key: each for each in head.ranges}
        keys = defaultdict(list)
        for key in (each for each in parts if each != HEAD):
            keys[key.model].append(key)
        unwanted: set[str] = set()
        for name, own in keys.items():
            unwanted |= self._restore_model(name, {key.part: parts[key] for key in own}, head.settings)
        if reasons := list(conflicts(head.settings, ledger.settings, [ledger.models[name] for name in keys])):
            raise MonitorError(
                f"The counts in {folder.path} were made under other settings: {reasons[0]}. "
                "Restore that setting, or start with --reset to move them aside and count afresh."
            )
        losses = [f"No longer configured: {', '.join(sorted(unwanted))}."] if unwanted else []
        ledger.limit_memory(now)
        if ledger.conditions.is_crowded and not head.is_crowded:
            losses.append("There are so many segments that each now keeps less detail.")
        if losses:
            log.warning("%s The state as it was is kept in %s.", " ".join(losses), folder.copy_aside(connection))
        self.cursor, self.join_state = head.cursor, head.join
        self.has_unwanted_ids = head.has_ids and not ledger.settings.examples.keeps_ids
        log.info("Resuming from %s, with %s events counted.", folder.path, f"{head.events:,}")

    def _restore_model(self, name: str, parts: dict[Part, bytes], settings: CountingSettings) -> set[str]:
        """Names the windows and segments that the settings no longer have."""
        model = self._ledger.add_model(name, codec.decode(parts[Part("model")], ModelState))
        is_alike = settings.terms_of(model) == CountingSettings.of(self._ledger.settings, [model]).models[name]
        present = with_classes_renamed(parts, model.state.classes.renamed)
        unwanted: set[str] = set()
        for kind, accumulator in model.accumulators.items():
            own = {each: present[each] for each in present if each.kind in kind.kinds}
            unwanted.update(
                accumulator.restore(own, is_alike) if isinstance(accumulator, Judges) else accumulator.restore(own)
            )
        held = _parts_of(model)
        self._written[name] = _as_written(
            {part: kept if isinstance(kept := held.get(part), StoredValue) else data for part, data in parts.items()}
        )
        return unwanted


def _parts_of(model: Model) -> Parts:
    parts: Parts = {Part("model"): codec.encode(model.state)}
    for accumulator in model.accumulators.values():
        parts.update(accumulator.encode())
    return parts


def _as_written(parts: Parts) -> Written:
    """It must not keep a pane in memory that the ledger has replaced."""
    return {part: value if isinstance(value, bytes) else ref(value) for part, value in parts.items()}


def _is_same(value: StoredValue | bytes, written: ReferenceType[StoredValue] | bytes | None) -> bool:
    """A value never changes, so its identity tells."""
    return written() is value if isinstance(written, ReferenceType) else written == value
