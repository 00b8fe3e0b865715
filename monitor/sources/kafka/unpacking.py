"""Turn fetched batches into deliveries of bounded size. No I/O."""

from collections import defaultdict, deque
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from monitor.events.records import Records
from monitor.sources.kafka.batches import Batches
from monitor.sources.kafka.client import BATCH_BYTES, Fetched, epoch_seconds
from monitor.sources.kafka.compression import Codecs, Damage
from monitor.sources.kafka.positions import positions_in
from monitor.sources.kafka.record_format import Decoded, Section
from monitor.status import Partition


class _Run(NamedTuple):
    """Sections from one answer for one partition."""

    number: int
    first: int
    """The index of its first section."""
    batches: Batches


class Unpacker:
    """Batches wait here still packed. After a delivery that names a suspect, it is fit for nothing more."""

    def __init__(self) -> None:
        self._codecs = Codecs()
        self._waiting: deque[tuple[Partition, int, Batches, Iterator[Section]]] = deque()
        self._begin()

    def add(self, partition: Partition, batches: Batches) -> None:
        self._waiting.append((partition, batches.offset, batches, batches.sections(self._codecs)))
        self._fetched.has_arrivals = True

    def fill(self, limit: int, room: int = BATCH_BYTES) -> bool:
        """Unpack what waits. True as soon as the delivery has `limit` records, `room` bytes or a fault."""
        while self._waiting:
            partition, offset, batches, sections = self._waiting[0]
            self._fetched.offsets.setdefault(partition, offset)
            taken = self._sections[partition[0]]
            self._runs[partition[0]].append(_Run(partition[1], len(taken), batches))
            try:
                for section in sections:
                    taken.append(section)
                    # An empty section counts as one, since it too takes room.
                    self._count += section.count or 1
                    self._bytes += len(section.body)
                    if self._count >= limit or self._bytes >= room:
                        return True
            except Damage:
                self._fetched.suspect.add(partition)
                return True
            self._waiting.popleft()
        return False

    def deliver(self) -> Fetched:
        fetched = self._fetched
        found = [_records(topic, each, self._runs[topic], fetched) for topic, each in self._sections.items() if each]
        fetched.records = [records for records in found if len(records)]
        if self._waiting:
            partition, offset, batches, sections = self._waiting[0]
            self._waiting[0] = partition, fetched.offsets.get(partition, offset), batches, sections
        self._begin()
        return fetched

    def _begin(self) -> None:
        self._fetched = Fetched(has_arrivals=False)
        self._sections: dict[str, list[Section]] = defaultdict(list)
        self._runs: dict[str, list[_Run]] = defaultdict(list)
        self._count = self._bytes = 0


def _records(topic: str, sections: list[Section], runs: list[_Run], fetched: Fetched) -> Records:
    decoded = Decoded(sections)
    times = epoch_seconds(decoded.milliseconds)
    numbers = [run.number for run in runs]
    edges = [*(run.first for run in runs), len(sections)]
    rows = np.searchsorted(decoded.sections, edges)
    for index, number in enumerate(numbers):
        partition, stop = (topic, number), min(edges[index + 1], decoded.sound_sections)
        if stop > edges[index]:
            next_offset = max(sections[stop - 1].next_offset, fetched.offsets[partition])
            epoch = runs[index].batches.epoch_before(next_offset)
            fetched.note(partition, next_offset, epoch, times[rows[index] : rows[index + 1]])
        if stop < edges[index + 1]:
            fetched.suspect.add(partition)
            break
    return Records(
        topic,
        decoded.values,
        position=positions_in(topic, numbers, np.diff(rows), decoded.offsets),
        times=times,
        key=decoded.key,
        headers=decoded.headers,
    )
