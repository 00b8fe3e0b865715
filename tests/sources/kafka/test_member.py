"""The members here publish the very records they read, so the summary topic shows any loss or repeat."""

import signal
import subprocess
import sys

import msgspec
import pytest

from monitor.errors import MonitorError
from monitor.sources.kafka.group_lag import GroupLag
from monitor.sources.kafka.member import GroupMember
from tests.services import wait_until
from tests.sources.kafka.reading import await_problem, numbered, read, read_until

QUICK = {"session.timeout.ms": "2000", "heartbeat.interval.ms": "100", "retry.backoff.ms": "20"}


@pytest.fixture
def workers(broker, settings):
    return settings(topic=broker.create_topic(4), summary_topic=broker.create_topic(), properties=QUICK)


def relay(members, until):
    def step():
        for member in members:
            member.publish([value for records in member.poll(0.02) for value in records.values])
        return until()

    wait_until(step, 60)


def is_all_published(broker, workers):
    ends = {(workers.topic, number): end for number, end in broker.end_offsets(workers.topic).items() if end}
    return ends.items() <= broker.committed(f"{workers.group}-workers").items()


def assert_relayed_once(broker, workers, members, expected):
    relay(members, lambda: is_all_published(broker, workers))
    wait_until(lambda: len(broker.consume(workers.summary_topic)) >= len(expected))
    assert sorted(broker.consume(workers.summary_topic)) == sorted(expected)


def test_members_join_and_leave_and_each_record_is_published_once(broker, workers, closing):
    broker.produce(workers.topic, numbered(40))
    first = closing(GroupMember(workers))
    assert first.publish(read(first, 40))
    broker.produce(workers.topic, numbered(80, 40))
    unpublished = read(first, 40)
    assert not first.spoiled

    second = closing(GroupMember(workers))
    wait_until(lambda: first.spoiled)
    assert first.poll(0.1) == []
    assert not first.publish(unpublished)
    assert not first.spoiled
    relay([first, second], lambda: len(first.status().lag) == len(second.status().lag) == 2)
    assert first.status().lag.keys().isdisjoint(second.status().lag)
    assert_relayed_once(broker, workers, [first, second], numbered(80))

    broker.produce(workers.topic, numbered(120, 80))
    assert len(read(second, 20)) == 20
    second.close()
    assert_relayed_once(broker, workers, [first], numbered(120))


def test_a_topic_is_added_to_one_member_first_and_before_it_exists(broker, workers, closing):
    added = f"{workers.topic}-added"
    broker.produce(workers.topic, numbered(20))
    first = closing(GroupMember(workers))
    assert first.publish(read(first, 20))
    members = [first, second := closing(GroupMember(msgspec.structs.replace(workers, topic=[workers.topic, added])))]
    relay(members, lambda: len(second.status().lag) == 2 and added in (second.status().problem or ""))
    broker.produce(workers.topic, numbered(40, 20))
    broker.produce(broker.create_topic(3, name=added), numbered(70, 40))
    relay(members, lambda: second.status().connected and len(broker.consume(workers.summary_topic)) >= 70)
    assert_relayed_once(broker, workers, members, numbered(70))


def test_failed_transaction_is_invisible_and_its_records_come_again(broker, workers, closing):
    workers.summary_topic = broker.create_topic(max_message_bytes=5000)
    broker.produce(workers.topic, numbered(8))
    member = closing(GroupMember(workers))
    for _ in range(2):
        values = read_until(member, lambda values, _: len(values) == 8)
        assert not member.publish([*values, b"x" * 400_000])
    assert "cannot publish summaries" in member.status().problem
    assert_relayed_once(broker, workers, [member], numbered(8))
    assert member.status().connected


ZOMBIE = """
import os, signal, sys
import msgspec
from monitor.config.settings import KafkaSettings
from monitor.sources.kafka.member import GroupMember
from tests.sources.kafka.reading import read

member = GroupMember(msgspec.json.decode(sys.argv[1], type=KafkaSettings))
values = read(member, 8)
print("read", flush=True)
os.kill(os.getpid(), signal.SIGSTOP)
print(member.publish(values), flush=True)
"""


def test_member_paused_past_its_session_cannot_publish(broker, workers, closing, pytestconfig):
    broker.produce(workers.topic, numbered(8))
    command = [sys.executable, "-c", ZOMBIE, msgspec.json.encode(workers)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, cwd=pytestconfig.rootpath) as zombie:
        try:
            assert zombie.stdout.readline() == "read\n"
            assert_relayed_once(broker, workers, [closing(GroupMember(workers))], numbered(8))
            zombie.send_signal(signal.SIGCONT)
            assert zombie.stdout.readline() == "False\n"
        finally:
            zombie.kill()
    assert sorted(broker.consume(workers.summary_topic)) == numbered(8)


def test_group_lag_reaches_zero_past_markers_and_deleted_records(broker, workers, closing):
    topic = workers.topic
    broker.produce(topic, numbered(10), partitions=0)
    broker.delete_records(topic, 0, 4)
    with broker.transaction(topic, [b"aborted"], partition=1, commit=False):
        pass
    lag = closing(GroupLag(workers))
    wait_until(lambda: lag.lag() == {(topic, 0): 6, (topic, 1): 2, (topic, 2): 0, (topic, 3): 0})
    member = closing(GroupMember(workers))
    relay([member], lambda: list(lag.lag().values()) == [0] * 4)
    assert broker.consume(workers.summary_topic) == numbered(10, 4)
    assert member.status().missed == {}

    member.close()
    broker.produce(topic, numbered(20, 10), partitions=0)
    broker.delete_records(topic, 0, 13)
    successor = closing(GroupMember(workers))
    assert read(successor, 7) == numbered(20, 13)
    assert not successor.publish([b"x" * 2_000_000])
    assert read(successor, 7) == numbered(20, 13)
    assert successor.status().missed == {(topic, 0): 3}


def test_a_reset_that_was_never_published_does_not_hide_the_next(broker, workers, closing):
    workers.topic = broker.create_topic(name=f"{workers.topic}-one")
    broker.produce(workers.topic, numbered(5))
    member = closing(GroupMember(workers))
    for resets in (1, 2):
        read(member, 5)
        broker.delete_topic(workers.topic)
        broker.produce(broker.create_topic(name=workers.topic), numbered(5))
        read_until(member, lambda values, status, resets=resets: values and status.resets == {workers.topic: resets})
        assert not member.publish([b"x" * 2_000_000])


def test_topic_that_is_missing_and_later_recreated(broker, workers, closing):
    workers.topic += "-later"
    member = closing(GroupMember(workers))
    await_problem(member, f"topic '{workers.topic}' does not exist")
    assert workers.topic not in broker.topics()
    broker.create_topic(name=workers.topic)
    broker.produce(workers.topic, numbered(5, prefix="old"))
    assert_relayed_once(broker, workers, [member], numbered(5, prefix="old"))
    broker.delete_topic(workers.topic)
    broker.create_topic(name=workers.topic)
    broker.produce(workers.topic, numbered(20))
    assert_relayed_once(broker, workers, [member], numbered(5, prefix="old") + numbered(20))


def test_summary_topic_is_required(settings):
    with pytest.raises(MonitorError, match="summary_topic"):
        GroupMember(settings())
