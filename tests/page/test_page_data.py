"""What the charts are drawn from, against counts on the raw rows."""

import json
import time
from urllib.parse import urlencode

import numpy as np
import pytest
from scipy.stats import binomtest

from tests.page import streams
from tests.services.monitor import Service, settings_file

RANDOM = np.random.default_rng(3)
ACTUAL = np.arange(2000) % 4 == 0
MARGINS = RANDOM.normal(2.0 * ACTUAL, 1)
SHAPES = {
    "margins": MARGINS,
    "saturated": 1 / (1 + np.exp(-20 - 3 * MARGINS)),
    "heavy_tailed": np.exp(8 * MARGINS),
    "enormous": np.tanh(MARGINS) * 1.7e308,
    "tiny": MARGINS * 1e-300,
    "constant": np.full(2000, 0.5),
    "two_values": (MARGINS > 1).astype(float),
}
EVENTS = streams.failing_in_one_region()
# All three of its positives are missed: the lowest recall of any region, on next to no evidence.
UNLUCKY = [{"actual": 1, "predicted": 0, "score": 0.1, "region": "islet"}] * 3
SPARSE = [{"model": "sparse", "actual": actual, "predicted": predicted} for actual, predicted in ["aa", "bb", "ac"]]


@pytest.fixture(scope="module")
def view(tmp_path_factory):
    """Gives the page's data for a URL query."""
    settings = settings_file(
        tmp_path_factory.mktemp("settings"), segments=["region"], fields={"timestamp": "time"}, windows=["1h"]
    )
    events = [*EVENTS, *UNLUCKY, *SPARSE]
    for name, scores in SHAPES.items():
        events += [{"model": name, "actual": int(a), "score": s} for a, s in zip(ACTUAL, scores.tolist(), strict=True)]
    start = time.time() - 3000
    with Service("run", "--input", "-", "--config", settings) as service:
        service.write(each | {"time": start + (index * 0.4) % 2500} for index, each in enumerate(events))
        service.report_at(len(events))

        def view(**query):
            status, text = service.get(f"/api/page?{urlencode({'model': 'default', 'window': 'all'} | query)}")
            assert status == 200
            data = json.loads(text)
            return data["peers"][0] | data["views"][0]

        yield view


@pytest.mark.parametrize("shape", SHAPES)
def test_histograms_count_the_raw_scores_and_show_their_shape(view, shape):
    scores, drawn = SHAPES[shape], view(model=shape)["distribution"]
    edges = drawn["edges"]
    for name, rows in [("positives", ACTUAL), ("negatives", ~ACTUAL)]:
        expected = np.histogram(scores[rows], edges)[0] / rows.sum()
        assert drawn["shares"][name] == pytest.approx(expected, abs=1e-6)
        assert expected.sum() == pytest.approx(1)
        assert expected.max() < 0.2 or len(set(scores)) <= 2


@pytest.mark.parametrize("shape", SHAPES)
def test_every_cut_is_exact_and_their_number_is_bounded(view, shape):
    scores, cuts = SHAPES[shape], view(model=shape)["cuts"]
    flagged = scores >= np.array(cuts["threshold"])[:, None]
    assert 0 < len(flagged) <= 510
    assert cuts["tp"] == (flagged & ACTUAL).sum(axis=1).tolist()
    assert cuts["fp"] == (flagged & ~ACTUAL).sum(axis=1).tolist()


def test_the_sliders_threshold_is_kept_among_the_cuts(view):
    usual = view(model="margins")["cuts"]

    def flagged(cuts):
        return [int((each <= MARGINS).sum()) for each in cuts["threshold"]]

    held = next(each for each in MARGINS.tolist() if (each <= MARGINS).sum() not in flagged(usual))
    assert (held <= MARGINS).sum() in flagged(view(model="margins", threshold=held)["cuts"])
    for nonsense in ["high", "nan", "inf"]:
        assert view(model="margins", threshold=nonsense)["cuts"] == usual


@pytest.mark.parametrize("window", ["1h", "all"])
def test_a_trend_is_pooled_adds_up_and_has_exact_bounds(view, window):
    trend = view(window=window)["trends"]["rates"]["recall"]
    positives = [each for each in EVENTS + UNLUCKY if each["actual"]]
    assert sum(trend["trials"]) == len(positives)
    assert sum(trend["hits"]) == sum(each["predicted"] for each in positives)
    assert len(trend["end"]) > 15
    assert min(trend["trials"]) >= 30
    edges = [each for span in zip(trend["start"], trend["end"], strict=True) for each in span]
    assert edges == sorted(edges) and len(set(trend["end"])) == len(trend["end"])
    bounds = binomtest(trend["hits"][-1], trend["trials"][-1]).proportion_ci(0.998)
    assert (trend["lower"][-1], trend["upper"][-1]) == pytest.approx(bounds, abs=1e-6)


def test_a_trend_where_a_class_is_only_ever_predicted(view):
    trend = view(model="sparse", window="1h", **{"class": "a"})["trends"]["rates"]["recall"]
    assert (trend["hits"], trend["trials"]) == ([1], [2])


def test_segments_are_ranked_by_evidence(view):
    rows = view()["segments"]["rows"]
    south = [each["predicted"] for each in EVENTS if each["actual"] and each["region"] == "south"]
    assert (rows[0]["segment"], rows[0]["rates"]["recall"]) == ("south", sum(south) / len(south))
    assert "recall" in rows[0]["stands_out"]
    assert (rows[1]["segment"], rows[1]["rates"]["recall"], rows[1]["stands_out"]) == ("islet", 0, [])
    assert rows[1]["rates"]["false_positive_rate"] is None
