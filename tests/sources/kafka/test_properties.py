import sys

import pytest

from monitor.config.settings import KafkaSettings
from monitor.errors import MonitorError
from monitor.sources.kafka.properties import checked
from monitor.sources.kafka.reader import TopicReader

LOGIN = {"security.protocol": "SASL_PLAINTEXT", "sasl.mechanism": "PLAIN"}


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
