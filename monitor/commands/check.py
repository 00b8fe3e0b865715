"""`monitor check`: how a topic's newest events would be read."""

import math
import time
from collections.abc import Iterator
from datetime import UTC, datetime

import click
import msgspec

from monitor.config.settings import Settings
from monitor.errors import MonitorError
from monitor.events.batch import Batch, Labels
from monitor.events.decoder import Decoder
from monitor.events.faults import RegistryUnavailable
from monitor.events.records import Records
from monitor.sources.kafka.newest import newest_records
from monitor.stats.events import MISSING_SEGMENT, NONE, SCORE, SEGMENT, Events
from monitor.stats.time_window import MAX_CLOCK_LEAD
from monitor.text import excerpt, printable
from monitor.tracking.diagnosis import Diagnosis
from monitor.tracking.doubts import Doubts
from monitor.tracking.ledger import DEFAULT_MODEL
from monitor.tracking.model import Model
from monitor.tracking.vocabulary import UNDECLARED, refusal
from monitor.wiring import engine_for

_FIELDS_SHOWN = 20


def check(settings: Settings, count: int) -> int:
    """Returns the exit status: 1 if any of the records would be rejected."""
    kafka = settings.kafka
    trial = _Trial(settings)
    click.echo("The settings are valid.")
    for topic in dict.fromkeys(filter(None, [kafka.topic, kafka.labels_topic])):
        records = newest_records(kafka, topic, count)
        _say("", f"The newest {len(records)} records of {topic}:" if len(records) else f"The topic {topic} is empty.")
        for row in range(len(records)):
            try:
                _say("", records.position(row), *(f"  {line}" for line in trial.explain(records.subset([row]))))
            except RegistryUnavailable as error:
                raise MonitorError(str(error)) from None
    _say("", *trial.conclusions())
    return int(trial.rejected > 0)


def _say(*lines: str) -> None:
    click.echo("\n".join(map(printable, lines)))


class _Trial:
    """Takes records along the monitor's own path, one at a time."""

    def __init__(self, settings: Settings) -> None:
        self._settings, self._now = settings, time.time()
        joins_labels = bool(settings.kafka.labels_topic)
        self._ledger = engine_for(settings, self._now).ledger
        self._decoder = Decoder(settings, joins_labels)
        self.accepted = self.rejected = 0

    def explain(self, record: Records) -> list[str]:
        kafka, decoder = self._settings.kafka, self._decoder
        read: Batch | Labels
        if record.origin != kafka.labels_topic:
            read = decoder.events(record, self._now)
        elif record.origin != kafka.topic:
            read = decoder.labels(record, self._now)
        else:
            batch, labels = decoder.events_and_labels(record, self._now)
            read = labels if labels.ids else batch
        lines = list(self._event(read) if isinstance(read, Batch) else self._label(read))
        if not read.sieve.rejections:
            self.accepted += 1
            return lines
        self.rejected += 1
        rejection = read.sieve.rejections[0]
        return [f"rejected as {rejection.reason}: {rejection.detail}", *_its_fields(record.values[0])]

    def conclusions(self) -> Iterator[str]:
        yield f"{self.accepted} would be accepted, and {self.rejected} rejected."
        for model in self._ledger.models.values():
            yield from (f"Model {model.name}: {notice}" for notice in Doubts(Diagnosis.of(model)).notices.values())

    def _label(self, labels: Labels) -> Iterator[str]:
        label, settings = labels.actual.at(0), self._settings
        models = [settings.for_model(name) for name in self._ledger.models or [DEFAULT_MODEL]]
        if label and all(each.classes and each.spelling(label) is None for each in models):
            labels.sieve.reject([0], *refusal(UNDECLARED, label))
        yield f"label      {label!r}" if label else "label      none, so the record is passed over"
        yield f"id         {labels.ids[0]!r}"

    def _event(self, batch: Batch) -> Iterator[str]:
        for model, events in self._ledger.admit(batch, self._now):
            self._ledger.fold(model, events, self._now)
            yield from (f"{name:<10} {words}" for name, words in self._readings(batch, model, events))

    def _readings(self, batch: Batch, model: Model, events: Events) -> Iterator[tuple[str, str]]:
        fields, classes = self._settings.fields, model.state.classes.names

        def source(value: object, setting: str) -> str:
            where = getattr(fields, setting)
            return f"none: nothing in `{where}` (`fields.{setting}`)" if value is None else f"{value!r}, from `{where}`"

        actual, predicted = (
            None if code == NONE else classes[code] for code in (events.actual[0], events.predicted[0])
        )
        score, given = (
            float(events.scores_of(SCORE)[0]),
            {name: each.at(0) for name, each in batch.columns.names.items()},
        )
        yield "model", source(model.name, "model") if given["model"] else repr(model.name)
        yield "actual", source(actual, "actual")
        derived = predicted is not None and given["predicted"] is None
        yield "predicted", f"{predicted!r}, derived from the scores" if derived else source(predicted, "predicted")
        if events.class_scores:
            yield (
                "scores",
                excerpt({classes[code]: each for code, each in events.class_scores.tolist()[0].items()}, 200),
            )
        if "score" in batch.columns.arrays or not events.class_scores:
            yield "score", source(None if math.isnan(score) else score, "score")
        yield "time", self._time(float(events.time[0]), own=events.time[0] != events.record_time[0])
        if "id" in events.arrays:
            yield "id", source(events.arrays["id"][0], "id")
        for name in self._settings.segments:
            missing = (value := given[SEGMENT + name]) == MISSING_SEGMENT
            yield "segment", f"none: nothing in `{name}` (`segments`)" if missing else f"{name} = {value!r}"

    def _time(self, seconds: float, own: bool) -> str:
        origin = f"from `{self._settings.fields.timestamp}`" if own else "the record's time"
        words = f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%d %H:%M:%S} UTC, {origin}"
        if seconds > self._now + MAX_CLOCK_LEAD:
            return f"{words}; in the future, so in no time window (check `timezone`)"
        if seconds < self._now - max(self._settings.time_windows.values(), default=math.inf):
            return f"{words}; older than every time window"
        return words


def _its_fields(value: bytes | None) -> Iterator[str]:
    try:
        names = list(msgspec.json.decode(value or b"", type=dict[str, msgspec.Raw]))
    except (msgspec.DecodeError, ValueError, RecursionError):
        return
    yield f"its fields are {', '.join(map(excerpt, names[:_FIELDS_SHOWN]))}"
