"""Write records to a topic, as `monitor send` and `monitor demo` do."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Self

from monitor.config.settings import KafkaSettings
from monitor.errors import MonitorError
from monitor.sources.kafka.choice import client_for
from monitor.sources.kafka.client import Client, Sender
from monitor.sources.kafka.failures import Failure, Refusal, missing_topic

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
        if not values:
            return
        if topic not in self._partition_counts:
            self._partition_counts[topic] = partition_count(self._client, self._sender, topic)
        partition = topic, self._calls[topic] % self._partition_counts[topic]
        self._calls[topic] += 1
        for start in range(0, len(values), _CHUNK_RECORDS):
            chunk = values[start : start + _CHUNK_RECORDS]
            with _delivering():
                self._sender.send(partition, chunk)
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


@contextmanager
def _delivering() -> Iterator[None]:
    try:
        yield
    except Failure as failure:
        raise MonitorError(f"not every record was delivered: {failure}") from None
