"""Random streams, windows and batch sizes, against scikit-learn and river."""

import math
from collections import Counter

import numpy as np
import pytest
import river.metrics
import river.utils
from sklearn import metrics as sk

from monitor.stats.confusion import Confusion
from tests.driver import START, Driver, events
from tests.score_shapes import as_events
from tests.services.monitor import result_in

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::RuntimeWarning")


def random_stream(random, classes, size):
    actual = random.choice(classes, size, p=random.dirichlet(np.ones(len(classes)) * 2))
    predicted = np.where(random.random(size) < random.uniform(0.3, 1), actual, random.choice(classes, size))
    scores = (random.random((size, len(classes))) + 0.4 * (actual[:, None] == classes)) / 1.4
    scores = scores.round(random.choice([1, 2, 12]))
    times = START - np.abs(np.linspace(900, 0, size) + random.normal(0, 40, size))
    return [
        {
            "actual": None if random.random() < 0.1 else actual[row],
            "predicted": predicted[row],
            "scores": None if random.random() < 0.1 else dict(zip(classes, scores[row], strict=True)),
            "at": times[row],
            "region": random.choice(["eu", "us"]),
        }
        for row in range(size)
    ]


def assert_same(ours, theirs):
    assert ours is None if math.isnan(theirs) else ours == pytest.approx(theirs, abs=1e-12)


def assert_matches_scikit_learn(result, rows):
    labelled = [row for row in rows if row["actual"] is not None]
    actual, predicted = ([row[field] for row in labelled] for field in ("actual", "predicted"))
    assert (result["labelled"], result["predictions"]) == (len(labelled), len(rows))
    cells = {(a, p): count for a, row in result["confusion"].items() for p, count in row.items()}
    assert cells == Counter(zip(actual, predicted, strict=True))
    if len({*actual}) < 2 or len({*predicted}) < 2:
        return

    overall = result["metrics"]
    assert_same(overall["accuracy"], sk.accuracy_score(actual, predicted))
    assert_same(overall["balanced_accuracy"], sk.balanced_accuracy_score(actual, predicted))
    assert_same(overall["mcc"], sk.matthews_corrcoef(actual, predicted))
    assert_same(overall["kappa"], sk.cohen_kappa_score(actual, predicted))
    for average in ("macro", "weighted"):
        theirs = sk.precision_recall_fscore_support(actual, predicted, average=average, zero_division=0)
        for name, value in zip(("precision", "recall", "f1"), theirs, strict=False):
            assert_same(overall[f"{average}_{name}"], value)

    names = sorted({*actual, *predicted})
    rates = sk.precision_recall_fscore_support(actual, predicted, labels=names, beta=2, zero_division=np.nan)
    matrices = sk.multilabel_confusion_matrix(actual, predicted, labels=names)
    for name, precision, recall, f2, ((tn, fp), (fn, tp)) in zip(names, *rates[:3], matrices, strict=True):
        ours = result["classes"][name]
        assert (ours["tp"], ours["fp"], ours["fn"], ours["tn"]) == (tp, fp, fn, tn)
        for metric, value in (("precision", precision), ("recall", recall), ("f_beta", f2)):
            assert_same(ours[metric], value)
        assert_same(ours["false_positive_rate"], fp / (fp + tn))
        assert_same(ours["flag_rate"], np.mean([row["predicted"] == name for row in rows]))
        truth = [row["actual"] == name for row in labelled if row["scores"]]
        scores = [row["scores"][name] for row in labelled if row["scores"]]
        if len({*truth}) < 2:
            assert ours["roc_auc"] is ours["pr_auc"] is None
            continue
        assert abs(ours["roc_auc"] - sk.roc_auc_score(truth, scores)) <= ours["roc_auc_max_error"] + 1e-12
        assert abs(ours["pr_auc"] - sk.average_precision_score(truth, scores)) <= ours["pr_auc_max_error"] + 1e-12
        assert_same(ours["brier"], sk.brier_score_loss(truth, scores))


@pytest.mark.parametrize("seed", range(14))
def test_every_window_and_segment_matches_scikit_learn(seed):
    random = np.random.default_rng(seed)
    classes = np.array(["a", "b", "c", "d", "e"][: random.choice([2, 2, 3, 5])])
    rows = random_stream(random, classes, int(random.choice([30, 400, 2500])))
    seconds, count = int(random.choice([60, 300, 600])), int(random.integers(1, len(rows)))
    driver = Driver(windows=[f"{seconds}s", str(count)], segments=["region"], fields={"timestamp": "at"})
    report = driver.send(rows, batch=int(random.choice([1, 7, 100, 5000])) + len(rows) // 200).report()

    for segment in ({}, {"region": "eu"}, {"region": "us"}):
        own = [row for row in rows if segment.items() <= row.items()]
        expected = {
            "all": own,
            # The clock stands on a pane's edge, where the window is exact.
            f"{seconds}s": [row for row in own if row["at"] >= START - seconds],
            str(count): [row for row in own if row["actual"] is not None][-count:],
        }
        for window, held in expected.items():
            assert_matches_scikit_learn(result_in(report, window, segment=segment), held)


def test_150_classes_match_scikit_learn():
    random = np.random.default_rng(0)
    rows = random_stream(random, np.array([f"c{index}" for index in range(150)]), 3000)
    rows = [row | {"scores": None} for row in rows]
    assert_matches_scikit_learn(Driver().send(rows, batch=500).result("1h"), rows)


def test_a_count_window_agrees_with_rivers_rolling_rates():
    random = np.random.default_rng(1)
    kinds = {"recall": river.metrics.Recall, "precision": river.metrics.Precision, "f1": river.metrics.F1}
    theirs = {name: river.utils.Rolling(kind, window_size=200) for name, kind in kinds.items()}
    driver = Driver(windows=["200"])
    for _ in range(20):
        actual = random.random(random.integers(30, 120)) < 0.4
        pairs = list(zip(actual.tolist(), (actual ^ (random.random(len(actual)) < 0.2)).tolist(), strict=True))
        ours = driver.send(events(*pairs)).figures("200")
        for name, rolling in theirs.items():
            for pair in pairs:
                rolling.update(*pair)
            assert ours[name] == pytest.approx(rolling.get(), abs=1e-12)


@pytest.mark.parametrize("seed", range(10))
def test_confusions_merge_in_any_order(seed):
    random = np.random.default_rng(seed)
    actual, predicted = random.integers(-1, random.choice([2, 40]), (2, 600)).astype(np.int32)
    stream = as_events(actual, predicted=predicted)
    parts = [Confusion.of(stream[rows]) for rows in np.array_split(random.permutation(600), 25)]
    while len(parts) > 1:
        parts.append(Confusion.merge([parts.pop(random.integers(len(parts))) for _ in range(2)]))
    whole = Confusion.of(stream)
    assert (parts[0].keys.tolist(), parts[0].counts.tolist()) == (whole.keys.tolist(), whole.counts.tolist())


def test_the_timeline_adds_up_to_the_window():
    rows = random_stream(np.random.default_rng(2), np.array(["a", "b", "c"]), 5000)
    for result in Driver(fields={"timestamp": "at"}).send(rows, batch=333).snapshot().models[0].results():
        for code, figures in result.class_figures.items():
            timeline = result.timeline(code)
            assert all(getattr(timeline, name).sum() == figures[name] for name in ("tp", "fp", "fn", "tn"))
