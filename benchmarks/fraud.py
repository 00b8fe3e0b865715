"""The fraud recipe, replayed under a simulated clock: `python -m benchmarks.fraud [SECTION...]`."""

import sys
import tempfile
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

import msgspec
import numpy as np

from monitor import evaluate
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
            print(
                "  breaches:", Counter((each["model"], each["version"], each["metric"]) for each in report["breaches"])
            )
            changes = [each for each in report["changes"] if not each["expected"]]
            print("  changes:", [(each["model"], each["version"], each["metric"]) for each in changes])
            for model in report["models"]:
                print(f"  {model['name']}: {model['notices']}")
            for each in (each for each in report["results"] if each["window"] == "7d" and not each["segment"]):
                figures = each["classes"]["fraud"]
                print(
                    f"  {each['model']}:",
                    {name: round(figures[name], 4) for name in ("recall", "precision", "flag_rate")},
                )


def _breaches(objectives, months, logged_per_second, only_frauds=False):
    """With labels in the events, since so many months are too long for the join."""
    given = {"fields": {"weight": "weight", "version": "release", "timestamp": "time"}, "objectives": objectives}
    engine = engine_for(msgspec.convert(given | {"drift": {"enabled": False}}, Settings), START)
    random, payments = np.random.default_rng(months), 19 * logged_per_second * DAY
    for day in range(30 * months):
        is_fraud, risk, weight, _ = fraud.logged(random, payments, fraud.sound(""), 0.001 if only_frauds else 1)
        now = START + (day + 1) * DAY
        columns = {"actual": is_fraud.astype(int), "predicted": (risk >= 0.8).astype(int), "weight": weight}
        columns |= {"release": np.full(len(risk), day // 7), "time": np.sort(random.uniform(now - DAY, now, len(risk)))}
        for chunk in Frame("a day", columns).read(engine.decoder.keys):
            engine.take(chunk, now)
        engine.fold(now)
        engine.review(now)
        engine.review(now + 10)
    [model] = engine.snapshot(now).models
    return f"{len(model.standing.record)} in {months} months"


def false_pages():
    """With weekly releases. Every breach counts, also one that ended within its day."""
    recipe = fraud.settings()["objectives"]
    print(f"the recipe's objectives, 10 a second: {_breaches(recipe, 3, 10)}")
    print(f"the recipe's objectives, 0.05 a second: {_breaches(recipe, 24, 0.05)}")
    for limit in (0.8, 0.85083):
        found = _breaches([{"metric": "recall", "min": limit}], 12, 10, only_frauds=True)
        print(f"a recall of 0.85083 held to {limit}, 10 a second: {found}")
    found = _breaches([{"metric": "flag_rate", "max": 0.0027}], 24, 0.05)
    print(f"a flag rate of 0.0027 held to that, 0.05 a second: {found}")


def _recall_breaches(random, recalls, spread):
    """After how many positives, one every ten seconds, a limit of 0.8 was breached."""
    caught, times = random.random(len(recalls)) < recalls, 10.0 * np.arange(len(recalls)) + 1.7e9
    columns = {"actual": np.ones(len(caught), int), "predicted": caught.astype(int), "timestamp": times}
    columns["weight"] = random.lognormal(0, spread, len(caught))
    report = evaluate(columns, weight="weight", min_recall=0.8, config={"drift": {"enabled": False}}).to_dict()
    return [(each["started"] - times[0]) / 10 for each in report["breaches"]]


def long_tails():
    """Log-normal weights: 12 months with recall on its limit of 0.8, and 15 falls from 0.85 to 0.5."""
    for spread in (0, 0.5, 1, 2):
        random = np.random.default_rng(0)
        false = sum(len(_recall_breaches(random, np.full(MONTH // 10, 0.8), spread)) for _ in range(12))
        falls = (_recall_breaches(random, np.repeat([0.85, 0.5], 20_000), spread) for _ in range(15))
        delays = [min((each - 20_000 for each in own if each >= 20_000), default=np.inf) for own in falls]
        print(f"a deviation of {spread}: {false} false pages; a page after a median of {np.median(delays):,.0f}")


SECTIONS = {each.__name__: each for each in (releases, months, false_pages, long_tails)}

if __name__ == "__main__":
    for name in sys.argv[1:] or SECTIONS:
        print(f"\n{name}: {SECTIONS[name].__doc__}")
        SECTIONS[name]()
