import sys
import threading
import time
import tracemalloc
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from prometheus_client import REGISTRY, CollectorRegistry, generate_latest

from monitor import Monitor, MonitorError
from tests.deployment.scenario import Scenario, alert, series, target
from tests.driver import START, Driver
from tests.services.monitor import result_in, series_in, value_in
from tests.services.prometheus import promtool


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=START)
    monkeypatch.setattr("monitor.api.live.time", lambda: clock.now)
    return clock


def test_unread_it_judges_as_a_service_that_reviews_every_second(clock):
    live = Monitor(windows=["1m", 100], min_recall=0.8)
    service = Driver(windows=["1m", "100"], objectives=[{"metric": "recall", "min": 0.8}])
    random = np.random.default_rng(0)
    for second in range(150):
        recall, count = 0.3 if 40 <= second < 60 else 0.97, 0 if 60 <= second < 70 or second > 120 else 20
        events = [{"actual": 1, "predicted": int(each < recall)} for each in random.random(count)]
        if events:
            service.send(events)
        if second % 3 or not events:
            for event in events:
                live.update(**event)
        else:
            live.update_many(pd.DataFrame(events))
        service.snapshot()
        clock.now = service.wait(1).now
    found, expected = live.report().to_dict(), service.report()
    [breach] = found["breaches"]
    assert 40 <= breach["started"] - START < 45 and breach["ended"]
    assert found | {"monitor": None} == expected


def test_events_keep_their_time_however_long_they_wait(clock):
    live = Monitor(windows=["1m"])
    for _ in range(5):
        live.update(actual=1, predicted=1)
    clock.now += 3600
    live.update(actual=1, predicted=0)
    first = live.report()
    assert [result_in(first.to_dict(), each)["labelled"] for each in ("1m", "all")] == [1, 6]
    clock.now += 3600
    assert result_in(live.report().to_dict(), "1m")["labelled"] == 0
    assert result_in(first.to_dict(), "1m")["labelled"] == 1


def test_update_takes_roles_fields_and_records():
    live = Monitor(actual="truth.label", score="p", threshold=0.5, segment="region")
    record = {"truth": {"label": np.int64(1)}, "p": np.float32(0.5), "region": "eu", "other": object()}
    live.update(record)
    record["truth"]["label"] = 0
    live.update(actual=True, score=0.2, region="eu")
    live.update(actual=0, p=0.9, predicted=0, region="eu")
    live.update()
    report = live.report()
    assert result_in(report.to_dict(), segment={"region": "eu"})["confusion"] == {"1": {"1": 1, "0": 1}, "0": {"0": 1}}
    assert report.warnings[0].startswith("Rejected 1 as no_prediction. For example: update 4")
    with pytest.raises(TypeError, match="did you mean 'actual'"):
        live.update(actaul=1, score=0.2)
    with pytest.raises(MonitorError, match=r"no column 'truth\.label'"):
        live.update_many({"actual": [1], "p": [0.5], "region": ["eu"]})


def test_a_report_before_any_event():
    for live in (Monitor(), Monitor(min_recall=0.8, config={"models": {"fraud": None}})):
        report = live.report()
        assert report.to_dict()["events"] == 0 and "0 events" in str(report) and report.to_html()


@pytest.mark.parametrize("step", [0, 0.0002])
def test_memory_is_bounded_with_no_reader(clock, step, monkeypatch):
    monkeypatch.setattr("monitor.engine._VALUES_PER_FOLD", 30_000)
    live, sizes = Monitor(windows=["1s"]), []
    tracemalloc.start()
    for _ in range(3):
        for _ in range(10_000):
            clock.now += step
            live.update(actual=1, predicted=0, score=0.5)
        sizes.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert sizes[2] - sizes[0] < 400_000


def test_threads_and_scrapes_lose_nothing(monkeypatch):
    began = time.time()
    monkeypatch.setattr("monitor.api.live.time", lambda: began + 100 * (time.time() - began))
    live, registry, seen = Monitor(min_recall=0.5), CollectorRegistry(), []
    registry.register(live.collector())

    def work(predicted):
        for _ in range(10):
            for _ in range(500):
                live.update(actual=1, predicted=predicted)
            live.update_many({"actual": [0] * 10, "predicted": [predicted] * 10})

    interval, threads = sys.getswitchinterval(), [threading.Thread(target=work, args=[at % 2]) for at in range(4)]
    sys.setswitchinterval(1e-4)
    try:
        for each in threads:
            each.start()
        while any(each.is_alive() for each in threads):
            seen.append(registry.get_sample_value("classifier_monitor_events_total"))
    finally:
        sys.setswitchinterval(interval)
    assert seen == sorted(seen)
    assert result_in(live.report().to_dict())["confusion"] == {
        "1": {"0": 10_000, "1": 10_000},
        "0": {"0": 200, "1": 200},
    }


def test_the_collector_joins_the_default_registry():
    live, name = Monitor(segment="region"), 'a"\\n,b="}\n é'
    live.update(actual=1, predicted=0, region=name)
    REGISTRY.register(live.collector())
    try:
        text = generate_latest().decode()
        with pytest.raises(ValueError, match="Duplicated"):
            REGISTRY.register(Monitor().collector())
    finally:
        REGISTRY.unregister(live.collector())
    found = series_in(text)
    assert text.count("\n# TYPE python_info ") == 1 and text.count("\n# TYPE process_cpu_seconds_total ") <= 1
    assert value_in(found, "classifier_monitor_events_total") == 1
    assert name in {each.labels.get("segment") for family in live.collector().collect() for each in family.samples}
    assert promtool("check", "metrics", input=text).returncode == 0


def test_the_shipped_rules_are_silent_until_recall_falls(clock, tmp_path):
    clock.now = 0.5  # The rules' clock starts at 0.
    live, random, scraped = Monitor(min_recall=0.8, config={"drift": {"enabled": False}}), np.random.default_rng(0), {}
    for minute in range(26):
        actual = np.arange(200) % 2
        live.update_many({"actual": actual, "predicted": actual * (random.random(200) < (0.95 if minute < 22 else 0))})
        clock.now += 5
        for each in (each for family in live.collector().collect() for each in family.samples):
            scraped.setdefault(series(each.name, **each.labels), {})[minute] = each.value
        clock.now += 55
    page = alert("ClassifierRecallLow", model="default", class_="1", metric="recall", severity="critical")
    own = target(base={key: values.get for key, values in scraped.items()})
    Scenario(about=page.name, story="in process", series=own, firing={6: [], 21: [], 25: [page]}).play(tmp_path)
