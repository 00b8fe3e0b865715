"""Questions about topics and groups, through librdkafka."""

import time
from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import Future, wait
from contextlib import suppress
from typing import Any
from uuid import UUID

import confluent_kafka as confluent
from confluent_kafka import IsolationLevel, KafkaError, KafkaException, TopicPartition
from confluent_kafka.admin import AdminClient, OffsetSpec  # type: ignore[attr-defined]

from monitor.sources.kafka import failures
from monitor.sources.kafka.client import Bounds, Topic
from monitor.sources.kafka.librdkafka.connector import UNANSWERED, Connector, is_bad_login, listed, without_errors
from monitor.sources.kafka.librdkafka.versions import newest_version
from monitor.status import Partition

_FIRST, _LAST = OffsetSpec.earliest(), OffsetSpec.latest()  # type: ignore[no-untyped-call]


class Admin:
    def __init__(self, owner: Connector) -> None:
        self._owner = owner
        self._errors: list[KafkaError] = []
        self._outsiders: dict[str, Any] = {}
        self._admin = owner.create(AdminClient, {"error_cb": self._errors.append})
        # A waking broker lists no brokers. If its answer has no topic either, the library aborts the process.
        wanted = confluent.TopicCollection([owner.first_topic])
        [answer] = self._admin.describe_topics(wanted, request_timeout=owner.patience).values()
        self._await(answer)
        if (error := answer.exception()) and error.args[0].code() in UNANSWERED:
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
        starts, ends = (self._offsets(partitions, spec, IsolationLevel.READ_COMMITTED) for spec in (_FIRST, _LAST))
        return {partition: Bounds(starts[partition], ends[partition]) for partition in partitions}

    def written(self, partitions: Collection[Partition]) -> dict[Partition, int]:
        return self._offsets(partitions, _LAST, IsolationLevel.READ_UNCOMMITTED)

    def committed(self, group: str, partitions: Collection[Partition]) -> dict[Partition, int]:
        wanted = [TopicPartition(*partition) for partition in partitions]
        with self._owner.translated():
            found = self._outsider(group).committed(wanted, self._owner.patience) if wanted else []
        found = without_errors(self._owner, found)
        return {(each.topic, each.partition): each.offset for each in found if each.offset >= 0}

    def commit(self, group: str, offsets: Mapping[Partition, int]) -> None:
        with self._owner.translated():
            without_errors(self._owner, self._outsider(group).commit(offsets=listed(offsets), asynchronous=False))

    def newest_version(self, request_key: int) -> int:
        return newest_version(self._owner, request_key)

    def close(self) -> None:
        self._admin = None
        while self._outsiders:
            with suppress(KafkaException):
                self._outsiders.popitem()[1].close()

    def _offsets(
        self, partitions: Collection[Partition], spec: OffsetSpec, isolation: IsolationLevel
    ) -> dict[Partition, int]:
        if not partitions:
            return {}
        wanted = {TopicPartition(*partition): spec for partition in partitions}
        answers = self._admin.list_offsets(wanted, isolation_level=isolation, request_timeout=self._owner.patience)
        return {(at.topic, at.partition): self._answer(answer, at.topic).offset for at, answer in answers.items()}

    def _outsider(self, group: str) -> Any:
        """A consumer that never joins. The library's admin calls on a group can crash while its coordinator moves."""
        if group not in self._outsiders:
            self._outsiders[group] = self._owner.create_consumer({"group.id": group})
        return self._outsiders[group]

    def _answer(self, answer: Future[Any], topic: str) -> Any:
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
                if is_bad_login(error):
                    raise self._owner.failure(error)
                if error.code() != KafkaError._ALL_BROKERS_DOWN:
                    failure = failures.connection_failure(self._owner.servers, error.str())
                if isinstance(failure, failures.Refusal):
                    raise failure
            if time.monotonic() > deadline:
                raise failure
        self._errors.clear()
