"""False pages, delays, bounds and advice, under default settings: `python -m benchmarks.alerts [SECTION...]`.

To cover years in minutes, the trials go straight to the monitor's own intake and judges, a day at a time. The section
`engine` checks that the whole monitor, reviewed as each event comes, finds the same breaches in a month.
"""

import math
import sys
from dataclasses import dataclass
from functools import partial
from multiprocessing import Pool

import numpy as np
from msgspec import structs
from scipy.special import ndtr

from monitor.alerting.changes import BLOCKS, Drift
from monitor.alerting.intake import Intake
from monitor.alerting.panel import Panel
from monitor.alerting.worth import AS_THEY_ARE
from monitor.config.settings import Objective, Settings, seconds_in
from monitor.stats.arrays import groups
from monitor.stats.drift import RateWatch
from monitor.stats.limits import Limit, with_odds_times
from monitor.stats.sequential import SequentialTest
from monitor.stats.shares import Observed
from monitor.stats.steps import Steps
from monitor.wiring import engine_for
from tests import error_patterns as patterns
from tests.error_patterns import DAY, HOUR, MINUTE, MONTH, errors_in, nightly, stream
from tests.score_shapes import as_events

DEFAULTS = Settings()
TUNED = patterns.independent, patterns.runs_of_ten, patterns.hosts
UNTUNED = patterns.heavy_tailed_runs, patterns.runs_of_fifty, patterns.slow_swings
RECALL = Objective(metric="recall", min=0.8)
START = 1_800_000_000.0


@dataclass(frozen=True)
class Traffic:
    per_minute: float
    days: int
    """How long each monitor lives."""
    monitors: int
    grid: int | None = None


POSITIVES = Traffic(0.3, 360, 24), Traffic(5, 120, 5), Traffic(100, 30, 6, grid=5)
# As many errors are allowed at an FPR of 0.001 as there.
NEGATIVES = Traffic(60, 360, 10, grid=120), Traffic(1000, 120, 4, grid=20), Traffic(20_000, 30, 4, grid=5)


def breaches(steps, allowed=0.2, segments=1):
    """When each breach began and ended. The steps' `hits` are errors."""
    test = SequentialTest(
        Limit("errors", allowed, True, DEFAULTS.confidence), seconds_in(DEFAULTS.false_page_interval), segments
    )
    intake, panel, found = Intake(), Panel(), []
    for _, rows in groups((steps.time // DAY).astype(np.int64)):
        day = steps[rows]
        intake.ticks = structs.replace(day, segment=np.zeros_like(day.segment))
        panel.waiting = Steps.concatenate([panel.waiting, day.on_grid(1)])
        ends = intake.batch_ends(math.inf if day.time.max() == steps.time[-1] else 0)
        found += [(each.breach.started, each.time) for each in panel.judge(test, panel.ready(ends, False), AS_THEY_ARE)]
    return sorted(found + [(each.started, math.inf) for each in panel.breaches().values()])


def breaches_in_the_engine(steps):
    """Each second's events are folded and reviewed as they come. A recall's errors are misses."""
    engine = engine_for(Settings(positive="1", objectives=[RECALL]), START)
    model = engine.ledger.add_model("default")
    codes = np.array([model.state.classes.admit(name, 1) for name in "10"], dtype=np.int32)
    for _, rows in groups(steps.time.astype(np.int64)):
        time = START + steps.time[rows]
        events = as_events(codes[0 * steps.hits[rows]], np.full(len(time), 0.5), time, codes[steps.hits[rows]])
        model.state.last_event = time[-1]
        engine.ledger.fold(model, events, time[-1])
        engine.review(time[-1])
    engine.review(time[-1] + DAY)
    record = engine.snapshot(time[-1] + DAY).models[0].standing.record
    return [(each.started - START, (each.ended or math.inf) - START) for each in record]


def false_pages(lives, days, **test):
    """A month: over the monitors' lives, and in their first."""
    starts = [np.array([start for start, _ in breaches(steps, **test)]) for steps in lives]
    return np.mean([(len(own) * MONTH / (days * DAY), np.sum(own < MONTH)) for own in starts], axis=0)


def falls(random, per_minute, allowed, healthy, broken, pattern, grid=None, trials=75):
    """For each fall, the seconds to its page, the share of the next month in breach, the pages in it, and the clear."""
    scale = 0.2 / allowed * MINUTE / per_minute
    lasts = 45 * DAY if broken < 1.2 * allowed else (300 if pattern is patterns.independent else 2000) * scale
    found = []
    while len(found) < trials:
        age = random.uniform(1, 6) * MONTH if per_minute < 0.1 else random.uniform(5000, 20_000) * scale
        phases = [(age, healthy), (lasts, broken), (min(2 * lasts, 20 * DAY), healthy)]
        later = [each for each in breaches(stream(random, per_minute, phases, pattern, grid), allowed) if each[1] > age]
        if not later:
            found.append((math.inf, 0, 0, math.inf))
        elif (first := later[0][0]) > age:  # Or else a false page hid it.
            breached = sum(max(min(end, first + MONTH) - start, 0) for start, end in later)
            pages = sum(start < first + MONTH for start, _ in later)
            found.append((first - age, breached / MONTH, pages, later[0][1] - age - lasts))
    return np.array(found).T


def steady_row(allowed, traffic, pattern, random):
    """Healthy and marginal are 0.85 and 0.82 for a recall, and as far off by odds for an FPR; the fall is to 0.5."""
    healthy, marginal, broken = (with_odds_times(allowed, odds) for odds in (0.15 / 0.85 * 4, 0.18 / 0.82 * 4, 4))
    cells = []
    for rate in (healthy, marginal):
        phases = [(traffic.days * DAY, rate)]
        lives = (stream(random, traffic.per_minute, phases, pattern, traffic.grid) for _ in range(traffic.monitors))
        cells.append("{:.2f} ({:.2f})".format(*false_pages(lives, traffic.days, allowed=allowed)))
    grid = traffic.grid and max(traffic.grid // 5, 1)
    page, _, _, clear = np.median(falls(random, traffic.per_minute, allowed, healthy, broken, pattern, grid), axis=1)
    return (
        f"| {pattern.__name__} | {traffic.per_minute:g} | {' | '.join(cells)} | {page / 60:,.1f} | {clear / 60:,.1f} |"
    )


def dead_model(random):
    page = np.median(falls(random, 20 / 1440, 0.2, 0.15, 1, patterns.runs_of_ten, trials=501)[0])
    lives = (stream(random, 20 / 1440, [(360 * DAY, 0.15)], patterns.runs_of_ten) for _ in range(200))
    return f"Recall 0 at 20 a day, in runs: {page / DAY:.2f} days. Healthy: {false_pages(lives, 360).round(2)} a month"


def slight_fall(random):
    page, share, pages, _ = falls(random, 0.3, 0.2, 0.15, 0.23, patterns.independent)
    days = np.median(page) / DAY
    return f"Recall 0.77 at 0.3: {days:.1f} days, then breached {share.mean():.0%}, in {pages.mean():.2f} pages"


def many_segments(pattern, random):
    def life():
        own = [stream(random, 0.3, [(360 * DAY, 0.18)], pattern, 120) for _ in range(100)]
        return Steps.concatenate(structs.replace(each, segment=each.segment + code) for code, each in enumerate(own))

    rates = false_pages((life() for _ in range(2)), 360, segments=100).round(2)
    return f"100 segments at 0.82, {pattern.__name__}: {rates} a month"


def nightly_labels(per_night, seconds, errors_first, random):
    export = partial(nightly, random, per_night, seconds=seconds, errors_first=errors_first)
    rates = false_pages((export([0.15] * 360) for _ in range(8)), 360).round(2)
    caught = [
        any(10 * DAY < start < 11 * DAY for start, _ in breaches(export([0.15] * 10 + [0.5]))) for _ in range(100)
    ]
    kind = f"{per_night} a night in {seconds} s, misses {'first' if errors_first else 'last'}"
    return f"{kind}: {rates} a month; a night at 0.5 pages {np.mean(caught):.0%}"


def same_as_the_engine(pattern, random):
    phases = [(12 * DAY, 0.15), (3 * DAY, 0.5), (15 * DAY, 0.15)]
    steps = stream(random, 0.3, phases, pattern)
    direct, whole = (np.round(each(steps), 3).tolist() for each in (breaches, breaches_in_the_engine))
    assert direct and direct == whole, (direct, whole)
    return f"A month of {pattern.__name__}: both find {direct}"


def figures_of(actual, scores, flagged, **settings):
    """Class 1's result in each window of a file."""
    engine = engine_for(Settings(**settings), 0, live=False)
    model = engine.ledger.add_model("default")
    codes = np.array([model.state.classes.admit(name, 1) for name in "01"], dtype=np.int32)
    engine.ledger.fold(model, as_events(codes[1 * actual], scores, np.nan, codes[1 * flagged]), 0)
    return list(engine.snapshot(0).models[0].results()), int(codes[1])


def bounds_missed(pattern, count, random, trials=1000):
    missed = []
    for _ in range(trials):
        caught = ~errors_in(random, count, 0.15, pattern)
        results, code = figures_of(np.ones(count, bool), 1.0 * caught, caught, windows=["100", "1000"])
        own = [each.figures([code], ["recall_lower", "recall_upper"])[code] for each in results]
        missed.append([(each["recall_lower"] > 0.85, each["recall_upper"] < 0.85) for each in own])
    cells = (f"{lower:.1%}, {upper:.1%}" for lower, upper in np.mean(missed, axis=0))
    return f"| {pattern.__name__} | {count:,} | {' | '.join(cells)} |"


def advice(positives, apart, random, trials=400):
    """Normal scores, ten negatives to a positive. A cut can meet both objectives if they are 2.49 deviations apart."""
    objectives = [RECALL, Objective(metric="false_positive_rate", max=0.05)]
    actual, met = np.arange(11 * positives) % 11 == 0, []
    for _ in range(trials):
        scores = random.normal(size=len(actual)) + apart * actual
        [result], code = figures_of(actual, scores, scores > 1.5, windows=[], objectives=objectives)
        if (cut := result.thresholds(code)["meets_objectives"]) and cut["sure"]:
            recall = random.binomial(positives, ndtr(apart - cut["threshold"])) / positives
            met.append(recall >= 0.8 and random.binomial(10 * positives, ndtr(-cut["threshold"])) <= 0.5 * positives)
    return f"| {positives:,} | {apart} | {len(met) / trials:.1%} | {f'{np.mean(met):.1%}' if met else '-'} |"


def false_drift_alarms(pattern, random, events=100_000_000):
    ledger = engine_for(DEFAULTS, 0, live=False).ledger
    model, size = ledger.add_model("default"), 250_000
    codes = np.array([model.state.classes.admit(name, 1) for name in "01"], dtype=np.int32)
    for _ in range(events // size):
        actual = random.random(size) < 0.05
        wrong = np.empty(size, dtype=bool)
        wrong[actual] = errors_in(random, actual.sum(), 0.15, pattern)
        wrong[~actual] = errors_in(random, (~actual).sum(), 0.02, pattern)
        flagged = actual ^ wrong
        scores = (flagged + random.random(size)) / 2
        ledger.fold(model, as_events(codes[1 * actual], scores, np.nan, codes[1 * flagged]), 0)
    model.accumulator(Drift).review(0, tuple, may_raise=True)
    return f"Drift alarms in {events:,} steady events, {pattern.__name__}: {len(model.accumulator(Drift).changes)}"


def positives_to_find_the_fall(random, trials=1000):
    found = []
    for _ in range(trials):
        watch = RateWatch(BLOCKS["recall"])
        watch.add(Observed(~errors_in(random, int(random.integers(2000, 20_000)), 0.15)), DEFAULTS.drift.min_change)
        shifts = watch.add(Observed(~errors_in(random, 3000, 0.5)), DEFAULTS.drift.min_change)
        found.append(shifts[0].at + 1 if shifts else np.inf)
    return f"Positives until drift finds a fall to 0.5: median {np.median(found):.0f}, at most {max(found)}"


def steady(allowed, traffics, kinds):
    heading = "| Errors | A minute | False pages a month (first): healthy | Marginal | Minutes to page | To clear |"
    return heading, [partial(steady_row, allowed, traffic, pattern) for pattern in kinds for traffic in traffics]


SECTIONS = {
    "engine": ("", [partial(same_as_the_engine, pattern) for pattern in TUNED]),
    "recall": steady(0.2, POSITIVES, TUNED),
    "thin": ("", [dead_model, slight_fall]),
    "segments": ("", [partial(many_segments, pattern) for pattern in TUNED]),
    "nightly": (
        "",
        [
            partial(nightly_labels, per_night, seconds, errors_first)
            for per_night, seconds in ((432, 0), (432, MINUTE), (7200, HOUR // 2))
            for errors_first in (True, False)
        ],
    ),
    "fpr": steady(0.001, NEGATIVES, TUNED),
    "untuned": steady(0.2, [Traffic(0.3, 360, 10), Traffic(5, 120, 3)], UNTUNED),
    "bounds": (
        "| Errors | Positives so far | Lower, upper bound missed: last 100 | Last 1,000 | All |",
        [partial(bounds_missed, pattern, count) for pattern in TUNED for count in (1000, 3000, 10_000, 50_000)],
    ),
    "advice": (
        "| Positives | Deviations apart | Sure | Of those, met on the next window |",
        [partial(advice, count, apart) for count in (100, 1000, 5000) for apart in (2.3, 2.48, 2.6, 2.75, 3.2)],
    ),
    "drift": ("", [*(partial(false_drift_alarms, pattern) for pattern in TUNED[:2]), positives_to_find_the_fall]),
}


def line(section, index):
    return SECTIONS[section][1][index](np.random.default_rng([2026, index, *section.encode()]))


def main():
    with Pool() as pool:
        for section in sys.argv[1:] or SECTIONS:
            heading, lines = SECTIONS[section]
            print(f"\n{section}\n{heading}".rstrip())
            for text in pool.imap(partial(line, section), range(len(lines))):
                print(text, flush=True)


if __name__ == "__main__":
    main()
