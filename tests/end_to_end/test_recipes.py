"""Each recipe runs under the settings, and on the records, that its page shows."""

import json
import time

import numpy as np
import pytest
import yaml
from sklearn.ensemble import IsolationForest
from sklearn.metrics import accuracy_score, recall_score, roc_auc_score

from tests import fraud
from tests.end_to_end.recipes import recipe, report_of
from tests.end_to_end.streams import assert_describes, states_in, stream
from tests.services import wait_until
from tests.services.monitor import Service, result_in, value_in
from tests.services.registry import Registry

HOUR, DAY = 3600, 86400


def test_isolation_forest(tmp_path):
    config, examples = recipe("IsolationForest", tmp_path)
    random = np.random.default_rng(0)
    truth = (random.random(1000) < 0.05).astype(int)
    points = random.normal(size=(1000, 3)) * np.where(truth, 5, 1)[:, None]
    forest = IsolationForest(n_estimators=30, contamination=0.05, random_state=0).fit(points)
    rows = zip(truth.tolist(), forest.predict(points).tolist(), forest.score_samples(points).tolist(), strict=True)
    events = examples + [dict(zip(examples[0], row, strict=True)) for row in rows]
    actual, predicted, score = np.array([list(each.values()) for each in events]).T

    report = report_of(config, events)
    figures = result_in(report)["classes"]["1"]
    assert figures["recall"] == pytest.approx(recall_score(actual, predicted == -1))
    assert 0.9 < figures["roc_auc"] == pytest.approx(roc_auc_score(actual, -score))
    assert states_in(report) == ["holds", "holds"]


def test_fraud_with_late_chargebacks(broker, tmp_path):
    """Two months ago a release missed nearly all for a day. Yesterday's is sound, and today's floods the reviewers."""
    config, (payment, outcome) = recipe(fraud.RECIPE, tmp_path)
    topics, now = (broker.create_topic(2, name="payments"), broker.create_topic(name="payment-outcomes")), time.time()
    team, sent = fraud.Team(0.3, now - 62 * DAY), [[], []]
    for seconds, release in [
        (DAY - 2 * HOUR, fraud.Release("1", fraud=1)),
        (60 * DAY, None),
        (DAY, fraud.sound("2")),
        (2 * HOUR, fraud.flooding("3")),
    ]:
        for topic, own, (values, times) in zip(topics, sent, team.work(seconds, release), strict=True):
            own += map(json.loads, values)
            if values:
                broker.produce(topic, values, timestamps=times.tolist())
    assert (sent[0][0].keys(), sent[1][0].keys()) == (payment.keys(), outcome.keys())

    def breached(report):
        own = (each for each in report["objectives"] if each["state"] == "breached" and each["segment"])
        return {(each["model"], each["version"], each["metric"], each["severity"]) for each in own}

    with Service("run", config, "--bootstrap-servers", broker.address) as service:
        waiting = sum(each["release"] in ("2", "3") for each in sent[0]) * 2
        service.report_when(lambda report: (report["events"], report["join"]["pending"]) == (len(sent[0]), waiting))
        report = service.report_when(lambda report: len(breached(report)) >= 3)
    assert breached(report) == {
        ("live", "1", "recall", "warning"),
        ("live", "3", "flag_rate", "critical"),
        ("live", "3", "precision", "critical"),
    }
    frauds = {each["payment"] for each in sent[1] if each["outcome"] != "cleared"}
    old = [each for each in sent[0] if each["release"] == "1"]
    actual, risk, weight = zip(
        *((each["payment_id"] in frauds, each["risk"], each["weight"]) for each in old), strict=True
    )
    expected = recall_score(actual, np.array(risk) >= 0.8, sample_weight=weight)
    assert result_in(report, "7d", "live")["classes"]["fraud"]["recall"] == pytest.approx(expected)
    assert result_in(report, "24h", "live", {"version": "2"})["classes"]["fraud"]["precision"] == pytest.approx(
        0.63, abs=0.05
    )


def test_multiclass_with_nested_output(tmp_path):
    config, [example] = recipe("A multiclass model with nested output", tmp_path)
    classes, random = yaml.safe_load((tmp_path / "monitor.yml").read_text())["classes"], np.random.default_rng(0)
    probabilities = np.array([example["output"]["probabilities"], *random.dirichlet([0.3] * 3, 600)])
    truth = [classes.index(example["review"]["team"]), *(random.choice(3, p=row) for row in probabilities[1:])]
    events = [
        example | {"output": {"probabilities": row}, "review": {"team": classes[code]}}
        for row, code in zip(probabilities.tolist(), truth, strict=True)
    ]
    report = report_of(config, events)
    metrics = result_in(report, model="router-v7")["metrics"]
    assert metrics["accuracy"] == pytest.approx(accuracy_score(truth, probabilities.argmax(axis=1)))
    assert metrics["macro_roc_auc"] == pytest.approx(roc_auc_score(truth, probabilities, multi_class="ovr"))
    assert states_in(report) == ["holds"]


def test_avro_through_a_registry_outage_and_a_restart(broker, configure, tmp_path):
    recipe("Avro or JSON Schema", tmp_path)
    settings = yaml.safe_load((tmp_path / "monitor.yml").read_text())
    review = {"type": "record", "name": "Review", "fields": [{"name": "label", "type": "int"}]}
    types = {"review": ["null", review], "predicted": "int", "score": "double"}

    def schema(types):
        return {"type": "record", "name": "Event", "fields": [{"name": k, "type": v} for k, v in types.items()]}

    events, topic = stream(900), broker.create_topic(2)
    records = [each | {"review": {"label": each["actual"]}} for each in events]
    with Registry() as registry:
        first, evolved = registry.register(schema(types)), registry.register(schema({"region": "string"} | types))
        settings["schema_registry"]["url"] = registry.url
        with Service("run", configure(topic, **settings)) as service:
            broker.produce(topic, map(first.framed, records[:300]))
            service.report_at(300)

            registry.down()
            broker.produce(topic, map(evolved.body, records[300:600]), headers=[evolved.headers] * 300)
            broker.produce(topic, map(first.framed, records[600:]))
            wait_until(lambda: service.get("/readyz")[0] == 503)
            assert "egistry" in service.get("/readyz")[1] and service.get("/healthz")[0] == 200
            assert service.stop() == 0
            service.start()
            wait_until(lambda: "egistry" in service.get("/readyz")[1])
            assert value_in(service.series(), "classifier_monitor_connected") == 0

            registry.up()
            report = service.report_at(900)
            assert service.get("/readyz")[0] == 200
    assert_describes(result_in(report), events)
    assert report["rejected"] == {}
