"""How well estimates foretell the labels: `python -m benchmarks.estimates [SEEDS] [SECTION...]`.

Every stream goes through the monitor's own engine and join, under a simulated clock.
"""

import csv
import os
import sys
from collections import defaultdict
from functools import cache
from itertools import islice
from pathlib import Path

import msgspec
import numpy as np
from river import datasets
from scipy.special import expit
from sklearn.datasets import load_digits
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from monitor.alerting.early_warnings import EarlyWarning
from monitor.config.settings import Settings
from monitor.events.records import Records
from monitor.stats.estimates import METRICS
from monitor.wiring import engine_for

START, HOUR, DAY = 1_800_000_000.0, 3600, 86400


class Replay:
    """Events are a dict of arrays: `actual`, `predicted`, `score` and perhaps `weight`."""

    def __init__(self, **settings):
        self.now, self._next_id = START, 0
        settings = msgspec.convert({"kafka": {"labels_topic": "labels"}} | settings, Settings)
        self.engine = engine_for(settings, self.now, joins_labels=True)
        self._due, self._labels = np.zeros(0), np.zeros((0, 2), dtype=np.int64)

    def play(self, events, seconds, delays):
        """The predictions of the next so many seconds. Each label comes after its delay, which may be infinite."""
        count = len(events["actual"])
        ids, times = self._next_id + np.arange(count), self.now + seconds * (np.arange(count) + 0.5) / count
        self._next_id, self.now = self._next_id + count, self.now + seconds
        self._send(
            "predictions", {name: each for name, each in events.items() if name != "actual"} | {"id": ids}, times
        )
        due = np.append(self._due, times + delays)
        labels = np.vstack((self._labels, np.column_stack((ids, events["actual"]))))
        come, waiting = due <= self.now, (due > self.now) & np.isfinite(due)
        self._send("labels", {"id": labels[come, 0], "actual": labels[come, 1]}, due[come])
        self._due, self._labels = due[waiting], labels[waiting]
        self._fold()
        return self

    def _send(self, topic, columns, times):
        rows = zip(*(each.tolist() for each in columns.values()), strict=True)
        if values := [msgspec.json.encode(dict(zip(columns, row, strict=True))) for row in rows]:
            self.engine.take(Records(topic, values, str, times), self.now)

    def _fold(self):
        join = self.engine.join
        self.engine.fold(self.now)
        if self.engine.ledger.settings.labels.default_label:
            join.pending.commit()
            join.sweep(self.now)
            self.engine.fold(self.now)

    def view(self):
        self.engine.review(self.now)
        return self.engine.snapshot(self.now).models[0]

    def figures(self, window):
        view = self.view()
        return view.result("", 0, window).class_figures.get(view.diagnosis.positive, {})


def truth_of(events):
    actual, flagged = events["actual"] == 1, events["predicted"] == 1
    weight = events.get("weight", np.ones(len(actual)))

    def share(hits, among):
        return weight[hits & among].sum() / weight[among].sum() if among.any() else np.nan

    auc = roc_auc_score(actual, events["score"], sample_weight=weight) if 0 < actual.sum() < len(actual) else np.nan
    return dict(
        zip(METRICS, (share(flagged, actual), share(actual, flagged), share(flagged, ~actual), auc), strict=True)
    )


class Scorecard:
    def __init__(self):
        self._rows, self.asked = defaultdict(list), 0

    def add(self, figures, truth, baseline):
        self.asked += 1
        for metric in METRICS:
            value, lower, upper = (figures.get(f"estimated_{metric}{each}") for each in ("", "_lower", "_upper"))
            if value is not None and not np.isnan([truth[metric], baseline[metric]]).any():
                errors = abs(value - truth[metric]), abs(baseline[metric] - truth[metric])
                self._rows[metric].append((*errors, lower <= truth[metric] <= upper, upper - lower))

    def means(self, metric):
        """The estimate's error, the baseline's, how often the interval held, and its width."""
        return np.mean(self._rows[metric], axis=0)

    def offered(self, metric):
        return len(self._rows[metric])

    def show(self, title, baseline="as before"):
        print(
            f"\n{title}\n| Metric | Estimates | Error | Error of {baseline} | Interval held | Width |\n"
            + "|---" * 6
            + "|"
        )
        for metric in (each for each in METRICS if self.offered(each)):
            error, plain, held, width = self.means(metric)
            offered = f"{self.offered(metric)} of {self.asked}"
            print(f"| {metric} | {offered} | {error:.4f} | {plain:.4f} | {held:.0%} | {width:.3f} |")


@cache
def bananas():
    """river's Bananas set, with a forest trained on 800 of its 5,300 rows. Returns the rest, scored."""
    rows = list(islice(datasets.Bananas(), None))
    inputs, actual = np.array([list(x.values()) for x, _ in rows]), np.array([int(y) for _, y in rows])
    forest = RandomForestClassifier(50, min_samples_leaf=3, random_state=0).fit(inputs[:800], actual[:800])
    return inputs[800:], actual[800:], forest.predict_proba(inputs[800:])[:, 1]


def by_region(random, chunks, size, steady=3):
    """After a steady start, each chunk is drawn around another point of the inputs. No row's label changes."""
    inputs, actual, score = bananas()
    for chunk in range(chunks):
        centre = inputs[random.integers(len(inputs))]
        nearness = np.exp(-((inputs - centre) ** 2).sum(axis=1) / (2 * 0.6**2)) if chunk >= steady else 0 * score + 1
        rows = random.choice(len(score), size, p=0.9 * nearness / nearness.sum() + 0.1 / len(score))
        yield {"actual": actual[rows], "predicted": (score[rows] >= 0.5).astype(int), "score": score[rows]}


@cache
def digits():
    """scikit-learn's digits, with a logistic regression that tells odd from even. Returns its test set too."""
    images, digit = load_digits(return_X_y=True)
    random = np.random.default_rng(0)
    seen, unseen = np.split(random.permutation(len(digit)), [900])
    noisy = images[seen] + random.normal(0, 3, images[seen].shape)
    return images[unseen], digit[unseen] % 2, LogisticRegression(C=0.01, max_iter=500).fit(noisy, digit[seen] % 2)


def harder_and_easier(random, chunks, size, steady=3):
    """After a steady start, each chunk favours or shuns the images that lie near the model's boundary."""
    images, actual, model = digits()
    score, distance = model.predict_proba(images)[:, 1], np.abs(model.decision_function(images))
    for chunk in range(chunks):
        odds = np.exp(random.uniform(-1.2, 0.4) * distance * (chunk >= steady))
        rows = random.choice(len(score), size, p=odds / odds.sum())
        yield {"actual": actual[rows], "predicted": (score[rows] >= 0.5).astype(int), "score": score[rows]}


def noisier_and_cleaner(random, chunks, size, steady=3):
    """After a steady start, the images grow noisier or cleaner with each chunk."""
    images, actual, model = digits()
    for chunk in range(chunks):
        rows, noise = random.integers(len(actual), size=size), random.uniform(0, 8) if chunk >= steady else 3
        score = model.predict_proba(images[rows] + random.normal(0, noise, (size, 64)))[:, 1]
        yield {"actual": actual[rows], "predicted": (score >= 0.5).astype(int), "score": score}


def one_chunk_late(card, chunks, steady=3, **settings):
    """Each hour's labels come during the next. "As before" is the newest chunk that has its labels."""
    replay, before = Replay(windows=["1h"], **settings), None
    for at, events in enumerate(chunks):
        figures, truth = replay.play(events, HOUR, HOUR).figures("1h"), truth_of(events)
        if at >= steady:
            card.add(figures, truth, before)
        before = truth
    return replay


def calibrated(random, size, mean=-2.0, spread=2.5, bias=0.0):
    """Scores that are true probabilities, unless `bias` is added to the odds of the labels."""
    margin = random.normal(mean, spread, size)
    actual = (random.random(size) < expit(margin + bias)).astype(int)
    return {"actual": actual, "predicted": (margin >= 0).astype(int), "score": expit(margin)}


def payments(random, size, mean=-12.0, spread=3.7):
    """About 0.2% are frauds. Of those that are not flagged, one in 20 is logged."""
    events = calibrated(random, size, mean, spread)
    events["predicted"] = (events["score"] >= 0.05).astype(int)
    weight = np.where(events["predicted"], 1.0, 20.0)
    logged = random.random(size) * weight < 1
    return events, {name: each[logged] for name, each in (events | {"weight": weight}).items()}


def shift(seeds):
    for title, stream in {
        "Digits: the mix of hard and easy images changes": harder_and_easier,
        "Bananas: the inputs jump from region to region": by_region,
        "Digits: the noise in the images changes, and with it what a score means": noisier_and_cleaner,
    }.items():
        card = Scorecard()
        for seed in seeds:
            one_chunk_late(card, stream(np.random.default_rng(seed), 23, 3000))
        card.show(title)


def california(_):
    if not (folder := os.environ.get("REFERENCE_DATA")):
        print("\nCalifornia needs REFERENCE_DATA.")
        return
    rows, labels = (
        list(
            csv.DictReader(Path(folder, "california", f"california_housing_analysis{end}.csv").read_text().splitlines())
        )
        for end in ("", "_gt")
    )
    actual = {each["id"]: int(each["clf_target"]) for each in labels}
    columns = {
        "actual": np.array([actual[each["id"]] for each in rows]),
        "predicted": np.array([int(each["y_pred"]) for each in rows]),
        "score": np.array([float(each["y_pred_proba"]) for each in rows]),
    }
    chunks = ({name: each[start : start + 730] for name, each in columns.items()} for start in range(0, 8030, 730))
    one_chunk_late(card := Scorecard(), chunks, steady=1)
    card.show("California housing, in chunks of 730")


def meaning(seeds):
    print("\nThe odds of a positive triple at every score, from chunk 0 on. Labels are one chunk late.")
    print("| Chunk | True recall | Estimate | From | To | Interval held |\n" + "|---" * 6 + "|")
    rows = defaultdict(list)
    for random in map(np.random.default_rng, seeds):
        replay = Replay(windows=["1h"])
        for chunk in range(-8, 4):
            events = calibrated(random, 5000, bias=np.log(3) * (chunk >= 0))
            figures, true = replay.play(events, HOUR, HOUR).figures("1h"), truth_of(events)["recall"]
            if chunk >= -1:
                value, lower, upper = (figures[f"estimated_recall{each}"] for each in ("", "_lower", "_upper"))
                rows[chunk].append((true, value, lower, upper, lower <= true <= upper))
    for chunk, own in rows.items():
        *figures, held = np.mean(own, axis=0)
        print(f"| {chunk} | {' | '.join(f'{each:.3f}' for each in figures)} | {held:.0%} |")


def chosen(seeds):
    card = Scorecard()
    for random in map(np.random.default_rng, seeds):
        replay = Replay(windows=["1h"])
        for at, events in enumerate(by_region(random, 23, 3000)):
            labelled = random.random(3000) < np.where(events["predicted"], 1, 0.02 + 0.3 * events["score"])
            figures = replay.play(events, HOUR, np.where(labelled, 1.0, np.inf)).figures("1h")
            if at >= 3:
                card.add(figures, truth_of(events), truth_of({name: each[labelled] for name, each in events.items()}))
    card.show("Bananas again. Flagged events are labelled, and 2 to 17% of the rest, by score", "the labels alone")


def fraud(seeds):
    """Flags are reviewed in an hour, and chargebacks take 30 to 60 days. From day 100, frauds stand out less."""
    for default_after in (30, 60):
        card, first, warned = Scorecard(), [], []
        for random in map(np.random.default_rng, seeds):
            replay = Replay(
                windows=["4d"],
                fields={"weight": "weight"},
                labels={"default_label": "0", "default_after": f"{default_after}d", "max_age": "90d"},
                objectives=[{"metric": "recall", "min": 0.65}],
            )
            days, past, warnings = [], [], []
            for day in range(4, 124, 4):
                every, logged = payments(random, 300_000, *(() if day <= 100 else (-8.0, 2.0)))
                chargebacks = np.where(logged["actual"], random.uniform(30, 60, len(logged["actual"])) * DAY, np.inf)
                figures = replay.play(logged, 4 * DAY, np.where(logged["predicted"], HOUR, chargebacks)).figures("4d")
                past.append(truth_of(every))
                if figures.get("estimated_recall") is not None:
                    days.append(day)
                    card.add(figures, past[-1], past[max(len(past) - 16, 0)])
                warnings += [day] * bool(replay.view().standing.early_warnings)
            first.append(min(days, default=None))
            warned.append(min(warnings, default=None))
        card.show(f"Fraud, with a default label after {default_after} days. First estimate on day {first}")
        recalls = [np.mean([each["recall"] for each in part]) for part in (past[:25], past[25:])]
        print(f"Recall falls from {recalls[0]:.2f} to {recalls[1]:.2f} after day 100. First warning on day {warned}")


def healthy(seeds):
    """Each hour's mean score wanders, and the limits are a little worse than the worst hour's true figures."""
    for size in (200, 2000):
        limits = {"recall": 0.57, "precision": 0.75, "roc_auc": 0.89}
        objectives = [{"metric": metric, "min": limit} for metric, limit in limits.items()]
        objectives.append({"metric": "false_positive_rate", "max": 0.085})
        looks = warnings = 0
        for random in map(np.random.default_rng, seeds):
            replay = Replay(objectives=objectives)
            for step in range(6 * 48):
                mean = -2 + 0.3 * np.sin(step / 144 * 2 * np.pi)
                replay.play(calibrated(random, size // 6, mean), 600, random.exponential(3 * HOUR, size // 6))
                transitions = replay.engine.review(replay.now)
                looks += 1
                warnings += sum(each.began and isinstance(each.subject, EarlyWarning) for each in transitions)
        print(f"\nA healthy model at {size} events an hour: {warnings} warnings in {looks / 144:.0f} days")


SECTIONS = {each.__name__: each for each in (shift, california, meaning, chosen, fraud, healthy)}

if __name__ == "__main__":
    count, *names = sys.argv[1:] if sys.argv[1:2] and sys.argv[1].isdecimal() else ["3", *sys.argv[1:]]
    for name in names or SECTIONS:
        SECTIONS[name](range(int(count)))
