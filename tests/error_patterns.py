"""Seeded streams of trials whose errors come independently, in runs, or otherwise."""

import numpy as np

from monitor.stats.steps import Steps

MINUTE, HOUR, DAY, MONTH = 60, 3600, 86400, 30 * 86400
HOSTS = 20


def in_runs(random, count, rate, lengths, mean):
    cycles = int(2 * count * rate / mean) + 50
    runs, gaps = lengths(cycles), random.geometric(rate / (1 - rate) / mean, cycles)
    starts = np.cumsum(runs + gaps) - runs - int(5 * mean / rate)  # It begins in its stride.
    places = np.repeat(starts - (np.cumsum(runs) - runs), runs) + np.arange(runs.sum())
    return places[(places >= 0) & (places < count)]


def independent(random, count, rate):
    return in_runs(random, count, rate, lambda size: random.geometric(1 - rate, size), 1 / (1 - rate))


def runs_of_ten(random, count, rate):
    return in_runs(random, count, rate, lambda size: random.geometric(0.1, size), 10)


def hosts(random, count, rate):
    """Each has runs of ten. They speak in random order, or in turn where trials are too many to list."""
    if rate < 0.01:
        own = [runs_of_ten(random, count // HOSTS, rate) * HOSTS + host for host in range(HOSTS)]
    else:
        whose = random.integers(HOSTS, size=count)
        own = [(rows := np.flatnonzero(whose == host))[runs_of_ten(random, len(rows), rate)] for host in range(HOSTS)]
    return np.sort(np.concatenate(own))


def heavy_tailed_runs(random, count, rate):
    """Log-normal lengths that average ten; one in a hundred is over 80."""
    return in_runs(random, count, rate, lambda size: np.ceil(random.lognormal(1.53, 1.2, size)).astype(int), 10)


def runs_of_fifty(random, count, rate):
    return in_runs(random, count, rate, lambda size: np.full(size, 50), 50)


def slow_swings(random, count, rate):
    """Independent errors whose rate swings by a quarter, once in 7,200 trials."""
    return np.flatnonzero(random.random(count) < rate * (1 + np.sin(np.arange(count) * np.pi / 3600) / 4))


def errors_in(random, count, rate, pattern=independent):
    """Which of so many trials are errors."""
    wrong = np.full(count, rate >= 1)
    wrong[pattern(random, count, rate) if 0 < rate < 1 else []] = True
    return wrong


def stream(random, per_minute, phases, pattern=independent, grid=None):
    """Trials at random times, whose `hits` are errors. `phases` are (seconds, error rate); a `grid` pools them."""
    parts, start = [], 0
    for seconds, rate in phases:
        if grid:
            time = start + grid * np.arange(1, seconds // grid + 1.0)
            trials = random.poisson(per_minute * grid / 60, len(time))
        else:
            time = start + np.sort(random.random(random.poisson(per_minute * seconds / 60))) * seconds
            trials = np.ones(len(time), dtype=np.int64)
        ends = np.cumsum(trials)
        errors = (
            trials if rate >= 1 else np.diff(pattern(random, int(trials.sum()), rate).searchsorted(ends), prepend=0)
        )
        parts.append(Steps(np.zeros(len(time), dtype=np.int64), time, errors, trials).where(trials > 0))
        start += seconds
    return Steps.concatenate(parts)


def nightly(random, per_night, rates, seconds, errors_first):
    """One export a night, which takes so many seconds, sorted by outcome."""
    parts = []
    for night, rate in enumerate(rates):
        wrong = np.sort(errors_in(random, random.poisson(per_night), rate))[:: -1 if errors_first else 1]
        time = night * DAY + random.random() * HOUR + np.sort(random.random(len(wrong))) * seconds
        parts.append(Steps(np.zeros(len(time), dtype=np.int64), time, 1 * wrong, np.ones(len(time), dtype=np.int64)))
    return Steps.concatenate(parts)
