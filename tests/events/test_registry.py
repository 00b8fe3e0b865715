import json
import random
import ssl
from datetime import UTC, date, datetime
from decimal import Decimal
from functools import partial
from types import SimpleNamespace
from uuid import UUID

import pytest
import trustme

from monitor.config.settings import Fields, RegistrySettings
from monitor.errors import MonitorError
from monitor.events.faults import RegistryUnavailable, UnreadableRecord
from monitor.events.protobuf import Messages
from monitor.events.registry import RegistryDecoder
from tests.driver import Driver
from tests.services.registry import Registry, avro


def record(name, /, **fields):
    return {"type": "record", "name": name, "fields": [{"name": key, "type": kind} for key, kind in fields.items()]}


SCHEMA = record("Prediction", actual=["null", "string"], score="double")
EVENT = {"actual": "fraud", "score": 0.31}
HUGE_LENGTH = avro("long", 2**60)


def decoder_for(**settings):
    decoder = RegistryDecoder(RegistrySettings(**settings), Messages([], Fields(), {}))
    return SimpleNamespace(unwrap=partial(decoder.unwrap, topic="predictions"))


@pytest.fixture
def registry():
    with Registry() as registry:
        yield registry


@pytest.fixture
def decoder(registry):
    return decoder_for(url=registry.url)


def refusal(decoder, value, headers=None):
    with pytest.raises(UnreadableRecord) as caught:
        decoder.unwrap(value, headers or {})
    return caught.value


def test_reads_the_bytes_of_the_avro_specifications_example(registry, decoder):
    registry.register(record("test", a="long", b="string"))
    assert decoder.unwrap(bytes.fromhex("00 00000001 36 06 66 6f 6f"), {}) == {"a": 27, "b": "foo"}


def test_both_framings_with_one_request_each(registry, decoder):
    schema = registry.register(SCHEMA)
    for _ in range(3):
        assert decoder.unwrap(schema.framed(EVENT), {"__value_schema_id": None}) == EVENT
        assert decoder.unwrap(schema.body(EVENT), schema.headers) == EVENT
    assert registry.requests == ["/schemas/ids/1?subject=predictions-value", f"/schemas/guids/{schema.guid}"]


def test_the_header_wins_over_a_body_that_starts_with_zero(registry, decoder):
    schema, event = registry.register(SCHEMA), {"actual": None, "score": 0.5}
    assert schema.body(event)[0] == 0
    assert decoder.unwrap(schema.body(event), schema.headers) == event


def test_json_schema_and_unframed_records_give_bytes(registry, decoder):
    schema, body = registry.register({"type": "object"}, "JSON"), json.dumps(EVENT).encode()
    assert decoder.unwrap(schema.prefix + body, {}) == body
    assert decoder.unwrap(body, schema.headers) == body
    assert decoder.unwrap(body, {}) == body
    assert decoder.unwrap(b"", {}) == b""


def test_each_record_is_read_with_its_writers_schema(registry, decoder):
    old, new = registry.register(SCHEMA), registry.register(record("Prediction", region="string", score="float"))
    later = {"region": "eu", "score": 0.5}
    values = [old.framed(EVENT), new.framed(later), old.framed(EVENT)]
    assert [decoder.unwrap(value, {}) for value in values] == [EVENT, later, EVENT]


def test_logical_types_become_plain_values(registry, decoder):
    identifier, moment = UUID(int=7), datetime(2024, 1, 31, 10, tzinfo=UTC)
    kinds = {
        "label": ({"type": "enum", "name": "Label", "symbols": ["ok", "fraud"]}, "fraud", "fraud"),
        "id": ({"type": "string", "logicalType": "uuid"}, identifier, str(identifier)),
        "raw": ({"type": "fixed", "name": "U", "size": 16, "logicalType": "uuid"}, identifier.bytes, str(identifier)),
        "score": ({"type": "bytes", "logicalType": "decimal", "precision": 4, "scale": 2}, Decimal("-0.31"), -0.31),
        "at": (["null", {"type": "long", "logicalType": "timestamp-millis"}], moment, moment),
        "day": ({"type": "int", "logicalType": "date"}, date(2024, 1, 31), date(2024, 1, 31)),
        "output": (["null", record("Output", p="double")], {"p": 0.5}, {"p": 0.5}),
        "nothing": ({"type": "array", "items": "null"}, [None, None], [None, None]),
    }
    schema = registry.register(record("All", **{name: kind[0] for name, kind in kinds.items()}))
    value = schema.framed({name: kind[1] for name, kind in kinds.items()})
    assert decoder.unwrap(value, {}) == {name: kind[2] for name, kind in kinds.items()}
    nanos = registry.register(record("Nanos", at={"type": "long", "logicalType": "timestamp-nanos"}))
    assert decoder.unwrap(nanos.prefix + avro("long", 1706695200 * 10**9), {}) == {"at": moment}


def test_references_nested_shared_and_in_a_top_level_union(registry, decoder):
    label = registry.register({"type": "enum", "name": "ml.Label", "symbols": ["ok", "fraud"]}, subject="ml/label")
    uses_label = [label.reference("ml.Label")]
    output = registry.register(record("ml.Output", label="Label"), references=uses_label, subject="output")
    references = [output.reference("ml.Output"), *uses_label]
    event = registry.register(record("Event", actual="ml.Label", output="ml.Output"), references=references)
    union = registry.register(["null", "Event"], references=[event.reference("Event")])
    expected = {"actual": "fraud", "output": {"label": "ok"}}
    assert decoder.unwrap(event.prefix + b"\2\0", {}) == expected
    assert decoder.unwrap(union.prefix + b"\2\2\0", {}) == expected


def test_a_missing_reference_is_an_unknown_schema(registry, decoder):
    schema = registry.register(record("E", a="Gone"), references=[{"name": "Gone", "subject": "gone", "version": 1}])
    assert refusal(decoder, schema.prefix + b"\0").reason == "unknown_schema"


def test_a_default_of_the_wrong_type_does_not_matter(registry, decoder):
    schema = registry.register(record("E") | {"fields": [{"name": "a", "type": "int", "default": None}]})
    assert decoder.unwrap(schema.prefix + b"\2", {}) == {"a": 1}


@pytest.mark.parametrize(
    ("schema", "body"),
    [
        (SCHEMA, avro(SCHEMA, EVENT)[:-1]),
        (SCHEMA, avro(SCHEMA, EVENT) + b"x"),
        (SCHEMA, b"\2" + HUGE_LENGTH),
        (SCHEMA, b"\x10"),
        (record("E", a={"type": "array", "items": "int"}), HUGE_LENGTH),
        (record("E", a={"type": "array", "items": "null"}), HUGE_LENGTH),
        (record("E", a=record("Empty"), b=["null", {"type": "array", "items": "Empty"}]), b"\2" + HUGE_LENGTH),
        (record("Chain", next=["null", "Chain"]), b"\2" * 100_000 + b"\0"),
        ("{not a schema", b"\0"),
    ],
    ids=range(9),
)
def test_bad_bodies_are_malformed(registry, decoder, schema, body):
    assert refusal(decoder, registry.register(schema).prefix + body).reason == "malformed"


def test_bad_frames_are_malformed_without_a_request(registry, decoder):
    assert refusal(decoder, b"\0\0\1").reason == "malformed"
    assert refusal(decoder, b"\0\xff\xff\xff\xff{}").reason == "malformed"
    assert refusal(decoder, b"{}", {"__value_schema_id": b"\1short"}).reason == "malformed"
    assert registry.requests == []


def test_random_bodies_raise_nothing_else(registry, decoder):
    schema = registry.register(record("E", a=["null", "string"], b={"type": "map", "values": "double"}))
    rng, reasons = random.Random(1), set()
    for _ in range(3000):
        try:
            decoder.unwrap(schema.prefix + rng.randbytes(rng.randrange(20)), {})
        except UnreadableRecord as error:
            reasons.add(error.reason)
    assert reasons == {"malformed"}


def test_another_type_of_schema_is_refused_by_name(registry, decoder):
    error = refusal(decoder, registry.register("struct E {}", "THRIFT").prefix + b"\0\x08\1")
    assert error.reason == "malformed"
    assert "THRIFT" in error.detail


IMPOSSIBLE = {
    **{f"{zone}timestamp-{unit}": ("long", 2**63 - 1) for zone in ("", "local-") for unit in ("millis", "micros")},
    "date": ("int", -(2**31)),
    "time-millis": ("int", -1),
    "time-micros": ("long", 2**62),
    "decimal": ("bytes", b"\1" * 500_000),
}


@pytest.mark.parametrize("logical_type", IMPOSSIBLE)
def test_an_impossible_logical_value_costs_only_itself(registry, logical_type):
    kind, value = IMPOSSIBLE[logical_type]
    plain = {"actual": "int", "predicted": "int"}
    schema = registry.register(record("E", **plain, odd={"type": kind, "logicalType": logical_type, "precision": 4}))
    event = schema.prefix + avro(record("E", **plain, odd=kind), {"actual": 1, "predicted": 1, "odd": value})

    def read_as(**fields):
        driver = Driver(schema_registry={"url": registry.url}, fields=fields).send([event])
        return driver.ledger.events, dict(driver.ledger.rejections.counts)

    assert read_as() == (1, {})
    assert read_as(timestamp="odd") == (1, {"unreadable_time": 1})
    assert read_as(score="odd") == (1, {"unreadable_score": 1})
    assert read_as(actual="odd") == (0, {"invalid_label": 1})


def test_an_unknown_id_is_asked_for_once_and_again_later(registry, monkeypatch):
    now = [0.0]
    monkeypatch.setattr("monitor.events.registry.time", SimpleNamespace(monotonic=lambda: now[0]))
    decoder = decoder_for(url=registry.url)
    value = b"\0\0\0\0\1" + avro(SCHEMA, EVENT)
    assert {refusal(decoder, value).reason for _ in range(50)} == {"unknown_schema"}
    assert registry.requests == ["/schemas/ids/1?subject=predictions-value", "/contexts", "/schemas/ids/1"]
    registry.register(SCHEMA)
    now[0] = 31
    assert decoder.unwrap(value, {}) == EVENT


def test_an_outage_rejects_nothing_and_spares_known_schemas(registry, decoder):
    known, new = registry.register(SCHEMA), registry.register(SCHEMA)
    decoder.unwrap(known.framed(EVENT), {})
    registry.down()
    assert decoder.unwrap(known.framed(EVENT), {}) == EVENT
    with pytest.raises(RegistryUnavailable, match="cannot be reached"):
        decoder.unwrap(new.framed(EVENT), {})
    registry.up()
    assert decoder.unwrap(new.framed(EVENT), {}) == EVENT


@pytest.mark.parametrize(
    "failure",
    [
        (500, {"error_code": 50001}),
        (429, b""),
        (403, {"error_code": 40301}),
        (404, {"error_code": 404}),
        (404, b"<html>no such route</html>"),
        (200, b"<html>please sign in</html>"),
    ],
)
def test_other_answers_are_outages(registry, decoder, failure):
    value = registry.register(SCHEMA).framed(EVENT)
    registry.failure = failure
    with pytest.raises(RegistryUnavailable, match=f"HTTP {failure[0]}"):
        decoder.unwrap(value, {})
    registry.failure = None
    assert decoder.unwrap(value, {}) == EVENT


def test_a_slow_answer_serves_the_next_try(registry, decoder):
    value = registry.register(SCHEMA).framed(EVENT)
    registry.answering.clear()
    with pytest.raises(RegistryUnavailable, match="not answered"):
        decoder.unwrap(value, {})
    registry.answering.set()
    assert decoder.unwrap(value, {}) == EVENT
    assert len(registry.requests) == 1


def test_tls_and_basic_auth(tmp_path):
    authority, ca_file = trustme.CA(), str(tmp_path / "ca.pem")
    authority.cert_pem.write_to_path(ca_file)
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    with Registry(login=("ann", "hunter2"), tls=tls) as registry:
        value = registry.register(SCHEMA).framed(EVENT)

        def unwrap(url=registry.url, **settings):
            return decoder_for(url=url, **settings).unwrap(value, {})

        assert unwrap(username="ann", password="hunter2", ca_file=ca_file) == EVENT
        assert unwrap(registry.url.replace("//", "//ann:hunter2@"), ca_file=ca_file) == EVENT
        with pytest.raises(RegistryUnavailable, match="ca_file"):
            unwrap(username="ann", password="hunter2")
        with pytest.raises(RegistryUnavailable, match=r"schema_registry\.password") as caught:
            unwrap(registry.url.replace("//", "//ann:hunter3@"), ca_file=ca_file)
        assert "hunter3" not in str(caught.value)


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ({"url": "127.0.0.1:8081"}, "url"),
        ({"url": "http://ann:hunter2@127.0.0.1:port"}, "url"),
        ({"url": "https://127.0.0.1", "ca_file": "absent.pem"}, "ca_file"),
    ],
)
def test_bad_settings_fail_at_once(settings, named):
    with pytest.raises(MonitorError, match=f"schema_registry.{named}") as caught:
        decoder_for(**settings)
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize(
    ("kind", "value", "path"),
    [("float", 0.7, "p"), (["null", {"type": "float"}], 0.7, "p"), ({"type": "array", "items": "float"}, [0.7], "p.*")],
)
def test_a_float_score_meets_the_threshold_that_it_prints_as(registry, kind, value, path):
    fields = [{"name": "actual", "type": "int"}, {"name": "p", "type": kind}]
    schema = registry.register({"type": "record", "name": "Event", "fields": fields})
    driver = Driver(schema_registry={"url": registry.url}, fields={"score": path}, threshold=0.7)
    assert driver.send([schema.framed({"actual": 1, "p": value})]).result()["confusion"] == {"1": {"1": 1}}
