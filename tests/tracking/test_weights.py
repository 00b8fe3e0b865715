"""Sampled logs, against scikit-learn's `sample_weight` and against the streams that they were drawn from."""

from collections import defaultdict
from itertools import count

import numpy as np
import pytest
from sklearn import metrics

from monitor import Monitor, evaluate
from monitor.errors import MonitorError
from tests.driver import Driver
from tests.rig import DAY, HOUR, JOINED, START
from tests.services.monitor import result_in

WEIGHED = {"fields": {"weight": "w"}}
WEIGHTS = {
    "by prediction": lambda random, actual, predicted: np.where(predicted, 1.0, 20.0),
    "by label": lambda random, actual, predicted: np.where(actual, 1.0, 20.0),
    "fractions": lambda random, actual, predicted: random.lognormal(-7, 1.5, len(actual)),
}


def log(seed, size, weigh, decimals=12):
    random = np.random.default_rng(seed)
    actual = (random.random(size) < 0.3).astype(int)
    score = (1 / (1 + np.exp(1 - 2 * actual - random.normal(size=size)))).round(decimals)
    predicted = (score >= 0.5).astype(int)
    columns = {"actual": actual, "predicted": predicted, "score": score, "w": weigh(random, actual, predicted)}
    return columns | {"region": random.choice(["north", "south"], size), "id": np.arange(size)}


def rows(columns, *without):
    names = [name for name in columns if name not in without]
    return [dict(zip(names, row, strict=True)) for row in zip(*(columns[name].tolist() for name in names), strict=True)]


def check(result, columns, chosen=slice(None)):
    actual, predicted, score, weight = (columns[name][chosen] for name in ("actual", "predicted", "score", "w"))
    own, given = result["classes"]["1"], {"sample_weight": weight}
    tn, fp, fn, tp = metrics.confusion_matrix(actual, predicted, **given).ravel()
    expected = {"tp": tp, "fp": fp, "fn": fn, "tn": tn, "false_positive_rate": fp / (fp + tn)} | {
        "recall": metrics.recall_score(actual, predicted, **given),
        "precision": metrics.precision_score(actual, predicted, **given),
        "f1": metrics.f1_score(actual, predicted, **given),
        "prevalence": np.average(actual, weights=weight),
        "brier": metrics.brier_score_loss(actual, score, **given),
        "log_loss": metrics.log_loss(actual, score, **given),
    }
    assert {name: own[name] for name in expected} == pytest.approx(expected, rel=1e-9)
    assert result["labelled"] == pytest.approx(weight.sum())
    assert result["confusion"]["1"]["0"] == pytest.approx(fn)
    overall = {
        "accuracy": metrics.accuracy_score,
        "mcc": metrics.matthews_corrcoef,
        "kappa": metrics.cohen_kappa_score,
        "balanced_accuracy": metrics.balanced_accuracy_score,
    }
    for name, oracle in overall.items():
        assert result["metrics"][name] == pytest.approx(oracle(actual, predicted, **given))
    for name, oracle in {"roc_auc": metrics.roc_auc_score, "pr_auc": metrics.average_precision_score}.items():
        assert abs(own[name] - oracle(actual, score, **given)) <= own[f"{name}_max_error"] + 1e-9
        assert own[f"{name}_max_error"] < (0.1 if result["segment"] else 0.005)
    assert sum(each["events"] for each in own["reliability"]) == pytest.approx(weight.sum())
    for cut in filter(None, own["thresholds"].values()):
        flagged = score >= cut["threshold"]
        assert (cut["tp"], cut["fp"]) == pytest.approx([weight[flagged & (actual == each)].sum() for each in (1, 0)])


@pytest.mark.parametrize(("size", "decimals"), [(600, 2), (30_000, 12)])
@pytest.mark.parametrize("kind", WEIGHTS)
def test_figures_are_scikit_learns_in_every_window_and_segment(kind, size, decimals):
    columns = log(1, size, WEIGHTS[kind], decimals)
    report = Driver(**WEIGHED, segments=["region"], windows=["1h", "400"]).send(rows(columns), size // 3).report()
    assert report["events"] == size
    for window in ("all", "1h"):
        check(result_in(report, window), columns)
        check(result_in(report, window, segment={"region": "north"}), columns, columns["region"] == "north")
    check(result_in(report, "400"), columns, slice(-400, None))
    flag_rate = np.average(columns["predicted"], weights=columns["w"])
    assert result_in(report, "all")["classes"]["1"]["flag_rate"] == pytest.approx(flag_rate)
    assert report["models"][0]["hourly_flag_rates"]["1"]["lowest"] == pytest.approx(flag_rate)


def test_scores_of_many_classes_are_weighted():
    random = np.random.default_rng(2)
    actual, weight = random.integers(3, size=900), random.choice([1, 7.5], 900)
    scores = random.dirichlet([1, 1, 1], 900) + 0.3 * np.eye(3)[actual]
    scores /= scores.sum(axis=1, keepdims=True)
    events = [
        {"actual": "abc"[a], "scores": s, "w": w} for a, s, w in zip(actual, scores.tolist(), weight, strict=True)
    ]
    figures = Driver(**WEIGHED, classes=["a", "b", "c"]).send(events).result()["metrics"]
    given = {"sample_weight": weight}
    assert figures["macro_roc_auc"] == pytest.approx(metrics.roc_auc_score(actual, scores, multi_class="ovr", **given))
    assert figures["weighted_f1"] == pytest.approx(
        metrics.f1_score(actual, scores.argmax(1), average="weighted", **given)
    )


def test_weights_wait_in_the_join_across_restarts_and_follow_corrections(rig):
    columns = log(3, 900, WEIGHTS["fractions"])
    labels = {"default_label": "0", "default_after": "1h"}
    monitor = rig(**JOINED, **WEIGHED, labels=labels, segments=["region"], windows=["24h", "2000"])
    monitor.send(rows(columns, "actual")).label((each, 1) for each in range(300)).save().restart()
    monitor.wait(HOUR + 1).age().restart().label(enumerate(columns["actual"].tolist())).save().restart()
    for window in ("all", "24h", "2000"):
        check(monitor.result(window), columns)
        check(monitor.result(window, segment={"region": "south"}), columns, columns["region"] == "south")


def test_weighted_counts_are_never_added_to_unweighted_ones(rig):
    monitor = rig().send(rows(log(3, 10, WEIGHTS["by label"]))).wait(DAY).save()
    with pytest.raises(MonitorError, match=r"`fields\.weight` was None"):
        monitor.restart(**WEIGHED)


def test_the_python_library_takes_weights():
    columns = log(4, 500, WEIGHTS["by label"])
    report, live = evaluate(columns, weight="w"), Monitor(weight="w")
    for row in rows(columns, "region", "id"):
        live.update(row)
    for each in (report, live.report()):
        check(result_in(each.to_dict(), "all"), columns)
    assert f"{columns['w'].sum():,.0f} labelled" in report.to_text(verbose=True) and report.to_html()


def test_scaling_every_weight_changes_no_bound_or_advice():
    columns = log(5, 2000, lambda random, actual, predicted: np.ones(len(actual)))
    plain = result_in(evaluate(columns, min_recall=0.7, max_fpr=0.3).to_dict(), "all")["classes"]["1"]
    for factor in (0.001, 1, 5000):
        report = evaluate(columns | {"w": columns["w"] * factor}, weight="w", min_recall=0.7, max_fpr=0.3).to_dict()
        own = result_in(report, "all")["classes"]["1"]
        bounds = [name for name in own if name.endswith(("_lower", "_upper"))]
        assert [own[name] for name in bounds] == pytest.approx([plain[name] for name in bounds])
        cuts = [each["thresholds"]["meets_objectives"] for each in (own, plain)]
        assert len({(cut["threshold"], cut["sure"]) for cut in cuts}) == 1


@pytest.mark.parametrize("by", ["predicted", "actual"])
def test_bounds_hold_the_figures_of_the_stream_that_was_sampled(by):
    """Kish's effective size would cover recall about three times in four."""
    whole = log(6, 400_000, lambda random, actual, predicted: np.ones(len(actual)))
    whole["predicted"] = (whole["score"] >= 0.35).astype(int)
    whole["w"] = np.where(whole[by], 1.0, 20.0)
    truth = result_in(evaluate(whole).to_dict(), "all")["classes"]["1"]
    kept = np.flatnonzero(np.random.default_rng(7).random(400_000) * whole["w"] < 1)
    logs = {name: each[kept] for name, each in whole.items()} | {"day": kept % 150}
    report = evaluate(logs, weight="w", segment="day", config={"confidence": 0.95}).to_dict()
    days = [each["classes"]["1"] for each in report["results"] if each["segment"] and each["window"] == "all"]
    for name in ("recall", "false_positive_rate", "precision", "roc_auc", "pr_auc"):
        lower, upper = (np.array([each[f"{name}_{side}"] for each in days]) for side in ("lower", "upper"))
        assert min(np.mean(lower <= truth[name]), np.mean(truth[name] <= upper)) >= 0.92, name
        width = np.median(upper - lower)
        if name.endswith("auc"):  # Its bounds are those of a rate, whatever its own spread.
            rates = [
                [each[f"{rate}_upper"] - each[f"{rate}_lower"] for each in days] for rate in ("recall", "precision")
            ]
            assert width < 1.5 * np.median(rates, axis=1).max()
        else:
            assert width < 6 * np.std([each[name] for each in days]), name


@pytest.mark.parametrize("weight", [0, -1, "many", True, None, [1], "inf", "nan", 1e300])
def test_weight_that_is_no_positive_number_is_rejected_by_name(weight):
    events = [{"actual": 1, "predicted": 1, "w": each} for each in (2, weight, "0.5")]
    report = Driver(**WEIGHED).send(events).report()
    assert (report["rejected"], result_in(report, "all")["labelled"]) == ({"invalid_weight": 1}, 2.5)
    assert "record 1" in report["rejection_examples"]["invalid_weight"]
    assert "`w`" in report["rejection_examples"]["invalid_weight"]


@pytest.mark.parametrize("asked", [{"by_incident": True}, {"incidents": {"start": [1], "end": [2]}}])
def test_incidents_are_refused_for_a_sampled_log(asked):
    with pytest.raises(MonitorError, match=r"sampled log.*fields\.weight"):
        evaluate(log(1, 10, WEIGHTS["by label"]), weight="w", **asked)


def replayed(objective, flagged, actual, weight=None):
    """A log with an event every ten seconds. By default it keeps one unflagged event in 20."""
    columns = {"predicted": flagged.astype(int), "actual": actual.astype(int)}
    columns["w"] = np.where(flagged, 1, 20) if weight is None else weight
    columns["timestamp"] = 1.7e9 + 10 * np.arange(len(flagged))
    breaches = evaluate(columns, weight="w", config={"objectives": [objective]}).to_dict()["breaches"]
    return [(each["started"] - 1.7e9) / 10 for each in breaches]


def test_flags_in_a_row_are_no_news_where_the_rest_is_sampled():
    """At the limit, one logged event in six is a flag. Five days hold many runs of four."""
    flagged = np.random.default_rng(8).random(45_000) < 0.95 * 0.01 / (0.01 + 0.99 / 20)
    assert replayed({"metric": "flag_rate", "max": 0.01}, flagged, flagged) == []


def test_heavy_misses_page_neither_by_chance_nor_late():
    """Recall 0.82, and then 0.5."""
    random = np.random.default_rng(9)
    flagged = np.concatenate([random.random(20_000) < r / (r + (1 - r) / 20) for r in (0.82, 0.5)])
    [started] = replayed({"metric": "recall", "min": 0.8}, flagged, np.ones(len(flagged)))
    assert 20_000 < started < 20_800


@pytest.mark.parametrize("limit", [0.002, 0.01])
def test_a_heavy_flag_among_light_ones_is_no_news(limit):
    """A shadow that flags 0.18%, in another model's log, which keeps one in 20 of the flags that are its alone."""
    kind = np.random.default_rng(11).choice(3, 200_000, p=[0.03, 0.0003, 0.9697])
    assert replayed({"metric": "flag_rate", "max": limit}, kind < 2, kind < 2, np.where(kind, 20, 1)) == []


@pytest.mark.parametrize(("late_misses", "breaches"), [(0.12, 0), (1, 1)])
def test_heavy_misses_that_come_only_as_corrections_page_for_what_they_tell(rig, late_misses, breaches):
    """Each hour has 20 catches, 2 misses that are reviewed at once, and some of weight 20. Recall is 0.82, or 0.48."""
    labels, objectives = {"default_label": "0", "default_after": "2h"}, [{"metric": "recall", "min": 0.7}]
    monitor = rig(**JOINED, **WEIGHED, labels=labels, objectives=objectives, classes=["0", "1"], windows=["24h"])
    random, ids, due = np.random.default_rng(4), count(), defaultdict(list)
    for hour in range(6 * 24):
        kinds = random.permutation(np.repeat(range(4), random.poisson([20, 2, late_misses, 20]))).tolist()
        events = [{"id": next(ids), "predicted": int(kind == 0), "w": 1 if kind < 2 else 20} for kind in kinds]
        for kind, event in zip(kinds, events, strict=True):
            if kind < 3:
                due[hour + (random.integers(3, 12) if kind == 2 else 0)].append((event["id"], 1))
        monitor.send(events).wait(60).label(due[hour]).wait(HOUR - 60).age().snapshot()
    assert len(monitor.wait(10).report()["breaches"]) == breaches


@pytest.mark.parametrize("spread", [0.5, 1, 2])
def test_weights_with_a_long_tail_page_neither_by_chance_nor_never(spread):
    """Recall 0.82, and then 0.5."""
    random = np.random.default_rng(12)
    flagged = random.random(60_000) < np.repeat([0.82, 0.82, 0.5], 20_000)
    weight = random.lognormal(0, spread, len(flagged))
    [started] = replayed({"metric": "recall", "min": 0.8}, flagged, np.ones(len(flagged)), weight)
    assert 40_000 < started < 40_000 + 200 * np.exp(spread**2)


@pytest.mark.parametrize("live", [False, True])
@pytest.mark.parametrize("earlier", ["sampled", "one outlier"])
def test_heavy_weights_of_the_past_do_not_blind_an_objective(live, earlier):
    """An event a minute. From the fourth day each stands for itself, and on the sixth recall falls to 0.5."""
    minute = np.arange(6 * 1440)
    caught = np.random.default_rng(10).random(len(minute)) < np.where(minute < 5 * 1440, 0.88, 0.5)
    weight = np.where(minute < 3 * 1440 if earlier == "sampled" else minute == caught.argmax(), 10_000, 1)
    events = rows({"actual": minute * 0 + 1, "predicted": caught.astype(int), "w": weight, "at": START + 60.0 * minute})
    fields, objectives = {"weight": "w", "timestamp": "at"}, [{"metric": "recall", "min": 0.8}]
    monitor = Driver(live, fields=fields, objectives=objectives).wait(0 if live else 7 * DAY)
    for start in range(0, len(events), 360):
        monitor.wait(6 * HOUR).send(events[start : start + 360])
        if live:
            monitor.snapshot()
    report = monitor.wait(10).report()
    [breach] = report["breaches"]
    assert (
        0 < breach["started"] - START - 5 * DAY < 3 * HOUR
        and "positives by weight" in report["objectives"][0]["message"]
    )
    assert not live or report["objectives"][0]["bound"] < 0.8
