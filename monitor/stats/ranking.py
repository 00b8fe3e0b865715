"""How well scores put positives ahead of negatives: the areas under the ROC and PR curves, and the curves' points."""

import math
from dataclasses import dataclass
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from monitor.stats.arrays import Floats, ratio, running_total
from monitor.stats.bins import EVENT_ROWS
from monitor.stats.sketch import NEGATIVES, POSITIVES, Sketch

_ROUNDING = 1e-12


class Area(NamedTuple):
    value: float
    max_error: float
    """The exact area is certain to lie within this distance of `value`."""

    @staticmethod
    def between(least: float, estimate: float, most: float) -> "Area":
        value = min(max(estimate, least), most)
        error = max(value - least, most - value)
        return Area(float(min(max(value, 0.0), 1.0)), float(error + _ROUNDING) if error > _ROUNDING else 0.0)


UNDEFINED = Area(np.nan, np.nan)


@dataclass(frozen=True)
class Cuts:
    """Thresholds that split no bin, strictest first, each with the exact counts that it flags."""

    threshold: Floats
    """The last score that it flags."""
    beyond: Floats
    """The first that it does not; infinite if there is none."""
    tp: Floats
    fp: Floats
    positives: float
    negatives: float
    squares: Floats | None = None
    """If the events have weights: like `tp` and `fp`, in two rows, with their squares."""

    def row_at(self, threshold: float) -> int:
        """The cut that flags what this threshold does, or else the strictest."""
        sign = 1 if self.threshold[0] > self.beyond[0] else -1
        return max(int(np.sum(sign * self.threshold >= sign * threshold)) - 1, 0)

    def shortest(self, row: int) -> float:
        return shortest_threshold(float(self.threshold[row]), float(self.beyond[row]))


def shortest_threshold(last: float, beyond: float) -> float:
    """The one with the fewest digits that flags `last` and not `beyond`, so it can be copied as shown."""
    if math.isinf(beyond):
        beyond = last + math.copysign(abs(last), beyond)
    exact, rounding = Decimal(repr(last)), ROUND_FLOOR if beyond < last else ROUND_CEILING
    for digits in range(1, 17):
        rounded = float(Context(digits, rounding).plus(exact))
        if min(last, beyond) < rounded < max(last, beyond) or rounded == last:
            return rounded
    return last


class Ranking:
    """A settled sketch's labelled bins, from the most positive-looking score to the least."""

    def __init__(self, sketch: Sketch, higher_is_positive: bool) -> None:
        # Ranks ascend from the most positive-looking score, so a bin spans the ranks from `first` to `last`.
        self._sign = -1.0 if higher_is_positive else 1.0
        rows = np.flatnonzero(sketch.counts[POSITIVES] | sketch.counts[NEGATIVES])
        rows = rows[np.argsort(self._sign * sketch.middles()[rows], kind="stable")]
        low, high = self._sign * sketch.low[rows], self._sign * sketch.high[rows]
        self._first, self._last = (high, low) if higher_is_positive else (low, high)
        self._pos, self._neg = sketch.weighted[POSITIVES:, rows].astype(np.float64)
        self._events = sketch.counts[POSITIVES:, rows].astype(np.float64)
        self._squares = None if sketch.weights is None else sketch.weights[EVENT_ROWS:, rows]
        self._is_tie = self._first == self._last
        self.positives, self.negatives = float(self._pos.sum()), float(self._neg.sum())

    @property
    def has_both_classes(self) -> bool:
        return self.positives > 0 and self.negatives > 0

    @cached_property
    def _surely_ahead(self) -> tuple[Floats, Floats]:
        """For each bin, the positives and negatives certain to rank with or ahead of all that it holds."""
        return self._counts_up_to(self._last, self._first)

    @cached_property
    def _maybe_ahead(self) -> tuple[Floats, Floats]:
        """For each bin, the positives and negatives that may rank with or ahead of anything that it holds."""
        return self._counts_up_to(self._first, self._last)

    def _counts_up_to(self, ranks: Floats, limits: Floats, counts: Floats | None = None) -> tuple[Floats, Floats]:
        pos, neg = (self._pos, self._neg) if counts is None else counts
        order = np.argsort(ranks, kind="stable")
        reach = np.searchsorted(ranks[order], limits, side="right")
        return running_total(pos[order])[reach], running_total(neg[order])[reach]

    @cached_property
    def weight_effects(self) -> tuple[float, float]:
        """Among positives and among negatives: sum(w^2 d^2) / sum(w d^2), d being how far from usual an event ranks."""
        if self._squares is None:
            return 1.0, 1.0
        effects = []
        for own, squares, others in zip((self._pos, self._neg), self._squares, (self._neg, self._pos), strict=True):
            ahead = (np.cumsum(others) - others / 2) / others.sum()
            spread = (ahead - np.average(ahead, weights=own)) ** 2 + _ROUNDING
            effects.append(float(squares @ spread / (own @ spread)))
        return effects[0], effects[1]

    @cached_property
    def roc_auc(self) -> Area:
        """The chance that a positive ranks ahead of a negative; a tie counts half."""
        if not self.has_both_classes:
            return UNDEFINED

        def area(ahead: Floats, negatives: float, tied: Floats) -> float:
            """Pairs in order over all pairs. However weights round as they add up, no pairs make exactly 0."""
            wrong, right = (float((self._pos * each).sum()) for each in (ahead + tied, negatives - ahead - tied))
            return right / (right + wrong)

        def counted(ranks: Floats, limits: Floats, side: Literal["left", "right"]) -> tuple[Floats, float]:
            order = np.argsort(ranks, kind="stable")
            so_far = running_total(self._neg[order])
            return so_far[np.searchsorted(ranks[order], limits, side)], so_far[-1]

        half_ties, so_far = self._neg * self._is_tie / 2, running_total(self._neg)
        return Area.between(
            area(*counted(self._first, self._last, "right"), -half_ties),
            area(so_far[:-1], so_far[-1], self._neg / 2),
            area(*counted(self._last, self._first, "left"), half_ties),
        )

    @cached_property
    def pr_auc(self) -> Area:
        """Step-wise average precision: the mean, over positives, of the precision at that positive's score."""
        if not self.has_both_classes:
            return UNDEFINED
        rows = np.flatnonzero(self._pos)
        pos, neg, is_tie = self._pos[rows], self._neg[rows], self._is_tie[rows]
        sure_tp, sure_fp = (counts[rows] for counts in self._surely_ahead)
        maybe_tp, maybe_fp = (counts[rows] for counts in self._maybe_ahead)
        tp, fp = np.cumsum(self._pos)[rows], np.cumsum(self._neg)[rows]
        step = pos / self._events[0, rows]
        # Weights that differ within a bin may come in any order, so the least takes them as endlessly fine.
        finest = step if self._squares is None else step * _ROUNDING
        least = _precision_sum(pos, finest, sure_tp, maybe_fp, 0.0)
        least = np.where(is_tie, pos * ratio(sure_tp, sure_tp + maybe_fp), least)
        estimate = _precision_sum(pos, step, (tp - pos).clip(0), (fp - neg).clip(0), neg / (pos + step))
        estimate = np.where(is_tie, pos * (tp / (tp + fp)), estimate)
        most = pos * (maybe_tp / (maybe_tp + sure_fp))
        return Area.between(*(float(each.sum() / pos.sum()) for each in (least, estimate, most)))

    @property
    def r_precision(self) -> float:
        """The precision among the R most positive-looking events, R being the number of positives."""
        if not self.has_both_classes:
            return np.nan
        found = running_total(self._pos)
        return float(np.interp(found[-1], running_total(self._pos + self._neg), found) / found[-1])

    @cached_property
    def cuts(self) -> Cuts:
        ranks = np.unique(self._last)
        tp, fp = self._counts_up_to(self._last, ranks)
        whole, touched = (np.add(*self._counts_up_to(each, ranks, self._events)) for each in (self._last, self._first))
        exact = whole == touched
        firsts = np.append(np.sort(self._first), np.inf)
        beyond = self._sign * firsts[firsts.searchsorted(ranks[exact], side="right")]
        squares = (
            None if self._squares is None else np.array(self._counts_up_to(self._last, ranks[exact], self._squares))
        )
        # The last cut's own sums, so that rounding leaves it no miss.
        return Cuts(
            self._sign * ranks[exact] + 0.0, beyond, tp[exact], fp[exact], float(tp[-1]), float(fp[-1]), squares
        )


def _precision_sum(pos: Floats, step: Floats, tp: Floats, fp: Floats, fp_per_positive: Floats | float) -> Floats:
    """The sum over k = step, 2 step .. pos of step (tp + k) / (tp + k + fp + k * fp_per_positive).

    Its harmonic part is taken as a logarithm, which errs low when `fp_per_positive` is 0, as a lower bound must.
    """
    slope = 1 + fp_per_positive
    start = (tp + fp) / slope
    return np.asarray((pos + (tp - start) * np.log1p(pos / (start + step / 2))) / slope)
