"""A topic's newest records, as `monitor check` shows them."""

import time
from collections.abc import Mapping
from contextlib import closing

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


def newest_records(settings: KafkaSettings, topic: str, count: int) -> Records:
    """Up to `count` committed records from the ends of the partitions: the latest by record time, oldest first."""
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
        batches, progress = _read(client, topic, Progress({topic: found.id}, starts), ends)
        # Transaction markers, aborted records and compaction leave offsets that hold nothing.
        short = [each for each in bounds if progress.counts[each] < count and starts[each] > bounds[each].start]
        wider = {partition: looks[partition] * 8 for partition in short if looks[partition] < _WIDEST_LOOK}
        if not wider:
            return _latest(topic, batches, count)
        looks |= wider


def _read(client: Client, topic: str, start: Progress, ends: Mapping[Partition, int]) -> tuple[list[Records], Progress]:
    batches: list[Records] = []
    fetcher = Fetcher(client, [topic], start, Notices(), only=ends)
    try:
        deadline = time.monotonic() + client.patience + 3
        while any(fetcher.progress.offsets.get(partition, 0) < end for partition, end in ends.items()):
            before = fetcher.progress.offsets
            batches += fetcher.poll(0.05)
            if any(before.get(each, 0) < min(end, fetcher.progress.offsets.get(each, 0)) for each, end in ends.items()):
                deadline = time.monotonic() + client.patience + 3
            elif time.monotonic() > deadline:
                raise request_failure(client.servers, fetcher.progress.problem or f"no records from {topic!r}")
        return batches, fetcher.progress
    finally:
        fetcher.close(0.4)


def _latest(topic: str, batches: list[Records], count: int) -> Records:
    rows = [(batch, index) for batch in batches for index in range(len(batch))]
    times = np.concatenate([np.empty(0), *(batch.times for batch in batches if batch.times is not None)])
    order = np.argsort(np.nan_to_num(times), kind="stable")[max(0, len(rows) - count) :]
    kept = [rows[index] for index in order]
    return Records(
        topic,
        [batch.values[index] for batch, index in kept],
        position=lambda at: kept[at][0].position(kept[at][1]),
        times=times[order],
        key=lambda at: kept[at][0].key(kept[at][1]),
        headers=lambda at: kept[at][0].headers(kept[at][1]),
    )
