"""A topic's newest records, as `monitor check` shows them."""

import math
import time
from bisect import bisect_right
from collections.abc import Mapping
from contextlib import closing
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from monitor.config.settings import KafkaSettings
from monitor.errors import MonitorError
from monitor.events.records import Records
from monitor.sources.kafka.background import Notices
from monitor.sources.kafka.choice import client_for
from monitor.sources.kafka.client import Client
from monitor.sources.kafka.failures import missing_topic, request_failure
from monitor.sources.kafka.fetcher import Fetcher
from monitor.sources.kafka.progress import Progress
from monitor.status import Partition

_WIDEST_LOOK = 100_000
_KEPT_BYTES = 64 << 20


class _Record(NamedTuple):
    time: float
    value: bytes | None
    position: str
    key: bytes | None
    headers: Mapping[str, bytes | None]

    @property
    def size(self) -> int:
        return sum(len(part or b"") for part in (self.value, self.key, *self.headers, *self.headers.values()))


def newest_records(settings: KafkaSettings, topic: str, count: int) -> Records:
    """Up to `count` committed records from the ends of the partitions: the latest by record time, oldest first.

    Fewer if they would pass 64 MiB.
    """
    client = client_for(settings)
    with closing(client.admin()) as admin:
        found = admin.describe([topic]).get(topic)
        if found is None:
            raise MonitorError(f"{missing_topic(topic)} on Kafka at {client.servers}")
        bounds = admin.bounds(found.available)
    ends = {partition: end for partition, (_, end) in bounds.items()}
    looks = dict.fromkeys(bounds, count)
    while True:
        starts = {partition: max(start, end - looks[partition]) for partition, (start, end) in bounds.items()}
        kept, progress = _read(client, topic, Progress({topic: found.id}, starts), ends, count)
        # Transaction markers, aborted records and compaction leave offsets that hold nothing.
        short = [each for each in bounds if progress.counts[each] < count and starts[each] > bounds[each].start]
        wider = {partition: looks[partition] * 8 for partition in short if looks[partition] < _WIDEST_LOOK}
        if not wider:
            return _as_records(topic, kept)
        looks |= wider


def _read(
    client: Client, topic: str, start: Progress, ends: Mapping[Partition, int], count: int
) -> tuple[list[_Record], Progress]:
    kept: list[_Record] = []
    fetcher = Fetcher(client, [topic], start, Notices(), only=ends)
    try:
        deadline = time.monotonic() + client.patience + 3
        while any(fetcher.progress.offsets.get(partition, 0) < end for partition, end in ends.items()):
            before = fetcher.progress.offsets
            for batch in fetcher.poll(0.05):
                kept = _latest(kept, batch, count)
            if any(before.get(each, 0) < min(end, fetcher.progress.offsets.get(each, 0)) for each, end in ends.items()):
                deadline = time.monotonic() + client.patience + 3
            elif time.monotonic() > deadline:
                raise request_failure(client.servers, fetcher.progress.problem or f"no records from {topic!r}")
        return kept, fetcher.progress
    finally:
        fetcher.close(0.4)


def _latest(kept: list[_Record], batch: Records, count: int) -> list[_Record]:
    """The latest of both, oldest first. They are copied out, so that no batch is held for the sake of a few."""
    assert batch.times is not None
    order = np.argsort(np.nan_to_num(batch.times), kind="stable")[max(0, len(batch) - count) :].tolist()
    more = [
        _Record(batch.times[at], batch.values[at], batch.position(at), batch.key(at), batch.headers(at)) for at in order
    ]
    latest = sorted(kept + more, key=lambda record: 0 if math.isnan(record.time) else record.time)[::-1][:count]
    sizes = list(accumulate(record.size for record in latest))
    return latest[: max(1, bisect_right(sizes, _KEPT_BYTES))][::-1]


def _as_records(topic: str, kept: list[_Record]) -> Records:
    return Records(
        topic,
        [record.value for record in kept],
        position=lambda at: kept[at].position,
        times=np.array([record.time for record in kept]),
        key=lambda at: kept[at].key,
        headers=lambda at: kept[at].headers,
    )
