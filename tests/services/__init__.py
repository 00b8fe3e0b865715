"""Real services on loopback, and what tests need to start and await them."""

import shutil
import socket
import time

import pytest


def require(program, what_to_install):
    """The path of a program. Without it, the test skips and says what to install."""
    return shutil.which(program) or pytest.skip(f"{program} was not found: install {what_to_install}")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_until(predicate, timeout=30):
    """The first true value that `predicate` returns."""
    deadline = time.monotonic() + timeout
    while not (value := predicate()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"{predicate} still gave {value!r} after {timeout} s")
        time.sleep(0.05)
    return value
