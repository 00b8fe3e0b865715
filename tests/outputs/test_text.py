"""The short text report."""

import re

import numpy as np
import pytest

from monitor import evaluate
from monitor.outputs.text import text_report
from tests.services.monitor import monitor
from tests.tracking.test_estimates import weakening_unseen


def events(*groups, **shared):
    """Each group is a number of rows, and their fields."""
    rows = [shared | fields for number, fields in groups for _ in range(number)]
    rows = [rows[each] for each in np.random.default_rng(1).permutation(len(rows))]
    return {name: [row[name] for row in rows] for name in rows[0]}


def positives(caught, missed, **fields):
    return (caught, {"actual": 1, "predicted": 1} | fields), (missed, {"actual": 1, "predicted": 0} | fields)


def part(report, title):
    [found] = [each for each in str(report).split("\n\n") if each.startswith(title)]
    return [" ".join(line.split()) for line in found.splitlines()[1:]]


def test_it_leads_with_the_verdict_and_keeps_the_rest_for_verbose():
    report = evaluate(events(*positives(350, 349), (900, {"actual": 0, "predicted": 0})), min_recall=0.8)
    short, long = str(report), report.to_text(verbose=True)
    assert short.splitlines()[0] == long.splitlines()[0] == "Model default is breaching its objective."
    assert re.fullmatch(r"recall 0\.5007 0\.4\d+ to 0\.5\d+ 699 positives", part(report, "Figures")[0])
    assert "Confusion matrix" in long and "Confusion matrix" not in short and "verbose" in short.splitlines()[-1]


@pytest.mark.parametrize(("row", "status", "verdict"), [("1,1", 2, "cannot be judged"), ("1,0", 1, "is breaching")])
def test_a_file_that_is_mostly_rejected_says_so_first_and_passes_no_check(row, status, verdict):
    text = "actual,predicted\n" + f"{row}\n0,0\n" * 150 + "1,1,1,1\n" * 700
    first = monitor("report", "-", "--min-recall=0.8", "--check", input=text, status=status).stdout.splitlines()[0]
    assert verdict in first and "700 of 1,000 records were rejected" in first


@pytest.mark.parametrize("groups", [[(50, {"actual": 0, "predicted": 0})], positives(1, 1)], ids=["none", "few"])
def test_a_file_waits_for_nothing(groups):
    report = evaluate(events(*groups), min_recall=0.8, positive=1)
    assert "evidence" in str(report) and not re.search("waiting|yet", str(report) + report.to_text(verbose=True))


def test_segments_are_ranked_by_their_evidence_and_not_by_their_misses():
    sizes = {"busy": (8000, 1000), "bad": (40, 60), "unlucky": (0, 2), "good": (5000, 0)}
    groups = [group for name, size in sizes.items() for group in positives(*size, shop=name)]
    rows = part(evaluate(events(*groups), segment="shop"), "Worst segments")
    assert [row.split()[2] for row in rows] == ["bad", "busy", "unlucky"]


def test_segments_are_ranked_on_the_objective_that_is_breached():
    cells = {("a", 0, 1): 300, ("a", 0, 0): 700, ("a", 1, 1): 100, ("b", 0, 0): 1000, ("b", 1, 1): 90, ("b", 1, 0): 10}
    groups = [(number, dict(zip(("shop", "actual", "predicted"), cell, strict=True))) for cell, number in cells.items()]
    [row] = part(evaluate(events(*groups), segment="shop", min_recall=0.8, max_fpr=0.05), "Worst segments")
    assert row.startswith("shop = a false positive rate 0.3 ")


def test_classes_are_ranked_likewise_and_say_what_they_are_taken_for():
    cells = {"aa": 9000, "ab": 1000, "bb": 40, "ba": 10, "bc": 50, "cc": 500}
    rows = part(evaluate(events(*((n, {"actual": a, "predicted": p}) for (a, p), n in cells.items()))), "Worst classes")
    assert [row[0] for row in rows] == ["b", "a"] and rows[0].endswith("100 positives 50 taken for c")


def test_many_models_stay_on_one_screen_with_the_worst_first():
    groups = [group for n in range(40) for group in positives(100, 100 * (n >= 32), model=f"m{n}")]
    lines = str(evaluate(events(*groups), min_recall=0.8)).splitlines()
    assert lines[0] == "Model m32 is breaching its objective." and "And 34 more models, 2 breaching." in lines
    assert len(lines) <= 30


def test_the_short_report_has_the_estimate_where_the_latest_events_have_no_labels(rig):
    weak = weakening_unseen(rig(windows=["1h"]))
    estimate = weak.result("1h")["classes"]["1"]["estimated_recall"]
    _, _, estimates = text_report(weak.snapshot()).partition("Estimates, which are not measurements\n")
    assert estimate < 0.4 and re.match(rf"  recall +{estimate:.4g} .* the last hour\n", estimates)
