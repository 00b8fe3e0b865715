import json
import re
from contextlib import closing

import pytest
from playwright.sync_api import expect

from tests.page import streams
from tests.page.streams import AWKWARD_NAMES, CHARTS, MARKUP, assert_shows, counted, slider_threshold
from tests.services.browser import Tab
from tests.services.monitor import as_json, monitor, result_in, settings_file

EVENTS = streams.failing_in_one_region()


def save(folder, events, **settings):
    """The HTML report's path, and the arguments that gave it."""
    source, saved = folder / "events.jsonl", folder / "report.html"
    source.write_bytes(b"\n".join([*as_json(events), b"not an event"]))
    arguments = ["report", source, "--config", settings_file(folder, **settings)]
    saved.write_text(monitor(*arguments, "--format", "html").stdout)
    return saved, arguments


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """The model `default` is in breach, and the others are odd in one way each."""
    events = [
        *EVENTS,
        *({"model": "mirrored", "actual": each["actual"], "score": -1e6 * each["score"]} for each in EVENTS),
        *({"model": "quiet", "actual": 0, "predicted": 0, "score": 0.25} for _ in range(100)),
        *streams.of_classes([f"class {n}" for n in range(19)], 950, model=["nineteen"]),
    ]
    return save(
        tmp_path_factory.mktemp("private-folder"),
        events,
        windows=["1000"],
        segments=["region"],
        objectives=[{"metric": "recall", "min": 0.9}, {"metric": "false_positive_rate", "max": 0.05}],
        models={"mirrored": {"score_direction": "lower", "objectives": []}, "nineteen": {"objectives": []}},
    )


@pytest.fixture(scope="module")
def report(saved):
    return json.loads(monitor(*saved[1], "--format", "json").stdout)


@pytest.fixture(scope="module")
def opened(browser, saved):
    with closing(Tab(browser, saved[0].as_uri())) as tab:
        yield tab


@pytest.fixture
def tab(opened):
    opened.visit("?model=quiet")
    opened.visit("?model=default")
    yield opened
    assert opened.problems == []


def test_it_is_one_document_that_draws_every_chart(tab, saved):
    assert all(tab.plotted(chart) for chart in CHARTS)
    assert tab.requests == [saved[0].as_uri()]


def test_the_policy_refuses_any_other_script(tab):
    tab.page.evaluate("document.body.append(Object.assign(document.createElement('script'), {text: 'window.ran = 1'}))")
    assert tab.page.evaluate("window.ran") is None
    assert "Content Security Policy" in tab.problems.pop()


def test_it_names_the_file_but_not_its_folder(tab, saved):
    assert tab.text("#source") == "report on events.jsonl"
    assert re.search(r"malformed\s+events.jsonl line \d+", tab.text("#health"))
    assert "private-folder" not in saved[0].read_text()


def test_it_opens_on_the_breach_and_answers_the_four_questions(tab, report):
    objectives = [each for each in report["objectives"] if each["model"] == "default"]
    assert "default is breaching 1 of 2 objectives" in tab.text("#headline")
    assert tab.texts("#objectives li > :last-child") == [each["message"] for each in objectives]
    assert tab.text("#how-bad .value") == f"Recall {objectives[0]['value']:.3f}"
    assert 3000 < int(re.sub(r"\D", "", tab.text("#since-when .value"))) < 4000
    assert tab.text("#where .value") == "region = south"
    tab.page.click("#mend [data-sets]")
    tp, fn, fp, tn = counted(EVENTS, slider_threshold(tab))
    assert tp / (tp + fn) >= 0.9
    assert fp / (fp + tn) <= 0.05


def test_the_selectors_show_the_json_reports_figures_and_live_in_the_url(tab, report):
    assert_shows(tab, result_in(report), "1")
    tab.page.select_option("#window", label="last 1,000 labelled")
    assert_shows(tab, result_in(report, "1000"), "1")
    tab.page.click("#segments tbody tr:first-child a")
    assert tab.query == {"model": "default", "window": "1000", "class": "1", "field": "region", "segment": "south"}
    assert_shows(tab, result_in(report, "1000", segment={"region": "south"}), "1")
    tab.page.go_back()
    expect(tab.page.locator("#subject")).not_to_contain_text("south")
    tab.page.select_option("#model", label="nineteen")
    tab.page.select_option("#class", label="class 7")
    tab.page.reload()
    assert_shows(tab, result_in(report, model="nineteen"), "class 7")


def test_the_curves_mark_the_models_own_point_and_no_skill(tab, report):
    figures = result_in(report)["classes"]["1"]
    no_skill, _, _, own = tab.plotted("pr")
    assert no_skill["y"] == [figures["prevalence"]] * 2
    assert (own["x"], own["y"]) == ([figures["recall"]], [figures["precision"]])


def test_the_slider_counts_what_the_raw_rows_give(tab):
    assert tab.counts("#trial") == counted(EVENTS, 0.5)
    seen = []
    for key in ["Home", "ArrowRight", "PageUp", "PageUp", "End"]:
        tab.page.press("#slider", key)
        seen.append(slider_threshold(tab))
        tp, fn, fp, tn = counted(EVENTS, seen[-1])
        assert tab.counts("#trial") == [tp, fn, fp, tn]
        point = tab.plotted("roc")[2]
        assert (point["x"], point["y"]) == ([fp / (fp + tn)], [tp / (tp + fn)])
    assert seen == sorted(set(seen))
    assert all(len(repr(each)) < 10 for each in seen)


def test_advice_sets_the_slider(tab, report):
    advice = result_in(report)["classes"]["1"]["thresholds"]
    for label, goal in [("Best F1", "best_f1"), ("Best recall at FPR", "best_recall_at_fpr")]:
        tab.page.get_by_role("button", name=label).press("Enter")
        assert slider_threshold(tab) == advice[goal]["threshold"]
        assert tab.counts("#trial") == [advice[goal][each] for each in ("tp", "fn", "fp", "tn")]


def test_the_slider_follows_the_models_score_direction(tab):
    events = [{"actual": each["actual"], "score": -1e6 * each["score"]} for each in EVENTS]
    tab.visit("?model=mirrored")
    before = slider_threshold(tab)
    tab.page.press("#slider", "PageUp")
    assert slider_threshold(tab) > before
    assert "score <=" in tab.text("#rule")
    assert tab.counts("#trial") == counted(events, slider_threshold(tab), lower=True)
    assert "have no prediction" in tab.text("#figures")
    expect(tab.page.locator("#calibration")).to_be_hidden()


def test_undefined_is_explained_and_not_drawn(tab):
    tab.visit("?model=quiet")
    assert tab.texts("#figures [data-metric=recall] dd") == ["undefined", "No labelled event is of this class."]
    assert tab.text("#figures [data-metric=false_positive_rate] .value").startswith("0")
    assert "No labelled event is of this class." in tab.text("#recall-trend")
    for hidden in ["#recall-trend .chart", "#roc", "#slider"]:
        expect(tab.page.locator(hidden)).to_be_hidden()
    assert "In other models: default" in tab.text("#objectives")


def test_a_url_that_names_nothing_known_says_so(tab):
    tab.visit("?model=gone&class=constructor")
    assert tab.texts("#notices bdi") == ["gone", "constructor"]
    assert tab.text("#subject").startswith("Class 1, all events")


def test_a_phone_in_the_dark_needs_no_sideways_scrolling(tab):
    light = tab.plotted("roc", "layout.paper_bgcolor")
    tab.page.set_viewport_size({"width": 360, "height": 740})
    tab.page.emulate_media(color_scheme="dark")
    for model in ["default", "nineteen"]:
        tab.visit(f"?model={model}")
        tab.page.wait_for_function("() => document.documentElement.scrollWidth === 360")
    assert tab.plotted("roc", "layout.paper_bgcolor") != light
    tab.page.set_viewport_size({"width": 1400, "height": 1000})
    tab.page.emulate_media(color_scheme="light")


def test_names_stay_text(browser, tmp_path):
    events = streams.of_classes(AWKWARD_NAMES, 700, model=[MARKUP], **{MARKUP: AWKWARD_NAMES})
    path, _ = save(tmp_path, events, windows=[], segments=[MARKUP])
    with closing(Tab(browser, path.as_uri())) as tab:
        streams.assert_names_stay_text(tab)


def test_a_thousand_classes_and_a_hundred_segments_stay_small_and_say_what_is_left_out(browser, tmp_path):
    events = [
        {"actual": f"c{n % 1000}", "predicted": "c5" if n % 1000 == 900 else f"c{n % 1000}", "shop": n % 100}
        for n in range(5000)
    ]
    path, _ = save(tmp_path, events, windows=[], segments=["shop"])
    assert path.stat().st_size < 9_000_000
    with closing(Tab(browser, path.as_uri())) as tab:
        assert tab.text("#subject").startswith("Class c900,")
        assert tab.texts("#confusions tbody td") == ["c900", "c5", "5"]
        assert re.search(r"holds [\d,]+ of 101,000 views", tab.text("footer"))
        tab.visit("?class=c999&field=shop&segment=99")
        assert "left out" in tab.text("#notices")
        expect(tab.page.locator("#view")).to_be_hidden()
        assert tab.problems == []


def test_a_compact_segment_offers_no_count_window(browser, tmp_path):
    events = [{"actual": n % 2, "predicted": n % 2, "shop": n // 2} for n in range(1002)]
    path, _ = save(tmp_path, events, windows=["100"], segments=["shop"])
    with closing(Tab(browser, path.as_uri())) as tab:
        assert len(tab.texts("#window option")) == 2
        tab.visit("?window=100&field=shop&segment=0")
        assert "left out" not in tab.text("#notices") and len(tab.texts("#window option")) == 1
        expect(tab.page.locator("#view")).to_be_visible()
        assert tab.problems == []
