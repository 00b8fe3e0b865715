"""Either library may never return from a call, whatever its timeout. So none is made on the caller's thread."""

import traceback
from collections.abc import Callable
from concurrent.futures import Future, wait
from functools import partial
from queue import SimpleQueue
from typing import Any, TypeVar, cast

from monitor.sources.kafka.background import in_background
from monitor.sources.kafka.failures import connection_failure

T = TypeVar("T")

_CLOSE_SECONDS = 1.0


def with_deadline(connect: Callable[[], T], seconds: float, servers: str) -> T:
    """What `connect` returns. A call on it fails after `seconds`. Connecting, with any login, gets twice as long."""
    return cast(T, _Proxy(connect, seconds, servers))


class _Proxy:
    def __init__(self, connect: Callable[[], Any], seconds: float, servers: str) -> None:
        self._seconds, self._servers = seconds, servers
        self._target: Any = None
        self._calls: SimpleQueue[tuple[Callable[[], Any], Future[Any]] | None] = SimpleQueue()
        self._is_busy = False
        self._serving = in_background(self._serve)
        try:
            self._call(lambda: setattr(self, "_target", connect()), 2 * seconds)
        except BaseException:
            self._calls.put(None)
            raise

    def __getattr__(self, name: str) -> Callable[..., Any]:
        def call(*arguments: object, **options: object) -> Any:
            return self._call(lambda: getattr(self._target, name)(*arguments, **options), self._seconds)

        return call

    def close(self) -> None:
        self._calls.put(None)
        if self._is_busy:  # A member that waited for its last call would keep its partitions meanwhile.
            in_background(self._close)
        wait([self._serving], _CLOSE_SECONDS)

    def _call(self, work: Callable[[], Any], seconds: float) -> Any:
        outcome: Future[Any] = Future()
        self._calls.put((work, outcome))
        if not wait([outcome], seconds).done:
            outcome.cancel()
            raise connection_failure(self._servers, "no answer")
        return outcome.result()

    def _serve(self) -> None:
        for work, outcome in iter(self._calls.get, None):
            if outcome.set_running_or_notify_cancel():
                self._is_busy = True
                try:
                    finish = partial(outcome.set_result, work())
                except Exception as error:
                    # Its frames may hold the last reference to a client, and freeing one can block too.
                    traceback.clear_frames(error.__traceback__)
                    finish = partial(outcome.set_exception, error)
                self._is_busy = False
                finish()
        self._close()

    def _close(self) -> None:
        target, self._target = self._target, None
        if target:
            target.close()
