"""Whether a score speaks for the positive class, speaks against it, or is the confidence in whatever was predicted."""

import math
from typing import NamedTuple

import numpy as np

from monitor.stats.arrays import running_total
from monitor.stats.sketch import NEGATIVES, POSITIVES, PREDICTIONS, Sketch
from monitor.stats.vocabularies import STRAY_SHARE

HISTORY = 100
"""Fewer scores than this prove nothing for good."""

_ROUNDING = 1e-6
_FEWEST = 4
_SEPARATE = 10
_FOLLOWS_PREDICTIONS = 0.85
_NEAR_CHANCE, _LEANS = 0.47, 0.55
_USELESS = 0.15
_RARE = 0.05
_INVERTED, _GOOD = 0.35, 0.8


class Order(NamedTuple):
    """Of all pairs of a score from one group and a score from another, the shares that are surely above and below."""

    above: float = 0.0
    below: float = 0.0
    error: float = math.inf
    """The standard error of `area` if the groups are alike: sqrt((m + n + 1) / 12mn)."""

    @staticmethod
    def of(one: Sketch, row: int, other: Sketch, other_row: int) -> "Order":
        own, others = one.counts[row].astype(np.float64), other.counts[other_row].astype(np.float64)
        if not (pairs := float(own.sum() * others.sum())):
            return Order()
        shares = []
        for edges, other_edges in ((one.low, other.high), (-one.high, -other.low)):
            order = np.argsort(other_edges, kind="stable")
            shares.append(float((own * running_total(others[order])[other_edges[order].searchsorted(edges)]).sum()))
        return Order(shares[0] / pairs, shares[1] / pairs, math.sqrt((own.sum() + others.sum() + 1) / (12 * pairs)))

    @staticmethod
    def by_label(sketch: Sketch) -> "Order":
        return Order.of(sketch, POSITIVES, sketch, NEGATIVES)

    @property
    def area(self) -> float:
        return (1 + self.above - self.below) / 2

    def least(self, errors: float) -> float:
        return self.area - errors * self.error

    def most(self, errors: float) -> float:
        return self.area + errors * self.error


class Sides(NamedTuple):
    """The scores of the events that were predicted to be of another class, and of the positive one."""

    unflagged: Sketch
    flagged: Sketch

    @property
    def order(self) -> Order:
        return Order.of(self.flagged, PREDICTIONS, self.unflagged, PREDICTIONS)


def size_of(sketch: Sketch) -> int:
    return int(sketch.counts[PREDICTIONS].sum())


def least_confidence(classes: int) -> float:
    """The likeliest of k classes has at least 1/k."""
    return 1 / max(classes, 2)


def are_probabilities(sketch: Sketch, least: float = 0.0, but_for: float = STRAY_SHARE) -> bool:
    """Whether they lie between `least` and 1, but for a share."""
    outside = (sketch.high < least - _ROUNDING) | (sketch.low > 1 + _ROUNDING)
    return bool(sketch.counts[PREDICTIONS, outside].sum() <= but_for * size_of(sketch))


def is_inverted(scores: Sketch, sign: int) -> bool:
    """`sign` is -1 if lower scores are meant to be more positive."""
    order = Order.by_label(scores)
    lead = sign * (order.area - 0.5)
    return lead < min(_INVERTED - 0.5, -2 * order.error)


def is_upright(scores: Sketch, sign: int) -> bool:
    order = Order.by_label(scores)
    return size_of(scores) >= HISTORY and sign * (order.area - 0.5) > max(0.5 - _INVERTED, 3 * order.error)


def is_confidence(scores: Sketch, sides: Sides, classes: int) -> bool:
    """A confidence is never low, and no threshold on it gives the predictions.

    Labels tell best: among unflagged events, a missed positive has a low confidence, but a high score of its own.
    """
    sizes, order = list(map(size_of, sides)), sides.order
    if sum(sizes) < _FEWEST or not order.below or (not order.above and min(sizes) >= _SEPARATE):
        return False
    missed, caught = map(Order.by_label, sides)
    if caught.most(3) < 0.5 or _predicts_nothing(sides) or _ranks_the_rare(scores):
        return False
    # Under a threshold t, one class is predicted with at least t, and the other with at least 1 - t.
    may_be_shifted = classes == 2 and min(sizes) >= _FEWEST and sum(sizes) >= (1 - STRAY_SHARE) * size_of(scores)
    is_shifted = may_be_shifted and are_probabilities(scores) and sum(map(_lowest, sides)) >= 1
    if not (is_shifted or are_probabilities(scores, least_confidence(classes))):
        return False
    if missed.area > _LEANS and missed.least(2) > _NEAR_CHANCE:
        return False
    return order.area < _FOLLOWS_PREDICTIONS or missed.most(1) < 0.5


def is_no_confidence(scores: Sketch, sides: Sides, classes: int) -> bool:
    """Whether there is enough to show that the score is the positive class's own."""
    missed, order = Order.by_label(sides.unflagged), sides.order
    if size_of(scores) < HISTORY or is_confidence(scores, sides, classes):
        return False
    # No sides are kept of scores that are plainly no confidence, and an earlier release kept none at all.
    if not any(sides) and (is_upright(scores, 1) or not are_probabilities(scores, least_confidence(classes))):
        return True
    is_thresholded = not order.below and order.above > 0.5
    return (
        not are_probabilities(scores, least_confidence(classes), but_for=0.5)
        or (is_thresholded and size_of(sides.unflagged) >= 2 * _SEPARATE and size_of(sides.flagged) >= 2)
        or missed.least(3) > 0.5
        or _ranks_the_rare(scores)
        or (Order.by_label(scores).least(3) >= _GOOD and missed.area >= 0.5)
    )


def _ranks_the_rare(scores: Sketch) -> bool:
    """Whether rare positives have the high scores. A model is seldom surest of the class that it sees least."""
    positives, negatives = scores.counts[[POSITIVES, NEGATIVES]].sum(axis=1).tolist()
    order = Order.by_label(scores)
    return bool(positives < _RARE * negatives) and order.area >= _GOOD and order.least(2) > 0.5


def _lowest(sketch: Sketch) -> float:
    return float(sketch.quantiles(np.array([STRAY_SHARE]))[0])


def _predicts_nothing(sides: Sides) -> bool:
    """Whether the unflagged events are mostly positives, or just like the rest. No reading would mend that."""
    (fn, tn), (tp, fp) = (each.counts[[POSITIVES, NEGATIVES]].sum(axis=1).tolist() for each in sides)
    if (is_wrong := bool(fn > tn + 2 * math.sqrt(fn + tn))) or not (tp + fn and fp + tn):
        return is_wrong
    youden, error = tp / (tp + fn) - fp / (fp + tn), math.sqrt(1 / (tp + fn) + 1 / (fp + tn)) / 2
    return bool(youden + 2 * error < _USELESS)
