"""Caps on models and segment values, and the retirement of silent ones, across restarts."""

import random
import tracemalloc

import pytest

from monitor.outputs.prometheus import Exposition
from monitor.tracking import ledger
from tests.driver import Driver
from tests.end_to_end.streams import assert_describes, confusion_of, counts_in, labels_of, stream, unlabelled
from tests.rig import DAY, HOUR, JOINED, MINUTE, START
from tests.services.monitor import result_in, series_in


def exported_models(monitor):
    snapshot = monitor.snapshot()
    return {each.labels.get("model") for each in series_in(Exposition(snapshot).render(snapshot).decode())} - {None}


def from_models(*names):
    return [{"actual": 1, "predicted": 1, "model": name} for name in names]


def test_surplus_segment_values_share_a_bucket_and_totals_stay_right(rig):
    events = [each | {"shop": each["id"] // 100} for each in stream(1000)]
    monitor = rig(segments=["shop"], max_segment_values=3).send(events[:300]).save().restart().send(events[300:])
    monitor.send([{"actual": 1, "predicted": 1}])
    found = {
        each["segment"].get("shop"): each["confusion"]
        for each in monitor.report()["results"]
        if each["window"] == "all"
    }
    assert found == {
        **{str(shop): confusion_of(events[100 * shop : 100 * shop + 100]) for shop in range(3)},
        "__other__": confusion_of(events[300:]),
        "__missing__": {"1": {"1": 1}},
        None: confusion_of([*events, {"actual": 1, "predicted": 1}]),
    }


def test_surplus_models_are_rejected_and_a_declared_one_always_has_a_place(rig):
    monitor = rig(max_models=2, models={"declared": None}).send(from_models("a", "b")).save().restart()
    report = monitor.send(from_models("c", "c", "a", "declared")).report()
    assert {model["name"]: model["events"] for model in report["models"]} == {"a": 2, "b": 1, "declared": 1}
    assert (report["events"], report["rejected"]) == (4, {"too_many_models": 2})


def test_a_silent_model_leaves_the_gauges_and_returns_with_its_counts(rig):
    monitor = rig(max_models=2, models={"declared": None}).send(from_models("old", "old", "busy", "declared"))
    assert exported_models(monitor.wait(6 * DAY).send(from_models("busy"))) == {"old", "busy", "declared"}
    assert exported_models(monitor.wait(2 * DAY).save().restart()) == {"busy", "declared"}
    assert monitor.result(model="old")["labelled"] == 2
    assert exported_models(monitor.send(from_models("new"))) == {"new", "busy", "declared"}
    assert exported_models(monitor.wait(8 * DAY).save().restart().send(from_models("old"))) == {"old", "declared"}
    assert monitor.result(model="old")["labelled"] == 3


def test_retired_models_are_neither_reviewed_nor_written_nor_viewed_again(rig):
    monitor = rig(objectives=[{"metric": "recall", "min": 0.8}]).send(from_models("old"))
    monitor.wait(8 * DAY).send(from_models("new")).report()
    old, view = monitor.ledger.models["old"], monitor.save().snapshot().models[1]
    reviews = old.reviews
    assert monitor.wait(DAY).send(from_models("new")).save().snapshot().models[1] is view
    assert (view.name, old.reviews) == ("old", reviews)
    assert monitor.restart().result(model="old")["labelled"] == 1


def shops(monitor, window="all"):
    found = counts_in(monitor.report())
    return {key[1]: confusion for key, (_, confusion) in found.items() if len(key) == 3 and key[2] == window}


def at_shop(shop, count, seed=0, first_id=0):
    return [each | {"shop": shop} for each in stream(count, seed, first_id=first_id)]


def test_an_idle_value_gives_up_its_place_and_its_counts_go_to_the_bucket(rig):
    monitor = rig(segments=["shop"], max_segment_values=2, windows=["400d", "1000"])
    idle, busy, new, late = (at_shop(shop, 100, seed) for seed, shop in enumerate(["idle", "busy", "new", "late"]))
    monitor.send(idle + busy[:50]).wait(300 * DAY).send(busy[50:]).save().restart()
    assert monitor.report()["models"][0]["notices"] == {}
    monitor.send(new).send(late).save().restart()
    for window in ("all", "400d", "1000"):
        for shop, events in {"busy": busy, "new": new, "__other__": idle + late}.items():
            assert_describes(monitor.result(window, segment={"shop": shop}), events)
    assert shops(monitor).keys() == {"busy", "new", "__other__"}
    assert "'shop'" in monitor.report()["models"][0]["notices"]["pooled_segments"]


def test_idleness_is_by_the_events_times_so_a_replay_frees_places_too(rig):
    monitor = rig(segments=["shop"], max_segment_values=1)
    monitor.send(at_shop("old", 50) + at_shop("new", 5), [START - 300 * DAY] * 50 + [START] * 5)
    assert shops(monitor) == {"new": confusion_of(stream(5)), "__other__": confusion_of(stream(50))}


def test_a_new_value_does_not_inherit_the_breach_of_the_one_whose_place_it_takes(rig):
    objective = {"metric": "recall", "min": 0.8, "per_segment": True}
    monitor = rig(segments=["shop"], max_segment_values=1, objectives=[objective], windows=["1h"], retire_after="1m")
    assert monitor.send([{"actual": 1, "predicted": 0, "shop": "old"}] * 100).report()["breaches"]
    report = monitor.wait(2 * MINUTE).send([{"actual": 1, "predicted": 1, "shop": "new"}]).report()
    states = {each["segment"]["shop"]: each["state"] for each in report["objectives"]}
    assert states == {"new": "holds", "__other__": "doubtful"}
    assert [(each["segment"], each["ended"]) for each in report["breaches"]] == [({"shop": "old"}, monitor.now)]


@pytest.mark.parametrize("seed", range(6))
def test_labels_and_corrections_find_their_segment_while_values_come_and_go(rig, seed):
    chance, events = random.Random(seed), []
    monitor = rig(segments=["shop"], max_segment_values=2, retire_after="1h", windows=["3d", "5000"], **JOINED)
    for step in range(25):
        new = at_shop(chance.choice("abcd"), 10, step, first_id=10 * step)
        events += new
        monitor.wait(chance.choice([MINUTE, 2 * HOUR])).send(unlabelled(new), monitor.now + chance.choice([-20, 0, 20]))
        monitor.label([(each["id"], chance.randrange(2)) for each in chance.sample(events, 8)])
        if chance.random() < 0.3:
            monitor.save().restart()
    report = monitor.wait(MINUTE).label(labels_of(events)).report()

    assert_describes(result_in(report), events)
    for window in ("all", "3d", "5000"):
        own = {
            each["segment"]["shop"]: each for each in report["results"] if each["segment"] and each["window"] == window
        }
        assert sum(each["labelled"] for each in own.values()) == len(events)
        for shop, result in own.items():
            # A value has a place for its latest events.
            held = [each for each in events if each["shop"] == shop][::-1][: result["predictions"]]
            if shop != "__other__":
                assert result["confusion"] == confusion_of(held)
            assert result["labelled"] == result["predictions"]


def test_a_pooled_prediction_from_a_clock_that_runs_ahead_is_corrected_in_the_bucket(rig):
    monitor = rig(segments=["shop"], max_segment_values=1, **JOINED).send([{"id": 1, "predicted": 0, "shop": "a"}])
    monitor.send([{"id": 2, "predicted": 1, "shop": "b"}], START + 2).label([(2, 1)]).save()
    monitor.restart(max_segment_values=2).wait(MINUTE).label([(2, 0)])
    monitor.send([{"id": 3, "actual": 1, "predicted": 1, "shop": "b"}]).wait(1).label([(2, 1)]).wait(1).label([(2, 0)])
    assert shops(monitor) == {"a": {}, "b": {"1": {"1": 1}}, "__other__": {"0": {"1": 1}}}


def test_a_retired_model_gives_up_its_old_panes_when_another_begins(rig):
    monitor = rig(windows=["1h", "30d"]).send(from_models("old")).wait(8 * DAY).send(from_models("new")).save()
    panes = monitor.checkpoints.connection.execute("SELECT window FROM parts WHERE kind = 'pane' AND model = 'old'")
    assert (panes.fetchall(), monitor.result("30d", model="old")["labelled"]) == ([(str(30 * DAY),)], 1)


def test_a_report_keeps_a_thousand_values_unless_told_otherwise():
    events = [{"actual": 1, "predicted": int(store != 129), "store": store} for store in range(130) for _ in range(5)]
    driver = Driver(live=False, segments=["store"]).send(events, batch=50)
    assert (driver.figures(segment={"store": "129"})["recall"], driver.notices().get("pooled_segments")) == (0, None)
    for capped in (Driver(live=False, segments=["store"], max_segment_values=100), Driver(segments=["store"])):
        assert capped.send(events, batch=50).result(segment={"store": "__other__"})["labelled"] == 150
        assert "`max_segment_values`" in capped.notices()["pooled_segments"]


def test_past_the_stated_number_segments_are_compact_and_still_right(rig, monkeypatch):
    monkeypatch.setattr(ledger, "MOST_FULL_SEGMENTS", 3)
    monitor, events = rig(segments=["region"], windows=["1h", "100"], **JOINED), stream(6000)
    wrong = [each | {"actual": 1 - each["actual"]} for each in events]
    for start in range(0, 6000, 200):
        monitor.wait(100).send(wrong[start : start + 200])
        if start == 3000:
            assert monitor.result("100", segment={"region": "eu"})["labelled"] == 100
            monitor.send([{"id": "one too many", "predicted": 1, "model": "second"}])
    report = monitor.save().restart().wait(1).label(labels_of(events)).report()

    assert "compact_segments" in report["models"][0]["notices"] and not list(monitor.folder.glob("aside-*"))
    assert {each["window"] for each in report["results"] if each["segment"]} == {"1h", "all"}
    assert_describes(result_in(report, "100"), events[-100:])
    for window in ("1h", "all"):
        assert_describes(
            result_in(report, window, segment={"region": "eu"}), [e for e in events if e["region"] == "eu"]
        )
    ages = [3001 - 100 * (row // 200 + 1) + 1800 for row, each in enumerate(events) if each["region"] == "eu"]
    held = monitor.wait(1800).result("1h", segment={"region": "eu"})["labelled"]
    assert sum(age <= HOUR for age in ages) <= held <= sum(age <= HOUR + HOUR / 12 for age in ages)


def test_a_state_that_becomes_compact_at_start_is_kept_as_it_was(rig, monkeypatch):
    monitor = rig(segments=["region"]).send(stream(100)).save()
    monkeypatch.setattr(ledger, "MOST_FULL_SEGMENTS", 2)
    monitor.restart().save().restart()
    assert len(list(monitor.folder.glob("aside-*"))) == 1


def test_memory_follows_the_scores_that_are_present():
    chance = random.Random(0)
    tops = [chance.sample(range(1000), 2) for _ in range(10_000)]
    events = [{"actual": f"c{best}", "scores": {f"c{best}": 0.7, f"c{second}": 0.2}} for best, second in tops]
    driver = Driver()
    tracemalloc.start()
    try:
        driver.send(events)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 10_000 * 1000 * 8 / 3  # A third of one dense copy.
    assert driver.result()["metrics"]["accuracy"] == 1
