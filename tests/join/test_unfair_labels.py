"""Days of a model whose labels come as they do in production. Only a model that really breaks may page."""

import numpy as np
import pytest

from monitor import evaluate
from tests.end_to_end.streams import OBJECTIVES, labels_of, states_in, stream, unlabelled
from tests.rig import DAY, HOUR, JOINED, MINUTE, START
from tests.services.monitor import result_in

DEFAULT = {"default_label": "0", "default_after": "27h"}


def misses(unflagged):
    return [[each for each in unflagged if each["actual"]]]


def all_unflagged(unflagged):
    return [unflagged]


def misses_first(unflagged):
    return [*misses(unflagged), [each for each in unflagged if not each["actual"]]]


def hours(monitor, days, recall_on, count=360):
    """Sends predictions every three hours, and yields the hours gone by and the events."""
    for hour in range(3, 24 * days + 1, 3):
        events = stream(count, hour, recall_on((hour - 1) // 24), first_id=hour * count)
        monitor.now = START + hour * HOUR
        monitor.send(unlabelled(events))
        yield hour, events


def nightly(monitor, batches_of, days, recall_on=lambda day: 0.9):
    """Flagged events are reviewed within minutes, and the others at midnight. Yields a snapshot after each delivery."""
    unflagged = []
    for hour, events in hours(monitor, days, recall_on):
        unflagged += [each for each in events if not each["predicted"]]
        monitor.wait(3 * MINUTE).label(labels_of([each for each in events if each["predicted"]]))
        yield monitor.age().snapshot()
        if hour % 24 == 0:
            for batch in batches_of(unflagged):
                yield monitor.wait(7 * MINUTE).label(labels_of(batch)).age().snapshot()
            unflagged = []


def pages(snapshot):
    [model] = snapshot.models
    breaches = {each.objective.metric for each in model.standing.verdicts if each.state == "breached"}
    return breaches | {f"drift in {change.metric}" for change in model.standing.alarms}


@pytest.mark.parametrize("batches_of", [misses, all_unflagged, misses_first])
def test_a_nightly_batch_raises_no_page_and_the_skewed_rates_are_withheld(rig, batches_of):
    monitor = rig(objectives=OBJECTIVES, **JOINED)
    assert not set().union(*map(pages, nightly(monitor, batches_of, days=3)))
    report = monitor.report()
    assert states_in(report) == ["biased_labels"] * 2
    assert "labels.default_label" in report["models"][0]["notices"]["biased_labels"]
    day, overall = (result_in(report, window)["classes"]["1"] for window in ("24h", "all"))
    assert day["recall"] is day["false_positive_rate"] is day["roc_auc"] is None
    assert day["precision"] == pytest.approx(0.18 / 0.196, abs=0.04)
    assert overall["label_coverage_flagged"] == 1
    if batches_of is misses:
        assert overall["label_coverage_unflagged"] < 0.05 and overall["recall"] is None
    else:
        assert overall["recall"] == pytest.approx(0.9, abs=0.03)


@pytest.mark.parametrize("batches_of", [misses, all_unflagged, misses_first])
def test_with_a_default_label_a_nightly_batch_gives_true_rates_and_no_page(rig, batches_of):
    monitor = rig(objectives=OBJECTIVES, labels=DEFAULT, **JOINED)
    assert not set().union(*map(pages, nightly(monitor, batches_of, days=3)))
    assert states_in(monitor.report()) == ["holds"] * 2
    day = monitor.result("24h")["classes"]["1"]
    assert day["recall"] == pytest.approx(0.9, abs=0.04)
    assert day["false_positive_rate"] == pytest.approx(0.02, abs=0.01)


def test_with_a_default_label_a_model_that_breaks_pages_once_its_cohorts_are_released(rig):
    monitor = rig(objectives=OBJECTIVES, labels=DEFAULT, **JOINED)
    snapshots = nightly(monitor, misses, days=3, recall_on=lambda day: 0.4 if day else 0.9)
    paged = next(each for each in snapshots if "recall" in pages(each))
    assert 0 < paged.time - (START + DAY + 27 * HOUR) < 7 * HOUR


def test_a_model_that_breaks_under_fair_delayed_labels_pages(rig):
    monitor, waiting, breached = rig(objectives=OBJECTIVES, **JOINED), [], []
    for hour, events in hours(monitor, 3, recall_on=lambda day: 0.4 if day == 2 else 0.9, count=1500):
        waiting.append(events)
        if hour > 6:
            monitor.label(labels_of(waiting.pop(0)[::2]))
        if "recall" in pages(monitor.snapshot()):
            breached.append(hour)
    assert breached[0] in (57, 60)  # The first broken predictions are made at hour 51, and labelled at 57.
    report = monitor.report()
    assert states_in(report) == ["breached", "holds"] and "recall" in {each["metric"] for each in report["changes"]}


def test_when_only_frauds_are_ever_labelled_no_rate_is_shown(rig):
    events = stream(3000, recall=0.3)
    monitor = rig(objectives=OBJECTIVES, **JOINED).send(unlabelled(events))
    report = monitor.label(labels_of([each for each in events if each["actual"]])).report()
    figures = result_in(report)["classes"]["1"]
    assert states_in(report) == ["biased_labels"] * 2
    assert figures["precision"] is figures["recall"] is None and figures["flag_rate"] > 0


def test_a_first_small_batch_of_misses_does_not_page_in_an_hour_when_nothing_was_flagged(rig):
    monitor = rig(objectives=OBJECTIVES, **JOINED)
    monitor.send([{"id": key, "predicted": int(key < 18)} for key in range(40)])
    monitor.wait(3 * MINUTE).label([(key, int(key < 17)) for key in range(18)])
    monitor.wait(12 * HOUR).send([{"id": key, "predicted": 0} for key in range(40, 44)])
    monitor.wait(MINUTE).label([(key, 1) for key in range(18, 23)])
    assert not pages(monitor.snapshot()) | pages(monitor.wait(MINUTE).snapshot())


def test_a_model_that_stops_flagging_under_fair_labels_pages_within_the_hour(rig):
    monitor = rig(objectives=OBJECTIVES, **JOINED).send(stream(3000))
    events = [each | {"predicted": 0} for each in stream(300, first_id=3000)]
    monitor.wait(2 * HOUR).send(unlabelled(events)).wait(10 * MINUTE).label(labels_of(events))
    assert "recall" in pages(monitor.wait(2).snapshot())


def test_ids_that_never_match_do_not_turn_every_flag_into_a_false_positive(rig):
    monitor, events = rig(objectives=OBJECTIVES, labels=DEFAULT, **JOINED), stream(2000, recall=1)
    frauds = labels_of([each for each in events if each["actual"]])
    monitor.send(unlabelled(events)).label([(f"p-{key}", label) for key, label in frauds])
    assert states_in(monitor.report()) == ["waiting"] * 2
    report = monitor.wait(27 * HOUR).age().restart().report()
    figures = result_in(report, "1h")["classes"]["1"]
    assert states_in(report) == ["unmatched_labels"] * 2 and "unmatched_labels" in report["models"][0]["notices"]
    assert figures["false_positive_rate"] is figures["precision"] is figures["brier"] is None
    assert result_in(report)["classes"]["1"]["flag_rate"] > 0.1
    assert states_in(monitor.label(frauds).report()) == ["holds"] * 2


def test_a_model_that_flags_wrongly_pages_under_a_default_label_although_no_label_has_come(rig):
    monitor = rig(objectives=OBJECTIVES, labels=DEFAULT, **JOINED).send(unlabelled(stream(2000)))
    assert "false_positive_rate" in pages(monitor.label([("stray", 1)]).wait(27 * HOUR).age().snapshot())


@pytest.mark.parametrize("joined", [True, False], ids=["joined", "inline"])
@pytest.mark.parametrize(
    ("labelled", "is_fair"), [(lambda each: each["score"] > 0.5, False), (lambda each: each["id"] % 3 == 0, True)]
)
def test_an_area_is_withheld_when_only_high_scores_are_labelled_and_nothing_is_predicted(
    rig, joined, labelled, is_fair
):
    monitor = rig(objectives=[{"metric": "roc_auc", "min": 0.85}], **JOINED if joined else {})
    events = [each | {"predicted": None} for each in stream(6000)]
    if joined:
        monitor.send(unlabelled(events)).label(labels_of(list(filter(labelled, events))))
    else:
        monitor.send([each if labelled(each) else each | {"actual": None} for each in events])
    report = monitor.report()
    assert states_in(report) == ["holds" if is_fair else "biased_labels"]
    assert (result_in(report)["classes"]["1"]["roc_auc"] is None) != is_fair
    assert ("biased_labels" in report["models"][0]["notices"]) != is_fair


@pytest.mark.parametrize("own_predictions", [True, False])
def test_recall_is_withheld_when_only_flagged_or_high_scoring_events_carry_a_label(rig, own_predictions):
    events = stream(3000) if own_predictions else [each | {"predicted": None} for each in stream(3000)]
    chosen = [
        each if each["predicted"] or (not own_predictions and each["score"] > 0.6) else each | {"actual": None}
        for each in events
    ]
    report = rig(objectives=OBJECTIVES[:1], threshold=None if own_predictions else 0.7).send(chosen).report()
    figures = result_in(report)["classes"]["1"]
    assert states_in(report) == ["biased_labels"] and figures["recall"] is None and figures["precision"] > 0.5


@pytest.mark.parametrize(("timed", "of_flags"), [(False, 1), (True, 0.6)])
def test_log_with_most_flags_reviewed_and_a_few_of_the_rest_gives_no_recall(timed, of_flags):
    random = np.random.default_rng(0)
    score = random.random(20_000) ** 3
    flagged, actual = score >= 0.6, random.random(len(score)) < score
    has_label = random.random(len(score)) < np.where(flagged, of_flags, 0.1)
    log = {"score": score, "predicted": flagged.astype(int), "actual": np.where(has_label, actual, np.nan)}
    log |= {"timestamp": 1.7e9 + 60 * np.arange(len(score))} if timed else {}
    report = evaluate(log, min_recall=0.6).to_dict()
    figures = result_in(report)["classes"]["1"]
    assert (figures["recall"], states_in(report)) == (None, ["biased_labels"])
    assert figures["estimated_recall"] == pytest.approx((flagged & actual).sum() / actual.sum(), abs=0.04)
