"""The client interface on librdkafka, through confluent-kafka."""

from collections.abc import Mapping, Sequence

from monitor.sources.kafka import client
from monitor.sources.kafka.librdkafka.admin import Admin
from monitor.sources.kafka.librdkafka.connector import Connector
from monitor.sources.kafka.librdkafka.consumer import Consumer
from monitor.sources.kafka.librdkafka.membership import Membership
from monitor.sources.kafka.librdkafka.sender import Sender
from monitor.status import Partition


class Librdkafka(Connector):
    def _admin(self) -> client.Admin:
        return Admin(self)

    def _consumer(self, offsets: Mapping[Partition, int], epochs: Mapping[Partition, int]) -> client.Consumer:
        return Consumer(self, offsets, epochs)

    def _membership(self, group: str, topics: Sequence[str]) -> client.Membership:
        return Membership(self, group, topics)

    def _sender(self, transactional_id: str | None) -> client.Sender:
        return Sender(self, transactional_id)
