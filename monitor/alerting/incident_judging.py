"""Objectives by incident. Their truth comes late and changes, so a review compares all of it with what was judged."""

import math
from dataclasses import replace

import numpy as np

from monitor.alerting.incident_assessment import TRIALS_PER_SECOND, IncidentAssessment
from monitor.alerting.judges import Judges
from monitor.alerting.panel import Ended, errors_in, rows_of
from monitor.incidents.outcomes import CELLS, Kind, edges_by_age
from monitor.stats.arrays import Floats, groups
from monitor.stats.sequential import RateJudge, SequentialTest
from monitor.stats.steps import Steps

_STEPS_IN_A_FILE = 20_000
_LATE_SECONDS = 300  # What is no older than this is simply taken late.
_PAUSE, _LONGEST_SHEET, _LONGEST_HISTORY = 3, 60, 600
_HYSTERESIS = 20  # Added truth ends a breach once it leaves so many times less evidence than a page takes.


def judge_incidents(assessment: IncidentAssessment) -> None:
    """New trials are taken. Where older ones have changed, the past is judged again."""
    if not assessment.may_be_judged or _must_wait(assessment):
        return
    watch, judges, now = assessment.watch, assessment.model.accumulator(Judges), assessment.now
    panel, test = watch.panel, judges.test_of(watch)
    present, edges = _trials(assessment)
    both = Steps.concatenate([Steps(panel.log.segment, panel.log.time, -panel.log.hits, -panel.log.trials), present])
    change = both.pooled(edges.searchsorted(both.time))
    change, panel.log = change.where((change.hits != 0) | (change.trials != 0)), present
    for segment, rows in groups(change.segment):
        judge, new = panel.rates.setdefault(segment, RateJudge.untempered()), change[rows]
        stood, endings = judge.breach, []
        is_late = new.time.min() < judge.time - _LATE_SECONDS or new.hits.min() < 0 or new.trials.min() < 0
        if is_past := is_late or (not test.limit.is_per_day and (new.hits > new.trials).any()):
            own = present.where(present.segment == segment)
            judge = panel.rates[segment] = _judged_again(assessment, judge, test, own, new, edges)
        else:
            endings = _take(assessment, judge, test, new, segment)
        if now and (is_past or assessment.has_ranges):  # Such truth is old when it comes: date what it decides at now.
            endings = [Ended(segment, stood, now)] if stood and not judge.breach else []
            judge.recovered = now if endings else judge.recovered
            if judge.breach:
                judge.breach.started = stood.started if stood else now
        judges.note(watch, endings)


def _must_wait(assessment: IncidentAssessment) -> bool:
    """While the labels have stopped, or while a sheet or a history is coming in: a part of one is no fair sample."""
    watch, now, ranges = assessment.watch, assessment.now, assessment.incidents.findings.ranges
    if not (now and ranges and (given := assessment.model.conditions.ranges)):
        has_stopped = math.isfinite(assessment.incidents.settled)
        return has_stopped and watch.panel.log.time.max(initial=0) == assessment.until
    has_sheet = any(abs(now - each.written) < _PAUSE for each in given.by_key.values())
    longest = _LONGEST_HISTORY if abs(now - ranges.lagged_at) < _PAUSE else _LONGEST_SHEET * has_sheet
    watch.waits_since = min(watch.waits_since, now)
    if now - watch.waits_since < longest:
        return True
    watch.waits_since = math.inf
    return False


def _take(
    assessment: IncidentAssessment, judge: RateJudge, test: SequentialTest, steps: Steps, segment: int = 0
) -> list[Ended]:
    endings, open_since = [], min(assessment.incidents.overdue, default=math.inf)
    for time, errors, trials in rows_of(test, steps):
        if (
            judge.breach
            and not errors
            and (time > open_since or assessment.blind_spots.hide(time, outages=test.limit.is_per_day))
        ):
            continue
        # A false alarm at the very start, or one that comes late, has no time of its own.
        if ended := judge.take(test, time, errors, max(trials, errors)):
            endings.append(Ended(segment, ended, judge.time))
    return endings


def _judged_again(
    assessment: IncidentAssessment, judge: RateJudge, test: SequentialTest, steps: Steps, change: Steps, edges: Floats
) -> RateJudge:
    """Where truth is only added, a page and a recovery both stand, or postmortems in no order would make it flap."""
    errors = int(errors_in(test, change).sum())
    loses_catches = not test.limit.is_per_day and change.hits.sum() < 0
    since = -math.inf if loses_catches else judge.settled
    if math.isfinite(since):  # The cell in which the recovery began also holds the end of the breach.
        steps = steps.where(edges.searchsorted(steps.time) > edges.searchsorted(since))
    retold, eagerness = RateJudge.untempered(), _HYSTERESIS if judge.breach and errors >= 0 else 1
    _take(assessment, retold, replace(test, share=test.share / eagerness), steps)
    retold.ratios = tuple(each / eagerness for each in retold.ratios)
    has_ended = judge.breach and not retold.breach
    retold.settled, retold.recovered = max(retold.settled, since) if has_ended else since, judge.recovered
    return retold


def _trials(assessment: IncidentAssessment) -> tuple[Steps, Floats]:
    """All of them by cell, and where the cells end. Live they widen with age."""
    log, seen = assessment.incidents.outcomes(assessment.watch.field), assessment.incidents.findings.seen
    is_per_day, until = assessment.watch.limit.is_per_day, assessment.until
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
        watched = np.diff(np.round(seen.seconds_until(ends) * TRIALS_PER_SECOND), prepend=0).astype(np.int64)
        nothing = np.zeros(len(ends), dtype=np.int64)
        steps = Steps.concatenate([steps, Steps(nothing, ends, nothing, watched).where(watched > 0)])
    return steps.pooled(edges.searchsorted(steps.time)), edges
