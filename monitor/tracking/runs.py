"""How a model's errors cluster, so that the bounds on its rates can allow for it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from monitor import codec
from monitor.stats.clustering import Clustering
from monitor.stats.confusion import RATE_OUTCOMES
from monitor.tracking.increment import Counts, Increment
from monitor.tracking.model import Accumulator, Model, Part
from monitor.tracking.segments import WHOLE

_OWN_CLASSES = 10


class Series(NamedTuple):
    """The trials of one class's rate, in one segment."""

    metric: str
    code: int
    field: str = WHOLE.field
    segment: int = 0


@dataclass(frozen=True)
class Effects:
    """Design effects. A rate that has none of its own borrows from those that share its errors."""

    measured: Mapping[Series, float]

    def of(self, metric: str, code: int, field: str = WHOLE.field, segment: int = 0) -> float:
        for series in (Series(metric, code, field, segment), Series(metric, code)):
            if series in self.measured:
                return self.measured[series]
        if metric == "flag_rate":
            return 1.0
        # A class's false positives are the others' misses.
        own = Series("recall", code) if metric == "false_positive_rate" else None
        return next((effect for effect, series in self._of_misses if series != own), 1.0)

    def of_classes(self, code: int, field: str = WHOLE.field, segment: int = 0) -> tuple[float, float]:
        """Among a class's events, and among the others."""
        return self.of("recall", code, field, segment), self.of("false_positive_rate", code, field, segment)

    @cached_property
    def _of_misses(self) -> list[tuple[float, Series]]:
        whole = ((effect, each) for each, effect in self.measured.items() if each.field == WHOLE.field)
        return sorted((pair for pair in whole if pair[1].metric in ("recall", "accuracy")), reverse=True)


class Runs(Accumulator):
    kinds = ("runs",)

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self._own: dict[Series, Clustering] = {}
        self._effects: Effects | None = None

    @property
    def effects(self) -> Effects:
        self._effects = self._effects or Effects({key: each.generous_effect for key, each in self._own.items()})
        return self._effects

    def add(self, increment: Increment) -> None:
        self._effects = None
        for metric, code, field in set(self._wanted()):
            for segment, trials in increment.trials_by_segment(field, metric, code):
                series = Series(metric, code, field, segment)
                clustering = self._own.get(series) or self._own.setdefault(series, Clustering())
                if isinstance(trials, Counts):
                    clustering.add(trials.hits, sum(trials))
                else:
                    clustering.add_in_order(trials)

    def interrupt(self) -> None:
        """For the start or end of a breach: the step in the rate must not pass for runs."""
        self._own = {series: each.interrupted() for series, each in self._own.items()}

    def encode(self) -> Iterator[tuple[Part, bytes]]:
        yield Part("runs"), codec.encode(sorted(self._own.items()))

    def restore(self, parts: Mapping[Part, bytes]) -> list[str]:
        if data := parts.get(Part("runs")):
            self._own, self._effects = dict(codec.decode(data, list[tuple[Series, Clustering]])), None
        return []

    def _wanted(self) -> Iterator[tuple[str, int, str]]:
        """A live segment's judges measure its errors themselves; a file may have no times for them."""
        model, classes = self.model, self.model.state.classes
        for code in range(min(len(classes.names), _OWN_CLASSES)):
            yield from ((metric, code, WHOLE.field) for metric in ("recall", "precision"))
        if len(classes.names) > _OWN_CLASSES:
            yield "accuracy", 0, WHOLE.field
        for objective in (each for each in model.settings.objectives or [] if not each.is_by_incident):
            if (code := model.code_of(objective.class_)) >= 0:
                metric = objective.metric if objective.metric in RATE_OUTCOMES else "recall"
                if metric != "false_positive_rate" or len(classes.names) > 2:
                    yield metric, code, WHOLE.field
                if objective.per_segment and not model.conditions.live:
                    yield from ((metric, code, field) for field in model.state.segments)
