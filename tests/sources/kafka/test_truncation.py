"""A broker that comes back without the end of a log leads it under a new epoch, as after an unclean election."""

import json
import os
import shutil
import uuid

from monitor.config.settings import KafkaSettings
from monitor.sources.kafka.member import GroupMember
from monitor.sources.kafka.reader import TopicReader
from tests.services import wait_until
from tests.sources.kafka.reading import CLIENTS, await_problem, numbered, read, read_until
from tests.sources.kafka.segments import segment


def cut_at(size, broker, topic):
    os.truncate(segment(broker, topic), size)
    for index in segment(broker, topic).parent.glob("*index"):
        index.unlink()


def test_records_written_over_a_cut_are_read_once_and_the_cut_is_reported(broker, closing):
    cut, whole = broker.create_topic(), broker.create_topic()
    broker.produce(cut, numbered(100, prefix="kept"))
    size = segment(broker, cut).stat().st_size
    broker.produce(cut, numbered(500, prefix="cut"))
    broker.produce(whole, numbered(10, prefix="whole"))

    def settings(client, group="unused"):
        own = {"topic": [cut, whole], "summary_topic": summaries, "group": group}
        return KafkaSettings(bootstrap_servers=broker.address, client=client, **own)

    def reader(client, saved=None):
        return closing(TopicReader(settings(client), [cut, whole], saved))

    summaries, groups = broker.create_topic(), {client: uuid.uuid4().hex for client in CLIENTS}
    running = [reader(client) for client in CLIENTS]
    members = [closing(GroupMember(settings(*each))) for each in groups.items()]
    for source in running + members:
        assert len(read(source, 610)) == 610
    cursors = [each.cursor() for each in running]
    for member in members:
        assert member.publish([])
        member.close()

    broker.stop()
    cut_at(size, broker, cut)
    broker.start()
    broker.produce(cut, numbered(900))
    with broker.transaction(whole, [b"moves the offset into the new epoch"], commit=False):
        pass

    resumed = [reader(client, cursor) for client in CLIENTS for cursor in cursors]
    successors = [closing(GroupMember(settings(*each))) for each in groups.items()]
    for source in running + resumed + successors:
        assert read_until(source, lambda values, _: b"event-899" in values, 60) == numbered(900)
        assert read(source, 0) == []
        assert (source.status().resets, source.status().missed) == ({cut: 1}, {})

    # Only a marker has the new epoch in `whole`. With the epoch of its last record, it would look cut too.
    wait_until(lambda: broker.end_offsets(whole) == {0: 12})
    for each in running:
        read_until(each, lambda *_, each=each: b'"offsets":{"0":12}' in each.cursor())
    broker.produce(whole, [b"last"])
    for source in [reader(client, each.cursor()) for client in CLIENTS for each in running]:
        assert (read(source, 1), source.status().resets) == ([b"last"], {})


def test_a_leader_older_than_what_was_read_is_believed_only_when_no_other_comes(broker, open_reader, monkeypatch):
    """To a cursor from a later epoch, the broker is what a deposed leader is when it wakes."""
    topic = broker.create_topic()
    broker.produce(topic, numbered(10))
    first = open_reader(topic)
    read(first, 10)
    cursor = json.loads(first.cursor())
    cursor[topic] |= {"offsets": {"0": 25}, "epochs": {"0": 7}}
    reader = open_reader(topic, saved=json.dumps(cursor).encode())
    assert await_problem(reader, "is older than what was read") == []
    assert (json.loads(reader.cursor()), reader.status().resets) == (cursor, {})
    broker.produce(topic, numbered(40, 10))
    monkeypatch.setattr("monitor.sources.kafka.recovery._DOUBT_SECONDS", 0)
    assert (read(reader, 30), reader.status().resets) == (numbered(40, 10), {topic: 1})


def test_a_second_election_that_brings_back_the_first_log_skips_and_repeats_nothing(broker, closing, tmp_path):
    """A partition's folder, put back as it was at an earlier stop, is a replica that has been away since then."""
    unread, back, mixed, idle = topics = [broker.create_topic() for _ in range(4)]
    for topic in topics:
        broker.produce(topic, numbered(100, prefix=topic))
    size = segment(broker, back).stat().st_size
    assert size == segment(broker, mixed).stat().st_size == segment(broker, unread).stat().st_size
    for topic in (back, mixed):
        broker.produce(topic, numbered(150, 100, topic))
    cursors = dict.fromkeys(CLIENTS)

    def expect(values, resets):
        for client, saved in cursors.items():
            settings = KafkaSettings(bootstrap_servers=broker.address, client=client)
            reader = closing(TopicReader(settings, topics, saved))
            found = read_until(reader, lambda found, status: len(found) >= len(values) and status.resets == resets)
            assert sorted(found + read(reader, 0)) == sorted(values)
            cursors[client] = reader.cursor()
            reader.close()

    expect([value for topic in topics for value in broker.consume(topic)], {})
    summaries, groups = broker.create_topic(), {client: uuid.uuid4().hex for client in CLIENTS}

    def expect_of_new_workers(values, resets):
        for client, group in groups.items():
            own = {"client": client, "group": group, "topic": back, "summary_topic": summaries}
            member = closing(GroupMember(KafkaSettings(bootstrap_servers=broker.address, **own)))
            found = read_until(member, lambda found, status: len(found) >= len(values) and status.resets == resets)
            assert found + read(member, 0) == values and member.publish([])
            member.close()

    expect_of_new_workers(broker.consume(back), {})
    broker.produce(unread, only_on_first := numbered(50, prefix="only on the first"))
    broker.stop()
    for topic in (unread, back, mixed):
        shutil.copytree(segment(broker, topic).parent, tmp_path / topic)
        cut_at(size, broker, topic)
    broker.start()
    broker.produce(unread, numbered(50, prefix="only on the second"))
    broker.produce(mixed, numbered(20, prefix="between"))
    expect(numbered(50, prefix="only on the second") + numbered(20, prefix="between"), {back: 1, mixed: 1})
    expect_of_new_workers([], {back: 1})

    broker.stop()
    for topic in (unread, back, mixed):
        shutil.rmtree(segment(broker, topic).parent)
        shutil.copytree(tmp_path / topic, segment(broker, topic).parent)
    broker.start()
    for topic in topics:
        broker.produce(topic, [topic.encode()])
    broker.connect()  # The last client may have met the broker before it led anything.
    broker.delete_records(idle, 0, 100)  # Its first epoch is gone too, but by retention.
    expect(only_on_first + [topic.encode() for topic in topics], {unread: 1, back: 1, mixed: 1})
    expect_of_new_workers([back.encode()], {})
