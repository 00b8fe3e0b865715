import socket
import sys

import confluent_kafka
import kafka
import pytest

from monitor.config.settings import KafkaSettings
from monitor.errors import MonitorError
from monitor.sources.kafka.choice import client_for
from monitor.sources.kafka.kafka_python import sender as kafka_python_sender
from monitor.sources.kafka.login import Login
from monitor.sources.kafka.producer import Producer
from monitor.sources.kafka.properties import checked
from monitor.sources.kafka.reader import TopicReader
from tests.services.identity import SECRET, Identity
from tests.sources.kafka.reading import numbered, read

LOGIN = {"security.protocol": "SASL_PLAINTEXT", "sasl.mechanism": "PLAIN"}
BY_OAUTH = {"security.protocol": "SASL_PLAINTEXT", "sasl.mechanism": "OAUTHBEARER"}
OAUTH = BY_OAUTH | {
    "sasl.oauthbearer.token.endpoint.url": "http://127.0.0.1:1/token",
    "sasl.oauthbearer.client.id": "ann",
    "sasl.oauthbearer.client.secret": "hunter2",
}
EVENT_HUBS = {
    "acks": "all",
    "client.dns.lookup": "use_all_dns_ips",
    "client.rack": "zone-1",
    "connections.max.idle.ms": "180000",
    "linger.ms": "20",
    "max.request.size": "1000000",
    "metadata.max.age.ms": "180000",
    "request.timeout.ms": "60000",
    "retries": "2",
    "session.timeout.ms": "30000",
    "socket.keepalive.enable": "True",
}


@pytest.mark.parametrize(
    ("properties", "words"),
    [
        ({"isolation.level": "read_uncommitted"}, "'isolation.level' cannot be set"),
        ({"enable.auto.commit": "true"}, "'enable.auto.commit' cannot be set"),
        ({"group.id": "mine"}, "use `kafka.group`"),
        ({"sasl.pasword": "hunter2"}, "'sasl.pasword' is not a property.*did you mean 'sasl.password'"),
        ({"sasl.password=hunter2": ""}, "'sasl.password' is not a property"),
        ({"ssl.truststore.password": "hunter2"}, "for Java clients"),
        ({"request.timeout.ms": "hunter2"}, "'request.timeout.ms' must be a whole number"),
        ({"sasl.mechanisms": "hunter2"}, "must be one of PLAIN, SCRAM-SHA-256"),
        ({"sasl.password": "hunter2"}, "no effect unless security.protocol"),
        ({"ssl.ca.location": "ca.pem"}, "no effect unless security.protocol"),
        (LOGIN | {"sasl.password": "hunter2"}, "'sasl.username' is needed"),
        (LOGIN | {"sasl.jaas.config": 'Module required password="hunter2";'}, "'sasl.jaas.config' must hold"),
        ({"security.protocol": "SSL", "ssl.ca.location": "no-such.pem"}, "'ssl.ca.location' is not a readable"),
        ({"security.protocol": "SSL", "ssl.key.location": "key.pem"}, "go together"),
        ({"acks": "1"}, "'acks' cannot be set"),
        ({"request.required.acks": "1"}, "'request.required.acks' cannot be set"),
        ({"topic.auto.offset.reset": "latest"}, "cannot be set: counting"),
        ({"isolation_level": "read_uncommitted"}, "'isolation_level' is not a property"),
        ({"partition.assignment.strategy": "cooperative-sticky"}, "cannot be set: counting"),
        ({"group.protocol": "consumer"}, "cannot be set: counting"),
        ({"value.deserializer": "hunter2"}, "cannot be set: counting"),
        ({"plugin.library.paths": "hunter2"}, "cannot be set: counting"),
        ({"api.version": "0.10"}, "cannot be set: counting"),
        ({"debug": "all"}, "can hold secrets"),
        ({"on_delivery": "hunter2"}, "is not a property"),
        ({"ssl.truststore.location": "hunter2"}, "for Java clients"),
        ({"client_rack": "hunter2"}, "did you mean 'client.rack'"),
        ({"lingr.ms": "5"}, "did you mean 'linger.ms'"),
        ({"linger.ms": "hunter2"}, "'linger.ms' (must be a whole number|has a value that librdkafka does not take)"),
        ({"max.poll.interval.ms": "hunter2"}, "'max.poll.interval.ms' must be a whole number"),
        ({"socket.keepalive.enable": "hunter2"}, "must be one of true, false"),
        (LOGIN | {"sasl.username": "ann", "sasl.pasword": "hunter2"}, "did you mean 'sasl.password'"),
        (BY_OAUTH, "'sasl.oauthbearer.token.endpoint.url' is needed"),
        (OAUTH | {"sasl.password": "hunter2"}, "'sasl.password' has no effect if"),
        (OAUTH | LOGIN | {"sasl.username": "ann", "sasl.password": "hunter2"}, "no effect unless sasl.mechanism"),
        (OAUTH | {"sasl.oauthbearer.token.endpoint.url": "hunter2"}, "token.endpoint.url in .* must be an address"),
        (OAUTH | {"sasl.oauthbearer.extensions": "pool_id=hunter2"}, "only letters in a name"),
        (OAUTH | {"sasl.oauthbearer.grant.type": "hunter2"}, "only client credentials"),
        (OAUTH | {"sasl.login.callback.handler.class": "hunter2"}, "runs no Java class"),
        (OAUTH | {"https.ca.location": "hunter2"}, "https.ca.location .* readable PEM"),
        (OAUTH | {"sasl.jaas.config": 'M required oauth.refresh.token="hunter2";'}, "'oauth.refresh.token' that"),
        (OAUTH | {"sasl.jaas.config": 'M required clientSecret="a"hunter2=b";'}, "an option that the monitor cannot"),
    ],
)
def test_bad_property_is_named_and_its_value_is_not(client, properties, words):
    with pytest.raises(MonitorError, match=words) as raised:
        TopicReader(KafkaSettings(bootstrap_servers="127.0.0.1:1", client=client, properties=properties), ["t"], None)
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize(
    ("options", "password"),
    [
        ('username="ann" password="a b;=c"', "a b;=c"),
        ("password='it\\'s'\n  username = 'ann'", "it's"),
        ('username=ann password="\\"username=x\\\\"', '"username=x\\'),
    ],
)
def test_credentials_from_a_jaas_line(options, password):
    jaas = f"org.apache.kafka.common.security.plain.PlainLoginModule required {options};"
    properties = checked(LOGIN | {"sasl.jaas.config": jaas})
    assert (properties["sasl.username"], properties["sasl.password"]) == ("ann", password)


@pytest.mark.parametrize("servers", ["localhost:port", "localhost:99999", "localhost:1,", "ann:hunter2@localhost:1"])
def test_bad_bootstrap_servers(servers):
    with pytest.raises(MonitorError, match="bootstrap_servers") as raised:
        TopicReader(KafkaSettings(bootstrap_servers=servers), ["t"], None)
    assert "hunter2" not in str(raised.value)


def test_missing_librdkafka_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "confluent_kafka", None)
    with pytest.raises(MonitorError, match=r"classifier-monitor\[fast\]"):
        TopicReader(KafkaSettings(bootstrap_servers="127.0.0.1:1", client="librdkafka"), ["t"], None)


@pytest.mark.parametrize(
    ("name", "owner", "other"),
    [
        ("queued.min.messages", "librdkafka", "kafka-python"),
        ("enable.incremental.fetch.sessions", "kafka-python", "librdkafka"),
    ],
)
def test_a_property_of_one_library_is_refused_for_the_other(name, owner, other):
    properties = {name: "false" if name.startswith("enable") else "100"}
    assert name in client_for(KafkaSettings(client=owner, properties=properties)).properties
    with pytest.raises(MonitorError, match=f"'{name}' is not a property that {other} knows"):
        client_for(KafkaSettings(client=other, properties=properties))


@pytest.mark.parametrize(
    "options",
    [
        "clientId='ann' clientSecret='{secret}' scope='kafka' extension_logicalCluster='lkc-1'",
        """oauth.client.id="ann" \\
           oauth.client.secret="{secret}" oauth.token.endpoint.uri="{url}" oauth.scope="kafka"
           oauth.ssl.truststore.type="PEM" oauth.sasl.extension.logicalCluster="lkc-1" """,
    ],
    ids=["Apache Kafka", "Strimzi"],
)
def test_oauth_from_a_jaas_line(options):
    with Identity() as identity:
        given = {} if "{url}" in options else {"sasl.oauthbearer.token.endpoint.url": identity.url}
        given["sasl.jaas.config"] = (
            f"OAuthBearerLoginModule required {options.format(secret=SECRET, url=identity.url)};"
        )
        login = Login("", checked(BY_OAUTH | given))
        assert (login.lack(5), login.extensions) == (None, {"logicalCluster": "lkc-1"})
    assert identity.requests == [("ann", SECRET, {"grant_type": "client_credentials", "scope": "kafka"})]


def test_event_hubs_advice_reaches_the_library(broker, settings, client, closing, monkeypatch):
    made = []

    def spy_on(module, name):
        class Spy(getattr(module, name)):
            def __init__(self, config=None, **options):
                made.append(config or {key.replace("_", "."): value for key, value in options.items()})
                super().__init__(*filter(None, [config]), **options)

        monkeypatch.setattr(module, name, Spy)

    topic, connector = broker.create_topic(), client_for(settings(properties=EVENT_HUBS))
    for module, name in ((kafka_python_sender, "_PromptProducer"), (kafka, "KafkaConsumer")):
        spy_on(module, name)
    for name in ("Producer", "Consumer"):
        spy_on(confluent_kafka, name)
    closing(connector.sender(topic))
    closing(connector.consumer({(topic, 0): 0}))
    sender, consumer = ({name: str(value) for name, value in each.items()} for each in made)
    assert (sender["request.timeout.ms"], sender["linger.ms"], sender["retries"]) == ("60000", "20", "2")
    assert (consumer["client.rack"], consumer["metadata.max.age.ms"]) == ("zone-1", "180000")
    if client == "librdkafka":
        assert int(sender["socket.timeout.ms"]) >= 60000 and sender["message.max.bytes"] == "1000000"
        assert consumer["socket.keepalive.enable"] == "true"
    else:
        assert sender["max.request.size"] == "1000000"
        assert (socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1) in made[1]["socket.options"]
    monkeypatch.undo()
    with Producer(settings(properties=EVENT_HUBS)) as producer:
        producer.send(topic, numbered(10))
    assert read(closing(TopicReader(settings(properties=EVENT_HUBS), [topic], None)), 10) == numbered(10)
