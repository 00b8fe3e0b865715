"""All that is known of one model's incidents at one moment."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from monitor.incidents.outcomes import Logs
from monitor.incidents.ranges import Range
from monitor.incidents.seen import Seen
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
    lagged_at: float = 0.0
    """When, by the clock, an entity last sent events that left it far behind the others."""


class Stuck(NamedTuple):
    entities: Sequence[str] = ()
    """Those whose alarm has gone on for over a day, outside any labelled incident."""
    active: int = 0


_NONE_STUCK = Stuck()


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
    stuck: Stuck = _NONE_STUCK


def listed(spans: Spans, detected: Floats, names: NDArray[Any], most: int | None) -> Listed:
    rows = np.argsort(spans.start, kind="stable")[-(most or len(spans)) :]
    entity = Names.of(None if number == NONE else names[number] for number in spans.entity[rows].tolist())
    return Listed.of(start=spans.start[rows], end=spans.end[rows], detected=detected[rows], entity=entity)


def simultaneous(points: Points) -> int:
    return int(np.count_nonzero((points.time[1:] == points.time[:-1]) & (points.entity[1:] == points.entity[:-1])))
