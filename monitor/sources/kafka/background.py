"""Both client libraries have calls that block for as long as a broker is silent. Daemon threads make them."""

import logging
import math
import time
from collections.abc import Callable
from concurrent.futures import Future
from threading import Thread
from typing import TypeVar

T = TypeVar("T")

RETRY_SECONDS = 1.0
_REPEAT_SECONDS = 60.0

log = logging.getLogger(__package__)


def in_background(work: Callable[[], T]) -> Future[T]:
    """Unlike an executor's, this thread never holds up the end of the process."""
    outcome: Future[T] = Future()

    def run() -> None:
        try:
            outcome.set_result(work())
        except Exception as error:
            outcome.set_exception(error)

    Thread(target=run, name="kafka", daemon=True).start()
    return outcome


class Notices:
    """Logs each subject at most once a minute."""

    def __init__(self) -> None:
        self._logged_at: dict[object, float] = {}
        self._owes_all_clear = False

    def warn(self, subject: object, message: str) -> bool:
        now = time.monotonic()
        is_due = now - self._logged_at.get(subject, -math.inf) >= _REPEAT_SECONDS
        if is_due:
            self._logged_at[subject] = now
            log.warning("%s", message)
        return is_due

    def state(self, problem: str | None) -> None:
        """Log a problem while it lasts, and its end."""
        if problem:
            # The library's own words, in brackets, differ from one attempt to the next.
            self._owes_all_clear |= self.warn(problem.partition(" (")[0], f"{problem}; retrying")
        elif self._owes_all_clear:
            self._owes_all_clear = False
            log.info("connected to Kafka")
