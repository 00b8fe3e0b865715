"""Whether records of a new leader epoch follow on from those that were read.

The libraries ask only where our epoch ends. That misses a second unclean election, back to a replica that never had
that epoch. Its log may be long enough, but hold other records at our offsets, or ones counted before the first cut.
"""

import time
from collections.abc import Callable, Mapping
from contextlib import closing

from monitor.sources.kafka.client import NO_EPOCH, Bounds, Client, Fetched
from monitor.sources.kafka.failures import request_failure
from monitor.sources.kafka.progress import Progress
from monitor.status import Partition

_PAST_ANY_END = 2**62


def epochs_in_question(progress: Progress, fetched: Fetched) -> dict[Partition, int]:
    """Our epoch, in each partition whose fetched records are of another, or lie where the log was once cut."""
    return {
        each: epoch
        for each, new in fetched.epochs.items()
        if NO_EPOCH not in (new, epoch := progress.epoch_of(each))
        and fetched.offsets[each] != progress.offsets[each]
        and (new != epoch or progress.reached_in(each, epoch) > progress.offsets[each])
    }


def divergences(
    client: Client,
    progress: Progress,
    epochs: Mapping[Partition, int],
    bounds: Callable[[], Mapping[Partition, Bounds]],
) -> dict[Partition, int]:
    """Where to go on, in each of those partitions whose fetched records must not count."""
    offsets = progress.offsets
    begins = epoch_ends(client, {each: epoch - 1 for each, epoch in epochs.items()})
    found, known = {}, bounds()
    for each, epoch in epochs.items():
        own = progress.reached.get(each, {})
        was_cut = own.get(epoch, 0) > offsets[each]
        # Retention moves the beginning of an epoch up to that of the log.
        is_gone = not was_cut and each in known and known[each].start < begins.get(each, -1) >= offsets[each]
        if was_cut or is_gone:
            ends = {old: epoch_ends(client, {each: old}).get(each) for old in own if old < epoch + was_cut}
            shared = max((min(own[old], end) for old, end in ends.items() if end is not None), default=offsets[each])
            if is_gone or shared > offsets[each]:
                found[each] = shared
    return found


def epoch_ends(client: Client, epochs: Mapping[Partition, int]) -> dict[Partition, int]:
    """Where the first epoch after each of these begins, if the leader knows. librdkafka asks only for a consumer."""
    epochs = {each: epoch for each, epoch in epochs.items() if epoch >= 0}
    if not epochs:
        return {}
    answers: dict[Partition, int | None] = {}
    with closing(client.consumer(dict.fromkeys(epochs, _PAST_ANY_END), epochs)) as consumer:
        deadline = time.monotonic() + client.patience
        while answers.keys() != epochs.keys():
            if time.monotonic() > deadline:
                raise request_failure(client.servers, "no answer about a new leader's log")
            answers = consumer.fetch().out_of_range | answers
    return {each: end for each, end in answers.items() if end is not None}
