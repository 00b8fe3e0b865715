"""Writes records and transactions through kafka-python."""

from collections.abc import Mapping, Sequence
from itertools import zip_longest

import kafka
from kafka import OffsetAndMetadata, TopicPartition

from monitor.sources.kafka import client, failures
from monitor.sources.kafka.background import in_background
from monitor.sources.kafka.client import Assignment, Committed
from monitor.sources.kafka.kafka_python.connector import Connector
from monitor.status import Partition


class _PromptProducer(kafka.KafkaProducer):  # type: ignore[misc]
    """The library's own waits for unsent records when it is collected or the process ends, and then stays open."""

    def close(self, timeout: float | None = None, null_logger: bool = False) -> None:
        super().close(0, null_logger)

    def flush(self, timeout: float | None = None) -> None:
        if timeout != 0:
            super().flush(timeout)


class Sender:
    def __init__(self, owner: Connector, transactional_id: str | None) -> None:
        self._owner = owner
        self._lost: BaseException | None = None
        self._producer = owner.connect(
            _PromptProducer,
            {"batch_size": 256 << 10, "linger_ms": 5},
            transactional_id=transactional_id,
            enable_idempotence=True,
            metrics_enabled=False,
            max_block_ms=owner.patience * 1000,
            metadata_max_age_ms=client.METADATA_AGE_MS,
            request_timeout_ms=round(min(owner.patience, owner.delivery_seconds / 2) * 1000),
        )
        try:
            if transactional_id:
                with owner.translated():  # It tries for as long as the producer is open.
                    in_background(self._producer.init_transactions).result(owner.patience)
        except failures.Failure:
            self.close()
            raise

    def partition_count(self, topic: str) -> int:
        with self._owner.translated():
            return len(self._producer.partitions_for(topic))

    def send(self, partition: Partition, values: Sequence[bytes], keys: Sequence[bytes | None] = ()) -> None:
        topic, number = partition
        with self._owner.translated():
            for value, key in zip_longest(values, keys):
                self._producer.send(topic, value, key, partition=number).add_errback(self._note_loss)
        self._check()

    def flush(self) -> None:
        with self._owner.translated():
            self._producer.flush(self._owner.delivery_seconds + 1)
        self._check()

    def begin(self, offsets: Mapping[Partition, Committed], assignment: Assignment) -> None:
        with self._owner.translated():
            self._producer.begin_transaction()
            if wanted := {TopicPartition(*each): OffsetAndMetadata(*at) for each, at in offsets.items()}:
                self._producer.send_offsets_to_transaction(wanted, assignment.generation)

    def commit(self) -> None:
        self.flush()
        with self._owner.translated():
            self._producer.commit_transaction()

    def close(self) -> None:
        self._producer.close()

    def _note_loss(self, error: BaseException) -> None:
        self._lost = self._lost or error

    def _check(self) -> None:
        if self._lost:
            raise self._owner.failure(self._lost)
