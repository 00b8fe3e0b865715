"""Objectives by incident, where the truth comes late as ranges, and in files."""

import random

import pytest

from monitor.commands.report import _check
from monitor.errors import MonitorError
from tests.alerting.detectors import (
    FALSE_ALARMS,
    INCIDENT_RECALL,
    LABELLED,
    RANGED,
    days_of,
    postmortems,
    run,
    series,
    tell,
)
from tests.alerting.streams import objective_of
from tests.driver import START, Driver
from tests.error_patterns import DAY

PAST = 1_700_000_000.0


def monitor_of(objective, **settings):
    return Driver(**RANGED, objectives=[objective], **settings)


def at_once(monitor, days, **outcomes):
    return run(monitor, days, hours=24 * days, **outcomes)


def test_false_alarms_wait_and_a_late_range_takes_them_back():
    monitor = monitor_of(FALSE_ALARMS)
    at_once(monitor, 3, alarms=3)
    events = at_once(monitor, 1, caught=20)
    assert monitor.states() == ["holds"] and objective_of(monitor)["message"].endswith("in about 3 days.")
    at_once(monitor, 2, alarms=3)
    assert days_of(monitor) == [(6, None)]
    late = {"id": "PM-1", "start": events[0]["at"], "end": events[-1]["at"]}
    assert days_of(tell(monitor.wait(DAY / 2), [late])) == [(6, 6.5)] and monitor.states() == ["holds"]
    assert days_of(tell(monitor, [late | {"end": late["start"] + 60}])) == [(6, 6.5), (6.5, None)]
    at_once(monitor, 3, alarms=1)
    assert days_of(monitor) == [(6, 6.5), (6.5, 9.5)]


def test_no_alarm_is_false_while_a_range_is_open():
    monitor = tell(monitor_of(FALSE_ALARMS), [{"id": "PM-1", "start": START}])
    at_once(monitor, 4, caught=20)
    assert monitor.result()["metrics"]["false_alarms"] == 0 and monitor.states() == ["open_range"]
    assert tell(monitor, [{"id": "PM-1"}]).states() == ["breached"]


def test_an_outage_does_not_clear_it_when_it_settles():
    monitor = monitor_of(FALSE_ALARMS)
    at_once(monitor, 3, alarms=20)
    run(monitor.wait(5 * DAY), 3, hours=24, alarms=20)
    assert days_of(monitor) == [(3, None)]


@pytest.mark.parametrize("seed", range(3))
def test_postmortems_in_any_order_page_once_for_a_detector_that_misses(seed):
    monitor = monitor_of(INCIDENT_RECALL)
    ranges = postmortems(at_once(monitor, 8, caught=2, missed=3))
    for each in random.Random(seed).sample(ranges, len(ranges)):
        tell(monitor, [each])
    assert days_of(monitor) == [(8, None)]


def test_late_postmortems_do_not_undo_a_recovery():
    monitor = monitor_of(INCIDENT_RECALL)
    old = postmortems(at_once(monitor, 10, missed=1))
    tell(monitor, old[:7])
    good = at_once(monitor, 15, caught=1)
    tell(monitor, postmortems(good))
    assert days_of(monitor) == [(10, 25)]
    tell(monitor, old[7:] + postmortems([each | {"actual": 1} for each in good[100::300]]))
    assert days_of(monitor) == [(10, 25)]
    assert days_of(tell(monitor, [{"id": each["id"]} for each in postmortems(good)])) == [(10, 25), (25, None)]


@pytest.mark.parametrize("order", [1, -1])
def test_a_sheet_is_judged_whole(order):
    monitor = monitor_of(INCIDENT_RECALL)
    ranges = postmortems(at_once(monitor, 4, missed=3) + at_once(monitor, 8, caught=4))[::order]
    for first in range(0, len(ranges), 8):
        assert not monitor.send_ranges(ranges[first : first + 8]).wait(1).engine.review(monitor.now)
    assert monitor.wait(5).states() == ["holds"] and not days_of(monitor)


def test_ranges_that_never_pause_are_judged_all_the_same():
    monitor = monitor_of(INCIDENT_RECALL)
    ranges = postmortems(at_once(monitor, 3, missed=3))
    states = [monitor.wait(30).send_ranges(ranges).states() for _ in range(3)]
    assert states == [["doubtful"], ["doubtful"], ["breached"]]


def test_misses_that_are_corrected_end_their_breach():
    monitor = monitor_of(INCIDENT_RECALL)
    events = at_once(monitor, 9, caught=1)
    right = postmortems(events)
    assert tell(monitor, [each | {"start": each["end"], "end": each["end"] + 60} for each in right]).states() == [
        "breached"
    ]
    assert tell(monitor, right).states() == ["holds"] and days_of(monitor) == [(9, 9)]


def test_flagging_everything_does_not_hold_before_it_settles():
    monitor = monitor_of(INCIDENT_RECALL)
    assert tell(monitor, postmortems(at_once(monitor, 1, caught=12, always=True))).states() == ["doubtful"]


def test_a_retired_models_breach_does_not_come_back():
    monitor = monitor_of(INCIDENT_RECALL)
    ranges = postmortems(at_once(monitor, 3, missed=3))
    tell(monitor, ranges[1:]).wait(8 * DAY).states()
    at_once(monitor, 1)
    assert days_of(tell(monitor, ranges[:1])) == [(3, 10)]


def test_another_settle_does_not_bring_a_breach_back(rig):
    monitor = rig(**RANGED, objectives=[FALSE_ALARMS])
    at_once(monitor, 2, alarms=20)
    run(monitor, 6, hours=48, alarms=1)
    assert days_of(monitor) == [(4, 6)] == days_of(monitor.save().restart(incidents={"settle": "7d"}))
    run(monitor, 6, hours=48, alarms=1)
    assert days_of(monitor.save().restart(incidents={"settle": "1h"})) == [(4, 6)]


def file_of(events, objectives=(FALSE_ALARMS, INCIDENT_RECALL), **settings):
    monitor = Driver(live=False, objectives=list(objectives), **LABELLED | settings)
    monitor.send(events)
    return monitor


def test_a_file_is_replayed_alike_in_any_order():
    events = series(PAST, 2, alarms=20, missed=6) + series(PAST + 2 * DAY, 4, alarms=1, caught=12)
    report, shuffled = (file_of(each).report() for each in (events, random.Random(0).sample(events, len(events))))
    assert (report["breaches"], report["objectives"]) == (shuffled["breaches"], shuffled["objectives"])
    assert [each["ended"] > PAST + 2 * DAY for each in report["breaches"]] == [True, True]


def test_a_file_without_times_has_a_recall_and_no_rate_a_day():
    events = [each | {"at": None} for each in series(PAST, 2, alarms=20, missed=6)]
    assert file_of(events).states() == ["no_times", "breached"] and not days_of(file_of(events))


def test_a_check_does_not_pass_for_a_detector_that_flags_everything():
    objectives = {"metric": "recall", "min": 0.5}, INCIDENT_RECALL
    assert _check(file_of(series(PAST, 2, caught=6), objectives).snapshot()) == 0
    with pytest.raises(MonitorError, match=r"cannot pass. Incident recall .* much is flagged outside incidents"):
        _check(file_of(series(PAST, 2, caught=6, always=True), objectives).snapshot())
