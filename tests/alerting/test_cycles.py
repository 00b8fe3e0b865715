"""Changes that recur at their time of day or week, and those that do not."""

from dataclasses import replace
from datetime import UTC, datetime

import numpy as np
import pytest

from monitor.alerting.changes import Drift
from tests.alerting.days import DAY, HOUR, MONDAY, SETTINGS, WEEK, Days, flat, play, square, take
from tests.driver import Driver
from tests.services.monitor import value_in

SHIFTS = Days(square, 20, labelled=False)


def news(report, since=0):
    return [each for each in report["changes"] if not each["expected"] and each["time"] >= since]


def test_the_usual_change_raises_nothing_after_a_restart_and_its_absence_does(rig):
    monitor, random = rig(now=MONDAY, **SETTINGS), np.random.default_rng(0)
    assert play(monitor, SHIFTS, random, 0, 3 * DAY, DAY / 8)
    monitor.save().restart()
    assert play(monitor, SHIFTS, random, 3 * DAY, 3.5 * DAY) == []
    today = [each for each in monitor.report()["changes"] if each["time"] > MONDAY + 3 * DAY]
    assert {(each["metric"], each["expected"], each["in_force"]) for each in today} == {
        ("flag_rate", True, False),
        ("score_distribution", True, False),
    }

    evening = 3 * DAY + 19.2 * HOUR
    late = replace(SHIFTS, extra=(evening, evening + 3 * HOUR, 2))
    raised = play(monitor, late, random, 3.5 * DAY, evening + HOUR, 900)
    assert {each.metric for each in raised} == {"flag_rate", "score_distribution"}
    assert all(each.time > MONDAY + evening and each.after > each.before for each in raised)
    assert play(monitor, late, random, evening + HOUR, 4 * DAY + 6 * HOUR, 900) == []


def test_a_file_learns_weekends_whatever_its_folds():
    columns = replace(SHIFTS, per_minute=10, weekend=-0.5, extra=(19.4 * DAY, 19.6 * DAY, 1)).between(
        np.random.default_rng(0), 0, 19.7 * DAY
    )
    found = []
    for size in (20_001, 10**6):
        monitor = Driver(live=False, **SETTINGS)
        for start in range(0, len(columns["at"]), size):
            take(monitor, {name: each[start : start + size] for name, each in columns.items()})
        found.append(monitor.report())
    assert found[0]["changes"] == found[1]["changes"]
    # Saturday has a weekday's level for some hours.
    assert 19.4 * DAY < min(each["time"] for each in news(found[0], MONDAY + 2 * WEEK)) - MONDAY < 19.5 * DAY
    assert any(each["expected"] for each in found[0]["changes"])


@pytest.mark.parametrize(("timezone", "alarms"), [("Europe/Paris", False), ("UTC", True)])
def test_the_cycle_follows_daylight_saving(timezone, alarms):
    start = datetime(2026, 3, 23, 23, tzinfo=UTC).timestamp()  # The clocks go forward five days later, at two.
    days = replace(SHIFTS, per_minute=40, start=start, clock=lambda at: (at + HOUR * (at > 5 * DAY + 2 * HOUR)) % DAY)
    monitor, random = Driver(**SETTINGS, timezone=timezone), np.random.default_rng(0)
    play(monitor, days, random, 0, 6 * DAY, DAY / 2)
    assert bool(news(monitor.report(), start + 5 * DAY)) == alarms


def test_a_stream_without_a_cycle_expects_nothing():
    monitor, random, days = Driver(**SETTINGS), np.random.default_rng(0), Days(flat, 30, labelled=False)
    for day, hour in enumerate((3, 14, 8, 20)):
        begins = day * DAY + hour * HOUR
        shifted = replace(days, extra=(begins, begins + 3 * HOUR, 1))
        play(monitor, shifted, random, day * DAY, (day + 1) * DAY, DAY)
        assert "flag_rate" in {each["metric"] for each in news(monitor.report(), MONDAY + begins)}
    assert not any(each["expected"] for each in monitor.report()["changes"])


def daily_dip(monitor, rate, days=4):
    """The flag rate is 0.2, but for three hours of each day."""
    random, at = np.random.default_rng(0), np.arange(0, (days - 1) * DAY + 14 * HOUR, 3.0)
    predicted = (random.random(len(at)) < np.where(abs(at % DAY - 13.5 * HOUR) < 1.5 * HOUR, rate, 0.2)).astype(int)
    for rows in np.array_split(np.arange(len(at)), 12):
        monitor.now = MONDAY + float(at[rows[-1]])
        take(monitor, {"at": MONDAY + at[rows], "predicted": predicted[rows]})
        if monitor.ledger.live:
            monitor.engine.review(monitor.now + 10)
    return monitor.wait(10).report()


@pytest.mark.parametrize("live", [True, False])
@pytest.mark.parametrize(
    ("rate", "objectives", "expected"),
    [(0.03, [], True), (0.03, [{"metric": "flag_rate", "min": 0.1}], False), (0, [], False)],
)
def test_neither_a_breach_nor_a_stoppage_is_learnt(live, rate, objectives, expected):
    report = daily_dip(Driver(live, **SETTINGS, objectives=objectives), rate)
    fall = report["changes"][-1]
    assert fall["time"] > MONDAY + 3 * DAY and fall["after"] < 0.1 and fall["expected"] == expected
    assert len(report["breaches"]) == 4 * len(objectives)


def test_an_expected_change_does_not_excuse_an_objective(rig):
    monitor = rig(now=MONDAY, **SETTINGS)
    daily_dip(monitor, 0.03)
    monitor.save().restart(windows=["1h"], objectives=[{"metric": "flag_rate", "min": 0.1}])
    random = np.random.default_rng(1)
    for _ in range(30):
        take(monitor.wait(55), {"at": np.full(60, monitor.now), "predicted": (random.random(60) < 0.03).astype(int)})
        report = monitor.wait(5).report()
    assert report["changes"][-1]["expected"] and report["objectives"][0]["state"] == "breached"


def test_an_expected_change_sets_no_gauge_and_the_state_stays_small():
    monitor = Driver(**SETTINGS)
    daily_dip(monitor, 0.03, days=25)
    assert value_in(monitor.series(), "classifier_drift", metric="flag_rate") == 0
    parts = dict(monitor.ledger.models["default"].accumulator(Drift).encode())
    [often], [seldom] = ([each for part, each in parts.items() if part.kind == kind] for kind in Drift.kinds)
    assert len(often) < 30_000 and len(seldom) <= 23 * 96
