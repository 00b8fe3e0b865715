"""What the label join remembers about one id. The order of these fields is part of the stored format."""

import hashlib
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager

import msgspec

from monitor.stats.events import NONE

KEY_BYTES = 12
_EMPTY_DIGEST = hashlib.blake2b(digest_size=KEY_BYTES)


class Prediction(msgspec.Struct, array_like=True, gc=False):
    model: str
    time: float
    predicted: int
    scores: dict[int, float]
    segments: dict[str, str]
    counted_at: float
    """The time at which the pair is in the windows, or will be if it takes the default label."""
    label: int = NONE
    labelled_at: float = 0.0
    counted_as: int = NONE
    """The class under which the pair is in the windows."""
    counted_in_run: int = 0
    others: dict[str, float | str] | None = None
    """Its values in any further columns."""


class Entry(msgspec.Struct, array_like=True, gc=False):
    predictions: list[Prediction] = []
    labels: list[tuple[float, str]] = []
    """Each label with its time, oldest first."""
    claimed: bool = False
    """Some prediction has met one of these labels."""
    due: float = 0.0
    """When something here is next released or expires."""


def key_of(event_id: str) -> bytes:
    """A digest keeps rows small, and ids off the disk. At 96 bits, a billion ids are unlikely to share one."""
    digest = _EMPTY_DIGEST.copy()  # Quicker than making one.
    digest.update(event_id.encode())
    return digest.digest()


@contextmanager
def reading_joins() -> Iterator[None]:
    """Raises a pending join that cannot be decoded as damage to the database."""
    try:
        yield
    except (ValueError, TypeError) as error:
        raise sqlite3.DatabaseError(f"in a pending join, {error}") from None
