"""Named, typed columns that slice and concatenate as a whole."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from monitor.codec import StoredValue, stored_as
from monitor.stats.arrays import Codes, Floats, Ints, Mask, Selection, no_floats, ranges, starts_of


class Names(StoredValue, rename=stored_as("codes names"), frozen=True):
    """A column of text, as codes into a list of values. None stands for a missing value."""

    codes: Codes
    names: list[str | None]

    @staticmethod
    def missing(length: int) -> "Names":
        return Names(np.zeros(length, dtype=np.int32), [None])

    @staticmethod
    def of(values: Iterable[str | None]) -> "Names":
        places: dict[str | None, int] = {}
        return Names(np.array([places.setdefault(each, len(places)) for each in values], dtype=np.int32), list(places))

    @staticmethod
    def concatenate(parts: Sequence["Names"]) -> "Names":
        """The result lists each value once."""
        union = Names.of(name for part in parts for name in part.names)
        starts = starts_of(np.array([len(part.names) for part in parts]))
        codes = np.concatenate([part.codes + start for part, start in zip(parts, starts.tolist(), strict=True)])
        return Names(union.codes.take(codes), union.names)

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Selection) -> "Names":
        codes = self.codes[rows]
        if len(codes) < len(self.names):  # So that a few rows never carry a long list about.
            return Names.of(map(self.names.__getitem__, codes.tolist()))
        return Names(codes, self.names)

    def at(self, row: int) -> str | None:
        return self.names[int(self.codes[row])]

    def present(self) -> Mask:
        return np.array([name is not None for name in self.names], dtype=bool).take(self.codes)

    def tolist(self) -> list[str | None]:
        return list(map(self.names.__getitem__, self.codes.tolist()))


class Sparse(StoredValue, rename=stored_as("sizes keys values"), frozen=True):
    """A column of a few keyed numbers a row. It takes room only for the numbers that are present."""

    sizes: Ints
    """How many numbers each row has."""
    keys: Codes
    values: Floats

    @staticmethod
    def missing(length: int) -> "Sparse":
        return Sparse(np.zeros(length, dtype=np.int64), np.zeros(0, dtype=np.int32), no_floats())

    @staticmethod
    def of(rows: Sequence[Mapping[int, float]]) -> "Sparse":
        return Sparse(
            np.fromiter(map(len, rows), np.int64),
            np.fromiter(chain.from_iterable(rows), np.int32),
            np.fromiter(chain.from_iterable(row.values() for row in rows), np.float64),
        )

    @staticmethod
    def concatenate(parts: Sequence["Sparse"]) -> "Sparse":
        return Sparse(
            np.concatenate([part.sizes for part in parts]),
            np.concatenate([part.keys for part in parts]),
            np.concatenate([part.values for part in parts]),
        )

    def __len__(self) -> int:
        return len(self.sizes)

    def __getitem__(self, rows: Selection) -> "Sparse":
        entries = ranges(starts_of(self.sizes)[rows], self.sizes[rows])
        return Sparse(self.sizes[rows], self.keys[entries], self.values[entries])

    @property
    def rows(self) -> Ints:
        """The row of each number."""
        return np.repeat(np.arange(len(self)), self.sizes)

    def keeping(self, entries: Mask) -> "Sparse":
        if entries.all():
            return self
        return Sparse(np.bincount(self.rows[entries], minlength=len(self)), self.keys[entries], self.values[entries])

    def dense(self, key: int) -> Floats:
        """One key's number in each row, or NaN."""
        column, entries = np.full(len(self), np.nan), np.flatnonzero(self.keys == key)
        column[np.searchsorted(np.cumsum(self.sizes), entries, side="right")] = self.values[entries]
        return column

    def tolist(self) -> list[dict[int, float]]:
        keys, values = self.keys.tolist(), self.values.tolist()
        spans = zip(starts_of(self.sizes).tolist(), np.cumsum(self.sizes).tolist(), strict=True)
        return [dict(zip(keys[start:end], values[start:end], strict=True)) for start, end in spans]


Column = NDArray[Any] | Names | Sparse


class Columns(StoredValue, rename=stored_as("arrays names sparse"), frozen=True):
    """Columns of one length, by type and name. One that only some rows have is an array of floats, or no array."""

    arrays: dict[str, NDArray[Any]]
    names: dict[str, Names]
    sparse: dict[str, Sparse]

    @classmethod
    def of(cls, **columns: Column | None) -> Self:
        """A column that is None is left out."""
        return cls(
            {name: each for name, each in columns.items() if isinstance(each, np.ndarray)},
            {name: each for name, each in columns.items() if isinstance(each, Names)},
            {name: each for name, each in columns.items() if isinstance(each, Sparse)},
        )

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        """Where a part lacks a column, its rows have missing values."""
        if len(parts) == 1:
            return parts[0]

        def joined(kind: str, concatenate: Any, missing: Any) -> dict[str, Any]:
            held = [getattr(part, kind) for part in parts]
            return {
                name: concatenate(
                    [own[name] if name in own else missing(len(part)) for own, part in zip(held, parts, strict=True)]
                )
                for name in dict.fromkeys(name for own in held for name in own)
            }

        return cls(
            joined("arrays", np.concatenate, lambda length: np.full(length, np.nan)),
            joined("names", Names.concatenate, Names.missing),
            joined("sparse", Sparse.concatenate, Sparse.missing),
        )

    @property
    def columns(self) -> dict[str, Column]:
        return {**self.arrays, **self.names, **self.sparse}

    def __len__(self) -> int:
        return len(next(iter(self.arrays.values())))

    def __getitem__(self, rows: Selection) -> Self:
        return type(self)(
            {name: each[rows] for name, each in self.arrays.items()},
            {name: each[rows] for name, each in self.names.items()},
            {name: each[rows] for name, each in self.sparse.items()},
        )

    def where(self, mask: Mask) -> Self:
        return self if mask.all() else self[np.flatnonzero(mask)]

    def replaced(self, **columns: Column | None) -> Self:
        """None removes a column."""
        return self.of(**self.columns | columns)
