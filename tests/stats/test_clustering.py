import numpy as np
import pytest
from scipy.stats import beta

from benchmarks.alerts import figures_of
from monitor.stats.clustering import Clustering
from tests.error_patterns import errors_in, hosts, independent, runs_of_ten


def recall_bounds(missed):
    [result], code = figures_of(np.ones(len(missed), bool), 1.0 * ~missed, ~missed, windows=[])
    return list(result.figures([code], ["recall_lower", "recall_upper"])[code].values())


@pytest.mark.parametrize("rates", [[0.15], [0.01], [0.15, 0.6], [0.1, 1, 0.1]], ids=str)
def test_bounds_stay_exact_for_independent_errors_even_across_an_outage(rates):
    random = np.random.default_rng(1)
    missed = np.concatenate([errors_in(random, 10_000, rate, independent) for rate in rates])
    hits, misses = (~missed).sum(), missed.sum()
    assert recall_bounds(missed) == pytest.approx(
        [beta.ppf(0.001, hits, misses + 1), beta.ppf(0.999, hits + 1, misses)]
    )


@pytest.mark.parametrize(("pattern", "count"), [(runs_of_ten, 1000), (hosts, 15_000)])
def test_bounds_hold_the_true_rate_when_errors_come_in_runs(pattern, count):
    random = np.random.default_rng(2)
    lower, upper = np.array([recall_bounds(errors_in(random, count, 0.15, pattern)) for _ in range(150)]).T
    assert np.sum(lower > 0.85) + np.sum(upper < 0.85) <= 2


def test_the_effect_of_runs_is_that_of_a_two_state_chain():
    random, measured = np.random.default_rng(3), [Clustering() for _ in range(15)]
    for each in measured:
        each.add_in_order(errors_in(random, 50_000, 0.15, runs_of_ten))
    assert np.median([each.effect for each in measured]) == pytest.approx(2 / (1 / 10 + 0.15 / 8.5) - 1, rel=0.25)


def test_batching_changes_nothing():
    random, whole, pieces = np.random.default_rng(4), Clustering(), Clustering()
    whole.add_in_order(missed := errors_in(random, 90_000, 0.15, hosts))
    for piece in np.split(missed, np.sort(random.integers(len(missed), size=500))):
        pieces.add_in_order(piece)
    assert pieces == whole
