"""Puts the windows of one field's segments before their judges, at one moment."""

import math
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from monitor.alerting.objectives import Panel, Verdict
from monitor.config.settings import Objective
from monitor.stats import coverage
from monitor.stats.confusion import Outcomes
from monitor.stats.count_window import FrozenNewest
from monitor.stats.judge import ERRORS_AND_SUCCESSES, AreaJudge, Breach, Evidence, Limit, RateJudge
from monitor.stats.metrics import Scored
from monitor.stats.ranking import Ranking
from monitor.stats.tally import EXACT, Tally
from monitor.stats.time_window import FrozenPanes
from monitor.stats.windows import Frozen
from monitor.tracking.diagnosis import Diagnosis
from monitor.tracking.doubts import Doubt, Doubts, Window
from monitor.tracking.model import Model
from monitor.tracking.segments import WHOLE, Segment
from monitor.tracking.windows import ALL, FrozenBreakdown

_ENOUGH_TO_EXPECT_A_CLASS = 1000


class Assessment:
    def __init__(
        self,
        model: Model,
        field: str,
        breakdown: FrozenBreakdown,
        diagnosis: Diagnosis,
        doubts: Doubts,
        now: float | None,
    ) -> None:
        """`now` is None for a file, which is judged whole."""
        self._model, self._field, self._diagnosis, self._doubts, self._now = model, field, diagnosis, doubts, now
        self._values, self._total = breakdown.values, breakdown.windows[ALL]
        self._horizon = max(model.conditions.settings.time_windows.values(), default=math.inf)
        self._windows = {name: each for name, each in breakdown.windows.items() if (name == ALL) == (now is None)}
        self._counted = {name: each for name, each in self._windows.items() if isinstance(each, FrozenNewest)}

    def current_windows(self, segment: int) -> dict[str, Frozen]:
        """Those that can page: time windows, and count windows whose events all lie within the longest of them."""
        if not self._counted:
            return self._windows
        oldest = (self._now or 0) - self._horizon
        stale = {
            name
            for name, window in self._counted.items()
            if segment not in window.held or not (math.isinf(oldest) or window.held[segment].oldest >= oldest)
        }
        return {name: window for name, window in self._windows.items() if name not in stale}

    def verdicts(self, objective: Objective, panel: Panel, is_due: Callable[[int], bool]) -> list[Verdict]:
        """One for each segment. A judge that is not due for a review keeps its standing."""
        diagnosis, confidence = self._diagnosis, self._model.conditions.settings.confidence
        limit = Limit(objective.metric, objective.limit, confidence, check_coverage=diagnosis.delays is not None)
        code = diagnosis.code_of(objective.class_)
        class_ = objective.class_ if code is None else diagnosis.classes[code]
        general = self._obstacle(objective, code)
        doubts = [each for each in self._doubts.about(code) if objective.metric in each.withholds]
        outcomes = {} if code is None else {name: each.counts.outcomes(code) for name, each in self._windows.items()}
        totals = [] if code is None else self._total.counts.outcomes(code)
        labelled = {name: each.counts.labelled for name, each in self._windows.items()}
        plainly_holds = {} if code is None or general or doubts else self._plainly_holds(limit, code)

        def verdict(segment: int, value: str) -> Verdict:
            judge = panel.judge(objective, segment)
            if (plain := plainly_holds.get(segment)) and isinstance(judge, RateJudge) and judge.is_at_rest:
                effect = judge.clustering.effect
                return Verdict(objective, limit, Segment(self._field, value), class_, "holds", None, *plain, effect)
            stands = partial(Verdict, objective, limit, Segment(self._field, value), class_)
            if code is None and not general:
                return stands("waiting")
            obstacle = general
            if code is not None and not obstacle:
                seen = {
                    name: outcomes[name][segment] for name in self.current_windows(segment) if labelled[name][segment]
                }
                obstacle = self._obstacle_in(segment, objective, code, seen, doubts)
            if code is None or obstacle:
                judge.breach = None
                return stands("unevaluable", obstacle)
            if limit.check_coverage:
                seen = {
                    name: diagnosis.with_reference_mix(each, code, not name.isdecimal()) for name, each in seen.items()
                }

            if isinstance(judge, AreaJudge):
                held = self._review_area(
                    judge, limit, partial(self._areas, limit, code, segment, seen), is_due(segment)
                )
            else:
                if self._now is not None and is_due(segment):
                    recent = partial(self._newest_parts, code, segment)
                    judge.review(limit, self._now, self._horizon, totals[segment], seen, recent)
                held = {name: evidence for name, each in seen.items() if (evidence := limit.evidence(each))}
                if (
                    not held
                    and not judge.breach
                    and (doubt := self._doubt(doubts, "for want of evidence", segment, code))
                ):
                    return stands("unevaluable", doubt)
            return self._standing(stands, judge, limit, held)

        return list(map(verdict, range(len(self._values)), self._values))

    def _plainly_holds(self, limit: Limit, code: int) -> dict[int, tuple[str, Evidence]]:
        """The segments whose every window meets a limit on a rate, each with its fullest. Most of a fleet's do."""
        if self._counted or not self._windows or limit.metric not in ERRORS_AND_SUCCESSES:
            return {}
        errors, successes = (
            np.array([window.counts.column(name, code) for window in self._windows.values()])
            for name in ERRORS_AND_SUCCESSES[limit.metric]
        )
        trials, names = errors + successes, list(self._windows)
        segments = np.flatnonzero(
            (errors <= limit.as_error_rate(limit.value) * trials).all(axis=0) & trials.any(axis=0)
        )
        fullest = trials.argmax(axis=0)[segments]
        evidence = map(Evidence, errors[fullest, segments].tolist(), trials[fullest, segments].tolist())
        return dict(
            zip(segments.tolist(), zip(map(names.__getitem__, fullest.tolist()), evidence, strict=True), strict=True)
        )

    def _standing(
        self, stands: Callable[..., Verdict], judge: RateJudge | AreaJudge, limit: Limit, held: dict[str, Evidence]
    ) -> Verdict:
        effect, breach = judge.clustering.effect, judge.breach
        if self._now is None and held and limit.breaches(held[ALL], effect):
            breach = Breach(math.nan, ALL, held[ALL], effect)
        if breach:
            since = None if self._now is None else breach.since
            return stands("breached", None, breach.window, breach.evidence, effect, since)
        if not held:
            return stands("waiting")
        window = max(held, key=lambda name: held[name].trials)
        return stands("holds", None, window, held[window], effect)

    def _obstacle(self, objective: Objective, code: int | None) -> str | None:
        """What keeps an objective from being evaluated in every segment."""
        diagnosis, labelled = self._diagnosis, self._diagnosis.counts.labelled
        if doubt := self._doubts.spoil(objective.metric, code):
            return doubt.obstacle or doubt.kind
        if not labelled:
            return None
        if code is None and objective.class_ is None:
            return "no_positive_class"
        if code is None:
            return "unknown_class" if self._now is None or labelled >= _ENOUGH_TO_EXPECT_A_CLASS else None
        if code == diagnosis.positive and diagnosis.unknown_positive:
            return "unknown_class"
        return (
            "no_scores" if objective.metric not in ERRORS_AND_SUCCESSES and diagnosis.score_key(code) is None else None
        )

    def _obstacle_in(
        self, segment: int, objective: Objective, code: int, seen: dict[str, Outcomes], doubts: list[Doubt]
    ) -> str | None:
        if doubts and self._diagnosis.counts.labelled and (doubt := self._doubt(doubts, "in a window", segment, code)):
            return doubt
        for each in seen.values():
            if each.tn or each.tp or each.fp or each.fn or objective.metric not in ERRORS_AND_SUCCESSES:
                return None
        if seen:
            return "no_predictions"
        last_label = self._model.state.last_label
        arriving = self._now and last_label and self._now - last_label < self._horizon
        return "no_current_window" if arriving and self._field == WHOLE.field else None

    def _doubt(self, doubts: list[Doubt], blocks: str, segment: int, code: int) -> str | None:
        for doubt in (each for each in doubts if each.blocks == blocks):
            for name, window in self.current_windows(segment).items():
                if doubt.in_window(self._diagnosis, Window(name, window.counts.of(segment)), code):
                    return doubt.obstacle or doubt.kind
        return None

    def _newest_parts(self, code: int, segment: int) -> Iterator[Outcomes]:
        for window in (each for each in self._windows.values() if isinstance(each, FrozenPanes)):
            for confusion in window.newest_parts(segment):
                yield confusion.per_class(len(self._diagnosis.classes)).outcomes(code)

    def _review_area(
        self, judge: AreaJudge, limit: Limit, since: Callable[[float], dict[str, Evidence]], is_due: bool
    ) -> dict[str, Evidence]:
        if self._now is None:
            return since(0.0)
        if is_due:
            judge.review(limit, self._now, self._horizon, since)
        return dict(judge.held)

    def _areas(
        self, limit: Limit, code: int, segment: int, seen: dict[str, Outcomes], since: float
    ) -> dict[str, Evidence]:
        """Each window's area after `since`, at the best value that its approximation allows."""
        areas, diagnosis = {}, self._diagnosis
        for name in seen:
            if limit.check_coverage and not coverage.looks_fair(seen[name]):
                continue
            window = self._windows[name]
            if isinstance(window, FrozenPanes):
                tally = window.since(since, segment)
            elif isinstance(window, FrozenNewest) and (events := window.events(segment)):
                tally = Tally.of(events.where(~(events.time <= since)), code, EXACT)
            else:
                tally = window.tally(segment)
            if (key := diagnosis.score_key(code)) is None or key not in tally.score_keys:
                continue
            ranking = Ranking(tally.settled(window.resolution)[key], diagnosis.settings.score_direction != "lower")
            if ranking.has_both_classes:
                trials = Scored(ranking, limit.confidence).sample_size(limit.metric)
                areas[name] = Evidence(max(1 - sum(getattr(ranking, limit.metric)), 0) * trials, trials)
        return areas
