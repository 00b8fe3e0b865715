"""Array types and the few array idioms that the statistics share."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Codes = NDArray[np.int32]
Mask = NDArray[np.bool_]
Amounts = NDArray[Any]
"""Counts of events: integers, or floats where they are weighted."""
Selection = Ints | Mask | slice

SEGMENT_BITS = 32
"""A tally's keys hold a segment's code above this many bits. A whole model is segment 0 of its own tallies."""
WITHIN_SEGMENT = (1 << SEGMENT_BITS) - 1


def ratio(numerator: ArrayLike, denominator: ArrayLike) -> Floats:
    """numerator / denominator, and NaN, which stands for undefined, where the denominator is 0."""
    denominator = np.asarray(denominator, dtype=np.float64)
    return np.asarray(numerator / np.where(denominator == 0, np.nan, denominator))


def run_starts(*columns: NDArray[Any]) -> Ints:
    """The index of each row that differs from the one before it."""
    starts = np.empty(len(columns[0]), dtype=bool)
    starts[:1] = True
    np.not_equal(columns[0][1:], columns[0][:-1], out=starts[1:])
    for column in columns[1:]:
        starts[1:] |= column[1:] != column[:-1]
    return starts.nonzero()[0]


def stable_order(codes: NDArray[Any], highest: int) -> Ints:
    """For codes from 0 to `highest`. numpy sorts 16-bit integers in linear time."""
    return np.argsort(codes.astype(np.uint16) if highest < 2**16 else codes, kind="stable")


def groups(codes: NDArray[Any]) -> Iterator[tuple[int, Selection]]:
    """Each distinct code with its rows, which keep their order."""
    if not len(codes):
        return
    lowest, highest = int(codes.min()), int(codes.max())
    if lowest == highest:
        yield lowest, slice(None)
        return
    order = stable_order(codes - lowest, highest - lowest)
    starts = run_starts(codes[order]).tolist()
    for start, end in zip(starts, [*starts[1:], len(codes)], strict=True):
        yield int(codes[order[start]]), order[start:end]


def running_total(counts: NDArray[Any]) -> Floats:
    """The sum of the first i counts, for i from 0 to their number."""
    return np.concatenate(([0.0], np.cumsum(counts, dtype=np.float64)))


def starts_of(sizes: Ints) -> Ints:
    """Where each of these consecutive runs begins."""
    return np.cumsum(sizes) - sizes


def ranges(starts: Ints, sizes: Ints) -> Ints:
    """The indexes in each run, one run after another."""
    return np.asarray(np.repeat(starts - starts_of(sizes), sizes) + np.arange(sizes.sum()))


def counted(codes: NDArray[Any], bound: int) -> tuple[Ints, Ints]:
    """The distinct codes, ascending, and how often each occurs. All are from 0 to below `bound`."""
    if bound > 8 * len(codes):
        distinct, counts = np.unique(codes, return_counts=True)
        return distinct.astype(np.int64), counts
    counts = np.bincount(codes)
    distinct = np.flatnonzero(counts)
    return distinct, counts[distinct]


def summed(keys: Sequence[Ints], rows: Sequence[NDArray[Any]]) -> tuple[Ints, NDArray[Any]]:
    """The distinct keys of several parts, ascending, each with the sum of its rows."""
    first = keys[0]
    if len(keys) > 1 and all(len(each) == len(first) and (each == first).all() for each in keys[1:]):
        return first, sum(rows[1:], rows[0])
    every, values = np.concatenate(keys), np.concatenate(rows)
    if not len(every):
        return every, values
    order = np.argsort(every, kind="stable")
    starts = run_starts(every[order])
    return every[order[starts]], np.add.reduceat(values[order], starts)


def rows_of_segment(keys: Ints, segment: int) -> slice:
    return slice(*keys.searchsorted([segment << SEGMENT_BITS, segment + 1 << SEGMENT_BITS]).tolist())


def narrowed(counts: NDArray[Any]) -> Ints:
    """In the fewest bytes that hold them, or their negatives. numpy sums them in 64 bits all the same."""
    if counts.dtype.kind == "f":  # Weights.
        return counts
    return counts.astype(np.min_scalar_type(-1 - int(np.abs(counts).max(initial=0))), copy=False)


def sum_type(counts: NDArray[Any]) -> type[np.int64] | type[np.float64]:
    """Counts are whole, unless they are weighted."""
    return np.float64 if counts.dtype.kind == "f" else np.int64


def as_count(count: float) -> float:
    """As it is shown: an integer if it is one, and without the rounding errors of a sum of weights."""
    count = count if count == int(count) else float(f"{count:.12g}")
    return int(count) if count == int(count) else count


def no_ints() -> Ints:
    return np.zeros(0, dtype=np.int64)


def no_floats() -> Floats:
    return np.zeros(0)
