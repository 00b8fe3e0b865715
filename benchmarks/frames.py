"""`evaluate` beside scikit-learn, on rows in memory. `python -m benchmarks.frames` needs no broker."""

import time
from collections import Counter
from statistics import median

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
from sklearn.metrics import average_precision_score, confusion_matrix, roc_auc_score

from benchmarks import workload
from benchmarks.draining import table
from monitor import Monitor, evaluate
from tests.services.monitor import result_in

ROUNDS = 3
UPDATES = 1_000_000


def timed(work):
    """The result, the seconds by the clock, and those of the processor."""
    began = time.monotonic(), time.process_time()
    return work(), time.monotonic() - began[0], time.process_time() - began[1]


def usual(actual, predicted, score):
    cells = np.ndenumerate(confusion_matrix(actual, predicted))
    counts = Counter({(str(one), str(other)): count for (one, other), count in cells})
    return counts, {"roc_auc": roc_auc_score(actual, score), "pr_auc": average_precision_score(actual, score)}


def check(report, counts, areas):
    result = result_in(report)
    assert workload.counts_in(result) == counts
    figures = result["classes"]["1"]
    assert all(abs(figures[name] - area) <= figures[f"{name}_max_error"] + 1e-9 for name, area in areas.items())


def evaluating(events):
    actual, predicted, score = workload.binary_columns(np.random.default_rng(0), events)
    columns = {"actual": actual, "predicted": predicted, "score": score}
    times = np.datetime64("2024-01-01") + np.arange(events) * np.timedelta64(100, "ms")
    frames = {
        "a dict of arrays": columns,
        "pandas": pd.DataFrame(columns),
        "Polars": pl.DataFrame(columns),
        "Arrow": pa.table(columns),
        "pandas, with labels as floats": pd.DataFrame(columns).astype(float),
        "pandas, with float32 scores": pd.DataFrame(columns).astype({"score": "float32"}),
        "pandas, with times": pd.DataFrame(columns | {"timestamp": times}),
    }
    seconds = {name: [] for name in ("scikit-learn", *frames)}
    for _ in range(ROUNDS):
        expected, *spent = timed(lambda: usual(actual, predicted, score))
        seconds["scikit-learn"].append(spent)
        for name, frame in frames.items():
            report, *spent = timed(lambda frame=frame: evaluate(frame).to_dict())
            check(report, *expected)
            seconds[name].append(spent)
    medians = {name: [*map(median, zip(*each, strict=True))] for name, each in seconds.items()}
    unit = medians["scikit-learn"][0]
    rows = [[name, f"{clock:.2f} s", f"{cpu:.2f} s", f"{unit / clock:.1f}x"] for name, (clock, cpu) in medians.items()]
    table([f"`evaluate` on {events:,} rows", "Time", "CPU time", "Against scikit-learn"], rows)


def updating(events):
    columns = workload.binary_columns(np.random.default_rng(0), events)
    rows, live = list(zip(*(each.tolist() for each in columns), strict=True)), Monitor(min_recall=0.8)

    def work():
        for actual, predicted, score in rows:
            live.update(actual=actual, predicted=predicted, score=score)
        return live.report().to_dict()

    report, *spent = timed(work)
    check(report, *usual(*columns))
    table(
        ["", "Time", "CPU time"], [["`Monitor.update`, a call", *(f"{each / events * 1e6:.1f} µs" for each in spent)]]
    )


def main(events=5_000_000):
    evaluating(events)
    updating(min(events, UPDATES))


if __name__ == "__main__":
    main()
