import logging
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import product

import pytest
import trustme
from confluent_kafka.admin import (
    AclBinding,
    AclBindingFilter,
    AclOperation,
    AclPermissionType,
    ResourcePatternType,
    ResourceType,
)
from cryptography.hazmat.primitives import serialization

from monitor.config.settings import KafkaSettings
from monitor.errors import MonitorError
from monitor.sources.kafka.choice import client_for
from monitor.sources.kafka.group_lag import GroupLag
from monitor.sources.kafka.member import GroupMember
from monitor.sources.kafka.newest import newest_records
from monitor.sources.kafka.producer import Producer
from monitor.sources.kafka.properties import NUMBERS
from monitor.sources.kafka.reader import TopicReader
from tests.services import wait_until
from tests.services.echo import echoing_logins
from tests.services.identity import SECRET, Identity
from tests.services.kafka import Broker
from tests.services.monitor import Service, as_json, settings_file
from tests.sources.kafka.reading import CLIENTS, await_problem, numbered, read

PASSWORD = "correct-horse"
MODULES = "org.apache.kafka.common.security"
OAUTH_MODULE = f"{MODULES}.oauthbearer.OAuthBearerLoginModule"


@pytest.fixture(scope="module")
def pems(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pems")
    authority, stranger = trustme.CA(), trustme.CA()
    own, foreign = authority.issue_cert("monitor"), stranger.issue_cert("monitor")

    def key_of(leaf, encryption):
        key = serialization.load_pem_private_key(leaf.private_key_pem.bytes(), None)
        return key.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, encryption)

    def key_store(host):
        leaf = authority.issue_cert(host)
        return key_of(leaf, serialization.NoEncryption()) + leaf.cert_chain_pems[0].bytes()

    contents = {
        "ca": authority.cert_pem.bytes(),
        "other-ca": stranger.cert_pem.bytes(),
        "broker": key_store("127.0.0.1"),
        "misnamed": key_store("elsewhere.invalid"),
        "certificate": own.cert_chain_pems[0].bytes(),
        "key": key_of(own, serialization.BestAvailableEncryption(PASSWORD.encode())),
        "foreign": foreign.private_key_and_cert_chain_pem.bytes(),
    }
    for name, content in contents.items():
        (folder / name).write_bytes(content)
    return {name: str(folder / name) for name in contents}


@pytest.fixture(scope="module")
def secured(pems):
    users = f'user_ann="{PASSWORD}" user_guest="{PASSWORD}"'
    properties = {
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": pems["broker"],
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": pems["ca"],
        "ssl.principal.mapping.rules": "RULE:^.*$/ann/",
        "listener.name.misnamed.ssl.keystore.type": "PEM",
        "listener.name.misnamed.ssl.keystore.location": pems["misnamed"],
        "listener.name.mutual.ssl.client.auth": "required",
        "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-512",
        "listener.name.login.plain.sasl.jaas.config": f"{MODULES}.plain.PlainLoginModule required {users};",
        "listener.name.login.scram-sha-512.sasl.jaas.config": f"{MODULES}.scram.ScramLoginModule required;",
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": "User:ANONYMOUS;User:ann",
        "auto.create.topics.enable": "false",
    }
    listeners = {"TLS": "SSL", "MISNAMED": "SSL", "MUTUAL": "SSL", "LOGIN": "SASL_SSL"}
    validator = 'unsecuredLoginStringClaim_sub="broker" unsecuredValidatorRequiredScope="kafka"'
    for name, protocol in (("oauth", "SASL_PLAINTEXT"), ("reauth", "SASL_SSL")):
        listeners[name.upper()] = protocol
        properties[f"listener.name.{name}.sasl.enabled.mechanisms"] = "OAUTHBEARER"
        properties[f"listener.name.{name}.oauthbearer.sasl.jaas.config"] = f"{OAUTH_MODULE} required {validator};"
    # On the other listener, a session lasts as long as its token.
    properties["listener.name.reauth.oauthbearer.connections.max.reauth.ms"] = 2000
    scram = ["--add-scram", f"SCRAM-SHA-512=[name=ann,password={PASSWORD}]"]
    with Broker(listeners=listeners, properties=properties, format_arguments=scram) as running:
        yield running


@pytest.fixture
def through(secured, pems, client):
    """Settings for one listener. A property whose value names one of `pems` gets that file."""

    def make(listener, properties, **settings):
        properties = {"security.protocol": "SSL", "ssl.ca.location": "ca"} | properties
        properties = {name: pems.get(value, value) for name, value in properties.items()}
        address = secured.addresses[listener]
        return KafkaSettings(bootstrap_servers=address, client=client, properties=properties, **settings)

    return make


def login(mechanism="PLAIN", username="ann", password=PASSWORD):
    credentials = {"sasl.mechanism": mechanism, "sasl.username": username, "sasl.password": password}
    return {"security.protocol": "SASL_SSL"} | credentials


def allow(broker, kind, name, *operations, permission=AclPermissionType.ALLOW, pattern=ResourcePatternType.LITERAL):
    rules = [AclBinding(kind, name, pattern, "User:guest", "*", each, permission) for each in operations]
    for created in broker.admin.create_acls(rules).values():
        created.result()


MUTUAL = {"ssl.certificate.location": "certificate", "ssl.key.location": "key", "ssl.key.password": PASSWORD}
JAAS = {
    "security.protocol": "sasl_ssl",
    "sasl.mechanisms": "SCRAM-SHA-512",
    "sasl.jaas.config": f'{MODULES}.scram.ScramLoginModule required username="ann" password="{PASSWORD}";',
}


@pytest.mark.parametrize(
    ("listener", "properties"),
    [
        ("TLS", {}),
        ("MISNAMED", {"ssl.endpoint.identification.algorithm": ""}),
        ("MUTUAL", MUTUAL),
        ("LOGIN", login()),
        ("LOGIN", JAAS),
    ],
    ids=["TLS", "any host name", "mutual TLS", "PLAIN", "SCRAM"],
)
def test_sends_and_reads(secured, through, closing, listener, properties):
    topic, settings = secured.create_topic(), through(listener, properties)
    with Producer(settings) as producer:
        producer.send(topic, numbered(10))
    assert read(closing(TopicReader(settings, [topic], None)), 10) == numbered(10)


def refusal_of(source):
    with pytest.raises(MonitorError) as raised:
        wait_until(lambda: source.poll(0.1))
    return str(raised.value)


@pytest.mark.parametrize(
    ("listener", "properties", "words"),
    [
        ("LOGIN", login(password="wrong-horse"), "refused the login: check sasl.username, sasl.password"),
        ("LOGIN", login("SCRAM-SHA-512", password="wrong-horse"), "refused the login"),
        ("LOGIN", login("SCRAM-SHA-256"), "refused the login"),
        ("TLS", {"ssl.ca.location": "other-ca"}, "is not trusted, or is for another host name: check ssl.ca.location"),
        ("MISNAMED", {}, "is for another host name"),
        ("MUTUAL", {}, "wants a client certificate"),
        ("MUTUAL", {"ssl.certificate.location": "foreign", "ssl.key.location": "foreign"}, "wants a client cert"),
        ("LOGIN", login(username="guest"), "denies access to topic 'private'"),
    ],
    ids=["PLAIN", "SCRAM", "mechanism", "authority", "host name", "no certificate", "foreign certificate", "topic"],
)
def test_refusal_gives_one_clear_message(through, closing, caplog, capfd, listener, properties, words):
    caplog.set_level(logging.DEBUG)
    message = refusal_of(closing(TopicReader(through(listener, properties), ["private"], None)))
    assert words in message
    assert "horse" not in message and "\n" not in message
    assert (caplog.text, *capfd.readouterr()) == ("", "", "")


def test_other_commands_explain_a_refusal_too(through, closing, capfd):
    wrong = through("LOGIN", login(password="wrong-horse"), summary_topic="summaries")
    assert "refused the login" in refusal_of(closing(GroupMember(wrong)))
    for command in (Producer, lambda settings: newest_records(settings, "any", 1)):
        with pytest.raises(MonitorError, match="refused the login"):
            command(wrong)
    guest = through("LOGIN", login(username="guest"))
    with pytest.raises(MonitorError, match="denies access to topic 'private'"), Producer(guest) as producer:
        producer.send("private", [b"event"])
    assert capfd.readouterr().err == ""


def test_producer_names_a_topic_that_the_broker_will_not_create(through):
    settings = through("TLS", {"request.timeout.ms": "1500"})
    with pytest.raises(MonitorError, match="topic 'absent' does not exist"), Producer(settings) as producer:
        producer.send("absent", [b"event"])


def test_wrong_key_password(through):
    with pytest.raises(MonitorError, match=r"ssl\.key\.password") as raised:
        TopicReader(through("MUTUAL", MUTUAL | {"ssl.key.password": "wrong-horse"}), ["any"], None)
    assert "horse" not in str(raised.value)


def test_denied_read_is_fatal_at_first_and_a_problem_later(secured, through, closing):
    topic, guest = secured.create_topic(), through("LOGIN", login(username="guest"))
    secured.produce(topic, numbered(3))
    allow(secured, ResourceType.TOPIC, topic, AclOperation.DESCRIBE)
    assert f"denies access to topic '{topic}'" in refusal_of(closing(TopicReader(guest, [topic], None)))
    allow(secured, ResourceType.TOPIC, topic, AclOperation.READ)
    reader = closing(TopicReader(guest, [topic], None))
    assert read(reader, 3) == numbered(3)
    allow(secured, ResourceType.TOPIC, topic, AclOperation.READ, permission=AclPermissionType.DENY)
    await_problem(reader, f"denies access to topic '{topic}'")
    secured.produce(topic, [b"later"])
    denial = AclBindingFilter(
        ResourceType.TOPIC, topic, ResourcePatternType.ANY, None, None, AclOperation.ANY, AclPermissionType.DENY
    )
    secured.admin.delete_acls([denial])[denial].result()
    assert read(reader, 1) == [b"later"]


def test_documented_rights_and_properties_suffice_for_a_worker(secured, through, closing):
    topic, summaries = secured.create_topic(), secured.create_topic()
    secured.produce(topic, numbered(3))
    tuning = dict.fromkeys(NUMBERS, "9000") | {"connections.max.idle.ms": "60000", "heartbeat.interval.ms": "100"}
    tuning |= dict.fromkeys(("fetch.max.wait.ms", "retry.backoff.ms", "reconnect.backoff.ms"), "50")
    tuning |= {"client.id": "worker", "compression.type": "none"}
    guest = through("LOGIN", login(username="guest") | tuning, topic=topic, summary_topic=summaries, group=topic)
    allow(secured, ResourceType.TOPIC, topic, AclOperation.READ)
    allow(secured, ResourceType.TOPIC, summaries, AclOperation.WRITE)
    allow(secured, ResourceType.GROUP, f"{topic}-workers", AclOperation.READ)
    assert "denies access" in refusal_of(closing(GroupMember(guest)))
    prefixed = ResourcePatternType.PREFIXED
    allow(secured, ResourceType.TRANSACTIONAL_ID, f"{topic}-workers-", AclOperation.WRITE, pattern=prefixed)
    member = closing(GroupMember(guest))
    assert member.publish(read(member, 3))
    lag = closing(GroupLag(guest))
    wait_until(lambda: lag.lag() == {(topic, 0): 0})


@pytest.fixture
def identity():
    with Identity(lifetime=4) as running:
        yield running


@pytest.fixture
def by_oauth(secured, pems, identity):
    """The `kafka` section for a listener: one in librdkafka's words, the other in Java's."""

    def make(client, listener, changes=None, **settings):
        properties = {"sasl.mechanism": "OAUTHBEARER", "sasl.oauthbearer.token.endpoint.url": identity.url}
        if listener == "OAUTH":
            properties |= {
                "security.protocol": "SASL_PLAINTEXT",
                "sasl.oauthbearer.method": "oidc",
                "sasl.oauthbearer.client.id": "ann",
                "sasl.oauthbearer.client.secret": SECRET,
                "sasl.oauthbearer.scope": "kafka",
                "sasl.oauthbearer.extensions": "logicalCluster=lkc-1, identityPoolId=pool-2",
            }
        else:
            properties |= {
                "security.protocol": "SASL_SSL",
                "ssl.ca.location": pems["ca"],
                "sasl.login.callback.handler.class": f"{MODULES}.oauthbearer.OAuthBearerLoginCallbackHandler",
                "sasl.jaas.config": f"{OAUTH_MODULE} required clientId='ann' clientSecret='{SECRET}' scope='kafka';",
            }
        own = {"client": client, "properties": properties | (changes or {})}
        return {"bootstrap_servers": secured.addresses[listener]} | own | settings

    return make


def side_by_side(work, *cases):
    with ThreadPoolExecutor(len(cases)) as pool:
        return list(pool.map(lambda case: work(*case), cases))


def test_oauth_past_a_tokens_expiry(secured, identity, by_oauth, closing, tmp_path):
    """The parts mostly wait for tokens to expire, so they wait together."""

    def outlive_a_token(client, listener):
        topic, summaries = secured.create_topic(), secured.create_topic()
        settings = KafkaSettings(**by_oauth(client, listener, topic=topic, summary_topic=summaries, group=topic))
        reader, member = closing(TopicReader(settings, [topic], None)), closing(GroupMember(settings))
        sent, seen = [], []

        def step():
            sent.extend(values := numbered(len(sent) + 200, len(sent)))
            producer.send(topic, values)
            producer.flush()
            seen.extend(read(reader, len(values)))
            assert member.publish(read(member, len(values)))

        with Producer(settings) as producer:
            step()
            time.sleep(identity.lifetime + 0.5)  # Nothing polls the producer, or the worker's sender.
            for _ in range(3):
                step()
        assert seen == secured.consume(summaries) == sent

    def idle_in_a_session_that_does_not_end(client):
        with Identity(lifetime=2, grace=3600) as own:
            settings = KafkaSettings(**by_oauth(client, "OAUTH", {"sasl.oauthbearer.token.endpoint.url": own.url}))
            admin = closing(client_for(settings).admin())
            assert admin.describe(["absent"]) == {}
            wait_until(lambda: len(own.expiries) > 2)
            own.failure = 503, ""
            time.sleep(own.lifetime)
            assert admin.describe(["absent"]) == {}

    with Identity(lifetime=4) as failing, ThreadPoolExecutor(3) as pool:
        others = [pool.submit(idle_in_a_session_that_does_not_end, client) for client in CLIENTS]
        others.append(pool.submit(ride_out_an_outage_and_show_no_secret, secured, failing, by_oauth, tmp_path))
        side_by_side(outlive_a_token, *product(CLIENTS, ("OAUTH", "REAUTH")))
        for other in others:
            other.result()


def ride_out_an_outage_and_show_no_secret(secured, identity, by_oauth, tmp_path):
    topic, summaries = secured.create_topic(), secured.create_topic()
    events = as_json([{"actual": 1, "predicted": 1}] * 100)
    quick = {"request.timeout.ms": "2000", "session.timeout.ms": "3000", "transaction.timeout.ms": "3000"}
    changes = quick | {"sasl.oauthbearer.token.endpoint.url": identity.url}

    def start(command, client, **own):
        kafka = by_oauth(client, "REAUTH", changes, topic=topic, group=f"{topic}-{client}", **own)
        config = settings_file(tmp_path, kafka=kafka, state_dir=str(tmp_path / client), checkpoint_interval=0.2)
        return Service(command, f"--config={config}")

    def published():
        return secured.committed(f"{topic}-kafka-python-workers").get((topic, 0))

    with start("run", "librdkafka") as run, start("worker", "kafka-python", summary_topic=summaries) as worker:
        secured.produce(topic, events)
        run.report_at(100)
        wait_until(lambda: published() == 100)
        identity.failure = 503, {"error": "temporarily_unavailable", "seen": [SECRET, *identity.expiries]}
        wait_until(lambda: all("HTTP 503" in each.get("/readyz")[1] for each in (run, worker)))
        paths = ("/readyz", "/metrics", "/api/report", "/api/page")
        shown = [each.get(path)[1] for each in (run, worker) for path in paths]
        secured.produce(topic, events)
        identity.failure = None
        wait_until(lambda: published() == 200 and run.get("/readyz")[0] == worker.get("/readyz")[0] == 200)
        assert run.report_at(200)["events"] == worker.report_at(200)["events"] == 200
        assert run.stop() == worker.stop() == 0
        shown += [run.log, worker.log]
    stored = [*(file.read_bytes() for file in (tmp_path / "librdkafka").iterdir()), *secured.consume(summaries)]
    identity.assert_kept_out_of(*shown, *(each.decode("latin-1") for each in stored))


def test_a_refused_oauth_login_names_the_property(secured, identity, by_oauth, closing, caplog, capfd):
    def check(client, changes, servers, words):
        settings = KafkaSettings(**by_oauth(client, "OAUTH", changes, bootstrap_servers=servers))
        message = refusal_of(closing(TopicReader(settings, ["any"], None)))
        assert all(each in message for each in words), message
        identity.assert_kept_out_of(message)
        assert "wrong-horse" not in message

    identity.lifetime, direct = 60, secured.addresses["OAUTH"]
    caplog.set_level(logging.DEBUG, "monitor")
    with echoing_logins(direct) as echo:
        cases = [
            ({"sasl.oauthbearer.client.secret": "wrong-horse"}, direct, ["sasl.oauthbearer.client.secret in"]),
            ({"sasl.oauthbearer.scope": "other"}, direct, ["refused the login: check sasl.oauthbearer.scope"]),
            ({}, echo, ["you said", "auth=Bearer ***"]),
            ({"sasl.oauthbearer.client.id": "brief"}, echo, ["***logicalCluster=lkc-1identityPoolId=pool-2"]),
        ]
        side_by_side(check, *((client, *case) for client in CLIENTS for case in cases))
    assert (caplog.text, *capfd.readouterr()) == ("", "", "")
