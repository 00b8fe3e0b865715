"""Fetches given partitions through kafka-python."""

import sys
import time
from collections.abc import Mapping
from typing import Any

from kafka import OffsetAndMetadata, TopicPartition, errors

from monitor.sources.kafka import client
from monitor.sources.kafka.client import Fetched
from monitor.sources.kafka.kafka_python.connector import Connector
from monitor.sources.kafka.kafka_python.whole_batches import poll_whole_batches
from monitor.sources.kafka.unpacking import Unpacker
from monitor.status import Partition

_FETCHING = {
    "fetch_max_bytes": 8 << 20,
    "max_partition_fetch_bytes": 4 << 20,
    "retry_backoff_ms": 20,  # A new consumer waits twice this long before its first fetch.
}


class Consumer:
    def __init__(self, owner: Connector, offsets: Mapping[Partition, int], epochs: Mapping[Partition, int]) -> None:
        self._owner = owner
        self._partitions = set(offsets)
        self._unpacker = Unpacker()
        self._consumer = owner.connect_consumer(_FETCHING, auto_offset_reset="none", max_poll_records=sys.maxsize)
        poll_whole_batches(self._consumer)
        self._consumer.assign([TopicPartition(*partition) for partition in offsets])
        for partition, offset in offsets.items():
            # The consumer's own `seek` takes no epoch.
            position = OffsetAndMetadata(offset, "", epochs.get(partition, client.NO_EPOCH))
            self._consumer._subscription.seek(TopicPartition(*partition), position)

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
            answers = self._consumer.poll(seconds * 1000)
            # Having found a log truncated, the library fetches on from the old offset, and raises only next time.
            self._consumer._fetcher.validate_offsets_if_needed()
            return answers
        except errors.OffsetOutOfRangeError as error:
            faults.out_of_range = dict.fromkeys(map(tuple, error.args[0]))
        except errors.LogTruncationError as error:
            faults.out_of_range = {tuple(each): cut and cut.offset for each, cut in error.divergent_offsets.items()}
        except Exception as error:
            if isinstance(error, errors.KafkaError) and not _is_damage(error):
                raise self._owner.failure(error) from None
            faults.suspect = self._partitions  # The error does not say which.
        return {}


def _is_damage(error: BaseException) -> bool:
    no_whole_batch = type(error) is errors.KafkaError  # The fetcher raises the base class for nothing else.
    return no_whole_batch or isinstance(error, errors.CorruptRecordError)
