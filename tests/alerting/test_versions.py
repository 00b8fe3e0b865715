"""Releases: whose breach it is, and whether that pages."""

import numpy as np
import pytest

from monitor import evaluate
from monitor.errors import MonitorError
from tests.alerting.streams import RECALL, at_recall, paced
from tests.driver import Driver, report_of
from tests.rig import DAY, HOUR, JOINED
from tests.services.monitor import result_in

VERSIONED = {"fields": {"version": "release"}, "objectives": [RECALL]}
MATURING = JOINED | {"labels": {"default_label": "0", "default_after": "30d", "max_age": "40d"}}


def alerts(monitor):
    """As the rules would raise them: version, segment and severity."""
    return sorted(
        (each.version, each.segment.value, each.objective.severity or "critical")
        for model in monitor.snapshot().models
        for each in model.standing.breaches
    )


def serve(monitor, hours, each_hour=200, **recalls):
    """Each version has its recall, or its recall and its share of the traffic. Returns the alerts that there were."""
    seen = set()
    for _ in range(hours):
        events = []
        for version, given in recalls.items():
            recall, share = given if isinstance(given, tuple) else (given, 1)
            seed = [int(monitor.now), len(events)]
            events += at_recall(recall, round(share * each_hour), seed, release=version, region="north")
        monitor.wait(HOUR).send(events).wait(5)
        seen.update(alerts(monitor))
    return seen


def mature(monitor, days, **recalls):
    """Each version serves for so many days, all before the first matures. Returns each day's alerts from then."""
    start, number = monitor.now, 0
    for version, recall in [*recalls.items(), ("today", 0.9)]:
        for _ in range(4 * days):
            events = at_recall(recall, 100, number, release=version, region="north")
            events = [each | {"id": f"{number}-{row}"} for row, each in enumerate(events)]
            times = np.linspace(monitor.now, monitor.wait(6 * HOUR).now, len(events))
            monitor.send([each | {"actual": None} for each in events], times)
            monitor.label([(each["id"], 1) for each in events if each["actual"] and not each["predicted"]], times[-1])
            monitor.label([(each["id"], 1) for each in events if each["predicted"]], monitor.now + 1)
            number += 1
    monitor.now, seen = start + 30 * DAY, []
    for _ in range(days * len(recalls)):
        today = set()
        for _ in range(4):
            number += 1
            monitor.wait(6 * HOUR).send([{"id": number, "predicted": 0, "release": "today", "region": "north"}]).age()
            today.update(alerts(monitor.wait(5)))
        seen.append(sorted(today))
        monitor.save().restart()
    return seen


def test_bad_canary_pages_by_name_though_the_whole_meets_the_limit():
    monitor = Driver(**VERSIONED)
    assert serve(monitor, 12, 1000, v1=0.9) == set()
    assert serve(monitor, 4, 1000, v1=(0.9, 0.95), v2=(0.4, 0.05)) == {("v2", "v2", "critical")}
    report = monitor.report()
    assert result_in(report, "1h")["classes"]["1"]["recall"] > 0.85
    assert result_in(report, "1h", segment={"version": "v2"})["classes"]["1"]["recall"] < 0.6
    assert [(each["segment"], each["version"], each["state"]) for each in report["objectives"]] == [
        ({}, "v2", "breached"),
        ({"version": "v1"}, "v1", "holds"),
        ({"version": "v2"}, "v2", "breached"),
    ]
    assert "Recall of class 1 in version v2 (at least 0.8) is breached" in report["objectives"][2]["message"]
    assert [(each["segment"], each["version"], each["ended"]) for each in report["breaches"]] == [({}, "v2", None)]
    severities = [line for line in monitor.exposition().splitlines() if "objective_severity{" in line]
    assert sorted((line.split("{")[0], line[-3:]) for line in severities) == [
        ("classifier_objective_severity", "0.0"),
        ("classifier_segment_objective_severity", "2.0"),
    ]


def test_rollback_ends_the_page_within_the_hour_and_the_warning_a_day_later():
    monitor = Driver(**VERSIONED)
    serve(monitor, 12, v1=0.9)
    assert serve(monitor, 3, v2=0.3) == {("v2", "v2", "critical")}
    rolled_back = monitor.now
    assert serve(monitor, 23, v1=0.9) == {("v2", "v2", "warning")}
    assert "no longer serves" in monitor.report()["objectives"][0]["message"]
    serve(monitor, 2, v1=0.9)
    assert alerts(monitor) == [] and monitor.states() == ["holds", "holds"]
    [breach] = monitor.report()["breaches"]
    assert monitor.report()["objectives"][0]["recovered"] == breach["ended"]
    assert (breach["version"], breach["ended"]) == ("v2", pytest.approx(rolled_back, abs=10))


def test_version_that_recovers_is_clear_and_silence_clears_none():
    monitor = Driver(**VERSIONED)
    serve(monitor, 3, v1=0.3)
    assert alerts(monitor.wait(3 * DAY)) == [("v1", "v1", "critical")]
    serve(monitor, 3, v1=0.95)
    assert monitor.states() == ["holds", "holds"] and len(monitor.report()["breaches"]) == 1


def test_two_bad_releases_stop_paging_once_a_third_is_sound():
    monitor = Driver(**VERSIONED)
    serve(monitor, 3, v1=0.3)
    assert ("v2", "v2", "critical") in serve(monitor, 3, v2=0.3)
    assert serve(monitor, 2, v3=0.95) == {("v1", "v1", "warning"), ("v2", "v2", "warning")}


def test_releases_too_quick_for_evidence_of_their_own_still_page():
    monitor, seen = Driver(**VERSIONED), set()
    for number in range(40):
        seen |= serve(monitor, 1, 8, **{f"v{number}": 0.5})
    assert "critical" in {severity for *_, severity in seen}


def test_healthy_releases_do_not_page():
    monitor = Driver(**VERSIONED)
    assert not any(serve(monitor, 4, 100, **{f"v{number}": 0.83}) for number in range(25))


@pytest.mark.parametrize("segment", ["v2", "north"])
def test_bad_cohorts_of_a_replaced_version_are_a_warning(rig, segment):
    objective = RECALL | {"per_segment": segment == "north"}
    monitor = rig(**VERSIONED | MATURING | {"objectives": [objective], "segments": ["region"]})
    seen = mature(monitor, 3, v1=0.9, v2=0.4, v3=0.9)
    assert seen[:3] == [[]] * 3 and seen[3:6] == [[("v2", segment, "warning")]] * 3 and seen[-1] == []
    assert {severity for each in seen for *_, severity in each} == {"warning"}
    assert [each["version"] for each in monitor.report()["breaches"]] == ["v2"]


@pytest.mark.parametrize("per_segment", [False, True])
def test_they_page_if_the_next_version_to_mature_breaches_too(rig, per_segment):
    monitor = rig(
        **VERSIONED | MATURING | {"objectives": [RECALL | {"per_segment": per_segment}], "segments": ["region"]}
    )
    seen = [{severity for *_, severity in each} for each in mature(monitor, 3, v1=0.4, v2=0.4, v3=0.9)]
    assert seen[:3] == [{"warning"}] * 3 and "critical" in seen[5] and seen[-1] == set()


def test_shadow_stays_silent_whichever_its_version():
    monitor = Driver(**VERSIONED, severity="none")
    assert serve(monitor, 3, v1=0.3) | serve(monitor, 3, v2=0.9) == {("v1", "v1", "none")}


def test_areas_are_judged_for_each_version_on_its_own_scale():
    random = np.random.default_rng(0)
    monitor = Driver(fields={"version": "release"}, objectives=[{"metric": "roc_auc", "min": 0.8}], positive="1")

    def hour(**versions):
        for version, (gap, offset) in versions.items():
            actual = random.integers(2, size=1000).tolist()
            scores = (random.normal(size=1000) + gap * np.array(actual) + offset).tolist()
            monitor.send([{"actual": a, "score": s, "release": version} for a, s in zip(actual, scores, strict=True)])
        found = alerts(monitor.wait(10))
        return monitor.wait(HOUR) and found

    assert hour(v1=(3, 0), v2=(3, 50)) == [] and monitor.states() == ["holds"] * 3
    assert hour(v1=(3, 0), v3=(0.2, 0)) == [("v3", "v3", "critical")]
    assert [hour(v1=(3, 0)) for _ in range(26)][::25] == [[("v3", "v3", "warning")], []]


def test_only_the_latest_twenty_are_kept_and_no_count_is_lost():
    monitor = Driver(**VERSIONED)
    for number in range(25):
        monitor.wait(60).send(at_recall(1, 30 - number, release=f"v{number}"))
    results = [each for each in monitor.report()["results"] if each["window"] == "all"]
    assert {each["segment"].get("version") for each in results} == {None, "__other__", *(f"v{n}" for n in range(5, 25))}
    assert sum(each["labelled"] for each in results) == 2 * results[0]["labelled"] and monitor.notices() == {}


def test_file_names_the_version_in_its_replay_and_keeps_its_latest():
    events = []
    for day in range(22):
        own = at_recall(0.4 if day == 10 else 0.9, 600 - day, day, release=f"1.{day}")
        events += paced(own, 1.7e9 + day * DAY, 1.7e9 + (day + 1) * DAY)
    columns = {name: [each[name] for each in events] for name in events[0]}
    report = evaluate(columns, timestamp="at", config=VERSIONED)
    [breach] = report.to_dict()["breaches"]
    assert (
        breach["version"] == "1.10" and 10 < (breach["started"] - 1.7e9) / DAY < (breach["ended"] - 1.7e9) / DAY <= 11
    )
    states = {each["version"]: each["state"] for each in report.to_dict()["objectives"] if each["segment"]}
    assert states == {None: "holds"} | {f"1.{day}": "breached" if day == 10 else "holds" for day in range(2, 22)}
    assert "Recall of class 1 in version 1.10 " in str(report)


def file_of(*stretches):
    """Each stretch is a release, its recall, its positives and its seconds."""
    events, time = [], 1.7e9
    for release, recall, count, seconds in stretches:
        events += paced(at_recall(recall, count, release=release), time, time := time + seconds)
    return evaluate({name: [each[name] for each in events] for name in events[0]}, timestamp="at", config=VERSIONED)


def test_a_file_whose_last_version_is_still_in_breach_tells_of_no_recovery():
    report = file_of(("1", 0.93, 500, 2 * DAY), ("2", 0.28, 300, DAY))
    assert [each["ended"] for each in report.to_dict()["breaches"]] == [None]
    assert {each["recovered"] for each in report.to_dict()["objectives"]} == {None} and "recovered" not in str(report)


def test_a_file_that_ends_in_a_fall_too_short_to_page_does_not_hold():
    report = file_of(("1", 0.92, 750, 2100), ("1", 0.3, 50, 290))
    assert report.to_dict()["breaches"] == [] and report.to_dict()["objectives"][0]["state"] == "doubtful"
    assert "but it is missed in the last 5 minutes" in str(report)


def test_a_looser_limit_does_not_call_a_versions_breach_a_recovery(rig):
    monitor = rig(**VERSIONED)
    serve(monitor, 6, v1=0.95), serve(monitor, 6, v2=0.6)
    assert alerts(monitor) == [("v2", "v2", "critical")]
    report = monitor.save().restart(objectives=[RECALL | {"min": 0.5}]).wait(5).report()
    assert {(each["state"], each["recovered"]) for each in report["objectives"]} == {("holds", None)}


def test_breach_from_before_there_were_versions_stands_and_recovers(rig):
    monitor = rig(objectives=[RECALL])
    serve(monitor, 3, v1=0.3)
    assert alerts(monitor.save().restart(fields={"version": "release"})) == [(None, "", "critical")]
    serve(monitor, 3, v1=0.95)
    assert alerts(monitor) == [] and len(report_of(monitor.snapshot())["breaches"]) == 1


def test_segment_called_version_becomes_the_versions(rig):
    monitor = rig(segments=["version"]).send(at_recall(1, 9, version="v1")).save()
    assert monitor.restart(fields={"version": "version"}).result(segment={"version": "v1"})["labelled"] == 10
    with pytest.raises(MonitorError, match="taken by the releases"):
        evaluate({"predicted": [1]}, segment="version", config=VERSIONED)
