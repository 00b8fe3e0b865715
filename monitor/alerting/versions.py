"""Objectives under `fields.version`: which release a breach belongs to, and whether that is worth a page.

Each version has a judge. The whole model's judge only pools their evidence, so that quick releases cannot outrun a
page: when it finds a breach, it hands that to a version.
"""

import math
from copy import deepcopy
from functools import cached_property
from typing import NamedTuple

import numpy as np
from msgspec import structs

from monitor.alerting.assessment import Assessment, horizon_of
from monitor.alerting.judges import Judges
from monitor.alerting.objectives import Verdict, more_pressing
from monitor.alerting.panel import Blame, errors_in
from monitor.config.settings import VERSION, seconds_in
from monitor.stats.events import OTHER_SEGMENT
from monitor.stats.limits import Evidence
from monitor.stats.sequential import Breach, RateJudge
from monitor.tracking.model import Model
from monitor.tracking.segments import WHOLE, version_named

_SERVES_WITHIN, _DAY = 3600, 86400
_TELLING = 5  # Of the rarer outcome, as the limit would give them.
_BY_CHANCE = 0.05
_NEARLY_ALL = 0.9


def serving(model: Model) -> list[bool]:
    """By code. Those that were pooled cannot be told apart, so a breach among them is taken for a present one."""
    values = model.state.segments[VERSION]
    newest = max(values.last, default=0)
    return [
        last > newest - _SERVES_WITHIN or name == OTHER_SEGMENT
        for name, last in zip(values.names, values.last, strict=True)
    ]


class Release(NamedTuple):
    name: str
    first: float
    last: float
    """The times of its oldest and newest predictions."""
    serves: bool


def releases(model: Model) -> list[Release]:
    """The newest first, and then the bucket and the events without a version."""
    if not model.conditions.settings.fields.version:
        return []
    values = model.state.segments[VERSION]
    every = (
        Release(name, min(values.first.get(name, last), last), last, serves)
        for name, last, serves in zip(values.names, values.last, serving(model), strict=True)
    )
    return sorted(every, key=lambda each: (bool(version_named(each.name)), each.first, each.name), reverse=True)


class Versions:
    """One limit of one of the model's objectives, at one review."""

    def __init__(self, whole: Assessment, own: Assessment) -> None:
        self._whole, self._own, self._model, self._limit = whole, own, own.model, own.watch.limit
        self._panel, self._judges = own.watch.panel, own.model.accumulator(Judges)
        self._values, self._serves = own.model.state.segments[VERSION], serving(own.model)

    def prepare(self) -> None:
        """A new version's judge knows what the model's has learnt of runs, and so is as quick."""
        if pool := self._whole.watch.panel.rates.get(0):
            waiting = np.union1d(self._panel.waiting.segment, self._panel.earlier.segment).tolist()
            for code in (each for each in waiting if each not in self._panel.rates):
                clustering = pool.clustering and deepcopy(pool.clustering).interrupted()
                self._panel.rates[code] = RateJudge(clustering=clustering, effect=pool.effect)

    def settle(self, now: float) -> None:
        """Once the judges have had their trials."""
        whole, panel = self._whole.watch, self._panel
        if not whole.trial:  # Two releases' scores need not be on one scale, so their common area pages nobody.
            self._judges.note(whole, whole.panel.end(0, now))
            whole.panel.areas.clear()
        elif (pool := whole.panel.rates.get(0)) and pool.breach and self._hand_over(pool, pool.breach):
            whole.panel.alarms.pop(0, None)
            pool.fresh, pool.settled = Evidence(), pool.time
            pool.clear(pool.time)
        for code, breach in panel.breaches().items():
            if self._is_over(code):
                judge, panel.failed = panel.rates.get(code), sorted({*panel.failed, code})
                self._judges.note(self._own.watch, panel.end(code, max(judge.time, breach.started) if judge else now))
                if judge:
                    judge.fresh, judge.settled = Evidence(), judge.time
        if (pool := whole.panel.rates.get(0)) and pool.recovered:  # It handed its breach over before that ended.
            ends = (each.recovered or each.settled for each in panel.rates.values())
            pool.recovered = max([pool.recovered, *ends])

    def verdicts(self, whole: Verdict, own: list[Verdict]) -> tuple[Verdict, list[Verdict]]:
        """The model's verdict echoes its most pressing breach."""
        own = [self._named(code, each) for code, each in enumerate(own)]
        breached = [each for each in own if each.state == "breached"]
        if breached and (self._own.now or whole.state != "breached"):
            worst = min(breached, key=lambda each: each.former == "alone")
            return worst._replace(segment=WHOLE, is_echo=True), own
        telling = [each for each in own if each.state != "waiting"]
        if self._own.now and not self._whole.watch.trial and telling and not whole.obstacle:
            return more_pressing(*telling)._replace(segment=WHOLE, is_echo=True), own
        return whole._replace(recovered=None) if self._panel.breaches() else whole, own

    def has_news(self, code: int, verdict: Verdict) -> bool:
        """What keeps the whole model from being evaluated is said once."""
        return verdict.state == "breached" or (self._is_current(code) and not self._own.spoiler)

    def _is_current(self, code: int) -> bool:
        """Whether a version serves, or its evidence still comes."""
        if self._serves[code] and self._values.names[code] != OTHER_SEGMENT:
            return True
        if not self._own.watch.trial:
            return any(each.counts.labelled[code] for each in self._own.current(code).values())
        heard = self._panel.heard
        # Where errors come as corrections, they may be days apart.
        patience = seconds_in(self._model.conditions.settings.retire_after) if self._panel.maturity.hours else _DAY
        return code in heard and heard[code] > max(heard.values()) - patience

    def _is_over(self, code: int) -> bool:
        """Silence ends no breach, unless the model has gone on without the version."""
        has_others = self._own.watch.trial or any(each.held for each in self._panel.areas.values())
        return bool(has_others) and not self._is_current(code)

    def _hand_over(self, pool: RateJudge, breach: Breach) -> bool:
        """False if no version accounts for it, as with events from before they had one."""
        allowed, panel = self._limit.allowed, self._panel
        judges = {code: each for code, each in panel.rates.items() if each.time > pool.onset}
        excess = {code: each.excursion.errors - allowed * each.excursion.trials for code, each in judges.items()}
        suspects = [code for code in self._in_order if excess.get(code, 0) > 0]
        if (
            2 * sum(excess[code] for code in suspects) < pool.excursion.errors - allowed * pool.excursion.trials
            or not suspects
        ):
            return any(max(each.settled, each.recovered or -math.inf) > pool.onset for each in judges.values())
        blamed, rest = max(suspects, key=excess.__getitem__), Evidence()
        for code in judges.keys() - {blamed}:
            rest = rest.plus(*judges[code].fresh)
        if not judges[blamed].breach and self._limit.chance(rest, pool.effect) < _BY_CHANCE:  # They share the fault.
            panel.failed, blamed = sorted({*panel.failed, *suspects[:-1]}), suspects[-1]
        judge = judges[blamed]
        judge.breach = judge.breach or Breach(breach.started, judge.time, judge.excursion)
        return True

    @cached_property
    def _in_order(self) -> list[int]:
        """As their labels mature."""
        return sorted(range(len(self._values.names)), key=self._values.last.__getitem__)

    def _named(self, code: int, verdict: Verdict) -> Verdict:
        verdict = verdict._replace(version=version_named(self._values.names[code]))
        if verdict.state != "breached" or self._serves[code]:
            return verdict
        place = self._in_order.index(code)
        before = (self._has_failed(each) for each in reversed(self._in_order[:place]))
        repeats = next((each for each in before if each is not None), False)
        is_mended = any(self._has_failed(each) is False for each in self._in_order[place + 1 :])
        return as_former(verdict, repeats and not is_mended)

    def _has_failed(self, code: int) -> bool | None:
        """None if it has too little evidence to tell."""
        if code in self._panel.breaches():
            return True
        evidence, allowed = self._mature_evidence(code), self._limit.allowed
        if self._limit.meets(evidence) and evidence.trials * (allowed * (1 - allowed) or 1) >= _TELLING:
            return False
        return code in self._panel.failed or None

    def _mature_evidence(self, code: int) -> Evidence:
        panel = self._panel
        if area := panel.areas.get(code):
            return max(area.held.values(), key=lambda each: each.trials, default=Evidence())
        test = self._judges.test_of(self._own.watch)
        if math.isinf(until := panel.mature_until(test)):
            return panel.rates[code].fresh if code in panel.rates else Evidence()
        rows = panel.log.where((panel.log.segment == code) & (panel.log.time <= until))
        return Evidence(float(errors_in(test, rows).sum()), float(rows.trials.sum())).times(
            1 / self._own.worth.unit(code)
        )


def as_former(verdict: Verdict, repeats: bool) -> Verdict:
    """Nothing can be rolled back, so it is a warning, unless the fault has outlived a release."""
    if repeats:
        return verdict._replace(former="repeats")
    severity = verdict.objective.severity if verdict.objective.severity == "none" else "warning"
    return verdict._replace(objective=structs.replace(verdict.objective, severity=severity), former="alone")


def with_blame(assessment: Assessment, by_version: Assessment, verdicts: list[Verdict]) -> list[Verdict]:
    """A segment has one judge for all versions. Its breach belongs to the one whose labels came as it began."""
    panel, model, now = assessment.watch.panel, assessment.model, assessment.now
    panel.blames = {segment: each for segment, each in panel.blames.items() if segment in panel.alarms}
    if not (now and panel.alarms):
        return verdicts
    latest, verdicts = _latest_version(by_version), [*verdicts]
    for segment in panel.alarms:
        judge, name = panel.rates.get(segment), None if latest is None else model.state.segments[VERSION].names[latest]
        blame = panel.blames.setdefault(segment, Blame(name, latest is not None and not serving(model)[latest], now))
        if name == blame.version:
            blame.until = now
        verdict = verdicts[segment]._replace(version=version_named(blame.version))
        failing_until = judge.breach.turn if judge and judge.breach else now - horizon_of(model)
        verdicts[segment] = as_former(verdict, failing_until > blame.until + _DAY) if blame.was_former else verdict
    return verdicts


def _latest_version(assessment: Assessment) -> int | None:
    """The one that has nearly all the events of the shortest time window with any; or the most, if none serves."""
    serves = serving(assessment.model)
    for name in assessment.model.conditions.settings.time_windows_by_length:
        counts = assessment.breakdown.windows[name].counts
        events = np.array(counts.predictions if assessment.watch.trial == "flag_rate" else counts.labelled)
        if events.any():
            is_clear = events.max() >= _NEARLY_ALL * events.sum() or not events[serves].any()
            return int(events.argmax()) if is_clear else None
    return None
