"""Joins labels to predictions by id, in whichever order they are read.

Which label a prediction gets depends only on their record times, so a replay joins the same pairs as a live run.
"""

import math
from bisect import bisect_right
from collections import defaultdict
from dataclasses import dataclass, field, replace
from itertools import repeat

import numpy as np

from monitor.config.settings import seconds_in
from monitor.events.batch import Labels, Rejection
from monitor.join.entry import Entry, Prediction, key_of
from monitor.join.pairs import Joined, Layout, Pairs
from monitor.join.pending import Pending
from monitor.stats.arrays import Codes, Floats, Mask
from monitor.stats.coverage import DELAY_BUCKETS
from monitor.stats.events import NONE, Events
from monitor.status import JoinCounts
from monitor.text import without_zero_decimals
from monitor.tracking.ledger import Ledger
from monitor.tracking.model import MAX_CLOCK_LEAD, Model
from monitor.tracking.vocabulary import refusal

SWEEP_SIZE = 100_000
_MOST_LABELS = 9
# A topic may begin with a few labels for predictions older than any that are read.
_STRAY_LABELS = 10


@dataclass
class JoinState:
    counts: JoinCounts = field(default_factory=lambda: JoinCounts(delay_counts=[0] * (len(DELAY_BUCKETS) + 1)))
    newest: float = 0.0
    """The latest record time read."""
    layout: Layout = field(default_factory=Layout)
    quiet: float = 0.0
    """For how many seconds since `newest` was read there has been nothing to read."""


class Join:
    def __init__(self, ledger: Ledger, pending: Pending, state: JoinState | None = None) -> None:
        """Over files, which is when the ledger is not live, nothing expires and nothing waits."""
        self._ledger, self.pending, self.state = ledger, pending, state or JoinState()
        settings = ledger.settings.labels
        self._max_age = seconds_in(settings.max_age) if ledger.live else math.inf
        self._default = settings.default_label
        self._delay = seconds_in(settings.default_after) if settings.default_after and ledger.live else None
        self._pairs = Pairs(ledger, self.state.layout)
        self._delays: dict[str, tuple[list[int], list[float]]] = defaultdict(lambda: ([], []))
        """For each model, the predicted class and the delay of each match since the last drain."""
        self._now = 0.0

    def counts(self) -> JoinCounts:
        return replace(self.state.counts)

    def add_predictions(self, model: Model, events: Events, ids: list[str], times: Floats, now: float) -> Mask:
        """Which of them are new; the others are repeats. A label that an event carries serves as that id's label."""
        counts, name, classes = self.state.counts, model.name, model.state.classes.names
        fields, scored = list(model.state.segments), list(events.scores)
        segments = [
            np.array(each.names, dtype=object)[codes]
            for each, codes in zip(model.state.segments.values(), events.segments, strict=True)
        ]
        new = np.ones(len(events), dtype=bool)
        keys = self._keys(ids)
        rows = zip(
            self.pending.edit(keys),
            keys,
            self._read_times(times, now),
            events.actual.tolist(),
            events.predicted.tolist(),
            zip(*(scores.tolist() for scores in events.scores.values()), strict=True) if events.scores else repeat(()),
            zip(*segments, strict=True) if segments else repeat(()),
            strict=False,
        )
        for row, (entry, key, time, actual, predicted, scores, values) in enumerate(rows):
            if entry.predictions and any(
                each.model == name and abs(each.time - time) < self._max_age for each in entry.predictions
            ):
                new[row] = False
                counts.repeated_predictions += 1
                model.state.repeats += 1
            else:
                own = {scored[0]: scores[0]} if len(scored) == 1 else dict(zip(scored, scores, strict=True))
                places = dict(zip(fields, values, strict=True)) if fields else {}
                prediction = Prediction(name, time, predicted, own, places, time + (self._delay or 0))
                entry.predictions.append(prediction)
                counts.pending += 1
                for label_time, label in entry.labels:
                    self._meet(entry, prediction, label_time, label)
            if actual != NONE:
                self._add_label(entry, time, classes[actual])
            self._settle(entry, key)
        return new

    def add_labels(self, labels: Labels, now: float) -> None:
        rows = np.flatnonzero(labels.sieve.kept & labels.actual.present())
        keys = self._keys([labels.ids[row] or "" for row in rows.tolist()])
        names = [labels.actual.names[code] or "" for code in labels.actual.codes[rows].tolist()]
        times = self._read_times(labels.record_time[rows], now)
        for entry, key, time, label in zip(self.pending.edit(keys), keys, times, names, strict=True):
            self._add_label(entry, time, label)
            self._settle(entry, key)

    def sweep(self, watermark: float, now: float) -> bool:
        """Release and expire what is due, given that every record up to `watermark` was read. True if more is due."""
        self._now, counts = now, self.state.counts
        keys, more_is_due = self.pending.take_due(watermark, SWEEP_SIZE)
        for entry, key in zip(self.pending.edit(keys), keys, strict=True):
            self._settle(entry, key, watermark)
            expired = [each for each in entry.predictions if each.time + self._max_age <= watermark]
            unlabelled = sum(each.counted_as == NONE for each in expired)
            counts.pending -= unlabelled
            counts.expired += unlabelled
            entry.predictions = [each for each in entry.predictions if each.time + self._max_age > watermark]
            if entry.labels and self._labels_expire(entry) <= watermark:
                counts.orphans += not entry.claimed
                counts.early_labels -= not entry.claimed
                entry.labels, entry.claimed = [], False
            self._schedule(entry)
        return more_is_due

    def drain(self) -> list[Joined]:
        for name, (predicted, delays) in self._delays.items():
            self._count_matches(self._ledger.models[name], np.array(predicted, dtype=np.int32), np.maximum(delays, 0))
        self._delays.clear()
        match_nothing = self._labels_match_nothing()
        for model in self._ledger.models.values():
            model.state.labels_match_nothing = match_nothing
        return self._pairs.drain()

    def _labels_match_nothing(self) -> bool:
        """Live, a match is not overdue until a prediction has taken the default label."""
        counts = self.state.counts
        strays = 0 if counts.matched else counts.early_labels + counts.orphans
        return bool(strays >= _STRAY_LABELS and counts.defaulted if self._ledger.live else strays)

    def _keys(self, ids: list[str]) -> list[bytes]:
        """pandas saves whole numbers as 7.0 in a column that has a gap."""
        return list(map(key_of, ids if self._ledger.live else map(without_zero_decimals, ids)))

    def _read_times(self, times: Floats, now: float) -> list[float]:
        """A bad clock must not age the whole join. In a file, a missing time is before all others."""
        self._now = now
        sound = np.where(times > now + MAX_CLOCK_LEAD, now if self._ledger.live else 0.0, np.nan_to_num(times))
        if (newest := float(sound.max(initial=0))) > self.state.newest:
            self.state.newest, self.state.quiet = newest, 0.0
        return list(sound.tolist())

    def _add_label(self, entry: Entry, time: float, label: str) -> None:
        counts, labels = self.state.counts, entry.labels
        if labels:
            place = bisect_right(labels, time, key=lambda each: each[0])
            is_repeat = any(other == label for _, other in labels[max(place - 1, 0) : place + 1])
            counts.repeated_labels += is_repeat
            counts.corrected += not is_repeat
            labels.insert(place, (time, label))
            if len(labels) > _MOST_LABELS:
                del labels[_least_needed([name for _, name in labels])]
        else:
            counts.early_labels += 1
            labels.append((time, label))
        for prediction in entry.predictions:
            self._meet(entry, prediction, time, label)

    def _meet(self, entry: Entry, prediction: Prediction, time: float, label: str) -> None:
        """A label meets each prediction of its id once, when the second of the two is read. The newest label wins."""
        delay = time - prediction.time
        if abs(delay) >= self._max_age:
            return
        self.state.counts.early_labels -= not entry.claimed
        entry.claimed = True
        code = self._ledger.models[prediction.model].state.classes.admit(label, 1)
        if code < 0:
            reason, detail = refusal(code, label)
            whose = f"a label for the model {prediction.model!r}"
            self._ledger.rejections.add([Rejection(reason, 1, whose, detail)], self._now)
            return
        if prediction.label == NONE:
            predicted, delays = self._delays[prediction.model]
            predicted.append(prediction.predicted)
            delays.append(delay)
            if self._delay is None and prediction.counted_as == NONE:
                prediction.counted_at = time if delay > 0 else prediction.time
        elif time < prediction.labelled_at:
            return
        prediction.label, prediction.labelled_at = code, time

    def _count_matches(self, model: Model, predicted: Codes, delays: Floats) -> None:
        counts = self.state.counts
        counts.matched += len(delays)
        in_buckets = np.bincount(np.searchsorted(DELAY_BUCKETS, delays), minlength=len(counts.delay_counts))
        counts.delay_counts = (counts.delay_counts + in_buckets).tolist()
        counts.delay_sum += float(delays.sum())
        model.state.delays = model.state.delays.plus(predicted, delays, self.state.newest)

    def _settle(self, entry: Entry, key: bytes, watermark: float = -math.inf) -> None:
        """Bring each prediction's place in the windows into line with its label."""
        for prediction in entry.predictions:
            if prediction.counted_as != NONE:
                if prediction.label not in (NONE, prediction.counted_as):
                    self._pairs.correct(key, prediction)
            elif self._delay is None or self._due(prediction) <= watermark:
                self._release(prediction)
        self._schedule(entry)

    def _release(self, prediction: Prediction) -> None:
        code, counts = prediction.label, self.state.counts
        if code == NONE:
            if self._default is None:
                return
            classes = self._ledger.models[prediction.model].state.classes
            if (code := classes.admit(self._default, 1)) < 0:
                code = classes.ensure(self._default)  # Junk labels have filled the limit on classes.
            counts.defaulted += 1
        counts.pending -= 1
        self._pairs.release(prediction, code)

    def _due(self, prediction: Prediction) -> float:
        """A prediction keeps the delay under which it was read, so that a new `default_after` splits no cohort."""
        expiry = prediction.time + self._max_age
        waits = self._delay is not None and prediction.counted_as == NONE
        return min(prediction.counted_at, expiry) if waits else expiry

    def _labels_expire(self, entry: Entry) -> float:
        return max([entry.labels[-1][0], *(each.time for each in entry.predictions)]) + self._max_age

    def _schedule(self, entry: Entry) -> None:
        if len(entry.predictions) == 1:
            entry.due = self._due(entry.predictions[0])
        elif entry.predictions:
            entry.due = min(map(self._due, entry.predictions))
        elif entry.labels:
            entry.due = self._labels_expire(entry)


def _least_needed(labels: list[str]) -> int:
    """The oldest one that is repeated later, or else the oldest. The very first stays, since it dates the pair."""
    return next((place for place in range(1, len(labels)) if labels[place] in labels[place + 1 :]), 1)
