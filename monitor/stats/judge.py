"""The one place that decides whether an objective is breached."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from operator import attrgetter
from typing import NamedTuple

from msgspec import field

from monitor.codec import Stored, stored_as
from monitor.stats import bounds, coverage
from monitor.stats.clustering import Clustering
from monitor.stats.confusion import Outcomes

# Recovery is tested again after nearly every event, so it must be this much less likely than a breach to be chance.
_RECOVERY_STRICTNESS = 1e-3
_ENOUGH_FOR_A_LEVEL = 20

# Looking after every event gives chance many tries. So evidence that only just breaches must last a while.
PATIENCE_SECONDS = 30
_BEYOND_DOUBT = 0.05

ERRORS_AND_SUCCESSES = {"recall": ("fn", "tp"), "false_positive_rate": ("fp", "tn"), "precision": ("fp", "tp")}
_COUNTS_OF = {metric: attrgetter(*names) for metric, names in ERRORS_AND_SUCCESSES.items()}


class Evidence(NamedTuple):
    errors: float
    trials: float

    @property
    def rate(self) -> float:
        return self.errors / self.trials


@dataclass(frozen=True)
class Limit:
    """An objective as a limit on an error rate: a recall of at least 0.8 allows 0.2."""

    metric: str
    value: float
    confidence: float
    check_coverage: bool = False

    def as_error_rate(self, value: float) -> float:
        """A value of the metric as an error rate, or the other way round."""
        return value if self.metric == "false_positive_rate" else 1 - value

    def evidence(self, seen: Outcomes) -> Evidence | None:
        """None if these outcomes say nothing, or nothing fair, about the metric."""
        errors, successes = _COUNTS_OF[self.metric](seen)
        if errors < 0 or successes < 0 or errors + successes == 0:
            return None
        if self.check_coverage and self.metric != "precision":
            if not coverage.looks_fair(seen):
                return None
            # What skew remains is counted in the model's favour.
            errors *= min(1.0, coverage.skew(seen) ** (1 if self.metric == "recall" else -1))
        return Evidence(errors, errors + successes)

    def meets(self, evidence: Evidence) -> bool:
        return evidence.rate <= self.as_error_rate(self.value) + 1e-12

    def breaches(self, evidence: Evidence, effect: float, strictness: float = 1.0) -> bool:
        """The confidence bound, on the effective sample size, lies past the limit."""
        if self.meets(evidence):
            return False
        errors, successes = evidence.errors / effect, (evidence.trials - evidence.errors) / effect
        chance = bounds.chance_of_at_least(errors, successes, self.as_error_rate(self.value))
        return chance < (1 - self.confidence) * strictness

    def recovered(self, evidence: Evidence, level: float, effect: float) -> bool:
        """The evidence meets the objective, and is too good to come from a model that still errs at `level`."""
        if not self.meets(evidence):
            return False
        errors, successes = evidence.errors / effect, (evidence.trials - evidence.errors) / effect
        # At a level of 1 a single success would prove a change; that is not yet a recovery.
        chance = bounds.chance_of_at_least(successes, errors, max(1 - level, (1 - self.as_error_rate(self.value)) / 2))
        return chance < (1 - self.confidence) * _RECOVERY_STRICTNESS

    def bound(self, evidence: Evidence, effect: float) -> float:
        """The best value of the metric that the evidence leaves plausible."""
        best = bounds.lower(evidence.errors / effect, (evidence.trials - evidence.errors) / effect, self.confidence)
        return self.as_error_rate(float(best))


class Breach(Stored, rename=stored_as("since window evidence effect")):
    since: float
    window: str
    evidence: Evidence
    effect: float


class RateJudge(Stored, rename=stored_as("clustering breach suspected cleared onset declared worst")):
    """Follows one objective on a rate. Its marks are cumulative counts, so what came since is a subtraction."""

    clustering: Clustering = field(default_factory=Clustering)
    breach: Breach | None = None
    suspected: float | None = None
    """Since when there has been evidence for a breach that is not yet declared."""
    cleared: Outcomes = field(default_factory=Outcomes)
    onset: Outcomes = field(default_factory=Outcomes)
    """Where the evidence for the breach begins."""
    declared: Outcomes = field(default_factory=Outcomes)
    worst: Outcomes = field(default_factory=Outcomes)
    """Where the errors beyond the objective's allowance peaked: a recovery can only have begun here."""

    @property
    def is_at_rest(self) -> bool:
        """If so, a review of windows that all meet the objective would change nothing."""
        return self.breach is None and self.suspected is None and not any(self.cleared)

    def review(
        self,
        limit: Limit,
        now: float,
        horizon: float,
        total: Outcomes,
        windows: Mapping[str, Outcomes],
        recent: Callable[[], Iterable[Outcomes]],
    ) -> None:
        """`windows` are those able to page, the longest of which spans `horizon`; `recent` gives their newest parts."""
        if self.breach is None:
            self._look_for_breach(limit, now, total, windows, recent)
            return
        held = {name: evidence for name, seen in windows.items() if (evidence := limit.evidence(seen))}
        fullest = max(held.values(), key=lambda evidence: evidence.trials, default=None)
        drained = now - self.breach.since > horizon and (fullest is None or limit.meets(fullest))
        if drained or not any(map(sum, windows.values())) or self._has_recovered(limit, self.breach, total):
            self.breach, self.cleared = None, total
        elif found := self._worst_breach(limit, total, windows):
            self.breach.window, _, self.breach.evidence = found

    def _worst_breach(
        self, limit: Limit, total: Outcomes, windows: Mapping[str, Outcomes], strictness: float = 1.0
    ) -> tuple[str, Outcomes, Evidence] | None:
        newer = total.minus(self.cleared)
        found, most = [], _labelled(newer)
        for name, whole in windows.items():
            seen = whole if _labelled(whole) <= most else newer
            if (evidence := limit.evidence(seen)) and limit.breaches(evidence, self.clustering.effect, strictness):
                found.append((name, seen, evidence))
        return max(found, key=lambda each: each[2].rate, default=None)

    def _look_for_breach(
        self,
        limit: Limit,
        now: float,
        total: Outcomes,
        windows: Mapping[str, Outcomes],
        recent: Callable[[], Iterable[Outcomes]],
    ) -> None:
        effect, suspected = self.clustering.effect, self.suspected
        self.suspected = None
        while found := self._worst_breach(limit, total, windows):
            name, seen, evidence = found
            suspected = now if suspected is None else suspected
            if now - suspected < PATIENCE_SECONDS and not self._worst_breach(limit, total, windows, _BEYOND_DOUBT):
                self.suspected = suspected
                return
            # After a backlog, a long window may hold an incident that is already over.
            recoveries = [
                part
                for part in recent()
                if _labelled(part) < _labelled(seen)
                and (since := limit.evidence(part))
                and (before := limit.evidence(seen.minus(part)))
                and limit.recovered(since, before.rate, effect)
            ]
            if not recoveries:
                self.breach = Breach(now, name, evidence, effect)
                self.onset, self.declared, self.worst = total.minus(seen), total, total
                return
            self.cleared = total.minus(max(recoveries, key=_labelled))

    def _has_recovered(self, limit: Limit, breach: Breach, total: Outcomes) -> bool:
        since_worst = limit.evidence(total.minus(self.worst))
        if since_worst is None:
            return False
        if not limit.meets(since_worst):
            self.worst = total
            return False
        if (incident := limit.evidence(total.minus(self.onset))) and limit.meets(incident):
            return True
        level = (limit.evidence(self.worst.minus(self.onset)) or breach.evidence).rate
        # The window that raised the breach may have held healthy events too; what followed did not.
        if (followed := limit.evidence(self.worst.minus(self.declared))) and followed.trials >= _ENOUGH_FOR_A_LEVEL:
            level = max(level, followed.rate)
        return limit.recovered(since_worst, level, breach.effect)


def _labelled(seen: Outcomes) -> int:
    return seen.tp + seen.fp + seen.fn + seen.tn


class AreaJudge(Stored, rename=stored_as("clustering breach cleared held")):
    """Follows one objective on an AUC. Areas cannot be subtracted, so its marks are times."""

    clustering: Clustering = field(default_factory=Clustering)
    breach: Breach | None = None
    cleared: float = 0.0
    held: Mapping[str, Evidence] = field(default_factory=dict)
    """The evidence at the last review."""

    def review(
        self, limit: Limit, now: float, horizon: float, since: Callable[[float], Mapping[str, Evidence]]
    ) -> None:
        """`since` gives the evidence after a time, in each window that is able to page."""
        self.held = since(self.cleared)
        if self.breach is None:
            self._look_for_breach(limit, now, self.held)
            return
        breach, newer = self.breach, since(self.breach.since).values()
        if any(limit.recovered(evidence, breach.evidence.rate, breach.effect) for evidence in newer) or (
            now - breach.since > horizon and all(map(limit.meets, sorted(newer, key=lambda each: each.trials)[-1:]))
        ):
            self.breach, self.cleared = None, now

    def _look_for_breach(self, limit: Limit, now: float, held: Mapping[str, Evidence]) -> None:
        effect = self.clustering.effect
        breached = [(name, evidence) for name, evidence in held.items() if limit.breaches(evidence, effect)]
        if not breached:
            return
        name, worst = max(breached, key=lambda each: each[1].rate)
        if any(each.trials < worst.trials and limit.recovered(each, worst.rate, effect) for each in held.values()):
            self.cleared = now
        else:
            self.breach = Breach(now, name, worst, effect)
