"""Joins labels to predictions by id, in whichever order they are read.

Which label a prediction gets depends only on their record times, so a replay joins the same pairs as a live run.
"""

import math
from bisect import bisect_left, insort
from collections import defaultdict
from dataclasses import dataclass, field, replace
from itertools import repeat

import numpy as np

from monitor.config.settings import seconds_in
from monitor.events.batch import Labels, Rejection
from monitor.state.pending import Entry, Pending, Prediction, key_of
from monitor.stats.arrays import Codes, Floats, Mask
from monitor.stats.coverage import DELAY_BUCKETS
from monitor.stats.events import NONE, Events
from monitor.status import JoinCounts
from monitor.tracking.ledger import Ledger
from monitor.tracking.model import MAX_CLOCK_LEAD, Model
from monitor.tracking.vocabulary import refusal

SWEEP_SIZE = 100_000
_MOST_LABELS = 8


@dataclass
class JoinState:
    counts: JoinCounts = field(default_factory=lambda: JoinCounts(delay_counts=[0] * (len(DELAY_BUCKETS) + 1)))
    newest: float = 0.0
    """The latest record time read."""


@dataclass(frozen=True)
class Joined:
    """What one model's windows have yet to take: new pairs, then corrections."""

    model: Model
    pairs: Events
    corrected: Events
    """As they were counted."""
    corrections: Codes


class Join:
    def __init__(self, ledger: Ledger, pending: Pending, state: JoinState | None = None) -> None:
        """Over files, which is when the ledger is not live, nothing expires and nothing waits."""
        self._ledger, self.pending, self.state = ledger, pending, state or JoinState()
        settings = ledger.settings.labels
        self._max_age = seconds_in(settings.max_age) if ledger.live else math.inf
        self._default = settings.default_label
        self._delay = seconds_in(settings.default_after) if settings.default_after and ledger.live else None
        self._pairs: dict[str, list[tuple[Prediction, int]]] = defaultdict(list)
        self._corrected: dict[str, dict[int, tuple[Prediction, int]]] = defaultdict(dict)
        self._delays: dict[str, list[tuple[int, float]]] = defaultdict(list)
        self._now = 0.0

    def counts(self) -> JoinCounts:
        return replace(self.state.counts, delay_counts=list(self.state.counts.delay_counts))

    def add_predictions(self, model: Model, events: Events, ids: list[str], times: Floats, now: float) -> Mask:
        """Which of them are new; the others are repeats. A label that an event carries serves as that id's label."""
        counts, name, classes = self.state.counts, model.name, model.state.classes.names
        fields = list(model.state.segments)
        segments = [
            np.array(each.names, dtype=object)[codes]
            for each, codes in zip(model.state.segments.values(), events.segments, strict=True)
        ]
        new = np.ones(len(events), dtype=bool)
        rows = zip(
            self.pending.edit(list(map(key_of, ids))),
            self._read_times(times, now),
            events.actual.tolist(),
            events.predicted.tolist(),
            zip(*(scores.tolist() for scores in events.scores.values()), strict=True) if events.scores else repeat(()),
            zip(*segments, strict=True) if segments else repeat(()),
            strict=False,
        )
        for row, (entry, time, actual, predicted, scores, values) in enumerate(rows):
            if entry.predictions and any(
                each.model == name and self._near(each.time, time) for each in entry.predictions
            ):
                new[row] = False
                counts.repeated_predictions += 1
            else:
                own = dict(zip(events.scores, scores, strict=True))
                entry.predictions.append(Prediction(name, time, predicted, own, dict(zip(fields, values, strict=True))))
                counts.pending += 1
            if actual != NONE:
                self._add_label(entry, time, classes[actual])
            self._settle(entry)
        return new

    def add_labels(self, labels: Labels, now: float) -> None:
        rows = np.flatnonzero(labels.sieve.kept & labels.actual.present())
        entries = self.pending.edit([key_of(labels.ids[row] or "") for row in rows.tolist()])
        names = [labels.actual.names[code] or "" for code in labels.actual.codes[rows].tolist()]
        for entry, time, label in zip(entries, self._read_times(labels.record_time[rows], now), names, strict=True):
            self._add_label(entry, time, label)
            self._settle(entry)

    def sweep(self, watermark: float, now: float) -> bool:
        """Release and expire what is due, given that every record up to `watermark` was read. True if more is due."""
        self._now, counts = now, self.state.counts
        entries = self.pending.edit_due(watermark, SWEEP_SIZE)
        for entry in entries:
            self._settle(entry, watermark)
            expired = [each for each in entry.predictions if each.time + self._max_age <= watermark]
            unlabelled = sum(each.counted_as is None for each in expired)
            counts.pending -= unlabelled
            counts.expired += unlabelled
            entry.predictions = [each for each in entry.predictions if each.time + self._max_age > watermark]
            if entry.labels and self._labels_expire(entry) <= watermark:
                counts.orphans += not entry.claimed
                counts.early_labels -= not entry.claimed
                entry.labels, entry.claimed = [], False
            self._schedule(entry)
        return len(entries) == SWEEP_SIZE

    def drain(self) -> list[Joined]:
        joined = []
        for name in sorted({*self._pairs, *self._corrected}):
            model, corrected = self._ledger.models[name], list(self._corrected[name].values())
            now_as = np.array([prediction.counted_as for prediction, _ in corrected], dtype=np.int32)
            joined.append(Joined(model, self._events(model, self._pairs[name]), self._events(model, corrected), now_as))
        for name, delays in self._delays.items():
            state, (predicted, seconds) = self._ledger.models[name].state, np.array(delays).T
            state.delays = state.delays.plus(predicted.astype(np.int32), seconds, self.state.newest)
        for waiting in (self._pairs, self._corrected, self._delays):
            waiting.clear()
        return joined

    def _read_times(self, times: Floats, now: float) -> list[float]:
        """A bad clock must not age the whole join. In a file, a missing time is before all others."""
        self._now = now
        sound = np.where(times > now + MAX_CLOCK_LEAD, now if self._ledger.live else 0.0, np.nan_to_num(times))
        self.state.newest = float(sound.max(initial=self.state.newest))
        return list(sound.tolist())

    def _near(self, time: float, other: float) -> bool:
        return abs(time - other) < self._max_age

    def _add_label(self, entry: Entry, time: float, label: str) -> None:
        counts = self.state.counts
        if not entry.labels:
            counts.early_labels += 1
        elif entry.labels[-1][1] == label:
            counts.repeated_labels += 1
        else:
            counts.corrected += 1
        insort(entry.labels, (time, label), key=lambda each: each[0])
        del entry.labels[1:-_MOST_LABELS]

    def _settle(self, entry: Entry, watermark: float = -math.inf) -> None:
        """Bring each prediction's place in the windows into line with the labels."""
        for prediction in entry.predictions:
            labels = entry.labels and [each for each in entry.labels if self._near(each[0], prediction.time)]
            if labels and not prediction.matched:
                self._match(entry, prediction, labels[0][0])
            label = labels[-1][1] if labels else self._default
            if label is None:
                continue
            if prediction.counted_as is not None:
                if labels:
                    self._correct(prediction, label)
            elif self._delay is None:
                self._release(prediction, label, max(prediction.time, labels[0][0]) if labels else prediction.time)
            elif prediction.time + self._delay <= watermark:
                self._release(prediction, label, prediction.time + self._delay)
        self._schedule(entry)

    def _labels_expire(self, entry: Entry) -> float:
        return max([entry.labels[-1][0], *(each.time for each in entry.predictions)]) + self._max_age

    def _schedule(self, entry: Entry) -> None:
        due = math.inf if entry.predictions or not entry.labels else self._labels_expire(entry)
        for each in entry.predictions:
            waits = self._delay is not None and each.counted_as is None
            due = min(due, each.time + (self._delay or 0 if waits else self._max_age))
        entry.due = due

    def _match(self, entry: Entry, prediction: Prediction, label_time: float) -> None:
        counts, delay = self.state.counts, max(label_time - prediction.time, 0.0)
        counts.matched += 1
        counts.early_labels -= not entry.claimed
        counts.delay_counts[bisect_left(DELAY_BUCKETS, delay)] += 1
        counts.delay_sum += delay
        prediction.matched = entry.claimed = True
        self._delays[prediction.model].append((prediction.predicted, delay))

    def _code(self, prediction: Prediction, label: str) -> int | None:
        code = self._ledger.models[prediction.model].state.classes.admit(label, 1)
        if code >= 0:
            return code
        reason, detail = refusal(code, label)
        self._ledger.rejections.add(
            [Rejection(reason, 1, f"a label for the model {prediction.model!r}", detail)], self._now
        )
        return None

    def _release(self, prediction: Prediction, label: str, time: float) -> None:
        code = self._code(prediction, label)
        if code is None and self._default is not None:
            code = self._code(prediction, self._default)
        if code is not None:
            prediction.counted_as, prediction.counted_at = code, time
            self.state.counts.pending -= 1
            self.state.counts.defaulted += not prediction.matched
            self._pairs[prediction.model].append((prediction, code))

    def _correct(self, prediction: Prediction, label: str) -> None:
        was, code = prediction.counted_as, self._code(prediction, label)
        if was is not None and code not in (None, was):
            self._corrected[prediction.model].setdefault(id(prediction), (prediction, was))
            prediction.counted_as = code

    def _events(self, model: Model, pairs: list[tuple[Prediction, int]]) -> Events:
        predictions = [prediction for prediction, _ in pairs]
        time = np.array([each.counted_at for each in predictions], dtype=np.float64)
        limit = self._ledger.segment_limit
        return Events(
            np.array([code for _, code in pairs], dtype=np.int32),
            np.array([each.predicted for each in predictions], dtype=np.int32),
            np.where(time == 0, np.nan, time),
            np.zeros(len(pairs), dtype=bool),
            {
                key: np.array([each.scores.get(key, np.nan) for each in predictions])
                for key in {key for each in predictions for key in each.scores}
            },
            [
                np.array(
                    [
                        values.admit(each.segments[name], limit) if name in each.segments else NONE
                        for each in predictions
                    ],
                    dtype=np.int32,
                )
                for name, values in model.state.segments.items()
            ],
        )
