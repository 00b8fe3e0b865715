"""Message formats 0 and 1, from before Kafka 0.11, which a log keeps for as long as it keeps their records.

A message is its offset, size, CRC-32, format and attributes, in format 1 a time, and then a key and a value. The value
of a compressed one holds further messages. kafka-python's parser unpacks those whole, and can loop on a damaged one.
"""

import struct
import zlib
from collections.abc import Iterator
from typing import NamedTuple

from monitor.sources.kafka.compression import Codecs, Damage, Stream
from monitor.sources.kafka.large_batches import WHOLE_BYTES, sections_of, stand_in
from monitor.sources.kafka.record_format import Section, encoded_record

CODEC_BITS, LOG_APPEND_TIME = 0x07, 0x08
FRAME = struct.Struct(">qi")
"""In every format, a batch starts with an offset and the size of the rest."""

_HEADER = struct.Struct(">qiIBBq")
_CHECKED_FROM = 16


class _Header(NamedTuple):
    offset: int
    size: int
    crc: int
    magic: int
    attributes: int
    time: int


def sections_of_message(message: memoryview, wanted_from: int, codecs: Codecs) -> Iterator[Section]:
    outer = _header(message)
    key, value = _key_and_value(message, outer)
    codec = outer.attributes & CODEC_BITS
    batch = Section(b"", 1, outer.offset, outer.offset + 1, wanted_from, 0)
    if not codec:
        is_whole = outer.size <= WHOLE_BYTES
        batch.body = encoded_record(outer.time, 0, key, value) if is_whole else stand_in(outer.time, 0)
        yield batch
        return

    def inner() -> Iterator[tuple[int, bytes]]:
        return _as_records(Stream(codecs.unpack(codec, memoryview(value or b""))))

    batch.count = last = 0
    for offset, _ in inner():
        batch.count, last = batch.count + 1, offset
    if not (batch.count and 0 <= last <= outer.offset):
        raise Damage
    # The outer offset is that of the last inner message. Inner offsets are relative in format 1, and absolute in 0.
    batch.base_offset = outer.offset - last if outer.magic else 0
    if outer.magic and outer.attributes & LOG_APPEND_TIME:
        batch.base_time, batch.has_own_times = outer.time, False
    yield from sections_of(batch, lambda: (record for _, record in inner()))


def _as_records(stream: Stream) -> Iterator[tuple[int, bytes]]:
    """Each message's offset, and the message as a record of today's format."""
    while prefix := stream.peek(_HEADER.size):
        header = _header(prefix)
        if header.attributes & CODEC_BITS:
            raise Damage
        if header.size > WHOLE_BYTES:
            record = stand_in(header.time, header.offset)
        else:
            key, value = _key_and_value(stream.peek(FRAME.size + header.size), header)
            record = encoded_record(header.time, header.offset, key, value)
        stream.skip(FRAME.size + header.size)
        yield header.offset, record


def _header(message: bytes | memoryview) -> _Header:
    """The shortest message of format 0 is just as long as the header of format 1."""
    if len(message) < _HEADER.size:
        raise Damage
    header = _Header(*_HEADER.unpack_from(message))
    if header.magic > 1 or FRAME.size + header.size < _HEADER.size:
        raise Damage
    return header if header.magic else header._replace(time=-1)


def _key_and_value(message: bytes | memoryview, header: _Header) -> list[bytes | None]:
    fields, at = [], _HEADER.size if header.magic else _HEADER.size - 8
    for _ in range(2):
        start = at + 4
        length = int.from_bytes(message[at:start], signed=True)
        at = start + max(length, 0)
        fields.append(None if length < 0 else bytes(message[start:at]))
    if at != len(message) or zlib.crc32(message[_CHECKED_FROM:]) != header.crc:
        raise Damage
    return fields
