"""Warnings from estimates. They stand beside an objective's verdict, and never change it."""

from collections.abc import Iterator, Mapping

from monitor import codec
from monitor.codec import StoredValue, stored_as
from monitor.stats.estimates import METRICS, Estimate, Interval
from monitor.stats.limits import Limit
from monitor.tracking.diagnosis import Diagnosis
from monitor.tracking.doubts import Doubts
from monitor.tracking.estimates import Estimates
from monitor.tracking.increment import Increment
from monitor.tracking.model import Accumulator, Model, Part
from monitor.tracking.windows import ALL

_SECONDS_BETWEEN_LOOKS = 30
_GROWTH = 1.1
_HOLD_SECONDS = 900


class EarlyWarning(
    StoredValue, rename=stored_as("metric limit window value bound since confirmed", class_="class"), frozen=True
):
    class_: str
    metric: str
    limit: float
    window: str
    value: float
    bound: float
    """The best value within the estimate's interval."""
    since: float | None
    """None in a file."""
    confirmed: float
    """When an estimate last missed the limit."""


class EarlyWarnings(Accumulator):
    """One begins when a window's whole interval is past the limit, and lasts while that window's estimate is."""

    kinds = ("early warnings",)

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self._raised: dict[str, EarlyWarning] = {}
        self._looked_at, self._events = 0.0, 0.0

    def add(self, increment: Increment) -> None:
        """It reads the cohorts."""

    def review(
        self, diagnosis: Diagnosis, doubts: Doubts, end: float | None, now: float, decides: bool
    ) -> list[EarlyWarning]:
        limits, events = self._limits(diagnosis), diagnosis.predictions + diagnosis.counts.labelled
        self._raised = {
            metric: each
            for metric, each in self._raised.items()
            if metric in limits and limits[metric].value == each.limit
        }
        is_due = abs(now - self._looked_at) >= _SECONDS_BETWEEN_LOOKS or events > _GROWTH * self._events
        if limits and decides and is_due:
            self._looked_at, self._events = now, events
            self._look(Estimates.of(self.model, diagnosis, doubts, end), limits, now)
        return list(self._raised.values())

    def encode(self) -> Iterator[tuple[Part, bytes]]:
        if self._raised:
            yield Part("early warnings"), codec.encode(list(self._raised.values()))

    def restore(self, parts: Mapping[Part, bytes]) -> list[str]:
        if data := parts.get(Part("early warnings")):
            self._raised = {each.metric: each for each in codec.decode(data, list[EarlyWarning])}
        return []

    def _limits(self, diagnosis: Diagnosis) -> dict[str, Limit]:
        return {
            each.metric: Limit(each.metric, limit, side == "max", self.model.conditions.settings.confidence)
            for each in diagnosis.settings.objectives or []
            if each.metric in METRICS and not each.per_segment and each.severity != "none"
            if diagnosis.positive is not None and diagnosis.code_of(each.class_) == diagnosis.positive
            for side, limit in each.limits.items()
        }

    def _look(self, estimates: Estimates, limits: Mapping[str, Limit], now: float) -> None:
        estimator, by_window = estimates.afresh()
        is_live = self.model.conditions.live
        found = {
            name: each
            for name, each in by_window.items()
            if isinstance(each, Estimate) and not (is_live and name == ALL)
        }
        unchecked = {name: estimator.allowing_for_runs(each) for name, each in found.items()} if estimator else {}
        for metric, limit in limits.items():
            was, candidates = self._raised.get(metric), []
            for name, own in unchecked.items():
                if estimator and metric in own and _lasts(own[metric], limit, was is not None and was.window == name):
                    interval = estimator.intervals(found[name])[metric]
                    if _lasts(interval, limit, was is not None and was.window == name):
                        candidates.append((name, interval))
            if candidates:
                name, interval = max(candidates, key=lambda each: limit.as_error_rate(_best(each[1], limit)))
                class_ = estimates.diagnosis.classes[self.model.score_class]
                since = was.since if was else now if is_live else None
                self._raised[metric] = EarlyWarning(
                    class_, metric, limit.value, name, interval.value, _best(interval, limit), since, now
                )
            elif was and abs(now - was.confirmed) >= _HOLD_SECONDS:
                del self._raised[metric]


def _best(interval: Interval, limit: Limit) -> float:
    return interval.lower if limit.is_max else interval.upper


def _lasts(interval: Interval, limit: Limit, has_warned: bool) -> bool:
    """Whether it is far enough past the limit to raise a warning, or to keep up its own."""
    return limit.as_error_rate(interval.value if has_warned else _best(interval, limit)) > limit.allowed
