"""What one fold adds to a model: events, or the tallies that workers made of them. Accumulators read both alike."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from monitor.config.settings import VERSION
from monitor.stats.arrays import Floats, Mask
from monitor.stats.cycle import Slots
from monitor.stats.events import Events
from monitor.stats.history import History
from monitor.stats.shares import Observed
from monitor.stats.steps import Steps
from monitor.stats.tally import Resolution, Tally
from monitor.stats.time_window import PANES
from monitor.tracking.clues import Clues
from monitor.tracking.model import Model

Dated = tuple[float, Tally]
"""A tally of events that share their panes, with the time of one of them."""


class Counts(NamedTuple):
    """Trials whose order is unknown."""

    hits: int
    misses: int


Trials = Mask | Counts
"""A rate's trials: in order, whether each was a hit; or else their counts."""


class Sample(NamedTuple):
    """What drift detection takes of one rate, or of one kind of score."""

    observed: Observed
    place: Callable[[int], tuple[int, float]]
    """For a value's index: how many events had been counted by then, and the time."""
    slots: Callable[[Floats, int], Slots]
    """Its sums at some edges, without so many of its first values where they have an order."""
    by_version: Observed | None


@dataclass(frozen=True)
class Increment(ABC):
    model: Model
    now: float
    end: float
    """Where the time windows end."""
    counted_before: int
    """How many events the ledger had."""

    @property
    @abstractmethod
    def times(self) -> Floats:
        """Ascending, and without NaN."""

    @property
    @abstractmethod
    def predictions(self) -> int: ...

    @property
    @abstractmethod
    def has_labels(self) -> bool: ...

    @property
    @abstractmethod
    def has_scores(self) -> tuple[bool, bool]:
        """Whether it has the single score, and scores for each class."""

    @property
    @abstractmethod
    def clues(self) -> Clues: ...

    @abstractmethod
    def tallies(self, field: str, edges: Iterable[int], resolution: Resolution) -> Sequence[Dated]:
        """By the segments of `field`, and cut at the panes' `edges`."""

    @abstractmethod
    def labelled(self, field: str) -> Iterable[tuple[int, Events]]:
        """Each segment's labelled events, as count windows keep them."""

    @abstractmethod
    def trials(self, metric: str, code: int) -> Sample:
        """Of a class's rate, or of accuracy, over the whole model."""

    @abstractmethod
    def trials_by_segment(self, field: str, metric: str, code: int) -> Iterable[tuple[int, Trials]]: ...

    @abstractmethod
    def steps(self, field: str, metric: str, code: int, power: int = 1) -> Steps:
        """The trials by their own times, each as this power of its weight.

        Live, none is later than now; in a file, some have none.
        """

    @abstractmethod
    def arrivals(self, metric: str, code: int = 0, as_written: bool = False) -> Steps:
        """The whole model's trials as they were logged, by their own times or by their records'."""

    @abstractmethod
    def scores(self, key: int) -> Sample:
        """The scores of its predictions."""

    @abstractmethod
    def added_to(self, history: History) -> History: ...

    @cached_property
    def ticks(self) -> Floats:
        return np.floor(self.times * PANES)

    @property
    def _has_versions(self) -> bool:
        return self.model.conditions.settings.is_version(VERSION)

    @property
    def dated(self) -> Self:
        """Without the events whose quarter of an hour is unknown."""
        return self

    @abstractmethod
    def stretches(self, since: float) -> Iterable[Self]:
        """Its events from that time on, oldest first, in parts that are either in order or brief."""
