"""The client interface on librdkafka, through confluent-kafka."""

import logging
import time
from bisect import bisect_left
from collections.abc import Collection, Iterator, Mapping, Sequence
from concurrent.futures import Future, wait
from contextlib import contextmanager, suppress
from itertools import accumulate, compress, pairwise, zip_longest
from operator import call, itemgetter
from typing import Any
from uuid import UUID

import confluent_kafka as confluent
import numpy as np
from confluent_kafka import KafkaError, KafkaException, Message, TopicPartition
from confluent_kafka.admin import AdminClient, OffsetSpec  # type: ignore[attr-defined]
from numpy.typing import NDArray

from monitor.events.payloads import MAX_RECORD_BYTES
from monitor.events.records import Records
from monitor.sources.kafka import client, failures
from monitor.sources.kafka.background import in_background
from monitor.sources.kafka.client import Assignment, Bounds, Committed, Fetched, Topic
from monitor.sources.kafka.librdkafka_caution import TINY_FETCH_BYTES, Caution
from monitor.status import Partition

# Even at level 0 the library writes fatal errors to the terminal, unless it is given a logger.
_SILENT = logging.getLogger("librdkafka")
_SILENT.disabled = True

_RENAMED = {"fetch.max.wait.ms": "fetch.wait.max.ms", "request.timeout.ms": "socket.timeout.ms"}
_DENIED = (
    KafkaError.TOPIC_AUTHORIZATION_FAILED,
    KafkaError.GROUP_AUTHORIZATION_FAILED,
    KafkaError.CLUSTER_AUTHORIZATION_FAILED,
    KafkaError.TRANSACTIONAL_ID_AUTHORIZATION_FAILED,
)
_UNANSWERED = (KafkaError._TIMED_OUT, KafkaError._TRANSPORT, KafkaError._MSG_TIMED_OUT, KafkaError._ALL_BROKERS_DOWN)
_DAMAGED = (KafkaError._BAD_MSG, KafkaError._BAD_COMPRESSION, KafkaError._NOT_IMPLEMENTED, KafkaError.INVALID_MSG)
_OUT_OF_RANGE = (KafkaError._AUTO_OFFSET_RESET, KafkaError._LOG_TRUNCATION, KafkaError.OFFSET_OUT_OF_RANGE)
_GONE = (KafkaError.UNKNOWN_TOPIC_OR_PART, KafkaError.UNKNOWN_TOPIC_ID, KafkaError._UNKNOWN_PARTITION)
_CAUTIOUS_RECORDS = 100
_CLOSE_SECONDS = 1.0
_PREFETCH = {
    # A fetch is unpacked at once, at some 400 bytes a record however well it was compressed. So fetches are small.
    "fetch.max.bytes": 1 << 20,
    "message.max.bytes": 1000,  # A consumer uses this only as the floor of fetch.max.bytes.
    "queued.min.messages": 3 * client.BATCH_RECORDS,
    "queued.max.messages.kbytes": 16 << 10,
    "fetch.queue.backoff.ms": 5,
}


class Librdkafka(client.Client):
    def admin(self) -> client.Admin:
        return _Admin(self)

    def consumer(self, offsets: Mapping[Partition, int]) -> client.Consumer:
        return _Consumer(self, offsets)

    def membership(self, group: str, topics: Sequence[str]) -> client.Membership:
        return _Membership(self, group, topics)

    def sender(self, transactional_id: str | None = None) -> client.Sender:
        return _Sender(self, transactional_id)

    def create(self, kind: Any, fixed: Mapping[str, object], defaults: Mapping[str, object] = {}) -> Any:
        given = {_RENAMED.get(name, name): value for name, value in self.properties.items()}
        common = {
            "bootstrap.servers": self.servers,
            "log_level": 0,
            "logger": _SILENT,
            "allow.auto.create.topics": False,
        }
        try:
            return kind({"enable.metrics.push": False, **defaults, **given, **common, **fixed})
        except KafkaException as error:
            raise failures.settings_refusal(error.args[0].str()) from None

    def create_consumer(self, fixed: Mapping[str, object]) -> Any:
        guarantees = {"isolation.level": "read_committed", "enable.auto.commit": False, "check.crcs": True}
        return self.create(confluent.Consumer, {**guarantees, "enable.auto.offset.store": False, **fixed}, _PREFETCH)

    @contextmanager
    def translated(self, topic: str | None = None) -> Iterator[None]:
        try:
            yield
        except KafkaException as error:
            raise self.failure(error.args[0], topic) from None

    def failure(self, error: KafkaError, topic: str | None = None) -> failures.Failure:
        if error.code() == KafkaError.TOPIC_AUTHORIZATION_FAILED and topic:
            return failures.access_refusal(f"topic {topic!r}")
        if error.code() in _DENIED:
            return failures.access_refusal(f"what the monitor needs ({error.str()})")
        if error.code() in _UNANSWERED:
            return failures.connection_failure(self.servers, error.str())
        return failures.request_failure(self.servers, error.str())


class _Admin:
    def __init__(self, owner: Librdkafka) -> None:
        self._owner = owner
        self._errors: list[KafkaError] = []
        self._outsiders: dict[str, Any] = {}
        self._admin = owner.create(AdminClient, {"error_cb": self._errors.append})
        # A waking broker lists no brokers. If its answer has no topic either, the library aborts the process.
        wanted = confluent.TopicCollection([owner.first_topic])
        [answer] = self._admin.describe_topics(wanted, request_timeout=owner.patience).values()
        self._await(answer)
        if (error := answer.exception()) and error.args[0].code() in _UNANSWERED:
            raise owner.failure(error.args[0])

    def describe(self, topics: Sequence[str]) -> dict[str, Topic]:
        found = {}
        wanted = confluent.TopicCollection(list(topics))
        for name, answer in self._admin.describe_topics(wanted, request_timeout=self._owner.patience).items():
            self._await(answer)
            error = answer.exception()
            if not (error and error.args[0].code() == KafkaError.UNKNOWN_TOPIC_OR_PART):
                topic = self._answer(answer, name)
                leaders = {(name, each.id): each.leader for each in topic.partitions}
                leaderless = {partition for partition, leader in leaders.items() if leader is None or leader.id < 0}
                halves = topic.topic_id.get_most_significant_bits(), topic.topic_id.get_least_significant_bits()
                topic_id = UUID(bytes=b"".join(half.to_bytes(8, signed=True) for half in halves))
                found[name] = Topic(str(topic_id) if topic_id.int else "", sorted(leaders), leaderless)
        return found

    def bounds(self, partitions: Collection[Partition]) -> dict[Partition, Bounds]:
        def offsets(spec: OffsetSpec) -> dict[Partition, int]:
            answers = self._admin.list_offsets(
                {TopicPartition(*partition): spec for partition in partitions},
                isolation_level=confluent.IsolationLevel.READ_COMMITTED,
                request_timeout=self._owner.patience,
            )
            return {(at.topic, at.partition): self._answer(answer, at.topic).offset for at, answer in answers.items()}

        if not partitions:
            return {}
        starts, ends = offsets(OffsetSpec.earliest()), offsets(OffsetSpec.latest())  # type: ignore[no-untyped-call]
        return {partition: Bounds(starts[partition], ends[partition]) for partition in partitions}

    def committed(self, group: str, partitions: Collection[Partition]) -> dict[Partition, int]:
        wanted = [TopicPartition(*partition) for partition in partitions]
        with self._owner.translated():
            found = self._outsider(group).committed(wanted, self._owner.patience) if wanted else []
        found = _without_errors(self._owner, found)
        return {(each.topic, each.partition): each.offset for each in found if each.offset >= 0}

    def commit(self, group: str, offsets: Mapping[Partition, int]) -> None:
        with self._owner.translated():
            _without_errors(self._owner, self._outsider(group).commit(offsets=_listed(offsets), asynchronous=False))

    def close(self) -> None:
        self._admin = None
        while self._outsiders:
            with suppress(KafkaException):
                self._outsiders.popitem()[1].close()

    def _outsider(self, group: str) -> Any:
        """A consumer that never joins. The library's admin calls on a group can crash while its coordinator moves."""
        if group not in self._outsiders:
            self._outsiders[group] = self._owner.create_consumer({"group.id": group})
        return self._outsiders[group]

    def _answer(self, answer: Future[Any], topic: str | None = None) -> Any:
        self._await(answer)
        with self._owner.translated(topic):
            return answer.result()

    def _await(self, answer: Future[Any]) -> None:
        """A request that finds no connection only times out. The reason goes to the error callback."""
        failure = failures.connection_failure(self._owner.servers, "no answer")
        deadline = time.monotonic() + self._owner.patience - 0.1
        self._admin.poll(0)
        while not (answer.done() or wait([answer], 0.05).done):
            self._admin.poll(0)
            while self._errors:
                error = self._errors.pop(0)
                # A connection that drops in the middle of a login has the same code, and a local cause.
                if error.code() == KafkaError._AUTHENTICATION and "Local:" not in error.str():
                    raise failures.login_refusal(self._owner.servers, error.str())
                if error.code() != KafkaError._ALL_BROKERS_DOWN:
                    failure = failures.connection_failure(self._owner.servers, error.str())
                if isinstance(failure, failures.Refusal):
                    raise failure
            if time.monotonic() > deadline:
                raise failure
        self._errors.clear()


class _Consumer:
    def __init__(self, owner: Librdkafka, offsets: Mapping[Partition, int]) -> None:
        self._owner = owner
        self._topics = sorted({topic for topic, _ in offsets})
        self._offsets = dict(offsets)
        self._caution = Caution()
        self._record_bytes = MAX_RECORD_BYTES
        self._open()

    def fetch(self, limit: int = client.BATCH_RECORDS, room: int = client.BATCH_BYTES) -> Fetched:
        fetched = Fetched()
        messages = self._gather(limit, room)
        ends: dict[Partition, int] = {}
        times = _times(messages)
        if np.isnan(times).any():  # An event has no time, so this saves asking each message for its error.
            messages = self._without_events(messages, fetched, ends)
            times = _times(messages)
        for topic in self._topics:
            own, own_times = messages, times
            if len(self._topics) > 1:
                is_own = [each.topic() == topic for each in messages]
                own, own_times = list(compress(messages, is_own)), times[is_own]
            if own:
                fetched.records.append(_records(topic, own, own_times, fetched))
        for partition, end in ends.items():
            fetched.offsets[partition] = max(end, fetched.offsets.get(partition, 0))
        self._offsets |= fetched.offsets
        if self._is_cautious != self._caution.is_needed and not fetched.is_last:
            self.close()
            self._open()
        return fetched

    def close(self) -> None:
        """The library can hang while it closes a young consumer. This one has joined no group, so nothing is lost."""
        wait([in_background(self._consumer.close)], _CLOSE_SECONDS)

    def _open(self) -> None:
        self._surplus: list[Any] = []
        self._is_cautious = self._caution.is_needed
        # The library insists on a group, but with partitions assigned by hand it never joins.
        config = {"group.id": self._owner.group, "auto.offset.reset": "error", "enable.partition.eof": True}
        if self._is_cautious:
            config["fetch.max.bytes"] = TINY_FETCH_BYTES
        self._consumer = self._owner.create_consumer(config)
        self._consumer.assign(_listed(self._offsets))

    def _gather(self, limit: int, room: int) -> list[Any]:
        """The library takes only a count. So ask for as many as would fit if they are like the last, and cut."""
        messages: list[Any] = []
        deadline = time.monotonic() + client.GATHER_SECONDS
        while len(messages) < limit and room > 0 and (seconds := deadline - time.monotonic()) > 0:
            wanted = min(limit - len(messages), room // self._record_bytes + 1)
            if self._is_cautious:
                wanted = min(wanted, _CAUTIOUS_RECORDS)
            with self._owner.translated():
                taken, self._surplus = self._surplus or self._consumer.consume(wanted, seconds), []
            if (size := sum(map(len, taken))) > room + MAX_RECORD_BYTES:
                count = bisect_left(list(accumulate(map(len, taken))), room) + 1
                taken, self._surplus = taken[:count], taken[count:]
                size = sum(map(len, taken))
            messages += taken
            room -= size
            if taken:
                self._record_bytes = size // len(taken) + 1
                self._caution.note(len(taken), size, map(Message.value, taken))
            if self._is_cautious != self._caution.is_needed:
                break
        return messages

    def _without_events(self, messages: list[Any], fetched: Fetched, ends: dict[Partition, int]) -> list[Any]:
        records = []
        for message in messages:
            error = message.error()
            if error is None:
                records.append(message)
                continue
            partition = message.topic(), message.partition()
            if error.code() == KafkaError._PARTITION_EOF:
                ends[partition] = message.offset()
            elif error.code() in (*_DAMAGED, *_OUT_OF_RANGE):
                (fetched.suspect if error.code() in _DAMAGED else fetched.out_of_range).add(partition)
                break  # The library carries on past a damaged batch, without saying how much it left out.
            elif error.code() not in (*_GONE, KafkaError.GROUP_AUTHORIZATION_FAILED):
                raise self._owner.failure(error, message.topic())
        return records


def _times(messages: list[Any]) -> NDArray[np.float64]:
    stamps = map(itemgetter(1), map(Message.timestamp, messages))
    return client.epoch_seconds(np.fromiter(stamps, np.int64, len(messages)))


def _records(topic: str, messages: list[Any], times: NDArray[np.float64], fetched: Fetched) -> Records:
    numbers = np.fromiter(map(Message.partition, messages), np.int64, len(messages))
    for start, stop in pairwise([0, *(np.flatnonzero(np.diff(numbers)) + 1).tolist(), len(messages)]):
        last = messages[stop - 1]
        fetched.note((topic, last.partition()), last.offset(), times[start:stop])
    return Records(
        topic,
        list(map(Message.value, messages)),
        position=lambda index: client.place(topic, messages[index].partition(), messages[index].offset()),
        times=times,
        key=lambda index: messages[index].key(),
        headers=lambda index: _headers(messages[index]),
    )


def _headers(message: Any) -> dict[str, bytes | None]:
    try:
        return dict(call(message.headers) or ())
    except (UnicodeDecodeError, SystemError):
        # A name is not UTF-8. The library sets an error, yet returns and keeps a list that crashes whoever reads it.
        # A direct call would not notice that error once Python has optimised it.
        message.set_headers([])
        return {}


class _Membership:
    def __init__(self, owner: Librdkafka, group: str, topics: Sequence[str]) -> None:
        self._owner = owner
        self._only_topic = None if topics[1:] else topics[0]
        self._assignment: Assignment | None = None
        config = {"group.id": group, "topic.metadata.refresh.interval.ms": client.METADATA_AGE_MS}
        self._consumer = owner.create_consumer({**config, "group.protocol": "classic"})
        self._consumer.subscribe(list(topics), on_assign=self._on_assign, on_revoke=self._on_revoke)

    def poll(self, timeout: float) -> Assignment | None:
        with self._owner.translated():
            event = self._consumer.poll(timeout)
        if event is not None and event.error().code() not in _GONE:
            raise self._owner.failure(event.error(), event.topic() or self._only_topic)
        return self._assignment

    def committed(self, partitions: Sequence[Partition]) -> dict[Partition, Committed]:
        wanted = [TopicPartition(*partition) for partition in partitions]
        timeout = self._owner.transaction_seconds + self._owner.patience
        with self._owner.translated():
            found = _without_errors(self._owner, self._consumer.committed(wanted, timeout) if wanted else [])
        return {(at.topic, at.partition): Committed(at.offset, at.metadata or "") for at in found if at.offset >= 0}

    def close(self) -> None:
        with suppress(KafkaException):
            self._consumer.close()

    def _on_assign(self, consumer: Any, assigned: list[TopicPartition]) -> None:
        consumer.assign([])
        partitions = sorted((each.topic, each.partition) for each in assigned)
        self._assignment = Assignment(partitions, consumer.consumer_group_metadata())

    def _on_revoke(self, consumer: object, revoked: object) -> None:
        self._assignment = None


class _Sender:
    def __init__(self, owner: Librdkafka, transactional_id: str | None) -> None:
        self._owner = owner
        self._lost: list[tuple[KafkaError, str | None]] = []
        lost = self._lost
        config: dict[str, object] = {
            "enable.idempotence": True,
            "allow.auto.create.topics": True,
            "message.max.bytes": 1 << 20,
            "batch.size": 256 << 10,
            "queue.buffering.max.messages": 0,
            "delivery.report.only.error": True,
            "on_delivery": lambda error, message: lost.append((error, message.topic())),
        }
        if transactional_id:
            milliseconds = round(min(owner.delivery_seconds, owner.transaction_seconds) * 1000)
            config |= {"transactional.id": transactional_id, "delivery.timeout.ms": milliseconds}
            config["socket.timeout.ms"] = max(10, milliseconds - 100)
        self._producer = owner.create(confluent.Producer, config)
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
            if found.error.code() in _DENIED or time.monotonic() > deadline:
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
            if wanted := [TopicPartition(*partition, *at) for partition, at in offsets.items()]:
                timeout = self._owner.transaction_seconds
                self._producer.send_offsets_to_transaction(wanted, assignment.generation, timeout)

    def commit(self) -> None:
        self.flush()
        with self._owner.translated():
            self._producer.commit_transaction(self._owner.transaction_seconds)

    def close(self) -> None:
        with suppress(KafkaException):
            self._producer.purge(blocking=False)

    def _check(self) -> None:
        if self._lost:
            raise self._owner.failure(*self._lost[0])


def _listed(offsets: Mapping[Partition, int]) -> list[TopicPartition]:
    return [TopicPartition(*partition, offset) for partition, offset in offsets.items()]


def _without_errors(owner: Librdkafka, partitions: list[TopicPartition]) -> list[TopicPartition]:
    for partition in partitions:
        if partition.error is not None:
            raise owner.failure(partition.error, partition.topic)
    return partitions
