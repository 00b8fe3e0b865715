"""A batch that is too large to hold unpacked, as sections of bounded size."""

from bisect import bisect_right
from collections.abc import Callable, Iterator

from msgspec.structs import replace

from monitor.events.payloads import MAX_RECORD_BYTES
from monitor.sources.kafka.compression import Damage, Stream
from monitor.sources.kafka.record_format import Decoded, Section, encoded_record, record_edges, varint

WHOLE_BYTES = 8 << 20
"""The most that is held of one batch, or of one record with its key and headers."""
WHOLE_RECORDS = 20_000

_SECTION_BYTES = 1 << 20
_SECTION_RECORDS = 10_000
_PREFIX_BYTES = 32


def sections_of(batch: Section, unpack: Callable[[], Iterator[bytes]]) -> Iterator[Section]:
    """Unpacks the batch twice, so that no record is handed on unless all of them are sound."""
    next_offsets, total = [batch.base_offset], 0
    for body, count in _split(Stream(unpack())):
        decoded = Decoded([replace(batch, body=body, count=count, wanted_from=0)])
        total += count
        if not decoded.sound_sections or decoded.offsets[0] < next_offsets[-1] or total > batch.count:
            raise Damage
        next_offsets.append(decoded.offsets.item(-1) + 1)
    if total != batch.count:
        raise Damage
    for (body, count), next_offset in zip(_split(Stream(unpack())), next_offsets[1:], strict=True):
        if next_offset > batch.wanted_from:
            yield replace(batch, body=body, count=count, next_offset=next_offset)
    yield replace(batch, body=b"", count=0)  # Compaction may have removed the last records.


def stand_in(time_delta: int, offset_delta: int) -> bytes:
    """Takes the place of a record that is not held, and is rejected for its size as that one would be."""
    return encoded_record(time_delta, offset_delta, None, bytes(MAX_RECORD_BYTES + 1))


def _split(stream: Stream) -> Iterator[tuple[bytes, int]]:
    """Runs of whole records, and how many each has."""
    while prefix := stream.peek(_PREFIX_BYTES):
        length, start = varint(prefix, 0)
        if length <= 0:
            raise Damage
        if length > WHOLE_BYTES:
            time_delta, at = varint(prefix, start + 1)
            stream.skip(start + length)
            yield stand_in(time_delta, varint(prefix, at)[0]), 1
            continue
        window = stream.peek(max(start + length, _SECTION_BYTES))
        edges = record_edges(window, _SECTION_RECORDS)
        count = bisect_right(edges, len(window)) - 1
        if not count:
            raise Damage
        stream.skip(edges[count])
        yield window[: edges[count]], count
