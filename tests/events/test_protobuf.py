import random
import struct
import sys
from datetime import UTC, date, datetime

import msgspec
import pytest

from monitor.config.settings import Settings
from monitor.errors import MonitorError
from monitor.events.decoder import Decoder
from monitor.events.faults import Impossible, RegistryUnavailable, UnreadableRecord
from monitor.events.formats import unwraps
from tests.driver import Driver
from tests.end_to_end.streams import stream
from tests.protos import INFERENCE, Protos
from tests.rig import JOINED, START, records
from tests.services import wait_until
from tests.services.registry import Registry

SHOP = """
syntax = "proto3";
package shop;
import "google/protobuf/struct.proto";
import "google/protobuf/timestamp.proto";
import "google/protobuf/wrappers.proto";
import "google/type/date.proto";
message Prediction {
  optional int32 actual = 1; int32 predicted = 2; double score = 3; string region = 4; int64 id = 5;
}
message Label { int64 id = 1; int32 actual = 2; }
message Bare { int32 actual = 1; int32 predicted = 2; }
enum Verdict { VERDICT_UNSPECIFIED = 0; OK = 1; FRAUD = 2; }
enum Animal { CAT = 0; DOG = 1; }
message Rich {
  message Part { Animal animal = 1; float score = 2; Part inner = 3; }
  Verdict verdict = 1; google.protobuf.Int32Value wrapped = 2; google.protobuf.Timestamp at = 3;
  map<string, float> by_name = 4; map<int32, double> by_number = 5; repeated Part parts = 6;
  oneof answer { string word = 7; bool flag = 8; }
  uint64 large = 9; bytes data = 10; google.protobuf.Struct extra = 11; google.type.Date day = 12; Part part = 13;
  map<string, Part> named = 14;
}
"""


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    return Protos(tmp_path_factory.mktemp("shop"), SHOP)


@pytest.fixture
def registry():
    with Registry() as registry:
        yield registry


def reader(keys=("@record",), **settings):
    unwrap = unwraps(msgspec.convert(settings, Settings), keys, {})[0]

    def read(value, headers=None):
        def attempt():
            try:
                return [unwrap(value, headers or {}, "predictions")]
            except RegistryUnavailable as error:
                assert "not answered yet" in str(error)

        return wait_until(attempt)[0]

    return read


def refusal(read, *record):
    with pytest.raises(UnreadableRecord) as caught:
        read(*record)
    return f"{caught.value.reason}: {caught.value.detail}"


def test_protobuf_gives_the_report_that_json_does(shop):
    events = stream(500)
    for each in events[::7]:
        del each["actual"]
    encoded = [shop.encode("shop.Prediction", **each) for each in events]
    report = Driver(protobuf=shop.settings("shop.Prediction"), segments=["region"]).send(encoded).report()
    assert report == Driver(segments=["region"]).send(events).report()
    assert report["events"] == 500


def test_zero_is_a_class_and_an_unset_optional_label_is_missing(shop):
    driver = Driver(protobuf=shop.settings("shop.Prediction")).send([b"\x08\x00", b"\x08\x01", b"\x10\x01", b"", None])
    assert (driver.result()["predictions"], driver.result()["confusion"]) == (4, {"0": {"0": 1}, "1": {"0": 1}})
    assert driver.report()["rejected"] == {"empty": 1}
    assert driver.engine.decoder.advice == []


@pytest.mark.parametrize(
    ("field", "written", "read"),
    [
        ("verdict", "FRAUD", "FRAUD"),
        ("verdict", 0, None),
        ("verdict", 9, 9),
        ("wrapped", {"value": 0}, 0),
        ("wrapped", None, None),
        ("at", {"seconds": 1706695200, "nanos": 5_000_000}, datetime(2024, 1, 31, 10, 0, 0, 5000, UTC)),
        ("at", {"seconds": 2**62}, Impossible("timestamp")),
        ("at", None, None),
        ("day", {"year": 2024, "month": 1, "day": 31}, date(2024, 1, 31)),
        ("day", {"year": 2024}, Impossible("date")),
        ("by_name", {"cat": 0.7, "dog": 0}, {"cat": 0.7, "dog": 0}),
        ("by_number", {0: 0.25}, {"0": 0.25}),
        ("parts", [{}, {"animal": 1, "score": 0.1}], [{"animal": "CAT", "score": 0}, {"animal": "DOG", "score": 0.1}]),
        ("parts", [], None),
        ("flag", False, False),
        ("flag", None, None),
        ("large", 2**64 - 1, 2**64 - 1),
        ("data", "café".encode(), "café"),
        ("data", b"\1\0\0\0", b"\1\0\0\0"),
        ("extra", {"a": [1, None, {"b": "c"}]}, {"a": [1, None, {"b": "c"}]}),
    ],
)
def test_values(shop, field, written, read):
    found = reader([field], protobuf=shop.settings("shop.Rich"))(shop.encode("shop.Rich", **{field: written}))
    assert found.get(field) == read and found.keys() <= {field}


def test_a_float32_meets_the_threshold_that_it_was_written_as(shop):
    fields = {"score": "parts.*.score", "actual": "wrapped"}
    driver = Driver(protobuf=shop.settings("shop.Rich"), fields=fields, threshold=0.7)
    driver.send([shop.encode("shop.Rich", wrapped={"value": 1}, parts=[{"score": 0.7}, {"score": 0.6999999}])])
    assert driver.result()["confusion"] == {"1": {"1": 1, "0": 1}}


@pytest.mark.parametrize(
    ("message", "fields", "words"),
    [
        ("Bare", {}, "`actual` in shop.Bare reads as 0 when it is not set"),
        ("Rich", {"predicted": "word", "actual": "parts.*.animal"}, "reads as 'CAT'"),
        ("Rich", {"predicted": "word", "actual": "named.truth.animal"}, "reads as 'CAT'"),
        ("Prediction", {"score": ["score", "probability"]}, "never tried"),
        ("Prediction", {"actual": "region"}, None),
        ("Rich", {"predicted": "word", "actual": ["verdict", "wrapped", "flag", "data"]}, None),
        ("Label", {}, None),
    ],
)
def test_a_field_that_cannot_be_missing_is_pointed_out(shop, message, fields, words):
    advice = Driver(protobuf=shop.settings(f"shop.{message}"), fields=fields).engine.decoder.advice
    assert [words in each and "`optional`" in each for each in advice] == ([True] if words else [])


def test_labels_are_json_or_their_own_message_and_never_read_as_events(shop, rig):
    def joined(**own):
        monitor = rig(**JOINED, protobuf=shop.settings("shop.Prediction", **own))
        predictions = [shop.encode("shop.Prediction", id=number, predicted=1) for number in (1, 2)]
        monitor.engine.take(records("predictions", predictions, START, headers=[{}, {}]), START)
        monitor.engine.take(records("labels", [shop.encode("shop.Label", id=1, actual=0)], START, headers=[{}]), START)
        return monitor.send([{"id": 2, "actual": 1}], topic="labels", headers=[{}])

    assert joined(labels_message="shop.Label").result()["confusion"] == {"0": {"1": 1}, "1": {"1": 1}}
    without = joined()
    assert without.result()["confusion"] == {"1": {"1": 1}}
    assert "`protobuf.labels_message`" in without.ledger.rejections.examples["malformed"]


def test_damage_and_other_messages_are_rejected(shop):
    read = reader(protobuf=shop.settings("shop.Prediction"))
    whole = shop.encode("shop.Prediction", actual=1, score=0.5)
    assert refusal(read, whole[:-1]).startswith("malformed: is not the Protobuf message shop.Prediction")
    assert "`schema_registry`" in refusal(read, b"\0\0\0\0\1\0" + whole)
    assert "do not fit" in refusal(read, shop.encode("shop.Rich", verdict=1, wrapped={"value": 1}))
    assert "do not fit" in refusal(read, shop.encode("shop.Rich", word="only a field that it lacks"))
    assert read(whole + shop.encode("shop.Rich", word="a newer producer's field"))["score"] == 0.5


def test_random_damage_raises_nothing(shop):
    rich = {"at": {"seconds": 1}, "parts": [{"score": 1}], "extra": {"a": [1]}, "by_name": {"a": 1}, "word": "w"}
    whole, chance = shop.encode("shop.Rich", **rich), random.Random(0)
    damaged = [bytes(chance.randrange(256) if chance.random() < 0.03 else each for each in whole) for _ in range(3000)]
    fields = {
        "predicted": "word",
        "timestamp": "at",
        "scores": "by_name",
        "actual": "extra.a.0",
        "score": "parts.0.score",
    }
    ledger = Driver(protobuf=shop.settings("shop.Rich"), fields=fields).send(damaged).ledger
    assert ledger.events > 500 and ledger.rejections.counts["malformed"] > 500


def test_nesting_is_limited(shop):
    def nested(levels):
        body = b""
        for tag in [b"\x1a"] * levels + [b"\x6a"]:
            body = tag + bytes([len(body) & 0x7F | 0x80, len(body) >> 7]) + body
        return body

    read = reader(protobuf=shop.settings("shop.Rich"))
    assert "inner" in read(nested(90))["part"]
    assert refusal(read, nested(3000)).startswith(("too_deep", "malformed"))


def test_inference_tensors_are_read_and_raw_ones_rejected(tmp_path):
    protos, name = Protos(tmp_path, INFERENCE), "inference.ModelInferResponse"
    tensor = {"shape": [2, 2], "contents": {"fp32_contents": [0.9, 0.1, 0.2, 0.8]}}
    raw = [struct.pack("<4f", 0.9, 0.1, 0.2, 0.8)]
    values = [
        protos.encode(name, outputs=[tensor]),
        protos.encode(name, outputs=[{"shape": [2, 2]}], raw_output_contents=raw),
        protos.encode(name, outputs=[{"shape": [2, 2], "contents": {}}], raw_output_contents=raw),
    ]

    def read(**fields):
        report = Driver(protobuf=protos.settings(name), fields=fields, classes=["0", "1"]).send(values).report()
        return report["events"], report["rejected"]

    assert read(scores="outputs.0.contents.fp32_contents.*") == (2, {"no_prediction": 2})
    assert read(predicted="raw_output_contents.*") == (0, {"no_prediction": 1, "invalid_label": 2})


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"message": "Prediction"}, "did you mean shop.Prediction"),
        ({"labels_message": "shop.Lable"}, "`protobuf.labels_message`.*did you mean shop.Label"),
        ({"descriptor_set": "absent.desc"}, "`protobuf.descriptor_set` absent.desc cannot be read"),
        ({"descriptor_set": __file__}, "--descriptor_set_out"),
    ],
)
def test_bad_settings_fail_at_once(shop, change, words):
    with pytest.raises(MonitorError, match=words):
        Driver(protobuf=shop.settings("shop.Prediction") | change)


def test_a_set_without_its_imports_says_how_to_make_one(shop, tmp_path):
    file = shop.files["events.proto"].SerializeToString()
    (tmp_path / "part").write_bytes(b"\x0a" + bytes([len(file) & 0x7F | 0x80, len(file) >> 7]) + file)
    with pytest.raises(MonitorError, match="--include_imports"):
        Driver(protobuf={"descriptor_set": str(tmp_path / "part"), "message": "shop.Prediction"})


def test_a_missing_extra_is_named(shop, monkeypatch):
    monkeypatch.delitem(sys.modules, "monitor.events.protobuf", raising=False)
    monkeypatch.setitem(sys.modules, "google.protobuf.descriptor_pb2", None)
    with pytest.raises(MonitorError, match="`protobuf` needs the `registry` extra"):
        Decoder(msgspec.convert({"protobuf": shop.settings("shop.Prediction")}, Settings), False)


def test_message_indexes_in_the_value_and_in_the_header(shop, registry):
    schema, read = registry.register(SHOP, "PROTOBUF"), reader(["id", "score"], schema_registry={"url": registry.url})
    first, part = shop.encode("shop.Prediction", id=7), shop.encode("shop.Rich.Part", score=0.5)
    guid = schema.headers["__value_schema_id"]
    assert read(schema.prefix + b"\0" + first) == read(schema.prefix + b"\2\0" + first) == {"id": 7, "score": 0}
    assert read(schema.prefix + b"\2\2" + shop.encode("shop.Label", id=8)) == {"id": 8}
    assert read(schema.prefix + b"\4\6\0" + part) == {"score": 0.5}
    assert read(part, {"__value_schema_id": guid + b"\4\6\0"}) == {"score": 0.5}
    assert read(b"", {"__value_schema_id": guid + b"\0"}) == {"id": 0, "score": 0}
    for indexes in (b"", b"\2", b"\1", b"\2\x08", b"\4\6\2", b"\xff" * 500):
        assert "indexes" in refusal(read, schema.prefix + indexes)


@pytest.mark.parametrize("serialized", [(), ("events.proto",), ("events.proto", "ml/output.proto", "label.proto")])
def test_references_as_text_and_as_descriptors(tmp_path, registry, serialized):
    texts = {
        "label.proto": 'syntax = "proto3"; enum Label { OK = 0; FRAUD = 1; }',
        "ml/output.proto": 'syntax = "proto3"; import "label.proto"; message Output { Label label = 1; }',
        "events.proto": """syntax = "proto3"; import "ml/output.proto"; import "google/protobuf/timestamp.proto";
            message Event { Output output = 1; google.protobuf.Timestamp at = 2; }""",
    }
    protos, references = Protos(tmp_path, texts["events.proto"], texts), []
    for name, text in texts.items():
        descriptor = protos.files[name] if name in serialized else None
        if descriptor:
            descriptor.name, text = "default", "text that only the registry can parse"
        schema = registry.register(text, "PROTOBUF", references, f"subject-{len(text)}", descriptor)
        references = [schema.reference(name)]
    value = schema.prefix + b"\0" + protos.encode("Event", output={"label": 1})
    assert reader(schema_registry={"url": registry.url})(value) == {"output": {"label": "FRAUD"}}


def test_confluents_own_imports(registry):
    text = """syntax = "proto3"; import "confluent/meta.proto"; import "confluent/type/decimal.proto";
        message Event { confluent.type.Decimal score = 1 [(confluent.field_meta) = {doc: "a share"}]; }"""
    value = registry.register(text, "PROTOBUF").prefix + b"\0" + bytes.fromhex("0a05 0a01e1 1802")
    assert reader(schema_registry={"url": registry.url})(value) == {"score": -0.31}


def test_bad_schemas_are_malformed(registry):
    read, other = reader(schema_registry={"url": registry.url}), registry.register('syntax = "proto3";', "PROTOBUF")
    lacking = registry.register('syntax = "proto3"; import "gone.proto";', "PROTOBUF")
    assert "gone.proto: File not found" in refusal(read, lacking.prefix + b"\0")
    outside = registry.register('syntax = "proto3";', "PROTOBUF", [other.reference("../other.proto")])
    assert "is no path" in refusal(read, outside.prefix + b"\0")


def test_records_wait_while_there_is_nowhere_to_compile(registry, monkeypatch, tmp_path):
    value = registry.register('syntax = "proto3"; message E { int32 predicted = 1; }', "PROTOBUF").prefix + b"\0"
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "absent"))
    with pytest.raises(RegistryUnavailable, match="TMPDIR"):
        Driver(schema_registry={"url": registry.url}).send([value])
