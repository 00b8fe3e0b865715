"""The libraries hang only now and then, so here the first such call on a real broker is made to."""

import time
from importlib import import_module
from threading import Event

import pytest

from monitor.sources.kafka.choice import client_for
from monitor.sources.kafka.client import Fetched
from monitor.sources.kafka.failures import request_failure
from monitor.sources.kafka.inquirer import Inquirer
from monitor.sources.kafka.member import GroupMember
from tests.services import wait_until
from tests.sources.kafka.reading import await_problem, numbered, read, read_until

IMPATIENT = {"request.timeout.ms": "1000", "delivery.timeout.ms": "1500", "transaction.timeout.ms": "2000"}


@pytest.fixture
def spoil(client, monkeypatch):
    """Replaces a method, in the first object that it is called on from now. By default it then never returns."""
    release = Event()

    def spoil(name, instead=release.wait):
        kind, method = name.split(".")
        owner = getattr(import_module(f"monitor.sources.kafka.{client.replace('-', '_')}"), kind)
        sound, victims = getattr(owner, method), []

        def call(self, *arguments, **options):
            victims.append(self)
            return instead() if self is victims[0] else sound(self, *arguments, **options)

        monkeypatch.setattr(owner, method, call)
        return victims

    yield spoil
    release.set()


def test_a_member_gives_up_on_each_call_that_hangs_and_publishes_once(broker, settings, closing, spoil):
    workers = settings(topic=broker.create_topic(2), summary_topic=broker.create_topic(), properties=IMPATIENT)
    broker.produce(workers.topic, numbered(10))
    spoiled = [spoil(name) for name in ("Membership.committed", "Sender.begin", "Sender.close")]
    member = closing(GroupMember(workers))
    wait_until(lambda: member.publish(read(member, 10, 60)), 60)
    wait_until(lambda: sorted(broker.consume(workers.summary_topic)) == numbered(10))
    assert all(spoiled)


def test_a_member_that_loses_its_seat_and_gets_no_other_is_not_ready(broker, settings, closing, spoil):
    properties = {"session.timeout.ms": "2000", "max.poll.interval.ms": "2000"}
    member = closing(GroupMember(settings(topic=broker.create_topic(), summary_topic="out", properties=properties)))
    read(member, 0)
    spoil("Membership.poll", lambda: time.sleep(0.1))
    await_problem(member, "joining the workers' group")


def test_a_consumer_that_has_quietly_stopped_is_replaced(broker, open_reader, spoil):
    topic = broker.create_topic()
    broker.produce(topic, numbered(10))
    spoil("Consumer.fetch", lambda: time.sleep(0.1) or Fetched())
    assert read(open_reader(topic, properties=IMPATIENT), 10) == numbered(10)


def not_the_leader():
    raise request_failure("the broker", "it is no longer the leader")


@pytest.mark.parametrize("instead", [[], [not_the_leader]], ids=["silence", "error"])
def test_a_reader_carries_on_while_one_connection_fails(broker, open_reader, spoil, instead):
    topic = broker.create_topic()
    broker.produce(topic, numbered(10))
    reader = open_reader(topic)
    read(reader, 10)
    asked, opened = spoil("Admin.bounds", *instead), spoil("Consumer.__init__")

    def has_asked_elsewhere(_, status):
        assert status.connected
        return len(set(asked)) > 1

    read_until(reader, has_asked_elsewhere)
    broker.produce(topic, [b"next"])
    assert (read(reader, 1), opened) == ([b"next"], [])


def test_a_slow_link_soon_stops_costing_connections(settings, closing):
    inquirer, used = closing(Inquirer(client_for(settings(properties={"request.timeout.ms": "2000"})))), []
    for _ in range(3):
        inquirer.ask(lambda admin: used.append(admin) or time.sleep(0.5))
    assert used[-1] is used[-2]
