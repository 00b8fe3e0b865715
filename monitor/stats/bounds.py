"""Exact (Clopper-Pearson) one-sided confidence bounds on a proportion. Counts may be fractional."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betainc, betaincinv

from monitor.stats.arrays import Floats


def lower(hits: ArrayLike, misses: ArrayLike, confidence: float) -> Floats:
    """The lowest rate under which so many hits are not a surprise; NaN without trials."""
    hits, misses = np.asarray(hits, dtype=np.float64), np.asarray(misses, dtype=np.float64)
    return np.where(hits > 0, betaincinv(hits, misses + 1, 1 - confidence), np.where(misses > 0, 0.0, np.nan))


def upper(hits: ArrayLike, misses: ArrayLike, confidence: float) -> Floats:
    return 1 - lower(misses, hits, confidence)


def chance_of_at_least(hits: float, misses: float, rate: float) -> float:
    """The chance of so many hits or more at `rate`. It is below 1 - confidence exactly when `lower` is above `rate`."""
    return float(betainc(hits, misses + 1, rate)) if hits > 0 else 1.0
