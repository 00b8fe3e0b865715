"""Rates and score distributions in one form: the share of the events that is a hit, or at or below each of some edges.

Their sums are a row: the weight of each share's events, the weight of all, and then the squared weights of the first
share's events and of all. Rows add up.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from monitor.stats.arrays import Codes, Floats, Ints, Mask, Selection
from monitor.stats.weights import weight_effect

SHARES, WEIGHT, FIRST_SQUARES, SQUARES = slice(-3), -3, -2, -1
_DECILES = np.linspace(0, 1, 11)
_TINY = 1e-12


@dataclass(frozen=True)
class Observed:
    """In order: whether each trial was a hit, or each score."""

    values: NDArray[Any]
    weights: Floats | None = None
    counts: Ints | None = None
    """From a summary, a value stands for so many events in no known order, which weigh `weights` in all..."""
    squares: Floats | None = None
    """...and whose squared weights add up to this."""
    versions: Codes | None = None

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: Selection | Mask) -> "Observed":
        columns = self.weights, self.counts, self.squares, self.versions
        return Observed(self.values[rows], *(None if each is None else each[rows] for each in columns))  # type: ignore[arg-type]

    @property
    def events(self) -> int:
        return len(self) if self.counts is None else int(self.counts.sum())

    def sums(self, edges: Floats, group: Ints | None = None, groups: int = 1) -> Floats:
        """A row for each group. A rate has no edges; those of scores begin and end with their extremes."""
        masks = [self.values <= edge for edge in edges[1:-1]] if len(edges) else [self.values]
        if self.weights is None and group is None:
            counts = list(map(np.count_nonzero, masks))
            return np.array([[*counts, len(self), counts[0], len(self)]], dtype=np.float64)
        group = np.zeros(len(self), dtype=np.int64) if group is None else group
        if (weights := self.weights) is None:
            sums = [*(np.bincount(group, each, groups) for each in masks), np.bincount(group, minlength=groups)]
            return np.column_stack([*sums, sums[0], sums[-1]])
        squares = weights**2 if self.squares is None else self.squares
        columns = [*(weights * each for each in masks), weights, squares * masks[0], squares]
        return np.column_stack([np.bincount(group, each, groups) for each in columns])


def deciles(scores: Floats, weights: Floats | None) -> Floats:
    return np.asarray(np.quantile(scores, _DECILES, method="inverted_cdf", weights=weights))


def shares_of(sums: Floats) -> Floats:
    return np.asarray(sums[..., SHARES] / np.maximum(sums[..., WEIGHT, None], _TINY))


def level(shares: Floats, edges: Floats) -> float:
    """The rate; or the median score, as far as the edges reach."""
    if not len(edges):
        return float(shares[0])
    below, part = divmod(float(np.interp(0.5, [0, *shares, 1], np.arange(len(edges)))), 1)
    return float((1 - part) * edges[int(below)] + part * edges[min(int(below) + 1, len(edges) - 1)])


def effective_sizes(sums: Floats) -> Floats:
    """For each row, how many unweighted events would tell as much, at the rate of all the rows together.

    An outcome that a row lacks weighs as it does in the others, or else as the heavier outcome does.
    """
    weight, squares = sums[..., WEIGHT], sums[..., SQUARES]
    if sums.shape[-1] > 4 or np.array_equal(weight, squares):
        return np.asarray(weight**2 / np.maximum(squares, _TINY))
    amounts = np.stack((sums[..., 0], weight - sums[..., 0])).reshape(2, -1)
    squared = np.stack((sums[..., FIRST_SQUARES], squares - sums[..., FIRST_SQUARES])).reshape(2, -1)
    seen = (amounts > 1e-6 * weight.ravel()) & (squared > 0)  # A difference of sums may be a rounding error.
    usual = (squared * seen).sum(axis=1) / np.maximum((amounts * seen).sum(axis=1), _TINY)
    usual = np.where(usual > 0, usual, usual.max())
    of_hits, of_misses = np.where(seen, squared / np.maximum(amounts, _TINY), usual[:, None])
    effect = weight_effect(of_hits, of_misses, float(amounts[0].sum() / weight.sum()))
    return np.asarray(weight / effect.reshape(weight.shape))


def deviations(one: Floats, other: Floats, variance: Floats | float) -> Floats:
    """How far apart two shares are, where `variance` is 1/n + 1/m. The arcsine keeps that fair for rare events."""
    angles = [np.arcsin(np.sqrt(np.clip(each, 0, 1))) for each in (one, other)]
    return np.asarray(2 * (angles[0] - angles[1]) / np.sqrt(np.maximum(variance, _TINY)))


def least_change(before: Floats, least: float) -> Floats | float:
    """For a rare event, a change by half its rate matters, however small that is. Scores have several shares."""
    return least if before.shape[-1] > 1 else np.minimum(least, np.minimum(before, 1 - before) / 2)
