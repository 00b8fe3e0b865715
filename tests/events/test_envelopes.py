"""Batches, inner text, skipped records and fallback fields."""

import base64
import json
import random
from itertools import pairwise

import numpy as np
import pytest
from sklearn.metrics import accuracy_score, roc_auc_score

from monitor.config.settings import Fields, Settings
from monitor.events.decoder import Decoder
from monitor.events.payloads import MAX_DEPTH
from monitor.events.records import Records, Rows
from tests.driver import START, Driver
from tests.events.test_decoder import arbitrary_json
from tests.services.monitor import as_json, monitor, result_in, settings_file, value_in

TWO = {"classes": ["ok", "fraud"], "positive": "fraud"}


def read(records, **fields):
    """Each accepted event's id and prediction, and the rejections."""
    batch = Decoder(Settings(fields=Fields(**fields)), joins_labels=True).events(Driver.records(records), 0)
    kept = batch.columns.where(batch.sieve.kept)
    return list(zip(kept.arrays["id"], kept.names["predicted"].tolist(), strict=True)), batch.sieve.rejections


def tensor(data, shape=None, **others):
    return {"outputs": [{"shape": shape, "data": data}], **others}


@pytest.mark.parametrize(
    ("path", "record", "expected"),
    [
        ("p.*", {"id": 7, "p": ["a", "b"]}, [("7/0", "a"), ("7/1", "b")]),
        ("p.*", {"id": 7, "p": ["a"]}, [("7/0", "a")]),
        ("p.*", {"id": 7, "p": "a"}, [("7/0", "a")]),
        ("p.*", {"id": 7, "p.*": "c", "p": ["a", "b"]}, [("7", "c")]),
        ("p.*.k", {"id": 7, "p": [{"k": "a"}, {"k": "b"}]}, [("7/0", "a"), ("7/1", "b")]),
        ("p.*.k.*", {"id": 7, "p": [{"k": ["a", "b"]}, {}, {"k": ["c"]}]}, [("7/0", "a"), ("7/1", "b"), ("7/2", "c")]),
        ("x.y.p.*", {"id": 7, "x.y": {"p": ["a"]}}, [("7/0", "a")]),
        (["p.*", "q"], {"id": 7, "q": "a"}, [("7", "a")]),
        (["p.*", "q"], {"id": 7, "p": [None, "b"], "q": "a"}, [("7/0", "a"), ("7/1", "b")]),
    ],
)
def test_a_star_makes_an_event_of_each_element(path, record, expected):
    assert read([record], predicted=path) == (expected, [])


def test_a_record_may_itself_be_the_array_and_elements_may_have_their_own_ids():
    records = [[{"id": 1, "p": "a"}, {"id": 2, "p": "b"}], {"id": 3, "p": "c"}]
    assert read(as_json(records), predicted="*.p", id="*.id") == ([("1", "a"), ("2", "b"), ("3", "c")], [])


def test_a_bad_element_costs_only_itself_and_limits_hold_for_each_event():
    records = [{"id": 1, "p": ["a", {}, "c"]}, {"id": "x" * 255, "p": ["a"]}, b"{", {"id": 2, "p": ["y" * 300, "e"]}]
    found, rejections = read(records, predicted="p.*")
    assert found == [("1/0", "a"), ("1/2", "c"), ("2/1", "e")]
    assert sorted((each.position, each.reason, each.count) for each in rejections) == [
        ("", "rest_of_batch", 1),
        ("record 0, element 1", "invalid_label", 1),
        ("record 1, element 0", "label_too_long", 1),
        ("record 2", "malformed", 1),
        ("record 3, element 0", "label_too_long", 1),
    ]


@pytest.mark.parametrize(
    ("settings", "record", "reason", "words"),
    [
        ({"fields": {"predicted": "p.*", "actual": "a.*"}}, {"p": [1, 0], "a": [1]}, "malformed", "`a.*` gives 1"),
        ({"fields": {"predicted": "p.*", "actual": "a.*"}}, {"p": [], "a": [1]}, "malformed", "`p.*` gives 0"),
        ({"fields": {"predicted": "p.*"}}, {"p": "[1, 0]"}, "malformed", "`decode`"),
        ({"fields": {"scores": "outputs.0.data.*"}}, tensor([0.9, 0.1]), "invalid_score", "`classes`"),
        ({"fields": {"scores": "outputs.0.data.*"}, **TWO}, tensor([0.9, 0.1, 0.2]), "malformed", "whole rows"),
        ({"fields": {"scores": "outputs.0.data.*"}, **TWO}, tensor([0.1] * 6, [2, 3]), "malformed", "2 classes"),
        ({"fields": {"score": "outputs.0.data.*"}}, tensor([0.1] * 4, [2, 2]), "malformed", "`fields.scores`"),
        ({"fields": {"scores": "outputs.0.data.*"}, **TWO}, tensor([0, 1, 1, 0], [4]), "malformed", "2 classes"),
        ({"fields": {"scores": "outputs.0.data.*"}, **TWO}, tensor([0.1] * 4, [3, 2]), "malformed", "is [3, 2]"),
        (
            {"fields": {"scores": "o.contents.fp32_contents.*"}, **TWO},
            {"o": {"shape": [2, 1], "contents": {"fp32_contents": [0.1, 0.9]}}},
            "malformed",
            "2 classes",
        ),
        ({"fields": {"score": "p.*"}}, {"p": [[0.9]]}, "invalid_score", "`p.*.0`"),
        ({"fields": {"scores": "p.*"}, **TWO}, {"p": [float("nan"), 0.1]}, "invalid_score", "nan"),
        ({"fields": {"scores": "p.*"}, **TWO}, {"error": "timeout"}, "no_prediction", "nothing in `p.*`"),
        (
            {"fields": {"score": "d.*"}, "decode": {"d": ["csv"]}},
            {"d": "," * 2000 + "\n" * 2000 + "1"},
            "too_large",
            "cells",
        ),
        ({"fields": {"score": "d.*"}, "decode": {"d": ["csv"]}}, {"d": "1,0.9\n0,0.2"}, "malformed", "takes one"),
        ({"fields": {"score": "d.s"}, "decode": {"d": ["json"]}}, {"d": "{"}, "malformed", "`d` cannot be decoded"),
        ({"fields": {"score": "d"}, "decode": {"d": ["base64"]}}, {"d": "0.5"}, "malformed", "not base64"),
        ({"fields": {"score": "d"}, "decode": {"d": ["csv"]}}, {"d": '"0.5'}, "malformed", "not csv"),
        ({"fields": {"score": "d.s"}, "decode": {"d": ["json"]}}, {"d": "[" * 2 * MAX_DEPTH}, "too_deep", "100"),
    ],
)
def test_a_record_that_cannot_be_unpacked_is_rejected_whole(settings, record, reason, words):
    report = Driver(**settings).send([record]).report()
    assert (report["events"], report["rejected"]) == (0, {reason: 1})
    assert words in report["rejection_examples"][reason]


def test_a_flat_tensor_is_cut_by_the_classes_of_its_own_model():
    driver = Driver(
        fields={"scores": "outputs.0.data.*"}, models={"three": {"classes": ["a", "b", "c"]}}, classes=["ok", "fraud"]
    )
    data = [0.1, 0.2, 0.7, 0.6, 0.3, 0.1]
    driver.send([tensor(data, model="three", actual="c"), tensor(data, actual="ok")])
    assert driver.result(model="three")["confusion"] == {"c": {"a": 1, "c": 1}}
    assert driver.result()["confusion"] == {"ok": {"ok": 2, "fraud": 1}}


def test_an_array_of_single_scores_is_not_also_taken_for_class_scores():
    driver = Driver(fields={"predicted": "p.*", "score": "scores.*", "actual": "a.*"}, classes=["0", "1"])
    driver.send([{"a": [1, 0], "p": [1, 0], "scores": [0.9, 0.2]}])
    assert (driver.figures()["roc_auc"], driver.figures(class_="0").get("roc_auc")) == (1, None)


def encoded(value):
    return base64.b64encode(json.dumps(value).encode()).decode()


SHAPES = {
    "elements": (
        {"fields": {"actual": "r.*.a", "scores": "r.*.s"}},
        lambda truth, rows: {"r": [{"a": a, "s": s} for a, s in zip(truth, rows, strict=True)]},
    ),
    "tensor": (
        {"fields": {"actual": "a.*", "scores": "outputs.*.data.*"}},
        lambda truth, rows: tensor([each for row in rows for each in row], [len(rows), 3], a=truth),
    ),
    "named columns": (
        {"fields": {"actual": "a.*", "scores": "data.*", "score_classes": "names"}},
        lambda truth, rows: {"a": truth, "names": list("cba"), "data": [each for row in rows for each in row[::-1]]},
    ),
    "labels with scores": (
        {"fields": {"actual": "a.*", "scores": "out.*"}},
        lambda truth, rows: {
            "a": truth,
            "out": [[{"label": k, "score": s} for s, k in sorted(zip(row, "abc", strict=True))] for row in rows],
        },
    ),
    "base64 of JSON that holds JSON": (
        {
            "fields": {"actual": "x.body.a.*", "scores": "x.body.s.*"},
            "decode": {"x.body.s.*": ["json"], "x.body": ["base64", "json"]},
        },
        lambda truth, rows: {"x": {"body": encoded({"a": truth, "s": list(map(json.dumps, rows))})}},
    ),
    "lines of CSV": (
        {
            "fields": {"actual": "d.*.0", "scores": {"a": "d.*.1", "b": "d.*.2", "c": "d.*.3"}},
            "decode": {"d": ["csv"]},
        },
        lambda truth, rows: {"d": "".join(f"{a},{x},{y},{z}\r\n" for a, (x, y, z) in zip(truth, rows, strict=True))},
    ),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_batches_of_any_size_give_the_figures_of_their_events(shape):
    settings, wrap = SHAPES[shape]
    chance = np.random.default_rng(0)
    scores = chance.dirichlet([0.5] * 3, 300)
    truth = [chance.choice(list("abc"), p=row).item() for row in scores]
    cuts = [0, 1, *sorted(chance.choice(np.arange(2, 300), 60, replace=False).tolist()), 300]
    records = [
        wrap(truth[start:stop], scores[start:stop].tolist()) | {"region": f"r{start % 2}"}
        for start, stop in pairwise(cuts)
    ]
    driver = Driver(classes=list("abc"), segments=["region"], **settings).send(records, batch=7)
    metrics = driver.result()["metrics"]
    assert (driver.report()["events"], driver.report()["rejected"]) == (300, {})
    assert metrics["accuracy"] == pytest.approx(accuracy_score(truth, np.take(list("abc"), scores.argmax(axis=1))))
    assert metrics["macro_roc_auc"] == pytest.approx(roc_auc_score(truth, scores, multi_class="ovr"))
    odd = sum(stop - start for start, stop in pairwise(cuts) if start % 2)
    assert driver.result(segment={"region": "r1"})["labelled"] == odd


@pytest.mark.parametrize(
    "cell",
    [
        "[0.25, 0.75]",
        " [0.25 0.75]",
        "[2.5e-01\n 7.5e-01]",
        "{0.25,0.75}",
        "(0.25, 0.75)",
        "[np.float64(0.25), np.float32(0.75)]",
        "{np.str_('fraud'): np.float64(0.75), 'ok': np.float64(0.25)}",
        '{"fraud": 0.75, "ok": 0.25}',
        "{'fraud': 0.75, 'ok': 0.25}",
        "[{'label': 'fraud', 'score': 0.75}, {'label': 'ok', 'score': 0.25}]",
    ],
)
def test_a_vector_in_a_cell(cell):
    driver = Driver(**TWO)
    driver.engine.take(Rows("file", {"actual": ["fraud", "ok"], "scores": [cell, ""]}, str), START)
    driver.engine.fold(START)
    assert driver.result()["confusion"] == {"fraud": {"fraud": 1}}
    assert driver.figures(class_="fraud")["brier"] == 0.25**2


@pytest.mark.parametrize(
    ("record", "words"),
    [
        ({"scores": [0.1, 0.9]}, "`labels` does not name as many"),
        ({"scores": [0.1, 0.9], "labels": ["ok"]}, "`labels` does not name as many"),
        ({"scores": [0.1, 0.9], "labels": ["ok", "ok"]}, "two scores for one class"),
        ({"scores": [0.1, 0.9], "labels": ["ok", []]}, "not text"),
        ({"scores": [{"label": "ok"}]}, "`label` and a `score`"),
    ],
)
def test_scores_whose_classes_are_in_doubt_are_not_read(record, words):
    report = Driver(fields={"score_classes": "labels"}, **TWO).send([record]).report()
    assert words in report["rejection_examples"]["invalid_score"]


def test_numbers_in_score_classes_are_classes_and_not_places():
    driver = Driver(fields={"score_classes": "labels"}).send([{"actual": 1, "labels": [1, 0], "scores": [0.9, 0.1]}])
    assert driver.result()["confusion"] == {"1": {"1": 1}}


def test_an_array_beside_its_classes_in_another_order_stops_the_report(tmp_path):
    rows = [("ok", ["ok", "fraud"]), ("fraud", ["FRAUD", "ok"])]
    text = "\n".join(json.dumps({"actual": a, "labels": names, "scores": [0.9, 0.1]}) for a, names in rows)
    refused = monitor("report", "-", "--config", settings_file(tmp_path, **TWO), input=text, status=2)
    assert "line 2" in refused.stderr and "`fields.score_classes: labels`" in refused.stderr
    mended = settings_file(tmp_path, fields={"score_classes": "labels"}, **TWO)
    report = json.loads(monitor("report", "-", "--config", mended, "--format=json", input=text).stdout)
    assert result_in(report)["metrics"]["accuracy"] == 1


def test_skipped_records_are_counted_apart_and_those_ruled_out_by_a_header_are_not_parsed():
    skip = {"@header:type": ["request"], "inputs": ["*"], "test": ["yes"]}
    driver = Driver(skip=skip, fields={"predicted": "p.*", "model": "@topic"})
    values = [
        b"\xff not JSON",
        *as_json([{"inputs": [0]}, {"p": [1], "test": True}, {"p": []}, {"p": [1, 0], "test": 0}]),
    ]
    headers = lambda row: {"type": b"response" if row else b"request"}  # noqa: E731
    driver.engine.take(Records("scores", values, str, np.full(5, START), headers=headers), START)
    driver.engine.fold(START)
    report = driver.report()
    assert (report["events"], report["skipped"], report["rejected"]) == (2, 4, {})
    assert [each["name"] for each in report["models"]] == ["scores"]
    assert value_in(driver.series(), "classifier_monitor_skipped_total") == 4


def test_a_tombstone_can_be_skipped():
    report = Driver(skip={"@tombstone": ["true"]}).send([None, b"", {"predicted": 1}]).report()
    assert (report["events"], report["skipped"], report["rejected"]) == (1, 1, {"empty": 1})


def test_the_events_of_a_rejected_batch_are_counted_for_the_alert():
    driver = Driver(fields={"predicted": "p.*", "actual": "a.*"}, skip={"inputs": ["*"]})
    driver.send([{"p": [1] * 10}, {"p": [1] * 100, "a": [1]}, {"inputs": 1}]).send([b"{"])
    assert (driver.report()["events"], driver.report()["rejected"]) == (10, {"malformed": 2})
    assert value_in(driver.series(), "classifier_monitor_rejected_in_batches_total") == 99 + 9


def test_a_blank_line_of_csv_keeps_its_place():
    driver = Driver(fields={"predicted": "p.*.0", "actual": "a.*"}, decode={"p": ["csv"], "a": ["csv"]})
    driver.send([{"p": "1,x\n1\n0,x\n", "a": "1\n\n0"}])
    assert (driver.result()["confusion"], driver.report()["events"]) == ({"1": {"1": 1}, "0": {"0": 1}}, 3)


def test_a_label_for_a_request_joins_its_batch_of_one():
    kafka = {"topic": "test", "labels_topic": "test"}
    driver = Driver(joins_labels=True, kafka=kafka, fields={"predicted": "p.*", "actual": ["a.*", "actual"]})
    driver.send([{"id": key, "p": [0]} for key in "xyz"])
    driver.send([{"id": "x", "actual": 1}, {"id": "y/0", "actual": 1}, {"id": "z", "a": [1]}, {"id": "w", "a": [None]}])
    assert (driver.result()["confusion"], driver.report()["rejected"]) == ({"1": {"0": 3}}, {"no_label": 1})


def test_a_key_may_hold_json():
    settings = Settings(decode={"@key": ["json"]}, fields=Fields(id="@key.order"))
    records = Records("t", [b'{"predicted": 1}'], str, key=lambda row: b'{"order": 12}')
    assert Decoder(settings, joins_labels=True).events(records, 0).columns.arrays["id"].tolist() == ["12"]


def test_each_event_takes_the_first_field_that_it_has():
    driver = Driver(fields={"score": ["p", "score"], "actual": ["truth.label", "actual"]}, threshold=0.5)
    rows = [(0, 0.9), (None, 0.9), ("", 0.9), (float("nan"), 0.9), (0.9, 0.1), ("n/a", 0.9)]
    driver.send([{"p": p, "score": score, "actual": 1} for p, score in rows])
    driver.send([{"score": 0.1, "truth": {"label": False}, "actual": 1}])
    assert driver.result()["confusion"] == {"0": {"0": 1}, "1": {"0": 1, "1": 4}}
    assert driver.report()["rejected"] == {"invalid_score": 1}


def test_a_shared_topic_joins_batches_of_labels_and_single_corrections():
    kafka = {"topic": "test", "labels_topic": "test"}
    driver = Driver(joins_labels=True, kafka=kafka, fields={"predicted": "p.*", "actual": ["a.*", "actual"]})
    driver.send([{"id": "x", "a": [1, 1]}, {"id": "x", "p": [1, 0]}, {"id": "y", "p": [0, 0, 1]}])
    driver.wait(5).send([{"id": "y", "a": [0, None, 0]}]).wait(5).send([{"id": "x/1", "actual": 0}])
    assert driver.result()["confusion"] == {"0": {"0": 2, "1": 1}, "1": {"1": 1}}
    assert (driver.report()["events"], driver.report()["rejected"]) == (5, {})


@pytest.mark.parametrize(
    ("path", "data", "words"),
    [
        ("outputs.0.data.0", [0.1, 0.2, 0.3, 0.4], "write `outputs.0.data.*`"),
        ("outputs.0.data.s", '{"s": 0.1}', "`outputs.0.data` holds text"),
        ("outputs.0.data.0", [0.1], None),
        ("outputs.0.data.1", [0.1, 0.9], None),
    ],
)
def test_a_path_that_leaves_part_of_a_record_is_pointed_out(path, data, words):
    driver = Driver(fields={"score": path}).send([tensor(data)])
    assert [words in each for each in driver.engine.decoder.advice] == [True] * bool(words)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(8))
def test_arbitrary_envelopes_count_the_same_together_as_alone(seed):
    chance = random.Random(seed)
    paths = ["a", "a.*", "b.*", "b.*.*", "b.0", "c.*.1", "*.a", "c"]
    names = ["actual", "predicted", "score", "scores", "model", "timestamp", *["score_classes"] * (seed % 2)]
    settings = {
        "fields": {name: chance.sample(paths, chance.choice([1, 2])) for name in names},
        "decode": {chance.choice(["c", "c.*"]): [chance.choice(["json", "csv", "base64"])]},
        "skip": {chance.choice(paths): ["a"]},
        "classes": chance.choice([None, ["0", "1"]]),
        "max_models": 1000,
    }

    def value():
        inner = [
            chance.choice([0, 1, 1, 0.5, [0, 1], arbitrary_json(chance)]) for _ in range(chance.choice([2, 2, 2, 0, 3]))
        ]
        return chance.choice([inner, inner, inner, json.dumps(inner), "0,1\n1,0", arbitrary_json(chance)])

    records = [{key: value() for key in "abc" if chance.random() < 0.7} for _ in range(150)]
    together, alone = Driver(**settings).send(records).report(), Driver(**settings)
    for record in records:
        alone.engine.take(alone.records([record]), alone.now)
    alone.engine.fold(alone.now)
    counts = ("events", "rejected", "unreadable", "skipped")
    assert {key: alone.report()[key] for key in counts} == {key: together[key] for key in counts}
    assert together["events"] + together["skipped"] + sum(together["rejected"].values()) >= len(records)
