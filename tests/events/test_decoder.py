import json
import random

import pytest

from monitor.config.settings import Settings
from monitor.events.decoder import Decoder
from monitor.events.payloads import MAX_DEPTH, MAX_RECORD_BYTES
from monitor.events.records import Records, Slices
from monitor.text import MAX_LABEL_LENGTH
from tests.driver import Driver, events
from tests.services.monitor import series_in, value_in

GOOD = {"actual": 1, "predicted": 1, "score": 0.5}


def nested(depth):
    return b'{"predicted": 1, "x": ' + b"[" * (depth - 1) + b"]" * (depth - 1) + b"}"


@pytest.mark.parametrize(
    ("record", "reason", "words"),
    [
        (None, "empty", "no value"),
        (b"", "empty", "no value"),
        (b"{", "malformed", "not JSON"),
        (b'{"predicted": 1}{"predicted": 1}', "malformed", "not JSON"),
        (b"[1, 0]", "malformed", "not an object"),
        (b'{"predicted": "\xff"}', "malformed", "UTF-8"),
        (b"\0\0\0\0\1\2", "malformed", "`schema_registry`"),
        (b'{"predicted": 1, "x": "' + b"a" * MAX_RECORD_BYTES + b'"}', "too_large", "1,048,576"),
        (nested(MAX_DEPTH + 1), "too_deep", "100"),
        (b"[" * 500_000, "too_deep", "100"),
        ({"actual": 1}, "no_prediction", "`fields.predicted`"),
        (GOOD | {"actual": [1]}, "invalid_label", "`actual`"),
        (GOOD | {"model": {}}, "invalid_label", "`model`"),
        (GOOD | {"predicted": "x" * (MAX_LABEL_LENGTH + 1)}, "label_too_long", "256"),
        ({"actual": 1, "score": "high"}, "invalid_score", "'high'"),
        ({"actual": 1, "scores": {"0": 0.1, "1": "high"}}, "invalid_score", "`scores.1`"),
        ({"actual": 1, "scores": [0.1, 0.9]}, "invalid_score", "`classes`"),
        (GOOD | {"scores": {str(index): 0 for index in range(1001)}}, "too_many_classes", "1,000"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_record_is_counted_with_its_position_and_cause(record, reason, words):
    report = Driver(fields={"timestamp": "at"}).send([GOOD, record, GOOD]).report()
    assert (report["events"], report["rejected"]) == (2, {reason: 1})
    assert report["rejection_examples"][reason].startswith("record 1: ")
    assert words in report["rejection_examples"][reason]


@pytest.mark.parametrize(
    ("fault", "value", "words"),
    [
        ({"score": "n/a"}, "score", "'n/a'"),
        ({"score": True}, "score", "True"),
        ({"score": [0.5]}, "score", "[0.5]"),
        ({"score": "high", "scores": 0.3}, "score", "'high'"),
        ({"score": None, "scores": [0.3, 0.7]}, "score", "`classes`"),
        ({"at": "teatime"}, "time", "'teatime'"),
        ({"at": "01/02/2024"}, "time", "`date_order"),
    ],
    ids=str,
)
def test_an_unreadable_score_or_time_costs_only_itself(fault, value, words):
    driver = Driver(fields={"timestamp": "at"}).send([GOOD, GOOD | {"predicted": 0} | fault, GOOD | {"actual": 0}])
    report = driver.report()
    assert (report["events"], report["rejected"], report["unreadable"]) == (3, {}, {value: 1})
    assert report["unreadable_examples"][value].startswith("record 1: ")
    assert words in report["unreadable_examples"][value]
    assert driver.figures()["recall"] == 0.5
    assert driver.result("5m")["labelled"] == (2 if value == "time" else 3)
    assert value_in(driver.series(), "classifier_monitor_unreadable_values_total", field=value) == 1


def test_an_event_that_is_rejected_is_not_also_counted_as_unreadable():
    report = Driver(classes=["0", "1"]).send([GOOD | {"scores": {"2": 1}, "score": "high"}]).report()
    assert (report["rejected"], report["unreadable"]) == ({"unknown_class": 1}, {})


def test_a_dead_model_pages_though_none_of_its_times_can_be_read():
    driver = Driver(fields={"timestamp": "at"}, objectives=[{"metric": "recall", "min": 0.8}])
    for _ in range(30):
        driver.send([{"actual": row % 2, "predicted": 0, "at": "teatime"} for row in range(100)]).wait(10).snapshot()
    assert driver.states() == ["breached"]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("infinity", [float("inf"), "inf", "Infinity", "1e999", 10**400], ids=range(5))
@pytest.mark.parametrize("direction", ["higher", "lower"])
def test_infinite_scores_rank_at_the_ends(infinity, direction):
    below = "-" + infinity if isinstance(infinity, str) else -infinity
    scores = [infinity, infinity, 4.2, 0.7, below, 0.3, 0.9, 2.5]
    driver = Driver(score_direction=direction, objectives=[{"metric": "recall", "min": 0.5}])
    figures = driver.send(
        events(*zip([1] * 4 + [0] * 4, [1, 1, 1, 0, 0, 0, 0, 1], scores, strict=True)) * 800
    ).figures()
    assert (figures["recall"], figures["false_positive_rate"]) == (0.75, 0.25)
    assert figures["roc_auc"] == (0.875 if direction == "higher" else 0.125)
    assert "Inf" not in driver.exposition()


@pytest.mark.parametrize(
    "record",
    [
        nested(MAX_DEPTH),
        json.dumps({"predicted": 1, "text": '[{\\"' * 500}).encode(),
        b'\xef\xbb\xbf{"predicted": 1}',
        b'{"predicted": 1, "score": NaN, "actual": NaN}',
        b'{"score": " 1e-3 "}',
        b'{"predicted": 1, "score": ""}',
    ],
    ids=range(6),
)
def test_odd_but_sound_records_are_accepted(record):
    assert Driver().send([record]).report()["events"] == 1


def in_one_buffer(values):
    """With brackets between them, as a key or a header may have."""
    return Slices.of([part for value in values for part in (b"[" * 200, value or b"")])[1::2]


@pytest.mark.parametrize("held", [list, in_one_buffer])
@pytest.mark.parametrize("seed", range(2))
def test_the_limits_hold_wherever_a_record_lies_in_a_batch(seed, held):
    chance = random.Random(seed)
    wide = json.dumps(GOOD | {"x": [{}] * 2 * MAX_DEPTH}).encode()
    padded = [json.dumps(GOOD | {"x": "a" * size}).encode() for size in (0, 600, 70_000)]
    at_size_limit = padded[0].ljust(MAX_RECORD_BYTES)
    in_objects = b'{"predicted": 1, "x": ' * (MAX_DEPTH + 1) + b"1" + b"}" * (MAX_DEPTH + 1)
    faulty = [("too_deep", nested(MAX_DEPTH + 1)), ("too_deep", in_objects), ("too_large", at_size_limit + b" ")]
    decoder = Decoder(Settings(), joins_labels=False)
    for _ in range(30):
        values = chance.choices([*padded, wide, nested(MAX_DEPTH), None, at_size_limit], [9, 9, 9, 3, 3, 3, 0.2], k=40)
        row = chance.choice([0, chance.randrange(40), 39])
        reason, values[row] = chance.choice(faulty)
        found = decoder.events(Records("topic", held(values), "record {}".format), 0).sieve.rejections
        assert [(each.reason, each.count, each.position) for each in found if each.reason != "empty"] == [
            (reason, 1, f"record {row}")
        ]


def test_paths_reach_into_nested_data_and_a_whole_key_wins():
    driver = Driver(fields={"actual": "truth.label", "predicted": "out.0.class", "score": 'p "1"'})
    driver.send(
        [{"truth": {"label": 1}, "out": [{"class": 0}], 'p "1"': 0.2}, {"truth.label": 0, "out": 5, 'p "1"': 0.1}]
    )
    result = driver.result()
    assert (result["labelled"], result["confusion"], result["classes"]["1"]["roc_auc"]) == (2, {"1": {"0": 1}}, 1)


SCALARS = [
    *(None, True, False, 0, 1, -1, 0.5, 1e308, -1e308, 5e-324, 10**30, 10**400, float("nan"), float("inf")),
    *(
        "",
        " ",
        "1",
        "a",
        "A",
        "0.5",
        "nan",
        "\ud800",
        '"',
        "\\",
        "\n",
        "\r",
        "\x00",
        "\u2028",
        "é",
        "x" * 300,
        "__other__",
    ),
    *(1_800_000_000, 1_799_999_000_000, "2027-01-15T08:00:00Z", "0001-01-01", "9999-12-31T23:59:59-23:00"),
]
FIELDS = ["actual", "predicted", "score", "scores", "model", "at", "region", "other"]


def arbitrary_json(chance, depth=0):
    kind = chance.random()
    if kind < 0.85 or depth > 2:
        return chance.choice(SCALARS)
    items = [arbitrary_json(chance, depth + 1) for _ in range(chance.randrange(4))]
    return items if kind < 0.92 else {str(chance.choice(SCALARS)): item for item in items}


def arbitrary_record(chance):
    kind = chance.random()
    if kind < 0.1:
        return chance.choice(
            [None, chance.randbytes(chance.randrange(40)), json.dumps(arbitrary_json(chance)).encode()]
        )
    event = GOOD | {field: arbitrary_json(chance) for field in chance.sample(FIELDS, chance.randrange(4))}
    record = bytearray(json.dumps(event).encode())
    if kind < 0.25:
        start = chance.randrange(len(record))
        record[start : start + chance.randrange(3)] = chance.randbytes(chance.randrange(3))
    return bytes(record)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(12))
def test_arbitrary_records_are_each_accepted_or_rejected_once_and_the_gauges_parse(seed):
    chance = random.Random(seed)
    settings = chance.choice(
        [{}, {"classes": ["1", "0", "a"]}, {"threshold": 0.5}, {"positive": "a", "score_direction": "lower"}]
    )
    settings |= {"fields": {"timestamp": "at"}, "segments": ["region"], "windows": ["5m", "50"]}
    settings["objectives"] = [{"metric": "recall", "min": 0.8}, {"metric": "roc_auc", "min": 0.7}]
    records = [arbitrary_record(chance) for _ in range(600)]
    driver = Driver(seed % 3 > 0, **settings).send(records, batch=chance.choice([3, 50, 600]))

    report, series = driver.report(), series_in(driver.exposition())
    assert report["events"] + sum(report["rejected"].values()) == len(records)
    assert value_in(series, "classifier_monitor_events_total") == report["events"] > 100
    assert len({(each.name, *sorted(each.labels.items())) for each in series}) == len(series)
    singly = Driver(**settings)
    for record in records:
        singly.engine.take(singly.records([record]), singly.now)
    assert all(singly.report()[each] == report[each] for each in ("rejected", "unreadable"))
