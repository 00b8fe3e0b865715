"""The timeline of all events, and the trends that are drawn from it, against the raw rows."""

import numpy as np
import pytest

from monitor.outputs.page.data import live_data
from tests.driver import Driver
from tests.rig import DAY, HOUR, JOINED, START


def timeline_of(monitor):
    model = monitor.snapshot().models[0]
    return model.result("", 0, "all").timeline(model.diagnosis.classes.index("1"))


def assert_holds(timeline, time, actual, predicted, weight=1):
    assert timeline.is_dated and len(timeline.end) <= 128 and (timeline.start[1:] > timeline.end[:-1]).all()
    inside = (time >= timeline.start[:, None]) & (time <= timeline.end[:, None])
    assert (inside.sum(axis=0) == 1).all()
    for name, (label, flag) in {"tp": (1, 1), "fn": (1, 0), "fp": (0, 1), "tn": (0, 0)}.items():
        assert getattr(timeline, name) == pytest.approx(inside @ (weight * ((actual == label) & (predicted == flag))))


@pytest.mark.parametrize("seed", range(4))
def test_each_stretch_holds_the_events_of_its_span_in_any_order(seed):
    random = np.random.default_rng(seed)
    time = np.append(START - random.exponential(10.0**seed * HOUR, 2999).round(3), 1e9)
    (actual, predicted), weight = random.integers(2, size=(2, 3000)), random.choice([0.1, 1, 20], 3000)
    columns = {"at": time, "actual": actual, "predicted": predicted, "w": weight}
    rows = [
        dict(zip(columns, row, strict=True)) for row in zip(*(each.tolist() for each in columns.values()), strict=True)
    ]
    timeline = timeline_of(Driver(live=False, fields={"timestamp": "at", "weight": "w"}).send(rows, batch=700))
    assert_holds(timeline, time, actual, predicted, weight)
    assert len(timeline.end) > 30


def test_events_of_one_moment_keep_their_order():
    timeline = timeline_of(Driver().send([{"actual": 1, "predicted": int(row < 640)} for row in range(1000)]))
    assert not timeline.is_dated and (timeline.start[0], timeline.end[-1]) == (1, 1000)
    assert timeline.fn[timeline.end <= 640].sum() == 0 and timeline.tp[timeline.start > 640].sum() == 0


def test_it_follows_corrections_across_a_restart(rig):
    random, monitor = np.random.default_rng(0), rig(**JOINED)
    (actual, predicted), time = random.integers(2, size=(2, 600)), START + np.arange(600) // 3 * 600.0 + 600
    for rows in np.arange(600).reshape(20, 30).tolist():
        monitor.wait(6000).send([{"id": row, "predicted": int(predicted[row])} for row in rows], time[rows])
        monitor.label(((row, int(actual[row])) for row in rows), time[rows])
    changed = random.choice(600, 150, replace=False).tolist()
    actual[changed] ^= 1
    monitor.save().restart().wait(HOUR).label((row, int(actual[row])) for row in changed)
    assert_holds(timeline_of(monitor), time, actual, predicted)


def test_a_rare_miss_keeps_its_own_date_and_no_line_joins_it_to_the_next():
    time = START - 200 * DAY + np.arange(4800) * HOUR
    april, july = time[1000:1010], time[3200:3210]
    rows = [{"at": at, "actual": int(at in april or at in july), "predicted": int(at in july)} for at in time.tolist()]
    data = live_data(Driver(live=False, fields={"timestamp": "at"}).send(rows).snapshot(), {"window": "all"})
    recall, others = data["views"][0]["trends"]["rates"].values()
    assert (recall["hits"], recall["trials"], recall["after_gap"]) == ([0, 10], [10, 10], [True, True])
    for start, end, own in zip(recall["start"], recall["end"], (april, july), strict=True):
        assert own[0] - 4 * DAY < start <= own[0] and own[-1] <= end < own[-1] + 4 * DAY
    assert others["after_gap"].count(True) == 1
