"""`monitor send`: a file's events to a Kafka topic, as they are written."""

import logging
import math
from typing import Any

import msgspec

from monitor.commands.progress import with_progress
from monitor.config.settings import Settings
from monitor.errors import MonitorError
from monitor.events.decoder import Decoder
from monitor.events.payloads import MAX_RECORD_BYTES
from monitor.events.records import Records, Rows, as_list
from monitor.sources.files import InputFile, Roles
from monitor.sources.kafka.producer import Producer

log = logging.getLogger(__name__)


def send(settings: Settings, path: str) -> None:
    topic, decoder = settings.kafka.topics[0], Decoder(settings, joins_labels=True)
    sent = skipped = 0
    wanted, roles = [*decoder.keys, *decoder.label_keys], Roles.of(settings)
    with InputFile(path, wanted, roles=roles, keep_others=True) as file, Producer(settings.kafka) as producer:
        for chunk in with_progress(file):
            values, faults = _values(chunk)
            if faults and not skipped:
                log.warning("Not sent: %s: %s", *faults[0])
            producer.send(topic, values)
            sent, skipped = sent + len(values), skipped + len(faults)
        producer.flush()
    if not sent:
        raise MonitorError(f"{file.name} holds no events.")
    log.info("Sent %s records to %s.%s", f"{sent:,}", topic, f" {skipped:,} could not be sent." if skipped else "")


def _sendable(value: Any) -> Any:
    """JSON has no infinity, and msgspec would make it a null."""
    if type(value) is list:
        return list(map(_sendable, value))
    if type(value) is dict:
        return {key: _sendable(item) for key, item in value.items()}
    return str(value) if type(value) is float and math.isinf(value) else value


def _values(chunk: Records | Rows) -> tuple[list[bytes], list[tuple[str, str]]]:
    """The records to send, and the position and fault of each that cannot be. A table's row becomes an object."""
    faults: list[tuple[str, str]] = []
    if isinstance(chunk, Rows):
        rows = zip(*(map(_sendable, as_list(each)) for each in chunk.columns.values()), strict=True)
        values = [msgspec.json.encode(dict(zip(chunk.columns, row, strict=True))) for row in rows]
        faults += chunk.broken
    else:
        values = [value or b"" for value in chunk.values]
    too_large = f"the record is larger than the limit of {MAX_RECORD_BYTES:,} bytes"
    faults += [(chunk.position(row), too_large) for row, value in enumerate(values) if len(value) > MAX_RECORD_BYTES]
    return [value for value in values if len(value) <= MAX_RECORD_BYTES], faults
