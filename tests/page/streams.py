"""Seeded events for the page's tests, and the checks that the live page and the saved report share."""

import numpy as np
import pytest
from playwright.sync_api import expect

MARKUP = "</script><img src=x onerror=alert(1)>"
AWKWARD_NAMES = [MARKUP, "__proto__", "%{x}<b>&amp;</b>", "<!--<script>", "007", "1e3", "$data `a`  &=#"]
CHARTS = ["recall-trend", "false_positive_rate-trend", "roc", "pr", "distribution", "calibration"]

expect.set_options(timeout=30_000)


def failing_in_one_region(events=6000):
    """Half-way through, the positives of region `south` start to score lower."""
    random = np.random.default_rng(1)
    actual = random.random(events) < 0.3
    region = random.choice(["north", "south", "west"], events, p=[0.2, 0.6, 0.2])
    broken = (region == "south") & (np.arange(events) >= events / 2)
    score = 1 / (1 + np.exp(-random.normal(np.where(actual, np.where(broken, -0.5, 2.5), -4), 1)))
    return [
        {"actual": int(a), "predicted": int(s >= 0.5), "score": float(s), "region": str(r)}
        for a, s, r in zip(actual, score, region, strict=True)
    ]


def of_classes(names, events, **fields):
    """Each event scores every class. Each of `fields` lists the values to draw from."""
    random = np.random.default_rng(2)
    for index in range(events):
        scores = random.random(len(names))
        scores[index % len(names)] += 0.7
        yield {
            "actual": names[index % len(names)],
            "predicted": names[scores.argmax()],
            "scores": dict(zip(names, (scores / 2).round(4).tolist(), strict=True)),
        } | {field: values[random.integers(len(values))] for field, values in fields.items()}


def counted(events, threshold, lower=False):
    """TP, FN, FP and TN, as the page lays them out."""
    pairs = [(each["actual"], each["score"] <= threshold if lower else each["score"] >= threshold) for each in events]
    return [pairs.count(pair) for pair in [(1, True), (1, False), (0, True), (0, False)]]


def slider_threshold(tab):
    return float(tab.text("#rule code").split()[-1])


def assert_shows(tab, result, class_):
    """The page's figures are those of this result of the JSON report."""
    figures = {key: value for key, value in result["classes"][class_].items() if not isinstance(value, dict | list)}
    figures = {key: value for key, value in figures.items() if key not in ("thresholds", "reliability")}
    figures |= result["metrics"]
    listed = zip(tab.texts("#every-figure dt"), tab.texts("#every-figure dd"), strict=True)
    assert {key: None if text == "undefined" else float(text) for key, text in listed} == figures
    for metric in ["recall", "false_positive_rate", "precision", "f1", "roc_auc", "pr_auc", "accuracy"]:
        shown = tab.text(f"#figures [data-metric={metric}] .value").split()[0]
        assert float(shown) == pytest.approx(figures[metric], rel=0.005)
    names = tab.texts("#confusion tbody th bdi")
    assert sorted(names) == sorted(result["classes"])
    assert tab.counts("#confusion") == [result["confusion"].get(a, {}).get(p, 0) for a in names for p in names]


def assert_names_stay_text(tab):
    """For a model named MARKUP, whose classes and values of the field MARKUP are AWKWARD_NAMES."""
    assert MARKUP in tab.text("#headline")
    assert sorted(tab.texts("#class option")) == sorted(AWKWARD_NAMES)
    assert sorted(tab.texts("#confusion thead bdi")) == sorted(AWKWARD_NAMES)
    assert sorted(tab.texts("#segments tbody a")) == sorted(f"{MARKUP} = {name}" for name in AWKWARD_NAMES)
    for name in AWKWARD_NAMES:
        tab.page.select_option("#class", index=tab.texts("#class option").index(name))
        tab.page.wait_for_function("name => document.querySelector('#subject bdi').textContent === name", arg=name)
        assert tab.query["class"] == name
        assert tab.texts("#distribution .legend bdi") == ["any other", name]
    tab.page.locator("#segments a", has_text="__proto__").click()
    expect(tab.page.locator("#subject")).to_contain_text(f"where {MARKUP} = __proto__")
    assert tab.page.locator("img, #view b b").count() == 0
    assert tab.problems == []
