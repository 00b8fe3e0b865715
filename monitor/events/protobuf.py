"""Reads Protobuf records, by the descriptors in a file or from a registry."""

from collections.abc import Callable, Collection, Iterator
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from google.protobuf.descriptor_pb2 import FileDescriptorProto, FileDescriptorSet
from google.protobuf.descriptor_pool import DescriptorPool
from google.protobuf.message import DecodeError
from google.protobuf.message_factory import GetMessageClass
from google.protobuf.unknown_fields import UnknownFieldSet

from monitor.config.settings import Fields, listed
from monitor.errors import MonitorError
from monitor.events.faults import UnreadableRecord
from monitor.events.paths import EACH, WHOLE_RECORD
from monitor.events.payloads import MAX_DEPTH
from monitor.events.protobuf_values import converter, is_repeated, unset_value

Reader = Callable[[bytes], object]

_HOW_TO_MAKE = "make it with `protoc --include_imports --descriptor_set_out`"


class Messages:
    """Makes readers that give the `keys` of a message, and notes which of `fields` it may make misleading."""

    def __init__(self, keys: Collection[str], fields: Fields, advice: dict[str, str]) -> None:
        self._keys, self._fields, self._advice = None if WHOLE_RECORD in keys else set(keys), fields, advice

    def in_file(self, path: str, name: str, setting: str) -> Reader:
        try:
            files = FileDescriptorSet.FromString(Path(path).expanduser().read_bytes())
            pool = _pool_of(files)
        except OSError as error:
            raise MonitorError(f"`protobuf.descriptor_set` {path} cannot be read: {error.strerror}") from None
        except (DecodeError, TypeError) as error:
            raise MonitorError(
                f"`protobuf.descriptor_set` {path} is not a whole descriptor set: {_HOW_TO_MAKE} ({error})"
            ) from None
        names = [each for file in files.file for each in _names(file.package, file.message_type)]
        if (name := name.removeprefix(".")) not in names:
            near = [each for each in names if each.endswith(f".{name}")] or get_close_matches(name, names, 1)
            advice = f"did you mean {near[0]}?" if near else f"it has {', '.join(names[-10:]) or 'no messages'}"
            raise MonitorError(f"`{setting}` is {name}, which {path} does not have; {advice}")
        return self._reader(pool.FindMessageTypeByName(name))

    def by_index(self, files: FileDescriptorSet) -> Reader:
        """For Confluent's framing: a body follows the indexes of its message in the last of `files`."""
        try:
            pool = _pool_of(files)
        except TypeError as error:
            raise UnreadableRecord("malformed", f"has a Protobuf schema that is not valid ({error!s:.200})") from None
        readers: dict[tuple[int, ...], Reader] = {}

        def read(data: bytes) -> object:
            indexes, start = _indexes(data)
            if indexes not in readers:
                readers[indexes] = self._reader(pool.FindMessageTypeByName(_name_at(files.file[-1], indexes)))
            return readers[indexes](data[start:])

        return read

    def _reader(self, descriptor: Any) -> Reader:
        name, parse = descriptor.full_name, GetMessageClass(descriptor).FromString
        convert = converter(descriptor, self._keys)
        self._advice.update(_misleading(descriptor, self._fields))
        # In proto2 a new value of an enum is an unknown field too. It matters only if the field is read.
        unread = {each for each in descriptor.fields if self._keys is not None and each.name not in self._keys}
        numbers = {each.number for each in descriptor.fields if not (each.enum_type and each in unread)}

        def read(body: bytes) -> object:
            try:
                message = parse(body)
            except (DecodeError, UnicodeDecodeError) as error:
                if "depth" in str(error).removeprefix(f"Error parsing message with type '{name}'").lower():
                    words = f"the record nests deeper than the limit of {MAX_DEPTH} levels"
                    raise UnreadableRecord("too_deep", words) from None
                hint = "; if it is framed for a Schema Registry, set `schema_registry`" if body[:1] == b"\0" else ""
                raise UnreadableRecord("malformed", f"is not the Protobuf message {name}{hint}") from None
            # The library sets aside whatever does not fit, so another message would read as all zeros.
            unknown: Any = UnknownFieldSet(message)
            if len(unknown) and (not message.ListFields() or any(each.field_number in numbers for each in unknown)):
                raise UnreadableRecord("malformed", f"has fields that do not fit the Protobuf message {name}")
            return convert(message)

        return read


def _pool_of(files: FileDescriptorSet) -> Any:
    """Each schema has its own, since two versions use the same names."""
    pool: Any = DescriptorPool()
    for file in files.file:
        pool.Add(file)
    return pool


def _names(scope: str, messages: Any) -> Iterator[str]:
    for message in messages:
        yield (name := f"{scope}.{message.name}".removeprefix("."))
        yield from _names(name, message.nested_type)


def _indexes(data: bytes) -> tuple[tuple[int, ...], int]:
    """Zigzag varints: a count, then that many indexes. A count of zero stands for [0]. Also returns where they end."""
    if data[:1] == b"\0":
        return (0,), 1
    numbers: list[int] = []
    number = shift = 0
    for at, byte in enumerate(data[: 2 * MAX_DEPTH], 1):
        number, shift = number | (byte & 0x7F) << shift, shift + 7
        if byte < 0x80:
            if number & 1:
                break
            numbers.append(number >> 1)
            number = shift = 0
            if len(numbers) > numbers[0]:
                return tuple(numbers[1:]) or (0,), at
    raise UnreadableRecord("malformed", "has a Protobuf frame with no valid message indexes")


def _name_at(file: FileDescriptorProto, indexes: tuple[int, ...]) -> str:
    name, messages = file.package, file.message_type
    for index in indexes:
        if index >= len(messages) or messages[index].options.map_entry:
            raise UnreadableRecord("malformed", f"has the message indexes {list(indexes)}, which its schema lacks")
        name, messages = f"{name}.{messages[index].name}", messages[index].nested_type
    return name.removeprefix(".")


def _misleading(descriptor: Any, fields: Fields) -> Iterator[tuple[str, str]]:
    """By path, the warnings for fields that must be able to be missing, and cannot."""
    predicting = [fields.predicted, *fields.score_fields]
    if not any(_field_at(descriptor, path) for field in predicting for path in listed(field)):
        return  # It is a label's message, which always has its label.
    others = [*predicting, fields.model, fields.id, fields.timestamp or []]
    effects = {path: "the fields after it are never tried" for field in others for path in listed(field)[:-1]}
    effects |= dict.fromkeys(listed(fields.actual), "an event without a label counts as that class")
    for path, effect in effects.items():
        if (field := _field_at(descriptor, path)) and (value := unset_value(field)) not in (None, ""):
            words = f"`{path}` in {descriptor.full_name} reads as {value!r} when it is not set, so {effect}."
            yield f"{descriptor.full_name} {path}", f"{words} Unless it is always set, declare it `optional`."


def _field_at(descriptor: Any, path: str) -> Any:
    """None if the message has no such field."""
    field, steps = None, iter(path.split("."))
    for step in steps:
        if step == EACH:
            continue
        if not (field := descriptor and descriptor.fields_by_name.get(step)):
            return None
        descriptor = field.message_type
        if is_repeated(field) and next(steps, None) and descriptor and descriptor.GetOptions().map_entry:
            descriptor = descriptor.fields_by_name["value"].message_type
    return field
