"""A worker: folds its share of the topic into tallies, and publishes them with its offsets in one transaction."""

import math
import socket
import time
import uuid
from collections import Counter, defaultdict
from dataclasses import replace
from threading import Event

from monitor.config.settings import Settings
from monitor.engine import Engine
from monitor.service.feed import Feed
from monitor.service.publisher import Publisher
from monitor.snapshot import Snapshot
from monitor.sources.kafka.member import GroupMember
from monitor.stats.tally import Tally
from monitor.stats.windows import pane_of
from monitor.status import ServiceStatus
from monitor.tracking.ledger import Ledger
from monitor.tracking.model import Model
from monitor.tracking.scope import resolution_of, tallies_of
from monitor.workers import summary
from monitor.workers.summary import ModelSummary, Piece, Summary, terms_of

# A summary costs the monitor the same however many events it holds, so a busy worker sends them less often.
_PROMPT_SECONDS, _LONGEST_SECONDS = 2.0, 5.0
_BUSY_EVENTS = 100_000
_MOST_BINS = 4096


class Period:
    """The tallies of the records read since the last transaction."""

    def __init__(self, settings: Settings) -> None:
        # Limits on models and segment values are left to the monitor, which sees every worker's share.
        self.ledger = Ledger(settings, live=True, joins_labels=False, since=time.time())
        self.ledger.model_limit = self.ledger.segment_limit = math.inf
        self.engine = Engine(self.ledger)
        self._spans = list(settings.time_windows.values())
        self._pieces: dict[Model, dict[tuple[object, ...], list[Piece]]] = defaultdict(lambda: defaultdict(list))

    def fold(self, now: float) -> None:
        for model, events in self.engine.drain():
            events = model.without_future_times(events, now)
            self.ledger.events += len(events)
            for segment, rows in model.split(events):
                for when, tally in tallies_of(events[rows], segment, model.score_class, self._spans, now):
                    panes = (str(pane_of(when, seconds)) for seconds in self._spans)
                    self._pieces[model][segment, *panes].append(Piece(segment, when, tally))

    def close(self, worker: str, behind_since: float | None, now: float) -> list[bytes]:
        """The period's messages. What follows belongs to the next."""
        self.fold(now)
        ledger, rejections = self.ledger, self.ledger.rejections
        models = [
            ModelSummary(
                model.name,
                terms_of(ledger.settings, model.name),
                model.state.classes.names,
                model.state.thresholded,
                model.state.ranked,
                model.state.future,
                [_merged(pieces) for pieces in by_panes.values()],
            )
            for model, by_panes in self._pieces.items()
        ]
        messages = summary.encode(Summary(worker, behind_since, dict(rejections.counts), rejections.examples), models)
        self._pieces.clear()
        ledger.models.clear()
        rejections.counts.clear()
        ledger.events = 0
        return messages


def _merged(pieces: list[Piece]) -> Piece:
    segment, full = pieces[0].segment, resolution_of(pieces[0].segment)
    resolution = replace(full, bins=min(full.bins, _MOST_BINS))
    return Piece(segment, pieces[0].time, Tally.merge([piece.tally for piece in pieces], resolution))


class Worker:
    def __init__(self, settings: Settings, member: GroupMember) -> None:
        self._settings, self._member = settings, member
        self._period = Period(settings)
        self._feed = Feed(member, self._period.engine.take)
        self._name, self._started = uuid.uuid4().hex, time.time()
        self._events = 0
        self._rejected: Counter[str] = Counter()

    def run(self, listener: socket.socket, stop: Event) -> None:
        publisher, feed = Publisher(listener, self._snapshot()), self._feed
        published, has_news = time.monotonic(), False
        while not stop.is_set():
            publisher.beat()
            has_news |= feed.step()
            if self._period.engine.is_full:
                self._period.fold(time.time())
            is_prompt = has_news and self._period.ledger.events < _BUSY_EVENTS
            is_due = time.monotonic() - published >= (_PROMPT_SECONDS if is_prompt else _LONGEST_SECONDS)
            if (is_due or self._member.spoiled) and not feed.is_holding:
                self._publish()
                published, has_news = time.monotonic(), False
            if publisher.is_due(has_news=False, backlog=False):
                publisher.post(self._snapshot(), time.thread_time())

    def _publish(self) -> None:
        period, now = self._period, time.time()
        period.fold(now)
        events, rejected = period.ledger.events, period.ledger.rejections.counts.copy()
        # If this fails, the member rewinds, and the period's records are read again.
        if self._member.publish(period.close(self._name, self._member.status().behind_since, now)):
            self._events += events
            self._rejected += rejected

    def _snapshot(self) -> Snapshot:
        service = ServiceStatus(self._started, self._feed.status(), catching_up=False)
        examples = dict(self._period.ledger.rejections.examples)
        return Snapshot(
            self._settings, time.time(), self._started, self._events, dict(self._rejected), examples, [], None, service
        )
