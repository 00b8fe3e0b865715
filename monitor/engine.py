"""The one path that every command's events take: decode, admit, join, fold."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from monitor.events.batch import Batch, Labels
from monitor.events.decoder import Decoder
from monitor.events.records import Records, Rows
from monitor.join.join import Join
from monitor.stats.events import NONE, Events
from monitor.tracking.ledger import Ledger
from monitor.tracking.model import Model

# Folding has a fixed cost for each segment, so events wait for company; but a small fold stays in the cache.
_VALUES_PER_SCOPE, _LEAST_PER_FOLD, _MOST_PER_FOLD = 8000, 120_000, 450_000


class Engine:
    def __init__(self, ledger: Ledger, join: Join | None = None) -> None:
        self.ledger, self.join = ledger, join
        self.decoder = Decoder(ledger.settings, joins_labels=join is not None)
        self._waiting: dict[Model, list[Events]] = defaultdict(list)
        self._values_waiting = 0

    def take(self, chunk: Records | Rows, now: float) -> None:
        """Raises RegistryUnavailable before anything is counted, so the same chunk can be offered again."""
        kafka = self.ledger.settings.kafka
        if not (self.join and self.ledger.live and chunk.origin == kafka.labels_topic and isinstance(chunk, Records)):
            self._take_batch(self.decoder.events(chunk, self._arrival(now)), now)
        elif kafka.labels_topic != kafka.topic:
            self.take_labels(chunk, now)
        else:
            batch, labels = self.decoder.events_and_labels(chunk, now)
            self._take_batch(batch, now)
            self._take_labels(labels, now)

    def take_labels(self, chunk: Records | Rows, now: float) -> None:
        self._take_labels(self.decoder.labels(chunk, self._arrival(now)), now)

    @property
    def is_full(self) -> bool:
        scopes = sum(1 + len(each.names) for model in self._waiting for each in model.state.segments.values())
        return self._values_waiting >= min(_LEAST_PER_FOLD + _VALUES_PER_SCOPE * scopes, _MOST_PER_FOLD)

    def fold(self, now: float) -> None:
        """Count all that was taken."""
        joined = self.join.drain() if self.join else []
        for each in joined:
            for pairs in each.pairs:
                self._waiting[each.model].append(pairs)
        for model, events in self.drain():
            self.ledger.fold(model, events, now)
        for each in joined:
            for was, actual, spans in each.corrections:
                each.model.relabel(was, actual, spans, self.ledger.end(now))

    def drain(self) -> list[tuple[Model, Events]]:
        waiting, self._waiting, self._values_waiting = self._waiting, defaultdict(list), 0
        return [(model, events) for model, parts in waiting.items() if len(events := Events.concatenate(parts))]

    def _arrival(self, now: float) -> float:
        return now if self.ledger.live else np.nan

    def _take_batch(self, batch: Batch, now: float) -> None:
        for model, events, rows in self.ledger.admit(batch, now):
            if self.join:
                ids = [batch.ids[row] or "" for row in rows.tolist()]
                times = (batch.record_time if self.ledger.live else batch.time)[rows]
                new = self.join.add_predictions(model, events, ids, times, now)
                # A prediction counts toward flag rate and score distribution now; the join brings it back labelled.
                events = replace(events, actual=np.full(len(events), NONE, dtype=np.int32)).where(new)
            self._waiting[model].append(events)
            self._values_waiting += len(events) * (1 + len(events.scores))
        self.ledger.rejections.add(batch.sieve.rejections, now)

    def _take_labels(self, labels: Labels, now: float) -> None:
        assert self.join is not None
        self.join.add_labels(labels, now)
        self._values_waiting += 2 * len(labels.ids)
        self.ledger.rejections.add(labels.sieve.rejections, now)
