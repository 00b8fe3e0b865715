"""Each hour's flag rate, so that limits on it can be set outside its usual range."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
from msgspec import structs

from monitor import codec
from monitor.stats.arrays import groups
from monitor.stats.steps import Steps
from monitor.tracking.increment import Increment
from monitor.tracking.model import Accumulator, Model, Part
from monitor.tracking.segments import WHOLE

_HOUR = 3600
_LIVE_HOURS = 30 * 24
_SCRAP = 0.1


class HourlyRange(NamedTuple):
    lowest: float
    highest: float
    hours: int


def hourly_ranges(hours: Steps) -> dict[int, HourlyRange]:
    """By class code. An hour with under a tenth of the usual events, as the first and last may be, is left out."""
    ranges = {}
    for code, rows in groups(hours.segment):
        own = hours[rows]
        own = own.where(own.trials >= _SCRAP * np.median(own.trials))
        rates = own.hits / own.trials
        ranges[code] = HourlyRange(float(rates.min()), float(rates.max()), len(own))
    return ranges


class FlagRates(Accumulator):
    """For the positive class, and those with an objective."""

    kinds = ("hours",)

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self.hours = Steps()
        """Its segments are class codes."""

    def add(self, increment: Increment) -> None:
        model, parts = self.model, [self.hours]
        codes = {model.score_class, *(model.code_of(each.class_) for each in model.settings.objectives or [])}
        for code in (each for each in codes if each >= 0):
            steps = increment.dated.steps(WHOLE.field, "flag_rate", code).on_grid(_HOUR)
            parts.append(structs.replace(steps, segment=np.full(len(steps), code)))
        if len(hours := Steps.concatenate(parts)) > len(self.hours):
            hours = hours.on_grid(_HOUR)
            self.hours = (
                hours.where(hours.time > increment.now - _LIVE_HOURS * _HOUR) if model.conditions.live else hours
            )

    def encode(self) -> Iterator[tuple[Part, Steps]]:
        yield Part("hours"), self.hours

    def restore(self, parts: Mapping[Part, bytes]) -> list[str]:
        if data := parts.get(Part("hours")):
            self.hours = codec.decode(data, Steps)
        return []
