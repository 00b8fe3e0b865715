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
