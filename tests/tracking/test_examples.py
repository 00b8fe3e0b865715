"""The latest misses and false alarms, against a list of every prediction."""

import json
import random
from collections import Counter

import numpy as np
import pytest

from monitor import evaluate
from monitor.api import Monitor
from monitor.config.load import load_settings
from monitor.errors import MonitorError
from monitor.outputs.examples import examples_json, why_no_examples
from monitor.outputs.pulse import Pulse
from monitor.outputs.server import Board, create_app
from monitor.sources.kafka.positions import positions_in
from monitor.tracking.segments import WHOLE, Segment
from monitor.workers.period import Period
from tests.driver import Driver, events
from tests.rig import DAY, HOUR, START, records
from tests.services.monitor import as_json
from tests.workers.test_summaries import KAFKA_MESSAGE_LIMIT, Fleet, settings_of

CLASSES = ["cat", "dog", "fox"]
REGIONS = ["eu", "us", "asia"]
WITH_IDS = {"keep": 5, "ids": True}


class Log:
    """Gives records their offsets, and remembers each prediction as an example would show it."""

    def __init__(self):
        self.ends, self.rows = Counter(), {}

    def written(self, batch, times, topic="predictions", partition=0):
        first = self.ends[topic, partition]
        self.ends[topic, partition] += len(batch)
        for offset, (event, time) in enumerate(zip(batch, times, strict=True), first):
            self.rows[event["id"]] = {
                "time": event.get("made", time),
                "score": event.get("score"),
                "actual": event.get("actual"),
                "predicted": event["predicted"],
                "position": f"{topic}[{partition}] offset {offset}",
                "id": event["id"],
                "region": event.get("region"),
            }
        position = positions_in(topic, [partition], np.array([len(batch)]), first + np.arange(len(batch)))
        return records(topic, as_json(batch), times, position=position)

    def latest(self, outcome, class_, keep, region=None, ids=True):
        side, shown = {"fn": "actual", "fp": "predicted"}[outcome], ["time", "score", "actual", "predicted", "position"]
        errors = [
            each
            for each in self.rows.values()
            if each["actual"] not in (None, each["predicted"])
            and class_ in (None, each[side])
            and region in (None, each["region"])
        ]
        newest = sorted(errors, key=lambda each: -each["time"])[:keep]
        return [{name: each[name] for name in shown + ["id"] * ids} for each in newest]


def listed(snapshot, outcome="fn", class_=None, region=None):
    [model] = snapshot.models
    code = None if class_ is None else model.diagnosis.classes.index(class_)
    return examples_json(model, outcome, code, Segment("region", region) if region else WHOLE)


def assert_lists(snapshot, log, classes, keep=5, ids=True):
    for outcome in ("fn", "fp"):
        for class_ in classes:
            for region in (None, *REGIONS):
                assert listed(snapshot, outcome, class_, region) == log.latest(outcome, class_, keep, region, ids)


def predictions(chance, first, count, classes, labelled=True):
    return [
        {"id": f"case-{number}", "predicted": chance.choice(classes), "score": chance.random()}
        | {"region": chance.choice(REGIONS), "weight": chance.choice([1, 20]), "note": "payload"}
        | ({"actual": chance.choice([*classes, None])} if labelled else {})
        for number in range(first, first + count)
    ]


def send(monitor, chunk):
    monitor.engine.take(chunk, monitor.now)
    monitor.engine.fold(monitor.now)


def on_disk(monitor):
    return b"".join(file.read_bytes() for file in monitor.folder.iterdir())


def test_each_class_and_segment_lists_its_latest_over_topics_and_restarts(rig):
    chance, log = random.Random(0), Log()
    monitor = rig(kafka={"topic": ["a", "b"]}, segments=["region"], fields={"weight": "weight"}, examples=WITH_IDS)
    for turn in range(12):
        batch = predictions(chance, 100 * turn, chance.choice([3, 100]) if turn else 100, CLASSES)
        times = [monitor.wait(1).now - 300 * chance.random() for _ in batch]
        send(monitor, log.written(batch, times, chance.choice("ab"), chance.randrange(3)))
        if turn % 4 == 3:
            monitor.save().restart()
        assert_lists(monitor.snapshot(), log, [None, *CLASSES])
    assert b"payload" not in on_disk(monitor)


@pytest.mark.parametrize(("default", "own_times"), [({}, True), ({"default_label": "0", "default_after": "3d"}, False)])
def test_labels_that_come_days_later_and_their_corrections_find_the_prediction(rig, default, own_times):
    chance, log, labels, flags = random.Random(1), Log(), {}, {}
    monitor = rig(
        kafka={"labels_topic": "labels"},
        labels=default,
        segments=["region"],
        fields={"timestamp": "made"} if own_times else {},
        examples={"keep": 30, "ids": True},
    )
    for day in range(7):
        batch = predictions(chance, 60 * day, 60, ["0", "1"], labelled=False)
        times = [monitor.now - HOUR * chance.random() for _ in batch]
        for event, time in zip(batch, times, strict=True):
            event |= {"made": time - 7} if own_times else {}
            flags[event["id"]] = event["predicted"] == "1", time
        send(monitor, log.written(batch, times, partition=day % 2))
        monitor.save().restart()
        for _ in range(2):
            news = {key: chance.choice("01") for key in chance.sample(sorted(flags), 12 * (day + 1))}
            monitor.wait(DAY / 2).label(news.items()).age()
            labels |= news
            for key, (is_flag, time) in flags.items():
                is_due = not default or time + 3 * DAY <= monitor.now
                log.rows[key]["actual"] = labels.get(key, "0" if default and is_due else None)
                if not (is_due or is_flag):
                    log.rows[key]["actual"] = None
            assert_lists(monitor.snapshot(), log, ["0", "1"], keep=30)
    assert monitor.joins()["corrected"] > 50


def test_a_correction_leaves_another_use_of_its_id_alone(rig):
    monitor = rig(kafka={"labels_topic": "labels"}, labels={"max_age": "1d"})
    for _ in range(2):
        monitor.wait(3 * DAY).age().send([{"id": 7, "predicted": 0}]).label([(7, 1)])
    monitor.wait(1).label([(7, 0)])
    assert [each["time"] for each in listed(monitor.snapshot())] == [START + 3 * DAY]


def test_a_flood_pushes_out_neither_a_miss_nor_a_rare_segments_false_alarm():
    driver = Driver(segments=["region"])
    driver.send([{"actual": 1, "predicted": 0, "score": 0.1}, {"actual": 0, "predicted": 1, "region": "eu"}])
    snapshot = driver.wait(1).send([{"actual": 0, "predicted": 1, "region": "us"}] * 9000, 1000).snapshot()
    assert [each["score"] for each in listed(snapshot)] == [0.1]
    assert (len(listed(snapshot, "fp")), len(listed(snapshot, "fp", region="eu"))) == (100, 1)
    assert len(snapshot.models[0].examples) < 400


def test_many_classes_share_their_room_evenly_and_no_list_skips_an_error():
    chance, log, classes = random.Random(2), Log(), [f"c{number}" for number in range(40)]
    driver = Driver(classes=classes, examples={"keep": 8})
    for turn in range(8):
        batch = predictions(chance, 400 * turn, 400, classes if turn < 4 else classes[:2])
        send(driver.wait(400), log.written(batch, driver.now - np.arange(400)))
    snapshot = driver.snapshot()
    for outcome in ("fn", "fp"):
        for class_ in classes:
            found = listed(snapshot, outcome, class_)
            assert len(found) >= 2 and found == log.latest(outcome, class_, len(found), ids=False)
    assert listed(snapshot) == log.latest("fn", None, 8, ids=False)


def test_the_score_is_that_of_the_class_that_is_asked_for():
    right = [{"actual": name, "scores": dict.fromkeys(CLASSES, 0) | {name: 1}} for name in CLASSES]
    snapshot = Driver().send([*right, {"actual": "cat", "scores": {"cat": 0.2, "dog": 0.7, "fox": 0.1}}]).snapshot()
    scores = [listed(snapshot, *asked)[0]["score"] for asked in (("fn", "cat"), ("fp", "dog"), ("fn", None))]
    assert scores == [0.2, 0.7, 0.7]


def test_an_event_dated_in_the_future_does_not_stay_first():
    driver = Driver(fields={"timestamp": "at"}).send([{"actual": 1, "predicted": 0, "at": START + 900 * DAY}])
    driver.wait(60).send([{"actual": 1, "predicted": 0, "at": START + 30}, {"actual": 0, "predicted": 0}])
    assert [each["time"] for each in listed(driver.snapshot())] == [START + 30, START]


def test_a_version_that_gives_up_its_place_takes_its_examples_along():
    driver = Driver(fields={"version": "v"})
    for number in range(22):
        driver.wait(1).send([{"actual": 1, "predicted": 0, "score": number, "v": f"v{number}"}])
    [model] = driver.snapshot().models
    for version, scores in (("v21", [21]), ("v20", [20]), ("__other__", [1, 0]), ("v0", [])):
        found = examples_json(model, "fn", model.diagnosis.classes.index("1"), Segment("version", version))
        assert [each["score"] for each in found] == scores


@pytest.mark.parametrize("joined", [False, True])
def test_an_event_of_a_batch_has_its_element(rig, joined):
    fields = {"predicted": "flags.*", "actual": "truths.*"}
    own = {"kafka": {"labels_topic": "labels"}, "labels": {"fields": {"actual": "actual"}}} if joined else {}
    monitor, batch = rig(fields=fields, examples=WITH_IDS, **own), [{"id": "r", "flags": [1, 0, 0, 1]}]
    batch[0] |= {} if joined else {"truths": [1, 1, 1, 0]}
    monitor.send(batch, position=positions_in("t", [3], np.array([1]), np.array([2**40 + 17]))).save().restart()
    if joined:
        monitor.label([("r/2", 1), ("r/0", 1), ("r/1", 1), ("r/3", 0)])
    assert [(each["position"], each["id"]) for each in listed(monitor.snapshot())] == [
        (f"t[3] offset {2**40 + 17}, element {element}", f"r/{element}") for element in (2, 1)
    ]


def test_an_event_counts_whatever_its_id_and_no_payload_passes_for_one():
    ids = [7.0, None, {"card": 4111}, "x" * 300, " <b> "]
    driver = Driver(examples=WITH_IDS).send([{"actual": 1, "predicted": 0, "id": each} for each in ids])
    found = listed(driver.send(events((1, 0), (0, 0))).snapshot())
    assert ([each["id"] for each in found], driver.report()["events"]) == ([None, "<b>", None, None, None], 7)


@pytest.mark.parametrize("joined", [False, True])
@pytest.mark.parametrize("off", [{"ids": False}, {"keep": 0, "ids": True}])
def test_ids_leave_the_state_when_they_are_turned_off(rig, joined, off):
    chance, log = random.Random(3), Log()
    kafka = {"labels_topic": "labels"} if joined else {}
    monitor = rig(kafka=kafka, segments=["region"], fields={"timestamp": "made"}, examples=WITH_IDS)
    for turn in range(3):
        batch = predictions(chance, 200 * turn, 200, ["0", "1"])
        batch = [each | {"made": START + 200 - chance.random()} for each in batch] if turn == 1 else batch
        send(monitor.wait(200), log.written(batch, monitor.now - np.arange(200)))
        monitor.save()
    waiting = [(key, "1") for key, each in log.rows.items() if joined and each["actual"] is None]
    if joined:  # A second label packs its entry.
        monitor.label([(key, each["actual"]) for key, each in log.rows.items() if each["actual"]][::3]).save()
    assert b"case-" in on_disk(monitor)
    assert b"case-" not in on_disk(monitor.restart(examples={"keep": 5} | off).save())
    if "keep" in off:
        assert listed(monitor.restart().snapshot()) == []
        return
    for key, label in waiting:
        log.rows[key]["actual"] = label
    assert_lists((monitor.label(waiting) if joined else monitor).snapshot(), log, ["0", "1"], ids=False)
    assert {each["id"] for each in listed(monitor.save().restart().snapshot())} == {None}


def test_a_restart_may_change_the_segments_and_keep(rig):
    monitor = rig(segments=["plan"]).send([{"actual": 1, "predicted": 0, "plan": "a"}] * 9 + events((0, 0))).save()
    monitor.restart(segments=["region"], examples={"keep": 3}).send([{"actual": 1, "predicted": 0, "region": "eu"}])
    assert (len(listed(monitor.snapshot())), len(listed(monitor.snapshot(), region="eu"))) == (3, 1)


@pytest.mark.parametrize(("at_workers", "at_monitor"), [(True, True), (True, False), (False, False)])
def test_workers_send_theirs(at_workers, at_monitor):
    chance, log, settings = random.Random(4), Log(), {"segments": ["region"], "examples": WITH_IDS}
    fleet, sent = Fleet(**settings | {"examples": {"keep": 5, "ids": at_monitor}}), []
    workers = [Period(settings_of(settings | {"examples": {"keep": 5, "ids": at_workers}}), START) for _ in range(3)]
    for turn in range(9):
        batch, worker = predictions(chance, 80 * turn, 80, CLASSES), workers[turn % 3]
        worker.engine.take(log.written(batch, [START - 99 * chance.random() for _ in batch], partition=turn % 3), START)
        worker.engine.fold(START)
        sent += worker.close("one", None)
    fleet.merge(sent)
    assert_lists(fleet.engine.snapshot(START), log, [None, *CLASSES], ids=at_monitor)
    assert (b"case-" in b"".join(sent)) == at_workers


def test_more_examples_than_fit_a_message_all_arrive():
    log, settings = Log(), {"segments": ["region"], "examples": {"keep": 1000, "ids": True}}
    batch = [each | {"id": f"{each['id']:x<250}"} for each in predictions(random.Random(5), 0, 12_000, CLASSES)]
    worker, fleet = Period(settings_of(settings), START), Fleet(**settings)
    worker.engine.take(log.written(batch, START - np.arange(len(batch)) / 100), START)
    worker.engine.fold(START)
    sent = worker.close("one", None)
    assert sum(map(len, sent)) > KAFKA_MESSAGE_LIMIT > max(map(len, sent))
    assert fleet.merge(sent)["events"] == len(batch)
    assert listed(fleet.engine.snapshot(START), "fn", "cat", "eu") == log.latest("fn", "cat", 1000, "eu")


def places(given, outcome="fn", **keywords):
    found = listed(evaluate(given, **keywords)._snapshot, outcome)
    return [each["position"].removeprefix(f"{given} ") for each in found]


def test_a_files_latest_are_by_time_or_else_by_line(tmp_path):
    rows = ["1,0,2027-01-01T09:00", "", "0,0,2027-01-01T10:00", "1,0,2027-01-01T07:00", "1,0,", "1,0,2026-01-01"]
    (path := tmp_path / "events.csv").write_text(
        "\n".join(["actual,predicted,timestamp", *rows]).replace("2027", "2020")
    )
    assert places(path) == ["line 7", "line 2", "line 5", "line 6"]
    assert places(path, no_times=True) == ["line 7", "line 6", "line 5", "line 2"]
    assert listed(evaluate(path)._snapshot)[-1]["time"] is None


def test_a_report_follows_its_labels_and_its_threshold(tmp_path):
    rows = [
        {"id": key, "predicted": 0, "score": score} for key, score in zip("abcd", (0.1, 0.4, 0.6, 0.2), strict=True)
    ]
    (path := tmp_path / "events.json").write_text(json.dumps(rows))
    labels = {"id": [*"dcbad"], "actual": [1, 0, 1, 1, 0]}
    assert places(path, labels=labels) == ["line 1 (item 2)", "line 1 (item 1)"]
    assert places(path, labels=labels, threshold=0.3) == ["line 1 (item 1)"]
    assert places(path, "fp", labels=labels, threshold=0.3) == ["line 1 (item 3)"]


def test_frames_and_updates_have_positions():
    actual = np.zeros(60_000, dtype=int)
    actual[[4, 59_999]] = 1
    assert places({"actual": actual, "predicted": actual * 0}) == ["the frame row 60000", "the frame row 5"]
    monitor = Monitor(config={"examples": {"ids": True}})
    monitor.update(actual=0, predicted=0)
    monitor.update(actual=1, predicted=0, id="x")
    assert [(each["position"], each["id"]) for each in listed(monitor.report()._snapshot)] == [("update 2", "x")]


def get(snapshot, query):
    with create_app(Board(snapshot, b"", Pulse())).test_client().get(f"/api/examples?{query}") as response:
        assert response.mimetype == ("application/json" if response.status_code == 200 else "text/plain")
        return response.status_code, response.json if response.is_json else response.text


def test_the_endpoint_lists_the_only_model_and_takes_a_class_as_events_spell_it():
    snapshot = Driver().send(events((1, 0, 0.25), (0, 1), (0, 0))).snapshot()
    miss = {"time": START, "score": 0.25, "actual": "1", "predicted": "0", "position": None}
    for query in ("outcome=fn", "model=default&outcome=fn&class=true", "outcome=fp&class=0.0"):
        assert get(snapshot, query) == (200, [miss])


@pytest.mark.parametrize(
    ("query", "status", "words"),
    [
        ("model=a", 400, "`outcome` must be fn"),
        ("model=a&outcome=tp", 400, "not 'tp'"),
        ("model=a&outcome=fn&outcome=fp", 400, "more than once"),
        ("model=a&outcome=fn&clas=1", 400, "no parameter 'clas'"),
        ("outcome=fn", 400, "several: 'a', 'b'"),
        ("model=c&outcome=fn", 404, "no model 'c'"),
        ("model=a&outcome=fn&class=cat", 404, "no class 'cat'"),
        ("model=a&outcome=fn&class=" + "x" * 300, 404, "no class 'xx"),
        ("model=a&outcome=fn&segment=eu", 400, "go together"),
        ("model=a&outcome=fn&field=plan&segment=eu", 404, "'plan' is no segment field"),
        ("model=a&outcome=fn&field=region&segment=us", 404, "no segment 'us'. It has: 'eu'"),
    ],
)
def test_a_bad_query_is_told_its_cause(query, status, words):
    driver = Driver(segments=["region"]).send([{"model": name, "predicted": 0, "region": "eu"} for name in "ab"])
    code, text = get(driver.snapshot(), query)
    assert code == status and words in text


@pytest.mark.parametrize(
    ("settings", "pairs", "kind", "status"),
    [
        ({"examples": {"keep": 0}}, [(1, 0), (0, 0)], "off", 404),
        ({}, [("fraud", 1), ("ok", 0)], "mismatched_labels", 409),
        ({}, [("Fraud", "fraud"), ("fraud", "fraud"), ("ok", "ok")], "ambiguous_labels", 409),
        ({"classes": ["a", "b"]}, [("x", "y"), ("y", "y"), ("x", "x")], "undeclared_labels", 409),
    ],
)
def test_where_none_can_be_listed_the_reason_is_given(settings, pairs, kind, status):
    snapshot = Driver(**settings).send(events(*pairs) * 200).snapshot()
    absence = why_no_examples(snapshot.models[0])
    assert (absence.kind, listed(snapshot), listed(snapshot, "fp")) == (kind, [], [])
    assert get(snapshot, "outcome=fn") == (status, absence.words + "\n")


def test_defaults_are_no_false_alarms_while_no_label_matches_but_an_unfair_sample_has_real_ones(rig):
    flags = [{"id": number, "predicted": number % 2} for number in range(400)]
    monitor = rig(kafka={"labels_topic": "labels"}, labels={"default_label": "0", "default_after": "1h"})
    monitor.send(flags).label([(f"x{number}", 1) for number in range(20)]).wait(2 * HOUR).age()
    assert why_no_examples(monitor.snapshot().models[0]).kind == "unmatched_labels"
    monitor = rig(kafka={"labels_topic": "labels"}).send(flags).label([(number, 0) for number in range(1, 400, 2)])
    assert monitor.result()["withheld"] == "biased_labels" and len(listed(monitor.snapshot(), "fp")) == 100


def test_keep_has_a_limit():
    with pytest.raises(MonitorError, match=r"examples\.keep.*1,?000"):
        load_settings({"examples": {"keep": 1001}}, {}, {})
