"""The count of rejected and skipped records and of unreadable values, and their rate-limited log."""

import logging
import math
from collections import Counter
from collections.abc import Iterable

from monitor.events.batch import REST_OF_BATCH, SKIPPED, UNREADABLE, Rejection

log = logging.getLogger(__name__)

_SECONDS_BETWEEN_LINES = 10


class Rejections:
    def __init__(self, logs: bool) -> None:
        self._logs = logs
        self.counts: Counter[str] = Counter()
        self.examples: dict[str, str] = {}
        """For each reason, the position and fault of a recent one."""
        self.ambiguity: str | None = None
        """The position and fault of the first record that a setting must say how to read."""
        self._logged: dict[str, float] = {}

    def take_examples(self) -> dict[str, str]:
        """The next rejection for each reason then becomes its example."""
        examples, self.examples, self._logged = self.examples, {}, {}
        return examples

    def add(self, rejections: Iterable[Rejection], now: float) -> None:
        for rejection in rejections:
            reason = rejection.reason
            self.counts[reason] += rejection.count
            if rejection.is_ambiguity and not self.ambiguity:
                self.ambiguity = f"{rejection.position}: {rejection.detail}"
            if reason != REST_OF_BATCH and abs(now - self._logged.get(reason, -math.inf)) >= _SECONDS_BETWEEN_LINES:
                self._logged[reason] = now
                self.examples[reason] = f"{rejection.position}: {rejection.detail}"
                if self._logs and reason != SKIPPED:
                    verb = "Could not read" if reason in UNREADABLE else "Rejected"
                    log.warning("%s %s (%s: %d so far)", verb, self.examples[reason], reason, self.counts[reason])
