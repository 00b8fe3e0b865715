"""Array types and the few array idioms that the statistics share."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Codes = NDArray[np.int32]
Mask = NDArray[np.bool_]
Selection = Ints | Mask | slice


def ratio(numerator: ArrayLike, denominator: ArrayLike) -> Floats:
    """numerator / denominator, and NaN, which stands for undefined, where the denominator is 0."""
    denominator = np.asarray(denominator, dtype=np.float64)
    return np.asarray(numerator / np.where(denominator == 0, np.nan, denominator))


def run_starts(*columns: NDArray[Any]) -> Ints:
    """The index of each row that differs from the one before it."""
    starts = np.zeros(len(columns[0]), dtype=bool)
    starts[:1] = True
    for column in columns:
        starts[1:] |= column[1:] != column[:-1]
    return np.flatnonzero(starts)


def groups(codes: NDArray[Any]) -> Iterator[tuple[int, Selection]]:
    """Each distinct code with its rows, which keep their order."""
    if not len(codes):
        return
    lowest, highest = int(codes.min()), int(codes.max())
    if lowest == highest:
        yield lowest, slice(None)
        return
    # numpy sorts 16-bit integers in linear time.
    order = np.argsort((codes - lowest).astype(np.uint16) if highest - lowest < 2**16 else codes, kind="stable")
    starts = run_starts(codes[order]).tolist()
    for start, end in zip(starts, [*starts[1:], len(codes)], strict=True):
        yield int(codes[order[start]]), order[start:end]


def running_total(counts: NDArray[Any]) -> Floats:
    """The sum of the first i counts, for i from 0 to their number."""
    return np.concatenate(([0.0], np.cumsum(counts, dtype=np.float64)))
