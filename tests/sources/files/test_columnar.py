import gzip
import io
import json
import os
import random
import sys
from datetime import date, datetime, timedelta
from decimal import Decimal
from uuid import UUID
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pyarrow import feather, ipc, parquet

from monitor import MonitorError, evaluate
from monitor.commands.send import _values
from monitor.events.records import Times
from monitor.events.times import parse_times
from monitor.sources.files import InputFile
from monitor.sources.frames import Frame
from monitor.sources.frames.values import from_numpy
from tests.services.monitor import Service, result_in

EVENTS = pa.table({"Actual": [1, 0, 1, None], "predicted": ["1", "0", "0", "1"], "score": [0.9, 0.1, 0.4, 0.8]})
COUNTS = {"0": {"0": 1}, "1": {"0": 1, "1": 1}}


def write_stream(table, sink):
    with ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)


WRITERS = {"Parquet file": parquet.write_table, "Arrow file": feather.write_feather, "Arrow stream": write_stream}


def encoded(form, table=EVENTS):
    WRITERS[form](table, sink := io.BytesIO())
    return sink.getvalue()


def sent(chunks):
    """As `monitor send` writes them."""
    return [json.loads(value) for chunk in chunks for value in _values(chunk, {}, is_sheet=False)[0].values()]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "events"


ID = UUID(int=2**100 + 5)
TYPES = [
    (pa.int8(), [-128, None, 127], None),
    (pa.int64(), [2**53 + 1, None, 0], None),
    (pa.uint64(), [2**64 - 1, None, 3], None),
    (pa.uint8(), [255, None, 0], None),
    (pa.bool_(), [True, None, False], None),
    (pa.float32(), [0.7, None, float("-inf")], [0.7, None, "-inf"]),
    (pa.decimal128(30, 2), [Decimal("0.31"), None, Decimal(10**20 + 1)], [0.31, None, 10**20 + 1]),
    (pa.dictionary(pa.int8(), pa.string()), ["a", None, "b"], None),
    (pa.large_string(), ["é", None, ""], None),
    (pa.binary(), [b"cat", None, b"\xff"], ["cat", None, "\\xff"]),
    (pa.date32(), [date(2024, 1, 31), None, date(1, 1, 1)], ["2024-01-31", None, "0001-01-01"]),
    (pa.timestamp("ns"), [10**9 + 1, None, 0], ["1970-01-01T00:00:01.000000001", None, "1970-01-01"]),
    (pa.timestamp("ms", "Asia/Tokyo"), [1500, None, 0], ["1970-01-01T00:00:01.500Z", None, "1970-01-01T00:00Z"]),
    (pa.null(), [None] * 3, None),
    (pa.string(), [None] * 3, None),
    (pa.list_(pa.float32()), [[0.7, None], None, []], None),
    (pa.large_list(pa.list_(pa.int64())), [[[1], None, []], None, [[2**53 + 1, None]]], None),
    (pa.list_(pa.float32(), 2), [[0.7, 0.3], [0.1, None], [1, 0]], None),
    (
        pa.struct({"p": pa.float32(), "l": pa.list_(pa.string())}),
        [{"p": 0.7, "l": ["a"]}, None, {"p": None, "l": None}],
        None,
    ),
]
ONLY_IN_ARROW = [
    (pa.map_(pa.int32(), pa.float32()), [[(0, 0.3), (1, 0.7)], None, []], [{"0": 0.3, "1": 0.7}, None, {}]),
    (pa.uuid(), [ID.bytes, None, ID.bytes], [str(ID), None, str(ID)]),
]


@pytest.mark.parametrize(("kind", "given", "read"), TYPES + ONLY_IN_ARROW, ids=lambda each: str(each)[:30])
def test_each_type_is_read_as_json_would_have_it(kind, given, read, path):
    table, expected = pa.table({"x": pa.array(given * 10, kind)}), [{"x": each} for each in read or given] * 10
    for form in WRITERS:
        path.write_bytes(encoded(form, table))
        with InputFile(str(path), ["x"]) as file:
            assert sent(file) == expected
    frames = [table, pa.concat_tables([table[:4], table[4:]]), table.to_pandas(types_mapper=pd.ArrowDtype)]
    for frame in frames + [pl.from_arrow(table)] * ((kind, given, read) in TYPES):
        assert sent(Frame("frame", frame).read(["x"])) == expected
        assert sent(Frame("frame", frame[13:15]).read(["x"])) == expected[13:15]


def test_narrow_floats_are_read_as_they_print():
    chance = np.random.default_rng(0)
    for kind in (np.float32, np.float16):
        narrow = (chance.normal(size=20_000) * 10.0 ** chance.integers(-4, 4, 20_000)).astype(kind)
        assert from_numpy(narrow).tolist() == [float(str(each)) for each in narrow]
    any_bits = chance.integers(2**32, size=20_000, dtype=np.uint32).view(np.float32)
    np.testing.assert_array_equal(from_numpy(any_bits).astype(np.float32), any_bits)


@pytest.mark.parametrize("zone", [*map(ZoneInfo, ["UTC", "Europe/Paris", "Australia/Lord_Howe"])], ids=str)
def test_times_without_a_zone_are_in_timezone(zone):
    moments = [datetime(2024, 1, 1) + timedelta(minutes=37 * step, seconds=0.5) for step in range(15_000)]
    seconds, faults = parse_times(Times(np.array([*moments, None], "M8[ns]"), is_utc=False), zone, None)
    assert seconds[:-1].tolist() == [each.replace(tzinfo=zone).timestamp() for each in moments]
    assert np.isnan(seconds[-1]) and not faults


def test_a_time_outside_the_calendar_costs_only_itself():
    report = evaluate(EVENTS.append_column("timestamp", pa.array([5, 2**62, 45_000, None], pa.timestamp("s", "UTC"))))
    assert (report.to_dict()["unreadable"], report.to_dict()["time"]) == ({"time": 1}, 45_000)
    assert "the frame row 2" in report.warnings[0]


@pytest.mark.parametrize("form", WRITERS)
def test_paths_reach_into_structs_lists_and_maps(form, path):
    scores = pa.array([[("cat", 0.8), ("dog", 0.2)], [("dog", 0.4), ("cat", 0.6)]], pa.map_(pa.string(), pa.float32()))
    truth = [{"names": ["cat"]}, {"names": ["dog"]}]
    path.write_bytes(encoded(form, pa.table({"truth": truth, "scores": scores, "truth.names": [None, None]})))
    result = result_in(evaluate(path, actual="truth.names.0").to_dict())
    assert result["confusion"] == {"cat": {"cat": 1}, "dog": {"cat": 1}}
    assert result["classes"]["dog"]["roc_auc"] == 1


@pytest.mark.parametrize("form", WRITERS)
def test_an_index_that_pandas_keeps_only_as_a_range(form, path):
    table = pa.Table.from_pandas(EVENTS.to_pandas().set_axis(pd.RangeIndex(10, 18, 2, name="id")))
    assert "id" not in table.column_names
    labels = {"id": [16, 10], "actual": [0, 1]}
    path.write_bytes(encoded(form, table.drop_columns("Actual")))
    for given in (path, table.drop_columns("Actual")):
        assert result_in(evaluate(given, labels=labels).to_dict())["confusion"] == {"0": {"1": 1}, "1": {"1": 1}}
    path.write_bytes(encoded(form, table[1:]))
    with pytest.raises(MonitorError, match="pandas index 'id' that does not fit"):
        evaluate(path, labels=labels)


def test_only_the_wanted_columns_are_read_and_in_pieces(path):
    rows = 120_000
    table = pa.table({"notes": np.arange(rows), "actual": [[1]] * (rows - 1) + [[0, 0]], "score": np.ones(rows)})
    parquet.write_table(table, path)
    notes = parquet.read_metadata(path).row_group(0).column(0)
    with path.open("r+b") as file:
        file.seek(notes.data_page_offset)
        file.write(b"\xff" * 1000)
    with InputFile(str(path), ["score", "absent"]) as file:
        chunks = list(file)
        assert (file.columns, file.found, file.bytes_read) == (table.column_names, ["score"], file.size)
    assert sum(map(len, chunks)) == rows and len(chunks) > 2
    assert chunks[-1].position(len(chunks[-1]) - 1) == f"{path} row {rows}"
    with pytest.raises(MonitorError, match="damaged"):
        evaluate(path, segment="notes")


def test_wide_rows_come_in_smaller_pieces(path):
    parquet.write_table(pa.table({"scores": pa.FixedSizeListArray.from_arrays(np.full(3_000_000, 1 / 3), 1000)}), path)
    with InputFile(str(path), ["scores"]) as file:
        assert len(next(iter(file))) < 1500


@pytest.mark.parametrize("form", WRITERS)
def test_damage_is_an_error_and_never_a_crash(form, path):
    whole, chance, refused = encoded(form), random.Random(0), 0
    for size in (9, len(whole) // 2, len(whole) - 12):
        path.write_bytes(whole[:size])
        with pytest.raises(MonitorError, match=f"{form} that is damaged, incomplete"):
            evaluate(path)
    for _ in range(300):
        at = chance.randrange(8, len(whole))
        path.write_bytes(whole[:at] + chance.randbytes(1) + whole[at + 1 :])
        try:
            with InputFile(str(path), EVENTS.column_names) as file:
                sent(file)
        except MonitorError:
            refused += 1
    assert refused > 30


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (gzip.compress(encoded("Parquet file")), "is a Parquet file, which .* cannot be piped or gzipped"),
        (encoded("Arrow stream") * 2, "goes on after the end of its Arrow stream"),
        (b"FEA1\0\0\0\0", "Feather file of version 1"),
        (encoded("Parquet file", EVENTS[:0]), "holds no events"),
        (encoded("Arrow file", EVENTS.rename_columns(["a", "b", "c"])), r"Its columns are \['a', 'b', 'c'\]"),
        (encoded("Arrow file", EVENTS.rename_columns(["score", "b", "score"])), "1 and 3 are both named 'score'"),
    ],
    ids=range(6),
)
def test_refusals(content, words, path):
    path.write_bytes(content)
    with pytest.raises(MonitorError, match=words):
        evaluate(path)


@pytest.mark.parametrize("content", [b"PAR1,actual,predicted\n5,1,0\n", b"PAR1\tactual\tpredicted\n5\t1\t0\n"])
def test_a_table_may_start_as_parquet_does(content, path):
    path.write_bytes(content)
    assert evaluate(path).to_dict()["events"] == 1


@pytest.mark.parametrize("form", WRITERS)
def test_from_a_pipe(form):
    reading, writing = os.pipe()
    os.write(writing, gzip.compress(encoded(form)) if "stream" in form else encoded(form))
    os.close(writing)
    with os.fdopen(reading):
        if "stream" in form:
            assert result_in(evaluate(f"/dev/fd/{reading}").to_dict())["confusion"] == COUNTS
        else:
            with pytest.raises(MonitorError, match=f"{form}, which .* cannot be piped"):
                evaluate(f"/dev/fd/{reading}")


@pytest.mark.parametrize("form", WRITERS)
def test_without_the_extra(form, path, monkeypatch):
    path.write_bytes(encoded(form))
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    monkeypatch.delitem(sys.modules, "monitor.sources.files.columnar", raising=False)
    with pytest.raises(MonitorError, match=f"{form}, which needs the `parquet` extra"):
        evaluate(path)


def test_run_counts_each_batch_of_a_stream_as_it_comes_and_stops_while_waiting():
    with Service("run", "--input", "-") as service:
        writer = ipc.new_stream(pipe := service.process.stdin, EVENTS.schema)
        for events in (4, 8):
            writer.write_table(EVENTS)
            pipe.flush()
            report = service.report_at(events)
        assert result_in(report)["confusion"] == {"0": {"0": 2}, "1": {"0": 2, "1": 2}}
        assert service.stop() == 0
