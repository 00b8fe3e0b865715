"""Joins labels to predictions by id, in whichever order they are read.

Which label a prediction gets depends only on their record times, so a replay joins the same pairs as a live run.
"""

import math
from bisect import bisect_right
from collections import defaultdict
from typing import Protocol

import numpy as np
from msgspec import field, structs

from monitor.codec import Stored, stored_as
from monitor.config.settings import JoinSettings, seconds_in
from monitor.events.batch import Labels, Rejection
from monitor.join.entry import Entry, Prediction, key_of
from monitor.join.pairs import Joined, carried
from monitor.join.pending import Pending
from monitor.stats.arrays import Floats
from monitor.stats.coverage import DELAY_BUCKETS
from monitor.stats.events import NONE, Events
from monitor.stats.time_window import MAX_CLOCK_LEAD
from monitor.status import JoinCounts
from monitor.text import without_zero_decimals
from monitor.tracking.vocabulary import refusal

SWEEP_SIZE = 100_000
_MOST_LABELS = 9
# A topic may begin with a few labels for predictions older than any that are read.
_STRAY_LABELS = 10


class AdmitLabel(Protocol):
    def __call__(self, model: str, label: str, is_default: bool = False) -> int:
        """A label's class code in a model; below 0 if the model cannot take it."""


class JoinState(Stored, rename=stored_as("counts newest quiet")):
    counts: JoinCounts = field(default_factory=lambda: JoinCounts(delay_counts=[0] * (len(DELAY_BUCKETS) + 1)))
    newest: float = 0.0
    """The latest record time read."""
    quiet: float = 0.0
    """For how many seconds since `newest` was read there has been nothing to read."""


class Join:
    """It writes no counts: `drain` returns arrivals, pairs and retractions for the ledger."""

    def __init__(
        self, settings: JoinSettings, live: bool, admit: AdmitLabel, run: int, pending: Pending, state: JoinState | None
    ) -> None:
        """Over files, which are not live, nothing expires and nothing waits."""
        self._live, self._admit, self._run, self.pending, self.state = live, admit, run, pending, state or JoinState()
        self._max_age = seconds_in(settings.max_age) if live else math.inf
        self._default = settings.default_label
        self._delay = seconds_in(settings.default_after) if settings.default_after and live else None
        self._joined: dict[str, Joined] = defaultdict(Joined)
        self._rejections: list[Rejection] = []

    def counts(self) -> JoinCounts:
        return structs.replace(self.state.counts)

    @property
    def labels_match_nothing(self) -> bool:
        """Live, a match is not overdue until a prediction has taken the default label."""
        counts = self.state.counts
        strays = 0 if counts.matched else counts.early_labels + counts.orphans
        return bool(strays >= _STRAY_LABELS and counts.defaulted if self._live else strays)

    def add_predictions(self, model: str, classes: list[str], events: Events, now: float) -> None:
        """A label that an event carries serves as that id's label."""
        counts, joined = self.state.counts, self._joined[model]
        new = np.ones(len(events), dtype=bool)
        keys = self._keys(events.arrays["id"].tolist())
        times = self._read_times(events.record_time if self._live else events.time, now)
        rows = zip(
            self.pending.edit(keys),
            keys,
            times,
            events.actual.tolist(),
            events.predicted.tolist(),
            carried(events),
            strict=False,
        )
        for row, (entry, key, time, actual, predicted, (scores, segments, others)) in enumerate(rows):
            if entry.predictions and any(
                each.model == model and abs(each.time - time) < self._max_age for each in entry.predictions
            ):
                new[row] = False
                counts.repeated_predictions += 1
                joined.repeats += 1
            else:
                prediction = Prediction(model, time, predicted, scores, segments, time + (self._delay or 0))
                prediction.others = others
                entry.predictions.append(prediction)
                counts.pending += 1
                for label_time, label in entry.labels:
                    self._meet(entry, prediction, label_time, label)
            if actual != NONE:
                self._add_label(entry, time, classes[actual])
            self._settle(entry, key)
        # A prediction counts toward flag rate and score distribution now, and comes back when it is labelled.
        unlabelled = np.full(len(events), NONE, dtype=np.int32)
        joined.arrivals.append(events.replaced(id=None, actual=unlabelled, predicted_at=np.array(times)).where(new))

    def add_labels(self, labels: Labels, now: float) -> None:
        rows = np.flatnonzero(labels.sieve.kept & labels.actual.present())
        keys = self._keys([labels.ids[row] or "" for row in rows.tolist()])
        names = [labels.actual.names[code] or "" for code in labels.actual.codes[rows].tolist()]
        times = self._read_times(labels.record_time[rows], now)
        for entry, key, time, label in zip(self.pending.edit(keys), keys, times, names, strict=True):
            self._add_label(entry, time, label)
            self._settle(entry, key)

    def sweep(self, watermark: float) -> bool:
        """Release and expire what is due, given that every record up to `watermark` was read. True if more is due."""
        counts = self.state.counts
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

    def drain(self) -> tuple[dict[str, Joined], list[Rejection]]:
        """What was made since the last call: for each model, and the labels that a model could not take."""
        joined, rejections, counts = self._joined, self._rejections, self.state.counts
        self._joined, self._rejections = defaultdict(Joined), []
        delays = np.array([delay for each in joined.values() for delay in each.delays])
        counts.matched += len(delays)
        in_buckets = np.bincount(np.searchsorted(DELAY_BUCKETS, delays), minlength=len(counts.delay_counts))
        counts.delay_counts = (counts.delay_counts + in_buckets).tolist()
        counts.delay_sum += float(delays.sum())
        return joined, rejections

    def _keys(self, ids: list[str]) -> list[bytes]:
        """pandas saves whole numbers as 7.0 in a column that has a gap."""
        return list(map(key_of, ids if self._live else map(without_zero_decimals, ids)))

    def _read_times(self, times: Floats, now: float) -> list[float]:
        """A bad clock must not age the whole join. In a file, a missing time is before all others."""
        sound = np.where(times > now + MAX_CLOCK_LEAD, now if self._live else 0.0, np.nan_to_num(times))
        self.state.newest = min(self.state.newest, now + MAX_CLOCK_LEAD)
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
        code = self._admit(prediction.model, label)
        if code < 0:
            reason, detail = refusal(code, label)
            whose = f"a label for the model {prediction.model!r}"
            self._rejections.append(Rejection(reason, 1, whose, detail))
            return
        if prediction.label == NONE:
            joined = self._joined[prediction.model]
            joined.matched.append(prediction.predicted)
            joined.delays.append(delay if delay > 0 else 0.0)
            if self._delay is None and prediction.counted_as == NONE:
                prediction.counted_at = time if delay > 0 else prediction.time
        elif time < prediction.labelled_at:
            return
        prediction.label, prediction.labelled_at = code, time

    def _settle(self, entry: Entry, key: bytes, watermark: float = -math.inf) -> None:
        """Bring each prediction's place in the windows into line with its label."""
        for prediction in entry.predictions:
            if prediction.counted_as != NONE:
                if prediction.label not in (NONE, prediction.counted_as):
                    self._joined[prediction.model].correct(key, prediction)
            elif self._delay is None or self._due(prediction) <= watermark:
                self._release(prediction)
        self._schedule(entry)

    def _release(self, prediction: Prediction) -> None:
        code, counts = prediction.label, self.state.counts
        if code == NONE:
            if self._default is None:
                return
            code = self._admit(prediction.model, self._default, is_default=True)
            counts.defaulted += 1
        counts.pending -= 1
        self._joined[prediction.model].release(prediction, code, self._run)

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
