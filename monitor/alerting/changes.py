"""Which of a model's rates are watched for drift, and the changes that were found."""

from dataclasses import dataclass, field, replace

import numpy as np

from monitor.config.settings import DriftSettings
from monitor.stats.arrays import Ints, Mask
from monitor.stats.drift import SCORE_BLOCK, RateWatch, ScoreWatch, Shift
from monitor.stats.events import NONE, SCORE, Events
from monitor.stats.sketch import PREDICTIONS
from monitor.stats.tally import Tally
from monitor.tracking.diagnosis import Diagnosis

_MOST_CLASSES = 10
_MOST_CHANGES = 200
_SETTLES_IN = 3600
BLOCKS = {"recall": 10, "accuracy": 50, "false_positive_rate": 50, "flag_rate": 100}
_MANY_CLASS_BLOCK = 250
_GOLDEN_RATIO = (5**0.5 - 1) / 2
_BETTER = {"recall": 1, "accuracy": 1, "false_positive_rate": -1}
SCORE_DISTRIBUTION = "score_distribution"


@dataclass(frozen=True)
class Change:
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


@dataclass
class Drift:
    rates: dict[str, RateWatch] = field(default_factory=dict)
    scores: dict[int, ScoreWatch] = field(default_factory=dict)
    changes: list[Change] = field(default_factory=list)
    newest: float = 0.0
    """The time of the newest event watched."""
    alarms: list[Change] = field(default_factory=list)

    def in_force(self, since: float, may_raise: bool) -> list[Change]:
        """The latest changes that alarm. While a backlog may hide their end, only those already raised do."""
        latest = {(change.class_, change.metric): change for change in self.changes}.values()
        self.alarms = [
            each for each in latest if each.alarming and each.time > since and (may_raise or each in self.alarms)
        ]
        return self.alarms

    def watch(self, events: Events, diagnosis: Diagnosis, settings: DriftSettings, first_event: int) -> None:
        """Take a model's events, in order; `first_event` were accepted before them."""
        actual, predicted = events.actual, events.predicted
        arrived = events.new & (predicted != NONE)
        complete = (actual != NONE) & (predicted != NONE)

        def record(class_: int | None, metric: str, shifts: list[Shift], trials: Mask) -> None:
            rows: Ints = np.flatnonzero(trials) if shifts else np.zeros(0, np.int64)
            for shift in shifts:
                row = rows[shift.at]
                event = first_event + int(np.count_nonzero(events.new[: row + 1]))
                self._record(diagnosis, class_, metric, shift, event, float(events.time[row]))

        def rate(class_: int | None, metric: str, hits: Mask, trials: Mask) -> None:
            shifts = self._rate(diagnosis, class_, metric).add(hits[trials], settings.min_change)
            record(class_, metric, shifts, trials)

        classes = _watched(diagnosis)
        for code in classes:
            flagged, is_class = predicted == code, actual == code
            rate(code, "flag_rate", flagged, arrived)
            if not diagnosis.is_biased(code):
                rate(code, "recall", flagged, complete & is_class)
                rate(code, "false_positive_rate", flagged, complete & ~is_class)
        if _watches_accuracy(diagnosis, classes):
            rate(None, "accuracy", actual == predicted, complete)
        for class_, key in _score_keys(diagnosis, classes):
            if key in events.scores:
                scored = events.new & ~np.isnan(events.scores[key])
                watch = self.scores.setdefault(key, ScoreWatch())
                shifts = watch.add(events.scores[key][scored], settings.min_score_distance)
                record(class_, SCORE_DISTRIBUTION, shifts, scored)

    def watch_tally(self, tally: Tally, diagnosis: Diagnosis, settings: DriftSettings, event: int, time: float) -> None:
        """Take the counts of events whose order is unknown, as workers send them."""
        counts = tally.confusion.per_class(len(diagnosis.classes))

        def rate(class_: int | None, metric: str, hits: int, misses: int) -> None:
            for shift in self._rate(diagnosis, class_, metric).add_counts(hits, hits + misses, settings.min_change):
                self._record(diagnosis, class_, metric, shift, event, time)

        classes = _watched(diagnosis)
        for code in classes:
            seen = counts.outcomes(code)
            rate(code, "flag_rate", seen.flagged, seen.unflagged)
            rate(code, "recall", seen.tp, seen.fn)
            rate(code, "false_positive_rate", seen.fp, seen.tn)
        if _watches_accuracy(diagnosis, classes):
            rate(None, "accuracy", int(counts.tp.sum()), int(counts.fn.sum()))
        for class_, key in _score_keys(diagnosis, classes):
            if key in tally.scores:
                sketch = tally.scores[key].sketch
                # Quantiles in an order in which any stretch of them is spread like the whole.
                shares = (event + np.arange(min(sketch.counts[PREDICTIONS].sum(), 2 * SCORE_BLOCK))) * _GOLDEN_RATIO % 1
                watch = self.scores.setdefault(key, ScoreWatch())
                for shift in watch.add(sketch.quantiles(shares), settings.min_score_distance):
                    self._record(diagnosis, class_, SCORE_DISTRIBUTION, shift, event, time)

    def _rate(self, diagnosis: Diagnosis, class_: int | None, metric: str) -> RateWatch:
        key = f"{metric} {class_}"
        if key not in self.rates:
            dilute = metric in ("false_positive_rate", "flag_rate") and len(diagnosis.occurring) > _MOST_CLASSES
            self.rates[key] = RateWatch(_MANY_CLASS_BLOCK if dilute else BLOCKS[metric])
        return self.rates[key]

    def _record(
        self, diagnosis: Diagnosis, class_: int | None, metric: str, shift: Shift, event: int, time: float
    ) -> None:
        change = Change(None if class_ is None else diagnosis.classes[class_], metric, event, time, *shift[1:])
        earlier = [each for each in self.changes if (each.class_, each.metric) == (change.class_, metric)]
        change = replace(change, is_return=bool(earlier) and change.undoes(earlier[-1]))
        self.changes = sorted([*self.changes, change], key=lambda each: each.event)[-_MOST_CHANGES:]


def _watched(diagnosis: Diagnosis) -> list[int]:
    """The positive class, or else the first ten to occur; and those with an objective."""
    if diagnosis.misnamed_predictions:
        return []
    main = diagnosis.occurring[:_MOST_CLASSES] if diagnosis.positive is None else [diagnosis.positive]
    named = (diagnosis.code_of(objective.class_) for objective in diagnosis.settings.objectives or [])
    return sorted({*main, *(code for code in named if code is not None)})


def _watches_accuracy(diagnosis: Diagnosis, classes: list[int]) -> bool:
    """With many classes, accuracy stands in for those that have no watch of their own."""
    return len(diagnosis.occurring) > 2 and bool(classes) and not any(map(diagnosis.is_biased, classes))


def _score_keys(diagnosis: Diagnosis, classes: list[int]) -> list[tuple[int | None, int]]:
    own = [(code, code) for code in classes if diagnosis.score_key(code, diagnosis.total) == code]
    return [(diagnosis.positive, SCORE), *own]
