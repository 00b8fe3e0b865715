"""Events for a recall objective."""

import numpy as np

from monitor.outputs.report import overview
from tests.error_patterns import errors_in, independent

RECALL = {"metric": "recall", "min": 0.8}


def positives(missed, **fields):
    return [{"actual": 1, "predicted": int(not each), **fields} for each in missed]


def at_recall(recall, count, seed=0, pattern=independent, **fields):
    """With one negative, so that the classes are known to be 0 and 1."""
    missed = errors_in(np.random.default_rng(seed), count, 1 - recall, pattern)
    return [{"actual": 0, "predicted": 0, **fields}, *positives(missed, **fields)]


def paced(events, start, end):
    """Each is given a time `at`, evenly."""
    times = np.linspace(start, end, len(events) + 1)[1:].tolist()
    return [each | {"at": time} for each, time in zip(events, times, strict=True)]


def overview_of(monitor):
    """For a loop: the report without its `results`, which are nearly all of its cost."""
    return overview(monitor.snapshot())


def objective_of(monitor):
    [verdict] = monitor.report()["objectives"]
    return verdict


def state(monitor):
    return objective_of(monitor.wait(5))["state"]


def spans(monitor):
    return [(each["started"], each["ended"]) for each in monitor.report()["breaches"]]
