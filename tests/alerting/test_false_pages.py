"""Short forms of `python -m benchmarks.alerts`."""

import numpy as np
import pytest
from msgspec import structs

from benchmarks.alerts import TUNED, breaches, breaches_in_the_engine, falls
from monitor.stats.steps import Steps
from tests.error_patterns import DAY, HOUR, MINUTE, hosts, independent, runs_of_ten, stream


@pytest.fixture
def random():
    return np.random.default_rng(13)


@pytest.mark.parametrize("pattern", TUNED)
def test_the_simulation_decides_as_the_whole_monitor_does(random, pattern):
    steps = stream(random, 5, [(3 * HOUR, 0.15), (2 * HOUR, 0.8), (3 * HOUR, 0.05)], pattern)
    assert np.ravel(found := breaches(steps)) == pytest.approx(np.ravel(breaches_in_the_engine(steps)), abs=1e-3)
    assert found


def test_twenty_healthy_hosts_do_not_page(random):
    assert len(breaches(stream(random, 5, [(60 * DAY, 0.15)], hosts, grid=MINUTE))) <= 1


def test_a_model_on_its_limit_pages_about_once_an_interval(random):
    assert 12 <= len(breaches(stream(random, 0.1, [(36 * 30 * DAY, 0.2)]))) <= 45


def test_segments_share_one_budget(random):
    own = [stream(random, 0.3, [(60 * DAY, 0.2)], grid=2 * HOUR) for _ in range(100)]
    steps = Steps.concatenate(structs.replace(each, segment=each.segment + code) for code, each in enumerate(own))
    assert len(breaches(steps, segments=100)) <= 4 and len(breaches(steps)) > 15


def test_a_dead_model_pages_within_days_at_twenty_positives_a_day(random):
    assert np.median(falls(random, 20 / 1440, 0.2, 0.15, 1, runs_of_ten, trials=15)[0]) < 2 * DAY


def test_a_slight_fall_pages_once_and_stays(random):
    page, share, pages, _ = falls(random, 0.3, 0.2, 0.15, 0.23, independent, grid=20 * MINUTE, trials=9)
    assert np.median(page) < 4 * DAY and share.mean() > 0.8 and np.median(pages) == 1


def test_one_long_run_of_rare_errors_does_not_page(random):
    assert len(breaches(stream(random, 60, [(180 * DAY, 0.0007)], runs_of_ten, grid=5 * MINUTE), allowed=0.001)) <= 1


def test_new_segments_wait_for_their_hosts_runs_to_show(random):
    assert not any(
        breaches(stream(random, 0.3, [(20 * DAY, 0.18)], hosts, 10 * MINUTE), segments=100) for _ in range(20)
    )
