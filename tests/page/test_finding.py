"""Finding the worst, the errors themselves and the past; and coming back to the same view."""

from contextlib import closing

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.page.streams import slider_threshold
from tests.page.test_answers import OBJECTIVES, events
from tests.page.test_production import marks, save
from tests.rig import MINUTE, START
from tests.services.browser import Tab
from tests.services.served import served


def outcomes(region, tp, fn, fp, tn):
    pairs = [(1, 1)] * tp + [(1, 0)] * fn + [(0, 1)] * fp + [(0, 0)] * tn
    return [{"actual": actual, "predicted": predicted, "region": region} for actual, predicted in pairs]


def confused(actual, predicted, count):
    return [{"actual": actual, "predicted": predicted}] * count


STORIES = {
    "regions": [each for n in range(20) for each in outcomes(f"r{n}", 190 - n, 10 + n, 2, 298)]
    + outcomes("noisy", 100, 0, 44, 56)
    + outcomes("unlucky", 1, 1, 0, 5),
    "classes": [each for n in range(15) for each in confused(f"c{n}", f"c{n}", 500) + confused(f"c{n}", "other", 40)]
    + confused("rare", "c3", 20)
    + confused("rare", "c7", 5)
    + confused("c1", "rare", 2),
    "both": [
        each
        | {"predicted": 1 - each["predicted"] if each["actual"] == (each["region"] == "south") else each["predicted"]}
        for each in events(0, 40, 6)
    ],
    "recovered": events(0, 300, 4.5, 10) + events(300, 60, 0, 10) + events(360, 600, 4.5, 10),
}
ROWS = [each | {"model": name} for name, own in STORIES.items() for each in own]
ROWS = [ROWS[row] for row in np.random.default_rng(0).permutation(len(ROWS))]


@pytest.fixture(scope="module")
def opened(browser, tmp_path_factory):
    own = {"classes": {"objectives": []}}
    address = save(tmp_path_factory.mktemp("secret"), ROWS, objectives=OBJECTIVES, segments=["region"], models=own)
    with closing(Tab(browser, address, permissions=["clipboard-read"])) as tab:
        yield tab


@pytest.fixture
def tab(opened):
    opened.visit("?")
    yield opened
    assert opened.problems == []


def test_a_report_opens_on_all_models_and_its_title_stays_theirs(tab):
    title = "✕ 1 of 4 models is breaching an objective · classifier-monitor"
    assert tab.texts("#fleet a") == ["both", "recovered", "regions", "classes"] and tab.page.title() == title
    assert "Last event" not in tab.text("#fleet") and tab.query == {}
    tab.page.click("#fleet a >> text=regions")
    assert tab.query == {"model": "regions", "window": "all", "class": "1"} and tab.page.title() == title
    tab.page.go_back()
    expect(tab.page.locator("#fleet")).to_be_visible()


def test_a_region_that_misses_only_the_second_objective_comes_first_and_keeps_the_limits(tab):
    tab.visit("?model=regions")
    names = [each.removeprefix("region = ") for each in tab.texts("#segments tbody a")]
    assert names[:3] == ["noisy", "unlucky", "r19"] and len(names) == 22
    assert tab.texts("#segments tbody mark") == ["0.440 ✕"]
    tab.page.click("#segments th >> text=Segment")
    assert tab.texts("#segments tbody a")[1:12] == [f"region = r{n}" for n in range(11)]
    for first in ("unlucky", "noisy"):
        tab.page.click("#segments th >> text=Recall")
        assert tab.texts("#segments tbody a")[0] == f"region = {first}"
    tab.page.click("#segments tbody a")
    assert tab.query["segments_by"] == "-recall"
    assert tab.text("#figures [data-metric=false_positive_rate] .value") == "0.440 ✕"


def test_a_rare_class_that_is_never_caught_comes_first_with_its_own_confusions_and_errors(tab):
    tab.visit("?model=classes")
    assert tab.query["class"] == "rare" == tab.texts("#classes tbody a")[0] and len(tab.texts("#classes tbody a")) == 17
    assert "rare" not in tab.text("#confusions")
    assert tab.texts("#own-confusions td") == ["rare", "c3", "20", "rare", "c7", "5", "c1", "rare", "2"]
    for outcome, side, other in (("fn", "actual", "predicted"), ("fp", "predicted", "actual")):
        tab.page.click(f"#examples [data-to={outcome}]")
        own = [(f"events.jsonl line {line}", each[other]) for line, each in enumerate(ROWS, 1) if each[side] == "rare"]
        assert tab.texts("#examples td") == [cell for row in reversed(own) for cell in row]
    assert "secret" not in tab.page.content()


def test_a_versions_breach_is_told_by_its_own_figure_beside_a_model_that_was_all_rejected(browser, tmp_path):
    rows = [each | {"v": "1"} for each in outcomes("", 900, 100, 0, 100)] + [{"model": "<lost>"}] * 20
    rows += [each | {"v": "2"} for each in outcomes("", 100, 400, 0, 100)]
    np.random.default_rng(0).shuffle(rows)
    with closing(Tab(browser, save(tmp_path, rows, objectives=OBJECTIVES, fields={"version": "v"}))) as tab:
        assert tab.text("#how-bad .value") == "Recall 0.200" and "That is in version 2." in tab.text("#how-bad")
        assert "Model <lost> cannot be judged: all 20 of its records were rejected." in tab.text("#notices")
        assert "1 of 2 models" in tab.page.title() and tab.problems == []


def test_with_two_breaches_the_answers_serve_either(tab):
    tab.visit("?model=both")
    assert (tab.text("#how-bad .value")[:6], tab.text("#where .value")) == ("Recall", "region = south")
    tab.page.click("#answers >> text=False positive rate")
    assert (tab.text("#how-bad .value")[:5], tab.text("#where .value")) == ("False", "region = north")
    assert tab.query["metric"] == "false_positive_rate" and "False" in tab.text("#examples [aria-pressed=true]")


def test_a_tried_threshold_is_copied_with_its_sign_and_comes_back_with_the_link(tab):
    tab.visit("?model=recovered")
    tab.page.press("#slider", "Home")
    tab.page.press("#slider", "ArrowRight")
    tried = slider_threshold(tab)
    tab.page.click("#rule .copy")
    assert tried < 0 and tab.page.evaluate("navigator.clipboard.readText()") == f"score >= {tried:g}"
    tab.page.wait_for_url(lambda url: url.endswith(f"threshold={tried:g}"))
    tab.page.reload()
    assert slider_threshold(tab) == tried
    tab.page.select_option("#class", label="0")
    assert "threshold" not in tab.query


def shaded(tab):
    return [each for each in tab.plotted("recall-trend", "layout.shapes") if each["type"] == "rect"]


def test_a_breach_that_is_over_stays_shaded_in_a_shuffled_file(tab):
    tab.visit("?model=recovered")
    [shade] = shaded(tab)
    assert "22:18:20" < shade["x0"][11:] < "22:18:40" < "22:19:20" < shade["x1"][11:]
    assert "There was a breach of recall of class 1" in tab.text("#objectives .earlier")


def test_changes_of_threshold_and_objective_are_marked_and_outlast_later_restarts(browser, rig):
    def run(minutes):
        for minute in range(minutes):
            rows = [{"actual": each["actual"], "score": each["score"]} for each in events(minute, 5, 5)]
            monitor.wait(MINUTE).send(rows).snapshot()
        return monitor.save()

    monitor, stricter = rig(objectives=OBJECTIVES, threshold=2), [OBJECTIVES[0] | {"min": 0.9}, OBJECTIVES[1]]
    run(10).restart(threshold=2.5)
    run(10).restart(threshold=2.5, objectives=stricter)
    run(10).restart(threshold=2.5, objectives=stricter)
    with served(monitor) as server, closing(Tab(browser, f"{server.url}?window=1h", timezone_id="UTC")) as tab:
        for chart in ("recall-trend", "false_positive_rate-trend"):
            assert marks(tab, chart) == [START + 10 * MINUTE, START + 20 * MINUTE]
        assert tab.texts("#revisions td:last-child") == [
            "The objective on recall of class 1 changed from at least 0.8 to at least 0.9",
            "The threshold changed from 2 to 2.5",
        ]
        limits = [each for each in tab.plotted("recall-trend", "layout.shapes") if each["line"].get("dash") == "dash"]
        assert [each["y0"] for each in limits] == [0.8, 0.9] and limits[0]["x1"] == limits[1]["x0"]
        assert tab.problems == []
