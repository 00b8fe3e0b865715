"""Writes records and transactions through librdkafka."""

import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import zip_longest

import confluent_kafka as confluent
from confluent_kafka import KafkaError, KafkaException, TopicPartition

from monitor.sources.kafka import failures
from monitor.sources.kafka.client import Assignment, Committed
from monitor.sources.kafka.librdkafka.connector import DENIED, Connector
from monitor.status import Partition

_BATCHING = {"message.max.bytes": 1 << 20, "batch.size": 256 << 10}


class Sender:
    def __init__(self, owner: Connector, transactional_id: str | None) -> None:
        self._owner = owner
        self._lost: list[tuple[KafkaError, str | None]] = []
        lost = self._lost
        config: dict[str, object] = {
            "enable.idempotence": True,
            "allow.auto.create.topics": True,
            "queue.buffering.max.messages": 0,
            "delivery.report.only.error": True,
            "on_delivery": lambda error, message: lost.append((error, message.topic())),
        }
        if transactional_id:
            milliseconds = round(min(owner.delivery_seconds, owner.transaction_seconds) * 1000)
            config |= {"transactional.id": transactional_id, "delivery.timeout.ms": milliseconds}
            config["socket.timeout.ms"] = max(10, milliseconds - 100)
        self._producer = owner.create(confluent.Producer, config, _BATCHING)
        if transactional_id:
            with owner.translated():
                self._producer.init_transactions(owner.patience)

    def partition_count(self, topic: str) -> int:
        deadline = time.monotonic() + self._owner.patience
        while True:
            with self._owner.translated():
                found = self._producer.list_topics(topic, self._owner.patience).topics[topic]
            if not found.error:
                return len(found.partitions)
            if found.error.code() in DENIED or time.monotonic() > deadline:
                raise self._owner.failure(found.error, topic)
            time.sleep(0.1)

    def send(self, partition: Partition, values: Sequence[bytes], keys: Sequence[bytes | None] = ()) -> None:
        topic, number = partition
        with self._owner.translated(topic):
            for value, key in zip_longest(values, keys):
                self._producer.produce(topic, value, key, number)
            self._producer.poll(0)
        self._check()

    def flush(self) -> None:
        deadline = time.monotonic() + self._owner.delivery_seconds + 1
        with self._owner.translated():
            while self._producer.flush(0.1) and not self._lost:
                if time.monotonic() > deadline:
                    raise failures.connection_failure(self._owner.servers, "no answer")
        self._check()

    def begin(self, offsets: Mapping[Partition, Committed], assignment: Assignment) -> None:
        with self._owner.translated():
            self._producer.begin_transaction()
            if wanted := [
                TopicPartition(*partition, at.offset, at.topic_id, at.epoch) for partition, at in offsets.items()
            ]:
                timeout = self._owner.transaction_seconds
                self._producer.send_offsets_to_transaction(wanted, assignment.generation, timeout)

    def commit(self) -> None:
        self.flush()
        with self._owner.translated():
            self._producer.commit_transaction(self._owner.transaction_seconds)

    def close(self) -> None:
        with suppress(KafkaException):
            self._producer.purge(blocking=False)
        del self._producer

    def _check(self) -> None:
        if self._lost:
            raise self._owner.failure(*self._lost[0])
