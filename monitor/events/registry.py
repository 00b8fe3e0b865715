"""Records framed for a Confluent-style Schema Registry."""

import ssl
import threading
import time
from collections.abc import Callable, Mapping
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
from monitor.text import excerpt

_SCHEMA_HEADER = "__value_schema_id"
_WAIT_SECONDS = 1.4
_REQUEST_SECONDS = 10.0
_REFUSAL_SECONDS = 30.0
_MAX_CACHED = 10_000
_SUBJECT_NOT_FOUND, _VERSION_NOT_FOUND, _SCHEMA_NOT_FOUND = 40401, 40402, 40403

SchemaId = int | UUID
Reader = Callable[[bytes], object]


class _Reference(msgspec.Struct, frozen=True):
    subject: str
    version: int


class _Schema(msgspec.Struct, rename="camel"):
    schema: str
    schema_type: str | None = None
    references: list[_Reference] | None = None


class _Error(msgspec.Struct):
    error_code: int


class RegistryDecoder:
    """For one thread. Makes no request until a record names a schema."""

    def __init__(self, settings: RegistrySettings) -> None:
        self._client = _Client(settings)
        self._readers: dict[SchemaId, Reader] = {}
        self._refusals: dict[SchemaId, tuple[float, UnreadableRecord]] = {}
        self._lookups: dict[SchemaId, Future[Reader]] = {}

    def unwrap(self, value: bytes, headers: Mapping[str, bytes | None]) -> object:
        """The value of an Avro record, the JSON of a JSON Schema record, or an unframed record as it is."""
        if (frame := headers.get(_SCHEMA_HEADER)) is not None:
            schema_id, body = _schema_id(frame), value
        elif value.startswith(b"\0"):
            schema_id, body = _schema_id(value), value[5:]
        else:
            return value
        return (self._readers.get(schema_id) or self._look_up(schema_id))(body)

    def _look_up(self, schema_id: SchemaId) -> Reader:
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

    def _fetch(self, schema_id: SchemaId, result: Future[Reader]) -> None:
        try:
            result.set_result(self._reader_for(schema_id))
        except Exception as error:
            result.set_exception(error)

    def _reader_for(self, schema_id: SchemaId) -> Reader:
        schema = self._client.schema(schema_id)
        if schema.schema_type == "JSON":
            return bytes
        if schema.schema_type not in (None, "AVRO"):
            kind = excerpt(schema.schema_type)
            raise UnreadableRecord("malformed", f"has a schema of type {kind}: only Avro and JSON Schema are read")
        return AvroReader(schema.schema, self._referenced(schema, set())).read

    def _referenced(self, schema: _Schema, seen: set[_Reference]) -> list[str]:
        texts = []
        for reference in schema.references or []:
            if reference not in seen:
                seen.add(reference)
                inner = self._client.version(reference)
                texts += [*self._referenced(inner, seen), inner.schema]
        return texts


def _schema_id(frame: bytes) -> SchemaId:
    # Ids are signed. The registry answers one that overflows with a bare 404, which would pass for an outage.
    if frame.startswith(b"\0") and len(frame) >= 5 and frame[1] < 0x80:
        return int.from_bytes(frame[1:5])
    if frame.startswith(b"\1") and len(frame) >= 17:
        return UUID(bytes=frame[1:17])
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

    def schema(self, schema_id: SchemaId) -> _Schema:
        path = f"schemas/{'guids' if isinstance(schema_id, UUID) else 'ids'}/{schema_id}"
        return self._get(path, f"schema {schema_id}", {_SCHEMA_NOT_FOUND})

    def version(self, reference: _Reference) -> _Schema:
        # Old records still need a version that has been soft-deleted.
        path = f"subjects/{quote(reference.subject, safe='')}/versions/{reference.version}?deleted=true"
        what = f"version {reference.version} of subject {excerpt(reference.subject)}"
        return self._get(path, what, {_SUBJECT_NOT_FOUND, _VERSION_NOT_FOUND, _SCHEMA_NOT_FOUND})

    def _get(self, path: str, what: str, not_found: set[int]) -> _Schema:
        try:
            response = self._http.get(path)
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
