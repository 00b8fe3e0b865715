"""What segments export, and what gives way at `export.max_series`."""

from collections import defaultdict
from dataclasses import replace

import pytest

from monitor.config.load import load_settings
from monitor.errors import MonitorError
from monitor.outputs.prometheus import Exposition
from monitor.status import ServiceStatus, SourceStatus
from tests.driver import Driver
from tests.end_to_end.streams import stream
from tests.services.monitor import Service, series_in, settings_file, value_in

WINDOWS = {"5m", "1h", "24h", "10000", "all"}
SHOPS = [f"s{number}" for number in range(20)]
MISS = {"actual": 1, "predicted": 0}


def fleet(**export):
    """Each shop is busier than the one before it. The quietest is breached."""
    events = [each | {"shop": shop} for rank, shop in enumerate(SHOPS[1:]) for each in stream(200 + 20 * rank, rank)]
    objectives = [{"metric": "recall", "min": 0.5, "per_segment": True}]
    return Driver(segments=["shop"], objectives=objectives, export=export).send(
        [*events, *[MISS | {"shop": "s0"}] * 150]
    )


def windows_by_shop(series):
    found = defaultdict(set)
    for each in (each for each in series if each.name == "classifier_segment_outcomes"):
        found[each.labels["segment"]].add(each.labels["window"])
    return found


def segment_gauges(series):
    own = (each for each in series if each.name.startswith("classifier_segment_") and "objective" not in each.name)
    return {(each.name.removeprefix("classifier_segment_"), each.labels.get("class")) for each in own}


def test_segments_export_a_few_figures_of_the_positive_class_and_the_json_has_all():
    driver = fleet()
    usual = ("outcomes", "recall", "false_positive_rate", "precision", "flag_rate")
    assert segment_gauges(driver.series()) == {(name, "1") for name in usual}
    assert windows_by_shop(driver.series()) == dict.fromkeys(SHOPS, WINDOWS)
    assert value_in(driver.series(), "classifier_monitor_notice", kind="series_limit") is None
    assert driver.figures(class_="0", segment={"shop": "s5"})["f1"] > 0


def test_other_figures_can_be_named_and_a_class_with_an_objective_is_exported():
    objectives = [{"metric": "recall", "min": 0.5, "class": "dog"}]
    driver = Driver(segments=["shop"], objectives=objectives, export={"segment_metrics": ["f1", "accuracy"]})
    series = driver.send([{"actual": each, "predicted": each} for each in ("cat", "dog", "cow")]).series()
    assert segment_gauges(series) == {("f1", "dog"), ("accuracy", None)}


def test_a_misspelt_figure_is_refused():
    with pytest.raises(MonitorError, match=r"`export.segment_metrics`: 'roc-auc' .* did you mean roc_auc"):
        load_settings(None, environ={"MONITOR_EXPORT_SEGMENT_METRICS": "recall,roc-auc"})


@pytest.mark.parametrize(
    ("too_many", "windows", "quietest"),
    [
        (100, WINDOWS - {"10000"}, 1),
        (250, {"1h", "24h", "all"}, 1),
        (400, {"24h", "all"}, 1),
        (600, {"24h", "all"}, 11),
        (900, set(), 20),
    ],
)
def test_count_windows_go_first_then_short_windows_then_quiet_segments(too_many, windows, quietest):
    limit = len(fleet().series()) - too_many
    series = fleet(max_series=limit).series()
    assert windows_by_shop(series) == {"s0": WINDOWS} | dict.fromkeys(SHOPS[quietest:], windows)
    assert len(series) <= limit or not windows
    assert sum(each.name == "classifier_segment_objective_breached" for each in series) == len(SHOPS)
    assert value_in(series, "classifier_monitor_notice", kind="series_limit", model="default") == 1


def test_series_that_were_left_out_do_not_come_back_for_a_little_more_room():
    def windows(driver):
        return windows_by_shop(driver.series())["s9"]

    limit = next(each for each in range(len(fleet().series()), 9999, 5) if windows(fleet(max_series=each)) == WINDOWS)
    driver = fleet(max_series=limit)
    assert windows(driver) == WINDOWS
    snapshot = driver.snapshot()
    text = Exposition(snapshot)
    for lagging in (0, 30, 0):  # Each partition's lag is a series.
        status = ServiceStatus(0, SourceStatus(lag={("t", each): 0 for each in range(lagging)}), catching_up=False)
        series = series_in(text.render(replace(snapshot, service=status if lagging else None)).decode())
    assert windows_by_shop(series)["s9"] == WINDOWS - {"10000"}


def test_a_model_with_many_classes_has_no_confusion_by_segment_and_keeps_no_room_for_it():
    export = {"segment_metrics": ["accuracy", "confusion"], "max_series": 5000}
    driver = Driver(segments=["shop"], export=export)
    series = driver.send([{"actual": n % 12, "predicted": n % 12, "shop": n // 12} for n in range(1200)]).series()
    assert segment_gauges(series) == {("accuracy", None)}
    assert sum(each.name == "classifier_segment_accuracy" for each in series) == 100 * len(WINDOWS)


def test_a_costly_text_is_renewed_in_turns_but_a_breach_shows_at_once():
    driver = fleet(max_series=1700)
    text = Exposition(driver.snapshot())
    text.render(driver.snapshot())
    snapshot = driver.send([MISS | {"shop": "s1"}] * 400).snapshot()
    series = series_in(text.render(snapshot, seconds=0).decode())
    assert value_in(series, "classifier_segment_objective_breached", segment="s1") == 1
    counts = {each.value for each in series if each.name == "classifier_predictions"}
    assert counts == {snapshot.events, snapshot.events - 400}

    for _ in range(5):
        series = series_in(text.render(snapshot, seconds=0).decode())
        assert len(series) <= 1700
    assert {each.value for each in series if each.name == "classifier_predictions"} == {snapshot.events}
    assert windows_by_shop(series)["s1"] == WINDOWS


def test_the_report_and_the_log_say_that_series_are_left_out(tmp_path):
    with Service(
        "run", "--input", "-", "--config", settings_file(tmp_path, segments=["region"], export={"max_series": 1})
    ) as service:
        service.write(stream(50))
        assert "`export.max_series` (1)" in service.report_at(50)["models"][0]["notices"]["series_limit"]
        assert "`export.max_series` (1)" in service.log
