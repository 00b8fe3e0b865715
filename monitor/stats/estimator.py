"""Which cohorts an estimate learns from, and how such estimates have fared.

The checks are made afresh from the cohorts. So a file gives the same as a live run, and they follow corrections.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
from scipy.special import ndtri, stdtrit

from monitor.stats.arrays import Floats, Mask, ratio
from monitor.stats.cohorts import Table, by_side, events_in, labels_in
from monitor.stats.estimates import LEAST_LABELS, METRICS, Estimate, Interval, Lack, estimate
from monitor.stats.sketch import NEGATIVES, POSITIVES, PREDICTIONS

Reason = Lack | Literal["fully_labelled", "no_predictions", "labels_not_settled"]

_FULLY = 0.99
_ENOUGH_OF_THE_RARER = 1000
_MOST_CHECKS = 24
_LEAST_OF_A_CLASS_TO_CHECK = 50
_WANTED_CHECKS = 12
_CHECKS_TO_RULE_OUT_RUNS = 4
_HALF_LIFE_IN_CHECKS = 6
_DEGREES_OF_FREEDOM = 6
_WITHOUT_LABELS = np.array([1, 0, 0, 1, 0, 0])[:, None, None]


class Record(NamedTuple):
    """Of one metric's estimates, for predictions whose labels have come since."""

    checked: int
    mean_error: float
    held: float
    """The share of intervals that held what the labels showed."""


class Check(NamedTuple):
    estimate: Estimate
    truth: Floats
    """Where only some of the stretch has labels, its own fill in the rest."""
    last: float
    knew_until: float


class Estimator:
    def __init__(
        self,
        table: Table,
        settled: Mask,
        has_default: bool,
        confidence: float,
        effects: Floats,
        recall: Callable[[Callable[[], list[Check]]], list[Check]],
    ) -> None:
        """`settled` says, by cohort and group, whose labels can be believed. `effects` are those of errors in runs.

        `recall` may give recent checks, in place of making them again.
        """
        self._table, self._settled, self._has_default = table, settled, has_default
        self._confidence, self._effects, self._recall = confidence, effects, recall
        self._teaches = settled & (labels_in(table.totals) > 0)
        self._places = np.arange(len(settled))[:, None]

    @property
    def learnt_until(self) -> float | None:
        """The time of the newest prediction that it can learn from."""
        return float(self._table.last[self._teaches.any(axis=1)].max(initial=0)) or None

    def between(self, start: float, end: float) -> Estimate | Reason:
        """For the predictions of that time. A cohort at its edge counts if its middle does."""
        table = self._table
        chosen = (((table.first + table.last) / 2 > start) & (table.first <= end))[:, None]
        predictions = by_side((table.totals[PREDICTIONS] * chosen).sum(axis=0))
        if not predictions.any():
            return "no_predictions"
        counted = chosen & self._settled if self._has_default else chosen
        if (by_side((labels_in(table.totals) * counted).sum(axis=0)) >= _FULLY * predictions).all():
            return "fully_labelled"
        wanted = table.sum(chosen & self._settled)
        wanted += table.sum(chosen & ~self._settled) * _WITHOUT_LABELS
        found = estimate(wanted, table.sum(self._latest(self._teaches) | (self._teaches & chosen)))
        is_early = (labels_in(table.totals) * ~self._settled).sum() > (labels_in(table.totals) * self._settled).sum()
        return "labels_not_settled" if is_early and found in ("too_few_labels", "one_class_labelled") else found

    def intervals(self, found: Estimate) -> dict[str, Interval]:
        """By metric."""
        return self._intervals(found, self._spread(found, len(self._checks)))

    def allowing_for_runs(self, found: Estimate) -> dict[str, Interval]:
        """As measured bounds do, and without the checks, which are costly."""
        return self._intervals(found, found.sampling * self._effects + found.learning)

    def records(self) -> dict[str, Record]:
        """By metric. Each interval is widened only by the checks whose labels had come when it was due."""
        errors, held = np.zeros((2, len(self._checks), len(METRICS)))
        for at, (found, truth, _, knew_until) in enumerate(self._checks):
            earlier = sum(each.last <= knew_until for each in self._checks[:at])
            lower, upper = found.bounds(self._spread(found, earlier), self._confidence)
            errors[at], held[at] = np.abs(found.values - truth), (lower <= truth) & (truth <= upper)
        known = ~np.isnan(errors)
        return {
            metric: Record(int(own.sum()), float(errors[own, at].mean()), float(held[own, at].mean()))
            for at, metric in enumerate(METRICS)
            if (own := known[:, at]).any()
        }

    def _intervals(self, found: Estimate, spread: Floats) -> dict[str, Interval]:
        rows = zip(METRICS, np.array([found.values, *found.bounds(spread, self._confidence)]).T.tolist(), strict=True)
        return {metric: Interval(*row) for metric, row in rows if not math.isnan(row[0])}

    def _spread(self, found: Estimate, count: int) -> Floats:
        """Given the first so many checks, the newer ones counting more.

        Between the arcsines of two rates' roots, the variance is a quarter of the spread, whatever the rates.
        """
        if not (checks := self._checks[:count]):
            return found.sampling * self._effects + found.learning
        columns = [
            (each.estimate.values, each.truth, each.estimate.sampling + each.estimate.learning) for each in checks
        ]
        values, truths, spreads = np.array(columns).swapaxes(0, 1)
        squares = 4 * (np.arcsin(np.sqrt(values)) - np.arcsin(np.sqrt(truths))) ** 2
        known = ~np.isnan(squares + spreads)
        squares, spreads = np.where(known, squares, 0), np.where(known, spreads, 0)
        # A small stretch says little, and a large one must not drown the rest.
        weights = 0.5 ** (np.arange(count)[::-1, None] / _HALF_LIFE_IN_CHECKS) * known
        weights = np.nan_to_num(ratio(weights, np.maximum(spreads, np.median(spreads, axis=0))))
        weights = np.nan_to_num(ratio(weights, weights.sum(axis=0)))
        seen, expected = (weights * squares).sum(axis=0), (weights * spreads).sum(axis=0)
        # Less its standard error, or noise alone would widen every other interval.
        excess = (seen - expected - np.sqrt(2 * ((weights * spreads) ** 2).sum(axis=0))).clip(0)
        # Student's t, since it is measured on few checks, and shifts give errors long tails.
        level = max(self._confidence, 0.75)
        excess *= (stdtrit(_DEGREES_OF_FREEDOM, level) / ndtri(level)) ** 2
        # A shift also puts errors in runs. Those that the scores foretell cost an estimate nothing.
        shown = np.where(known.sum(axis=0) >= _CHECKS_TO_RULE_OUT_RUNS, ratio(seen, expected).clip(1), np.inf)
        return np.asarray(found.sampling * np.fmin(self._effects, shown) + found.learning + excess * found.reliance**2)

    def _latest(self, usable: Mask) -> Mask:
        """For each group, its newest cohorts that hold enough of its rarer class: misses, say, or false flags."""
        counts = np.array([events_in(self._table.totals, row) * usable for row in (POSITIVES, NEGATIVES)])
        newer = counts.sum(axis=1, keepdims=True) - counts.cumsum(axis=1)
        return np.asarray(usable & (newer.min(axis=0) < _ENOUGH_OF_THE_RARER))

    @cached_property
    def _checks(self) -> list[Check]:
        return self._recall(self._check)

    def _check(self) -> list[Check]:
        """Oldest first. Each learns only from labels that were as stale for it as the newest are for the present."""
        table, checks = self._table, []
        ripe = np.flatnonzero(self._settled.all(axis=1) & self._teaches.any(axis=1) & (table.last > 0))
        if not len(ripe):
            return []
        newest = table.last[ripe[-1]]
        lag = min(table.last[-1] - newest, (newest - table.first[ripe[0]]) / 2)
        for first, last in self._stretches(ripe.tolist()):
            knew_until = table.last[last] - lag
            earlier = self._teaches & (self._places < first) & (table.last <= knew_until)[:, None]
            labelled = table.sum(self._settled & (first <= self._places) & (self._places <= last))
            bare = labelled * _WITHOUT_LABELS
            found, truth = estimate(bare, table.sum(self._latest(earlier))), estimate(labelled, labelled)
            if isinstance(found, Estimate) and isinstance(truth, Estimate):
                found = replace(found, learning=found.learning + truth.learning)
                checks.append(Check(found, truth.values, table.last[last], knew_until))
        return checks[::-1]

    def _stretches(self, cohorts: list[int]) -> Iterator[tuple[int, int]]:
        """The first and last cohort of each stretch with enough labels to check against, newest first."""
        totals = self._table.totals
        counts = np.array([events_in(totals, row).sum(axis=1) for row in (POSITIVES, NEGATIVES)]).T
        # Small stretches have errors too noisy to tell much, so they grow with the labels.
        least = np.clip(
            counts[cohorts].sum(axis=0).min() / _WANTED_CHECKS, _LEAST_OF_A_CLASS_TO_CHECK, _ENOUGH_OF_THE_RARER
        )
        stretches, last, held = 0, None, np.zeros(2)
        for cohort in reversed(cohorts):
            last, held = cohort if last is None else last, held + counts[cohort]
            if held.min() >= least and held.sum() >= LEAST_LABELS:
                yield cohort, last
                stretches, last, held = stretches + 1, None, np.zeros(2)
                if stretches == _MOST_CHECKS:
                    return
