import pytest

from monitor.errors import MonitorError
from monitor.sources.kafka.newest import newest_records
from tests.sources.kafka.reading import numbered


def test_newest_across_partitions_oldest_first(broker, settings):
    topic = broker.create_topic(4)
    partitions = [0] * 90 + [1, 2] * 5
    broker.produce(
        topic, numbered(100), partitions=partitions, timestamps=range(1, 101), keys=numbered(100, prefix="k")
    )
    records = newest_records(settings(), topic, 12)
    assert records.values == numbered(100, 88)
    assert records.times.tolist() == list(range(89, 101))
    assert (records.key(0), records.headers(0), records.position(11)) == (b"k-88", {}, f"{topic}[2] offset 4")


def test_looks_back_past_aborted_records(broker, settings):
    topic = broker.create_topic()
    broker.produce(topic, numbered(5))
    with broker.transaction(topic, numbered(20, prefix="aborted"), commit=False):
        pass
    assert newest_records(settings(), topic, 8).values == numbered(5)


def test_empty_topic(broker, settings):
    assert len(newest_records(settings(), broker.create_topic(2), 5)) == 0


def test_missing_topic_is_named_and_not_created(broker, settings):
    with pytest.raises(MonitorError, match="topic 'never-made' does not exist"):
        newest_records(settings(), "never-made", 5)
    assert "never-made" not in broker.topics()
