"""A model that is judged by incident: what the page leads with, its list, and its timelines."""

import json
import random
import threading
from contextlib import closing, contextmanager
from datetime import datetime
from itertools import accumulate
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest
from flask import Flask
from playwright.sync_api import expect
from werkzeug.serving import make_server

from monitor import evaluate
from monitor.outputs.page.routes import page_routes
from tests.driver import START, Driver
from tests.page.streams import AWKWARD_NAMES, MARKUP
from tests.services.browser import Tab

HOUR, DAY = 3600, 86400
BEGIN = 1_700_000_000
FIELDS = {"timestamp": "timestamp", "entity": "host"}
RANGES = {"incidents_topic": "incidents"}


def series(host, flags, labels=None, begin=BEGIN, step=HOUR, **fields):
    """One event for each letter. `^` is a flag, and `#` a positive label."""
    return [
        {"timestamp": begin + row * step, "host": host, "score": 0.9 if flag == "^" else 0.1 + row % 3 / 10, **fields}
        | ({} if labels is None else {"actual": int(labels[row] == "#")})
        for row, flag in enumerate(flags)
    ]


def in_time_order(events):
    return sorted(events, key=lambda each: each["timestamp"])


def report_on(events, **keywords):
    return evaluate(pd.DataFrame(events), threshold=0.5, entity="host", timestamp="timestamp", **keywords).to_html()


def monitor_of(events, **settings):
    """Its clock stands ten days after BEGIN."""
    driver = Driver(**{"threshold": 0.5, "fields": FIELDS} | settings).wait(BEGIN + 10 * DAY - START)
    return driver.send(in_time_order(events), 100)


def saved_data(html):
    return json.loads(html.partition('id="saved-data">')[2].partition("</script>")[0])


def app_of(snapshots):
    app = Flask(__name__)
    app.register_blueprint(page_routes(lambda: snapshots[-1]))
    return app


def live_data(driver, **query):
    return app_of([driver.snapshot()]).test_client().get("/api/page", query_string=query).json


@pytest.fixture
def opened(browser, tmp_path):
    @contextmanager
    def page_of(html, query="", **options):
        path = tmp_path / "report.html"
        path.write_text(html)
        with closing(Tab(browser, path.as_uri() + query, **options)) as tab:
            yield tab
            assert tab.problems == []

    return page_of


@contextmanager
def served(browser, snapshots):
    """The live page, which shows the last of `snapshots`."""
    server = make_server("127.0.0.1", 0, app_of(snapshots), threaded=True)
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    try:
        with closing(Tab(browser, f"http://127.0.0.1:{server.port}/", timezone_id="UTC")) as tab:
            yield tab
            assert tab.problems == []
    finally:
        server.shutdown()
        server.server_close()


def drawn(tab):
    return {each["name"]: each for each in tab.plotted("timeline") if "name" in each}


def on_axis(hours, zone="UTC"):
    return datetime.fromtimestamp(BEGIN + hours * HOUR, ZoneInfo(zone)).strftime("%Y-%m-%d %H:%M:%S.000")


def outcomes(tab):
    return [
        each[1:].partition(" after")[0].removesuffix(" at once") for each in tab.texts("#incident-list td:first-child")
    ]


def test_a_report_leads_with_incidents_and_a_row_shows_its_own_on_the_timeline(opened):
    events = series("web", "....^......^^......." + "." * 60, "..####.........###.." + "." * 60)
    events += series(MARKUP, "......^" + "." * 73, ".....###" + "." * 72)
    events += [each for name in AWKWARD_NAMES[1:] for each in series(name, "^...", "....")]
    with opened(report_on(events, config={"timezone": "Asia/Tokyo"})) as tab:
        assert tab.text("#headline").startswith("Caught 2 of 3 incidents, typically after 2 hours, with 7 false alarms")
        assert "by chance" in tab.text("#incident-figures [data-metric=incident_recall]")
        assert outcomes(tab) == ["Missed", "Caught", "Caught", *["False alarm"] * 7]
        tops = [tab.page.locator(each).bounding_box()["y"] for each in ("#timeline", "#incident-advice", "#advice")]
        assert tops == sorted(tops) and "by event" in tab.text("#advice h3")

        lines = drawn(tab)
        for name, hours in {"missed": 15, "caught": 4, "false": 11}.items():
            assert lines[name]["x"] == [on_axis(hours, "Asia/Tokyo")]
        assert lines["score"]["y"] == pytest.approx([each["score"] for each in events[:80]])
        assert lines["threshold"]["y"] == [0.5, 0.5]

        tab.page.locator("#incident-list td", has_text=MARKUP).click()
        assert tab.query["entity"] == MARKUP == tab.text("#timeline bdi")
        start, end = tab.plotted("timeline", "layout.xaxis.range")
        assert start < on_axis(5, "Asia/Tokyo") < on_axis(7, "Asia/Tokyo") < end < on_axis(40, "Asia/Tokyo")
        assert "img" not in json.dumps(tab.plotted("timeline")) and tab.page.locator("img").count() == 0
        assert sorted(tab.texts("#entity option")) == sorted(["web (1 missed)", *AWKWARD_NAMES])

        tab.page.click("[data-sets=outcome][data-to=caught]")
        assert outcomes(tab) == ["Caught", "Caught"]
        tab.page.click("#incident-advice button >> nth=-1")
        assert drawn(tab)["tried"]["y"][0] == float(tab.text("#incident-advice button >> nth=-1"))

        tab.visit("?window=10000&entity=nobody")
        assert "count window" in tab.text("#incident-note") and "no timeline of nobody" in tab.text("#notices")
        tab.page.set_viewport_size({"width": 360, "height": 700})
        tab.page.wait_for_function("() => document.documentElement.scrollWidth <= 360")


def test_with_ranges_alone_a_breach_of_false_alarms_is_answered_by_incident(opened):
    events = series("quiet", "." * 240) + series("noisy", "^..." * 60)
    events[100]["score"] = 0.99
    ranges = [{"start": BEGIN + 99 * HOUR, "end": BEGIN + 101 * HOUR}]
    objectives = [{"metric": "false_alarms_per_day", "max": 2}, {"metric": "incident_recall", "min": 0.5}]
    with opened(report_on(events, incidents=pd.DataFrame(ranges), config={"objectives": objectives})) as tab:
        assert tab.text("#how-bad .value") == f"{59 / (239 / 24):.3} false alarms a day"
        assert tab.text("#where .value") == "noisy"
        assert 0.9 < float(tab.text("#mend [data-sets]")) <= 0.99 and "0 false alarms" in tab.text("#mend")
        assert tab.texts("#breaches td")[0] == "false alarms a day" and float(tab.texts("#breaches td")[3]) > 2
        assert "✕" in tab.text("#incident-figures [data-metric=false_alarms_per_day]")
        trend = tab.plotted("false_alarms_per_day-trend")[2]["y"]
        assert len(trend) > 3 and trend == pytest.approx([6] * len(trend), abs=1)
        expect(tab.page.locator("#view")).to_be_hidden()
        assert [each[:24] for each in tab.texts("#notices p")] == ["No range names an entity"]
        for entity in ("quiet", "noisy"):
            tab.page.select_option("#entity", label=entity)
            assert drawn(tab)["caught"]["x"] == [on_axis(100)]


def test_a_file_without_times_has_event_numbers_and_long_runs_get_their_notice(opened):
    frame = pd.DataFrame(series("", "." * 150 + "^" + "." * 49, "." * 40 + "#" * 12 + "." * 148))[["actual", "score"]]
    with opened(evaluate(frame, threshold=0.5, by_incident=True).to_html()) as tab:
        assert tab.texts("#incident-list a") == ["event 41", "event 151"]
        assert drawn(tab)["missed"]["x"] == [41] and "no times" in tab.text("[data-metric=false_alarms_per_day]")
        expect(tab.page.locator("#entity")).to_be_hidden()
    by_event = saved_data(evaluate(frame, threshold=0.5).to_html())
    assert "long_runs" in by_event["overview"]["models"][0]["notices"] and by_event["stories"] == []


def test_live_an_alarm_waits_an_open_range_is_not_missed_and_a_late_range_takes_an_alarm_back(browser):
    events = series("old", "^" + "." * 239)
    events += [each for n in range(20) for each in series(f"new-{n}", "." * 230 + "^" + "." * 9)]
    driver = monitor_of(events, kafka=RANGES)
    driver.send_ranges(
        [
            {"host": "old", "start": BEGIN + 50 * HOUR, "end": BEGIN + 52 * HOUR},
            {"host": "new-1", "start": BEGIN + 235 * HOUR},
        ]
    )
    snapshots = [driver.snapshot()]
    with served(browser, snapshots) as tab:
        assert outcomes(tab) == ["Missed", "Open", "False alarm", *["Waiting"] * 20]
        assert "Caught 0 of 1 incident, with 1 false alarm" in tab.text("#headline")
        assert "20 alarms waiting" in tab.text("#headline")
        assert drawn(tab)["missed"]["x"] == [on_axis(50)] and "not one of them" in tab.text("#timeline-note")

        snapshots.append(driver.send_ranges([{"host": "old", "start": BEGIN, "end": BEGIN + HOUR}]).snapshot())
        tab.page.select_option("#entity", label="new-1")
        expect(tab.page.locator("#timeline bdi")).to_have_text("new-1")
        assert tab.query["entity"] == "new-1" and outcomes(tab)[:4] == ["Missed", "Open", "Caught", "Waiting"]
        lines = drawn(tab)
        assert (lines["waiting"]["x"], lines["open"]["x"]) == ([on_axis(230)], [on_axis(235)])
        assert max(lines["score"]["y"]) == 0.9

        tab.page.select_option("#window", label="last 24 hours")
        expect(tab.page.locator("[data-metric=false_alarms]")).to_contain_text("only after incidents.settle (7d)")


def test_live_a_breach_by_incident_gets_no_threshold_by_event(browser):
    driver = Driver(
        threshold=0.5,
        fields=FIELDS,
        segments=["region"],
        objectives=[{"metric": "incident_recall", "min": 0.9}],
    )
    events = series("a", ".^.." * 60, ".#.." * 60, START, 60, region="north")
    events += series("b", "...." * 60, ".#.." * 60, START, 60, region="south")
    for first in range(0, len(events), 40):
        driver.wait(1200).send(in_time_order(events)[first : first + 40]).snapshot()
    assert driver.states() == ["breached"]
    with served(browser, [driver.snapshot()]) as tab:
        assert tab.text("#how-bad .value") == "Incident recall 0.500"
        assert tab.text("#mend .value") == "Cannot tell here" and tab.text("#where .value") == "b"
        tab.page.select_option("#window", label="all events")
        expect(tab.page.locator("#incident-subject")).to_contain_text("all events")
        assert tab.texts("#incident-segments td")[:4] == ["region = south", "60", "0 ✕", "0"]
        assert tab.plotted("incident_recall-trend")[2]["y"][1] == pytest.approx(0.5, abs=0.05)


def test_live_it_opens_on_the_longest_window_only_once_that_has_many_incidents():
    driver = Driver(threshold=0.5, fields=FIELDS).send(series("a", ".^.." * 9, ".#.." * 9, START - 600, 1))
    assert live_data(driver)["selection"]["window"] == "all"
    driver.send(series("b", ".^..", ".#..", START - 600, 1))
    assert live_data(driver)["selection"]["window"] == "24h"


def test_without_flags_no_incident_is_listed_as_missed():
    data = live_data(Driver(fields=FIELDS).send(series("a", "....", ".#..")))
    assert data["stories"] == [] and "no prediction" in data["scopes"][0]["incidents"]["why_none"]


def fleet(entities, length):
    """Scores stay under 0.4, but for a few spikes. Each entity has one incident."""
    generator, size = np.random.default_rng(5), entities * length
    place = np.tile(np.arange(length), entities)
    return pd.DataFrame(
        {
            "timestamp": BEGIN + 60.0 * place,
            "host": np.repeat([f"host-{n}" for n in range(entities)], length),
            "actual": (place - generator.integers(length - 3, size=entities).repeat(length)) // 3 == 0,
            "score": (0.4 * generator.random(size) + 0.5 * (generator.random(size) < 0.5 / length**0.7)).round(4),
        }
    ).astype({"actual": int})


def story_of(frame):
    html = report_on(frame)
    return saved_data(html)["stories"][0], len(html)


def test_a_long_series_is_thinned_but_keeps_every_spike_and_all_of_its_incident():
    frame = fleet(1, 200_000)
    scores = story_of(frame)[0]["timelines"][0]["scores"]
    kept = dict(zip(accumulate(scores["steps"]), scores["values"], strict=True))
    every = dict(zip(frame.timestamp, frame.score, strict=True))
    assert len(kept) < 45_000 and kept.items() <= every.items()
    near = frame.actual.rolling(21, center=True, min_periods=1).max() > 0
    assert set(frame.timestamp[near | (frame.score >= 0.5)]) <= kept.keys()


def test_a_large_fleet_stays_small_keeps_the_missed_and_is_the_same_in_any_order():
    frame = fleet(1500, 200)
    story, size = story_of(frame)
    caught = frame[(frame.actual == 1) & (frame.score >= 0.5)].host.nunique()
    assert (story["totals"]["caught"], story["totals"]["missed"]) == (caught, 1500 - caught)
    assert size < 9_000_000 and 500 < len(story["timelines"]) < story["entity_count"] == 1500
    held = {each["entity"] for each in story["timelines"]}
    assert story["rows"][0][0] == "missed" and {row[-1] for row in story["rows"]} <= held
    assert story_of(frame.sample(frac=1, random_state=1))[0] == story


@pytest.mark.parametrize("has_ranges", [False, True])
@pytest.mark.parametrize("live", [False, True])
def test_the_list_agrees_with_the_figures(live, has_ranges):
    generator = random.Random(7)

    def letters(letter, share):
        return "".join(generator.choices(letter + ".", [share, 1 - share], k=240))

    events = in_time_order([each for host in "abc" for each in series(host, letters("^", 0.2), letters("#", 0.2))])
    events = events[:600] + [each | {"actual": None} for each in events[600:]]
    starts = [(generator.choice(["a", "b", None]), BEGIN + hours * HOUR) for hours in range(0, 240, 7)]
    ranges = [{"host": host, "start": at, "end": at + 2 * HOUR} for host, at in starts]
    if live:
        driver = monitor_of(events, kafka=RANGES).send_ranges(ranges) if has_ranges else monitor_of(events)
        data = live_data(driver, window="all")
    else:
        data = saved_data(report_on(events, incidents=pd.DataFrame(ranges) if has_ranges else None))
    totals, figures = data["stories"][0]["totals"], data["scopes"][0]["incidents"]["figures"]
    assert (totals["caught"], totals["false"]) == (figures["incidents_caught"], figures["false_alarms"])
    assert totals["missed"] == figures["incidents"] - figures["incidents_caught"] > 0
    assert (totals["waiting"] > 0) == (live or not has_ranges)
