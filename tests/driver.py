"""The monitor's own path, driven in process under a clock that the test sets."""

import json

import msgspec

from monitor.config.settings import Settings
from monitor.events.records import Records
from monitor.outputs.prometheus import Exposition
from monitor.outputs.report import overview, result_json
from monitor.wiring import engine_for
from tests.services.monitor import result_in, series_in

START = 1_800_000_000.0


def events(*rows):
    """From (actual, predicted) or (actual, predicted, score)."""
    return [dict(zip(("actual", "predicted", "score"), row, strict=False)) for row in rows]


def scored(positives, negatives):
    return events(*((1, None, score) for score in positives), *((0, None, score) for score in negatives))


def report_of(snapshot):
    """msgspec would write a NaN as null, and hide it."""
    results = [result_json(each) for model in snapshot.models for each in model.results()]
    return json.loads(json.dumps(overview(snapshot) | {"results": results}, allow_nan=False))


class Driver:
    def __init__(self, live=True, joins_labels=False, **settings):
        self.now = START
        settings = msgspec.convert(settings, Settings)
        has_ranges = bool(settings.kafka.incidents_topic)
        self.engine = engine_for(settings, self.now, live=live, joins_labels=joins_labels, has_ranges=has_ranges)
        self.ledger, self._exposition = self.engine.ledger, Exposition(self.engine.snapshot(self.now))

    def send(self, events, batch=None):
        """Events are dicts, or the bytes of a record."""
        batch = batch or len(events)
        for start in range(0, len(events), batch):
            self.engine.take(self.records(events[start : start + batch]), self.now)
            self.engine.fold(self.now)
        return self

    def send_ranges(self, ranges):
        self.engine.take(self.records(ranges, self.ledger.settings.kafka.incidents_topic), self.now)
        return self

    @staticmethod
    def records(events, topic="test"):
        values = [json.dumps(each).encode() if isinstance(each, dict) else each for each in events]
        return Records(topic, values, "record {}".format)

    def wait(self, seconds):
        self.now += seconds
        return self

    def snapshot(self):
        self.engine.review(self.now)
        return self.engine.snapshot(self.now)

    def report(self):
        return report_of(self.snapshot())

    def result(self, window="all", **where):
        return result_in(self.report(), window, **where)

    def figures(self, window="all", class_="1", **where):
        return self.result(window, **where)["classes"][class_]

    def notices(self):
        return self.report()["models"][0]["notices"]

    def states(self):
        return [each["reason"] or each["state"] for each in self.report()["objectives"]]

    def exposition(self):
        return self._exposition.render(self.snapshot()).decode()

    def series(self):
        return series_in(self.exposition())
