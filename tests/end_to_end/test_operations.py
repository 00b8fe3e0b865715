"""What an operator meets, through the real process."""

import resource
import sqlite3
import time
from contextlib import closing

import psutil

from tests.end_to_end.streams import OBJECTIVES, alarms_in, assert_describes, states_in, stream, unlabelled
from tests.services import free_port, wait_until
from tests.services.monitor import Service, as_json, monitor, result_in, value_in


def checkpointed(service, events):
    """The report, once so many events are counted and stored."""
    seen = service.report_at(events)["time"]
    return service.report_when(lambda report: (report["monitor"]["last_checkpoint"] or 0) > seen)


def test_bad_records_are_counted_by_reason_and_logged_sparingly(broker, configure, client):
    topic, good = broker.create_topic(), b'{"actual": 1, "predicted": 1}'
    private = b'{"card": "4111-1111", "actual": 1, "score": "high"}', b'{"card": "4111-1111", '
    broker.produce(topic, [good, None, *private * 5000, b'{"actual": 1}', good, None])
    registry = {"url": f"http://127.0.0.1:{free_port()}", "username": "monitor", "password": "hunter2"}
    with Service("run", configure(topic, {"client": client}, schema_registry=registry)) as service:
        report = service.report_when(lambda report: report["rejected"].get("empty") == 2)
        rejected = {"empty": 2, "malformed": 5000, "invalid_score": 5000, "no_prediction": 1}
        assert (report["events"], report["rejected"]) == (2, rejected)
        series, log = service.series(), service.log
    for reason, count in rejected.items():
        assert value_in(series, "classifier_monitor_rejected_total", reason=reason) == count
    assert value_in(series, "classifier_monitor_lag_events", topic=topic, partition="0") == 0
    assert f"{topic}[0] offset 1: the record has no value" in log and len(log.splitlines()) < 15
    assert not any(secret in text for secret in ("4111", "hunter2") for text in (log, str(report)))


def test_a_topic_that_is_missing_then_trimmed_then_recreated(broker, configure, client):
    topic, events = f"late-{client}", stream(700)
    with Service("run", configure(topic, {"client": client})) as service:
        wait_until(lambda: topic in service.get("/readyz")[1])
        assert service.get("/readyz")[0] == 503 and topic not in broker.topics()
        broker.produce(broker.create_topic(name=topic), as_json(events[:100]))
        since = service.report_at(100)["monitor"]["counting_since"]
        assert service.get("/readyz")[0] == 200 and service.stop() == 0

        broker.produce(topic, as_json(events[100:300]))
        broker.delete_records(topic, 0, before=250)
        service.start().report_at(150)
        assert service.value("classifier_monitor_missed_events_total", topic=topic) == 150
        wait_until(lambda: broker.committed(configure.group) == {(topic, 0): 300})

        broker.delete_topic(topic)
        broker.produce(broker.create_topic(name=topic), as_json(events[300:]))
        report, series = service.report_at(550), service.series()
    assert value_in(series, "classifier_monitor_topic_resets_total", topic=topic) == 1
    assert value_in(series, "classifier_monitor_counting_since_timestamp_seconds") == since
    assert value_in(series, "classifier_monitor_events_total") == 450
    assert_describes(result_in(report), events[:100] + events[250:])


def test_a_state_folder_through_a_second_process_a_full_disk_a_change_and_a_reset(broker, configure, tmp_path):
    topic, events = broker.create_topic(2), stream(900)
    config, file = configure(topic), tmp_path / "state/state.sqlite"
    broker.produce(topic, as_json(events[:300]))
    with Service("run", config) as service:
        checkpointed(service, 300)
        assert "Another monitor is using" in monitor("run", config, "--listen=127.0.0.1:0", status=2).stderr

        def fill_the_disk(is_full):
            limit = 4000 if is_full else resource.RLIM_INFINITY  # Less than a page, and more than the log needs.
            psutil.Process(service.process.pid).rlimit(resource.RLIMIT_FSIZE, (limit, resource.RLIM_INFINITY))

        for part in (events[300:600], events[600:]):
            fill_the_disk(True)
            broker.produce(topic, as_json(part))
            service.report_at(part[-1]["id"] + 1)
            wait_until(lambda: service.value("classifier_monitor_checkpoint_failing") == 1)
            assert service.get("/healthz")[0] == 200
            assert sum(broker.committed(configure.group).values()) <= part[0]["id"]
            if part[0]["id"] == 300:
                fill_the_disk(False)
                wait_until(lambda: service.value("classifier_monitor_checkpoint_failing") == 0)
        assert service.log.count("Checkpoints cannot be written") == 2
        service.kill()
        assert_describes(result_in(service.start().report_at(900)), events)
        assert "with 600 events counted" in service.log and service.stop() == 0

    stored = file.read_bytes()
    refusal = monitor("run", config, "--score=margin", "--listen=127.0.0.1:0", status=2).stderr
    assert "`fields.score` was 'score' and is now 'margin'" in refusal and file.read_bytes() == stored
    with Service("run", config, "--score=margin", "--reset") as service:
        assert result_in(service.report_at(900))["classes"]["1"]["roc_auc"] is None
    assert [each.read_bytes() for each in file.parent.glob("aside-*/state.sqlite")] == [stored]


def test_damage_found_while_running_ends_the_process(broker, configure, tmp_path):
    topic, labels = broker.create_topic(), broker.create_topic()
    broker.produce(topic, as_json(unlabelled(stream(5))))
    with Service("run", configure(topic, {"labels_topic": labels})) as service:
        checkpointed(service, 5)
        with closing(sqlite3.connect(tmp_path / "state/state.sqlite")) as connection, connection:
            connection.execute("UPDATE pending SET data = zeroblob(20)")
        broker.produce(labels, as_json([{"id": 1, "actual": 1}]))
        assert service.process.wait(30) == 2
        assert "state.sqlite is damaged" in service.log and "Traceback" not in service.log


def test_a_finished_incident_in_a_backlog_raises_nothing_and_a_present_one_outlasts_a_kill(broker, configure):
    topic, now = broker.create_topic(3), time.time()
    # Small, slow fetches make the monitor see the incident well before it sees the recovery.
    backlog = stream(15_000) + stream(15_000, 1, recall=0.2) + stream(30_000, 2)
    times = [now - 50 * 60 * (1 - row / len(backlog)) for row in range(len(backlog))]
    broker.produce(topic, as_json(backlog), timestamps=times, batch_num_messages=200)
    slow = {"max.partition.fetch.bytes": "20000", "fetch.min.bytes": "1000000", "fetch.max.wait.ms": "20"}
    with Service("run", configure(topic, {"properties": slow}, objectives=OBJECTIVES)) as service:
        midway = []

        def is_quiet_to_the_end(report):
            assert "breached" not in states_in(report) and not alarms_in(report)
            if 0 < report["events"] < 50_000:
                midway.append(report["monitor"]["catching_up"])
            return report["events"] == len(backlog) and not report["monitor"]["catching_up"]

        report = service.report_when(is_quiet_to_the_end)
        assert midway and all(midway) and "is breached" not in service.log
        assert result_in(report, "1h")["classes"]["1"]["recall"] < 0.75 and report["changes"]

        broker.produce(topic, as_json(stream(15_000, 3, recall=0.2)))
        service.report_when(lambda report: "breached" in states_in(report))
        before = checkpointed(service, len(backlog) + 15_000)
        assert states_in(before) == ["breached", "holds"] and "recall" in alarms_in(before)
        checkpointed(service, 0)
        service.kill()
        after = service.start().report()
        assert (states_in(after)[0], alarms_in(after)) == ("breached", alarms_in(before))
        assert after["breaches"] == before["breaches"]
        service.report_when(lambda report: states_in(report) == states_in(before))


def test_a_replay_ages_joins_by_its_slowest_partition(broker, configure):
    """The labels, and a record from today, are read long before most of the predictions that they belong to."""
    topic, labels, events = broker.create_topic(2), broker.create_topic(), stream(4000)
    times = [time.time() - 30 * 86400 + 60 * each["id"] for each in events]
    padded = [each | {"features": "x" * 500} for each in unlabelled(events)]
    broker.produce(topic, as_json(padded), timestamps=times, partitions=0, batch_num_messages=100)
    broker.produce(topic, as_json([{"id": "today", "predicted": 1}]), partitions=1)
    given = [{"id": each["id"], "actual": each["actual"]} for each in events[100:]] + [{"id": "stray", "actual": 1}]
    broker.produce(labels, as_json(given), timestamps=[when + 600 for when in times[99:]])
    slow = {"max.partition.fetch.bytes": "60000", "fetch.min.bytes": "1000000", "fetch.max.wait.ms": "40"}
    config = configure(topic, {"labels_topic": labels, "properties": slow}, labels={"max_age": "1h"})
    with Service("run", config) as service:
        report = service.report_when(lambda report: report["events"] > 4000 and report["join"]["orphans"])
    assert [report["join"][name] for name in ("matched", "expired", "orphans", "pending")] == [3900, 100, 1, 1]
    assert result_in(report)["labelled"] == 3900
