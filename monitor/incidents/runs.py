"""Follows each entity's events in time order, and finds its incidents and alarms."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from monitor.incidents.seen import Seen
from monitor.incidents.tables import Entities, Points, Runs
from monitor.stats.arrays import Floats, Ints, Mask, run_starts


class Followed(NamedTuple):
    """Each entity so far, and the runs that may yet go on."""

    entities: Entities
    incidents: Runs
    alarms: Runs

    @staticmethod
    def blank(entities: int, fields: Sequence[str]) -> "Followed":
        return Followed(Entities.blank(entities, fields), Runs.blank(0, fields), Runs.blank(0, fields))


class Step(NamedTuple):
    followed: Followed
    incidents: Runs
    alarms: Runs
    """These two have ended."""
    inside: Mask
    """Which of the points were in incidents."""


def in_order(points: Points) -> Ints:
    """By entity, and then by time. Ties keep their order."""
    order = np.sort(points.entity.astype(np.int64) << 32 | np.arange(len(points))) & 0xFFFFFFFF
    entity, time = points.entity[order], points.time[order]
    if ((time[1:] < time[:-1]) & (entity[1:] == entity[:-1])).any():
        return np.lexsort((points.time, points.entity))
    return order


def follow(was: Followed, points: Points, gap: float) -> Step:
    """The points are in order, and none is earlier than the last that was followed of its entity."""
    if not len(points):
        return Step(was, was.incidents[:0], was.alarms[:0], points.flagged)
    starts = run_starts(points.entity)
    sizes, who, time = np.diff(starts, append=len(points)), points.entity[starts], points.time
    ends, inside = starts + sizes - 1, _inside(was, points, starts)
    so_far = np.cumsum(inside)
    # What turns a row's number, and its count of rows inside, into its entity's own.
    to_place = was.entities.events[who] - starts
    to_inside = was.entities.inside[who] - (so_far[starts] - inside[starts])
    entities = was.entities.updated(
        who,
        events=ends + 1 + to_place,
        inside=so_far[ends] + to_inside,
        first=np.minimum(was.entities.first[who], time[starts]),
        last=time[ends],
        **{name: codes[ends] for name, codes in points.segments.items()},
    )
    next_time = np.full(len(entities), np.nan)
    next_time[who] = time[starts]

    def runs_of(chosen: Mask, unended: Runs, gap: float) -> tuple[Runs, Runs]:
        rows = np.flatnonzero(chosen)
        own = starts.searchsorted(rows, "right") - 1
        place, after, at = rows + to_place[own], so_far[rows] + to_inside[own], time[rows]
        single = Runs.of(
            entity=who[own],
            start=at,
            end=at,
            following=np.where(rows == ends[own], np.nan, time.take(rows + 1, mode="clip")),
            detected=np.where(points.flagged[rows], at, np.nan),
            first=place,
            last=place,
            before=after - inside[rows],
            after=after,
            **{name: codes[rows] for name, codes in points.segments.items()},
        )
        unended = unended.replaced(following=np.fmin(unended.following, next_time[unended.entity]))
        runs = _joined(unended.plus(single), gap)
        has_ended = entities.last[runs.entity] - runs.following > gap if gap else ~np.isnan(runs.following)
        return runs.where(~has_ended), runs.where(has_ended)

    incidents, ended_incidents = runs_of(inside, was.incidents, 0)
    alarms, ended_alarms = runs_of(points.flagged, was.alarms, gap)
    return Step(Followed(entities, incidents, alarms), ended_incidents, ended_alarms, inside)


def false_ones(alarms: Runs, entities: Entities, gap: float, seen: Seen) -> tuple[Runs, Floats]:
    """Of alarms that have ended, by the labels; and when each was over, and so known to be false."""
    alarms = alarms.where((alarms.before == alarms.after) & seen.has_truth(alarms.start))
    return alarms, np.fmin(alarms.following + gap, entities.last[alarms.entity])


def _inside(was: Followed, points: Points, starts: Ints) -> Mask:
    """An event without a label leaves things as they were: it neither begins an incident nor ends one."""
    truth = points.truth
    if truth.min() < 0:
        truth, is_open = truth.copy(), np.isin(points.entity[starts], was.incidents.entity)
        truth[starts] = np.where(truth[starts] < 0, is_open, truth[starts])
        truth = truth[np.maximum.accumulate(np.where(truth < 0, 0, np.arange(len(truth))))]
    return truth > 0


def _joined(runs: Runs, gap: float) -> Runs:
    """A run goes on into the next if no event lies between them, or if the first that does is within `gap` of it."""
    if not len(runs):
        return runs
    runs = runs[np.argsort(runs.entity, kind="stable")]
    goes_on = runs.first[1:] == runs.last[:-1] + 1
    if gap:
        goes_on |= runs.start[1:] - runs.following[:-1] <= gap
    heads = np.flatnonzero(np.append(True, ~goes_on | (runs.entity[1:] != runs.entity[:-1])))
    tails = np.append(heads[1:], len(runs)) - 1
    return runs[heads].replaced(
        detected=np.fmin.reduceat(runs.detected, heads),
        **{name: runs.arrays[name][tails] for name in ("end", "following", "last", "after")},
    )
