"""Split a table's lines into columns, where each line is one whole row."""

import _csv
from collections.abc import Callable, Iterable
from functools import cache
from importlib.util import module_from_spec
from operator import itemgetter
from typing import TYPE_CHECKING, Any

from monitor.events.payloads import MAX_RECORD_BYTES

if TYPE_CHECKING:
    from _csv import Reader

# Lines are bounded before they get here, and the csv module's limit would refuse a cell of 128 KiB. That limit is the
# whole program's, so this raises it in a second instance of the module.
assert _csv.__spec__ and _csv.__spec__.loader
_own_csv: Any = module_from_spec(_csv.__spec__)
_csv.__spec__.loader.exec_module(_own_csv)
_own_csv.field_size_limit(2 * MAX_RECORD_BYTES)
RowError: type[Exception] = _own_csv.Error

CellsAt = Callable[[int], list[str]]
"""The cells of the column at a place."""


def row_reader(lines: Iterable[str], delimiter: str, *, strict: bool = True) -> "Reader":
    reader: Reader = _own_csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)
    return reader


def columns_of(rows: list[list[str]]) -> CellsAt:
    return cache(lambda place: list(map(itemgetter(place), rows)))


def split_columns(lines: list[bytes], delimiter: str, width: int) -> CellsAt | None:
    """None unless every line is text within the size limit, and has `width` cells."""
    # Between two rows goes a cell that no line can hold, so that a short row cannot make up for a long one.
    joined = f"{delimiter}\n{delimiter}".encode().join(lines)
    if len(joined) > MAX_RECORD_BYTES and max(map(len, lines)) > MAX_RECORD_BYTES:
        return None
    try:
        text = joined.decode()
        # Quotes and leading spaces are the csv module's to remove. The search for one character is far quicker.
        if '"' in text or (" " in text and (text[0] == " " or delimiter + " " in text)):
            rows = list(row_reader(map(bytes.decode, lines), delimiter))
            return columns_of(rows) if len(rows) == len(lines) and set(map(len, rows)) == {width} else None
    except (UnicodeDecodeError, RowError):
        return None
    cells, step = text.split(delimiter), width + 1
    if len(cells) + 1 != len(lines) * step or cells[width::step].count("\n") != len(lines) - 1:
        return None
    return lambda place: cells[place::step]
