"""Puts a model's objectives before their judges, and says how each stands."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from monitor.config.settings import Objective
from monitor.stats import coverage
from monitor.stats.clustering import Clustering
from monitor.stats.confusion import Confusion, Outcomes, PerClass
from monitor.stats.events import NONE, Events
from monitor.stats.judge import ERRORS_AND_SUCCESSES, AreaJudge, Breach, Evidence, Limit, RateJudge
from monitor.stats.metrics import Scored
from monitor.stats.ranking import Ranking
from monitor.stats.tally import EXACT, Resolution, Tally
from monitor.tracking.diagnosis import Diagnosis
from monitor.tracking.scope import ALL, WHOLE, Scope, Segment, resolution_of

OBSTACLES = {
    "no_positive_class": "there is no positive class: set `positive`, or the objective's `class`",
    "unknown_class": "its class does not occur: check `positive` and the objective's `class`",
    "no_predictions": "the labelled events have no prediction: set `fields.predicted`, or `threshold` and `classes`",
    "no_scores": "the labelled events have no score for its class: set `fields.score` or `fields.scores`",
    "ambiguous_labels": "labels differ only in letter case: set `classes`",
    "biased_labels": "the labels are not a fair sample: set `labels.default_label` and `labels.default_after`",
    "unmatched_labels": "no label has the id of a prediction: check `fields.id` and `labels.fields.id`",
    "no_current_window": "labelled events reach no window able to page: check their times, and `windows`",
}

_ENOUGH_TO_EXPECT_A_CLASS = 1000


@dataclass(frozen=True)
class Verdict:
    objective: Objective
    segment: Segment
    class_: str | None
    state: Literal["holds", "breached", "waiting", "unevaluable"]
    obstacle: str | None = None
    """For an unevaluable objective, a key of OBSTACLES."""
    window: str | None = None
    value: float | None = None
    bound: float | None = None
    """The best value that the evidence leaves plausible."""
    trials: float | None = None
    since: float | None = None


def judge_key(objective: Objective) -> str:
    return f"{objective.metric} {objective.limit!r} {objective.class_ or ''}"


def objectives_of(scope: Scope, diagnosis: Diagnosis) -> list[Objective]:
    return [each for each in diagnosis.settings.objectives or [] if each.per_segment == (scope.segment != WHOLE)]


def _clusterings(scope: Scope, diagnosis: Diagnosis) -> Iterator[tuple[Clustering, str, int]]:
    """Each objective's record of runs, with the rate and class whose errors it follows. For an AUC that is recall."""
    for objective in objectives_of(scope, diagnosis):
        if (code := diagnosis.code_of(objective.class_)) is not None:
            rate = objective.metric if objective.metric in ERRORS_AND_SUCCESSES else "recall"
            yield _judge(scope, objective).clustering, rate, code


def _judge(scope: Scope, objective: Objective) -> RateJudge | AreaJudge:
    if objective.metric in ERRORS_AND_SUCCESSES:
        return scope.rate_judges.setdefault(judge_key(objective), RateJudge())
    return scope.area_judges.setdefault(judge_key(objective), AreaJudge())


def note_runs(scope: Scope, diagnosis: Diagnosis, events: Events) -> None:
    """Show the judges the order in which errors came."""
    for clustering, rate, code in _clusterings(scope, diagnosis):
        is_class, flagged = events.actual == code, events.predicted == code
        trials = {"recall": is_class, "false_positive_rate": ~is_class, "precision": flagged}[rate]
        clustering.add((is_class != flagged)[trials & (events.actual != NONE) & (events.predicted != NONE)])


def note_stretch(scope: Scope, diagnosis: Diagnosis, confusion: Confusion) -> None:
    """Show the judges one more stretch of the stream, where the order within it is unknown."""
    for clustering, rate, code in _clusterings(scope, diagnosis):
        seen = confusion.per_class(len(diagnosis.classes)).outcomes(code)
        errors, successes = (getattr(seen, name) for name in ERRORS_AND_SUCCESSES[rate])
        if errors + successes:
            clustering.add_stretches(np.array([errors]), np.array([errors + successes]))


@dataclass
class Assessment:
    """One scope's objectives at one moment."""

    scope: Scope
    diagnosis: Diagnosis
    confidence: float
    now: float | None
    """None for a file, which is judged whole."""
    last_label: float | None

    def verdicts(self, review_rates: bool, review_areas: bool) -> list[Verdict]:
        """A judge that is not asked to review keeps its standing."""
        return [
            self._verdict(objective, review_rates if objective.metric in ERRORS_AND_SUCCESSES else review_areas)
            for objective in objectives_of(self.scope, self.diagnosis)
        ]

    @cached_property
    def _horizon(self) -> float:
        return max((window.seconds for window in self.scope.time_windows.values()), default=math.inf)

    @cached_property
    def current_count_windows(self) -> dict[str, Events]:
        """Count windows whose events all lie within the longest time window."""
        held = {name: window.events() for name, window in self.scope.count_windows.items()}
        oldest = (self.now or 0) - self._horizon
        timeless = not self.scope.time_windows
        return {name: events for name, events in held.items() if events and (timeless or events.time.min() >= oldest)}

    @cached_property
    def _total(self) -> PerClass:
        return self.scope.total.confusion.per_class(len(self.diagnosis.classes))

    @cached_property
    def _windows(self) -> dict[str, PerClass]:
        """The counts in each window that is able to page."""
        if self.now is None:
            return {ALL: self._total}
        confusions = {name: window.confusion() for name, window in self.scope.time_windows.items()}
        confusions |= {name: Confusion.of(events) for name, events in self.current_count_windows.items()}
        return {name: confusion.per_class(len(self.diagnosis.classes)) for name, confusion in confusions.items()}

    def _outcomes(self, code: int) -> dict[str, Outcomes]:
        return {
            name: self.diagnosis.with_reference_mix(counts.outcomes(code), code, name not in self.scope.count_windows)
            for name, counts in self._windows.items()
            if counts.labelled
        }

    def _verdict(self, objective: Objective, review: bool) -> Verdict:
        diagnosis, judge = self.diagnosis, _judge(self.scope, objective)
        code = diagnosis.code_of(objective.class_)
        verdict = Verdict(
            objective, self.scope.segment, objective.class_ if code is None else diagnosis.classes[code], "waiting"
        )
        if obstacle := self._obstacle(objective, code):
            judge.breach = None
            return replace(verdict, state="unevaluable", obstacle=obstacle)
        if code is None:
            return verdict

        limit = Limit(objective.metric, objective.limit, self.confidence, check_coverage=diagnosis.delays is not None)
        if isinstance(judge, RateJudge):
            outcomes = self._outcomes(code)
            if review and self.now is not None:
                total = self._total.outcomes(code)
                judge.review(limit, self.now, self._horizon, total, outcomes, lambda: self._newest_parts(code))
            held = {name: evidence for name, seen in outcomes.items() if (evidence := limit.evidence(seen))}
            if (
                not held
                and not judge.breach
                and limit.check_coverage
                and any(map(coverage.surely_skewed, outcomes.values()))
            ):
                return replace(verdict, state="unevaluable", obstacle="biased_labels")
        else:
            if review and self.now is not None:
                judge.review(limit, self.now, self._horizon, lambda since: self._areas(objective.metric, code, since))
            held = dict(judge.held) if self.now is not None else self._areas(objective.metric, code, 0.0)

        effect, breach = judge.clustering.effect, judge.breach
        if self.now is None and held and limit.breaches(held[ALL], effect):
            breach = Breach(math.nan, ALL, held[ALL], effect)
        if breach is None and not held:
            return verdict
        window, evidence = (
            (breach.window, breach.evidence) if breach else max(held.items(), key=lambda each: each[1].trials)
        )
        value, bound = limit.value_and_bound(evidence, effect)
        since = breach.since if breach and self.now is not None else None
        state: Literal["breached", "holds"] = "breached" if breach else "holds"
        return replace(
            verdict, state=state, window=window, value=value, bound=bound, trials=evidence.trials, since=since
        )

    def _obstacle(self, objective: Objective, code: int | None) -> str | None:
        diagnosis, labelled = self.diagnosis, self.diagnosis.counts.labelled
        if diagnosis.labels_match_nothing:
            return "unmatched_labels"
        if not labelled:
            return None
        is_rate = objective.metric in ERRORS_AND_SUCCESSES
        if is_rate and diagnosis.misnamed_predictions:
            return "no_predictions"
        if code is None and objective.class_ is None:
            return "no_positive_class"
        if code is None:
            return "unknown_class" if self.now is None or labelled >= _ENOUGH_TO_EXPECT_A_CLASS else None
        if code == diagnosis.positive and diagnosis.unknown_positive:
            return "unknown_class"
        if any(map(diagnosis.is_ambiguous, self._windows.values())):
            return "ambiguous_labels"
        if diagnosis.only_one_class_labelled or (objective.metric != "precision" and diagnosis.is_biased(code)):
            return "biased_labels"
        current = [counts for counts in self._windows.values() if counts.labelled]
        if is_rate and current and not any((counts.tp + counts.fn).any() for counts in current):
            return "no_predictions"
        if not is_rate and diagnosis.score_key(code, diagnosis.total) is None:
            return "no_scores"
        arriving = self.now and self.last_label and self.now - self.last_label < self._horizon
        return "no_current_window" if arriving and not current and self.scope.segment == WHOLE else None

    def _newest_parts(self, code: int) -> Iterator[Outcomes]:
        for window in self.scope.time_windows.values():
            for confusion in window.newest_parts():
                yield confusion.per_class(len(self.diagnosis.classes)).outcomes(code)

    def _areas(self, metric: str, code: int, since: float) -> dict[str, Evidence]:
        """Each window's area after `since`, at the best value that its approximation allows."""
        tallies: dict[str, tuple[Tally, Resolution]] = {ALL: (self.scope.total, resolution_of(self.scope.segment))}
        if self.now is not None:
            tallies = {name: (each.since(since), each.resolution) for name, each in self.scope.time_windows.items()}
            for name, events in self.current_count_windows.items():
                tallies[name] = Tally.of(events.where(~(events.time <= since)), code, EXACT), EXACT
        outcomes = self._outcomes(code) if self.diagnosis.delays is not None else {}
        areas = {}
        for name, (tally, resolution) in tallies.items():
            key = self.diagnosis.score_key(code, tally)
            if key is None or not coverage.looks_fair(outcomes.get(name, Outcomes())):
                continue
            sketch = tally.scores[key].sketch.settled(resolution.per_sketch(len(tally.scores)))
            ranking = Ranking(sketch, self.diagnosis.settings.score_direction != "lower")
            if ranking.has_both_classes:
                trials = Scored(ranking, self.confidence).sample_size(metric)
                areas[name] = Evidence(max(1 - sum(getattr(ranking, metric)), 0) * trials, trials)
        return areas
