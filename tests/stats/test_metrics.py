import numpy as np
import pytest
from scipy.stats import binomtest, ks_2samp
from sklearn.calibration import calibration_curve

from monitor.stats import metrics
from monitor.stats.confusion import Confusion
from monitor.stats.events import Events
from tests.driver import Driver, events


def outcomes(tp, fp, fn, tn):
    return events(*[(1, 1)] * tp, *[(0, 1)] * fp, *[(1, 0)] * fn, *[(0, 0)] * tn)


def test_prilepovs_worked_example():
    result = Driver().send(outcomes(tp=65, fp=13, fn=44, tn=97)).result()
    figures = result["metrics"] | result["classes"]["1"]
    published = {"accuracy": 0.74, "error_rate": 0.26, "specificity": 0.88, "precision": 0.83, "recall": 0.60}
    assert {name: round(figures[name], 2) for name in published} == published
    assert round(figures["negative_predictive_value"], 2) == 0.69
    assert figures["false_positive_rate"] == 13 / 110
    assert figures["prevalence"] == 109 / 219
    assert figures["standardized_precision"] == pytest.approx((65 / 109) / (65 / 109 + 13 / 110))
    assert figures["standardized_negative_predictive_value"] == pytest.approx((97 / 110) / (97 / 110 + 44 / 109))
    assert result["confusion"] == {"1": {"1": 65, "0": 44}, "0": {"1": 13, "0": 97}}


@pytest.mark.parametrize(("tp", "fp", "fn", "tn"), [(65, 13, 44, 97), (5, 0, 0, 7), (0, 3, 9, 0)])
def test_bounds_are_clopper_pearson(tp, fp, fn, tn):
    figures = Driver(confidence=0.99).send(outcomes(tp, fp, fn, tn)).figures()
    for name, hits, misses in (("recall", tp, fn), ("false_positive_rate", fp, tn), ("precision", tp, fp)):
        lower = binomtest(hits, hits + misses, alternative="greater").proportion_ci(0.99).low
        upper = binomtest(hits, hits + misses, alternative="less").proportion_ci(0.99).high
        assert (figures[f"{name}_lower"], figures[f"{name}_upper"]) == pytest.approx((lower, upper), abs=1e-9)


def test_large_counts_do_not_overflow():
    actual, predicted = np.array([0, 0, 1, 1], np.int32), np.array([0, 1, 0, 1], np.int32)
    cells = Confusion.of(Events.of(actual=actual, predicted=predicted, arriving=np.zeros(4, bool)))
    counts = Confusion(cells.keys, np.array([4, 1, 1, 4]) * 10**9).per_class(2)
    figures = {each.name: each.of(metrics.Rates(counts, 0.999, 2, None)) for each in metrics.MODEL_METRICS}
    assert (figures["mcc"], figures["kappa"]) == pytest.approx((0.6, 0.6))


def test_sampling_bounds_on_the_areas_cover_the_true_area():
    random, true_area = np.random.default_rng(0), 0.7602499389  # Two unit normals, one apart.
    covered = 0
    for _ in range(100):
        stream = [(int(row < 15), None, random.normal() + (row < 15)) for row in range(100)]
        figures = Driver(confidence=0.95, windows=[]).send(events(*stream)).figures()
        covered += figures["roc_auc_lower"] < true_area < figures["roc_auc_upper"]
        assert figures["pr_auc_lower"] < figures["pr_auc"] < figures["pr_auc_upper"]
    assert covered >= 90


def test_reliability_curve_and_calibration_error():
    random = np.random.default_rng(1)
    scores = random.random(3000)
    labels = (random.random(3000) < scores**2).astype(int)
    figures = Driver().send(events(*zip(labels.tolist(), labels.tolist(), scores, strict=True)), batch=70).figures("5m")
    observed, claimed = calibration_curve(labels, scores, n_bins=10)
    assert [each["observed"] for each in figures["reliability"]] == pytest.approx(observed)
    assert [each["score"] for each in figures["reliability"]] == pytest.approx(claimed)
    sizes = np.histogram(scores, 10, (0, 1))[0]
    assert figures["expected_calibration_error"] == pytest.approx(np.average(abs(observed - claimed), weights=sizes))


@pytest.mark.parametrize(
    ("scores", "settings", "brier"),
    [
        ((1.0000001, 0.5), {}, 0.125),
        ((1.2, 0.5), {}, None),
        ((0.9, -0.1), {}, None),
        ((0.1, 0.9), {"score_direction": "lower"}, None),
    ],
)
def test_calibration_is_only_for_probabilities(scores, settings, brier):
    assert Driver(**settings).send(events((1, 1, scores[0]), (0, 0, scores[1]))).figures()["brier"] == brier


def test_margins_that_fall_within_0_and_1_for_a_while_are_no_probabilities():
    driver = Driver(windows=["2"]).send(events((1, 1, 7.0), (0, 0, -3.0), (1, 1, 0.9), (0, 0, 0.1)))
    assert driver.figures("2")["brier"] is None


def test_score_distance_needs_no_labels():
    random = np.random.default_rng(2)
    before, after = random.normal(size=1500), random.normal(0.5, size=500)
    driver = Driver(positive="1").send([{"score": each} for each in before]).wait(600)
    figures = driver.send([{"score": each} for each in after]).figures("5m")
    assert figures["score_distance"] == pytest.approx(ks_2samp(after, np.concatenate((before, after))).statistic)
