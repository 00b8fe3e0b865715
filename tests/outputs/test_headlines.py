"""No model is green without grounds."""

from dataclasses import replace

import pytest

from monitor.outputs.cautions import as_of
from monitor.outputs.headlines import headline_of, headline_of_all, worst_first
from monitor.outputs.text import text_report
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
    ("pause", "usual", "age", "too_long", "words"),
    [
        (1, 25, "", 40, "40 seconds"),
        (5 * MINUTE, 9 * MINUTE, "", 11 * MINUTE, "11 minutes"),
        (HOUR, 59 * MINUTE, ", as of 59 minutes ago", 3 * HOUR, "3 hours"),
    ],
)
def test_events_stop_after_twice_their_usual_pause_which_a_restart_remembers(rig, pause, usual, age, too_long, words):
    monitor = every(rig(objectives=RECALL), pause, 5).save().restart()
    assert headline(monitor.wait(usual)) == ("holds", HOLDS[1] + age)
    assert headline(monitor.wait(too_long - usual)) == unjudged(f"no event has come for {words}")
    assert headline(monitor.send(GOOD)) == HOLDS


def test_two_outages_do_not_put_it_off_past_the_alert(rig):
    monitor = every(every(every(rig(objectives=RECALL), 1, 5), HOUR, 2), 1, 5)
    assert headline(monitor.wait(16 * MINUTE)) == unjudged("no event has come for 16 minutes")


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


def test_default_labels_alone_are_no_labels(rig):
    objectives = [{"metric": "false_positive_rate", "max": 0.5}]
    monitor = rig(**JOINED, objectives=objectives, labels={"default_label": "0", "default_after": "1h"})
    for day in range(5):
        monitor.wait(DAY).send([{"id": f"{day}-{each}", "predicted": 0} for each in range(60)]).age()
    assert headline(monitor) == unjudged("no label has come for 4 days")


SCORED = [each | {"score": each["actual"] + number / 100} for number, each in enumerate(GOOD)]


@pytest.mark.parametrize(
    ("objective", "later", "words"),
    [
        (RECALL[0], [each | {"predicted": None} for each in SCORED], "none of the last 240 events had a prediction"),
        ({"metric": "roc_auc", "min": 0.6}, GOOD, "none of the last 240 events had a score"),
        (RECALL[0], GOOD[1:2] + UNLABELLED * 4, "only 6 of the last 246 events had a label"),
        (RECALL[0], GOOD, None),
        ({"metric": "roc_auc", "min": 0.6}, [each | {"predicted": None} for each in SCORED], None),
    ],
)
def test_events_that_go_on_without_what_an_objective_rests_on(rig, objective, later, words):
    monitor = every(rig(objectives=[objective]), MINUTE, 30, SCORED)
    assert headline(monitor) == HOLDS
    assert headline(every(monitor, MINUTE, 7, later)) == (unjudged(words) if words else HOLDS)


@pytest.mark.parametrize("live", [True, False])
@pytest.mark.parametrize(("lost", "what"), [("actual", "a label"), ("predicted", "a prediction")])
def test_a_version_that_serves_on_without_them_is_named(live, lost, what):
    monitor = Driver(live=live, objectives=RECALL, fields={"version": "v", "timestamp": "at"})
    for minute in range(37):
        both = [each | {"v": "1"} for each in SCORED]
        both += [each | {"v": "2"} | ({lost: None} if minute >= 30 else {}) for each in SCORED]
        monitor.wait(MINUTE).send([each | {"at": monitor.now} for each in both])
    state, words = headline(monitor)
    assert state == "unevaluable" and words.endswith(f"events in version 2 had {what}")


@pytest.mark.parametrize(
    ("lost", "days", "words"),
    [
        ("score", 14, "events had a score"),
        ("predicted", 14, "events had a prediction"),
        ("actual", 14, "it has hardly any labels in the file's last 5 days"),
        ("actual", 3, HOLDS[1]),  # They may be still to come.
    ],
)
def test_a_file_that_has_long_had_nearly_none_of_them(lost, days, words):
    rows = [each | {"at": START - hour * HOUR} for hour in range(21 * 24, 0, -1) for each in SCORED[:10]]
    for number, row in enumerate(rows[-days * 240 :]):
        row[lost] = None if number % 199 else row[lost]
    objectives = [*RECALL, {"metric": "roc_auc", "min": 0.6}]
    monitor = Driver(live=False, objectives=objectives, fields={"timestamp": "at"})
    assert headline(monitor.send(rows))[1].endswith(words)


def test_events_that_come_long_after_their_own_times_are_dated(rig):
    monitor = rig(objectives=RECALL, fields={"timestamp": "at"}).send(
        [each | {"at": START - 6 * HOUR} for each in GOOD]
    )
    assert headline(monitor.wait(5)) == ("holds", HOLDS[1] + ", as of 6 hours ago")
    assert as_of(monitor.snapshot()) == START - 6 * HOUR


def test_a_version_that_serves_without_labels_is_not_vouched_for_by_another(rig):
    both = [each | {"v": "1"} for each in GOOD] + [each | {"v": "2"} for each in UNLABELLED]
    monitor = every(rig(objectives=RECALL, fields={"version": "v"}), 10, 5, both)
    assert headline(monitor) == ("waiting", "Model default: no evidence yet for its objective in version 2")


def test_chance_misses_in_tiny_segments_do_not_colour_the_headline_but_a_likely_one_does(rig):
    def shop(name, caught, missed):
        return [{"actual": 1, "predicted": int(row < caught), "shop": name} for row in range(caught + missed)]

    monitor = rig(objectives=[RECALL[0] | {"per_segment": True}], segments=["shop"])
    monitor.send([each | {"shop": "big"} for each in GOOD] + shop("tiny", 2, 1) + [GOOD[1] | {"shop": "idle"}])
    assert {each["state"] for each in monitor.wait(5).report()["objectives"]} == {"holds", "doubtful", "waiting"}
    assert headline(monitor) == HOLDS
    assert headline(monitor.send(shop("tiny", 0, 2) + shop("bad", 0, 6)).wait(5))[0] in ("doubtful", "breached")


def test_rejections_count_against_the_model_that_they_name(rig):
    def of(name, events):
        return [each | {"model": name} for each in events]

    monitor = rig(objectives=RECALL, skip={"kind": ["ping"]})
    monitor.send(of("big", GOOD * 5 + [{"kind": "ping"}] * 99) + of("small", GOOD[:10] + [{}] * 90)).wait(5)
    assert [str(each) for _, each in worst_first(monitor.snapshot())] == [
        "Model small cannot be judged: 90 of its last 100 records were rejected",
        "Model big is breaching no objective",
    ]
    words = "cannot be judged: 100 of the last 400 records were rejected"
    assert all(words in str(each) for _, each in worst_first(monitor.send([{}] * 100).snapshot()))


def test_a_model_with_only_rejected_records_is_not_forgotten_but_a_stray_name_is(rig):
    def of_all():
        snapshot = monitor.snapshot()
        return str(headline_of_all(snapshot, [each for _, each in worst_first(snapshot)]))

    monitor = rig(objectives=RECALL).send(GOOD * 200 + [{"model": f"stray {n}"} for n in range(300)]).wait(5)
    assert of_all() == HOLDS[1]
    monitor.send([{"model": "new"}] * 30)
    assert of_all() == "1 of 2 models cannot be judged"
    assert text_report(monitor.snapshot()).startswith("Model new cannot be judged: all 30 of its latest records were")
    every(monitor, 10, 95)
    assert of_all() == HOLDS[1]


def test_a_file_says_which_model_stopped_early_and_which_ends_in_a_breach():
    def days(name, first, stop, events):
        times = range(first * 24, stop * 24)
        return [each | {"model": name, "at": START - 31 * DAY + hour * HOUR} for hour in times for each in events]

    good = GOOD[:8]
    rows = days("sound", 0, 30, good) + days("gone", 0, 2, good) + days("dead", 0, 29, good)
    rows += days("dead", 29, 30, BAD[:8]) + days("unlabelled", 0, 2, good) + days("unlabelled", 2, 30, UNLABELLED[:1])
    found = worst_first(Driver(live=False, objectives=RECALL, fields={"timestamp": "at"}).send(rows).snapshot())
    assert [(each.state, str(each).partition(", since")[0]) for _, each in found] == [
        ("warning", "Model dead ends the file in a breach of recall"),
        ("unevaluable", "Model gone cannot be judged: it has no event in the file's last 28 days"),
        ("unevaluable", "Model unlabelled cannot be judged: it has no label in the file's last 28 days"),
        ("holds", "Model sound is breaching no objective"),
    ]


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
