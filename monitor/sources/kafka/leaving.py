"""How a process ends once it has used librdkafka."""

import atexit
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress


@contextmanager
def without_c_exit_handlers() -> Iterator[None]:
    """Wraps a whole program. Nothing waits for a silent broker, so the library's threads may outlive it.

    Its OpenSSL then frees what they use in an exit handler, which can crash a process that has done all its work.
    """
    status = 0

    def leave() -> None:
        if "confluent_kafka" in sys.modules:
            with suppress(OSError, ValueError):
                sys.stdout.flush()
                sys.stderr.flush()
            os._exit(status)

    atexit.register(leave)  # First, so that it runs last.
    try:
        yield
    except BaseException as end:
        code = (end.code or 0) if isinstance(end, SystemExit) else 1
        status = code if isinstance(code, int) else 1
        raise
