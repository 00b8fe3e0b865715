"""What `report` makes of a file's times, and of --threshold."""

import json
import os
import random

import pytest

from tests.alerting.streams import at_recall, paced
from tests.error_patterns import DAY, runs_of_ten
from tests.services.monitor import monitor, result_in

BEGIN = 1_700_000_000


def table(events):
    return "\n".join(["timestamp,actual,predicted", *("{at},{actual},{predicted}".format(**each) for each in events)])


def report(text, *arguments, **options):
    return json.loads(monitor("report", "-", "--format", "json", *arguments, input=text, **options).stdout)


def test_a_month_is_replayed_in_time_order_whatever_the_order_of_its_rows():
    events = paced(at_recall(0.9, 4000) + at_recall(0.4, 400, 1) + at_recall(0.9, 7600, 2), BEGIN, BEGIN + 30 * DAY)
    found = report(table(events), "--min-recall", "0.8")
    [breach], [verdict] = found["breaches"], found["objectives"]
    assert 10 < (breach["started"] - BEGIN) / DAY < 10.1 and 11 < (breach["ended"] - BEGIN) / DAY < 11.3
    assert (verdict["state"], verdict["recovered"]) == ("holds", breach["ended"])

    random.Random(0).shuffle(events)
    assert report(table(events), "--min-recall", "0.8")["breaches"] == [breach]
    done = monitor("report", "-", "--verbose", "--min-recall", "0.8", "--check", input=table(events))
    assert "recall of class 1 2023-11-24 2" in " ".join(done.stdout.split())
    assert report(table(events), "--min-recall", "0.8", "--no-times")["breaches"] == []


def test_a_file_that_ends_in_a_breach_does_not_plainly_hold():
    found = report(table(paced(at_recall(0.9, 4000) + at_recall(0, 100), BEGIN, BEGIN + DAY)), "--min-recall", "0.8")
    assert (found["objectives"][0]["state"], found["breaches"][0]["ended"]) == ("doubtful", None)


def test_rows_without_a_time_are_said_to_be_left_out():
    events = paced(at_recall(0.9, 400), BEGIN, BEGIN + DAY) + at_recall(0, 9, at="")
    assert report(table(events), "--min-recall", "0.8")["models"][0]["notices"]["untimed_events"].startswith(
        "10 of 411"
    )


def test_a_sorted_nightly_export_replays_without_a_page():
    nights = (sorted(at_recall(0.85, 500, night), key=lambda each: each["predicted"]) for night in range(10))
    events = [each for n, own in enumerate(nights) for each in paced(own, BEGIN + n * DAY, BEGIN + n * DAY + 300)]
    assert report(table(events), "--min-recall", "0.8")["breaches"] == []


@pytest.mark.parametrize("shuffled", [False, True])
def test_check_allows_for_runs(shuffled):
    events = paced(at_recall(0.76, 3000, 1, runs_of_ten), BEGIN, BEGIN + DAY)
    if shuffled:
        random.Random(0).shuffle(events)
    assert "doubtful" in monitor("report", "-", "--min-recall", "0.8", "--check", input=table(events)).stderr
    unordered = table(random.Random(0).sample(events, len(events)))
    monitor("report", "-", "--min-recall", "0.8", "--check", "--no-times", input=unordered, status=1)


@pytest.mark.parametrize(("yes", "no", "flags"), [(1, 0, []), ("fraud", "ok", ["--positive", "fraud"])])
def test_the_threshold_flag_replaces_a_files_predictions_and_the_setting_does_not(yes, no, flags):
    text = f"actual,predicted,score\n{yes},{yes},0.9\n{yes},{no},0.4\n{no},{no},0.1\n"
    found = report(text, "--threshold", "0.3", *flags)
    assert result_in(found)["classes"][str(yes)]["recall"] == 1
    assert list(found["models"][0]["notices"]) == ["replaced_predictions"]
    assert (
        result_in(report(text, *flags, env=os.environ | {"MONITOR_THRESHOLD": "0.3"}))["classes"][str(yes)]["recall"]
        == 0.5
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("actual,predicted\n1,0\n0,0\n", "no score"),
        ("actual,predicted,score\na,b,0.1\nb,c,0.2\nc,c,0.7\n", "two classes"),
    ],
)
def test_a_threshold_that_cannot_replace_them_is_refused(text, cause):
    assert cause in monitor("report", "-", "--threshold", "0.3", input=text, status=2).stderr
