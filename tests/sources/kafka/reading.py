"""What the tests of this package share."""

import time

CLIENTS = ("kafka-python", "librdkafka")


def numbered(stop, start=0, prefix="event"):
    return [f"{prefix}-{number}".encode() for number in range(start, stop)]


def read_until(source, condition, timeout=30):
    """Poll until `condition(values so far, status)` holds; return the values."""
    values = []
    deadline = time.monotonic() + timeout
    while not condition(values, source.status()):
        assert time.monotonic() < deadline, f"{len(values)} values, {source.status()}"
        values += [value for records in source.poll(0.02) for value in records.values]
    return values


def read(source, count, timeout=30):
    """At least `count` values, and whatever else comes before the source has caught up."""
    return read_until(source, lambda values, status: len(values) >= count and status.behind_since is None, timeout)


def await_problem(source, words, timeout=30):
    return read_until(source, lambda _, status: words in (status.problem or "") and not status.connected, timeout)
