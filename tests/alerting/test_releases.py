"""Drift in rare flag rates, in versions and in sampled logs."""

import logging

import numpy as np
import pytest
from scipy.special import ndtr

from monitor.outputs.text import text_report
from monitor.service.alert_log import log_transitions
from tests.alerting.days import HOUR, take
from tests.driver import Driver
from tests.rig import JOINED
from tests.services.monitor import value_in
from tests.workers.test_summaries import Fleet, summaries

VERSIONED = {"fields": {"version": "version"}}
WEIGHTED = {"fields": {"weight": "weight"}, "threshold": 2, "classes": ["0", "1"]}


def flags(random, count, rate, version="v1"):
    return {"predicted": (random.random(count) < rate).astype(int), "version": np.resize(version, count)}


def rows(columns):
    return [
        dict(zip(columns, row, strict=True)) for row in zip(*(each.tolist() for each in columns.values()), strict=True)
    ]


def in_force(report):
    return [each for each in report["changes"] if each["in_force"]]


def test_a_release_that_flags_nothing_is_named_everywhere(caplog):
    monitor, random = Driver(**VERSIONED), np.random.default_rng(0)
    take(take(monitor, flags(random, 20_000, 0.037)).wait(60), flags(random, 8000, 0, "v2"))
    with caplog.at_level(logging.WARNING):
        log_transitions(monitor.engine.review(monitor.now))
    [change] = monitor.report()["changes"]
    assert (change["version"], change["after"], change["in_force"]) == ("v2", 0, True)
    assert change["before"] == pytest.approx(0.037, abs=0.004)
    assert "to 0 with version 'v2'." in caplog.text
    assert value_in(monitor.series(), "classifier_drift_version", version="v2") == 1
    assert "v2" in text_report(monitor.snapshot(), verbose=True).split("Changes")[1]


@pytest.mark.parametrize("step", [1, -1])
def test_a_file_with_its_newest_rows_first_reports_no_change_the_wrong_way_round(step):
    random = np.random.default_rng(0)
    parts = flags(random, 20_000, 0.037), flags(random, 8000, 0, "v2")
    columns = {name: np.concatenate([each[name] for each in parts]) for name in parts[0]}
    columns["at"] = 1.7e9 + np.arange(28_000)
    monitor = Driver(live=False, fields={"version": "version", "timestamp": "at"})
    take(monitor, {name: each[::step] for name, each in columns.items()})
    assert [each["after"] for each in monitor.report()["changes"]] == ([0] if step == 1 else [])
    assert ("newest_first" in monitor.notices()) == (step == -1)


def test_a_change_long_after_a_release_names_no_version():
    monitor, random = Driver(**VERSIONED), np.random.default_rng(0)
    for count, rate, version in ((9000, 0.1, "v1"), (9000, 0.1, "v2"), (3000, 0.3, "v2")):
        take(monitor, flags(random, count, rate, version))
    assert [each["version"] for each in monitor.report()["changes"]] == [None]


@pytest.mark.parametrize("rate", [0.001, 0.003])
def test_a_stoppage_keeps_its_alert_until_flags_return(rig, rate):
    monitor, random = rig(), np.random.default_rng(0)
    assert take(monitor, flags(random, 300_000, rate)).report()["changes"] == []
    for _ in range(3):
        take(monitor, flags(random, 50_000, 0)).report()
        [alarm] = in_force(monitor.save().wait(2 * HOUR).restart().report())
        assert (alarm["before"], alarm["after"]) == (pytest.approx(rate, rel=0.2), 0)
    for count in (10_000, 100_000):
        assert in_force(take(monitor, flags(random, count, rate)).report()) == []


def test_a_rare_rate_that_triples_is_found():
    monitor, random = Driver(), np.random.default_rng(0)
    [alarm] = in_force(take(take(monitor, flags(random, 300_000, 0.001)), flags(random, 60_000, 0.003)).report())
    assert (alarm["before"], alarm["after"]) == pytest.approx((0.001, 0.003), rel=0.4)


def test_a_rate_that_has_become_a_trickle_is_accepted_in_the_end():
    monitor, random = Driver(), np.random.default_rng(0)
    assert in_force(take(take(monitor, flags(random, 20_000, 0.1)), flags(random, 100_000, 0.0005)).report())
    assert in_force(take(monitor.wait(2 * HOUR), flags(random, 100_000, 0.0005)).report()) == []


@pytest.mark.parametrize("through_workers", [False, True])
@pytest.mark.parametrize(("shift", "metrics"), [(0, set()), (-0.7, {"flag_rate", "score_distribution"})])
def test_a_canary_is_compared_with_the_rest(through_workers, shift, metrics):
    settings, random = VERSIONED | {"threshold": 1, "classes": ["0", "1"]}, np.random.default_rng(0)
    monitor = Fleet(**settings) if through_workers else Driver(**settings)
    for share in (0, 0.05, 0.05):
        is_canary = random.random(8000) < share
        columns = {"score": random.normal(shift * is_canary), "version": np.where(is_canary, "v2", "v1")}
        report = (
            monitor.merge(summaries(rows(columns), **settings)) if through_workers else take(monitor, columns).report()
        )
    assert {(each["metric"], each["version"]) for each in in_force(report)} == {(each, "v2") for each in metrics}


def test_late_labels_are_not_blamed_on_the_version_that_serves(rig):
    monitor, random, labels = rig(**VERSIONED, **JOINED), np.random.default_rng(0), {}
    for version, recall in (("v1", 0.9), ("v2", 0.4), ("v3", 0.9)):
        predicted = random.random(3000) < 0.3
        actual = np.where(predicted, random.random(3000) < 0.9, random.random(3000) < 0.39 * (1 - recall) / recall)
        ids = [f"{version}-{each}" for each in range(3000)]
        labels[version] = list(zip(ids, actual.astype(int).tolist(), strict=True))
        monitor.wait(60).send(
            rows({"id": np.array(ids), "predicted": predicted * 1, "version": np.resize(version, 3000)})
        )
    report = monitor.wait(60).label(labels["v1"]).wait(60).label(labels["v2"]).report()
    assert [each["version"] for each in report["changes"] if each["metric"] == "recall"] == ["v2"]


def sampled(random, count, one_in, shift=0.0):
    actual = random.random(count) < 0.02
    score = random.normal(2.5 * actual + shift)
    kept = (score >= 2) | (random.random(count) < 1 / one_in)
    return {"actual": actual[kept] * 1, "score": score[kept], "weight": np.where(score[kept] >= 2, 1.0, one_in)}


@pytest.mark.parametrize("through_workers", [False, True])
def test_a_change_of_sampling_is_no_drift_and_a_real_change_has_the_weighted_figures(through_workers):
    monitor, random = (Fleet if through_workers else Driver)(**WEIGHTED), np.random.default_rng(0)

    def report(*arguments):
        columns = sampled(random, *arguments)
        return (
            monitor.merge(summaries(rows(columns), **WEIGHTED)) if through_workers else take(monitor, columns).report()
        )

    for count, one_in in ((10_000, 1), *[(50_000, 20)] * 3, (100_000, 200), (10_000, 2)):
        assert report(count, one_in)["changes"] == []
    for _ in range(2):
        report(20_000, 20, 0.5)
    found = {each["metric"]: (each["before"], each["after"]) for each in report(20_000, 20, 0.5)["changes"]}
    assert found["false_positive_rate"] == pytest.approx((ndtr(-2), ndtr(-1.5)), rel=0.25)
    assert found["score_distribution"] == pytest.approx((0, 0.5), abs=0.15)
