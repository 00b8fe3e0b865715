"""Work that goes on beside a fault."""

import threading
from contextlib import contextmanager


@contextmanager
def repeating(work, seconds):
    """Calls `work` on another thread after each pause of so many seconds, for the length of the block."""
    stop = threading.Event()

    def repeat():
        while not stop.wait(seconds):
            work()

    thread = threading.Thread(target=repeat)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()
