"""`monitor send`: a file's events, or a sheet of incidents, to a Kafka topic, as they are written."""

import logging
import math
from collections.abc import Iterator, Mapping
from hashlib import sha256
from typing import Any

import msgspec

from monitor.commands.progress import with_progress
from monitor.config.settings import Field, Settings, listed
from monitor.errors import MonitorError
from monitor.evaluation import check_columns
from monitor.events.decoder import Decoder
from monitor.events.fields import FieldReader
from monitor.events.payloads import MAX_RECORD_BYTES
from monitor.events.ranges import BadSheet, RangeReader
from monitor.events.readers import read_entities
from monitor.events.records import Records, Rows, Times, Values, as_list
from monitor.sources.files import InputFile, Roles
from monitor.sources.kafka.producer import Producer

log = logging.getLogger(__name__)

_OF_A_SHEET = {"start", "end"}


def send_events(settings: Settings, path: str) -> None:
    """Without settings, this may be a sheet too. Its times then go unchecked: only the monitor knows their order."""
    topic, decoder = settings.kafka.topics[0], Decoder(settings, joins_labels=True)
    sent = skipped = 0
    own = [*decoder.keys, *decoder.label_keys]
    wanted = list(dict.fromkeys([*own, *RangeReader(settings).keys]))
    with InputFile(path, wanted, roles=Roles.of(settings), keep_others=True) as file:
        if (is_sheet := _is_sheet(file, settings)) and (right := settings.kafka.incidents_topic):
            raise MonitorError(f"{file.name} holds ranges of time, and no predictions: send it with --topic {right}.")
        as_written = {} if is_sheet else _spellings(file, set(wanted) - set(own))
        with Producer(settings.kafka) as producer:
            router = _Router(settings, producer, topic, is_sheet, may_key="@key" not in own)
            for chunk in with_progress(file):
                values, faults = _values(chunk, as_written, is_sheet)
                if faults and not skipped:
                    log.warning("Not sent: %s: %s", *faults[0])
                router.send(chunk, values)
                sent, skipped = sent + len(values), skipped + len(faults)
    if not sent:
        raise MonitorError(f"{file.name} holds no events.")
    log.info("Sent %s records to %s.%s", f"{sent:,}", topic, f" {skipped:,} could not be sent." if skipped else "")


def send_sheet(settings: Settings, path: str) -> None:
    """To `kafka.incidents_topic`. None is sent unless all can be read."""
    topic, reader = settings.kafka.incidents_topic or "", RangeReader(settings)
    with InputFile(path, reader.keys, roles=Roles.of_a_sheet(reader.entity_fields), keep_others=True) as file:
        if file.columns is not None:
            check_columns(
                file.name, file.columns, file.found, [(f"--topic {topic}", "start"), (f"--topic {topic}", "end")]
            )
        chunks = list(file)
    try:
        if not reader.sheet(chunks, log.warning, is_whole=False):
            raise MonitorError(f"{file.name} holds no incidents.")
    except BadSheet as fault:
        raise MonitorError(f"Nothing was sent. {fault}") from None
    with Producer(settings.kafka) as producer:
        router = _Router(settings, producer, topic, is_sheet=True)
        for chunk in chunks:
            router.send(chunk, _values(chunk, {}, is_sheet=True)[0])
    log.info("Sent %s ranges to %s.", f"{sum(map(len, chunks)):,}", topic)


class _Router:
    """Keeps an entity's events in order, and a range's corrections. Those that name none are one series."""

    def __init__(
        self, settings: Settings, producer: Producer, topic: str, is_sheet: bool, may_key: bool = True
    ) -> None:
        self._producer, self._topic, self._is_sheet, self._may_key = producer, topic, is_sheet, may_key
        self._is_ordered = is_sheet or settings.has_incidents
        self._field: Field = "id" if is_sheet else settings.fields.entity or []
        self._reader = FieldReader(msgspec.structs.replace(settings, skip={}), [self._field], None)

    def send(self, chunk: Records | Rows, by_row: Mapping[int, bytes]) -> None:
        values = list(by_row.values())
        if not self._is_ordered:
            self._producer.send(self._topic, values)
            return
        names = self._names(chunk)
        series = [names[row].encode() for row in by_row]
        keys = [name or None for name in series] if self._may_key else []
        if self._is_sheet:  # A compacted topic takes no record without a key, and drops all but the last of a key.
            keys = [name or sha256(value).hexdigest().encode() for name, value in zip(series, values, strict=True)]
        self._producer.send_series(self._topic, values, series, keys)

    def _names(self, chunk: Records | Rows) -> list[str]:
        """A batch may hold several entities, so all batches are one series."""
        if self._reader.starred or not self._field:
            return [""] * len(chunk)
        read = self._reader.read(chunk)
        return list(read_entities(read.at(self._field), "", read.sieve))


def _is_sheet(file: InputFile, settings: Settings) -> bool:
    fields = settings.fields
    paths = [*listed(fields.actual), *listed(fields.predicted), *fields.score_paths]
    of_events = {*paths, *(path.split(".")[0] for path in paths)}
    return set(file.found) >= _OF_A_SHEET and of_events.isdisjoint(file.found)


def _spellings(file: InputFile, names: set[str]) -> dict[str, str]:
    """How the header spells these, since it is matched in any letter case."""
    header = [each.strip() for each in file.columns or []]
    return {each.casefold(): each for each in header if each.casefold() in names - set(header)}


def _sendable(value: Any) -> Any:
    """JSON has no infinity, and msgspec would make it a null."""
    if type(value) is list:
        return list(map(_sendable, value))
    if type(value) is dict:
        return {key: _sendable(item) for key, item in value.items()}
    return str(value) if type(value) is float and math.isinf(value) else value


def _cells(column: Values, is_sheet: bool) -> Iterator[Any]:
    if is_sheet and isinstance(column, Times) and column.moments.dtype != "M8[D]":
        # Midnight is written as a date, and an `end` that is a date takes in the whole day.
        return (each if each is None or "T" in each else f"{each}T00:00" for each in column)
    return map(_sendable, as_list(column))


def _values(
    chunk: Records | Rows, spellings: Mapping[str, str], is_sheet: bool
) -> tuple[dict[int, bytes], list[tuple[str, str]]]:
    """The records to send by row, and the position and fault of each that cannot be. A row becomes an object."""
    faults: list[tuple[str, str]] = []
    if isinstance(chunk, Rows):
        names = [spellings.get(name, name) for name in chunk.columns]
        rows = zip(*(_cells(each, is_sheet) for each in chunk.columns.values()), strict=True)
        values = [msgspec.json.encode(dict(zip(names, row, strict=True))) for row in rows]
        faults += chunk.broken
    else:
        values = [value or b"" for value in chunk.values]
    too_large = f"the record is larger than the limit of {MAX_RECORD_BYTES:,} bytes"
    faults += [(chunk.position(row), too_large) for row, value in enumerate(values) if len(value) > MAX_RECORD_BYTES]
    return {row: value for row, value in enumerate(values) if len(value) <= MAX_RECORD_BYTES}, faults
