"""A stream whose incidents are ranges. These may come at any time, so the findings match them afresh."""

import math
from collections.abc import Callable, Mapping, Sequence
from itertools import compress
from typing import Any, Self

import numpy as np
from msgspec import structs

from monitor.incidents import matching
from monitor.incidents.findings import Findings, Unjudged
from monitor.incidents.kept import Estimated, Kept
from monitor.incidents.live import Stream
from monitor.incidents.outcomes import Logs, added
from monitor.incidents.ranges import Range, Ranges
from monitor.incidents.roster import UNNAMED
from monitor.incidents.tables import Points, Runs, Spans
from monitor.incidents.whereabouts import Whereabouts
from monitor.stats.arrays import Floats, Mask

_FAR_BEHIND, _TOLD_FOR = 3600, 7 * 86400


class RangedStream(Stream):
    def __init__(self, segments: Mapping[str, Sequence[str]], gap: float, ranges: Ranges, model: str) -> None:
        """`segments` has each field's names, as they are at any time."""
        super().__init__(list(segments), gap)
        self._segments, self._ranges, self._model = segments, ranges, model
        none = Spans.blank(0, segments)
        self.kept = Kept(none, none, Whereabouts(none, none))

    def add(self, points: Points, now: float, room: int) -> None:
        super().add(points, now, room)
        if cuts := self.kept.cuts():
            self._forget(*cuts)
        if (whereabouts := self.kept.whereabouts).is_full():
            self.kept = structs.replace(self.kept, whereabouts=whereabouts.trimmed(self._placed(self._open())))

    def note_range(self, new: Range, was: Range | None) -> None:
        kept = self.kept
        if kept.refuses(new, was):
            closed = kept.closed | {new.key}
            self.kept = structs.replace(kept, closed=closed, too_old=kept.too_old + 1, too_old_at=self.seen.newest)
        elif (number := self.roster.known([new.entity or UNNAMED]))[0] >= 0 and not new.is_withdrawn:
            self.note(number, np.array([min(new.end, self.seen.newest)]))

    def close_ranges(self, ranges: Sequence[Range]) -> None:
        """Counts these for good, since they are about to go."""
        last = max((each.end for each in ranges if not each.is_withdrawn), default=-math.inf)
        self._forget(until := math.nextafter(last, math.inf), until)
        self.kept = structs.replace(self.kept, closed=self.kept.closed - {each.key for each in ranges})

    def release(self, chosen: Mask) -> None:
        self.end_runs(chosen)
        (ranges, spans), kept = matching.placed(self._open(), self.roster), self.kept
        own = list(compress(ranges, np.append(chosen, False)[spans.entity]))
        self._close(own, chosen[kept.flags.entity], chosen[kept.alarms.entity])
        self.kept = structs.replace(self.kept, whereabouts=self.kept.whereabouts.without(chosen))
        super().release(chosen)

    def expire(self, arrived_before: float) -> bool:
        """A range may yet come for an idle entity, so it keeps its place until another needs it."""
        return self.end_runs(self.idle(arrived_before=arrived_before))

    def change_tables(self, change: Callable[[Any], Any]) -> None:
        super().change_tables(change)
        self._change_kept(change)

    def rewind(self, time: float) -> None:
        super().rewind(time)
        self._change_kept(lambda table: table.capped(time, "start", "end"))

    def _change_kept(self, change: Callable[[Any], Any]) -> None:
        flags, alarms, whereabouts = self.kept.flags, self.kept.alarms, self.kept.whereabouts.changed(change)
        self.kept = structs.replace(self.kept, flags=change(flags), alarms=change(alarms), whereabouts=whereabouts)

    def findings(self) -> Findings:
        trial, ranges = self._on_trial(), self._open()
        own, judged, detected, logs = trial._judge(ranges)
        false_alarms, of_alarms = trial.kept.judge_alarms(self._placed(ranges), self.logs)
        trial._log(added(logs, of_alarms))
        trial._list(judged, detected, false_alarms)
        strays = [each for each in self._ranges.strays(self._model) if each.key not in self.kept.closed]
        unended = [each for each in own if math.isinf(each.end)]
        entities = trial.followed.entities
        lagged_at = float(entities.arrived.max(where=entities.last < self.seen.newest - _FAR_BEHIND, initial=0))
        too_old = self.kept.too_old * (self.seen.newest - self.kept.too_old_at < _TOLD_FOR)
        return trial._found(Unjudged(len(own) - len(judged), too_old, strays, unended, lagged_at))

    def _follow(self, points: Points) -> None:
        self.kept = self.kept.plus(Spans.of_points(points.where(points.flagged)), Spans.blank())
        whereabouts = self.kept.whereabouts.plus(points, self.followed.entities, self._fields)
        self.kept = structs.replace(self.kept, whereabouts=whereabouts)
        super()._follow(points)

    def _count(self, incidents: Runs, alarms: Runs) -> None:
        self.kept = self.kept.plus(Spans.blank(), Spans.of_runs(alarms))

    def _on_trial(self) -> Self:
        """An alarm waits from its start, so one that goes on counts too."""
        trial = super()._on_trial()
        trial._count(trial.followed.incidents, trial.followed.alarms)
        return trial

    def _open(self) -> list[Range]:
        return [each for each in self._ranges.of(self._model) if each.key not in self.kept.closed]

    def _placed(self, ranges: Sequence[Range]) -> Spans:
        return matching.placed(ranges, self.roster)[1]

    def _judge(self, ranges: Sequence[Range]) -> tuple[list[Range], Spans, Floats, Logs]:
        """Those that have begun; those of them that were watched; and their verdicts."""
        entities, newest = self.followed.entities, self.seen.newest
        own, spans = matching.placed([each for each in ranges if each.start <= newest], self.roster)
        spans = spans.where(matching.were_watched(spans, entities, self.seen.watched) & (spans.start > self.kept.began))
        sizes = {"": 1} | {field: len(names) for field, names in self._segments.items()}
        traffic = Estimated(entities, self.logs, self.seen, self.kept.whereabouts)
        return own, spans, *self.kept.judge_ranges(spans, traffic, sizes, newest)

    def _forget(self, flags: float, alarms: float) -> None:
        """Lets go of the flags and alarms before these times, and of the ranges that ended before `alarms`."""
        kept, ranges = self.kept, self._open()
        going_on = self._placed([each for each in ranges if each.end >= alarms])
        old = (kept.alarms.end < alarms) & ~matching.touch(going_on, kept.alarms)
        self._close([each for each in ranges if each.end < alarms], kept.flags.end < flags, old)
        flags, alarms = max(flags, kept.flags_since), max(alarms, kept.alarms_since)
        self.kept = structs.replace(self.kept, flags_since=flags, alarms_since=alarms)

    def _close(self, ranges: Sequence[Range], flags: Mask, alarms: Mask) -> None:
        """Counts for good these ranges, and the chosen flags and alarms."""
        own, judged, detected, logs = self._on_trial()._judge(ranges)
        false_alarms, of_alarms = self.kept.where(flags, alarms).judge_alarms(self._placed(self._open()), self.logs)
        self._log(added(logs, of_alarms))
        self._list(judged, detected, false_alarms)
        self.kept, closed = self.kept.where(~flags, ~alarms), self.kept.closed | {each.key for each in own}
        lingering = self.kept.lingering.plus(judged)
        is_needed = ~np.isnan(matching.first_flags(self._on_trial().kept.alarms, lingering))
        self.kept = structs.replace(self.kept, closed=closed, lingering=lingering.where(is_needed))
