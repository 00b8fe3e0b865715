import os
import time
from contextlib import ExitStack

from tests.end_to_end.streams import assert_describes, confusion_of, stream, unlabelled
from tests.end_to_end.test_workers import QUICK_GROUP
from tests.services import wait_until
from tests.services.monitor import Service, as_json, monitor, result_in


def settled(service, events):
    """The report, once nothing is left to read."""

    def is_done(report):
        lag = [each["events"] for each in report["monitor"]["lag"]]
        return report["events"] >= events and lag and not any(lag)

    report = service.report_when(is_done)
    assert (report["events"], report["rejected"]) == (events, {})
    return report


def test_topics_come_and_go_and_each_record_counts_once(broker, configure, client):
    old, new = broker.create_topic(2), broker.create_topic(3)
    events = {old: stream(3000, seed=1), new: stream(3000, seed=2)}
    renamed = [{"p" if name == "score" else name: value for name, value in each.items()} for each in events[new]]
    values = {old: as_json(events[old]), new: as_json(renamed)}

    def run(topics, score):
        return Service("run", configure(topics, {"client": client}, fields={"model": "@topic", "score": score}))

    def produce(part):
        for topic in values:
            broker.produce(topic, values[topic][part])

    produce(slice(1000))
    broker.delete_records(new, 0, 1)
    del events[new][0]
    with run(old, "score") as service:
        settled(service, 1000)
        assert service.stop() == 0

    with run([old, new], ["p", "score"]) as service:
        settled(service, 1999)
        assert "with 1,000 events counted" in service.log and f"{new} has not been read before" in service.log
        series = service.series()
        assert not any(each.value for each in series if "missed" in each.name or "resets" in each.name)
        assert [each.labels["input_topic"] for each in series if each.name.endswith("monitor_info")] == [old]
        wait_until(lambda: sum(broker.committed(configure.group).values()) == 2000)
        produce(slice(1000, 2000))
        service.report_at(2000)
        service.kill()
        settled(service.start(), 3999)
        assert service.stop() == 0

    produce(slice(2000, 3000))
    with run(new, "p") as service:
        settled(service, 4999)
        assert service.stop() == 0
    with run([new, old], ["p", "score"]) as service:
        report = settled(service, 5999)
        assert "has not been read before" not in service.log
    for topic, own in events.items():
        assert_describes(result_in(report, model=topic), own)


def test_an_added_topic_meets_the_labels_that_waited(broker, configure):
    """Its backlog is past `default_after`, and must not take the default label."""
    old, new, labels, then = *(broker.create_topic(2) for _ in range(3)), time.time() - 7200
    events = stream(2000)
    broker.produce(old, as_json(unlabelled(events[:1000])), timestamps=[then] * 1000)
    broker.produce(new, as_json(unlabelled(events[1000:])), timestamps=[then] * 1000)
    positives = [{"id": each["id"], "actual": 1} for each in events if each["actual"]]
    broker.produce(labels, as_json(positives), timestamps=[then + 60] * len(positives))
    broker.produce(labels, as_json([{"id": "the latest", "actual": 1}]))
    for topics, own in (([old], events[:1000]), ([old, new], events)):
        join = {"default_label": 0, "default_after": "1h"}
        with Service("run", configure(topics, {"labels_topic": labels}, labels=join)) as service:
            report = service.report_when(lambda now, own=own: now["events"] == len(own) and not now["join"]["pending"])
            assert result_in(report)["confusion"] == confusion_of(own)
            assert report["join"]["defaulted"] == sum(not each["actual"] for each in own)
            assert service.stop() == 0
    assert report["join"]["early_labels"] == 1


def test_a_new_first_topic_does_not_leave_the_counts_behind(broker, tmp_path):
    old, new = broker.create_topic(), broker.create_topic()
    for topic in (old, new):
        broker.produce(topic, as_json(stream(10)))
    run, env = ["run", "--bootstrap-servers", broker.address], os.environ | {"XDG_STATE_HOME": str(tmp_path)}
    with Service(*run, "--topic", old, "--topic", new, env=env) as service:
        settled(service, 20)
        assert service.stop() == 0
    [folder] = tmp_path.glob(f"*/{old}-*")
    for topics in (["--topic", new, "--topic", old], ["--topic", new]):
        refused = monitor(*run, *topics, "--listen", service.address, env=env, status=2, timeout=60)
        assert f"--state-dir {folder}" in refused.stderr
    with Service(*run, "--topic", new, "--reset", env=env) as service:
        settled(service, 10)
    assert (folder / "state.sqlite").exists()


def test_workers_share_several_topics(broker, configure, client):
    topics, events = [broker.create_topic(2) for _ in range(2)], stream(3000)
    kafka = {"client": client, "summary_topic": broker.create_topic(), "properties": QUICK_GROUP}
    config = configure(topics, kafka, windows=["1h"], fields={"model": "@topic"})
    for topic in topics:
        broker.produce(topic, as_json(events[:1000]))
    with ExitStack() as stack:
        merger = stack.enter_context(Service("run", config))
        lag = "classifier_monitor_lag_events"
        wait_until(lambda: [merger.value(lag, topic=each, partition="0") for each in topics] == [500, 500])
        first, second = (stack.enter_context(Service("worker", config)) for _ in range(2))
        wait_until(lambda: all(len(each.report()["monitor"]["lag"]) == 2 for each in (first, second)), 60)
        merger.report_at(2000)
        for topic in topics:
            broker.produce(topic, as_json(events[1000:]))
        first.kill()
        report = settled(merger, 6000)
        assert f"Summarising {topics[0]} and {topics[1]} into" in second.log
    for topic in topics:
        assert_describes(result_in(report, model=topic), events)
