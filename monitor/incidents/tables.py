"""The tables of this package. An entity is a number here, and a segment field is a column of codes."""

from collections.abc import Iterable, Iterator
from typing import Any, Generic, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from monitor.stats.arrays import Codes, Floats, Ints, Mask
from monitor.stats.columns import Columns, Names
from monitor.stats.events import NONE, SEGMENT

Array = TypeVar("Array")


class Column(Generic[Array]):
    """Names one of a table's arrays, and gives its type and what a blank row holds."""

    def __init__(self, dtype: type[np.generic], blank: float = 0) -> None:
        self.dtype, self.blank = dtype, blank

    def __set_name__(self, _: type, name: str) -> None:
        self._name = name

    def __get__(self, table: Columns, _: type) -> Array:
        return table.arrays[self._name]  # type: ignore[return-value]


class Table(Columns, frozen=True):
    @classmethod
    def blank(cls, length: int = 0, fields: Iterable[str] = ()) -> Self:
        own = {name: each for name, each in vars(cls).items() if isinstance(each, Column)}
        return cls.of(**{name: np.full(length, each.blank, each.dtype) for name, each in own.items()}).with_fields(
            fields
        )

    @property
    def segments(self) -> dict[str, Codes]:
        """By column."""
        return {name: each for name, each in self.arrays.items() if name.startswith(SEGMENT)}

    def segment(self, field: str) -> Codes:
        """The whole model is the field with no name, and has one segment."""
        return self.arrays[SEGMENT + field] if field else np.zeros(len(self), dtype=np.int32)

    def with_fields(self, fields: Iterable[str]) -> Self:
        """Its rows belong to no segment of a field that is new to it."""
        none = np.full(len(self), NONE, dtype=np.int32)
        wanted = {SEGMENT + field: self.arrays.get(SEGMENT + field, none) for field in fields}
        return self.replaced(**dict.fromkeys(self.segments) | wanted)

    def recoded(self, field: str, codes: Codes) -> Self:
        return self.replaced(**{SEGMENT + field: np.append(codes, np.int32(NONE)).take(self.segment(field))})

    def plus(self, *others: Self) -> Self:
        return self.concatenate([each for each in (self, *others) if len(each)] or [self])

    def capped(self, most: float, *names: str) -> Self:
        return self.replaced(**{name: np.minimum(self.arrays[name], most) for name in names})

    def updated(self, rows: NDArray[Any], **values: Any) -> Self:
        """A copy, with other values in these rows."""
        columns = {name: self.arrays[name].copy() for name in values}
        for name, each in values.items():
            columns[name][rows] = each
        return self.replaced(**columns)


class Points(Table, frozen=True):
    """Events, as far as incidents need them."""

    entity = Column[Codes](np.int32)
    time = Column[Floats](np.float64)
    truth = Column[NDArray[np.int8]](np.int8)
    """1 for a positive label, 0 for any other, and NONE for no label."""
    flagged = Column[Mask](np.bool_)
    score = Column[Floats](np.float64)

    def scored(self, entity: int) -> "Points":
        """Of points in order: those of one entity that have a score."""
        bounds = np.array([entity, entity + 1], dtype=np.int32)  # For any other type, numpy converts the whole column.
        own = self[slice(*self.entity.searchsorted(bounds).tolist())]
        return own.where(~np.isnan(own.score))


class Entities(Table, frozen=True):
    """What has been followed of each entity. Its segments are those of its last event."""

    events = Column[Ints](np.int64)
    inside = Column[Ints](np.int64)
    """How many of them were in incidents."""
    first = Column[Floats](np.float64, np.inf)
    last = Column[Floats](np.float64, -np.inf)
    arrived = Column[Floats](np.float64)
    """When its latest event came, by the clock; 0 for a number that is free."""


class Runs(Table, frozen=True):
    """Incidents, or alarms. A run's segments are those of its first event."""

    entity = Column[Codes](np.int32)
    start = Column[Floats](np.float64)
    end = Column[Floats](np.float64)
    following = Column[Floats](np.float64)
    """The time of the entity's next event; NaN until that comes."""
    detected = Column[Floats](np.float64)
    """The time of its first flag, or NaN."""
    first = Column[Ints](np.int64)
    last = Column[Ints](np.int64)
    """These two are places among the entity's events."""
    before = Column[Ints](np.int64)
    after = Column[Ints](np.int64)
    """The entity's count of events in incidents, before the run and after it."""


class Spans(Table, frozen=True):
    """Stretches of time, with both ends inside."""

    entity = Column[Codes](np.int32)
    start = Column[Floats](np.float64)
    end = Column[Floats](np.float64)

    @staticmethod
    def of_runs(runs: Runs) -> "Spans":
        return Spans.of(entity=runs.entity, start=runs.start, end=runs.end, **runs.segments)

    @staticmethod
    def of_points(points: Points) -> "Spans":
        return Spans.of(entity=points.entity, start=points.time, end=points.time, **points.segments)


class Listed(Table, frozen=True):
    """Incidents or alarms, as a reader is shown them. Their entities are named, since numbers are used again."""

    start = Column[Floats](np.float64)
    end = Column[Floats](np.float64)
    """Infinite while it lasts."""
    detected = Column[Floats](np.float64)

    @property
    def entity(self) -> Names:
        """Empty text for events that name no entity, and None for a range of the whole model."""
        return self.names["entity"]

    def rows(self) -> Iterator[tuple[str | None, float, float, float]]:
        return zip(self.entity.tolist(), self.start.tolist(), self.end.tolist(), self.detected.tolist(), strict=True)

    def latest(self, most: int) -> "Listed":
        """Oldest first."""
        return self[np.argsort(self.start, kind="stable")[-most:]]
