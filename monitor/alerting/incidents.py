"""Objectives by incident. Their truth comes late and changes, so a review compares all of it with what was judged."""

import math
from functools import cached_property
from typing import Any

import numpy as np

from monitor.alerting.assessment import Assessment, horizon_of
from monitor.alerting.judges import Judges
from monitor.alerting.panel import Ended, Panel
from monitor.incidents.outcomes import CELLS, Kind, edges_by_age
from monitor.stats.arrays import Floats, Ints, groups
from monitor.stats.limits import TRIALS_PER_DAY
from monitor.stats.sequential import RateJudge, SequentialTest, Step
from monitor.stats.steps import Steps
from monitor.tracking.incident_view import IncidentView

_TRIALS_PER_SECOND = TRIALS_PER_DAY / 86400
_STEPS_IN_A_FILE = 20_000
_LATE_SECONDS = 300  # What is no older than this is simply taken late.


class IncidentAssessment(Assessment):
    """Incidents are whole runs already, so their design effect is 1."""

    def __init__(self, incidents: IncidentView, *arguments: Any) -> None:
        self.incidents = incidents
        super().__init__(*arguments)
        self.checks_coverage = False
        if self.code is None and (code := incidents.code) is not None:
            self.code, self.class_ = code, incidents.diagnosis.classes[code]

    def effect(self, segment: int) -> float:
        return 1.0

    def obstacle(self, segment: int) -> str | None:
        return self.spoiler

    @property
    def gets_labels(self) -> bool:
        """Incidents are rare, so while the truth comes at all, old ones speak for the model."""
        state = self.model.state
        last = state.last_label if self.incidents.findings.ranges is None else state.last_event
        return bool(self.now and last and self.now - last < horizon_of(self.model))

    @cached_property
    def _counts(self) -> dict[str, tuple[Ints, Ints]]:
        counts = {}
        for name in (each for each in self.breakdown.windows if not each.isdecimal()):
            counted = self.incidents.counted(self.watch.field, name)
            caught, missed, false_alarms = counted.totals[[Kind.CAUGHT, Kind.MISSED, Kind.FALSE_ALARM]].astype(np.int64)
            watched = np.full(len(caught), round((counted.days or 0) * TRIALS_PER_DAY))
            counts[name] = (
                (np.minimum(false_alarms, watched), watched) if self._limit.is_per_day else (missed, caught + missed)
            )
        return counts

    def _spoiler(self) -> str | None:
        lacks_times = self._limit.is_per_day and not self.incidents.findings.has_times
        return self.incidents.obstacle or ("no_times" if lacks_times else None)


def judge_incidents(assessment: IncidentAssessment) -> None:
    """New trials are taken. Where older ones have changed, the past is judged again."""
    incidents, watch, judges = assessment.incidents, assessment.watch, assessment.model.accumulator(Judges)
    until = incidents.judged_until if watch.limit.is_per_day else incidents.findings.seen.newest
    if assessment.spoiler or not (incidents.findings.has_times and math.isfinite(until)):
        return
    present, edges = _trials(assessment, until)
    panel, test = watch.panel, judges.test_of(watch)
    was = panel.log.pooled(edges.searchsorted(panel.log.time))
    both = Steps.concatenate([Steps(was.segment, was.time, -was.hits, -was.trials), present])
    change = both.pooled(edges.searchsorted(both.time))
    change, panel.log = change.where((change.hits != 0) | (change.trials != 0)), present
    for segment, rows in groups(change.segment):
        judge = panel.rates.setdefault(segment, RateJudge(clustering=None, effect=1.0))
        new = _steps(test, change[rows])
        if any(time < judge.time - _LATE_SECONDS or errors < 0 or trials < 0 for time, errors, trials in new):
            before, after = (_steps(test, each.where(each.segment == segment)) for each in (was, present))
            judges.note(watch, _correct(panel, segment, test, before, after, assessment.now or until))
            continue
        for time, errors, trials in new:
            if ended := judge.take(test, time, errors, max(trials, errors, 1)):
                judges.note(watch, [Ended(segment, ended, judge.time)])


def _correct(
    panel: Panel, segment: int, test: SequentialTest, before: list[Step], after: list[Step], now: float
) -> list[Ended]:
    """A breach ends only as it would for corrected labels. One that the new past shows begins now."""
    judge = panel.rates[segment]
    if judge.breach:
        ended = judge.correct(test, before, after, now)
        return [Ended(segment, ended, now)] if ended else []
    panel.rates[segment] = retold = judge.replayed(test, after)
    retold.recovered = judge.recovered
    if retold.breach:
        retold.breach.started = now
    return []


def _trials(assessment: IncidentAssessment, until: float) -> tuple[Steps, Floats]:
    """All of them by cell, and where the cells end. Live they widen with age."""
    log, seen = assessment.incidents.outcomes(assessment.watch.field), assessment.incidents.findings.seen
    is_per_day = assessment.watch.limit.is_per_day
    log = log.where(log.kind == Kind.FALSE_ALARM if is_per_day else log.kind <= Kind.MISSED)
    if assessment.now is None:
        own = np.unique(log.time)
        even = np.linspace(seen.watched.start[0], until, _STEPS_IN_A_FILE // 10)
        edges = np.union1d(own[:: len(own) // _STEPS_IN_A_FILE + 1], even)
    else:
        edges = edges_by_age(until, CELLS // 2)
    counts, segment = log.count.astype(np.int64), log.code.astype(np.int64)
    steps = Steps(segment, log.time, counts * (log.kind != Kind.MISSED), counts * (not is_per_day))
    if is_per_day:
        ends = np.minimum(edges, until)
        watched = np.diff(np.round(seen.seconds_until(ends) * _TRIALS_PER_SECOND), prepend=0).astype(np.int64)
        nothing = np.zeros(len(ends), dtype=np.int64)
        steps = Steps.concatenate([steps, Steps(nothing, ends, nothing, watched).where(watched > 0)])
    return steps.pooled(edges.searchsorted(steps.time)), edges


def _steps(test: SequentialTest, steps: Steps) -> list[Step]:
    """A false alarm at the very start, or one that comes late, has no time of its own."""
    errors = steps.hits if test.limit.is_max else steps.trials - steps.hits
    trials = np.where(steps.trials < 0, steps.trials, np.maximum(steps.trials, errors))
    return list(zip(steps.time.tolist(), errors.tolist(), trials.tolist(), strict=True))
