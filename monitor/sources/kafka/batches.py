"""The record batches in a partition's answer to a fetch. No I/O."""

import struct
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from functools import partial
from operator import itemgetter

from crc32c import crc32c

from monitor.sources.kafka.client import NO_EPOCH
from monitor.sources.kafka.compression import Codecs, Damage
from monitor.sources.kafka.large_batches import WHOLE_BYTES, WHOLE_RECORDS, sections_of
from monitor.sources.kafka.old_messages import CODEC_BITS, FRAME, LOG_APPEND_TIME, sections_of_message
from monitor.sources.kafka.record_format import Section

_OUTLINE = struct.Struct(">qiiB6xi")
"""Base offset, size, leader epoch, format, and the last record's offset less the base."""
_HEADER = struct.Struct(">16xBIh4xqqq6xi")
"""Format, CRC, attributes, first and greatest time, producer id, and the number of records."""
_MAGIC_AT, _CHECKED_FROM = 16, 21
_SHORTEST_MESSAGE = 26
_TRANSACTIONAL, _CONTROL = 0x10, 0x20
_OFFSET_LIMIT = 2**62


class Batches:
    """Those that a fetch from `offset` returned. `aborted` has the first offset and producer of such transactions."""

    def __init__(self, data: bytes, offset: int, aborted: Iterable[tuple[int, int]] = ()) -> None:
        self.offset = offset
        self.next_offset = offset
        """Where the next fetch starts. The broker may cut the last batch short, and that fetch gets it again."""
        self._data = data
        self._aborted = sorted(aborted, reverse=True)
        self._outlines: list[tuple[int, int, int, int]] = []
        is_sound = self._outline()
        if self._outlines:
            self.next_offset = max(offset, self._outlines[-1][3])
        # Without progress, the same bytes would be fetched for ever.
        self._ends_in_damage = not is_sound or (bool(data) and self.next_offset == offset)

    def epoch_before(self, offset: int) -> int:
        """The leader epoch of the batch that holds the offset before this one."""
        at = bisect_left(self._outlines, offset, key=itemgetter(2)) - 1
        if at < 0 or self._data[(start := self._outlines[at][0]) + _MAGIC_AT] < 2:
            return NO_EPOCH
        return int(_OUTLINE.unpack_from(self._data, start)[2])

    def sections(self, codecs: Codecs) -> Iterator[Section]:
        """Raises Damage at a batch that cannot be read. One that has nothing to count gives an empty section."""
        data, view, offset, aborted = self._data, memoryview(self._data), self.offset, self._aborted.copy()
        aborting: set[int] = set()
        for start, stop, base_offset, next_offset in self._outlines:
            if data[start + _MAGIC_AT] < 2:
                yield from sections_of_message(view[start:stop], offset, codecs)
                continue
            _, crc, attributes, first_time, last_time, producer, count = _HEADER.unpack_from(data, start)
            if crc32c(view[start + _CHECKED_FROM : stop]) != crc or count < 0:
                raise Damage
            if attributes & (_TRANSACTIONAL | _CONTROL):
                while aborted and aborted[-1][0] < next_offset:
                    aborting.add(aborted.pop()[1])
                if attributes & _CONTROL:  # A marker ends its producer's transaction.
                    aborting.discard(producer)
                if attributes & _CONTROL or producer in aborting:
                    yield Section(b"", 0, base_offset, next_offset, offset)
                    continue
            packed, codec = view[start + _HEADER.size : stop], attributes & CODEC_BITS
            body = _head(codecs.unpack(codec, packed)) if codec else packed
            batch = Section(body, count, base_offset, next_offset, offset, first_time)
            if attributes & LOG_APPEND_TIME:
                batch.base_time, batch.has_own_times = last_time, False
            if len(body) <= WHOLE_BYTES and count <= WHOLE_RECORDS:
                yield batch
            else:
                batch.body = body = b""
                yield from sections_of(batch, partial(codecs.unpack, codec, packed))
        if self._ends_in_damage:
            raise Damage

    def _outline(self) -> bool:
        """Find the bytes and offsets that each batch spans. No CRC covers those. Returns False at a fault."""
        data, outlines, start, reached = self._data, self._outlines, 0, 0
        while start + _SHORTEST_MESSAGE <= len(data):
            if data[start + _MAGIC_AT] == 2 and start + _OUTLINE.size <= len(data):
                base_offset, size, _, magic, last_delta = _OUTLINE.unpack_from(data, start)
            else:
                (base_offset, size), magic, last_delta = FRAME.unpack_from(data, start), data[start + _MAGIC_AT], 0
            stop = start + FRAME.size + size
            if stop > len(data):
                break
            if magic > 2 or stop - start < (_HEADER.size if magic == 2 else _SHORTEST_MESSAGE) or last_delta < 0:
                return False
            if not reached <= base_offset < _OFFSET_LIMIT:
                # If the batch before leapt ahead, then its offset is the wrong one, and would hide those it passed.
                if outlines and outlines[-1][2] > (outlines[-2][3] if len(outlines) > 1 else self.offset):
                    outlines.pop()
                return False
            reached = base_offset + last_delta + 1
            outlines.append((start, stop, base_offset, reached))
            start = stop
        return True


def _head(pieces: Iterator[bytes]) -> bytes:
    """All of them, or else a little more than WHOLE_BYTES."""
    held, size = [], 0
    for piece in pieces:
        held.append(piece)
        size += len(piece)
        if size > WHOLE_BYTES:
            break
    return b"".join(held)
