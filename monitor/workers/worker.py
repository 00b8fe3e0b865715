"""A worker: folds its share of the topics into tallies, and publishes them with its offsets in one transaction."""

import socket
import time
import uuid
from collections import Counter
from threading import Event

from monitor.config.settings import Settings
from monitor.outputs.pulse import Pulse
from monitor.service.feed import Feed
from monitor.service.publisher import Publisher
from monitor.snapshot import Snapshot
from monitor.sources.kafka.member import GroupMember
from monitor.status import ServiceStatus
from monitor.workers.period import Period

# A summary costs the monitor the same however many events it holds, so a busy worker sends them less often.
_PROMPT_SECONDS, _LONGEST_SECONDS = 2.0, 5.0
_BUSY_EVENTS = 100_000
_SECONDS_BETWEEN_POSTS = 1.0


class Worker:
    def __init__(self, settings: Settings, member: GroupMember) -> None:
        self._settings, self._member = settings, member
        self._name, self._started = uuid.uuid4().hex, time.time()
        self._period, self._pulse = Period(settings, self._started), Pulse()
        self._feed = Feed(member, self._period.engine.take, self._period.engine.decoder, self._pulse)
        self._events = 0
        self._rejected: Counter[str] = Counter()

    def run(self, listener: socket.socket, stop: Event) -> None:
        publisher, feed, engine = Publisher(listener, self._snapshot(), self._pulse), self._feed, self._period.engine
        published = posted = time.monotonic()
        has_news = False
        while not stop.is_set():
            has_news |= feed.step()
            if engine.is_full:
                engine.fold(time.time())
            is_prompt = has_news and self._period.events < _BUSY_EVENTS
            is_due = time.monotonic() - published >= (_PROMPT_SECONDS if is_prompt else _LONGEST_SECONDS)
            if (is_due or self._member.spoiled) and not feed.is_holding:
                self._publish()
                published, has_news = time.monotonic(), False
            if time.monotonic() - posted >= _SECONDS_BETWEEN_POSTS:
                publisher.collect_garbage()
                publisher.post(self._snapshot())
                posted = time.monotonic()

    def _publish(self) -> None:
        period = self._period
        period.engine.fold(time.time())
        events, rejected = period.events, period.rejected
        messages = period.close(self._name, self._member.status().behind_since)
        self._pulse.waits()
        # If this fails, the member rewinds, and the period's records are read again.
        if self._member.publish(messages):
            self._events += events
            self._rejected += rejected

    def _snapshot(self) -> Snapshot:
        service = ServiceStatus(self._started, self._feed.status(), catching_up=False)
        examples = dict(self._period.engine.ledger.rejections.examples)
        return Snapshot(
            self._settings, time.time(), self._started, self._events, dict(self._rejected), examples, [], None, service
        )
