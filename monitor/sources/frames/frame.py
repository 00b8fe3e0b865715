"""A table in memory, read in pieces. Its library is imported only once such a table is given."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

import numpy as np

from monitor.errors import MonitorError
from monitor.events.positions import Positions
from monitor.events.records import Rows, Values
from monitor.sources.frames.places import places_of
from monitor.sources.frames.values import from_numpy, from_objects, in_objects, plain

_MOST_ROWS = 50_000
_MOST_CHARACTERS = 20_000_000  # As a piece would print. Python's objects take a few times as many bytes.
_SAMPLE_ROWS = 16


class Frame:
    def __init__(self, name: str, table: Any) -> None:
        self.name = name
        named = _columns_of(table)
        self.columns = [str(each) for each, _ in named]
        self._values = [each for _, each in named]

    def found(self, wanted: Collection[str]) -> list[str]:
        return list(places_of(self.name, self.columns, wanted))

    def read(self, wanted: Collection[str]) -> Iterator[Rows]:
        places = places_of(self.name, self.columns, wanted)
        columns = {field: self._sliceable(field, self._values[place]) for field, place in places.items()}
        if len(set(map(len, columns.values()))) > 1:
            lengths = ", ".join(f"{field!r} has {len(each):,}" for field, each in columns.items())
            raise MonitorError(f"{self.name} has columns of different lengths: {lengths}")
        return pieces(self.name, columns)

    def _sliceable(self, field: str, column: Any) -> Any:
        library, is_table = _library(column), hasattr(type(column), "columns")
        if library == "pandas" and not is_table:
            return getattr(column, "array", column)
        if is_table and library in ("pandas", "polars", "pyarrow") and _names_its_classes(named := _columns_in(column)):
            return _Objects({str(plain(name)): self._sliceable(field, each) for name, each in named})
        if isinstance(column, list | tuple | range) or (library in ("polars", "pyarrow") and not is_table):
            return column
        if not (array := column if np.ma.isMaskedArray(column) else np.asarray(column)).ndim:
            kind = type(column).__name__
            raise MonitorError(f"{self.name} has a {kind} for {field!r}: give an array or a list, with a value a row")
        return array[:, 0] if array.shape[1:] == (1,) else array  # As a network with one output gives its scores.


class _Objects:
    """A table within a table, such as a score for each class: each row is an object."""

    def __init__(self, columns: Mapping[str, Any]) -> None:
        self.columns = columns

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))

    def __getitem__(self, rows: slice) -> list[Any]:
        values = {name: _values_of(each[rows]) for name, each in self.columns.items()}
        return in_objects(values, np.zeros(len(range(len(self))[rows]), dtype=bool))


def _columns_in(table: Any) -> list[tuple[object, Any]]:
    return list(table.items()) if _library(table) == "pandas" else _columns_of(table)


def _names_its_classes(columns: list[tuple[object, Any]]) -> bool:
    """pandas and Polars number the columns of a plain matrix."""
    return len(columns) > 1 and any(name not in (at, f"column_{at}") for at, (name, _) in enumerate(columns))


def pieces(name: str, columns: Mapping[str, Any], rows_before: int = 0) -> Iterator[Rows]:
    """Columns of one length, a slice at a time."""
    rows, step = len(next(iter(columns.values()), ())), _MOST_ROWS
    if rows > _SAMPLE_ROWS:
        size = len(repr([list(_values_of(each[:_SAMPLE_ROWS])) for each in columns.values()]))
        step = min(step, _MOST_CHARACTERS * _SAMPLE_ROWS // size + 1)
    for start in range(0, rows, step):
        position = Positions.of(f"{name} row", range(rows_before + 1, rows_before + 1 + rows)[start : start + step])
        yield Rows(name, {field: _values_of(each[start : start + step]) for field, each in columns.items()}, position)


def _columns_of(table: Any) -> list[tuple[object, Any]]:
    library = _library(table)
    if isinstance(table, Mapping):
        return list(table.items())
    if library == "pandas" and table.ndim == 2:
        levels = [(at, name) for at, name in enumerate(table.index.names) if name is not None and name not in table]
        return [*((name, table.index.get_level_values(at)) for at, name in levels), *table.items()]
    if library == "polars" and hasattr(type(table), "get_columns"):
        return [(each.name, each) for each in table.get_columns()]
    if library == "pyarrow" and hasattr(table, "column_names"):
        from monitor.sources.frames.from_arrow import stored_ranges

        ranges = [(name, each) for name, each in stored_ranges(table.schema).items() if len(each) == len(table)]
        return [*zip(table.column_names, table.columns, strict=True), *ranges]
    raise TypeError(
        f"expected a pandas or Polars DataFrame, an Arrow table or a dict of arrays, not {type(table).__name__}"
    )


def _values_of(column: Any) -> Values:
    match _library(column):
        case "numpy":
            return from_numpy(column)
        case "pandas":
            from monitor.sources.frames.from_pandas import from_pandas

            return from_pandas(column)
        case "polars":
            from monitor.sources.frames.from_polars import from_polars

            return from_polars(column)
        case "pyarrow":
            from monitor.sources.frames.from_arrow import from_arrow

            return from_arrow(column)
    return from_objects(column)


def _library(value: object) -> str | None:
    """Whose class it is, or derives from."""
    packages = (each.__module__.partition(".")[0] for each in type(value).__mro__)
    return next((each for each in packages if each in ("numpy", "pandas", "polars", "pyarrow")), None)
