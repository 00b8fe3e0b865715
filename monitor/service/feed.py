"""Polls a source, and holds its records for as long as the Schema Registry is away."""

import logging
import time
from collections import deque
from collections.abc import Callable
from dataclasses import replace

from monitor.events.decoder import Decoder
from monitor.events.faults import RegistryUnavailable
from monitor.events.records import Records, Rows
from monitor.outputs.pulse import Pulse
from monitor.sources.source import Source
from monitor.status import SourceStatus

log = logging.getLogger(__name__)

POLL_SECONDS = 0.1


class Feed:
    def __init__(
        self, source: Source, take: Callable[[Records | Rows, float], None], decoder: Decoder, pulse: Pulse
    ) -> None:
        self._source, self._take, self._decoder, self._pulse = source, take, decoder, pulse
        self._advised: set[str] = set()
        self._held: deque[Records | Rows] = deque()
        self._problem: str | None = None

    @property
    def is_holding(self) -> bool:
        """While it is, the source's position is ahead of what was taken, and must not be saved."""
        return bool(self._held)

    def step(self) -> bool:
        """Whether anything was taken."""
        self._pulse.waits()
        if self._held:
            time.sleep(2 * POLL_SECONDS)
        else:
            self._held.extend(self._source.poll(POLL_SECONDS))
        self._pulse.works()
        took = False
        try:
            while self._held:
                self._take(self._held[0], time.time())
                self._held.popleft()
                took, self._problem = True, None
        except RegistryUnavailable as error:
            if not self._problem:
                log.warning("Waiting for the Schema Registry: %s", error)
            self._problem = str(error)
        for advice in self._decoder.advice:
            if advice not in self._advised:
                self._advised.add(advice)
                log.warning("%s", advice)
        return took

    def status(self) -> SourceStatus:
        status = self._source.status()
        return replace(status, connected=False, problem=self._problem, behind_since=0.0) if self._held else status
