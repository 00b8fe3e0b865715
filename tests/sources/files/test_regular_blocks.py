"""A block that is read by whole columns must give what its rows and cells give one by one."""

import random

import pytest

from monitor.errors import MonitorError
from monitor.events.payloads import MAX_RECORD_BYTES
from monitor.sources.files import cells
from monitor.sources.files.header import Header
from monitor.sources.files.roles import Roles
from monitor.sources.files.table import Table

NAMES = ["note", "actual", "score", "region"]
USUAL = ["0", "1", "0.25", "-1e-3", "ok"]
ODD = [
    *("", " ", "\t", "\xa0", " 1", "1 ", "a b", "NA", "NaN", "\N{MINUS SIGN}1", "0,5", "1,234", "1.234,5", "é", "\0"),
    *('"', '"a"', '""', ' "a"', '"a" ', 'a"b', '"a,b;c"', '"#"', "#", "# x", "#1", "Total", " Total", "Actual"),
]


class Counting(Table):
    regular = 0

    def _regular_rows(self, lines):
        rows = super()._regular_rows(lines)
        self.regular += rows is not None
        return rows


class RowByRow(Table):
    def _regular_rows(self, lines):
        return None


def awkward_block(chance, names, delimiter):
    rows = [chance.choices(USUAL[: chance.choice([4, 5])], k=len(names)) for _ in range(chance.randrange(1, 6))]
    for _ in range(chance.choice([0, 1, 1, 2])):
        row, other = chance.choices(rows, k=2)
        match chance.randrange(12):
            case 0:
                row[:] = chance.choices(ODD[:4], k=len(names))
            case 1:
                row[:] = [chance.choice([name, name.upper() + " "]) for name in chance.choice([names, names[::-1]])]
            case 2:
                row.append(other.pop() if other else "")
            case 3:
                row.append("")
            case 4:
                row[-1:] = [chance.choice(["", " "])]
            case 5:
                row[:] = [chance.choice(["Total", " Total", "# x", "#"]), *[""] * (len(names) - 1)]
            case _:
                place = chance.randrange(len(names))
                row[place : place + 1] = [chance.choice(ODD)]
    lines = [delimiter.join(row).encode() for row in rows]
    if chance.random() < 0.02:
        lines[-1] += chance.choice([b"\xff", b"x" * MAX_RECORD_BYTES])
    return lines


def outcome(table, blocks):
    try:
        return [(rows.columns, list(map(rows.position, range(len(rows)))), rows.broken) for rows in table.read(blocks)]
    except MonitorError as error:
        return str(error)


@pytest.mark.parametrize("delimiter", ",;\t §")
def test_regular_blocks_are_read_as_row_by_row(delimiter, monkeypatch):
    chance, regular = random.Random(delimiter), 0
    for _ in range(1000):
        names = chance.sample(NAMES, chance.randint(1, 4))
        wanted = chance.sample(names, chance.randint(1, len(names)))
        places = {name: place for place, name in enumerate(names) if name in wanted}
        roles = Roles(na_is_text=frozenset({"region"}))
        arguments = "events", Header(names, delimiter, 1, False, len(places), 0 in places.values()), places, roles
        blocks = [awkward_block(chance, names, delimiter) for _ in range(3)]
        found = outcome(table := Counting(*arguments), blocks)
        with monkeypatch.context() as patch:
            patch.setattr(cells, "_PLAIN_NUMBER_BYTES", b"")
            assert found == outcome(RowByRow(*arguments), blocks), blocks
        regular += table.regular
    assert 1000 < regular < 2500
