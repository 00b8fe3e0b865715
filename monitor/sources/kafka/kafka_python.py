"""The client interface on kafka-python."""

import logging
import sys
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import zip_longest
from typing import Any, TypeVar

import kafka
from kafka import OffsetAndMetadata, OffsetSpec, TopicPartition, errors

from monitor.sources.kafka import client, failures
from monitor.sources.kafka.background import in_background
from monitor.sources.kafka.client import Assignment, Bounds, Committed, Fetched, Topic
from monitor.sources.kafka.kafka_python_batches import poll_whole_batches
from monitor.sources.kafka.kafka_python_network import BAD_LOGIN, Network
from monitor.sources.kafka.properties import tls_context
from monitor.sources.kafka.unpacking import Unpacker
from monitor.status import Partition

T = TypeVar("T")

logging.getLogger("kafka").setLevel(logging.CRITICAL)

_RENAMED = {"sasl.username": "sasl_plain_username", "sasl.password": "sasl_plain_password"}
_UNANSWERED = (TimeoutError, errors.KafkaTimeoutError, errors.KafkaConnectionError, errors.NodeNotReadyError)
_FETCHING = {
    "fetch_max_bytes": 8 << 20,
    "max_partition_fetch_bytes": 4 << 20,
    "retry_backoff_ms": 20,  # A new consumer waits twice this long before its first fetch.
}


class KafkaPython(client.Client):
    def admin(self) -> client.Admin:
        return _Admin(self)

    def consumer(self, offsets: Mapping[Partition, int]) -> client.Consumer:
        return _Consumer(self, offsets)

    def membership(self, group: str, topics: Sequence[str]) -> client.Membership:
        return _Membership(self, group, topics)

    def sender(self, transactional_id: str | None = None) -> client.Sender:
        return _Sender(self, transactional_id)

    def connect(self, kind: Any, defaults: Mapping[str, object] = {}, **fixed: object) -> Any:
        config: dict[str, Any] = dict(defaults)
        for name, value in self.properties.items():
            if (key := _RENAMED.get(name, name.replace(".", "_"))) in kind.DEFAULT_CONFIG:
                config[key] = int(value) if name.endswith((".ms", ".bytes")) else value
        if config.get("compression_type") == "none":
            del config["compression_type"]
        if "SSL" in config["security_protocol"]:
            config["ssl_context"] = tls_context(self.properties)
        network = Network(self.servers)
        config |= {"bootstrap_servers": self.servers, "bootstrap_timeout_ms": self.patience * 1000, **fixed}
        try:
            return in_background(lambda: kind(**config, kafka_client=network.open)).result(self.patience + 0.5)
        except (errors.KafkaError, TimeoutError) as error:
            failure = network.failure or self.failure(error)
            network.close()
            raise failure from None

    def connect_consumer(self, defaults: Mapping[str, object] = {}, **fixed: object) -> Any:
        fixed |= {"isolation_level": "read_committed", "enable_auto_commit": False, "allow_auto_create_topics": False}
        return self.connect(kafka.KafkaConsumer, defaults, metrics_enabled=False, **fixed)

    def call(self, request: Callable[[], T], seconds: float | None = None) -> T:
        """Some of the library's calls take no timeout, and none applies one to a TLS handshake."""
        with self.translated():
            return in_background(request).result(seconds or self.patience)

    @contextmanager
    def translated(self) -> Iterator[None]:
        try:
            yield
        except (errors.KafkaError, TimeoutError) as error:
            raise self.failure(error) from None

    def failure(self, error: BaseException) -> failures.Failure:
        if isinstance(error, errors.KafkaConfigurationError):
            return failures.settings_refusal(str(error))
        if isinstance(error, BAD_LOGIN):
            return failures.login_refusal(self.servers, str(error))
        if isinstance(error, errors.TopicAuthorizationFailedError) and error.args:
            topics = [error.args[0]] if isinstance(error.args[0], str) else sorted(error.args[0])
            return failures.access_refusal(f"topic {topics[0]!r}")
        if isinstance(error, errors.AuthorizationError):
            return failures.access_refusal(f"what the monitor needs ({error})")
        if isinstance(error, _UNANSWERED):
            return failures.connection_failure(self.servers, str(error) or "no answer")
        return failures.request_failure(self.servers, str(error))


class _Admin:
    def __init__(self, owner: KafkaPython) -> None:
        self._call = owner.call
        self._translated = owner.translated
        self._admin = owner.connect(kafka.KafkaAdminClient)

    def describe(self, topics: Sequence[str]) -> dict[str, Topic]:
        found = {}
        for topic in self._call(lambda: self._admin.describe_topics(list(topics))):
            name, error = topic["name"], errors.for_code(topic["error_code"])
            if error is not errors.UnknownTopicOrPartitionError:
                self._check(error, name)
                leaders = {(name, each["partition_index"]): each["leader_id"] for each in topic["partitions"]}
                leaderless = {partition for partition, leader in leaders.items() if leader < 0}
                found[name] = Topic(str(topic.get("topic_id") or ""), sorted(leaders), leaderless)
        return found

    def bounds(self, partitions: Collection[Partition]) -> dict[Partition, Bounds]:
        def offsets(spec: object) -> Any:
            wanted = {TopicPartition(*partition): spec for partition in partitions}
            return self._call(lambda: self._admin.list_partition_offsets(wanted, "read_committed"))

        starts, ends = offsets(OffsetSpec.EARLIEST), offsets(OffsetSpec.LATEST)
        return {partition: Bounds(starts[partition].offset, ends[partition].offset) for partition in partitions}

    def committed(self, group: str, partitions: Collection[Partition]) -> dict[Partition, int]:
        found = self._call(lambda: self._admin.list_group_offsets(group))[group]
        return {(topic, number): each.offset for (topic, number), each in found.items() if each.offset >= 0}

    def commit(self, group: str, offsets: Mapping[Partition, int]) -> None:
        wanted = {TopicPartition(*partition): OffsetAndMetadata(at, "", -1) for partition, at in offsets.items()}
        for partition, error in self._call(lambda: self._admin.alter_group_offsets(group, wanted)).items():
            self._check(error, partition.topic)

    def close(self) -> None:
        self._admin.close()

    def _check(self, error: Any, topic: str) -> None:
        if error is not errors.NoError:
            with self._translated():
                raise error(topic)


class _Consumer:
    def __init__(self, owner: KafkaPython, offsets: Mapping[Partition, int]) -> None:
        self._owner = owner
        self._partitions = set(offsets)
        self._unpacker = Unpacker()
        self._consumer = owner.connect_consumer(_FETCHING, auto_offset_reset="none", max_poll_records=sys.maxsize)
        poll_whole_batches(self._consumer)
        self._consumer.assign([TopicPartition(*partition) for partition in offsets])
        for partition, offset in offsets.items():
            self._consumer.seek(TopicPartition(*partition), offset)

    def fetch(self, limit: int = client.BATCH_RECORDS, room: int = client.BATCH_BYTES) -> Fetched:
        faults = Fetched()
        deadline = time.monotonic() + client.GATHER_SECONDS
        while not (faults.is_last or self._unpacker.fill(limit, room)) and (seconds := deadline - time.monotonic()) > 0:
            for (topic, number), answers in self._poll(seconds, faults).items():
                for batches in answers:
                    self._unpacker.add((topic, number), batches)
        fetched = self._unpacker.deliver()
        fetched.out_of_range |= faults.out_of_range
        fetched.suspect |= faults.suspect
        return fetched

    def close(self) -> None:
        self._consumer.close(autocommit=False, timeout_ms=200)

    def _poll(self, seconds: float, faults: Fetched) -> Any:
        """Also sends the next fetch, which the broker answers while this one is unpacked."""
        try:
            return self._consumer.poll(seconds * 1000)
        except errors.OffsetOutOfRangeError as error:
            faults.out_of_range = set(map(tuple, error.args[0]))
        except errors.LogTruncationError as error:
            faults.out_of_range = set(map(tuple, error.divergent_offsets))
        except Exception as error:
            if isinstance(error, errors.KafkaError) and not _is_damage(error):
                raise self._owner.failure(error) from None
            faults.suspect = self._partitions  # The error does not say which.
        return {}


def _is_damage(error: BaseException) -> bool:
    no_whole_batch = type(error) is errors.KafkaError  # The fetcher raises the base class for nothing else.
    return no_whole_batch or isinstance(error, errors.CorruptRecordError)


class _Membership(kafka.ConsumerRebalanceListener):  # type: ignore[misc]
    def __init__(self, owner: KafkaPython, group: str, topics: Sequence[str]) -> None:
        self._owner = owner
        self._assignment: Assignment | None = None
        self._consumer = owner.connect_consumer(group_id=group, metadata_max_age_ms=client.METADATA_AGE_MS)
        self._consumer.subscribe(list(topics), listener=self)

    def on_partitions_assigned(self, assigned: Collection[Any]) -> None:
        for partition in assigned:
            self._consumer.pause(partition)
            self._consumer.seek(partition, 0)  # Saves the library from looking up a position that is never used.
        self._assignment = Assignment(sorted(map(tuple, assigned)), self._consumer.group_metadata())

    def on_partitions_revoked(self, revoked: object) -> None:
        self._assignment = None

    def poll(self, timeout: float) -> Assignment | None:
        self._owner.call(lambda: self._consumer.poll(timeout * 1000), timeout + self._owner.patience)
        return self._assignment

    def committed(self, partitions: Sequence[Partition]) -> dict[Partition, Committed]:
        timeout_ms = (self._owner.transaction_seconds + self._owner.patience) * 1000
        with self._owner.translated():
            found = {each: self._consumer.committed(TopicPartition(*each), True, timeout_ms) for each in partitions}
        return {partition: Committed(each.offset, each.metadata or "") for partition, each in found.items() if each}

    def close(self) -> None:
        with suppress(errors.KafkaError):
            self._consumer.close(autocommit=False, timeout_ms=300)


class _PromptProducer(kafka.KafkaProducer):  # type: ignore[misc]
    """The library's own waits for unsent records when it is collected or the process ends, and then stays open."""

    def close(self, timeout: float | None = None, null_logger: bool = False) -> None:
        super().close(0, null_logger)

    def flush(self, timeout: float | None = None) -> None:
        if timeout != 0:
            super().flush(timeout)


class _Sender:
    def __init__(self, owner: KafkaPython, transactional_id: str | None) -> None:
        self._owner = owner
        self._lost: BaseException | None = None
        self._producer = owner.connect(
            _PromptProducer,
            transactional_id=transactional_id,
            enable_idempotence=True,
            metrics_enabled=False,
            batch_size=256 << 10,
            linger_ms=5,
            max_block_ms=owner.patience * 1000,
            metadata_max_age_ms=client.METADATA_AGE_MS,
            request_timeout_ms=round(min(owner.patience, owner.delivery_seconds / 2) * 1000),
        )
        try:
            if transactional_id:
                owner.call(self._producer.init_transactions)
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
        def begin() -> None:
            self._producer.begin_transaction()
            if wanted := {TopicPartition(*each): OffsetAndMetadata(*at, -1) for each, at in offsets.items()}:
                self._producer.send_offsets_to_transaction(wanted, assignment.generation)

        self._owner.call(begin, self._owner.transaction_seconds)

    def commit(self) -> None:
        self.flush()
        self._owner.call(self._producer.commit_transaction, self._owner.transaction_seconds)

    def close(self) -> None:
        self._producer.close()

    def _note_loss(self, error: BaseException) -> None:
        self._lost = self._lost or error

    def _check(self) -> None:
        if self._lost:
            raise self._owner.failure(self._lost)
