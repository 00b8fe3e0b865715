"""However the same events are held, they give the same report."""

import csv
import json
from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pyarrow import feather, ipc, parquet
from sklearn.metrics import recall_score, roc_auc_score

from monitor import evaluate
from tests.services.monitor import monitor, result_in

ROWS = 600
OPTIONS = {"segment": "region", "windows": ["1h", 100], "threshold": 0.7, "min_recall": 0.9}
FLAGS = ["--segment=region", "--window=1h", "--window=100", "--threshold=0.7", "--min-recall=0.9"]


def make_columns():
    random = np.random.default_rng(0)
    actual = (random.random(ROWS) < 0.4).astype(int)
    scores = (0.6 * random.random(ROWS) + 0.4 * actual).round(2)

    def with_gaps(values, share):
        return [None if random.random() < share else each for each in values]

    return {
        "id": [2**53 + row for row in range(ROWS)],
        "actual": with_gaps(actual.tolist(), 0.2),
        "score": scores.tolist(),
        "timestamp": [datetime(2024, 3, 1, tzinfo=UTC) + timedelta(seconds=20.25 * row) for row in range(ROWS)],
        "region": with_gaps(random.choice(["eu", "NA", "ásia"], ROWS).tolist(), 0.1),
        "model": random.choice(["a", "b"], ROWS).tolist(),
    }


COLUMNS = make_columns()
TABLE = pa.table(COLUMNS)
NARROW = TABLE.cast(
    pa.schema(
        {
            "id": pa.uint64(),
            "actual": pa.bool_(),
            "score": pa.float32(),
            "timestamp": pa.timestamp("ms", "Asia/Tokyo"),
            "region": pa.string(),
            "model": pa.dictionary(pa.int8(), pa.string()),
        }
    )
).set_column(4, "region", pa.array(COLUMNS["region"], pa.string_view()))


def as_csv(path, columns=COLUMNS):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([list(columns), *zip(*columns.values(), strict=True)])


def as_stream(path):
    with ipc.new_stream(path, NARROW.schema) as writer:
        writer.write_table(NARROW, max_chunksize=250)


FILES = {
    "Parquet": lambda path: parquet.write_table(TABLE, path, row_group_size=250),
    "Parquet from Polars": lambda path: pl.from_arrow(NARROW).write_parquet(path),
    "Parquet with an index": lambda path: TABLE.to_pandas().set_index(["timestamp", "region"]).to_parquet(path),
    "Feather": lambda path: feather.write_feather(NARROW, path, chunksize=250),
    "Arrow from Polars": lambda path: pl.from_arrow(NARROW).write_ipc(path),
    "Arrow stream": as_stream,
}
FRAMES = {
    "lists": lambda: COLUMNS,
    "arrays": lambda: {name: column.to_numpy() for name, column in zip(COLUMNS, TABLE.columns, strict=True)},
    "pandas": lambda: pd.DataFrame(COLUMNS),
    "pandas, of objects": lambda: pd.DataFrame(COLUMNS).convert_dtypes().astype(object),
    "pandas, nullable": lambda: (
        pd.DataFrame(COLUMNS).astype({"actual": "boolean", "score": "Float32", "region": "category"}).set_index("model")
    ),
    "pandas, on Arrow": lambda: TABLE.to_pandas(types_mapper=pd.ArrowDtype).rename(columns=str.upper),
    "Polars": lambda: pl.DataFrame(COLUMNS),
    "Polars, narrow": lambda: pl.from_arrow(NARROW),
    "Arrow": lambda: TABLE,
    "Arrow, narrow": lambda: pa.Table.from_batches(NARROW.to_batches(250)),
}


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    as_csv(path := tmp_path_factory.mktemp("events") / "events.csv")
    return json.loads(monitor("report", str(path), "--format=json", *FLAGS).stdout)


def test_the_command_agrees_with_scikit_learn(expected):
    own = pd.DataFrame(COLUMNS).query("model == 'b' and region == 'NA'").dropna()
    figures = result_in(expected, model="b", segment={"region": "NA"})["classes"]["1"]
    assert (own.score == 0.7).any()
    assert figures["recall"] == pytest.approx(recall_score(own.actual, own.score >= 0.7))
    assert figures["roc_auc"] == pytest.approx(roc_auc_score(own.actual, own.score))
    assert [each["state"] for each in expected["objectives"]] == ["breached", "breached"]
    assert expected["time"] == COLUMNS["timestamp"][-1].timestamp()


@pytest.mark.parametrize("write", [as_csv, *FILES.values()], ids=["CSV", *FILES])
def test_files(write, expected, tmp_path):
    write(tmp_path / "events")
    assert evaluate(tmp_path / "events", **OPTIONS).to_dict() == expected


@pytest.mark.parametrize("make", FRAMES.values(), ids=FRAMES)
def test_frames(make, expected):
    assert evaluate(make(), **OPTIONS).to_dict() == expected


def test_batched_envelopes(expected, tmp_path):
    rows = NARROW.cast(TABLE.schema.set(2, pa.field("score", pa.float32()))).to_struct_array().combine_chunks()
    batches = pa.table({"out": pa.ListArray.from_arrays([*range(0, ROWS, 7), ROWS], rows)})
    parquet.write_table(batches, tmp_path / "batches.parquet")
    events = TABLE.to_pylist()
    lines = (json.dumps({"out": events[at : at + 7]}, default=str) for at in range(0, ROWS, 7))
    (tmp_path / "batches.jsonl").write_text("\n".join(lines))
    config = {"fields": {name: f"out.*.{name}" for name in ("actual", "score", "timestamp", "model")}}
    for given in (tmp_path / "batches.jsonl", tmp_path / "batches.parquet", pl.from_arrow(batches)):
        found = evaluate(given, config=config, **OPTIONS | {"segment": "out.*.region"}).to_dict()
        assert json.loads(json.dumps(found).replace("out.*.", "")) == expected


def test_labels_apart_meet_by_ids_that_no_float_could_tell_apart(expected, tmp_path):
    labels = TABLE.select(["id", "actual"]).drop_null()
    events = TABLE.drop_columns("actual")
    parquet.write_table(labels, tmp_path / "labels")
    feather.write_feather(events, tmp_path / "events")
    as_csv(tmp_path / "labels.csv", labels.to_pydict())
    done = monitor("report", str(tmp_path / "events"), f"--labels={tmp_path / 'labels'}", "--format=json", *FLAGS)
    found = json.loads(done.stdout)
    assert found["join"]["matched"] == len(labels)
    for model in "ab":
        assert result_in(found, model=model)["confusion"] == result_in(expected, model=model)["confusion"]
    for apart in (pl.from_arrow(labels), tmp_path / "labels.csv"):
        assert evaluate(events.to_pandas(), labels=apart, **OPTIONS).to_dict() == found
