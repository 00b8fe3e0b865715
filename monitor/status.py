"""How the monitor itself is doing, as health checks and gauges report it."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import msgspec

from monitor.codec import Stored, stored_as

Partition = tuple[str, int]

_BACKLOG = 20_000


@dataclass(frozen=True)
class SourceStatus:
    connected: bool = True
    problem: str | None = None
    """Why the source is not connected, in words for the user."""
    lag: Mapping[Partition, int] = field(default_factory=dict)
    """Committed offsets not yet read."""
    behind_since: float | None = None
    """Record time reached by the slowest partition that has a backlog: None if none has, 0 if it is not known yet."""
    missed: Mapping[Partition, int] = field(default_factory=dict)
    """Offsets that were deleted before they were read, since this process started."""
    unreadable: Mapping[Partition, int] = field(default_factory=dict)
    """Offsets skipped because they could not be fetched or decompressed, since this process started."""
    resets: Mapping[str, int] = field(default_factory=dict)
    """Times each topic was found recreated or truncated, since this process started."""
    lack: str | None = None
    """Why the incidents topic cannot be read, while the others can."""

    @property
    def has_backlog(self) -> bool:
        return sum(self.lag.values()) > _BACKLOG


@dataclass(frozen=True)
class ServiceStatus:
    started: float
    source: SourceStatus
    catching_up: bool
    last_checkpoint: float | None = None
    checkpoint_problem: str | None = None
    workers: int | None = None
    """How many workers were heard from lately; None unless their summaries are being merged."""


class JoinCounts(
    Stored,
    rename=stored_as(
        "pending early_labels matched defaulted corrected expired orphans repeated_predictions repeated_labels "
        "delay_counts delay_sum"
    ),
):
    pending: int = 0
    """Predictions that wait for their label, or for their cohort's release."""
    early_labels: int = 0
    """Labels that wait for a prediction."""
    matched: int = 0
    defaulted: int = 0
    corrected: int = 0
    expired: int = 0
    orphans: int = 0
    repeated_predictions: int = 0
    repeated_labels: int = 0
    delay_counts: list[int] = msgspec.field(default_factory=list)
    """Matches in each bucket of label delay."""
    delay_sum: float = 0.0
