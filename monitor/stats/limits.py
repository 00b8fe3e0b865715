"""A limit on a rate, and the fixed-sample test of evidence against it."""

from dataclasses import dataclass
from typing import NamedTuple

from monitor.stats import bounds, coverage
from monitor.stats.confusion import Outcomes

TRIALS_PER_DAY = 86_400_000
"""A count a day is tested as a rate over milliseconds. So rare a rate is a Poisson one."""


class Evidence(NamedTuple):
    errors: float = 0.0
    trials: float = 0.0

    @property
    def rate(self) -> float:
        return self.errors / self.trials

    def plus(self, errors: float, trials: float) -> "Evidence":
        return Evidence(self.errors + errors, self.trials + trials)

    def times(self, factor: float) -> "Evidence":
        return self if factor == 1 else Evidence(self.errors * factor, self.trials * factor)


@dataclass(frozen=True)
class Limit:
    """One side of an objective, as a limit on an error rate: a recall of at least 0.8 allows 0.2."""

    metric: str
    value: float
    is_max: bool
    confidence: float

    @property
    def allowed(self) -> float:
        return self.as_error_rate(self.value)

    @property
    def is_per_day(self) -> bool:
        return self.metric.endswith("_per_day")

    @property
    def tolerated(self) -> float:
        """So many errors never page, however close together: one, by incident, or what the limit allows in a day."""
        if not self.allowed:
            return 0
        return max(self.value, 1) if self.is_per_day else self.metric == "incident_recall"

    def as_error_rate(self, value: float) -> float:
        return value / TRIALS_PER_DAY if self.is_per_day else value if self.is_max else 1 - value

    def as_value(self, error_rate: float) -> float:
        return error_rate * TRIALS_PER_DAY if self.is_per_day else self.as_error_rate(error_rate)

    def discount(self, seen: Outcomes) -> float:
        """The share of errors that stand, if uneven label coverage is counted in the model's favour."""
        skew = coverage.skew(seen)
        return min(1.0, {"recall": skew, "false_positive_rate": 1 / max(skew, 1)}.get(self.metric, 1.0))

    def meets(self, evidence: Evidence) -> bool:
        return evidence.errors <= (self.allowed + 1e-15) * evidence.trials

    def chance(self, evidence: Evidence, effect: float) -> float:
        """Of so many errors from a model that is on the limit, at the effective sample size."""
        errors, successes = evidence.errors / effect, (evidence.trials - evidence.errors) / effect
        return bounds.chance_of_at_least(errors, successes, self.allowed)

    def is_excluded(self, evidence: Evidence, effect: float) -> bool:
        """Whether the confidence bound lies past the limit."""
        return not self.meets(evidence) and self.chance(evidence, effect) < 1 - self.confidence

    def bound(self, evidence: Evidence, effect: float) -> float:
        """The best value of the metric that the evidence leaves plausible."""
        best = bounds.lower(evidence.errors / effect, (evidence.trials - evidence.errors) / effect, self.confidence)
        return self.as_value(float(best))


def with_odds_times(rate: float, factor: float) -> float:
    return rate * factor / (1 - rate + rate * factor)
