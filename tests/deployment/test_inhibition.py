import pytest

from tests.deployment.files import ALERTS, alertmanager_config
from tests.services import wait_until
from tests.services.alertmanager import Alertmanager, Webhook
from tools.labels import ENVIRONMENT


def alert(name, **labels):
    name = f"Classifier{name}"
    return {"alertname": name} | ALERTS[name]["labels"] | {key.rstrip("_"): value for key, value in labels.items()}


def breach(name="RecallLow", model="m", class_="1", **segment):
    return alert(name, model=model, class_=class_, **segment)


SEGMENT = {"field": "region", "segment": "eu"}
VERSION = {"field": "version", "segment": "2.8"}
BLIND = ["MonitorDown", "MonitorAbsent", "MonitorDisconnected", "MonitorBehind", "NoWorkers"]
OBJECTIVES = ["RecallLow", "FalsePositiveRateHigh", "PrecisionLow", "FlagRateOutOfRange", "RocAucLow", "PrAucLow"]
OBJECTIVES += ["IncidentRecallLow", "FalseAlarmsHigh"]
DRIFT, NO_LABELS, SILENT = (alert(name, model="m") for name in ("MetricDrift", "NoLabels", "ModelSilent"))
ESTIMATE = "EstimateMissesObjective"
FUTURE = alert("EventsFromFuture", model="m")

# A cause, what it mutes, and what it must leave alone.
CASES = [
    *(
        (
            alert(name),
            [
                *map(alert, ["NoEvents", "ConsumerLagHigh", "InstanceUnavailable", "OnlyDefaultLabels"]),
                SILENT,
                NO_LABELS,
            ],
            [breach(), alert("CheckpointFailing"), alert("NoEvents", job="another")],
        )
        for name in BLIND
    ),
    (alert("EventsRejected"), [alert("NoEvents")], [breach()]),
    (alert("NoEvents"), [SILENT, NO_LABELS, alert("OnlyDefaultLabels")], [breach()]),
    (SILENT, [NO_LABELS], [alert("NoLabels", model="n")]),
    (
        FUTURE,
        [alert("ObjectiveUnevaluable", model="m", reason="no_current_window")],
        [alert("ObjectiveUnevaluable", model="m", reason="no_scores")],
    ),
    (
        alert("EventsUnfollowed", model="m", reason="out_of_order"),
        [alert("ObjectiveUnevaluable", model="m", reason="unfollowed_events")],
        [alert("ObjectiveUnevaluable", model="m", reason="always_flagging"), breach("IncidentRecallLow")],
    ),
    *(
        (
            breach(name),
            [breach(name, **SEGMENT), DRIFT],
            [breach(name, model="n", **SEGMENT), breach(name, class_="2", **SEGMENT), alert("MetricDrift", model="o")],
        )
        for name in OBJECTIVES
    ),
    (
        breach(metric="recall"),
        [breach(ESTIMATE, metric="recall")],
        [breach(ESTIMATE, metric="precision"), breach(ESTIMATE, model="n", metric="recall")],
    ),
    (breach(metric="recall", **SEGMENT), [DRIFT], [breach(ESTIMATE, metric="recall")]),
    (breach(severity="warning"), [breach(severity="warning", **SEGMENT)], [breach(**SEGMENT)]),
    (breach(**SEGMENT), [DRIFT], [breach(field="region", segment="us"), breach("PrecisionLow")]),
    (
        breach(metric="recall", **VERSION),
        [breach(**SEGMENT), breach(ESTIMATE, metric="recall")],
        [breach(field="version", segment="2.9"), breach(model="n", **SEGMENT), breach("PrecisionLow", **SEGMENT)],
    ),
    (
        breach(metric="recall", severity="warning", **VERSION),
        [breach(severity="warning", **SEGMENT)],
        [breach(**SEGMENT), breach(ESTIMATE, metric="recall")],
    ),
]
# Where the target has a label `model`, `class` or `metric`.
CASES += [
    (
        breach(
            **(renamed := {"metric": "x", "exported_model": "m", "exported_class": "1", "exported_metric": "recall"})
        ),
        [breach(ESTIMATE, **renamed), breach(**renamed, **SEGMENT), DRIFT | {"exported_model": "m"}],
        [
            *(breach(ESTIMATE, **renamed | {f"exported_{name}": "other"}) for name in ("model", "class", "metric")),
            *(breach(**renamed | {f"exported_{name}": "other"}, **SEGMENT) for name in ("model", "class")),
            DRIFT | {"exported_model": "third"},
        ],
    )
]


@pytest.fixture(scope="module")
def alertmanager():
    with Webhook() as webhook, Alertmanager(alertmanager_config(webhook.url)) as running:
        yield running


@pytest.mark.parametrize("cause, muted, heard", CASES, ids=[cause["alertname"] for cause, _, _ in CASES])
def test_a_cause_mutes_its_symptoms_and_nothing_else(alertmanager, request, cause, muted, heard):
    case = request.node.name
    heard = heard + [each | {label: f"other {n}"} for n, each in enumerate(muted) for label in ENVIRONMENT]
    sent = [{"job": ""} | labels | {"case": case} for labels in [*heard, *muted, cause]]
    sent = [labels | {"job": case + labels["job"]} for labels in sent]
    alertmanager.post([{"labels": labels} for labels in sent])

    def states():
        held = {frozenset(each["labels"].items()): each["status"]["state"] for each in alertmanager.alerts()}
        return [held[frozenset(labels.items())] for labels in sent]

    wait_until(lambda: states().count("suppressed") >= len(muted), 10)
    assert states() == ["active"] * len(heard) + ["suppressed"] * len(muted) + ["active"]


def test_environments_that_share_a_job_get_a_message_each():
    assert set(ENVIRONMENT) < set(alertmanager_config("")["route"]["group_by"])
