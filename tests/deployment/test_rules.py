import re
from functools import partial
from itertools import product

import pytest

from tests.deployment import input_scenarios, label_scenarios, model_scenarios, monitor_scenarios
from tests.deployment.environments import in_environments
from tests.deployment.files import ALERTS, ROOT, RULES
from tests.deployment.scenario import MONITOR, Scenario, alert, now, own, series, target
from tests.driver import START, Driver
from tests.services import wait_until
from tests.services.monitor import Service, settings_file
from tests.services.prometheus import promtool
from tools.rules import render

SCENARIOS = [*model_scenarios.SCENARIOS, *monitor_scenarios.SCENARIOS, *input_scenarios.SCENARIOS]


@pytest.mark.parametrize("scenario", SCENARIOS, ids=lambda each: f"{each.about}: {each.story}")
def test_scenario(scenario, tmp_path):
    in_environments(scenario).play(tmp_path)


@pytest.mark.parametrize("scenario", label_scenarios.SCENARIOS, ids=lambda each: f"{each.about}: {each.story}")
def test_target_labels(scenario, tmp_path):
    scenario.play(tmp_path)


def test_the_committed_rules_are_current():
    assert RULES.read_text() == render(), "run `python -m tools.rules`"


@pytest.mark.parametrize("name", ALERTS)
def test_every_alert_is_seen_to_fire_with_its_description_and_to_stay_quiet(name):
    moments = [alerts for each in SCENARIOS if each.about == name for alerts in each.firing.values()]
    assert [] in moments
    assert any(each.name == name and each.description for alerts in moments for each in alerts)


def test_every_alert_has_a_runbook_section_that_gives_its_severity():
    runbooks = (ROOT / "docs/runbooks.md").read_text()
    assert sorted(re.findall(r"^### (.*)", runbooks, re.MULTILINE)) == sorted(ALERTS)
    for name, rule in ALERTS.items():
        severity = rule["labels"]["severity"]
        assert severity in ("critical", "warning")
        assert f"### {name}\n\n**{severity.capitalize()}.**" in runbooks
        assert rule["annotations"]["runbook"] == f"docs/runbooks.md#{name.lower()}"
        assert "{{" not in rule["annotations"]["summary"]


def test_promtool_accepts_the_configuration():
    done = promtool("check", "config", "--lint-fatal", RULES.with_name("prometheus.yml"))
    assert done.returncode == 0, done.stdout + done.stderr


def test_real_models_page_on_evidence_and_only_then(tmp_path):
    names = {metric: name for metric, name in model_scenarios.OBJECTIVE_ALERTS.items() if metric != "flag_rate"}
    objectives = [{"metric": each, "max" if each == "false_positive_rate" else "min": 0.8} for each in names]
    per_segment = {"objectives": objectives + [each | {"per_segment": True} for each in objectives]}
    unflagged = {"objectives": [{"metric": "flag_rate", "min": 0.3, "max": 0.6, "severity": "warning"}]}
    models = {"wrong": per_segment, "shadow": {"severity": "none"}, "unlabelled": unflagged}
    config = settings_file(tmp_path, segments=["region"], objectives=objectives, models=models)
    rows = [("thin", 1, 1, 0.9), ("thin", 1, 0, 0.1), *[("thin", 0, 0, 0.2)] * 5, *[("no positives", 0, 0, 0.2)] * 5]
    rows += [(model, n % 2, 0, n % 2) for n in range(100) for model in ("flags nothing", "shadow")]
    rows += [("unlabelled", None, 0, 0.1)] * 500
    rows += [("wrong", n % 2, 1 - n % 2, 1 - n % 2 + n / 1e5) for n in range(1000)]
    with Service("run", "--input", "-", "--config", config) as service:
        service.write(
            dict(zip(["model", "actual", "predicted", "score"], row, strict=True), region="eu") for row in rows
        )
        service.report_at(len(rows))
        # Objectives on an AUC are reviewed last.
        for name, area in product(("objective", "segment_objective"), ("roc_auc", "pr_auc")):
            wait_until(partial(service.value, f"classifier_{name}_breached", model="wrong", metric=area))
        served = {series(each.name, **each.labels): each.value for each in service.series()}

    breaches = [alert("ClassifierRecallLow", model="flags nothing", class_="1", metric="recall")]
    breaches += [
        alert("ClassifierFlagRateOutOfRange", model="unlabelled", class_="1", metric="flag_rate", severity="warning")
    ]
    for segment in ({}, {"field": "region", "segment": "eu"}):
        breaches += [alert(names[each], model="wrong", class_="1", metric=each, **segment) for each in names]
    inverted = alert("ClassifierScoresWorseThanChance", model="wrong", class_="1")
    Scenario("", "", target(base=served), {0: breaches, 10: [*breaches, inverted]}).play(tmp_path)


def test_real_detectors_with_ranges_and_no_labels_alert_only_for_their_faults(tmp_path):
    by_incident = [
        {"metric": "incident_recall", "min": 0.8},
        {"metric": "incident_recall", "min": 0.8, "per_segment": True, "severity": "warning"},
        {"metric": "false_alarms_per_day", "max": 2},
    ]
    driver = Driver(
        kafka={"incidents_topic": "ranges"},
        fields={"timestamp": "at"},
        threshold=0.5,
        segments=["region"],
        objectives=by_incident,
        models={"needs labels": {"objectives": [{"metric": "recall", "min": 0.8}]}},
    )
    hours = range(24 * 60)
    flagged_every = {"healthy": 48, "needs labels": 48, "blind": len(hours), "noisy": 4}
    times = [START - 3600 * (len(hours) - hour) for hour in hours]
    for model, every in flagged_every.items():
        scores = [0.9 if hour % every == 0 else hour % 7 / 20 for hour in hours]
        driver.send(
            [{"model": model, "at": at, "score": each, "region": "eu"} for at, each in zip(times, scores, strict=True)]
        )
    driver.send_ranges([{"start": at, "end": at + 60} for at in times[::48]]).wait(5)
    served = {series(each.name, **each.labels): each.value for each in driver.series()}
    # The scenario's clock starts at 0, and events keep coming.
    served |= {key: now if "last_event" in key[0] else 0 for key in served if key[0].endswith("timestamp_seconds")}
    process = {key: value for key, value in MONITOR.items() if "model" not in dict(key[1])}
    assert served[own("unfollowed_events_total", model="healthy", reason="out_of_order")] == 0

    missed = {"model": "blind", "class_": "1", "metric": "incident_recall"}
    breaches = [
        alert("ClassifierIncidentRecallLow", **missed),
        alert("ClassifierIncidentRecallLow", **missed, field="region", segment="eu", severity="warning"),
        alert("ClassifierFalseAlarmsHigh", model="noisy", class_="1", metric="false_alarms_per_day"),
    ]
    later = [*breaches, alert("ClassifierNoLabels", model="needs labels")]
    Scenario("", "", target(base=served | process), {0: breaches, 120: later}, step=5).play(tmp_path)
