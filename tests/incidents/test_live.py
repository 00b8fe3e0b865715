"""What a live monitor does at the edges: late events, idle and surplus entities, ranges, and changed settings."""

import pytest

from monitor import Monitor
from monitor.incidents import live
from tests.driver import Driver
from tests.incidents.reference import FIELDS
from tests.rig import CATCHING_UP, DAY, HOUR, START
from tests.services.monitor import result_in

RANGES = {"incidents_topic": "incidents"}


def story(text, host="a", start=START - 1000, step=1, **others):
    """One event a letter: `.` is quiet, `f` a flag, `i` a positive, `c` a flagged positive, and `?` has no label."""
    return [
        {
            "host": host,
            "time": start + row * step,
            "actual": None if letter == "?" else int(letter in "ic"),
            "predicted": int(letter in "fc"),
            "score": 0.9 if letter in "fc" else 0.1,
        }
        | others
        for row, letter in enumerate(text)
    ]


def counts(monitor, *window, **where):
    figures = monitor.result(*window, **where)["metrics"]
    return figures["incidents_caught"], figures["incidents"], figures["false_alarms"]


def notices(monitor):
    return monitor.report()["models"][0]["notices"]


@pytest.mark.parametrize(
    ("text", "gap", "expected"),
    [
        ("..ii", 0, (0, 0, 0)),
        ("..iic", 0, (1, 1, 0)),
        ("..ii.", 0, (0, 1, 0)),
        (".i??i.", 0, (0, 1, 0)),
        (".ffcff.", 0, (1, 1, 0)),
        (".f", 0, (0, 0, 0)),
        (".f..f....", 0, (0, 0, 2)),
        (".f..f....", 1, (0, 0, 2)),
        (".f..f....", 2, (0, 0, 1)),
        (".fif....", 1, (0, 1, 0)),
    ],
)
def test_when_things_count(text, gap, expected):
    assert counts(Driver(fields=FIELDS, incidents={"gap": f"{gap}s"}).send(story(text), 1)) == expected


def test_an_event_too_late_for_its_place_is_counted_by_name(rig):
    monitor = rig(fields=FIELDS).send(story("." * 50)).wait(100).send(story(".", start=START - 900))
    monitor.send(story("c", start=START - 960.5) + story("c", start=START - 990.5))
    assert counts(monitor) == (1, 1, 0)
    report = monitor.save().restart().report()
    assert report["models"][0]["unfollowed_events"] == {"out_of_order": 1}
    assert result_in(report)["labelled"] == 53 and "too late" in notices(monitor)["unfollowed_events"]


def test_a_series_that_is_scattered_over_partitions_is_put_together():
    events = story("..ic..f..ii." * 50)
    monitor = Driver(fields=FIELDS).send(events[2::3]).wait(5).send(events[::3]).wait(5).send(events[1::3])
    assert counts(monitor) == (50, 100, 50)


def test_in_a_replay_an_event_whose_time_cannot_be_read_is_left_out():
    monitor = Driver(fields=FIELDS).send(story(".c.", start=START - 9 * DAY) + story("c", time="soon"))
    assert counts(monitor) == (1, 1, 0) and monitor.report()["models"][0]["unfollowed_events"] == {"no_time": 1}


def test_figures_are_withheld_while_many_events_are_left_out():
    monitor = Driver(fields=FIELDS, objectives=[{"metric": "incident_recall", "min": 0.7}])
    monitor.send(story(".c." * 30)).wait(100).send(story(".", start=START - 900))
    assert monitor.states() == ["holds"]
    monitor.send(story(".i." * 20, start=START - 2000))
    assert counts(monitor) == (None, None, None) and monitor.states() == ["unfollowed_events"]
    series = monitor.exposition()
    assert 'classifier_monitor_unfollowed_events_total{model="default",reason="out_of_order"} 60.0' in series
    assert "classifier_incident_recall{" not in series


@pytest.mark.parametrize("kafka", [{}, RANGES])
def test_entities_past_the_limit_wait_until_idle_ones_expire(rig, monkeypatch, kafka):
    monkeypatch.setattr(live, "MOST_ENTITIES", 3)
    monitor = rig(fields=FIELDS, retire_after="1h", kafka=kafka, incidents={"settle": "0s"})
    monitor.send(story(".ii", "a") + story(".f", "b") + story("..", "c") + story(".c.", "d"))
    if kafka:
        monitor.send([{"host": "a", "start": START - 999, "end": START - 998}], topic="incidents")
    assert monitor.report()["models"][0]["unfollowed_events"] == {"too_many_entities": 3}
    for _ in range(3):
        monitor.wait(0.5 * HOUR).send(story(".", "c", monitor.now)).snapshot()
    assert counts(monitor) == (0, 1, 1)
    monitor.save().restart().send(story(".f.", "e", monitor.now) + story(".f.", "f", monitor.now)).wait(5)
    assert counts(monitor) == (0, 1, 3)
    assert [each["entity"] for each in monitor.report()["incidents"]] == ["a"]
    assert notices(monitor).keys() == {"unfollowed_events"}


def test_no_entity_expires_while_a_backlog_is_read(rig):
    monitor = rig(fields=FIELDS).send(story(".ii")).save().wait(30 * DAY).restart()
    monitor.snapshot(CATCHING_UP)
    assert counts(monitor.send(story("c.", start=START - 997))) == (1, 1, 0)


def test_an_alarm_waits_to_settle_and_a_range_takes_it_back():
    monitor = Driver(fields=FIELDS, kafka=RANGES, windows=["24h", "30d"]).send(story("..f..", actual=None))
    assert counts(monitor) == (0, 0, 0) and monitor.result()["metrics"]["false_alarms_per_day"] is None
    monitor.wait(6 * DAY).send(story(".", start=monitor.now))
    assert counts(monitor) == (0, 0, 0)
    monitor.wait(DAY)
    assert counts(monitor) == counts(monitor, "30d") == (0, 0, 1) and counts(monitor, "24h") == (0, 0, None)
    assert counts(monitor.send_ranges([{"id": 7, "host": "a", "start": START - 999, "end": START - 997}])) == (1, 1, 0)
    assert counts(monitor.send_ranges([{"id": 7, "host": "a", "start": START - 997, "end": START - 996}])) == (0, 1, 1)
    assert counts(monitor.send_ranges([{"id": 7}])) == (0, 0, 1)


def test_an_open_range_counts_once_it_is_caught_or_ended():
    monitor = Driver(fields=FIELDS, kafka=RANGES, incidents={"settle": "10s"}).send(
        story("....", "a") + story("..", "b")
    )
    monitor.send_ranges([{"entity": "a", "start": START - 999}, {"entity": "b", "start": START - 999, "end": None}])
    assert counts(monitor) == (0, 0, 0)
    assert counts(monitor.send(story("f.", "a", START - 990))) == (1, 1, 0)
    assert [each["end"] for each in monitor.report()["incidents"]] == [None, None]
    assert counts(monitor.send_ranges([{"entity": "b", "start": START - 999, "end": START - 995}])) == (1, 2, 0)


def test_the_later_record_of_an_id_wins_whichever_is_read_first(rig):
    monitor = rig(fields=FIELDS, kafka=RANGES).send(story("..f.."))
    monitor.send([{"id": "x", "start": START - 999, "end": START - 997}], START - 5, "incidents").save().restart()
    assert (
        counts(monitor.send([{"id": "x", "start": START - 1000, "end": START - 1000}], START - 9, "incidents"))[0] == 1
    )


def test_ranges_reach_the_models_and_entities_that_they_name():
    monitor = Driver(fields=FIELDS, kafka=RANGES)
    within = {"start": START - 999, "end": START - 997}
    monitor.send_ranges([within | {"host": "a"}, within | {"model": "two"}, within | {"host": "b", "model": "two"}])
    monitor.send(story("..f..", "a", model="one") + story(".....", "b", model="two"))
    assert (counts(monitor, model="one"), counts(monitor, model="two")) == ((1, 1, 0), (0, 2, 0))
    assert not any(each["notices"] for each in monitor.report()["models"])


def test_ranges_that_match_nothing_withhold_the_figures():
    monitor = Driver(fields=FIELDS, kafka=RANGES, incidents={"settle": "0s"}).send(story("..f..", "web-1"))
    monitor.send_ranges([{"host": "WEB1", "start": START - 999, "end": START - 997}])
    assert counts(monitor) == (None, None, None) and "'WEB1'" in monitor.notices()["unmatched_ranges"]
    assert counts(monitor.send_ranges([{"host": "web-1", "start": START - 999, "end": START - 997}])) == (1, 1, 0)


@pytest.mark.parametrize(
    ("record", "words"),
    [
        (b"{start", "record 0"),
        ({"end": START}, "no `start`"),
        ({"start": START, "end": START - 1}, "before its `start`"),
        ({"start": START, "end": "soon"}, "`end` 'soon' is not a time"),
        ({"id": "x", "start": "?"}, "`start` '?' is not a time"),
    ],
)
def test_a_bad_range_is_rejected_by_name(record, words):
    report = Driver(kafka=RANGES).send_ranges([record]).report()
    assert report["rejected"] == {"invalid_range": 1} and words in report["rejection_examples"]["invalid_range"]


def test_ranges_beside_joined_labels(rig):
    monitor = rig(fields=FIELDS, kafka=RANGES | {"labels_topic": "labels"}, incidents={"settle": "0s"})
    events = [each | {"id": row, "actual": None} for row, each in enumerate(story("..f..f."))]
    monitor.send(events).send(events).label([(2, 1), (3, 0)]).save().restart().label([(2, 0), (5, 0)])
    monitor.send([{"start": START - 999, "end": START - 997}], topic="incidents")
    assert counts(monitor) == (1, 1, 1) and monitor.result()["labelled"] == 3
    assert monitor.report()["models"][0]["unfollowed_events"] == {}


def test_incidents_turned_on_later_and_changes_of_what_they_mean(rig, caplog):
    monitor = rig(fields={"timestamp": "time"}).send(story(".c.")).save()
    assert "incidents" not in monitor.result()["metrics"]
    monitor.restart(fields=FIELDS).send(story(".i.", start=START - 900)).save()
    assert counts(monitor) == (0, 1, 0) and "No longer configured" not in caplog.text
    assert counts(monitor.restart(fields=FIELDS | {"entity": ["node", "host"]}, incidents={"gap": "5s"})) == (0, 1, 0)
    assert counts(monitor.restart(fields=FIELDS | {"entity": "node"})) == (0, 0, 0)
    assert monitor.result()["labelled"] == 6 and "the incidents as they were counted" in caplog.text


def test_a_segment_field_that_is_added_later_counts_from_then(rig):
    monitor = rig(fields=FIELDS).send(story(".f.c." * 10, start=START - 11 * DAY, step=DAY / 5)).save()
    monitor.restart(segments=["region"]).send(story("f....", start=START - DAY, step=DAY / 5, region="eu"))
    figures = monitor.result(segment={"region": "eu"})["metrics"]
    assert (figures["false_alarms"], figures["false_alarms_per_day"]) == (1, pytest.approx(1))
    assert counts(monitor) == (10, 10, 11)


def test_a_segment_that_gives_up_its_place_takes_its_incidents_along():
    monitor = Driver(
        fields=FIELDS, segments=["region"], max_segment_values=1, export={"segment_metrics": ["incidents"]}
    )
    monitor.send(story(".c.f." * 10 + "ii", "a", START - 30 * DAY, region="old")).wait(100)
    monitor.send(story(".i.", "b", region="new") + story(".", "a", region="new"))
    assert counts(monitor, segment={"region": "__other__"}) == (10, 11, 10)
    assert counts(monitor, segment={"region": "new"}) == (0, 1, 0)
    assert (
        'classifier_segment_incidents{field="region",model="default",segment="new",window="all"} 1.0'
        in monitor.exposition()
    )


def test_scores_are_kept_for_the_twenty_entities_with_the_latest_alarms(rig):
    monitor = rig(fields=FIELDS)
    for host in range(50):
        monitor.send(story("..f." if host % 2 else "....", f"h{host}", START - 1000 + 10 * host))
    findings = monitor.save().restart().snapshot().models[0].incidents.findings
    assert set(findings.traced) == {f"h{host}" for host in range(11, 50, 2)}
    assert findings.trace("h49").score.tolist() == [0.1, 0.1, 0.9, 0.1] and findings.trace("h1") is None


def test_a_long_trace_thins_out_and_keeps_its_spikes():
    monitor = Driver(fields=FIELDS).send(story("." * 100 + "f" + "." * 9000, start=START - DAY), 3000)
    trace = monitor.snapshot().models[0].incidents.findings.trace("a")
    assert len(trace.time) <= 3000 and trace.time[trace.score > 0.5].tolist() == [START - DAY + 100]


@pytest.mark.parametrize("batch", [7, 1000])
def test_alarms_and_time_without_labels_do_not_count(batch):
    first, second = story(".f.c.", start=START - 9 * HOUR, step=900), story(".f...", start=START - HOUR, step=900)
    bare = story(".f." * 80, start=START - 7 * HOUR, step=60, actual=None)
    monitor = Driver(fields=FIELDS, windows=["6h"]).send(first + bare, batch)
    assert counts(monitor) == (1, 1, 1) and counts(monitor, "6h") == (0, 0, None)
    monitor.wait(100).send(second, batch)
    whole = Driver(live=False, fields=FIELDS).send(second + bare + first)
    for each in (monitor, whole):
        assert counts(each) == (1, 1, 2) and each.result()["metrics"]["false_alarms_per_day"] == pytest.approx(24)


def test_one_wrong_date_does_not_dilute_the_rate_of_false_alarms():
    monitor = Driver(fields=FIELDS).send(story(".", "b", 1e9) + story(".f.", start=START - 2 * DAY, step=DAY))
    assert monitor.result()["metrics"]["false_alarms_per_day"] == pytest.approx(0.5)


def test_in_your_own_process_events_keep_the_order_of_their_calls():
    monitor = Monitor(by_incident=True)
    for each in story(".ic.f.i."):
        monitor.update(actual=each["actual"], predicted=each["predicted"])
    assert "Caught 1 of 2 incidents" in str(monitor.report())


def test_a_history_that_is_read_a_partition_at_a_time_does_not_page():
    monitor = Driver(fields=FIELDS, kafka=RANGES, objectives=[{"metric": "incident_recall", "min": 0.8}])
    first, second = (story(".c.." * 30, host, START - 200 * HOUR, HOUR) for host in "ab")
    ranges = [
        {"host": each["host"], "start": each["time"], "end": each["time"]} for each in first + second if each["actual"]
    ]
    monitor.send_ranges(ranges).wait(10).send(first)
    for start in range(0, len(second), 10):
        assert monitor.send(second[start : start + 10]).wait(1).states() != ["breached"]
    assert monitor.wait(5).states() == ["holds"] and monitor.report()["breaches"] == []


def test_a_range_from_before_incidents_were_turned_on_is_left_out(rig):
    monitor = rig(fields={"timestamp": "time"}).send(story(".f.")).save().restart(fields=FIELDS, kafka=RANGES)
    monitor.send(story("....", start=START - 997))
    monitor.send([{"host": "a", "start": START - 999, "end": START - 996}], topic="incidents").save()
    assert counts(monitor.restart(fields=FIELDS, kafka=RANGES)) == (0, 0, 0) and "unwatched_ranges" in notices(monitor)


@pytest.mark.parametrize(
    ("field", "event"), [("meta.host", {"meta": {"host": "b"}}), ("hosts.*.host", {"hosts": [{"host": "b"}]})]
)
def test_a_range_names_its_entity_by_the_last_step_of_a_path(field, event):
    monitor = Driver(fields=FIELDS | {"entity": field}, kafka=RANGES).send(story("..f..", **event))
    monitor.send_ranges([{"start": START - 999, "end": START - 997}])
    assert monitor.notices().keys() == {"whole_model_ranges"}
    monitor.send_ranges([{"host": "b", "start": START - 999, "end": START - 997}])
    assert [each["entity"] for each in monitor.report()["incidents"]] == [None, "b"] and not monitor.notices()


def test_a_late_range_belongs_to_the_segment_that_its_entity_was_in(rig):
    monitor = rig(fields=FIELDS, kafka=RANGES, segments=["v"])
    for start, release, text in ((3000, "old", "." * 30), (2000, "new", ".f" + "." * 30), (1000, "next", "...")):
        monitor.send(story(text, start=START - start, v=release)).wait(100).save().restart()
    monitor.send([{"host": "a", "start": START - at, "end": START - at + 5} for at in (2990, 2000)], topic="incidents")
    assert [counts(monitor, segment={"v": each})[:2] for each in ("old", "new", "next")] == [(0, 1), (1, 1), (0, 0)]


def test_a_range_of_the_whole_model_is_no_incident_for_a_segment_that_was_silent():
    monitor, first = Driver(fields=FIELDS, kafka=RANGES, segments=["kind"]), START - 61 * DAY
    for day in (first + each * DAY for each in range(60)):
        monitor.send(story("." * 24, "a", day, HOUR, kind="web") + story("...", "b", day, HOUR, kind="batch")).wait(100)
    monitor.send_ranges(
        [{"start": first + (each + 0.5) * DAY, "end": first + (each + 0.6) * DAY} for each in range(60)]
    )
    assert [counts(monitor, segment={"kind": each})[1] for each in ("web", "batch")] == [60, 0]


def test_a_host_whose_clock_is_ahead_is_followed_by_its_records_times(rig):
    monitor = rig(fields=FIELDS, kafka=RANGES)
    for letter in "..f..":
        monitor.wait(60).send(story(".", "a", monitor.now) + story(letter, "b", monitor.now + 600))
    assert counts(monitor.send([{"host": "b", "start": START + 150, "end": START + 200}], topic="incidents"))[:2] == (
        1,
        1,
    )


@pytest.mark.parametrize("kafka", [{}, RANGES])
def test_a_clock_that_was_ahead_leaves_no_lasting_harm(kafka):
    monitor = Driver(fields=FIELDS, kafka=kafka, incidents={"settle": "0s"}).send(story(".f."))
    for _ in range(2):
        monitor.wait(200 * DAY).send(story("." * 30, start=monitor.now - 30)).snapshot()
    monitor.now = START + HOUR
    monitor.send(story(".f." * 10, start=monitor.now - 30))
    assert (counts(monitor)[2], counts(monitor, "5m")[2]) == (11, 10) and not monitor.notices()


def test_events_that_are_sent_again_spoil_only_their_own_time_and_for_a_while():
    old, monitor = story(".c." * 30, start=START - 3 * DAY), Driver(fields=FIELDS)
    monitor.send(old).wait(100).send(story(".c." * 30)).send(old)
    assert counts(monitor, "24h") == (30, 30, 0) and "unfollowed_events" in monitor.notices()
    assert not monitor.wait(2 * DAY).send(story(".", start=monitor.now)).notices()


def test_an_entity_keeps_its_place_until_its_alarms_have_settled(monkeypatch):
    monkeypatch.setattr(live, "MOST_ENTITIES", 2)
    monitor = Driver(fields=FIELDS, kafka=RANGES, retire_after="1h").send(story(".f.", "a") + story(".", "b"))
    monitor.wait(DAY).send(story(".", "b", monitor.now)).send(story(".", "c", monitor.now))
    assert counts(monitor.send_ranges([{"host": "a", "start": START - 1000, "end": START - 998}])) == (1, 1, 0)


def test_hosts_that_are_stuck_on_do_not_pass():
    monitor = Driver(fields=FIELDS, objectives=[{"metric": "false_alarms_per_day", "max": 5}], windows=["90d"])
    for hours, stuck, state in ((900, 0, "holds"), (30, 3, "always_flagging"), (30, 0, "holds")):
        start = monitor.now
        events = [each for host in range(10) for each in story(".f"[host < stuck] * hours, f"h{host}", start, HOUR)]
        assert monitor.wait(hours * HOUR).send(events).states() == [state]
        assert ("'h0', 'h1', 'h2'" in monitor.notices().get("always_flagging", "")) == bool(stuck)


def test_a_range_that_nobody_closes_neither_clears_a_breach_nor_passes():
    objectives = [{"metric": "false_alarms_per_day", "max": 5}]
    noisy, quiet = (
        Driver(fields=FIELDS, kafka=RANGES, incidents={"settle": "1d"}, objectives=objectives) for _ in "ab"
    )
    for monitor, text in ((noisy, "f." * 12), (quiet, "." * 24)):
        for day in range(15):
            if day == 5:
                monitor.send_ranges([{"start": monitor.now}])
            monitor.wait(DAY).send(story(text, start=monitor.now - DAY, step=HOUR)).snapshot()
    assert (noisy.states(), quiet.states()) == (["breached"], ["open_range"])
