"""All that is known of one model's incidents at one moment."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from msgspec import field, structs
from numpy.typing import ArrayLike

from monitor.codec import StoredValue, stored_as
from monitor.incidents.matching import merged
from monitor.incidents.outcomes import Logs
from monitor.incidents.ranges import Range
from monitor.incidents.tables import Listed, Points, Spans
from monitor.stats.arrays import Floats, Ints, run_starts
from monitor.stats.columns import Names
from monitor.stats.events import NONE

LEFT_OUT = {
    "out_of_order": "came too late to be put in order",
    "no_time": "have no time, or one in the future",
    "too_many_entities": "belong to entities past the limit",
}
"""Why events may be left out of incidents."""

_LONGEST_SILENCE = 7 * 86400
_USUAL_UNLABELLED = 100


class Seen(
    StoredValue,
    rename=stored_as("events labelled positive unnamed last_label after_labels watched fields_since"),
    frozen=True,
):
    """The events that were followed."""

    events: int = 0
    labelled: int = 0
    positive: int = 0
    unnamed: int = 0
    last_label: float = -math.inf
    after_labels: int = 0
    watched: Spans = field(default_factory=Spans.blank)
    """When the model had events. A silence of over a week is left out, or one wrong date would dilute a rate."""
    fields_since: dict[str, float] = field(default_factory=dict)
    """For a segment field that was added later, the time after which it has everything."""

    @property
    def newest(self) -> float:
        return float(self.watched.end[-1]) if len(self.watched) else -math.inf

    @property
    def labelled_until(self) -> float:
        """Infinite unless the labels have stopped. Alarms after that may be true or false."""
        return self.last_label if self.after_labels > _USUAL_UNLABELLED else math.inf

    def plus(self, points: Points, unnamed: int | None) -> "Seen":
        """`unnamed` is the number of the entity with no name, if there is one."""
        time, is_labelled = points.time, points.truth != NONE
        if not len(time):
            return self
        last_label = max(self.last_label, float(time.max(where=is_labelled, initial=-math.inf)))
        moments = np.unique(time) if np.ptp(time) > _LONGEST_SILENCE else np.array([time.min(), time.max()])
        watched = self.watched.plus(Spans.blank(len(moments)).replaced(start=moments, end=moments))
        return structs.replace(
            self,
            events=self.events + len(time),
            labelled=self.labelled + int(np.count_nonzero(is_labelled)),
            positive=self.positive + int(np.count_nonzero(points.truth > 0)),
            unnamed=self.unnamed + (0 if unnamed is None else int(np.count_nonzero(points.entity == unnamed))),
            last_label=last_label,
            after_labels=self.after_labels * (last_label == self.last_label) + int(np.count_nonzero(time > last_label)),
            watched=merged(watched, _LONGEST_SILENCE),
        )

    def seconds_until(self, time: ArrayLike) -> Floats:
        """For how long the model had been watched by then."""
        start, end = self.watched.start, self.watched.end
        totals = np.cumsum(end - start)
        knots = np.column_stack((start, end)).ravel(), np.column_stack((totals - (end - start), totals)).ravel()
        return np.asarray(np.interp(np.asarray(time), *knots) if len(start) else np.zeros(np.shape(time)))


class Trace(NamedTuple):
    """One entity's scores, in time order."""

    time: Floats
    score: Floats

    def extremes(self, cells: Ints) -> "Trace":
        """The lowest and highest score in each cell, so that no spike is lost. `cells` ascend."""
        starts, rows = run_starts(cells), np.arange(len(cells))
        sizes = np.diff(starts, append=len(cells))
        are_extreme = (
            self.score == each.reduceat(self.score, starts).repeat(sizes) for each in (np.minimum, np.maximum)
        )
        rows = np.union1d(*(np.maximum.reduceat(rows * each, starts) for each in are_extreme))
        return Trace(self.time[rows], self.score[rows])


class Cut(NamedTuple):
    """What a threshold would have given."""

    threshold: float
    caught: int
    false_alarms: int
    false_positive_rate: float


class Unjudged(NamedTuple):
    """The ranges of a model that are in no figure, or that deserve a second look."""

    unwatched: int = 0
    too_old: int = 0
    strays: Sequence[Range] = ()
    unended: Sequence[Range] = ()


@dataclass(frozen=True, eq=False)
class Findings:
    logs: Logs
    seen: Seen
    incidents: Listed
    alarms: Listed
    """Those that touch no incident."""
    left_out: Mapping[str, int]
    simultaneous: int
    """How many events have the same entity and time as the one before."""
    ranges: Unjudged | None
    """None where labels give the incidents."""
    trace: Callable[[str], Trace | None]
    traced: Sequence[str]
    has_times: bool = True
    """Otherwise each event's number stands for its time."""
    cuts: Callable[[], list[Cut]] = list


def listed(spans: Spans, detected: Floats, names: Sequence[str | None], most: int | None) -> Listed:
    rows = np.argsort(spans.start, kind="stable")[-(most or len(spans)) :]
    entity = Names.of(None if number == NONE else names[number] for number in spans.entity[rows].tolist())
    return Listed.of(start=spans.start[rows], end=spans.end[rows], detected=detected[rows], entity=entity)


def simultaneous(points: Points) -> int:
    return int(np.count_nonzero((points.time[1:] == points.time[:-1]) & (points.entity[1:] == points.entity[:-1])))
