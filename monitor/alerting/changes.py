"""Which of a model's rates are watched for drift, and the changes that were found."""

from collections.abc import Iterator, Mapping
from typing import Any

import msgspec
import numpy as np
from msgspec import structs

from monitor import codec
from monitor.codec import Stored, StoredValue, stored_as
from monitor.config.settings import seconds_in
from monitor.stats.drift import RateWatch, ScoreWatch, Shift
from monitor.stats.events import SCORE
from monitor.stats.time_window import MAX_CLOCK_LEAD
from monitor.tracking.diagnosis import Diagnosis
from monitor.tracking.doubts import Doubts
from monitor.tracking.increment import Counts, Increment, Sample
from monitor.tracking.model import Accumulator, Model, Part

_MOST_CLASSES = 10
_MOST_CHANGES = 200
_SETTLES_IN = 3600
BLOCKS = {"recall": 10, "accuracy": 50, "false_positive_rate": 50, "flag_rate": 100}
_MANY_CLASS_BLOCK = 250
_BETTER = {"recall": 1, "accuracy": 1, "false_positive_rate": -1}
SCORE_DISTRIBUTION = "score_distribution"


class Change(StoredValue, rename=stored_as("class_ metric event time before after size is_return"), frozen=True):
    class_: str | None
    metric: str
    event: int
    time: float
    """NaN for events without times."""
    before: float
    after: float
    size: float
    is_return: bool = False
    """It undoes the change before it."""

    @property
    def improves(self) -> bool:
        return (self.after - self.before) * _BETTER.get(self.metric, 0) > 0

    @property
    def alarming(self) -> bool:
        return not (self.improves or self.is_return)

    def undoes(self, last: "Change") -> bool:
        # An improvement that has lasted is the new normal, and losing it is news.
        settled = last.is_return or (last.improves and self.time - last.time > _SETTLES_IN)
        return not settled and abs(self.after - last.before) < abs(last.after - last.before) / 2


class Watches(Stored, rename=stored_as("rates scores changes newest alarms")):
    rates: dict[str, RateWatch] = msgspec.field(default_factory=dict)
    scores: dict[int, ScoreWatch] = msgspec.field(default_factory=dict)
    changes: list[Change] = msgspec.field(default_factory=list)
    newest: float = 0.0
    """The time of the newest event watched."""
    alarms: list[Change] = msgspec.field(default_factory=list)


class Drift(Accumulator):
    kinds = ("drift",)

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self._settings, self._own = model.conditions.settings.drift, Watches()

    @property
    def changes(self) -> list[Change]:
        return self._own.changes

    def review(self, now: float, may_raise: bool) -> list[Change]:
        """The latest changes that alarm. While a backlog may hide their end, only those already raised do."""
        own, since = self._own, now - seconds_in(self._settings.hold)
        latest = {(change.class_, change.metric): change for change in own.changes}.values()
        own.alarms = [
            each for each in latest if each.alarming and each.time > since and (may_raise or each in own.alarms)
        ]
        return own.alarms

    def add(self, increment: Increment) -> None:
        if not self._settings.enabled:
            return
        increment, diagnosis = self._timely(increment), Diagnosis.of(self.model)
        doubts = Doubts(diagnosis)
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
            if len((scores := increment.scores(key)).values):
                watch = self._own.scores.setdefault(key, ScoreWatch())
                for shift in watch.add(scores.values, self._settings.min_score_distance):
                    self._record(diagnosis, class_, SCORE_DISTRIBUTION, shift, scores)

    def encode(self) -> Iterator[tuple[Part, bytes]]:
        yield Part("drift"), codec.encode(self._own)

    def restore(self, parts: Mapping[Part, bytes]) -> list[str]:
        self._own = codec.decode(parts[Part("drift")], Watches)
        return []

    def _timely(self, increment: Increment) -> Increment:
        """A lagging partition replays a past that drift detection has left; it would look like a change."""
        if not self.model.conditions.live:
            return increment
        newest = min(self._own.newest, increment.now + MAX_CLOCK_LEAD)  # The clock may have been wrong.
        self._own.newest = float(np.max(increment.times[-1:], initial=newest))
        return increment.since(newest - 2 * MAX_CLOCK_LEAD)

    def _watch_rate(self, diagnosis: Diagnosis, class_: int | None, metric: str, increment: Increment) -> None:
        rates, key, least = self._own.rates, f"{metric} {class_}", self._settings.min_change
        if key not in rates:
            dilute = metric in ("false_positive_rate", "flag_rate") and len(diagnosis.occurring) > _MOST_CLASSES
            rates[key] = RateWatch(_MANY_CLASS_BLOCK if dilute else BLOCKS[metric])
        sample = increment.trials(metric, class_ or 0)
        if isinstance(trials := sample.values, Counts):
            shifts = rates[key].add_counts(trials.hits, sum(trials), least)
        else:
            shifts = rates[key].add(trials, least)
        for shift in shifts:
            self._record(diagnosis, class_, metric, shift, sample)

    def _record(self, diagnosis: Diagnosis, class_: int | None, metric: str, shift: Shift, sample: Sample[Any]) -> None:
        name, own = None if class_ is None else diagnosis.classes[class_], self._own
        change = Change(name, metric, *sample.place(shift.at), *shift[1:])
        earlier = [each for each in own.changes if (each.class_, each.metric) == (name, metric)]
        change = structs.replace(change, is_return=bool(earlier) and change.undoes(earlier[-1]))
        own.changes = sorted([*own.changes, change], key=lambda each: each.event)[-_MOST_CHANGES:]
