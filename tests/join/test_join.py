import random
from itertools import permutations

import pytest
from sklearn.metrics import brier_score_loss

from monitor.tracking import vocabulary
from tests.end_to_end.streams import REGIONS, assert_describes, confusion_of, counts_in, labels_of, stream, unlabelled
from tests.rig import DAY, HOUR, JOINED, MINUTE, START, records
from tests.services.monitor import as_json, result_in

FLAGGED = {"id": "a", "predicted": 1}


@pytest.mark.parametrize("label_first", [False, True])
def test_a_pair_enters_the_windows_when_it_completes(rig, label_first):
    monitor = rig(**JOINED).send([{"id": "long expired", "predicted": 0}], START - 99 * DAY).age()
    steps = [lambda: monitor.send([FLAGGED]), lambda: monitor.label([("a", 1)])]
    steps[label_first]()
    assert monitor.joins() == {"early_labels" if label_first else "pending": 1, "expired": 1}
    monitor.wait(2 * DAY).age().restart()
    steps[not label_first]()
    assert monitor.result("5m")["confusion"] == monitor.result()["confusion"] == {"1": {"1": 1}}
    report = monitor.report()
    assert (report["events"], monitor.joins()) == (2, {"matched": 1, "expired": 1})
    assert report["join"]["mean_delay_seconds"] == (0 if label_first else 2 * DAY)


def test_ids_may_be_in_the_key_and_in_a_header(rig):
    monitor = rig(fields={"id": "@key"}, labels={"fields": {"id": "@header:order", "actual": "review.is"}}, **JOINED)
    monitor.send([{"predicted": 1}, {"predicted": 0}, {"predicted": 0}], keys=[b"17", b"18", None])
    reviews = [{"review": {"is": 0}}, {"review": {"is": 1}}, {"review": {"is": 1}}, {}]
    monitor.send(reviews, topic="labels", headers=[{"order": b"17"}, {"order": b"18"}, {}, {"order": b"17"}])
    assert monitor.result()["confusion"] == {"0": {"1": 1}, "1": {"0": 1}}
    assert monitor.report()["rejected"] == {"no_id": 2, "no_label": 1}


def test_a_number_and_its_text_are_one_id(rig):
    monitor = rig(**JOINED).send([{"id": 7, "predicted": 1}]).label([("7", 1), ("007", 0)])
    assert monitor.joins() == {"matched": 1, "early_labels": 1}


def test_one_topic_may_carry_both(rig):
    events = stream(300)
    mixed = unlabelled(events[:200]) + [{"id": key, "actual": label} for key, label in labels_of(events[:200])]
    random.Random(0).shuffle(mixed := mixed + events[200:] + [{"id": "neither"}])
    monitor = rig(kafka={"labels_topic": "predictions"}).send(mixed[:250]).send(mixed[250:])
    assert_describes(monitor.result(), events)
    assert (monitor.report()["events"], monitor.report()["rejected"]) == (300, {"no_label": 1})


def test_one_label_serves_every_model(rig):
    monitor = rig(**JOINED).send([FLAGGED | {"model": "v1"}]).label([("a", 1)]).save().restart()
    monitor.send([{"id": "a", "predicted": 0, "model": "v2"}])
    assert [monitor.result(model=name)["confusion"] for name in ("v1", "v2")] == [{"1": {"1": 1}}, {"1": {"0": 1}}]
    monitor.wait(1).label([("a", 0)])
    assert [monitor.result(model=name)["confusion"] for name in ("v1", "v2")] == [{"0": {"1": 1}}, {"0": {"0": 1}}]


def test_repeats_count_once_and_are_counted(rig):
    monitor = rig(**JOINED).send([FLAGGED, FLAGGED]).label([("a", 1), ("a", "yes")]).wait(DAY).age().restart()
    result = monitor.send([FLAGGED]).label([("a", 1)]).result()
    assert (result["predictions"], result["confusion"]) == (1, {"1": {"1": 1}})
    assert monitor.joins() == {"matched": 1, "repeated_predictions": 2, "repeated_labels": 2}


@pytest.mark.parametrize("order", list(permutations(range(4))), ids=str)
def test_the_newest_of_two_classes_wins_over_a_third_label_in_any_order_of_reading(rig, order):
    monitor = rig(classes=["0", "1"], **JOINED)
    for step in order:
        if step:
            monitor.label([("a", {1: 0, 2: 1, 3: "junk"}[step])], START - 10 + step)
        else:
            monitor.send([FLAGGED], START - 10)
    report = monitor.wait(15 * DAY).age().age().report()
    assert result_in(report)["confusion"] == {"1": {"1": 1}}
    # A third label that meets the prediction first counts, until another is read.
    meets_first = max(order.index(0), order.index(3)) < min(order.index(1), order.index(2))
    assert report["rejected"] == ({} if meets_first else {"unknown_class": 1})
    assert monitor.joins() == {"matched": 1, "corrected": 2}


@pytest.mark.parametrize("label_first", [False, True])
def test_repeats_of_an_unusable_label_do_not_push_out_the_newest_usable_one(rig, label_first):
    monitor, labels = rig(classes=["ok", "fraud"], positive="fraud", **JOINED), ["ok", "fraud", *["in review"] * 20]
    steps = [
        lambda: monitor.send([{"id": "a", "predicted": "ok"}], START - 60),
        lambda: monitor.label([("a", label) for label in labels], [START - 50 + each for each in range(len(labels))]),
    ]
    steps[label_first]()
    steps[not label_first]()
    assert monitor.result()["confusion"] == {"fraud": {"ok": 1}}


def test_many_repeated_ids_are_pointed_out(rig):
    monitor = rig(**JOINED).send([{"id": key, "predicted": 1} for key in [*range(90), *range(10)]])
    assert monitor.report()["models"][0]["notices"] == {}
    [model] = monitor.send([{"id": 0, "predicted": 1}]).save().restart().report()["models"]
    assert model["notices"]["repeated_ids"].startswith("11 of 101 predictions")


def test_a_pair_that_is_corrected_twice_before_the_windows_take_it_moves_once(rig):
    monitor = rig(windows=["1h", "10"], **JOINED).send([FLAGGED | {"actual": "cat", "predicted": "cat"}]).save()
    for second, label in enumerate(["dog", "cow"], 1):
        monitor.engine.take(records("labels", as_json([{"id": "a", "actual": label}]), START + second), START + 2)
    monitor.wait(2).engine.fold(monitor.now)
    assert [monitor.result(window)["confusion"] for window in ("all", "1h", "10")] == [{"cow": {"cat": 1}}] * 3


@pytest.mark.parametrize("count", [1500, 18_000], ids=["exact", "past the exact range"])
def test_corrections_give_scikit_learns_figures_for_the_corrected_rows(rig, count):
    events, chance, third = stream(count), random.Random(1), count // 3
    wrong = {each["id"] for each in chance.sample(events, count // 5)}
    monitor = rig(windows=["5m", "1h", str(third)], segments=["region"], **JOINED)
    for start in range(0, count, third):
        part = events[start : start + third]
        monitor.wait(10 * MINUTE).send(unlabelled(part))
        monitor.label([(key, label ^ (key in wrong)) for key, label in labels_of(part)])
    corrections = [pair for pair in labels_of(events) if pair[0] in wrong]
    monitor.wait(1).label(corrections[::2]).save().restart().label(corrections[1::2]).save().restart()

    report = monitor.report()
    assert report["join"]["corrected"] == len(wrong)
    for window, held in {"all": events, "1h": events, "5m": events[-third:], str(third): events[-third:]}.items():
        assert_describes(result := result_in(report, window), held)
        brier = brier_score_loss([each["actual"] for each in held], [each["score"] for each in held])
        assert result["classes"]["1"]["brier"] == pytest.approx(brier, abs=1e-9)
    for region in REGIONS:
        own = [each for each in events if each["region"] == region]
        for window, held in {"all": own, "1h": own, str(third): own[-third:]}.items():
            assert_describes(result_in(report, window, segment={"region": region}), held)
    assert (result_in(report)["classes"]["1"]["roc_auc_max_error"] == 0) == (count == 1500)


def test_a_correction_leaves_alone_the_windows_and_segments_that_never_held_its_pair(rig):
    event = FLAGGED | {"actual": 1, "score": 0.5, "region": "eu"}
    monitor = rig(windows=["1h"], segments=["region"], **JOINED).send([event]).save()
    monitor.restart(segments=[]).save().restart(windows=["1h", "24h"])
    counts = counts_in(monitor.send([event | {"id": "b", "predicted": 0}]).label([("a", 0)]).report())
    both, second = (2, {"0": {"1": 1}, "1": {"0": 1}}), (1, {"1": {"0": 1}})
    assert counts["default", "all"] == counts["default", "1h"] == both
    assert counts["default", "24h"] == counts["default", "eu", "all"] == counts["default", "eu", "1h"] == second


@pytest.mark.parametrize("corrected", "abc")
def test_a_correction_tells_its_pair_from_those_that_look_like_it(rig, corrected):
    monitor = rig(windows=["2"], **JOINED).send([FLAGGED | {"id": key, "actual": 0, "score": 0.9} for key in "abc"])
    monitor.save().restart().wait(1).label([(corrected, 1)])
    held = monitor.snapshot().models[0].breakdowns[""].windows["2"].events(0)
    classes = monitor.ledger.models["default"].state.classes.names
    assert [classes[code] for code in held.actual] == [str(int(key == corrected)) for key in "bc"]


def test_the_text_of_a_label_that_is_no_class_is_gone_once_it_expires(rig, monkeypatch):
    monkeypatch.setattr(vocabulary, "MAX_CLASSES", 1)
    monitor = rig(**JOINED).send([FLAGGED]).label([("a", "private"), ("b", "private")])
    database = monitor.save().checkpoints.connection
    assert b"private".hex().upper() in "".join(database.iterdump())
    monitor.wait(15 * DAY).age()
    assert b"private".hex().upper() not in "".join(database.iterdump())


def test_labels_for_predictions_with_many_scores_are_folded_and_written_sooner(rig):
    scores = {f"class {number}": 0.001 for number in range(1000)}
    monitor = rig(windows=["1h"], **JOINED).send([{"id": key, "scores": scores} for key in range(1000)]).save()
    labels = as_json([{"id": key, "actual": "class 7" if key != 600 else None} for key in range(1000)])
    monitor.engine.take(records("labels", labels, START), START)
    assert 500 < monitor.joins()["matched"] < 999 and monitor.join.pending.unwritten > 30_000
    monitor.engine.fold(START)
    assert monitor.joins() == {"matched": 999, "pending": 1} and not monitor.save().join.pending.unwritten


def test_age_is_by_record_time_and_not_by_the_clock(rig):
    then = START - 100 * DAY
    monitor = rig(labels={"max_age": "1h"}, **JOINED)
    monitor.send([{"id": key, "predicted": 1} for key in "abc"], then).label([("orphan", 1)], then)
    assert monitor.age(then + HOUR - 1).joins() == {"pending": 3, "early_labels": 1}
    monitor.label([("a", 1), ("b", 1)], [then + HOUR - 1, then + HOUR + 1]).age(then + HOUR + 1)
    assert monitor.joins() == {"matched": 1, "expired": 2, "orphans": 1, "early_labels": 1}
    assert monitor.age(then + 3 * HOUR).joins() == {"matched": 1, "expired": 2, "orphans": 2}
    assert monitor.checkpoints.connection.execute("SELECT count(*) FROM pending").fetchone() == (0,)
    assert monitor.result()["labelled"] == 1


def test_a_record_dated_next_year_joins_as_of_now(rig):
    monitor = rig(**JOINED).send([FLAGGED], START + 365 * DAY).label([("a", 1)])
    assert monitor.result("5m")["confusion"] == {"1": {"1": 1}}


def partitioned_history(chance):
    """Five partitions of (time, topic, record): labels early, late, too late, repeated, corrected and missing."""
    partitions = [[] for _ in range(5)]
    for key in range(250):
        time = START - 20 * HOUR + chance.uniform(0, 10 * HOUR)
        for model in chance.sample(["v1", "v2"], chance.choice([0, 1, 1, 1, 2])):
            event = {"id": key, "model": model, "predicted": chance.randrange(2)}
            for again in range(chance.choice([1, 1, 2])):
                partitions[key % 2].append((time + again, "predictions", event))
        for _ in range(chance.choice([0, 1, 1, 2, 3])):
            label = {"id": key, "actual": chance.randrange(2)}
            chance.choice(partitions[2:]).append((time + chance.uniform(-1.5, 2) * HOUR, "labels", label))
    return [sorted(partition, key=lambda record: record[0]) for partition in partitions]


def pairs_in(partitions, model, default):
    everything = sorted((record for partition in partitions for record in partition), key=lambda record: record[0])
    predictions = {each["id"]: (time, each) for time, _, each in everything[::-1] if each.get("model") == model}
    labels = dict.fromkeys(predictions, default)
    for time, topic, each in everything:
        if topic == "labels" and each["id"] in predictions and abs(time - predictions[each["id"]][0]) < HOUR:
            labels[each["id"]] = each["actual"]
    return [predictions[key][1] | {"actual": label} for key, label in labels.items() if label is not None]


@pytest.mark.parametrize("default", [None, 0])
@pytest.mark.parametrize("seed", range(2))
def test_any_interleaving_of_partitions_joins_the_same_pairs_as_the_live_order(rig, seed, default):
    chance = random.Random(seed)
    history = partitioned_history(chance)
    labels = {"max_age": "1h"} | ({} if default is None else {"default_label": "0", "default_after": "20m"})

    def live(unread):
        return min(unread, key=lambda partition: partition[0][0]), 1

    def in_turns(unread):
        return chance.choice(unread), chance.randrange(1, 60)

    def one_by_one(unread):
        return unread[-(seed % 2)], 40

    for choose in (live, in_turns, one_by_one):
        monitor, unread = rig(windows=["24h"], labels=labels, **JOINED), [list(each) for each in history]
        while unread := [partition for partition in unread if partition]:
            if chance.random() < (0.05 if choose is live else 0.5):
                monitor.age(min(partition[0][0] for partition in unread))
                if monitor.ledger.events and chance.random() < 0.2:
                    monitor.restart()
            partition, count = choose(unread)
            times, topics, values = zip(*partition[:count], strict=True)
            del partition[:count]
            monitor.send(values, times, topics[0])
        report = monitor.age().report()
        for model in ("v1", "v2"):
            expected = confusion_of(pairs_in(history, model, default))
            assert [result_in(report, window, model)["confusion"] for window in ("all", "24h")] == [expected] * 2
        assert report["join"]["pending"] == report["join"]["early_labels"] == 0


def test_with_a_default_label_whole_cohorts_are_released_at_the_delay(rig):
    monitor = rig(labels={"default_label": "0", "default_after": "1d"}, **JOINED)
    monitor.send([FLAGGED, {"id": "b", "predicted": 0}, {"id": "c", "predicted": 0}]).wait(MINUTE).label([("a", 1)])
    monitor.wait(HOUR).send([{"id": "next cohort", "predicted": 1}])
    assert monitor.wait(22 * HOUR).age().result()["labelled"] == 0
    assert monitor.wait(HOUR).age().result("5m")["confusion"] == {"1": {"1": 1}, "0": {"0": 2}}
    assert monitor.joins() == {"pending": 1, "matched": 1, "defaulted": 2}
    late = monitor.wait(30 * MINUTE).label([("b", 1)])
    assert late.result("1h")["confusion"] == {"1": {"1": 1, "0": 1}, "0": {"0": 1}}
    assert late.result("5m")["labelled"] == 0


def test_a_shorter_delay_applies_to_new_predictions_and_splits_no_cohort(rig):
    monitor = rig(labels={"default_label": "0", "default_after": "1d"}, **JOINED)
    monitor.send([FLAGGED, {"id": "b", "predicted": 0}]).save()
    monitor.restart(labels={"default_label": "0", "default_after": "1h"}).send([{"id": "new", "predicted": 1}])
    assert monitor.label([("a", 1)]).wait(2 * HOUR).age().result()["confusion"] == {"0": {"1": 1}}
    assert monitor.wait(22 * HOUR).age().result("5m")["confusion"] == {"1": {"1": 1}, "0": {"0": 1}}
