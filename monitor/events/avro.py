"""Read Avro bodies into the plain values that JSON would give."""

import io
import json
from collections.abc import Collection, Sequence
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any
from uuid import UUID

import fastavro
from fastavro.read import LOGICAL_READERS

from monitor.events.faults import UnreadableRecord, or_impossible
from monitor.events.readers import as_printed

_MAX_EMPTY_ITEMS = 10_000


def _decimal(data: bytes, schema: dict[str, Any], _: object) -> float:
    number: float = int.from_bytes(data, signed=True) / 10 ** min(schema.get("scale", 0), 1000)
    return number


def _nanoseconds(data: int, *_: object) -> datetime:
    return datetime(1970, 1, 1) + timedelta(microseconds=data // 1000)


def _counted(_: object, schema: Any, __: object) -> None:
    schema["count"]()


_CONVERTERS: dict[str, Any] = {
    **{name: read for name, read in LOGICAL_READERS.items() if name.startswith(("int-", "long-"))},
    "float-shortest": lambda data, *_: as_printed(data),
    "bytes-decimal": _decimal,
    "fixed-decimal": _decimal,
    "fixed-uuid": lambda data, *_: str(UUID(bytes=data)),
    "long-timestamp-nanos": lambda data, *_: _nanoseconds(data).replace(tzinfo=UTC),
    "long-local-timestamp-nanos": _nanoseconds,
}
# Registered under names of our own, so that other users of fastavro in the process are not affected.
LOGICAL_READERS.update(
    {
        name.replace("-", "-monitor-", 1): or_impossible(read, name.split("-", 1)[1])
        for name, read in _CONVERTERS.items()
    }
)
LOGICAL_READERS["null-counted-by-monitor"] = _counted


def _adapt(node: dict[str, Any], scores: Collection[str]) -> dict[str, Any]:
    if isinstance(node.get("name"), str) and node["name"] in scores and "type" in node:
        node["type"] = _with_shortest_floats(node["type"])
    # Defaults play no part in reading with the writer's schema, and registries accept ones that fastavro refuses.
    node.pop("default", None)
    if "logicalType" in node:
        node["logicalType"] = f"monitor-{node['logicalType']}"
    return node


def _with_shortest_floats(schema: Any) -> Any:
    if isinstance(schema, list):
        return list(map(_with_shortest_floats, schema))
    if schema in ("float", {"type": "float"}):
        return {"type": "float", "logicalType": "monitor-shortest"}
    if isinstance(schema, dict):
        return schema | {key: _with_shortest_floats(schema[key]) for key in ("items", "values") if key in schema}
    return schema


class AvroReader:
    """Reads the records of one writer's schema. `references` are the schemas that it uses, innermost first."""

    def __init__(self, schema: str, references: Sequence[str], scores: Collection[str]) -> None:
        """Floats in fields that are named in `scores` are read as they print."""
        adapt = partial(_adapt, scores=scores)
        self._named: dict[str, Any] = {}
        self._empty_items = 0
        try:
            for reference in dict.fromkeys(references):
                fastavro.parse_schema(json.loads(reference, object_hook=adapt), self._named)
            # fastavro keeps the parsed form of records only, and the top level may be a union.
            fields = [{"name": "value", "type": json.loads(schema, object_hook=adapt)}]
            self._schema = fastavro.parse_schema({"type": "record", "name": "_Body", "fields": fields}, self._named)
            for named in self._named.values():
                self._count_empty_items(named)
        except Exception as error:
            raise UnreadableRecord("malformed", f"has an Avro schema that is not valid ({error!r:.100})") from None

    def read(self, body: bytes) -> object:
        stream = io.BytesIO(body)
        self._empty_items = 0
        try:
            record: Any = fastavro.schemaless_reader(stream, self._schema)
        except EOFError:
            raise UnreadableRecord("malformed", "ends before its Avro schema does") from None
        except Exception as error:  # fastavro has no error class of its own for bad data.
            raise UnreadableRecord("malformed", f"does not fit its Avro schema ({type(error).__name__})") from None
        if surplus := len(body) - stream.tell():
            raise UnreadableRecord("malformed", f"goes on for {surplus} bytes after its Avro schema ends")
        return record["value"]

    def _count_empty_items(self, schema: Any) -> None:
        """A record's size bounds every array but one whose items take no bytes, which could claim 2^62 of them."""
        if isinstance(schema, list):
            for branch in schema:
                self._count_empty_items(branch)
        elif isinstance(schema, dict):
            if schema["type"] == "array" and self._takes_no_bytes(schema["items"]):
                schema["items"] = {"type": "null", "logicalType": "counted-by-monitor", "count": self._count}
            elif schema["type"] in ("array", "map"):
                self._count_empty_items(schema["items" if schema["type"] == "array" else "values"])
            elif schema["type"] in ("record", "error"):
                self._count_empty_items([field["type"] for field in schema["fields"]])

    def _takes_no_bytes(self, schema: Any) -> bool:
        if isinstance(schema, str):
            return self._takes_no_bytes(self._named[schema]) if schema in self._named else schema == "null"
        if isinstance(schema, list):
            return False
        if schema["type"] in ("record", "error"):
            return all(self._takes_no_bytes(field["type"]) for field in schema["fields"])
        return bool(schema["type"] == "null")

    def _count(self) -> None:
        self._empty_items += 1
        if self._empty_items > _MAX_EMPTY_ITEMS:
            raise OverflowError
