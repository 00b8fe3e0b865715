"""Public model outputs, against the figures that their authors published."""

import csv
import json

import numpy as np
import pytest

from tests.published import HPC, TWO_CLASS, TWO_CLASS_OVERALL
from tests.services.monitor import monitor, result_in, settings_file

NUMENTA = 0.542187690735
NAB = [
    ("numenta_nyc_taxi", NUMENTA, 750, (7, 1, 1028, 8534), 0.562163741, 0.222639991),
    ("numenta_machine_temperature_system_failure", NUMENTA, 750, (5, 5, 2263, 19672), 0.610835168, 0.209797359),
    ("numenta_ec2_cpu_utilization_c6585a", NUMENTA, 604, (0, 3, 0, 3425), None, None),
    ("null_ec2_request_latency_system_failure", 0.6, 604, (0, 0, 346, 3082), 0.5, 0.085813492),
    ("windowedGaussian_ec2_request_latency_system_failure", 1.0, 604, (8, 0, 338, 3082), 0.482197128, 0.122191012),
]
NAB_FIELDS = ["--actual", "label", "--score", "anomaly_score"]


def overall(*arguments, **options):
    return result_in(json.loads(monitor("report", *arguments, "--format", "json", **options).stdout))


def columns(path):
    with path.open() as file:
        return {name: np.array(values) for name, *values in zip(*csv.reader(file), strict=True)}


def assert_advice_agrees_with_brute_force(advice, truth, scores):
    def counts(threshold):
        flagged = scores >= threshold
        return (flagged & truth).sum(), (flagged & ~truth).sum(), (~flagged & truth).sum(), (~flagged & ~truth).sum()

    for cut in filter(None, advice.values()):
        assert (cut["tp"], cut["fp"], cut["fn"], cut["tn"]) == counts(cut["threshold"])
    tp, fp, fn, tn = np.array([counts(threshold) for threshold in np.unique(scores)]).T
    recall, fpr, precision = tp / (tp + fn), fp / (fp + tn), tp / (tp + fp)
    assert advice["best_f1"]["f1"] == pytest.approx((2 * tp / (2 * tp + fp + fn)).max())
    assert advice["best_f_beta"]["f_beta"] == pytest.approx((5 * tp / (5 * tp + fp + 4 * fn)).max())
    assert advice["best_youden_j"]["youden_j"] == pytest.approx((recall - fpr).max())
    assert advice["cheapest"]["cost"] == (fp + fn).min()
    for goal, allowed in (("best_recall_at_fpr", fpr <= 0.01), ("best_recall_at_precision", precision >= 0.9)):
        assert (advice[goal] and advice[goal]["recall"]) == (recall[allowed].max() if allowed.any() else None)


@pytest.mark.parametrize(
    ("name", "threshold", "dropped", "counts", "roc_auc", "pr_auc"), NAB, ids=[row[0] for row in NAB]
)
def test_numenta_anomaly_benchmark(reference_data, name, threshold, dropped, counts, roc_auc, pr_auc):
    path = reference_data / "nab" / f"{name}.csv"
    header, *rows = path.read_text().splitlines(keepends=True)
    scored = overall("-", *NAB_FIELDS, "--threshold", threshold, input=header + "".join(rows[dropped:]))["classes"]["1"]
    assert (scored["tp"], scored["fp"], scored["fn"], scored["tn"]) == counts

    whole = overall(path, *NAB_FIELDS)["classes"]["1"]
    assert (whole["roc_auc"], whole["pr_auc"]) == pytest.approx((roc_auc, pr_auc), abs=1e-9)
    if roc_auc:
        raw = columns(path)
        assert_advice_agrees_with_brute_force(
            whole["thresholds"], raw["label"] == "1", raw["anomaly_score"].astype(float)
        )


def test_yardstick_two_classes(reference_data):
    path = reference_data / "yardstick" / "two_class_example.csv"
    result = overall(path, "--actual", "truth", "--score", "Class1", "--positive", "Class1")
    figures = result["metrics"] | result["classes"]["Class1"]
    published = TWO_CLASS | TWO_CLASS_OVERALL
    assert {name: figures[name] for name in published} == pytest.approx(published, abs=1e-8)
    raw = columns(path)
    assert_advice_agrees_with_brute_force(figures["thresholds"], raw["truth"] == "Class1", raw["Class1"].astype(float))


def test_yardstick_four_classes(reference_data, tmp_path):
    path, classes = reference_data / "yardstick" / "hpc_cv.csv", ["VF", "F", "M", "L"]
    fields = {"actual": "obs", "predicted": "pred", "scores": {name: name for name in classes}}
    result = overall(path, "--config", settings_file(tmp_path, fields=fields))
    assert {name: result["metrics"][name] for name in HPC} == pytest.approx(HPC, abs=1e-8)
    raw = columns(path)
    for name in classes:
        assert_advice_agrees_with_brute_force(
            result["classes"][name]["thresholds"], raw["obs"] == name, raw[name].astype(float)
        )


def test_nannyml_california(reference_data):
    predictions, labels = (
        reference_data / "california" / f"california_housing_analysis{end}.csv" for end in ("", "_gt")
    )
    fields = ["--actual", "clf_target", "--predicted", "y_pred", "--score", "y_pred_proba"]
    figures = overall(predictions, "--labels", labels, *fields)["classes"]["1"]
    assert (figures["tp"], figures["fp"], figures["fn"], figures["tn"]) == (945, 16, 3370, 3901)
    assert figures["roc_auc"] == pytest.approx(0.8402458783, abs=1e-10)
    raw, truth = columns(predictions), columns(labels)
    positive = np.isin(raw["id"], truth["id"][truth["clf_target"] == "1"])
    assert_advice_agrees_with_brute_force(figures["thresholds"], positive, raw["y_pred_proba"].astype(float))
