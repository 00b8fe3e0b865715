"""`monitor demo`: a river anomaly detector scores the Shuttle data live, and now and then its input is broken."""

import logging
import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import cycle, islice
from threading import Event

import msgspec
import numpy as np
from river.anomaly import HalfSpaceTrees
from river.datasets import Shuttle

from monitor.commands.run import announce
from monitor.config.settings import Settings
from monitor.events.positions import Positions
from monitor.events.records import Records
from monitor.outputs.server import listen
from monitor.service.loop import Loop
from monitor.sources.kafka.producer import Producer
from monitor.status import SourceStatus
from monitor.wiring import engine_for

log = logging.getLogger(__name__)

_TRAINING_ROWS = 1000
_FLAGGED_IN_TRAINING = 0.09
_STUCK_SENSORS = ("f5", "f8", "f9")
# In events, so that a faster pace tells the same story sooner. At 300 a second: 45 s, then 60 s in every 5 minutes.
_FIRST_FAULT, _FAULT_LENGTH, _FAULT_EVERY = 13_500, 18_000, 90_000


def scored_events() -> Iterator[bytes]:
    """Endless JSON events. The detector learns once, as a deployed model would have."""
    rows = Shuttle()
    training = [readings for readings, _ in rows.take(_TRAINING_ROWS)]
    columns = {sensor: [readings[sensor] for readings in training] for sensor in training[0]}
    limits = {sensor: (np.quantile(values, 0.01), np.quantile(values, 0.99) + 1) for sensor, values in columns.items()}
    detector = HalfSpaceTrees(n_trees=15, height=8, window_size=_TRAINING_ROWS, limits=limits, seed=7)
    for readings in training:
        detector.learn_one(readings)
    threshold = np.quantile(list(map(detector.score_one, training)), 1 - _FLAGGED_IN_TRAINING)
    stuck = {sensor: float(np.median(columns[sensor])) for sensor in _STUCK_SENSORS}
    usual_f3 = np.median(columns["f3"])

    for count, (readings, label) in enumerate(cycle(islice(rows, _TRAINING_ROWS, None))):
        into_fault = (count - _FIRST_FAULT) % _FAULT_EVERY
        if into_fault == 0:
            log.warning("The demo now injects a fault: sensors %s are stuck. Watch recall fall.", ", ".join(stuck))
        elif into_fault == _FAULT_LENGTH:
            log.info("The demo has lifted the fault. Watch recall recover.")
        score = detector.score_one(readings | stuck if into_fault < _FAULT_LENGTH else readings)
        yield msgspec.json.encode(
            {
                "model": "shuttle",
                "actual": label,
                "predicted": int(score >= threshold),
                "score": score,
                "f3": "high" if readings["f3"] > usual_f3 else "low",
            }
        )


class DemoSource:
    def __init__(self, rate: float) -> None:
        self._events, self._rate = scored_events(), rate
        self._due, self._sent = time.monotonic(), 0

    def poll(self, timeout: float) -> Sequence[Records]:
        time.sleep(min(max(self._due - time.monotonic(), 0), timeout))
        if time.monotonic() < self._due:
            return []
        values = list(islice(self._events, min(max(round(self._rate * timeout), 1), 5000)))
        self._due = max(self._due, time.monotonic() - 1) + len(values) / self._rate
        numbers, self._sent = range(self._sent + 1, self._sent + 1 + len(values)), self._sent + len(values)
        return [Records("demo", values, Positions.of("demo event", numbers))]

    def status(self) -> SourceStatus:
        return SourceStatus()

    def close(self) -> None:
        pass


def demo(settings: Settings, rate: float, stop: Event) -> None:
    listener = listen(settings.listen)
    log.info("Half-space trees are scoring river's Shuttle data, at %g events a second. Ctrl-C stops them.", rate)
    announce(settings, listener)
    with closing(DemoSource(rate)) as source:
        Loop(engine_for(settings, time.time()), source).run(listener, stop)


def feed_topic(settings: Settings, rate: float, stop: Event) -> None:
    kafka = settings.kafka
    log.info("Sending scored Shuttle data to %s at %s; `monitor run` watches it.", kafka.topics[0], kafka.servers)
    if kafka.topics[1:]:
        log.info("Only the first topic is written to.")
    with closing(DemoSource(rate)) as source, Producer(kafka) as producer:
        while not stop.is_set():
            for records in source.poll(0.1):
                producer.send(kafka.topics[0], [value for value in records.values if value])
                producer.flush()
