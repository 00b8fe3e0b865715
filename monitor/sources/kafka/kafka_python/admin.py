"""Questions about topics and groups, through kafka-python."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import kafka
from kafka import OffsetAndMetadata, OffsetSpec, TopicPartition, errors

from monitor.sources.kafka.client import Bounds, Topic
from monitor.sources.kafka.kafka_python.connector import Connector
from monitor.status import Partition


class Admin:
    def __init__(self, owner: Connector) -> None:
        self._translated = owner.translated
        self._admin = owner.connect(kafka.KafkaAdminClient)

    def describe(self, topics: Sequence[str]) -> dict[str, Topic]:
        found = {}
        for topic in self._call("describe_topics", list(topics)):
            name, error = topic["name"], errors.for_code(topic["error_code"])
            if error is not errors.UnknownTopicOrPartitionError:
                self._check(error, name)
                leaders = {(name, each["partition_index"]): each["leader_id"] for each in topic["partitions"]}
                leaderless = {partition for partition, leader in leaders.items() if leader < 0}
                found[name] = Topic(str(topic.get("topic_id") or ""), sorted(leaders), leaderless)
        return found

    def bounds(self, partitions: Collection[Partition]) -> dict[Partition, Bounds]:
        starts, ends = (self._offsets(partitions, spec) for spec in (OffsetSpec.EARLIEST, OffsetSpec.LATEST))
        return {partition: Bounds(starts[partition], ends[partition]) for partition in partitions}

    def written(self, partitions: Collection[Partition]) -> dict[Partition, int]:
        return self._offsets(partitions, OffsetSpec.LATEST, "read_uncommitted")

    def committed(self, group: str, partitions: Collection[Partition]) -> dict[Partition, int]:
        found = self._call("list_group_offsets", group)[group]
        return {(topic, number): each.offset for (topic, number), each in found.items() if each.offset >= 0}

    def commit(self, group: str, offsets: Mapping[Partition, int]) -> None:
        wanted = {TopicPartition(*partition): OffsetAndMetadata(at, "", -1) for partition, at in offsets.items()}
        for partition, error in self._call("alter_group_offsets", group, wanted).items():
            self._check(error, partition.topic)

    def newest_version(self, request_key: int) -> int:
        return int(self._admin.api_versions().get(request_key, (-1, -1))[1])

    def close(self) -> None:
        self._admin.close()

    def _offsets(
        self, partitions: Collection[Partition], spec: object, isolation: str = "read_committed"
    ) -> dict[Partition, int]:
        found = self._call("list_partition_offsets", {TopicPartition(*each): spec for each in partitions}, isolation)
        return {partition: found[partition].offset for partition in partitions}

    def _call(self, name: str, *arguments: object) -> Any:
        with self._translated():
            return getattr(self._admin, name)(*arguments)

    def _check(self, error: Any, topic: str) -> None:
        if error is not errors.NoError:
            with self._translated():
                raise error(topic)
