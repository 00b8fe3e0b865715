"""Records that are small in the log and large once unpacked."""

import pytest

from monitor.events.payloads import MAX_RECORD_BYTES
from monitor.sources.kafka.choice import client_for
from monitor.sources.kafka.client import BATCH_BYTES
from monitor.sources.kafka.newest import newest_records
from monitor.sources.kafka.reader import TopicReader
from tests.services import wait_until
from tests.services.monitor import Service
from tests.sources.kafka.reading import numbered
from tests.sources.kafka.segments import batches_of, segment

ONE_BATCH = {"batch_size": 10**8, "message_max_bytes": 10**8, "linger_ms": 5000}


def large(count):
    return [value.ljust(900_000, b"\0") for value in numbered(count, prefix="large")]


def test_deliveries_are_bounded_by_bytes_when_a_topic_turns_to_large_records_and_back(broker, open_reader):
    topic, sent = broker.create_topic(), numbered(12_000)
    broker.produce(topic, sent)
    for codec, options in [("gzip", {}), ("snappy", {}), ("lz4", {}), ("zstd", {}), ("zstd", ONE_BATCH)]:
        broker.produce(topic, large(12), compression_type=codec, **options)
        sent += large(12)
    broker.produce(topic, numbered(12_000, prefix="after"))
    sent += numbered(12_000, prefix="after")
    reader, values = open_reader(topic), []

    def caught_up():
        delivered = [value for records in reader.poll(0.1) for value in records.values]
        assert sum(map(len, delivered)) <= BATCH_BYTES + MAX_RECORD_BYTES
        values.extend(delivered)
        return reader.status().behind_since is None

    wait_until(caught_up)
    assert list(map(hash, values)) == list(map(hash, sent))
    assert reader.status().unreadable == {}


def test_dense_records_come_a_few_at_a_time(broker, settings, closing):
    topic, sent, values = broker.create_topic(), [each.ljust(15_000) for each in numbered(400)], []
    broker.produce(topic, sent, batch_size=16_000)
    reader = closing(TopicReader(settings(), [topic], None, is_dense=True))

    def caught_up():
        delivered = [value for records in reader.poll(0.1) for value in records.values]
        assert sum(map(len, delivered)) < BATCH_BYTES / 4
        values.extend(delivered)
        return len(values) == len(sent)

    wait_until(caught_up)
    assert values == sent


@pytest.mark.parametrize("client", ["librdkafka"])
def test_librdkafka_fetches_little_until_records_prove_ordinary(broker, settings, closing, monkeypatch):
    topic, client, sizes = broker.create_topic(), client_for(settings()), []
    broker.produce(topic, [*large(5), *numbered(30_000), *large(12)], compression_type="zstd")
    create = client.create_consumer

    def watched(config):
        sizes.append(config.get("fetch.max.bytes"))
        return create(config)

    monkeypatch.setattr(client, "create_consumer", watched)
    consumer = closing(client.consumer({(topic, 0): 0}))
    wait_until(lambda: consumer.fetch().offsets.get((topic, 0)) == 30_017)
    assert sizes == [4096, None, 4096]


def test_a_huge_record_is_rejected_for_its_size_and_its_batch_is_counted(broker, client):
    topic, event = broker.create_topic(), b'{"actual": 1, "predicted": 1}'
    broker.produce(topic, [event, event.ljust(20_000_000), event], compression_type="zstd", **ONE_BATCH)
    assert len(list(batches_of(segment(broker, topic)))) == 1
    with Service("run", "--bootstrap-servers", broker.address, "--topic", topic, "--client", client) as service:
        assert service.report_at(2)["events"] == 2
        assert wait_until(lambda: service.value("classifier_monitor_rejected_total", reason="too_large")) == 1


def test_newest_records_are_bounded_by_bytes(broker, settings):
    topic = broker.create_topic()
    broker.produce(topic, large(80), compression_type="zstd")
    assert [value.rstrip(b"\0") for value in newest_records(settings(), topic, 80).values] == numbered(80, 6, "large")
