"""Split the lines under a header into rows, so that a faulty row harms no other."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from monitor.errors import MonitorError
from monitor.events.payloads import MAX_RECORD_BYTES
from monitor.events.records import Rows
from monitor.sources.files.cells import ColumnCleaner, LabelCleaner, is_number
from monitor.sources.files.columns import CellsAt, RowError, columns_of, row_reader, split_columns
from monitor.sources.files.header import Header
from monitor.sources.files.roles import Roles
from monitor.sources.files.row_names import with_row_names
from monitor.sources.files.stream import not_text, positions
from monitor.sources.files.totals import TOTALS, Totals

if TYPE_CHECKING:
    from _csv import Reader

_OVERSIZED = "\r"
"""Stands for a line over the limit. No real line holds a carriage return."""


def decode_lines(name: str, lines: Sequence[bytes], first_number: int) -> list[str]:
    if max(map(len, lines), default=0) > MAX_RECORD_BYTES:
        lines = [_OVERSIZED.encode() if len(line) > MAX_RECORD_BYTES else line for line in lines]
    try:
        return list(map(bytes.decode, lines))
    except UnicodeDecodeError as error:
        raise not_text(f"{name} line {first_number + lines.index(error.object)}") from None


class Table:
    def __init__(self, name: str, header: Header, places: Mapping[str, int], roles: Roles) -> None:
        self._name = name
        self._roles = roles
        commas = header.delimiter == ";"
        labels = LabelCleaner(name, roles, decimal_comma=commas)
        self._cleaners: dict[str, ColumnCleaner] = {}
        for field in places:
            other = ColumnCleaner(
                na_is_text=field in roles.na_is_text, decimal_comma=commas, holds_scores=field in roles.scores
            )
            self._cleaners[field] = labels if field in roles.labels and field not in roles.groups else other
        self._next_line = header.last_line + 1
        self._first_row_width = 0
        self._last_cell_may_be_empty = False
        self._lay_out(header, places)

    def _lay_out(self, header: Header, places: Mapping[str, int]) -> None:
        self._header = header
        self._places = places
        self._totals = Totals(places, self._roles)
        self._width = len(header.cells)
        self._named_width = max(place for place, cell in enumerate(header.cells, 1) if cell)
        self._folded_names = [name.casefold() for name in header.names]
        self._name_set = set(self._folded_names)
        self._first_place = min(places.values())

    def read(self, batches: Iterable[list[bytes]]) -> Iterator[Rows]:
        header, batches = with_row_names(self._header, iter(batches))
        if header is not self._header:
            self._lay_out(header, {field: place + 1 for field, place in self._places.items()})
        waiting: list[bytes] = []
        for batch in batches:
            lines = waiting + batch if waiting else batch
            rows, used = self._regular_rows(lines), len(lines)
            if rows is None:
                rows, used = self._irregular_rows(lines, final=False)
            self._next_line += used
            waiting = lines[used:]
            if len(rows) or rows.broken:
                yield rows
        if waiting:
            yield self._irregular_rows(waiting, final=True)[0]

    def _reader(self, lines: Iterable[str], *, strict: bool = True) -> "Reader":
        return row_reader(lines, self._header.delimiter, strict=strict)

    def _regular_rows(self, lines: list[bytes]) -> Rows | None:
        """The usual case, read by whole columns: every line is a row of the header's width, and holds an event."""
        column = split_columns(lines, self._header.delimiter, self._width)
        if column is None or (
            not self._first_row_width and self._is_rule([column(at)[0] for at in range(self._width)])
        ):
            return None
        telling = set(map(str.casefold, map(str.strip, set(column(self._first_place)))))
        if not self._name_set.isdisjoint(telling) or ("" in telling and self._has_blank_row(column, len(lines))):
            return None
        first = column(0)
        if not TOTALS.isdisjoint(first) or ("#" in "".join(first) and any(line.startswith(b"#") for line in lines)):
            return None
        self._first_row_width = self._first_row_width or self._width
        self._last_cell_may_be_empty |= not all(column(self._width - 1))
        self._totals.note_columns(column)
        return self._chunk(column, range(self._next_line, self._next_line + len(lines)), [])

    def _has_blank_row(self, column: CellsAt, count: int) -> bool:
        blank: Sequence[int] = range(count)
        for cells in map(column, range(self._width)):
            if not (blank := [row for row in blank if not cells[row].strip()]):
                return False
        return True

    def _irregular_rows(self, encoded: list[bytes], *, final: bool) -> tuple[Rows, int]:
        """Also returns how many lines were used: the rest belong to a quoted cell that is still open."""
        lines = decode_lines(self._name, encoded, self._next_line)
        rows, numbers, broken = [], [], []
        used = 0
        for start, end, cells in self._records(lines, final):
            number, used = self._next_line + start, end
            if isinstance(cells, str):
                broken.append((f"{self._name} line {number}", cells))
            elif (
                not any(map(str.strip, cells))
                or self._is_comment(lines[start], cells)
                or self._is_header(cells, number)
                or (not self._first_row_width and self._is_rule(cells))
            ):
                continue
            elif self._totals.include(cells):
                broken.append((f"{self._name} line {number}", "looks like a row of totals, not an event"))
            elif self._fits(cells):
                rows.append(cells)
                self._totals.note_row(cells)
                numbers.append(number)
                self._first_row_width = self._first_row_width or len(cells)
                self._last_cell_may_be_empty |= len(cells) == self._width and not cells[-1]
            else:
                count = f"{len(cells)} cell{'' if len(cells) == 1 else 's'}"
                broken.append((f"{self._name} line {number}", f"has {count}, but the header has {self._width}"))
        return self._chunk(columns_of(rows), numbers, broken), used

    def _chunk(self, column: CellsAt, numbers: Sequence[int], broken: list[tuple[str, str]]) -> Rows:
        columns = {field: self._cleaners[field].clean(column(place)) for field, place in self._places.items()}
        return Rows(self._name, columns, positions(self._name, numbers), broken)

    def _fits(self, cells: list[str]) -> bool:
        if len(cells) == self._width:
            return True
        if len(cells) < self._named_width or any(cells[self._named_width :]):
            return False
        # Where the last column is sometimes empty, a surplus empty cell may be that column, pushed to the right.
        return len(cells) < self._width or len(cells) == self._first_row_width or not self._last_cell_may_be_empty

    def _is_comment(self, line: str, cells: list[str]) -> bool:
        """A row may start with # too: an id such as #1042, or free text in a column that is not read."""
        if not line.startswith("#"):
            return False
        if line.startswith("# "):
            return self._header.starts_with_match or not self._fits(cells)
        return self._width > 1 and not any(cells[1:])

    def _is_rule(self, cells: list[str]) -> bool:
        """Dashes under the header, as a line or in place of units. Single ones may be classes, but not scores."""
        scores = (cells[place : place + 1] for field, place in self._places.items() if field in self._roles.scores)
        return not "".join(cells).strip("-+: ") and (any("---" in cell for cell in cells) or ["-"] in scores)

    def _is_header(self, cells: list[str], number: int) -> bool:
        """Whether the header is repeated here, as in files joined end to end."""
        if len(cells) <= self._first_place or cells[self._first_place].strip().casefold() not in self._name_set:
            return False
        names = [cell.strip().casefold() for cell in cells if cell.strip()]
        if names != self._folded_names and sorted(names) == sorted(self._folded_names):
            raise MonitorError(
                f"{self._name} line {number} repeats the header with its columns in another order: split the file there"
            )
        return names == self._folded_names

    def _records(self, lines: list[str], final: bool) -> Iterator[tuple[int, int, list[str] | str]]:
        """The range of lines of each record, and its cells or its fault."""
        at = 0
        while at < len(lines):
            if lines[at] == _OVERSIZED:
                yield at, at + 1, "is longer than the limit of 1 MiB"
                at += 1
                continue
            # The reader goes on to the second line only if a quote is open at the end of the first.
            reader = self._reader((lines[at], ""), strict=False)
            cells = next(reader)
            record: tuple[int, list[str] | str] | None = (at + 1, cells)
            if reader.line_num > 1 and not self._is_comment(lines[at], cells):
                record = self._multiline_record(lines, at, final)
            if record is None:
                return
            yield at, *record
            at = record[0]

    def _multiline_record(self, lines: list[str], start: int, final: bool) -> tuple[int, list[str] | str] | None:
        """The end and the cells of a record whose first line leaves a quote open; None if more lines are needed."""
        first = self._without_stray_quote(lines[start])
        ran_out = False

        def continuation() -> Iterator[str]:
            nonlocal ran_out
            size = 0
            for index in range(start, len(lines)):
                size += len(lines[index]) + 1
                if size > MAX_RECORD_BYTES or lines[index] == _OVERSIZED:
                    return
                if index > start and self._are_both_rows(first, lines[index]):
                    return
                yield lines[index] + "\n"
            ran_out = True

        reader = self._reader(continuation())
        try:
            cells = next(reader, [])
        except RowError:
            cells = []
        if ran_out and not final:
            return None
        if self._fits(cells):
            return start + reader.line_num, cells
        return start + 1, "opens a quote that is not closed"

    def _without_stray_quote(self, line: str) -> list[str]:
        if line.count('"') % 2:
            line = "".join(line.rsplit('"', 1))
        return next(self._reader([line], strict=False))

    def _are_both_rows(self, first: list[str], line: str) -> bool:
        """Whether two lines read as rows of their own. A second stray quote would else close the first, legally."""
        if not self._fits(first) or not self._fits(other := self._without_stray_quote(line)):
            return False
        pairs = ((first[place], other[place]) for place in self._places.values())
        return any((one and one == another) or (is_number(one) and is_number(another)) for one, another in pairs)
