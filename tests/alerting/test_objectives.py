"""The states of an objective, and what it says in each."""

import numpy as np
import pytest
from scipy.stats import beta

from monitor.alerting.assessment import Assessment
from tests.alerting.streams import RECALL, at_recall, objective_of, overview_of, paced, positives
from tests.driver import START, Driver, events
from tests.end_to_end import streams
from tests.error_patterns import DAY, HOUR, runs_of_ten
from tests.rig import CATCHING_UP
from tests.services.monitor import value_in

EVERY_METRIC = [
    RECALL,
    {"metric": "false_positive_rate", "max": 0.05},
    *({"metric": name, "min": 0.7} for name in ("precision", "roc_auc", "pr_auc")),
]


def all_right(count):
    return events(*[(1, 1, 0.9), (0, 0, 0.1)] * count)


def all_wrong(count):
    return events(*[(1, 0, 0.1), (0, 1, 0.9)] * count)


def test_every_kind_of_objective_waits_doubts_breaches_and_clears():
    driver = Driver(objectives=EVERY_METRIC, models={"default": None})
    assert driver.states() == ["waiting"] * 5
    assert driver.send(all_wrong(1)).states() == ["doubtful"] * 5
    assert driver.send(all_wrong(100)).states() == ["breached"] * 5
    assert driver.wait(10).send(all_right(3)).wait(2).states() == ["breached"] * 5
    assert driver.wait(10).send(all_right(200)).wait(2).states() == ["holds"] * 5
    assert driver.figures("24h")["recall_upper"] < 0.8
    assert all("Recovered at 2027-01-15 08:00:2" in each["message"] for each in driver.report()["objectives"])
    assert driver.wait(10).send(all_right(20) + all_wrong(1)).wait(2).states() == ["holds"] * 5
    assert driver.wait(10).send(all_wrong(300)).wait(60).states() == ["breached"] * 5


def test_a_breach_gives_its_figures():
    verdict = objective_of(Driver(objectives=[RECALL], windows=["5m"]).send(events(*[(1, 1), (1, 0)] * 200, (0, 0))))
    assert (verdict["window"], verdict["value"], verdict["since"], verdict["min"]) == ("5m", 0.5, START, 0.8)
    assert verdict["bound"] == pytest.approx(beta.ppf(0.999, 201, 200))


def test_a_doubtful_objective_is_exported_but_does_not_page():
    driver = Driver(objectives=[RECALL]).send(events((1, 1), (1, 0), (0, 0)))
    assert "is doubtful: 0.5 over 2 positives" in objective_of(driver)["message"]
    series = driver.series()
    assert [value_in(series, f"classifier_objective_{name}") for name in ("doubtful", "breached")] == [1, 0]


@pytest.mark.parametrize("seed", range(3))
def test_it_never_plainly_holds_beside_a_bound_that_excludes_its_limit(seed):
    driver, random, excused = Driver(objectives=[RECALL], windows=["5m", "1h", "200"]), np.random.default_rng(seed), 0
    for step in range(150):
        recall = 0.2 if step in (3, *range(80, 90)) else 0.95
        report = (
            driver.wait(60).send(at_recall(recall, int(random.integers(5, 30)), 1000 * seed + step)).wait(5).report()
        )
        [verdict] = report["objectives"]
        if (
            verdict["state"] == "holds"
            and min(each["classes"]["1"]["recall_upper"] for each in report["results"]) < 0.8
        ):
            assert "Recovered at" in verdict["message"] or "but is missed in" in verdict["message"]
            excused += 1
    assert excused


def test_nothing_holds_while_the_monitor_catches_up(rig):
    monitor = rig(objectives=[RECALL, {"metric": "roc_auc", "min": 0.6}]).send(streams.stream(3000))
    assert streams.states_in(monitor.report()) == ["holds", "holds"]
    for each in monitor.report(CATCHING_UP)["objectives"]:
        assert each["state"] == "waiting" and "not judged yet" in each["message"]


@pytest.mark.parametrize(("per_minute", "pattern"), [(0.3, {}), (5, {}), (5, {"pattern": runs_of_ten})])
def test_it_says_how_soon_it_would_see_a_fall(per_minute, pattern):
    said, taken = [], []
    for seed in range(9):
        driver, fall = Driver(objectives=[RECALL], fields={"timestamp": "at"}), START + 3000 * 60 / per_minute
        driver.now = fall
        verdict = objective_of(driver.send(paced(at_recall(0.85, 3000, seed, **pattern), START, fall)).wait(60))
        driver.now = 2 * fall - START
        driver.send(paced(at_recall(0.5, 3000, seed, **pattern), fall, driver.now)).wait(DAY)
        if verdict["sensitivity"]:
            assert verdict["sensitivity"]["value"] == 0.5 and "a fall to 0.5 would page in about" in verdict["message"]
            said.append(verdict["sensitivity"]["seconds"])
            taken.append(next(each["started"] for each in driver.report()["breaches"] if each["started"] > fall) - fall)
    assert 0.6 < np.median(said) / np.median(taken) < 1.7


def test_an_area_says_what_it_can_see():
    driver = Driver(objectives=[{"metric": "roc_auc", "min": 0.8}], windows=["1h"])
    assert "a fall to 0.5 would not page" in objective_of(driver.send(all_right(3)))["message"]
    seconds = objective_of(driver.wait(HOUR / 2).send(all_right(997)))["sensitivity"]["seconds"]
    assert 0.4 < seconds / (HOUR / 2) < 0.5  # Once 40% of the window is at 0.5, and a little more to be sure.


def test_evidence_that_reaches_no_window_still_pages_for_a_rate():
    objectives = [RECALL, {"metric": "roc_auc", "min": 0.8}]
    driver = Driver(objectives=objectives, fields={"timestamp": "at"})
    assert driver.send([each | {"at": START - 2 * DAY} for each in all_right(200)]).states() == [
        "holds",
        "no_current_window",
    ]
    driver.send([each | {"at": START + 2 * DAY} for each in all_wrong(300)]).wait(5)
    assert driver.states() == ["breached", "no_current_window"]


def test_objectives_by_class_and_by_segment():
    objectives = [RECALL | {"class": "DOG"}, RECALL | {"class": "dog", "per_segment": True}]
    driver = Driver(objectives=objectives, segments=["region"])
    driver.send(
        [{"actual": "dog", "predicted": "dog", "region": "eu"}] * 500
        + [{"actual": "dog", "predicted": "cat", "region": "us"}] * 50
    )
    standing = [(each["segment"].get("region"), each["class"], each["state"]) for each in driver.report()["objectives"]]
    assert standing == [(None, "dog", "holds"), ("eu", "dog", "holds"), ("us", "dog", "breached")]


@pytest.mark.parametrize(
    ("objective", "stream", "reason"),
    [
        (RECALL, events((1, None, 0.9), (0, None, 0.1)), "no_predictions"),
        ({"metric": "flag_rate", "max": 0.1}, events((None, None, 0.9)), "no_predictions"),
        ({"metric": "roc_auc", "min": 0.8}, events((1, 1), (0, 0)), "no_scores"),
        (RECALL | {"class": "frud"}, events(("fraud", "ok")) * 1000, "unknown_class"),
    ],
    ids=range(4),
)
def test_an_objective_that_cannot_be_evaluated_says_why(objective, stream, reason):
    assert Driver(objectives=[objective]).send(stream).states() == [reason]


@pytest.mark.parametrize(("limit", "state"), [(0, "holds"), (1, "breached")])
def test_limits_at_the_ends(limit, state):
    driver = Driver(objectives=[RECALL | {"min": limit}], positive="1")
    assert driver.send(positives([False] * 500 + [True])).states() == [state]
    assert driver.wait(60).send(positives([True] * 500)).wait(5).states() == [state]


@pytest.mark.parametrize(("rate", "limit"), [(0, 0.01), (0.6, 0.2)])
def test_a_flag_rate_needs_no_labels_and_is_breached_on_either_side(rate, limit):
    driver, random = Driver(objectives=[{"metric": "flag_rate", "min": 0.01, "max": 0.2}]), np.random.default_rng(0)

    def minutes(count, rate):
        for _ in range(count):
            driver.wait(60).send([{"predicted": int(each)} for each in random.random(300) < rate])
        return objective_of(driver.wait(5))

    assert minutes(60, 0.05)["state"] == "holds"
    verdict = minutes(20, rate)
    assert (verdict["state"], verdict["min"], verdict["max"]) == ("breached", 0.01, 0.2)
    assert verdict["value"] == pytest.approx(rate, abs=0.05)
    assert value_in(driver.series(), "classifier_objective", metric="flag_rate") == limit
    assert minutes(20, 0.05)["state"] == "holds"


def test_a_new_model_that_flags_everything_breaches_and_a_misspelt_class_does_not():
    assert Driver(objectives=[{"metric": "flag_rate", "max": 0.2}]).send([{"predicted": 1}] * 300).states() == [
        "breached"
    ]
    driver = Driver(objectives=[{"metric": "flag_rate", "min": 0.2, "class": "refnd"}])
    assert driver.send([{"predicted": "refund"}] * 900).states() == ["waiting"]
    assert driver.send([{"predicted": "refund"}] * 900).states() == ["unknown_class"]
    assert driver.report()["breaches"] == []


def test_a_diluted_window_does_not_hide_how_bad_it_is():
    driver = Driver(objectives=[RECALL]).send(at_recall(1, 2000)).wait(60).send(positives([True] * 1000)).wait(5)
    assert "0.6667 over 3,000 positives" in (message := objective_of(driver)["message"]) and "began it is 0." in message


def test_the_hourly_flag_rate_leaves_out_a_scrap_of_an_hour():
    driver = Driver()
    for flagged, events_ in ((3, 3), (10, 200), (50, 200), (30, 200)):
        driver.send([{"predicted": int(each < flagged)} for each in range(events_)]).wait(HOUR)
    assert driver.report()["models"][0]["hourly_flag_rates"] == {"1": {"lowest": 0.05, "highest": 0.25, "hours": 3}}


def test_an_objective_takes_its_own_severity_or_its_models():
    objectives = [RECALL, {"metric": "false_positive_rate", "max": 0.05, "severity": "warning"}]
    driver = Driver(objectives=objectives, models={"shadow": {"severity": "none"}})
    series = driver.send([each | {"model": name} for name in ("live", "shadow") for each in all_wrong(100)]).series()
    assert [each["severity"] for each in driver.report()["objectives"]] == ["critical", "warning", "none", "warning"]
    assert [each.value for each in series if each.name == "classifier_objective_severity"] == [2, 1, 0, 1]


@pytest.mark.parametrize("seed", range(3))
def test_passing_over_segments_that_plainly_hold_changes_no_verdict(seed, monkeypatch):
    objectives = [each | {"per_segment": True} for each in (*streams.OBJECTIVES, {"metric": "precision", "min": 0.8})]

    def verdicts():
        driver = Driver(windows=["5m", "1h"], segments=["region"], objectives=objectives)
        random = np.random.default_rng(seed)
        for step in range(60):
            recall = 0.1 if 20 <= step < 32 else 0.88
            driver.wait(int(random.choice([10, 200]))).send(
                streams.stream(int(random.choice([3, 40, 600])), step, recall)
            )
            yield overview_of(driver)["objectives"]

    quick = list(verdicts())
    monkeypatch.setattr(Assessment, "plainly_holds", {})
    assert list(verdicts()) == quick
    assert {each["state"] for step in quick for each in step} >= {"holds", "breached"}


def test_old_positives_do_not_vouch_for_a_class_that_has_stopped_occurring():
    driver = Driver(positive="bad", objectives=[RECALL])
    for _ in range(5):
        driver.send(events(("bad", "bad"), ("ok", "ok")) * 100).wait(60).snapshot()
    assert driver.states() == ["holds"]
    assert driver.wait(2 * 86400).send(events(("chargeback", "ok"), ("ok", "ok")) * 100).states() == ["waiting"]


def test_an_area_whose_scores_have_stopped_cannot_be_evaluated():
    driver = Driver(objectives=[{"metric": "roc_auc", "min": 0.8}])
    assert driver.send(events((1, 1, 0.9), (0, 0, 0.1)) * 100).states() == ["holds"]
    assert driver.wait(2 * 86400).send(events((1, 1), (0, 0)) * 100).states() == ["no_scores"]
    assert driver.notices()["missing_scores"].startswith("200 of 400 events have no score")


def test_events_without_a_prediction_are_pointed_out_among_others():
    driver = Driver(live=False).send(events((1, 1, 0.9), (1, None, 0.1), (0, 0, 0.1)) * 10)
    assert driver.notices()["missing_predictions"].startswith("10 of 30 events have no prediction")
    assert Driver(live=False).send(events((1, None, 0.9), (0, None, 0.1))).notices() == {}


def test_the_pooled_segment_pages_like_any_other():
    objective = {"metric": "recall", "min": 0.8, "per_segment": True}
    monitor = Driver(objectives=[objective], segments=["zone"], max_segment_values=1)
    for zone, predicted in (("a", 1), ("b", 0)) * 3:
        monitor.send(
            [{"actual": 1, "predicted": predicted, "zone": zone}, {"actual": 0, "predicted": 0, "zone": zone}] * 100
        )
        monitor.wait(600).snapshot()
    states = {each["segment"]["zone"]: each["state"] for each in monitor.report()["objectives"]}
    assert states == {"a": "holds", "__other__": "breached"}
