import copy
import json
import subprocess
import sys
from enum import Enum

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.metrics import roc_auc_score

from monitor import Monitor, MonitorError, evaluate
from monitor.api.keywords import KEYWORDS, Keywords
from monitor.cli import report as report_command
from tests.services.monitor import monitor, result_in

EVENTS = {"actual": [1, 1, 0, 0], "predicted": [1, 0, 0, 0], "score": [0.9, 0.4, 0.1, 0.45]}


def confusion(*arguments, **keywords):
    return result_in(evaluate(*arguments, **keywords).to_dict())["confusion"]


def test_the_keywords_are_the_flags_of_report():
    flags = {each.name for each in report_command.params} - {"file", "form", "verbose", "check"}
    flags -= {"labels", "incidents", "no_times"}
    assert flags | {"windows", "segments"} == set(KEYWORDS) == set(Keywords.__annotations__)


def test_a_threshold_replaces_the_predictions_only_as_a_keyword(tmp_path):
    (tmp_path / "monitor.yml").write_text("threshold: 0.3")
    assert confusion(EVENTS, threshold=np.float32(0.4)) == {"0": {"0": 1, "1": 1}, "1": {"1": 2}}
    for config in ({"threshold": 0.3}, tmp_path / "monitor.yml", str(tmp_path / "monitor.yml")):
        report = evaluate(EVENTS, config=config).to_dict()
        assert report["models"][0]["threshold"] == 0.3
        assert result_in(report)["confusion"] == {"0": {"0": 2}, "1": {"0": 1, "1": 1}}


def test_variables_do_not_apply_but_secrets_may_refer_to_them(monkeypatch):
    for name in ("MONITOR_POSITIVE", "MONITOR_MIN_RECALL", "MONITOR_CONFIG", "MONITOR_SECRET"):
        monkeypatch.setenv(name, "0")
    report = evaluate(EVENTS, config={"kafka": {"properties": {"sasl.password": "${env:MONITOR_SECRET}"}}}).to_dict()
    assert (report["models"][0]["positive"], report["objectives"]) == ("1", [])


def test_no_times():
    events = EVENTS | {"timestamp": ["01/02/2024"] * 4}
    with pytest.raises(MonitorError, match="date_order"):
        evaluate(events)
    assert evaluate(events, no_times=True).to_dict()["events"] == 4


@pytest.mark.parametrize(
    ("events", "keywords", "error", "words"),
    [
        (EVENTS, {"treshold": 1}, TypeError, "did you mean 'threshold'"),
        (EVENTS, {"topic": "a"}, TypeError, "unexpected keyword 'topic'"),
        (EVENTS, {"window": "1h", "windows": ["1h"]}, TypeError, "not both"),
        ([1, 0], {}, TypeError, "not list"),
        (pl.DataFrame(EVENTS).lazy(), {}, TypeError, "not LazyFrame"),
        (EVENTS, {"window": "soon"}, MonitorError, "keywords: `windows`"),
        (EVENTS, {"min_recall": "high"}, MonitorError, "a share from 0 to 1"),
        (EVENTS, {"actual": "label"}, MonitorError, "no column 'label'"),
        (EVENTS | {"score": [0.5]}, {}, MonitorError, "'actual' has 4"),
        (EVENTS | {"model": "abcd"}, {}, MonitorError, "has a str for 'model'"),
        (pd.DataFrame(EVENTS)[:0], {}, MonitorError, "the frame holds no events"),
        ("absent.csv", {}, MonitorError, "cannot be read"),
    ],
)
def test_errors(events, keywords, error, words):
    with pytest.raises(error, match=words):
        evaluate(events, **keywords)


def test_a_matrix_of_class_scores_and_a_column_of_scores():
    random = np.random.default_rng(0)
    classes, scores = np.array(["cat", "dog", "fox"]), random.dirichlet([1, 1, 1], 200).astype(np.float32)
    actual = random.choice(classes, 200)
    expected = roc_auc_score(actual == "dog", scores[:, 1])
    for given in (scores, list(scores), pd.DataFrame(scores), pl.Series(scores), pd.Series(list(scores))):
        result = result_in(evaluate({"actual": actual, "scores": given}, classes=classes).to_dict())
        assert result["classes"]["dog"]["roc_auc"] == pytest.approx(expected)
        assert result["metrics"]["accuracy"] == np.mean(classes[scores.argmax(axis=1)] == actual)
    result = result_in(evaluate({"actual": actual == "dog", "score": scores[:, 1:2]}).to_dict())
    assert result["classes"]["1"]["roc_auc"] == pytest.approx(expected)


@pytest.mark.parametrize("kind", [tuple, iter, np.array, pd.Index, pl.Series])
def test_classes_in_any_collection(kind):
    assert confusion(EVENTS, classes=kind([0, 1])) == confusion(EVENTS)


def test_a_row_of_labels_may_lack_its_label(tmp_path):
    (tmp_path / "labels").write_text("id,actual\n1,1\n2,\n")
    events = {"id": [1, 2], "predicted": [1, 0]}
    expected = evaluate(events, labels=tmp_path / "labels").to_dict()
    for actual in ([1, None], np.array([1, np.nan]), pl.Series([True, None])):
        assert evaluate(events, labels={"id": [1, 2], "actual": actual}).to_dict() == expected


def test_labels_in_the_types_that_programs_have():
    Answer = Enum("Answer", {"NO": 0, "YES": 1})
    expected = {"1": {"1": 1}, "0": {"0": 1}}
    for actual in (
        [Answer.YES, np.bool_(False), pd.NA],
        np.ma.array([1, 0, 1], mask=[0, 0, 1]),
        pd.Categorical([1, 0, None], categories=[5, 0, 1]),
        pd.array([1, 0, None], "UInt8"),
        pd.arrays.SparseArray([1, 0, np.nan]),
        pl.Series(["1", "0", None], dtype=pl.Enum(["5", "0", "1"])),
    ):
        assert confusion({"actual": actual, "predicted": np.array([b"1", b"0", b"0"])}) == expected
    assert confusion(pd.DataFrame([[1, 1], [0, 0]]), actual=0, predicted=1) == expected


def test_the_users_data_is_not_changed():
    events = {
        "actual": np.array([1, 0, 1], dtype=np.int32),
        "score": np.array([np.inf, 0.2, np.nan]),
        "predicted": ["1", np.int64(0), None],
        "timestamp": np.array(["2024-01-01", "NaT", "2024-01-02"], "M8[us]"),
    }
    config = {"timezone": "Europe/Paris", "models": {"default": {"threshold": 0.1}}, "fields": {}}
    before, frame = copy.deepcopy((events, config)), pd.DataFrame(events)
    for given in (events, frame):
        evaluate(given, config=config, threshold=0.5, score="score")
    np.testing.assert_equal((events, config), before)
    pd.testing.assert_frame_equal(frame, pd.DataFrame(before[0]))


def test_all_that_the_command_warns_of_is_in_the_report(tmp_path):
    rows = [{"actual": 1, "out": [0, 1, 1], "score": "high"}, {"actual": [], "out": [1], "score": 0.2}]
    (path := tmp_path / "events").write_text("\n".join(map(json.dumps, rows)))
    warned = monitor("report", str(path), "--predicted=out.0", "--segment=host", "--format=json").stderr.splitlines()
    report = evaluate(path, predicted="out.0", segment="host")
    assert report.warnings == warned and len(warned) >= 4
    assert all(words.removeprefix("Model default: ") in str(report) for words in warned)


UNTOUCHED = """
import csv, gc, logging, os, signal, sys, threading, warnings

def state():
    loggers = [each for each in logging.root.manager.loggerDict.values() if isinstance(each, logging.Logger)]
    return (
        [(each.name, each.level, each.handlers[:]) for each in [logging.root, *loggers] if each.level or each.handlers],
        gc.get_threshold(), csv.field_size_limit(), dict(os.environ), warnings.filters[:], threading.active_count(),
        [signal.getsignal(each) for each in (signal.SIGINT, signal.SIGTERM, signal.SIGPIPE)],
    )

before = state()
import monitor
assert state() == before and not {"numpy", "msgspec"} & set(sys.modules)

sys.modules["pyarrow"] = None
import numpy, pandas, polars, prometheus_client, river.metrics, scipy.special  # Some add filters of their own.
before = state(), numpy.geterr(), [each.name for each in prometheus_client.REGISTRY.collect()]
from monitor import Monitor, evaluate, river_metrics

events = {"actual": ["a", "b", None], "predicted": ["a", "a", None], "scores": [{"a": 0.6, "b": 0.4}] * 2 + [None]}
live = Monitor(min_recall=0.8)
for frame in (events, pandas.DataFrame(events), polars.DataFrame(events)):
    live.update_many(frame)
    report = evaluate(frame)
    assert report.to_dict()["rejected"] == {"no_prediction": 1} and report.to_html()
assert live.collector().collect() and live.report().to_html()
assert evaluate(sys.argv[1]).to_dict()["events"] == 1
assert (state(), numpy.geterr(), [each.name for each in prometheus_client.REGISTRY.collect()]) == before
assert not {"kafka", "confluent_kafka", "flask", "waitress", "click"} & set(sys.modules)
"""


def test_it_changes_no_global_state_prints_nothing_and_needs_no_pyarrow(tmp_path, monkeypatch):
    monkeypatch.setenv("MONITOR_WINDOW", "5m")
    (tmp_path / "long.csv").write_text(f'actual,predicted,notes\n1,1,"{"x" * 200_000}"\n')
    done = subprocess.run([sys.executable, "-c", UNTOUCHED, tmp_path / "long.csv"], capture_output=True, text=True)
    assert (done.stderr, done.stdout, done.returncode) == ("", "", 0)


@pytest.mark.parametrize("table", [pd.DataFrame, pl.DataFrame, pa.table])
def test_a_table_of_scores_is_read_by_its_names(table):
    scores = {"fox": [0.1, 0.1, 0.8], "cat": [0.8, 0.1, 0.1], "dog": [0.1, 0.8, 0.1]}
    classes = ["cat", "dog", "fox"]
    report = evaluate(
        {"actual": classes * 10, "scores": table({k: v * 10 for k, v in scores.items()})}, classes=classes
    )
    assert result_in(report.to_dict())["metrics"]["accuracy"] == 1


@pytest.mark.parametrize("table", [pd.DataFrame, pl.DataFrame])
def test_a_table_of_scores_without_names_is_read_in_the_order_of_the_classes(table):
    scores = table(np.array([[0.9, 0.1], [0.2, 0.8], [0.3, 0.7]]))
    report = evaluate({"actual": [1, 0, 0], "scores": scores}, classes=[1, 0])
    assert result_in(report.to_dict())["metrics"]["accuracy"] == 1


def test_a_series_of_scores_is_read_by_its_names_and_a_named_tuple_is_a_record():
    live = Monitor(classes=["cat", "dog"])
    live.update(actual="cat", scores=pd.Series({"dog": 0.1, "cat": 0.9}))
    live.update(next(pd.DataFrame({"actual": ["dog"], "predicted": ["dog"]}).itertuples()))
    assert result_in(live.report().to_dict())["confusion"] == {"cat": {"cat": 1}, "dog": {"dog": 1}}


def test_periods_are_not_taken_for_numbers(tmp_path):
    frame = pd.DataFrame(
        {"predicted": 1, "actual": 1, "timestamp": pd.period_range("2024-01-01", periods=30, freq="D")}
    )
    for table in (frame, pa.table(frame)):
        assert result_in(evaluate(table, window="7d").to_dict(), "7d")["labelled"] in (7, 8)
    frame.to_parquet(path := tmp_path / "days.parquet")
    assert "pandas periods in 'timestamp'" in monitor("report", path, status=2).stderr
