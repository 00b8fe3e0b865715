"""Shares a review's time among the objectives on areas."""

import math
import time
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager

_SECONDS_BETWEEN_ROUNDS = 5


class AreaTurns:
    """Objectives on areas are costly. So they are reviewed in rounds, and a round may take several reviews."""

    def __init__(self) -> None:
        self._done: set[Hashable] = set()
        self._began, self._seconds = -math.inf, 0.0
        self._is_over = True

    def begin(self, now: float, seconds: float) -> None:
        """Starts a review that may spend so long on them. With no limit, it is a round of its own."""
        if math.isinf(seconds) or (self._is_over and abs(now - self._began) >= _SECONDS_BETWEEN_ROUNDS):
            self._done, self._began = set(), now
        self._seconds, self._is_over = seconds, True

    @contextmanager
    def taking(self, *objective: Hashable) -> Iterator[Callable[[int], bool]]:
        """Gives the test of whether a segment's turn has come."""
        began, done = time.monotonic(), len(self._done)

        def has_turn(segment: int) -> bool:
            if (objective, segment) in self._done:
                return False
            if self._seconds <= 0 or (len(self._done) > done and time.monotonic() - began >= self._seconds):
                self._is_over = False
                return False
            self._done.add((objective, segment))
            return True

        yield has_turn
        if len(self._done) > done:
            self._seconds -= time.monotonic() - began
