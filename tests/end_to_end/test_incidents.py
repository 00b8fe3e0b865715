"""Incidents whose truth is ranges on a topic."""

import csv
import os
import time
import uuid
from functools import partial
from itertools import groupby
from operator import itemgetter
from threading import Event

import pytest

from monitor.commands.check import check
from monitor.commands.run import run_on_kafka, work
from monitor.config.flags import settings_from
from monitor.errors import MonitorError
from tests.deployment.files import RULES
from tests.end_to_end import outages
from tests.end_to_end.recipes import blocks, recipe, replay
from tests.end_to_end.streams import states_in
from tests.services import free_port, wait_until
from tests.services.monitor import Service, as_json, monitor, result_in, value_in
from tests.services.prometheus import Prometheus, scraping

TAXI_THRESHOLD, TAXI_ROWS_DROPPED = 0.542187690735, 750


def await_checkpoint(service, report):
    service.report_when(lambda later: (later["monitor"]["last_checkpoint"] or 0) > report["time"])


def test_the_taxi_file_with_its_ranges_sent_last_and_a_kill_midway(broker, configure, reference_data, tmp_path):
    [path] = reference_data.glob("nab/numenta_nyc_taxi*")
    rows = list(csv.DictReader(path.read_text().splitlines()))[TAXI_ROWS_DROPPED:]
    events = as_json({"timestamp": each["timestamp"], "score": each["anomaly_score"]} for each in rows)
    runs = [[each["timestamp"] for each in run] for label, run in groupby(rows, itemgetter("label")) if label == "1"]
    (tmp_path / "sheet.csv").write_text("start,end\n" + "".join(f"{run[0]},{run[-1]}\n" for run in runs))
    topic, ranges = broker.create_topic(), broker.create_topic(2)
    config = configure(topic, {"incidents_topic": ranges}, fields={"timestamp": "timestamp"}, threshold=TAXI_THRESHOLD)
    published = {"incidents": 5, "incidents_caught": 4, "false_alarms": 1, "incident_f1": 0.799953}

    broker.produce(topic, events[:5200])
    service = Service("run", config)
    with Prometheus(scraping(service.address)) as prometheus, service:
        await_checkpoint(service, service.report_at(5200))
        broker.produce(topic, events[5200:7500])
        service.kill()
        broker.produce(topic, events[7500:])
        assert result_in(service.start().report_at(len(events)))["metrics"]["incidents"] == 0

        monitor("send", tmp_path / "sheet.csv", config, "--topic", ranges)
        wait_until(lambda: prometheus.value('classifier_incidents{window="all"}') == 5)
        found = {name: prometheus.value(f'classifier_{name}{{window="all"}}') for name in published}
        assert found == pytest.approx(published, abs=1e-5)

        await_checkpoint(service, before := service.report())
        service.kill()
        broker.delete_topic(ranges)  # So only the state can have them.
        after = service.start().report()
    assert (after["events"], after["rejected"], after["incidents"]) == (len(events), {}, before["incidents"])
    assert result_in(after)["metrics"] == result_in(before)["metrics"]


def test_the_recipe_goes_from_a_sheet_to_an_alert(broker, tmp_path):
    title = "From a postmortem sheet to an alert"
    _, [example] = recipe(title, tmp_path)
    sheets, sessions, [run], [alert] = (blocks(title, each) for each in ("csv", "console", "sh", "text"))
    for name, sheet in zip(("postmortems.csv", "october.csv"), sheets, strict=True):
        (tmp_path / name).write_text(sheet)
    peaks, spikes = [0.97, 0.93, 0.78, 0.95, 0.84, 0.45, 0.91, 0.72], [0.6 + n / 100 for n in range(32)]
    quarter = outages.scores("2025-07-01", 92, sheets[0], peaks, spikes)
    october = outages.scores("2025-10-01", 31, sheets[1], [0.5] * 5, [])
    assert example in quarter
    (tmp_path / "scores.csv").write_text(outages.as_csv(quarter))
    topic, _ = broker.create_topic(3, name="host-scores"), broker.create_topic(2, name="postmortems")
    options = {"cwd": tmp_path, "env": os.environ | {"MONITOR_BOOTSTRAP_SERVERS": broker.address}}

    service = Service(*run.split()[1:], "--state-dir=state", **options)
    config = scraping(service.address) | {"rule_files": [str(RULES)]}
    config["global"]["evaluation_interval"] = "1s"
    with Prometheus(config) as prometheus:
        replay(sessions[0] + sessions[1], **options)
        with service:
            service.report_when(lambda report: report["events"] == len(quarter) and len(report["incidents"]) == 8)
            assert states_in(service.report_when(lambda report: not report["monitor"]["catching_up"])) == ["holds"] * 2
            monitor("send", "-", "--topic", topic, "--entity=host", input=outages.as_csv(october), **options)
            report = service.report_at(len(quarter) + len(october))
            assert (states_in(report), report["models"][0]["notices"]) == (["holds"] * 2, {})

            replay(sessions[2], **options)

            def firing():
                found = (each for each in prometheus.api("alerts")["alerts"] if each["state"] == "firing")
                return [(each["labels"]["alertname"], each["annotations"]["description"]) for each in found]

            assert wait_until(firing) == [("ClassifierIncidentRecallLow", alert.strip())]


def test_a_missing_incidents_topic_holds_up_no_alert_and_is_read_once_it_is_there(broker, configure):
    topic, labels, ranges = broker.create_topic(), broker.create_topic(), f"ranges-{uuid.uuid4().hex}"
    kafka, start = {"labels_topic": labels, "incidents_topic": ranges}, time.time() - 400
    config = configure(topic, kafka, objectives=[{"metric": "recall", "min": 0.8}])
    broker.produce(
        topic,
        as_json({"id": n, "predicted": int(n == 50)} for n in range(400)),
        timestamps=[start + n for n in range(400)],
    )
    broker.produce(labels, as_json({"id": n, "actual": 1 - n % 2} for n in range(400)))

    def counts(report):
        return [result_in(report)["metrics"][name] for name in ("incidents", "incidents_caught")]

    with Service("run", config) as service:
        wait_until(lambda: service.value("classifier_objective_breached"))
        series = service.series()
        assert value_in(series, "classifier_monitor_notice", kind="no_incidents_topic") == 1
        assert (value_in(series, "classifier_monitor_connected"), service.get("/readyz")[0]) == (1, 200)
        assert f"{ranges!r} does not exist" in service.log

        broker.create_topic(name=ranges, cleanup_policy="compact")
        own = [
            {"id": name, "start": start + at, "end": start + at + 20} for name, at in (("a", 40), ("b", 90), ("c", 200))
        ]
        broker.produce(ranges, [*as_json(own), None], keys=["a", "b", "c", "b"])
        report = service.report_when(lambda report: counts(report) == [2, 1])
    assert report["rejected"] == {} and "no_incidents_topic" not in report["models"][0]["notices"]


@pytest.mark.parametrize(
    "start, kafka, words",
    [
        (work, {"summary_topic": "s"}, "Workers cannot count incidents exactly"),
        (partial(run_on_kafka, reset=False), {"summary_topic": "s"}, "with no `kafka.summary_topic`"),
        (
            partial(run_on_kafka, reset=False),
            {"labels_topic": "l"},
            "set `kafka.incidents_topic`, or turn incidents off",
        ),
        (lambda settings, stop: check(settings, 1), {"labels_topic": "l"}, "incidents need ranges"),
    ],
    ids=["worker", "merge", "run with labels", "check with labels"],
)
def test_what_cannot_count_incidents_exactly_is_refused(tmp_path, start, kafka, words):
    kafka = kafka | {"bootstrap_servers": f"127.0.0.1:{free_port()}"}
    settings = settings_from({"kafka": kafka, "state_dir": str(tmp_path / "state")}, entity="host")
    (stop := Event()).set()
    with pytest.raises(MonitorError, match=f"{words}.*`fields.entity`"):
        start(settings, stop=stop)
    assert not (tmp_path / "state").exists()


def test_ranges_are_read_again_when_the_entity_changes(broker, configure):
    topic, ranges, start = broker.create_topic(), broker.create_topic(), time.time() - 100
    broker.produce(ranges, as_json([{"host": "a", "start": start + 10, "end": start + 20}]))
    broker.produce(topic, as_json([{"host": "a", "predicted": 0}]), timestamps=[start])
    with Service("run", configure(topic, {"incidents_topic": ranges})) as service:
        await_checkpoint(
            service, service.report_when(lambda each: each["events"] and not each["monitor"]["catching_up"])
        )
    events = [{"host": host, "predicted": int(host == "b" and n == 15)} for n in range(1, 30) for host in "ab"]
    broker.produce(topic, as_json(events), timestamps=[start + n for n in range(1, 30) for _ in "ab"])
    with Service("run", configure(topic, {"incidents_topic": ranges}), "--entity", "host") as service:
        report = service.report_when(lambda each: each["events"] == 59 and each["incidents"])
    assert [(each["entity"], each["detected"]) for each in report["incidents"]] == [("a", None)]
