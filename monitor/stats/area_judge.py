"""The test of an area under a curve: a fixed-sample test in each window."""

from collections.abc import Callable, Mapping

from msgspec import field

from monitor.codec import Stored, stored_as
from monitor.stats import bounds
from monitor.stats.limits import Evidence, Limit

# Recovery is tested again and again, so it must be this much less likely than a breach to be chance.
_RECOVERY_STRICTNESS = 1e-3


class AreaBreach(Stored, rename=stored_as("started window evidence worst_rate")):
    started: float
    window: str
    evidence: Evidence
    """What raised it."""
    worst_rate: float


class AreaJudge(Stored, rename=stored_as("breach cleared recovered held")):
    """Its evidence is in effective trials. Areas cannot be subtracted, so its marks are times."""

    breach: AreaBreach | None = None
    cleared: float = 0.0
    recovered: float | None = None
    held: Mapping[str, Evidence] = field(default_factory=dict)
    """The evidence at the last review."""

    def review(
        self, limit: Limit, now: float, horizon: float, since: Callable[[float], Mapping[str, Evidence]]
    ) -> AreaBreach | None:
        """`since` gives the evidence after a time, in each window that is able to page. Returns a breach that ends."""
        self.cleared = min(self.cleared, now)
        self.held, breach = since(self.cleared), self.breach
        worst = max(
            ((name, each) for name, each in self.held.items() if limit.is_excluded(each, 1)),
            key=lambda pair: pair[1].rate,
            default=None,
        )
        if breach is None:
            if worst and any(
                each.trials < worst[1].trials and _recovered(limit, each, worst[1]) for each in self.held.values()
            ):
                self.cleared = self.recovered = now
            elif worst:
                self.breach = AreaBreach(now, *worst, worst[1].rate)
            return None
        breach.started = min(breach.started, now)
        breach.worst_rate = max(breach.worst_rate, worst[1].rate if worst else 0)
        newer = since(breach.started).values()
        fullest = max(newer, key=lambda each: each.trials, default=Evidence())
        has_outlived = now - breach.started > horizon and 2 * fullest.trials >= breach.evidence.trials
        if (has_outlived and limit.meets(fullest)) or any(_recovered(limit, each, breach.evidence) for each in newer):
            self.clear(now)
            self.cleared = now
            self.held = {name: each for name, each in since(breach.started).items() if limit.meets(each)}
            return breach
        return None

    def clear(self, recovered: float | None) -> None:
        self.breach, self.recovered = None, recovered


def _recovered(limit: Limit, evidence: Evidence, before: Evidence) -> bool:
    """The evidence meets the limit, and is too good to come from the model as it was before."""
    # At an error rate of 1 a single success would prove a change; that is not yet a recovery.
    level = max(1 - before.rate, (1 - limit.allowed) / 2)
    chance = bounds.chance_of_at_least(evidence.trials - evidence.errors, evidence.errors, level)
    return limit.meets(evidence) and chance < (1 - limit.confidence) * _RECOVERY_STRICTNESS
