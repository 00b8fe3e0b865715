"""Which of a model's rates are watched for drift, and the changes that were found."""

import math
from bisect import bisect
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from zoneinfo import ZoneInfo

import msgspec
import numpy as np
from msgspec import structs

from monitor import codec
from monitor.alerting.change import SCORE_DISTRIBUTION, Change
from monitor.alerting.course import Course
from monitor.alerting.record import Record
from monitor.alerting.timetable import Timetable
from monitor.codec import Stored, stored_as
from monitor.config.settings import VERSION, seconds_in
from monitor.stats.cycle import SLOT, Precedents, Slots
from monitor.stats.drift import SCORE_BLOCK, RateWatch, ScoreWatch, Shift
from monitor.stats.events import SCORE
from monitor.stats.stoppage import Stoppage
from monitor.stats.time_window import MAX_CLOCK_LEAD
from monitor.tracking.diagnosis import Diagnosis
from monitor.tracking.doubts import Doubts
from monitor.tracking.increment import Increment, Sample
from monitor.tracking.model import Accumulator, Model, Part
from monitor.tracking.segments import SegmentValues

_MOST_CLASSES = 10
_MOST_CHANGES, _MOST_EXPECTED = 200, 100
BLOCKS = {"recall": 10, "accuracy": 50, "false_positive_rate": 50, "flag_rate": 100}
_MANY_CLASS_BLOCK = 250
_BLOCKS_PER_LOOK = 5
_UNLABELLED = ("flag_rate", SCORE_DISTRIBUTION)
_NO_SLOTS = Slots()
_LEAD_OF_A_BREACH, _LONGEST_LEAD = 2 * SLOT, 6 * 3600


class Watches(Stored, rename=stored_as("rates scores changes newest alarms courses")):
    rates: dict[str, RateWatch] = msgspec.field(default_factory=dict)
    scores: dict[int, ScoreWatch] = msgspec.field(default_factory=dict)
    changes: list[Change] = msgspec.field(default_factory=list)
    newest: float = 0.0
    """The time of the newest event watched."""
    alarms: list[Change] = msgspec.field(default_factory=list)
    courses: dict[str, Course] = msgspec.field(default_factory=dict)


class Drift(Accumulator):
    """A fold finds shifts. A review says what they mean, since only then are the breaches known."""

    kinds = ("drift", "slots")

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self._settings, self._own = model.conditions.settings.drift, Watches()
        self._past: dict[str, Slots] = {}

    @property
    def changes(self) -> list[Change]:
        return self._own.changes

    def add(self, increment: Increment) -> None:
        if not self._settings.enabled:
            return
        diagnosis = Diagnosis.of(self.model)
        doubts = Doubts(diagnosis)
        for each in self._timely(increment):
            self._watch(each, diagnosis, doubts)

    def _watch(self, increment: Increment, diagnosis: Diagnosis, doubts: Doubts) -> None:
        main = diagnosis.occurring[:_MOST_CLASSES] if diagnosis.positive is None else []
        classes = [code for code in sorted({*main, *diagnosis.featured}) if not doubts.spoil("flag_rate", code)]
        for code in classes:
            for metric in ("flag_rate", "recall", "false_positive_rate"):
                if not doubts.spoil(metric, code):
                    self._watch_rate(diagnosis, code, metric, increment)
        # With many classes, accuracy stands in for those that have no watch of their own.
        if len(diagnosis.occurring) > 2 and classes and not any(doubts.spoil("recall", code) for code in classes):
            self._watch_rate(diagnosis, None, "accuracy", increment)
        keys = [(diagnosis.positive, SCORE), *((code, code) for code in classes if diagnosis.score_key(code) == code)]
        for class_, key in keys:
            if len((sample := increment.scores(key)).observed):
                least = self._settings.min_score_distance
                shifts = self._own.scores.setdefault(key, ScoreWatch()).add(sample.observed, least)
                self._follow(SCORE_DISTRIBUTION, key, class_, sample, shifts)

    def review(self, now: float, breaches: Callable[[], Record], may_raise: bool) -> list[Change]:
        """The latest changes that alarm. While a backlog may hide their end, only those already raised do."""
        own, live = self._own, self.model.conditions.live
        latest = own.newest if live else self.model.state.latest
        slot = int(latest // SLOT) if math.isfinite(latest) else 0
        for key, course in own.courses.items():
            course.rewind(slot)
            if course.found or course.looked != slot - live:
                self._interpret(key, course, slot - live, latest, breaches)
            if live:
                self._past[key] = course.put_away(self._past.get(key, _NO_SLOTS), slot, self._versions)
        if live:
            news = {(each.class_, each.metric): each for each in own.changes if not each.expected}.values()
            raised = {(each.class_, each.metric, each.event) for each in own.alarms}
            own.alarms = [
                each
                for each in news
                if self._is_in_force(each, now) and (may_raise or (each.class_, each.metric, each.event) in raised)
            ]
        return own.alarms

    def encode(self) -> Iterator[tuple[Part, Slots | bytes]]:
        yield Part("drift"), codec.encode(self._own)
        yield from ((Part("slots", window=key), each) for key, each in self._past.items() if len(each))

    def restore(self, parts: Mapping[Part, bytes]) -> list[str]:
        self._own = codec.decode(parts[Part("drift")], Watches)
        self._past = {part.window: codec.decode(data, Slots) for part, data in parts.items() if part.kind == "slots"}
        return []

    @property
    def _versions(self) -> list[str]:
        return self.model.state.segments[VERSION].names if self.model.conditions.settings.is_version(VERSION) else []

    def _timely(self, increment: Increment) -> Iterable[Increment]:
        """A lagging partition replays a past that drift detection has left; it would look like a change."""
        if not self.model.conditions.live:
            return [increment]
        newest = min(self._own.newest, increment.now + MAX_CLOCK_LEAD)  # The clock may have been wrong.
        self._own.newest = float(np.max(increment.times[-1:], initial=newest))
        return increment.stretches(newest - 2 * MAX_CLOCK_LEAD)

    def _watch_rate(self, diagnosis: Diagnosis, class_: int | None, metric: str, increment: Increment) -> None:
        rates, key = self._own.rates, f"{metric} {class_}"
        if not len((sample := increment.trials(metric, class_ or 0)).observed):
            return
        if key not in rates:
            dilute = metric in ("false_positive_rate", "flag_rate") and len(diagnosis.occurring) > _MOST_CLASSES
            rates[key] = RateWatch(_MANY_CLASS_BLOCK if dilute else BLOCKS[metric])
        shifts = rates[key].add(sample.observed, self._settings.min_change)
        self._follow(metric, class_, class_, sample, shifts, metric == "flag_rate" and class_ in diagnosis.featured)

    def _follow(
        self,
        metric: str,
        of: int | None,
        class_: int | None,
        sample: Sample,
        shifts: list[Shift],
        may_stop: bool = False,
    ) -> None:
        courses, key = self._own.courses, f"{metric} {of}"
        course = courses.get(key) or courses.setdefault(key, Course(metric, class_))
        course.class_, course.stoppage = class_, (course.stoppage or Stoppage()) if may_stop else None
        # Joined labels come in an order of their own, so a young version's are not like the others'.
        compares = metric in _UNLABELLED or not self.model.conditions.joins_labels
        course.count(sample)
        course.follow_versions(sample, self._versions, compares, self._least(course), self._inflation(key))
        course.note(sample, shifts)

    def _least(self, course: Course) -> float:
        return self._settings.min_score_distance if course.metric == SCORE_DISTRIBUTION else self._settings.min_change

    def _inflation(self, key: str) -> float:
        return self._own.rates[key].inflation if key in self._own.rates else 1.0

    def _interpret(self, key: str, course: Course, closed: int, latest: float, breaches: Callable[[], Record]) -> None:
        own, name = self._own, self._name_of(course)
        was = [each for each in own.changes if (each.class_, each.metric) == (name, course.metric)]
        trials = _BLOCKS_PER_LOOK * own.rates[key].block if key in own.rates else SCORE_BLOCK // 2
        changes, precedents = list(was), partial(self._precedents, key, breaches)
        Timetable(course, changes, precedents, self._least(course), trials).follow(closed, latest)
        if changes != was:
            every = [each for each in own.changes if (each.class_, each.metric) != (name, course.metric)]
            every += (structs.replace(each, class_=name) for each in changes)
            every.sort(key=lambda each: (each.event, each.metric))
            news, expected = ([each for each in every if each.expected == kind] for kind in (False, True))
            own.changes = sorted(news[-_MOST_CHANGES:] + expected[-_MOST_EXPECTED:], key=lambda each: each.event)

    def _precedents(self, key: str, breaches: Callable[[], Record]) -> Precedents:
        own = self._own
        faults = [span for each in own.courses.values() for span in each.stoppages]
        # A breach is dated when it paged. It began earlier, perhaps with a change that was found.
        found = (*own.changes, *(each for course in own.courses.values() for each in course.found))
        news = sorted(each.time for each in found if each.alarming and each.time == each.time)
        versions = self.model.state.segments[VERSION] if self._versions else SegmentValues()
        served = dict(zip(versions.names, versions.last, strict=True))
        for each in breaches():
            is_former = served.get(each.version or "", math.inf) < each.started - _LEAD_OF_A_BREACH
            if is_former and own.courses[key].metric in _UNLABELLED:
                continue  # Its late labels say nothing of today's predictions.
            earlier = news[bisect(news, each.started - _LONGEST_LEAD) : bisect(news, each.started)]
            faults.append(((earlier or [each.started])[-1] - _LEAD_OF_A_BREACH, each.ended or math.inf))
        slots = self._past.get(key, _NO_SLOTS).plus(own.courses[key].recent)
        return Precedents(slots, faults, ZoneInfo(self.model.conditions.settings.timezone), self._inflation(key))

    def _name_of(self, course: Course) -> str | None:
        return None if course.class_ is None else self.model.state.classes.names[course.class_]

    def _is_in_force(self, change: Change, now: float) -> bool:
        is_fresh = change.alarming and change.time > now - seconds_in(self._settings.hold)
        if not change.is_stoppage:
            return is_fresh
        states = [
            each.stoppage.state
            for each in self._own.courses.values()
            if each.stoppage and self._name_of(each) == change.class_
        ]
        is_serving = now - self._own.newest <= seconds_in(self.model.conditions.settings.retire_after)
        return ("stopped" in states and is_serving and self._settings.enabled) or ("fallen" in states and is_fresh)
