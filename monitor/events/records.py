"""What a source hands to the decoder."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from monitor.stats.arrays import Codes, Ints, starts_of


@dataclass(frozen=True, eq=False)
class Slices(Sequence[bytes]):
    """Values that lie in one buffer. Each is cut out as it is read, while it is still in the processor's cache."""

    buffer: bytes
    starts: Ints
    stops: Ints

    @staticmethod
    def of(values: Sequence[bytes]) -> "Slices":
        sizes = np.fromiter(map(len, values), np.int64, len(values))
        return Slices(b"".join(values), starts := starts_of(sizes), starts + sizes)

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, row: Any) -> Any:
        if isinstance(row, slice):
            return Slices(self.buffer, self.starts[row], self.stops[row])
        return self.buffer[self.starts[row] : self.stops[row]]

    def __iter__(self) -> Iterator[bytes]:
        buffer = self.buffer
        return (buffer[start:stop] for start, stop in zip(self.starts.tolist(), self.stops.tolist(), strict=True))


@dataclass(frozen=True)
class Records:
    """Encoded records from one topic or file."""

    origin: str
    values: Sequence[bytes | None]
    position: Callable[[int], str]
    """Where a record is, such as "predictions[3] offset 17". It reaches examples only if it is a `Positions`."""
    times: NDArray[np.float64] | None = None
    """Record times in epoch seconds, NaN where a record has none. Files have none."""
    key: Callable[[int], bytes | None] = lambda index: None
    headers: Callable[[int], Mapping[str, bytes | None]] = lambda index: {}

    def __len__(self) -> int:
        return len(self.values)

    def subset(self, rows: list[int]) -> "Records":
        return Records(
            self.origin,
            [self.values[row] for row in rows],
            lambda index: self.position(rows[index]),
            None if self.times is None else self.times[rows],
            lambda index: self.key(rows[index]),
            lambda index: self.headers(rows[index]),
        )


@dataclass(frozen=True, eq=False)
class Coded(Sequence[Any]):
    """A column whose values repeat, so that each is read only once."""

    codes: Codes
    distinct: "Values"

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, row: Any) -> Any:
        return Coded(self.codes[row], self.distinct) if isinstance(row, slice) else self.distinct[self.codes[row]]

    def __iter__(self) -> Iterator[Any]:
        return map(as_list(self.distinct).__getitem__, self.codes.tolist())


@dataclass(frozen=True, eq=False)
class Times(Sequence[str | None]):
    """A column of dates or timestamps. To all but the reader of times it is ISO 8601 text."""

    moments: NDArray[np.datetime64]
    is_utc: bool
    """Otherwise they have no zone."""

    def __len__(self) -> int:
        return len(self.moments)

    def __getitem__(self, row: Any) -> Any:
        if isinstance(row, slice):
            return Times(self.moments[row], self.is_utc)
        return next(iter(Times(self.moments[[row]], self.is_utc)))

    def __iter__(self) -> Iterator[str | None]:
        for text in np.datetime_as_string(self.moments, "auto", "UTC" if self.is_utc else "naive").tolist():
            # numpy writes midnight as a date, with no zone.
            yield None if text == "NaT" else f"{text}T00:00Z" if self.is_utc and "T" not in text else text


Values = Sequence[Any] | NDArray[Any]
"""One field of many records: text or other values as JSON has them, or else an array of numbers, NaN for a null."""


def is_null(value: Any) -> bool:
    """A table's null is an empty cell, and an array's is NaN."""
    return bool(value is None or value == "" or value != value)


def as_list(values: Values) -> Sequence[Any]:
    """With Python's own numbers."""
    return values.tolist() if isinstance(values, np.ndarray) else values


@dataclass(frozen=True)
class Rows:
    """Rows of a table, column by column."""

    origin: str
    columns: Mapping[str, Values]
    position: Callable[[int], str]
    broken: Sequence[tuple[str, str]] = ()
    """The position and the fault of each row that could not be split into the columns."""

    def __len__(self) -> int:
        return len(next(iter(self.columns.values()), ()))
