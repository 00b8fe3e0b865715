import gzip
import json

import pytest

from monitor.errors import MonitorError
from monitor.sources.files import InputFile

EVENTS = [{"actual": 1, "note": 'é "]}, ['}, {"actual": None, "output": {"scores": [0.5, 0.5]}}]
LINES = "".join(json.dumps(event, ensure_ascii=False) + "\n" for event in EVENTS)


@pytest.fixture
def read(tmp_path):
    def read(content):
        path = tmp_path / "events"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        with InputFile(str(path), {"actual", "predicted"}) as file:
            assert file.columns is None
            return {
                chunk.position(index).removeprefix(f"{path} "): value
                for chunk in file
                for index, value in enumerate(chunk.values)
            }

    return read


@pytest.mark.parametrize(
    "content",
    [
        LINES,
        LINES.strip(),
        LINES.replace("\n", "\r"),
        "\ufeff" + LINES.replace("\n", "\r\n\ufeff"),
        gzip.compress(LINES.encode()),
        json.dumps(EVENTS, ensure_ascii=False),
        "\ufeff\n" + json.dumps(EVENTS, indent=2).replace("\n", "\r\n"),
        "\n".join(json.dumps(event, indent=2) for event in EVENTS),
    ],
    ids=range(8),
)
def test_forms_of_json(read, content):
    assert [json.loads(value.decode()) for value in read(content).values()] == EVENTS


def test_blank_lines_are_skipped_and_faulty_ones_handed_on(read):
    assert read(b'ual": 1}\n\n{"a": 1}\n \t\n\xff\n[1]') == {
        "line 1": b'ual": 1}',
        "line 3": b'{"a": 1}',
        "line 5": b"\xff",
        "line 6": b"[1]",
    }


def test_line_numbers_hold_across_blocks_that_cut_a_crlf(read):
    lines = [b'{"n": %8d}' % number for number in range(1, 140_001)]
    content = b"\r\n".join(lines)
    assert content[2**20 - 1 : 2**20 + 1] == b"\r\n"
    assert read(content) == {f"line {number}": line for number, line in enumerate(lines, 1)}


def test_an_enormous_line_is_cut_but_stays_over_the_limit(read):
    at_limit = b'{"a": "' + b"x" * (2**20 - 9) + b'"}'
    records = read(at_limit + b'\n{"a": 1}' + b" " * (5 * 2**20) + b"x\n{}\n")
    assert records["line 1"] == at_limit
    assert 2**20 < len(records["line 2"]) < 2**21
    assert records["line 3"] == b"{}"


def test_an_array_longer_than_a_block(read):
    events = [{"n": number, "text": "é" * 40} for number in range(30_000)]
    records = read(json.dumps(events, indent=1, ensure_ascii=False))
    assert list(map(json.loads, records.values())) == events
    assert list(records)[-1] == f"line {2 + 4 * 29_999} (item 30000)"


@pytest.mark.parametrize(
    ("content", "message"),
    [('[{"a": 1},\n{"a": }]', "line 2: item 2 is not valid JSON"), ('[{"a": 1},', "incomplete")],
)
def test_a_damaged_array_is_an_error(read, content, message):
    with pytest.raises(MonitorError, match=message):
        read(content)
