"""Caps on models and segment values, and the retirement of silent models, across restarts."""

from monitor.outputs.prometheus import exposition
from tests.end_to_end.streams import confusion_of, stream
from tests.rig import DAY
from tests.services.monitor import series_in


def exported_models(monitor):
    snapshot = monitor.snapshot()
    return {each.labels.get("model") for each in series_in(exposition(snapshot, snapshot).decode())} - {None}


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
