"""How far reading has got."""

import math
import time
from collections import Counter
from copy import copy
from dataclasses import dataclass, field
from typing import Self

import msgspec

from monitor.errors import MonitorError
from monitor.sources.kafka.client import NO_EPOCH
from monitor.status import Partition, SourceStatus

CONNECTING = "connecting to Kafka"

_FRESH_SECONDS = 4.0
_EPOCHS_KEPT = 4


class _SavedTopic(msgspec.Struct):
    id: str
    offsets: dict[int, int]
    epochs: dict[int, int] = {}
    reached: dict[int, dict[int, int]] = {}


@dataclass
class Progress:
    ids: dict[str, str] = field(default_factory=dict)
    offsets: dict[Partition, int] = field(default_factory=dict)
    """The next offset to read, in the topics that had those ids."""
    epochs: dict[Partition, int] = field(default_factory=dict)
    """The leader epoch under which the log reached each offset. By it the broker can tell if that part was cut."""
    reached: dict[Partition, dict[int, int]] = field(default_factory=dict)
    """For the last few epochs that reading has left, how far it had got in them and in all before."""
    counts: Counter[Partition] = field(default_factory=Counter)
    newest: dict[Partition, float] = field(default_factory=dict)
    ends: dict[Partition, int] = field(default_factory=dict)
    surveyed_at: float = -math.inf
    """When `ends` were asked for, on the monotonic clock."""
    problem: str | None = CONNECTING
    lack: str | None = None
    missed: Counter[Partition] = field(default_factory=Counter)
    unreadable: Counter[Partition] = field(default_factory=Counter)
    resets: Counter[str] = field(default_factory=Counter)

    @classmethod
    def from_cursor(cls, cursor: bytes) -> Self:
        try:
            topics = msgspec.json.decode(cursor, type=dict[str, _SavedTopic])
        except msgspec.DecodeError as error:
            raise MonitorError(f"the saved Kafka offsets are damaged: {error}") from None
        offsets = {(name, number): at for name, topic in topics.items() for number, at in topic.offsets.items()}
        epochs = {(name, number): at for name, topic in topics.items() for number, at in topic.epochs.items()}
        reached = {(name, number): at for name, topic in topics.items() for number, at in topic.reached.items()}
        return cls({name: topic.id for name, topic in topics.items()}, offsets, epochs, reached)

    def cursor(self) -> bytes:
        topics = {name: _SavedTopic(topic_id, {}) for name, topic_id in self.ids.items()}
        for (name, number), offset in sorted(self.offsets.items()):
            topics[name].offsets[number] = offset
            topics[name].epochs[number] = self.epoch_of((name, number))
        for (name, number), reached in self.reached.items():
            topics[name].reached[number] = reached
        return msgspec.json.encode(topics)

    def snapshot(self) -> Self:
        return type(self)(**{name: copy(value) for name, value in vars(self).items()})

    def epoch_of(self, partition: Partition) -> int:
        return self.epochs.get(partition, NO_EPOCH)

    def reached_in(self, partition: Partition, epoch: int) -> int:
        return self.reached.get(partition, {}).get(epoch, 0)

    def note_reached(self, partition: Partition, epoch: int, offset: int) -> None:
        known = self.reached.get(partition, {})  # Snapshots share it, so it is replaced.
        known = known | {epoch: max(offset, known.get(epoch, 0))}
        self.reached[partition] = dict(sorted(known.items())[-_EPOCHS_KEPT:])

    def forget(self, topic: str) -> None:
        for partition in [partition for partition in self.offsets if partition[0] == topic]:
            for known in (self.offsets, self.epochs, self.reached, self.newest, self.ends):
                known.pop(partition, None)

    def status(self) -> SourceStatus:
        lag = {partition: max(0, end - self.offsets[partition]) for partition, end in self.ends.items()}
        behind_since: float | None = 0.0
        if not self.problem and time.monotonic() - self.surveyed_at < _FRESH_SECONDS:
            behind_since = min((self.newest.get(each, 0.0) for each, count in lag.items() if count), default=None)
        return SourceStatus(
            connected=not self.problem,
            problem=self.problem,
            lack=self.lack,
            lag=lag,
            behind_since=behind_since,
            missed=dict(self.missed),
            unreadable=dict(self.unreadable),
            resets=dict(self.resets),
        )
