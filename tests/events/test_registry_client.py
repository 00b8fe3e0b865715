"""Contexts, registries that lack a route, and bearer tokens."""

import time
from types import SimpleNamespace

import msgspec
import pytest

from monitor.config.load import load_settings
from monitor.config.settings import Settings
from monitor.errors import MonitorError
from monitor.events.decoder import Decoder
from monitor.events.faults import RegistryUnavailable
from monitor.events.records import Records
from tests.driver import Driver
from tests.services.identity import SECRET, Identity
from tests.services.registry import Registry, avro

MISSED = {"actual": 1, "predicted": 0}
AS_MISSED, AS_FALSE_ALARM = {"1": {"0": 1}}, {"0": {"1": 1}}
KINDS = [(), ("terse",), ("strict", "terse")]


def record(name, /, **fields):
    return {"type": "record", "name": name, "fields": [{"name": key, "type": kind} for key, kind in fields.items()]}


EVENT, SWAPPED = record("Event", actual="int", predicted="int"), record("Event", predicted="int", actual="int")


@pytest.fixture
def registry():
    with Registry() as registry:
        yield registry


def take(driver, value, topic="scores", headers=None):
    records = Records(topic, [value], "record {}".format, headers=lambda _: headers or {})
    driver.engine.take(records, driver.now)
    driver.engine.fold(driver.now)
    return driver


def driver_for(registry, fields=None, **own):
    return Driver(schema_registry={"url": registry.url} | own, fields=fields or {})


@pytest.mark.parametrize("quirks", KINDS)
def test_each_topic_gets_the_schema_of_its_own_context(registry, quirks):
    registry.quirks = quirks
    schemas = {
        "other": registry.register(SWAPPED, subject="other-value"),
        "scores": registry.register(EVENT, subject="scores-value", context=".staging"),
    }
    assert schemas["other"].id == schemas["scores"].id
    driver, asked = driver_for(registry), []
    for _ in range(2):
        for topic, schema in schemas.items():
            take(driver, schema.framed(MISSED), topic)
        asked.append(len(registry.requests))
    assert driver.result()["confusion"] == {"1": {"0": 4}}
    assert asked[0] == asked[1]


def test_the_labels_topic_has_a_subject_too(registry):
    registry.register(record("Label", actual="string", id="string"), subject="scores-value")
    label = registry.register(record("Label", id="string", actual="string"), subject="labels-value", context=".staging")
    decoder = Decoder(msgspec.convert({"schema_registry": {"url": registry.url}}, Settings), joins_labels=True)
    framed = decoder.labels(Driver.records([label.framed({"id": "a", "actual": "1"})], "labels"), 0)
    plain = decoder.labels(Driver.records([{"id": "a", "actual": "1"}], "labels"), 0)
    assert list(framed.ids) == list(plain.ids)


@pytest.mark.parametrize("quirks", KINDS)
@pytest.mark.parametrize("way", ["subject", "setting", "GUID"])
def test_references_are_in_the_context_of_their_schema(registry, quirks, way):
    registry.quirks = quirks
    for context, inner in ((".", SWAPPED), (".staging", EVENT)):
        event = registry.register(inner, subject="event", context=context).reference("Event")
        middle = registry.register(record("Middle", event="Event"), "AVRO", [event], "middle", context=context)
        subject = "other-value" if context == "." else "scores-value"
        outer = record("Outer", middle="Middle")
        schema = registry.register(outer, "AVRO", [middle.reference("Middle")], subject, context=context)
    fields, body = {name: f"middle.event.{name}" for name in MISSED}, avro(EVENT, MISSED)
    driver = driver_for(registry, fields, **{"context": ".staging"} if way == "setting" else {})
    take(driver, *(body, "scores", schema.headers) if way == "GUID" else [schema.prefix + body])
    assert driver.result()["confusion"] == AS_MISSED


@pytest.mark.parametrize("quirks", KINDS)
def test_a_subject_named_for_the_record_is_read_unless_contexts_disagree(registry, quirks):
    registry.quirks = quirks
    value = registry.register(EVENT, subject="Event").framed(MISSED)
    registry.register(EVENT, subject="Event", context=".copy")
    assert take(driver_for(registry), value).result()["confusion"] == AS_MISSED

    registry.register(SWAPPED, subject="Event", context=".staging")
    decoder = Decoder(msgspec.convert({"schema_registry": {"url": registry.url}}, Settings), joins_labels=False)
    [rejection] = decoder.events(Driver.records([value], "scores"), 0).sieve.rejections
    assert rejection.reason == "unknown_schema"
    assert "context '.staging': set `schema_registry.context`" in rejection.detail
    for own, confusion in (
        ({"context": "."}, AS_MISSED),
        ({"context": "staging"}, AS_FALSE_ALARM),
        ({"url": f"{registry.url}/contexts/.staging"}, AS_FALSE_ALARM),
    ):
        assert take(driver_for(registry, **own), value).result()["confusion"] == confusion


def test_a_guid_on_a_registry_without_them_costs_one_record(registry):
    registry.quirks = ["no GUIDs"]
    schema, driver = registry.register(EVENT), driver_for(registry)
    registry.failure = 404, b"no backend is up"
    with pytest.raises(RegistryUnavailable):
        take(driver, schema.body(MISSED), headers=schema.headers)
    registry.failure = None
    take(take(driver, schema.body(MISSED), headers=schema.headers), schema.framed(MISSED))
    assert (driver.ledger.events, dict(driver.ledger.rejections.counts)) == (1, {"unknown_schema": 1})


def test_a_guid_survives_the_end_of_an_outage_that_looks_like_a_missing_route(registry):
    schema, registry.failure = registry.register(EVENT), (404, b"no backend is up")

    def end_the_outage_at_the_second_request():
        registry.failure = registry.failure if len(registry.requests) < 2 else None

    registry.answering = SimpleNamespace(wait=end_the_outage_at_the_second_request, set=lambda: None)
    assert take(driver_for(registry), schema.body(MISSED), headers=schema.headers).ledger.events == 1


def test_a_fixed_token_with_confluent_clouds_headers(registry):
    names = ("Authorization", "target-sr-cluster", "Confluent-Identity-Pool-Id")
    registry.admits = lambda headers: [headers[name] for name in names] == ["Bearer hunter2", "lsrc-1", "pool-2"]
    value = registry.register(EVENT).framed(MISSED)
    driver = driver_for(registry, token="hunter2\n", logical_cluster="lsrc-1", identity_pool_id="pool-2")
    assert take(driver, value).ledger.events == 1
    with pytest.raises(RegistryUnavailable, match=r"`schema_registry\.token`.*logical_cluster") as caught:
        take(driver_for(registry, token="hunter2"), value)
    assert "hunter2" not in str(caught.value)


def test_client_credentials_past_a_tokens_expiry(registry):
    with Identity(lifetime=1) as identity:
        registry.admits = lambda headers: identity.is_valid(headers["Authorization"].removeprefix("Bearer "))
        oauth = {"token_endpoint_url": identity.url, "client_id": "ann", "client_secret": SECRET, "scope": "schemas"}
        driver = take(driver_for(registry, oauth=oauth), registry.register(EVENT).framed(MISSED))
        time.sleep(1.05)
        assert take(driver, registry.register(SWAPPED).framed(MISSED)).result()["confusion"] == {"1": {"0": 2}}
        assert [form["scope"] for *_, form in identity.requests] == ["schemas"] * 2

        identity.secret = "another"
        with pytest.raises(RegistryUnavailable, match=r"schema_registry\.oauth\.client_secret") as caught:
            take(driver_for(registry, oauth=oauth), registry.register(EVENT).framed(MISSED))
        identity.assert_kept_out_of(str(caught.value))


@pytest.mark.parametrize("way", ["password", "token", "oauth"])
def test_a_login_does_not_follow_a_redirect_to_another_server(registry, way):
    with Identity() as identity, Registry() as target:
        oauth = {"token_endpoint_url": identity.url, "client_id": "ann", "client_secret": SECRET}
        registry.failure, target.admits = (307, target.url), lambda headers: "Authorization" not in headers
        driver = driver_for(registry, **{way: oauth if way == "oauth" else SECRET})
        assert take(driver, target.register(EVENT).framed(MISSED)).ledger.events == 1


@pytest.mark.parametrize(
    ("own", "words"),
    [
        ({"token": "hunter2", "password": "hunter2"}, "one way to log in"),
        ({"token": "hunter2", "url": "http://ann:hunter2@127.0.0.1"}, "holds a login"),
        ({"token": "Bearer hunter2"}, "`schema_registry.token`"),
        ({"context": "a:hunter2"}, "`schema_registry.context`"),
        ({"oauth": {"client_secret": "hunter2"}}, "`schema_registry.oauth.token_endpoint_url` is required"),
    ],
)
def test_bad_logins_fail_at_once(own, words):
    with pytest.raises(MonitorError, match=words) as caught:
        Decoder(load_settings({"schema_registry": {"url": "http://127.0.0.1"} | own}, environ={}), False)
    assert "hunter2" not in str(caught.value)
