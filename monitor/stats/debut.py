"""A version's start, and how it compares with the versions that serve beside it."""

import math

import numpy as np
from msgspec import field

from monitor.codec import Stored, stored_as
from monitor.stats.arrays import Floats, Mask, no_floats
from monitor.stats.shares import WEIGHT, Observed, deviations, effective_sizes, least_change, shares_of

_FIRST_LOOK, _GROWTH, _LAST_LOOK = 100, 1.25, 1_000_000
_MOST_SHARE = 0.6
_DIFFERS = 6.0  # standard deviations


class Debut(Stored, rename=stored_as("trial time look events sums")):
    trial: int
    """How many trials the model had before this version's first."""
    time: float
    look: int = _FIRST_LOOK
    """It is next compared when it has so many events; 0 for never."""
    events: int = 0
    sums: Floats = field(default_factory=no_floats)
    """A row for the other versions since it began, and one for itself."""

    def add(
        self, observed: Observed, is_own: Mask, edges: Floats, least: float, effect: float
    ) -> tuple[int, Floats] | None:
        """The index at which it is seen to differ, and then the others' shares and its own."""
        counts = np.cumsum(is_own if observed.counts is None else is_own * observed.counts) + self.events
        self.events, start = int(counts[-1]), 0
        while self.look and start < len(observed):
            # A summary's events have no order, so it is taken whole.
            end = int(counts.searchsorted(self.look)) + 1 if observed.counts is None else len(observed)
            new = observed[start:end].sums(edges, is_own[start:end].astype(np.int64), 2)
            self.sums, start = self.sums + new if len(self.sums) else new, end
            if self.events < self.look:
                break
            self.look = math.ceil(counts[end - 1] * _GROWTH)
            # Once it has most of the traffic, the model's own watches see it.
            if self.look > _LAST_LOOK or self.sums[1, WEIGHT] > _MOST_SHARE * self.sums[:, WEIGHT].sum():
                self.look = 0
                break
            others, own = shares = shares_of(self.sums)
            far = deviations(own, others, effect * float((1 / effective_sizes(self.sums)).sum()))
            if ((np.abs(far) >= _DIFFERS) & (np.abs(own - others) >= least_change(others, least))).any():
                self.look = 0
                return end - 1, shares
        return None
