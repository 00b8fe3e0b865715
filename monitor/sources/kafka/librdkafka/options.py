"""`kafka.properties` as librdkafka's configuration."""

from collections.abc import Mapping
from typing import Any

import confluent_kafka as confluent

from monitor.sources.kafka.failures import invalid_property
from monitor.sources.kafka.properties import OAUTH, unknown_property

_RENAMED = {
    "fetch.max.wait.ms": "fetch.wait.max.ms",
    "max.request.size": "message.max.bytes",
    "request.timeout.ms": "socket.timeout.ms",
}
_UNKNOWN = "No such configuration property"
_LAST = "the.end.of.the.trial"
_REFRESH_MS = 300_000
_SUGGESTIONS = (  # The library does not list its names.
    "batch.num.messages",
    "batch.size",
    "broker.address.family",
    "broker.address.ttl",
    "compression.level",
    "enable.ssl.certificate.verification",
    "fetch.error.backoff.ms",
    "linger.ms",
    "max.in.flight.requests.per.connection",
    "metadata.recovery.strategy",
    "queued.max.messages.kbytes",
    "queued.min.messages",
    "receive.message.max.bytes",
    "retries",
    "retry.backoff.max.ms",
    "socket.connection.setup.timeout.ms",
    "ssl.ca.pem",
    "ssl.certificate.pem",
    "ssl.key.pem",
    "topic.metadata.refresh.interval.ms",
)


def check_options(properties: Mapping[str, str]) -> None:
    for name, value in properties.items():
        if name in OAUTH:
            continue
        # Names with an underscore are the library's callbacks and its inner workings.
        complaint = _UNKNOWN if "_" in name or not name.isprintable() else _complaint(_RENAMED.get(name, name), value)
        if complaint and (_UNKNOWN in complaint or "Java" in complaint):
            raise unknown_property(name, "librdkafka", _SUGGESTIONS)
        if complaint:  # It quotes the value.
            limits = complaint.partition("outside allowed range ")[2].strip()
            raise invalid_property(name, "has a value that librdkafka does not take" + (limits and f": use {limits}"))


def options_for(kind: Any, properties: Mapping[str, str]) -> dict[str, object]:
    options: dict[str, object] = {
        _RENAMED.get(name, name): value for name, value in properties.items() if name not in OAUTH
    }
    if kind is not confluent.Producer:
        options.pop("message.max.bytes", None)  # It would also be the least that a consumer fetches.
    elif "request.timeout.ms" in properties:
        options["request.timeout.ms"] = properties["request.timeout.ms"]  # How long the broker may take over a write.
    if age := properties.get("metadata.max.age.ms"):
        # By itself it only empties a cache. Java's clients refresh by then, which also keeps a connection in use.
        options.setdefault("topic.metadata.refresh.interval.ms", min(int(age) // 3 + 1, _REFRESH_MS))
    return options


def _complaint(name: str, value: str) -> str | None:
    """The library stops at the first bad entry. One that is sure to be bad comes last, so no client is ever made."""
    try:
        confluent.Producer({name: value, _LAST: ""})
    except confluent.KafkaException as error:
        complaint: str = error.args[0].str()
        return None if _LAST in complaint else complaint
    raise AssertionError(f"librdkafka took {_LAST}")
