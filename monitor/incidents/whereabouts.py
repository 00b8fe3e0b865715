"""Which segments an entity was in, and when a segment had events. A range that comes late needs both."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from monitor.codec import StoredValue, stored_as
from monitor.incidents.matching import first_overlap, keys_of, merged
from monitor.incidents.tables import Entities, Points, Spans
from monitor.stats.arrays import Ints, Mask, run_starts
from monitor.stats.events import SEGMENT

_MOST_STAYS, _MOST_SPELLS = 200_000, 50_000
_CELL, _PAUSE = 60, 600


class Whereabouts(StoredValue, rename=stored_as("stays spells"), frozen=True):
    stays: Spans
    """An entity's last event in some segments, before one in others."""
    spells: Spans
    """Each has a segment of one field, and is a stretch in which that had events."""

    def plus(self, points: Points, entities: Entities, fields: Iterable[str]) -> "Whereabouts":
        """The points are in order, and `entities` is from before them."""
        if not (points.segments and len(points)):
            return self
        firsts = points[run_starts(points.entity)]
        was = entities[firsts.entity.astype(np.int64)]
        before = Spans.of(entity=firsts.entity, start=was.last, end=was.last, **was.segments)
        moves = np.flatnonzero(_differ(points[:-1], points[1:]) & (points.entity[:-1] == points.entity[1:]))
        stays = self.stays.plus(before.where(_differ(was, firsts) & (was.events > 0)), Spans.of_points(points[moves]))
        spells = (self._spells_in(field, points, list(fields)) for field in fields)
        return Whereabouts(stays, self.spells[:0].plus(*spells))

    def place(self, ranges: Spans, entities: Entities) -> Spans:
        """Gives each the segments of its entity's first event from its start on, or else of its latest."""
        latest = ranges.replaced(**entities[ranges.entity.astype(np.int64)].segments)
        rows, stays = self._stays_of(ranges)
        return latest.updated(rows, **self.stays[stays].segments)

    def had_events(self, field: str, ranges: Spans) -> Mask:
        """In place of an entity, each range has a segment of the field."""
        return ~np.isnan(first_overlap(self.spells.replaced(entity=self.spells.segment(field)), ranges))

    def is_full(self) -> bool:
        return len(self.stays) > _MOST_STAYS

    def trimmed(self, ranges: Spans) -> "Whereabouts":
        """The older half of the stays go, but for those that place these ranges."""
        is_kept = self.stays.end > np.median(self.stays.end)
        is_kept[self._stays_of(ranges)[1]] = True
        return Whereabouts(self.stays.where(is_kept), self.spells)

    def without(self, entities: Mask) -> "Whereabouts":
        return Whereabouts(self.stays.where(~entities[self.stays.entity]), self.spells)

    def changed(self, change: Callable[[Any], Any]) -> "Whereabouts":
        return Whereabouts(change(self.stays), change(self.spells))

    def _stays_of(self, ranges: Spans) -> tuple[Ints, Ints]:
        """The ranges whose entity has moved since, and the stay of each."""
        own = np.flatnonzero(np.isin(self.stays.entity, ranges.entity))
        keys = keys_of(self.stays.entity[own], self.stays.end[own])
        order = np.argsort(keys, kind="stable")
        found = keys[order].searchsorted(keys_of(ranges.entity, ranges.start))
        rows = np.flatnonzero(np.append(keys[order].real, -2)[found] == ranges.entity)
        return rows, own[order[found[rows]]]

    def _spells_in(self, field: str, points: Points, fields: list[str]) -> Spans:
        cells = np.unique(
            points.segment(field).astype(np.int64) << 40 | (points.time // _CELL + 2**39).astype(np.int64)
        )
        start, codes = (cells % 2**40 - 2**39) * float(_CELL), (cells >> 40).astype(np.int32)
        new = Spans.blank(len(cells), fields).replaced(start=start, end=start + _CELL, **{SEGMENT + field: codes})
        every, pause = self.spells.plus(new), _PAUSE
        every = every.where(every.segment(field) >= 0)
        every = every.replaced(entity=every.segment(field))
        while len(every := merged(every, pause)) > _MOST_SPELLS:
            pause *= 2
        return every


def _differ(one: Points | Entities, other: Points) -> Mask:
    return np.asarray(np.logical_or.reduce([codes != other.arrays[name] for name, codes in one.segments.items()]))
