"""An increment that is made of workers' tallies."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate
from typing import Self

import numpy as np

from monitor.config.settings import VERSION
from monitor.stats.arrays import Floats
from monitor.stats.cohorts import Cohort
from monitor.stats.confusion import Confusion, PerSegment
from monitor.stats.cycle import SLOT, Slots
from monitor.stats.drift import SCORE_BLOCK
from monitor.stats.events import NONE, SCORE, Events
from monitor.stats.history import History
from monitor.stats.shares import Observed
from monitor.stats.sketch import PREDICTIONS, Sketch
from monitor.stats.steps import Steps
from monitor.stats.tally import EXACT, Resolution, Tally
from monitor.tracking.clues import Clues
from monitor.tracking.increment import Counts, Dated, Increment, Sample, Trials
from monitor.tracking.segments import WHOLE

_LEAST_STRETCH = 100  # Fewer events tell drift detection nothing, and cost it as much.
_GOLDEN_RATIO = (5**0.5 - 1) / 2
_VERSION_QUANTILES = np.linspace(0.005, 0.995, 100, dtype=np.float64)


@dataclass(frozen=True)
class OfTallies(Increment):
    by_field: Mapping[str, Sequence[Dated]]
    by_slot: Mapping[str, Sequence[Dated]]
    """Those of the whole model and its versions that lie within one slot each."""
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
            counts, weights, squares = (np.array(each.hits_and_misses(metric, code)) for each in self._by_power(tally))
            outcome, segment = rows = np.nonzero(counts)
            return Observed(
                outcome == 0, weights[rows] * 1.0, counts[rows], squares[rows] * 1.0, segment.astype(np.int32)
            )

        return self._sample(observe(self._whole), observe)

    def trials_by_segment(self, field: str, metric: str, code: int) -> Iterator[tuple[int, Trials]]:
        hits, misses = (each.tolist() for each in self._counts[field].hits_and_misses(metric, code))
        return ((segment, counts) for segment, counts in enumerate(map(Counts, hits, misses)) if any(counts))

    def steps(self, field: str, metric: str, code: int, power: int = 1) -> Steps:
        def dated(time: float, by_power: list[PerSegment]) -> Steps:
            hits, misses = by_power[power].hits_and_misses(metric, code)
            held = np.flatnonzero(np.add(*by_power[0].hits_and_misses(metric, code)))
            return Steps(held, np.full(len(held), np.fmin(time, self.now)), hits[held], (hits + misses)[held])

        return Steps.concatenate(dated(*each) for each in self._dated_counts[field])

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
                if len(own := observe(tally)):
                    every = every.plus(
                        Slots(np.array([int(time // SLOT)]), np.array(self._place(0)[:1]), own.sums(edges))
                    )
            return every

        return Sample(observed, self._place, slots, observe(self._merged(VERSION)) if self._has_versions else None)

    def added_to(self, history: History) -> History:
        for time, tally in self.by_field.get(WHOLE.field, ()):
            history = history.plus_counts(tally.confusion, time, len(self.model.state.classes.names))
        return history

    @cached_property
    def dated(self) -> Self:
        return replace(self, by_field=self.by_slot)

    def stretches(self, since: float) -> Iterator[Self]:
        slots = defaultdict[float, list[tuple[str, Dated]]](list)
        for field, own in self.by_slot.items():
            for time, tally in own:
                if (time // SLOT + 1) * SLOT > since:
                    slots[time // SLOT].append((field, (time, tally)))
        stretches, events = [defaultdict[str, list[Dated]](list)], [0]
        for slot in sorted(slots):
            if events[-1] >= _LEAST_STRETCH:
                stretches.append(defaultdict(list))
                events.append(0)
            for field, each in slots[slot]:
                stretches[-1][field].append(each)
                events[-1] += each[1].confusion.predictions if field == WHOLE.field else 0
        before = accumulate(events, initial=self.counted_before + self.predictions - sum(events))
        for stretch, counted in zip(stretches, before, strict=False):
            yield replace(self, counted_before=counted, by_field=stretch, by_slot=stretch)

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
        return {
            field: [(time, self._by_power(tally)) for time, tally in self.by_field.get(field, ())]
            for field in (WHOLE.field, *self.model.state.segments)
        }

    def _by_power(self, tally: Tally) -> list[PerSegment]:
        """Its events, their weights and their squares."""
        classes, own = len(self.model.state.classes.names), tally.confusion
        if own.weights is None:
            return [PerSegment(own, 1, classes)] * 3
        return [PerSegment(each, 1, classes) for each in (own, own.weighted, own.squared)]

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
