import uuid

import pytest

from monitor.errors import MonitorError
from monitor.sources.kafka.producer import Producer
from tests.sources.kafka.reading import numbered


def test_each_call_goes_in_order_to_the_next_partition(broker, settings):
    topic = broker.create_topic(3)
    calls = [numbered(2500, prefix="a"), [b"b"], [b"c" * 850_000] * 6, [], [b"d"]]
    with Producer(settings()) as producer:
        for values in calls:
            producer.send(topic, values)
    assert broker.consume(topic) == calls[0] + calls[4] + calls[1] + calls[2]


def test_topic_is_created_where_the_broker_allows_it(broker, settings):
    topic = f"new-{uuid.uuid4().hex}"
    with Producer(settings(properties={"compression.type": "zstd"})) as producer:
        producer.send(topic, numbered(3))
        producer.flush()
        assert broker.consume(topic) == numbered(3)


@pytest.mark.parametrize("size", [5000, 2_000_000], ids=["for the topic", "for the client"])
def test_record_that_is_too_large_is_reported(broker, settings, size):
    topic = broker.create_topic(max_message_bytes=1000)
    with (
        pytest.raises(MonitorError, match=r"not every record was delivered.*[Ll]arge"),
        Producer(settings()) as producer,
    ):
        producer.send(topic, [b"x" * size])
