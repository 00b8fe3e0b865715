"""An increment that is made of events."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from monitor.config.settings import VERSION
from monitor.stats.arrays import Floats, Ints, Mask, Selection, groups, no_ints, run_starts
from monitor.stats.cycle import SLOT, Slots
from monitor.stats.events import NONE, SEGMENT, Events
from monitor.stats.history import History
from monitor.stats.shares import Observed
from monitor.stats.steps import Steps
from monitor.stats.tally import Resolution, Tally
from monitor.stats.time_window import slices
from monitor.tracking.clues import Clues
from monitor.tracking.increment import Dated, Increment, Sample, Trials
from monitor.tracking.model import Model
from monitor.tracking.segments import WHOLE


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

    def stretches(self, since: float) -> Iterable[Self]:
        timely = self._in_order.time >= since
        return [self if timely.all() else replace(self, events=self._in_order.where(timely))]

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


def in_field(events: Events, field: str) -> Mask:
    """A prediction that has waited for its label since before a field was added has no segment in it."""
    return np.ones(len(events), dtype=bool) if field == WHOLE.field else events.arrays[SEGMENT + field] != NONE


def by_segment(events: Events, field: str) -> Iterator[tuple[int, Selection]]:
    codes = np.zeros(min(len(events), 1), dtype=np.int32) if field == WHOLE.field else events.arrays[SEGMENT + field]
    return ((segment, rows) for segment, rows in groups(codes) if segment != NONE)


def tally_of(events: Events, field: str, model: Model, resolution: Resolution) -> Tally:
    return Tally.of(events, model.score_class, resolution, events.arrays.get(SEGMENT + field))
