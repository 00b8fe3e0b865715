"""No model is green without grounds."""

from dataclasses import replace

import pytest

from monitor.outputs.cautions import as_of
from monitor.outputs.headlines import headline_of, headline_of_all, worst_first
from monitor.status import ServiceStatus, SourceStatus
from tests.driver import Driver
from tests.rig import DAY, HOUR, JOINED, MINUTE, START

RECALL = [{"metric": "recall", "min": 0.8}]
GOOD = [{"actual": 1, "predicted": 1}, {"actual": 0, "predicted": 0}] * 20
BAD = [{"actual": 1, "predicted": 0}] * 300
UNLABELLED = [{"predicted": 0}] * 10
HOLDS = "holds", "Model default is breaching no objective"


def headline(monitor, *service):
    snapshot = monitor.snapshot(*service)
    found = headline_of(snapshot, snapshot.models[0])
    return found.state, str(found)


def unjudged(words):
    return "unevaluable", f"Model default cannot be judged: {words}"


def every(monitor, seconds, times, events=GOOD):
    for _ in range(times):
        monitor.wait(seconds).send(events).snapshot()
    return monitor


@pytest.mark.parametrize(
    ("pause", "usual", "too_long", "words"),
    [
        (1, 25, 40, "40 seconds"),
        (5 * MINUTE, 9 * MINUTE, 11 * MINUTE, "11 minutes"),
        (DAY, 890, 16 * MINUTE, "16 minutes"),
    ],
)
def test_events_have_stopped_after_twice_their_usual_pause_which_a_restart_remembers(
    rig, pause, usual, too_long, words
):
    monitor = every(rig(objectives=RECALL), pause, 5).save().restart()
    assert headline(monitor.wait(usual)) == HOLDS
    assert headline(monitor.wait(too_long - usual)) == unjudged(f"no event has come for {words}")
    assert headline(monitor.send(GOOD)) == HOLDS


def test_one_outage_is_not_taken_for_the_usual_pause(rig):
    monitor = every(every(every(rig(objectives=RECALL), 1, 5), HOUR, 1), 1, 5)
    assert headline(monitor.wait(MINUTE)) == unjudged("no event has come for 60 seconds")


def test_labels_that_stop_while_events_go_on_unless_nothing_needs_them(rig):
    for objectives, expected in (
        (RECALL, unjudged("no label has come for 2 minutes")),
        ([{"metric": "flag_rate", "max": 0.9}], HOLDS),
    ):
        assert headline(every(every(rig(objectives=objectives), 1, 5), 10, 12, UNLABELLED)) == expected


def test_nightly_labels_are_usual_and_default_ones_do_not_hide_that_they_stopped(rig):
    monitor = rig(**JOINED, objectives=RECALL, windows=["7d"], labels={"default_label": "0", "default_after": "2d"})

    def day(number, is_labelled):
        monitor.wait(DAY).send([{"id": f"{number}-{each}", "predicted": each % 2} for each in range(60)])
        if is_labelled:
            monitor.label((f"{number}-{each}", 1) for each in range(1, 60, 2))
        monitor.age().wait(10).snapshot()
        return headline(monitor.wait(10))

    assert [day(number, True) for number in range(5)][-1] == HOLDS == day(5, False)
    day(6, False)
    assert day(7, False) == unjudged("no label has come for 3 days")


def test_heavy_rejection_counts_for_a_quarter_of_an_hour_and_not_after_a_restart(rig):
    monitor = every(rig(objectives=RECALL).send(GOOD * 10 + [{}] * 700), 5, 1)
    assert headline(monitor) == unjudged("700 of the last 1,140 records were rejected")
    assert headline(every(monitor, 10, 92, GOOD[:2])) == HOLDS
    assert headline(monitor.send([{}] * 700).save().restart().send(GOOD)) == HOLDS


def test_a_file_is_judged_whole_and_never_waits():
    def of_file(events):
        return headline(Driver(live=False, objectives=RECALL).send(events).wait(DAY))

    assert of_file(GOOD * 25 + [{}] * 10) == HOLDS
    assert of_file((GOOD * 8)[:300] + [{}] * 700) == unjudged("700 of 1,000 records were rejected")
    assert (
        of_file([{"actual": 0, "predicted": 0}] * 9)[1] == "Model default: the file has no evidence for its objective"
    )


READING = ServiceStatus(START, SourceStatus(), catching_up=False)
BEHIND = SourceStatus(lag={("predictions", 0): 12000}, behind_since=START - HOUR)


@pytest.mark.parametrize(
    ("service", "words", "time"),
    [
        (replace(READING, source=SourceStatus(connected=False)), "the monitor cannot read its input", START + 5),
        (ServiceStatus(START, BEHIND, True), "the monitor is catching up, with 12,000 records to go", START - HOUR),
        (replace(READING, workers=0), "no worker is sending its counts", START + 15),
    ],
)
def test_a_monitor_that_is_not_reading_vouches_for_nothing_and_hides_no_breach(rig, service, words, time):
    healthy, broken = (every(rig(objectives=RECALL), 1, 5, each).wait(10) for each in (GOOD, BAD))
    assert headline(healthy, READING) == HOLDS and headline(broken, READING)[0] == "breached"
    assert headline(healthy, service) == unjudged(words)
    assert headline(broken, service) == ("breached", f"Model default is breaching its objective; {words}")
    assert as_of(healthy.snapshot(service)) == time


def test_models_come_worst_first_and_one_line_speaks_for_them_all(rig):
    def of(name, events):
        return [each | {"model": name} for each in events]

    def standing():
        snapshot = monitor.wait(5).snapshot()
        ranked = worst_first(snapshot)
        return [model.name for model, _ in ranked], str(headline_of_all(snapshot, [each for _, each in ranked]))

    mild = {"objectives": [RECALL[0] | {"severity": "warning"}]}
    monitor = rig(objectives=RECALL, models={"free": {"objectives": []}, "a-mild": mild}).send(of("gone", GOOD))
    monitor.wait(8 * DAY).send([each for name in ("m10", "m2", "free", "a-mild", "z") for each in of(name, GOOD)])
    assert standing() == (
        ["a-mild", "m2", "m10", "z", "free", "gone"],
        "No model is breaching an objective; 1 of 5 without one",
    )
    monitor.wait(MINUTE).send(of("z", BAD) + of("a-mild", BAD) + of("m2", GOOD) + of("free", GOOD))
    assert standing() == (["z", "a-mild", "m10", "m2", "free", "gone"], "2 of 5 models are breaching objectives")
