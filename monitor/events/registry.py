"""Records framed for a Confluent-style Schema Registry."""

import ssl
import threading
import time
from collections.abc import Callable, Collection, Mapping
from concurrent.futures import Future
from typing import Any
from urllib.parse import quote
from uuid import UUID

import httpx
import msgspec

from monitor.config.settings import RegistrySettings
from monitor.errors import MonitorError
from monitor.events.avro import AvroReader
from monitor.events.faults import RegistryUnavailable, UnreadableRecord
from monitor.events.protobuf import Messages, Reader
from monitor.events.protoc import compiled
from monitor.text import excerpt

_SCHEMA_HEADER = "__value_schema_id"
_DESCRIPTORS = {"format": "serialized"}
_WAIT_SECONDS = 1.4
_REQUEST_SECONDS = 10.0
_REFUSAL_SECONDS = 30.0
_MAX_CACHED = 10_000
_SUBJECT_NOT_FOUND, _VERSION_NOT_FOUND, _SCHEMA_NOT_FOUND = 40401, 40402, 40403

SchemaId = int | UUID
FramedReader = Callable[[bytes | None, bytes], object]
"""Takes what follows the id in a record's header, if the id is there, and the rest of its value."""


class _Reference(msgspec.Struct, frozen=True):
    subject: str
    version: int
    name: str = ""


class _Schema(msgspec.Struct, rename="camel"):
    schema: str
    schema_type: str | None = None
    references: list[_Reference] | None = None


class _Error(msgspec.Struct):
    error_code: int


class RegistryDecoder:
    """For one thread. Makes no request until a record names a schema."""

    def __init__(self, settings: RegistrySettings, messages: Messages, scores: Collection[str] = ()) -> None:
        """`scores` has the steps of the paths that lead to scores."""
        self._client, self._messages, self._scores = _Client(settings), messages, scores
        self._readers: dict[SchemaId, FramedReader] = {}
        self._refusals: dict[SchemaId, tuple[float, UnreadableRecord]] = {}
        self._lookups: dict[SchemaId, Future[FramedReader]] = {}

    def unwrap(self, value: bytes, headers: Mapping[str, bytes | None], unframed: Reader = bytes) -> object:
        """The value of an Avro or Protobuf record, or the JSON of a JSON Schema record."""
        if (frame := headers.get(_SCHEMA_HEADER)) is not None:
            (schema_id, in_header), body = _split(frame), value
        elif value.startswith(b"\0"):
            (schema_id, body), in_header = _split(value), None
        else:
            return unframed(value)
        return (self._readers.get(schema_id) or self._look_up(schema_id))(in_header, body)

    def _look_up(self, schema_id: SchemaId) -> FramedReader:
        until, refusal = self._refusals.get(schema_id, (0.0, None))
        if refusal and time.monotonic() < until:
            raise UnreadableRecord(refusal.reason, refusal.detail)
        # Socket timeouts do not cover name resolution, and a slow answer should still serve the next try.
        if schema_id not in self._lookups:
            self._lookups[schema_id] = Future()
            threading.Thread(target=self._fetch, args=(schema_id, self._lookups[schema_id]), daemon=True).start()
        try:
            self._lookups[schema_id].exception(_WAIT_SECONDS)
        except TimeoutError:
            raise RegistryUnavailable(f"{self._client.name} has not answered yet") from None
        try:
            reader = self._lookups.pop(schema_id).result()
        except UnreadableRecord as error:
            refusal = UnreadableRecord(error.reason, error.detail)  # Without the traceback, which holds the record.
            _remember(self._refusals, schema_id, (time.monotonic() + _REFUSAL_SECONDS, refusal))
            raise
        _remember(self._readers, schema_id, reader)
        return reader

    def _fetch(self, schema_id: SchemaId, result: Future[FramedReader]) -> None:
        try:
            result.set_result(self._reader_for(schema_id))
        except Exception as error:
            result.set_exception(error)

    def _reader_for(self, schema_id: SchemaId) -> FramedReader:
        schema = self._client.schema(schema_id)
        if schema.schema_type == "JSON":
            return lambda _, body: body
        if schema.schema_type in (None, "AVRO"):
            avro = AvroReader(schema.schema, [text for _, text in self._referenced(schema, set())], self._scores)
            return lambda _, body: avro.read(body)
        if schema.schema_type != "PROTOBUF":
            kind = excerpt(schema.schema_type)
            raise UnreadableRecord("malformed", f"has a schema of type {kind}, not Avro, Protobuf or JSON Schema")
        # Confluent's registry accepts text that protoc refuses, so descriptors are better. Others give text anyway.
        schema = self._client.schema(schema_id, _DESCRIPTORS)
        read = self._messages.by_index(compiled(schema.schema, dict(self._referenced(schema, set(), _DESCRIPTORS))))
        return lambda in_header, body: read(body if in_header is None else (in_header or b"\0") + body)

    def _referenced(
        self, schema: _Schema, seen: set[_Reference], query: Mapping[str, str] = {}
    ) -> list[tuple[str, str]]:
        """The name and the text of each, innermost first."""
        found = []
        for reference in schema.references or []:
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


def _remember(cache: dict[SchemaId, Any], schema_id: SchemaId, entry: object) -> None:
    cache[schema_id] = entry
    if len(cache) > _MAX_CACHED:
        del cache[next(iter(cache))]


def _is_untrusted(error: BaseException | None) -> bool:
    return error is not None and (isinstance(error, ssl.SSLCertVerificationError) or _is_untrusted(error.__context__))


class _Client:
    def __init__(self, settings: RegistrySettings) -> None:
        try:
            url = httpx.URL(settings.url)
        except (httpx.InvalidURL, ValueError):
            url = httpx.URL()
        if url.scheme not in ("http", "https") or not url.host or "," in url.host or (url.port or 0) > 65535:
            raise MonitorError("`schema_registry.url` must be one address such as https://registry:8081")
        try:
            trust = ssl.create_default_context(cafile=settings.ca_file)
        except OSError as error:
            raise MonitorError(f"`schema_registry.ca_file` is not a readable PEM file: {error.strerror}") from None
        login = (settings.username or url.username, settings.password or url.password)
        self.name = f"the Schema Registry at {url.scheme}://{url.netloc.decode()}"
        self._http = httpx.Client(
            base_url=url.copy_with(username="", password=""),
            auth=login if any(login) else None,
            verify=trust,
            timeout=_REQUEST_SECONDS,
            follow_redirects=True,
            headers={"Accept": "application/vnd.schemaregistry.v1+json, application/json"},
        )

    def schema(self, schema_id: SchemaId, query: Mapping[str, str] = {}) -> _Schema:
        path = f"schemas/{'guids' if isinstance(schema_id, UUID) else 'ids'}/{schema_id}"
        return self._get(path, query, f"schema {schema_id}", {_SCHEMA_NOT_FOUND})

    def version(self, reference: _Reference, query: Mapping[str, str]) -> _Schema:
        path = f"subjects/{quote(reference.subject, safe='')}/versions/{reference.version}"
        what = f"version {reference.version} of subject {excerpt(reference.subject)}"
        # Old records still need a version that has been soft-deleted.
        query = {"deleted": "true", **query}
        return self._get(path, query, what, {_SUBJECT_NOT_FOUND, _VERSION_NOT_FOUND, _SCHEMA_NOT_FOUND})

    def _get(self, path: str, query: Mapping[str, str], what: str, not_found: set[int]) -> _Schema:
        try:
            response = self._http.get(path, params=query)
        except (httpx.HTTPError, ValueError) as error:
            advice = "; set `schema_registry.ca_file`" if _is_untrusted(error) else ""
            raise RegistryUnavailable(f"{self.name} cannot be reached: {error}{advice}") from None
        status = response.status_code
        try:
            if status == 200:
                return msgspec.json.decode(response.content, type=_Schema)
            if status == 404 and msgspec.json.decode(response.content, type=_Error).error_code in not_found:
                raise UnreadableRecord("unknown_schema", f"needs {what}, which the registry does not have")
        except (msgspec.DecodeError, UnicodeDecodeError):
            pass
        problem = f"{self.name} answered HTTP {status} when asked for {what}"
        if status in (401, 403):
            problem += ": check `schema_registry.username` and `schema_registry.password`"
        elif status < 500 and status != 429:
            problem += ", and not as a registry does: check `schema_registry.url`"
        raise RegistryUnavailable(problem)
