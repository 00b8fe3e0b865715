"""Outcomes over a whole stream, in a bounded number of consecutive stretches."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from msgspec import field

from monitor.codec import StoredValue, stored_as
from monitor.stats.arrays import Amounts, Floats
from monitor.stats.confusion import Confusion
from monitor.stats.events import NONE, Events

_STRETCHES = 128


@dataclass(frozen=True)
class Timeline:
    """One class's outcomes in consecutive stretches of a stream."""

    time: Floats
    """When each stretch ended; NaN where its events have no time."""
    tp: Amounts
    fp: Amounts
    fn: Amounts
    tn: Amounts

    @staticmethod
    def of(times: Sequence[float], confusions: Sequence[Confusion], code: int) -> "Timeline":
        outcomes = [confusion.per_class(code + 1).outcomes(code)[:4] for confusion in confusions]
        return Timeline(np.array(times, dtype=np.float64), *np.array(outcomes).reshape(-1, 4).T)


class History(StoredValue, rename=stored_as("counts time width events"), frozen=True):
    """Stretches hold `width` labelled predictions each, and are pooled in pairs when they run out."""

    counts: Amounts = field(default_factory=lambda: np.zeros((3, _STRETCHES, 0), dtype=np.int64))
    """Right predictions, true events and predictions, by stretch and class."""
    time: Floats = field(default_factory=lambda: np.full(_STRETCHES, np.nan))
    width: int = 16
    events: int = 0

    def plus(self, events: Events, classes: int) -> "History":
        complete = (events.actual != NONE) & (events.predicted != NONE)
        rows = slice(None) if complete.all() else complete
        actual, predicted, time = events.actual[rows], events.predicted[rows], events.time[rows]
        weights = None if events.weight is None else events.weight[rows]
        grown = self._with_room(len(actual), classes, weights is not None)
        start = 0
        while start < len(actual):
            stretch, used = divmod(self.events + start, grown.width)
            part = slice(start, start := start + grown.width - used)
            weight, is_missed = None if weights is None else weights[part], actual[part] != predicted[part]
            true, flagged = (np.bincount(codes[part], weight, classes) for codes in (actual, predicted))
            missed = np.bincount(actual[part][is_missed], None if weight is None else weight[is_missed], classes)
            grown.counts[:, stretch] += true - missed, true, flagged
            grown.time[stretch] = np.fmax(grown.time[stretch], np.fmax.reduce(time[part]))
        return grown

    def plus_counts(self, confusion: Confusion, time: float, classes: int) -> "History":
        """For events whose order is unknown: they all go to the stretch in which they end."""
        each = confusion.weighted.per_class(classes)
        grown = self._with_room(int(confusion.cells()[2].sum()), classes, confusion.weights is not None)
        if grown.events > self.events:
            stretch = (grown.events - 1) // grown.width
            grown.counts[:, stretch] += np.array([each.tp, each.tp + each.fn, each.tp + each.fp], grown.counts.dtype)
            grown.time[stretch] = np.fmax(grown.time[stretch], time)
        return grown

    def timeline(self, code: int) -> Timeline:
        events = self.counts[1].sum(axis=1)
        used = events > 0
        right, actual, predicted = self._with_room(0, code + 1).counts[:, used, code]
        outcomes = np.array([right, predicted - right, actual - right, events[used] - actual - predicted + right])
        return Timeline(self.time[used], *outcomes.clip(0))

    def _with_room(self, more: int, classes: int, is_weighted: bool = False) -> "History":
        kind = np.float64 if is_weighted else self.counts.dtype
        counts = np.zeros((3, _STRETCHES, max(classes, self.counts.shape[2])), dtype=kind)
        counts[:, :, : self.counts.shape[2]] = self.counts
        time, width = self.time.copy(), self.width
        while self.events + more > width * _STRETCHES:
            pooled = counts[:, ::2] + counts[:, 1::2]
            counts = np.concatenate((pooled, np.zeros_like(pooled)), axis=1)
            time = np.concatenate((np.fmax(time[::2], time[1::2]), np.full(_STRETCHES // 2, np.nan)))
            width *= 2
        return History(counts, time, width, self.events + more)
