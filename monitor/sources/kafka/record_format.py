"""The records within Kafka's batches, decoded many at a time.

A record is its length, an unused byte, its time and offset less the batch's, its key, its value and its headers.
Numbers are zigzag varints, and a key or a value follows its length, which is -1 for null.
"""

from collections.abc import Sequence
from contextlib import suppress
from itertools import repeat

import msgspec
import numpy as np
from numpy.typing import NDArray

from monitor.events.records import Slices
from monitor.sources.kafka.compression import Damage
from monitor.stats.arrays import Ints, Mask

_VARINT_SHIFTS = range(0, 64, 7)
_CHECKED_HEADERS = 64
"""Each takes a pass, and one record could claim millions."""


class Section(msgspec.Struct, gc=False):
    """Whole records, unpacked: those of one batch, or some of those of a large one."""

    body: bytes | memoryview
    count: int
    base_offset: int
    next_offset: int
    wanted_from: int
    """A fetch that starts within a batch gets all of it."""
    base_time: int = -1
    has_own_times: bool = True
    """False if the broker stamped the batch, and every record has `base_time`."""


class Decoded:
    """The wanted records of the sections that come before the first damaged one."""

    def __init__(self, sections: Sequence[Section]) -> None:
        self._buffer = buffer = b"".join([*[each.body for each in sections], b"\0"])
        data = np.frombuffer(buffer, np.uint8)
        counts = _integers([each.count for each in sections])
        owners = np.repeat(np.arange(len(sections)), counts)
        edges = np.full(len(owners) + 1, -1)
        walked = record_edges(buffer, len(owners))
        edges[: len(walked)] = _integers(walked)

        lengths, starts = _varints(data, edges[:-1])
        time_deltas, at = _varints(data, starts + 1)
        offset_deltas, keys_at = _varints(data, at)
        key_lengths, at = _varints(data, keys_at)
        value_lengths, values_at = _varints(data, at + key_lengths.clip(0, len(data)))
        headers_at = values_at + value_lengths.clip(0, len(data))
        offsets = _integers([each.base_offset for each in sections])[owners] + offset_deltas

        ends = edges[1:]
        is_sound = (starts + lengths == ends) & _headers_fit(data, headers_at, ends)
        is_sound &= (offset_deltas >= 0) & (offsets < _integers([each.next_offset for each in sections])[owners])
        is_sound[1:] &= (offsets[1:] > offsets[:-1]) | (owners[1:] != owners[:-1])
        is_whole = edges[counts.cumsum()] == _integers([len(each.body) for each in sections]).cumsum()
        is_whole[owners[~is_sound]] = False
        self.sound_sections = len(sections) if is_whole.all() else int(is_whole.argmin())

        is_wanted = offsets >= _integers([each.wanted_from for each in sections])[owners]
        is_wanted &= owners < self.sound_sections
        rows = slice(None) if is_wanted.all() else is_wanted
        self.sections = owners[rows]
        """The index of each record's section."""
        self.offsets = offsets[rows]
        self.milliseconds = _integers([each.base_time for each in sections])[self.sections]
        self.milliseconds += time_deltas[rows] * _integers([each.has_own_times for each in sections])[self.sections]
        self._keys_at, self._headers_at, self._ends = keys_at[rows], headers_at[rows], ends[rows]
        self.values: Sequence[bytes | None] = Slices(buffer, values_at[rows], self._headers_at)
        if (is_null := value_lengths[rows] < 0).any():
            self.values = [None if null else value for value, null in zip(self.values, is_null.tolist(), strict=True)]

    def key(self, row: int) -> bytes | None:
        return _field(self._buffer, self._keys_at.item(row))[0]

    def headers(self, row: int) -> dict[str, bytes | None]:
        """None at all if they are malformed, or if a name is not UTF-8."""
        encoded, headers = self._buffer[self._headers_at.item(row) : self._ends.item(row)], {}
        try:
            count, at = varint(encoded, 0)
            for _ in range(count):
                name, at = _field(encoded, at)
                headers[(name or b"").decode()], at = _field(encoded, at)
        except (Damage, UnicodeDecodeError):
            return {}
        return headers if at == len(encoded) else {}


def record_edges(buffer: bytes, count: int) -> list[int]:
    """Where `count` records start, and where the last one ends. Fewer if the buffer ends first.

    Only this must go record by record. It ignores the sign of a length, so it always moves on.
    """
    edges, at = [0], 0
    with suppress(IndexError, Damage):
        for _ in repeat(None, count):
            low = buffer[at]
            if low < 128:
                at += _ONE_BYTE_STEPS[low]
            elif (high := buffer[at + 1]) < 128:
                at += _TWO_BYTE_STEPS[high][low]
            else:
                length, at = varint(buffer, at)
                at += min(abs(length), len(buffer))
            edges.append(at)
    return edges


# Looking a record's size up is quicker than working it out.
_ONE_BYTE_STEPS = [1 + low // 2 for low in range(128)]
_TWO_BYTE_STEPS = [[2 + low % 128 // 2 + high * 64 for low in range(256)] for high in range(128)]


def varint(buffer: bytes, at: int) -> tuple[int, int]:
    """The number at `at`, and where it ends."""
    bits = 0
    with suppress(IndexError):
        for shift in _VARINT_SHIFTS:
            byte = buffer[at]
            at += 1
            bits |= (byte & 127) << shift
            if byte < 128:
                return (bits >> 1) ^ -(bits & 1), at
    raise Damage


def encoded_record(time_delta: int, offset_delta: int, key: bytes | None, value: bytes | None) -> bytes:
    parts = [b"\0", _encoded_varint(time_delta), _encoded_varint(offset_delta)]
    for field in (key, value):
        parts += [_encoded_varint(-1 if field is None else len(field)), field or b""]
    body = b"".join([*parts, b"\0"])
    return _encoded_varint(len(body)) + body


def _encoded_varint(number: int) -> bytes:
    bits, encoded = 2 * number if number >= 0 else -2 * number - 1, bytearray()
    while bits >= 128:
        encoded.append(bits & 127 | 128)
        bits >>= 7
    return bytes([*encoded, bits])


def _field(buffer: bytes, at: int) -> tuple[bytes | None, int]:
    length, at = varint(buffer, at)
    return (None, at) if length < 0 else (buffer[at : at + length], at + length)


def _headers_fit(data: NDArray[np.uint8], at: Ints, ends: Ints) -> Mask:
    """Whether each record's headers fill just the rest of it."""
    left, at = _varints(data, at)
    for _ in range(_CHECKED_HEADERS):
        if not len(rows := np.flatnonzero((left > 0) & (at < ends))):
            break
        name_lengths, names_at = _varints(data, at[rows])
        value_lengths, values_at = _varints(data, names_at + name_lengths.clip(0, len(data)))
        at[rows] = values_at + value_lengths.clip(0, len(data))
        left[rows] = np.where(name_lengths < 0, -1, left[rows] - 1)
    return np.where(left > 0, at < ends, (left == 0) & (at == ends))


def _varints(data: NDArray[np.uint8], at: Ints) -> tuple[Ints, Ints]:
    """`varint` at many places. In place of one that never ends, it gives a place past the data."""
    byte = data.take(at, mode="clip")
    bits, at, goes_on = (byte & 127).astype(np.uint64), at + 1, byte > 127
    for shift in _VARINT_SHIFTS[1:]:
        if not goes_on.any():
            break
        byte = data.take(at, mode="clip") * goes_on
        bits |= (byte & 127).astype(np.uint64) << shift
        at += goes_on
        goes_on = byte > 127
    else:
        at[goes_on | (byte > 1)] = len(data)
    return (bits >> 1).view(np.int64) ^ -(bits & 1).view(np.int64), at


def _integers(values: Sequence[int]) -> Ints:
    return np.fromiter(values, np.int64, len(values))
