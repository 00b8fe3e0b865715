import math
import pickle

import numpy as np
import pandas as pd
import pytest
from river import anomaly, datasets, linear_model, metrics, preprocessing, utils
from river.evaluate import iter_progressive_val_score, progressive_val_score
from sklearn.metrics import average_precision_score, roc_auc_score

from monitor.river_metrics import PRAUC, ROCAUC

each_metric = pytest.mark.parametrize(("kind", "exact"), [(ROCAUC, roc_auc_score), (PRAUC, average_precision_score)])


def stream(size, scale=1.0):
    random = np.random.default_rng(0)
    labels = random.random(size) < 0.2
    return labels.tolist(), ((random.normal(size=size) + labels) * scale).tolist()


def fed(metric, labels, scores):
    for label, score in zip(labels, scores, strict=True):
        metric.update(label, score)
    return metric


@each_metric
def test_a_short_stream_is_exact_at_every_length_with_ties(kind, exact):
    labels, scores = stream(120)
    scores, metric = np.round(scores, 1), kind()
    for seen, (label, score) in enumerate(zip(labels, scores, strict=True), 1):
        metric.update(label, score)
        expected = exact(labels[:seen], scores[:seen]) if len(set(labels[:seen])) == 2 else math.nan
        assert metric.get() == pytest.approx(expected, abs=1e-12, nan_ok=True)


@each_metric
@pytest.mark.parametrize("scale", [1e-9, 1e6])
def test_a_long_stream_is_within_its_bound_in_bounded_memory_also_after_reverts(kind, exact, scale):
    labels, scores = stream(50_000, scale)
    metric = fed(kind(), labels, scores)
    assert abs(metric.get() - exact(labels, scores)) <= metric.max_error < 1e-3
    assert len(pickle.dumps(metric)) < 400_000
    for label, score in zip(labels[:30_000], scores, strict=False):
        metric.revert(label, score)
    assert abs(metric.get() - exact(labels[30_000:], scores[30_000:])) <= metric.max_error < 2e-3


@each_metric
def test_a_rolling_window_stays_exact(kind, exact):
    labels, scores = stream(30_000)
    rolling = utils.Rolling(kind, window_size=500)
    for end in range(1000, 30_001, 1000):
        fed(rolling, labels[end - 1000 : end], scores[end - 1000 : end]).get()
    assert rolling.get() == pytest.approx(exact(labels[-500:], scores[-500:]), abs=1e-12)


@each_metric
@pytest.mark.parametrize(
    "model", [linear_model.LogisticRegression(), anomaly.HalfSpaceTrees(3, 4, 50, seed=0)], ids=type
)
def test_in_progressive_validation(kind, exact, model):
    rows = list(datasets.Phishing().take(300))
    steps = iter_progressive_val_score(
        rows, preprocessing.MinMaxScaler() | model.clone(), metric := kind(), yield_predictions=True
    )
    scores = [each[True] if isinstance(each := step["Prediction"], dict) else each for step in steps]
    assert metric.get() == pytest.approx(exact([label for _, label in rows], scores))


def test_the_protocol():
    metric = ROCAUC(pos_val="spam")
    fed(metric, ["spam", "ham", "ham", None, "spam"], [math.inf, {"ham": 1.0}, {"spam": 0.3}, 0.9, math.nan])
    assert (metric.get(), repr(metric)) == (1, "ROCAUC: 100.00%")
    assert metric.bigger_is_better and not metric.requires_labels and not metric.works_with_weights
    assert not metric.works_with(linear_model.LinearRegression())
    assert metric.clone().pos_val == "spam" and math.isnan(metric.clone().get())
    metric.update("spam", 0.1)
    assert pickle.loads(pickle.dumps(metric)).get() == 0.75
    with pytest.raises(ValueError, match="no weight but 1"):
        metric.update("spam", 0.5, w=2)
    metric.revert("ham", 0.77)
    with pytest.raises(ValueError, match="had not counted"):
        metric.get()
    assert metric.get() == 0.75


def test_beside_rivers_own():
    every = ROCAUC() + metrics.ROCAUC(n_thresholds=200) + metrics.Accuracy()
    progressive_val_score(datasets.Phishing().take(200), linear_model.LogisticRegression(), every)
    ours, theirs, _ = every.get()
    assert ours == pytest.approx(theirs, abs=0.005)


def test_classes_are_spelled_as_in_events():
    metric = ROCAUC()
    for label, score in [(0, 0.1), ("1", 0.9), (pd.NA, 0.0)]:
        metric.update(label, {"0": 1 - score, "1": score})
    assert metric.get() == 1
