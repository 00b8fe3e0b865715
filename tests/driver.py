"""The monitor's own path, driven in process under a clock that the test sets."""

import json

import msgspec

from monitor.config.settings import Settings
from monitor.engine import Engine
from monitor.events.records import Records
from monitor.outputs.prometheus import exposition
from monitor.outputs.report import report
from monitor.snapshot import snapshot_of
from monitor.tracking.ledger import Ledger
from tests.services.monitor import result_in, series_in

START = 1_800_000_000.0


def events(*rows):
    """From (actual, predicted) or (actual, predicted, score)."""
    return [dict(zip(("actual", "predicted", "score"), row, strict=False)) for row in rows]


def scored(positives, negatives):
    return events(*((1, None, score) for score in positives), *((0, None, score) for score in negatives))


class Driver:
    def __init__(self, live=True, **settings):
        self.now = START
        self.ledger = Ledger(msgspec.convert(settings, Settings), live=live, joins_labels=False, since=self.now)
        self.engine = Engine(self.ledger)
        self._origin = self.snapshot()

    def send(self, events, batch=None):
        """Events are dicts, or the bytes of a record."""
        batch = batch or len(events)
        for start in range(0, len(events), batch):
            self.engine.take(self.records(events[start : start + batch]), self.now)
            self.engine.fold(self.now)
        return self

    @staticmethod
    def records(events):
        values = [json.dumps(each).encode() if isinstance(each, dict) else each for each in events]
        return Records("test", values, "record {}".format)

    def wait(self, seconds):
        self.now += seconds
        return self

    def snapshot(self):
        return snapshot_of(self.ledger, self.now)

    def report(self):
        return json.loads(json.dumps(report(self.snapshot()), allow_nan=False))

    def result(self, window="all", **where):
        return result_in(self.report(), window, **where)

    def figures(self, window="all", class_="1", **where):
        return self.result(window, **where)["classes"][class_]

    def notices(self):
        return self.report()["models"][0]["notices"]

    def states(self):
        return [each["reason"] or each["state"] for each in self.report()["objectives"]]

    def exposition(self):
        return exposition(self.snapshot(), self._origin).decode()

    def series(self):
        return series_in(self.exposition())
