import math
import random
from collections import defaultdict
from copy import deepcopy

import numpy as np
import pytest

from monitor import wiring
from monitor.events import declared, decoder
from monitor.join import join, key_index, names
from monitor.join.by_columns import ByColumns
from monitor.tracking import vocabulary
from monitor.tracking.model import Accumulator
from tests.end_to_end.streams import confusion_of
from tests.join.oracle import Oracle
from tests.rig import JOINED, START
from tests.services.monitor import result_in

CLASSES, MODELS = ["ok", "fraud", "abuse"], ["v1", "v2"]


@pytest.fixture
def folded(monkeypatch):
    """What reaches the ledger: by model, each pair with all that it carries, and each move to another class."""
    seen = {"pairs": defaultdict(list), "moves": defaultdict(list)}

    def described(model, events):
        classes = model.state.classes.names
        scores = events.class_scores.tolist() if events.class_scores else [{}] * len(events)
        hosts = events.names["host"].tolist() if "host" in events.names else [None] * len(events)
        columns = events.arrays["serial"], events.predicted, np.nan_to_num(events.scores_of(-1), nan=-1), events.time
        return [
            (serial, classes[predicted], score, time, host, {classes[code]: each for code, each in own.items()})
            for serial, predicted, score, time, host, own in zip(*columns, hosts, scores, strict=True)
        ]

    class Witness(Accumulator):
        def add(self, increment):
            pairs, classes = increment.events.where(~increment.events.arriving), self.model.state.classes.names
            rows = zip(described(self.model, pairs), pairs.actual, strict=True)
            seen["pairs"][self.model.name] += [(*row, classes[code]) for row, code in rows]

        def retract(self, retraction):
            classes = self.model.state.classes.names
            rows = zip(described(self.model, retraction.was), retraction.was.actual, retraction.actual, strict=True)
            seen["moves"][self.model.name] += [(row, classes[was], classes[code]) for row, was, code in rows]

    more = [declared.numbers("serial", "serial"), declared.names("host", "host")]
    monkeypatch.setattr(decoder, "declared_columns", lambda *given: declared.declared_columns(*given) + more)
    monkeypatch.setattr(wiring, "ACCUMULATORS", (*wiring.ACCUMULATORS, Witness))
    return seen


def expected_row(prediction):
    event = prediction.event
    own = event["serial"], event["predicted"], event.get("score", -1), prediction.counted_at
    return *own, event.get("host"), event.get("scores", {})


def ids(chance, step, count):
    """Mostly ids of about this time; some from long before, some yet to come, and some that keep coming."""
    kinds = {
        lambda: step * 40 + chance.randrange(-40, 40): 10,
        lambda: step * 40 + chance.randrange(-200, 200): 10,
        lambda: step * 40 + chance.randrange(-2000, 2000): 2,
        lambda: f"used again {chance.randrange(100)}": 6,
        lambda: "constant": 1,
    }
    return [kind() for kind in chance.choices(list(kinds), list(kinds.values()), k=count)]


def predictions(chance, step, classes):
    events, model = [], MODELS[chance.random() < 0.15]
    for row, key in enumerate(ids(chance, step, chance.choice([1, 20, 60]))):
        optional = {
            "actual": (0.1, chance.choice(classes)),
            "score": (0.8, chance.random()),
            "scores": (0.2, {"ok": chance.random(), classes[-1]: chance.random()}),
            "host": (0.3, chance.choice(["a", "b", "h" * 150])),
        }
        event = {"id": key, "model": model, "serial": step * 100 + row, "predicted": chance.choice(classes)}
        events.append(event | {name: value for name, (share, value) in optional.items() if chance.random() < share})
    return events


def labels(chance, step):
    keys = ids(chance, step, chance.choice([1, 20, 60]))
    return [{"id": key, "actual": chance.choices([*CLASSES, "junk"], [6, 3, 1, 1])[0]} for key in keys]


@pytest.mark.parametrize("has_default", [False, True], ids=["no default", "a default label"])
@pytest.mark.parametrize("seed", range(4))
def test_random_streams_join_as_they_do_one_record_at_a_time(rig, folded, monkeypatch, seed, has_default):
    chance, by_columns, add = random.Random(seed), [], ByColumns.add
    monkeypatch.setattr(ByColumns, "add", lambda *given: by_columns.append(done := add(*given)) or done)
    monkeypatch.setattr(join, "SWEEP_SIZE", 120)
    monkeypatch.setattr(key_index, "_ITEMS_PER_MERGE_STEP", 50)
    if seed == 3:
        monkeypatch.setattr(names, "_MOST_NAMES", 4)

    def terms(max_age, delay):
        default = {"default_label": "ok", "default_after": f"{delay}s"} if has_default else {}
        return {"max_age": f"{max_age}s"} | default

    # Declared classes take junk for another. A model that is full refuses it.
    classes = {"classes": CLASSES} if seed == 1 else {}
    if seed == 3:
        monkeypatch.setattr(vocabulary, "MAX_CLASSES", 2)
        monkeypatch.setattr(vocabulary, "_ESTABLISHED", math.inf)
    monitor = rig(windows=["24h"], labels=terms(300, 100), **classes, **JOINED)
    oracle = Oracle(300, *(("ok", 100) if has_default else (None, None)), CLASSES[:2] if seed == 3 else None)
    saved, records = None, 0
    for step in range(150):
        monitor.wait(10)
        before = [each.counted_as for each in oracle.pairs]
        action = chance.choices(["predictions", "labels", "save", "sweep", "crash"], [8, 6, 2, 3, 1])[0]
        if action in ("predictions", "labels"):
            batch = (
                predictions(chance, step, CLASSES[:2] if seed == 3 else CLASSES)
                if action == "predictions"
                else labels(chance, step)
            )
            times = [monitor.now - chance.choice([0, 0, 5, 50, 400]) * round(chance.random(), 1) for _ in batch]
            monitor.send(batch, times, action)
            records += len(batch)
            for record, time in zip(batch, times, strict=True):
                oracle.add(record, time)
        elif action == "sweep":
            watermark = monitor.now - chance.choice([0, 30])
            while monitor.save().join.sweep(watermark):
                pass
            monitor.engine.fold(monitor.now)
            oracle.sweep(watermark)
        elif action == "crash" and saved and saved.arrivals:
            if chance.random() < 0.5:
                for file in list(monitor.folder.glob("*-index-*"))[:1]:
                    file.unlink()
            oracle = deepcopy(saved)
            before = [each.counted_as for each in oracle.pairs]
            if seed == 2:
                oracle.max_age, delay = chance.choice([(200, 150), (300, 100), (500, 20)])
                oracle.delay = oracle.delay and delay
            monitor.restart(labels=terms(oracle.max_age, oracle.delay))
        if action in ("save", "sweep"):
            monitor.save()
            oracle.save()
            saved = deepcopy(oracle)

        for model in MODELS:
            pairs, moves = folded["pairs"].pop(model, []), folded["moves"].pop(model, [])
            own = [(at, each) for at, each in enumerate(oracle.pairs) if each.event["model"] == model]
            new = [expected_row(each) for at, each in own if at >= len(before)]
            order = sorted if action == "sweep" else list
            assert order(row[:-1] for row in pairs) == order(new), step
            counted = {each.event["serial"]: before[at] for at, each in own if at < len(before)}
            counted |= {row[0]: row[-1] for row in pairs}
            for row, was, label in moves:
                assert counted[row[0]] == was and row in [expected_row(each) for _, each in own]
                counted[row[0]] = label
            assert counted == {each.event["serial"]: each.counted_as for _, each in own}, step
        counts = monitor.join.counts()
        assert {name: getattr(counts, name) for name in oracle.counts} == oracle.counts, step

    report = monitor.report()
    assert monitor.joins() == +oracle.counts and len(+oracle.counts) >= 8
    assert (report["events"], report["rejected"].get("too_many_classes", 0)) == (len(oracle.arrivals), oracle.refused)
    assert report["join"]["mean_delay_seconds"] == pytest.approx(np.mean(oracle.delays))
    for model in MODELS:
        pairs = [each.event | {"actual": each.counted_as} for each in oracle.pairs if each.event["model"] == model]
        assert result_in(report, model=model)["confusion"] == confusion_of(pairs)
    assert 0.2 < sum(len(rows) for rows, _ in by_columns) / records < 0.8  # Both ways of working were tried.
    while monitor.save().join.sweep(START + 10**6):
        pass
    assert monitor.save().checkpoints.connection.execute("SELECT count(*) FROM pending").fetchone() == (0,)
    assert not list(monitor.folder.glob("*-index-*"))
