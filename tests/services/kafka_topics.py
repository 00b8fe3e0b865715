"""What tests do to the topics of a broker or a cluster, with a client of their own."""

import contextlib
import itertools
import logging
import uuid

from confluent_kafka import Consumer, ConsumerGroupTopicPartitions, KafkaException, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewPartitions, NewTopic, OffsetSpec

from tests.services import wait_until

QUEUED_BYTES = 950_000_000  # A producer refuses to queue more than a gibibyte.


def _metadata(client, topic=None):
    """Asks until a broker is listed: one that has just started or thawed is fenced, and lists none or hangs up."""

    def answer():
        with contextlib.suppress(KafkaException):
            found = client.list_topics(topic, timeout=10)
            return found if found.brokers else None

    return wait_until(answer, 120)


class Topics:
    """Those of the Kafka at `address`."""

    address = admin = None

    def connect(self):
        self.admin = AdminClient(self.client_config(allow_auto_create_topics=False))
        _metadata(self.admin)

    def client_config(self, **config):
        """For a confluent_kafka client. Underscores in the names stand for dots."""
        base = {"bootstrap.servers": self.address, "log_level": 0, "logger": logging.getLogger(__name__)}
        return base | {key.replace("_", "."): value for key, value in config.items()}

    def topics(self):
        return set(_metadata(self.admin).topics)

    def create_topic(self, partitions=1, *, name=None, replicas=1, **config):
        """Return the topic's name, a new one unless given. Underscores in `config` stand for dots."""
        name = name or f"topic-{uuid.uuid4().hex[:12]}"
        config = {key.replace("_", "."): str(value) for key, value in config.items()}
        self.admin.create_topics([NewTopic(name, partitions, replicas, config=config)])[name].result()
        self._await_partitions(name, partitions)
        return name

    def delete_topic(self, topic):
        self.admin.delete_topics([topic])[topic].result()
        wait_until(lambda: topic not in self.topics())

    def add_partitions(self, topic, total):
        self.admin.create_partitions([NewPartitions(topic, total)])[topic].result()
        self._await_partitions(topic, total)

    def delete_records(self, topic, partition, before):
        """Do what retention does."""
        for deletion in self.admin.delete_records([TopicPartition(topic, partition, before)]).values():
            deletion.result()

    def end_offsets(self, topic):
        wanted = {TopicPartition(topic, number): OffsetSpec.latest() for number in self._partitions(topic)}
        found = self.admin.list_offsets(wanted, request_timeout=30) if wanted else {}
        return {each.partition: future.result().offset for each, future in found.items()}

    def committed(self, group):
        """A group's offsets, by (topic, partition)."""
        found = self.admin.list_consumer_group_offsets([ConsumerGroupTopicPartitions(group)])[group].result()
        return {(each.topic, each.partition): each.offset for each in found.topic_partitions}

    def produce(self, topic, values, *, keys=None, partitions=None, timestamps=None, headers=None, **config):
        """Send values and wait for the broker to have them.

        `keys`, `partitions`, `timestamps` (epoch seconds) and `headers` hold one item for each value. `partitions`
        may also be one number; without it, values are dealt to the partitions in turn. `config` is the producer's.
        """
        if partitions is None:
            partitions = itertools.cycle(self._partitions(topic))
        elif isinstance(partitions, int):
            partitions = itertools.repeat(partitions)
        keys, timestamps, headers = (itertools.repeat(None) if x is None else x for x in (keys, timestamps, headers))
        failures = []
        defaults = {"enable_idempotence": True, "linger_ms": 50, "queue_buffering_max_messages": 500_000}
        reports = {"delivery.report.only.error": True, "on_delivery": lambda error, _: failures.append(error)}
        producer = self._producer(topic, self.client_config(**defaults | config) | reports)
        rows = zip(values, keys, partitions, timestamps, headers, strict=False)
        queued = 0
        for count, (value, key, partition, seconds, header) in enumerate(rows, 1):
            producer.produce(topic, value, key, partition, timestamp=round((seconds or 0) * 1000), headers=header)
            queued += len(value or b"")
            if count % 200_000 == 0 or queued > QUEUED_BYTES:
                producer.flush(120)
                queued = 0
        assert producer.flush(120) == 0 and not failures, failures[:1]

    @contextlib.contextmanager
    def transaction(self, topic, values, *, partition=0, commit=True):
        """Write values in a transaction that stays open for the length of the `with` block."""
        producer = self._producer(topic, self.client_config(transactional_id=uuid.uuid4().hex, retry_backoff_ms=10))
        producer.init_transactions(30)
        producer.begin_transaction()
        for value in values:
            producer.produce(topic, value, partition=partition)
        producer.flush(30)
        yield
        (producer.commit_transaction if commit else producer.abort_transaction)(30)

    def consume(self, topic):
        """The values of a topic's committed records, partition by partition."""
        consumer = Consumer(self.client_config(group_id="tests", enable_partition_eof=True, fetch_wait_max_ms=10))
        values = []
        with contextlib.closing(consumer):
            for number in self._partitions(topic):
                consumer.assign([TopicPartition(topic, number, 0)])
                while not (message := consumer.poll(30)).error():
                    values.append(message.value())
        return values

    def _producer(self, topic, config):
        producer = Producer(config)
        _metadata(producer, topic)
        return producer

    def _partitions(self, topic):
        found = _metadata(self.admin).topics.get(topic)
        return sorted(found.partitions) if found else []

    def _await_partitions(self, topic, count):
        def all_are_served():
            with contextlib.suppress(KafkaException):
                return len(self.end_offsets(topic)) == count

        wait_until(all_are_served)
