"""The recipes for model servers and pipelines, on records shaped like the examples that their page shows."""

import json
from copy import deepcopy
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import recall_score, roc_auc_score

from tests.end_to_end.recipes import recipe, report_of
from tests.protos import INFERENCE, Protos
from tests.services.monitor import Service, as_json, monitor, result_in, settings_file

RANDOM = np.random.default_rng(0)
TRUTH = (RANDOM.random(300) < 0.3).astype(int)
SCORES = (1 / (1 + np.exp(-RANDOM.normal(2 * TRUTH - 1, 1.2)))).round(6)
FLAGS = (SCORES >= 0.5).astype(int)
BATCHES = np.split(np.arange(300), [1, *range(4, 300, 8)])
REQUEST, RESPONSE = (f"org.kubeflow.serving.inference.{kind}".encode() for kind in ("request", "response"))


def assert_right(report, class_, model="default", has_scores=True):
    figures = result_in(report, model=model)["classes"][class_]
    assert (report["events"], report["rejected"], report["unreadable"]) == (300, {}, {})
    assert report["models"][0]["notices"] == {}
    assert figures["recall"] == pytest.approx(recall_score(TRUTH, FLAGS))
    assert figures["false_positive_rate"] == pytest.approx(1 - recall_score(TRUTH, FLAGS, pos_label=0))
    assert figures.get("roc_auc") == (pytest.approx(roc_auc_score(TRUTH, SCORES)) if has_scores else None)


def served(broker, config):
    with Service("run", config, "--bootstrap-servers", broker.address) as service:
        return service.report_when(lambda report: report["join"]["matched"] == 300)


@pytest.mark.parametrize("top_k", [None, 1])
def test_hugging_face(top_k, tmp_path):
    config, examples = recipe("A Hugging Face pipeline", tmp_path, variant=top_k or 0)
    assert report_of(config, [examples[top_k or 0]])["events"] == 1
    events = []
    for actual, score in zip(TRUTH.tolist(), SCORES.tolist(), strict=True):
        answers = [{"label": "POSITIVE", "score": score}, {"label": "NEGATIVE", "score": 1 - score}]
        answers.sort(key=lambda each: -each["score"])
        events.append({"label": ["negative", "positive"][actual], "output": answers[:top_k]})
    assert_right(report_of(config, events), "positive")


def test_kserve_v1(broker, tmp_path):
    config, (response, labels) = recipe("KServe v1", tmp_path)
    log, outcomes = broker.create_topic(2, name="inference-log"), broker.create_topic(name="outcomes")
    for kind, bodies in {
        REQUEST: [{"instances": [[0.1, 0.2]] * len(rows)} for rows in BATCHES],
        RESPONSE: [dict.fromkeys(response, FLAGS[rows].tolist()) for rows in BATCHES],
    }.items():
        headers = [
            [("ce_id", b"r%d" % at), ("ce_type", kind), ("ce_inferenceservicename", b"churn")]
            for at in range(len(BATCHES))
        ]
        broker.produce(log, as_json(bodies), headers=headers)
    whole = [dict(zip(labels, (f"r{at}", TRUTH[rows].tolist()), strict=True)) for at, rows in enumerate(BATCHES)]
    singly = [{"request_id": f"r1/{place}", "label": label} for place, label in enumerate(whole.pop(1)["labels"])]
    broker.produce(outcomes, as_json(whole + singly))

    report = served(broker, config)
    assert_right(report, "1", "churn", has_scores=False)
    assert report["skipped"] == len(BATCHES)
    shown = monitor("check", config, "--bootstrap-servers", broker.address, "--count=200").stdout
    assert "600 would be accepted, and 0 rejected" in shown and f"{len(BATCHES)} would be skipped" in shown
    assert "event 2 of 3" in shown and "'r1/1', from `@header:ce_id`" in shown


def test_kserve_v2(broker, tmp_path):
    config, (response, labels) = recipe("KServe v2", tmp_path)
    log, outcomes = broker.create_topic(2, name="inference-log-v2"), broker.create_topic(name="outcomes-v2")
    records, truths = [], []
    for at, rows in enumerate(BATCHES):
        data = np.column_stack([1 - SCORES[rows], SCORES[rows]])
        output = response["outputs"][0] | {"shape": data.shape, "data": data.ravel().tolist()}
        records += [{"id": str(at), "inputs": [output]}, response | {"id": str(at), "outputs": [output]}]
        truths.append(labels | {"request_id": str(at), "labels": np.take(["ok", "fraud"], TRUTH[rows]).tolist()})
    broker.produce(log, as_json(records))
    broker.produce(outcomes, as_json(truths))
    assert_right(served(broker, config), "fraud", "risk")

    one_of_many = settings_file(tmp_path, fields={"score": "outputs.0.data.0"}, skip={"inputs": "*"})
    shown = monitor("check", "--config", one_of_many, "--bootstrap-servers", broker.address, "--topic", log).stdout
    assert "If each is an event, write `outputs.0.data.*`" in shown


def test_seldon(broker, tmp_path, monkeypatch):
    config, [labels] = recipe("Seldon Core 2", tmp_path)
    protos, message = Protos(tmp_path, INFERENCE), "inference.ModelInferResponse"
    monkeypatch.chdir(tmp_path)
    Path(protos.settings(message)["descriptor_set"]).rename("v2.desc")
    log = broker.create_topic(2, name="seldon.default.model.risk.outputs")
    outcomes, records, truths = broker.create_topic(name="risk-outcomes"), [], []
    for at, rows in enumerate(BATCHES):
        shape, data = [len(rows), 2], np.column_stack([1 - SCORES[rows], SCORES[rows]]).ravel().tolist()
        if kind := ["fp32_contents", "fp64_contents", None][at % 3]:
            records.append(
                protos.encode(message, model_name="risk", outputs=[{"shape": shape, "contents": {kind: data}}])
            )
        else:
            records += as_json([{"model_name": "risk", "outputs": [{"shape": shape, "data": data}]}])
        truths.append(labels | {"request_id": str(at), "labels": np.take(["ok", "fraud"], TRUTH[rows]).tolist()})
    broker.produce(log, records, headers=[[("x-request-id", b"%d" % at)] for at in range(len(records))])
    broker.produce(outcomes, as_json(truths))
    assert_right(served(broker, config), "fraud", "risk")


def test_sagemaker(tmp_path):
    config, examples = recipe("SageMaker data capture", tmp_path)
    captures, truths = [], []
    for row, (actual, score) in enumerate(zip(TRUTH.tolist(), SCORES.tolist(), strict=True)):
        capture, truth = deepcopy(examples)
        capture["captureData"]["endpointOutput"]["data"] = f"{score}\n"
        capture["eventMetadata"] |= {"eventId": f"e{row}"} | ({"inferenceId": f"own{row}"} if row % 2 else {})
        truth["groundTruthData"]["data"] = str(actual)
        truth["eventMetadata"]["eventId"] = f"own{row}" if row % 2 else f"e{row}"
        captures.append(capture)
        truths.append(truth)
    (labels := tmp_path / "truth.jsonl").write_bytes(b"\n".join(as_json(truths)))
    text = "\n".join(map(json.dumps, captures))
    report = json.loads(monitor("report", "-", "--labels", labels, config, "--format=json", input=text).stdout)
    assert_right(report, "1")
    assert result_in(report, "5m")["labelled"] == 300
