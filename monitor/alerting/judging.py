"""What a review puts before the judges: the trials that are ready, corrections, and retirement."""

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from monitor.alerting.assessment import Assessment
from monitor.alerting.judges import Judges
from monitor.config.settings import seconds_in
from monitor.stats.arrays import Floats
from monitor.stats.events import OTHER_SEGMENT
from monitor.stats.steps import Steps
from monitor.tracking.late_labels import LateLabels
from monitor.tracking.ledger import Ledger


def judge(assessment: Assessment, ends: Mapping[str, Floats], corrects: bool) -> None:
    """`ends` are those of the complete batches, for each kind of trial. Only rates of events come so."""
    watch, judges = assessment.watch, assessment.model.accumulator(Judges)
    if not watch.trial:
        return
    panel, test, conditions = watch.panel, judges.test_of(watch), assessment.model.conditions
    keeps_log = conditions.live and conditions.joins_labels and watch.trial != "flag_rate"
    if not assessment.may_be_judged:
        panel.ready(ends[watch.trial], keeps_log=False)
        panel.earlier = panel.added = panel.removed = Steps()
        return
    if len(panel.earlier):
        panel.begin(test, keeps_log, assessment.worth)
    steps = panel.ready(ends[watch.trial], keeps_log)
    is_corrected = corrects and bool(len(panel.added) or len(panel.removed))
    if not (len(steps) or is_corrected):
        return
    test = replace(test, mature_until=panel.mature_until(test))
    if flattered := [each for each in panel.alarms if assessment.is_flattered(each)]:
        steps = steps.where(~np.isin(steps.segment, flattered))
    judges.note(watch, panel.judge(test, steps, assessment.worth))
    if conditions.live and not len(panel.waiting):
        panel.sampling.forget_the_past()
    if is_corrected or (corrects and math.isfinite(test.mature_until)):
        judges.note(watch, panel.correct(test, assessment.now or 0, assessment.worth))


def withdraw(assessment: Assessment, now: float) -> None:
    """Ends the breaches that were found before labels were known to come late, if those labels could reverse them."""
    model, watch = assessment.model, assessment.watch
    if not model.accumulator(LateLabels).lateness:
        return
    for segment, breach in watch.panel.breaches().items():
        judge, has_paged = watch.panel.rates.get(segment), segment in watch.panel.alarms
        is_early = not judge or breach.started <= model.accumulator(LateLabels).noticed
        if is_early and assessment.awaits_labels(segment, judge.excursion if judge else None):
            endings = list(watch.panel.end(segment, now))
            model.accumulator(Judges).note(watch, endings if has_paged else ())


def retire(assessment: Assessment, ledger: Ledger, now: float) -> None:
    """Ends the breaches of a retired model, and of a segment without which its model has gone on for as long."""
    model, watch = assessment.model, assessment.watch
    idle, state = seconds_in(ledger.settings.retire_after), model.state
    is_retired = ledger.is_retired(model, now) if ledger.live else state.latest + idle < (ledger.end(now) or 0)
    for segment in watch.panel.breaches():
        last = state.segments[watch.field].last[segment] if watch.field else state.latest
        if assessment.breakdown.values[segment] == OTHER_SEGMENT:
            last = state.segments[watch.field].pooled_until
        if is_retired:
            time = ((state.last_event or now) if ledger.live else min(last, state.latest)) + idle
        elif (time := last + idle) >= min(state.latest, now) or ledger.settings.is_version(watch.field):
            continue
        model.accumulator(Judges).note(watch, watch.panel.end(segment, time))
        if watch.objective.is_by_incident:
            watch.panel.put_behind(segment, segment)
