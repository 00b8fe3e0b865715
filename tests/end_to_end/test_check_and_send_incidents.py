"""The commands run in process, since most of a command's time goes to starting it."""

import json
import random
from datetime import date, datetime

import pandas as pd
import pytest
from click.testing import CliRunner
from confluent_kafka import Producer

from monitor.cli import cli
from monitor.config.settings import KafkaSettings
from monitor.errors import MonitorError
from monitor.sources.kafka.newest import newest_records
from tests.services.monitor import as_json


def command(*arguments):
    return CliRunner().invoke(cli.commands[arguments[0]], list(map(str, arguments[1:])), catch_exceptions=False)


def records_in(broker, topic):
    """The partition, key and value of each, in each partition's order."""
    found = newest_records(KafkaSettings(bootstrap_servers=broker.address, client="librdkafka"), topic, 10_000)
    return [
        (found.position(row).split()[0], found.key(row), json.loads(found.values[row])) for row in range(len(found))
    ]


def test_check_shows_entities_and_ranges_and_fails_on_their_faults(broker, configure):
    topic, ranges = broker.create_topic(), broker.create_topic()
    broker.produce(topic, as_json([{"host": "web-1", "predicted": 1}, {"predicted": 0}]))
    sound = [{"id": "PM-1", "entity": "web-1", "start": "2025-03-02 14:10", "end": "2025-03-03"}, {"id": "PM-2"}]
    broker.produce(ranges, as_json([*sound, {"start": "2025-03-09 08:00", "end": ""}]))
    config = configure(topic, {"client": "librdkafka"}, timezone="Europe/Paris")
    done = command("check", config, "--entity=host", "--incidents-topic", ranges)
    for words in (
        "entity     'web-1', from `host`",
        "entity     none: nothing in `host` (`fields.entity`)",
        "id         'PM-1'\n  start      2025-03-02 13:10:00 UTC\n  end        2025-03-03 22:59:59 UTC",
        "id         'PM-2'\n  start      none, so the range with this id is withdrawn",
        "end        none, so the range is open\n  entity     none, so the range is for the whole model",
        "5 would be accepted, and 0 rejected.",
    ):
        assert words in done.output
    assert done.exit_code == 0 and "actual" not in done.output and "label" not in done.output

    done = command("check", config, "--incidents-topic", ranges)
    assert done.exit_code == 1 and "'web-1', which no event can have: set `fields.entity`" in done.output
    broker.produce(ranges, as_json([{"began": "2025-03-09"}]))
    done = command("check", config, "--entity=host", "--incidents-topic", ranges)
    assert (
        done.exit_code == 1 and "rejected as invalid_range: it has no `start`\n  its fields are 'began'" in done.output
    )


def test_events_are_keyed_by_entity_and_go_where_other_producers_put_that_key(broker, configure, client, tmp_path):
    topic, chance = broker.create_topic(4), random.Random(0)
    events = [{"n": n, "predicted": 0, "meta": {"host": f"hôte-{chance.randrange(12)}"}} for n in range(2500)]
    (tmp_path / "events").write_bytes(b"\n".join(as_json(events)))
    command("send", tmp_path / "events", configure(topic, {"client": client}), "--entity=meta.host")
    sent, other = records_in(broker, topic), Producer(broker.client_config(partitioner="murmur2_random"))
    assert all(key.decode() == value["meta"]["host"] for _, key, value in sent)
    for partition in {each for each, _, _ in sent}:
        own = [value["n"] for each, _, value in sent if each == partition]
        assert own == sorted(own)
    for key in {key for _, key, _ in sent}:
        other.produce(topic, b"{}", key)
    assert other.flush(30) == 0
    assert len(sent) == len(events) and len({each[:2] for each in records_in(broker, topic)}) == 12


@pytest.mark.parametrize(
    "settings, partitions",
    [
        ({"incidents": {"enabled": True}}, 1),
        ({"fields": {"entity": "hosts.*", "predicted": "flags.*"}}, 1),
        ({"fields": {"entity": "host", "model": "@key"}}, 3),
    ],
    ids=["no entity", "batches", "a field on the key"],
)
def test_order_is_kept_without_keys(broker, configure, tmp_path, settings, partitions):
    topic = broker.create_topic(3)
    events = [{"host": n % 9, "hosts": [n, n + 1], "flags": [0, 1], "padding": "x" * 20_000} for n in range(300)]
    (tmp_path / "events").write_bytes(b"\n".join(as_json(events)))
    command("send", tmp_path / "events", configure(topic, {"client": "librdkafka"}, **settings))
    sent = records_in(broker, topic)
    assert (len(sent), {key for _, key, _ in sent}, len({each[0] for each in sent})) == (300, {None}, partitions)
    assert len({(partition, value["host"]) for partition, _, value in sent}) == 9


@pytest.mark.parametrize("is_known", [True, False], ids=["with the monitor's settings", "without"])
def test_a_sheet_as_people_save_it_goes_to_a_compacted_topic(broker, configure, tmp_path, is_known):
    ranges, sheet = broker.create_topic(3, cleanup_policy="compact"), tmp_path / "sheet.csv"
    lines = [
        "Postmortems;;;",
        "ID;host;Start;End",
        "7;a;2025-03-02 14:10;",
        ";a;2025-03-04;2025-03-05",
        ";b;2025-03-04;2025-03-05",
        ";;;",
    ]
    sheet.write_text("\r\n".join([*lines, "7;a;2025-03-02 14:10;2025-03-02 15:00"]), encoding="utf-8-sig")
    kafka = {"client": "librdkafka", "incidents_topic": ranges if is_known else None}
    command("send", sheet, configure("scores", kafka), "--topic", ranges)
    sent = records_in(broker, ranges)
    assert [value for _, key, value in sent if key == b"7"] == [
        {"id": "7", "host": "a", "start": "2025-03-02 14:10", "end": end} for end in ("", "2025-03-02 15:00")
    ]
    assert (len(sent), len({each[:2] for each in sent})) == (4, 3)


def test_a_faulty_sheet_or_the_wrong_topic_sends_nothing(broker, configure, tmp_path):
    topic, ranges, sheet = broker.create_topic(), broker.create_topic(), tmp_path / "sheet.csv"
    config = configure(topic, {"incidents_topic": ranges})
    for text, target, words in (
        ("start,end\n2025-03-02,\n2025-03-04,soon\n", ranges, "Nothing was sent. .* line 3: `end` 'soon'"),
        ("start,resolved\n2025-03-02,2025-03-03\n", ranges, "has no column 'end'"),
        ("start,end\n", ranges, "holds no incidents"),
        ("start,end\n2025-03-02,\n", topic, f"send it with --topic {ranges}"),
    ):
        sheet.write_text(text)
        with pytest.raises(MonitorError, match=words):
            command("send", sheet, config, "--topic", target)
    assert broker.end_offsets(topic) == broker.end_offsets(ranges) == {0: 0}


@pytest.mark.parametrize(
    "column, words",
    [
        ("host", "line 3 replaces a range of another entity"),
        ("server", "No incident names an entity in 'entity' or 'host'"),
    ],
)
def test_a_sheet_that_may_not_say_what_was_meant_is_sent_with_a_warning(
    broker, configure, tmp_path, caplog, column, words
):
    ranges, sheet = broker.create_topic(), tmp_path / "sheet.csv"
    sheet.write_text(f"id,{column},start,end\n7,a,2025-03-02,\n7,b,2025-03-02,\n")
    command("send", sheet, configure("scores", {"incidents_topic": ranges}), "--topic", ranges, "--entity=host")
    assert words in caplog.text and broker.end_offsets(ranges) == {0: 2}


@pytest.mark.parametrize("end, sent", [(date(2025, 3, 3), "2025-03-03"), (datetime(2025, 3, 3), "2025-03-03T00:00")])
def test_an_end_at_midnight_does_not_become_a_whole_day(broker, configure, tmp_path, end, sent):
    ranges = broker.create_topic()
    pd.DataFrame({"start": [datetime(2025, 3, 2, 9)], "end": [end]}).to_parquet(tmp_path / "sheet")
    command("send", tmp_path / "sheet", configure("scores", {"incidents_topic": ranges}), "--topic", ranges)
    assert [json.loads(each)["end"] for each in broker.consume(ranges)] == [sent]


def test_events_with_a_start_and_an_end_are_sent_as_they_are(broker, configure, tmp_path):
    topic, file = broker.create_topic(), tmp_path / "events.csv"
    file.write_text("Start,End,Entity,predicted\n3,2,PERSON,1\n")
    command("send", file, configure(topic))
    assert [each[1:] for each in records_in(broker, topic)] == [
        (None, {"Start": "3", "End": "2", "Entity": "PERSON", "predicted": "1"})
    ]
