"""Find the far side of a record batch that cannot be read."""

import time
from bisect import bisect_left
from contextlib import closing

from monitor.sources.kafka.client import Client, place
from monitor.sources.kafka.failures import request_failure
from monitor.status import Partition


def first_readable(client: Client, partition: Partition, offset: int, end: int) -> int:
    """`offset` itself if a second try succeeds, and `end` if nothing before it can be read.

    Neither library says where a damaged batch ends. But a fetch from any offset within it fails, and one from the
    next batch does not: so step ahead by doubling strides, then bisect.
    """

    def is_readable(at: int) -> bool:
        return at >= end or _can_read(client, partition, at)

    low, high, stride = offset, offset, 1
    while not is_readable(high):
        low, high, stride = high + 1, min(high + stride, max(end, high + 1)), stride * 2
    return low + bisect_left(range(low, high), True, key=is_readable)


def _can_read(client: Client, partition: Partition, offset: int) -> bool:
    with closing(client.consumer({partition: offset})) as consumer:
        deadline = time.monotonic() + client.patience
        while time.monotonic() < deadline:
            fetched = consumer.fetch(limit=1)
            if fetched.offsets.get(partition, offset) > offset or fetched.out_of_range:
                return True
            if fetched.suspect:
                return False
    # Silence is no proof of damage, and nothing is skipped without proof.
    raise request_failure(client.servers, f"no answer for {place(*partition, offset)}")
