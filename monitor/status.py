"""How a source is doing, as health checks and gauges report it."""

from collections.abc import Mapping
from dataclasses import dataclass, field

Partition = tuple[str, int]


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
