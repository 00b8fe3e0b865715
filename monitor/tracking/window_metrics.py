"""The figures for one window of one model or segment, worked out when they are first read."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from monitor.config.settings import Settings
from monitor.stats import coverage, metrics, sketch
from monitor.stats.advice import Goals, advise
from monitor.stats.arrays import Floats
from monitor.stats.calibration import Calibration
from monitor.stats.confusion import Confusion, PerClass
from monitor.stats.history import Timeline
from monitor.stats.judge import ERRORS_AND_SUCCESSES
from monitor.stats.ranking import Ranking
from monitor.stats.sketch import Sketch
from monitor.stats.tally import Tally
from monitor.stats.windows import Frozen
from monitor.text import MAX_LABEL_LENGTH
from monitor.tracking.diagnosis import Diagnosis
from monitor.tracking.scope import ALL, WHOLE, Segment

Figures = dict[str, float | None]

OUTCOMES = ("tp", "fp", "fn", "tn")
SCORE_DISTANCE = "score_distance"

# These are conditioned on the prediction, so it does not matter which predictions get labels.
_UNHARMED_BY_SKEW = {"flag_rate", "precision", "precision_lower", "precision_upper", "negative_predictive_value"}
_STRAY_SCORES = 0.01
_DEFAULT_MAX_FPR, _DEFAULT_MIN_PRECISION = 0.01, 0.9


@dataclass(frozen=True)
class WindowMetrics:
    model: str
    segment: Segment
    window: str
    diagnosis: Diagnosis
    settings: Settings
    frozen: Frozen
    overall: "WindowMetrics | None" = None
    """The same scope's `all`, unless this is it."""

    @cached_property
    def tally(self) -> Tally:
        return self.frozen.tally()

    @cached_property
    def counts(self) -> PerClass:
        return self.tally.confusion.per_class(len(self.diagnosis.classes))

    @cached_property
    def codes(self) -> list[int]:
        """The classes to show: those that occur here, or that the settings speak of."""
        diagnosis, counts = self.diagnosis, self.counts
        occurring = counts.actual + counts.flagged + counts.fp
        if diagnosis.misnamed_predictions:
            occurring = counts.actual
        named = [
            None,
            *(diagnosis.settings.classes or []),
            *(each.class_ for each in diagnosis.settings.objectives or []),
        ]
        shown = {*np.flatnonzero(occurring).tolist(), *map(diagnosis.code_of, named)}
        codes = sorted(code for code in shown if code is not None)
        return (
            codes if diagnosis.settings.classes else sorted(codes, key=lambda code: _natural(diagnosis.classes[code]))
        )

    @cached_property
    def cells(self) -> list[tuple[str, str, int]]:
        """The actual class, predicted class and count of each occupied cell of the confusion matrix."""
        names = self.diagnosis.classes
        confusion = Confusion.empty() if self.diagnosis.misnamed_predictions else self.tally.confusion
        actual, predicted, counts = (each.tolist() for each in confusion.cells())
        return [(names[a], names[p], count) for a, p, count in zip(actual, predicted, counts, strict=True)]

    @cached_property
    def withheld(self) -> str | None:
        """Why figures that these counts could give are left out: a key of NOTICES."""
        if self.diagnosis.is_ambiguous(self.counts):
            return "ambiguous_labels"
        if self.diagnosis.misnamed_predictions:
            return "unnamed_classes"
        if self.diagnosis.labels_match_nothing:
            return "unmatched_labels"
        return "biased_labels" if self._biased else None

    @cached_property
    def _biased(self) -> set[int]:
        diagnosis = self.diagnosis
        if diagnosis.labels_match_nothing:
            return set(self.codes)
        if diagnosis.delays is None or not self.counts.labelled:
            return set()
        if diagnosis.only_one_class_labelled:
            return set(self.codes)
        return {
            code
            for code in self.codes
            if (self.window != ALL and diagnosis.is_biased(code))
            or coverage.surely_skewed(
                diagnosis.with_reference_mix(self.counts.outcomes(code), code, not self.window.isdecimal())
            )
        }

    def _is_sound(self, code: int, metric: str) -> bool:
        if self.withheld not in ("biased_labels", "unmatched_labels"):
            return self.withheld is None
        if code not in self._biased:
            return True
        if metric == "flag_rate":
            return not self.window.isdecimal()  # A count window holds only the labelled events.
        return metric in _UNHARMED_BY_SKEW and not (
            self.diagnosis.only_one_class_labelled or self.diagnosis.labels_match_nothing
        )

    @cached_property
    def _rates(self) -> metrics.Rates:
        return metrics.Rates(self.counts[self.codes], self.settings.confidence, self.settings.beta)

    @cached_property
    def model_figures(self) -> Figures:
        rankings = [ranking for code in self.codes if (ranking := self.ranking(code))]
        figures = {
            each.name: None if self.withheld else _number(each.of(self._rates)) for each in metrics.MODEL_METRICS
        }
        return figures | {each.name: _number(each.of(rankings)) for each in metrics.MACRO_AREA_METRICS}

    @cached_property
    def class_figures(self) -> dict[int, Figures]:
        """Each shown class's outcomes and metrics."""
        rates = self._rates
        columns = {each.name: each.of(rates).tolist() for each in metrics.RATE_METRICS}
        joined = self.diagnosis.delays is not None and not self.window.isdecimal()
        covered = {each.name: each.of(rates).tolist() for each in metrics.COVERAGE_METRICS if joined}
        figures = {}
        for index, code in enumerate(self.codes):
            seen = self.counts.outcomes(code)
            own: Figures = {
                name: 0 if self.diagnosis.misnamed_predictions else getattr(seen, name) for name in OUTCOMES
            }
            own |= {
                name: _number(each[index]) if self._is_sound(code, name) else None for name, each in columns.items()
            }
            own |= {name: _number(each[index]) for name, each in covered.items()}
            figures[code] = own | self._score_figures(code)
        return figures

    def _score_figures(self, code: int) -> Figures:
        ranking, calibration = self.ranking(code), self.calibration(code)
        scored = metrics.Scored(ranking, self.settings.confidence) if ranking else None
        figures = _figures(metrics.SCORE_METRICS, scored) | _figures(metrics.CALIBRATION_METRICS, calibration)
        figures[SCORE_DISTANCE] = None
        if self.overall and self.segment == WHOLE and not self.window.isdecimal():
            own, overall = self.sketch(code), self.overall.sketch(code)
            figures[SCORE_DISTANCE] = _number(sketch.distance(own, overall)) if own and overall else None
        return figures

    @cached_property
    def _sketches(self) -> dict[int, Sketch]:
        limit = self.frozen.resolution.per_sketch(len(self.tally.scores))
        keys = {code: self.diagnosis.score_key(code, self.tally) for code in self.codes}
        return {code: self.tally.scores[key].sketch.settled(limit) for code, key in keys.items() if key is not None}

    @cached_property
    def _rankings(self) -> dict[int, Ranking]:
        higher = self.diagnosis.settings.score_direction != "lower"
        rankings = {
            code: Ranking(each, higher) for code, each in self._sketches.items() if self._scores_are_sound(code)
        }
        return {code: ranking for code, ranking in rankings.items() if ranking.has_both_classes}

    def _scores_are_sound(self, code: int) -> bool:
        return self.withheld != "ambiguous_labels" and code not in self._biased

    def sketch(self, code: int) -> Sketch | None:
        return self._sketches.get(code)

    def ranking(self, code: int) -> Ranking | None:
        """None unless the class has scores, and events on both sides."""
        return self._rankings.get(code)

    def calibration(self, code: int) -> Calibration | None:
        """None unless the class's scores are probabilities: all of them here, and all but strays since the start."""
        key = self.diagnosis.score_key(code, self.tally)
        if key is None or self.diagnosis.settings.score_direction == "lower" or not self._scores_are_sound(code):
            return None
        own, overall = self.tally.scores[key].calibration, self.diagnosis.total.scores[key].calibration
        return own if own.events and not own.outside and overall.outside < _STRAY_SCORES * overall.events else None

    def timeline(self, code: int) -> Timeline:
        return self.frozen.timeline(code)

    def thresholds(self, code: int) -> dict[str, Any] | None:
        ranking = self.ranking(code)
        return advise(ranking.cuts, self._goals(code)) if ranking else None

    def _goals(self, code: int) -> Goals:
        limits: dict[str, float] = {
            each.metric: each.limit
            for each in self.diagnosis.settings.objectives or []
            if each.metric in ERRORS_AND_SUCCESSES
            and each.per_segment == (self.segment != WHOLE)
            and self.diagnosis.code_of(each.class_) == code
        }
        advice = self.settings.advice
        return Goals(
            self.settings.beta,
            limits.get("false_positive_rate", _DEFAULT_MAX_FPR) if advice.max_fpr is None else advice.max_fpr,
            limits.get("precision", _DEFAULT_MIN_PRECISION) if advice.min_precision is None else advice.min_precision,
            advice.false_positive_cost,
            advice.false_negative_cost,
            limits,
        )


def _natural(name: str) -> tuple[int, str]:
    """Sorts class 2 before class 10."""
    return len(name) if name.isdecimal() else MAX_LABEL_LENGTH + 1, name


def _figures(declared: list[metrics.Metric[metrics.Input, float]], source: metrics.Input | None) -> Figures:
    return {each.name: None if source is None else _number(each.of(source)) for each in declared}


def _number(value: float | Floats) -> float | None:
    return None if value != value else float(value)
