"""Everything that is counted for one model."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from monitor.alerting.changes import Drift
from monitor.config.settings import Settings
from monitor.stats.arrays import Codes, Selection, groups
from monitor.stats.coverage import Delays
from monitor.stats.events import NONE, Events
from monitor.stats.history import History
from monitor.tracking.diagnosis import Diagnosis
from monitor.tracking.scope import WHOLE, Scope, Segment
from monitor.tracking.vocabulary import Classes, SegmentValues

MAX_CLOCK_LEAD = 300
_NO_CLASS = -2


@dataclass
class ModelState:
    """What a model remembers beside its windows."""

    classes: Classes = field(default_factory=Classes)
    segments: dict[str, SegmentValues] = field(default_factory=dict)
    thresholded: bool = False
    """Some prediction was derived from `threshold`."""
    ranked: bool = False
    """Some prediction was derived from class scores."""
    first_event: float | None = None
    last_event: float | None = None
    last_label: float | None = None
    future: int = 0
    history: History = field(default_factory=History)
    delays: Delays = field(default_factory=Delays)
    drift: Drift = field(default_factory=Drift)
    repeats: int = 0
    """Predictions that the join left out, since it already had their ids."""
    labels_match_nothing: bool = False


class Model:
    def __init__(
        self, name: str, settings: Settings, labels_as_they_come: bool, state: ModelState | None = None
    ) -> None:
        self.name = name
        self.settings = settings.for_model(name)
        self.state = state or ModelState()
        self.state.classes.declare(self.settings)
        self.state.segments = {field: self.state.segments.get(field) or SegmentValues() for field in settings.segments}
        self.scopes = {WHOLE: Scope(settings, WHOLE)}
        self._shared = settings
        self._labels_as_they_come = labels_as_they_come

    @property
    def score_class(self) -> int:
        """The class that `score` is counted for. Unless `positive` is set, it can only turn out to be 1."""
        code = self.state.classes.code(self.settings.positive or "1")
        return _NO_CLASS if code is None else code

    def diagnosis(self) -> Diagnosis:
        state = self.state
        delays = state.delays if self._labels_as_they_come else None
        classes, total = tuple(state.classes.names), self.scopes[WHOLE].total
        return Diagnosis(
            self.settings, classes, total, state.thresholded, delays, state.repeats, state.labels_match_nothing
        )

    def scope(self, segment: Segment) -> Scope:
        if segment not in self.scopes:
            self.scopes[segment] = Scope(self._shared, segment)
        return self.scopes[segment]

    def split(self, events: Events) -> Iterator[tuple[Segment, Selection]]:
        """The rows of the whole model, then those of each segment."""
        yield WHOLE, slice(None)
        for (name, values), codes in zip(self.state.segments.items(), events.segments, strict=True):
            for code, rows in groups(codes):
                if code != NONE:  # A prediction that has waited for its label since before the field was added.
                    yield Segment(name, values.names[code]), rows

    def without_future_times(self, events: Events, now: float) -> Events:
        """A time far past the clock is flagged and dropped, so that it counts in `all` and moves no time window."""
        future = events.time > now + MAX_CLOCK_LEAD
        if not future.any():
            return events
        self.state.future += int(np.count_nonzero(future & events.new))
        return replace(events, time=np.where(future, math.nan, events.time))

    def relabel(self, was: Events, actual: Codes, spans: list[int], end: float) -> None:
        for segment, rows in self.split(was):
            self.scope(segment).relabel(was[rows], actual[rows], self.score_class, spans, end)
