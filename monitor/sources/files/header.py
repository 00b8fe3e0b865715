"""Find a table's header and delimiter among its first lines, and the wanted columns in the header."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

from monitor.sources.files.cells import is_number

SEARCH_LINES = 100

_DELIMITERS = ",;\t|"
_EXCEL_HINT = re.compile(r'"?sep=(.)"?[,;\s]*', re.IGNORECASE)


@dataclass(frozen=True)
class Header:
    """One reading of a line as the header."""

    cells: list[str]
    delimiter: str
    last_line: int
    is_comment: bool
    matches: int
    """How many of the wanted names it holds."""
    starts_with_match: bool
    is_quoted: bool = False

    @property
    def names(self) -> list[str]:
        return [cell for cell in self.cells if cell]


def find_header(lines: Sequence[str], wanted: Collection[str], *, final: bool) -> Header | None:
    """The header, or None if the lines so far leave it open. With `final`, None means that all are blank.

    Two wanted names settle it at once. One may be a title ("Model,fraud-v3"), so a better line below wins.
    """
    readings, folded = [], {name.strip().casefold() for name in wanted}
    for reading in _readings(lines, folded):
        if reading.matches >= 2 and not reading.is_comment:
            return reading
        readings.append(reading)
    if not readings:
        return None
    best = max(readings, key=_rank)
    rows_follow = len(readings) > 1 and len(readings[-1].cells) > 1 and _shape(readings[-1]) == _shape(readings[-2])
    if best.matches:
        rows_follow = rows_follow or (readings[-1] is not best and _shape(readings[-1]) == _shape(best))
        return best if final or rows_follow else None
    return (_parted_by_spaces(lines, folded) or _by_shape(readings)) if final else None


def _parted_by_spaces(lines: Sequence[str], wanted: set[str]) -> Header | None:
    """As R and numpy write by default. An empty cell leaves no trace there, so all the rows must be equally long."""
    lines = ["#" + line[1:].strip() if line.startswith("#") else line.strip() for line in lines]
    readings = [_reading(lines, index, " ", wanted) for index, line in enumerate(lines) if line]
    for place, reading in enumerate(readings):
        if reading.matches >= 2:
            surplus = {len(row.names) - len(reading.names) for row in readings[place + 1 :] if not row.is_comment}
            return replace(reading, cells=reading.names) if surplus in ({0}, {1}) else None
    return None


def _readings(lines: Sequence[str], wanted: set[str]) -> Iterator[Header]:
    """Each line that is not blank, split by the delimiter that suits it best."""
    delimiters = _DELIMITERS
    for index, line in enumerate(lines):
        if hint := _EXCEL_HINT.fullmatch(line):
            delimiters = hint[1]
        elif line.strip().strip(_DELIMITERS + ' "'):
            options = [_reading(lines, index, delimiter, wanted) for delimiter in delimiters]
            yield max(options, key=lambda option: (option.matches, len(option.cells)))


def _reading(lines: Sequence[str], index: int, delimiter: str, wanted: set[str]) -> Header:
    # A spreadsheet's header cell may wrap over a few lines.
    reader = csv.reader((line + " " for line in lines[index : index + 5]), delimiter=delimiter, skipinitialspace=True)
    try:
        cells = [cell.strip() for cell in next(reader)]
    except csv.Error:
        cells = [""]
    is_comment = lines[index].startswith("#") and cells[0].casefold() not in wanted
    if is_comment:
        # numpy writes its header as a comment.
        cells[0] = cells[0].lstrip("# ") or cells[0]
    matches = len(wanted.intersection(map(str.casefold, cells)))
    starts_with_match, is_quoted = cells[0].casefold() in wanted, lines[index].startswith('"')
    return Header(cells, delimiter, index + reader.line_num, is_comment, matches, starts_with_match, is_quoted)


def _rank(reading: Header) -> tuple[int, bool, int]:
    return min(reading.matches, 2), not reading.is_comment, sum(not is_number(name) for name in reading.names)


def _shape(reading: Header) -> tuple[str, int]:
    return reading.delimiter, len(reading.cells)


def _by_shape(readings: list[Header]) -> Header:
    """With no name to go by: the first line that is about as full as the rows are."""
    readings = [reading for reading in readings if not reading.is_comment] or readings
    usual = Counter(map(_shape, reversed(readings))).most_common(1)[0][0]
    rows = [reading for reading in readings if _shape(reading) == usual]
    fullest = max(len(row.names) for row in rows)
    # A header may lack the rows' trailing delimiter, and the names of their index columns.
    return next(
        reading
        for reading in readings
        if len(reading.names) >= fullest or (_shape(reading) == usual and reading.cells[-1] and reading.names[1:])
    )
