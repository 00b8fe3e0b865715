"""The fraud recipe, replayed under a simulated clock: `python -m benchmarks.fraud [SECTION...]`."""

import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import msgspec
import numpy as np

from monitor.config.settings import Settings
from monitor.sources.frames import Frame
from monitor.wiring import engine_for
from tests import fraud
from tests.rig import DAY, HOUR, MINUTE, START, Rig

WEEK, MONTH = 7 * DAY, 30 * DAY


@contextmanager
def replay(rate, seed=0, **changes):
    with tempfile.TemporaryDirectory() as folder:
        monitor = Rig(Path(folder), **fraud.settings() | changes)
        yield fraud.Replay(monitor, rate, seed)
        monitor.close()


def releases():
    """At 10 logged events a second, through the join: a sound day, then each fault and its rollback."""
    with replay(10) as team:
        team.run(26 * HOUR, fraud.sound("1"), HOUR)
        print(f"alerts in the sound day: {team.began}")
        for release in (fraud.silent("2"), fraud.flooding("3"), fraud.silent("4"), fraud.flooding("5")):
            start, team.began = team.monitor.now, []
            team.run(20 * MINUTE, release, 30).run(100 * MINUTE, release, 10 * MINUTE)
            team.run(3 * HOUR, fraud.sound("1"), 15 * MINUTE)
            for time, alert in team.began:
                print(f"{release}: after {(time - start) / MINUTE:.1f} minutes, {alert}")


def months():
    """16 weekly releases at 0.2 logged events a second, through the join. The second has a recall of 0.5."""
    labels = fraud.settings()["labels"]
    for changes in ({}, {"labels": labels | {"default_after": "30d"}, "models": {}}):
        print(f"{changes or 'the recipe'}:")
        with replay(0.2, **changes) as team:
            for week in range(1, 17):
                team.run(WEEK, (fraud.blunt if week == 2 else fraud.sound)(str(week)), 4 * HOUR)
            for time, alert in team.began:
                print(f"  day {(time - START) / DAY:.1f}: {alert}")
            report = team.monitor.report()
            for model in report["models"]:
                print(f"  {model['name']}: {model['notices']}")
            for each in (each for each in report["results"] if each["window"] == "7d" and not each["segment"]):
                figures = each["classes"]["fraud"]
                print(
                    f"  {each['model']}:",
                    {name: round(figures[name], 4) for name in ("recall", "precision", "flag_rate")},
                )


def _pages(objectives, count, only_frauds):
    """With labels in the events, since months of this traffic are too long for the join."""
    given = {"fields": {"weight": "weight", "version": "release", "timestamp": "time"}, "objectives": objectives}
    engine = engine_for(msgspec.convert(given | {"drift": {"enabled": False}}, Settings), START)
    random = np.random.default_rng(count)
    for day in range(30 * count):
        is_fraud, risk, weight, _ = fraud.logged(random, 190 * DAY, fraud.sound(""))
        rows = np.flatnonzero(is_fraud | (random.random(len(risk)) < (0.001 if only_frauds else 1)))
        columns = {
            "actual": is_fraud[rows].astype(int),
            "predicted": (risk[rows] >= 0.8).astype(int),
            "weight": weight[rows],
        }
        now = START + (day + 1) * DAY
        columns |= {"release": np.full(len(rows), day // 7), "time": np.sort(random.uniform(now - DAY, now, len(rows)))}
        for chunk in Frame("a day", columns).read(engine.decoder.keys):
            engine.take(chunk, now)
        engine.fold(now)
        engine.review(now)
        engine.review(now + 10)
    [model] = engine.snapshot(now).models
    return len(model.standing.record)


def false_pages():
    """At 10 logged events a second, with weekly releases. Every breach counts, also one that ended within its day."""
    print(f"the recipe's objectives: {_pages(fraud.settings()['objectives'], 4, False)} in 4 months")
    for limit in (0.8, 0.85):
        print(f"recall 0.851, held to {limit}: {_pages([{'metric': 'recall', 'min': limit}], 24, True)} in 24 months")
    print(f"recall exactly on its limit: {_pages([{'metric': 'recall', 'min': 0.85083}], 24, True)} in 24 months")


SECTIONS = {each.__name__: each for each in (releases, months, false_pages)}

if __name__ == "__main__":
    for name in sys.argv[1:] or SECTIONS:
        print(f"\n{name}: {SECTIONS[name].__doc__}")
        SECTIONS[name]()
