"""The figures for one window of one model or segment, worked out when they are first read."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from monitor.config.settings import Settings
from monitor.stats import metrics, sketch
from monitor.stats.advice import Goals, advise, is_refuted
from monitor.stats.arrays import Floats, as_count
from monitor.stats.calibration import Calibration
from monitor.stats.confusion import RATE_OUTCOMES, Confusion, PerClass
from monitor.stats.history import Timeline
from monitor.stats.limits import Limit
from monitor.stats.ranking import Ranking
from monitor.stats.sketch import NEGATIVES, POSITIVES, Sketch
from monitor.stats.tally import Tally
from monitor.stats.windows import Frozen
from monitor.text import natural
from monitor.tracking.diagnosis import Diagnosis
from monitor.tracking.doubts import DOUBTS, FLAG_RATE, PRECISION, Doubt, Doubts, Window
from monitor.tracking.estimates import ESTIMATED, Estimates
from monitor.tracking.incident_view import IncidentView
from monitor.tracking.segments import WHOLE, Segment

Figures = dict[str, float | None]

OUTCOMES = ("tp", "fp", "fn", "tn")
SCORE_DISTANCE, REVIEWS = "score_distance", "reviews"

_RATES = {each.name: each for each in metrics.RATE_METRICS}
_COVERAGE = {each.name: each for each in metrics.COVERAGE_METRICS}
_OF_THE_WHOLE_MATRIX = ("accuracy", "error_rate", "mcc", "kappa")
_STRAY_SCORES = 0.01
_DEFAULT_MAX_FPR, _DEFAULT_MIN_PRECISION = 0.01, 0.9


@dataclass(frozen=True)
class WindowMetrics:
    model: str
    segment: Segment
    window: str
    diagnosis: Diagnosis
    doubts: Doubts
    settings: Settings
    frozen: Frozen
    place: int
    """The segment's code."""
    incidents: IncidentView | None
    estimates: Estimates
    overall: "WindowMetrics | None" = None
    """The whole model's `all`, for its time windows to be compared with."""
    reviews: Frozen | None = None
    """The same window of the reviews, if precision comes from them."""

    @cached_property
    def reviewed(self) -> "WindowMetrics | None":
        """Of which only the precision means anything."""
        return replace(self, frozen=self.reviews, reviews=None, overall=None) if self.reviews else None

    @cached_property
    def counts(self) -> PerClass:
        """Here and below, an event counts as so many as it stands for."""
        return self.frozen.weighted.of(self.place)

    @property
    def predictions(self) -> float:
        return as_count(self.frozen.weighted.predictions[self.place])

    @cached_property
    def _logged(self) -> PerClass:
        return self.frozen.counts.of(self.place) if self.frozen.weights else self.counts

    @property
    def is_partial(self) -> bool:
        return self.frozen.is_partial(self.place)

    @cached_property
    def confusion(self) -> Confusion:
        return Confusion() if self._lacks_counts else self.frozen.confusion.weighted.of_segment(self.place)

    @cached_property
    def codes(self) -> list[int]:
        """The classes to show, and to average over: the declared ones, if there are any."""
        return self.diagnosis.named if self.diagnosis.settings.classes else self.matrix_codes

    @cached_property
    def matrix_codes(self) -> list[int]:
        """The classes that occur here, or that the settings speak of."""
        diagnosis, counts = self.diagnosis, self.counts
        occurring = counts.actual if self._lacks_counts else counts.actual + counts.flagged + counts.fp
        codes = sorted({*np.flatnonzero(occurring).tolist(), *diagnosis.named})
        if diagnosis.settings.classes:
            return codes
        return sorted(codes, key=lambda code: natural(diagnosis.classes[code]))

    @cached_property
    def cells(self) -> list[tuple[str, str, float]]:
        """The actual class, predicted class and count of each occupied cell of the confusion matrix."""
        names = self.diagnosis.classes
        actual, predicted, counts = (each.tolist() for each in self.confusion.cells())
        return [(names[a], names[p], as_count(count)) for a, p, count in zip(actual, predicted, counts, strict=True)]

    @cached_property
    def withheld(self) -> str | None:
        """The kind of the first doubt for which figures that these counts could give are left out."""
        return next((doubt.kind for doubt in self._raised), None)

    @cached_property
    def rates_withheld(self) -> str | None:
        """The same, without the doubts that are only about scores."""
        return next((doubt.kind for doubt in self._raised if not doubt.spares_rates), None)

    @cached_property
    def _raised(self) -> list[Doubt]:
        raised = {doubt for code in self.codes for doubt in self._doubts_about(code)}
        return [doubt for doubt in DOUBTS if doubt in raised] if raised else []

    def withholds(self, code: int) -> frozenset[str]:
        """The names of a class's figures that are left out."""
        doubts = self._doubts_about(code)
        names = frozenset[str]().union(*(doubt.withholds for doubt in doubts))
        # A count window holds only labelled events.
        return names | FLAG_RATE if self.window.isdecimal() and not all(each.spares_rates for each in doubts) else names

    @cached_property
    def model_figures(self) -> Figures:
        return {name: self.model_figure(name) for name in metrics.OVERALL_METRICS}

    @cached_property
    def incident_figures(self) -> Figures:
        """Empty unless the model is judged by incident."""
        return self.incidents.figures(self.segment.field, self.place, self.window) if self.incidents else {}

    def model_figure(self, name: str) -> float | None:
        for each in (each for each in metrics.MACRO_AREA_METRICS if each.name == name):
            lacks_a_class = any(doubt.spares_rates and "roc_auc" in doubt.withholds for doubt in self._raised)
            return None if lacks_a_class else _number(each.of(list(self._rankings.values())))
        rate = next(each for each in metrics.MODEL_METRICS if each.name == name)
        rates = self._rates_of(self.matrix_codes) if name in _OF_THE_WHOLE_MATRIX else self._rates
        return None if self.rates_withheld else _number(rate.of(rates))

    @cached_property
    def class_figures(self) -> dict[int, Figures]:
        """Each shown class's outcomes and metrics."""
        names = [*OUTCOMES, *(name for name in metrics.CLASS_METRICS if self._has_coverage or name not in _COVERAGE)]
        figures = self.figures(self.codes, names)
        for code, own in figures.items():
            own[SCORE_DISTANCE] = self._score_distance(code)
            if self.reviewed and self.diagnosis.is_reviewed(code):
                own[REVIEWS] = as_count(float(self.reviewed.counts.tp[code] + self.reviewed.counts.fp[code]))
            own |= dict.fromkeys(ESTIMATED)
            if self.segment == WHOLE and code == self.diagnosis.positive:
                own |= self.estimates.figures(self.window)
        return figures

    def figures(self, codes: Sequence[int], names: Sequence[str]) -> dict[int, Figures]:
        """Only what is asked for is worked out."""
        rates = self._rates_of(codes)
        columns: dict[str, list[Any]] = {}
        for name in names:
            if name in OUTCOMES:
                columns[name] = list(map(as_count, (getattr(rates.counts, name) * (not self._lacks_counts)).tolist()))
            elif metric := _RATES.get(name) or (self._has_coverage and _COVERAGE.get(name)):
                columns[name] = [None if value != value else value for value in metric.of(rates).tolist()]
        of_scores = [each for each in metrics.SCORE_METRICS if each.name in names]
        of_calibration = [each for each in metrics.CALIBRATION_METRICS if each.name in names]
        figures = {}
        for index, code in enumerate(codes):
            withheld = self.withholds(code)
            own = figures[code] = dict.fromkeys(names)
            own |= {name: column[index] for name, column in columns.items() if name not in withheld}
            if of_scores and (ranking := self.ranking(code)):
                scored = self.diagnosis.scored(ranking, self.settings.confidence, code, self.segment.field, self.place)
                own |= {each.name: _number(each.of(scored)) for each in of_scores}
            if of_calibration and (calibration := self.calibration(code)):
                own |= {each.name: _number(each.of(calibration)) for each in of_calibration}
        if self.reviewed and (of_reviews := [name for name in names if name in PRECISION]):
            for code, own in self.reviewed.figures(list(filter(self.diagnosis.is_reviewed, codes)), of_reviews).items():
                figures[code] |= own
        return figures

    @property
    def _has_coverage(self) -> bool:
        return self.diagnosis.delays is not None and not self.window.isdecimal()

    @cached_property
    def _lacks_counts(self) -> bool:
        return self.doubts.spoil("outcomes", None) is not None

    def _doubts_about(self, code: int) -> list[Doubt]:
        return self.doubts.in_window(Window(self.window, self._logged), code)

    @cached_property
    def _rates(self) -> metrics.Rates:
        return self._rates_of(self.codes)

    def _rates_of(self, codes: Sequence[int]) -> metrics.Rates:
        return metrics.Rates(
            self.counts[codes],
            self.settings.confidence,
            self.settings.beta,
            lambda metric: np.array([self.effect(metric, code) for code in codes]),
        )

    def effect(self, metric: str, code: int) -> float:
        """Of runs and of weights together."""
        return self._effect_of_runs(metric, code) * self.weight_effect(metric, code)

    def weight_effect(self, metric: str, code: int) -> float:
        effects = self.diagnosis.weight_effects(self.frozen, metric, code)
        return 1.0 if effects is None else float(np.nan_to_num(effects[self.place], nan=1.0))

    def _effect_of_runs(self, metric: str, code: int) -> float:
        return self.diagnosis.effects.of(metric, code, self.segment.field, self.place)

    def _score_distance(self, code: int) -> float | None:
        if self.overall and (own := self.sketch(code)) and (overall := self.overall.sketch(code)):
            return _number(sketch.distance(own, overall))
        return None

    @cached_property
    def _tally(self) -> Tally:
        return self.frozen.tally(self.place)

    @cached_property
    def _score_keys(self) -> dict[int, int]:
        return self._tally.score_keys

    @cached_property
    def _sketches(self) -> dict[int, Sketch]:
        settled = self._tally.settled(self.frozen.resolution) if self.diagnosis.score_keys else {}
        return {code: settled[key] for code in self.codes if (key := self.diagnosis.score_key(code)) in settled}

    @cached_property
    def _rankings(self) -> dict[int, Ranking]:
        higher = self.diagnosis.settings.score_direction != "lower"
        return {
            code: Ranking(each, higher)
            for code, each in self._sketches.items()
            if each.counts[POSITIVES].any() and each.counts[NEGATIVES].any() and "roc_auc" not in self.withholds(code)
        }

    def sketch(self, code: int) -> Sketch | None:
        return self._sketches.get(code)

    def ranking(self, code: int) -> Ranking | None:
        """None unless the class has scores, and events on both sides."""
        return self._rankings.get(code)

    def calibration(self, code: int) -> Calibration | None:
        """None unless the class's scores are probabilities: all of them here, and all but strays since the start."""
        diagnosis, key = self.diagnosis, self.diagnosis.score_key(code)
        if key is None or key not in self._score_keys:
            return None
        if diagnosis.settings.score_direction == "lower" or "brier" in self.withholds(code):
            return None
        own = self._tally.calibrations[self._score_keys[key]]
        overall = diagnosis.total.calibrations[diagnosis.score_keys[key]]
        return own if own.events and not own.outside and overall.outside < _STRAY_SCORES * overall.events else None

    def timeline(self, code: int) -> Timeline:
        return self.frozen.timeline(self.place, code)

    def thresholds(self, code: int) -> dict[str, Any] | None:
        ranking = self.ranking(code)
        return advise(ranking.cuts, self._goals(code)) if ranking else None

    def refutes(self, code: int, threshold: float) -> bool:
        """Whether its events show that a threshold misses the objectives."""
        ranking = self.ranking(code)
        return ranking is not None and is_refuted(ranking.cuts, ranking.cuts.row_at(threshold), self._goals(code))

    def _goals(self, code: int) -> Goals:
        own = [
            Limit(each.metric, limit, side == "max", self.settings.confidence)
            for each in self.diagnosis.settings.objectives or []
            if each.metric in RATE_OUTCOMES
            and each.per_segment == (self.segment != WHOLE and not self.settings.is_version(self.segment.field))
            and self.diagnosis.code_of(each.class_) == code
            for side, limit in each.limits.items()
        ]
        limits = {each.metric: each.value for each in own}
        advice = self.settings.advice
        return Goals(
            self.settings.beta,
            limits.get("false_positive_rate", _DEFAULT_MAX_FPR) if advice.max_fpr is None else advice.max_fpr,
            limits.get("precision", _DEFAULT_MIN_PRECISION) if advice.min_precision is None else advice.min_precision,
            advice.false_positive_cost,
            advice.false_negative_cost,
            [(each, self._effect_of_runs(each.metric, code)) for each in own],
        )


def source_of(metric: str, result: WindowMetrics, code: int) -> WindowMetrics:
    """The counts that a rate comes from."""
    is_reviewed = metric == "precision" and result.diagnosis.is_reviewed(code)
    return result.reviewed if result.reviewed and is_reviewed else result


def _number(value: float | Floats) -> float | None:
    return None if value != value else float(value)
