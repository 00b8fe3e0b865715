"""What a judge takes an error and a trial for."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from monitor.stats.arrays import Amounts, Floats, run_starts
from monitor.stats.limits import Limit
from monitor.stats.sampling import SPAN, Sampling
from monitor.stats.sequential import SequentialTest
from monitor.stats.steps import Steps
from monitor.stats.weights import weight_effect


class Scale(NamedTuple):
    unit: float
    error: float
    success: float
    """These two are mean weights."""
    heaviest_error: float


@dataclass(frozen=True)
class Weighing:
    """A judge keeps weighted trials in units of the weights' design effect, at its limit and at their time."""

    limit: Limit
    sampling: Sampling
    usual: Floats
    """The mean weights of each segment's hits and misses, for a time of which `sampling` says nothing."""
    _known: dict[tuple[int, int], Scale] = field(default_factory=dict)

    def at(self, segment: int, time: float | None = None) -> Scale:
        """By default, the latest."""
        span = max(self.sampling.spans.get(segment) or [0]) if time is None else int(time // SPAN)
        if (segment, span) not in self._known:
            own, heaviest = self.sampling.weights(segment, span)
            means = np.where(np.isnan(own), self.usual[:, segment], own).tolist()
            error, success = means if self.limit.is_max else means[::-1]
            unit = float(weight_effect(error, success, self.limit.allowed))
            self._known[segment, span] = Scale(unit, error, success, max(float(heaviest[1 - self.limit.is_max]), error))
        return self._known[segment, span]

    def units(self, steps: Steps) -> Floats:
        starts = run_starts(steps.segment, steps.time // SPAN)
        found = [
            self.at(*each).unit
            for each in zip(steps.segment[starts].tolist(), steps.time[starts].tolist(), strict=True)
        ]
        return np.repeat(np.array(found), np.diff(starts, append=len(steps)))


@dataclass(frozen=True)
class Worth:
    standing: Floats | None = None
    """In each segment, the share of errors that stands when missing labels count in the model's favour."""
    weighing: Weighing | None = None
    _tests: dict[tuple[float, ...], SequentialTest] = field(default_factory=dict)

    def of(self, steps: Steps, errors: Amounts) -> tuple[Amounts, Amounts]:
        """Their errors and trials."""
        errors = errors if self.standing is None else errors * self.standing[steps.segment]
        if self.weighing is None:
            return errors, steps.trials
        units = self.weighing.units(steps)
        return errors / units, steps.trials / units

    def unit(self, segment: int) -> float:
        return self.weighing.at(segment).unit if self.weighing else 1.0

    def test_at(self, test: SequentialTest, segment: int, time: float | None = None) -> SequentialTest:
        if self.weighing is None:
            return test
        unit, error, success, heaviest = scale = self.weighing.at(segment, time)
        if (key := (*scale, test.share, test.mature_until)) not in self._tests:
            self._tests[key] = replace(test, logged=(unit / error, unit / success), heaviest=heaviest / error)
        return self._tests[key]


AS_THEY_ARE = Worth()
