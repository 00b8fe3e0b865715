"""Estimates are held to the labels that were kept back, as scikit-learn counts them."""

import numpy as np
import pytest
from msgspec import structs
from scipy.special import logit

import monitor
from benchmarks.estimates import Replay, Scorecard, calibrated, harder_and_easier, one_chunk_late, truth_of
from monitor import codec
from monitor.outputs.text import text_report
from monitor.state.parts import Head
from monitor.stats.estimates import METRICS
from monitor.workers.merger import Merger
from monitor.workers.period import Period
from tests.driver import Driver
from tests.rig import CATCHING_UP, DAY, HOUR, JOINED, MINUTE, START, Rig, records
from tests.services.monitor import as_json, result_in

RECALL = [{"metric": "recall", "min": 0.55}]
LOW = -5.0
"""With this mean margin recall is about 0.3, where it is usually 0.62."""


@pytest.fixture
def random():
    return np.random.default_rng(7)


@pytest.fixture
def rig(tmp_path):
    opened = []
    yield lambda **settings: opened.append(Rig(tmp_path / str(len(opened)), **settings)) or opened[-1]
    for each in opened:
        each.close()


def rows(events, labelled=True, first_id=None):
    columns = {name: each.tolist() for name, each in events.items()}
    columns["actual"] = np.where(labelled, events["actual"], None).tolist()
    if first_id is not None:
        columns["id"] = range(first_id, first_id + len(events["score"]))
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def weakening_unseen(monitor):
    """Recall is about 0.62 for four labelled hours, and then about 0.3 for one without labels."""
    random = np.random.default_rng(7)
    for _ in range(4):
        monitor.send(rows(calibrated(random, 1500))).wait(HOUR).snapshot()
    return monitor.wait(HOUR).send(rows(calibrated(random, 3000, LOW), False)).wait(60)


def labels(events, first_id=0):
    return list(enumerate(events["actual"].tolist(), first_id))


def estimated(figures):
    return {name: value for name, value in figures.items() if name.startswith("estimated_") and value is not None}


def assert_foretells(figures, events, within=0.04):
    for metric, truth in truth_of(events).items():
        assert figures[f"estimated_{metric}"] == pytest.approx(truth, abs=within), metric
        assert figures[f"estimated_{metric}_lower"] <= truth <= figures[f"estimated_{metric}_upper"], metric


def about(report):
    return report["models"][0]["estimates"]


def test_a_real_classifier_under_a_shift_is_estimated_with_under_half_the_error_of_as_before(random):
    replay = one_chunk_late(card := Scorecard(), harder_and_easier(random, 15, 2000))
    records = replay.view().estimates.findings.records
    for metric in METRICS:
        error, as_before, held, width = card.means(metric)
        assert card.offered(metric) >= 11 and error < as_before / 2 and held >= 0.9 and width < 0.3
        assert records[metric].checked >= 6 and records[metric].held >= 0.9 and records[metric].mean_error < 0.04


@pytest.mark.parametrize(
    ("scale", "settings"),
    [
        (lambda score: score, {}),
        (lambda score: -logit(score), {"score_direction": "lower"}),
        (lambda score: 1e6 + score, {}),
        (lambda score: score**20, {}),
        (lambda score: np.floor(score * 20), {}),
    ],
)
def test_a_window_without_labels_is_estimated_on_any_scale(random, scale, settings):
    past, present = (calibrated(random, 10_000, mean) for mean in (-2, -4))
    past["score"], present["score"] = scale(past["score"]), scale(present["score"])
    driver = Driver(segments=["region"], **settings).send(rows(past)).wait(2 * HOUR).send(rows(present, False))
    report = driver.report()
    figures = result_in(report, "1h")["classes"]
    assert_foretells(figures["1"], present | {"score": present["score"] * (-1 if settings else 1)})
    assert figures["1"]["recall"] is None and not estimated(figures["0"])
    assert not any(estimated(each["classes"]["1"]) for each in report["results"] if each["segment"])
    served = {each.name: each.value for each in driver.series() if each.labels.get("window") == "1h"}
    assert {name: served[f"classifier_{name}"] for name in estimated(figures["1"])} == estimated(figures["1"])
    assert len(estimated(figures["1"])) == 12


def test_predictions_need_not_follow_a_threshold(random):
    def with_a_rule(events):
        return events | {"predicted": events["predicted"] | (events["actual"] & (random.random(10_000) < 0.5))}

    past, present = (with_a_rule(calibrated(random, 10_000, mean)) for mean in (-2, -4))
    assert_foretells(Driver().send(rows(past)).wait(2 * HOUR).send(rows(present, False)).figures("1h"), present)


def test_a_threshold_that_has_moved_is_estimated_from_the_other_side(random):
    past, present = calibrated(random, 10_000), calibrated(random, 10_000)
    present["predicted"] = (present["score"] > 0.9).astype(int)
    assert_foretells(Driver().send(rows(past)).wait(2 * HOUR).send(rows(present, False)).figures("1h"), present)


def test_weights_apply(random):
    def logged(events):
        """Low scores are thinned, on both sides of the threshold."""
        weight = np.where(events["score"] < 0.7, 10.0, 1.0)
        kept = random.random(len(weight)) * weight < 1
        return {name: each[kept] for name, each in (events | {"weight": weight}).items()}

    past, present = calibrated(random, 100_000), calibrated(random, 100_000, -3)
    driver = Driver(fields={"weight": "weight"}).send(rows(logged(past))).wait(2 * HOUR)
    assert_foretells(driver.send(rows(logged(present), False)).figures("1h"), present)


def chosen_by_score(random, events):
    return random.random(len(events["score"])) < np.where(events["predicted"], 1, 0.05 + 0.4 * events["score"])


def test_labels_that_are_chosen_by_score_are_mended_in_a_file_live_and_through_workers(random):
    events = calibrated(random, 20_000)
    sent = rows(events | {"predicted": np.full(20_000, None)}, chosen_by_score(random, events))
    live = Driver(threshold=0.5).send(sent, 5000).figures("1h")
    assert_foretells(live, events)
    assert live["recall"] is None
    assert live["estimated_precision"] == pytest.approx(truth_of(events)["precision"])

    in_file = Driver(live=False, threshold=0.5).send(sent)
    assert estimated(in_file.figures()) == pytest.approx(estimated(live), abs=0.01)
    assert "Estimates, ahead of the labels" in text_report(in_file.snapshot(), verbose=True)

    merged = Driver(threshold=0.5)
    merger = Merger(merged.ledger, dict)
    for share in (sent[::2], sent[1::2]):
        period = Period(merged.ledger.settings, START)
        period.engine.take(records("t", as_json(share), np.linspace(START - 1800, START, len(share))), START)
        period.engine.fold(START)
        merger.take(records("summaries", period.close("worker", None), START), START)
    merger.fold(START)
    assert estimated(merged.figures("1h")) == pytest.approx(estimated(live), abs=0.03)


def test_evaluate_learns_from_the_labelled_part_of_a_log_and_leaves_the_verdict_alone(random):
    past, present = calibrated(random, 20_000), calibrated(random, 5000, LOW)
    frame = {name: np.append(past[name], present[name]) for name in ("predicted", "score")}
    frame |= {"id": np.arange(25_000), "timestamp": 1.7e9 + np.arange(25_000) * DAY / 5000}
    report = monitor.evaluate(frame, labels={"id": np.arange(20_000), "actual": past["actual"]}, min_recall=0.55)
    report = report.to_dict()
    assert_foretells(result_in(report, "24h")["classes"]["1"], present, within=0.06)
    whole = {name: np.append(past[name], present[name]) for name in past}
    assert_foretells(result_in(report)["classes"]["1"], whole, within=0.01)
    assert about(report)["checks"]["recall"]["checked"] >= 3
    assert [each["metric"] for each in about(report)["warnings"]] == ["recall"]
    assert report["objectives"][0]["state"] == "holds" and not report["models"][0]["notices"]


@pytest.mark.parametrize(
    ("reason", "labelled"),
    [
        ("fully_labelled", lambda events: True),
        ("too_few_labels", lambda events: np.arange(5000) < 150),
        ("unlabelled_scores", lambda events: events["predicted"] == 1),
        ("unlabelled_scores", lambda events: events["predicted"] == 0),
        ("unlabelled_scores", lambda events: events["score"] > 0.1),
        ("unlabelled_scores", lambda events: abs(events["score"] - 0.25) > 0.15),
        ("one_class_labelled", lambda events: events["actual"] == 1),
        ("one_class_labelled", lambda events: (events["actual"] | events["predicted"]) == 1),
    ],
)
def test_there_is_no_estimate_without_grounds_for_one(random, reason, labelled):
    events = calibrated(random, 5000)
    driver = Driver().send(rows(events, labelled(events)))
    assert about(driver.report())["unavailable"] == dict.fromkeys(["5m", "1h", "24h", "all"], reason)
    assert not estimated(driver.figures("1h")) and "classifier_estimated_" not in driver.exposition()


@pytest.mark.parametrize(
    ("reason", "past", "present"),
    [
        ("unlabelled_scores", lambda score: score, lambda score: 100 * score),
        ("misread", *[lambda score: np.maximum(score, 1 - score)] * 2),
        ("misread", *[lambda score: 1 - score] * 2),
        ("no_scores", *[lambda score: np.full(len(score), None)] * 2),
    ],
)
def test_there_is_no_estimate_from_scores_that_cannot_be_read(random, reason, past, present):
    first, second = calibrated(random, 3000), calibrated(random, 3000)
    driver = Driver().send(rows(first | {"score": past(first["score"])})).wait(2 * HOUR)
    driver.send(rows(second | {"score": present(second["score"])}, False))
    assert about(driver.report())["unavailable"]["1h"] == reason


def test_a_window_is_its_own_predictions_and_follows_corrections_across_restarts(random, rig):
    past, present, monitor = calibrated(random, 6000), calibrated(random, 6000, -4), rig(**JOINED)
    monitor.send(rows(past, False, 0)).save().restart().wait(3 * HOUR).send(rows(present, False, 6000))
    wrong = [(key, int(label or key % 4 == 0)) for key, label in labels(past)]
    assert monitor.label(wrong).result("1h")["classes"]["1"]["estimated_recall"] < 0.2
    before = monitor.save().restart().label(labels(past)).result("1h")["classes"]["1"]
    assert_foretells(before, present)
    assert before["recall"] != pytest.approx(before["estimated_recall"], abs=0.1)
    assert estimated(monitor.save().restart().result("1h")["classes"]["1"]) == estimated(before)
    assert about(monitor.label(labels(present, 6000)).report())["unavailable"]["1h"] == "fully_labelled"


def test_a_checkpoint_rewrites_few_cohorts_and_they_stay_small(random, rig):
    monitor, changed = rig(), []
    for _ in range(40):
        before = dict(stored(monitor))
        monitor.wait(HOUR).send(rows(calibrated(random, 600))).save()
        changed.append(sum(before.get(key) != data for key, data in stored(monitor)))
    assert max(changed) <= 4 and len(before) < 30 and max(map(len, before.values())) < 10_000


def stored(monitor):
    return monitor.checkpoints.connection.execute("SELECT window, data FROM parts WHERE kind = 'cohort'").fetchall()


def test_positives_that_are_labelled_sooner_do_not_lower_the_estimate(random):
    replay = Replay(windows=["1h"])
    for _ in range(9):
        events = calibrated(random, 2000)
        replay.play(events, HOUR, np.where(events["actual"], MINUTE, 4 * HOUR))
    assert_foretells(replay.figures("1h"), events, within=0.05)


def test_intervals_widen_once_labels_show_that_the_scores_have_changed_their_meaning(random):
    replay, widths = Replay(windows=["1h"]), []
    for bias in (0, 0, 0, 0, 0, 1.1, 1.1):
        figures = replay.play(events := calibrated(random, 3000, bias=bias), HOUR, HOUR).figures("1h")
        widths.append(
            figures["estimated_recall"] and figures["estimated_recall_upper"] - figures["estimated_recall_lower"]
        )
    assert widths[-1] > 2 * widths[-3]
    assert figures["estimated_recall_lower"] < truth_of(events)["recall"] < figures["estimated_recall_upper"]
    assert replay.view().estimates.findings.records["recall"].held < 1


def warned(monitor, service=None):
    return [each["metric"] for each in about(monitor.report(service))["warnings"]]


def test_a_warning_waits_out_a_backlog_outlasts_a_restart_and_ends_after_a_recovery(random, rig):
    monitor = rig(objectives=RECALL, windows=["1h"]).send(rows(calibrated(random, 6000)))
    assert not warned(monitor.wait(2 * HOUR).send(rows(calibrated(random, 3000), False)))
    monitor.wait(2 * HOUR).send(rows(calibrated(random, 6000, LOW), False))
    assert not warned(monitor, CATCHING_UP) and warned(monitor) == ["recall"]
    assert warned(monitor.save().restart(), CATCHING_UP) == ["recall"]
    report = monitor.report()
    assert report["objectives"][0]["state"] != "breached" and not report["breaches"]
    assert warned(monitor.wait(MINUTE).send(rows(calibrated(random, 20_000, 0), False))) == ["recall"]
    assert not warned(monitor.wait(15 * MINUTE))
    assert warned(monitor.wait(2 * HOUR).send(rows(calibrated(random, 6000, LOW), False))) == ["recall"]
    assert not warned(monitor.save().restart(objectives=[]))


@pytest.mark.parametrize(
    ("objective", "warns"), [({}, 1), ({"severity": "none"}, 0), ({"class": "0"}, 0), ({"min": 0.36}, 0)]
)
def test_only_an_interval_that_is_past_the_positive_class_s_objective_warns(random, objective, warns):
    driver = Driver(objectives=[RECALL[0] | objective]).send(rows(calibrated(random, 6000))).wait(2 * HOUR)
    driver.send(rows(calibrated(random, 6000, LOW), False))
    served = {each.name: each.value for each in driver.series()}
    assert served["classifier_objective_estimate_missed"] == warns and not served["classifier_objective_breached"]
    assert ("classifier_objective_estimate" in served) == warns


def test_a_healthy_model_with_thin_traffic_raises_no_warning(random):
    replay = Replay(objectives=[{"metric": "recall", "min": 0.6}, {"metric": "roc_auc", "min": 0.89}])
    for _ in range(40):
        replay.play(calibrated(random, 30), 10 * MINUTE, HOUR)
        assert not replay.view().standing.early_warnings
    assert replay.figures("5m")["estimated_recall"] is not None


@pytest.mark.parametrize("has_predictions", [False, True])
@pytest.mark.parametrize("is_chosen", [False, True])
def test_a_shift_is_not_taken_for_bias_while_its_labels_are_not_yet_due(random, has_predictions, is_chosen):
    replay, noticed = Replay(objectives=[{"metric": "roc_auc", "min": 0.8}]), []
    for hour in range(16):
        events = calibrated(random, 1000)
        if hour >= 8:
            events["score"] = random.beta(3, 2, 1000)
        events["predicted"] = (events["score"] > 0.5).astype(int) if has_predictions else np.full(1000, None)
        labelled = random.random(1000) < (0.2 + 0.8 * events["score"] if is_chosen else 1)
        view = replay.play(events, HOUR, np.where(labelled, 3 * HOUR, np.inf)).view()
        noticed.append("biased_labels" in view.doubts.notices)
        if view.standing.breaches:
            break
    if is_chosen:
        assert all(noticed[3:]) and not view.standing.breaches
    else:
        assert not any(noticed) and hour == 11


@pytest.mark.parametrize("default_after", ["3d", "6d"])
def test_cohorts_that_still_wait_for_their_chargebacks_teach_nothing(random, default_after):
    replay = Replay(windows=["1d"], labels={"default_label": "0", "default_after": default_after, "max_age": "20d"})
    offered = []
    for day in range(1, 17):
        events = calibrated(random, 2000, -2 if day < 16 else -4)
        chargebacks = np.where(events["actual"], random.uniform(3, 6, 2000) * DAY, np.inf)
        figures = replay.play(events, DAY, np.where(events["predicted"], HOUR, chargebacks)).figures("1d")
        if estimated(figures):
            offered.append(day)
            assert figures["estimated_recall"] == pytest.approx(truth_of(events)["recall"], abs=0.08), day
    assert 6 <= offered[0] <= 13 and offered[-1] == 16


def test_labels_for_predictions_that_were_stored_without_cohorts_are_left_out(random, rig):
    old, past, present = (calibrated(random, 4000) for _ in range(3))
    monitor = rig(**JOINED).send(rows(old, False, 0)).save()
    with monitor.checkpoints.connection as connection:
        [[head]] = connection.execute("SELECT data FROM parts WHERE kind = 'head'")
        gone = connection.execute("DELETE FROM parts WHERE kind = 'cohort'").rowcount
        head = codec.decode(head, Head)
        head = codec.encode(structs.replace(head, parts=head.parts - gone))
        connection.execute("UPDATE parts SET data = ? WHERE kind = 'head'", [head])
    monitor.restart().wait(HOUR).label(labels(old))
    assert about(monitor.report())["unavailable"]["all"] == "fully_labelled"
    monitor.send(rows(past, False, 4000)).label(labels(past, 4000)).wait(2 * HOUR).send(rows(present, False, 8000))
    assert_foretells(monitor.result("1h")["classes"]["1"], present, within=0.05)
    assert about(monitor.report())["unavailable"] == {"all": "counted_before"}


@pytest.mark.parametrize("threshold", [0.25, 0.6])
def test_threshold_may_move_either_way_as_the_labels_end(threshold):
    random, is_old = np.random.default_rng(0), np.arange(38_000) < 30_000
    score = 1 / (1 + np.exp(1.5 - 1.5 * random.normal(size=len(is_old))))
    actual, flagged = random.random(len(score)) < score, score >= np.where(is_old, 0.5, threshold)
    log = {"score": score, "predicted": flagged.astype(int), "actual": np.where(is_old, actual, np.nan)}
    report = monitor.evaluate(log | {"timestamp": 1.7e9 + 11 * np.arange(len(score))}, window="24h").to_dict()
    truth = (flagged & actual)[~is_old].sum() / actual[~is_old].sum()
    assert result_in(report, "24h")["classes"]["1"]["estimated_recall"] == pytest.approx(truth, abs=0.03)
