"""A sample of each feature's state, and of workers' summaries, with what the release that stored it then showed."""

import gzip
import tempfile
from contextlib import closing
from pathlib import Path

import msgspec
import numpy as np

from benchmarks.estimates import calibrated
from monitor.outputs.examples import examples_json
from monitor.state.schema import FORMAT
from monitor.workers import summary
from tests import fraud
from tests.driver import report_of
from tests.incidents.reference import FIELDS
from tests.incidents.test_live import RANGES, story
from tests.rig import DAY, HOUR, START, Rig
from tests.state import join_story
from tests.tracking.test_estimates import RECALL, rows, weakening_unseen
from tests.workers.test_summaries import Fleet, summaries

TESTS = Path(__file__).parents[1]
BY_INCIDENT = {"fields": FIELDS, "segments": ["rack"], "objectives": [{"metric": "incident_recall", "min": 0.7}]}
OF_WORKERS = {"fields": {"weight": "weight", "version": "version"}, "segments": ["region"], "examples": {"ids": True}}


def payments(monitor):
    replay = fraud.Replay(monitor, 0.01)
    for release in (fraud.sound("1"), fraud.flooding("2"), fraud.sound("3")):
        replay.run(DAY, release, 4 * HOUR)


def hosts(monitor):
    for host, text in {"a": "..ic..f..ii." * 20, "b": ".ii.." * 40 + "i", "c": "..f" * 30}.items():
        monitor.send(story(text, host, rack=host < "c"))
    monitor.wait(HOUR).send(story(".", "c", monitor.now))


def postmortems(monitor):
    hosts(monitor)
    ranges = [{"host": "a", "start": START - at, "end": START - at + 2} for at in (998, 901, 880)]
    monitor.send([*ranges, {"host": "b", "start": START - 850}], topic="incidents").wait(HOUR)


def joins(monitor):
    for second, max_age, records in join_story.BEFORE:
        monitor.wait(START + second - monitor.now).save().restart(labels={"max_age": f"{max_age}s"})
        monitor.send(records, topic=join_story.topic_of(records)).age()


def features():
    """Each one's settings, and what its monitor is sent."""
    sooner = fraud.settings() | {"examples": {"ids": True}, "windows": ["1h", "100"]}
    sooner["labels"] |= {"default_after": "36h"}
    return {
        "payments": (sooner, payments),
        "joins": (join_story.SETTINGS | {"labels": {"max_age": "3000s"}}, joins),
        "estimates": (
            {"objectives": [*RECALL, {"metric": "roc_auc", "min": 0.6}], "windows": ["1h"]},
            weakening_unseen,
        ),
        "incidents": (BY_INCIDENT, hosts),
        "ranges": (BY_INCIDENT | {"kafka": RANGES, "incidents": {"settle": "1m"}}, postmortems),
    }


def shown_by(snapshot):
    examples = {each.name: [examples_json(each, side, None) for side in ("fn", "fp")] for each in snapshot.models}
    return report_of(snapshot) | {"examples": examples}


def sample_of(number, name):
    return TESTS / f"state/format-{number}-{name}.msgpack.gz"


def load(file):
    return msgspec.msgpack.decode(gzip.decompress(file.read_bytes()))


def store(file, **sample):
    with file.open("xb") as new:
        new.write(gzip.compress(msgspec.msgpack.encode(sample), mtime=0))


def store_states():
    for name, (settings, tell) in features().items():
        with tempfile.TemporaryDirectory() as folder:
            with closing(Rig(Path(folder), **settings)) as monitor:
                tell(monitor)
                shown = shown_by(monitor.snapshot())
                monitor.save().checkpoints.connection.execute("VACUUM")
            state = monitor.file.read_bytes()
        store(sample_of(FORMAT, name), settings=settings, time=monitor.now, state=state, shown=shown)


def store_summaries():
    random, fleet, messages = np.random.default_rng(0), Fleet(**OF_WORKERS), []
    for number, worker in enumerate(("one", "two")):
        events = calibrated(random, 1000)
        events |= {"weight": np.where(events["predicted"], 1, 5), "region": random.choice(["eu", "us"], 1000)}
        sent = [each | {"version": worker} for each in rows(events, np.arange(1000) < 700, 1000 * number)]
        times = np.linspace(START - 1800, START, 1001)
        messages += summaries([*sent, {"id": "bare"}], worker=worker, times=times, **OF_WORKERS)
    fleet.take(messages)
    file = TESTS / f"workers/format-{summary.FORMAT}.msgpack.gz"
    store(file, settings=OF_WORKERS, messages=messages, shown=shown_by(fleet.engine.snapshot(fleet.now)))
