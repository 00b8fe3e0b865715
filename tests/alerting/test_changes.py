import numpy as np
import pytest
from river.drift import ADWIN

from monitor.stats.drift import RateWatch
from monitor.stats.shares import Observed
from tests.driver import START, Driver
from tests.error_patterns import errors_in, runs_of_ten
from tests.services.monitor import value_in


def stream(count, seed, recall=0.85, fpr=0.02, labelled=True, **fields):
    random = np.random.default_rng(seed)
    actual = random.random(count) < 0.2
    flagged = random.random(count) < np.where(actual, recall, fpr)
    return [
        {"actual": int(a) if labelled else None, "predicted": int(f), **fields}
        for a, f in zip(actual, flagged, strict=True)
    ]


def changes(driver, metric):
    return [each for each in driver.report()["changes"] if each["metric"] == metric]


def test_a_fall_has_a_time_a_before_and_an_after_and_its_recovery_ends_the_alarm():
    driver = Driver().send(stream(10_000, 0))
    assert driver.report()["changes"] == []
    [fall] = changes(driver.wait(60).send(stream(3000, 1, recall=0.5)), "recall")
    assert (fall["class"], fall["time"], fall["in_force"]) == ("1", START + 60, True)
    assert (fall["before"], fall["after"]) == (pytest.approx(0.85, abs=0.03), pytest.approx(0.5, abs=0.15))
    assert 10_000 < fall["event"] < 11_500
    assert value_in(driver.series(), "classifier_drift", metric="recall") == 1

    driver.wait(60).send(stream(10_000, 2))
    assert len(changes(driver, "recall")) == 2
    assert not any(each["in_force"] for each in driver.report()["changes"])


def test_an_alarm_lapses_after_the_hold():
    driver = Driver(drift={"hold": "10m"}).send(stream(10_000, 0) + stream(3000, 1, fpr=0.1))
    assert [each["in_force"] for each in changes(driver, "false_positive_rate")] == [True]
    assert [each["in_force"] for each in changes(driver.wait(601), "false_positive_rate")] == [False]


def test_batching_does_not_move_a_change():
    events = stream(6000, 0) + stream(4000, 1, recall=0.5, fpr=0.1)
    found = [Driver(windows=[]).send(events, batch).report()["changes"] for batch in (37, 1000, 10_000)]
    assert found[0] == found[1] == found[2] != []


def test_flag_rate_and_scores_are_watched_before_any_label():
    random = np.random.default_rng(0)
    scores = np.concatenate((random.normal(size=8000), random.normal(0.6, size=4000))) * 1e-9
    driver = Driver(threshold=1e-9).send([{"score": each} for each in scores], batch=700)
    [flags], [shift] = changes(driver, "flag_rate"), changes(driver, "score_distribution")
    assert (flags["before"], flags["after"]) == pytest.approx((0.159, 0.345), abs=0.06)
    assert (shift["before"] * 1e9, shift["after"] * 1e9, shift["size"]) == pytest.approx((0, 0.6, 0.236), abs=0.09)


def test_many_classes_are_covered_by_accuracy():
    random = np.random.default_rng(0)
    actual = random.integers(40, size=12_000)
    right = random.random(12_000) < np.where((np.arange(12_000) > 8000) & (actual >= 30), 0.1, 0.9)
    events = [{"actual": f"c{a}", "predicted": f"c{a if ok else a + 1}"} for a, ok in zip(actual, right, strict=True)]
    assert [each["in_force"] for each in changes(Driver().send(events, 1000), "accuracy")] == [True]


def test_a_partition_that_replays_the_past_is_no_change():
    driver = Driver(fields={"timestamp": "at"}).send(stream(8000, 0, at=START))
    assert driver.send(stream(8000, 1, recall=0.2, at=START - 7200)).report()["changes"] == []


@pytest.mark.parametrize(("before", "after", "found"), [(0.85, 0.83, 0), (0.85, 0.78, 1), (0.999, 0.99, 1)])
def test_a_busy_stream_alarms_only_on_a_change_of_some_size(before, after, found):
    random, watch = np.random.default_rng(0), RateWatch(10)
    errors = np.concatenate([errors_in(random, 300_000, 1 - rate) for rate in (before, after)])
    assert len(watch.add(Observed(~errors), 0.05)) == found


def test_errors_in_runs_are_no_change():
    assert RateWatch(10).add(Observed(~errors_in(np.random.default_rng(0), 300_000, 0.15, runs_of_ten)), 0.05) == []


def test_the_detector_is_rivers_adwin():
    values = np.random.default_rng(0).binomial(10, np.repeat([0.85, 0.5], 200)).tolist()
    ours, public = RateWatch(10)._adwin, ADWIN(clock=4)
    first = next(index for index, value in enumerate(values) if public.update(value) or public.drift_detected)
    assert list(map(ours.update, values)).index(True) == first
