"""Decides when librdkafka's fetches must be tiny.

The library unpacks all of a fetch at once, and a mebibyte can hold gigabytes. Tiny fetches bound that, but are slow.
So they are used until the records prove ordinary, and again whenever they are large and compress extremely well.
"""

from collections.abc import Iterable

import zstandard

TINY_FETCH_BYTES = 4096

_LARGE_RECORD_BYTES = 2048
_EXTREME_RATIO = 50
_SAMPLE_BYTES = 64 << 10
_FIRST_PROOF_RECORDS = 100
_LATER_PROOF_RECORDS = 10_000
"""Many more, since each change of size takes a new connection."""


class Caution:
    def __init__(self) -> None:
        self._proof_owed = _FIRST_PROOF_RECORDS

    @property
    def is_needed(self) -> bool:
        return self._proof_owed > 0

    def note(self, count: int, size: int, values: Iterable[bytes | None]) -> None:
        """Account for `count` records, whose values have `size` bytes in all."""
        if size > max(count * _LARGE_RECORD_BYTES, _SAMPLE_BYTES) and _compress_extremely(values):
            self._proof_owed = _LATER_PROOF_RECORDS
        else:
            self._proof_owed -= count


def _compress_extremely(values: Iterable[bytes | None]) -> bool:
    """The library does not say how large they were in the fetch, so the largest are compressed again."""
    sample = b""
    for value in sorted(filter(None, values), key=len, reverse=True):
        sample += value
        if len(sample) >= _SAMPLE_BYTES:
            break
    return len(sample) > _EXTREME_RATIO * len(zstandard.compress(sample, 1))
