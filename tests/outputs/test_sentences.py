import numpy as np
import pytest
from scipy.stats import binomtest

from monitor import evaluate
from monitor.outputs.names import figure, metric_name, window_name
from monitor.stats import bounds
from tests.driver import Driver


@pytest.mark.parametrize(
    ("window", "name"),
    [
        ("10000", "the last 10,000 labelled"),
        ("5m", "the last 5 minutes"),
        ("1h", "the last hour"),
        ("1h30m", "the last 1 hour 30 minutes"),
        ("all", "all events"),
    ],
)
def test_windows_have_plain_names(window, name):
    assert window_name(window) == name


def test_metrics_have_plain_names():
    names = map(metric_name, ["false_positive_rate", "macro_pr_auc", "precision", "incident_f1"])
    assert list(names) == ["false positive rate", "macro PR AUC", "precision", "incident F1"]


def test_a_near_miss_is_not_rounded_to_the_mark():
    assert [figure(each, 1, 0.8) for each in (0.99996, 0.79999, 1 - 0.2, 1 - 1e-15)] == [
        "0.99996",
        "0.79999",
        "0.8",
        "1",
    ]


def test_a_message_says_what_the_rate_is_a_share_of():
    driver = Driver(windows=["10000"], objectives=[{"metric": "false_positive_rate", "max": 0.05}])
    driver.send([{"actual": int(each % 10 == 9), "predicted": int(each % 100 == 0)} for each in range(2000)])
    assert driver.report()["objectives"][0]["message"].startswith(
        "False positive rate of class 1 (at most 0.05) is not breached: 0.01111 over 1,800 negatives in the last 10,000"
    )


def test_a_small_part_of_an_event_bounds_nothing_and_a_whole_one_is_exact():
    assert (bounds.upper(40, 0.2, 0.999), bounds.lower(0.2, 40, 0.999)) == (1, 0)
    exact = binomtest(1, 10**10, alternative="greater").proportion_ci(0.99999).low
    assert 0 < bounds.lower(1, 10**10, 0.99999) == pytest.approx(exact, abs=1e-12)
    assert bounds.lower(0.9, 0, 0.999) == pytest.approx(0.001 ** (1 / 0.9))


@pytest.mark.parametrize("seed", range(8))
def test_weights_leave_a_perfect_ranking_at_exactly_one_and_its_reverse_at_zero(seed):
    random = np.random.default_rng(seed)
    actual = random.random(5000) < 0.3
    score = (0.6 * actual + 0.39 * random.random(5000)).round(2 if seed % 2 else 9)

    def figures(score):
        frame = {"actual": actual, "score": score, "w": 0.1 + 10 * random.random(5000)}
        return evaluate(frame, weight="w", threshold=0.5).to_dict()["results"][-1]["classes"]["1"]

    perfect, reverse = figures(score), figures(1 - score)
    assert {perfect[name] for name in ("roc_auc", "roc_auc_upper", "pr_auc", "pr_auc_upper", "r_precision")} == {1}
    assert reverse["roc_auc"] == reverse["roc_auc_lower"] == 0
