"""Records to raw values: parses each payload once, and looks fields up by path."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import msgspec
import numpy as np

from monitor.events.batch import Rejection, Sieve
from monitor.events.faults import UnreadableRecord
from monitor.events.records import Records, Rows, Slices

MAX_RECORD_BYTES = 1024 * 1024
MAX_DEPTH = 100

ValuesAt = Callable[[str], Sequence[Any] | None]
"""A field's value in each record; None if no record has one."""

Unwrap = Callable[[bytes, Mapping[str, bytes | None]], object]

_COUNTED_BYTES = 1 << 20
_JSON_STRING = re.compile(rb'"[^"\\]*+(?:\\.[^"\\]*+)*+(?:"|\\?\Z)', re.DOTALL)
_DEPTH_STEP = np.array([(byte in b"[{") - (byte in b"]}") for byte in range(256)])


class PayloadReader:
    """Reads the fields at `paths` from JSON, from what `unwrap` makes of a framed record, or from a table."""

    def __init__(self, paths: Iterable[str], unwrap: Unwrap | None = None) -> None:
        # A key that itself holds a dot is looked up whole before it is taken for a path.
        keys = sorted({key for path in paths for key in (path, path.split(".")[0])})
        self._attributes = {key: f"field{index}" for index, key in enumerate(keys)}
        self._type: Any = dict
        if not any(re.search(r'["\\\x00-\x1f]', key) for key in keys):  # msgspec's structs cannot name these.
            fields = [(attribute, Any, None) for attribute in self._attributes.values()]
            names = {attribute: key for key, attribute in self._attributes.items()}
            self._type = msgspec.defstruct("Payload", fields, rename=names, gc=False)
        # A comprehension that names its attribute is three times as fast as attrgetter. The names are our own.
        self._getters: dict[str, Callable[[list[Any]], list[Any]]] = {
            key: eval(f"lambda all: [each.{name} for each in all]") for key, name in self._attributes.items()
        }
        self._decode = msgspec.json.Decoder(self._type).decode
        self._unwrap = unwrap
        self.found: set[str] = set()

    def read(self, chunk: Records | Rows) -> tuple[Sieve, ValuesAt]:
        sieve = Sieve(np.ones(len(chunk), dtype=bool), chunk.position)
        if isinstance(chunk, Rows):
            sieve.rejections += [Rejection("malformed", 1, position, fault) for position, fault in chunk.broken]
            self.found.update(chunk.columns)
            return sieve, chunk.columns.get
        payloads = self._parse(chunk, sieve)
        return sieve, lambda path: self._column(chunk, payloads, path)

    def _parse(self, records: Records, sieve: Sieve) -> list[Any]:
        faults: dict[str, dict[int, str]] = {}
        payloads: list[Any] = []
        values = iter(records.values)
        needs_care = self._unwrap or _may_pass_a_limit(records.values)
        while len(payloads) < len(records):
            if not needs_care:
                try:
                    payloads.extend(map(self._decode, values))  # type: ignore[arg-type]
                    break
                except (msgspec.DecodeError, ValueError, TypeError):
                    pass  # What was decoded is kept, and the record that failed gets a closer look.
            row = len(payloads)
            try:
                payloads.append(self._parse_one(records, row))
            except UnreadableRecord as fault:
                faults.setdefault(fault.reason, {})[row] = fault.detail
                payloads.append(self._type())
        for reason, details in faults.items():
            sieve.reject(list(details), reason, details.__getitem__)
        return payloads

    def _parse_one(self, records: Records, row: int) -> Any:
        value = records.values[row]
        if not value:
            raise UnreadableRecord("empty", "the record has no value")
        if len(value) > MAX_RECORD_BYTES:
            raise UnreadableRecord("too_large", f"the record is larger than the limit of {MAX_RECORD_BYTES:,} bytes")
        payload = self._unwrap(value, records.headers(row)) if self._unwrap else value
        if isinstance(payload, bytes):
            if _is_too_deep(payload):
                raise UnreadableRecord("too_deep", f"the record nests deeper than the limit of {MAX_DEPTH} levels")
            try:
                return self._decode(payload)
            except (msgspec.DecodeError, ValueError):
                payload = _parse_leniently(payload)
        if not isinstance(payload, dict):
            raise UnreadableRecord("malformed", "the record is not an object")
        if self._type is dict:
            return payload
        return self._type(*map(payload.get, self._attributes))

    def _column(self, records: Records, payloads: list[Any], path: str) -> Sequence[Any] | None:
        if path == "@key":
            return [_text(records.key(row)) for row in range(len(records))]
        if path.startswith("@header:"):
            return [_text(records.headers(row).get(path.removeprefix("@header:"))) for row in range(len(records))]
        values = self._top_level(payloads, path)
        head, *steps = path.split(".")
        if steps:
            nested = self._top_level(payloads, head)
            values = [_descend(inner, steps) if own is None else own for own, inner in zip(values, nested, strict=True)]
        if not values or (values[0] is None and values.count(None) == len(values)):
            return None
        self.found.add(path)
        return values

    def _top_level(self, payloads: list[Any], key: str) -> list[Any]:
        if self._type is dict:
            return [payload.get(key) for payload in payloads]
        return self._getters[key](payloads)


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
        hint = "; if it is framed for a Schema Registry, set `schema_registry`" if value[:1] == b"\0" else ""
        raise UnreadableRecord("malformed", f"not JSON: {error.msg} at character {error.pos}{hint}") from None
    except ValueError:
        hint = "; if it is Avro, set `schema_registry`" if value[:1] == b"\0" else ""
        raise UnreadableRecord("malformed", f"not JSON in UTF-8{hint}") from None


def _descend(value: Any, steps: list[str]) -> Any:
    for step in steps:
        if isinstance(value, dict):
            value = value.get(step)
        elif isinstance(value, list) and step.isdecimal() and int(step) < len(value):
            value = value[int(step)]
        else:
            return None
    return value


def _text(value: bytes | None) -> str | None:
    return None if value is None else value.decode("utf-8", "backslashreplace")
