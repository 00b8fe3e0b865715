"""Outcomes over a whole stream, in a bounded number of stretches."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from msgspec import field, structs

from monitor.codec import StoredValue, stored_as
from monitor.stats.arrays import Amounts, Codes, Floats, Ints, no_floats, run_starts
from monitor.stats.confusion import Confusion
from monitor.stats.events import NONE, Events

_MOST_STRETCHES = 128
_FINEST_SECONDS, _FEWEST_EVENTS = 1.0, 16.0
_TELLING_STRETCHES = 8
_ROUNDING = 1e-12


@dataclass(frozen=True)
class Timeline:
    """One class's outcomes in stretches of a stream, oldest first."""

    is_dated: bool
    """If not, `start` and `end` count labelled events, in order of arrival."""
    start: Floats
    end: Floats
    tp: Amounts
    fp: Amounts
    fn: Amounts
    tn: Amounts

    @staticmethod
    def of(spans: Sequence[tuple[float, float]], confusions: Sequence[Confusion], code: int) -> "Timeline":
        outcomes = [confusion.per_class(code + 1).outcomes(code)[:4] for confusion in confusions]
        return Timeline(True, *np.array(spans, np.float64).reshape(-1, 2).T, *np.array(outcomes).reshape(-1, 4).T)


class Stretches(StoredValue, rename=stored_as("width first last counts"), frozen=True):
    """The occupied cells of a grid, which widens when they are too many. So a silence takes no room."""

    width: float
    first: Floats = field(default_factory=no_floats)
    last: Floats = field(default_factory=no_floats)
    """Where each one's events lie."""
    counts: Amounts = field(default_factory=lambda: np.zeros((3, 0, 0), dtype=np.int64))
    """Right predictions, true events and predictions, by stretch and class."""

    def __len__(self) -> int:
        return len(self.last)

    def with_events(self, events: Events, places: Floats, classes: int) -> "Stretches":
        if not len(places):
            return self
        starts = run_starts(np.floor(places / self.width))
        lowest, highest = np.minimum.reduceat(places, starts), np.maximum.reduceat(places, starts)
        width = _wide_enough(self.width, highest)
        cells, of_run = np.unique(np.floor(highest / width), return_inverse=True)
        first, last = np.full(len(cells), np.inf), np.full(len(cells), -np.inf)
        np.minimum.at(first, of_run, lowest)
        np.maximum.at(last, of_run, highest)
        stretch = np.repeat(of_run, np.diff(starts, append=len(places)))
        return self.plus(Stretches(width, first, last, _counts(events, stretch, len(cells), classes)))

    def plus(self, other: "Stretches") -> "Stretches":
        first, last = np.append(self.first, other.first), np.append(self.last, other.last)
        classes = max(self.counts.shape[2], other.counts.shape[2])
        counts = np.concatenate([self._widened(classes), other._widened(classes)], axis=1)
        width, order = _wide_enough(max(self.width, other.width), last), np.argsort(last, kind="stable")
        starts = run_starts(np.floor(last[order] / width))
        return Stretches(
            width,
            np.minimum.reduceat(first[order], starts),
            np.maximum.reduceat(last[order], starts),
            np.add.reduceat(counts[:, order], starts, axis=1),
        )

    def amended(self, removed: Events, added: Events, classes: int) -> "Stretches":
        """Where the places are times. An event that is later than all was never counted here."""

        def counts(events: Events) -> Amounts:
            events = events.where(events.time <= self.last.max(initial=-np.inf))
            return _counts(events, self.last.searchsorted(events.time), len(self), classes)

        return structs.replace(self, counts=self._widened(classes) - counts(removed) + counts(added))

    def timeline(self, code: int, is_dated: bool) -> Timeline:
        events = self.counts[1].sum(axis=1)
        right, actual, predicted = self._widened(code + 1)[:, :, code]
        outcomes = np.array([right, predicted - right, actual - right, events - actual - predicted + right])
        return Timeline(is_dated, self.first, self.last, *np.where(outcomes > _ROUNDING * events, outcomes, 0))

    def _widened(self, classes: int) -> Amounts:
        more = classes - self.counts.shape[2]
        return np.pad(self.counts, ((0, 0), (0, 0), (0, more))) if more > 0 else self.counts


def _wide_enough(width: float, places: Floats) -> float:
    cells = np.unique(np.floor(places / width))
    while len(cells) > _MOST_STRETCHES:
        cells, width = np.floor(cells / 2), 2 * width
        cells = cells[run_starts(cells)]
    return width


def _counts(events: Events, stretch: Ints, stretches: int, classes: int) -> Amounts:
    weight, size, is_missed = events.weight, stretches * classes, events.actual != events.predicted
    actual, predicted = (stretch * classes + codes for codes in (events.actual, events.predicted))
    true, flagged = np.bincount(actual, weight, size), np.bincount(predicted, weight, size)
    missed = np.bincount(actual[is_missed], None if weight is None else weight[is_missed], size)
    return np.array([true - missed, true, flagged]).reshape(3, stretches, classes)


def _outcomes(events: Events, actual: Codes) -> Events:
    """The events that have one, without the columns that do not bear on it."""
    bare = Events.of(actual=actual, predicted=events.predicted, time=events.time, weight=events.weight)
    return bare.where((actual != NONE) & (events.predicted != NONE))


class History(StoredValue, rename=stored_as("by_time by_order"), frozen=True):
    """By time; and in order of arrival too, for as long as times tell little: there may be none, or just one."""

    by_time: Stretches = Stretches(_FINEST_SECONDS)
    by_order: Stretches | None = Stretches(_FEWEST_EVENTS)

    def plus(self, events: Events, classes: int) -> "History":
        events = _outcomes(events, events.actual)
        dated = events.where(~np.isnan(events.time))
        by_time, by_order = self.by_time.with_events(dated, dated.time, classes), self.by_order
        if by_order is not None:
            by_order = by_order.with_events(events, self._seen + np.arange(1.0, len(events) + 1), classes)
        return History(by_time, by_order).settled()

    def plus_counts(self, confusion: Confusion, time: float, classes: int) -> "History":
        """For events of one moment, whose order is unknown."""
        if not (events := int(confusion.cells()[2].sum())):
            return self
        each = confusion.weighted.per_class(classes)
        counts = np.array([each.tp, each.tp + each.fn, each.tp + each.fp])[:, None]

        def plus(held: Stretches, first: float, last: float) -> Stretches:
            return held.plus(Stretches(held.width, np.array([first]), np.array([last]), counts))

        return History(
            self.by_time if np.isnan(time) else plus(self.by_time, time, time),
            None if self.by_order is None else plus(self.by_order, self._seen + 1, self._seen + events),
        ).settled()

    def relabelled(self, was: Events, actual: Codes, classes: int) -> "History":
        """Only its time tells where an event was counted, so the order of arrival is given up."""
        return History(self.by_time.amended(_outcomes(was, was.actual), _outcomes(was, actual), classes), None)

    def settled(self) -> "History":
        if self.by_order is None or len(self.by_time) < _TELLING_STRETCHES:
            return self
        return History(self.by_time, None) if 2 * self.by_time.counts[1].sum() > self.by_order.counts[1].sum() else self

    def timeline(self, code: int) -> Timeline:
        return self.by_time.timeline(code, True) if self.by_order is None else self.by_order.timeline(code, False)

    @property
    def _seen(self) -> float:
        return float(self.by_order.last[-1]) if self.by_order else 0.0
