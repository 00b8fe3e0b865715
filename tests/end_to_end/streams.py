"""Seeded events, and what they should add up to, worked out without the monitor."""

from collections import Counter, defaultdict

import numpy as np
from sklearn.metrics import average_precision_score, roc_auc_score

OBJECTIVES = [{"metric": "recall", "min": 0.8}, {"metric": "false_positive_rate", "max": 0.05}]
REGIONS = ("eu", "us", "asia")


def stream(count, seed=0, recall=0.9, first_id=0):
    """A binary model with 20% positives and an FPR of 0.02. Its scores do not depend on `recall`."""
    random = np.random.default_rng(seed)
    actual = random.random(count) < 0.2
    predicted = random.random(count) < np.where(actual, recall, 0.02)
    score = 1 / (1 + np.exp(1 - random.normal(2.0 * actual)))
    columns = actual.astype(int), predicted.astype(int), score, random.choice(REGIONS, count)
    rows = zip(range(first_id, first_id + count), *(column.tolist() for column in columns), strict=True)
    return [dict(zip(("id", "actual", "predicted", "score", "region"), row, strict=True)) for row in rows]


def unlabelled(events):
    return [{name: value for name, value in each.items() if name != "actual"} for each in events]


def labels_of(events):
    return [(each["id"], each["actual"]) for each in events]


def confusion_of(events):
    confusion = defaultdict(dict)
    for (actual, predicted), count in Counter((each["actual"], each["predicted"]) for each in events).items():
        confusion[str(actual)][str(predicted)] = count
    return dict(confusion)


def counts_in(report):
    """Every count of a report, by model, segment and window."""
    return {
        (each["model"], *each["segment"].values(), each["window"]): (each["predictions"], each["confusion"])
        for each in report["results"]
    }


def assert_describes(result, events):
    """The counts are equal, and scikit-learn's areas lie within the stated error."""
    assert result["confusion"] == confusion_of(events)
    actual, score = ([each[name] for each in events] for name in ("actual", "score"))
    figures = result["classes"]["1"]
    for name, exact in (("roc_auc", roc_auc_score), ("pr_auc", average_precision_score)):
        assert abs(figures[name] - exact(actual, score)) <= figures[f"{name}_max_error"] + 1e-12
        assert figures[f"{name}_max_error"] < 0.05


def states_in(report):
    return [each["reason"] or each["state"] for each in report["objectives"]]


def alarms_in(report):
    return {change["metric"] for change in report["changes"] if change["in_force"]}
