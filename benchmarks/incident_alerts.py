"""False pages and delays of the objectives by incident: `python -m benchmarks.incident_alerts [SECTION...]`.

To cover years in minutes, outcomes go straight to the monitor's judge. The section `engine` sends the same outcomes
through the whole monitor as labelled events, and compares the breaches.
"""

import math
import sys

import numpy as np

from monitor.alerting.objectives import RateTraffic
from monitor.config.settings import Settings, seconds_in
from monitor.stats.limits import TRIALS_PER_DAY, Limit
from monitor.stats.sequential import Pace, RateJudge, SequentialTest
from tests.driver import START, Driver
from tests.error_patterns import DAY, HOUR, MONTH

DEFAULTS = Settings()
RECALL = 0.7


def steady(random, per_day, start, end):
    return np.sort(random.uniform(start, end, random.poisson(per_day * (end - start) / DAY)))


def by_day(random, per_day, start, end):
    """Nine times as many at noon as at midnight."""
    times = steady(random, 1.8 * per_day, start, end)
    return times[1.8 * random.random(len(times)) < 1 - 0.8 * np.cos(2 * np.pi * times / DAY)]


def in_threes(random, per_day, start, end):
    """As from a score that wavers around its threshold."""
    return np.sort((steady(random, per_day / 3, start, end - 120)[:, None] + [0, 60, 120]).ravel())


def _phases(phases):
    ends = np.cumsum([seconds for seconds, _ in phases])
    return [(value, end - seconds, end) for (seconds, value), end in zip(phases, ends, strict=True)]


def false_alarms(random, phases, pattern=steady):
    """Their times. `phases` are (seconds, false alarms a day)."""
    return np.concatenate([pattern(random, *each) for each in _phases(phases)])


def incidents(random, per_day, phases):
    """Their times, and which were missed. `phases` are (seconds, recall)."""
    times = [(steady(random, per_day, start, end), recall) for recall, start, end in _phases(phases)]
    missed = [random.random(len(own)) >= recall for own, recall in times]
    return np.concatenate([own for own, _ in times]), np.concatenate(missed)


def sequential_test(metric, value):
    limit = Limit(metric, value, metric == "false_alarms_per_day", DEFAULTS.confidence)
    return SequentialTest(limit, seconds_in(DEFAULTS.false_page_interval))


def _breaches(test, *columns):
    judge, found = RateJudge.untempered(), []
    for step in zip(*(each.tolist() for each in columns), strict=True):
        if ended := judge.take(test, *step):
            found.append((ended.started, judge.time))
    return found + ([(judge.breach.started, math.inf)] if judge.breach else [])


def alarm_breaches(times, limit, end):
    """As live, each alarm has a second to itself, and quiet time comes in small steps."""
    seconds, step = np.ceil(times), max(HOUR, DAY / limit / 10)
    ends = np.unique(np.concatenate([seconds, (seconds - 1).clip(1), np.arange(step, end + 1, step)]))
    errors, trials = np.bincount(ends.searchsorted(seconds), minlength=len(ends)), np.diff(ends, prepend=0)
    return _breaches(sequential_test("false_alarms_per_day", limit), ends, errors, trials * TRIALS_PER_DAY / DAY)


def recall_breaches(times, missed):
    return _breaches(sequential_test("incident_recall", RECALL), times, 1 * missed, np.ones(len(times)))


def breaches_in_the_engine(objective, alarms, times, missed, end, every):
    """Each outcome is an entity's event and a plain one after it. Another entity keeps the feed going."""
    rows = [(at, "steady", 0, 0) for at in np.arange(0, end + 1, 120.0).tolist()]
    outcomes = [(at, 0, 1) for at in alarms.tolist()] + list(
        zip(times.tolist(), [1] * len(times), ~missed, strict=True)
    )
    for number, (at, actual, predicted) in enumerate(outcomes):
        rows += [(at, f"e{number}", actual, int(predicted)), (at + 1e-3, f"e{number}", 0, 0)]
    monitor, rows = Driver(fields={"timestamp": "at", "entity": "host"}, objectives=[objective]), sorted(rows)
    for part in np.split(np.arange(len(rows)), np.searchsorted([at for at, *_ in rows], np.arange(every, end, every))):
        events = [dict(zip(("at", "host", "actual", "predicted"), rows[row], strict=True)) for row in part.tolist()]
        monitor.now = START + events[-1]["at"]
        monitor.send([each | {"at": START + each["at"]} for each in events]).engine.review(monitor.now)
    return [(each["started"] - START, (each["ended"] or math.inf) - START) for each in monitor.report()["breaches"]]


def fall(life, age, lasts, trials):
    """Medians of the seconds to page and to clear, and the mean number of pages. `life` gives a monitor's breaches."""
    found = []
    while len(found) < trials:
        later = [each for each in life() if each[1] > age and each[0] < age + lasts]
        if not later:
            found.append((math.inf, math.inf, 0))
        elif later[0][0] > age:  # Or else a false page hid it.
            found.append((later[0][0] - age, later[-1][1] - age - lasts, len(later)))
    page, clear, pages = np.array(found).T
    return np.median(page), np.median(clear), pages.mean()


def alarm_fall(random, limit, factor, lasts, pattern=steady, trials=21):
    age = max(100 / limit, 2) * DAY
    phases = [(age, 0.7 * limit), (lasts, factor * limit), (max(200 / limit, 3) * DAY, 0.7 * limit)]
    end = sum(seconds for seconds, _ in phases)
    return fall(lambda: alarm_breaches(false_alarms(random, phases, pattern), limit, end), age, lasts, trials)


def recall_fall(random, per_day, recall, trials=200):
    phases = [(count * DAY / per_day, each) for count, each in ((100, 0.85), (150, recall), (300, 0.85))]
    return fall(lambda: recall_breaches(*incidents(random, per_day, phases)), phases[0][0], phases[1][0], trials)


def alarm_pages(random, limit, share, months, pattern=steady):
    """A month."""
    times = false_alarms(random, [(months * MONTH, share * limit)], pattern)
    return len(alarm_breaches(times, limit, months * MONTH)) / months


def recall_pages(random, per_day, recall, months):
    return len(recall_breaches(*incidents(random, per_day, [(months * MONTH, recall)]))) / months


def _row(*cells):
    return f"| {' | '.join(each if isinstance(each, str) else f'{each:,.3g}' for each in cells)} |"


def alarm_table(random):
    yield "| Limit | Alarms | False pages a month | At 70% | 4x: hours | Foretold | To clear | Pages | 100x |"
    for limit, months in ((0.1, 1200), (5, 240), (1000, 12)):
        test = sequential_test("false_alarms_per_day", limit)
        told = RateTraffic(test, 1, Pace(DAY, TRIALS_PER_DAY, DAY)).seconds_to_page(4 * test.limit.allowed)
        for pattern in (steady, by_day, in_threes):
            pages = (alarm_pages(random, limit, share, months, pattern) for share in (1, 0.7))
            page, clear, count = alarm_fall(random, limit, 4, max(15 / limit, 4) * DAY, pattern)
            flood = alarm_fall(random, limit, 100, max(1 / limit, 0.05) * DAY, pattern)[0]
            yield _row(
                f"{limit:,}", pattern.__name__, *pages, page / HOUR, told / HOUR, clear / HOUR, count, flood / HOUR
            )


def recall_table(random):
    yield "| A day | False pages a month at 0.7 | At 0.85 | 0.35: days to page | Foretold | To clear | Pages | Dead |"
    for per_day, months in ((1 / 7, 12_000), (1, 2400), (100, 120)):
        traffic = RateTraffic(sequential_test("incident_recall", RECALL), 1, Pace(DAY, per_day, per_day))
        pages = (recall_pages(random, per_day, recall, months) for recall in (RECALL, 0.85))
        page, clear, count = recall_fall(random, per_day, 0.35)
        told, dead = traffic.seconds_to_page(0.65), recall_fall(random, per_day, 0)[0]
        yield _row(per_day, *pages, page / DAY, told / DAY, clear / DAY, count, dead / DAY)


def both_ways(random, days, every=2 * HOUR):
    """For each objective, the breaches that the judge alone finds, and those of the whole monitor."""
    lengths, end = np.array([0.25, 0.25, 0.5]) * days * DAY, days * DAY
    alarms = false_alarms(random, list(zip(lengths, (3.5, 30, 1), strict=True)))
    outcomes = incidents(random, 20, list(zip(lengths, (0.85, 0.2, 0.9), strict=True)))
    for objective, direct in (
        ({"metric": "false_alarms_per_day", "max": 5}, alarm_breaches(alarms, 5, end)),
        ({"metric": "incident_recall", "min": RECALL}, recall_breaches(*outcomes)),
    ):
        yield direct, breaches_in_the_engine(objective, alarms, *outcomes, end, every)


def same_as_the_engine(random):
    for _ in range(3):
        for found in both_ways(random, 40):
            yield "In hours, the judge finds {} and the monitor {}".format(
                *(np.round(np.divide(each, HOUR), 1).tolist() for each in found)
            )


SECTIONS = {"engine": same_as_the_engine, "false_alarms": alarm_table, "recall": recall_table}


def main():
    for section in sys.argv[1:] or SECTIONS:
        print(f"\n{section}")
        for line in SECTIONS[section](np.random.default_rng([2026, *section.encode()])):
            print(line, flush=True)


if __name__ == "__main__":
    main()
