"""When to checkpoint, and what to do when that fails."""

import logging
import sqlite3
import time

from monitor.engine import Engine
from monitor.sources.kafka.reader import TopicReader
from monitor.state.checkpoint import Checkpoints
from monitor.status import SourceStatus

log = logging.getLogger(__name__)

_UNWRITTEN_JOINS = 150_000


class Saver:
    def __init__(self, checkpoints: Checkpoints, engine: Engine, reader: TopicReader) -> None:
        self._checkpoints, self._engine, self._reader = checkpoints, engine, reader
        self._tried = -float("inf")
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
        pressed = not self.problem and (self._more_is_due or self._unwritten >= _UNWRITTEN_JOINS)
        return pressed or time.monotonic() - self._tried >= self._engine.ledger.settings.checkpoint_interval

    @property
    def must_pause(self) -> bool:
        """Pending joins that cannot be written would fill the memory. Kafka keeps the records meanwhile."""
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
        self._more_is_due = join.sweep(min(watermark, now), now)

    def save(self, now: float) -> None:
        """Call only when every record that the reader has returned is folded."""
        try:
            self._checkpoints.save(self._reader.cursor(), self._engine.join)
        except sqlite3.OperationalError as error:
            if not self.problem:
                log.error("Checkpoints cannot be written: %s. The last one stands, and counting goes on.", error)
            self.problem = str(error)
        else:
            if self.problem:
                log.info("Checkpoints are being written again.")
            self.last, self.problem = now, None
            self._reader.commit()
        self._tried = time.monotonic()
