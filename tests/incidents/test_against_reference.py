"""Seeded streams through the monitor's own wiring, against the definitions."""

import random

import pytest

from monitor import evaluate
from monitor.incidents import kept, live, outcomes
from tests.incidents.reference import FIELDS, alarms_in, by_entity, expected, jostled, ranges_for, stream
from tests.rig import DAY, START
from tests.services.monitor import result_in

COUNTS = ("incidents", "incidents_caught", "false_alarms", "false_alarms_per_day", "time_to_detect_seconds")
RANGES = {"incidents_topic": "incidents"}
PAST = 1_700_000_000


def gap_of(seed):
    return (0, 0, 3, 60)[seed % 4]


def assert_agrees(report, events, names=None, **how):
    for region in (None, *{each["region"] for each in events}):
        figures, incidents = expected(events, region=region, **how)
        found = result_in(report, segment={"region": region} if region else {})["metrics"]
        assert {name: found[name] for name in names or figures} == pytest.approx(
            {name: figures[name] for name in names or figures}
        )
        if region is None:
            assert sorted(
                ((each["start"], each["entity"], each["detected"]) for each in report["incidents"]), key=repr
            ) == [(float(start), entity, detected and float(detected)) for start, entity, detected in incidents]


def in_batches(seed, events):
    rng, start = random.Random(seed), 0
    while start < len(events):
        yield events[start : (start := start + rng.choice([1, 2, 17, 120]))]


def frame(rows, *names):
    return {name: [each.get(name) for each in rows] for name in names or rows[0]}


def of_file(events, seed, ranges=None, **keywords):
    config = {"fields": FIELDS, "segments": ["region"], "incidents": {"gap": f"{gap_of(seed)}s"}}
    sheet = ranges and frame(ranges, "id", "host", "start", "end")
    return evaluate(frame(events), incidents=sheet, config=config, **keywords).to_dict()


@pytest.mark.parametrize("seed", range(16))
def test_labels_live_in_any_batches_across_restarts(rig, seed):
    rng, events, sent = random.Random(seed), stream(seed, START - DAY), []
    monitor = rig(fields=FIELDS, segments=["region"], incidents={"gap": f"{gap_of(seed)}s"})
    for batch in in_batches(seed, jostled(seed, events)):
        monitor.send(batch).wait(rng.choice([0, 100]))
        sent += batch
        if rng.random() < 0.3:
            monitor.save().send(events[-50:]).restart()  # What came after the checkpoint is forgotten.
        if rng.random() < 0.2 and len(sent) > 100:
            assert_agrees(monitor.report(), sent, gap=gap_of(seed))
    assert_agrees(monitor.report(), events, gap=gap_of(seed))
    assert monitor.report()["models"][0]["unfollowed_events"] == {}


@pytest.mark.parametrize("seed", range(16))
def test_ranges_live_before_among_and_after_their_events(rig, seed):
    rng, events = random.Random(seed), stream(seed, START - DAY, unlabelled=1)
    ranges, settle = ranges_for(seed, events), (0, DAY - 2000)[seed % 2]
    incidents = {"gap": f"{gap_of(seed)}s", "settle": f"{settle}s"}
    monitor, waiting = rig(fields=FIELDS, segments=["region"], kafka=RANGES, incidents=incidents), list(ranges)
    for batch in in_batches(seed, jostled(seed, events)):
        while waiting and rng.random() < (0.9, 0.4, 0)[seed % 3]:
            monitor.send([waiting.pop(0)], topic="incidents")
        monitor.send(batch).wait(rng.choice([0, 70])).snapshot()
        if rng.random() < 0.3:
            monitor.save().restart()
    monitor.send(waiting, topic="incidents")
    how = {"gap": gap_of(seed), "ranges": ranges, "settled": monitor.now - settle}
    figures, found = expected(events, **how)[0], result_in(report := monitor.report())["metrics"]
    assert {name: found[name] for name in COUNTS} == pytest.approx({name: figures[name] for name in COUNTS})
    assert found["incident_precision"] == pytest.approx(figures["incident_precision"], rel=0.03)
    # Whether a segment had events during a range of the whole model is only estimated.
    assert_agrees(report, events, ("incidents_caught", "false_alarms", "time_to_detect_seconds"), **how)


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("has_ranges", [False, True])
def test_a_file_in_any_order(seed, has_ranges):
    events = stream(seed, PAST)
    ranges = ranges_for(seed, events) if has_ranges else None
    report = of_file(random.Random(seed).sample(events, len(events)), seed, ranges)
    assert_agrees(report, events, gap=gap_of(seed), ranges=ranges, is_file=True)


@pytest.mark.parametrize("seed", range(4))
def test_rows_that_share_their_times_give_the_same_in_any_order(seed):
    events = [
        each | {"time": each["time"] // 30 * 30, "region": str(row % 3)} for row, each in enumerate(stream(seed, PAST))
    ]
    reports = [of_file(rows, seed) for rows in (events, random.Random(seed).sample(events, len(events)))]
    by_incident = [
        (
            each["incidents"],
            each["models"][0]["incident_thresholds"],
            [[own["metrics"][name] for name in (*COUNTS, "incident_f1")] for own in each["results"]],
        )
        for each in reports
    ]
    assert by_incident[0] == by_incident[1] and len(reports[0]["incidents"]) > 5


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("has_ranges", [False, True])
def test_advice_is_the_strictest_threshold_for_each_number_caught(seed, has_ranges):
    sign, direction = ((1, "higher"), (-1, "lower"))[seed // 4]
    events = [each | {"score": sign * each["score"]} for each in stream(seed, PAST, 150)]
    how = {"gap": gap_of(seed), "ranges": ranges_for(seed, events) if has_ranges else None, "is_file": True}

    def at(threshold):
        flagged = [each | {"predicted": int(sign * each["score"] >= sign * threshold)} for each in events]
        return expected(flagged, **how)[0]

    strictest = {}
    for threshold in sorted({each["score"] for each in events}, key=lambda each: sign * each):
        figures = at(threshold)
        strictest[figures["incidents_caught"]] = figures
    strictest.pop(0, None)
    advice = of_file(events, seed, how["ranges"], score_direction=direction)["models"][0]["incident_thresholds"]
    assert [each["incidents_caught"] for each in advice] == sorted(strictest)
    for each in advice:
        figures = strictest[each["incidents_caught"]]
        assert at(each["threshold"]) == figures
        names = ("false_alarms", "false_alarms_per_day", "incident_f1")
        assert [each[name] for name in names] == pytest.approx([figures[name] for name in names])


@pytest.mark.parametrize("seed", range(6))
def test_labels_from_a_file_of_their_own(seed):
    events = [each | {"id": row} for row, each in enumerate(stream(seed, PAST))]
    labels = [each for each in events if each["actual"] is not None]
    wrong_at_first = [each | {"actual": 1 - each["actual"]} for each in labels[::7]]
    bare = [each | {"actual": None} for each in events]
    report = of_file(bare + bare[:20], seed, labels=frame(wrong_at_first + labels[::-1], "id", "actual"))
    assert_agrees(report, events, gap=gap_of(seed), is_file=True)


@pytest.mark.parametrize("seed", range(4))
def test_a_time_window_has_what_counted_within_it(rig, seed):
    events = stream(seed, START - 3000, 300, unlabelled=1)
    ranges = ranges_for(seed, events)
    monitor = rig(fields=FIELDS, kafka=RANGES, windows=["30m"], incidents={"settle": "0s"})
    monitor.now = events[-1]["time"] + 5
    found = monitor.send(events).send(ranges, topic="incidents").result("30m")["metrics"]
    within = [expected(events, ranges=ranges, since=monitor.now - 1800 * each)[0] for each in (1, 65 / 64)]
    for name in ("incidents", "incidents_caught", "false_alarms"):
        assert within[0][name] <= found[name] <= within[1][name]
    assert 0 < found["false_alarms"] < monitor.result()["metrics"]["false_alarms"]
    assert found["false_alarms_per_day"] == pytest.approx(found["false_alarms"] * 48, rel=0.02)


@pytest.mark.parametrize("seed", range(4))
def test_counts_stay_exact_when_the_log_is_pooled(rig, monkeypatch, seed):
    monkeypatch.setattr(live, "_LOG_SLACK", 5)
    monkeypatch.setattr(outcomes, "_MOST_ROWS", 20)
    events, monitor = stream(seed, START - DAY, 1500), rig(fields=FIELDS)
    for batch in in_batches(seed, events):
        monitor.send(batch).wait(100)
    figures, found = expected(events)[0], monitor.result()["metrics"]
    rounded = ("time_to_detect_seconds", "incident_recall_by_chance")
    assert {name: found[name] for name in figures} == {
        name: pytest.approx(value, rel=0.032 if name in rounded else 1e-9) for name, value in figures.items()
    }


@pytest.mark.parametrize("seed", range(8))
def test_ranges_that_come_in_time_stay_counted_when_old_alarms_and_ranges_go(rig, monkeypatch, seed):
    monkeypatch.setattr(kept, "MOST_KEPT", 60)
    monkeypatch.setattr("monitor.incidents.ranges.MOST_RANGES", 20)
    events, rng = stream(seed, START - DAY, 1200, unlabelled=1), random.Random(seed)
    monitor, ranges = rig(fields=FIELDS, kafka=RANGES, incidents={"settle": "0s", "gap": f"{gap_of(seed)}s"}), []
    for start in range(0, len(events), 30):
        batch = events[start : start + 30]
        first, last = sorted(rng.sample(batch, 2), key=lambda each: each["time"])
        host = first["host"] if start % 120 else None
        ranges.append({"id": start + 1, "start": first["time"], "end": last["time"], "host": host})
        monitor.send(batch).send(ranges[-1:], topic="incidents").wait(100)
        if start % 300 == 0:
            monitor.save().restart()
    figures, found = expected(events, gap_of(seed), ranges)[0], monitor.result()["metrics"]
    assert (found["incidents"], found["false_alarms"]) == (figures["incidents"], figures["false_alarms"])
    # An alarm that has lost its flags counts as flagging throughout.
    unbroken = [
        {"host": alarm.entity, "time": time, "predicted": 1, "actual": None, "region": None}
        for series in by_entity(events).values()
        for alarm in alarms_in(series, gap_of(seed))
        for time in range(int(alarm.start), int(alarm.end))
    ]
    most = expected(events + unbroken, 0, ranges)[0]["incidents_caught"]
    assert figures["incidents_caught"] <= found["incidents_caught"] <= most
    assert monitor.report()["models"][0]["notices"].keys() <= {"always_flagging"}

    monitor.send([{"id": "late", "start": events[0]["time"], "end": events[50]["time"]}], topic="incidents")
    assert monitor.result()["metrics"]["incidents"] == figures["incidents"]
    assert "late_ranges" in monitor.report()["models"][0]["notices"]
