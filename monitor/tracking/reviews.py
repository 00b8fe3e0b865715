"""The real labels of flags that come before the default would. Where nearly all flags get one, they give precision."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np
from msgspec import field

from monitor import codec
from monitor.codec import Stored, StoredValue, stored_as
from monitor.stats import bounds
from monitor.stats.arrays import Codes, Mask
from monitor.stats.events import Events
from monitor.stats.steps import Steps
from monitor.stats.time_window import MAX_CLOCK_LEAD
from monitor.tracking.increment import Increment
from monitor.tracking.model import Accumulator, Model, Part, Retraction
from monitor.tracking.of_events import OfEvents
from monitor.tracking.windows import FrozenBreakdown, Windows

DUE_AFTER = 86400
ENOUGH, TOO_FEW = 0.9, 0.8
"""The shares of flags with a review from which reviews are used, and below which they no longer speak for all."""

_HOUR, _KEPT_SECONDS = 3600, 30 * 86400
_FEWEST_FLAGS, _SURE = 50, 0.999
# Labels that only ever confirm a flag are no reviews: the flags that they leave out are the false ones.
_FEWEST_DISMISSED, _ALL = 5, 0.99
_PREFIX = "reviews: "


class Uptake(Stored, rename=stored_as("since hours dismissed coverage covered_since released in_use run reshaped")):
    since: float = -math.inf
    """Earlier predictions were read by a release that did not keep their reviews."""
    hours: Steps = field(default_factory=Steps)
    """Flags by their own time. Those with a review are hits."""
    dismissed: int = 0
    coverage: float = 0.0
    """The share with a review, among the latest flags that are due one."""
    covered_since: float = math.inf
    """Since then, enough flags have had one."""
    released: float = -math.inf
    """The newest prediction that has entered the windows."""
    in_use: bool = False
    run: int = 0
    reshaped: float = -math.inf
    """Reviews from before this time may be missing from windows that were added after `run`."""


class Reviews(Accumulator):
    """Once in use they stay so. To go back would count a flag twice, or count an unreviewed one as false."""

    kinds = ("reviews", *(_PREFIX + each for each in Windows.kinds))

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self.uptake = Uptake(run=model.conditions.run)
        self.windows = Windows(model) if model.conditions.default_after > DUE_AFTER else None
        """A default label that comes sooner leaves them nothing to add."""

    @property
    def coverage(self) -> float | None:
        """None while they are not in use."""
        return self.uptake.coverage if self.windows and self.uptake.in_use else None

    def freeze(self, end: float | None) -> dict[str, FrozenBreakdown]:
        """Empty while they are not in use."""
        return self.windows.freeze(end) if self.windows and self.uptake.in_use else {}

    def among(self, answers: Events) -> Mask:
        is_known = answers.predicted_at > self.uptake.since
        return np.asarray(self.model.flags(answers) & ~answers.arrays["is_late"] & is_known & bool(self.windows))

    def add(self, increment: Increment) -> None:
        if self.windows and isinstance(increment, OfEvents):
            own, events = self.uptake, increment.events
            own.released = float(events.predicted_at.max(initial=own.released, where=~events.arriving))
            self._count(events.where(events.arriving & self.model.flags(events) & (events.predicted_at > own.since)), 0)

    def add_answers(self, increment: OfEvents) -> None:
        if self.windows and len(events := increment.events.where(self.among(increment.events))):
            self.windows.add(replace(increment, events=_bare(events)))
            self.uptake.dismissed += int(np.count_nonzero(events.actual == self.model.default_class))
            self._count(events, 1)

    def retract_answers(self, retraction: Retraction) -> None:
        was, own, run = retraction.was, self.uptake, self.model.conditions.run
        is_newer, are_reviews = was.record_time > own.reshaped, self.among(was)
        for rows, in_run in ((are_reviews & is_newer, run), (are_reviews & ~is_newer, own.run)):
            if self.windows and rows.any():
                self.windows.retract(Retraction(_bare(was.where(rows)), retraction.actual[rows], in_run))

    def read_up_to(self, time: float) -> bool:
        own, was = self.uptake, self.coverage
        hours = own.hours.on_grid(_HOUR)
        # Under a backlog, old flags may have reviews that are still unread.
        own.hours = hours.where(hours.time > min(hours.time.max(initial=0), time) - _KEPT_SECONDS)
        # Flags that are not yet due can only gain reviews, so a new model need not wait a day.
        due = hours.where(hours.time <= time - DUE_AFTER)
        is_young = due.trials.sum() < _FEWEST_FLAGS
        newest_first = (hours if is_young else due)[::-1]
        reviewed, flags = np.cumsum(newest_first.hits), np.cumsum(newest_first.trials)
        if not flags[-1:].any() or (is_young and own.in_use and own.dismissed >= _FEWEST_DISMISSED):
            return False
        in_a_day = int(np.count_nonzero(newest_first.time > newest_first.time[0] - DUE_AFTER))
        latest = min(max(in_a_day - 1, int(flags.searchsorted(_FEWEST_FLAGS))), len(flags) - 1)
        own.coverage = min(float(reviewed[latest] / flags[latest]), 1.0)
        dismisses = own.dismissed >= _FEWEST_DISMISSED
        if own.in_use and dismisses:
            return self.coverage != was
        is_covered = reviewed[latest:] >= (ENOUGH if dismisses else _ALL) * flags[latest:]
        last = latest + int(np.argmin(np.append(is_covered, False))) - 1
        own.in_use = last >= latest and bool(
            bounds.lower(reviewed[last], flags[last] - reviewed[last], _SURE) > TOO_FEW
        )
        own.covered_since = max(float(newest_first.time[last]) // _HOUR * _HOUR, own.released + DUE_AFTER)
        return self.coverage != was

    def merge_segments(self, field: str, codes: Codes) -> None:
        if self.windows:
            self.windows.merge_segments(field, codes)

    def encode(self) -> Iterator[tuple[Part, StoredValue | bytes]]:
        if self.windows:
            yield Part("reviews"), codec.encode(self.uptake)
            yield from ((part._replace(kind=_PREFIX + part.kind), value) for part, value in self.windows.encode())

    def restore(self, parts: Mapping[Part, bytes]) -> list[str]:
        """What the settings no longer leave room for is named by the model's own windows."""
        if not (self.windows and (data := parts.get(Part("reviews")))):
            self.uptake.since = self.model.conditions.read_until
            return []
        self.uptake = codec.decode(data, Uptake)
        list(self.windows.restore({part._replace(kind=part.kind.removeprefix(_PREFIX)): parts[part] for part in parts}))
        if self.windows.has_new_parts:
            self.uptake.reshaped = self.model.conditions.started + MAX_CLOCK_LEAD
        return []

    def _count(self, events: Events, reviews: int) -> None:
        nothing = np.zeros(len(events), dtype=np.int64)
        new = Steps(nothing, events.predicted_at, nothing + reviews, nothing + 1 - reviews).on_grid(_HOUR)
        self.uptake.hours = Steps.concatenate([self.uptake.hours, new])


def _bare(answers: Events) -> Events:
    return answers.replaced(score=None, scores=None, is_late=None)
