"""R's write.table starts each row with its name, for which the header has no cell."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice

from monitor.sources.files.columns import RowError, row_reader
from monitor.sources.files.header import Header

_ROWS_LOOKED_AT = 20


def with_row_names(header: Header, batches: Iterator[list[bytes]]) -> tuple[Header, Iterator[list[bytes]]]:
    """The header, with a first cell added if the rows have names; and all the batches.

    It waits for further rows only while those so far may have names.
    """
    read: list[list[bytes]] = []
    rows: list[list[str]] = []
    while len(rows) < _ROWS_LOOKED_AT and (batch := next(batches, None)) is not None:
        read.append(batch)
        for line in islice(filter(bytes.strip, batch), _ROWS_LOOKED_AT - len(rows)):
            if not (cells := _named_row(header, line.decode(errors="replace"))):
                return header, chain(read, batches)
            rows.append(cells)
    # A surplus cell that is mostly empty comes of a trailing delimiter.
    if len({row[0] for row in rows}) == len(rows) > 1 and 2 * sum(bool(row[-1].strip()) for row in rows) > len(rows):
        header = replace(header, cells=["", *header.cells], starts_with_match=False)
    return header, chain(read, batches)


def _named_row(header: Header, line: str) -> list[str] | None:
    """R quotes a name, unless told not to. A bare number before a comma may be an id, in a row with a decimal comma."""
    try:
        cells = next(row_reader([line], header.delimiter, strict=False))
    except RowError:
        return None
    is_number = header.delimiter != "," and cells[0].isdecimal() and not cells[0].startswith("0")
    is_name = is_number or (header.is_quoted and line.startswith('"'))
    return cells if is_name and len(cells) == len(header.cells) + 1 else None
