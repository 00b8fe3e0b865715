"""What every kind of window gives its readers."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property

from monitor.stats.confusion import Confusion, PerSegment
from monitor.stats.history import Timeline
from monitor.stats.tally import Resolution, Tally
from monitor.stats.weights import Weights


class Frozen(ABC):
    """A window as it was at one moment. The work of reading it is done when, and in whichever thread, it is wanted."""

    def __init__(self, resolution: Resolution, segments: int, classes: int) -> None:
        self.resolution, self._shape = resolution, (segments, classes)

    @property
    @abstractmethod
    def confusion(self) -> Confusion:
        """The counts of all its segments, without the cost of merging their scores."""

    @abstractmethod
    def tally(self, segment: int) -> Tally: ...

    @abstractmethod
    def timeline(self, segment: int, code: int) -> Timeline: ...

    @abstractmethod
    def is_partial(self, segment: int) -> bool:
        """Whether it is younger than its length."""

    def since(self, time: float) -> "Frozen":
        """With only events that are known to be later than `time`, as far as it can tell."""
        return self

    @cached_property
    def counts(self) -> PerSegment:
        """Of the events that were logged."""
        return PerSegment(self.confusion, *self._shape)

    @cached_property
    def weights(self) -> Weights | None:
        return Weights.of(self.confusion, *self._shape)

    @property
    def weighted(self) -> PerSegment:
        """Of the events that they stand for."""
        return self.weights.sums if self.weights else self.counts


class FrozenTotal(Frozen):
    def __init__(
        self, total: Tally, timeline: Callable[[int], Timeline], resolution: Resolution, segments: int, classes: int
    ) -> None:
        super().__init__(resolution, segments, classes)
        self._total, self._timeline = total, timeline

    @property
    def confusion(self) -> Confusion:
        return self._total.confusion

    def tally(self, segment: int) -> Tally:
        return self._total.of_segment(segment)

    def timeline(self, segment: int, code: int) -> Timeline:
        return self._timeline(code)

    def is_partial(self, segment: int) -> bool:
        return False
