"""What a rate or the scores did in each quarter of an hour, and whether the present is like the same time before.

Each earlier day is moved to the level of the last two days, so a trend or a release does not spoil its shape.
"""

from collections.abc import Sequence
from datetime import datetime, tzinfo
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from msgspec import field, structs
from scipy.special import ndtr, ndtri

from monitor.codec import StoredValue, stored_as
from monitor.stats.arrays import Floats, Ints, Mask, no_floats, no_ints, run_starts
from monitor.stats.shares import SQUARES, WEIGHT, deviations, effective_sizes, least_change, shares_of

SLOT = 900
DAY = 86400 // SLOT
_SPAN = 2 * DAY
KEPT = 21 * DAY + _SPAN
_LAGS = DAY * np.array([7, 14, 21, 1, 2, 3, 4, 5, 6])
_WEEKS = 3
_SLIPS = np.array([0, -2, -1, 1, 2])  # The usual change may come half an hour early or late.
_WINDOWS = np.array([1, 2, 3, 4, 8, 16, 32, 64])
_STRETCHES = np.vstack((np.arange(_SPAN) < _WINDOWS[:, None], np.arange(_SPAN) >= _WINDOWS[:, None])) * 1.0
"""Each window's slots, and then those before each."""
_SWING_WINDOWS = (1, 4, 16, 48)
_DEPARTS, _RECURS = 5.0, 3.5  # standard deviations


class Slots(StoredValue, rename=stored_as("numbers events sums"), frozen=True):
    numbers: Ints = field(default_factory=no_ints)
    """Ascending, and counted from the epoch."""
    events: Ints = field(default_factory=no_ints)
    """How many events had been counted by the end of each."""
    sums: Floats = field(default_factory=no_floats)

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, rows: slice | Mask) -> "Slots":
        return Slots(self.numbers[rows], self.events[rows], self.sums[rows])

    @property
    def sizes(self) -> list[float]:
        """How many events each is worth."""
        return (self.sums[:, WEIGHT] ** 2 / self.sums[:, SQUARES]).tolist() if len(self) else []

    def plus(self, new: "Slots") -> "Slots":
        if not (len(self) and len(new)):
            return self if len(self) else new
        if len(self) == len(new) == 1 and self.numbers[0] == new.numbers[0]:
            return Slots(new.numbers, new.events, self.sums + new.sums)
        return _pooled(*map(np.concatenate, zip(structs.astuple(self), structs.astuple(new), strict=True)))

    def at(self, numbers: Ints) -> Floats:
        """Their sums, with zeros for those that it lacks."""
        rows = np.minimum(self.numbers.searchsorted(numbers), len(self) - 1)
        sums = self.sums.take(rows, axis=0).astype(np.float64)
        sums[self.numbers[rows] != numbers] = 0
        return sums


class Departure(NamedTuple):
    slots: int
    """It shows in so many of the latest."""
    usual: Floats
    seen: Floats


class Precedents:
    def __init__(self, slots: Slots, faults: Sequence[tuple[float, float]], zone: tzinfo, effect: float) -> None:
        """The time from each fault's start to its end is no precedent. Runs multiply the variance by `effect`."""
        self.slots, self._zone, self._effect = slots, zone, effect
        spans = np.array(faults).reshape(-1, 2)
        self._first, self._last = np.sort(np.floor(spans[~np.isnan(spans).any(axis=1)] / SLOT).T)

    def swing(self, slot: int) -> float:
        """The size of the largest rise and fall, before this slot, that both came again a day or a week later."""
        sums = np.cumsum(self._sound.at(np.arange(-KEPT, 0) + slot + _utc_offset(slot, self._zone)), axis=0)
        largest = np.zeros(2)
        for length in _SWING_WINDOWS:
            windows = sums[length:] - sums[:-length]
            shares, noise = shares_of(windows), self._effect / np.maximum(effective_sizes(windows), 1e-9)[:, None]
            far = deviations(shares[length:], shares[:-length], noise[length:] + noise[:-length])
            steps = (shares[length:] - shares[:-length]) * (np.abs(far) >= _RECURS)
            for lag in (DAY, 7 * DAY):
                again = [np.minimum(sign * steps[lag:], sign * steps[:-lag]).max() for sign in (1, -1)]
                largest = np.maximum(largest, again)
        return float(largest.min())

    def compare(self, slot: int, since: int, least: float) -> Departure | bool:
        """How the time up to this slot departs from its precedents; or True if it does not, and False if none can tell.

        The level has been the same `since` that slot. Two of the last three weeks decide, with the last six days in
        place of a week that is missing. Six days that all agree with the present decide alone.
        """
        numbers = slot - np.arange(_SPAN)
        own = self.slots.at(numbers) * (numbers >= since)[:, None]
        if np.count_nonzero(own[:, WEIGHT]) < 2:
            return False
        local = self._local(numbers)
        faults = self._faults.at(local[0] - _LAGS)[:, 0]
        for slips in (_SLIPS[:1], _SLIPS):  # Most times are usual without a slip, which is quicker to see.
            usual, seen, variance = _paired(own, self._sound.at(local - (_LAGS[:, None] + slips)[..., None]))
            # The nearest slip counts, or none if the present lies between two.
            far, gap = (_nearest(each) for each in (deviations(seen, usual, variance * self._effect), seen - usual))
            departs = ((far >= _DEPARTS) & (gap >= least_change(np.fmin.reduce(usual, axis=1), least))).any(axis=-1)
            votes = np.where(departs, -1, 1) * ((faults == 0)[:, None] & ~np.isnan(gap[..., 0]))
            if (verdicts := _verdicts(votes)).min() >= 0:
                return bool(verdicts.any())
        window = int(np.argmin(verdicts))
        against = votes[:, window] < 0
        if np.count_nonzero(against[:_WEEKS]) > 1:
            against[_WEEKS:] = False
        before, after = (np.nanmedian(each[against, :, window], axis=(0, 1)) for each in (usual, seen))
        return Departure(int(_WINDOWS[window]), before, after)

    def _local(self, numbers: Ints) -> Ints:
        """Slots as the local clock numbers them. It holds for those with events."""
        return np.asarray(numbers + self._offsets.take(self.slots.numbers.searchsorted(numbers), mode="clip"))

    @cached_property
    def _offsets(self) -> Ints:
        return np.array([_utc_offset(each, self._zone) for each in self.slots.numbers.tolist()])

    @cached_property
    def _is_fault(self) -> Mask:
        numbers = self.slots.numbers
        return np.asarray(self._first.searchsorted(numbers, "right") > self._last.searchsorted(numbers, "left"))

    @cached_property
    def _sound(self) -> Slots:
        return self._by_local_time(self.slots.sums * ~self._is_fault[:, None])

    @cached_property
    def _faults(self) -> Slots:
        return self._by_local_time(self._is_fault[:, None].astype(np.float64))

    def _by_local_time(self, sums: Floats) -> Slots:
        return _pooled(self.slots.numbers + self._offsets, self.slots.events, sums)


def _pooled(numbers: Ints, events: Ints, sums: Floats) -> Slots:
    order = np.argsort(numbers, kind="stable")
    starts = run_starts(numbers[order])
    return Slots(
        numbers[order[starts]], np.maximum.reduceat(events[order], starts), np.add.reduceat(sums[order], starts)
    )


def _paired(own: Floats, earlier: Floats) -> tuple[Floats, Floats, Floats]:
    """By lag, slip, window and share: what is usual, what was seen, and the variance of their difference.

    Slots come newest first. Those before a window give the level. Both sides are weighted by the present's traffic.
    """
    sizes = effective_sizes(own), effective_sizes(earlier)
    weight = own[:, WEIGHT] * (earlier[..., WEIGHT] > 0)
    noise = weight**2 * (1 / np.maximum(sizes[0], 1e-9) + 1 / np.maximum(sizes[1], 1e-9))
    total = _STRETCHES @ weight[..., None]
    divisor = np.where(total > 0, total, np.nan)
    seen, seen_before = _halves(_STRETCHES @ (weight[..., None] * shares_of(own)) / divisor)
    usual, usual_before = _halves(_STRETCHES @ (weight[..., None] * shares_of(earlier)) / divisor)
    variance, base_variance = _halves(_STRETCHES @ noise[..., None] / divisor**2)
    # A share of 0 or 1 is taken as a fraction of an event away from it.
    margin = np.minimum(base_variance / 4, 0.25)
    now, then = (np.clip(each, margin, 1 - margin) for each in (seen_before, usual_before))
    moved = ndtr(ndtri(np.minimum(usual, 1)) + np.where(np.isnan(margin), 0, ndtri(now) - ndtri(then)))
    stretched = np.maximum(1, moved * (1 - moved) / np.minimum(now * (1 - now), then * (1 - then)))
    own_window, own_base = _halves(_STRETCHES @ own[:, WEIGHT, None])
    can_tell = (2 * _halves(total)[0] >= own_window) & (own_base > 0)
    return np.where(can_tell, moved, np.nan), seen, variance + np.fmax(base_variance * stretched, 0)


def _halves(by_stretch: Floats) -> tuple[Floats, Floats]:
    return by_stretch[..., : len(_WINDOWS), :], by_stretch[..., len(_WINDOWS) :, :]


@lru_cache(maxsize=2 * KEPT)
def _utc_offset(slot: int, zone: tzinfo) -> int:
    offset = datetime.fromtimestamp(max(slot, 0) * SLOT, zone).utcoffset()
    return int(offset.total_seconds()) // SLOT if offset else 0


def _nearest(by_slip: Floats) -> Floats:
    return np.asarray(np.maximum(np.maximum(np.fmin.reduce(by_slip, axis=1), -np.fmax.reduce(by_slip, axis=1)), 0))


def _verdicts(votes: Ints) -> Ints:
    """For each window, from each lag's vote: 1 for usual, -1 for not, and 0 for no telling."""
    weeks, days = votes[:_WEEKS], votes[_WEEKS:]
    yes, no = (days > 0).sum(axis=0), (days < 0).sum(axis=0)
    daily = np.where(yes >= no, 1, -1) * (np.maximum(yes, no) > 1)
    # Weekdays cannot speak against the only weekend that is known.
    is_alone = (np.count_nonzero(weeks, axis=0) == 1) & (weeks.sum(axis=0) > 0)
    weeks = np.where(weeks == 0, np.maximum(daily, np.where(is_alone, 0, -1)), weeks)
    return np.where(((weeks > 0).sum(axis=0) > 1) | (yes == len(days)), 1, -1 * ((weeks < 0).sum(axis=0) > 1))
