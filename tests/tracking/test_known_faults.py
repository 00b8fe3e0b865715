"""Kinds of wrong answer that metric tools are known to give."""

import pytest

from tests.driver import START, Driver, events, scored
from tests.services.monitor import value_in

TP, FP, FN, TN = (1, 1), (0, 1), (1, 0), (0, 0)
OBJECTIVES = [{"metric": "recall", "min": 0.8}, {"metric": "false_positive_rate", "max": 0.05}]


@pytest.mark.parametrize("batch", [1, 4])
def test_batching_does_not_change_the_result(batch):
    assert Driver().send(scored([1.5, 3.0], [0.9, -2]), batch).figures()["roc_auc"] == 1


@pytest.mark.parametrize("scale", [1, 1e-12])
def test_scores_outside_the_unit_interval(scale):
    stream = scored([5002 * scale, 5004 * scale], [5001 * scale, 5003 * scale])
    assert Driver().send(stream).figures()["roc_auc"] == 0.75


def test_a_tie_counts_half():
    assert Driver().send(scored([0.5], [0.5])).figures()["roc_auc"] == 0.5


def test_undefined_is_never_a_number():
    driver = Driver(objectives=OBJECTIVES).send(events(*[(0, 0, 0.1)] * 5))
    figures, series = driver.figures(), driver.series()
    assert figures["false_positive_rate"] == 0
    for name in ("recall", "precision", "f1", "roc_auc", "pr_auc", "recall_lower"):
        assert figures[name] is None
        assert value_in(series, f"classifier_{name}", window="all", class_="1") is None
    assert driver.result()["metrics"]["mcc"] is None
    assert driver.states() == ["waiting", "holds"]


def test_a_dead_model_breaches():
    driver = Driver(objectives=OBJECTIVES).send(events(*[FN] * 50, *[TN] * 50))
    assert driver.figures()["recall"] == 0
    assert driver.states() == ["breached", "holds"]


def test_a_constant_scorer_has_no_skill():
    figures = Driver().send(scored([0.3] * 2, [0.3] * 198)).figures()
    assert (figures["pr_auc"], figures["roc_auc"]) == (0.01, 0.5)


def test_lower_scores_can_mean_positive():
    figures = Driver(score_direction="lower", threshold=-0.3).send(scored([-0.4, -0.3], [0.1, 0.2])).figures()
    assert (figures["roc_auc"], figures["recall"], figures["false_positive_rate"]) == (1, 1, 0)
    assert figures["thresholds"]["best_f1"]["threshold"] == -0.3


def test_absent_classes_do_not_drag_an_average():
    driver = Driver(windows=["2"], classes=["a", "b", "c"]).send(events(("c", "c"), ("a", "a"), ("b", "b")))
    assert driver.result("2")["metrics"]["macro_f1"] == 1


@pytest.mark.parametrize("missing", [None, "", float("nan"), "NaN", "  "])
def test_missing_labels_are_no_class(missing):
    result = Driver().send(events(TP, TN, *[(missing, 0)] * 1000)).result()
    assert (list(result["classes"]), result["metrics"]["accuracy"], result["labelled"]) == (["0", "1"], 1, 2)
    assert result["classes"]["1"]["flag_rate"] == 1 / 1002


def test_one_stray_label_is_reported_and_leaves_the_auc_on():
    driver = Driver().send(events(*[(1, 1, 0.9), (0, 0, 0.1)] * 500, ("unknown", 0, 0.2)))
    assert driver.figures()["roc_auc"] == 1
    assert "'unknown'" in driver.notices()["stray_labels"]


def test_number_like_labels():
    assert Driver().send(events(("ok", "ok"), ("404", 404), ("007", "7"))).result()["metrics"]["accuracy"] == 2 / 3


@pytest.mark.parametrize("stream", [events((1, 1, 0.2), (0, 0, 0.1)), events(TP, TN)])
def test_scores_do_not_alter_label_metrics(stream):
    figures = Driver(threshold=0.5).send(stream).figures()
    assert (figures["precision"], figures["recall"]) == (1, 1)


def test_counts_leave_a_window():
    driver = Driver(windows=["2"]).send(events(FN, TP, TP), batch=1)
    assert (driver.figures("2")["recall"], driver.figures()["recall"]) == (1, 2 / 3)


def test_ratios_are_weighted_by_their_events():
    driver = Driver().send(events(FP, TN)).wait(30).send(events(*[FP] * 9, *[TN] * 989))
    assert driver.figures("5m")["false_positive_rate"] == 0.01


def test_an_empty_spell_does_not_spoil_a_long_window():
    driver = Driver().send(events(FP, *[TN] * 99)).wait(1200).send(events(*[FP] * 3, *[TN] * 97))
    assert driver.figures("1h")["false_positive_rate"] == 0.02


def test_silence_empties_a_window():
    driver = Driver(windows=["60s"]).send(events(FP)).wait(120)
    assert (driver.result("60s")["labelled"], driver.figures("60s")["false_positive_rate"]) == (0, None)
    assert driver.figures()["false_positive_rate"] == 1


@pytest.mark.parametrize("live", [True, False])
def test_one_bad_clock_moves_no_window(live):
    times = [START] * 3 + [START + 365 * 86400] + [START] * 3
    driver = Driver(live, fields={"timestamp": "at"}).send([{"actual": 1, "predicted": 1, "at": at} for at in times], 1)
    assert (driver.result("5m")["labelled"], driver.result()["labelled"]) == (6, 7)
    assert value_in(driver.series(), "classifier_monitor_future_events_total") == 1


def test_a_late_event_lands_in_its_own_pane():
    driver = Driver(fields={"timestamp": "at"})
    driver.send([{"actual": 1, "predicted": 1, "at": START - age} for age in (0, 1800, 3 * 86400)], batch=1)
    assert [driver.result(window)["labelled"] for window in ("5m", "1h", "24h", "all")] == [1, 2, 2, 3]
    assert driver.wait(1900).result("1h")["labelled"] == 1


def test_an_old_timestamp_in_the_event_is_ignored_unless_asked_for():
    assert Driver().send([{"actual": 1, "predicted": 1, "timestamp": "2020-01-01"}]).result("5m")["labelled"] == 1


def test_bad_records_do_not_take_their_neighbours():
    report = Driver().send([*events(TP), None, b'{"actual": 1, "predic', *events(TN)]).report()
    assert (report["events"], report["rejected"]) == (2, {"empty": 1, "malformed": 1})


@pytest.mark.parametrize("ordered", [[TP, FN] * 500, [TP] * 500 + [FN] * 500, [FN] * 500 + [TP] * 500])
def test_thin_traffic_is_silent_and_evidence_pages(ordered):
    driver = Driver(objectives=OBJECTIVES[:1]).send(events(TP, FN, TN))
    assert driver.states() == ["doubtful"]
    assert driver.send(events(*ordered)).states() == ["breached"]


def test_equal_scores_in_several_batches_do_not_look_like_biased_labels():
    events = [
        {"score": (0.1, 0.2, 0.3, 0.9)[row % 4], "actual": int(row % 5 == 0) if row < 500 else None}
        for row in range(720)
    ]
    assert Driver(threshold=0.5).send(events, 100).notices() == {}
