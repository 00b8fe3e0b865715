"""Which events a window holds, after replays, wrong clocks and changes of its length."""

import random

import numpy as np
import pytest

from tests.driver import Driver
from tests.end_to_end.streams import OBJECTIVES, alarms_in, assert_describes, confusion_of, labels_of, states_in, stream
from tests.rig import DAY, HOUR, JOINED, MINUTE, START
from tests.services.monitor import value_in

HIT, MISS = {"actual": 1, "predicted": 1}, {"actual": 1, "predicted": 0}


@pytest.mark.parametrize("seed", range(4))
def test_a_count_window_holds_the_newest_by_record_time_however_partitions_are_read(rig, seed):
    chance, events = random.Random(seed), stream(3000, seed)
    times = np.linspace(START - 4 * DAY, START, len(events))
    partitions = [list(range(number, len(events), 6)) for number in range(6)]
    monitor = rig(windows=["300"], segments=["region"])
    while partitions := [each for each in partitions if each]:
        partition, count = chance.choice(partitions), chance.choice([1, 20, 400])
        rows, partition[:count] = partition[:count], []
        monitor.send([events[row] for row in rows], times[rows])
        if chance.random() < 0.1:
            monitor.save().restart()
    assert_describes(monitor.result("300"), events[-300:])
    assert_describes(monitor.result("300", segment={"region": "eu"}), [e for e in events if e["region"] == "eu"][-300:])


def test_ties_go_by_arrival_and_no_record_is_newer_than_the_clock(rig):
    monitor = rig(windows=["3"]).send([MISS] * 3, START + 365 * DAY).send([HIT] * 2)
    assert monitor.result("3")["confusion"] == {"1": {"1": 2, "0": 1}}


def test_a_report_keeps_the_order_of_its_rows():
    rows = [MISS | {"at": START}, HIT | {"at": START - DAY}]
    assert Driver(live=False, windows=["1"], fields={"timestamp": "at"}).send(rows).figures("1")["recall"] == 1


@pytest.mark.parametrize("dated_by_the_clock", [False, True])
@pytest.mark.parametrize("jump", [2 * DAY, 900 * DAY])
def test_windows_come_back_after_the_clock_has_jumped_ahead(rig, jump, dated_by_the_clock):
    monitor, events = rig(windows=["5m", "24h", "50"], segments=["region"], objectives=OBJECTIVES), stream(2000)
    for start in range(0, 1900, 19):
        monitor.wait(800).send(events[start : start + 19])
    monitor.wait(jump).send(events[1900:1950], monitor.now - (0 if dated_by_the_clock else jump))
    assert monitor.result("24h")["labelled"] == (50 if dated_by_the_clock else 0)
    monitor.save().restart().wait(4 - jump).send(events[1950:])

    during = [] if dated_by_the_clock else events[1900:1950]
    assert_describes(monitor.result("24h"), events[:1900] + during + events[1950:])
    assert monitor.result("5m")["confusion"] == confusion_of(events[1881:1900] + during + events[1950:])
    assert monitor.result("50")["confusion"] == confusion_of(events[-50:])
    monitor.wait(MINUTE).send(stream(5000, 1)).wait(MINUTE).send(stream(3000, 2, recall=0.3))
    assert "recall" in alarms_in(monitor.report())


def test_a_window_fills_again_after_the_clock_was_ahead_for_longer_than_its_length(rig):
    monitor = rig(windows=["5m"], objectives=OBJECTIVES[:1]).send([HIT]).wait(DAY)
    for _ in range(100):
        monitor.wait(4).send([HIT]).snapshot()
    result = monitor.save().wait(-DAY).restart().send([MISS] * 100, monitor.now - 1).result("5m")
    assert (result["confusion"], result["partial"]) == ({"1": {"0": 100}}, True)
    assert states_in(monitor.wait(2).report()) == ["breached"]


def test_a_model_that_begins_during_a_jump_costs_the_others_nothing(rig):
    monitor = rig().send([HIT]).wait(30 * DAY).send([HIT | {"model": "new"}], START).wait(-30 * DAY)
    assert monitor.send([HIT]).result("5m")["labelled"] == 2


def test_a_window_that_is_widened_after_a_jump_keeps_what_it_had(rig):
    monitor = rig(windows=["5m"]).send([HIT]).wait(DAY).send([MISS]).wait(MINUTE - DAY).save()
    assert monitor.restart(windows=["1h"]).send([HIT]).result("1h")["confusion"] == {"1": {"1": 2}}


def test_windows_come_back_after_the_clock_has_jumped_back(rig):
    monitor = rig().send([HIT] * 5).wait(-2 * DAY).send([MISS])
    assert monitor.result("24h")["labelled"] == 1
    assert monitor.wait(2 * DAY).send([HIT]).result("24h")["confusion"] == {"1": {"1": 6}}


def test_panes_that_have_left_a_window_do_not_pile_up(rig):
    monitor = rig(windows=["1m"])
    for _ in range(300):
        monitor.wait(1).send([HIT])
    monitor.send([HIT] * 500, monitor.now - np.arange(500) * 7).save()
    assert monitor.checkpoints.connection.execute("SELECT count(*) FROM parts WHERE kind = 'pane'").fetchone() <= (63,)


def test_a_widened_window_keeps_what_it_had_and_is_partial_until_it_has_filled(rig):
    monitor, events = rig(windows=["14d", "100"], segments=["region"], labels={"max_age": "99d"}, **JOINED), stream(400)
    wrong = [each | {"actual": 1 - each["actual"]} for each in events]
    for day in range(40):
        monitor.wait(DAY).send(wrong[10 * day : 10 * day + 10])
    assert [monitor.result(window)["partial"] for window in ("14d", "100", "all")] == [False] * 3

    wider = {"windows": ["30d", "200"]}
    monitor.save().restart(**wider).save().restart(**wider).wait(1).label(labels_of(events))
    assert_describes(monitor.result("30d"), events[250:])
    assert_describes(monitor.result("30d", segment={"region": "eu"}), [e for e in events[250:] if e["region"] == "eu"])
    kept = monitor.result("200")["labelled"]
    assert kept >= 100 and monitor.result("200")["confusion"] == confusion_of(events[-kept:])
    assert [monitor.result(window)["partial"] for window in ("30d", "200")] == [True, True]
    assert not list(monitor.folder.glob("aside-*"))

    later = stream(200, 1, first_id=400)
    for day in range(20):
        monitor.wait(DAY).send(later[10 * day : 10 * day + 10])
    assert_describes(monitor.result("30d"), events[290:] + later)
    assert [monitor.result(window)["partial"] for window in ("30d", "200")] == [False, False]


def test_a_window_is_partial_while_it_is_younger_than_its_length(rig):
    monitor = rig(windows=["1h", "24h"]).send([HIT], START - 2 * HOUR).send([HIT])
    assert [monitor.result(window)["partial"] for window in ("1h", "24h")] == [False, True]
    monitor.save().restart(windows=["30m", "1h", "24h"], segments=["region"]).send([HIT | {"region": "eu"}])
    added = [monitor.result("30m"), monitor.result("1h", segment={"region": "eu"})]
    assert [each["partial"] for each in added] == [True, True]
    assert not monitor.wait(31 * MINUTE).result("30m")["partial"]
    assert value_in(Driver().send([HIT]).series(), "classifier_partial", window="5m") == 1
