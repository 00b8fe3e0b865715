"""Protobuf messages as the plain values that JSON would give."""

from collections.abc import Callable, Collection
from datetime import UTC, date, datetime, timedelta
from operator import attrgetter
from typing import Any

from google.protobuf.descriptor import FieldDescriptor

from monitor.events.faults import or_impossible
from monitor.events.readers import as_printed

Convert = Callable[[Any], Any]

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def _timestamp(message: Any) -> datetime:
    if not 0 <= message.nanos < 10**9:
        raise ValueError(message.nanos)
    return _EPOCH + timedelta(0, message.seconds, message.nanos // 1000)


def _decimal(message: Any) -> float:
    return float(f"{int.from_bytes(message.value, signed=True)}e{-message.scale}")


def _bytes(value: bytes) -> str | bytes:
    """Packed numbers stay bytes, which no field takes for a class."""
    try:
        return text if (text := value.decode()).isprintable() else value
    except UnicodeDecodeError:
        return value


def _json_value(message: Any) -> Any:
    match message.WhichOneof("kind"):
        case None | "null_value":
            return None
        case "struct_value":
            return _json_object(message.struct_value)
        case "list_value":
            return _json_array(message.list_value)
        case kind:
            return getattr(message, kind)


def _json_object(message: Any) -> dict[str, Any]:
    return {key: _json_value(message.fields[key]) for key in sorted(message.fields)}


def _json_array(message: Any) -> list[Any]:
    return list(map(_json_value, message.values))


_SCALARS: dict[int, Convert] = {FieldDescriptor.TYPE_FLOAT: as_printed, FieldDescriptor.TYPE_BYTES: _bytes}
_WELL_KNOWN: dict[str, Convert] = {
    "google.protobuf.Timestamp": or_impossible(_timestamp, "timestamp"),
    "google.protobuf.Struct": _json_object,
    "google.protobuf.ListValue": _json_array,
    "google.protobuf.Value": _json_value,
    "google.protobuf.FloatValue": lambda message: as_printed(message.value),
    "google.protobuf.BytesValue": lambda message: _bytes(message.value),
    **{
        f"google.protobuf.{kind}Value": attrgetter("value")
        for kind in ("Double", "Int64", "UInt64", "Int32", "UInt32", "Bool", "String")
    },
    "google.type.Date": or_impossible(lambda message: date(message.year, message.month, message.day), "date"),
    "google.type.Decimal": attrgetter("value"),
    "confluent.type.Decimal": or_impossible(_decimal, "decimal"),
}


def is_repeated(field: Any) -> bool:
    """Protobuf 5 has no `is_repeated`, and 7 has no `label`."""
    return isinstance(field.default_value, list)


def unset_value(field: Any) -> Any:
    """What a single field reads as when its producer did not set it."""
    if field.has_presence or is_repeated(field):
        return None
    convert = _of_one(field, {})
    return convert(field.default_value) if convert else field.default_value


def converter(descriptor: Any, wanted: Collection[str] | None) -> Convert:
    """Gives the `wanted` fields of a message, or all. One that is known to be unset is left out."""
    return _of_message(descriptor, {}, wanted)


def _of_message(descriptor: Any, made: dict[str, Convert], wanted: Collection[str] | None = None) -> Convert:
    if known := _WELL_KNOWN.get(descriptor.full_name) or made.get(descriptor.full_name):
        return known
    fields: list[tuple[str, bool, Convert | None]] = []

    def convert(message: Any) -> dict[str, Any]:
        values = {}
        for name, has_presence, change in fields:
            if not has_presence or message.HasField(name):
                values[name] = change(getattr(message, name)) if change else getattr(message, name)
        return values

    if wanted is None:
        made[descriptor.full_name] = convert  # Before its fields, which may hold its own type.
    for field in descriptor.fields:
        if wanted is None or field.name in wanted:
            fields.append((field.name, field.has_presence, _of_field(field, made)))
    return convert


def _of_field(field: Any, made: dict[str, Convert]) -> Convert | None:
    """An empty list or map is missing: Protobuf cannot tell the two apart."""
    if not is_repeated(field):
        return _of_one(field, made)
    if field.message_type and field.message_type.GetOptions().map_entry:
        entry = _of_one(field.message_type.fields_by_name["value"], made) or (lambda value: value)
        return lambda held: {str(key): entry(held[key]) for key in sorted(held)} or None
    if change := _of_one(field, made):
        return lambda held: list(map(change, held)) or None
    return lambda held: held[:] or None


def _of_one(field: Any, made: dict[str, Convert]) -> Convert | None:
    """None if the value is plain already."""
    if field.message_type:
        return _of_message(field.message_type, made)
    if field.enum_type:
        names: dict[int, str | None] = {each.number: each.name for each in reversed(field.enum_type.values)}
        if (names.get(0) or "").upper().endswith("UNSPECIFIED"):  # Protobuf's convention for "not set".
            names[0] = None
        return lambda number: names.get(number, number)
    return _SCALARS.get(field.type)
