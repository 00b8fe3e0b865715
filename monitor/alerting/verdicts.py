"""From a judge and the windows to a verdict. Only here does an alarm go on or off."""

from functools import partial

from monitor.alerting.assessment import Assessment, horizon_of
from monitor.alerting.objectives import AreaTraffic, RateTraffic, State, Verdict
from monitor.alerting.panel import Alarm, Ended
from monitor.stats.area_judge import AreaJudge
from monitor.stats.limits import Evidence
from monitor.stats.sequential import RateJudge, SequentialTest
from monitor.tracking.segments import Segment
from monitor.tracking.windows import ALL

_NEW_JUDGE = RateJudge()
_OVERDUE_TRIALS = 20


class Verdicts:
    """For each segment of one watch. An alarm outlasts an obstacle, but none begins beside one."""

    def __init__(self, assessment: Assessment, test: SequentialTest, decides: bool) -> None:
        """It does not decide while a backlog hides the present."""
        self._assessment, self._test, self._decides = assessment, test, decides
        self._watch, self._panel, self._limit = assessment.watch, assessment.watch.panel, test.limit
        self.ended: list[Ended] = []

    def of_rate(self, segment: int) -> Verdict:
        assessment, judge, alarms = self._assessment, self._panel.rates.get(segment, _NEW_JUDGE), self._panel.alarms
        traffic = assessment.traffic(self._test, judge, segment)
        plain = assessment.plainly_holds.get(segment)
        if plain and self._decides and not (judge.breach or judge.recovered or segment in alarms):
            return self._verdict(segment, "holds", *plain, assessment.effect(segment), traffic)

        obstacle, every = assessment.obstacle(segment), assessment.rates(segment)
        held = {name: every[name] for name in assessment.current(segment) if name in every}
        if assessment.now is None:
            return self._in_a_file(segment, judge, obstacle, every, traffic)
        if self._decides:
            is_unproven = assessment.checks_coverage and all(map(self._limit.meets, every.values()))
            if judge.breach and segment not in alarms and (obstacle or is_unproven):
                judge.clear(None)
            had_alarm = alarms.pop(segment, None)
            if judge.breach and (had_alarm or not assessment.must_wait):
                alarms[segment] = self._alarm(segment, judge, held)
        if standing := self._without_figures(segment, obstacle, bool(held)):
            return standing
        if not held and ALL in every and assessment.gets_labels and not self._have_stopped(segment, judge):
            held = {ALL: every[ALL]}
        if not held:
            return self._verdict(segment, "waiting", traffic=traffic, recovered=judge.recovered)

        effect, since = assessment.effect(segment), self._since_recovery(segment, judge, held)
        excluded = [name for name, each in since.items() if self._limit.is_excluded(each, effect)]
        window = max(excluded or held, key=lambda name: held[name].trials)
        meets = self._limit.meets(since[window])
        return self._verdict(
            segment,
            "holds" if meets and not assessment.flags_most else "doubtful",
            window,
            since[window],
            effect,
            traffic,
            recovered=judge.recovered,
            cut_at=None if since[window] is held[window] else "recovery",
            missed_in=self._missed_in(every, effect) if meets else None,
            flags_most=meets and assessment.flags_most,
            awaits_labels=not meets and assessment.awaits_labels(segment, since[window]),
        )

    def of_area(self, segment: int, is_due: bool) -> Verdict:
        """A judge that is not due for a review keeps its standing."""
        assessment, areas, limit, now = self._assessment, self._panel.areas, self._limit, self._assessment.now
        judge, obstacle = areas.get(segment) or areas.setdefault(segment, AreaJudge()), assessment.obstacle(segment)
        if now is None:
            judge.held = {} if obstacle else assessment.areas(segment)
        elif is_due and not obstacle:
            if ended := judge.review(limit, now, horizon_of(assessment.model), partial(assessment.areas, segment)):
                self.ended.append(Ended(segment, ended, now))
            self._panel.alarms.pop(segment, None)
            if breach := judge.breach:
                alarm = Alarm(breach.started, breach.window, breach.evidence, 1.0, None, breach.worst_rate)
                self._panel.alarms[segment] = alarm
        if standing := self._without_figures(segment, obstacle, has_evidence=True):
            return standing
        if not judge.held and assessment.lacks_scores(segment):
            return self._verdict(segment, "unevaluable", obstacle="no_scores")
        if not judge.held:
            return self._verdict(segment, "waiting", recovered=judge.recovered)
        window = max(judge.held, key=lambda name: judge.held[name].trials)
        evidence, spans = judge.held[window], assessment.model.conditions.settings.time_windows
        age = (now or 0) - max(assessment.model.state.earliest, judge.cleared)
        timed = tuple((min(spans[name], max(age, 1)), each) for name, each in judge.held.items() if name in spans)
        state: State = "holds" if limit.meets(evidence) else "doubtful"
        if now is None and limit.is_excluded(evidence, 1):
            state = "breached"
        traffic = AreaTraffic(limit, timed) if timed else None
        return self._verdict(segment, state, window, evidence, 1.0, traffic, recovered=judge.recovered)

    def _have_stopped(self, segment: int, judge: RateJudge) -> bool:
        """Whether many trials are overdue, while other labelled events go on. Old ones then vouch for nothing."""
        silence, pace = (self._assessment.now or 0) - judge.time, judge.pace
        has_others = any(each.counts.labelled[segment] for each in self._assessment.current(segment).values())
        return has_others and pace.trials > 0 and silence * pace.trials > _OVERDUE_TRIALS * pace.seconds

    def _without_figures(self, segment: int, obstacle: str | None, has_evidence: bool) -> Verdict | None:
        """The verdict, if the windows' present figures do not decide it."""
        if alarm := self._panel.alarms.get(segment):
            verdict = self._verdict(segment, "breached", alarm.window, alarm.evidence, alarm.effect)
            return verdict._replace(
                since=alarm.since,
                onset=alarm.onset,
                excursion=alarm.excursion,
                cut_at=alarm.cut_at,
            )
        if obstacle := obstacle or (None if has_evidence else self._assessment.want_of_evidence(segment)):
            return self._verdict(segment, "unevaluable", obstacle=obstacle)
        return None if self._decides else self._verdict(segment, "waiting", is_deferred=True)

    def _alarm(self, segment: int, judge: RateJudge, held: dict[str, Evidence]) -> Alarm:
        """It quotes the worst window whose bound is past the limit. Failing that, the most telling evidence."""
        assert judge.breach
        limit, effect, since = self._limit, self._assessment.effect(segment), self._since_recovery(segment, judge, held)
        excursion = judge.excursion.times(self._assessment.worth.unit(segment))
        alarm = partial(
            Alarm,
            judge.breach.started,
            effect=effect,
            onset=judge.onset,
            worst_rate=judge.breach.worst_rate,
            excursion=excursion,
        )
        chances = {name: limit.chance(each, effect) for name, each in since.items() if not limit.meets(each)}
        if excluded := [name for name, chance in chances.items() if chance < 1 - limit.confidence]:
            window = max(excluded, key=lambda name: since[name].rate)
        elif chances and min(chances.values()) <= limit.chance(excursion, effect):
            window = min(chances, key=chances.__getitem__)
        else:
            wide = [name for name, each in held.items() if each.trials >= excursion.trials]
            return alarm(min(wide, key=lambda name: held[name].trials, default=ALL), excursion, cut_at="onset")
        return alarm(window, since[window], cut_at=None if since[window] is held[window] else "recovery")

    def _in_a_file(
        self,
        segment: int,
        judge: RateJudge,
        obstacle: str | None,
        every: dict[str, Evidence],
        traffic: RateTraffic | None,
    ) -> Verdict:
        """The fixed-sample test of the whole. A file that ends badly does not plainly hold."""
        if standing := self._without_figures(segment, obstacle, ALL in every):
            return standing
        if ALL not in every:
            return self._verdict(segment, "waiting")
        effect, evidence = self._assessment.effect(segment), every[ALL]
        in_time_order = judge.clustering.generous_effect if judge.clustering else 1.0  # Shuffled rows hide their runs.
        in_time_order *= self._assessment.weight_effect(segment)
        state: State = "holds" if self._limit.meets(evidence) and not judge.breach else "doubtful"
        if self._limit.is_excluded(evidence, max(effect, in_time_order)):
            state = "breached"
        elif self._limit.is_excluded(evidence, effect):
            effect = in_time_order
        spans = self._assessment.model.conditions.settings.time_windows
        latest = self._since_recovery(segment, judge, {name: every[name] for name in spans if name in every})
        missed_lately = self._missed_in(latest, max(effect, in_time_order)) if state == "holds" else None
        return self._verdict(
            segment,
            "doubtful" if missed_lately else state,
            ALL,
            evidence,
            effect,
            traffic,
            recovered=None if judge.breach else judge.recovered,
            missed_in=(missed_lately or self._missed_in(every, effect)) if state == "holds" else None,
            onset=judge.onset if judge.breach else None,
        )

    def _since_recovery(self, segment: int, judge: RateJudge, held: dict[str, Evidence]) -> dict[str, Evidence]:
        if judge.recovered is None or not judge.fresh.trials:
            return held
        fresh = judge.fresh.times(self._assessment.worth.unit(segment))
        return {name: fresh if each.trials > fresh.trials else each for name, each in held.items()}

    def _missed_in(self, every: dict[str, Evidence], effect: float) -> str | None:
        return next((name for name, each in every.items() if self._limit.is_excluded(each, effect)), None)

    def _verdict(self, segment: int, state: State, *figures: object, **others: object) -> Verdict:
        watch, assessment = self._watch, self._assessment
        place = Segment(watch.field, assessment.breakdown.values[segment])
        others["is_weighted"] = bool(assessment.model.conditions.settings.fields.weight)
        return Verdict(watch.objective, self._limit, place, assessment.class_, state, *figures, **others)  # type: ignore[arg-type]
