"""When to checkpoint, and what to do when that fails."""

import logging
import sqlite3
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait

from monitor.engine import Engine
from monitor.sources.kafka.reader import TopicReader
from monitor.state.checkpoint import Checkpoints
from monitor.status import SourceStatus

log = logging.getLogger(__name__)

_UNWRITTEN_JOINS = 150_000
_REST_PER_SECOND_OF_WORK, _COSTLY, _MOST_COST = 20, 0.25, 1.5


class Saver:
    """Writes on a thread of its own, so that no review waits for the disk."""

    def __init__(self, checkpoints: Checkpoints, engine: Engine, reader: TopicReader) -> None:
        self._checkpoints, self._engine, self._reader = checkpoints, engine, reader
        self._tried = -float("inf")
        self._cost = 0.0
        self._writer = ThreadPoolExecutor(1, "checkpoint")
        self._writing: tuple[Future[float], float, bytes] | None = None
        self._more_is_due = False
        self._aged = time.monotonic()
        self._newest_when_aged = engine.join.state.newest if engine.join else 0.0
        self.last: float | None = None
        self.problem: str | None = None

    @property
    def _unwritten(self) -> int:
        return self._engine.join.pending.unwritten if self._engine.join else 0

    @property
    def is_due(self) -> bool:
        if self._writing:
            return False
        pressed = not self.problem and (self._more_is_due or self._unwritten >= _UNWRITTEN_JOINS)
        rest = self._cost * _REST_PER_SECOND_OF_WORK if self._cost > _COSTLY else 0
        interval = max(self._engine.ledger.settings.checkpoint_interval, rest)
        return pressed or time.monotonic() - self._tried >= interval

    @property
    def must_pause(self) -> bool:
        """The join rests while it is written, and before it would fill the memory. Kafka keeps the records."""
        if self._writing:
            return self._engine.join is not None
        return bool(self.problem) and self._unwritten >= 2 * _UNWRITTEN_JOINS

    def age_joins(self, status: SourceStatus, now: float) -> None:
        if (join := self._engine.join) is None:
            return
        state, clock = join.state, time.monotonic()
        # While nothing is left to read, record time runs on with the clock.
        if status.behind_since is None and state.newest == self._newest_when_aged:
            state.quiet += clock - self._aged
        self._aged, self._newest_when_aged = clock, state.newest
        watermark = state.newest + state.quiet if status.behind_since is None else status.behind_since
        self._more_is_due = join.sweep(min(watermark, now))

    def begin(self, now: float) -> None:
        """Call only when all that the reader has returned is folded, and no checkpoint is being written."""
        cursor = self._reader.cursor()
        write = self._checkpoints.capture(cursor, self._engine.join)
        self._writing = self._writer.submit(_timed, write), now, cursor

    def finish(self, timeout: float | None = None) -> bool:
        """Waits for the checkpoint that is being written. False if there is none."""
        if self._writing is None:
            return False
        writing, began, cursor = self._writing
        if not wait([writing], timeout).done:
            return True
        self._writing, self._tried = None, time.monotonic()
        try:
            self._cost = min(writing.result(), _MOST_COST)
        except sqlite3.OperationalError as error:
            if not self.problem:
                log.error("Checkpoints cannot be written: %s. The last one stands, and counting goes on.", error)
            self.problem = str(error)
        else:
            if self.problem:
                log.info("Checkpoints are being written again.")
            self.last, self.problem = began, None
            self._reader.commit(cursor)
        return True

    def close(self) -> None:
        self._writer.shutdown()


def _timed(work: Callable[[], None]) -> float:
    began = time.thread_time()
    work()
    return time.thread_time() - began
