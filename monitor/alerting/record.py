"""The record of a model's breaches."""

import math
from collections.abc import Iterable

from msgspec import structs

from monitor.alerting.panel import Blame
from monitor.codec import StoredValue, stored_as
from monitor.config.settings import Settings
from monitor.tracking.segments import WHOLE, Segment, version_named

MOST_BREACHES = 1000


class PastBreach(StoredValue, rename=stored_as("segment class_ metric started ended worst version"), frozen=True):
    segment: Segment
    class_: str | None
    metric: str
    started: float
    ended: float | None
    worst: float
    version: str | None = None

    def overlaps(self, other: "PastBreach") -> bool:
        is_alike = (self.segment, self.class_, self.metric) == (other.segment, other.class_, other.metric)
        return is_alike and max(self.started, other.started) <= min(self.ended or math.inf, other.ended or math.inf)

    def with_version(self, settings: Settings, blame: Blame | None) -> "PastBreach":
        """A version's breach is one of the whole model."""
        if settings.is_version(self.segment.field):
            return structs.replace(self, segment=WHOLE, version=version_named(self.segment.value))
        return structs.replace(self, version=version_named(blame.version)) if blame else self


Record = tuple[PastBreach, ...]


def extended(record: Record, breaches: Iterable[PastBreach]) -> Record:
    if not (new := tuple(breaches)):
        return record
    return tuple(sorted(record + new, key=lambda each: each.started)[-MOST_BREACHES:])


def told_once(record: Record) -> Record:
    """A version's breach stands for the model's at the same time."""
    named = [each for each in record if each.version]
    return tuple(each for each in record if each.version or not any(map(each.overlaps, named))) if named else record
