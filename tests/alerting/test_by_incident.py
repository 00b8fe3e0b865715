"""Objectives by incident, where labels give the truth."""

import random

import numpy as np
import pytest
from scipy.stats import beta, chi2

from benchmarks import incident_alerts as simulated
from tests.alerting.detectors import FALSE_ALARMS, INCIDENT_RECALL, LABELLED, days_of, run, series
from tests.alerting.streams import objective_of
from tests.driver import Driver
from tests.error_patterns import DAY, HOUR
from tests.rig import CATCHING_UP
from tests.services.monitor import value_in

FAULTS = [(FALSE_ALARMS, {"alarms": 20}, {"alarms": 1}), (INCIDENT_RECALL, {"missed": 6}, {"caught": 12})]
each_objective = pytest.mark.parametrize(("objective", "broken", "healthy"), FAULTS)


def monitor_of(objective, **settings):
    return Driver(**LABELLED, objectives=[objective], **settings)


@pytest.fixture
def seeded():
    return np.random.default_rng(16)


def test_the_simulation_decides_as_the_whole_monitor_does(seeded):
    for direct, whole in simulated.both_ways(seeded, days=8, every=12 * HOUR):
        assert len(direct) == 1 and np.ravel(whole) == pytest.approx(np.ravel(direct), abs=HOUR)


@pytest.mark.parametrize(
    ("limit", "share", "pattern", "months", "most"),
    [
        (5, 1, simulated.steady, 24, 1),
        (5, 0.7, simulated.steady, 24, 0.1),
        (0.1, 0.7, simulated.steady, 200, 0.05),
        (1000, 0.7, simulated.by_day, 0.3, 0),
        (1000, 0.7, simulated.in_threes, 0.3, 0),
    ],
)
def test_false_pages_for_false_alarms_are_rare(seeded, limit, share, pattern, months, most):
    assert simulated.alarm_pages(seeded, limit, share, months, pattern) <= most


def test_false_pages_for_missed_incidents_are_rare(seeded):
    assert 0 < simulated.recall_pages(seeded, 100, 0.7, 6) <= 1 and not simulated.recall_pages(seeded, 1, 0.85, 200)


def test_quiet_nights_do_not_make_one_breach_many(seeded):
    assert simulated.alarm_fall(seeded, 200, 1.4, 6 * DAY, simulated.by_day, trials=2)[2] == 1


@pytest.mark.parametrize(
    ("objective", "error", "pages"),
    [
        (FALSE_ALARMS | {"max": 0.001}, {"alarms": 24}, False),
        (FALSE_ALARMS | {"max": 0}, {"alarms": 24}, True),
        (INCIDENT_RECALL | {"min": 0.9999}, {"missed": 24}, False),
        (INCIDENT_RECALL | {"min": 1}, {"missed": 24}, True),
    ],
)
@pytest.mark.parametrize("quiet_days", [0, 2])
def test_one_error_pages_only_if_the_limit_allows_none(objective, error, pages, quiet_days):
    monitor = monitor_of(objective)
    run(monitor, quiet_days, hours=48)
    run(monitor, 1 / 24, **error)
    assert monitor.states() == ["breached" if pages else "doubtful"]


def test_a_burst_pages_once_it_is_more_than_the_day_allows():
    monitor = monitor_of(FALSE_ALARMS)
    run(monitor, 1)
    for _ in range(6):
        assert not days_of(monitor)
        monitor.wait(2).send(
            [{"at": monitor.now + flag - 1, "host": "b", "actual": 0, "predicted": 1 - flag} for flag in (0, 1)]
        )
    assert monitor.states() == ["breached"]


@each_objective
def test_only_a_recovery_clears_it(objective, broken, healthy):
    monitor = monitor_of(objective)
    run(monitor, 2, **broken)
    assert monitor.wait(5 * DAY).states() == ["breached"]
    run(monitor, 0.25, hours=2)
    assert monitor.states() == ["breached"]
    run(monitor, 3, hours=24, caught=12, always=True)
    assert monitor.states() == ["breached"]
    run(monitor, 8, hours=96, alarms=1, actual=None)
    assert monitor.states() == ["breached"]
    run(monitor, 3, hours=24, **healthy)
    [(started, ended)] = days_of(monitor)
    assert monitor.states() == ["holds"] and started < 1 and ended > 10.25


def test_a_nightly_batch_is_no_outage():
    monitor = monitor_of(FALSE_ALARMS)
    for alarms in (20, 20, 20, 1, 1, 1):
        flags = [int(row % 5 == 0 and row < 5 * alarms) for row in range(100)]
        monitor.wait(DAY).send(
            [{"at": monitor.now - 100 + row, "actual": 0, "predicted": each} for row, each in enumerate(flags)]
        )
        states = monitor.states()
    assert states == ["holds"] and len(days_of(monitor)) == 1


@each_objective
def test_flagging_everything_never_holds(objective, broken, healthy):
    monitor = monitor_of(objective)
    run(monitor, 2, hours=48, **healthy)
    run(monitor, 0.1, caught=12, always=True)
    assert "is doubtful" in (words := objective_of(monitor)["message"]) and "most of the latest events" in words
    run(monitor, 1, caught=12, always=True)
    assert monitor.states() == ["always_flagging"]


def test_a_flood_pages_though_it_flags_half_of_all_events():
    monitor = monitor_of(FALSE_ALARMS)
    events = [each | {"predicted": int(row % 3 > 0)} for row, each in enumerate(series(monitor.now, 1))]
    assert monitor.wait(DAY).send(events).states() == ["breached"]


def test_one_catch_does_not_vouch_for_a_poor_record():
    monitor = monitor_of(INCIDENT_RECALL)
    run(monitor, 3, hours=72, missed=1)
    run(monitor, 2, hours=48, caught=1)
    assert (objective_of(monitor)["state"], objective_of(monitor)["value"]) == ("doubtful", 0.4)


@each_objective
def test_a_restart_changes_nothing(rig, objective, broken, healthy):
    restarted, unbroken = rig(**LABELLED, objectives=[objective]), monitor_of(objective)
    for outcomes in (broken, broken, healthy, healthy):
        for monitor in (restarted.save().restart(), unbroken):
            run(monitor, 1, hours=24, **outcomes)
        assert (days_of(restarted), objective_of(restarted)) == (days_of(unbroken), objective_of(unbroken))
    assert len(days_of(restarted)) == 1 and unbroken.states() == ["holds"]


@each_objective
def test_a_new_objective_records_no_old_breach(rig, objective, broken, healthy):
    monitor = rig(**LABELLED)
    for days, outcomes in ((2, broken), (4, healthy), (2, broken)):
        run(monitor, days, hours=96, **outcomes)
    assert days_of(monitor.save().restart(objectives=[objective])) == [(8, None)]
    other = objective | ({"max": 6} if "max" in objective else {"min": 0.6})
    assert days_of(monitor.save().wait(DAY).restart(objectives=[other])) == [(8, 9), (9, None)]


@each_objective
def test_a_backlog_is_recorded_and_does_not_page(rig, objective, broken, healthy):
    monitor = rig(**LABELLED, objectives=[objective])
    events = series(monitor.now, 2, **broken) + series(monitor.now + 2 * DAY, 4, **healthy)
    for part in (events[:288], events[288:]):
        assert monitor.wait(3 * DAY).send(part).report(CATCHING_UP)["objectives"][0]["state"] == "waiting"
    assert not monitor.engine.review(monitor.now)
    [(started, ended)] = days_of(monitor)
    assert started < 1 and 2 < ended < 5


@each_objective
def test_events_a_little_out_of_order_page_once(objective, broken, healthy):
    monitor, jitter = monitor_of(objective), random.Random(0)
    events = series(monitor.now, 2, **broken) + series(monitor.now + 2 * DAY, 3, **healthy)
    events.sort(key=lambda each: each["at"] + jitter.uniform(0, HOUR))
    for first in range(0, len(events), 25):
        monitor.now = max(each["at"] for each in events[: first + 25])
        monitor.send(events[first : first + 25]).engine.review(monitor.now)
    assert len(days_of(monitor)) == 1 and monitor.states() == ["holds"]


@each_objective
def test_a_clock_that_jumps_neither_clears_nor_pages_again(objective, broken, healthy):
    monitor = monitor_of(objective)
    run(monitor, 2, hours=48, **broken)
    assert [monitor.wait(days * DAY).states() for days in (5, -7, 2)] == [["breached"]] * 3
    run(monitor, 3, hours=24, **healthy)
    assert len(days_of(monitor)) == 1 and monitor.states() == ["holds"]


def test_each_model_and_segment_is_judged_alone():
    monitor = monitor_of(
        INCIDENT_RECALL | {"per_segment": True}, segments=["zone"], models={"shadow": {"severity": "none"}}
    )
    start = monitor.now
    for model, zone, outcome in (("live", "x", "caught"), ("live", "y", "missed"), ("shadow", "x", "missed")):
        monitor.now = start + 2 * DAY
        monitor.send(series(start, 2, **{outcome: 6}, model=model, zone=zone, host=zone))
    assert monitor.states() == ["holds", "breached", "breached"]
    severities = [each.value for each in monitor.series() if each.name.endswith("objective_severity")]
    assert sorted(severities) == [0, 2]


def test_a_pooled_segments_old_breach_does_not_page_again():
    monitor = monitor_of(INCIDENT_RECALL | {"per_segment": True}, segments=["zone"], max_segment_values=1)
    run(monitor, 2, hours=48, missed=6, zone="old")
    run(monitor, 6, hours=72, zone="extra")
    run(monitor, 2, hours=48, zone="new")
    run(monitor, 1, hours=24, caught=1, zone="extra")
    assert [each["segment"] for each in monitor.report()["breaches"]] == [{"zone": "old"}]
    run(monitor, 2, hours=48, missed=6, zone="extra")
    assert monitor.report()["breaches"][-1]["segment"] == {"zone": "__other__"}


def test_the_gauges_have_exact_bounds():
    monitor = Driver(**LABELLED, objectives=[FALSE_ALARMS, INCIDENT_RECALL], windows=["30d"])
    run(monitor, 3, hours=72, alarms=20, caught=2, missed=6)
    gauges, days = monitor.series(), 3 - 600 / DAY

    def figures(metric):
        return [value_in(gauges, f"classifier_objective_{each}", metric=metric) for each in ("value", "bound")]

    assert figures("false_alarms_per_day") == pytest.approx([60 / days, chi2.ppf(0.001, 120) / 2 / days], rel=1e-4)
    assert figures("incident_recall") == pytest.approx([0.25, beta.ppf(0.999, 7, 18)])


def test_the_sentences_have_the_right_units_and_pace():
    monitor = Driver(**LABELLED, objectives=[FALSE_ALARMS, INCIDENT_RECALL])
    run(monitor, 14, hours=168, alarms=3, caught=1 / 7)
    alarms, recall = (each["message"] for each in monitor.report()["objectives"])
    assert (
        " a day (3 in 24 hours) in the last 24 hours. At this traffic, a rise to 20 a day would page in about 16 hours"
        in alarms
    )
    assert "1 (2 of 2 caught) in all. At this traffic, a fall to 0.37 would page in about 7 months" in recall
