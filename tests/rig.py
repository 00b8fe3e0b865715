"""The monitor with its state folder and its label join, driven in process under a clock that the test sets."""

from contextlib import ExitStack

import msgspec
import numpy as np

from monitor.config.settings import Settings
from monitor.events.records import Records
from monitor.status import ServiceStatus, SourceStatus
from monitor.wiring import stored_engine
from tests.driver import report_of
from tests.services.monitor import as_json, result_in

START = 1_800_000_000.0
MINUTE, HOUR, DAY = 60, 3600, 86400
JOINED = {"kafka": {"labels_topic": "labels"}}
CATCHING_UP = ServiceStatus(START, SourceStatus(connected=False, behind_since=0.0), catching_up=True)


def records(topic, values, times, keys=None, headers=None, position="record {}".format):
    """`times` is one record time for all, or one for each."""
    times = np.broadcast_to(np.array(times, dtype=float), len(values))
    return Records(topic, values, position, times, lambda row: keys and keys[row], lambda row: (headers or {})[row])


class Rig:
    def __init__(self, folder, now=START, **settings):
        self.folder, self.now, self.settings = folder, now, settings
        self.file = folder / "state.sqlite"
        self._open(settings)

    def _open(self, settings):
        stack = ExitStack()
        self.close = stack.close
        opened = stored_engine(msgspec.convert(settings, Settings), self.now, self.folder)
        self.engine, self.checkpoints = stack.enter_context(opened)
        self.ledger, self.join = self.engine.ledger, self.engine.join

    def restart(self, **changes):
        """From the last checkpoint, under the first settings with these changes."""
        self.close()
        self._open(self.settings | changes)
        return self

    def send(self, events, times=None, topic="predictions", **parts):
        times = self.now if times is None else times
        self.engine.take(records(topic, as_json(events), times, **parts), self.now)
        self.engine.fold(self.now)
        return self

    def label(self, labels, times=None):
        """From (id, label) pairs."""
        return self.send([{"id": key, "actual": label} for key, label in labels], times, "labels")

    def wait(self, seconds):
        self.now += seconds
        return self

    def save(self, cursor=b"{}"):
        self.checkpoints.capture(cursor, self.join)()
        return self

    def age(self, watermark=None):
        """Release and expire joins, given that every record up to `watermark`, or up to now, was read."""
        self.save()
        self.join.sweep(self.now if watermark is None else watermark)
        self.engine.fold(self.now)
        return self.save()

    def snapshot(self, service=None):
        behind = (service.catching_up, np.inf, service.source.behind_since) if service else ()
        self.engine.review(self.now, *behind)
        return self.engine.snapshot(self.now, service)

    def report(self, service=None):
        return report_of(self.snapshot(service))

    def result(self, window="all", **where):
        return result_in(self.report(), window, **where)

    def joins(self):
        """The join's counts that are not zero."""
        return {name: count for name, count in self.report()["join"].items() if count and "delay" not in name}
