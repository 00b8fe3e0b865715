"""Ask a cluster questions while its brokers come and go."""

import time
from collections.abc import Callable
from concurrent.futures import Future, as_completed
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

from monitor.sources.kafka.background import in_background
from monitor.sources.kafka.client import Admin, Client
from monitor.sources.kafka.failures import Failure, Refusal

T = TypeVar("T")

_ATTEMPTS = 5


class Inquirer:
    """A question that fails or lingers is put again on a new connection, and the first answer stands.

    The old one may be waiting for a broker that has just handed on its partitions, or is frozen.
    """

    def __init__(self, client: Client) -> None:
        self._client = client
        self._admin: Admin | None = None
        self._usual_seconds = 0.0
        """The longest that a first attempt has lately taken. A slow link must not cost a connection each time."""

    def ask(self, question: Callable[[Admin], T]) -> T:
        """The question may be put several times at once. It fails if there is no answer within the patience."""
        admin, self._admin = self._admin, None
        attempts: list[Future[tuple[Admin, T]]] = []
        began, patience, decisive = time.monotonic(), self._client.patience, None
        pause = max(patience / _ATTEMPTS, min(2 * self._usual_seconds, patience / 2))
        try:
            while not decisive and time.monotonic() - began < patience:
                attempts.append(in_background(partial(self._attempt, question, None if attempts else admin)))
                decisive = _first_decisive(attempts, pause)
            if decisive is attempts[0]:
                self._usual_seconds = max(time.monotonic() - began, 0.95 * self._usual_seconds)
            # The first attempt has had all its time, and so knows best why it failed.
            attempts.remove(chosen := decisive or attempts[0])
            self._admin, answer = chosen.result()
            return answer
        finally:
            for other in attempts:
                other.add_done_callback(_discard)

    def close(self) -> None:
        if self._admin:
            self._admin.close()

    def _attempt(self, question: Callable[[Admin], T], admin: Admin | None) -> tuple[Admin, T]:
        admin = admin or self._client.admin()
        try:
            return admin, question(admin)
        except BaseException:
            in_background(admin.close)
            raise


def _first_decisive(attempts: list[Future[T]], seconds: float) -> Future[T] | None:
    """One that has an answer, or an error that another attempt would not mend. Waits the whole time for it."""
    deadline = time.monotonic() + seconds
    with suppress(TimeoutError):
        for attempt in as_completed(attempts, seconds):
            if isinstance(error := attempt.exception(), Refusal) or not isinstance(error, Failure):
                return attempt
    time.sleep(max(0, deadline - time.monotonic()))
    return None


def _discard(attempt: Future[tuple[Admin, Any]]) -> None:
    if not attempt.exception():
        in_background(attempt.result()[0].close)
