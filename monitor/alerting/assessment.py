"""What a field's windows say of one limit at one moment: the evidence, and what keeps it from being evaluated."""

import math
from collections.abc import Mapping
from functools import cached_property

import numpy as np

from monitor.alerting.objectives import RateTraffic
from monitor.alerting.watches import Watch
from monitor.alerting.worth import Weighing, Worth
from monitor.stats import coverage
from monitor.stats.arrays import Amounts, Floats, ratio
from monitor.stats.confusion import HITS_AND_MISSES, Outcomes
from monitor.stats.count_window import FrozenNewest
from monitor.stats.limits import Evidence
from monitor.stats.ranking import Ranking
from monitor.stats.sequential import RateJudge, SequentialTest
from monitor.stats.weights import weight_effect
from monitor.stats.windows import Frozen
from monitor.tracking.diagnosis import Diagnosis
from monitor.tracking.doubts import Doubts, Window
from monitor.tracking.late_labels import LateLabels
from monitor.tracking.model import Model
from monitor.tracking.segments import WHOLE
from monitor.tracking.windows import ALL, FrozenBreakdown

_ENOUGH_TO_EXPECT_A_CLASS = 1000
_ENOUGH_TO_TELL, _MUCH = 30, 0.1
_OF_FALSE_FLAGS = ("precision", "false_positive_rate")


def current_windows(model: Model, breakdown: FrozenBreakdown, segment: int, now: float | None) -> dict[str, Frozen]:
    """Those that speak of the present: time windows, and count windows whose events lie within the longest of them."""
    if now is None:
        return {ALL: breakdown.windows[ALL]}
    oldest = now - horizon_of(model)
    return {
        name: window
        for name, window in breakdown.windows.items()
        if name != ALL
        and not (
            isinstance(window, FrozenNewest)
            and (segment not in window.held or not (math.isinf(oldest) or window.held[segment].oldest >= oldest))
        )
    }


def horizon_of(model: Model) -> float:
    return max(model.conditions.settings.time_windows.values(), default=math.inf)


class Assessment:
    def __init__(
        self,
        model: Model,
        watch: Watch,
        breakdown: FrozenBreakdown,
        diagnosis: Diagnosis,
        doubts: Doubts,
        now: float | None,
    ) -> None:
        """`now` is None for a file, which is judged whole."""
        self.model, self.watch, self.breakdown, self.now = model, watch, breakdown, now
        self._diagnosis, self._doubts, self._limit = diagnosis, doubts, watch.limit
        is_of_flags = watch.trial == "flag_rate" and not watch.objective.class_
        self.code = code = diagnosis.flagged_class if is_of_flags else diagnosis.code_of(watch.objective.class_)
        self.class_ = watch.objective.class_ if code is None else diagnosis.classes[code]
        self._needs_labels = watch.trial != "flag_rate"
        self._own_doubts = [each for each in doubts.about(code) if self._limit.metric in each.withholds]
        self.checks_coverage = diagnosis.delays is not None and self._limit.metric not in ("precision", "flag_rate")
        self.spoiler = self._spoiler()
        """What keeps it from being evaluated in every segment."""

    @property
    def may_be_judged(self) -> bool:
        return self.code is not None and not self.spoiler

    @property
    def flags_most(self) -> bool:
        """Whether the latest events meet the limit only because most are flagged. A rate of events never does."""
        return False

    def traffic(self, test: SequentialTest, judge: RateJudge, segment: int) -> RateTraffic | None:
        return RateTraffic(self.worth.test_at(test, segment), judge.effect, judge.pace) if judge.pace.trials else None

    def effect(self, segment: int) -> float:
        of_runs = self._diagnosis.effects.of(self._limit.metric, self.code or 0, self.watch.field, segment)
        return of_runs * self.weight_effect(segment)

    def weight_effect(self, segment: int) -> float:
        """On a model at the limit: the largest in the windows that speak of the present."""
        if (means := self._present_weights) is None:
            return 1.0
        return float(weight_effect(means[0, segment], means[1, segment], self._limit.value))

    @cached_property
    def _present_weights(self) -> Floats | None:
        if (every := self._mean_weights(self.breakdown.windows)) is None:
            return None
        spans = self.model.conditions.settings.time_windows if self.now else [ALL]
        return self._mean_weights({name: self.breakdown.windows[name] for name in spans}, every)

    def _mean_weights(self, windows: Mapping[str, Frozen], usual: Floats | float = 1.0) -> Floats | None:
        """Of each segment's hits, and of its misses: the largest in any of these windows."""
        overall, shape = self._diagnosis.weights, (2, len(self.breakdown.values))
        if not (overall and self.watch.trial and self.breakdown.values):
            return None
        known = (
            each.weights.means(self._limit.metric, self.code or 0, overall) for each in windows.values() if each.weights
        )
        means = np.fmax.reduce([np.full(shape, np.nan), *known])
        return np.where(np.isnan(means), usual, means)

    @cached_property
    def plainly_holds(self) -> dict[int, tuple[str, Evidence]]:
        """The segments whose every window meets a limit on a rate, each with its fullest. Most of a fleet's do."""
        names = list(self._counts)[:-1]
        if self.now is None or self.spoiler or self._own_doubts or not names or any(map(str.isdecimal, names)):
            return {}
        errors, trials = np.array(list(self._counts.values())).swapaxes(0, 1)
        segments = np.flatnonzero((errors <= self._limit.allowed * trials).all(axis=0) & trials[:-1].any(axis=0))
        fullest = trials[:-1].argmax(axis=0)[segments]
        evidence = map(Evidence, errors[fullest, segments].tolist(), trials[fullest, segments].tolist())
        return dict(
            zip(segments.tolist(), zip(map(names.__getitem__, fullest.tolist()), evidence, strict=True), strict=True)
        )

    def rates(self, segment: int) -> dict[str, Evidence]:
        """A rate's evidence in each window that has any, and whose labels are fair. `all` comes last."""
        held = {}
        for name, (errors, trials) in self._counts.items():
            if trials[segment] and (share := self._standing_share(name, segment)) is not None:
                held[name] = Evidence(float(errors[segment]) * share, float(trials[segment]))
        return held

    def current(self, segment: int) -> dict[str, Frozen]:
        return current_windows(self.model, self.breakdown, segment, self.now)

    @cached_property
    def worth(self) -> Worth:
        """Labels that are uneven, missing or still to come count in the model's favour; weights, for what they tell."""
        usual = self._mean_weights(self.breakdown.windows)
        weighing = None if usual is None else Weighing(self._limit, self.watch.panel.sampling, usual)
        return Worth(self._standing_errors, weighing)

    @cached_property
    def _standing_errors(self) -> Floats | None:
        """Their share, in each segment."""
        if self.code is None:
            return None
        if self.checks_coverage:
            return np.array([self._limit.discount(seen) for seen in self._outcomes[ALL]])
        if self.watch.by_reviews:
            return np.full(len(self.breakdown.values), self._diagnosis.review_coverage)
        if self._limit.metric in _OF_FALSE_FLAGS and (late := self._late_hits) is not None:
            return np.asarray(1 - np.nan_to_num(ratio(late[0], late[1].fp)).clip(max=1))
        return None

    @cached_property
    def _late_hits(self) -> tuple[Floats, Outcomes] | None:
        """In each segment: how many of its latest flags that look false may yet prove right, beside its outcomes."""
        diagnosis = self._diagnosis
        if not diagnosis.lateness or self.code in (None, diagnosis.default_class):
            return None
        latest = np.array(self.breakdown.windows[ALL].weighted.outcomes(self.code or 0), dtype=np.float64)
        for name in reversed(self.model.conditions.settings.time_windows_by_length):
            tells = np.array([each.fp >= _ENOUGH_TO_TELL for each in self._outcomes[name]], dtype=bool)
            latest[tells] = np.array(self.breakdown.windows[name].weighted.outcomes(self.code or 0))[tells]
        seen = Outcomes(*latest.reshape(-1, len(Outcomes._fields)).T)
        # A segment may have far more than its share of the true events.
        events = None if self.watch.objective.per_segment else np.sum(seen[:4], axis=0)
        return diagnosis.lateness.on_flags(np.add(seen.tp, seen.fp), events), seen

    @property
    def must_wait(self) -> bool:
        """Whether its errors are defaults that nothing has yet had the time to overturn."""
        is_of_defaults = self._limit.metric in _OF_FALSE_FLAGS and self.code != self._diagnosis.default_class
        return is_of_defaults and not self.watch.by_reviews and self.model.accumulator(LateLabels).is_too_soon

    def awaits_labels(self, segment: int, evidence: Evidence | None = None) -> bool:
        """Whether late labels could make this evidence meet the limit; or, for PR AUC, could change it much."""
        if self.watch.by_reviews or (late := self._late_hits) is None:
            return self.must_wait
        if self._limit.metric == "pr_auc":
            return bool(late[0][segment] > _MUCH * np.add(late[1].tp, late[1].fn)[segment])
        if evidence is None or (standing := self._standing_errors) is None:
            return False
        return self._limit.meets(Evidence(evidence.errors * standing[segment], evidence.trials))

    def is_flattered(self, segment: int) -> bool:
        """Whether the latest labels are an unfair sample, and no fair one meets the limit."""
        latest = [name for name in self.current(segment) if name in self._counts and self._counts[name][1][segment]]
        if not (self.checks_coverage and latest):
            return False
        shortest = min(latest, key=lambda name: self._counts[name][1][segment])
        fair = [each for name, each in self.rates(segment).items() if name in latest]
        return coverage.surely_skewed(self._seen(shortest, segment)) and not any(map(self._limit.meets, fair))

    def areas(self, segment: int, since: float = 0.0) -> dict[str, Evidence]:
        """Each current window's area after `since`, at the best value that its approximation allows."""
        areas, diagnosis, metric = {}, self._diagnosis, self._limit.metric
        if self.code is None or (key := diagnosis.score_key(self.code)) is None:
            return {}
        for name, window in self.current(segment).items():
            if not window.counts.labelled[segment] or self._standing_share(name, segment) is None:
                continue
            tally = (window.since(since) if since else window).tally(segment)
            if key not in tally.score_keys:
                continue
            ranking = Ranking(tally.settled(window.resolution)[key], diagnosis.settings.score_direction != "lower")
            if ranking.has_both_classes:
                scored = diagnosis.scored(ranking, self._limit.confidence, self.code, self.watch.field, segment)
                trials = scored.sample_size(metric)
                areas[name] = Evidence(max(1 - sum(getattr(ranking, metric)), 0) * trials, trials)
        return areas

    def lacks_scores(self, segment: int) -> bool:
        """Whether a whole model's current windows have labelled events, and no score."""
        if self.code is None or self.watch.field != WHOLE.field:
            return False
        labelled = [each for each in self.current(segment).values() if each.counts.labelled[segment]]
        key = self._diagnosis.score_key(self.code)
        return bool(labelled) and not any(key in each.tally(segment).score_keys for each in labelled)

    def obstacle(self, segment: int) -> str | None:
        if self.spoiler or self.code is None:
            return self.spoiler
        # With unreviewed flags counted in the model's favour, its judge may page however many there are.
        is_proven = self.watch.by_reviews and segment in self.watch.panel.breaches()
        if not is_proven and (doubt := self._doubt("in a window", segment)):
            return doubt
        if not self.watch.trial and self.awaits_labels(segment):
            return "late_labels"
        windows = self.current(segment)
        if not self._needs_labels:
            timed = [name for name in windows if name in self._counts and windows[name].counts.predictions[segment]]
            return "no_predictions" if timed and not any(self._counts[name][1][segment] for name in timed) else None
        labelled = [name for name, window in windows.items() if window.counts.labelled[segment]]
        if self._limit.metric not in HITS_AND_MISSES:
            return "no_current_window" if not labelled and self.gets_labels else None
        return (
            "no_predictions"
            if labelled and not any(any(self._outcomes[name][segment][:4]) for name in labelled)
            else None
        )

    def want_of_evidence(self, segment: int) -> str | None:
        """Why a segment whose windows have events has no evidence."""
        return self._doubt("for want of evidence", segment)

    @property
    def gets_labels(self) -> bool:
        last = self.model.state.last_label
        return bool(self.now and last and self.now - last < horizon_of(self.model) and self.watch.field == WHOLE.field)

    @cached_property
    def _counts(self) -> dict[str, tuple[Amounts, Amounts]]:
        """Errors and trials, by segment. A count window has only labelled events, and so no flag rate."""
        counts: dict[str, tuple[Amounts, Amounts]] = {}
        for name, window in self.breakdown.windows.items() if self.code is not None else ():
            if self._needs_labels or not name.isdecimal():
                hits, misses = window.weighted.hits_and_misses(self._limit.metric, self.code or 0)
                counts[name] = hits if self._limit.is_max else misses, hits + misses
        return counts

    @cached_property
    def _outcomes(self) -> dict[str, list[Outcomes]]:
        return {name: window.counts.outcomes(self.code or 0) for name, window in self.breakdown.windows.items()}

    def _seen(self, name: str, segment: int) -> Outcomes:
        return self._diagnosis.with_reference_mix(self._outcomes[name][segment], self.code or 0, not name.isdecimal())

    def _standing_share(self, name: str, segment: int) -> float | None:
        """Of a window's errors. None if its labels are not a fair sample."""
        if not self.checks_coverage:
            return 1.0
        return self._limit.discount(seen) if coverage.looks_fair(seen := self._seen(name, segment)) else None

    def _spoiler(self) -> str | None:
        diagnosis, objective, code = self._diagnosis, self.watch.objective, self.code
        if doubt := self._doubts.spoil(objective.metric, code):
            return doubt.obstacle or doubt.kind
        if not (events := diagnosis.counts.labelled if self._needs_labels else diagnosis.predictions):
            return None
        if code is None and objective.class_ is None:
            return "no_positive_class" if self._needs_labels or diagnosis.occurring else "no_predictions"
        if code is None:
            return "unknown_class" if self.now is None or events >= _ENOUGH_TO_EXPECT_A_CLASS else None
        if code == diagnosis.positive and diagnosis.unknown_positive:
            return "unknown_class"
        return "no_scores" if self.watch.trial is None and diagnosis.score_key(code) is None else None

    def _doubt(self, blocks: str, segment: int) -> str | None:
        for doubt in (each for each in self._own_doubts if each.blocks == blocks):
            for name, window in self.current(segment).items():
                if doubt.in_window(self._diagnosis, Window(name, window.counts.of(segment)), self.code or 0):
                    return doubt.obstacle or doubt.kind
        return None
