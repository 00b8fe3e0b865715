"""Records to raw values: parses each payload once, and gives the values under its keys."""

import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import msgspec
import numpy as np

from monitor.events.batch import Rejection, Sieve
from monitor.events.faults import UnreadableRecord
from monitor.events.paths import WHOLE_RECORD
from monitor.events.records import Records, Rows, Slices, Values

MAX_RECORD_BYTES = 1024 * 1024
MAX_DEPTH = 100

Unwrap = Callable[[bytes, Mapping[str, bytes | None], str], object]
"""Takes a record's value, its headers and its topic."""

_COUNTED_BYTES = 1 << 20
_JSON_STRING = re.compile(rb'"[^"\\]*+(?:\\.[^"\\]*+)*+(?:"|\\?\Z)', re.DOTALL)
_DEPTH_STEP = np.array([(byte in b"[{") - (byte in b"]}") for byte in range(256)])


class PayloadReader:
    """Reads the values under `keys` from JSON, from what `unwrap` makes of a framed record, or from a table."""

    def __init__(self, keys: Sequence[str], unwrap: Unwrap | None = None) -> None:
        # msgspec finds keys soonest in the order in which they come.
        keys = sorted(keys, key=lambda key: (key not in ("actual", "predicted", "score"), key))
        self._attributes = {key: f"field{index}" for index, key in enumerate(keys)}
        self._takes_arrays = WHOLE_RECORD in keys
        self._type: Any = dict
        # msgspec's structs cannot name such keys.
        if not self._takes_arrays and not any(re.search(r'["\\\x00-\x1f]', key) for key in keys):
            fields = [(attribute, Any, None) for attribute in self._attributes.values()]
            names = {attribute: key for key, attribute in self._attributes.items()}
            self._type = msgspec.defstruct("Payload", fields, rename=names, gc=False)
        # A comprehension that names its attribute is three times as fast as attrgetter. The names are our own.
        self._getters: dict[str, Callable[[list[Any]], list[Any]]] = {
            key: eval(f"lambda all: [each.{name} for each in all]") for key, name in self._attributes.items()
        }
        self._decode = msgspec.json.Decoder(dict | list if self._takes_arrays else self._type).decode
        self._unwrap = unwrap

    def read(self, chunk: Records | Rows, sieve: Sieve) -> Callable[[str], Values | None]:
        """Gives a key's value in each record, or None if no record has one."""
        if isinstance(chunk, Rows):
            sieve.rejections += [Rejection("malformed", 1, position, fault) for position, fault in chunk.broken]
            return chunk.columns.get
        payloads = self._parse(chunk, sieve)
        return lambda key: about_the_record(chunk, key) or self._under(payloads, key)

    def _parse(self, records: Records, sieve: Sieve) -> list[Any]:
        faults: dict[int, UnreadableRecord] = {}
        payloads: list[Any] = []
        values = iter(records.values)
        needs_care = self._unwrap or not sieve.kept.all() or _may_pass_a_limit(records.values)
        while len(payloads) < len(records):
            if not needs_care:
                try:
                    payloads.extend(map(self._decode, values))  # type: ignore[arg-type]
                    break
                except (msgspec.DecodeError, ValueError, TypeError):
                    pass  # What was decoded is kept, and the record that failed gets a closer look.
            row = len(payloads)
            try:
                payloads.append(self._parse_one(records, row) if sieve.kept[row] else self._type())
            except UnreadableRecord as fault:
                faults[row] = UnreadableRecord(fault.reason, fault.detail)  # A traceback would hold the record.
                payloads.append(self._type())
        sieve.reject_each(faults)
        return payloads

    def _parse_one(self, records: Records, row: int) -> Any:
        value = records.values[row]
        if value and len(value) > MAX_RECORD_BYTES:
            raise UnreadableRecord("too_large", f"the record is larger than the limit of {MAX_RECORD_BYTES:,} bytes")
        # A Protobuf message whose fields are all zero has no bytes.
        payload: object = value
        if self._unwrap and value is not None:
            payload = self._unwrap(value, records.headers(row), records.origin)
        if value is None or payload == b"":
            raise UnreadableRecord("empty", "the record has no value")
        if isinstance(payload, bytes):
            payload = parse_json(payload, self._decode)
        if isinstance(payload, self._type) or (self._takes_arrays and isinstance(payload, list)):
            return payload
        if isinstance(payload, list):
            raise UnreadableRecord("malformed", "the record is not an object; a path that starts with `*` reads arrays")
        if not isinstance(payload, dict):
            raise UnreadableRecord("malformed", "the record is not an object")
        return self._type(*map(payload.get, self._attributes))

    def _under(self, payloads: list[Any], key: str) -> list[Any] | None:
        if key == WHOLE_RECORD:
            return unless_null([payload if payload != {} else None for payload in payloads])
        if self._type is dict:
            return unless_null([payload.get(key) if isinstance(payload, dict) else None for payload in payloads])
        return unless_null(self._getters[key](payloads))


def about_the_record(chunk: Records | Rows, key: str) -> list[str | None] | None:
    """The values of `@key`, `@topic`, `@tombstone` or `@header:NAME`. None for other keys, or if no record has one."""
    if isinstance(chunk, Rows) or not key.startswith("@"):
        return None
    if key == "@key":
        return unless_null([_text(chunk.key(row)) for row in range(len(chunk))])
    if key == "@tombstone":
        return unless_null(["true" if value is None else None for value in chunk.values])
    if key.startswith("@header:"):
        return unless_null([_text(chunk.headers(row).get(key.removeprefix("@header:"))) for row in range(len(chunk))])
    return [chunk.origin] * len(chunk) if key == "@topic" and chunk.times is not None else None


def unless_null(values: list[Any]) -> list[Any] | None:
    return None if not values or (values[0] is None and values.count(None) == len(values)) else values


def parse_json(text: bytes, decode: Callable[[bytes], Any] = msgspec.json.decode) -> Any:
    if _is_too_deep(text):
        raise UnreadableRecord("too_deep", f"the record nests deeper than the limit of {MAX_DEPTH} levels")
    try:
        return decode(text)
    except (msgspec.DecodeError, ValueError):
        return _parse_leniently(text)


def _may_pass_a_limit(values: Sequence[bytes | None]) -> bool:
    if isinstance(values, Slices):
        longest = int((values.stops - values.starts).max(initial=0))
    else:
        longest = max(map(len, filter(None, values)), default=0)
    if not 2 * MAX_DEPTH < longest <= MAX_RECORD_BYTES:
        return longest > MAX_RECORD_BYTES
    step = max(_COUNTED_BYTES // longest, 1)
    parts = (values[start : start + step] for start in range(0, len(values), step))
    return any(_is_too_deep(value) for part in parts for value in _rich_in_brackets(part))


def _rich_in_brackets(values: Sequence[bytes | None]) -> Iterator[bytes]:
    """The values that open more than MAX_DEPTH brackets. Counting in many at once is several times as fast."""
    own = values if isinstance(values, Slices) else Slices.of(list(filter(None, values)) or [b""])
    first = own.starts[0]
    # [ and { differ in this one bit.
    opening = first + np.flatnonzero(np.frombuffer(own.buffer, np.uint8)[first : own.stops[-1]] | 0x20 == ord("{"))
    counts = opening.searchsorted(own.stops) - opening.searchsorted(own.starts)
    return (own[row] for row in np.flatnonzero(counts > MAX_DEPTH))


def _is_too_deep(value: bytes) -> bool:
    if value.count(b"{") + value.count(b"[") <= MAX_DEPTH:
        return False
    outside_strings = np.frombuffer(_JSON_STRING.sub(b"", value), dtype=np.uint8)
    return bool(_DEPTH_STEP[outside_strings].cumsum().max(initial=0) > MAX_DEPTH)


def _parse_leniently(value: bytes) -> object:
    """Python's own JSON has NaN and Infinity, and many producers are written in Python."""
    try:
        return json.loads(value.decode("utf-8-sig"))
    except json.JSONDecodeError as error:
        raise UnreadableRecord("malformed", f"not JSON: {error.msg} at character {error.pos}{_hint(value)}") from None
    except ValueError:
        raise UnreadableRecord("malformed", f"not JSON in UTF-8{_hint(value)}") from None


def _hint(value: bytes) -> str:
    if value[:1] == b"\0":
        return "; if it is framed for a Schema Registry, set `schema_registry`"
    is_binary = re.search(rb"[\0-\x08\x0e-\x1f]", value[:100])
    return "; if it is Protobuf, set `protobuf.message`, or `protobuf.labels_message` for labels" if is_binary else ""


def _text(value: bytes | None) -> str | None:
    return None if value is None else value.decode("utf-8", "backslashreplace")
