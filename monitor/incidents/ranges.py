"""True incidents that are given as ranges of time."""

import math

from msgspec import structs

from monitor.codec import StoredValue, stored_as
from monitor.incidents.roster import Roster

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
        self.rosters: dict[str, Roster] = {}
        """By model."""

    def put(self, new: Range) -> bool:
        """Whether that changes anything. Partitions are read in turns, so the later record may have come first."""
        if (was := self.by_key.get(new.key)) and was.written > new.written:
            return False
        self.by_key[new.key] = new
        return not was or structs.replace(was, written=new.written) != new

    def of(self, model: str) -> list[Range]:
        return [each for each in self.by_key.values() if each.model in (None, model) and not each.is_withdrawn]

    def strays(self, model: str) -> list[Range]:
        """Those that may have been meant for this model, and name a model or an entity which has had no event."""
        meant = (each for each in self.by_key.values() if each.model == model or each.model not in self.rosters)
        strays = [each for each in meant if not each.is_withdrawn]
        for name, roster in self.rosters.items():
            is_known = roster.known([each.entity or "" for each in strays]) >= 0
            pairs = zip(strays, is_known.tolist(), strict=True)
            strays = [each for each, known in pairs if each.model not in (None, name) or (each.entity and not known)]
        return strays

    def has_room_for(self, new: Range) -> bool:
        return new.key in self.by_key or len(self.by_key) < MOST_RANGES

    def oldest(self, newest: float) -> list[Range]:
        """The tenth that ended first, to make room. `newest` is the latest event's time."""
        ended = [each for each in self.by_key.values() if each.is_withdrawn or each.end < newest]
        return sorted(ended, key=lambda each: each.written if each.is_withdrawn else each.end)[: MOST_RANGES // 10]
