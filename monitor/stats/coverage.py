"""Whether joined labels are a fair sample of the predictions."""

import math

import numpy as np
from msgspec import field

from monitor.codec import StoredValue, stored_as
from monitor.stats import bounds
from monitor.stats.arrays import Codes, Floats
from monitor.stats.confusion import Outcomes
from monitor.stats.sketch import NEGATIVES, POSITIVES, PREDICTIONS, Sketch

_TOLERANCE = 0.8
_BEYOND_DOUBT = 1e-4
_LEAST_GAP = 0.05
_DELAY_HALF_LIFE = 7 * 86400

DELAY_BUCKETS = (
    60,
    300,
    900,
    3600,
    3 * 3600,
    6 * 3600,
    12 * 3600,
    *(days * 86400 for days in (1, 2, 4, 7, 14, 30, 90)),
)


def skew(seen: Outcomes) -> float:
    """Label coverage of flagged events over that of unflagged ones. 1 is fair, and also what no evidence gives."""
    flagged, unflagged = (seen.tp + seen.fp) * seen.unflagged, (seen.fn + seen.tn) * seen.flagged
    if flagged == unflagged or not (seen.flagged and seen.unflagged):
        return 1.0
    return flagged / unflagged if unflagged else math.inf


def looks_fair(seen: Outcomes) -> bool:
    return _TOLERANCE <= skew(seen) <= 1 / _TOLERANCE


def surely_skewed(seen: Outcomes) -> bool:
    """Coverage differs materially, and by more than chance would explain."""
    if looks_fair(seen):
        return False
    flagged, unflagged = seen.tp + seen.fp, seen.fn + seen.tn
    flag_rate = seen.flagged / (seen.flagged + seen.unflagged)
    if skew(seen) > 1:
        return bounds.chance_of_at_least(flagged, unflagged, flag_rate) < _BEYOND_DOUBT
    return bounds.chance_of_at_least(unflagged, flagged, 1 - flag_rate) < _BEYOND_DOUBT


def by_score(sketch: Sketch) -> Outcomes:
    """As if scores were flagged from the cut at which labelled events and predictions differ the most."""
    order = np.argsort(sketch.low, kind="stable")
    ends_a_tie = np.append(sketch.low[order[1:]] != sketch.low[order[:-1]], True)  # No cut parts equal scores.
    counts = sketch.counts[:, order].cumsum(axis=1, dtype=np.int64)[:, ends_a_tie]
    labelled, predictions = counts[POSITIVES] + counts[NEGATIVES], counts[PREDICTIONS]
    gaps = np.abs(labelled / max(labelled[-1], 1) - predictions / max(predictions[-1], 1))
    if gaps[cut := int(gaps.argmax())] < _LEAST_GAP:
        return Outcomes()
    below, predicted_below = int(labelled[cut]), int(predictions[cut])
    return Outcomes(int(labelled[-1]) - below, 0, 0, below, int(predictions[-1]) - predicted_below, predicted_below)


class Delays(StoredValue, rename=stored_as("counts time"), frozen=True):
    """How long labels took, by predicted class; older labels fade.

    Equal coverage is not enough: if misses are labelled later than hits, a window holds parts of different cohorts.
    """

    counts: Floats = field(default_factory=lambda: np.zeros((0, len(DELAY_BUCKETS) + 1)))
    time: float = 0.0

    def plus(self, predicted: Codes, delays: Floats, time: float) -> "Delays":
        counts = np.zeros((max(len(self.counts), predicted.max() + 1), len(DELAY_BUCKETS) + 1))
        counts[: len(self.counts)] = self.counts * 0.5 ** (max(time - self.time, 0) / _DELAY_HALF_LIFE)
        named = predicted >= 0
        np.add.at(counts, (predicted[named], np.searchsorted(DELAY_BUCKETS, delays[named])), 1)
        return Delays(counts, max(time, self.time))

    def differ(self, code: int) -> bool:
        """Whether labels for predictions of this class come materially sooner or later than the others."""
        own = self.counts[code : code + 1].sum(axis=0)
        others = self.counts.sum(axis=0) - own
        if min(own.sum(), others.sum()) < 1:
            return False
        gap = np.abs(np.cumsum(own / own.sum() - others / others.sum())).max()
        # The Kolmogorov-Smirnov test's tail.
        chance = 2 * math.exp(-2 * gap**2 / (1 / own.sum() + 1 / others.sum()))
        return bool(gap > 1 - _TOLERANCE and chance < _BEYOND_DOUBT)
