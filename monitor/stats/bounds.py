"""Exact (Clopper-Pearson) one-sided confidence bounds on a proportion. Counts may be fractional."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betainc, betaincinv

from monitor.stats.arrays import Floats

_NO_HITS = 1e-4
"""A bound at which fewer hits than this are expected is widened to 0."""


def lower(hits: ArrayLike, misses: ArrayLike, confidence: float) -> Floats:
    """The lowest rate under which so many hits are not a surprise; NaN without trials."""
    hits, misses = np.asarray(hits, dtype=np.float64), np.asarray(misses, dtype=np.float64)
    bound = np.where(hits > 0, betaincinv(hits, misses + 1, 1 - confidence), np.where(misses > 0, 0.0, np.nan))
    # Runs and weights can leave a small part of one hit. Its bound is like 1e-15, and the other side's 1 less that.
    return np.where((hits < 1) & (bound * np.maximum(hits + misses, 1) < _NO_HITS), 0.0, bound)


def upper(hits: ArrayLike, misses: ArrayLike, confidence: float) -> Floats:
    return 1 - lower(misses, hits, confidence)


def chance_of_at_least(hits: float, misses: float, rate: float) -> float:
    """The chance of so many hits or more at `rate`. At the exact lower bound, it is 1 - confidence."""
    return float(betainc(hits, misses + 1, rate)) if hits > 0 else 1.0
