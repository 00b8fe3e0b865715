import numpy as np
import pytest

from benchmarks.alerts import Stream, breaches, misses
from monitor.alerting.assessment import Assessment
from tests.driver import START, Driver, events
from tests.end_to_end import streams

RECALL = {"metric": "recall", "min": 0.8}
EVERY_METRIC = [
    RECALL,
    {"metric": "false_positive_rate", "max": 0.05},
    *({"metric": name, "min": 0.7} for name in ("precision", "roc_auc", "pr_auc")),
]


def positives(missed, **fields):
    return [{"actual": 1, "predicted": int(not each), **fields} for each in missed]


def at_recall(recall, count, seed=0, run_length=None, **fields):
    return [*positives(misses(np.random.default_rng(seed), count, recall, run_length), **fields), *events((0, 0))]


def all_right(count):
    return events(*[(1, 1, 0.9), (0, 0, 0.1)] * count)


def all_wrong(count):
    return events(*[(1, 0, 0.1), (0, 1, 0.9)] * count)


def test_every_kind_of_objective_waits_for_evidence_breaches_and_clears():
    driver = Driver(objectives=EVERY_METRIC, models={"default": None})
    assert driver.states() == ["waiting"] * 5
    assert driver.send(all_wrong(1)).states() == ["holds"] * 5
    assert driver.send(all_wrong(100)).states() == ["breached"] * 5
    assert driver.wait(10).send(all_right(3)).states() == ["breached"] * 5
    assert driver.wait(10).send(all_right(100)).states() == ["holds"] * 5
    assert driver.figures("24h")["recall_upper"] < 0.8
    assert driver.wait(10).send(all_wrong(1)).states() == ["holds"] * 5
    assert driver.wait(10).send(all_wrong(300)).states() == ["breached"] * 5


def test_evidence_that_only_just_breaches_must_last_half_a_minute():
    driver = Driver(objectives=[RECALL]).send(events((0, 0), *[(1, 0)] * 5))
    assert driver.figures("5m")["recall_upper"] < 0.8
    assert [driver.states(), driver.wait(29).states(), driver.wait(1).states()] == [["holds"], ["holds"], ["breached"]]


def test_a_breach_gives_its_figures():
    [verdict] = Driver(objectives=[RECALL], windows=["5m"]).send(events(*[(1, 1), (1, 0)] * 50)).report()["objectives"]
    assert (verdict["window"], verdict["value"], verdict["since"], verdict["min"]) == ("5m", 0.5, START, 0.8)
    assert verdict["bound"] == pytest.approx(0.6552, abs=1e-4)


def test_a_breach_lasts_while_the_model_stays_broken():
    driver = Driver(objectives=[RECALL]).send(at_recall(0.5, 100))
    for seed in range(300):
        assert (
            driver.wait(20).send(at_recall(0.5, 5, seed)).snapshot().models[0].standing.verdicts[0].state == "breached"
        )


def test_neither_all_nor_a_stale_count_window_pages():
    driver = Driver(objectives=[RECALL], fields={"timestamp": "at"}).send(
        at_recall(0.1, 500, at=START - 2 * 86400)[:-1]
    )
    assert driver.figures("10000")["recall_upper"] < 0.8
    assert driver.states() == ["no_current_window"]
    assert driver.send(at_recall(0.9, 50)).states() == ["holds"]


def test_a_count_window_pages_where_it_is_the_only_kind():
    assert Driver(objectives=[RECALL], windows=["100"]).send(at_recall(0.1, 90)).wait(10**6 / 2).states() == [
        "breached"
    ]


def test_a_breach_ends_when_its_evidence_has_left_every_window():
    driver = Driver(objectives=[RECALL]).send(at_recall(0.1, 100))
    assert driver.states() == driver.wait(23 * 3600).states() == ["breached"]
    assert driver.wait(2 * 3600).states() == ["waiting"]


def test_an_incident_that_is_over_does_not_page_when_it_is_replayed():
    driver = Driver(objectives=[RECALL], fields={"timestamp": "at"})
    driver.send(at_recall(0.3, 2000, at=START - 12 * 3600)).send(at_recall(0.9, 200, at=START - 3 * 3600))
    assert driver.figures("24h")["recall_upper"] < 0.8
    assert driver.states() == ["holds"]


def test_a_run_of_misses_pages_only_where_runs_are_not_the_habit():
    def after_a_run(run_length):
        driver = Driver(objectives=[RECALL]).send(at_recall(0.9, 5000, run_length=run_length))
        return driver.wait(600).send(positives([True] * 20)).states()

    assert (after_a_run(None), after_a_run(10)) == (["breached"], ["holds"])


def test_a_fall_after_a_flawless_spell_is_not_taken_for_clustering():
    driver = Driver(objectives=[RECALL]).send(at_recall(1.0, 5000)).wait(600)
    assert driver.send(positives([True, True, True, True, False] * 5)).states() == ["breached"]


def test_one_outage_does_not_dull_the_next_page():
    driver = Driver(objectives=[RECALL])
    for seed, recall in enumerate((0.9, 0.0, 0.9, 0.0, 0.9)):
        driver.send(at_recall(recall, 2000, seed)).wait(600).states()
    assert driver.send(positives([True] * 10)).states() == ["breached"]


def test_objectives_by_class_and_by_segment():
    objectives = [RECALL | {"class": "DOG"}, RECALL | {"class": "dog", "per_segment": True}]
    driver = Driver(objectives=objectives, segments=["region"])
    driver.send(
        [{"actual": "dog", "predicted": "dog", "region": "eu"}] * 500
        + [{"actual": "dog", "predicted": "cat", "region": "us"}] * 20
    )
    standing = [(each["segment"].get("region"), each["class"], each["state"]) for each in driver.report()["objectives"]]
    assert standing == [(None, "dog", "holds"), ("eu", "dog", "holds"), ("us", "dog", "breached")]


@pytest.mark.parametrize(
    ("objective", "stream", "reason"),
    [
        (RECALL, events((1, None, 0.9), (0, None, 0.1)), "no_predictions"),
        ({"metric": "roc_auc", "min": 0.8}, events((1, 1), (0, 0)), "no_scores"),
        (RECALL | {"class": "frud"}, events(("fraud", "ok")) * 1000, "unknown_class"),
    ],
    ids=range(3),
)
def test_an_objective_that_cannot_be_evaluated_says_why(objective, stream, reason):
    assert Driver(objectives=[objective]).send(stream).states() == [reason]


@pytest.mark.parametrize("seed", range(3))
def test_the_simulation_decides_as_the_whole_monitor_does(seed):
    stream = Stream.of(np.random.default_rng(seed), 5, [(1200, 0.85), (1200, 0.4), (1800, 0.9)])
    driver, turns, sent = Driver(objectives=[RECALL], positive="1", models={"default": None}), [], 0
    for tick in stream.ticks():
        driver.now, arrived = START + tick, np.searchsorted(stream.time, tick, side="right")
        if arrived > sent:
            driver.engine.take(driver.records(positives(stream.missed[sent:arrived])), START + stream.time[sent])
            driver.engine.fold(driver.now)
        if (driver.snapshot().models[0].standing.verdicts[0].state == "breached") != len(turns) % 2:
            turns.append(tick)
        sent = arrived
    assert len(turns) >= 2
    assert turns == np.ravel(breaches(stream)).tolist()


@pytest.mark.parametrize("seed", range(3))
def test_passing_over_segments_that_plainly_hold_changes_no_verdict(seed, monkeypatch):
    objectives = [each | {"per_segment": True} for each in (*streams.OBJECTIVES, {"metric": "precision", "min": 0.8})]

    def verdicts():
        driver, random = (
            Driver(windows=["5m", "1h"], segments=["region"], objectives=objectives),
            np.random.default_rng(seed),
        )
        for step in range(60):
            events = streams.stream(int(random.choice([3, 40, 600])), step, recall=0.3 if 20 <= step < 26 else 0.88)
            driver.wait(int(random.choice([10, 200]))).send(events)
            yield driver.report()["objectives"]

    quick = list(verdicts())
    monkeypatch.setattr(Assessment, "_plainly_holds", lambda *_: {})
    assert list(verdicts()) == quick
    assert {each["state"] for step in quick for each in step} >= {"holds", "breached"}
