"""The sequential test of a rate: a Shiryaev-Roberts mixture finds a breach, and a reverse test its end.

For each of a few error rates past the limit, it keeps R <- (R + w) * LR, where LR is a trial's likelihood ratio,
tempered by the design effect D. The w add up to the share of `false_page_interval` that the trial took. It pages when
the R add up to 1.
"""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

from msgspec import field

from monitor.codec import Stored, stored_as
from monitor.stats.clustering import Clustering
from monitor.stats.limits import TRIALS_PER_DAY, Evidence, Limit, with_odds_times
from monitor.stats.time_window import MAX_CLOCK_LEAD

# By odds, so that they suit any limit. For 0.2 they give 0.23, 0.29, 0.39, 0.6 and 0.996.
_ALTERNATIVES = (1.2, 1.6, 2.6, 6, 1000)
# With under 40 effective trials an interval only a dead model can be seen, so that alternative gets more weight.
_QUIET_TRIALS, _QUIET_BOOST = 40, 3.5
_MOST_WEIGHT = 0.002  # Or else one miss would page for a very quiet model.
_MOST_WEIGHT_PER_ERROR = 0.02  # The same for a count a day, whose trials are only time: for each error that is due.
_FIRST_SECONDS = 60
_BROKEN_AT_FIRST = 0.002  # Each R starts here, since a new model is likelier to be broken than one that has served.
_OVERWHELMING, _MOST_RATIO = 50, 1e100
_PACE_SECONDS = 7 * 86400
_FIRST_EFFECT, _FADES_OVER = 10, 80
_HINT, _FADES_AFTER_A_HINT = 1.8, 3000
_BUILDING = 0.3
_OUTAGE = 40  # Effective errors past the allowance.
_LATE_SECONDS = 2 * MAX_CLOCK_LEAD
# These are in effective counts of the rarer outcome.
_LEVEL_MEMORY, _STRETCH, _SETTLED = 100, 20, 1000
_LEVEL_MARGIN = 2.0
_LEAST_TRIES, _FALSE_RECOVERIES = 100, 0.2

Step = tuple[float, float, float]
"""A time, errors and trials."""


@dataclass(frozen=True)
class SequentialTest:
    limit: Limit
    interval: float
    """Seconds between the false pages of a model that is on the limit."""
    share: float = 1
    """Among how many judges that budget is divided."""
    mature_until: float = math.inf
    """Later trials have errors still to be found, so they show no recovery."""
    logged: tuple[float, float] = (1.0, 1.0)
    """In a sampled log: how many of its events make one error, and one success."""
    heaviest: float = 1.0
    """Its heaviest error, as a multiple of the usual one."""

    def as_logged(self, errors: float, trials: float) -> tuple[float, float]:
        """The likelihood is that of the log. Where it leaves out most successes, a few errors in a row are no news."""
        of_errors, of_successes = self.logged
        return errors * of_errors, trials * of_successes + errors * (of_errors - of_successes)

    @cached_property
    def allowed_in_log(self) -> float:
        errors, events = self.as_logged(self.limit.allowed, 1)
        return min(errors / events, 1.0)

    @cached_property
    def variance(self) -> float:
        return self.limit.allowed * (1 - self.limit.allowed) or 0.01

    @cached_property
    def slightest(self) -> float:
        """The error rate of the nearest alternative."""
        return with_odds_times(self.limit.allowed, _ALTERNATIVES[0])

    @cached_property
    def shortest_recovery(self) -> float:
        """In trials. A count a day needs a whole day, and time enough for one error to be due, within the interval."""
        if not self.limit.is_per_day:
            return 0
        return TRIALS_PER_DAY * max(1, min(1 / (self.limit.value or 1), self.interval / 86400))

    @cached_property
    def _most_weight(self) -> float:
        return _MOST_WEIGHT_PER_ERROR * self.limit.allowed * self.limit.is_per_day or _MOST_WEIGHT

    def assumed_effect(self, clustering: Clustering) -> float:
        """What stands in for the design effect until it can be measured.

        Interleaved runs are slow to show, so it fades slowly after a hint of them. Many judges give chance many tries.
        A log that keeps one in 20 of the rarer outcome breaks up its runs.
        """
        caution = math.log(self.share)
        fades_over = _FADES_AFTER_A_HINT if clustering.deviations > _HINT else _FADES_OVER * (1 + 1.5 * caution)
        rarer, commoner = self.logged if self.limit.allowed < 0.5 else self.logged[::-1]
        at_first = (_FIRST_EFFECT - 1) * min(rarer / commoner, 1) + 1.5 * caution
        return 1 + at_first * math.exp(-clustering.trials * self.variance / fades_over)

    def weights(self, seconds: float, effect: float) -> list[float]:
        """Each alternative's share of w, for a trial that took so long."""
        whole = min(seconds / self.interval, self._most_weight)
        own = whole / self.share / len(_ALTERNATIVES)
        return [own] * (len(_ALTERNATIVES) - 1) + [own * (1 + _QUIET_BOOST * min(whole * effect * _QUIET_TRIALS, 1))]

    def log_ratios(self, effect: float) -> tuple[tuple[float, float], ...]:
        """For each alternative, what a logged error adds to the log ratio, and what every logged event takes."""
        return _log_ratios(self.allowed_in_log, effect, self.heaviest)

    def trials_to_page(self, rate: float, effect: float, seconds_per_trial: float) -> float:
        """At an error rate past the limit. With a mean log ratio of g, R grows as w (exp(g n) - 1) / g."""
        errors, events = self.as_logged(rate, 1)
        gains = [errors * tilt - events * cost for tilt, cost in self.log_ratios(effect)]
        weights = [each * events for each in self.weights(seconds_per_trial / events, effect)]
        needed = (math.log1p(gain / weight) / gain for gain, weight in zip(gains, weights, strict=True) if gain > 0)
        return max(min(needed, default=math.inf), (math.floor(self.limit.tolerated) + 1) / rate)


class Pace(NamedTuple):
    """So many trials came in so many batches and seconds. The oldest fade."""

    seconds: float = 0.0
    trials: float = 0.0
    batches: float = 0.0


class Breach(Stored, gc=False, rename=stored_as("started turn level recent late stretch worst before")):
    started: float
    turn: float
    """The events after this time meet the limit. A recovery can only have begun here."""
    level: Evidence
    """The evidence before the turn. The oldest fades."""
    recent: Evidence = field(default_factory=Evidence)
    late: Evidence = field(default_factory=Evidence)
    """What has come since the turn, but is older. It can hold a recovery back, and cannot help one."""
    stretch: Evidence = field(default_factory=Evidence)
    worst: float | None = None
    """The highest error rate over a stretch that is long enough to be steady."""
    before: tuple[Clustering, float] | None = None
    """The clustering and its effect when it paged, for as long as it may be only a long run."""

    @property
    def worst_rate(self) -> float:
        return self.level.rate if self.worst is None else self.worst


class RateJudge(
    Stored,
    gc=False,
    rename=stored_as("ratios clustering effect time pace onset excursion fresh settled recovered breach"),
):
    """Follows one limit in one segment. Its times are the events'."""

    ratios: tuple[float, ...] = (0.0,) * len(_ALTERNATIVES)
    clustering: Clustering | None = field(default_factory=Clustering)
    """None keeps the effect as it is."""
    effect: float = _FIRST_EFFECT
    time: float = -math.inf
    pace: Pace = field(default_factory=Pace)
    onset: float = -math.inf
    """If the model has changed for the worse, it did so after this time."""
    excursion: Evidence = field(default_factory=Evidence)
    """Since the onset."""
    fresh: Evidence = field(default_factory=Evidence)
    """Since the last recovery began."""
    settled: float = -math.inf
    """When that was."""
    recovered: float | None = None
    breach: Breach | None = None

    @staticmethod
    def untempered(time: float = -math.inf) -> "RateJudge":
        """For trials that are whole runs already."""
        return RateJudge(clustering=None, effect=1.0, time=time)

    def take(self, test: SequentialTest, time: float, errors: float, trials: float) -> Breach | None:
        """Takes trials whose order is unknown, the last of them at `time`. Returns the breach that they end."""
        breach = self.breach
        if time < (breach.turn if breach else self.settled) - _LATE_SECONDS:  # That past has been judged.
            if breach:
                breach.late = breach.late.plus(errors, trials)
            return None
        if not self.pace.trials:
            self.ratios = (_BROKEN_AT_FIRST / test.share,) * len(_ALTERNATIVES)
        seconds = self._advance(time, trials)
        if breach and time > test.mature_until:
            return None
        if self.clustering and (not breach or breach.before):
            self._measure(test, self.clustering, errors, trials)
        self.fresh, self.excursion = self.fresh.plus(errors, trials), self.excursion.plus(errors, trials)
        if not breach:
            self._accumulate(test, seconds, errors, trials)
            return None
        excess = self.excursion.errors - test.limit.allowed * self.excursion.trials
        if breach.before and excess > _OUTAGE * breach.before[1]:  # It is not learnt, or it would dull the next page.
            (self.clustering, self.effect), breach.before = breach.before, None
        if self._recovers(test, breach, errors, trials):
            self.fresh, self.settled = breach.recent, breach.turn
            self.clear(self.time)
            return breach
        return None

    def correct(self, test: SequentialTest, before: list[Step], after: list[Step], now: float) -> Breach | None:
        """Takes its past as it was, and as corrected labels make it. Returns the breach that this ends."""
        breach, waits = self.breach, math.isfinite(test.mature_until)
        since = self.settled if waits else -math.inf  # A recovery that has waited for its labels stands.
        was, retold = (self.replayed(test, [step for step in each if step[0] > since]) for each in (before, after))
        self.fresh = _amended(self.fresh, self.settled, before, after)
        # The past is pooled, and may be too coarse to show the present standing. Then only the change in it counts.
        if bool(was.breach) != bool(breach) and not (waits and (retold.breach or retold.settled > self.onset)):
            self.excursion = _amended(self.excursion, self.onset, before, after)
            if breach and test.limit.meets(self.excursion):
                self.clear(now)
            return None if self.breach else breach
        self.ratios, self.breach = retold.ratios, retold.breach
        self.onset, self.excursion = max(retold.onset, since), retold.excursion
        self.time, self.pace = max(self.time, retold.time), self.pace if self.pace.trials else retold.pace
        if self.breach:
            self.breach.started = breach.started if breach else now
            return None
        if breach:
            self.fresh, self.settled, self.recovered = retold.fresh, max(retold.settled, since), now
        return breach

    def clear(self, recovered: float | None) -> None:
        """Ends any breach, and drops the evidence for one."""
        self.breach, self.recovered, self.ratios = None, recovered, (0.0,) * len(_ALTERNATIVES)
        self.onset, self.excursion = self.time, Evidence()

    def rewind(self, time: float) -> None:
        """For a clock that was ahead."""
        self.time, self.onset, self.settled = (min(each, time) for each in (self.time, self.onset, self.settled))
        self.recovered = self.recovered and min(self.recovered, time)
        if self.breach:
            self.breach.started, self.breach.turn = min(self.breach.started, time), min(self.breach.turn, time)

    def replayed(self, test: SequentialTest, steps: list[Step]) -> "RateJudge":
        judge = RateJudge(clustering=None, effect=self.effect)
        for step in steps:
            judge.take(test, *step)
        return judge

    def _advance(self, time: float, trials: float) -> float:
        """How long the trials took. Late ones took as long as is usual."""
        seconds, counted, batches = self.pace
        elapsed = max(time - self.time, 0.0) if counted else _FIRST_SECONDS
        fade = math.exp(-elapsed / _PACE_SECONDS)
        self.time = max(self.time, time)
        self.pace = pace = Pace(seconds * fade + elapsed, counted * fade + trials, batches * fade + 1)
        return elapsed or trials * pace.seconds / pace.trials

    def _measure(self, test: SequentialTest, clustering: Clustering, errors: float, trials: float) -> None:
        clustering.add(errors, trials)
        # Working the effect out is costly, and it moves ever more slowly.
        stride = 2 ** int(math.log2(max(min(clustering.trials, _SETTLED / test.variance) / 32, 8)))
        if clustering.trials % stride >= trials and clustering.trials > trials:
            return
        effect = round(max(test.assumed_effect(clustering), clustering.effect), 1)
        # A fault must not hide itself by passing for runs.
        if effect < self.effect or self.breach or sum(self.ratios) < _BUILDING:
            self.effect = effect

    def _accumulate(self, test: SequentialTest, seconds: float, errors: float, trials: float) -> None:
        """Each trial gets the mean log ratio g, so n of them give R exp(g n) + w (exp(g) + ... + exp(g n))."""
        errors, trials = test.as_logged(errors, trials)
        weights, ratios = test.weights(seconds / trials, self.effect), []
        for ratio, weight, (tilt, cost) in zip(self.ratios, weights, test.log_ratios(self.effect), strict=True):
            gain = min(errors * tilt - trials * cost, _OVERWHELMING)
            growth = math.expm1(gain)
            starts = growth / -math.expm1(-gain / trials) if gain else trials
            ratios.append(min(ratio * (growth + 1) + weight * starts, _MOST_RATIO))
        self.ratios = tuple(ratios)
        if sum(ratios) >= 1 and not test.limit.meets(self.excursion):
            if self.excursion.errors > test.limit.tolerated:
                before = (self.clustering.interrupted(), self.effect) if self.clustering else None
                self.breach = Breach(self.time, self.time, self.excursion, before=before)
        elif self.excursion.errors <= test.slightest * self.excursion.trials:
            self.onset, self.excursion = self.time, Evidence()

    def _recovers(self, test: SequentialTest, breach: Breach, errors: float, trials: float) -> bool:
        """The recent trials meet the limit, and are too good for the model as it was during the breach."""
        unit = self.effect / test.variance
        breach.recent, breach.stretch = breach.recent.plus(errors, trials), breach.stretch.plus(errors, trials)
        if breach.stretch.trials >= _STRETCH * unit:
            if not test.limit.meets(breach.stretch):
                breach.worst = max(breach.worst or 0.0, breach.stretch.rate)
            breach.stretch = Evidence()
        if not (test.limit.meets(breach.recent) and test.limit.meets(breach.recent.plus(*breach.late))):
            if not test.limit.meets(breach.late):
                self.excursion, breach.stretch = self.excursion.plus(*breach.late), breach.stretch.plus(*breach.late)
                breach.recent = breach.recent.plus(*breach.late)
            kept = math.exp(-breach.recent.trials / (_LEVEL_MEMORY * unit))
            breach.level = breach.recent.plus(breach.level.errors * kept, breach.level.trials * kept)
            breach.turn, breach.recent, breach.late = self.time, Evidence(), Evidence()
            return False
        if breach.recent.trials < test.shortest_recovery:
            return False
        if test.limit.meets(self.excursion):  # All that has come since the onset no longer tells against it.
            return True
        # The evidence that paged was chosen for being bad, so its rate is taken at the low end.
        level = max(_low_end(breach.level, self.effect), test.slightest)
        # Each trial is a try at a false recovery, which would bring a second page.
        tries = test.interval / (self.pace.seconds / self.pace.trials * self.effect)
        tries *= test.variance if test.limit.is_per_day else 1  # There it is each error that is due.
        needed = math.log(max(tries, _LEAST_TRIES) / _FALSE_RECOVERIES)
        return breach.recent.trials * _divergence(breach.recent.rate, level) / self.effect >= needed


@lru_cache(maxsize=4096)
def _log_ratios(allowed: float, effect: float, heaviest: float) -> tuple[tuple[float, float], ...]:
    """An error adds its log odds ratio over D. Every trial offsets that exactly for errors that are on the limit and
    come in runs, as a two-state chain with that D: by the log of the tilted chain's largest eigenvalue. So no single
    run pages.

    Errors of unequal weight are taken as the worst case with their variance and their heaviest, which is a coin that
    is rarer and counts for more, as in Bennett's inequality. So no single heavy error pages.
    """
    if allowed in (0, 1):  # One error settles it, or no number does.
        return ((0.0 if allowed else 1e30, 1.0),) * len(_ALTERNATIVES)
    chance, worth = with_odds_times(allowed, heaviest**-2), heaviest * (1 - allowed) + allowed / heaviest
    persistence, ratios = (effect - 1) / (effect + 1), []
    for tilt in (math.log(odds) / effect for odds in _ALTERNATIVES):
        trace = 1 - chance * (1 - persistence) + (chance + (1 - chance) * persistence) * math.exp(tilt)
        cost = math.log((trace + math.sqrt(max(trace**2 - 4 * persistence * math.exp(tilt), 0))) / 2)
        ratios.append((tilt / worth, cost + tilt * (allowed / worth - chance)))
    return tuple(ratios)


def _amended(evidence: Evidence, since: float, before: list[Step], after: list[Step]) -> Evidence:
    for sign, steps in ((1, after), (-1, before)):
        for _, errors, trials in (step for step in steps if step[0] > since):
            evidence = evidence.plus(sign * errors, sign * trials)
    return Evidence(min(max(evidence.errors, 0), max(evidence.trials, 0)), max(evidence.trials, 0))


def _low_end(evidence: Evidence, effect: float) -> float:
    """Wilson's lower bound."""
    rate, width = evidence.rate, _LEVEL_MARGIN**2 * effect / evidence.trials
    return (rate + width / 2 - math.sqrt(width * (max(rate * (1 - rate), 0) + width / 4))) / (1 + width)


def _divergence(seen: float, assumed: float) -> float:
    """Kullback-Leibler: the log likelihood ratio for each trial."""
    pairs = (seen, assumed), (1 - seen, 1 - assumed)
    return sum(own * math.log(own / max(other, 1e-12)) for own, other in pairs if own > 0)
