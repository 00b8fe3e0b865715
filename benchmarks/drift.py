"""Drift alarms on streams that follow the clock: `python -m benchmarks.drift [SECTION...]`. All of it is simulated."""

import copy
import sys
from collections import Counter
from dataclasses import replace
from itertools import product

import numpy as np
from scipy.special import ndtr, ndtri

from monitor.alerting.changes import Drift
from tests.alerting.days import DAY, HOUR, MONDAY, SETTINGS, WEEK, Days, nightly, play, sine, square, take
from tests.driver import Driver

SEEDS = 3
WEEKS = 4
STREAMS = {
    "Sine days": (Days(sine), SEEDS),
    "Square days": (Days(square), SEEDS),
    "Sine days, no labels": (Days(sine, labelled=False), 1),
    "A nightly job": (Days(nightly), 1),
    "Weekends at a lower level": (Days(square, weekend=-0.5), 1),
    "A trend of 0.1 deviations a week": (Days(sine, trend=0.1), 1),
    "Bursty traffic": (Days(sine, bursty=True), 1),
    "Sine days, 10 events a minute": (Days(sine, 10), SEEDS),
    "Square days, 10 events a minute": (Days(square, 10), SEEDS),
    "Sine days, 1,000 events a minute": (Days(sine, 1000), 1),
}
# In the fourth week: the day and hour at which the swing is moved for an hour, and by how much.
WRONG_HOURS = [(1, 3, 1), (1, 8.6, -1), (2, 14.2, -1), (2, 19.2, 1), (3, 11.4, 1), (4, 22.9, 1), (5, 10.1, 1)]


def driver(**settings):
    monitor = Driver(**SETTINGS | settings)
    monitor.now = MONDAY
    return monitor


def drift_of(monitor):
    return monitor.ledger.models["default"].accumulator(Drift)


def weekly_alarms(days, seed):
    """Every change that would alarm is counted, however soon it ended."""
    monitor, random, alarms = driver(), np.random.default_rng(seed), set()
    for day in range(7 * WEEKS):
        play(monitor, days, random, day * DAY, (day + 1) * DAY, 6 * HOUR)
        alarms |= {(each.metric, each.time) for each in drift_of(monitor).changes if each.alarming}
    weeks = Counter(int((time - MONDAY) // WEEK) for _, time in alarms)
    return [weeks[each] for each in range(WEEKS)]


def healthy():
    yield "| Healthy stream | Runs | Alarms in week 1 | 2 | 3 | 4 | Most in week 3 or 4 |"
    yield "|---|---|---|---|---|---|---|"
    for name, (days, seeds) in STREAMS.items():
        runs = np.array([weekly_alarms(days, seed) for seed in range(seeds)])
        yield f"| {name} | {seeds} | {' | '.join(f'{each:.1f}' for each in runs.mean(axis=0))} | {runs[:, 2:].max()} |"


def wrong_hour():
    yield "| Shift at the wrong hour | Found within it | Median minutes | Most |\n|---|---|---|---|"
    for shape in (sine, square):
        minutes = []
        for seed in range(SEEDS):
            monitor, random, days, until = driver(), np.random.default_rng(seed), Days(shape, labelled=False), 0
            for day, hour, size in WRONG_HOURS:
                begins = 3 * WEEK + day * DAY + hour * HOUR
                play(monitor, days, random, until, until := begins // HOUR * HOUR, 6 * HOUR)
                shifted = replace(days, extra=(begins, begins + HOUR, size))
                drift, kept = drift_of(monitor), copy.deepcopy((drift_of(monitor)._own, drift_of(monitor)._past))
                for minute in np.arange(until, begins + HOUR, 60):
                    if play(monitor, shifted, random, minute, minute + 60) and minute + 60 > begins:
                        minutes.append((minute + 60 - begins) / 60)
                        break
                else:
                    minutes.append(np.inf)
                drift._own, drift._past = kept
        found = f"{np.isfinite(minutes).sum()} of {len(minutes)}"
        yield f"| {shape.__name__.capitalize()} days | {found} | {np.median(minutes):.0f} | {max(minutes):.0f} |"


def flags(monitor, random, rate, events, run=1):
    for _ in range(events // 250_000):
        take(monitor, {"predicted": np.repeat(random.random(250_000 // run) < rate, run).astype(int)})
    monitor.engine.review(monitor.now)
    return [each for each in drift_of(monitor).changes if each.alarming]


def rare():
    for rate, run in ((0.001, 1), (0.0001, 1), (0.001, 10)):
        alarms = flags(Driver(windows=[]), np.random.default_rng(0), rate, 20_000_000, run)
        yield f"Alarms in 20,000,000 events at a steady flag rate of {rate:.2%}, in runs of {run}: {len(alarms)}"
    for after in (0, 0.003):
        delays = []
        for seed in range(20):
            monitor, random = Driver(windows=[]), np.random.default_rng(seed)
            flags(monitor, random, 0.001, 250_000)
            delays.append(
                min((each.event - 250_000 for each in flags(monitor, random, after, 250_000)), default=np.inf)
            )
        yield f"Events to find 0.1% going to {after:.1%}: median {np.median(delays):,.0f}, at most {max(delays):,}"


def fraud():
    """About 10 logged events a second: 0.2% positives, unflagged events logged 1 in 20, and a version a week."""
    fields = {"timestamp": "at", "weight": "weight", "version": "version"}
    monitor, random, size = driver(fields=fields), np.random.default_rng(0), 6 * HOUR
    for begin in range(0, 2 * WEEK, size):
        positives = random.normal(3.5, 1, random.poisson(0.38 * size))
        positives = positives[(positives >= 3) | (random.random(len(positives)) < 0.05)]
        unflagged = random.normal(size=random.poisson(9.5 * size))
        flagged = -ndtri(ndtr(-3) * random.random(random.poisson(190 * ndtr(-3) * size)))
        score = np.concatenate((positives, unflagged[unflagged < 3], flagged))
        logged = random.permutation(len(score))
        columns = {
            "at": MONDAY + begin + np.linspace(0, size, len(logged), endpoint=False),
            "score": score[logged],
            "predicted": (score[logged] >= 3).astype(int),
            "actual": (logged < len(positives)).astype(int),
            "weight": np.where(score[logged] >= 3, 1.0, 20.0),
            "version": np.full(len(logged), begin // WEEK),
        }
        monitor.now = MONDAY + begin + size
        take(monitor, columns).engine.review(monitor.now)
    yield f"Changes in two healthy weeks of a sampled fraud log: {len(drift_of(monitor).changes)}"


def _hours_to_find(swing, factor, seed, **settings):
    """From a rise at the midnight that ends the third week, for up to three days."""
    monitor, random = driver(fields={"timestamp": "at", "weight": "weight"}, **settings), np.random.default_rng(seed)
    for hour in range(-21 * 24, 3 * 24):
        rate = 0.0027 * (1 + swing * sine(hour)) * (factor if hour >= 0 else 1)
        flagged = random.permutation(np.repeat([1, 0], random.poisson([2280 * rate, 114 * (1 - rate)])))
        at = monitor.now + np.sort(random.uniform(0, HOUR, len(flagged)))
        monitor.now += HOUR
        engine = take(monitor, {"at": at, "predicted": flagged, "weight": np.where(flagged, 1.0, 20.0)}).engine
        began = [each.subject for later in (0, 10) for each in engine.review(monitor.now + later) if each.began]
        if hour >= 0 and any(hasattr(each, "objective") == bool(settings) for each in began):
            return hour + 1
    return np.inf


def thin():
    """Two logged events a minute, 0.27% flagged, and unflagged events logged 1 in 20."""
    yield "| Daily swing | Rise | Hours to a change | Hours to a page, at a limit of 0.5% |\n|---|---|---|---|"
    for swing, factor in product((0, 0.8), (3, 7)):
        hours = [
            sorted(_hours_to_find(swing, factor, seed, **settings) for seed in range(SEEDS))
            for settings in ({}, {"objectives": [{"metric": "flag_rate", "max": 0.005}]})
        ]
        yield f"| {swing:.0%} | {factor}x | {' | '.join(f'{each[0]} to {each[-1]}' for each in hours)} |"


SECTIONS = {each.__name__: each for each in (healthy, wrong_hour, rare, fraud, thin)}

if __name__ == "__main__":
    for section in sys.argv[1:] or SECTIONS:
        for line in SECTIONS[section]():
            print(line, flush=True)
        print()
