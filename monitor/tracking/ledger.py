"""All models' counts. One thread writes here; everyone else reads snapshots."""

import math
from collections.abc import Iterator

import numpy as np

from monitor.alerting import objectives
from monitor.config.settings import Settings, seconds_in
from monitor.events.batch import Batch
from monitor.stats.arrays import Ints, groups
from monitor.stats.events import NONE, Events
from monitor.stats.tally import Tally
from monitor.tracking.admission import admit
from monitor.tracking.model import MAX_CLOCK_LEAD, Model, ModelState
from monitor.tracking.rejections import Rejections
from monitor.tracking.scope import WHOLE, Segment, resolution_of

DEFAULT_MODEL = "default"


class Ledger:
    def __init__(self, settings: Settings, *, live: bool, joins_labels: bool, since: float) -> None:
        """A live ledger's windows end at the clock; any other's, at its newest event."""
        self.settings, self.live, self.joins_labels = settings, live, joins_labels
        self.since = since
        self.events = 0
        self.newest = -math.inf
        self.rejections = Rejections(logs=live)
        self.models: dict[str, Model] = {}
        self.model_limit: float = settings.max_models
        self.segment_limit: float = settings.max_segment_values
        for name in settings.models:
            self.add_model(name)

    def add_model(self, name: str, state: ModelState | None = None) -> Model:
        as_they_come = self.joins_labels and self.settings.labels.default_label is None
        self.models[name] = Model(name, self.settings, as_they_come, state)
        return self.models[name]

    def model_for(self, name: str, now: float) -> Model | None:
        """None if the model would pass `max_models`. Declared and retired models do not count toward that."""
        model = self.models.get(name)
        if name not in self.settings.models and (model is None or self.is_retired(model, now)):
            others = (each for each in self.models.values() if each.name not in self.settings.models)
            if sum(not self.is_retired(each, now) for each in others) >= self.model_limit:
                return None
        model = model or self.add_model(name)
        model.state.first_event, model.state.last_event = model.state.first_event or now, now
        return model

    def is_retired(self, model: Model, now: float) -> bool:
        silence = now - (model.state.last_event or self.since)
        return self.live and model.name not in self.settings.models and silence > seconds_in(self.settings.retire_after)

    def end(self, now: float) -> float:
        """Where the time windows end."""
        return now if self.live else max(self.newest, -1e18)

    def admit(self, batch: Batch, now: float) -> Iterator[tuple[Model, Events, Ints]]:
        """Each model's events in a batch, with their rows. What cannot be taken is rejected in the batch."""
        kept = np.flatnonzero(batch.sieve.kept)
        names = [name or DEFAULT_MODEL for name in batch.model.names]
        first_of = {name: code for code, name in reversed(list(enumerate(names)))}
        codes = np.array([first_of[name] for name in names], dtype=np.int32).take(batch.model.codes[kept])
        by_model = [(names[code], kept[rows]) for code, rows in groups(codes)]
        surplus = []
        for name, rows in sorted(by_model, key=lambda each: -len(each[1])):
            if model := self.model_for(name, now):
                yield model, *admit(model, batch, rows, self.segment_limit)
            else:
                surplus += rows.tolist()
        batch.sieve.reject(
            surplus,
            "too_many_models",
            lambda row: f"the model {batch.model[row]!r} would pass `max_models` ({self.settings.max_models})",
        )

    def fold(self, model: Model, events: Events, now: float) -> None:
        state = model.state
        events = model.without_future_times(events, now)
        self.newest = max(self.newest, float(np.fmax.reduce(events.time, initial=-math.inf)))
        parts = [(model.scope(segment), events[rows]) for segment, rows in model.split(events)]
        for scope, own in parts:
            scope.add(own, model.score_class, self.end(now))
        if events.actual.max() > NONE:
            state.last_label = now

        diagnosis = model.diagnosis()
        ordered = self._in_order(events)
        state.history = state.history.plus(ordered, len(diagnosis.classes))
        for scope, own in parts:
            if objectives.objectives_of(scope, diagnosis):
                objectives.note_runs(scope, diagnosis, ordered if scope.segment == WHOLE else self._in_order(own))
        if self.settings.drift.enabled:
            state.drift.watch(self._not_late(model, ordered), diagnosis, self.settings.drift, self.events)
        self.events += int(np.count_nonzero(events.new))

    def absorb(self, model: Model, tallies: dict[Segment, list[tuple[float, Tally]]], now: float) -> None:
        """`fold`, for events that workers have already tallied."""
        state = model.state
        for segment, own in tallies.items():
            model.scope(segment).absorb(own, now)
        diagnosis = model.diagnosis()
        merged = {
            segment: Tally.merge([tally for _, tally in own], resolution_of(segment))
            for segment, own in tallies.items()
            if segment == WHOLE or objectives.objectives_of(model.scope(segment), diagnosis)
        }
        for segment, tally in merged.items():
            objectives.note_stretch(model.scope(segment), diagnosis, tally.confusion)
        whole, time = merged[WHOLE], float(np.fmax.reduce([math.nan, *(time for time, _ in tallies[WHOLE])]))
        self.events += whole.confusion.predictions
        if (whole.confusion.actual != NONE).any():
            state.last_label = now
        state.history = state.history.plus_counts(whole.confusion, time, len(diagnosis.classes))
        if self.settings.drift.enabled:
            state.drift.watch_tally(whole, diagnosis, self.settings.drift, self.events, time)

    def _in_order(self, events: Events) -> Events:
        """Partitions are read in turns, so times give a live stream's order. A file has its own."""
        if not self.live or (events.time[1:] >= events.time[:-1]).all():
            return events
        return events[np.argsort(events.time, kind="stable")]

    def _not_late(self, model: Model, events: Events) -> Events:
        """A lagging partition replays a past that drift detection has left; it would look like a change."""
        if not self.live:
            return events
        drift = model.state.drift
        timely = events.time >= drift.newest - 2 * MAX_CLOCK_LEAD
        drift.newest = float(np.fmax.reduce(events.time, initial=drift.newest))
        return events.where(timely)
