"""What the page answers during a breach, and how it shows the other states."""

from contextlib import closing, contextmanager

import numpy as np
import pytest

from tests.page.streams import counted
from tests.page.test_saved_report import save
from tests.services.browser import Tab

BEGIN = 1_700_000_000
OBJECTIVES = [{"metric": "recall", "min": 0.8}, {"metric": "false_positive_rate", "max": 0.05}]


def events(start, seconds, shift, per_second=40, regions=("north", "south")):
    """Negatives score around 0, and positives around `shift`. Those over 2 are flagged."""
    random, count = np.random.default_rng(start), seconds * per_second
    actual = random.random(count) < 0.3
    scores, places = random.normal(size=count) + shift * actual, random.choice(regions, count)
    return [
        {
            "timestamp": BEGIN + start + row / per_second,
            "actual": int(label),
            "predicted": int(score >= 2),
            "score": score,
            "region": place,
        }
        for row, (label, score, place) in enumerate(zip(actual.tolist(), scores.tolist(), places.tolist(), strict=True))
    ]


@pytest.fixture
def opened(browser, tmp_path):
    @contextmanager
    def page_of(rows, objectives=OBJECTIVES):
        path, _ = save(tmp_path, rows, objectives=objectives, segments=["region"])
        with closing(Tab(browser, path.as_uri())) as tab:
            yield tab
            assert tab.problems == []

    return page_of


def test_no_threshold_mends_positives_that_have_come_to_score_like_negatives(opened):
    with opened(events(0, 90, 4.5) + events(90, 40, 0)) as tab:
        assert tab.text("#mend .value") == "No" and "since the change began" in tab.text("#mend")
        assert "22:14:5" in tab.text("#since-when") and "not ended" in tab.text("#breaches")


def test_a_threshold_that_mends_a_shift_holds_on_the_events_since(opened):
    shifted = [
        each | {"score": each["score"] - 3, "predicted": int(each["score"] >= 5)} for each in events(90, 90, 4.5)
    ]
    with opened(events(0, 90, 4.5) + shifted) as tab:
        assert tab.text("#mend .value").startswith("Yes, at")
        tp, fn, fp, tn = counted(shifted, float(tab.text("#mend [data-sets]")))
        assert tp / (tp + fn) > 0.9 and fp / (fp + tn) < 0.03


def test_a_second_change_within_a_breach_takes_the_yes_back(opened):
    def lower(rows):
        return [each | {"score": each["score"] - 3, "predicted": 0} for each in rows]

    with opened(events(0, 600, 4.5, 4) + lower(events(600, 3000, 4.5, 4) + events(3600, 300, 0, 4))) as tab:
        assert tab.text("#mend .value") == "No" and "last 5 minutes" in tab.text("#mend")


def test_where_forgets_a_segment_whose_fault_is_over(opened):
    def in_both(start, seconds, north, south):
        return events(start, seconds, north, regions=["north"]) + events(start, seconds, south, regions=["south"])

    with opened(in_both(0, 100, 0, 4.5) + in_both(100, 60, 4.5, 4.5) + in_both(160, 40, 4.5, 0)) as tab:
        assert tab.text("#where .value") == "region = south"


def test_a_segments_threshold_is_said_to_be_for_it_alone(opened):
    low = [each | {"score": each["score"] - 3, "predicted": 0} for each in events(0, 60, 4.5, regions=["south"])]
    with opened(
        events(0, 60, 4.5, regions=["north"]) + low, [each | {"per_segment": True} for each in OBJECTIVES]
    ) as tab:
        assert tab.text("#mend .value").startswith("Yes, at")
        assert "for this segment alone" in tab.text("#mend") and "for this segment alone" in tab.text("#advice")


def test_a_doubtful_model_is_not_green_and_a_recovered_one_says_when(opened):
    with opened(events(0, 2, 2.5)) as tab:
        assert "doubtful" in tab.page.get_attribute("#status", "class") and "may be missing" in tab.text("#headline")
    with opened(events(0, 300, 4.5) + events(300, 20, 0) + events(320, 60, 4.5), OBJECTIVES[:1]) as tab:
        assert "Recovered at 2023-11-14 22:18:4" in tab.text("#headline")
        assert "Lowest" in tab.text("#flag-rates")
