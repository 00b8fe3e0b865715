"""How many default labels are overturned in the end, and by when, where the newest predictions have not had the time.

Each age has a rate: the labels that came at it, over the predictions that have reached it. So it is as in survival
analysis, where the young are censored.
"""

import math
from typing import NamedTuple

import numpy as np

from monitor.stats.arrays import Floats, Ints, running_total
from monitor.stats.steps import Steps

_AGES_PER_DOUBLING = 16
_POINTS_PER_AGE = 16
_NEARLY_ALL = 0.99
_FEWEST, _MISSING = 10, 5
_MARGIN = 2.0  # Standard errors.


def age_codes(ages: Floats) -> Ints:
    return np.asarray(np.floor(_AGES_PER_DOUBLING * np.log2(np.maximum(ages, 1))), dtype=np.int64)


class Lateness(NamedTuple):
    labels: int
    """How many have come late."""
    per_event: float
    per_flag: float
    """At most so many will, for each prediction; and on flags, for each flag."""
    nearly_all_by: float
    """Seconds after a prediction."""
    is_known: bool
    """False while they still come at the greatest age that any prediction has reached."""

    @staticmethod
    def of(codes: Ints, late: Floats, arrivals: Steps, now: float, delay: float, max_age: float) -> "Lateness | None":
        """`late` has, for each age code: its labels, their weight, and the weight of those on flags.

        `arrivals` are in order of time, and their hits are flags. None if the labels are too few to be a habit.
        """
        every = np.arange(*(age_codes(np.array([delay, max_age])) + np.array([0, 1])))
        rows = np.zeros((len(every), 3))
        rows[np.isin(every, codes)] = late[np.isin(codes, every)]
        oldest = min(now - float(arrivals.time.min(initial=now)), max_age)
        if (labels := int(rows[:, 0].sum())) < _FEWEST or oldest <= delay:
            return None
        edges = np.clip(2 ** (np.append(every, every[-1] + 1) / _AGES_PER_DOUBLING), delay, oldest)
        widths, ages = np.diff(edges), np.linspace(edges[:-1], edges[1:], _POINTS_PER_AGE)
        events, flags = (
            np.interp(now - ages, arrivals.time, running_total(each)[1:]).mean(axis=0)
            for each in (arrivals.trials, arrivals.hits)
        )
        share = np.cumsum(rows[:, 1] / events)
        last = int(share.searchsorted(_NEARLY_ALL * share[-1]))
        watched = events * widths
        is_known = oldest == max_age or labels * watched[last + 1 :].sum() >= _MISSING * watched[: last + 1].sum()
        older_half = np.cumsum(watched) >= watched.sum() / 2

        def in_the_end(weights: Floats, among: Floats) -> float:
            seen = float((weights[among > 0] / among[among > 0]).sum())
            pace = weights[older_half].sum() / ((among * widths)[older_half].sum() or math.inf)
            return float(seen + pace * (max_age - oldest) * (not is_known)) * (1 + _MARGIN / math.sqrt(labels))

        rates = in_the_end(rows[:, 1], events), in_the_end(rows[:, 2], flags)
        return Lateness(labels, *rates, float(edges[last + 1]), bool(is_known))

    def on_flags(self, flags: Floats, events: Floats | None) -> Floats:
        """The most that may come for so many flags. More flags do not make more true events."""
        return self.per_flag * flags if events is None else np.minimum(self.per_flag * flags, self.per_event * events)
