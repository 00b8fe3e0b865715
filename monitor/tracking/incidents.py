"""Hands a model's events to what follows its incidents: a stream, or a whole file."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from msgspec import structs
from numpy.typing import NDArray

from monitor import codec
from monitor.codec import StoredValue, stored_as
from monitor.config.settings import listed, overlap, seconds_in
from monitor.incidents import live
from monitor.incidents.findings import Findings
from monitor.incidents.kept import Kept
from monitor.incidents.live import Stream
from monitor.incidents.live_ranges import RangedStream
from monitor.incidents.outcomes import Outcomes
from monitor.incidents.ranges import Range
from monitor.incidents.roster import UNNAMED, Roll
from monitor.incidents.runs import Followed
from monitor.incidents.seen import Seen
from monitor.incidents.tables import Entities, Listed, Points, Runs
from monitor.incidents.traces import Traced
from monitor.incidents.whole_file import WholeFile
from monitor.stats.arrays import Codes
from monitor.stats.events import NONE, SCORE, SEGMENT, Events
from monitor.stats.time_window import MAX_CLOCK_LEAD
from monitor.tracking.increment import Increment
from monitor.tracking.model import Accumulator, Model, Part, Retraction
from monitor.tracking.of_events import OfEvents

_ROW = "row"
"""In a file whose labels are joined, a column that leads a label back to its event."""

_MOST_HELD = 200_000  # By all models together.
_SECONDS_BETWEEN_SWEEPS, _REPLAY_SECONDS = 10, 86400


class Terms(StoredValue, rename=stored_as("entity positive has_ranges seen left_out simultaneous"), frozen=True):
    """What the stored incidents were found by, and their few plain counts."""

    entity: list[str]
    positive: str
    has_ranges: bool
    seen: Seen
    left_out: dict[str, int]
    simultaneous: int


class Incidents(Accumulator):
    kinds = ("incidents", "outcomes", "scores", "kept")

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        conditions = model.conditions
        conditions.followers += model.follows_incidents
        self._ranges = conditions.ranges
        self._segments = {name: each.names for name, each in model.state.segments.items()}
        self._gap, self._idle = map(seconds_in, (conditions.settings.incidents.gap, conditions.settings.retire_after))
        # An entity must be known for as long as a range is expected for it.
        self._kept_for = max(self._idle, seconds_in(conditions.settings.incidents.settle) * bool(self._ranges))
        self._stream = Stream(list(self._segments), self._gap)
        if self._ranges:
            self._stream = RangedStream(self._segments, self._gap, self._ranges, model.name)
            self._ranges.rosters[model.name] = self._stream.roster
        self._file: list[Points] = []
        self._labels: list[Events] = []
        self._found: Findings | None = None
        self._swept, self._rows = -math.inf, 0

    @property
    def findings(self) -> Findings | None:
        """None if the model is not judged by incident."""
        if self.model.follows_incidents and self._found is None:
            self._found = self._in_the_file() if self._file else self._stream.findings()
        return self._found

    def numbered(self, events: Events) -> Events:
        """With numbers for entities. It is for events that were just read, whose names are still in the cache."""
        stream, conditions = self._stream, self.model.conditions
        names = events.arrays["entity"].tolist() if "entity" in events.arrays else [UNNAMED]
        entity = stream.number(
            names, stream.seen.newest - self._kept_for, live.MOST_ENTITIES if conditions.live else math.inf
        )
        events = events.replaced(entity=np.broadcast_to(entity, len(events)))
        if conditions.live or not conditions.joins_labels:
            return events
        self._rows += len(events)
        return events.replaced(**{_ROW: np.arange(self._rows - len(events), self._rows, dtype=np.float64)})

    def add(self, increment: Increment) -> None:
        if not (self.model.follows_incidents and isinstance(increment, OfEvents)):
            return
        events, self._found = increment.events.where(increment.events.arriving), None
        if _ROW in events.arrays:
            self._labels.append(increment.events.where(~increment.events.arriving))
        if not len(events):
            return
        if self.model.conditions.live:
            self._rewind(increment.now)
            self._stream.add(
                self._points(self._timed(events, increment.now)),
                increment.now,
                _MOST_HELD // self.model.conditions.followers,
            )
        else:
            self._file.append(self._points(events))

    def retract(self, retraction: Retraction) -> None:
        """Live, incidents never rest on joined labels."""
        if _ROW in retraction.was.arrays:
            self._labels.append(retraction.was.replaced(actual=retraction.actual))

    def merge_segments(self, field: str, codes: Codes) -> None:
        stream, self._found = self._stream, None
        stream.change_tables(lambda table: table.recoded(field, codes))
        stream.logs = stream.logs | {field: stream.logs[field].replaced(code=codes.take(stream.logs[field].code))}

    def note_range(self, new: Range, was: Range | None) -> None:
        self._found = None
        if isinstance(self._stream, RangedStream) and new.model in (None, self.model.name):
            self._stream.note_range(new, was)

    def close_ranges(self, ranges: Sequence[Range]) -> None:
        assert isinstance(self._stream, RangedStream)
        self._stream.close_ranges(ranges)
        self._found = None

    def expire(self, now: float) -> bool:
        """Ends the runs of idle entities, and says whether there were any."""
        if self._rewind(now):
            return True
        if not self._stream.seen.events or 0 <= now - self._swept < min(_SECONDS_BETWEEN_SWEEPS, self._idle):
            return False
        self._swept = now
        if has_changed := self._stream.expire(now - self._idle):
            self._found = None
        return has_changed

    def encode(self) -> Iterator[tuple[Part, StoredValue]]:
        stream = self._stream
        if self.model.follows_incidents:
            terms = Terms(*self._terms(), stream.seen, stream.left_out, stream.simultaneous)
            tables = terms, stream.roster.roll, stream.held, *stream.followed, stream.incidents, stream.alarms
            yield from ((Part("incidents", window=name), each) for name, each in zip(_STORED, tables, strict=True))
            yield from ((Part("outcomes", field), log) for field, log in stream.logs.items())
            yield from ((Part("scores", number=number), each) for number, each in stream.traces.items())
        if isinstance(stream, RangedStream):
            yield Part("kept"), stream.kept

    def restore(self, parts: Mapping[Part, bytes]) -> list[str]:
        if isinstance(self._stream, RangedStream):  # Until its own is restored.
            self._stream.kept = structs.replace(self._stream.kept, began=self.model.state.latest)
        if not parts:
            return []
        stored = (codec.decode(parts[Part("incidents", window=name)], kind) for name, kind in _STORED.items())
        terms, roll, held, *followed, incidents, alarms = stored
        if not (self.model.follows_incidents and self._is_alike(terms)):
            return ["the incidents as they were counted"] if terms.seen.events else []
        stream = self._stream
        added = {field: terms.seen.newest for field in self._segments if Part("outcomes", field) not in parts}
        stream.seen = structs.replace(terms.seen, fields_since=terms.seen.fields_since | added)
        stream.left_out, stream.simultaneous = terms.left_out, terms.simultaneous
        stream.held, stream.followed, stream.incidents, stream.alarms = held, Followed(*followed), incidents, alarms
        stream.roster.restore(roll)
        for part, data in parts.items():
            if part.kind == "outcomes" and part.field in stream.logs:
                stream.logs[part.field] = codec.decode(data, Outcomes)
            elif part.kind == "scores":
                stream.traces = {**stream.traces, part.number: codec.decode(data, Traced)}
            elif part.kind == "kept" and isinstance(stream, RangedStream):
                stream.kept = codec.decode(data, Kept)
        stream.change_tables(lambda table: table.with_fields(self._segments))
        stream.make_room()
        return []

    def _rewind(self, now: float) -> bool:
        if was_ahead := self._stream.seen.newest > now + 2 * MAX_CLOCK_LEAD:
            self._stream.rewind(now - MAX_CLOCK_LEAD)
            self._found = None
        return was_ahead

    def _timed(self, events: Events, now: float) -> Events:
        """Where an event's own time is no use, its record's serves, unless old events are being replayed."""
        if not (is_untimed := np.isnan(events.time)).any():
            return events
        newest = np.fmax.reduce(events.time, initial=self._stream.seen.newest)
        written = np.fmin(events.record_time, now)
        is_usable = is_untimed & (math.isinf(newest) | (written < newest + _REPLAY_SECONDS))
        return events.replaced(time=np.where(is_usable, written, events.time))

    def _terms(self) -> tuple[list[str], str, bool]:
        entity = listed(self.model.conditions.settings.fields.entity or [])
        return entity, self.model.settings.positive or "1", self._ranges is not None

    def _is_alike(self, stored: Terms) -> bool:
        (entity, *others), renamed = self._terms(), self.model.state.classes.renamed
        were = [renamed.get(stored.positive, stored.positive), stored.has_ranges]
        return others == were and (entity == stored.entity or overlap(entity, stored.entity))

    def _points(self, events: Events) -> Points:
        return Points.of(
            entity=events.arrays["entity"].astype(np.int32),
            time=events.time,
            truth=self._truth(events.actual),
            flagged=events.predicted == self.model.score_class,
            score=events.scores_of(SCORE),
            **{name: each for name, each in events.arrays.items() if name == _ROW or name.startswith(SEGMENT)},
        )

    def _truth(self, actual: Codes) -> NDArray[np.int8]:
        """Beside ranges, labels mean nothing."""
        if self._ranges:
            return np.zeros(len(actual), dtype=np.int8)
        return np.where(actual == NONE, np.int8(NONE), (actual == self.model.score_class).view(np.int8))

    def _in_the_file(self) -> Findings:
        points, name = Points.concatenate(self._file), self.model.name
        self._file = [points]
        if self._labels:
            labels = Events.concatenate(self._labels)
            rows = points.arrays[_ROW].searchsorted(labels.arrays[_ROW])
            points = points.updated(rows, truth=self._truth(labels.actual))
        sign = -1 if self.model.settings.score_direction == "lower" else 1
        file = WholeFile(points, self._stream.roster, self._segments, self._gap, sign)
        return file.by_ranges(self._ranges.of(name), self._ranges.strays(name)) if self._ranges else file.by_labels()


_STORED: dict[str, Any] = {
    "terms": Terms,
    "names": Roll,
    "held": Points,
    "entities": Entities,
    "open incidents": Runs,
    "open alarms": Runs,
    "incidents": Listed,
    "false alarms": Listed,
}
