"""How much less evidence is worth when errors come in runs.

The design effect is the variance of a count over what independent trials would give. Dividing counts by it gives the
effective sample size. It is measured on blocks of many sizes, since interleaved hosts' runs show only in large ones.
"""

import math
from typing import NamedTuple

import numpy as np
from msgspec import field, structs

from monitor.codec import Stored, stored_as
from monitor.stats.arrays import Mask

_SMALLEST, _GROWTH, _LARGEST = 4, 3, 1_000_000
_FADE = 1 - 1 / 64
_MOST = 200.0
# A block that holds more of the rarer outcome than this shows the hour of the day, not runs.
_MOST_VARIANCE = 250
_CLEAR_OF_NOISE = 3.5
_SCALES_TOGETHER, _CLEAR_TOGETHER = 3, 2.8
_SET_ASIDE, _OUTLYING = 4, 15
_FINE_UP_TO, _FINE_BLOCKS = 324, 600


class Ratio(NamedTuple):
    """Of a variance to that of independent trials."""

    value: float
    noise: float
    """Its standard error, if they are independent."""

    @property
    def deviations(self) -> float:
        """How far it lies above 1. Its cube root is nearly normal."""
        return 3 * (math.cbrt(self.value) - 1) / self.noise


class Scale(Stored, gc=False, rename=stored_as("size hits trials last spread expected squares largest")):
    """Compares each block of at least `size` trials with the one before, so a slow change does not pass for runs."""

    size: int
    hits: float = 0.0
    trials: float = 0.0
    """These two are the open block's."""
    last: tuple[float, float] = (0.0, 0.0)
    spread: float = 0.0
    """The squared differences, standardised by the blocks' sizes. This and the rest fade."""
    expected: float = 0.0
    """What independent trials would give: p (1 - p) for each."""
    squares: float = 0.0
    largest: tuple[float, ...] = ()
    """The largest differences, kept out of `spread`: they may be an outage's start and end."""

    def close(self) -> None:
        (hits, trials), (last_hits, last_trials) = (self.hits, self.trials), self.last
        self.last, self.hits, self.trials = (hits, trials), 0.0, 0.0
        if not last_trials:
            return
        both = trials + last_trials
        rate = (hits + last_hits) / both
        expected = rate * (1 - rate) * both / (both - 1)
        difference = (hits / trials - last_hits / last_trials) ** 2 * trials * last_trials / both
        largest = [each * _FADE for each in self.largest]
        if len(largest) < _SET_ASIDE or difference > largest[0]:
            largest = sorted([*largest, difference])
            difference = largest.pop(0) if len(largest) > _SET_ASIDE else 0.0
        self.spread, self.largest = self.spread * _FADE + difference, tuple(largest)
        self.expected = self.expected * _FADE + expected
        self.squares = self.squares * _FADE**2 + expected**2

    @property
    def ratio(self) -> Ratio | None:
        """None if it cannot tell."""
        if self.squares < 1e-30 or self.size * self.squares / self.expected > _MOST_VARIANCE:
            return None
        blocks, spread = self.expected**2 / self.squares, self.spread
        if blocks <= _SET_ASIDE:
            return None
        for each in self.largest:
            if each * blocks <= _OUTLYING * max(spread, self.expected):
                spread += each
        return Ratio(spread / self.expected, math.sqrt(3 / blocks))


class Clustering(Stored, gc=False, rename=stored_as("scales trials")):
    scales: list[Scale] = field(default_factory=lambda: [Scale(_SMALLEST)])
    trials: float = 0.0

    @property
    def effect(self) -> float:
        """The largest ratio that stands clear of its own noise, or else 1."""
        clear = (each for each in self._ratios if each.deviations > _CLEAR_OF_NOISE)
        # The largest of several noisy ratios is too high, so one from few blocks counts for less.
        return min(max((ratio * 1.35 / (1 + 2 * noise) for ratio, noise in clear), default=1.0), _MOST)

    @property
    def generous_effect(self) -> float:
        """For bounds, which must also hold when the effect is measured too low. It is 1 unless errors show runs."""
        ratios = self._ratios
        if self.effect == 1 and self.deviations <= _CLEAR_TOGETHER:
            return 1.0
        # A ratio that has kept growing with the blocks has not yet shown its whole size.
        is_growing = ratios[-1].value > _GROWTH * ratios[-_SCALES_TOGETHER:][0].value
        return min(max(ratio * (1 + noise) for ratio, noise in ratios) * (1 + is_growing / 2), _MOST)

    @property
    def deviations(self) -> float:
        """How far the ratios of the largest blocks, taken together, lie above 1."""
        largest = [each.deviations for each in self._ratios[-_SCALES_TOGETHER:]]
        return sum(largest) / math.sqrt(len(largest) or 1)

    @property
    def _ratios(self) -> list[Ratio]:
        return [ratio for each in self.scales if (ratio := each.ratio)]

    def add(self, hits: float, trials: float) -> None:
        """Takes the next trials, whose order is unknown."""
        self.trials += trials
        for scale in self.scales:
            scale.hits += hits
            scale.trials += trials
            if scale.trials < scale.size:
                return
            if scale is self.scales[-1] and scale.size * _GROWTH < _LARGEST:
                self.scales.append(Scale(scale.size * _GROWTH))
            hits, trials = scale.hits, scale.trials
            scale.close()

    def interrupted(self) -> "Clustering":
        """A copy that will compare nothing from before now with what comes later."""
        scales = [structs.replace(each, hits=0.0, trials=0.0, last=(0.0, 0.0)) for each in self.scales]
        return Clustering(scales, self.trials)

    def add_in_order(self, hits: Mask) -> None:
        """A long stream does without its finest scales, which cost the most. Batching changes nothing."""
        while len(hits):
            finest = self.scales[0]
            room = finest.size * _FINE_BLOCKS - self.trials if finest.size < _FINE_UP_TO else len(hits)
            if room <= 0:
                self.scales[1].hits += finest.hits
                self.scales[1].trials += finest.trials
                del self.scales[0]
                continue
            part, hits = hits[: int(room)], hits[int(room) :]
            starts = np.append(0, np.arange(max(int(finest.size - finest.trials), 1), len(part), finest.size))
            sums, sizes = np.add.reduceat(part, starts, dtype=np.int64), np.diff(starts, append=len(part))
            for block in zip(sums.tolist(), sizes.tolist(), strict=True):
                self.add(*block)
