"""Makes a kafka-python consumer's `poll` return whole batches, where it would make an object for each record."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from monitor.sources.kafka.batches import Batches


def poll_whole_batches(consumer: Any) -> None:
    """From now on, `poll` gives a list of `Batches` for each partition that answered, also if they are empty."""
    consumer._fetcher.PartitionRecords = partial(_PartitionBatches, consumer._subscription.position)


class _PartitionBatches:
    """The library's fetcher makes one for each answer, takes from it while it is true, and moves on as it says."""

    def __init__(
        self,
        position_of: Callable[[object], Any],
        offset: int,
        partition: object,
        records: Any,
        *,
        aborted_transactions: Sequence[Any] | None,
        on_drain: Callable[[object], None],
        **_: object,
    ) -> None:
        self.topic_partition = partition
        self.next_fetch_offset = offset
        self.leader_epoch = position_of(partition).leader_epoch
        self.bytes_read = records.size_in_bytes()
        aborted = [(each.first_offset, each.producer_id) for each in aborted_transactions or ()]
        self._batches = [Batches(records._buffer, offset, aborted)]
        self._on_drain = on_drain

    def __bool__(self) -> bool:
        return bool(self._batches)

    def take(self, _: int) -> list[Batches]:
        [batches] = self._batches
        # The library's own forgets the epoch at an empty answer, and with it the means to notice truncation.
        if batches.next_offset > self.next_fetch_offset:
            self.next_fetch_offset, self.leader_epoch = batches.next_offset, batches.epoch_before(batches.next_offset)
        self.drain()
        return [batches]

    def drain(self) -> None:
        if self._batches:
            self._batches = []
            self._on_drain(self)  # Sends the partition to the back of the line.
