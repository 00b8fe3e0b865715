"""Every metric, declared once. Gauges, JSON, the text report and the docs' check all read these lists."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Generic, Literal, TypeVar

import numpy as np

from monitor.stats import bounds
from monitor.stats.arrays import Floats, ratio
from monitor.stats.calibration import Calibration
from monitor.stats.confusion import PerClass
from monitor.stats.ranking import Area, Ranking

Input = TypeVar("Input")
Value = TypeVar("Value")


@dataclass(frozen=True)
class Metric(Generic[Input, Value]):
    name: str
    help: str
    of: Callable[[Input], Value]
    """NaN where the metric is undefined."""


@dataclass(frozen=True)
class Rates:
    """What the class-level rates are computed from."""

    counts: PerClass
    confidence: float
    beta: float
    effects: Callable[[str], Floats]
    """A rate's design effect, for each class."""

    @cached_property
    def recall(self) -> Floats:
        return share(self.counts.tp, self.counts.fn)

    @cached_property
    def precision(self) -> Floats:
        return share(self.counts.tp, self.counts.fp)

    @cached_property
    def false_positive_rate(self) -> Floats:
        return share(self.counts.fp, self.counts.tn)

    @cached_property
    def f1(self) -> Floats:
        return f_score(self.counts.tp, self.counts.fp, self.counts.fn, 1.0)


@dataclass(frozen=True)
class Scored:
    """What one class's score metrics are computed from."""

    ranking: Ranking
    confidence: float
    effects: tuple[float, float] = (1.0, 1.0)
    """The design effects of runs, among positives and among negatives."""
    weight_of_misses: float = 0.0
    """That of the weights on recall. It knows of heavy misses even where these events have none."""

    def sample_size(self, area: str) -> float:
        """An area varies no more than a proportion over this many trials.

        For ROC AUC that is Birnbaum and Klose's bound on its variance; for PR AUC, the usual binomial approximation.
        """
        of_positives, of_negatives = self.ranking.weight_effects
        positives = self.ranking.positives / self.effects[0] / max(of_positives, self.weight_of_misses)
        if area == "roc_auc":
            return min(positives, self.ranking.negatives / self.effects[1] / of_negatives)
        return min(positives, self.ranking.positives / of_negatives)

    def bound(self, name: str, side: Literal[-1, 1]) -> float:
        area: Area = getattr(self.ranking, name)
        value, trials = np.clip(area.value + side * area.max_error, 0, 1), self.sample_size(name)
        return float(
            (bounds.upper if side > 0 else bounds.lower)(value * trials, (1 - value) * trials, self.confidence)
        )


@dataclass(frozen=True)
class IncidentCounts:
    """What the metrics by incident are computed from."""

    caught: float
    missed: float
    false_alarms: float
    """NaN if no alarm can be called false yet."""
    days: float
    false_positive_rate: float
    """Among the events outside incidents."""
    delays: tuple[Floats, Floats]
    sizes: tuple[Floats, Floats]
    """Each of these two is ascending values, and how many incidents have each."""

    @property
    def recall(self) -> float:
        return float(ratio(self.caught, self.caught + self.missed))

    @property
    def recall_by_chance(self) -> float:
        """The mean of 1 - (1 - FPR) ^ events."""
        sizes, counts = self.sizes
        return float(ratio(counts @ (1 - (1 - self.false_positive_rate) ** sizes), counts.sum()))

    @property
    def precision(self) -> float:
        """caught / (caught + false alarms) x (1 - FPR). Without the factor, one endless alarm would be perfect."""
        return float(ratio(self.caught, self.caught + self.false_alarms)) * (1 - self.false_positive_rate)

    @property
    def f1(self) -> float:
        recall, precision = self.recall, self.precision
        return recall and 2 * recall * precision / (recall + precision)

    @property
    def median_delay(self) -> float:
        delays, so_far = self.delays[0], np.cumsum(self.delays[1])
        if not len(delays):
            return np.nan
        return float(delays[[so_far.searchsorted(so_far[-1] / 2, side) for side in ("left", "right")]].mean())


def share(these: Floats, others: Floats) -> Floats:
    return ratio(these, these + others)


def f_score(tp: Floats, fp: Floats, fn: Floats, beta: float) -> Floats:
    """(1 + b^2) TP / ((1 + b^2) TP + b^2 FN + FP)"""
    return share((1 + beta**2) * tp, beta**2 * fn + fp)


def _bounds(rate: str, hits: str, misses: str) -> list[Metric[Rates, Floats]]:
    def side(name: str, bound: Callable[..., Floats]) -> Metric[Rates, Floats]:
        return Metric(
            f"{rate}_{name}",
            f"One-sided {name} confidence bound on {rate}, allowing for errors that come in runs.",
            lambda r: bound(*(getattr(r.counts, each) / r.effects(rate) for each in (hits, misses)), r.confidence),
        )

    return [side("lower", bounds.lower), side("upper", bounds.upper)]


def _area(name: str, help: str) -> list[Metric[Scored, float]]:
    return [
        Metric(name, help, lambda s: getattr(s.ranking, name).value),
        Metric(
            f"{name}_max_error",
            f"The exact {name} of these events is certain to lie within this distance.",
            lambda s: getattr(s.ranking, name).max_error,
        ),
        Metric(f"{name}_lower", f"One-sided lower sampling bound on {name}.", lambda s: s.bound(name, -1)),
        Metric(f"{name}_upper", f"One-sided upper sampling bound on {name}.", lambda s: s.bound(name, 1)),
    ]


def _averages(rate: str) -> list[Metric[Rates, Floats]]:
    def average(rates: Rates, weights: Floats) -> Floats:
        return ratio(np.nansum(getattr(rates, rate) * weights), weights.sum())

    return [
        Metric(
            f"macro_{rate}",
            f"Mean {rate} over the classes that occur.",
            lambda r: average(r, np.sign(r.counts.tp + r.counts.fp + r.counts.fn)),
        ),
        Metric(
            f"weighted_{rate}",
            f"Mean {rate}, weighted by each class's true events.",
            lambda r: average(r, r.counts.tp + r.counts.fn),
        ),
    ]


def mean_of_defined(values: Floats) -> Floats:
    return ratio(np.nansum(values), np.count_nonzero(~np.isnan(values)))


def _margins(counts: PerClass) -> tuple[Floats, Floats, float, float]:
    """Events by actual and by predicted class, their number, and n^2 times the agreement beyond chance."""
    actual, predicted = counts.tp + counts.fn, counts.tp + counts.fp
    return actual, predicted, actual.sum(), (counts.tp * counts.tn - counts.fp * counts.fn).sum()


def _mcc(rates: Rates) -> Floats:
    actual, predicted, total, agreement = _margins(rates.counts)
    return ratio(agreement, np.sqrt((actual * (total - actual)).sum() * (predicted * (total - predicted)).sum()))


def _kappa(rates: Rates) -> Floats:
    actual, predicted, total, agreement = _margins(rates.counts)
    return ratio(agreement, (actual * (total - predicted)).sum())


RATE_METRICS: list[Metric[Rates, Floats]] = [
    Metric("recall", "Share of the class's events that were flagged: TP / (TP + FN).", lambda r: r.recall),
    Metric("precision", "Share of flags that were right: TP / (TP + FP).", lambda r: r.precision),
    Metric("specificity", "TN / (TN + FP).", lambda r: share(r.counts.tn, r.counts.fp)),
    Metric(
        "false_positive_rate",
        "Share of other events that were flagged: FP / (FP + TN).",
        lambda r: r.false_positive_rate,
    ),
    Metric("false_negative_rate", "FN / (FN + TP).", lambda r: share(r.counts.fn, r.counts.tp)),
    Metric("negative_predictive_value", "TN / (TN + FN).", lambda r: share(r.counts.tn, r.counts.fn)),
    Metric("f1", "Harmonic mean of precision and recall.", lambda r: r.f1),
    Metric(
        "f_beta",
        "Like f1, with recall weighted beta times as much as precision.",
        lambda r: f_score(r.counts.tp, r.counts.fp, r.counts.fn, r.beta),
    ),
    Metric(
        "prevalence",
        "Share of labelled events that belong to the class.",
        lambda r: ratio(r.counts.actual, r.counts.labelled),
    ),
    Metric(
        "flag_rate",
        "Share of predictions, labelled or not, that name the class.",
        lambda r: share(r.counts.flagged, r.counts.unflagged),
    ),
    Metric(
        "standardized_precision",
        "Precision at 50% prevalence: TPR / (TPR + FPR).",
        lambda r: share(r.recall, r.false_positive_rate),
    ),
    Metric(
        "standardized_negative_predictive_value",
        "Negative predictive value at 50% prevalence: TNR / (TNR + FNR).",
        lambda r: share(share(r.counts.tn, r.counts.fp), share(r.counts.fn, r.counts.tp)),
    ),
    *_bounds("recall", "tp", "fn"),
    *_bounds("false_positive_rate", "fp", "tn"),
    *_bounds("precision", "tp", "fp"),
]

COVERAGE_METRICS: list[Metric[Rates, Floats]] = [
    Metric(
        "label_coverage_flagged",
        "Labels joined to predictions of the class, per such prediction.",
        lambda r: ratio(r.counts.tp + r.counts.fp, r.counts.flagged),
    ),
    Metric(
        "label_coverage_unflagged",
        "Labels joined to predictions of other classes, per such prediction.",
        lambda r: ratio(r.counts.fn + r.counts.tn, r.counts.unflagged),
    ),
]

SCORE_METRICS: list[Metric[Scored, float]] = [
    *_area("roc_auc", "Area under the ROC curve: the chance that a positive outranks a negative."),
    *_area("pr_auc", "Area under the precision-recall curve, as step-wise average precision."),
    Metric(
        "r_precision",
        "Precision among the R most positive-looking scores, R being the number of positives.",
        lambda s: s.ranking.r_precision,
    ),
]

CALIBRATION_METRICS: list[Metric[Calibration, float]] = [
    Metric("brier", "Mean squared gap between probability and truth.", lambda c: c.brier),
    Metric("log_loss", "Mean negative log of the probability given to the truth.", lambda c: c.log_loss),
    Metric(
        "expected_calibration_error",
        "Mean gap between probability and observed frequency, over ten equal bins.",
        lambda c: c.expected_error,
    ),
]

MODEL_METRICS: list[Metric[Rates, Floats]] = [
    Metric(
        "accuracy",
        "Share of predictions that were right.",
        lambda r: share(r.counts.tp.sum(), r.counts.fn.sum()),
    ),
    Metric(
        "error_rate",
        "Share of predictions that were wrong.",
        lambda r: share(r.counts.fn.sum(), r.counts.tp.sum()),
    ),
    Metric("balanced_accuracy", "Mean recall over the true classes.", lambda r: mean_of_defined(r.recall)),
    Metric("mcc", "Matthews correlation coefficient.", _mcc),
    Metric("kappa", "Cohen's kappa: agreement beyond chance.", _kappa),
    *_averages("precision"),
    *_averages("recall"),
    *_averages("f1"),
]

MACRO_AREA_METRICS: list[Metric[list[Ranking], Floats]] = [
    Metric(
        "macro_roc_auc",
        "Mean roc_auc over the classes that have one.",
        lambda rankings: mean_of_defined(np.array([each.roc_auc.value for each in rankings])),
    ),
    Metric(
        "macro_pr_auc",
        "Mean pr_auc over the classes that have one.",
        lambda rankings: mean_of_defined(np.array([each.pr_auc.value for each in rankings])),
    ),
]

INCIDENT_METRICS: list[Metric[IncidentCounts, float]] = [
    Metric("incidents", "True incidents that were caught, or that ended uncaught.", lambda c: int(c.caught + c.missed)),
    Metric("incidents_caught", "Incidents with a flag inside.", lambda c: int(c.caught)),
    Metric("incident_recall", "Share of incidents that were caught.", lambda c: c.recall),
    Metric(
        "incident_recall_by_chance",
        "Share of incidents that random flags would catch, at the same false positive rate.",
        lambda c: c.recall_by_chance,
    ),
    Metric("incident_precision", "Caught / (caught + false alarms) x (1 - FPR).", lambda c: c.precision),
    Metric("incident_f1", "Harmonic mean of incident_precision and incident_recall.", lambda c: c.f1),
    Metric(
        "false_alarms",
        "Runs of flags that touched no incident.",
        lambda c: c.false_alarms if np.isnan(c.false_alarms) else int(c.false_alarms),
    ),
    Metric(
        "false_alarms_per_day",
        "False alarms of all entities together, for each day that was watched.",
        lambda c: float(ratio(c.false_alarms, c.days)),
    ),
    Metric(
        "time_to_detect_seconds",
        "Median time from a caught incident's start to its first flag.",
        lambda c: c.median_delay,
    ),
]


def helps_of(*declared: list[Metric[Any, Any]]) -> dict[str, str]:
    return {each.name: each.help for own in declared for each in own}


CLASS_METRICS = helps_of(RATE_METRICS, COVERAGE_METRICS, SCORE_METRICS, CALIBRATION_METRICS)
OVERALL_METRICS = helps_of(MODEL_METRICS, MACRO_AREA_METRICS)
BY_INCIDENT = helps_of(INCIDENT_METRICS)
COUNTS = {
    "predictions": "Predictions in the window, labelled or not.",
    "labelled_events": "Labelled events in the window.",
    "outcomes": "Outcomes for one class against the rest.",
    "confusion": "Labelled events by actual and predicted class.",
}
SEGMENT_GAUGES = COUNTS | OVERALL_METRICS | CLASS_METRICS | BY_INCIDENT
"""What `export.segment_metrics` may name, each with its help."""
