"""How long errors take to be known, where they habitually come as corrections.

Chargebacks that overturn a default label are the usual case. The newest events then always look flawless.
"""

from statistics import median

import numpy as np
from msgspec import field

from monitor.codec import Stored, stored_as
from monitor.stats.arrays import Amounts, Floats

_HOUR = 3600
_LEAST_HOURS, _MOST_HOURS = 5, 24
_MATERIAL = 0.2


class Maturity(Stored, rename=stored_as("hours")):
    hours: list[tuple[float, float, float]] = field(default_factory=list)
    """The latest hours in which corrections added errors: when, how many, and the age of nearly the oldest."""

    def note(self, time: float, errors: float, ages: Floats) -> None:
        age = float(np.quantile(ages, 0.9))
        if self.hours and self.hours[-1][0] // _HOUR == time // _HOUR:
            _, earlier, oldest = self.hours.pop()
            errors, age = errors + earlier, max(age, oldest)
        self.hours = [*self.hours, (time, errors, age)][-_MOST_HOURS:]

    def seconds(self, times: Floats, errors: Amounts) -> float:
        """Given all errors, by time. It is 0 unless a fair share come late; one large correction is no habit."""
        if len(self.hours) < _LEAST_HOURS:
            return 0.0
        noted, late, ages = zip(*self.hours, strict=True)
        age = float(np.quantile(ages, 0.75))
        return age if median(late) * len(late) >= _MATERIAL * errors[times > noted[0] - age].sum() else 0.0
