"""A seat in a consumer group, through librdkafka."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from confluent_kafka import KafkaException, TopicPartition

from monitor.sources.kafka import client
from monitor.sources.kafka.client import Assignment, Committed
from monitor.sources.kafka.librdkafka.connector import GONE, Connector, without_errors
from monitor.sources.kafka.librdkafka.consumer import epoch_of
from monitor.status import Partition


class Membership:
    def __init__(self, owner: Connector, group: str, topics: Sequence[str]) -> None:
        self._owner = owner
        self._only_topic = None if topics[1:] else topics[0]
        self._assignment: Assignment | None = None
        config = {"group.id": group, "topic.metadata.refresh.interval.ms": client.METADATA_AGE_MS}
        self._consumer = owner.create_consumer(
            {**config, "group.protocol": "classic", "max.poll.interval.ms": owner.rejoin_ms}
        )
        self._consumer.subscribe(list(topics), on_assign=self._on_assign, on_revoke=self._on_revoke)

    def poll(self, timeout: float) -> Assignment | None:
        with self._owner.translated():
            event = self._consumer.poll(timeout)
        if event is not None and event.error().code() not in GONE:
            raise self._owner.failure(event.error(), event.topic() or self._only_topic)
        return self._assignment

    def committed(self, partitions: Sequence[Partition]) -> dict[Partition, Committed]:
        wanted = [TopicPartition(*partition) for partition in partitions]
        timeout = self._owner.transaction_seconds + self._owner.patience
        with self._owner.translated():
            found = without_errors(self._owner, self._consumer.committed(wanted, timeout) if wanted else [])
        return {
            (at.topic, at.partition): Committed(at.offset, at.metadata or "", epoch_of(at.leader_epoch))
            for at in found
            if at.offset >= 0
        }

    def close(self) -> None:
        with suppress(KafkaException):
            self._consumer.close()

    def _on_assign(self, consumer: Any, assigned: list[TopicPartition]) -> None:
        consumer.assign([])
        partitions = sorted((each.topic, each.partition) for each in assigned)
        self._assignment = Assignment(partitions, consumer.consumer_group_metadata())

    def _on_revoke(self, consumer: object, revoked: object) -> None:
        self._assignment = None
