"""When to review, and whether a backlog hides the present."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from monitor.status import SourceStatus

_BUSY_SECONDS, _IDLE_SECONDS = 0.4, 1.0
_LONGEST_SECONDS, _LONGEST_UNDER_BACKLOG = 1.25, 1.6
_REST_PER_SECOND_OF_WORK, _REST_UNDER_BACKLOG = 4, 10
_WORK_ENDS_AFTER, _LEAST_RENDERING = 0.95, 0.2
_LEAST_READING_PER_SECOND_OF_WORK = 0.3
_BEHIND_SECONDS = 60
_BEHIND_PATIENCE = 5


class Pace:
    """Reviews come less often as they and their gauges grow costly, but stay under two seconds apart."""

    def __init__(self) -> None:
        self._began = self._ended = time.monotonic()
        self._cost = 0.0

    def is_due(self, status: SourceStatus | None) -> bool:
        """`status` is the source's, if it has given records since the last review."""
        backlog = status is not None and status.has_backlog
        least = _BUSY_SECONDS if status and not backlog else _IDLE_SECONDS
        rest = max(least, self._cost * (_REST_UNDER_BACKLOG if backlog else _REST_PER_SECOND_OF_WORK))
        longest = _LONGEST_UNDER_BACKLOG if backlog else _LONGEST_SECONDS
        latest = max(
            self._began + longest, self._ended + (self._ended - self._began) * _LEAST_READING_PER_SECOND_OF_WORK
        )
        return time.monotonic() >= min(self._ended + rest, latest)

    @property
    def is_tight(self) -> bool:
        """Whether other long work between two reviews would delay the second."""
        return self._cost * _REST_PER_SECOND_OF_WORK > _LONGEST_SECONDS

    def begin(self) -> None:
        self._began = time.monotonic()

    @property
    def seconds_to_render(self) -> float:
        """Gauges get what the fold and the review have left, so that reading is never starved."""
        return max(self._began + _WORK_ENDS_AFTER - time.monotonic(), _LEAST_RENDERING)

    @contextmanager
    def working(self) -> Iterator[None]:
        """For the part whose cost does not follow the number of events."""
        began = time.thread_time()
        yield
        self._ended, self._cost = time.monotonic(), time.thread_time() - began


class Backlog:
    """Whether unread records still hide the present. They do at first, and a blip does not bring that back."""

    def __init__(self, hidden_until: float = 0.0) -> None:
        """Unread records from before `hidden_until` hide it, however new they are."""
        self._last_current, self._hidden_until = -float("inf"), hidden_until

    def hides_present(self, status: SourceStatus, now: float) -> bool:
        if status.behind_since is None or status.behind_since > max(now - _BEHIND_SECONDS, self._hidden_until):
            self._last_current = time.monotonic()
        return time.monotonic() - self._last_current > _BEHIND_PATIENCE
