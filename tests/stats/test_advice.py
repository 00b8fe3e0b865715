import numpy as np
import pytest

from tests.driver import Driver, scored
from tests.score_shapes import SHAPES, draw

OBJECTIVES = [{"metric": "recall", "min": 0.75}, {"metric": "false_positive_rate", "max": 0.25}]
POSITIVES, NEGATIVES = [9, 8, 6, 2], [7, 5, 4, 3, 1, 0.5, 0.2, 0.1]


@pytest.mark.parametrize(("direction", "sign"), [("higher", 1), ("lower", -1)])
def test_the_range_that_meets_every_objective(direction, sign):
    stream = scored([sign * each for each in POSITIVES], [sign * each for each in NEGATIVES])
    cut = (
        Driver(objectives=OBJECTIVES, score_direction=direction)
        .send(stream)
        .figures()["thresholds"]["meets_objectives"]
    )
    assert (cut["threshold"], {cut["lowest"], cut["highest"]}) == (sign * 6, {sign * 5, sign * 6})


def test_no_threshold_may_meet_them():
    advice = Driver(objectives=OBJECTIVES).send(scored(NEGATIVES, POSITIVES)).figures()["thresholds"]
    assert advice["meets_objectives"] is None


@pytest.mark.parametrize(
    ("costs", "threshold", "cost"), [({"false_negative_cost": 10}, 2, 4), ({"false_positive_cost": 10}, 8, 2)]
)
def test_costs_move_the_cheapest_threshold(costs, threshold, cost):
    cut = Driver(advice=costs).send(scored(POSITIVES, NEGATIVES)).figures()["thresholds"]["cheapest"]
    assert (cut["threshold"], cut["cost"]) == (threshold, cost)


@pytest.mark.parametrize("shape", SHAPES)
def test_advice_from_coarsened_bins_is_exact_and_near_the_best(shape):
    labels, scores = draw(shape, 30_000, 0.1, seed=5)
    advice = Driver(windows=["5m"]).send(scored(scores[labels], scores[~labels]), 4000).figures("5m")["thresholds"]
    for cut in filter(None, advice.values()):
        flagged = scores >= cut["threshold"]
        assert (cut["tp"], cut["fp"]) == ((flagged & labels).sum(), (flagged & ~labels).sum())
    tp, flagged = (len(each) - np.searchsorted(np.sort(each), scores) for each in (scores[labels], scores))
    assert (2 * tp / (flagged + labels.sum())).max() - advice["best_f1"]["f1"] < 0.002


def advice_for(positives, negatives, objectives=OBJECTIVES):
    return Driver(objectives=objectives).send(scored(positives, negatives)).figures()["thresholds"]["meets_objectives"]


def test_the_advised_cut_leaves_room_on_both_sides_and_is_sure_only_on_enough_events():
    random = np.random.default_rng(0)
    positives, negatives = random.normal(1.7, size=2000).tolist(), random.normal(size=2000).tolist()
    cut = advice_for(positives, negatives)
    assert cut["sure"] and cut["recall"] > 0.78 and cut["false_positive_rate"] < 0.22
    assert advice_for(positives[:40], negatives[:40])["sure"] is False


@pytest.mark.parametrize("objective", [{"metric": "recall", "min": 0.8}, {"metric": "false_positive_rate", "max": 0.2}])
def test_a_lone_limit_is_not_met_by_flagging_nearly_all_or_nothing(objective):
    random = np.random.default_rng(0)
    cut = advice_for(random.normal(1.5, size=160).tolist(), random.normal(size=160).tolist(), [objective])
    assert cut["sure"] and 0.4 < cut["recall"] < 0.95 and 0.05 < cut["false_positive_rate"] < 0.6


@pytest.mark.parametrize(("positives", "negatives"), [([0.3] * 50, [0.3] * 50), ([0.1, 0.9] * 25, [0.5] * 50)])
def test_flagging_everything_mends_nothing(positives, negatives):
    assert advice_for(positives, negatives, OBJECTIVES[:1]) is None


def test_scores_that_say_nothing_give_no_cut():
    random = np.random.default_rng(0)
    cuts = [advice_for(*random.random((2, 1000)).tolist(), OBJECTIVES[:1]) for _ in range(10)]
    assert cuts == [None] * 10


@pytest.mark.parametrize(
    ("last", "beyond", "shortest"),
    [(0.45218, 0.41, 0.45), (0.45218, 0.39, 0.4), (0.45218, 0.452, 0.4521), (0.3, 0.29999, 0.3), (-12.34, -20, -13)],
)
@pytest.mark.parametrize(("direction", "sign"), [("higher", 1), ("lower", -1)])
def test_an_advised_threshold_is_the_shortest_number_with_its_counts(last, beyond, shortest, direction, sign):
    driver = Driver(score_direction=direction).send(scored([sign * last], [sign * beyond]))
    assert driver.figures()["thresholds"]["best_f1"]["threshold"] == sign * shortest
