"""What the metrics of some predictions will turn out to be, from the labels of others.

The chance p of being positive is fitted to the labels, rising with the score, for flagged and unflagged events apart.
An unlabelled prediction then counts as p of a positive and 1 - p of a negative.
"""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from monitor.stats import bounds
from monitor.stats.arrays import Floats, ratio, run_starts
from monitor.stats.cohorts import FLAGGED, GROUPS, SIDES, SQUARES, UNFLAGGED, by_side, events_in, labels_in
from monitor.stats.sketch import NEGATIVES, POSITIVES, PREDICTIONS

METRICS = ("recall", "precision", "false_positive_rate", "roc_auc")
LEAST_LABELS, LEAST_OF_A_CLASS = 200, 20

Lack = Literal["too_few_labels", "one_class_labelled", "unlabelled_scores"]

_BINS = 64
_MATERIAL = 0.05
_STRAYS = 3
_BEYOND_NOISE = 1.25
_MOSTLY_LABELLED = 0.8
_NEARLY_ALL = 0.9
_SIDE = (np.arange(GROUPS) % SIDES)[:, None]
_IS_FLAGGED, _IS_UNFLAGGED, _IS_SCORED = _SIDE == FLAGGED, _SIDE == UNFLAGGED, np.arange(GROUPS)[:, None] < SIDES


class Interval(NamedTuple):
    value: float
    lower: float
    upper: float


@dataclass(frozen=True)
class Estimate:
    """Each array has a place for each of METRICS, with NaN where it is undefined.

    A spread is a variance over m (1 - m): one over the number of trials that would measure m as well.
    """

    values: Floats
    sampling: Floats
    """The spread that there would be even if all these predictions had labels."""
    learning: Floats
    """The spread that comes from not knowing p."""
    reliance: Floats
    """How far it rests on p: 1 with no labels of its own, and 0 with all that bear on it."""

    def bounds(self, spread: Floats, confidence: float) -> tuple[Floats, Floats]:
        """Clopper-Pearson's, on so many trials. One that is within an event of 0 or 1 goes there, as a count may."""
        hits, misses = ratio(self.values, spread), ratio(1 - self.values, spread)
        lower, upper = bounds.lower(hits, misses, confidence), bounds.upper(hits, misses, confidence)
        lower, upper = np.where(lower < self.sampling, 0, lower), np.where(1 - upper < self.sampling, 1, upper)
        return np.fmin(np.nan_to_num(lower), self.values), np.fmax(np.nan_to_num(upper, nan=1.0), self.values)


def estimate(wanted: Floats, known: Floats) -> Estimate | Lack:
    """Both are by row, group and cell. The labels in `wanted` count as they are, and those in `known` give p."""
    if lack := _lack_in(known):
        return lack
    wanted, known = _binned(wanted, known)
    unlabelled = (wanted[PREDICTIONS] - labels_in(wanted)).clip(0)
    known = _with_borrowed_labels(known)
    is_unknown = labels_in(known) == 0
    if _is_material(unlabelled * is_unknown, wanted, known):
        return "unlabelled_scores"
    unlabelled[is_unknown.all(axis=1)] = 0
    chance, cautious, variance, leeway = np.stack([_fit(known[:, group]) for group in range(GROUPS)], axis=1)

    def filled(p: Floats) -> tuple[Floats, Floats]:
        return wanted[POSITIVES] + unlabelled * p, wanted[NEGATIVES] + unlabelled * (1 - p)

    values, _, _ = _metrics(*filled(chance))
    # The spread is taken where no p is 0 or 1, and no outcome is missing, or it would vanish.
    weight = np.nan_to_num(ratio(wanted[PREDICTIONS + SQUARES], wanted[PREDICTIONS]))
    sides = np.tile(by_side(wanted[PREDICTIONS].sum(axis=1)), 2)[:, None]
    extra = np.nan_to_num(ratio(wanted[PREDICTIONS + SQUARES], sides)) / 2  # Half an event of each class, on each side.
    positives, negatives = (each + extra for each in filled(cautious))
    near, by_positive, by_negative = _metrics(positives, negatives)
    left = (wanted[PREDICTIONS + SQUARES] - labels_in(wanted[SQUARES:])).clip(0) * (unlabelled > 0)
    sampling = by_positive**2 * (wanted[POSITIVES + SQUARES] + left * cautious + extra * weight)
    sampling += by_negative**2 * (wanted[NEGATIVES + SQUARES] + left * (1 - cautious) + extra * weight)
    by_chance = (by_positive - by_negative) * unlabelled
    learning = (by_chance**2 * variance).sum(axis=(1, 2)) + (np.abs(by_chance) * leeway).sum(axis=(1, 2)) ** 2
    unit = near * (1 - near)
    # With nothing on one side, recall is 0 or 1 over as many trials as there are positives, and so on.
    plain = ratio(
        1, np.array([each.sum() ** 2 / max((each * weight).sum(), 1e-300) for each in (positives, negatives)])
    )
    spread = np.where(unit > 1e-12, ratio(sampling.sum(axis=(1, 2)), unit), plain[[0, 0, 1, 0]])
    sway = np.abs(by_positive - by_negative) * cautious * (1 - cautious)
    reliance = np.nan_to_num(ratio(*((sway * each).sum(axis=(1, 2)) for each in (unlabelled, wanted[PREDICTIONS]))))
    return Estimate(values.clip(0, 1), spread, np.where(unit > 1e-12, ratio(learning, unit), 0.0), reliance)


def _lack_in(known: Floats) -> Lack | None:
    sides = by_side(known.sum(axis=2))
    positives, negatives = events_in(sides, POSITIVES), events_in(sides, NEGATIVES)
    if positives.sum() + negatives.sum() < LEAST_LABELS:
        return "too_few_labels"
    # Where only misses are reported, every unflagged event would seem to be one.
    unflagged = sides[:, UNFLAGGED]
    only_misses = _NEARLY_ALL * labels_in(unflagged) < unflagged[POSITIVES] < _MOSTLY_LABELLED * unflagged[PREDICTIONS]
    if only_misses or not (positives.any() and negatives.any()):
        return "one_class_labelled"
    return "too_few_labels" if min(positives.sum(), negatives.sum()) < LEAST_OF_A_CLASS else None


def _binned(wanted: Floats, known: Floats) -> tuple[Floats, Floats]:
    """In bins that resolve each class, however rare, and the wanted predictions, wherever they have moved."""
    kinds = np.array([known[POSITIVES], known[NEGATIVES], wanted[PREDICTIONS], wanted[PREDICTIONS] * _IS_FLAGGED])
    masses = kinds[:, :SIDES].sum(axis=1)
    # A handful of predictions would each get a bin of its own, too narrow to hold a label.
    sizes = [events_in((wanted * part).sum(axis=(1, 2)), PREDICTIONS) / LEAST_LABELS for part in (1, _IS_FLAGGED)]
    mass = np.append([1, 1], sizes).clip(max=1) @ np.nan_to_num(ratio(masses, masses.sum(axis=1, keepdims=True)))
    middles = (np.cumsum(mass) - mass / 2) / max(mass.sum(), 1)
    starts = run_starts(np.minimum(middles * _BINS // 1, _BINS - 1))
    return np.add.reduceat(wanted, starts, axis=2), np.add.reduceat(known, starts, axis=2)


def _with_borrowed_labels(known: Floats) -> Floats:
    """Past the scores for which a side has labels, the other side's labels serve. So a threshold may move."""
    filled = known.copy()
    for own, other in ((UNFLAGGED, FLAGGED), (FLAGGED, UNFLAGGED)):
        total = known[:, own].sum(axis=1)
        if events_in(total, POSITIVES) + events_in(total, NEGATIVES) >= LEAST_OF_A_CLASS:
            had = np.flatnonzero(labels_in(known[:, own]))
            beyond = slice(had[-1] + 1, None) if own == UNFLAGGED else slice(had[0])
            filled[:, own, beyond] = known[:, other, beyond]
    return filled


def _is_material(unknown: Floats, wanted: Floats, known: Floats) -> bool:
    """Of all the predictions, or of the flagged ones, which may be few and still hold most positives."""
    for part in (1, _IS_FLAGGED):
        total, strays = (wanted * part).sum(axis=(1, 2)), _STRAYS * bool((labels_in(known) * part).any())
        events = max(float(events_in(total, PREDICTIONS)), 1)
        if (unknown * part).sum() > total[PREDICTIONS] * min(_MATERIAL + strays / events, 1 / 2):
            return True
    return False


def _fit(known: Floats) -> Floats:
    """For each bin of a group: p; p with one more label of each class; its variance; and its leeway, if unlabelled."""
    from scipy.optimize import isotonic_regression  # It takes 24 MB, and a fully labelled model never needs it.

    labels, bins = labels_in(known), np.arange(known.shape[1])
    if not len(held := np.flatnonzero(labels)):
        return np.zeros((4, len(bins)))
    own, labels = known[:, held], labels[held]
    fit = isotonic_regression(own[POSITIVES] / labels, weights=labels)
    blocks, sizes = np.add.reduceat(own, fit.blocks[:-1], axis=1), np.diff(fit.blocks)
    weight = labels_in(blocks[SQUARES:]) / labels_in(blocks)
    cautious = np.repeat((blocks[POSITIVES] + weight) / (labels_in(blocks) + 2 * weight), sizes)
    # The weighted rate's variance, sum(w^2 (y - p)^2) / sum(w)^2, with each class's weights as in the whole block.
    of_positives, of_negatives = (
        np.repeat((blocks[row + SQUARES] + weight**2) / (blocks[row] + weight), sizes) for row in (POSITIVES, NEGATIVES)
    )
    variance = np.zeros(len(bins))
    variance[held] = cautious * (1 - cautious) * (of_positives * (1 - cautious) + of_negatives * cautious) / labels
    # Flags that a rule adds can make p fall with the score. The bins' own rates count as far as they prove that.
    misfit = own[POSITIVES] / labels - fit.x
    chance = fit.x + misfit * max(1 - _BEYOND_NOISE * len(held) / max((misfit**2 / variance[held]).sum(), 1), 0)
    steps = np.concatenate(([0], cautious, [1]))
    leeway = np.abs(steps[held.searchsorted(bins) + 1] - steps[held.searchsorted(bins, "right")]) / 2
    return np.array([np.interp(bins, held, chance), np.interp(bins, held, cautious), variance, leeway])


def _metrics(positives: Floats, negatives: Floats) -> tuple[Floats, Floats, Floats]:
    """Their values, and how each changes with one more positive, and one more negative, in each group and bin."""
    is_predicted, shape = _IS_FLAGGED | _IS_UNFLAGGED, positives.shape
    tp, fp = (positives * _IS_FLAGGED).sum(), (negatives * _IS_FLAGGED).sum()
    sizes = np.array([(positives * is_predicted).sum(), tp + fp, (negatives * is_predicted).sum()])
    recall, precision, fpr = ratio(np.array([tp, tp, fp]), sizes)
    up, down = positives[:SIDES].sum(axis=0), negatives[:SIDES].sum(axis=0)
    beats, is_beaten = ratio(np.cumsum(down) - down / 2, down.sum()), 1 - ratio(np.cumsum(up) - up / 2, up.sum())
    auc = ratio(up @ beats, up.sum())
    by_positive, by_negative = np.zeros((2, len(METRICS), *shape))
    by_positive[0] = ratio((_IS_FLAGGED - recall) * is_predicted, sizes[0])
    by_positive[1], by_negative[1] = (ratio(_IS_FLAGGED * each, sizes[1]) for each in (1 - precision, -precision))
    by_negative[2] = ratio((_IS_FLAGGED - fpr) * is_predicted, sizes[2])
    by_positive[3] = ratio(_IS_SCORED * (beats - auc), up.sum())
    by_negative[3] = ratio(_IS_SCORED * (is_beaten - auc), down.sum())
    return np.array([recall, precision, fpr, auc]), by_positive, by_negative
