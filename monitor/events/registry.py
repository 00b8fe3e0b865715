"""Records framed for a Confluent-style Schema Registry."""

import threading
import time
from collections.abc import Callable, Collection, Mapping
from concurrent.futures import Future
from typing import Any
from uuid import UUID

from monitor.config.settings import RegistrySettings
from monitor.events.avro import AvroReader
from monitor.events.faults import RegistryBusy, UnreadableRecord
from monitor.events.protobuf import Messages, Reader
from monitor.events.protoc import compiled
from monitor.events.registry_client import Reference, RegistryClient, Schema, SchemaId
from monitor.text import excerpt

_SCHEMA_HEADER = "__value_schema_id"
_DESCRIPTORS = {"format": "serialized"}
_WAIT_SECONDS = 1.4
_REFUSAL_SECONDS = 30.0
_MAX_CACHED = 10_000

_Key = tuple[SchemaId, str]
"""An id and a topic. Two topics may be in different contexts, where one id is two schemas."""
FramedReader = Callable[[bytes | None, bytes], object]
"""Takes what follows the id in a record's header, if the id is there, and the rest of its value."""


class RegistryDecoder:
    """For one thread. Makes no request until a record names a schema."""

    def __init__(self, settings: RegistrySettings, messages: Messages, scores: Collection[str] = ()) -> None:
        """`scores` has the steps of the paths that lead to scores."""
        self._client, self._messages, self._scores = RegistryClient(settings), messages, scores
        self._readers: dict[_Key, FramedReader] = {}
        self._refusals: dict[_Key, tuple[float, UnreadableRecord]] = {}
        self._lookups: dict[_Key, Future[FramedReader]] = {}

    def unwrap(self, value: bytes, headers: Mapping[str, bytes | None], topic: str, unframed: Reader = bytes) -> object:
        """The value of an Avro or Protobuf record, or the JSON of a JSON Schema record."""
        if (frame := headers.get(_SCHEMA_HEADER)) is not None:
            (schema_id, in_header), body = _split(frame), value
        elif value.startswith(b"\0"):
            (schema_id, body), in_header = _split(value), None
        else:
            return unframed(value)
        key = schema_id, topic
        return (self._readers.get(key) or self._look_up(key))(in_header, body)

    def _look_up(self, key: _Key) -> FramedReader:
        until, refusal = self._refusals.get(key, (0.0, None))
        if refusal and time.monotonic() < until:
            raise UnreadableRecord(refusal.reason, refusal.detail)
        # Socket timeouts do not cover name resolution, and a slow answer should still serve the next try.
        if key not in self._lookups:
            self._lookups[key] = Future()
            threading.Thread(target=self._fetch, args=(key, self._lookups[key]), daemon=True).start()
        try:
            self._lookups[key].exception(_WAIT_SECONDS)
        except TimeoutError:
            raise RegistryBusy(f"{self._client.name} has not answered yet") from None
        try:
            reader = self._lookups.pop(key).result()
        except UnreadableRecord as error:
            refusal = UnreadableRecord(error.reason, error.detail)  # Without the traceback, which holds the record.
            _remember(self._refusals, key, (time.monotonic() + _REFUSAL_SECONDS, refusal))
            raise
        _remember(self._readers, key, reader)
        return reader

    def _fetch(self, key: _Key, result: Future[FramedReader]) -> None:
        try:
            result.set_result(self._reader_for(*key))
        except Exception as error:
            result.set_exception(error)

    def _reader_for(self, schema_id: SchemaId, topic: str) -> FramedReader:
        schema = self._client.schema(schema_id, topic)
        if schema.schema_type == "JSON":
            return lambda _, body: body
        if schema.schema_type in (None, "AVRO"):
            avro = AvroReader(schema.schema, [text for _, text in self._referenced(schema, set())], self._scores)
            return lambda _, body: avro.read(body)
        if schema.schema_type != "PROTOBUF":
            kind = excerpt(schema.schema_type)
            raise UnreadableRecord("malformed", f"has a schema of type {kind}, not Avro, Protobuf or JSON Schema")
        # Confluent's registry accepts text that protoc refuses, so descriptors are better. Others give text anyway.
        schema = self._client.schema(schema_id, topic, _DESCRIPTORS)
        read = self._messages.by_index(compiled(schema.schema, dict(self._referenced(schema, set(), _DESCRIPTORS))))
        return lambda in_header, body: read(body if in_header is None else (in_header or b"\0") + body)

    def _referenced(self, schema: Schema, seen: set[Reference], query: Mapping[str, str] = {}) -> list[tuple[str, str]]:
        """The name and the text of each, innermost first."""
        found = []
        for reference in self._client.references(schema):
            if reference not in seen:
                seen.add(reference)
                inner = self._client.version(reference, query)
                found += [*self._referenced(inner, seen, query), (reference.name, inner.schema)]
        return found


def _split(frame: bytes) -> tuple[SchemaId, bytes]:
    # Ids are signed. The registry answers one that overflows with a bare 404, which would pass for an outage.
    if frame.startswith(b"\0") and len(frame) >= 5 and frame[1] < 0x80:
        return int.from_bytes(frame[1:5]), frame[5:]
    if frame.startswith(b"\1") and len(frame) >= 17:
        return UUID(bytes=frame[1:17]), frame[17:]
    raise UnreadableRecord("malformed", "has a Schema Registry frame with no valid schema id")


def _remember(cache: dict[_Key, Any], key: _Key, entry: object) -> None:
    cache[key] = entry
    if len(cache) > _MAX_CACHED:
        del cache[next(iter(cache))]
