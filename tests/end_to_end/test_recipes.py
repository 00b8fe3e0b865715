"""Each recipe runs under the settings, and on the records, that its page shows."""

import time

import numpy as np
import pytest
import yaml
from sklearn.ensemble import IsolationForest
from sklearn.metrics import accuracy_score, recall_score, roc_auc_score

from tests.end_to_end.recipes import recipe, report_of
from tests.end_to_end.streams import assert_describes, states_in, stream
from tests.services import wait_until
from tests.services.monitor import Service, as_json, result_in, value_in
from tests.services.registry import Registry

DAY = 86400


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
    config, (payment, chargeback) = recipe("Fraud with late chargebacks", tmp_path)
    payments, chargebacks, now = (
        broker.create_topic(2, name="payments"),
        broker.create_topic(name="chargebacks"),
        time.time(),
    )
    # For each payment: its risk, its age in days, and its outcomes, each so many days after it.
    history = [
        *[(0.9, 33, [(20, "chargeback")])] * 40,
        *[(0.1, 33, [(25, "chargeback")])] * 4,
        *[(0.1, 33, [(32, "chargeback")])] * 2,
        *[(0.9, 33, [(10, "chargeback"), (31, "reversed")])] * 3,
        *[(0.9, 33, [])] * 5,
        *[(0.1, 33, [])] * 500,
        *[(0.9, 5, [(2, "chargeback")])] * 7,
    ]
    broker.produce(
        payments,
        as_json(payment | {"payment_id": f"p-{key}", "risk": risk} for key, (risk, _, _) in enumerate(history)),
        timestamps=[now - age * DAY for _, age, _ in history],
    )
    outcomes = sorted(
        (now + (after - age) * DAY, key, outcome) for key, (_, age, own) in enumerate(history) for after, outcome in own
    )
    broker.produce(
        chargebacks,
        as_json(chargeback | {"disputed_payment": f"p-{key}", "outcome": outcome} for _, key, outcome in outcomes),
        timestamps=[when for when, _, _ in outcomes],
    )
    with Service("run", config, "--bootstrap-servers", broker.address) as service:
        report = service.report_when(lambda report: report["join"]["defaulted"])
    expected = {"fraud": {"fraud": 40, "ok": 6}, "ok": {"fraud": 8, "ok": 500}}
    assert result_in(report, "7d")["confusion"] == result_in(report, segment={"country": "FR"})["confusion"] == expected
    assert (report["events"], report["join"]["pending"], report["rejected"]) == (len(history), 7, {})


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
