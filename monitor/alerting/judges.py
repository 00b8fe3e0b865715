"""A model's panels of judges, and what feeds them."""

import dataclasses
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import cache

import msgspec
import numpy as np

from monitor import codec
from monitor.alerting.intake import Intake
from monitor.alerting.panel import Ended, Panel
from monitor.alerting.record import PastBreach, Record, extended, told_once
from monitor.alerting.watches import REVIEWS, Watch, watches_of
from monitor.codec import Stored, stored_as
from monitor.config.settings import VERSION, seconds_in
from monitor.stats.area_judge import AreaBreach
from monitor.stats.arrays import Codes, Floats
from monitor.stats.bursts import Bursts
from monitor.stats.events import Events
from monitor.stats.limits import Limit
from monitor.stats.sequential import Breach, RateJudge, SequentialTest
from monitor.stats.steps import Steps, finest
from monitor.stats.time_window import MAX_CLOCK_LEAD, FrozenPanes
from monitor.tracking.increment import Increment
from monitor.tracking.model import Accumulator, Model, Part, Retraction
from monitor.tracking.of_events import OfEvents
from monitor.tracking.reviews import Reviews
from monitor.tracking.segments import WHOLE, Segment
from monitor.tracking.windows import Windows

# So many times, and so many rows for one panel, are judged at once. With more, the grid widens.
_MOST_LIVE, _MOST_IN_A_FILE = (10_000, 50_000), (50_000, 500_000)
_MOST_IN_A_FLEET = (1_000, 2_000)  # Its many panels must not keep a review waiting.
_LEAST_TICKS = 16
_AT_ONCE_SECONDS = 3600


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


class Judges(Accumulator):
    """It only gathers trials. A review has them judged."""

    kinds = ("judges", "intakes", "breaches")

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self.watches, self._reviews = watches_of(model), model.accumulator(Reviews)
        self.record: Record = ()
        """The breaches that have ended."""
        self._intakes = Intakes({each.trial: Intake() for each in self.watches if each.trial})
        if self._reviews.windows and any(each.limit.metric == "precision" for each in self.watches):
            self._intakes.by_trial[REVIEWS] = Intake()
        self._names = self._present_names()
        """As at the last review: a segment is renamed before it is merged away."""

    def add(self, increment: Increment) -> None:
        if isinstance(increment, OfEvents) and "defaulted" in increment.events.arrays:
            increment = dataclasses.replace(increment, events=self._with_unreviewed_as_right(increment.events))
        for trial in self._intakes.by_trial.keys() - {REVIEWS}:
            self._take(trial, trial, increment)

    def retract(self, retraction: Retraction) -> None:
        was, actual, _ = retraction
        self._correct("accuracy", self._with_unreviewed_as_right(was), actual)

    def add_answers(self, increment: OfEvents) -> None:
        if self._reviewable and len(reviews := increment.events.where(self._reviews.among(increment.events))):
            increment = dataclasses.replace(increment, events=reviews)
            for watch in (each for each in self._reviewable if not each.by_reviews):
                watch.panel.hold(self._weighed(watch, increment))
            self._take(REVIEWS, "accuracy", increment)

    def retract_answers(self, retraction: Retraction) -> None:
        rows = self._reviews.among(retraction.was)
        if self._reviewable and len(was := retraction.was.where(rows)):
            for watch in (each for each in self._reviewable if not each.by_reviews):
                before, after = self._before_and_after(watch, was, retraction.actual[rows])
                watch.panel.hold(Steps(after.segment, after.time, after.hits - before.hits, 0 * after.trials))
            self._correct(REVIEWS, was, retraction.actual[rows])

    def read_up_to(self, time: float) -> bool:
        for watch in self._reviewable:
            watch.by_reviews = self._reviews.coverage is not None
            if watch.by_reviews and len(watch.panel.held):
                watch.panel.release(self._reviews.uptake.covered_since)
        return False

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
        """An objective's limits share its budget. So do its segments, or the model and its present versions."""
        settings, judges = self.model.conditions.settings, 0
        if watch.objective.per_segment:
            judges = sum(len(self.model.state.segments[field].names) for field in settings.segments)
        elif settings.fields.version and not watch.objective.is_by_incident:
            heard = self.twin(watch, VERSION).panel.heard.values()
            judges = 1 + max(sum(time > max(heard) - _AT_ONCE_SECONDS for time in heard), 1)
        interval = seconds_in(settings.false_page_interval)
        return SequentialTest(watch.limit, interval, max(judges, 1) * len(watch.objective.limits))

    def twin(self, watch: Watch, field: str) -> Watch:
        """The same limit, for the whole model or for its versions."""
        alike = (each for each in self.watches if (each.objective, each.limit) == (watch.objective, watch.limit))
        return next(each for each in alike if each.field == field)

    def note(self, watch: Watch, endings: Iterable[Ended]) -> None:
        self.record = extended(self.record, (self._entry(watch, *each) for each in endings))

    def breaches(self) -> Record:
        """Those that have ended, and those that have not."""
        lasting = (
            self._entry(watch, segment, breach, None)
            for watch in self.watches
            for segment, breach in watch.panel.breaches().items()
            if segment in watch.panel.alarms or not self.model.conditions.live
        )
        return told_once((*self.record, *lasting))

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
        former: dict[tuple[str, bool, str | None], dict[str, Panel]] = defaultdict(dict)
        for part in (each for each in parts if each.kind == "judges"):
            own = codec.decode(parts[part], StoredPanel)
            if part in watches:
                watches[part].panel = own.panel
                continue
            former[own.metric, own.is_max, own.class_][part.field] = own.panel
            retired = (
                PastBreach(
                    Segment(part.field, own.segments[segment]),
                    own.class_,
                    own.metric,
                    alarm.since,
                    max(self.model.conditions.started, alarm.since),
                    Limit(own.metric, 0, own.is_max, 0).as_value(alarm.worst_rate),
                ).with_version(self.model.conditions.settings, own.panel.blames.get(segment))
                for segment, alarm in own.panel.alarms.items()
            )
            self.record = extended(self.record, retired)
        self.read_up_to(self.model.conditions.started)
        self._start_from_windows()
        for watch in (each for each in watches.values() if each.trial and each.part not in parts):
            self._keep_recoveries(watch, former[watch.limit.metric, watch.limit.is_max, self._class_of(watch)])
        for watch in (each for each in self.watches if each.objective.is_by_incident):
            # A new judge finds all the incidents so far in its past, whose breaches paged nobody.
            for segment in range(len(self._names[watch.field])):
                watch.panel.rates.setdefault(segment, RateJudge.untempered(self.model.state.latest))
        return []

    def _keep_recoveries(self, watch: Watch, former: Mapping[str, Panel]) -> None:
        """`former` has the panels of the limit that this one replaces. An outage that has ended is not judged again."""
        judges = former.get(watch.field, Panel()).rates
        if watch.field == WHOLE.field and self.model.conditions.settings.is_version(VERSION) and VERSION in former:
            # The whole model's judge hands its breach to a version's, and only that one sees the end.
            every = [*judges.values(), *former[VERSION].rates.values()]
            has_ended = judges and not former[VERSION].breaches()
            judges = {0: max(every, key=lambda each: (bool(each.recovered), each.settled))} if has_ended else {}
        watch.panel.start_after({segment: each for segment, each in judges.items() if each.recovered})

    def _start_from_windows(self) -> None:
        """A new judge begins with what the time windows hold. A long one's pane would pool a fault with its end."""
        model, names = self.model, self.model.conditions.settings.time_windows_by_length
        frozen = cache(lambda source: source.freeze(model.conditions.started))
        for watch in (each for each in self.watches if each.trial and names):
            panel = watch.panel
            known = {*panel.rates, *panel.waiting.segment.tolist()}
            if len(known) >= len(self._names[watch.field]):
                continue
            breakdowns = frozen(self._reviews if watch.by_reviews else model.accumulator(Windows))
            windows = (breakdowns[watch.field].windows[name] for name in names)
            code = model.code_of(watch.objective.class_)
            steps = finest(each.steps(watch.limit.metric, code) for each in windows if isinstance(each, FrozenPanes))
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
        ).with_version(self.model.conditions.settings, watch.panel.blames.get(segment))

    def _class_of(self, watch: Watch) -> str | None:
        code = self.model.code_of(watch.objective.class_)
        return self.model.state.classes.names[code] if code >= 0 else watch.objective.class_

    def _present_names(self) -> dict[str, tuple[str, ...]]:
        segments = self.model.state.segments
        return {WHOLE.field: (WHOLE.value,)} | {field: tuple(each.names) for field, each in segments.items()}

    @property
    def _reviewable(self) -> list[Watch]:
        of_precision = (each for each in self.watches if each.limit.metric == "precision" and self._reviews.windows)
        return [each for each in of_precision if self.model.code_of(each.objective.class_) != self.model.default_class]

    def _with_unreviewed_as_right(self, pairs: Events) -> Events:
        """Where flags are reviewed, one that took the default is unknown, and counts in the model's favour."""
        if self._reviews.coverage is None or "defaulted" not in pairs.arrays:
            return pairs
        is_unknown = (pairs.arrays["defaulted"] == 1) & self.model.flags(pairs)
        return pairs.replaced(actual=np.where(is_unknown, pairs.predicted, pairs.actual))

    def _take(self, trial: str, rate: str, increment: Increment) -> None:
        """`rate` has all the trials of this kind."""
        conditions, intake, watches = self.model.conditions, self._intakes.by_trial[trial], self._watching(trial)
        if not watches or not len(ticks := increment.arrivals(rate)):
            return
        self._rewind(trial, increment.now)
        if conditions.live and conditions.settings.fields.timestamp:
            intake.note_writing(increment.arrivals(rate, as_written=True))
        intake.ticks = Steps.concatenate([intake.ticks, ticks.on_grid(intake.grid)])
        intake.arrived = increment.now
        for watch in watches:
            steps = self._weighed(watch, increment).on_grid(intake.grid)
            watch.panel.waiting = Steps.concatenate([watch.panel.waiting, steps])
        self._bound_waiting(trial)

    def _correct(self, trial: str, was: Events, actual: Codes) -> None:
        for watch in self._watching(trial) if self.model.conditions.live else ():
            panel, (before, after) = watch.panel, self._before_and_after(watch, was, actual)
            panel.removed = Steps.concatenate([panel.removed, before])
            panel.added = Steps.concatenate([panel.added, after])
            if self.model.conditions.settings.fields.weight:
                # Errors that come only as corrections may be the heavy ones. They weigh on their time and the present.
                corrected = OfEvents(self.model, math.inf, 0, 0, was.replaced(actual=actual))
                own = [self._steps(watch, corrected, power) for power in range(3)]
                panel.sampling.add(*own)
                panel.sampling.add(*(each.at(np.maximum(each.time, self.model.state.latest)) for each in own))
        self._intakes.corrected += len(was)

    def _before_and_after(self, watch: Watch, was: Events, actual: Codes) -> list[Steps]:
        return [
            self._steps(watch, OfEvents(self.model, math.inf, 0, 0, each))
            for each in (was, was.replaced(actual=actual))
        ]

    def _watching(self, trial: str) -> list[Watch]:
        return [each for each in self.watches if each.trial == trial]

    def _steps(self, watch: Watch, increment: Increment, power: int = 1) -> Steps:
        return increment.steps(watch.field, watch.limit.metric, self.model.code_of(watch.objective.class_), power)

    def _weighed(self, watch: Watch, increment: Increment) -> Steps:
        """The steps, once the panel knows how they were sampled."""
        steps = self._steps(watch, increment)
        if self.model.conditions.settings.fields.weight:
            watch.panel.sampling.add(self._steps(watch, increment, 0), steps, self._steps(watch, increment, 2))
        return steps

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
