"""`Monitor`: the live engine inside the user's process. It has no thread: its callers do the work that is due."""

import math
from collections import deque
from collections.abc import Mapping
from dataclasses import replace
from itertools import groupby
from threading import Lock
from time import time
from typing import TYPE_CHECKING, Any, Unpack

import msgspec

from monitor.api.keywords import Keywords, settings_for, unexpected
from monitor.api.report import Report
from monitor.config.settings import listed
from monitor.evaluation import check_columns, named_fields
from monitor.events.positions import Positions
from monitor.events.records import Rows
from monitor.snapshot import Snapshot
from monitor.sources.frames import Frame, plain
from monitor.status import ServiceStatus, SourceStatus
from monitor.tracking.rejections import Rejections
from monitor.wiring import engine_for

if TYPE_CHECKING:
    from prometheus_client.registry import Collector

    from monitor.outputs.prometheus.collector import SnapshotCollector

_MOST_WAITING = 5_000
_AREA_SECONDS = 0.05


class Monitor:
    """Counts events as they come, and judges objectives as `monitor run` does. Any thread may call it.

    Keywords are those of `evaluate`, but `threshold` only derives the predictions that are missing.
    """

    def __init__(self, **keywords: Unpack[Keywords]) -> None:
        settings, now = settings_for("Monitor", keywords), time()
        self._engine = engine_for(settings, now)
        self._engine.ledger.rejections = Rejections(logs=False)
        self._status = ServiceStatus(now, SourceStatus(), catching_up=False)
        self._origin = self._engine.snapshot(now, self._status)
        self._named = named_fields(settings, unused=set() if settings.examples.keeps_ids else {"id"})
        keys, fields = self._engine.decoder.keys, msgspec.structs.asdict(settings.fields)
        roles = {role: listed(field)[0] for role, field in fields.items() if isinstance(field, str | list)}
        self._keys = {role: key for role, key in roles.items() if key in keys} | {key: key for key in keys}
        self._waiting = deque[tuple[float, dict[str, Any]]]()
        self._due = math.floor(now) + 1
        self._lock = Lock()
        """For the engine, and all that follows."""
        self._updates = 0
        self._unfolded: float | None = None
        """When the latest events came that were taken, but not yet counted."""
        self._collector: SnapshotCollector | None = None

    def update(self, event: Mapping[str, Any] | None = None, /, **fields: Any) -> None:
        """Counts one event: `update(actual=1, predicted=0, score=0.31)`. A mapping may hold other keys too."""
        keys, event = self._keys, event._asdict() if hasattr(event, "_asdict") else event  # type: ignore[union-attr]
        own = {} if event is None else {key: plain(event[key]) for key in self._engine.decoder.keys if key in event}
        for name, value in fields.items():
            if name not in keys:
                raise unexpected("update", name, list(keys))
            own[keys[name]] = plain(value)
        self._waiting.append((now := time(), own))
        is_full = len(self._waiting) >= _MOST_WAITING
        # A scrape does not hold the caller up, unless memory would grow.
        if (is_full or not self._due - 1 <= now < self._due) and self._lock.acquire(blocking=is_full):
            try:
                self._due = math.floor(now) + 1
                self._take_waiting()
            finally:
                self._lock.release()

    def update_many(self, frame: object) -> None:
        """Counts the rows of a pandas, Polars or Arrow table, or of a dict of arrays."""
        table, keys = Frame("the frame", frame), self._engine.decoder.keys
        check_columns(table.name, table.columns, table.found(keys), self._named)
        with self._lock:
            self._take_waiting()
            now = time()
            for rows in table.read(keys):
                self._take(rows, now)

    def report(self) -> Report:
        """The figures and objectives as they stand now."""
        snapshot = replace(self._snapshot(), export_notices=self._collector.notices if self._collector else {})
        with self._lock:
            return Report(snapshot, self._engine.decoder.advice, "a live monitor")

    def collector(self) -> "Collector":
        """The gauges of `monitor run`, for a registry of prometheus_client."""
        from monitor.outputs.prometheus.collector import SnapshotCollector

        with self._lock:
            self._collector = self._collector or SnapshotCollector(self._origin, self._snapshot)
            return self._collector

    def _snapshot(self) -> Snapshot:
        with self._lock:
            self._take_waiting()
            self._fold_until(now := time())
            self._engine.fold(now)
            self._unfolded = None
            self._engine.review(now)
            return self._engine.snapshot(now, self._status)

    def _take_waiting(self) -> None:
        """Each second's events at that second, however long they have waited."""
        waiting = [self._waiting.popleft() for _ in range(len(self._waiting))]
        for _, group in groupby(waiting, key=lambda each: math.floor(each[0])):
            times, events = zip(*group, strict=True)
            keys = {key for event in events for key in event} or self._engine.decoder.keys[:1]
            columns = {key: [event.get(key) for event in events] for key in keys}
            position = Positions.of("update", range(self._updates + 1, self._updates + 1 + len(events)))
            self._updates += len(events)
            self._take(Rows("update", columns, position), times[-1])

    def _take(self, rows: Rows, arrival: float) -> None:
        self._fold_until(arrival)
        self._engine.take(rows, arrival)
        self._unfolded = arrival
        if self._engine.is_full:
            self._engine.fold(arrival)

    def _fold_until(self, now: float) -> None:
        """Counts and reviews the events of an earlier second, as the service would have done then."""
        if (then := self._unfolded) is not None and math.floor(then) != math.floor(now):
            self._unfolded = None
            self._engine.fold(then)
            self._engine.review(then, area_seconds=_AREA_SECONDS)
