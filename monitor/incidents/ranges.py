"""True incidents that are given as ranges of time."""

import math
from collections.abc import Container, Iterable, Mapping

from msgspec import structs

from monitor.codec import StoredValue, stored_as

MOST_RANGES = 20_000


class Range(StoredValue, rename=stored_as("key model entity start end written"), frozen=True):
    key: str
    """A later range with the same key replaces it."""
    model: str | None
    entity: str | None
    start: float
    """NaN for one that is withdrawn."""
    end: float
    """Infinite while it is open."""
    written: float

    @staticmethod
    def of(id_: str | None, model: str | None, entity: str | None, start: float, end: float, written: float) -> "Range":
        """Without an id, its start tells it from others, so a sheet can be sent twice."""
        return Range(repr(id_ or (model, entity, start)), model, entity, start, end, written)

    @property
    def is_withdrawn(self) -> bool:
        return math.isnan(self.start)


class Ranges:
    """Those of all models, since a range may be for all, or come before its model's first event."""

    def __init__(self) -> None:
        self.by_key: dict[str, Range] = {}

    def put(self, new: Range) -> bool:
        """Whether that changes anything. Partitions are read in turns, so the later record may have come first."""
        if (was := self.by_key.get(new.key)) and was.written > new.written:
            return False
        self.by_key[new.key] = new
        return not was or structs.replace(was, written=new.written) != new

    def of(self, model: str) -> list[Range]:
        return [each for each in self.by_key.values() if each.model in (None, model) and not each.is_withdrawn]

    def strays(self, entities: Mapping[str, Container[str]]) -> Iterable[Range]:
        """Those that name a model or an entity which has had no event. `entities` are by model."""
        for each in (each for each in self.by_key.values() if not each.is_withdrawn):
            rosters = [own for name, own in entities.items() if each.model in (None, name)]
            if not any(each.entity is None or each.entity in own for own in rosters):
                yield each

    def oldest(self, now: float) -> list[Range]:
        """The tenth that ended first, to make room."""
        ended = [each for each in self.by_key.values() if each.is_withdrawn or each.end < now]
        return sorted(ended, key=lambda each: each.written if each.is_withdrawn else each.end)[: MOST_RANGES // 10]
