"""However input is cut into chunks, each record is counted or rejected just the same, and none ends the process."""

import json
import random
from itertools import pairwise

import pytest

from monitor.sources.files import InputFile
from monitor.sources.files.stream import ByteStream
from tests.driver import Driver
from tests.end_to_end.streams import confusion_of, counts_in
from tests.services.monitor import Service, monitor, result_in
from tests.services.registry import Registry

SETTINGS = {"segments": ["region"], "fields": {"timestamp": "at"}, "objectives": [{"metric": "recall", "min": 0.8}]}
TIME = 1_800_000_000
SEEDS = range(25)
COLUMNS = ("actual", "predicted", "score", "region", "at")
BAD_ROWS = ["1,0", "1", "1,0,0.5,eu,1800000000,surplus", "1,,high,eu,", "1,,,eu,noon", "1,,,eu,", "Total,9,9,,"]
BAD_LINES = ['{"actual": 1, "predic', "[1, 0]", "7", "null", '{"predicted": [1]}', '{"actual": 1}', "}{", '{"a": "\\ud']
AVRO = {
    "type": "record",
    "name": "Event",
    "fields": [
        {"name": name, "type": kind}
        for name, kind in zip(COLUMNS, ("int", "int", "double", "string", "long"), strict=True)
    ],
}


def mixed(chance, spell, bad):
    """Good events, and their records among bad ones. The first record is good."""
    good = [
        dict(zip(COLUMNS, (*chance.choices((0, 1), k=2), chance.random(), chance.choice("ab"), TIME), strict=True))
        for _ in range(chance.randrange(1, 30))
    ]
    first, *rest = map(spell, good)
    rest += [bad() for _ in range(chance.randrange(1, 30))]
    chance.shuffle(rest)
    return good, [first, *rest]


def cut(chance, whole):
    places = chance.sample(range(1, len(whole)), min(chance.choice([0, 1, 5, 50, 5000]), len(whole) - 1))
    return [whole[start:end] for start, end in pairwise([0, *sorted(places), len(whole)])]


def assert_counts(driver, good, records):
    report = driver.report()
    assert (report["events"], sum(report["rejected"].values())) == (len(good), len(records) - len(good))
    assert counts_in(report)["default", "all"] == (len(good), confusion_of(good))
    assert "classifier_outcomes" in driver.exposition()


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("form", ["csv", "jsonl"])
def test_a_file_that_arrives_in_pieces(form, seed, tmp_path, monkeypatch):
    chance = random.Random(seed)
    if form == "csv":
        good, lines = mixed(chance, lambda each: ",".join(map(str, each.values())), lambda: chance.choice(BAD_ROWS))
    else:
        good, lines = mixed(chance, json.dumps, lambda: chance.choice(BAD_LINES))
    header, newline = [",".join(COLUMNS)] * (form == "csv"), chance.choice(["\n", "\r\n"])
    pieces = iter(cut(chance, (newline.join(header + lines) + chance.choice(["", newline])).encode()))
    monkeypatch.setattr(ByteStream, "_receive", lambda stream: next(pieces, b""))
    (path := tmp_path / "pipe").touch()

    driver = Driver(seed % 2 == 0, **SETTINGS)
    with InputFile(str(path), driver.engine.decoder.keys) as file:
        for chunk in file:
            driver.engine.take(chunk, driver.now)
            if chance.random() < 0.5:
                driver.engine.fold(driver.now)
    driver.engine.fold(driver.now)
    assert_counts(driver, good, lines)


@pytest.fixture(scope="module")
def registry():
    with Registry() as running:
        yield running


@pytest.mark.parametrize("seed", SEEDS)
def test_avro_records_in_any_batches(registry, seed):
    chance, schema = random.Random(seed), registry.register(AVRO)
    whole = schema.framed(dict(zip(COLUMNS, (1, 0, 0.5, "eu", TIME), strict=True)))

    unregistered = b"\0\0\0\xff\xff" + whole[5:]

    def bad():
        return chance.choice([None, whole[: chance.randrange(len(whole))], whole + b"\0", unregistered])

    good, records = mixed(chance, schema.framed, bad)
    driver = Driver(schema_registry={"url": registry.url}, **SETTINGS)
    for batch in cut(chance, records):
        driver.send(batch)
    assert_counts(driver, good, records)


def test_a_file_whose_last_row_is_cut_short():
    done = monitor("report", "-", "--format", "json", input="actual,predicted,score\n0,1,0.7\n1,1,0.8\n0,0")
    report = json.loads(done.stdout)
    assert (report["events"], report["rejected"]) == (2, {"malformed": 1})


def test_a_short_row_alone_on_a_pipe():
    with Service("run", "--input", "-") as service:

        def write(text):
            service.process.stdin.write(text)
            service.process.stdin.flush()

        write(b"actual,predicted,score\n1,1,0.8\n")
        service.report_at(1)
        write(b"1,0\n")
        service.report_when(lambda report: report["rejected"] == {"malformed": 1})
        write(b"0,0,0.2\n")
        assert result_in(service.report_at(2))["confusion"] == {"1": {"1": 1}, "0": {"0": 1}}
