"""The label join in its plainest form: one record at a time, on a dictionary, with classes by name."""

import math
from bisect import bisect_right
from collections import Counter, defaultdict
from dataclasses import dataclass, field


@dataclass
class Prediction:
    event: dict
    time: float
    counted_at: float
    label: str | None = None
    labelled_at: float = 0.0
    counted_as: str | None = None


@dataclass
class Entry:
    predictions: list = field(default_factory=list)
    labels: list = field(default_factory=list)
    claimed: bool = False
    due: float = 0.0
    stored_dues: set = field(default_factory=set)
    """A sweep looks at the entry at each of these too. That shows only once `max_age` has been lowered."""


class Oracle:
    def __init__(self, max_age, default=None, delay=None, classes=None):
        self.max_age, self.default, self.delay, self.classes = max_age, default, delay, classes
        self.entries, self.counts, self.delays, self.refused = defaultdict(Entry), Counter(), [], 0
        self.arrivals = []
        self.pairs = []
        """Every prediction that was released, in order. Its `counted_as` follows corrections."""

    def add(self, record, time):
        """A record without `predicted` is a label."""
        entry = self.entries[record["id"]]
        if "predicted" in record:
            self._add_prediction(entry, record, time)
        if "actual" in record:
            self._add_label(entry, time, str(record["actual"]))
        self._settle(entry)

    def save(self):
        for entry in self.entries.values():
            entry.stored_dues.add(entry.due)

    def sweep(self, watermark):
        self.save()
        for key, entry in list(self.entries.items()):
            if min(entry.stored_dues) > watermark:
                continue
            entry.stored_dues = {due for due in entry.stored_dues if due > watermark}
            self._settle(entry, watermark)
            expired = [each for each in entry.predictions if each.time + self.max_age <= watermark]
            unlabelled = sum(each.counted_as is None for each in expired)
            self.counts.update(pending=-unlabelled, expired=unlabelled)
            entry.predictions = [each for each in entry.predictions if each.time + self.max_age > watermark]
            if entry.labels and self._labels_expire(entry) <= watermark:
                self.counts.update(orphans=not entry.claimed, early_labels=-(not entry.claimed))
                entry.labels, entry.claimed = [], False
            self._schedule(entry)
            if not entry.predictions and not entry.labels:
                del self.entries[key]

    def _add_prediction(self, entry, event, time):
        own = (each for each in entry.predictions if each.event.get("model") == event.get("model"))
        if any(abs(each.time - time) < self.max_age for each in own):
            self.counts["repeated_predictions"] += 1
            return
        self.arrivals.append(event)
        entry.predictions.append(prediction := Prediction(event, time, time + (self.delay or 0)))
        self.counts["pending"] += 1
        for label_time, label in entry.labels:
            self._meet(entry, prediction, label_time, label)

    def _add_label(self, entry, time, label):
        labels = entry.labels
        if labels:
            place = bisect_right(labels, time, key=lambda each: each[0])
            is_repeat = any(other == label for _, other in labels[max(place - 1, 0) : place + 1])
            self.counts["repeated_labels" if is_repeat else "corrected"] += 1
            labels.insert(place, (time, label))
            if len(labels) > 9:
                names = [name for _, name in labels]
                del labels[next((at for at in range(1, len(names)) if names[at] in names[at + 1 :]), 1)]
        else:
            self.counts["early_labels"] += 1
            labels.append((time, label))
        for prediction in entry.predictions:
            self._meet(entry, prediction, time, label)

    def _meet(self, entry, prediction, time, label):
        delay = time - prediction.time
        if abs(delay) >= self.max_age:
            return
        self.counts["early_labels"] -= not entry.claimed
        entry.claimed = True
        if self.classes and label not in self.classes:
            self.refused += 1
            return
        if prediction.label is None:
            self.counts["matched"] += 1
            self.delays.append(max(delay, 0))
            if self.delay is None and prediction.counted_as is None:
                prediction.counted_at = max(time, prediction.time)
        elif time < prediction.labelled_at:
            return
        prediction.label, prediction.labelled_at = label, time

    def _settle(self, entry, watermark=-math.inf):
        for prediction in entry.predictions:
            if prediction.counted_as is not None:
                prediction.counted_as = prediction.label or prediction.counted_as
            elif (self.delay is None or self._due(prediction) <= watermark) and (prediction.label or self.default):
                prediction.counted_as = prediction.label or self.default
                self.counts.update(pending=-1, defaulted=prediction.label is None)
                self.pairs.append(prediction)
        self._schedule(entry)

    def _due(self, prediction):
        expiry = prediction.time + self.max_age
        waits = self.delay is not None and prediction.counted_as is None
        return min(prediction.counted_at, expiry) if waits else expiry

    def _labels_expire(self, entry):
        return max([entry.labels[-1][0], *(each.time for each in entry.predictions)]) + self.max_age

    def _schedule(self, entry):
        if entry.predictions:
            entry.due = min(map(self._due, entry.predictions))
        elif entry.labels:
            entry.due = self._labels_expire(entry)
