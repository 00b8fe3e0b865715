"""The monitor's loop: read, fold, review, publish, checkpoint. Any failure in it ends the process."""

import socket
import time
from threading import Event
from typing import Protocol

from monitor.engine import Engine
from monitor.events.records import Records, Rows
from monitor.outputs.pulse import Pulse
from monitor.service.alert_log import log_transitions
from monitor.service.feed import POLL_SECONDS, Feed
from monitor.service.pace import Backlog, Pace
from monitor.service.publisher import Publisher
from monitor.service.saver import Saver
from monitor.snapshot import Snapshot
from monitor.sources.source import Source
from monitor.status import ServiceStatus, SourceStatus

_AREA_SECONDS = 0.25


class Summaries(Protocol):
    """Takes the engine's place in reading, where the records are workers' summaries."""

    def take(self, records: Records | Rows, now: float) -> None: ...

    def fold(self, now: float) -> None: ...

    def workers(self, now: float) -> int: ...

    def with_workers(self, status: SourceStatus, now: float) -> SourceStatus: ...


class Loop:
    def __init__(
        self, engine: Engine, source: Source, saver: Saver | None = None, summaries: Summaries | None = None
    ) -> None:
        self._engine, self._saver, self._summaries, self._pulse = engine, saver, summaries, Pulse()
        self._feed = Feed(source, (summaries or engine).take, engine.decoder, self._pulse)
        self._started = time.time()
        # New records may hold months of events, and a range looks missed until its entity's partition is read.
        self._backlog, self._pace = Backlog(self._started if engine.ranges else 0.0), Pace()

    def run(self, listener: socket.socket, stop: Event) -> None:
        publisher, saver, feed = Publisher(listener, self._review(), self._pulse), self._saver, self._feed
        has_news = False
        with self._pulse.running():
            while not stop.is_set():
                has_news |= self._read(stop)
                if self._engine.is_full:
                    self._fold()
                due = saver if saver and saver.is_due and not feed.is_holding else None
                if self._pace.is_due(feed.status() if has_news else None):
                    self._publish(publisher, due)
                    has_news = False
                elif due and not self._pace.is_tight:
                    self._save(due)
            if saver and not feed.is_holding:
                saver.finish()
                self._fold()
                saver.begin(time.time())
                saver.finish()

    def _read(self, stop: Event) -> bool:
        """Whether anything was taken."""
        saver = self._saver
        if saver and saver.must_pause and not self._feed.is_holding:
            self._pulse.works()
            if not saver.finish(POLL_SECONDS):
                stop.wait(POLL_SECONDS)
            return False
        if saver:
            saver.finish(0)
        return self._feed.step()

    def _publish(self, publisher: Publisher, due: Saver | None) -> None:
        """A checkpoint that is due shares the fold, and takes its time from the gauges."""
        with self._pulse.hurrying():
            self._pace.begin()
            if due:
                self._save(due)
            else:
                self._fold()
            publisher.collect_garbage()
            with self._pace.working():
                publisher.post(self._review(), self._pace.seconds_to_render)

    def _save(self, saver: Saver) -> None:
        saver.age_joins(self._feed.status(), time.time())
        self._fold()
        saver.begin(time.time())

    def _fold(self) -> None:
        (self._summaries or self._engine).fold(time.time())

    def _review(self) -> Snapshot:
        now, saver, summaries = time.time(), self._saver, self._summaries
        source = summaries.with_workers(self._feed.status(), now) if summaries else self._feed.status()
        service = ServiceStatus(
            self._started,
            source,
            self._backlog.hides_present(source, now),
            saver.last if saver else None,
            saver.problem if saver else None,
            summaries.workers(now) if summaries else None,
        )
        log_transitions(self._engine.review(now, service.catching_up, _AREA_SECONDS, source.behind_since))
        return self._engine.snapshot(now, service)
