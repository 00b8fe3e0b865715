"""Posts snapshots for the server, as often as their cost allows."""

import gc
import logging
import socket
import time
from dataclasses import replace

from monitor.outputs.prometheus import exposition
from monitor.outputs.report import describe
from monitor.outputs.server import Board, serve
from monitor.snapshot import Snapshot
from monitor.status import SourceStatus

log = logging.getLogger(__name__)

_BUSY_SECONDS, _IDLE_SECONDS = 0.4, 1.0
_REST_PER_SECOND_OF_WORK, _REST_UNDER_BACKLOG = 4, 10
_SECONDS_BETWEEN_COLLECTIONS = 10
_BACKLOG = 20_000
_BEHIND_SECONDS = 60
_BEHIND_PATIENCE = 5


class Publisher:
    """The ingestion thread renders /metrics itself: a scrape then costs nothing, and cannot starve or be starved."""

    def __init__(self, listener: socket.socket, origin: Snapshot) -> None:
        # Only its counters are wanted, and its windows would stay in memory for good.
        self._origin = replace(origin, models=[replace(model, results=[]) for model in origin.models])
        self._said: set[tuple[object, ...]] = set()
        self._posted = self._collected = time.monotonic()
        self._cost = 0.0
        self.board = Board(origin, exposition(origin, origin))
        serve(listener, self.board)

    def beat(self) -> None:
        self.board.heartbeat = time.monotonic()

    def is_due(self, has_news: bool, backlog: bool) -> bool:
        least = _BUSY_SECONDS if has_news and not backlog else _IDLE_SECONDS
        rest = self._cost * (_REST_UNDER_BACKLOG if backlog else _REST_PER_SECOND_OF_WORK)
        return time.monotonic() - self._posted >= max(least, rest)

    def post(self, snapshot: Snapshot, began: float) -> None:
        """`began` is the thread's processor time when work on the snapshot began."""
        self.board.exposition, self.board.snapshot = exposition(snapshot, self._origin), snapshot
        self._announce(snapshot)
        self._posted, self._cost = time.monotonic(), time.thread_time() - began
        # The command line makes automatic collection rare, and a few objects in a cycle may hold a whole batch.
        if self._posted - self._collected >= _SECONDS_BETWEEN_COLLECTIONS:
            self._collected = self._posted
            gc.collect()

    def _announce(self, snapshot: Snapshot) -> None:
        """Log each notice, breach and change once, as it begins."""
        news: dict[tuple[object, ...], str] = {}
        for model in snapshot.models:
            name = model.name
            news |= {(name, kind): words for kind, words in model.diagnosis.notices.items()}
            for verdict in model.verdicts:
                key = name, verdict.segment, verdict.class_, verdict.objective.metric
                if verdict.state in ("breached", "unevaluable"):
                    news[*key, verdict.state] = describe(verdict)
                elif (*key, "breached") in self._said:
                    log.info("Model %s: the breach of the %s objective is over.", name, verdict.objective.metric)
            for change in model.alarms:
                of_class = f" of class {change.class_}" if change.class_ else ""
                words = f"{change.metric}{of_class} changed from {change.before:.3g} to {change.after:.3g}."
                news[name, change.class_, change.metric, change.event] = words
        for subject, words in news.items():
            if subject not in self._said:
                log.warning("Model %s: %s", subject[0], words)
        self._said = set(news)


def has_backlog(status: SourceStatus) -> bool:
    return sum(status.lag.values()) > _BACKLOG


class Backlog:
    """Whether unread records still hide the present. They do at first, and a blip does not bring that back."""

    def __init__(self) -> None:
        self._last_current = -float("inf")

    def hides_present(self, status: SourceStatus, now: float) -> bool:
        if status.behind_since is None or now - status.behind_since < _BEHIND_SECONDS:
            self._last_current = time.monotonic()
        return time.monotonic() - self._last_current > _BEHIND_PATIENCE
