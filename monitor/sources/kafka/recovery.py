"""Where reading goes on once a log no longer has the next record, or cannot give it."""

import time
from collections.abc import Callable, Iterable, Mapping

from monitor.sources.kafka.background import Notices
from monitor.sources.kafka.client import NO_EPOCH, Bounds, Client, Fetched, place
from monitor.sources.kafka.damage import first_readable
from monitor.sources.kafka.failures import Failure
from monitor.sources.kafka.lineage import divergences, epoch_ends, epochs_in_question
from monitor.sources.kafka.progress import Progress
from monitor.status import Partition

_DOUBT_SECONDS = 300.0


class Recovery:
    """Moves the offsets in `progress`, and counts what was lost there."""

    def __init__(self, client: Client, progress: Progress, notices: Notices) -> None:
        self._client, self._progress, self._notices = client, progress, notices
        self._doubted: dict[Partition, tuple[float, int]] = {}
        """Since when, and where the log ended then."""

    def note_answers(self, partitions: Iterable[Partition]) -> None:
        for partition in partitions:
            self._doubted.pop(partition, None)

    def follows_on(self, fetched: Fetched, bounds: Callable[[], Mapping[Partition, Bounds]]) -> bool:
        """Whether what was fetched may count. If not, the offsets have moved to where the two logs part."""
        if not (epochs := epochs_in_question(self._progress, fetched)):
            return True
        if diverged := divergences(self._client, self._progress, epochs, bounds):
            for partition, offset in diverged.items():
                self._reset(partition, offset)
            return False
        before_new = {each: fetched.epochs[each] - 1 for each in epochs}
        for partition, end in epoch_ends(self._client, before_new).items():
            self._progress.note_reached(partition, before_new[partition], end)
        return True

    def recover(self, fetched: Fetched, bounds: Mapping[Partition, Bounds]) -> None:
        progress = self._progress
        for partition in sorted(bounds.keys() & progress.ends):
            offset, (start, end) = progress.offsets[partition], bounds[partition]
            if (cut := fetched.out_of_range.get(partition)) is not None:
                epoch = progress.epoch_of(partition)
                # Another election may bring them back. But a leader that lost its own records writes new ones there.
                if epoch != NO_EPOCH and epoch_ends(self._client, {partition: epoch + 1}):
                    progress.note_reached(partition, epoch, offset)
                self._reset(partition, min(offset, cut), epoch)
            elif offset < start:
                progress.missed[partition] += start - offset
                self._move(partition, start, "records were deleted before they were read")
            elif partition in fetched.out_of_range:
                # Going back any further could count the surviving records twice.
                self._reset(partition, min(offset, self._trusted_end(partition, end)))
            elif partition in fetched.suspect:
                readable = first_readable(self._client, partition, offset, end)
                if readable > offset:
                    progress.unreadable[partition] += readable - offset
                    self._move(partition, readable, "a record batch is damaged")

    def _trusted_end(self, partition: Partition, end: int) -> int:
        """A leader that cannot say where an epoch ended has never heard of it.

        That is a deposed one, just woken or cut off from its cluster, unless the whole cluster was put back in time.
        """
        progress = self._progress
        if progress.epoch_of(partition) == NO_EPOCH or not progress.ids[partition[0]]:
            return end
        since, end = self._doubted.setdefault(partition, (time.monotonic(), end))
        if time.monotonic() - since < _DOUBT_SECONDS:
            at = place(*partition, progress.offsets[partition])
            raise Failure(f"{at}: the broker that claims to lead it is older than what was read; waiting for another")
        del self._doubted[partition]
        return end

    def _reset(self, partition: Partition, offset: int, epoch: int = NO_EPOCH) -> None:
        self._progress.resets[partition[0]] += 1
        self._move(partition, offset, "the log was truncated", epoch)

    def _move(self, partition: Partition, offset: int, reason: str, epoch: int = NO_EPOCH) -> None:
        message = f"{place(*partition, self._progress.offsets[partition])}: {reason}; going on from offset {offset}"
        self._notices.warn((partition[0], reason), message)
        self._progress.offsets[partition], self._progress.epochs[partition] = offset, epoch
