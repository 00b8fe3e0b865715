import json
import math
import random
import uuid

import pytest

from monitor.errors import MonitorError
from tests.services import wait_until
from tests.sources.kafka.reading import CLIENTS, await_problem, numbered, read, read_until
from tests.sources.kafka.segments import batches_of, segment


def test_reads_every_partition_of_each_topic_in_order(broker, open_reader):
    sent = {broker.create_topic(3): numbered(24_000), broker.create_topic(2): numbered(100, prefix="label")}
    for topic, values in sent.items():
        broker.produce(topic, values)
    reader = open_reader(*sent)
    assert (reader.status().connected, reader.status().behind_since) == (False, 0)
    found = {}

    def caught_up():
        for records in reader.poll(0.1):
            found.setdefault(records.origin, []).extend(records.values)
        return reader.status().behind_since is None

    wait_until(caught_up)
    for (topic, values), partitions in zip(sent.items(), (3, 2), strict=True):
        assert sorted(found[topic]) == sorted(values)
        second = set(values[1::partitions])
        assert [value for value in found[topic] if value in second] == values[1::partitions]
    status = reader.status()
    assert (status.connected, status.problem, list(status.lag.values())) == (True, None, [0] * 5)


def test_records_keep_their_key_headers_time_position_and_null_value(broker, open_reader):
    topic = broker.create_topic(2)
    extras = {"keys": [None, b"k"], "headers": [None, {"id": b"7", "empty": None}], "timestamps": [1.7e9, 1.5]}
    broker.produce(topic, [b"", None], partitions=1, **extras)
    reader = open_reader(topic)
    [records] = wait_until(lambda: reader.poll(1))
    assert (records.origin, records.values, records.times.tolist()) == (topic, [b"", None], [1.7e9, 1.5])
    assert [records.key(0), records.key(1)] == [None, b"k"]
    assert [records.headers(0), records.headers(1)] == [{}, {"id": b"7", "empty": None}]
    assert records.position(1) == f"{topic}[1] offset 1"


def test_positions_pass_over_markers_and_aborted_records(broker, open_reader):
    topic, found = broker.create_topic(2), {}
    for values, commit in (([b"a", b"b"], True), ([b"aborted"], False), ([b"c"], True)):
        with broker.transaction(topic, values, partition=1, commit=commit):
            pass
    broker.produce(topic, [b"d", b"e"], partitions=0)
    reader = open_reader(topic)

    def has_all():
        for records in reader.poll(0.1):
            found.update(zip(records.values, map(records.position, range(len(records))), strict=True))
        return len(found) == 5

    wait_until(has_all)
    places = {b"a": (1, 0), b"b": (1, 1), b"c": (1, 5), b"d": (0, 0), b"e": (0, 1)}
    assert found == {value: f"{topic}[{partition}] offset {offset}" for value, (partition, offset) in places.items()}


def test_record_without_a_time(broker, open_reader):
    topic = broker.create_topic()
    broker.produce(topic, [b"timeless", b"timed"], timestamps=[-0.001, 5])
    reader = open_reader(topic)
    [records] = wait_until(lambda: reader.poll(1))
    assert math.isnan(records.times[0]) and records.times[1] == 5


def test_every_codec_and_a_record_larger_than_a_fetch(broker, open_reader):
    topic = broker.create_topic(max_message_bytes=10_000_000)
    sent = []
    for codec in ("gzip", "snappy", "lz4", "zstd"):
        broker.produce(topic, numbered(500, prefix=codec), compression_type=codec)
        sent += numbered(500, prefix=codec)
    large = [random.Random(1).randbytes(6_000_000), b"after"]
    broker.produce(topic, large, message_max_bytes=10_000_000)
    assert {batch_attributes & 7 for _, _, batch_attributes in batches_of(segment(broker, topic))} == {0, 1, 2, 3, 4}
    assert read(open_reader(topic), 2002) == sent + large


def test_cursor_resumes_after_the_last_record_returned_with_either_client(broker, open_reader, client):
    topic, other = broker.create_topic(4), broker.create_topic()
    broker.produce(topic, numbered(45_000))
    first = open_reader(topic, other)
    before = read_until(first, lambda values, _: values)
    assert sum(first.status().lag.values()) == 45_000 - len(before) > 0
    second = open_reader(topic, saved=first.cursor(), client=CLIENTS[1 - CLIENTS.index(client)])
    assert sorted(before + read(second, 1)) == sorted(numbered(45_000))
    assert second.status().resets == {}
    assert json.loads(second.cursor())[other]["offsets"] == {"0": 0}


def test_damaged_cursor_is_refused(open_reader):
    with pytest.raises(MonitorError, match="saved Kafka offsets are damaged"):
        open_reader("any", saved=b'{"any": 3}')


def test_behind_since_follows_the_slowest_partition_with_a_backlog(broker, open_reader):
    topic = broker.create_topic(3)
    starts = {0: 1000, 1: 500_000}
    for partition, start in starts.items():
        times = range(start, start + 25_000)
        broker.produce(topic, [b"%d" % partition] * 25_000, partitions=partition, timestamps=times)
    reader = open_reader(topic)
    seen = set()

    def agrees(values, status):
        counts = {partition: values.count(b"%d" % partition) for partition in starts}
        reached = [starts[each] + count - 1 if count else 0 for each, count in counts.items() if count < 25_000]
        assert status.behind_since in (0, min(reached, default=None))
        seen.add(status.behind_since)
        return status.behind_since is None

    assert len(read_until(reader, agrees)) == 50_000
    assert seen - {0, None}


def test_a_time_far_ahead_does_not_move_behind_since(broker, open_reader):
    topic = broker.create_topic(message_timestamp_after_max_ms=2**62)
    broker.produce(topic, numbered(30_000), timestamps=[4e9] + [1000] * 29_999)
    reader = open_reader(topic)
    read_until(reader, lambda values, _: len(values) > 1)
    assert reader.status().behind_since == 1000


def test_commit_shows_the_cursor_to_lag_tools_and_is_never_read_back(broker, open_reader, settings):
    topic = broker.create_topic(2)
    broker.produce(topic, numbered(10))
    for expected in ({(topic, 0): 5, (topic, 1): 5}, {(topic, 0): 6, (topic, 1): 5}):
        reader = open_reader(topic)
        assert len(read(reader, 10)) == sum(expected.values())
        reader.commit(reader.cursor())
        wait_until(lambda expected=expected: broker.committed(settings().group) == expected)
        broker.produce(topic, [b"one more"], partitions=0)


def test_missing_topic_is_awaited_and_never_created(broker, open_reader, caplog):
    present, absent = broker.create_topic(), f"absent-{uuid.uuid4().hex}"
    broker.produce(present, numbered(5))
    alone, both = open_reader(absent), open_reader(present, absent)
    assert read_until(both, lambda values, _: len(values) == 5) == numbered(5)
    for reader in (alone, both):
        await_problem(reader, f"topic '{absent}' does not exist")
        assert reader.status().behind_since == 0
    assert absent in caplog.text
    assert absent not in broker.topics()
    broker.create_topic(2, name=absent)
    broker.produce(absent, [b"late"], partitions=1)
    for reader in (alone, both):
        assert read(reader, 1) == [b"late"]
        assert (reader.status().connected, reader.status().resets) == (True, {})


def test_added_partitions_are_read(broker, open_reader):
    topic = broker.create_topic()
    broker.produce(topic, numbered(5))
    reader = open_reader(topic)
    read(reader, 5)
    broker.add_partitions(topic, 3)
    broker.produce(topic, numbered(6, prefix="more"))
    assert sorted(read(reader, 6)) == numbered(6, prefix="more")
    assert len(reader.status().lag) == 3


def test_only_committed_records_are_read_and_markers_leave_no_lag(broker, open_reader):
    topic = broker.create_topic()
    with broker.transaction(topic, [b"kept"]):
        pass
    with broker.transaction(topic, numbered(50, prefix="aborted"), commit=False):
        broker.produce(topic, [b"behind the open transaction"])
        reader = open_reader(topic)
        assert read(reader, 1) == [b"kept"]
    assert read_until(reader, lambda *_: b'"0":54' in reader.cursor()) == [b"behind the open transaction"]
    assert broker.end_offsets(topic) == {0: 54}
    assert read(reader, 0) == []
    assert (reader.status().lag, reader.status().missed) == ({(topic, 0): 0}, {})


def test_a_transaction_that_stays_open_is_a_problem_until_it_ends(broker, open_reader, monkeypatch):
    monkeypatch.setattr("monitor.sources.kafka.transactions._HUNG_SECONDS", 0.5)
    topic = broker.create_topic(2)
    with broker.transaction(topic, [b"held"], partition=1):
        reader = open_reader(topic)
        assert await_problem(reader, f"{topic}[1] offset 0: a transaction has long been open") == []
        broker.produce(topic, [b"other"], partitions=0)
        assert read_until(reader, lambda values, _: values) == [b"other"]
        assert (reader.status().connected, reader.status().behind_since) == (False, 0)
    assert read(reader, 1) == [b"held"]


def test_offsets_lost_to_retention_are_counted_but_not_at_first_start(broker, open_reader):
    topic = broker.create_topic(2)
    broker.produce(topic, numbered(20), partitions=0)
    broker.delete_records(topic, 0, 5)
    first = open_reader(topic)
    assert read(first, 15) == numbered(20, 5)
    assert first.status().missed == {}
    first.close()
    broker.produce(topic, numbered(50, 20), partitions=0)
    broker.produce(topic, [b"other"], partitions=1)
    broker.delete_records(topic, 0, 32)
    second = open_reader(topic, saved=first.cursor())
    assert sorted(read(second, 19)) == [*numbered(50, 32), b"other"]
    assert (second.status().missed, second.status().resets) == ({(topic, 0): 12}, {})


@pytest.mark.parametrize("new_count", [4, 300], ids=["shorter", "outgrown"])
def test_recreated_topic_is_read_from_its_start(broker, open_reader, new_count):
    topic = broker.create_topic(2)
    broker.produce(topic, numbered(20, prefix="old"))
    running = open_reader(topic)
    read(running, 20)
    saved = running.cursor()
    broker.delete_topic(topic)
    broker.create_topic(1, name=topic)
    broker.produce(topic, numbered(new_count), linger_ms=1)
    for reader in (running, open_reader(topic, saved=saved)):
        assert read(reader, new_count) == numbered(new_count)
        status = reader.status()
        assert (status.resets, status.missed, status.lag) == ({topic: 1}, {}, {(topic, 0): 0})


def test_topic_recreated_between_two_surveys(broker, open_reader, monkeypatch):
    monkeypatch.setattr("monitor.sources.kafka.fetcher._SURVEY_SECONDS", 3600)
    topic = broker.create_topic()
    broker.produce(topic, numbered(10, prefix="old"))
    reader = open_reader(topic)
    read_until(reader, lambda values, _: len(values) == 10)
    broker.delete_topic(topic)
    broker.create_topic(name=topic)
    broker.produce(topic, numbered(30), linger_ms=1)
    assert read_until(reader, lambda values, _: b"event-29" in values) == numbered(30)


@pytest.mark.parametrize("epochs", [{}, {"epochs": {"0": 0}}], ids=["saved by 0.2.0", "with an epoch"])
def test_offset_past_the_end_goes_on_from_the_end(broker, open_reader, epochs):
    topic = broker.create_topic()
    broker.produce(topic, numbered(10))
    reader = open_reader(topic, saved=json.dumps({topic: {"id": "", "offsets": {"0": 25}, **epochs}}).encode())
    assert read_until(reader, lambda _, status: status.resets) == []
    assert json.loads(reader.cursor())[topic]["epochs"] == epochs.get("epochs", {"0": -1})
    broker.produce(topic, [b"new"])
    assert read(reader, 1) == [b"new"]
    assert reader.status().resets == {topic: 1}
