"""A seat in a consumer group, through kafka-python."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import Any

import kafka
from kafka import TopicPartition, errors

from monitor.sources.kafka import client
from monitor.sources.kafka.client import Assignment, Committed
from monitor.sources.kafka.kafka_python.connector import Connector
from monitor.status import Partition


class Membership(kafka.ConsumerRebalanceListener):  # type: ignore[misc]
    def __init__(self, owner: Connector, group: str, topics: Sequence[str]) -> None:
        self._owner = owner
        self._assignment: Assignment | None = None
        self._consumer = owner.connect_consumer(
            group_id=group, metadata_max_age_ms=client.METADATA_AGE_MS, max_poll_interval_ms=owner.rejoin_ms
        )
        self._consumer.subscribe(list(topics), listener=self)

    def on_partitions_assigned(self, assigned: Collection[Any]) -> None:
        for partition in assigned:
            self._consumer.pause(partition)
            self._consumer.seek(partition, 0)  # Saves the library from looking up a position that is never used.
        self._assignment = Assignment(sorted(map(tuple, assigned)), self._consumer.group_metadata())

    def on_partitions_revoked(self, revoked: object) -> None:
        self._assignment = None

    def poll(self, timeout: float) -> Assignment | None:
        with self._owner.translated():
            self._consumer.poll(timeout * 1000)
        return self._assignment

    def committed(self, partitions: Sequence[Partition]) -> dict[Partition, Committed]:
        timeout_ms = (self._owner.transaction_seconds + self._owner.patience) * 1000
        with self._owner.translated():
            found = {each: self._consumer.committed(TopicPartition(*each), True, timeout_ms) for each in partitions}
        return {each: Committed(at.offset, at.metadata or "", at.leader_epoch) for each, at in found.items() if at}

    def close(self) -> None:
        with suppress(errors.KafkaError):
            self._consumer.close(autocommit=False, timeout_ms=300)
