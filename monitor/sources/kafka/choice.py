"""Load the client library that the settings name."""

import re
from importlib.util import find_spec

from monitor.config.settings import KafkaSettings
from monitor.errors import MonitorError
from monitor.sources.kafka.client import Client
from monitor.sources.kafka.properties import checked
from monitor.text import excerpt

_SERVER = re.compile(r"(?:\w+://)?((?:[\w-]{1,63}(?:\.[\w-]{1,63})*\.?|\[[\w:.%]+\])(?::([0-9]{1,5}))?)")


def client_for(settings: KafkaSettings) -> Client:
    """Checks the settings, and makes no connection."""
    servers = ",".join(_address(server.strip()) for server in settings.servers.split(","))
    properties = checked(settings.properties)
    if settings.client == "kafka-python":
        from monitor.sources.kafka.kafka_python import KafkaPython

        return KafkaPython(servers, settings.group, settings.topics[0], properties)
    if find_spec("confluent_kafka") is None:
        raise MonitorError(
            "`kafka.client` is librdkafka, which is not installed: "
            "install the `fast` extra (classifier-monitor[fast]), or set it to kafka-python"
        )
    from monitor.sources.kafka.librdkafka import Librdkafka

    return Librdkafka(servers, settings.group, settings.topics[0], properties)


def _address(server: str) -> str:
    match = _SERVER.fullmatch(server)
    if not match or int(match[2] or 0) > 65535:
        # Whatever comes before an @ is a password.
        raise MonitorError(f"`kafka.bootstrap_servers`: {excerpt(server.rpartition('@')[2])} must be just host:port")
    return match[1]
