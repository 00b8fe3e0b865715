"""False pages and delays of the monitor's own decision, beside the naive rule: `python -m benchmarks.alerts`.

A model with recall 0.85 is held to 0.80, under default settings. Positives arrive at random. To cover years in minutes,
window counts come from running totals; a test checks that this gives the same decisions as the whole monitor.
"""

from dataclasses import dataclass

import numpy as np

from monitor.alerting.changes import BLOCKS, Drift
from monitor.config.settings import Settings
from monitor.stats.confusion import Outcomes
from monitor.stats.drift import RateWatch
from monitor.stats.judge import PATIENCE_SECONDS, Limit, RateJudge
from monitor.stats.time_window import PANES
from monitor.wiring import engine_for
from tests.score_shapes import as_events

HEALTHY, BROKEN, OBJECTIVE = 0.85, 0.5, 0.8
PREVALENCE = 0.05
REVIEW_SECONDS = 0.5
DAY, MONTH = 86400, 30 * 86400
DEFAULTS = Settings()


def pane_of(time, seconds):
    return np.floor(time * PANES / seconds)


def misses(random, count, recall, run_length=None):
    """Independent misses, or misses in runs of geometric length."""
    if run_length is None:
        return random.random(count) >= recall
    cycles = int(2 * count * (1 - recall) / run_length) + 20
    lengths = random.geometric([(1 - recall) / recall / run_length, 1 / run_length], (cycles, 2))
    return np.repeat(np.tile([False, True], cycles), lengths.ravel())[:count]


@dataclass
class Stream:
    time: np.ndarray
    missed: np.ndarray

    @staticmethod
    def of(random, per_minute, phases, run_length=None):
        """`phases` are (seconds, recall)."""
        times, missed, start = [], [], 0
        for seconds, recall in phases:
            count = random.poisson(per_minute * seconds / 60)
            times.append(start + np.sort(random.random(count)) * seconds)
            missed.append(misses(random, count, recall, run_length))
            start += seconds
        return Stream(np.concatenate(times), np.concatenate(missed))

    def ticks(self):
        """The reviews that matter: an event has come, a pane has gone, or patience has run out."""
        leaving = [(pane_of(self.time, each) + PANES + 1) * each / PANES for each in DEFAULTS.time_windows.values()]
        ticks = np.unique(np.concatenate([np.ceil(self.time / REVIEW_SECONDS) * REVIEW_SECONDS, *leaving]))
        ticks = np.union1d(ticks, ticks + PATIENCE_SECONDS)
        return ticks[ticks <= self.time[-1]]


def breaches(stream):
    """When each breach began and ended."""
    judge, test = RateJudge(), Limit("recall", OBJECTIVE, DEFAULTS.confidence)
    spans = DEFAULTS.time_windows
    horizon = max(spans.values())
    ticks, errors = stream.ticks(), np.concatenate(([0], np.cumsum(stream.missed)))
    ends = np.searchsorted(stream.time, ticks, side="right")
    starts = {
        name: np.searchsorted(stream.time, (pane_of(ticks, seconds) - PANES) * seconds / PANES)
        for name, seconds in spans.items()
    }
    for name in set(DEFAULTS.windows) - set(spans):
        start = np.maximum(ends - round(int(name) * PREVALENCE), 0)
        starts[name] = np.where(stream.time[np.minimum(start, len(stream.time) - 1)] >= ticks - horizon, start, ends)

    def reviews_needed(cleared, effect):
        """Under two standard deviations past the objective, no evidence can breach it, so a review can be skipped."""
        doubtful = np.zeros(len(ticks), dtype=bool)
        for start in (np.clip(cleared, each, ends) for each in starts.values()):
            excess = errors[ends] - errors[start] - (1 - OBJECTIVE) * (ends - start)
            doubtful |= excess > 2 * np.sqrt(OBJECTIVE * (1 - OBJECTIVE) * (ends - start) * effect)
        return np.append(np.flatnonzero(doubtful), len(ticks))

    def outcomes(start, end):
        wrong = int(errors[end] - errors[start])
        return Outcomes(tp=int(end - start) - wrong, fn=wrong)

    def newest_parts():
        for seconds in spans.values():
            edges = (pane_of(now, seconds) - np.arange(PANES + 1)) * seconds / PANES
            yield from (outcomes(start, end) for start in np.searchsorted(stream.time, edges))

    found, shown, tick, basis = [], 0, 0, None
    while True:
        # Once it rests on a hundred runs, a design effect over 10 does not fall to 6 between two reviews.
        effect = 6 if judge.clustering.effect > 10 and len(judge.clustering.errors) >= 100 else 1
        if basis != (basis := (sum(judge.cleared), effect)):
            needed = reviews_needed(*basis)
        if not judge.breach and judge.suspected is None:
            tick = needed[np.searchsorted(needed, tick)]
        if tick >= len(ticks):
            return found
        now, end, was = ticks[tick], ends[tick], judge.breach
        judge.clustering.add(stream.missed[shown:end])
        windows = {name: outcomes(start[tick], end) for name, start in starts.items() if start[tick] < end}
        judge.review(test, now, horizon, outcomes(0, end), windows, newest_parts)
        if judge.breach and not was:
            found.append([now, np.inf])
        elif was and not judge.breach:
            found[-1][1] = now
        shown, tick = end, tick + 1


def naive_pages(stream):
    """How often `recall[5m] < 0.8`, evaluated each minute, begins to hold."""
    ticks, errors = np.arange(60, stream.time[-1], 60), np.concatenate(([0], np.cumsum(stream.missed)))
    start, end = np.searchsorted(stream.time, ticks - 300), np.searchsorted(stream.time, ticks)
    low = errors[end] - errors[start] > (1 - OBJECTIVE + 1e-9) * (end - start)
    return int((low[1:] & ~low[:-1]).sum())


def false_pages(random, per_minute, months, run_length):
    """Each month begins with a new monitor, which has yet to learn how the errors cluster."""
    streams = (Stream.of(random, per_minute, [(MONTH, HEALTHY)], run_length) for _ in range(months))
    return np.mean([(naive_pages(stream), len(breaches(stream))) for stream in streams], axis=0)


def delays(random, per_minute, trials, run_length):
    """Median minutes from a fall to its page, and from the recovery to the page's end."""
    healthy = 2 * DAY if per_minute < 50 else 2 * 3600
    broken = (1200 if run_length else 360) / per_minute * 60
    to_page, to_clear = [], []
    for _ in range(trials):
        phases = [(healthy, HEALTHY), (broken, BROKEN), (3 * broken, HEALTHY)]
        during = [each for each in breaches(Stream.of(random, per_minute, phases, run_length)) if each[0] >= healthy]
        to_page.append(during[0][0] - healthy if during else np.inf)
        to_clear.append(during[-1][1] - healthy - broken if during else np.inf)
    return np.median(to_page) / 60, np.median(to_clear) / 60


def false_drift_alarms(random, events, run_length):
    ledger = engine_for(DEFAULTS, 0, live=False).ledger
    model, size = ledger.add_model("default"), 250_000
    codes = np.array([model.state.classes.admit(name, 1) for name in "01"], dtype=np.int32)
    for _ in range(events // size):
        actual = random.random(size) < PREVALENCE
        wrong = np.empty(size, dtype=bool)
        wrong[actual] = misses(random, actual.sum(), HEALTHY, run_length)
        wrong[~actual] = misses(random, (~actual).sum(), 0.98, run_length)
        flagged = actual ^ wrong
        scores = (flagged + random.random(size)) / 2
        ledger.fold(model, as_events(codes[1 * actual], scores, np.nan, codes[1 * flagged]), 0)
    return len(model.accumulator(Drift).changes)


def positives_to_find_the_fall(random, trials):
    found = []
    for _ in range(trials):
        watch = RateWatch(BLOCKS["recall"])
        watch.add(~misses(random, int(random.integers(2000, 20_000)), HEALTHY), DEFAULTS.drift.min_change)
        shifts = watch.add(~misses(random, 3000, BROKEN), DEFAULTS.drift.min_change)
        found.append(shifts[0].at + 1 if shifts else np.inf)
    return found


def main():
    random = np.random.default_rng(2026)
    for run_length in (None, 10):
        print(f"\nErrors {f'in runs averaging {run_length}' if run_length else 'independent'}\n")
        print("| Positives a minute | Months | Naive false pages a month | Ours | Minutes to page | Minutes to clear |")
        print("|---|---|---|---|---|---|")
        for per_minute, months in ((0.3, 60), (5, 30), (100, 6)):
            naive, ours = false_pages(random, per_minute, months, run_length)
            page, clear = delays(random, per_minute, 100, run_length)
            print(f"| {per_minute} | {months} | {naive:,.0f} | {ours:.2f} | {page:.1f} | {clear:.1f} |", flush=True)
        print(f"\nDrift alarms in 100 million steady events: {false_drift_alarms(random, 100_000_000, run_length)}")
    found = positives_to_find_the_fall(random, 1000)
    print(f"Positives until drift finds the fall: median {np.median(found):.0f}, at most {max(found)} in 1,000 trials")


if __name__ == "__main__":
    main()
