import numpy as np
import pytest
from sklearn.metrics import average_precision_score, roc_auc_score

from monitor.stats.events import SCORE
from monitor.stats.ranking import Ranking
from monitor.stats.sketch import Sketches
from monitor.stats.tally import EXACT, Resolution, Tally
from tests.driver import Driver
from tests.score_shapes import SHAPES, as_events, draw, figures_by_window


def sketch_of(labels, scores, limit):
    return Sketches.of(np.array([0]), None, scores, (np.ones(len(labels), bool), labels, ~labels), limit)


def assert_within_stated_error(ranking, labels, scores):
    assert abs(ranking.roc_auc.value - roc_auc_score(labels, scores)) <= ranking.roc_auc.max_error + 1e-13
    assert abs(ranking.pr_auc.value - average_precision_score(labels, scores)) <= ranking.pr_auc.max_error + 1e-13


@pytest.mark.parametrize("prevalence", [0.05, 0.001])
@pytest.mark.parametrize("shape", SHAPES)
def test_half_a_million_events_on_any_scale(shape, prevalence):
    labels, scores = draw(shape, 500_000, prevalence, seed=1)
    roc, pr = roc_auc_score(labels, scores), average_precision_score(labels, scores)
    for figures in figures_by_window(labels, scores):
        assert abs(figures["roc_auc"] - roc) <= min(0.0001, figures["roc_auc_max_error"] + 1e-13)
        assert abs(figures["pr_auc"] - pr) <= min(0.002, figures["pr_auc_max_error"] + 1e-13)
        assert figures["roc_auc_max_error"] < 0.002


def test_exact_up_to_two_thousand_distinct_scores():
    random = np.random.default_rng(2)
    values = np.concatenate((random.normal(size=1000), 1 - random.random(500) * 1e-12, random.random(500) * 1e-300))
    scores = random.choice(values, 30_000)
    labels = random.random(len(scores)) < 0.1 + 0.2 * (scores > 0.5)
    driver = Driver().send([{"actual": int(a), "score": s} for a, s in zip(labels, scores, strict=True)], batch=900)
    for window in ("5m", "all"):
        figures = driver.figures(window)
        assert figures["roc_auc"] == pytest.approx(roc_auc_score(labels, scores), abs=1e-13)
        assert figures["pr_auc"] == pytest.approx(average_precision_score(labels, scores), abs=1e-13)
        assert figures["roc_auc_max_error"] == figures["pr_auc_max_error"] == 0


def awkward_stream(random):
    """Ties, heavy values that come and go, and the extremes of float64."""
    size = int(random.integers(50, 1500))
    labels, scores = draw(random.choice(list(SHAPES)), size, random.uniform(0.05, 0.9), random.integers(2**32))
    labels[:2] = True, False
    for value in [*random.choice(scores, 3), *random.choice([0.0, -0.0, 1.0, 0.5, 1e300, -1e300, 5e-324], 2)]:
        start = random.integers(size)
        scores[start:][random.random(size - start) < random.uniform(0, 0.4)] = value
    return labels, scores


@pytest.mark.parametrize("seed", range(150))
def test_bounds_hold_however_coarse_the_bins_and_whatever_the_order_of_merging(seed):
    random = np.random.default_rng(seed)
    labels, scores = awkward_stream(random)
    limit, higher = int(random.choice([32, 64, 256])), bool(random.integers(2))
    cuts = np.unique(random.integers(1, len(labels), random.integers(1, 40)))
    parts = [sketch_of(*part, limit) for part in zip(np.split(labels, cuts), np.split(scores, cuts), strict=True)]
    while len(parts) > 1:
        parts.append(Sketches.merge([parts.pop(random.integers(len(parts))) for _ in range(2)], limit))

    assert len(parts[0].low) <= 1.5 * limit
    ranking = Ranking(parts[0].settled(limit)[0], higher)
    assert_within_stated_error(ranking, labels, scores if higher else -scores)
    for threshold, tp, fp in zip(ranking.cuts.threshold, ranking.cuts.tp, ranking.cuts.fp, strict=True):
        flagged = scores >= threshold if higher else scores <= threshold
        assert (tp, fp) == ((flagged & labels).sum(), (flagged & ~labels).sum())


@pytest.mark.parametrize("seed", range(60))
def test_bounds_hold_after_labels_are_corrected(seed):
    random = np.random.default_rng(seed)
    labels, scores = awkward_stream(random)
    coarse, tally = Resolution(32, 32, 32), Tally()
    for end in [*range(40, len(labels), 40), len(labels)]:
        start = (end - 1) // 40 * 40
        tally = Tally.merge([tally, Tally.of(as_events(labels[start:end], scores[start:end]), 1, coarse)], coarse)
        rows = random.choice(np.arange(2, end), 3, replace=False)
        was, now = (Tally.of(as_events(each, scores[rows]), 1, EXACT) for each in (labels[rows], ~labels[rows]))
        tally, labels[rows] = tally.amended(was, now), ~labels[rows]

    assert tally.sketches.counts.min() >= 0
    assert_within_stated_error(Ranking(tally.sketches.settled(32)[0], True), labels, scores)


@pytest.mark.parametrize("shape", [name for name in SHAPES if "midway" not in name])
def test_batching_and_order_do_not_change_the_areas(shape):
    labels, scores = draw(shape, 40_000, 0.1, seed=3)
    whole = Ranking(sketch_of(labels, scores, 1024).settled(1024)[0], True)
    merged = Sketches()
    for rows in np.array_split(np.random.default_rng(4).permutation(len(labels)), 130):
        merged = Sketches.merge([merged, sketch_of(labels[rows], scores[rows], 1024)], 1024)
    parts = Ranking(merged.settled(1024)[0], True)
    assert (parts.roc_auc, parts.pr_auc) == (whole.roc_auc, whole.pr_auc)


@pytest.mark.parametrize("seed", range(40))
def test_sketches_that_share_their_arrays_are_as_if_each_were_alone(seed):
    random = np.random.default_rng(seed)
    streams, coarse = [awkward_stream(random) for _ in range(5)], Resolution(64, 64, 64)
    labels, scores = (np.concatenate(each) for each in zip(*streams, strict=True))
    segments = np.repeat(np.arange(5, dtype=np.int32), [len(each) for each, _ in streams])
    batches = np.array_split(random.permutation(len(labels)), random.integers(1, 30))
    wrong = random.choice(len(labels), 20, replace=False)

    def tally(chosen, codes):
        def of(rows, labels):
            rows = rows[chosen[rows]]
            return Tally.of(as_events(labels[rows], scores[rows]), 1, EXACT, None if codes is None else codes[rows])

        merged = Tally()
        for rows in batches:
            merged = Tally.merge([merged, of(rows, labels)], coarse)
        return merged.amended(of(wrong, labels), of(wrong, ~labels))

    together = tally(segments >= 0, segments)
    for segment in range(5):
        own, alone = together.of_segment(segment), tally(segments == segment, None)
        assert own.calibrations.sums == pytest.approx(alone.calibrations.sums)
        own, alone = (Ranking(each.settled(coarse)[SCORE], True) for each in (own, alone))
        assert [*own.roc_auc, *own.pr_auc] == pytest.approx([*alone.roc_auc, *alone.pr_auc], abs=1e-12)
        corrected = labels ^ np.isin(np.arange(len(labels)), wrong)
        assert_within_stated_error(own, corrected[segments == segment], scores[segments == segment])


def test_counts_past_32_bits_stay_exact():
    sketch = sketch_of(np.array([True, False, False]), np.array([0.6, 0.2, 0.7]), 32)
    for _ in range(40):
        sketch = Sketches.merge([sketch, sketch], 32)
    ranking = Ranking(sketch.settled(32)[0], True)
    assert (ranking.positives, ranking.negatives, ranking.roc_auc.value) == (2**40, 2**41, 0.5)


def test_r_precision_shares_a_tie_at_the_cut():
    labels, scores = np.array([1, 0, 1, 0, 0, 1], bool), np.array([0.9, 0.8, 0.5, 0.5, 0.2, 0.1])
    assert Ranking(sketch_of(labels, scores, 32).settled(32)[0], True).r_precision == pytest.approx(1.5 / 3)
