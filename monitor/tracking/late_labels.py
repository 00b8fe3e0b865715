"""The real labels that come after a prediction has taken the default one, and overturn it."""

import math
from collections.abc import Iterator, Mapping

import numpy as np
from msgspec import field

from monitor import codec
from monitor.codec import Stored, stored_as
from monitor.config.settings import seconds_in
from monitor.stats.arrays import Floats, Ints, no_ints, summed
from monitor.stats.lateness import Lateness, age_codes
from monitor.stats.steps import Steps
from monitor.tracking.increment import Increment
from monitor.tracking.model import Accumulator, Model, Part
from monitor.tracking.of_events import OfEvents
from monitor.tracking.windows import Windows

_MATERIAL = 0.05  # Of the events whose label is not the default.
_CELLS_PER_DELAY = 256
_TRIAL_PERIOD = 0.02  # Of the delay.


class Overturned(Stored, rename=stored_as("since arrivals ages labels read_up_to noticed")):
    since: float = -math.inf
    """Earlier predictions were read by a release that did not keep this."""
    arrivals: Steps = field(default_factory=Steps)
    ages: Ints = field(default_factory=no_ints)
    labels: Floats = field(default_factory=lambda: np.zeros((0, 3)))
    """These three are as `Lateness.of` takes them."""
    read_up_to: float = -math.inf
    noticed: float = math.inf
    """When the habit first showed."""


class LateLabels(Accumulator):
    kinds = ("late labels",)

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self._own, self._delay = Overturned(), model.conditions.default_after
        self.lateness: Lateness | None = None
        """None unless that is a habit, and matters."""

    @property
    def settled_after(self) -> float:
        """The seconds after a prediction by which its late labels are in: 0 if none are late, infinite if unknown."""
        return 0.0 if not self.lateness else self.lateness.nearly_all_by if self.lateness.is_known else math.inf

    @property
    def noticed(self) -> float:
        return self._own.noticed

    @property
    def is_too_soon(self) -> bool:
        """Whether it gets real labels, and its very first defaults are too new for one to have overturned them."""
        own = self._own
        overdue = own.read_up_to - float(own.arrivals.time.min(initial=math.inf)) - self._delay
        is_new = math.isinf(own.since) and 0 <= overdue < _TRIAL_PERIOD * self._delay
        return is_new and not self.lateness and bool(self.model.state.delays.counts.any())

    def add(self, increment: Increment) -> None:
        if self._delay and isinstance(increment, OfEvents) and increment.predictions:
            events = increment.events.where(increment.events.arriving)
            events = events.where(events.predicted_at > self._own.since)
            weight = np.ones(len(events)) if events.weight is None else events.weight
            new = Steps(np.zeros(len(events), np.int64), events.predicted_at, weight * self.model.flags(events), weight)
            self._own.arrivals = Steps.concatenate([self._own.arrivals, new.on_grid(self._delay / _CELLS_PER_DELAY)])

    def add_answers(self, increment: OfEvents) -> None:
        own, events = self._own, increment.events
        is_late = events.arrays["is_late"] & (events.actual != self.model.default_class)
        if len(events := events.where(is_late & (events.predicted_at > own.since))):
            weight = np.ones(len(events)) if events.weight is None else events.weight
            rows = np.column_stack((np.ones(len(events)), weight, weight * self.model.flags(events)))
            ages = age_codes(events.record_time - events.predicted_at)
            own.ages, own.labels = summed([np.append(own.ages, ages)], [np.vstack((own.labels, rows))])

    def read_up_to(self, time: float) -> bool:
        own, was = self._own, self.lateness
        # The first row stays apart, since it says how old the oldest prediction is.
        in_order = own.arrivals.pooled(own.arrivals.time)
        own.arrivals, own.read_up_to = Steps.concatenate([in_order[:1], in_order[1:].aged()]), time
        self._assess()
        return self.lateness != was

    def encode(self) -> Iterator[tuple[Part, bytes]]:
        if self._delay:
            yield Part("late labels"), codec.encode(self._own)

    def restore(self, parts: Mapping[Part, bytes]) -> list[str]:
        data = parts.get(Part("late labels"))
        self._own = codec.decode(data, Overturned) if data else Overturned(self.model.conditions.read_until)
        self.read_up_to(self._own.read_up_to)
        return []

    def _assess(self) -> None:
        own, model, self.lateness = self._own, self.model, None
        if not (self._delay and len(own.ages)):
            return
        max_age = seconds_in(model.conditions.settings.labels.max_age)
        if found := Lateness.of(own.ages, own.labels, own.arrivals, own.read_up_to, self._delay, max_age):
            counts = model.accumulator(Windows).total.confusion.weighted.per_class(len(model.state.classes.names))
            others = counts.actual[np.arange(len(counts.actual)) != model.default_class].sum()
            self.lateness = found if found.per_event * counts.labelled >= _MATERIAL * others else None
        if self.lateness:
            own.noticed = min(own.noticed, own.read_up_to)
