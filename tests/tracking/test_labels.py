"""How labels become classes, and what is said when their meaning is in doubt."""

import pytest

from tests.driver import Driver, events


def test_spellings_of_one_and_zero():
    ones, zeros = [1, 1.0, "1", "1.0", True, "TRUE", "yes", " 1 "], [0, 0.0, "0", False, "False", "no", "NO", -0.0]
    stream = events(*((each, 1) for each in ones), *((each, 0) for each in zeros))
    assert Driver().send(stream).result()["confusion"] == {"1": {"1": 8}, "0": {"0": 8}}


def test_labels_match_declared_classes_in_any_case_and_are_shown_as_declared():
    report = Driver(classes=["Fraud", "ok"], positive="FRAUD").send(events(("fraud", "FRAUD"), ("OK", "Ok"))).report()
    assert report["results"][-1]["confusion"] == {"Fraud": {"Fraud": 1}, "ok": {"ok": 1}}
    assert (report["models"][0]["positive"], report["rejected"]) == ("Fraud", {})


def test_composed_and_decomposed_accents_are_one_class():
    assert Driver().send(events(("caf\u00e9", "cafe\u0301"))).result()["confusion"] == {"caf\u00e9": {"caf\u00e9": 1}}


def test_classes_can_keep_two_spellings_apart():
    driver = Driver(classes=["us", "US"]).send(events(("us", "US"), ("US", "US")))
    assert driver.result()["metrics"]["accuracy"] == 0.5


def test_undeclared_spellings_are_ambiguous_and_give_no_rates():
    driver = Driver(objectives=[{"metric": "recall", "min": 0.8, "class": "Cat"}]).send(
        events(*[("Cat", "cat"), ("dog", "dog")] * 50)
    )
    assert "`classes`" in driver.notices()["ambiguous_labels"]
    assert driver.result()["metrics"]["accuracy"] is driver.figures(class_="Cat")["recall"] is None
    assert driver.states() == ["ambiguous_labels"]


def test_one_stray_spelling_is_reported_and_leaves_the_rates_on():
    driver = Driver().send(events(*[("cat", "cat"), ("dog", "dog")] * 500, ("Cat", "cat")))
    assert "ambiguous_labels" in driver.notices()
    assert driver.result()["metrics"]["accuracy"] == 1000 / 1001


@pytest.mark.parametrize("labels", [(1, -1), ("fraud", "ok"), (1, 2)])
def test_the_positive_class_is_never_guessed(labels):
    driver = Driver(objectives=[{"metric": "recall", "min": 0.8}]).send(
        events((labels[0], labels[0], 0.9), (labels[1], labels[1], 0.1))
    )
    figures = driver.figures(class_=str(labels[0]))
    assert (figures["recall"], figures["roc_auc"]) == (1, None)
    assert "`positive`" in driver.notices()["no_positive_class"]
    assert driver.states() == ["no_positive_class"]


def test_digit_classes_have_no_positive_class():
    report = Driver().send(events(*((digit, digit, 0.9) for digit in range(10)))).report()
    assert report["models"][0]["positive"] is report["results"][-1]["metrics"]["macro_roc_auc"] is None


def test_a_positive_class_that_never_occurs_is_reported():
    driver = Driver(positive="frud", objectives=[{"metric": "recall", "min": 0.8}]).send(
        events(("fraud", "ok"), ("ok", "ok"))
    )
    assert ("unknown_positive_class" in driver.notices(), driver.states()) == (True, ["unknown_class"])


def test_a_score_alone_feeds_the_score_metrics():
    result = Driver().send(events((1, None, 0.9), (0, None, 0.1))).result()
    assert (result["labelled"], result["confusion"], result["classes"]["1"]["roc_auc"]) == (2, {}, 1)
    assert result["classes"]["1"]["recall"] is None


def test_the_threshold_names_two_declared_classes_and_is_inclusive():
    driver = Driver(classes=["ok", "fraud"], positive="fraud", threshold=0.5)
    driver.send(events(("fraud", None, 0.5), ("fraud", None, 0.49), ("ok", "fraud", 0.1)))
    assert driver.result()["confusion"] == {"fraud": {"fraud": 1, "ok": 1}, "ok": {"fraud": 1}}


@pytest.mark.parametrize("settings", [{}, {"positive": "1"}, {"positive": "-1"}])
def test_the_threshold_does_not_invent_a_class(settings):
    driver = Driver(threshold=0.5, **settings).send(events((1, None, 0.9), (-1, None, 0.1)))
    result = driver.result()
    assert (result["confusion"], result["metrics"]["accuracy"], set(result["classes"])) == ({}, None, {"1", "-1"})
    assert "`classes`" in driver.notices()["unnamed_classes"]


def test_label_map_reconciles_two_conventions():
    label_map = {"actual": {"1": "fraud", "0": "ok", "Pending": None}, "predicted": {"-1": "fraud", "1": "ok"}}
    result = Driver(label_map=label_map).send(events((1, -1), (0, 1), (True, 1.0), ("pending", -1))).result()
    assert (result["confusion"], result["predictions"]) == ({"fraud": {"fraud": 1, "ok": 1}, "ok": {"ok": 1}}, 4)


@pytest.mark.parametrize(
    ("settings", "shape"),
    [
        ({}, lambda b, a, c: {"scores": {"a": a, "b": b, "c": c}}),
        ({"classes": ["b", "a", "c"]}, lambda b, a, c: {"scores": [b, a, c]}),
        (
            {"fields": {"scores": {"a": "p.a", "b": "pb", "c": "p.rest.0"}}},
            lambda b, a, c: {"p": {"a": a, "rest": [c]}, "pb": str(b)},
        ),
    ],
)
def test_class_scores_in_any_shape_give_predictions_and_areas(settings, shape):
    stream = [
        {"actual": "b"} | shape(0.6, 0.3, 0.1),
        {"actual": "a"} | shape(0.2, 0.7, 0.1),
        {"actual": "c"} | shape(0.7, 0.1, 0.2),
    ]
    result = Driver(**settings).send(stream).result()
    assert result["confusion"] == {"a": {"a": 1}, "b": {"b": 1}, "c": {"b": 1}}
    assert {name: each["roc_auc"] for name, each in result["classes"].items()} == {"a": 1, "b": 0.5, "c": 1}


def test_an_array_of_scores_must_match_the_classes():
    report = Driver(classes=["a", "b"]).send([{"scores": [0.1, 0.2, 0.7]}, {"scores": [0.1, 0.9]}]).report()
    assert (report["events"], report["rejected"]) == (1, {"invalid_score": 1})


def test_a_thousand_classes_fit_and_the_next_is_refused():
    driver = Driver(windows=[]).send(events(*[(f"c{index}", f"c{index}") for index in range(1000)] * 20))
    report = driver.send(events(*[("one more", "c0")] * 100)).report()
    assert (len(report["results"][0]["classes"]), report["rejected"]) == (1000, {"too_many_classes": 100})
    assert "1,000" in report["rejection_examples"]["too_many_classes"]


def test_junk_labels_do_not_lock_a_real_class_out():
    driver = Driver(windows=[]).send(events(*((f"junk{index}", "ok") for index in range(15_000))), batch=5000)
    driver.send(events(*[("fraud", "fraud")] * 100), batch=1)
    assert driver.figures(class_="fraud")["tp"] >= 90


def test_each_model_has_its_own_settings():
    driver = Driver(threshold=0.5, models={"forest": {"score_direction": "lower", "threshold": 0.0}})
    driver.send([{"model": model, "actual": 1, "score": -0.2} for model in ("forest", None, 2)])
    assert [driver.figures(model=model)["recall"] for model in ("forest", "default", "2")] == [1, 0, 0]
