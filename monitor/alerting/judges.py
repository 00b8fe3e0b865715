"""A model's panels of judges, what feeds them, and the record of the breaches that have ended."""

import dataclasses
import math
from collections.abc import Iterable, Iterator, Mapping
from functools import cache

import msgspec
import numpy as np

from monitor import codec
from monitor.alerting.intake import Intake
from monitor.alerting.panel import Ended, Panel
from monitor.codec import Stored, StoredValue, stored_as
from monitor.config.settings import Objective, seconds_in
from monitor.stats.area_judge import AreaBreach
from monitor.stats.arrays import Codes, Floats
from monitor.stats.bursts import Bursts
from monitor.stats.confusion import HITS_AND_MISSES, RATE_OUTCOMES
from monitor.stats.limits import Limit
from monitor.stats.sequential import Breach, RateJudge, SequentialTest
from monitor.stats.steps import Steps
from monitor.stats.time_window import MAX_CLOCK_LEAD, FrozenPanes
from monitor.tracking.increment import Increment, OfEvents
from monitor.tracking.model import Accumulator, Model, Part, Retraction
from monitor.tracking.segments import WHOLE, Segment
from monitor.tracking.windows import Windows

MOST_BREACHES = 1000

# So many times, and so many rows for one panel, are judged at once. With more, the grid widens.
_MOST_LIVE, _MOST_IN_A_FILE = (10_000, 50_000), (50_000, 500_000)
_MOST_IN_A_FLEET = (1_000, 2_000)  # Its many panels must not keep a review waiting.
_LEAST_TICKS = 16


class PastBreach(StoredValue, rename=stored_as("segment class_ metric started ended worst"), frozen=True):
    segment: Segment
    class_: str | None
    metric: str
    started: float
    ended: float | None
    worst: float


class Intakes(Stored, rename=stored_as("by_trial corrections corrected")):
    by_trial: dict[str, Intake] = msgspec.field(default_factory=dict)
    corrections: Bursts = msgspec.field(default_factory=Bursts)
    corrected: int = 0
    """Since the last review."""


class StoredPanel(Stored, rename=stored_as("metric is_max class_ segments panel")):
    """With what the record needs, should its objective be gone at the next start."""

    metric: str
    is_max: bool
    class_: str | None
    segments: dict[int, str]
    """The names of those in breach."""
    panel: Panel


@dataclasses.dataclass(eq=False)
class Watch:
    """One limit of an objective, in one field."""

    objective: Objective
    limit: Limit
    field: str
    panel: Panel = dataclasses.field(default_factory=Panel)
    waits_since: float = math.inf
    """For a sheet of ranges, or a history of events, to be complete."""

    @property
    def trial(self) -> str | None:
        """The rate that has all of its kind of trial: labelled events, or predictions. None for any other."""
        metric = self.limit.metric
        return "accuracy" if metric in HITS_AND_MISSES else metric if metric in RATE_OUTCOMES else None

    @property
    def part(self) -> Part:
        limit = self.limit
        side = " max" if limit.metric == "flag_rate" and limit.is_max else ""
        return Part("judges", self.field, window=f"{limit.metric}{side} {limit.value!r} {self.objective.class_ or ''}")


class Judges(Accumulator):
    """It only gathers trials. A review has them judged."""

    kinds = ("judges", "intakes", "breaches")

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        confidence = model.conditions.settings.confidence
        self.watches = [
            Watch(objective, Limit(objective.metric, limit, side == "max", confidence), field)
            for field in (WHOLE.field, *model.state.segments)
            for objective in model.settings.objectives or []
            if objective.per_segment == bool(field)
            for side, limit in objective.limits.items()
        ]
        self.record: tuple[PastBreach, ...] = ()
        self._intakes = Intakes({each.trial: Intake() for each in self.watches if each.trial})
        self._names = self._present_names()
        """As at the last review: a segment is renamed before it is merged away."""

    def add(self, increment: Increment) -> None:
        conditions = self.model.conditions
        for trial, intake in self._intakes.by_trial.items():
            if not len(ticks := increment.arrivals(trial)):
                continue
            self._rewind(trial, increment.now)
            if conditions.live and conditions.settings.fields.timestamp:
                intake.note_writing(increment.arrivals(trial, as_written=True))
            intake.ticks = Steps.concatenate([intake.ticks, ticks.on_grid(intake.grid)])
            intake.arrived = increment.now
            for watch in self._watching(trial):
                steps = self._steps(watch, increment).on_grid(intake.grid)
                watch.panel.waiting = Steps.concatenate([watch.panel.waiting, steps])
            self._bound_waiting(trial)

    def retract(self, retraction: Retraction) -> None:
        was, actual, _ = retraction
        before, after = (OfEvents(self.model, math.inf, 0, 0, each) for each in (was, was.replaced(actual=actual)))
        for watch in self._watching("accuracy") if self.model.conditions.live else ():
            panel = watch.panel
            panel.removed = Steps.concatenate([panel.removed, self._steps(watch, before)])
            panel.added = Steps.concatenate([panel.added, self._steps(watch, after)])
        self._intakes.corrected += len(was)

    def merge_segments(self, field: str, codes: Codes) -> None:
        gone, values = np.flatnonzero(codes != np.arange(len(codes))).tolist(), self.model.state.segments[field]
        for watch in (each for each in self.watches if each.field == field):
            for segment in gone:
                self.note(watch, watch.panel.end(segment, values.last[segment]))
                if watch.objective.is_by_incident:
                    watch.panel.put_behind(segment, int(codes[segment]))
            watch.panel.forget(gone)

    def batch_ends(self, now: float, read_up_to: float) -> dict[str, Floats]:
        """For each kind of trial. Under a backlog, no pause is a burst's end; in a file, the last row is."""
        self._names, ends = self._present_names(), {}
        for trial, intake in self._intakes.by_trial.items():
            self._rewind(trial, now)
            quiet = (now - intake.arrived) * math.isinf(read_up_to) if self.model.conditions.live else math.inf
            ends[trial] = intake.batch_ends(quiet, read_up_to)
        return ends

    def corrections_are_due(self, now: float) -> bool:
        own = self._intakes
        if own.corrections.time > now + MAX_CLOCK_LEAD:
            own.corrections = Bursts()
        if own.corrected:
            own.corrections.take([max(now, own.corrections.time)], [own.corrected])
            own.corrected = 0
        own.corrections.close(now - own.corrections.time)
        return not own.corrections.is_open

    def test_of(self, watch: Watch) -> SequentialTest:
        """An objective's limits and segments share its budget."""
        segments = sum(len(each.names) for each in self.model.state.segments.values()) if watch.field else 1
        interval = seconds_in(self.model.conditions.settings.false_page_interval)
        return SequentialTest(watch.limit, interval, max(segments, 1) * len(watch.objective.limits))

    def note(self, watch: Watch, endings: Iterable[Ended]) -> None:
        self._record(self._entry(watch, *each) for each in endings)

    def breaches(self) -> tuple[PastBreach, ...]:
        """Those that have ended, and those that have not."""
        return self.record + tuple(
            self._entry(watch, segment, breach, None)
            for watch in self.watches
            for segment, breach in watch.panel.breaches().items()
            if segment in watch.panel.alarms or not self.model.conditions.live
        )

    def encode(self) -> Iterator[tuple[Part, bytes]]:
        yield Part("breaches"), codec.encode(self.record)
        yield Part("intakes"), codec.encode(self._intakes)
        for watch in self.watches:
            names = {segment: self._names[watch.field][segment] for segment in watch.panel.alarms}
            stored = StoredPanel(watch.limit.metric, watch.limit.is_max, self._class_of(watch), names, watch.panel)
            yield watch.part, codec.encode(stored)

    def restore(self, parts: Mapping[Part, bytes], is_alike: bool = True) -> list[str]:
        """What a judge has seen is about one positive class and one direction of its scores. Otherwise it retires."""
        if data := parts.get(Part("breaches")):
            self.record = tuple(codec.decode(data, list[PastBreach]))
        if data := parts.get(Part("intakes")):
            stored = codec.decode(data, Intakes)
            stored.by_trial = {trial: stored.by_trial.get(trial, new) for trial, new in self._intakes.by_trial.items()}
            self._intakes = stored
        watches = {each.part: each for each in self.watches if is_alike}
        for part in (each for each in parts if each.kind == "judges"):
            own = codec.decode(parts[part], StoredPanel)
            if part in watches:
                watches[part].panel = own.panel
                continue
            self._record(
                PastBreach(
                    Segment(part.field, own.segments[segment]),
                    own.class_,
                    own.metric,
                    alarm.since,
                    max(self.model.conditions.started, alarm.since),
                    Limit(own.metric, 0, own.is_max, 0).as_value(alarm.worst_rate),
                )
                for segment, alarm in own.panel.alarms.items()
            )
        self._start_from_windows()
        for watch in (each for each in self.watches if each.objective.is_by_incident):
            # A new judge finds all the incidents so far in its past, whose breaches paged nobody.
            for segment in range(len(self._names[watch.field])):
                watch.panel.rates.setdefault(segment, RateJudge.untempered(self.model.state.latest))
        return []

    def _start_from_windows(self) -> None:
        """A new judge begins with what the longest time window holds."""
        model, spans = self.model, self.model.conditions.settings.time_windows
        breakdowns = cache(lambda: model.accumulator(Windows).freeze(model.conditions.started))
        for watch in (each for each in self.watches if each.trial and spans):
            panel = watch.panel
            known = {*panel.rates, *panel.waiting.segment.tolist()}
            if len(known) >= len(self._names[watch.field]):
                continue
            if isinstance(window := breakdowns()[watch.field].windows[max(spans, key=spans.__getitem__)], FrozenPanes):
                steps = window.steps(watch.limit.metric, model.code_of(watch.objective.class_))
                steps = steps.where(~np.isin(steps.segment, list(known)))
                panel.earlier = steps.at(np.minimum(steps.time, min(model.state.latest, model.conditions.started)))

    def _entry(self, watch: Watch, segment: int, breach: Breach | AreaBreach, ended: float | None) -> PastBreach:
        return PastBreach(
            Segment(watch.field, self._names[watch.field][segment]),
            self._class_of(watch),
            watch.limit.metric,
            breach.started,
            ended and max(ended, breach.started),
            watch.limit.as_value(breach.worst_rate),
        )

    def _record(self, breaches: Iterable[PastBreach]) -> None:
        if new := tuple(breaches):
            every = sorted(self.record + new, key=lambda each: each.started)
            self.record = tuple(every[-MOST_BREACHES:])

    def _class_of(self, watch: Watch) -> str | None:
        code = self.model.code_of(watch.objective.class_)
        return self.model.state.classes.names[code] if code >= 0 else watch.objective.class_

    def _present_names(self) -> dict[str, tuple[str, ...]]:
        segments = self.model.state.segments
        return {WHOLE.field: (WHOLE.value,)} | {field: tuple(each.names) for field, each in segments.items()}

    def _watching(self, trial: str) -> list[Watch]:
        return [each for each in self.watches if each.trial == trial]

    def _steps(self, watch: Watch, increment: Increment) -> Steps:
        return increment.steps(watch.field, watch.limit.metric, self.model.code_of(watch.objective.class_))

    def _bound_waiting(self, trial: str) -> None:
        """The grid that comes out depends only on all that waits, so a file's order does not matter."""
        intake, panels = self._intakes.by_trial[trial], [each.panel for each in self._watching(trial)]
        conditions = self.model.conditions
        live = _MOST_IN_A_FLEET if conditions.is_crowded else _MOST_LIVE
        ticks, rows = live if conditions.live else _MOST_IN_A_FILE

        def is_too_fine() -> bool:
            is_crowded = len(intake.ticks) > _LEAST_TICKS and any(len(each.waiting) > rows for each in panels)
            return is_crowded or len(intake.ticks) > ticks

        while is_too_fine() or any(len(each.waiting) > 2 * rows for each in panels):
            intake.ticks = intake.ticks.on_grid(intake.grid)
            for panel in panels:
                panel.waiting = panel.waiting.on_grid(intake.grid)
            if not is_too_fine():
                return
            intake.grid *= 2

    def _rewind(self, trial: str, now: float) -> None:
        intake = self._intakes.by_trial[trial]
        if self.model.conditions.live and intake.arrived > now + MAX_CLOCK_LEAD:
            intake.rewind(now)
            for watch in self._watching(trial):
                watch.panel.rewind(now)
