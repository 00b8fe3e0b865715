"""One watched metric's course through the day and through the versions, which says what its shifts mean."""

import math
from collections.abc import Sequence

import numpy as np
from msgspec import field, structs

from monitor.alerting.change import SCORE_DISTRIBUTION, Change
from monitor.codec import Stored, stored_as
from monitor.stats.arrays import Floats, no_floats
from monitor.stats.cycle import DAY, KEPT, SLOT, Slots
from monitor.stats.debut import Debut
from monitor.stats.drift import Shift
from monitor.stats.events import MISSING_SEGMENT, OTHER_SEGMENT
from monitor.stats.shares import Observed, deciles, level, shares_of
from monitor.stats.stoppage import Stoppage
from monitor.tracking.increment import Sample

_SCORES_FOR_EDGES = 500
_LEAST_PAST = 200  # A version that is among a model's first trials did not begin there.
_RECENT_SLOTS = 16
_LOPSIDED = 0.4


class Course(
    Stored,
    rename=stored_as(
        "metric class_ trials debuts stoppage stoppages flagged edges first fullest recent found"
        " shifts swing measured since checked looked departed"
    ),
):
    metric: str
    class_: int | None
    trials: int = 0
    debuts: dict[str, Debut] = field(default_factory=dict)
    stoppage: Stoppage | None = None
    stoppages: list[tuple[float, float]] = field(default_factory=list)
    """From the last flag before each, until its end."""
    flagged: float = math.nan
    """The time of the last flag."""
    edges: Floats = field(default_factory=no_floats)
    """For scores: the deciles of the first ones."""
    first: Floats = field(default_factory=no_floats)
    """Those scores and their weights, while they are gathered."""
    fullest: float = 1.0
    """The largest share of them between two edges."""
    recent: Slots = field(default_factory=Slots)
    """Earlier slots are stored apart, since they seldom change."""
    found: list[Change] = field(default_factory=list)
    """Since the last review. Their class has no name yet."""
    shifts: int = 0
    swing: float = 0.0
    """The size of its cycle, as `measured` at that slot."""
    measured: int = 0
    since: int = -(2**62)
    """The first slot after its last change that was not expected."""
    checked: int = -(2**62)
    """The last slot that was compared with its precedents, and the last at which any were due."""
    looked: int = -(2**62)
    departed: bool = False
    """Its last change was found by that comparison, and its watch has found none since."""

    @property
    def _lacks_edges(self) -> bool:
        return self.metric == SCORE_DISTRIBUTION and not len(self.edges)

    def count(self, sample: Sample) -> None:
        """Adds the sample to its slots. The first scores only give the edges."""
        own, skipped = sample.observed, 0
        if self._lacks_edges:
            first = own[: _SCORES_FOR_EDGES - self.first.size // 2]
            new = np.array([first.values, np.ones(len(first)) if first.weights is None else first.weights])
            self.first, skipped = np.concatenate((self.first.reshape(2, -1), new), axis=1), len(first)
            if self.first.shape[1] < _SCORES_FOR_EDGES:
                return
            self.edges = deciles(*self.first)
            self.fullest, self.first = _fullest_bin(Observed(*self.first).sums(self.edges)), no_floats()
        self.recent = self.recent.plus(sample.slots(self.edges, skipped))

    def note(self, sample: Sample, shifts: list[Shift]) -> None:
        """Takes the shifts that its watch found in the sample, and any stoppage."""
        self.found += (self._found(sample, each) for each in shifts)
        for turn in self.stoppage.add(sample.observed) if self.stoppage else ():
            time = sample.place(turn.at)[1]
            if turn.dry:
                change = self._found(sample, Shift(turn.at, turn.rate, 0.0, turn.rate, turn.dry))
                self.found.append(structs.replace(change, is_stoppage=True))
                dry_from = turn.at - turn.dry if sample.observed.counts is None else -1
                self.stoppages.append((sample.place(dry_from)[1] if dry_from >= 0 else self.flagged, math.inf))
            else:
                self.stoppages[-1] = self.stoppages[-1][0], time
        if self.stoppage and (hits := sample.observed.values).any():
            self.flagged = sample.place(len(hits) - 1 - int(hits[::-1].argmax()))[1]
        self.trials += sample.observed.events

    def _found(self, sample: Sample, shift: Shift) -> Change:
        now = self.trials + (shift.at + 1 if sample.observed.counts is None else sample.observed.events)
        # Where it began is only an estimate, and a summary's events have no order.
        reach = 3 * shift.trials + (0 if sample.observed.counts is None else sample.observed.events)
        version = self._newest_of([name for name, each in self.debuts.items() if now - reach <= each.trial < now])
        return Change(None, self.metric, *sample.place(shift.at), *shift[1:4], version=version)

    def is_stopped(self, slot: int) -> bool:
        return any(start // SLOT <= slot and slot * SLOT <= end for start, end in self.stoppages)

    def rewind(self, slot: int) -> None:
        """For a clock that was ahead."""
        self.since, self.checked = min(self.since, slot + 1), min(self.checked, slot)

    def version_between(self, start: float, end: float) -> str | None:
        return self._newest_of([name for name, each in self.debuts.items() if start <= each.time <= end])

    def follow_versions(
        self, sample: Sample, names: Sequence[str], compares: bool, least: float, effect: float
    ) -> None:
        observed = sample.by_version
        if observed is None or observed.versions is None:
            return
        for code in np.flatnonzero(np.bincount(observed.versions + 1)[1:]).tolist():
            if (name := names[code]) not in self.debuts and name not in (OTHER_SEGMENT, MISSING_SEGMENT):
                first = int(np.argmax(observed.versions == code)) if observed.counts is None else 0
                debut = self.debuts[name] = Debut(self.trials + first, sample.place(first)[1])
                if debut.trial < _SCORES_FOR_EDGES or self._lacks_edges or not compares:
                    debut.look = 0
        for name, debut in self.debuts.items():
            if not debut.look or name not in names:
                continue
            first = max(debut.trial - self.trials, 0)
            rest, is_own = observed[first:], observed.versions[first:] == names.index(name)
            if differs := debut.add(rest, is_own, self.edges, least, effect):
                change = self.change(*sample.place(first + differs[0]), *differs[1])
                self.found.append(structs.replace(change, version=name, is_canary=True))

    def change(self, event: int, time: float, before: Floats, after: Floats) -> Change:
        size = float(np.abs(after - before).max())
        return Change(None, self.metric, event, time, level(before, self.edges), level(after, self.edges), size)

    def is_off_scale(self, slots: Slots, slot: int) -> bool:
        """The last day's scores have left the edges behind, so those no longer tell one hour from another."""
        if not (len(self.edges) and len(slots)):
            return False
        return _fullest_bin(slots.at(slot - np.arange(DAY))) > self.fullest + _LOPSIDED

    def put_away(self, past: Slots, newest: int, versions: Sequence[str]) -> Slots:
        """Returns the past, now and then with the recent slots added and the oldest dropped."""
        if len(self.recent) <= _RECENT_SLOTS:
            return past
        self.debuts = {name: each for name, each in self.debuts.items() if name in versions}
        self.stoppages = [each for each in self.stoppages if each[1] > (newest - KEPT) * SLOT]
        every = past.plus(self.recent)
        if self.is_off_scale(every, newest):
            self.edges, self.recent, self.swing = no_floats(), Slots(), 0.0
            for debut in self.debuts.values():
                debut.look = 0
            return Slots()
        self.recent = every[every.numbers == newest]
        past = every[(every.numbers > newest - KEPT) & (every.numbers < newest)]
        return structs.replace(past, sums=past.sums.astype(np.float32))

    def _newest_of(self, names: list[str]) -> str | None:
        names = [each for each in names if self.debuts[each].trial >= _LEAST_PAST]
        return max(names, key=lambda each: self.debuts[each].trial, default=None)


def _fullest_bin(sums: Floats) -> float:
    total = sums.sum(axis=0)
    return float(np.diff([0, *shares_of(total), 1]).max()) if total.any() else 0.0
