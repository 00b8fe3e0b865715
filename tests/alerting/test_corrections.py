"""Labels that are corrected are judged where they belong."""

from collections import defaultdict

import numpy as np
import pytest

from monitor.alerting.early_warnings import EarlyWarnings
from tests.alerting.streams import RECALL, objective_of, spans, state
from tests.end_to_end.streams import labels_of, stream, unlabelled
from tests.rig import DAY, HOUR, JOINED, MINUTE, START


def labelled_late(monitor, events, seconds):
    """Predictions and their labels, evenly. Returns the events."""
    for rows in np.array_split(np.array(events), 10):
        times = monitor.now + np.linspace(0, seconds / 10, len(rows) + 1)[1:]
        monitor.wait(seconds / 10).send(unlabelled(rows.tolist()), times).label(
            labels_of(rows.tolist()), times
        ).snapshot()
    return events


def unflagged_negatives(events, count):
    return [each["id"] for each in events if not (each["actual"] or each["predicted"])][:count]


def test_a_breach_that_wrong_labels_caused_ends_when_they_are_corrected(rig):
    monitor = rig(objectives=[RECALL], **JOINED)
    labelled_late(monitor, stream(5000, recall=0.97), 5 * HOUR)
    later = stream(1000, 1, recall=0.97, first_id=5000)
    wrong = set(unflagged_negatives(later[500:], 300))
    labelled_late(monitor, [each | {"actual": 1} if each["id"] in wrong else each for each in later], HOUR)
    assert state(monitor) == "breached"
    monitor.save().restart().wait(MINUTE).label([(key, 0) for key in wrong]).report()
    assert state(monitor) == "holds" and spans(monitor)[0][1] is not None
    assert objective_of(monitor)["value"] == monitor.result("24h")["classes"]["1"]["recall"] > 0.95


def test_corrections_to_a_past_that_is_over_page_nobody(rig):
    monitor = rig(objectives=[RECALL], **JOINED)
    old = labelled_late(monitor, stream(3000, recall=0.97), DAY)
    labelled_late(monitor, stream(9000, 1, recall=0.97, first_id=3000), 4 * DAY)
    labelled_late(monitor, stream(1000, 2, recall=0.3, first_id=12_000), HOUR)
    labelled_late(monitor, stream(1000, 3, recall=0.97, first_id=13_000), HOUR)
    before = spans(monitor)
    assert len(before) == 1 and state(monitor) == "holds"
    monitor.label([(key, 1) for key in unflagged_negatives(old, 150)]).report()
    assert state(monitor) == "holds" and spans(monitor) == before


def test_corrections_that_uncover_a_present_fault_page(rig):
    monitor = rig(objectives=[RECALL], **JOINED)
    events = labelled_late(monitor, stream(5000, recall=0.97), 5 * HOUR)
    monitor.wait(MINUTE).label([(key, 1) for key in unflagged_negatives(events[::-1], 300)]).report()
    assert state(monitor) == "breached"


def test_unrelated_corrections_do_not_end_a_breach(rig):
    monitor = rig(objectives=[RECALL], **JOINED)
    old = labelled_late(monitor, stream(5000), 5 * HOUR)
    labelled_late(monitor, stream(2000, 1, recall=0.4, first_id=5000), 2 * HOUR)
    before = spans(monitor)
    monitor.label([(each["id"], 0) for each in old if each["actual"] and not each["predicted"]]).report()
    assert state(monitor) == "breached" and spans(monitor) == before


@pytest.mark.parametrize("delays", [(25, 30), (12, 72), (48, 96)], ids=str)
def test_misses_that_come_as_late_chargebacks_page_once_until_the_model_is_mended(rig, delays, monkeypatch):
    monkeypatch.setattr(EarlyWarnings, "review", lambda *_: [])  # They are costly, and never change a verdict.
    monitor = rig(objectives=[RECALL], labels={"default_label": "0", "default_after": "1d"}, **JOINED)
    random, due = np.random.default_rng(0), defaultdict(list)
    for hour in range(0, 22 * 24, 2):
        events = stream(200, hour, 0.4 if 6 * 24 <= hour < 13 * 24 else 0.92, first_id=100 * hour)
        for each in (each for each in events if each["actual"]):
            due[hour if each["predicted"] else hour + random.integers(*delays) // 2 * 2].append((each["id"], 1))
        monitor.now = START + hour * HOUR
        monitor.send(unlabelled(events)).label(due.pop(hour, [("none", 1)])).age().snapshot()
        monitor.wait(HOUR).snapshot()
    [(started, ended)] = spans(monitor)
    assert 7 * DAY < started - START < 7 * DAY + delays[1] * HOUR and 14 * DAY < ended - START < 21 * DAY
