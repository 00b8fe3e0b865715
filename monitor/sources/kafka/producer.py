"""Write records to a topic, as `monitor send` and `monitor demo` do."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from functools import lru_cache
from typing import Self

from monitor.config.settings import KafkaSettings
from monitor.errors import MonitorError
from monitor.sources.kafka.choice import client_for
from monitor.sources.kafka.client import Client, Sender
from monitor.sources.kafka.failures import Failure, Refusal, missing_topic
from monitor.status import Partition

_CHUNK_RECORDS = 1000
_UNFLUSHED_BYTES = 4 << 20
_RECORD_OVERHEAD_BYTES = 100


class Producer:
    """Leaving the `with` block flushes, unless an exception is on its way."""

    def __init__(self, settings: KafkaSettings) -> None:
        self._client = client_for(settings)
        self._client.admin().close()
        self._sender = self._client.sender()
        self._partition_counts: dict[str, int] = {}
        self._calls: Counter[str] = Counter()
        self._unflushed_bytes = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, exception_type: object, *exception: object) -> None:
        with closing(self._sender):
            if exception_type is None:
                self.flush()

    def send(self, topic: str, values: Sequence[bytes]) -> None:
        """The values go to one partition, in order. The next call takes the next partition."""
        if values:
            self._queue((topic, self._calls[topic] % self._partitions(topic)), values)
            self._calls[topic] += 1

    def send_series(
        self, topic: str, values: Sequence[bytes], series: Sequence[bytes], keys: Sequence[bytes | None]
    ) -> None:
        """Each series stays in order on one partition: the one that Kafka's Java client picks for such a key."""
        rows_of = defaultdict(list)
        for row, name in enumerate(series):
            rows_of[_hash(name) % self._partitions(topic)].append(row)
        for number, rows in rows_of.items():
            self._queue((topic, number), [values[row] for row in rows], keys and [keys[row] for row in rows])

    def _partitions(self, topic: str) -> int:
        if topic not in self._partition_counts:
            self._partition_counts[topic] = partition_count(self._client, self._sender, topic)
        return self._partition_counts[topic]

    def _queue(self, partition: Partition, values: Sequence[bytes], keys: Sequence[bytes | None] = ()) -> None:
        for start in range(0, len(values), _CHUNK_RECORDS):
            chunk = values[start : start + _CHUNK_RECORDS]
            with _delivering():
                self._sender.send(partition, chunk, keys[start : start + _CHUNK_RECORDS])
            # A long queue would take memory, and its tail would time out on a slow link.
            self._unflushed_bytes += sum(map(len, chunk)) + _RECORD_OVERHEAD_BYTES * len(chunk)
            if self._unflushed_bytes > _UNFLUSHED_BYTES:
                self.flush()

    def flush(self) -> None:
        """Return once the broker has every record."""
        with _delivering():
            self._sender.flush()
        self._unflushed_bytes = 0


def partition_count(client: Client, sender: Sender, topic: str) -> int:
    try:
        return sender.partition_count(topic)
    except Refusal:
        raise
    except Failure:
        with closing(client.admin()) as admin:
            if not admin.describe([topic]):
                raise Failure(f"{missing_topic(topic)}, and the broker did not create it") from None
        raise


@lru_cache(200_000)
def _hash(key: bytes) -> int:
    from kafka.partitioner import murmur2  # The other client has no need to load this library.

    return int(murmur2(key)) & 0x7FFFFFFF


@contextmanager
def _delivering() -> Iterator[None]:
    try:
        yield
    except Failure as failure:
        raise MonitorError(f"not every record was delivered: {failure}") from None
