"""Hands a model's events to what follows its incidents: a stream, or a whole file."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from msgspec import structs

from monitor import codec
from monitor.codec import StoredValue, stored_as
from monitor.config.settings import listed, overlap, seconds_in
from monitor.incidents.findings import Findings, Seen
from monitor.incidents.kept import Kept
from monitor.incidents.live import MOST_ENTITIES, Stream
from monitor.incidents.outcomes import Outcomes
from monitor.incidents.ranges import Range
from monitor.incidents.roster import UNNAMED, Roll, Roster
from monitor.incidents.runs import Followed
from monitor.incidents.tables import Entities, Listed, Points, Runs
from monitor.incidents.traces import Traced
from monitor.incidents.whole_file import WholeFile
from monitor.stats.arrays import Codes
from monitor.stats.events import NONE, SCORE, SEGMENT, Events
from monitor.tracking.increment import Increment, OfEvents
from monitor.tracking.model import Accumulator, Model, Part, Retraction

ROW = "row"
"""In a file whose labels are joined, a column that leads a label back to its event."""

_MOST_HELD = 200_000  # By all models together.
_SECONDS_BETWEEN_SWEEPS = 10


class Terms(StoredValue, rename=stored_as("entity positive has_ranges seen left_out simultaneous"), frozen=True):
    """What the stored incidents were found by, and their few plain counts."""

    entity: list[str]
    positive: str
    has_ranges: bool
    seen: Seen
    left_out: dict[str, int]
    simultaneous: int


class Incidents(Accumulator):
    kinds = ("incidents", "outcomes", "scores")

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        conditions = model.conditions
        self._ranges, self._fields = conditions.ranges, list(model.state.segments)
        self._gap, self._idle = map(seconds_in, (conditions.settings.incidents.gap, conditions.settings.retire_after))
        self._stream = Stream(self._fields, self._gap, self._ranges is not None)
        self._file: list[Points] = []
        self._labels: list[Events] = []
        self._found: Findings | None = None
        self._swept = -math.inf
        self._enrol()

    @property
    def findings(self) -> Findings | None:
        """None if the model is not judged by incident."""
        if self.model.follows_incidents and self._found is None:
            ranges, strays = self._own_ranges(), self._strays()
            if self.model.conditions.live or not self._file:
                self._found = self._stream.findings(ranges, strays, self._segments())
            else:
                self._found = (
                    self._whole_file().by_ranges(ranges, strays) if self._ranges else self._whole_file().by_labels()
                )
        return self._found

    def add(self, increment: Increment) -> None:
        if not (self.model.follows_incidents and isinstance(increment, OfEvents)):
            return
        stream, events, self._found = self._stream, increment.events.where(increment.events.arriving), None
        if not self.model.conditions.live:
            self._labels += [increment.events.where(~increment.events.arriving)] * (ROW in events.arrays)
        if not len(events):
            return
        names = events.arrays["entity"].tolist() if "entity" in events.arrays else [UNNAMED]
        if self.model.conditions.live:
            if len(stream.roster.numbers) + len(names) > MOST_ENTITIES:
                self._make_room(names)
            room = _MOST_HELD // max(len(self.model.conditions.followers), 1)
            stream.add(self._points(events, stream.number(names)), increment.now, room)
            if cuts := stream.kept.cuts():
                stream.forget(*cuts, self._own_ranges(), self._segments())
        else:
            stream.roster.admit(names)
            self._file.append(self._points(events, stream.roster.known(names)))

    def retract(self, retraction: Retraction) -> None:
        """Live, incidents never rest on joined labels."""
        if ROW in retraction.was.arrays:
            self._labels.append(retraction.was.replaced(actual=retraction.actual))

    def merge_segments(self, field: str, codes: Codes) -> None:
        stream, self._found = self._stream, None
        stream.change_tables(lambda table: table.recoded(field, codes))
        stream.logs = stream.logs | {field: stream.logs[field].replaced(code=codes.take(stream.logs[field].code))}

    def note_range(self, new: Range) -> None:
        stream, kept, self._found = self._stream, self._stream.kept, None
        if new.model not in (None, self.model.name):
            return
        if new.key in kept.closed or new.start < kept.alarms_since:
            stream.kept = structs.replace(kept, closed=kept.closed | {new.key}, too_old=kept.too_old + 1)
        elif (number := stream.roster.numbers.get(new.entity or UNNAMED)) is not None and not new.is_withdrawn:
            stream.note(np.array([number], dtype=np.int32), np.array([min(new.end, stream.seen.newest)]))

    def close_ranges(self, ranges: Sequence[Range]) -> None:
        """Counts these for good, since they are about to go."""
        stream, self._found = self._stream, None
        until = math.nextafter(max((each.end for each in ranges if not each.is_withdrawn), default=-math.inf), math.inf)
        stream.forget(until, until, self._own_ranges(), self._segments())
        stream.kept = structs.replace(stream.kept, closed=stream.kept.closed - {each.key for each in ranges})

    def expire(self, now: float) -> bool:
        """Ends the runs of idle entities. With ranges they keep their places, until others need them."""
        if not self._stream.seen.events or 0 <= now - self._swept < min(_SECONDS_BETWEEN_SWEEPS, self._idle):
            return False
        self._swept, idle = now, self._stream.idle(arrived_before=now - self._idle)
        if not idle.any() or (self._ranges and not self._stream.end_runs(idle)):
            return False
        if not self._ranges:
            self._stream.release(idle, [], self._segments())
        self._found = None
        return True

    def encode(self) -> Iterator[tuple[Part, StoredValue]]:
        stream = self._stream
        if self.model.follows_incidents:
            terms = Terms(*self._terms(), stream.seen, stream.left_out, stream.simultaneous)
            tables = (
                terms,
                stream.roster.roll,
                stream.held,
                *stream.followed,
                stream.kept,
                stream.incidents,
                stream.alarms,
            )
            yield from ((Part("incidents", window=name), each) for name, each in zip(_STORED, tables, strict=True))
            yield from ((Part("outcomes", field), log) for field, log in stream.logs.items())
            yield from ((Part("scores", number=number), each) for number, each in stream.traces.items())

    def restore(self, parts: Mapping[Part, bytes]) -> list[str]:
        if not parts:
            return []
        stored: list[Any] = [
            codec.decode(parts[Part("incidents", window=name)], kind) for name, kind in _STORED.items()
        ]
        (entity, *others), terms, stream = self._terms(), stored[0], self._stream
        positive = self.model.state.classes.renamed.get(terms.positive, terms.positive)
        is_alike = (entity == terms.entity or overlap(entity, terms.entity)) and others == [positive, terms.has_ranges]
        if not (self.model.follows_incidents and is_alike):
            return ["the incidents as they were counted"] if terms.seen.events else []
        stream.seen, stream.left_out, stream.simultaneous = terms.seen, terms.left_out, terms.simultaneous
        stream.roster, stream.held, stream.followed = Roster(stored[1].names), stored[2], Followed(*stored[3:6])
        stream.kept, stream.incidents, stream.alarms = stored[6:]
        stream.change_tables(lambda table: table.with_fields(self._fields))
        for part, data in parts.items():
            if part.kind == "outcomes" and part.field in stream.logs:
                stream.logs[part.field] = codec.decode(data, Outcomes)
        stream.traces = {
            part.number: codec.decode(data, Traced) for part, data in parts.items() if part.kind == "scores"
        }
        self._enrol()
        return []

    def _enrol(self) -> None:
        if self.model.follows_incidents:
            self.model.conditions.followers[self.model.name] = self._stream.roster.numbers

    def _terms(self) -> tuple[list[str], str, bool]:
        entity = listed(self.model.conditions.settings.fields.entity or [])
        return entity, self.model.settings.positive or "1", self._ranges is not None

    def _segments(self) -> dict[str, int]:
        return {"": 1} | {field: len(each.names) for field, each in self.model.state.segments.items()}

    def _own_ranges(self) -> list[Range]:
        return self._ranges.of(self.model.name) if self._ranges else []

    def _strays(self) -> list[Range]:
        """Those that might have been meant for this model."""
        followers = self.model.conditions.followers
        strays = self._ranges.strays(followers) if self._ranges else ()
        return [each for each in strays if each.model == self.model.name or each.model not in followers]

    def _make_room(self, names: list[str]) -> None:
        """A backlog may bring more entities than fit, long before the clock finds any idle."""
        stream = self._stream
        known = stream.roster.known(names)
        if len(stream.roster.numbers) + np.count_nonzero(known < 0) > MOST_ENTITIES:
            idle = stream.idle(dated_before=stream.seen.newest - self._idle)
            idle[known[known >= 0]] = False
            if idle.any():
                stream.release(idle, self._own_ranges(), self._segments())

    def _points(self, events: Events, entity: Codes) -> Points:
        return Points.of(
            entity=np.broadcast_to(entity, len(events)),
            time=events.time,
            truth=np.zeros(len(events), np.int8) if self._ranges else self._truth(events.actual),
            flagged=events.predicted == self.model.score_class,
            score=events.scores_of(SCORE),
            **{
                name: events.arrays[name]
                for name in (*(SEGMENT + each for each in self._fields), ROW)
                if name in events.arrays
            },
        )

    def _truth(self, actual: Codes) -> Any:
        return np.where(actual == NONE, np.int8(NONE), (actual == self.model.score_class).view(np.int8))

    def _whole_file(self) -> WholeFile:
        points = Points.concatenate(self._file)
        self._file = [points]
        if self._labels and not self._ranges:
            labels = Events.concatenate(self._labels)
            rows = points.arrays[ROW].searchsorted(labels.arrays[ROW])
            points = points.updated(rows, truth=self._truth(labels.actual))
        segments = {field: each.names for field, each in self.model.state.segments.items()}
        sign = -1 if self.model.settings.score_direction == "lower" else 1
        return WholeFile(points, self._stream.roster, segments, self._gap, sign)


_STORED: dict[str, Any] = {
    "terms": Terms,
    "names": Roll,
    "held": Points,
    "entities": Entities,
    "open incidents": Runs,
    "open alarms": Runs,
    "kept": Kept,
    "incidents": Listed,
    "false alarms": Listed,
}
