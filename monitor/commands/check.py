"""`monitor check`: how a topic's newest events, labels and ranges would be read."""

import math
import time
from collections.abc import Iterator
from datetime import UTC, datetime

import click
import msgspec
import numpy as np

from monitor.commands.run import check_incidents
from monitor.config.settings import VERSION, Settings
from monitor.errors import MonitorError
from monitor.events.batch import REST_OF_BATCH, SKIPPED, UNREADABLE, Batch, Labels
from monitor.events.declared import shown
from monitor.events.decoder import Decoder
from monitor.events.faults import RegistryBusy, RegistryUnavailable
from monitor.events.ranges import Read
from monitor.events.records import Records
from monitor.incidents.ranges import Range
from monitor.sources.kafka.choice import client_for
from monitor.sources.kafka.newest import newest_records
from monitor.stats.columns import Columns
from monitor.stats.events import MISSING_SEGMENT, NONE, SCORE, SEGMENT, Events
from monitor.stats.time_window import MAX_CLOCK_LEAD
from monitor.text import excerpt, printable
from monitor.tracking.diagnosis import Diagnosis
from monitor.tracking.doubts import Doubts
from monitor.tracking.ledger import DEFAULT_MODEL
from monitor.tracking.model import Model
from monitor.wiring import engine_for

_FIELDS_SHOWN = 20
_EVENTS_SHOWN = 3
_SCHEMA_SECONDS = 15.0
_OUTSIDE = ", which is not one of `classes`: add it there, or map it with `label_map`"


def check(settings: Settings, count: int) -> int:
    """Returns the exit status: 1 if any of the records would be rejected or left out, or lose a value."""
    check_incidents(settings)
    kafka = settings.kafka
    trial = _Trial(settings)
    client_for(kafka)  # Checks its properties.
    click.echo("The settings are valid.")
    for topic in dict.fromkeys(filter(None, [*kafka.topics, kafka.labels_topic, kafka.incidents_topic])):
        records = newest_records(kafka, topic, count)
        newest = "record" if len(records) == 1 else f"{len(records)} records"
        _say("", f"The newest {newest} of {topic}:" if len(records) else f"The topic {topic} is empty.")
        for row in range(len(records)):
            _say("", records.position(row), *(f"  {line}" for line in _explained(trial, records.subset([row]))))
    _say("", *trial.conclusions())
    return int(trial.rejected + trial.unreadable + trial.unmatched > 0)


def _explained(trial: "_Trial", record: Records) -> list[str]:
    """A new schema can take a token and several requests."""
    deadline = time.monotonic() + _SCHEMA_SECONDS
    while True:
        try:
            return trial.explain(record)
        except RegistryUnavailable as error:
            if not isinstance(error, RegistryBusy) or time.monotonic() > deadline:
                raise MonitorError(str(error)) from None


def _say(*lines: str) -> None:
    click.echo("\n".join(map(printable, lines)))


class _Trial:
    """Takes records along the monitor's own path, one at a time."""

    def __init__(self, settings: Settings) -> None:
        self._settings, self._now = settings, time.time()
        joins_labels = bool(settings.kafka.labels_topic)
        engine = engine_for(settings, self._now, has_ranges=bool(settings.kafka.incidents_topic))
        self._ledger, self._ranges = engine.ledger, engine.ranges
        self._decoder = Decoder(settings, joins_labels)
        self._accepted = self._skipped = self.rejected = self.unreadable = self.unmatched = 0

    def explain(self, record: Records) -> list[str]:
        kafka, decoder = self._settings.kafka, self._decoder
        read: Batch | Labels | Read
        if self._ranges and record.origin == kafka.incidents_topic:
            read = self._ranges.read(record, self._now)
        elif record.origin != kafka.labels_topic:
            read = decoder.events(record, self._now)
        elif record.origin not in kafka.topics:
            read = decoder.labels(record, self._now)
        else:
            batch, labels = decoder.events_and_labels(record, self._now)
            read = labels if labels.ids or labels.sieve.rejections else batch
        if isinstance(read, Read):
            each = [_lines(self._range(own)) for own in read.ranges.values()]
        else:
            each = list(self._events(read) if isinstance(read, Batch) else self._labels(read))
        lines = each[0] if len(read.sieve.kept) == 1 and each else list(_batch(each))
        for fault in [*read.sieve.losses(), *read.sieve.rejections]:
            place = fault.position.removeprefix(record.position(0)).removeprefix(", ")
            where = f" ({place}{f', and {fault.count - 1:,} more' if fault.count > 1 else ''})" if place else ""
            if fault.reason == REST_OF_BATCH:
                continue
            if fault.reason == SKIPPED:
                self._skipped += 1
                return [f"skipped: {fault.detail}"]
            if fault.reason in UNREADABLE:
                self.unreadable += fault.count
                lines.append(f"unreadable {UNREADABLE[fault.reason]}{where}: {fault.detail}")
            else:
                self.rejected += fault.count
                lines.append(f"rejected as {fault.reason}{where}: {fault.detail}")
        self._accepted += len(each)
        return [*lines, *(_its_fields(record.values[0]) if read.sieve.rejections else ())]

    def conclusions(self) -> Iterator[str]:
        yield f"{self._accepted} would be accepted, and {self.rejected} rejected."
        if self.unreadable:
            yield f"{self.unreadable} would count without a score or a time that cannot be read."
        if self.unmatched:
            yield f"{self.unmatched} of the ranges would be left out, since the events name no entity."
        if self._skipped:
            yield f"{self._skipped} would be skipped."
        yield from self._decoder.advice
        for model in self._ledger.models.values():
            yield from (f"Model {model.name}: {notice}" for notice in Doubts(Diagnosis.of(model)).notices.values())

    def _labels(self, labels: Labels) -> Iterator[list[str]]:
        models = [self._settings.for_model(name) for name in self._ledger.models or [DEFAULT_MODEL]]
        for row in np.flatnonzero(labels.sieve.kept).tolist():
            label = labels.actual.at(row)
            label = label and (models[0].spelling(label) or models[0].class_of(label))
            is_outside = label and all(each.classes and not each.spelling(label) for each in models)
            words = f"{label!r}{_OUTSIDE if is_outside else ''}" if label else "none, so the record is passed over"
            yield [f"label      {words}", f"id         {labels.ids[row]!r}"]

    def _range(self, own: Range) -> Iterator[tuple[str, str]]:
        # A range's key is the spelling of its id, or else of a tuple.
        yield "id", "none, so its model, entity and start tell it from others" if own.key[0] == "(" else own.key
        if own.is_withdrawn:
            yield "start", "none, so the range with this id is withdrawn"
            return
        yield "start", _utc(own.start) + "; in the future (check `timezone`)" * (own.start > self._now + MAX_CLOCK_LEAD)
        yield "end", "none, so the range is open" if math.isinf(own.end) else _utc(own.end)
        if own.entity and not self._settings.fields.entity:
            self.unmatched += 1
            yield "entity", f"{own.entity!r}, which no event can have: set `fields.entity`"
        else:
            yield "entity", repr(own.entity) if own.entity else "none, so the range is for the whole model"
        yield "model", repr(own.model) if own.model else "none, so the range is for every model"

    def _events(self, batch: Batch) -> Iterator[list[str]]:
        """The lines for each event that is accepted. Only the first few have any."""
        rows = np.arange(len(batch.sieve.kept), dtype=np.float64)
        admitted = list(self._ledger.admit(Batch(batch.sieve, batch.columns.replaced(row=rows)), self._now))
        places = sorted(
            (int(row), model, at)
            for model, (_, events) in enumerate(admitted)
            for at, row in enumerate(events.arrays["row"])
        )
        for model, events in admitted:
            self._ledger.fold(model, events.replaced(row=None), self._now)
        for shown_before, (row, which, at) in enumerate(places):
            model, events = admitted[which]
            readings = self._readings(batch.columns[row : row + 1], model, events[at : at + 1])
            yield _lines(readings) if shown_before < _EVENTS_SHOWN else []

    def _readings(self, read: Columns, model: Model, events: Events) -> Iterator[tuple[str, str]]:
        fields, classes = self._settings.fields, model.state.classes.names

        def source(value: object, setting: str) -> str:
            where = shown(getattr(fields, setting))
            return f"none: nothing in `{where}` (`fields.{setting}`)" if value is None else f"{value!r}, from `{where}`"

        actual, predicted = (
            None if code == NONE else classes[code] for code in (events.actual[0], events.predicted[0])
        )
        score = float(events.scores_of(SCORE)[0])
        given = {name: each.at(0) for name, each in read.names.items()}
        yield "model", source(model.name, "model") if given["model"] else repr(model.name)
        if fields.entity:
            yield "entity", source(read.arrays["entity"][0] or None, "entity")
        if actual is not None or not self._ranges:
            yield "actual", source(actual, "actual")
        derived = predicted is not None and given["predicted"] is None
        yield "predicted", f"{predicted!r}, derived from the scores" if derived else source(predicted, "predicted")
        if events.class_scores:
            yield (
                "scores",
                excerpt({classes[code]: each for code, each in events.class_scores.tolist()[0].items()}, 200),
            )
        if "score" in read.arrays or not events.class_scores:
            yield "score", source(None if math.isnan(score) else score, "score")
        yield "time", self._time(float(events.time[0]), own=events.time[0] != events.record_time[0])
        if "id" in events.arrays:
            yield "id", source(events.arrays["id"][0], "id")
        if events.weight is not None:
            yield "weight", source(float(events.weight[0]), "weight")
        if fields.version:
            yield (
                "version",
                source(None if (value := given[SEGMENT + VERSION]) == MISSING_SEGMENT else value, "version"),
            )
        for name in self._settings.segments:
            missing = (value := given[SEGMENT + name]) == MISSING_SEGMENT
            yield "segment", f"none: nothing in `{name}` (`segments`)" if missing else f"{name} = {value!r}"

    def _time(self, seconds: float, own: bool) -> str:
        if math.isnan(seconds):
            return "none, so the event is in no time window"
        origin = f"from `{shown(self._settings.fields.timestamp or '')}`" if own else "the record's time"
        words = f"{_utc(seconds)}, {origin}"
        if seconds > self._now + MAX_CLOCK_LEAD:
            return f"{words}; in the future, so in no time window (check `timezone`)"
        if seconds < self._now - max(self._settings.time_windows.values(), default=math.inf):
            return f"{words}; older than every time window"
        return words


def _lines(readings: Iterator[tuple[str, str]]) -> list[str]:
    return [f"{name:<10} {words}" for name, words in readings]


def _utc(seconds: float) -> str:
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%d %H:%M:%S} UTC"


def _batch(events: list[list[str]]) -> Iterator[str]:
    for number, lines in enumerate(events[:_EVENTS_SHOWN], 1):
        yield f"event {number} of {len(events):,}"
        yield from (f"  {line}" for line in lines)


def _its_fields(value: bytes | None) -> Iterator[str]:
    try:
        names = list(msgspec.json.decode(value or b"", type=dict[str, msgspec.Raw]))
    except (msgspec.DecodeError, ValueError, RecursionError):
        return
    yield f"its fields are {', '.join(map(excerpt, names[:_FIELDS_SHOWN]))}"
