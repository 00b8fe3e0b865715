"""Sets flags and alarms against ranges."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import compress
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from monitor.incidents.outcomes import Kind, Logs, Outcomes
from monitor.incidents.ranges import Range
from monitor.incidents.roster import Roster
from monitor.incidents.tables import Entities, Spans
from monitor.stats.arrays import Codes, Floats, Mask
from monitor.stats.events import NONE

WHOLE_MODEL = NONE
"""In place of a range's entity."""


class Traffic(Protocol):
    """Says how many events fell in ranges."""

    def of_entities(self, ranges: Spans) -> tuple[Floats, Spans]:
        """Also gives each range its segments."""

    def of_segments(self, field: str, ranges: Spans) -> Floats:
        """In place of an entity, each range has a segment of the field."""


def keys_of(group: Codes, time: Floats) -> NDArray[np.complex128]:
    """numpy orders complex numbers by their real part first, so these sort and search as exact pairs."""
    keys = np.empty(len(time), dtype=np.complex128)
    keys.real, keys.imag = group, time
    return keys


def first_overlap(spans: Spans, asked: Spans) -> Floats:
    """For each of `asked`, its first moment that lies in a span of the same entity; NaN if it has none."""
    if not len(spans):
        return np.full(len(asked), np.nan)
    starts = keys_of(spans.entity, spans.start)
    order = np.argsort(starts)
    reach = np.maximum.accumulate(keys_of(spans.entity, spans.end)[order])
    found = np.append(starts[order], np.inf)[reach.searchsorted(keys_of(asked.entity, asked.start))]
    is_within = (found.real == asked.entity) & (found.imag <= asked.end)
    return np.where(is_within, np.maximum(found.imag, asked.start), np.nan)


def as_whole(spans: Spans) -> Spans:
    return spans.replaced(entity=np.full(len(spans), WHOLE_MODEL, dtype=np.int32))


def touch(ranges: Spans, spans: Spans) -> Mask:
    """Which spans overlap a range of their own entity, or of the whole model."""
    is_whole = ranges.entity == WHOLE_MODEL
    own, whole = first_overlap(ranges.where(~is_whole), spans), first_overlap(ranges.where(is_whole), as_whole(spans))
    return ~(np.isnan(own) & np.isnan(whole))


def first_flags(flags: Spans, ranges: Spans) -> Floats:
    """When each range was first flagged: by its entity, or by any if it is the whole model's. NaN if never."""
    is_whole, detected = ranges.entity == WHOLE_MODEL, first_overlap(flags, ranges)
    if is_whole.any():
        detected[is_whole] = first_overlap(as_whole(flags), ranges.where(is_whole))
    return detected


def placed(ranges: Sequence[Range], roster: Roster) -> tuple[list[Range], Spans]:
    """The ranges of the whole model, and of the entities that it has."""
    is_whole = np.array([each.entity is None for each in ranges], dtype=bool)
    entity = np.where(is_whole, np.int32(WHOLE_MODEL), roster.known([each.entity or "" for each in ranges]))
    is_placed = is_whole | (entity != NONE)
    own, entity = list(compress(ranges, is_placed)), entity[is_placed]
    start, end = np.array([(each.start, each.end) for each in own]).reshape(-1, 2).T
    return own, Spans.of(entity=entity, start=start, end=end)


def were_watched(ranges: Spans, entities: Entities, watched: Spans) -> Mask:
    """Which overlap the time that the model was watched, and did not end before their entity's first event."""
    began = np.append(entities.first, -np.inf)[ranges.entity]
    return (ranges.end >= began) & ~np.isnan(first_overlap(as_whole(watched), as_whole(ranges)))


def judged(
    ranges: Spans, flags: Spans, traffic: Traffic, segments: Mapping[str, int], newest: float
) -> tuple[Floats, Logs]:
    """When each range was first flagged, and the outcomes. `segments` says how many each field has.

    A range of the whole model is an incident in each segment that had events then, for that segment's flags to catch.
    """
    is_whole, detected = ranges.entity == WHOLE_MODEL, first_flags(flags, ranges)
    whole, (sizes, own) = ranges.where(is_whole), traffic.of_entities(ranges.where(~is_whole))

    def counted(code: Codes, spans: Spans, at: Floats, size: Floats, may_miss: Mask | bool = True) -> Outcomes:
        counts = ~np.isnan(at) | ((spans.end <= newest) & may_miss)
        return Outcomes.of_incidents(np.where(counts, code, NONE), spans.start, spans.end, at, size)

    logs = {}
    for field, count in segments.items():
        each = in_each_segment(whole, count)
        size, at = traffic.of_segments(field, each), first_overlap(flags.replaced(entity=flags.segment(field)), each)
        logs[field] = counted(own.segment(field), own, detected[~is_whole], sizes).plus(
            counted(each.entity, each, at, size, may_miss=(size > 0) | (not field))
        )
    return detected, logs


def in_each_segment(ranges: Spans, segments: int) -> Spans:
    codes = np.arange(segments, dtype=np.int32).repeat(len(ranges))
    return Spans.of(entity=codes, start=np.tile(ranges.start, segments), end=np.tile(ranges.end, segments))


def false_alarms_in(fields: Iterable[str], alarms: Spans) -> Logs:
    """Against ranges, an alarm is dated at its start."""
    return {field: Outcomes.rows(Kind.FALSE_ALARM, alarms.segment(field), alarms.start) for field in fields}


def merged(spans: Spans, within: float = 0) -> Spans:
    """Each entity's spans, with those made one that overlap or lie `within` so many seconds of each other."""
    if not len(spans):
        return spans
    spans = spans[np.lexsort((spans.start, spans.entity))]
    reach = np.maximum.accumulate(keys_of(spans.entity, spans.end)).imag
    is_apart = (spans.entity[1:] != spans.entity[:-1]) | (spans.start[1:] > reach[:-1] + within)
    return spans[np.append(True, is_apart)].replaced(end=reach[np.append(is_apart, True)])
