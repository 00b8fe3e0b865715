"""The log of a field's outcomes, from which any window's counts are read. Old rows pool; totals stay exact."""

from collections.abc import Iterable
from enum import IntEnum
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from monitor.incidents.tables import Column, Points, Runs, Table
from monitor.stats.arrays import Codes, Floats, Mask, run_starts
from monitor.stats.metrics import IncidentCounts

CELLS = 64
"""A cell of time is no wider than its age over this, or than a second."""

MOSTLY, TELLING_EVENTS = 0.5, 20
"""A detector flags most events if it flags this share of those outside incidents, on about so many or more."""

_MOST_ROWS = 50_000
# Cells, and bits of a delay or a size. A log that stays too long takes the next pair.
_RESOLUTIONS = ((CELLS, 52), (CELLS, 7), (CELLS // 4, 5), (CELLS // 16, 4))


class Kind(IntEnum):
    CAUGHT = 0
    """Its value is the delay."""
    MISSED = 1
    SIZE = 2
    """Each incident has one of these too, whose value is its number of events."""
    FALSE_ALARM = 3
    OUTSIDE = 4
    """Events outside incidents. Its value is the seconds before its time over which they are spread."""
    FLAGGED_OUTSIDE = 5
    LEFT_OUT = 6
    """Events that could not be followed."""
    REFUSED = 7
    """The same again, dated when they came."""


def edges_by_age(newest: float, cells: int = CELLS) -> Floats:
    """Where cells end, ascending. As `newest` advances, cells only merge, so what was pooled stays in one cell."""
    widths = 2.0 ** np.arange(36)[:, None]
    return np.unique((np.floor(newest / widths) + 1 - np.arange(2 * cells + 2)) * widths)


class Outcomes(Table, frozen=True):
    kind = Column[NDArray[np.int8]](np.int8)
    code = Column[Codes](np.int32)
    """The segment's."""
    time = Column[Floats](np.float64)
    value = Column[Floats](np.float64)
    count = Column[Floats](np.float64)
    """Below 0 to take some back."""

    @staticmethod
    def rows(kind: ArrayLike, code: Codes, time: Floats, value: ArrayLike = 0, count: ArrayLike = 1) -> "Outcomes":
        """Those of no segment are left out."""
        kinds, values, counts = (
            np.broadcast_to(each, len(time)).astype(dtype)
            for each, dtype in ((kind, np.int8), (value, np.float64), (count, np.float64))
        )
        return Outcomes.of(kind=kinds, code=code, time=time, value=values, count=counts).where(code >= 0)

    @staticmethod
    def of_incidents(code: Codes, start: Floats, end: Floats, detected: Floats, size: ArrayLike) -> "Outcomes":
        """An incident counts when it is caught, or when it ends uncaught."""
        missed = np.isnan(detected)
        time, delay = np.where(missed, end, detected), np.where(missed, 0, detected - start)
        verdicts = Outcomes.rows(np.where(missed, Kind.MISSED, Kind.CAUGHT), code, time, delay)
        return verdicts.plus(Outcomes.rows(Kind.SIZE, code, time, size))

    @staticmethod
    def of_runs(field: str, incidents: Runs, false_alarms: Runs, over: Floats) -> "Outcomes":
        """`over` is when each alarm was over, and so known to be false."""
        size = incidents.after - incidents.before
        own = Outcomes.of_incidents(incidents.segment(field), incidents.start, incidents.end, incidents.detected, size)
        return own.plus(Outcomes.rows(Kind.FALSE_ALARM, false_alarms.segment(field), over))

    @staticmethod
    def of_events(fields: Iterable[str], points: Points, chosen: dict[Kind, Mask], newest: float) -> "Logs":
        """They are many, so they come pooled."""
        edges = edges_by_age(newest)
        first, last = edges.searchsorted([points.time.min(initial=newest), points.time.max(initial=-np.inf)]).tolist()
        edges = np.minimum(edges[first : max(first, last) + 1], newest)
        cell, logs = edges.searchsorted(points.time), {}
        for field in fields:
            logs[field] = Outcomes.blank()
            keys = (points.segment(field) + 1) * len(edges) + cell if field else cell + len(edges)
            for kind, mask in chosen.items():
                counts = np.bincount(keys[mask])
                held = np.flatnonzero(counts)
                codes = (held // len(edges) - 1).astype(np.int32)
                logs[field] = logs[field].plus(Outcomes.rows(kind, codes, edges[held % len(edges)], 0, counts[held]))
        return logs

    def pooled(self, newest: float) -> "Outcomes":
        log = self
        for cells, bits in _RESOLUTIONS if len(self) else ():
            fraction, exponent = np.frexp(log.value)
            value = np.ldexp(np.round(np.ldexp(fraction, bits + 1)), exponent - bits - 1)
            keys = value, edges_by_age(newest, cells).searchsorted(log.time), log.code, log.kind
            order = np.lexsort(keys)
            starts, log = run_starts(*(each[order] for each in keys)), log.replaced(value=value)[order]
            time, count = np.maximum.reduceat(log.time, starts), np.add.reduceat(log.count, starts)
            if len(log := log[starts].replaced(time=time, count=count)) <= _MOST_ROWS:
                break
        return log

    def between(self, since: float, until: float) -> "Outcomes":
        """After `since`, and up to `until`. What is spread over time counts for its share."""
        share = ((self.time > since) & (self.time <= until)).astype(np.float64)
        if len(spread := np.flatnonzero((self.kind == Kind.OUTSIDE) & (self.value > 0))):
            end, seconds = self.time[spread], self.value[spread]
            share[spread] = (np.minimum(end, until) - np.maximum(end - seconds, since)).clip(0) / seconds
        return self.replaced(count=self.count * share).where(share > 0)


Logs = dict[str, Outcomes]
"""By segment field, with the whole model's under no name."""


def added(logs: Logs, *others: Logs) -> Logs:
    return {field: log.plus(*(each[field] for each in others if field in each)) for field, log in logs.items()}


class Counted:
    """The outcomes of one window, for each segment of a field."""

    def __init__(self, outcomes: Outcomes, segments: int, days: float | None) -> None:
        """`days` were watched for false alarms. It is None if no alarm in the window can be called false yet."""
        self._outcomes, self.days = outcomes, days
        keys = outcomes.code.astype(np.int64) * len(Kind) + outcomes.kind
        self.totals = np.bincount(keys, outcomes.count, segments * len(Kind)).reshape(-1, len(Kind)).T
        """By kind, and then by segment."""

    def of(self, segment: int) -> IncidentCounts:
        caught, missed, _, false_alarms, outside, flagged, *_ = self.totals[:, segment].tolist()
        return IncidentCounts(
            caught,
            missed,
            np.nan if self.days is None else false_alarms,
            self.days or 0,
            flagged / max(outside, flagged) if flagged > 0 else 0,
            self._values(Kind.CAUGHT, segment),
            self._values(Kind.SIZE, segment),
        )

    @cached_property
    def _with_values(self) -> Outcomes:
        own = self._outcomes.where((self._outcomes.kind == Kind.CAUGHT) | (self._outcomes.kind == Kind.SIZE))
        return own[np.lexsort((own.value, own.code))]

    def _values(self, kind: Kind, segment: int) -> tuple[Floats, Floats]:
        own = self._with_values[slice(*self._with_values.code.searchsorted([segment, segment + 1]).tolist())]
        return own.value[own.kind == kind], own.count[own.kind == kind]
