"""Fetches given partitions through librdkafka."""

import re
import time
from bisect import bisect_left
from collections.abc import Mapping
from concurrent.futures import wait
from itertools import accumulate, compress, pairwise
from operator import call, itemgetter
from typing import Any

import numpy as np
from confluent_kafka import KafkaError, Message, TopicPartition
from numpy.typing import NDArray

from monitor.events.payloads import MAX_RECORD_BYTES
from monitor.events.records import Records
from monitor.sources.kafka import client
from monitor.sources.kafka.background import in_background
from monitor.sources.kafka.client import Fetched
from monitor.sources.kafka.librdkafka.caution import TINY_FETCH_BYTES, Caution
from monitor.sources.kafka.librdkafka.connector import GONE, Connector
from monitor.sources.kafka.positions import positions_in
from monitor.stats.arrays import run_starts
from monitor.status import Partition

_DAMAGED = (KafkaError._BAD_MSG, KafkaError._BAD_COMPRESSION, KafkaError._NOT_IMPLEMENTED, KafkaError.INVALID_MSG)
_OUT_OF_RANGE = (KafkaError._AUTO_OFFSET_RESET, KafkaError._LOG_TRUNCATION, KafkaError.OFFSET_OUT_OF_RANGE)
_CUT = re.compile(r"broker end offset is (\d+)")
"""The library says where a log was truncated only in words."""
_CAUTIOUS_RECORDS = 100
_CLOSE_SECONDS = 1.0


class Consumer:
    def __init__(self, owner: Connector, offsets: Mapping[Partition, int], epochs: Mapping[Partition, int]) -> None:
        self._owner = owner
        self._topics = sorted({topic for topic, _ in offsets})
        self._offsets, self._epochs = dict(offsets), dict(epochs)
        self._caution = Caution()
        self._record_bytes = MAX_RECORD_BYTES
        self._open()

    def fetch(self, limit: int = client.BATCH_RECORDS, room: int = client.BATCH_BYTES) -> Fetched:
        fetched = Fetched()
        messages = self._gather(limit, room)
        ends: dict[Partition, int] = {}
        times = _times(messages)
        if np.isnan(times).any():  # An event has no time, so this saves asking each message for its error.
            messages = self._without_events(messages, fetched, ends)
            times = _times(messages)
        for topic in self._topics:
            own, own_times = messages, times
            if len(self._topics) > 1:
                is_own = [each.topic() == topic for each in messages]
                own, own_times = list(compress(messages, is_own)), times[is_own]
            if own:
                fetched.records.append(_records(topic, own, own_times, fetched))
        for partition, end in ends.items():
            self._reach(partition, end, fetched)
        self._offsets |= fetched.offsets
        self._epochs |= fetched.epochs
        if self._is_cautious != self._caution.is_needed and not fetched.is_last:
            self.close()
            self._open()
        return fetched

    def close(self) -> None:
        """The library can hang while it closes a young consumer. This one has joined no group, so nothing is lost."""
        wait([in_background(self._consumer.close)], _CLOSE_SECONDS)

    def _open(self) -> None:
        self._surplus: list[Any] = []
        self._is_cautious = self._caution.is_needed
        # The library insists on a group, but with partitions assigned by hand it never joins.
        config = {"group.id": self._owner.group, "auto.offset.reset": "error", "enable.partition.eof": True}
        if self._is_cautious:
            config["fetch.max.bytes"] = TINY_FETCH_BYTES
        self._consumer = self._owner.create_consumer(config)
        self._consumer.assign(
            [
                TopicPartition(*each, at, leader_epoch=self._epochs.get(each, client.NO_EPOCH))
                for each, at in self._offsets.items()
            ]
        )

    def _reach(self, partition: Partition, end: int, fetched: Fetched) -> None:
        """Markers and aborted records may lie before a partition's end, and only the library has seen their epoch."""
        if end > fetched.offsets.setdefault(partition, self._offsets[partition]):
            [position] = self._consumer.position([TopicPartition(*partition)])
            if position.offset <= end:  # Otherwise more has come, and that will move the offset.
                fetched.offsets[partition] = end
                fetched.epochs[partition] = epoch_of(position.leader_epoch if position.offset == end else None)

    def _gather(self, limit: int, room: int) -> list[Any]:
        """The library takes only a count. So ask for as many as would fit if they are like the last, and cut."""
        messages: list[Any] = []
        deadline = time.monotonic() + client.GATHER_SECONDS
        while len(messages) < limit and room > 0 and (seconds := deadline - time.monotonic()) > 0:
            wanted = min(limit - len(messages), room // self._record_bytes + 1)
            if self._is_cautious:
                wanted = min(wanted, _CAUTIOUS_RECORDS)
            with self._owner.translated():
                taken, self._surplus = self._surplus or self._consumer.consume(wanted, seconds), []
            if (size := sum(map(len, taken))) > room + MAX_RECORD_BYTES:
                count = bisect_left(list(accumulate(map(len, taken))), room) + 1
                taken, self._surplus = taken[:count], taken[count:]
                size = sum(map(len, taken))
            messages += taken
            room -= size
            if taken:
                self._record_bytes = size // len(taken) + 1
                self._caution.note(len(taken), size, map(Message.value, taken))
            if self._is_cautious != self._caution.is_needed:
                break
        return messages

    def _without_events(self, messages: list[Any], fetched: Fetched, ends: dict[Partition, int]) -> list[Any]:
        records = []
        for message in messages:
            error = message.error()
            if error is None:
                records.append(message)
                continue
            partition = message.topic(), message.partition()
            if error.code() == KafkaError._PARTITION_EOF:
                ends[partition] = message.offset()
            elif error.code() in _OUT_OF_RANGE:
                cut = _CUT.search(error.str())
                fetched.out_of_range[partition] = int(cut[1]) if cut else None
            elif error.code() in _DAMAGED:
                fetched.suspect.add(partition)
                break  # The library carries on past a damaged batch, without saying how much it left out.
            elif error.code() not in (*GONE, KafkaError.GROUP_AUTHORIZATION_FAILED):
                raise self._owner.failure(error, message.topic())
        return records


def epoch_of(given: int | None) -> int:
    return client.NO_EPOCH if given is None else given


def _times(messages: list[Any]) -> NDArray[np.float64]:
    stamps = map(itemgetter(1), map(Message.timestamp, messages))
    return client.epoch_seconds(np.fromiter(stamps, np.int64, len(messages)))


def _records(topic: str, messages: list[Any], times: NDArray[np.float64], fetched: Fetched) -> Records:
    numbers = np.fromiter(map(Message.partition, messages), np.int64, len(messages))
    edges, offsets = np.append(run_starts(numbers), len(messages)), np.empty(len(messages), np.int64)
    for start, stop in pairwise(edges.tolist()):
        last = messages[stop - 1]
        fetched.note((topic, last.partition()), last.offset() + 1, epoch_of(last.leader_epoch()), times[start:stop])
        offsets[start:stop] = np.arange(start - stop, 0) + last.offset() + 1
        if messages[start].offset() != offsets[start]:  # Only a run with gaps needs each message to be asked.
            offsets[start:stop] = np.fromiter(map(Message.offset, messages[start:stop]), np.int64)
    return Records(
        topic,
        list(map(Message.value, messages)),
        position=positions_in(topic, numbers[edges[:-1]].tolist(), np.diff(edges), offsets),
        times=times,
        key=lambda index: messages[index].key(),
        headers=lambda index: _headers(messages[index]),
    )


def _headers(message: Any) -> dict[str, bytes | None]:
    try:
        return dict(call(message.headers) or ())
    except (UnicodeDecodeError, SystemError):
        # A name is not UTF-8. The library sets an error, yet returns and keeps a list that crashes whoever reads it.
        # A direct call would not notice that error once Python has optimised it.
        message.set_headers([])
        return {}
