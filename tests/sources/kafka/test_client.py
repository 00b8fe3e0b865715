"""What both client libraries must do, where the reader and the member would show a fault only in a race."""

import uuid
from concurrent.futures import wait

import pytest

from monitor.sources.kafka.background import in_background
from monitor.sources.kafka.choice import client_for
from monitor.sources.kafka.client import Committed
from monitor.sources.kafka.failures import Failure
from tests.services import wait_until


def test_only_a_sender_creates_a_topic(broker, settings, closing):
    client, absent = client_for(settings()), f"absent-{uuid.uuid4().hex}"
    assert closing(client.admin()).describe([absent]) == {}
    consumer, membership = closing(client.consumer({(absent, 0): 0})), closing(client.membership(absent, [absent]))
    for _ in range(3):
        assert consumer.fetch().records == []
        membership.poll(0.1)
    assert closing(client.sender()).partition_count(f"{absent}-sent") == 1
    assert absent not in broker.topics()


def test_broker_fences_offsets_from_an_earlier_generation(broker, settings, closing):
    client, topic = client_for(settings(properties={"heartbeat.interval.ms": "100"})), broker.create_topic(2)
    first = closing(client.membership(topic, [topic]))
    stale = wait_until(lambda: first.poll(0.5))
    second = closing(client.membership(topic, [topic]))
    current = wait_until(lambda: (first.poll(0.1), second.poll(0.1))[1])
    offsets = {current.partitions[0]: Committed(3, "id", epoch=0)}
    zombie, sender = (closing(client.sender(f"{topic}-{number}")) for number in range(2))
    with pytest.raises(Failure, match=r"(?i)generation|CommitFailed"):
        zombie.begin(offsets, stale)
    sender.begin(offsets, current)
    committed = in_background(lambda: second.committed(current.partitions))
    assert not wait([committed], 0.3).done
    sender.commit()
    assert committed.result(30) == offsets
