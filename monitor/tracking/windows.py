"""A model's windows: for the whole, and for the segments of each field."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np

from monitor import codec
from monitor.codec import Stored, StoredValue, stored_as
from monitor.stats.arrays import Codes, Selection
from monitor.stats.count_window import FrozenNewest, Newest
from monitor.stats.events import Events
from monitor.stats.history import History
from monitor.stats.tally import EXACT, Resolution, Tally
from monitor.stats.time_window import FrozenPanes, Pane, TimeWindow
from monitor.stats.windows import Frozen, FrozenTotal
from monitor.tracking.increment import Increment
from monitor.tracking.model import Accumulator, Model, Part, Retraction
from monitor.tracking.of_events import by_segment, in_field, tally_of
from monitor.tracking.segments import WHOLE

ALL = "all"

MOST_FULL_SEGMENTS = 500
"""With more segments than this in all, each is compact: it keeps fewer panes and bins, and no count window."""

_COMPACT_PANES = 12
_NO_HISTORY = History()

# The resolutions of `all` and of a pane.
_MODEL = Resolution(bins=8192, shared=2**18, least=256), Resolution(bins=4096, shared=2**14, least=32)
_SEGMENT = Resolution(bins=2048, shared=2**13, least=32), Resolution(bins=128, shared=2**9, least=32)
_COMPACT = Resolution(bins=256, shared=2**10, least=32), Resolution(bins=64, shared=2**8, least=32)


def resolution_of(field: str) -> Resolution:
    return (_MODEL if field == WHOLE.field else _SEGMENT)[0]


class Reach(Stored, rename=stored_as("floor since run")):
    """How far back a time window goes."""

    floor: int
    since: float
    run: int


class Outline(Stored, rename=stored_as("run reaches")):
    """Since which run a field has been counted, and the reach of each time window by its seconds."""

    run: int
    reaches: dict[int, Reach]


@dataclass(frozen=True)
class FrozenBreakdown:
    values: tuple[str, ...]
    """The segments, by code."""
    windows: dict[str, Frozen]
    """In the configured order, with `all` last."""
    until: float
    """With no new event, they stay as they are until the clock reaches this."""


class Breakdown:
    """The windows of all the segments of one field. The whole model is a field with one segment."""

    def __init__(self, model: Model, field: str) -> None:
        self._model, self._field = model, field
        settings, self._run = model.conditions.settings, model.conditions.run
        self._resolution, self._pane = _MODEL if field == WHOLE.field else _SEGMENT
        self._seconds = settings.time_windows
        self.total, self._began = Tally(), min(model.state.latest, model.conditions.started)
        self._times = {each: TimeWindow(each, self._pane, since=self._began) for each in self._seconds.values()}
        self._runs = dict.fromkeys(self._times, self._run)
        self._counts: dict[int, dict[int, Newest]] = {int(name): {} for name in settings.windows if name.isdecimal()}
        """By size, and then by segment."""

    @property
    def newest_run(self) -> int:
        """In which it, or one of its windows, was added."""
        return max([self._run, *self._runs.values()])

    def add(self, increment: Increment) -> None:
        edges = {edge for each in self._times.values() for edge in each.make_room(increment.ticks, increment.end)}
        tallies = increment.tallies(self._field, edges, self._resolution)
        self.total = Tally.merge([self.total, *(tally for _, tally in tallies)], self._resolution)
        coarse = [(time, Tally.merge([tally], self._pane)) for time, tally in tallies]  # Once, for all the windows.
        for window in self._times.values():
            window.add(coarse)
        for segment, events in increment.labelled(self._field) if self._counts else ():
            for size, held in self._counts.items():
                held[segment] = held.get(segment, Newest(size)).plus(events, increment.now)

    def retract(self, retraction: Retraction) -> None:
        was, actual, run = retraction
        known = in_field(was, self._field)
        was, actual = was.where(known), actual[known]
        if run < self._run or not len(was):
            return

        def amended(tally: Tally, rows: Selection) -> Tally:
            versions = was[rows], was[rows].replaced(actual=actual[rows])
            return tally.amended(*(tally_of(each, self._field, self._model, EXACT) for each in versions))

        self.total = amended(self.total, slice(None))
        for seconds, window in self._times.items():
            if self._runs[seconds] <= run:
                window.amend(was.time, amended)
        for segment, rows in by_segment(was, self._field):
            for held in (each for each in self._counts.values() if segment in each):
                held[segment] = held[segment].amended(was[rows], actual[rows])

    def merge_segments(self, codes: Codes) -> None:
        moved = np.flatnonzero(codes != np.arange(len(codes)))

        def recoded(tally: Tally) -> Tally:
            return tally.recoded(codes) if np.isin(moved, tally.segments).any() else tally

        self.total = recoded(self.total)
        for window in self._times.values():
            window.change_all(recoded)
        for size, held in self._counts.items():
            for segment, heir in zip(moved.tolist(), codes[moved].tolist(), strict=True):
                if events := held.pop(segment, Newest(size)).events():
                    held[heir] = held.get(heir, Newest(size)).plus(events, np.inf)

    def compact(self) -> None:
        self._counts, (self._resolution, self._pane) = {}, _COMPACT
        self.total = Tally.merge([self.total], self._resolution)
        for window in self._times.values():
            window.coarsen(_COMPACT_PANES, self._pane)

    def expire(self, end: float) -> None:
        for window in self._times.values():
            window.expire(end)

    def freeze(self, end: float | None, history: History) -> FrozenBreakdown:
        """Without an `end` there are no time windows."""
        state = self._model.state
        values = (WHOLE.value,) if self._field == WHOLE.field else tuple(state.segments[self._field].names)
        shape = len(values), len(state.classes.names)
        windows: dict[str, Frozen] = {}
        for name in self._model.conditions.settings.windows:
            if name in self._seconds and end is not None:
                windows[name] = self._times[self._seconds[name]].freeze(end, state.earliest, *shape)
            elif name.isdecimal() and int(name) in self._counts:
                windows[name] = FrozenNewest(self._counts[int(name)], self._model.score_class, *shape)
        until = min((each.until for each in windows.values() if isinstance(each, FrozenPanes)), default=np.inf)
        windows[ALL] = FrozenTotal(self.total, history.timeline, self._resolution, *shape)
        return FrozenBreakdown(values, windows, until)

    def encode(self) -> Iterator[tuple[Part, StoredValue | bytes]]:
        part = partial(Part, field=self._field)
        reaches = {seconds: Reach(each.floor, each.since, self._runs[seconds]) for seconds, each in self._times.items()}
        yield part("outline"), codec.encode(Outline(self._run, reaches))
        yield part("total"), self.total
        for seconds, window in self._times.items():
            yield from ((Part("pane", self._field, "", str(seconds), pane.start), pane) for pane in window.panes)
        for size, held in self._counts.items():
            for segment, newest in held.items():
                for number, chunk in newest.chunks.items():
                    yield Part("chunk", self._field, str(segment), str(size), number), chunk

    def restore(self, parts: Mapping[Part, bytes]) -> Iterator[str]:
        outline = codec.decode(parts[Part("outline", self._field)], Outline)
        self._run, self.total = outline.run, codec.decode(parts[Part("total", self._field)], Tally)
        panes: dict[int, list[Pane]] = defaultdict(list)
        chunks: dict[int, dict[int, dict[int, Events]]] = defaultdict(lambda: defaultdict(dict))
        for part in sorted(each for each in parts if each.field == self._field):
            if part.kind == "pane":
                panes[int(part.window)].append(codec.decode(parts[part], Pane))
            elif part.kind == "chunk":
                chunks[int(part.window)][int(part.segment)][part.number] = codec.decode(parts[part], Events)

        for seconds, was in _sources(self._times, outline.reaches).items():
            window, reach = self._times[seconds], outline.reaches[was]
            window.panes, window.floor, window.since = tuple(panes.pop(was, ())), reach.floor, reach.since
            self._runs[seconds] = reach.run
            if was != seconds and window.panes:
                window.begin_at(self._began - was)
        for size, was in _sources(self._counts, chunks).items():
            self._counts[size] = {segment: Newest(size, own) for segment, own in chunks.pop(was).items()}
        yield from (f"the {seconds}s window" for seconds in panes)
        yield from (f"the window of {size} events" for size in chunks)


def _sources(wanted: Iterable[int], stored: Iterable[int]) -> dict[int, int]:
    """The stored length that each wanted one starts from: the same, or else the longest shorter one that is gone."""
    sources, gone = {}, sorted({*stored} - {*wanted})
    for length in sorted(wanted):
        if length in stored:
            sources[length] = length
        elif shorter := [each for each in gone if each < length]:
            sources[length] = shorter[-1]
            gone.remove(shorter[-1])
    return sources


class Windows(Accumulator):
    """It comes before the accumulators that read a diagnosis, which follows from its counts."""

    kinds = ("outline", "total", "pane", "chunk", "history")

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self._fields = {field: Breakdown(model, field) for field in (WHOLE.field, *sorted(model.state.segments))}
        self._history = History()
        if model.conditions.is_crowded:
            self.compact()

    @property
    def total(self) -> Tally:
        return self._fields[WHOLE.field].total

    @property
    def has_new_parts(self) -> bool:
        """Whether this run added a field or a time window."""
        return any(each.newest_run == self.model.conditions.run for each in self._fields.values())

    def add(self, increment: Increment) -> None:
        for breakdown in self._fields.values():
            breakdown.add(increment)
        self._history = increment.added_to(self._history)

    def retract(self, retraction: Retraction) -> None:
        for breakdown in self._fields.values():
            breakdown.retract(retraction)
        self._history = self._history.relabelled(retraction.was, retraction.actual, len(self.model.state.classes.names))

    def merge_segments(self, field: str, codes: Codes) -> None:
        self._fields[field].merge_segments(codes)

    def compact(self) -> None:
        for field in self.model.state.segments:
            self._fields[field].compact()

    def expire(self, end: float) -> None:
        for breakdown in self._fields.values():
            breakdown.expire(end)

    def freeze(self, end: float | None) -> dict[str, FrozenBreakdown]:
        return {
            field: breakdown.freeze(end, self._history if field == WHOLE.field else _NO_HISTORY)
            for field, breakdown in self._fields.items()
        }

    def encode(self) -> Iterator[tuple[Part, StoredValue | bytes]]:
        yield Part("history"), self._history
        for breakdown in self._fields.values():
            yield from breakdown.encode()

    def restore(self, parts: Mapping[Part, bytes]) -> Iterator[str]:
        self._history = codec.decode(parts[Part("history")], History)
        for field in (part.field for part in parts if part.kind == "outline"):
            yield from self._fields[field].restore(parts) if field in self._fields else [f"the segments by {field!r}"]
