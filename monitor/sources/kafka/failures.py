"""What goes wrong with a cluster, in the same words for both clients."""

import re

from monitor.errors import MonitorError
from monitor.redaction import redacted
from monitor.text import excerpt, printable

_UNTRUSTED_BROKER = re.compile(r"certificate verify failed", re.IGNORECASE)
_UNTRUSTED_CLIENT = re.compile(r"alert (bad certificate|certificate \w+|unknown ca|handshake failure)", re.IGNORECASE)
_PASSWORD_LOGIN = "sasl.username, sasl.password and sasl.mechanism"


class Failure(MonitorError):
    """A request failed, and may succeed later."""

    def __init__(self, message: str) -> None:
        super().__init__(printable(message))


class Refusal(Failure):
    """Trying again will not help until someone mends a setting or grants a right."""


def connection_failure(servers: str, cause: str) -> Failure:
    if _UNTRUSTED_BROKER.search(cause):
        return Refusal(
            f"the certificate of Kafka at {servers} is not trusted, or is for another host name: "
            f"check ssl.ca.location in `kafka.properties` ({redacted(cause)})"
        )
    if _UNTRUSTED_CLIENT.search(cause):
        return Refusal(
            f"Kafka at {servers} wants a client certificate that it trusts: "
            f"check ssl.certificate.location and ssl.key.location in `kafka.properties` ({redacted(cause)})"
        )
    return Failure(
        f"cannot reach Kafka at {servers}: check that it is up, `kafka.bootstrap_servers`, "
        f"and security.protocol in `kafka.properties` ({redacted(cause)})"
    )


def request_failure(servers: str, cause: str) -> Failure:
    return Failure(f"a request to Kafka at {servers} failed ({redacted(cause)})")


def login_refusal(servers: str, cause: str, suspects: str = _PASSWORD_LOGIN) -> Refusal:
    return Refusal(f"Kafka at {servers} refused the login: check {suspects} in `kafka.properties` ({redacted(cause)})")


def access_refusal(resource: str) -> Refusal:
    return Refusal(f"Kafka denies access to {resource}: check the ACLs of the user that `kafka.properties` names")


def settings_refusal(cause: str) -> Refusal:
    return Refusal(f"the Kafka client refuses `kafka.properties`: {redacted(cause)}")


def invalid_property(name: str, problem: str) -> MonitorError:
    # A line pasted from a .properties file has its value in the name.
    return MonitorError(f"`kafka.properties`: {excerpt(re.split(r'[=: ]', name)[0], 60)} {problem}")


def missing_topic(topic: str) -> str:
    return f"topic {topic!r} does not exist"
