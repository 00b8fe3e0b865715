import csv
import gzip
import io
import random
import re

import pytest

from monitor.config.settings import Settings
from monitor.errors import MonitorError
from monitor.sources.files import InputFile, Roles

WANTED = {"actual", "predicted", "score", "model", "region"}
CLEAN = "actual,predicted,score\nfraud,ok,0.31\nok,ok,-1234.5\n"
ROWS = [("fraud", "ok", "0.31"), ("ok", "ok", "-1234.5")]


class Read:
    def __init__(self, path, wanted, **options):
        self.rows, self.lines, self.broken, self.keys = [], [], {}, None
        with InputFile(str(path), wanted, **options) as self.file:
            for chunk in self.file:
                self.keys = list(chunk.columns)
                self.rows += zip(*chunk.columns.values(), strict=True)
                self.lines += [int(chunk.position(index).split()[-1]) for index in range(len(chunk))]
                self.broken |= {int(position.split()[-1]): fault for position, fault in chunk.broken}


@pytest.fixture
def read(tmp_path):
    def read(content, wanted=WANTED, **options):
        path = tmp_path / "events"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return Read(path, wanted, **options)

    return read


SAVED = {
    "clean": CLEAN,
    "bom and crlf": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no final newline": CLEAN.strip(),
    "gzip": gzip.compress(CLEAN[:30].encode()) + gzip.compress(CLEAN[30:].encode()),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes with spaces": CLEAN.replace(",", " | "),
    "semicolons, decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": 'actual,predicted,score\nfraud,ok,"0,31"\nok,ok,"-1.234,5"\n',
    "thousands": CLEAN.replace("-1234.5", '"-1,234.5"'),
    "minus sign": CLEAN.replace("-", "\N{MINUS SIGN}"),
    "sep line": "sep=~\n" + CLEAN.replace(",", "~"),
    "spaces around quotes": '"actual", "predicted" , "score"\n"fraud" , "ok", 0.31\n ok ,ok,-1234.5 \n',
    "titles": "Score\nModel,fraud-v3,\nExported 31/01/2024\n\n" + CLEAN,
    "title with a quote": '"Final run\n' + CLEAN,
    "comments": "# columns: actual, predicted, score\n" + CLEAN + '# the end, at last, "really\n#done\n',
    "numpy header": "# " + CLEAN,
    "blank rows": "\n,,\n" + CLEAN.replace("\n", "\n\n , ,\n"),
    "trailing delimiters": CLEAN.replace("\n", ",\n"),
    "trailing delimiters under the header": CLEAN.replace("31\n", "31,\n").replace("5\n", "5,\n"),
    "concatenated": CLEAN.replace("31\n", "31\n\ufeffactual,predicted,score\n"),
    "index column": ",actual,predicted,score\n0,fraud,ok,0.31\n1,ok,ok,-1234.5\n",
    "ids with a hash": "#,actual,predicted,score\n#1,fraud,ok,0.31\n#2,ok,ok,-1234.5\n",
    "newlines in cells": '"long\nnote",actual,predicted,score\n"a, b\n\nc",fraud,ok,0.31\n"""",ok,ok,-1234.5\n',
}


@pytest.mark.parametrize("keep_others", [False, True], ids=["wanted", "all"])
@pytest.mark.parametrize("content", SAVED.values(), ids=SAVED)
def test_files_as_people_save_them(read, content, keep_others):
    table = read(content, keep_others=keep_others)
    assert table.keys[-3:] == ["actual", "predicted", "score"]
    assert [row[-3:] for row in table.rows] == ROWS
    assert table.broken == {}
    assert table.file.bytes_read == table.file.size


def test_header_case_yields_to_an_exact_match(read):
    table = read(" ACTUAL ,Score,score,other\n1,2,3,4\n")
    assert (table.keys, table.rows) == (["actual", "score"], [("1", "3")])
    assert table.file.columns == ["ACTUAL", "Score", "score", "other"]


def test_other_columns_can_be_kept(read):
    table = read("Title\n,Actual,note\n0,1,x\n", keep_others=True)
    assert (table.keys, table.rows) == (["actual", "note"], [("1", "x")])


def test_free_text_that_starts_like_a_comment_is_a_row(read):
    assert read("text,actual\n# Heading,spam\n", keep_others=True).rows == [("# Heading", "spam")]


def test_with_no_names_to_go_by_the_header_is_found_by_shape(read):
    table = read("Model;v3;;\n;truth;guess;p\n0;a;b;0,5\n1;b;b;1\n", {"absent"}, keep_others=True)
    assert (table.keys, table.rows) == (["truth", "guess", "p"], [("a", "b", "0.5"), ("b", "b", "1")])


def test_one_wanted_column_under_a_title_that_names_another(read):
    assert read("Model\nlabel,score\nmodel,0.5\nx,0.25\n").rows == [("0.5",), ("0.25",)]
    assert read("score\n0.5\n").rows == [("0.5",)]


def test_without_a_wanted_column_the_header_is_still_known(read):
    table = read("My export\ntruth;guess\n1;0\n0;0\n")
    assert (table.file.columns, table.rows) == (["truth", "guess"], [])


@pytest.mark.parametrize("spelling", ["NA", "n/a", "NULL", r"\N", "#N/A", "NaN", "<NA>"])
def test_missing_values(read, spelling):
    assert read(f"score,actual\n0.5,{spelling}\n{spelling},None\n").rows == [("0.5", ""), ("", "None")]


def test_na_is_text_in_segments_and_where_it_is_a_declared_class(read):
    content = "actual,region,score\nNA,NA,NA\nok,NULL,1\n"
    by_region = Roles.of(Settings(segments=["region"]))
    assert read(content, roles=by_region).rows == [("", "NA", ""), ("ok", "", "1")]
    continents = Roles.of(Settings(classes=["NA", "EU"]))
    assert read(content, roles=continents).rows[0] == ("NA", "", "")


def test_a_comma_that_may_mark_thousands_is_not_guessed(read):
    assert read("actual\tscore\na,b\t1,234\n").rows == [("a,b", "1,234")]
    assert read("actual\tscore\n1\t1,234\n1\t0,5\n").rows == [("1", "1.234"), ("1", "0.5")]


def test_faulty_rows_spare_their_neighbours(read):
    table = read(f"title\nactual,predicted,score\n1,1,0.1\n1,0\n\n0,0,0,31\n{'é' * 2**20}\n0,1,0.4\nTotal,,0.5\n")
    assert (table.rows, table.lines) == ([("1", "1", "0.1"), ("0", "1", "0.4")], [3, 8])
    assert table.broken == {
        4: "has 2 cells, but the header has 3",
        6: "has 4 cells, but the header has 3",
        7: "is longer than the limit of 1 MiB",
        9: "looks like a row of totals, not an event",
    }


def test_an_empty_last_cell_pushed_right_is_no_trailing_delimiter(read):
    table = read("note,predicted,actual\nx,1,\na,b,0,\n")
    assert (table.rows, list(table.broken)) == ([("1", "")], [3])


@pytest.mark.parametrize("last", ["c", '"c"', 'c"'])
def test_an_unclosed_quote_costs_one_row(read, last):
    table = read(f'actual,score,note\n1,0.1,"a\n0,0.2,b\n1,0.3,{last}\n')
    assert (table.rows, table.broken) == ([("0", "0.2"), ("1", "0.3")], {2: "opens a quote that is not closed"})


def test_an_unclosed_quote_early_in_a_long_file(read):
    table = read('actual,predicted\n"a,b\n' + f"{'c' * 100},d\n" * 30_000)
    assert (len(table.rows), list(table.broken), table.lines[-1]) == (30_000, [2], 30_002)


@pytest.mark.parametrize("delimiter", ",;\t")
def test_reads_back_what_the_csv_module_wrote_across_blocks(read, delimiter):
    rng = random.Random(5)
    words = ["lorem ipsum dolor sit amet" * 4, ",", ";", "\t", '"', "\r\n", "\n", "é", "#", " "]
    rows = [
        ["".join(rng.choices(words, k=8)), rng.choice("ab"), str(rng.random()), "".join(rng.choices(words, k=8))]
        for _ in range(12_000)
    ]
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows([["before", "actual", "score", "after"], *rows])
    table = read(text.getvalue())
    assert table.file.size > 2 * 2**20
    assert (table.rows, table.broken) == ([(row[1], row[2]) for row in rows], {})


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("\ufeff \n\n", "is empty"),
        (CLEAN.encode("utf-16"), "save the file as UTF-8"),
        (b"PK\3\4\x14\0\6\0", "save the file as UTF-8"),
        ((CLEAN + "café,ok,1\n").encode("cp1252"), "line 4 is not UTF-8"),
        (gzip.compress(CLEAN.encode())[:-9], "incomplete gzip"),
        ("score,actual,score\n1,1,1\n", "columns 1 and 3 are both named 'score'"),
        (CLEAN + "predicted,actual,score\n", "line 4 repeats the header with its columns in another order"),
        ("x" * 2**21, "longer than the limit"),
    ],
    ids=range(9),
)
def test_unusable_files(read, content, message):
    with pytest.raises(MonitorError, match="events.*" + re.escape(message)):
        read(content)


def test_a_missing_file_or_a_directory(tmp_path):
    with pytest.raises(MonitorError, match="No such file"):
        InputFile(str(tmp_path / "absent"), WANTED)
    with pytest.raises(MonitorError, match="directory"):
        InputFile(str(tmp_path), WANTED)


def test_random_text_raises_nothing_else(read):
    rng, rows = random.Random(2), 0
    pieces = [*',,,;\t""\n\n\n\r# 10.\0', "score", "actual", "sep=", "\ufeff", "NA", "Total"]
    for _ in range(1500):
        try:
            rows += len(read("".join(rng.choices(pieces, k=40)), keep_others=rng.choice([False, True])).rows)
        except MonitorError as error:
            assert "events" in str(error)
    assert rows > 100
