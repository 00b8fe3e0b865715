"""What the label join remembers about one id. The order of these fields is part of the stored format."""

import hashlib
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import msgspec

from monitor.stats.events import NONE

KEY_BYTES = 12


class Prediction(msgspec.Struct, array_like=True, gc=False):
    model: str
    time: float
    predicted: int
    score: float
    carried: bytes
    """Its values in any further columns."""
    counted_at: float
    """The time at which the pair is in the windows, or will be if it takes the default label."""
    label: int = NONE
    labelled_at: float = 0.0
    counted_as: int = NONE
    """The class under which the pair is in the windows."""
    counted_in_run: int = 0
    origin: int = NONE
    """With `number`, where it was read: a code in the NameList, or below 0."""
    number: float = 0.0
    answered_at: float = 0.0
    """The time of the first label that met it, once a second has. So only a packed entry needs it."""


class Entry(msgspec.Struct, array_like=True, gc=False):
    predictions: list[Prediction] = []
    labels: list[tuple[float, str]] = []
    """Each label with its time, oldest first."""
    claimed: bool = False
    """Some prediction has met one of these labels."""
    due: float = 0.0
    """When something here is next released or expires."""


def keys_of(ids: Iterable[str]) -> list[bytes]:
    """A digest keeps rows small, and ids off the disk. At 96 bits, a billion ids are unlikely to share one."""
    keys, new_digest = [], hashlib.blake2b(digest_size=KEY_BYTES).copy  # Quicker than making one.
    for each in map(str.encode, ids):
        digest = new_digest()
        digest.update(each)
        keys.append(digest.digest())
    return keys


@contextmanager
def reading_joins() -> Iterator[None]:
    """Raises a pending join that cannot be decoded as damage to the database."""
    try:
        yield
    except (ValueError, TypeError, msgspec.DecodeError) as error:
        raise sqlite3.DatabaseError(f"in a pending join, {error}") from None
