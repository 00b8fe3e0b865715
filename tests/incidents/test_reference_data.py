"""The Numenta Anomaly Benchmark's detectors by incident. The counts give its published scores."""

import numpy as np
import pandas as pd
import pytest

from monitor import evaluate
from tests.commands.test_reference_data import NAB
from tests.driver import Driver
from tests.services.monitor import result_in

# Caught, incidents, false alarms, rows to detect, and incident F1.
BY_INCIDENT = [
    (4, 5, 1, [89, 100, 103, 86], 0.799953),
    (3, 4, 5, [21, 266, 162], 0.499915),
    (0, 0, 3, [], None),
    (0, 3, 0, [], 0),
    (3, 3, 0, [67, 66, 67], 1),
]


def series(folder, name, dropped):
    table = pd.read_csv(folder / "nab" / f"{name}.csv", dtype={"anomaly_score": str}).iloc[dropped:]
    return table[["timestamp", "anomaly_score", "label"]].set_axis(["timestamp", "score", "actual"], axis=1)


def ranges_of(table):
    inside = table[table.actual == 1]
    return inside.groupby(table.actual.diff().ne(0).cumsum()).timestamp.agg(start="first", end="last")


def figures_of(report):
    figures = result_in(report)["metrics"]
    return [figures[name] for name in ("incidents_caught", "incidents", "false_alarms", "incident_f1")]


@pytest.mark.parametrize(("detector", "published"), [*zip(NAB, BY_INCIDENT, strict=True)], ids=[row[0] for row in NAB])
def test_from_labels_and_from_ranges_in_a_file_and_live(reference_data, detector, published):
    (name, threshold, dropped, *_), (*counts, rows, f1) = detector, published
    table, wanted = series(reference_data, name, dropped), pytest.approx([*counts, f1], abs=5e-7)
    bare, ranges = table.drop(columns="actual"), ranges_of(table)
    by_row = evaluate(table, threshold=threshold, by_incident=True, no_times=True).to_dict()
    assert figures_of(by_row) == wanted
    assert [each["detected"] - each["start"] for each in by_row["incidents"] if each["detected"]] == rows

    by_labels = evaluate(table, threshold=threshold, by_incident=True).to_dict()
    by_ranges = evaluate(bare.sample(frac=1, random_state=0), threshold=threshold, incidents=ranges).to_dict()
    assert figures_of(by_labels) == figures_of(by_ranges) == wanted
    assert by_labels["incidents"] == by_ranges["incidents"]

    settings = {"threshold": threshold, "fields": {"timestamp": "timestamp"}}
    labelled = Driver(incidents={"enabled": True}, **settings).send(table.to_dict("records"), 5000)
    assert figures_of(labelled.wait(8 * 86400).report()) == wanted  # A stream has no end, until it expires.
    ranged = Driver(kafka={"incidents_topic": "incidents"}, **settings).send(bare.to_dict("records"), 5000)
    assert figures_of(ranged.send_ranges(ranges.to_dict("records")).report()) == wanted


def test_three_series_as_entities_and_the_advice_for_them(reference_data):
    table = pd.concat(series(reference_data, name, dropped).assign(host=name) for name, _, dropped, *_ in NAB[:3])
    report = evaluate(table, threshold=NAB[0][1], entity="host")
    assert "Caught 7 of 9 incidents" in str(report) and figures_of(report.to_dict())[:3] == [7, 9, 9]
    advice = {each["incidents_caught"]: each for each in report.to_dict()["models"][0]["incident_thresholds"]}
    assert advice[7]["false_alarms"] <= 9 and max(advice) == 9
    assert "--by-incident" in evaluate(table, threshold=NAB[0][1]).to_dict()["models"][0]["notices"]["long_runs"]


@pytest.mark.parametrize("share", [0.01, 0.02, 0.05, 0.2, 0.5, 0.9, 0.99, 1])
def test_flags_without_skill_score_low(reference_data, share):
    table = series(reference_data, *NAB[0][:3:2]).drop(columns="score")
    for seed in range(3):
        flags = np.random.default_rng(seed).random(len(table)) < share
        figures = result_in(evaluate(table.assign(predicted=flags), by_incident=True).to_dict())["metrics"]
        assert figures["incident_f1"] < 0.15 and figures["incident_recall_by_chance"] > 0.8
