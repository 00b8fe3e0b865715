from contextlib import closing

import pytest

from monitor.config.settings import KafkaSettings
from monitor.errors import MonitorError
from monitor.sources.kafka.choice import client_for
from monitor.sources.kafka.member import GroupMember
from monitor.sources.kafka.reader import TopicReader
from tests.services.kafka import OldBroker
from tests.sources.kafka.reading import numbered, read


@pytest.fixture(scope="module")
def kafka_2_4():
    with OldBroker("2.4.1") as running:
        yield running


def test_workers_refuse_a_broker_that_run_can_read(kafka_2_4, client):
    topic = kafka_2_4.create_topic()
    kafka_2_4.produce(topic, numbered(10))
    settings = KafkaSettings(bootstrap_servers=kafka_2_4.address, client=client, topic=topic, summary_topic="out")
    with closing(TopicReader(settings, [topic], None)) as reader:
        assert read(reader, 10) == numbered(10)
    with closing(GroupMember(settings)) as member, pytest.raises(MonitorError, match=r"need Kafka 2\.5 or later"):
        read(member, 1)


def test_a_new_broker_is_told_from_an_old_one_by_its_request_versions(broker, kafka_2_4, client):
    def versions(of):
        with closing(client_for(KafkaSettings(bootstrap_servers=of.address, client=client)).admin()) as admin:
            return admin.newest_version(28), admin.newest_version(999)

    assert (versions(kafka_2_4), versions(broker)) == ((2, -1), (5, -1))
