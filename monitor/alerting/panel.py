"""The judges of one limit in one field, and the trials on their way to them."""

import math
from collections.abc import Iterator, Mapping
from typing import Literal, NamedTuple

import msgspec
import numpy as np

from monitor.alerting.worth import AS_THEY_ARE, Worth
from monitor.codec import Stored, stored_as
from monitor.stats.area_judge import AreaBreach, AreaJudge
from monitor.stats.arrays import Amounts, Floats, Ints, groups, run_starts
from monitor.stats.limits import Evidence
from monitor.stats.maturity import Maturity
from monitor.stats.sampling import Sampling
from monitor.stats.sequential import Breach, RateJudge, SequentialTest, Step
from monitor.stats.steps import Steps

_LOG_SLACK = 256
_MANY_STEPS = 20_000


class Alarm(Stored, rename=stored_as("since window evidence effect onset worst_rate excursion cut_at")):
    """A breach as the last review told it. That stands while a backlog is read, whatever its judge finds meanwhile."""

    since: float
    window: str
    evidence: Evidence
    effect: float
    onset: float | None
    worst_rate: float
    excursion: Evidence | None = None
    cut_at: Literal["onset", "recovery"] | None = None


class Blame(Stored, rename=stored_as("version was_former until")):
    """The version whose events began a segment's breach."""

    version: str | None
    was_former: bool
    until: float
    """When its events last came."""


class Ended(NamedTuple):
    segment: int
    breach: Breach | AreaBreach
    time: float


class Panel(
    Stored,
    rename=stored_as(
        "rates areas alarms earlier waiting log logged_since aged_rows added removed maturity "
        "held heard failed blames sampling"
    ),
):
    """Its dicts are by segment."""

    rates: dict[int, RateJudge] = msgspec.field(default_factory=dict)
    areas: dict[int, AreaJudge] = msgspec.field(default_factory=dict)
    alarms: dict[int, Alarm] = msgspec.field(default_factory=dict)
    earlier: Steps = msgspec.field(default_factory=Steps)
    """What the windows held when the objective was set. It is judged first."""
    waiting: Steps = msgspec.field(default_factory=Steps)
    log: Steps = msgspec.field(default_factory=Steps)
    """What was judged, if labels can be corrected."""
    logged_since: float = math.inf
    """Earlier pairs were never judged, so their corrections alone would be no fair sample."""
    aged_rows: int = 0
    added: Steps = msgspec.field(default_factory=Steps)
    removed: Steps = msgspec.field(default_factory=Steps)
    """These two are corrections that wait."""
    maturity: Maturity = msgspec.field(default_factory=Maturity)
    held: Steps = msgspec.field(default_factory=Steps)
    """Reviews, until enough flags have one."""
    heard: dict[int, float] = msgspec.field(default_factory=dict)
    """When a segment last had a trial or a correction."""
    failed: list[int] = msgspec.field(default_factory=list)
    """The versions that were replaced while in breach."""
    blames: dict[int, Blame] = msgspec.field(default_factory=dict)
    sampling: Sampling = msgspec.field(default_factory=Sampling)

    def begin(self, test: SequentialTest, keeps_log: bool, worth: Worth) -> None:
        """Judges what came earlier. Its breaches paged nobody, so only one that lasts is kept, as from its end."""
        earlier, self.earlier = self.earlier.pooled(self.earlier.time), Steps()
        if keeps_log:
            self.log = Steps.concatenate([self.log, earlier])
            self.logged_since = min(self.logged_since, float(earlier.time.min()))
        list(self.judge(test, earlier, worth))
        for judge in map(self.rates.__getitem__, np.unique(earlier.segment).tolist()):
            if judge.breach:
                judge.breach.started = judge.time

    def start_after(self, recovered: Mapping[int, RateJudge]) -> None:
        """Leaves out the earlier rows that began before these judges' recoveries did."""
        rows = self.earlier.pooled(self.earlier.time)
        began = np.where(np.diff(rows.segment, prepend=-1), -math.inf, np.roll(rows.time, 1))
        is_over = np.zeros(len(rows), dtype=bool)
        for segment, judge in recovered.items():
            self.rates[segment] = RateJudge(settled=judge.settled, recovered=judge.recovered)
            is_over |= (rows.segment == segment) & (began < judge.settled)
        self.earlier = rows.where(~is_over)

    def hold(self, steps: Steps) -> None:
        """A correction is a row with no trials."""
        self.held = Steps.concatenate([self.held, steps]).aged()

    def release(self, since: float) -> None:
        held, self.held = self.held.where(self.held.time >= since), Steps()
        whole = (held[rows].amended(Steps(), Steps()) for _, rows in groups(held.segment))
        self.earlier = Steps.concatenate([self.earlier, *whole])

    def mature_until(self, test: SequentialTest) -> float:
        seconds = self.maturity.seconds(self.log.time, errors_in(test, self.log)) if self.maturity.hours else 0
        return float(self.log.time.max(initial=0)) - seconds if seconds else math.inf

    def ready(self, ends: Floats, keeps_log: bool) -> Steps:
        """Takes the waiting trials of the batches that ended at these times."""
        if not len(ends):
            return Steps()
        if keeps_log and math.isinf(self.logged_since):
            self.logged_since = float(self.waiting.time.min(initial=ends[0])) - 1
        batch = ends.searchsorted(self.waiting.time)
        is_ready = batch < len(ends)
        ready = self.waiting.where(is_ready).at(ends[batch[is_ready]]).pooled(batch[is_ready])
        self.waiting = self.waiting.where(~is_ready)
        if keeps_log:
            self.log = Steps.concatenate([self.log, ready])
            if len(self.log) > 2 * self.aged_rows + _LOG_SLACK:
                self.log = self.log.aged()
                self.aged_rows = len(self.log)
        return ready

    def judge(self, test: SequentialTest, steps: Steps, worth: Worth) -> Iterator[Ended]:
        """`steps` are in order of segment and time."""
        errors, trials = worth.of(steps, errors_in(test, steps))
        is_long = len(steps) > _MANY_STEPS
        starts = _flawless_runs(steps.segment, errors, trials, test) if is_long else np.arange(len(steps))
        segments, times = steps.segment[starts], np.maximum.reduceat(steps.time, starts)
        columns = segments, times, np.add.reduceat(errors, starts), np.add.reduceat(trials, starts)
        for segment, time, wrong, tried in zip(*(each.tolist() for each in columns), strict=True):
            judge = self.rates.get(segment) or self.rates.setdefault(segment, RateJudge())
            self.heard[segment] = max(time, judge.time)
            if ended := judge.take(worth.test_at(test, segment, time), time, wrong, tried):
                yield Ended(segment, ended, judge.time)

    def correct(self, test: SequentialTest, now: float, worth: Worth) -> Iterator[Ended]:
        """Judges the corrected segments' logs again. A correction waits for as long as the trials before it do."""
        until = self.waiting.time.min(initial=math.inf)
        added, removed = (
            each.where((each.time < until) & (each.time >= self.logged_since)) for each in (self.added, self.removed)
        )
        self.added, self.removed = (each.where(each.time >= until) for each in (self.added, self.removed))
        if (found := float(errors_in(test, added).sum() - errors_in(test, removed).sum())) > 0:
            newest = float(self.log.time.max(initial=added.time.max()))
            self.maturity.note(newest, found, newest - added.time[errors_in(test, added) > 0])
        self.heard |= dict.fromkeys(added.segment.tolist(), max(self.heard.values(), default=now))
        # Where trials must mature, only this can find a recovery.
        maturing = list(self.breaches()) if math.isfinite(test.mature_until) else []
        corrected = np.unique(np.concatenate((added.segment, removed.segment, np.array(maturing, dtype=np.int64))))
        logs, parts = dict(groups(self.log.segment)), [self.log.where(~np.isin(self.log.segment, corrected))]
        for segment in corrected.tolist():
            was = self.log[logs.get(segment, slice(0))]
            was = was.pooled(was.time)
            parts.append(was.amended(*(each.where(each.segment == segment) for each in (added, removed))))
            before, after = (rows_of(test, each, worth) for each in (was, parts[-1]))
            if ended := self.rates.setdefault(segment, RateJudge()).correct(
                worth.test_at(test, segment), before, after, now
            ):
                yield Ended(segment, ended, now)
        self.log = Steps.concatenate(parts)

    def breaches(self) -> dict[int, Breach | AreaBreach]:
        judges = self.rates or self.areas
        return {segment: judge.breach for segment, judge in judges.items() if judge.breach}

    def end(self, segment: int, time: float) -> Iterator[Ended]:
        """For a segment that is retired."""
        self.alarms.pop(segment, None)
        if (judge := self.rates.get(segment) or self.areas.get(segment)) and (breach := judge.breach):
            judge.clear(None)
            if isinstance(judge, AreaJudge):
                judge.cleared, judge.held = time, {}
            if breach.started <= time:
                yield Ended(segment, breach, time)

    def put_behind(self, segment: int, heir: int) -> None:
        """A retired segment's incidents stay counted, as `heir`'s. They must not page when its past is judged again."""
        judge = self.rates.setdefault(heir, RateJudge.untempered())
        if segment in self.rates and not judge.breach:
            judge.settled = max(judge.settled, self.rates[segment].time)

    def forget(self, segments: list[int]) -> None:
        for segment in segments:
            self.rates.pop(segment, None)
            self.areas.pop(segment, None)
            self.heard.pop(segment, None)
            self.sampling.spans.pop(segment, None)
        self.failed = [each for each in self.failed if each not in segments]
        for name in ("earlier", "waiting", "log", "added", "removed", "held"):
            steps = getattr(self, name)
            setattr(self, name, steps.where(~np.isin(steps.segment, segments)))

    def rewind(self, now: float) -> None:
        """For a clock that was ahead."""
        self.waiting, self.log = (each.at(np.minimum(each.time, now)) for each in (self.waiting, self.log))
        self.heard = {segment: min(time, now) for segment, time in self.heard.items()}
        for judge in self.rates.values():
            judge.rewind(now)


def errors_in(test: SequentialTest, steps: Steps) -> Amounts:
    return steps.hits if test.limit.is_max else steps.trials - steps.hits


def _flawless_runs(segment: Ints, errors: Amounts, trials: Amounts, test: SequentialTest) -> Ints:
    """Where steps start if those without an error are pooled, about one error's allowance at a time. It saves time."""
    first, taken = run_starts(segment), np.cumsum(trials) - trials
    taken -= np.repeat(taken[first], np.diff(first, append=len(segment)))
    return run_starts(segment, np.cumsum(errors > 0), errors > 0, np.floor(taken * test.variance))


def rows_of(test: SequentialTest, steps: Steps, worth: Worth = AS_THEY_ARE) -> list[Step]:
    errors, trials = worth.of(steps, errors_in(test, steps))
    return list(zip(steps.time.tolist(), errors.tolist(), trials.tolist(), strict=True))
