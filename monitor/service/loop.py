"""The monitor's ingestion loop. It is the only writer, and any failure in it ends the process."""

import socket
import time
from threading import Event

from monitor.engine import Engine
from monitor.service.feed import POLL_SECONDS, Feed
from monitor.service.publisher import Backlog, Publisher, has_backlog
from monitor.service.saver import Saver
from monitor.snapshot import Snapshot, snapshot_of
from monitor.sources.source import Source
from monitor.status import ServiceStatus, SourceStatus
from monitor.workers.merger import Merger

_SECONDS_BETWEEN_AREA_REVIEWS = 5


class Monitor:
    def __init__(
        self, engine: Engine, source: Source, saver: Saver | None = None, merger: Merger | None = None
    ) -> None:
        self._engine, self._saver, self._merger = engine, saver, merger
        self._feed = Feed(source, merger.take if merger else engine.take)
        self._backlog = Backlog()
        self._started = time.time()
        self._areas_reviewed = 0.0

    def run(self, listener: socket.socket, stop: Event) -> None:
        publisher, saver, feed = Publisher(listener, self._snapshot()), self._saver, self._feed
        has_news = False
        while not stop.is_set():
            publisher.beat()
            took = False
            if saver and saver.must_pause and not feed.is_holding:
                stop.wait(POLL_SECONDS)
            else:
                took = feed.step()
            has_news |= took
            if self._engine.is_full:
                self._fold()
            if saver and saver.is_due and not feed.is_holding:
                saver.age_joins(feed.status(), time.time())
                self._fold()
                saver.save(time.time())
            if publisher.is_due(has_news, backlog=took and has_backlog(feed.status())):
                self._fold()
                began = time.thread_time()
                publisher.post(self._snapshot(), began)
                has_news = False
        if saver and not feed.is_holding:
            self._fold()
            saver.save(time.time())

    def _fold(self) -> None:
        (self._merger or self._engine).fold(time.time())

    def _status(self, now: float) -> SourceStatus:
        status = self._feed.status()
        return self._merger.with_workers(status, now) if self._merger else status

    def _snapshot(self) -> Snapshot:
        now, saver, join = time.time(), self._saver, self._engine.join
        source = self._status(now)
        service = ServiceStatus(
            self._started,
            source,
            self._backlog.hides_present(source, now),
            saver.last if saver else None,
            saver.problem if saver else None,
            self._merger.workers(now) if self._merger else None,
        )
        review_areas = not service.catching_up and abs(now - self._areas_reviewed) >= _SECONDS_BETWEEN_AREA_REVIEWS
        if review_areas:
            self._areas_reviewed = now
        return snapshot_of(self._engine.ledger, now, join.counts() if join else None, service, review_areas)
