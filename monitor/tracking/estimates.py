"""A model's estimated figures at one moment, worked out when they are first read."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from monitor.config.settings import seconds_in
from monitor.stats.cohorts import GROUPS, SIDES, Table
from monitor.stats.estimates import LEAST_OF_A_CLASS, METRICS, Estimate, Interval
from monitor.stats.estimator import Estimator, Record
from monitor.stats.events import SCORE
from monitor.stats.sketch import PREDICTIONS
from monitor.stats.time_window import MAX_CLOCK_LEAD
from monitor.tracking.cohorts import Cohorts
from monitor.tracking.diagnosis import Diagnosis
from monitor.tracking.doubts import PRECISION, Doubts, Window
from monitor.tracking.late_labels import LateLabels
from monitor.tracking.misreading import INVERTED
from monitor.tracking.model import Model
from monitor.tracking.windows import ALL

REASONS = {
    "no_scores": "there is no score for a positive class",
    "misread": "the events may be misread, as a notice says",
    "fully_labelled": "the predictions have their labels",
    "no_predictions": "there are no predictions",
    "too_few_labels": "there are too few labels to learn from",
    "labels_not_settled": "too few predictions are old enough for all their labels to have come",
    "one_class_labelled": "only one class is ever labelled",
    "unlabelled_scores": "many predictions have scores for which no label is known",
    "counted_before": "some predictions were counted by a release without estimates",
}
"""Why a window has none."""

_WORDS = {"recall": "recall", "precision": "precision", "false_positive_rate": "FPR", "roc_auc": "ROC AUC"}
_SUFFIXES = {
    "": "Estimated {}",
    "_lower": "A lower bound on the estimated {}",
    "_upper": "An upper bound on the estimated {}",
}
ESTIMATED = {
    f"estimated_{metric}{suffix}": f"{text.format(_WORDS[metric])} of the window's predictions, ahead of their labels."
    for metric in METRICS
    for suffix, text in _SUFFIXES.items()
}
"""Each figure's name, and its help."""

_WHOLLY = 0.99


class Findings(NamedTuple):
    intervals: Mapping[str, Mapping[str, Interval]]
    """By window and metric."""
    reasons: Mapping[str, str]
    """For each other window, a key of REASONS."""
    records: Mapping[str, Record]
    """By metric. Empty while no window has an estimate."""
    learnt_until: float | None


@dataclass(frozen=True, eq=False)
class Estimates:
    """For the whole model's positive class."""

    diagnosis: Diagnosis
    doubts: Doubts
    spans: Mapping[str, tuple[float, float]]
    """Where each window starts and ends."""
    settled_before: tuple[float, ...]
    """For each side: only earlier predictions have labels that can be learnt from."""
    confidence: float

    @staticmethod
    def of(model: Model, diagnosis: Diagnosis, doubts: Doubts, end: float | None) -> "Estimates":
        own, settings = model.accumulator(Cohorts), model.conditions.settings
        spans = (
            {}
            if end is None
            else {name: (end - seconds, end + MAX_CLOCK_LEAD) for name, seconds in settings.time_windows.items()}
        )
        waits = [max(own.waits.fair_after(side), _overturned_within(model, diagnosis)) for side in range(SIDES)]
        settled = tuple((end or 0) - wait if wait else math.inf for wait in waits)
        spans[ALL] = -math.inf, math.inf
        return Estimates(diagnosis, doubts, spans, settled, settings.confidence)

    def figures(self, window: str) -> dict[str, float]:
        """Under the names of ESTIMATED."""
        return {
            f"estimated_{metric}{suffix}": value
            for metric, interval in self.findings.intervals.get(window, {}).items()
            for suffix, value in zip(_SUFFIXES, interval, strict=True)
        }

    @cached_property
    def findings(self) -> Findings:
        estimator, by_window = self.afresh()
        reasons = {name: each for name, each in by_window.items() if isinstance(each, str)}
        if estimator is None or len(reasons) == len(by_window):
            return Findings({}, reasons, {}, None)
        intervals = {name: estimator.intervals(each) for name, each in by_window.items() if isinstance(each, Estimate)}
        return Findings(intervals, reasons, estimator.records(), estimator.learnt_until)

    def afresh(self) -> tuple[Estimator | None, dict[str, Estimate | str]]:
        """Each window's estimate, or why it has none. The estimator is large, so it is not kept."""
        own, code = self.diagnosis, self.diagnosis.positive
        if code is None or own.score_key(code) != SCORE:
            return None, dict.fromkeys(self.spans, "no_scores")
        if reason := self._obstacle(code):
            return None, dict.fromkeys(self.spans, reason)
        table = Table(own.cohorts.cohorts, own.settings.score_direction != "lower")
        settled = table.last[:, None] <= np.resize(self.settled_before, GROUPS)
        of_misses, of_false_flags = own.effects.of_classes(code)
        effects = np.array(
            [of_misses, own.effects.of("precision", code), of_false_flags, max(of_misses, of_false_flags)]
        )
        estimator = Estimator(
            table,
            settled,
            not own.lacks_default_label,
            self.confidence,
            effects,
            partial(own.cohorts.recall, "checks", own.counts.labelled),
        )
        found: dict[str, Estimate | str] = {name: estimator.between(*span) for name, span in self.spans.items()}
        if table.totals[PREDICTIONS].sum() < _WHOLLY * own.total.confusion.weighted.predictions:
            found[ALL] = "counted_before"
        return estimator, found

    def _obstacle(self, code: int) -> str | None:
        own = self.diagnosis
        if own.counts.labelled >= own.predictions and min(self.settled_before) == math.inf:
            return "fully_labelled"
        # Uneven labels are what an estimate mends.
        raised = {
            each.kind for each in self.doubts.in_window(Window(ALL, own.counts), code) if each.withholds != PRECISION
        }
        if raised - {"biased_labels"} or (own.misreading.is_inverted and INVERTED in self.doubts.notices):
            return "misread"
        return None if own.cohorts.cohorts else "counted_before"


def _overturned_within(model: Model, diagnosis: Diagnosis) -> float:
    """The age up to which a default label may yet turn out to be wrong."""
    if not model.conditions.default_after:
        return 0.0
    max_age, default = seconds_in(model.conditions.settings.labels.max_age), model.default_class
    # Until some have, a model that seems to miss nothing may only be waiting for its first chargebacks.
    if default < 0 or diagnosis.counts.fp[default] < LEAST_OF_A_CLASS:
        return max_age
    return min(model.accumulator(LateLabels).settled_after, max_age)
