"""The events of a soak, and a tally of them that shares no code with the monitor."""

import json
import random
from collections import Counter
from contextlib import contextmanager

from confluent_kafka import Producer

from benchmarks.soak.background import repeating

EVENTS_A_SECOND = 500
REGIONS = ("north", "south", "west")


class Traffic:
    """`steady` loses nothing. `fragile` has two replicas, and one that is out of sync may become its leader."""

    def __init__(self, cluster, seed):
        self.steady = cluster.create_topic(6, name="steady", replicas=3)
        unsafe = {"min_insync_replicas": 1, "unclean_leader_election_enable": "true"}
        self.fragile = cluster.create_topic(1, name="fragile", replicas=2, **unsafe)
        self.tally = Counter()
        """Events that Kafka acknowledged, by region, actual and predicted."""
        self._cluster, self._random = cluster, random.Random(seed)
        self._failures = []

    @contextmanager
    def flowing(self):
        """Writes to `steady` for the length of the block, and then waits until Kafka has it all."""
        producer = self._new_producer()

        def flow():
            self._queue(producer, self.steady, EVENTS_A_SECOND // 10, 6)
            producer.poll(0)

        with repeating(flow, 0.1):
            yield
        self._flush(producer)

    def send_fragile(self, count):
        producer = self._new_producer()  # One that has lost records to a truncation can write no more.
        self._queue(producer, self.fragile, count, 1)
        self._flush(producer)

    def abort_fragile(self):
        """Moves the log's end under the present leader, with nothing to count."""
        with self._cluster.transaction(self.fragile, [b'{"actual": 1, "predicted": 0}'] * 3, commit=False):
            pass

    def _new_producer(self):
        return Producer(self._cluster.client_config(enable_idempotence=True, message_timeout_ms=0, linger_ms=20))

    def _queue(self, producer, topic, count, partitions):
        for _ in range(count):
            actual = int(self._random.random() < 0.3)
            kind = self._random.choice(REGIONS), actual, actual ^ (self._random.random() < 0.1)
            value = json.dumps(dict(zip(("region", "actual", "predicted"), kind, strict=True)))

            def note(error, _, kind=kind):
                self._failures.append(error) if error else self.tally.update([kind])

            producer.produce(topic, value, partition=self._random.randrange(partitions), on_delivery=note)

    def _flush(self, producer):
        assert producer.flush(180) == 0 and not self._failures, self._failures[:1]
