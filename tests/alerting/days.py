"""Streams that follow the clock, as columns, and their way into a monitor."""

from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np

from monitor.sources.frames import Frame

HOUR, DAY, WEEK = 3600, 86400, 7 * 86400
MONDAY = datetime(2026, 6, 1, tzinfo=UTC).timestamp()
SETTINGS = {"fields": {"timestamp": "at"}, "threshold": 1.5, "classes": ["0", "1"], "windows": []}


def sine(hours):
    return np.sin((hours - 9) * np.pi / 12)


def square(hours):
    return np.where((hours % 24 >= 8.6) & (hours % 24 < 19.2), 1.0, -1.0)


def nightly(hours):
    return np.where((hours % 24 >= 2.1) & (hours % 24 < 3), 1.0, -1.0)


def flat(hours):
    return np.zeros(len(hours))


@dataclass
class Days:
    """At a swing of 1 prevalence is 80% higher, and scores are half a deviation higher, than on average."""

    shape: object = sine
    per_minute: float = 100
    weekend: float = 0.0
    """Added to the swing at weekends, which also have half the traffic and half the swing."""
    trend: float = 0.0
    """Deviations of the scores in a week."""
    bursty: bool = False
    labelled: bool = True
    prevalence: float = 0.05
    start: float = MONDAY
    clock: object = None
    """From seconds since the start to those that the stream's people see on their clocks."""
    extra: tuple = (0, 0, 0)
    """From when, until when, and how much is added to the swing."""

    def between(self, random, first, last):
        """In seconds since the start."""
        minutes = np.arange(first, last, 60.0)
        rate = self.per_minute * np.where(minutes % WEEK >= 5 * DAY, 0.5, 1)
        if self.bursty:
            rate = rate * np.repeat(random.gamma(0.3, 1 / 0.3, len(minutes)), 10)[: len(minutes)]
        at = np.repeat(minutes, random.poisson(rate))
        at = np.sort(at + 60 * random.random(len(at)))
        local = self.clock(at) if self.clock else at
        swing = self.shape(local / HOUR)
        swing = np.where(local % WEEK >= 5 * DAY, swing / 2 + self.weekend, swing)
        swing = swing + self.extra[2] * ((at >= self.extra[0]) & (at < self.extra[1]))
        actual = random.random(len(at)) < self.prevalence * (1 + 0.8 * swing)
        score = random.normal(2.5 * actual + swing / 2 + self.trend * at / WEEK)
        return {"at": self.start + at, "score": score} | ({"actual": actual.astype(int)} if self.labelled else {})


def take(monitor, columns):
    """`monitor` is a Driver or a Rig."""
    engine = monitor.engine
    for rows in Frame("columns", columns).read(engine.decoder.keys):
        engine.take(rows, monitor.now)
    engine.fold(monitor.now)
    return monitor


def play(monitor, days, random, first, last, step=HOUR):
    """Folds and reviews at every step, and returns the changes that raised an alarm."""
    raised = []
    for begin in np.arange(first, last, step):
        end = min(begin + step, last)
        monitor.now = days.start + float(end)
        transitions = take(monitor, days.between(random, begin, end)).engine.review(monitor.now)
        raised += [each.subject for each in transitions if each.began and hasattr(each.subject, "expected")]
    return raised
