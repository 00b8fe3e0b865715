"""A fraud team's two topics, as the recipe in the docs describes them. All of it is simulated."""

from typing import NamedTuple

import msgspec
import numpy as np
import yaml
from scipy.special import expit, logit, ndtr, ndtri

from tests.end_to_end.recipes import blocks
from tests.rig import DAY, HOUR, records

RECIPE = "Fraud with late chargebacks"
PREVALENCE, ONE_IN = 0.002, 20
_CUT = 3.09  # The threshold, in deviations above the usual payment.
_MOST_REVIEWS = 3  # Times the usual flags.


class Release(NamedTuple):
    """How many deviations its frauds, and its other payments, score above the usual payment."""

    name: str
    fraud: float = 4.13
    ok: float = 0.0


def sound(name):
    """Recall 0.85, precision 0.63, and 0.27% flagged."""
    return Release(name)


def silent(name):
    return Release(name, -3, -6)


def flooding(name):
    """It flags 2% of all payments."""
    return Release(name, 5.13, 1)


def blunt(name):
    """Recall 0.5, with a flag rate and a precision that meet their limits."""
    return Release(name, _CUT)


def settings():
    return yaml.safe_load(blocks(RECIPE, "yaml")[0])


def logged(random, payments, release, share_of_others=1):
    """Of so many payments: whether each that is logged is a fraud, its score and its weight. Also the other frauds."""
    parts, unlogged = [], 0
    for is_fraud, share, mean in (
        (True, PREVALENCE, release.fraud),
        (False, (1 - PREVALENCE) * share_of_others, release.ok),
    ):
        below = ndtr(_CUT - mean)
        for weight, low, high in ((1, below, 1), (ONE_IN, 0, below)):
            count = random.poisson(payments * share * (high - low) / weight)
            parts.append(
                [np.full(count, is_fraud), mean + ndtri(random.uniform(low, high, count)), np.full(count, weight)]
            )
        unlogged += is_fraud * random.poisson(payments * share * below * (1 - 1 / ONE_IN))
    is_fraud, score, weight = (np.concatenate(each) for each in zip(*parts, strict=True))
    order = random.permutation(len(score))
    return is_fraud[order], risk_of(score[order]), weight[order], unlogged


def risk_of(score):
    return expit(score - _CUT + logit(0.8)).round(6)


class Team:
    def __init__(self, logged_per_second, start, seed=0):
        usual_flags = PREVALENCE * ndtr(4.13 - _CUT) + ndtr(-_CUT)
        self._rate = logged_per_second / (usual_flags + (1 - usual_flags) / ONE_IN)
        self._reviews_per_second = _MOST_REVIEWS * usual_flags * self._rate
        self._random, self.now, self._next = np.random.default_rng(seed), start, 0
        self._due, self._outcomes = np.zeros(0), np.zeros(0, dtype=object)

    def work(self, seconds, release):
        """The next seconds' payments and outcomes, each with their times. Without a release there are only outcomes."""
        random = self._random
        is_fraud, risk, weight, unlogged = logged(random, self._rate * seconds * bool(release), release or sound(""))
        times = np.sort(random.uniform(self.now, self.now + seconds, len(risk)))
        ids = [f"p-{each}" for each in range(self._next, self._next + len(risk) + unlogged)]
        # The shadow has a recall of 0.9, and a precision of about 1.
        shadow = risk_of(random.normal(np.where(is_fraud, 5.6, 0)) + _CUT - 4.32)
        rows = zip(ids, risk.tolist(), shadow.tolist(), weight.tolist(), strict=False)
        payments = [
            msgspec.json.encode(
                {"payment_id": key, "model": model, "release": name, "risk": score, "weight": stands_for}
            )
            for key, own, other, stands_for in rows
            for model, name, score in (("live", release.name, own), ("shadow", "next", other))
        ]

        flags = risk >= 0.8
        is_reviewed = flags & (random.random(len(risk)) * flags.sum() < self._reviews_per_second * seconds)
        is_fraud, is_reviewed = (
            np.append(is_fraud, np.ones(unlogged, bool)),
            np.append(is_reviewed, np.zeros(unlogged, bool)),
        )
        delay = np.where(is_reviewed, random.uniform(0, HOUR, len(ids)), random.uniform(30 * DAY, 60 * DAY, len(ids)))
        words = np.where(is_reviewed, np.where(is_fraud, "confirmed", "cleared"), "chargeback")
        known = np.flatnonzero(is_reviewed | is_fraud)
        outcomes = [msgspec.json.encode({"payment": ids[row], "outcome": str(words[row])}) for row in known]
        self._due = np.append(self._due, (np.append(times, np.full(unlogged, self.now)) + delay)[known])
        self._outcomes = np.append(self._outcomes, np.array(outcomes, dtype=object))

        self.now, self._next = self.now + seconds, self._next + len(ids)
        come = np.flatnonzero(self._due <= self.now)
        come = come[np.argsort(self._due[come])]
        labels = self._outcomes[come].tolist(), self._due[come]
        self._due, self._outcomes = np.delete(self._due, come), np.delete(self._outcomes, come)
        return (payments, times.repeat(2)), labels


class Alert(NamedTuple):
    model: str
    version: str
    metric: str
    severity: str


class Replay:
    """The team's records through a `Rig`, under its clock."""

    def __init__(self, monitor, logged_per_second, seed=0):
        self.monitor, self._team, self._standing = monitor, Team(logged_per_second, monitor.now, seed), set()
        self.began = []
        """Each alert on an objective, with its time."""

    def run(self, seconds, release, step):
        monitor = self.monitor
        for _ in range(round(seconds / step)):
            topics = zip(("payments", "payment-outcomes"), self._team.work(step, release), strict=True)
            monitor.now = self._team.now
            for topic, (values, times) in topics:
                monitor.engine.take(records(topic, values, times), monitor.now)
            while monitor.save().join.sweep(monitor.now):
                monitor.engine.fold(monitor.now)
            monitor.engine.fold(monitor.now)
            monitor.engine.review(monitor.now)
            standing = {
                Alert(model.name, each.version, each.objective.metric, each.objective.severity or "critical")
                for model in monitor.wait(5).snapshot().models
                for each in model.standing.breaches
            }
            self.began += [(monitor.now, each) for each in sorted(standing - self._standing)]
            self._standing = standing
        return self

    @property
    def pages(self):
        return [(time, each) for time, each in self.began if each.severity == "critical"]
