"""Predictions by when they were made, with the labels that they have had since. Cohorts grow wider with age.

A cohort counts by score and by side. Its cells lie on the grid of the scores' bits, so they suit any scale, and a label
lands in the very cell of its prediction.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache

import numpy as np

from monitor.codec import StoredValue, stored_as
from monitor.stats.arrays import Amounts, Floats, Ints, Mask, groups, narrowed, run_starts
from monitor.stats.bins import grid_keys
from monitor.stats.events import NONE, SCORE, Events
from monitor.stats.sketch import NEGATIVES, POSITIVES

UNFLAGGED, FLAGGED, UNPREDICTED = range(SIDES := 3)
GROUPS = 2 * SIDES
"""A group is a side: first of the events with a score, and then of those without."""
SQUARES = 3
"""This many rows below the sums of the weights are those of their squares."""

_GROUP_BITS, _GROUP = 3, 0b111
_LEAST_SHIFT = 8  # It leaves room in a key for the group and the label.
_MOST_CELLS = 512
_SAMPLE = 4 * _MOST_CELLS
_FINEST_SECONDS = 4
_WIDTHS = _FINEST_SECONDS * 2.0 ** np.arange(28)[:, None]
_EDGES_PER_WIDTH = 16
_ROUNDING = 1e-9


class Cohort(StoredValue, rename=stored_as("first last shift keys sums"), frozen=True):
    first: float
    """This and the next are the times of its predictions; 0 for those that have none."""
    last: float
    shift: int
    """The low bits that its grid ignores."""
    keys: Ints
    """Ascending: a cell, above a group."""
    sums: Amounts
    """Rows for predictions, positives and negatives. With weights, three more hold their squares."""

    @staticmethod
    def of(events: Events, positive: int) -> "Cohort":
        scores, actual = events.scores_of(SCORE), events.actual
        cells, unscored = grid_keys(scores), np.isnan(scores)
        cells[unscored] = 0
        shift = max(_LEAST_SHIFT, _excess_bits(np.sort(cells[:_SAMPLE])))
        kinds = sides_of(events, positive) + SIDES * _bit(unscored)
        kinds = kinds * 8 + 4 * _bit(events.arriving) + _bit(actual != NONE) + _bit(actual == positive)
        codes = (cells >> shift << _GROUP_BITS + 3) + kinds
        if (weight := events.weight) is None:
            codes, counts = np.unique(codes, return_counts=True)
            amounts = [counts]
        else:
            codes, which = np.unique(codes, return_inverse=True)
            amounts = [np.bincount(which, weight), np.bincount(which, weight**2)]
        masks = codes & 4 > 0, codes & 3 == 2, codes & 3 == 1
        sums = np.array([amount * mask for amount in amounts for mask in masks])
        return _tidied(float(events.time.min()), float(events.time.max()), shift, codes >> 3, sums)

    @staticmethod
    def merge(parts: Sequence["Cohort"]) -> "Cohort":
        if len(parts) == 1:
            return parts[0]
        first, last = min(each.first for each in parts), max(each.last for each in parts)
        return _tidied(first, last, *_stacked(parts))

    def negated(self) -> "Cohort":
        return Cohort(self.first, self.last, self.shift, self.keys, -self.sums)


def sides_of(events: Events, positive: int) -> Amounts:
    return np.asarray(_bit(events.predicted == positive) + UNPREDICTED * _bit(events.predicted == NONE))


def _bit(mask: Mask) -> Amounts:
    return mask.view(np.int8)


def _excess_bits(ascending: Ints) -> int:
    """How many low bits to drop, so that few enough cells are left."""
    if len(ascending) <= _MOST_CELLS:
        return 0
    steps = (ascending[1:] ^ ascending[:-1]).view(np.uint64)
    return int(np.partition(steps, -_MOST_CELLS)[-_MOST_CELLS]).bit_length()


def _coarser(keys: Ints, bits: int | Ints) -> Ints:
    return np.asarray(keys >> (_GROUP_BITS + bits) << _GROUP_BITS | keys & _GROUP)


def _stacked(parts: Sequence[Cohort]) -> tuple[int, Ints, Amounts]:
    """Their columns one after another, on the coarsest of their grids."""
    shift, is_weighted = max(each.shift for each in parts), any(len(each.sums) > SQUARES for each in parts)
    bits = np.repeat([shift - each.shift for each in parts], [len(each.keys) for each in parts])
    sums = [np.tile(each.sums, (2, 1)) if is_weighted and len(each.sums) == SQUARES else each.sums for each in parts]
    keys = _coarser(np.concatenate([each.keys for each in parts]), bits)
    return shift, keys, np.concatenate(sums, axis=1, dtype=np.float64 if is_weighted else np.int64)


def _tidied(first: float, last: float, shift: int, keys: Ints, sums: Amounts) -> Cohort:
    bits = _excess_bits(np.sort(keys) >> _GROUP_BITS)
    keys = _coarser(keys, bits)
    order = np.argsort(keys, kind="stable")
    starts = run_starts(keys[order])
    pooled = np.add.reduceat(sums[:, order], starts, axis=1)
    if len(sums) > SQUARES:  # A correction leaves a rounding error where it takes a cell's last label.
        pooled[np.abs(pooled) < _ROUNDING * np.add.reduceat(np.abs(sums[:, order]), starts, axis=1)] = 0
    return Cohort(first, last, shift + bits, keys[order[starts]], narrowed(pooled))


@lru_cache(maxsize=4)
def _edges(tick: int) -> Floats:
    """Where cohorts begin. Each is at most an eighth as wide as it is old, and as time goes on edges only vanish."""
    return np.union1d((tick * _FINEST_SECONDS // _WIDTHS - np.arange(_EDGES_PER_WIDTH)) * _WIDTHS, [-math.inf, 1.0])


def edges_at(newest: float) -> Floats:
    return _edges(int(newest // _FINEST_SECONDS))


def dated(events: Events) -> Events:
    """Only what cohorts count, each at the time of its prediction."""
    columns = {name: events.arrays.get(name) for name in ("actual", "predicted", "score", "weight", "arriving")}
    return Events.of(time=np.fmax(events.arrays.get("predicted_at", events.time), 0), **columns)


def cohorts_of(events: Events, positive: int, newest: float) -> Iterator[Cohort]:
    """Of events that are `dated`."""
    edges = edges_at(newest)
    first, last = edges.searchsorted([events.time.min(), events.time.max()], "right")
    for _, rows in groups(edges.searchsorted(events.time, "right")) if first < last else [(0, slice(None))]:
        yield Cohort.of(events[rows], positive)


def pooled(cohorts: Iterable[Cohort], newest: float) -> tuple[Cohort, ...]:
    """Oldest first. One that is left alone stays the same object."""
    every = list(cohorts)
    by_place: dict[int, list[Cohort]] = {}
    places = edges_at(newest).searchsorted([each.first for each in every], "right").tolist()
    for place, each in zip(places, every, strict=True):
        by_place.setdefault(place, []).append(each)
    return tuple(Cohort.merge(by_place[place]) for place in sorted(by_place))


class Table:
    """Cohorts on one grid, to be added up in any selection. It is large, so it is made for one reading."""

    def __init__(self, cohorts: Sequence[Cohort], higher_is_positive: bool = True) -> None:
        self.first, self.last = np.array([(each.first, each.last) for each in cohorts]).T
        _, keys, sums = _stacked(cohorts)
        self._sums = sums.astype(np.float64).clip(0)
        cells = keys >> _GROUP_BITS if higher_is_positive else -(keys >> _GROUP_BITS)
        distinct, group = np.unique(cells), keys & _GROUP
        self._cells = len(distinct)
        self._column = group * self._cells + distinct.searchsorted(cells)
        self._owner = np.repeat(np.arange(len(cohorts)), [len(each.keys) for each in cohorts]) * GROUPS + group
        self.totals = _added(self._owner, self._sums, len(cohorts) * GROUPS).reshape(-1, len(cohorts), GROUPS)
        """By row, cohort and group."""

    def sum(self, shares: Floats | Mask) -> Floats:
        """By row, group and cell, from the least positive score. `shares` says how much of each cohort's groups."""
        by_owner = np.broadcast_to(shares, self.totals.shape[1:]).ravel()
        held = np.flatnonzero(by_owner)
        span = slice(*self._owner_span(held))
        sums = self._sums[:, span] * by_owner[self._owner[span]]
        return _added(self._column[span], sums, GROUPS * self._cells).reshape(-1, GROUPS, self._cells)

    def _owner_span(self, owners: Ints) -> list[int]:
        """Groups are mixed within a cohort, but cohorts are in order, which is all that this search needs."""
        ends = [owners[0] // GROUPS * GROUPS, (owners[-1] // GROUPS + 1) * GROUPS] if len(owners) else [0, 0]
        span: list[int] = self._owner.searchsorted(ends).tolist()
        return span


def _added(places: Ints, sums: Floats, size: int) -> Floats:
    """Always with the rows of squares."""
    added = np.array([np.bincount(places, row, size) for row in sums], dtype=np.float64)
    return added if len(added) > SQUARES else np.tile(added, (2, 1))


def labels_in(sums: Floats) -> Floats:
    return np.asarray(sums[POSITIVES] + sums[NEGATIVES])


def events_in(sums: Floats, row: int) -> Floats:
    """About how many events were logged. It is exact where their weights are equal."""
    squares = sums[row + SQUARES]
    return np.asarray(np.divide(sums[row] ** 2, squares, out=np.zeros(np.shape(squares)), where=squares > 0))


def by_side(sums: Floats) -> Floats:
    """Adds up the groups, which are the last axis."""
    return np.asarray(sums[..., :SIDES] + sums[..., SIDES:])
