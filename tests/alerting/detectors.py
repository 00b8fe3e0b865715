"""A detector's events and postmortems over simulated weeks."""

import numpy as np

from tests.driver import START
from tests.error_patterns import DAY, HOUR

FALSE_ALARMS, INCIDENT_RECALL = {"metric": "false_alarms_per_day", "max": 5}, {"metric": "incident_recall", "min": 0.7}
LABELLED = {"fields": {"timestamp": "at", "entity": "host"}}
RANGED = LABELLED | {"kafka": {"incidents_topic": "incidents"}, "incidents": {"settle": "2d"}}
EVERY = 600


def series(start, days, alarms=0, caught=0, missed=0, always=False, **fields):
    """An event every ten minutes after `start`. The outcomes are so many a day, evenly spread, each one event long."""
    count = round(days * DAY / EVERY)
    actual, predicted = np.zeros((2, count), dtype=int)
    for offset, (per_day, label, flag) in enumerate(((alarms, 0, 1), (caught, 1, 1), (missed, 1, 0))):
        rows = np.linspace(0, count // 6, round(per_day * days), endpoint=False).astype(int) * 6 + 2 * offset
        actual[rows], predicted[rows] = label, flag
    times = start + EVERY * np.arange(1, count + 1)
    rows = zip(times.tolist(), actual.tolist(), (predicted | always).tolist(), strict=True)
    return [{"at": at, "host": "a", "actual": label, "predicted": flag, **fields} for at, label, flag in rows]


def postmortems(events, **fields):
    own = (each for each in events if each["actual"])
    return [{"id": str(each["at"]), "start": each["at"], "end": each["at"] + 1, **fields} for each in own]


def run(monitor, days, hours=12, **outcomes):
    """Sends a series, with a review every so many hours. Returns its events."""
    events, size = series(monitor.now, days, **outcomes), round(hours * HOUR / EVERY)
    for first in range(0, len(events), size):
        part = events[first : first + size]
        monitor.now = part[-1]["at"]
        is_ranged = monitor.ledger.settings.kafka.incidents_topic
        monitor.send([each | {"actual": None} for each in part] if is_ranged else part).engine.review(monitor.now)
    return events


def tell(monitor, ranges):
    monitor.send_ranges(ranges).wait(5).engine.review(monitor.now)
    return monitor


def days_of(monitor):
    """When each breach began and ended."""
    breaches = monitor.report()["breaches"]
    return [
        tuple(each[key] and round((each[key] - START) / DAY, 1) for key in ("started", "ended")) for each in breaches
    ]
