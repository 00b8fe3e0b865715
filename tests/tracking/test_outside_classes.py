"""Labels outside `classes`, against scikit-learn's `labels=`."""

import numpy as np
import pytest
from sklearn import metrics

from monitor.errors import MonitorError
from tests.driver import Driver, events
from tests.end_to_end.streams import confusion_of, labels_of, unlabelled
from tests.rig import JOINED
from tests.services.monitor import result_in, value_in
from tests.workers.test_summaries import Fleet, summaries

CLASSES = ["cat", "dog", "fox"]


def stream(rare):
    """Birds and fish, which the model also predicts, and so many rare animals that it never does."""
    random, stream = np.random.default_rng(1), []
    for key in range(600):
        actual = str(random.choice([*CLASSES, "bird", "fish", f"rare {random.integers(rare)}"]))
        guess = str(random.choice([*CLASSES, "bird", "fish"]))
        predicted = actual if random.random() < 0.6 and not actual.startswith("rare") else guess
        scores = {name: round(random.random() + 0.3 * (name == actual), 2) for name in CLASSES}
        stream.append({"id": key, "actual": actual, "predicted": predicted, "scores": scores})
    return stream


def inline(rig, stream):
    return rig(classes=CLASSES).send(stream[:50]).save().restart().send(stream[50:]).report()


def joined(rig, stream):
    monitor = rig(classes=CLASSES, **JOINED).label(labels_of(stream[:300])).send(unlabelled(stream))
    return monitor.save().restart().label(labels_of(stream[300:])).report()


def corrected(rig, stream):
    monitor = rig(classes=CLASSES, **JOINED).send(
        [each | {"actual": ("cat", "elk")[each["id"] % 2]} for each in stream]
    )
    return monitor.wait(1).save().restart().label(labels_of(stream)).report()


def through_workers(rig, stream):
    parts = (summaries(stream[start : start + 200], classes=CLASSES) for start in range(0, 600, 200))
    return Fleet(classes=CLASSES).merge([message for part in parts for message in part])


@pytest.mark.parametrize("rare", [3, 10_000], ids=["few", "more than have room"])
@pytest.mark.parametrize("way", [inline, joined, corrected, through_workers])
def test_the_figures_are_those_of_scikit_learn(rig, way, rare):
    report = way(rig, given := stream(rare))
    result, (true, predicted) = result_in(report), ([each[key] for each in given] for key in ("actual", "predicted"))
    assert (report["rejected"], result["labelled"], list(result["classes"])) == ({}, 600, CLASSES)
    rates = np.transpose(metrics.precision_recall_fscore_support(true, predicted, labels=CLASSES)[:3])
    areas = [metrics.roc_auc_score(np.equal(true, name), [each["scores"][name] for each in given]) for name in CLASSES]
    for own, rate, area in zip(result["classes"].values(), rates, areas, strict=True):
        assert [own[name] for name in ("precision", "recall", "f1", "roc_auc")] == pytest.approx([*rate, area])
    expected = {"accuracy": metrics.accuracy_score(true, predicted), "macro_roc_auc": np.mean(areas)}
    expected |= {"kappa": metrics.cohen_kappa_score(true, predicted), "balanced_accuracy": rates[:, 1].mean()}
    for average in ("macro", "weighted"):
        own = metrics.precision_recall_fscore_support(true, predicted, labels=CLASSES, average=average)
        expected |= {f"{average}_{name}": each for name, each in zip(("precision", "recall", "f1"), own, strict=False)}
    assert {name: result["metrics"][name] for name in expected} == pytest.approx(expected)
    if rare == 3:
        assert result["confusion"] == confusion_of(given)
        assert result["metrics"]["mcc"] == pytest.approx(metrics.matthews_corrcoef(true, predicted))
    else:
        assert "__other__" in result["confusion"] and len(result["confusion"]) <= len(CLASSES) + 21


def test_two_classes_of_which_neither_is_positive():
    driver = Driver(classes=["cat", "dog"]).send(events(("cat", "cat"), ("Bird", "cat"), ("BIRD", "Bird")))
    assert (driver.figures(class_="cat")["precision"], driver.result()["metrics"]["accuracy"]) == (0.5, 2 / 3)
    assert value_in(driver.series(), "classifier_confusion", window="all", actual="Bird", predicted="cat") == 1


@pytest.mark.parametrize(
    "settings",
    [{"positive": "fraud"}, {"objectives": [{"metric": "precision", "min": 0.9, "class": "fraud"}]}],
    ids=str,
)
def test_a_detector_does_not_look_perfect_on_labels_that_it_does_not_know(settings):
    driver = Driver(classes=["ok", "fraud"], **settings)
    driver.send(events(("fraud", "fraud"), ("abuse", "fraud"), ("abuse", "ok"), ("ok", "ok")))
    assert (driver.figures(class_="fraud")["precision"], driver.figures(class_="fraud")["recall"]) == (0.5, 1)
    assert all(each in driver.notices()["undeclared_labels"] for each in ("'abuse'", "`label_map`"))
    assert value_in(driver.series(), "classifier_undeclared_labels", window="5m") == 2


def test_confidences_are_turned_though_some_true_labels_are_outside():
    driver = Driver(classes=["ok", "fraud"], positive="fraud", score_of="predicted")
    driver.send(events(("fraud", "fraud", 0.7), ("abuse", "ok", 0.9), ("ok", "ok", 0.8)))
    assert driver.figures(class_="fraud")["roc_auc"] == 1


def test_junk_is_bounded_and_costs_no_true_label():
    driver = Driver(classes=CLASSES).send(events(*((f"junk {each}", "cat") for each in range(3000))), batch=1000)
    driver.send(events(*(("dog", f"noise {each}") for each in range(500))))
    assert driver.figures(class_="cat")["fp"] == 3000
    assert len(driver.ledger.models["default"].state.classes.names) == len(CLASSES) + 100
    assert driver.figures(class_="dog")["fn"] + driver.report()["rejected"]["unknown_class"] == 500


def test_a_score_for_an_undeclared_class_is_rejected():
    driver = Driver(classes=CLASSES).send(
        [{"actual": "bird", "predicted": "cat"}, {"scores": {"cat": 0.1, "bird": 0.9}}]
    )
    assert driver.report()["rejected"] == {"unknown_class": 1}


def test_it_can_be_declared_or_mapped_without_a_reset(rig):
    monitor = rig(classes=CLASSES).send(events(("cat", "cat"), ("bird", "cat"), ("pending", "cat"))).save()
    monitor.restart(classes=[*CLASSES, "bird"], label_map={"actual": {"pending": None}})
    result = monitor.send(events(("bird", "bird"), ("pending", "cat"))).result()
    assert (result["classes"]["bird"]["recall"], result["labelled"]) == (0.5, 4)
    with pytest.raises(MonitorError, match="now reads 'cat' differently"):
        monitor.restart(label_map={"actual": {"cat": "dog"}})


@pytest.mark.parametrize("way", [inline, joined, through_workers])
def test_the_notice_names_them(rig, way):
    notice = way(rig, stream(1))["models"][0]["notices"]["undeclared_labels"]
    assert "'bird', 'fish', 'rare 0'" in notice and "`label_map`" in notice


RECALL = [{"metric": "recall", "min": 0.8, "class": "cat"}]


@pytest.mark.parametrize("pairs", [[("cat", 0), ("cat", 1)], [(0, "cat")] * 2], ids=str)
def test_a_side_that_was_never_declared_withholds_the_rates(pairs):
    driver = Driver(classes=CLASSES, objectives=RECALL).send(events(*pairs) * 250)
    assert (driver.states(), driver.result()["metrics"]["accuracy"]) == (["undeclared_labels"], None)
    assert "--reset" in driver.notices()["undeclared_labels"]


def test_a_model_whose_one_answer_is_undeclared_pages():
    driver = Driver(classes=CLASSES, objectives=RECALL)
    for _ in range(10):
        driver.send(events(("cat", "error"), ("dog", "error")) * 50).wait(10).snapshot()
    assert driver.states() == ["breached"]


def test_such_counts_do_not_become_misses_once_the_labels_are_mapped(rig):
    monitor = rig(classes=CLASSES).send(events(("cat", 0))).save()
    with pytest.raises(MonitorError, match="now reads '0' differently"):
        monitor.restart(label_map={"predicted": {"0": "cat"}})


def test_a_model_that_comes_to_predict_an_undeclared_class_pages():
    driver = Driver(classes=CLASSES, objectives=RECALL)
    for predicted in ["cat"] * 5 + ["ERROR"] * 30:
        driver.send(events(("cat", predicted), ("dog", "dog")) * 50).wait(10).snapshot()
    assert driver.states() == ["breached"]
