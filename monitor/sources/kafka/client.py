"""What the monitor asks of a Kafka client library. Any call may wait, up to a deadline, and may raise `Failure`."""

import time
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from monitor.events.records import Records
from monitor.sources.kafka.deadlines import with_deadline
from monitor.sources.kafka.login import Login
from monitor.sources.kafka.properties import check_security
from monitor.status import Partition

BATCH_RECORDS = 10_000
BATCH_BYTES = 6 << 20
GATHER_SECONDS = 0.1
METADATA_AGE_MS = 3000
"""How soon groups and senders notice new partitions."""
NO_EPOCH = -1

_CLOCK_SKEW_SECONDS = 3600


class Topic(NamedTuple):
    id: str
    """A UUID, spelled the same by both clients. Empty if the broker is too old to have one."""
    partitions: Sequence[Partition]
    leaderless: Collection[Partition]

    @property
    def available(self) -> list[Partition]:
        return [partition for partition in self.partitions if partition not in self.leaderless]


class Bounds(NamedTuple):
    start: int
    end: int
    """Where the oldest open transaction starts, if there is one."""


class Committed(NamedTuple):
    offset: int
    topic_id: str
    """Kept in the offset's metadata. Empty if another tool set the offset."""
    epoch: int = NO_EPOCH


@dataclass
class Fetched:
    records: list[Records] = field(default_factory=list)
    offsets: dict[Partition, int] = field(default_factory=dict)
    """The next offset of partitions that answered, past any transaction markers."""
    epochs: dict[Partition, int] = field(default_factory=dict)
    """The leader epoch of whatever lies just before each offset that has moved, where that is known."""
    counts: Counter[Partition] = field(default_factory=Counter)
    newest: dict[Partition, float] = field(default_factory=dict)
    out_of_range: dict[Partition, int | None] = field(default_factory=dict)
    """Each with the offset at which its log was cut, if the broker said so."""
    suspect: set[Partition] = field(default_factory=set)
    """The next batch of at least one of these could not be read."""
    has_arrivals: bool = True
    """False if all of it had reached the consumer by the end of the call before."""

    @property
    def is_last(self) -> bool:
        """Whether the consumer must be replaced."""
        return bool(self.out_of_range or self.suspect)

    def note(self, partition: Partition, next_offset: int, epoch: int, times: NDArray[np.float64]) -> None:
        """Account for a run of records from one partition."""
        self.offsets[partition], self.epochs[partition] = next_offset, epoch
        self.counts[partition] += len(times)
        plausible = times < time.time() + _CLOCK_SKEW_SECONDS
        self.newest[partition] = float(times.max(where=plausible, initial=self.newest.get(partition, 0.0)))


@dataclass(frozen=True, eq=False)
class Assignment:
    partitions: Sequence[Partition]
    generation: object
    """The group metadata at the time of assignment. The broker refuses it once the group has moved on."""


class Admin(Protocol):
    def describe(self, topics: Sequence[str]) -> dict[str, Topic]:
        """Those that exist, as the broker says now. Never creates one."""

    def bounds(self, partitions: Collection[Partition]) -> dict[Partition, Bounds]: ...

    def written(self, partitions: Collection[Partition]) -> dict[Partition, int]:
        """Where each ends, with any open transactions."""

    def committed(self, group: str, partitions: Collection[Partition]) -> dict[Partition, int]: ...

    def commit(self, group: str, offsets: Mapping[Partition, int]) -> None: ...

    def newest_version(self, request_key: int) -> int:
        """The newest version of a request that the broker takes, or -1."""

    def close(self) -> None: ...


class Consumer(Protocol):
    def fetch(self, limit: int = BATCH_RECORDS, room: int = BATCH_BYTES) -> Fetched:
        """Gather committed records for GATHER_SECONDS, or until they reach `limit` or, unpacked, `room` bytes."""

    def close(self) -> None: ...


class Membership(Protocol):
    """A seat in a consumer group. It is told its partitions, and fetches nothing."""

    def poll(self, timeout: float) -> Assignment | None:
        """The same object until the next rebalance; None during one."""

    def committed(self, partitions: Sequence[Partition]) -> dict[Partition, Committed]:
        """Waits for any transaction that holds offsets of these partitions."""

    def close(self) -> None: ...


class Sender(Protocol):
    """After a failure, a sender is fit only to be closed."""

    def partition_count(self, topic: str) -> int:
        """Creates the topic if need be, where the broker allows it."""

    def send(self, partition: Partition, values: Sequence[bytes], keys: Sequence[bytes | None] = ()) -> None:
        """Queue values. Fails if an earlier one is known to be lost."""

    def flush(self) -> None: ...

    def begin(self, offsets: Mapping[Partition, Committed], assignment: Assignment) -> None:
        """Open a transaction that holds a group's offsets."""

    def commit(self) -> None: ...

    def close(self) -> None:
        """Drop whatever has not been sent."""


class Client(ABC):
    def __init__(self, servers: str, group: str, first_topic: str, properties: Mapping[str, str]) -> None:
        self.servers = servers
        self.group = group
        self.first_topic = first_topic
        self.properties = properties
        self._check_options()
        check_security(properties)
        self.login = Login(servers, properties)
        self.patience = int(properties.get("request.timeout.ms", 5000)) / 1000
        """Seconds to wait for a connection, or for the answer to a small request."""
        self.delivery_seconds = int(properties["delivery.timeout.ms"]) / 1000
        self.transaction_seconds = int(properties["transaction.timeout.ms"]) / 1000
        usual = int(properties["session.timeout.ms"]) + 2 * int(properties["transaction.timeout.ms"])
        self.rejoin_ms = int(properties.get("max.poll.interval.ms", usual))
        """How long a group waits for a member that is alive, but stuck."""

    def admin(self) -> Admin:
        """Connect, or say exactly why that failed."""
        return with_deadline(self._admin, self.patience + 1, self.servers)

    def consumer(self, offsets: Mapping[Partition, int], epochs: Mapping[Partition, int] = {}) -> Consumer:
        """Where an epoch is given, the broker first confirms that the log still holds what came before the offset."""
        # A fetch also unpacks, and one batch may hold gigabytes.
        return with_deadline(lambda: self._consumer(offsets, epochs), 8 * self.patience, self.servers)

    def membership(self, group: str, topics: Sequence[str]) -> Membership:
        seconds = self.transaction_seconds + self.patience + 1
        return with_deadline(lambda: self._membership(group, topics), seconds, self.servers)

    def sender(self, transactional_id: str | None = None) -> Sender:
        """A transactional sender first fences any earlier one with its id, and settles that one's transaction."""
        seconds = max(self.delivery_seconds, self.transaction_seconds, 2 * self.patience) + 2
        return with_deadline(lambda: self._sender(transactional_id), seconds, self.servers)

    @abstractmethod
    def _check_options(self) -> None:
        """Raises if the library does not take one of the properties."""

    @abstractmethod
    def _admin(self) -> Admin: ...

    @abstractmethod
    def _consumer(self, offsets: Mapping[Partition, int], epochs: Mapping[Partition, int]) -> Consumer: ...

    @abstractmethod
    def _membership(self, group: str, topics: Sequence[str]) -> Membership: ...

    @abstractmethod
    def _sender(self, transactional_id: str | None) -> Sender: ...


def epoch_seconds(milliseconds: NDArray[np.int64]) -> NDArray[np.float64]:
    return np.where(milliseconds < 0, np.nan, milliseconds / 1000)


def place(topic: object, partition: object, offset: object) -> str:
    return f"{topic}[{partition}] offset {offset}"
