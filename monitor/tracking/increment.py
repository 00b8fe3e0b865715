"""What one fold adds to a model: events, or the tallies that workers made of them. Accumulators read both alike."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from monitor.config.settings import VERSION
from monitor.stats.arrays import Floats, Ints, Mask, Selection, groups, no_ints, run_starts
from monitor.stats.cohorts import Cohort
from monitor.stats.confusion import Confusion, PerSegment
from monitor.stats.cycle import SLOT, Slots
from monitor.stats.drift import SCORE_BLOCK
from monitor.stats.events import NONE, SCORE, SEGMENT, Events
from monitor.stats.history import History
from monitor.stats.shares import Observed
from monitor.stats.sketch import PREDICTIONS, Sketch
from monitor.stats.steps import Steps
from monitor.stats.tally import EXACT, Resolution, Tally
from monitor.stats.time_window import PANES, slices
from monitor.tracking.clues import Clues
from monitor.tracking.model import Model
from monitor.tracking.segments import WHOLE

Dated = tuple[float, Tally]
"""A tally of events that share their panes, with the time of one of them."""

_GOLDEN_RATIO = (5**0.5 - 1) / 2
_VERSION_QUANTILES = np.linspace(0.005, 0.995, 100, dtype=np.float64)


class Counts(NamedTuple):
    """Trials whose order is unknown."""

    hits: int
    misses: int


Trials = Mask | Counts
"""A rate's trials: in order, whether each was a hit; or else their counts."""


class Sample(NamedTuple):
    """What drift detection takes of one rate, or of one kind of score."""

    observed: Observed
    place: Callable[[int], tuple[int, float]]
    """For a value's index: how many events had been counted by then, and the time."""
    slots: Callable[[Floats, int], Slots]
    """Its sums at some edges, without so many of its first values where they have an order."""
    by_version: Observed | None


@dataclass(frozen=True)
class Increment(ABC):
    model: Model
    now: float
    end: float
    """Where the time windows end."""
    counted_before: int
    """How many events the ledger had."""

    @property
    @abstractmethod
    def times(self) -> Floats:
        """Ascending, and without NaN."""

    @property
    @abstractmethod
    def predictions(self) -> int: ...

    @property
    @abstractmethod
    def has_labels(self) -> bool: ...

    @property
    @abstractmethod
    def has_scores(self) -> tuple[bool, bool]:
        """Whether it has the single score, and scores for each class."""

    @property
    @abstractmethod
    def clues(self) -> Clues: ...

    @abstractmethod
    def tallies(self, field: str, edges: Iterable[int], resolution: Resolution) -> Sequence[Dated]:
        """By the segments of `field`, and cut at the panes' `edges`."""

    @abstractmethod
    def labelled(self, field: str) -> Iterable[tuple[int, Events]]:
        """Each segment's labelled events, as count windows keep them."""

    @abstractmethod
    def trials(self, metric: str, code: int) -> Sample:
        """Of a class's rate, or of accuracy, over the whole model."""

    @abstractmethod
    def trials_by_segment(self, field: str, metric: str, code: int) -> Iterable[tuple[int, Trials]]: ...

    @abstractmethod
    def steps(self, field: str, metric: str, code: int, power: int = 1) -> Steps:
        """The trials by their own times, each as this power of its weight.

        Live, none is later than now; in a file, some have none.
        """

    @abstractmethod
    def arrivals(self, metric: str, code: int = 0, as_written: bool = False) -> Steps:
        """The whole model's trials as they were logged, by their own times or by their records'."""

    @abstractmethod
    def scores(self, key: int) -> Sample:
        """The scores of its predictions."""

    @abstractmethod
    def added_to(self, history: History) -> History: ...

    @cached_property
    def ticks(self) -> Floats:
        return np.floor(self.times * PANES)

    @property
    def _has_versions(self) -> bool:
        return self.model.conditions.settings.is_version(VERSION)

    def since(self, time: float) -> Self:
        """Without the events before `time`, where they can be told apart."""
        return self


@dataclass(frozen=True)
class OfEvents(Increment):
    events: Events
    """Their segments are codes."""

    @cached_property
    def times(self) -> Floats:
        ascending = np.sort(self.events.time)
        return ascending[: ascending.searchsorted(np.nan)]

    @cached_property
    def predictions(self) -> int:
        return int(np.count_nonzero(self.events.arriving))

    @cached_property
    def has_labels(self) -> bool:
        return bool(self.events.actual.max() > NONE)

    @property
    def has_scores(self) -> tuple[bool, bool]:
        return self.events.score is not None, self.events.class_scores is not None

    @property
    def clues(self) -> Clues:
        return Clues.of(self.events, self.model)

    def heads(self, milestones: Sequence[int], predictions: int, labelled: int) -> Iterator[Events]:
        """Its first events, up to each at which the model's predictions, or its labels, reach a milestone."""
        events, ends = self._in_order, set()
        for before, counted in ((predictions, events.arriving), (labelled, events.actual != NONE)):
            if wanted := [each - before for each in milestones if 0 < each - before <= len(events)]:
                rows = np.flatnonzero(counted)
                ends |= {int(rows[each - 1]) + 1 for each in wanted if each <= len(rows)}
        return (events[:end] for end in sorted(ends))

    def tallies(self, field: str, edges: Iterable[int], resolution: Resolution) -> Sequence[Dated]:
        events = self.events.where(in_field(self.events, field))
        return [
            (time, tally_of(events[rows], field, self.model, resolution))
            for time, rows in (slices(events.time, edges) if len(events) else ())
        ]

    def labelled(self, field: str) -> Iterable[tuple[int, Events]]:
        held = self.events.where(self.events.actual != NONE)
        bare = held.replaced(
            entity=None,
            predicted_at=None,
            defaulted=None,
            arriving=np.ones(len(held), dtype=bool),
            record_time=held.record_time if self.model.conditions.live else np.zeros(len(held)),
            **{SEGMENT + name: None for name in self.model.state.segments},
        )
        return ((segment, bare[rows]) for segment, rows in by_segment(held, field))

    def trials(self, metric: str, code: int) -> Sample:
        hits, trials = self._masks(metric, code)
        return self._sample(hits, trials)

    def trials_by_segment(self, field: str, metric: str, code: int) -> Iterable[tuple[int, Trials]]:
        hits, trials = self._masks(metric, code)
        hits = hits[trials]
        if field == WHOLE.field:
            return [(0, hits)]
        codes = self._in_order.arrays[SEGMENT + field][trials]
        return ((segment, hits[rows]) for segment, rows in groups(codes) if segment != NONE)

    def steps(self, field: str, metric: str, code: int, power: int = 1) -> Steps:
        weight = self._in_order.weight
        return self._steps(field, metric, code, self._judged_at, None if weight is None else weight**power)

    def arrivals(self, metric: str, code: int = 0, as_written: bool = False) -> Steps:
        time = self._in_order.record_time if as_written else self._judged_at
        return self._steps(WHOLE.field, metric, code, time, None)

    def _steps(self, field: str, metric: str, code: int, time: Floats, weight: Floats | None) -> Steps:
        events, (hits, trials) = self._in_order, self._masks(metric, code)
        rows = np.flatnonzero(trials & in_field(events, field) & ~np.isnan(time))
        segment = np.zeros(len(rows), dtype=np.int8) if field == WHOLE.field else events.arrays[SEGMENT + field][rows]
        time = np.minimum(time[rows], self.now) if self.model.conditions.live else time[rows]
        amounts = np.ones(len(rows), dtype=np.int8) if weight is None else weight[rows]
        return Steps(segment, time, hits[rows] * amounts, amounts)  # type: ignore[arg-type]

    def scores(self, key: int) -> Sample:
        scores = self._in_order.scores_of(key)
        scored = self._in_order.arriving & ~np.isnan(scores)
        return self._sample(scores, scored)

    def added_to(self, history: History) -> History:
        return history.plus(self._in_order, len(self.model.state.classes.names))

    def since(self, time: float) -> Self:
        timely = self._in_order.time >= time
        return self if timely.all() else replace(self, events=self._in_order.where(timely))

    @cached_property
    def _in_order(self) -> Events:
        """Partitions are read in turns, so times give a live stream's order. A file has its own."""
        time = self.events.time
        if not self.model.conditions.live or (time[1:] >= time[:-1]).all():
            return self.events
        return self.events[np.argsort(time, kind="stable")]

    @cached_property
    def _judged_at(self) -> Floats:
        """Live, an event that is dated too far ahead is evidence all the same."""
        events = self._in_order
        if not self.model.conditions.live or len(self.times) == len(events):
            return events.time
        return np.where(np.isnan(events.time), events.record_time, events.time)

    def _masks(self, metric: str, code: int) -> tuple[Mask, Mask]:
        """Which events would be hits, and which are trials."""
        actual, predicted = self._in_order.actual, self._in_order.predicted
        if metric == "flag_rate":
            return predicted == code, self._in_order.arriving & (predicted != NONE)
        complete = (actual != NONE) & (predicted != NONE)
        if metric == "accuracy":
            return actual == predicted, complete
        if metric == "precision":
            return actual == code, complete & (predicted == code)
        return predicted == code, complete & (actual == code if metric == "recall" else actual != code)

    def _sample(self, values: NDArray[Any], taken: Mask) -> Sample:
        events = self._in_order
        own = Observed(values, events.weight, versions=events.arrays[SEGMENT + VERSION] if self._has_versions else None)
        own = own if taken.all() else own[taken]

        def place(index: int) -> tuple[int, float]:
            row = np.flatnonzero(taken)[index]
            return self.counted_before + int(np.count_nonzero(events.arriving[: row + 1])), float(events.time[row])

        def slots(edges: Floats, skipped: int) -> Slots:
            numbers, counted, of_row = self._slots
            if not len(numbers):
                return Slots()
            group = None if of_row is None else of_row[taken][skipped:]
            every = Slots(numbers, counted, own[skipped:].sums(edges, group, len(numbers) + 1)[: len(numbers)])
            return every if of_row is None else every[every.sums[:, -1] > 0]

        return Sample(own, place, slots, own)

    @cached_property
    def _slots(self) -> tuple[Ints, Ints, Ints | None]:
        """Its slots, the events counted by the end of each, and each row's unless all share one. No time comes last."""
        events = self._in_order
        first, last = np.floor([events.time.min() / SLOT, events.time.max() / SLOT])
        if first == last:
            return np.array([int(first)]), np.array([self.counted_before + self.predictions]), None
        if not len(self.times):
            return no_ints(), no_ints(), None
        numbers = np.floor(self.times / SLOT)
        numbers = numbers[run_starts(numbers)]
        of_row, counted = numbers.searchsorted(np.floor(events.time / SLOT)), np.zeros(len(numbers) + 1, dtype=np.int64)
        np.maximum.at(counted, of_row, np.cumsum(events.arriving))
        return numbers.astype(np.int64), self.counted_before + counted[:-1], of_row


@dataclass(frozen=True)
class OfTallies(Increment):
    by_field: Mapping[str, Sequence[Dated]]
    sent_clues: Sequence[Clues]
    cohorts: Sequence[Cohort]

    @cached_property
    def times(self) -> Floats:
        return np.sort([time for own in self.by_field.values() for time, _ in own if not math.isnan(time)])

    @cached_property
    def predictions(self) -> int:
        return int(self._counts[WHOLE.field].predictions[0])

    @property
    def has_labels(self) -> bool:
        return self._counts[WHOLE.field].labelled[0] > 0

    @cached_property
    def has_scores(self) -> tuple[bool, bool]:
        keys = {key for _, tally in self.by_field.get(WHOLE.field, ()) for key in tally.score_keys}
        return SCORE in keys, bool(keys - {SCORE})

    @property
    def clues(self) -> Clues:
        return Clues.merge(self.sent_clues)

    def tallies(self, field: str, edges: Iterable[int], resolution: Resolution) -> Sequence[Dated]:
        return self.by_field.get(field, ())

    def labelled(self, field: str) -> Iterable[tuple[int, Events]]:
        return ()

    def trials(self, metric: str, code: int) -> Sample:
        def observe(tally: Tally) -> Observed:
            classes, own = len(self.model.state.classes.names), tally.confusion
            sums = (own,) if own.weights is None else (own, own.weighted, own.squared)
            each = [np.array(PerSegment(one, 1, classes).hits_and_misses(metric, code)) for one in sums]
            counts, weights, squares = each * (3 // len(each))
            outcome, segment = rows = np.nonzero(counts)
            return Observed(
                outcome == 0, weights[rows] * 1.0, counts[rows], squares[rows] * 1.0, segment.astype(np.int32)
            )

        return self._sample(observe(self._whole), observe)

    def trials_by_segment(self, field: str, metric: str, code: int) -> Iterator[tuple[int, Trials]]:
        hits, misses = (each.tolist() for each in self._counts[field].hits_and_misses(metric, code))
        return ((segment, counts) for segment, counts in enumerate(map(Counts, hits, misses)) if any(counts))

    def steps(self, field: str, metric: str, code: int, power: int = 1) -> Steps:
        return Steps.concatenate(
            Steps.by_segment(np.fmin(time, self.now), *by_power[power].hits_and_misses(metric, code))
            for time, by_power in self._dated_counts[field]
        )

    def arrivals(self, metric: str, code: int = 0, as_written: bool = False) -> Steps:
        steps = self.steps(WHOLE.field, metric, code, power=0)
        return steps.at(np.full(len(steps), self.now)) if as_written else steps

    def scores(self, key: int) -> Sample:
        """Quantiles, in an order in which any stretch of them is spread like the whole. They tell no more than it."""

        def observe(tally: Tally) -> Observed:
            parts, points = [], len(_VERSION_QUANTILES)
            for segment in tally.segments.tolist():
                if found := _predictions_in(tally.of_segment(segment), key):
                    sketch, logged, weight, squares = found
                    counts = np.diff(np.arange(points + 1) * logged // points)
                    weights, squared, codes = (np.full(points, x) for x in (weight / points, squares / points, segment))
                    parts.append((sketch.quantiles(_VERSION_QUANTILES), weights, counts, squared, codes))
            return Observed(*map(np.concatenate, zip(*parts, strict=True))) if parts else Observed(np.zeros(0))

        if not (found := _predictions_in(self._whole, key)):
            return self._sample(Observed(np.zeros(0)), observe)
        sketch, _, weight, squares = found
        drawn = self._place(0)[0] + np.arange(min(math.ceil(weight**2 / squares), 2 * SCORE_BLOCK), dtype=np.float64)
        return self._sample(Observed(sketch.quantiles(drawn * _GOLDEN_RATIO % 1)), observe)

    def _sample(self, observed: Observed, observe: Callable[[Tally], Observed]) -> Sample:
        def slots(edges: Floats, _: int) -> Slots:
            every = Slots()
            for time, tally in self.by_field.get(WHOLE.field, ()):
                if not math.isnan(time) and len(own := observe(tally)):
                    every = every.plus(
                        Slots(np.array([int(time // SLOT)]), np.array(self._place(0)[:1]), own.sums(edges))
                    )
            return every

        return Sample(observed, self._place, slots, observe(self._merged(VERSION)) if self._has_versions else None)

    def added_to(self, history: History) -> History:
        return history.plus_counts(self._whole.confusion, self._place(0)[1], len(self.model.state.classes.names))

    @cached_property
    def _whole(self) -> Tally:
        return self._merged(WHOLE.field)

    def _merged(self, field: str) -> Tally:
        return Tally.merge([tally for _, tally in self.by_field.get(field, ())], EXACT)

    @cached_property
    def _counts(self) -> dict[str, PerSegment]:
        classes = len(self.model.state.classes.names)
        return {
            field: PerSegment(
                Confusion.merge([tally.confusion for _, tally in self.by_field.get(field, ())]), 1, classes
            )
            for field in (WHOLE.field, *self.model.state.segments)
        }

    @cached_property
    def _dated_counts(self) -> dict[str, list[tuple[float, list[PerSegment]]]]:
        """Each with its events, their weights and their squares."""
        classes = len(self.model.state.classes.names)

        def by_power(own: Confusion) -> list[PerSegment]:
            if own.weights is None:
                return [PerSegment(own, 1, classes)] * 3
            return [PerSegment(each, 1, classes) for each in (own, own.weighted, own.squared)]

        return {
            field: [(time, by_power(tally.confusion)) for time, tally in self.by_field.get(field, ())]
            for field in (WHOLE.field, *self.model.state.segments)
        }

    def _place(self, _: int) -> tuple[int, float]:
        return self.counted_before + self.predictions, float(self.times[-1]) if len(self.times) else math.nan


def _predictions_in(tally: Tally, key: int) -> tuple[Sketch, int, float, float] | None:
    """Of one segment: a sketch, how many predictions it has, and the sums of their weights and squared weights."""
    if key not in tally.score_keys:
        return None
    [sketch], own = tally.sketches.select(np.array([tally.score_keys[key]])), tally.confusion
    if not (logged := int(sketch.counts[PREDICTIONS].sum())):
        return None
    weight = float(sketch.weighted[PREDICTIONS].sum())
    squares, weights = (float(each.counts[own.actual == NONE].sum()) for each in (own.squared, own.weighted))
    return sketch, logged, weight, weight * (squares / weights if weights else weight / logged)


def in_field(events: Events, field: str) -> Mask:
    """A prediction that has waited for its label since before a field was added has no segment in it."""
    return np.ones(len(events), dtype=bool) if field == WHOLE.field else events.arrays[SEGMENT + field] != NONE


def by_segment(events: Events, field: str) -> Iterator[tuple[int, Selection]]:
    codes = np.zeros(min(len(events), 1), dtype=np.int32) if field == WHOLE.field else events.arrays[SEGMENT + field]
    return ((segment, rows) for segment, rows in groups(codes) if segment != NONE)


def tally_of(events: Events, field: str, model: Model, resolution: Resolution) -> Tally:
    return Tally.of(events, model.score_class, resolution, events.arrays.get(SEGMENT + field))
