"""The one path that every command's events take: decode, admit, join, fold, review, snapshot."""

import math
from collections import defaultdict

import numpy as np

from monitor.alerting.review import Reviewer, Transition
from monitor.events.batch import Batch, Labels
from monitor.events.decoder import Decoder
from monitor.events.ranges import RangeReader
from monitor.events.records import Records, Rows
from monitor.incidents.ranges import MOST_RANGES
from monitor.join.join import Join
from monitor.join.pairs import Joined
from monitor.snapshot import Snapshot, Views
from monitor.stats.events import Events
from monitor.status import ServiceStatus
from monitor.tracking.ledger import Ledger

# Folding has a fixed cost for each model and segment, so events wait for company.
_VALUES_PER_FOLD = 450_000


class Engine:
    def __init__(self, decoder: Decoder, ledger: Ledger, join: Join | None) -> None:
        self.decoder, self.ledger, self.join = decoder, ledger, join
        self.ranges = RangeReader(ledger.settings) if ledger.conditions.ranges else None
        self._reviewer, self._views = Reviewer(ledger), Views(ledger)
        self._waiting: dict[str, list[Events]] = defaultdict(list)
        self._values_waiting = 0

    def take(self, chunk: Records | Rows, now: float) -> None:
        """Raises RegistryUnavailable before anything is counted, so the same chunk can be offered again."""
        kafka = self.ledger.settings.kafka
        if self.ranges and self.ledger.live and chunk.origin == kafka.incidents_topic:
            self.take_ranges(chunk, now)
        elif not (self.join and self.ledger.live and chunk.origin == kafka.labels_topic and isinstance(chunk, Records)):
            self._take_batch(self.decoder.events(chunk, self._arrival(now)), now)
        elif kafka.labels_topic not in kafka.topics:
            self.take_labels(chunk, now)
        else:
            batch, labels = self.decoder.events_and_labels(chunk, now)
            self._take_batch(batch, now)
            self._take_labels(labels, now)

    def take_labels(self, chunk: Records | Rows, now: float) -> None:
        self._take_labels(self.decoder.labels(chunk, self._arrival(now)), now)

    def take_ranges(self, chunk: Records | Rows, now: float) -> None:
        assert self.ranges is not None
        sieve, ranges = self.ranges.read(chunk, now)
        refused = [row for row, each in ranges.items() if not self.ledger.add_range(each)]
        sieve.reject(refused, "too_many_ranges", f"{MOST_RANGES:,} ranges have not ended: give their `end`")
        self.ledger.rejections.add(sieve.rejections, now)

    @property
    def is_full(self) -> bool:
        return self._values_waiting + (self.join.bulk if self.join else 0) >= _VALUES_PER_FOLD

    def fold(self, now: float) -> None:
        """Counts all that was taken."""
        ledger, waiting = self.ledger, self._waiting
        self._waiting, self._values_waiting = defaultdict(list), 0
        joined = self._drain(self.join, now) if self.join else {}
        for name, each in joined.items():
            waiting[name] += each.arrivals + each.counted.events()
        for name, parts in waiting.items():
            self._fold(name, parts, now)
        for name, each in joined.items():
            for retraction in each.counted.retractions():
                ledger.retract(ledger.models[name], retraction)

    def _drain(self, join: Join, now: float) -> dict[str, Joined]:
        ledger, (joined, rejections, swept_to) = self.ledger, join.drain()
        ledger.rejections.add(rejections, now)
        ledger.note_whether_labels_match(join.labels_match_nothing)
        for name, each in joined.items():
            matched, delays = np.array(each.matched, dtype=np.int32), np.array(each.delays)
            ledger.note_matches(ledger.models[name], each.repeats, matched, delays, join.state.newest, now)
        if ledger.conditions.default_after:  # How a pair is judged depends on the labels that have come by now.
            for name, each in joined.items():
                self._fold(name, each.arrivals, now)
                each.arrivals = []
                ledger.answer(ledger.models[name], each.answers.events(), each.answers.retractions(), now)
            if swept_to is not None:
                ledger.note_read_up_to(swept_to, now)
        return joined

    def _fold(self, name: str, parts: list[Events], now: float) -> None:
        if parts and len(events := Events.concatenate(parts)):
            self.ledger.fold(self.ledger.models[name], events, now)

    def review(
        self, now: float, catching_up: bool = False, area_seconds: float = math.inf, read_up_to: float | None = None
    ) -> list[Transition]:
        """Decides the alerts, and returns those that began or ended.

        Under a backlog, `read_up_to` is the slowest partition's time. Later events wait, to be judged in time order.
        """
        if not catching_up:
            self.ledger.expire_entities(now)
        self.ledger.rejections.mark(self.ledger.events, now)
        return self._reviewer.review(now, catching_up, area_seconds, math.inf if read_up_to is None else read_up_to)

    def snapshot(self, now: float, service: ServiceStatus | None = None) -> Snapshot:
        """The counts as they were last folded, and the alerts as they were last reviewed."""
        ledger = self.ledger
        return Snapshot(
            ledger.settings,
            ledger.end(now),
            ledger.since,
            ledger.events,
            dict(ledger.rejections.counts),
            dict(ledger.rejections.examples),
            self._views.of(self._reviewer.standings, now),
            self.join.counts() if self.join else None,
            service,
            ledger.rejections.lately(ledger.events),
        )

    def _arrival(self, now: float) -> float:
        return now if self.ledger.live else np.nan

    def _take_batch(self, batch: Batch, now: float) -> None:
        for model, events in self.ledger.admit(batch, now):
            waiting = self._waiting[model.name]
            if self.join:
                self.join.add_predictions(model.name, model.state.classes.names, events, now)
            else:
                waiting.append(events)
            self._values_waiting += events.bulk
        self.ledger.rejections.add([*batch.sieve.rejections, *batch.sieve.losses()], now)

    def _take_labels(self, labels: Labels, now: float) -> None:
        assert self.join is not None
        # A label is small, but its prediction may have a score for every class.
        classes = max((len(model.state.classes.names) for model in self.ledger.models.values()), default=0)
        step = _VALUES_PER_FOLD // (2 + classes)
        for start in range(0, len(labels.ids), step):
            if start and self.is_full:
                self.fold(now)
            self.join.add_labels(labels, slice(start, start + step), now)
        self._values_waiting += 2 * len(labels.ids)
        self.ledger.rejections.add(labels.sieve.rejections, now)
