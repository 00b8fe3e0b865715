"""What the server knows of the loop: whether it is alive, and whether it needs the processor."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event

STALLED_AFTER = 30.0
LONGEST_WORK = 600.0

_LONGEST_DEFERENCE = 2.0


class Pulse:
    """The loop may wait for its source for half a minute, and work for much longer."""

    def __init__(self) -> None:
        self._is_calm = Event()
        self._is_calm.set()
        self.waits()

    def waits(self) -> None:
        self._last, self._allowed = time.monotonic(), STALLED_AFTER

    def works(self) -> None:
        self._last, self._allowed = time.monotonic(), LONGEST_WORK

    @contextmanager
    def running(self) -> Iterator[None]:
        try:
            yield
        finally:
            self._allowed = -math.inf

    @contextmanager
    def hurrying(self) -> Iterator[None]:
        """Threads share the interpreter, so a long request would make this step several times as slow."""
        self._is_calm.clear()
        try:
            yield
        finally:
            self._is_calm.set()

    def make_way(self) -> None:
        self._is_calm.wait(_LONGEST_DEFERENCE)

    @property
    def has_ended(self) -> bool:
        return self._allowed == -math.inf

    @property
    def is_alive(self) -> bool:
        return time.monotonic() - self._last <= self._allowed

    @property
    def is_fresh(self) -> bool:
        """Whether what was last posted can still be trusted."""
        return time.monotonic() - self._last <= min(self._allowed, STALLED_AFTER)
