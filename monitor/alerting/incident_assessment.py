"""What a model's incidents say of one limit at one moment."""

import math
from functools import cached_property
from typing import Any

import numpy as np

from monitor.alerting.assessment import Assessment, horizon_of
from monitor.alerting.blind_spots import BlindSpots
from monitor.alerting.objectives import RateTraffic
from monitor.config.settings import seconds_in
from monitor.incidents.outcomes import Kind
from monitor.stats.arrays import Ints
from monitor.stats.limits import TRIALS_PER_DAY, Evidence
from monitor.stats.sequential import Pace, RateJudge, SequentialTest
from monitor.stats.windows import Frozen
from monitor.tracking.incident_view import IncidentView
from monitor.tracking.windows import ALL

TRIALS_PER_SECOND = TRIALS_PER_DAY / 86400

_TELLING_ERRORS = 3  # A window in which the limit allows fewer is too thin to vouch for a model.


class IncidentAssessment(Assessment):
    """Incidents are whole runs already, so their design effect is 1."""

    def __init__(self, incidents: IncidentView, *arguments: Any) -> None:
        self.incidents = incidents
        super().__init__(*arguments)
        self.checks_coverage, self.plainly_holds = False, {}
        self.has_ranges = incidents.findings.ranges is not None
        if self.code is None and (code := incidents.code) is not None:
            self.code, self.class_ = code, incidents.diagnosis.classes[code]

    @property
    def may_be_judged(self) -> bool:
        """Flagging most events hides errors, and so does an open range, but those that still show are real."""
        found = self.incidents.findings
        if self.spoiler not in (None, "always_flagging", "open_range") or not found.has_times:
            return False
        return math.isfinite(self.until) and (not self._limit.is_per_day or bool(found.seen.seconds_until(self.until)))

    @property
    def until(self) -> float:
        return self.incidents.judged_until if self._limit.is_per_day else self.incidents.findings.seen.newest

    @cached_property
    def blind_spots(self) -> BlindSpots:
        return BlindSpots(self.incidents.findings.logs[""], self.incidents.findings.seen.newest)

    @property
    def flags_most(self) -> bool:
        return bool(self.incidents.findings.seen.events and self.blind_spots.flags_most[-1])

    def effect(self, segment: int) -> float:
        return 1.0

    def obstacle(self, segment: int) -> str | None:
        judge = self.watch.panel.rates.get(segment)
        return None if self.now and self.may_be_judged and judge and judge.breach else self.spoiler

    def current(self, segment: int) -> dict[str, Frozen]:
        """None, if even the fullest meets the limit only for want of trials. Then `all` speaks."""
        every = self.rates(segment)
        windows = {name: each for name, each in super().current(segment).items() if name in every}
        fullest = max((every[name] for name in windows), key=lambda each: each.trials, default=Evidence())
        is_thin = self._limit.meets(fullest) and 0 < self._limit.allowed * fullest.trials < _TELLING_ERRORS
        return {} if self.now and is_thin else windows

    def traffic(self, test: SequentialTest, judge: RateJudge, segment: int) -> RateTraffic | None:
        """A judge's own pace rests on about a week, which may hold one incident or none."""
        found, trials = self.incidents.findings, float(self._counts[ALL][1][segment])
        if not (trials and found.has_times):
            return None
        if self._limit.is_per_day:
            wait = seconds_in(self.incidents.settings.incidents.settle) * self.has_ranges
            return RateTraffic(test, 1.0, Pace(1, TRIALS_PER_SECOND, 1), wait)
        seconds = float(found.seen.seconds_until(found.seen.newest))
        return RateTraffic(test, 1.0, Pace(seconds, trials, trials)) if seconds else None

    @property
    def gets_labels(self) -> bool:
        """Incidents are rare, so while the truth comes at all, old ones speak for the model."""
        last = self.model.state.last_event if self.has_ranges else self.model.state.last_label
        return bool(self.now and last and self.now - last < horizon_of(self.model))

    @cached_property
    def _counts(self) -> dict[str, tuple[Ints, Ints]]:
        counts = {}
        for name in (each for each in self.breakdown.windows if not each.isdecimal()):
            counted = self.incidents.counted(self.watch.field, name)
            caught, missed, false_alarms = counted.totals[[Kind.CAUGHT, Kind.MISSED, Kind.FALSE_ALARM]].astype(np.int64)
            watched = np.full(len(caught), round((counted.days or 0) * TRIALS_PER_DAY))
            counts[name] = (
                (np.minimum(false_alarms, watched), watched) if self._limit.is_per_day else (missed, caught + missed)
            )
        return counts

    def _spoiler(self) -> str | None:
        found = self.incidents.findings
        if obstacle := self.incidents.obstacle:
            return obstacle
        if self._limit.is_per_day:
            return None if found.has_times else "no_times"
        is_unmatched = self.now is None and found.ranges and found.ranges.unwatched and not len(found.incidents)
        return "unmatched_ranges" if is_unmatched else None
