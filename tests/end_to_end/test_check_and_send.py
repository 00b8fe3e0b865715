import json
import time
from types import SimpleNamespace

from tests.services.monitor import as_json, monitor
from tests.services.registry import Registry


def test_check_shows_how_each_field_is_read_and_which_setting_mends_a_rejection(broker, configure, client):
    topic, labels, now = broker.create_topic(2), broker.create_topic(), time.time()
    events = [
        {"id": "too old to be shown", "score": 0.1},
        {"id": 7, "out": {"p": 0.9}, "region": "eu\x1b[2J"},
        {"id": 8, "probability": 0.2},
        {"id": 9, "out": {"p": 0.2}, "actual": "maybe"},
    ]
    broker.produce(topic, as_json(events), timestamps=[now - 4, now - 3, now - 2, now - 1])
    broker.produce(labels, as_json([{"id": 7, "actual": "yes"}, {"id": 8, "truth": 0}, {"id": 9, "actual": "maybe"}]))
    settings = {"fields": {"score": "out.p"}, "threshold": 0.5, "classes": ["0", "1"], "segments": ["region"]}
    config = configure(topic, {"client": client, "labels_topic": labels}, **settings)
    shown = monitor("check", config, "--count=3", status=1).stdout
    for words in (
        f"{topic}[1] offset 0",
        "score      0.9, from `out.p`",
        "predicted  '1', derived from the scores",
        "actual     none: nothing in `actual` (`fields.actual`)",
        "id         '7', from `id`",
        "rejected as no_prediction: nothing in `predicted` or `out.p`: set `fields.predicted` or `fields.score`",
        "its fields are 'id', 'probability'",
        "label      '1'",
        "set `labels.fields.actual`",
        "4 would be accepted, and 2 rejected.",
        "label      'maybe', which is not one of `classes`",
        "are outside `classes`: 'maybe'",
    ):
        assert words in shown
    assert "too old" not in shown and "\x1b" not in shown


def test_check_passes_sound_events_and_names_a_missing_topic(broker, configure):
    topic = broker.create_topic()
    broker.produce(topic, as_json([{"actual": "cat", "predicted": "dog", "score": 0.3}]))
    shown = monitor("check", configure(topic)).stdout
    assert "1 would be accepted, and 0 rejected." in shown and "set `positive`" in shown
    assert "'absent' does not exist" in monitor("check", configure("absent"), status=2).stderr
    assert "absent" not in broker.topics()


def test_send_keeps_every_column_and_reports_what_it_leaves_out(broker, configure, tmp_path):
    topic, file = broker.create_topic(), tmp_path / "events.csv"
    file.write_text("actual,predicted,shop\n1,0,007\n1,0,a,b,c\n,1,north\n")
    said = monitor("send", file, configure(topic)).stderr
    assert "line 3" in said and "Sent 2 records" in said and "1 could not be sent" in said
    assert list(map(json.loads, broker.consume(topic))) == [
        {"actual": "1", "predicted": "0", "shop": "007"},
        {"actual": "", "predicted": "1", "shop": "north"},
    ]


def test_check_waits_for_a_slow_registry(broker, configure):
    topic = broker.create_topic()
    with Registry() as registry:
        broker.produce(topic, [registry.register({}, "JSON").framed({"actual": 1, "predicted": 1})])
        # The lookup takes two requests, and longer than one try waits.
        registry.answering = SimpleNamespace(wait=lambda: time.sleep(0.8), set=lambda: None)
        shown = monitor("check", configure(topic, schema_registry={"url": registry.url})).stdout
    assert "1 would be accepted" in shown
