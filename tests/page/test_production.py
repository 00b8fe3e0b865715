"""Versions, precision from reviews, weights, estimates and cycles, on the live page and in the reports."""

from contextlib import closing, contextmanager
from datetime import UTC, datetime
from urllib.parse import urlencode

import numpy as np
import pytest
from click.testing import CliRunner
from playwright.sync_api import expect
from scipy.stats import beta

from benchmarks.estimates import calibrated
from monitor import evaluate
from monitor.cli import cli
from monitor.outputs.page.data import live_data
from monitor.outputs.text import text_report
from tests.alerting.days import MONDAY, SETTINGS, take
from tests.alerting.test_versions import MATURING, VERSIONED, serve
from tests.join.test_reviews import PRECISION, WAITING, Team
from tests.page.streams import MARKUP, counted
from tests.page.test_answers import BEGIN, OBJECTIVES, events
from tests.rig import DAY, HOUR, START, Rig
from tests.services.browser import Tab
from tests.services.monitor import as_json, settings_file
from tests.services.served import served
from tests.tracking.test_estimates import RECALL, weakening_unseen
from tests.tracking.test_estimates import rows as as_rows

RELEASES = {"fields": {"version": "release"}}


@pytest.fixture(scope="module")
def live(browser, tmp_path_factory):
    """One tab shows each monitor in turn, since loading Plotly is most of what a page costs."""
    empty = Rig(tmp_path_factory.mktemp("empty"))
    with closing(empty), served(empty) as server, closing(Tab(browser, server.url, timezone_id="UTC")) as tab:

        @contextmanager
        def page_of(monitor, query="?"):
            server.show(monitor)
            # As `visit` does, but it waits until the answer is drawn.
            tab.page.evaluate("query => { asked = askedIn(query); return follow(); }", query)
            yield tab
            assert tab.problems == []

        yield page_of


def save(folder, rows, **settings):
    """The HTML report's address."""
    source, saved = folder / "events.jsonl", folder / "report.html"
    source.write_bytes(b"\n".join(as_json(rows)))
    arguments = [str(source), "--config", str(settings_file(folder, **settings)), "--format", "html"]
    done = CliRunner().invoke(cli.commands["report"], arguments, catch_exceptions=False)
    assert done.exit_code == 0
    saved.write_bytes(done.stdout_bytes)
    return saved.as_uri()


def released(name, rows):
    return [each | {"release": name} for each in rows]


def marks(tab, chart):
    """When each version began, as the chart has it."""
    drawn = tab.plotted(chart, "layout.annotations")
    return [datetime.fromisoformat(each["x"]).replace(tzinfo=UTC).timestamp() for each in drawn]


CANARY = [each | {"score": each["score"] - 3, "predicted": int(each["score"] >= 5)} for each in events(90, 90, 4.5, 9)]


@pytest.fixture(scope="module")
def releases(browser, tmp_path_factory):
    """One saved report, with a model for each story."""
    south_fails = events(0, 100, 4.5) + events(100, 60, 4.5, regions=["north"]) + events(100, 60, 0, regions=["south"])
    stories = {
        "canary": released("1.9", events(0, 180, 4.5)) + released(MARKUP, CANARY),
        "south": released("v1", south_fails),
        "many": [each for number in range(22) for each in released(f"v{number}", events(10 * number, 10, 4.5, 4))],
    }
    rows = [each | {"model": name} for name, own in stories.items() for each in own]
    rows.sort(key=lambda each: each["timestamp"])
    address = save(tmp_path_factory.mktemp("saved"), rows, objectives=OBJECTIVES, segments=["region"], **RELEASES)
    with closing(Tab(browser, address + "?model=canary")) as tab:
        yield tab


def test_a_canarys_breach_is_named_once_and_answered_from_its_own_events(releases):
    tab = releases
    own = "?" + urlencode({"model": "canary", "window": "all", "field": "version", "segment": MARKUP})
    for query, subject in ((own, f"where version = {MARKUP}"), ("?model=canary", "Class 1, all events")):
        tab.visit(query)
        expect(tab.page.locator("#subject")).to_contain_text(subject)
        assert tab.text("#headline").endswith(f"is breaching 1 of 2 objectives in version {MARKUP}")
        assert tab.texts("#objectives li.breached")[1:] == ["✕ BreachedIn other models: south"]
        assert tab.text("#where .value") == f"Version {MARKUP}" and "serves" in tab.text("#where")
        assert "would have paged" in tab.text("#since-when")
        tp, fn, fp, tn = counted(CANARY, float(tab.text("#mend [data-sets]")))
        assert tp / (tp + fn) > 0.8 and fp / (fp + tn) < 0.05
    assert tab.texts("#breaches tbody td:first-child") == [f"recall of class 1 in version {MARKUP}"]
    assert tab.texts("#versions tbody a") == [MARKUP, "1.9"]
    assert f"with version {MARKUP}" in tab.text("#since-when") and "whole model" not in tab.text("#since-when")
    assert f"Recall of class 1 with version {MARKUP}" in tab.text("#changes")
    assert not tab.page.is_visible("#estimates") and not tab.page.is_visible("#expected-changes")
    assert sorted(tab.texts("#segments tbody a")) == ["region = north", "region = south"]
    assert marks(tab, "recall-trend") == [BEGIN + 90]
    assert f"A version {MARKUP} began" in tab.text("#recall-trend .legend")
    assert tab.page.locator("img").count() == 0 and tab.problems == []


def test_an_expected_change_does_not_date_a_breach(releases):
    releases.visit("?model=south")
    answer = releases.text("#since-when")
    assert "went from" in answer
    # No cycle is learnt during a breach, so such a change would take weeks of events.
    change = {"model": "south", "class": "1", "metric": "recall", "time": BEGIN + 150, "before": 0.4, "after": 0.2}
    releases.page.evaluate(
        "each => savedData.overview.changes.push(each)", change | {"expected": True, "version": None}
    )
    releases.visit("?model=south")
    assert releases.page.is_visible("#expected-changes") and releases.text("#since-when") == answer


def test_a_version_does_not_hide_the_segment_that_fails(releases):
    tab = releases
    tab.visit("?model=south")
    assert tab.text("#where .value") == "Version v1, region = south"
    assert tab.text("#headline").endswith("in version v1") and "would have paged" in tab.text("#since-when")


def test_a_former_versions_breach_is_a_warning_and_any_version_has_the_models_limits(rig, live):
    monitor = rig(**VERSIONED, windows=["7d"])
    for hours, versions in ((2, {"v9": 0.9}), (26, {"v10": 0.9}), (3, {"v11": 0.3}), (2, {"v10": 0.9})):
        serve(monitor, hours, **versions)
    with live(monitor) as tab:
        assert tab.text("#headline") == "! Model default breached its objective in former version v11"
        assert tab.page.locator("#status.warning").count() == 1 and tab.page.locator("#status .breached").count() == 0
        assert tab.texts("#model option") == ["default (warning)"]
        assert tab.texts("#segment option")[1:] == ["version = v11", "version = v10 (serves)", "version = v9"]
        tab.visit("?window=7d&field=version&segment=v9")
        expect(tab.page.locator("#subject")).to_contain_text("v9")
        assert "no longer serves" in tab.text("#subject-note") and "✓" in tab.text("#figures [data-metric=recall]")
        assert "at least 0.8" in tab.text("#recall-trend .legend")
    assert text_report(monitor.snapshot()).count("is breached") == 1


def test_versions_past_the_latest_twenty_are_pooled_and_listed_last(releases):
    tab = releases
    tab.visit("?model=many&window=all&field=version&segment=__other__")
    assert tab.texts("#versions tbody a") == [*(f"v{number}" for number in range(21, 1, -1)), "__other__"]
    assert "earlier versions" in tab.text("#subject-note") and tab.problems == []


def test_a_release_is_marked_where_its_labels_begin(rig, live):
    monitor = rig(**RELEASES | MATURING, windows=["7d"])
    team = Team(monitor).work(48, step=12, release="v1").work(48, step=12, release="v2")
    monitor.save().restart().wait(29 * DAY)
    team.work(24, step=24, release="v3")
    with live(monitor) as tab:
        assert marks(tab, "recall-trend") == pytest.approx([START + 30 * DAY, START + 32 * DAY], abs=HOUR)
        assert "version v1" in tab.text("#recall-trend .legend") and "v3" not in tab.text("#recall-trend .legend")


def test_reviews_give_precision_its_trend_and_its_worst_segment_while_the_rest_waits(rig, live):
    monitor = rig(**WAITING, objectives=[{"metric": "recall", "min": 0.5}, PRECISION], segments=["region"])
    team = Team(monitor).work(48, flags=60, region="north")
    with live(monitor) as tab:
        assert "all events" not in tab.text("#subject") and "has a label yet" not in tab.text("main")
        assert "only 30d after its prediction" in tab.text("#figures .wide")
    for _ in range(6):  # Too few of the north's come at a time for a recovery.
        team.work(1, flags=8, step=1, region="north").work(1, flags=60, precision=0.1, step=1, region="south")
    with live(monitor, "?window=all") as tab:
        come = [truth for time, _, truth in team.reviews if time <= monitor.now - 10]
        tile = tab.text("#figures [data-metric=precision]")
        assert f"{np.mean(come):.3f}" in tile and f"from {len(come):,} reviews" in tile
        drawn = tab.plotted("precision-trend")[2]["y"]
        assert drawn[0] > 0.6 and min(drawn) < 0.3
        assert tab.texts("#segments tbody a") == ["region = south", "region = north"]
        assert tab.text("#where .value") == "region = south" and "after 30 days" in tab.text("#mend")
    assert f"Precision is from {len(come):,} reviews" in text_report(monitor.snapshot(), verbose=True)

    team.work(72, reviewed=0, step=24, region="north")
    with live(monitor, "?window=all") as tab:
        assert "too few flags have a review" in tab.text("#figures [data-metric=precision]")
        assert "review queue" in tab.text("#notices") and not tab.page.is_visible("#trends")
        assert tab.texts("#segments tbody td:nth-child(2)") == ["withheld"] * 2


def test_weighted_counts_are_rounded_and_said_to_be_weighted(browser, tmp_path):
    rows = [each | {"w": 1 if each["predicted"] else 20 / 3} for each in events(0, 30, 3)]
    address = save(tmp_path, rows, fields={"weight": "w"})
    expected = [round(count * weight) for count, weight in zip(counted(rows, 2), [1, 20 / 3] * 2, strict=True)]
    with closing(Tab(browser, address)) as tab:
        assert tab.counts("#confusion") == tab.counts("#trial") == expected
        assert "the log holds 1,200 predictions" in tab.text("#subject-note")
        assert "Weighted counts" in tab.text("#trial") and not tab.page.is_visible("#threshold-note")
    frame = {name: [each[name] for each in rows] for name in ("actual", "predicted", "w")}
    text = evaluate(frame, weight="w").to_text(verbose=True)
    assert f" {expected[3]:,} " in text and "the log holds 1,200 labelled" in text


def test_each_points_band_has_the_variance_of_its_own_weighted_rate(rig):
    monitor = rig(fields={"weight": "w"}, windows=["24h"])
    for caught, missed in ((900, 5), (200, 40)):
        rows = [{"actual": 1, "predicted": 1, "w": 1}] * caught + [{"actual": 1, "predicted": 0, "w": 20}] * missed
        monitor.send([rows[each] for each in np.random.default_rng(0).permutation(len(rows))]).wait(HOUR)
    trend = live_data(monitor.snapshot(), {"window": "24h"})["views"][0]["trends"]["rates"]["recall"]
    assert (trend["hits"], trend["trials"]) == ([900, 200], [1000, 1000])
    for point, (caught, missed) in enumerate(((900, 5), (200, 40))):
        rate = caught / 1000
        size = rate * (1 - rate) / ((caught * (1 - rate) ** 2 + missed * 400 * rate**2) / 1000**2)
        assert trend["lower"][point] == pytest.approx(beta.ppf(0.001, size * rate, size * (1 - rate) + 1), abs=0.01)


def test_an_estimate_stands_apart_with_its_checks_and_its_warning_is_amber(rig, live):
    monitor = weakening_unseen(rig(objectives=RECALL, windows=["100", "24h", "1h"]))
    with live(monitor) as tab:
        assert [each["state"] for each in monitor.report()["objectives"]] == ["holds"]
        assert tab.text("#headline") == "! Model default is estimated to miss its objective on recall"
        assert tab.page.get_attribute("#status", "class") == "card warning"
        assert tab.texts("#model option") == ["default (warning)"]
        assert "not a measurement" in tab.text("#objectives li.warning")
        assert tab.text("#estimates h3") == "Estimated, not measured for the predictions made in the last hour"
        figures, checks = monitor.result("1h")["classes"]["1"], monitor.report()["models"][0]["estimates"]["checks"]
        assert len(checks) == 4
        for metric, check in checks.items():
            value, lower, upper = (figures[f"estimated_{metric}{end}"] for end in ("", "_lower", "_upper"))
            tile, held = tab.text(f"#estimates [data-metric={metric}]"), round(check["held"] * check["checked"])
            assert f"≈ {value:#.3g}\n{lower:#.3g} to {upper:#.3g}" in tile and f"In {check['checked']} check" in tile
            assert f"off by {check['mean_error']:#.2g} on average; the interval held in {held}." in tile
        assert tab.texts("#estimates .warning dt") == ["Estimated recall"]
        assert tab.texts("#figures .wide .value") == ["undefined"]
    with live(monitor, "?window=100") as tab:
        assert tab.text("#estimates").startswith("No estimates: only the positive class of the whole model")
        tab.page.get_by_text("Show the estimate").click()
        expect(tab.page.locator("#estimates h3")).to_contain_text("last hour")


@pytest.mark.parametrize(
    ("labelled", "words"),
    [(100, "No estimates: there are too few labels to learn from."), (2000, "Not yet checked against labels")],
)
def test_an_estimate_that_meets_an_objective_turns_nothing_green(rig, live, labelled, words):
    monitor, random = rig(objectives=[{"metric": "recall", "min": 0.2}], windows=["1h"]), np.random.default_rng(0)
    monitor.send(as_rows(calibrated(random, labelled))).wait(2 * HOUR).send(as_rows(calibrated(random, 500), False))
    with live(monitor, "?window=1h") as tab:
        assert words in tab.text("#estimates") and tab.page.locator("#view .holds:visible").count() == 0


def test_expected_changes_are_folded_away_and_mark_no_trend(rig, live):
    monitor, random = rig(now=MONDAY, **SETTINGS | {"windows": ["7d"]}), np.random.default_rng(0)
    at = np.arange(0, 3 * DAY + 14 * HOUR, 10.0)
    actual = np.arange(len(at)) % 2
    caught = random.random(len(at)) < np.where(abs(at % DAY - 14 * HOUR) < 2 * HOUR, 0.3, 0.9)
    for part in np.array_split(np.arange(len(at)), 8):
        monitor.now = MONDAY + float(at[part[-1]])
        take(
            monitor, {"at": MONDAY + at[part], "actual": actual[part], "predicted": (actual * caught)[part]}
        ).snapshot()
    changes = monitor.wait(10).report()["changes"]
    recall = [each for each in changes if each["metric"] == "recall"]
    assert recall[-1]["expected"] and recall[-1]["after"] < 0.5
    with live(monitor, "?window=all") as tab:
        marked = [each for each in tab.plotted("recall-trend", "layout.shapes") if each["line"].get("dash") == "dot"]
        assert len(marked) == sum(not each["expected"] for each in recall) > 0
        assert len(tab.texts("#expected-changes tbody tr")) == min(8, sum(each["expected"] for each in changes))
        assert tab.page.is_visible("#expected-changes") and not tab.page.is_visible("#expected-changes table")
