"""Read a share of some topics, and publish summaries of it exactly once, as `monitor worker` does."""

import time
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import Future, wait
from dataclasses import replace
from threading import Event
from typing import Any

from monitor.config.settings import KafkaSettings
from monitor.errors import MonitorError
from monitor.events.records import Records
from monitor.sources.kafka.background import in_background
from monitor.sources.kafka.failures import Failure
from monitor.sources.kafka.progress import CONNECTING
from monitor.sources.kafka.seat import JOINING, Seat, Term
from monitor.status import SourceStatus

_GRACE_SECONDS = 0.5
_COUNTERS = ("missed", "unreadable", "resets")


class GroupMember:
    """Between two calls of `publish` lies a period. Its summaries and its offsets are committed together, or neither.

    Only `publish` waits for the broker. Once `stop` is set, it waits for no more than half a second.
    """

    def __init__(self, settings: KafkaSettings, stop: Event | None = None) -> None:
        if settings.summary_topic is None:
            raise MonitorError("a worker needs `kafka.summary_topic`")
        self._seat = Seat(settings, settings.summary_topic)
        self._running = in_background(self._seat.run)
        self._stop = stop or Event()
        self._term: Term | None = None
        self._has_returned_records = False
        self._served_at = time.monotonic()
        self._failures_in_a_row: list[str] = []
        self._settled: dict[str, Counter[Any]] = {name: Counter() for name in _COUNTERS}
        self._shown: dict[str, Counter[Any]] = {name: Counter() for name in _COUNTERS}

    @property
    def spoiled(self) -> bool:
        """Whether this period's records will be read again. If so, `poll` returns nothing until `publish` is called."""
        return self._has_returned_records and self._term is not None and self._term.is_over

    def poll(self, timeout: float) -> Sequence[Records]:
        if self._running.done():
            self._running.result()
        if not self._has_returned_records and self._term is not self._seat.term:
            self._take_up(self._seat.term)
        if self._term is None or self._term.is_over:
            time.sleep(min(timeout, 0.05))
            return []
        records = self._term.fetcher.poll(timeout)
        progress = self._term.fetcher.progress
        if not progress.problem:
            self._seat.has_read, self._served_at = True, time.monotonic()
        self._has_returned_records |= bool(records)
        for name in _COUNTERS:
            # A loss that was not published is met again after a rewind. It is counted once, and no count falls.
            self._shown[name] |= self._settled[name] + getattr(progress, name)
        return records

    def publish(self, values: Sequence[bytes]) -> bool:
        """Commit the values with the offsets read. Call it with no values too: offsets also move past markers.

        After False, reading resumes from the committed offsets. If the answer to a commit was lost, those offsets
        show whether it took effect, so the period still counts exactly once.
        """
        term, self._has_returned_records = self._term, False
        if term is None:
            return False
        progress = term.fetcher.progress
        outcome = in_background(lambda: term.publish(values, progress))
        try:
            is_published = self._has_finished(outcome) and outcome.result()
        except Failure as failure:
            self._failures_in_a_row = [*self._failures_in_a_row[-1:], f"cannot publish summaries: {failure}"]
            self._seat.notices.warn("publish", f"{self._failures_in_a_row[-1]}; their events will be read again")
            return False
        if not is_published:
            term.is_over = True
        elif values or progress.status().behind_since is None:
            self._failures_in_a_row = []
        return is_published

    def status(self) -> SourceStatus:
        term = self._term
        if term is None or term.is_over or term.fetcher.progress.problem == CONNECTING:
            is_overdue = time.monotonic() - self._served_at > self._seat.rejoin_seconds
            problem = self._seat.problem or (JOINING if is_overdue else None)
            status = SourceStatus(connected=not problem, problem=problem, behind_since=0.0)
        else:
            status = term.fetcher.progress.status()
        # One failure is what losing a race with a rebalance looks like.
        if status.connected and len(self._failures_in_a_row) > 1:
            status = replace(status, connected=False, problem=self._failures_in_a_row[-1], behind_since=0.0)
        missed, unreadable, resets = (dict(self._shown[name]) for name in _COUNTERS)
        return replace(status, missed=missed, unreadable=unreadable, resets=resets)

    def close(self) -> None:
        """Leave the group. What was not published is read again by another member."""
        self._seat.stop.set()
        wait([self._running], 0.45)

    def _take_up(self, term: Term | None) -> None:
        if self._term:
            for name in _COUNTERS:
                self._settled[name] += getattr(self._term.published, name)
                # What another member will meet again must not hide this one's next loss. A reset has only its topic.
                kept = term.assignment.partitions if term else ()
                self._settled[name] |= Counter({at: count for at, count in self._shown[name].items() if at not in kept})
        self._term = term

    def _has_finished(self, outcome: Future[bool]) -> bool:
        while not self._stop.is_set():
            if wait([outcome], 0.05).done:
                return True
        return bool(wait([outcome], _GRACE_SECONDS).done)
