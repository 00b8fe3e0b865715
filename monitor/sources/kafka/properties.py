"""Check `kafka.properties`, which takes the same names whichever client is used."""

import re
import ssl
from collections.abc import Mapping
from difflib import get_close_matches

from monitor.errors import MonitorError
from monitor.text import excerpt

NUMBERS = (
    "connections.max.idle.ms",
    "delivery.timeout.ms",
    "fetch.max.bytes",
    "fetch.max.wait.ms",
    "fetch.min.bytes",
    "heartbeat.interval.ms",
    "max.partition.fetch.bytes",
    "reconnect.backoff.max.ms",
    "reconnect.backoff.ms",
    "request.timeout.ms",
    "retry.backoff.ms",
    "session.timeout.ms",
    "transaction.timeout.ms",
)
CHOICES = {
    "compression.type": ("none", "gzip", "snappy", "lz4", "zstd"),
    "sasl.mechanism": ("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"),
    "security.protocol": ("PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"),
    "ssl.endpoint.identification.algorithm": ("https", "none"),
}
FILES = ("ssl.ca.location", "ssl.certificate.location", "ssl.key.location")
CREDENTIALS = ("sasl.mechanism", "sasl.username", "sasl.password")
ACCEPTED = (*NUMBERS, *CHOICES, *FILES, *CREDENTIALS, "client.id", "sasl.jaas.config", "ssl.key.password")
ALIASES = {
    "fetch.wait.max.ms": "fetch.max.wait.ms",
    "message.timeout.ms": "delivery.timeout.ms",
    "sasl.mechanisms": "sasl.mechanism",
    "socket.timeout.ms": "request.timeout.ms",
}

_FIXED = (
    "acks",
    "allow.auto.create.topics",
    "auto.offset.reset",
    "check.crcs",
    "enable.auto.commit",
    "enable.auto.offset.store",
    "enable.idempotence",
    "group.instance.id",
    "isolation.level",
    "transactional.id",
)
_OWN_SETTINGS = {"bootstrap.servers": "kafka.bootstrap_servers", "group.id": "kafka.group"}
_DEFAULTS = {
    "client.id": "classifier-monitor",
    "delivery.timeout.ms": "8000",
    # The broker gathers a light stream into a few fetches a second, which costs far less than one for each record.
    "fetch.max.wait.ms": "100",
    "fetch.min.bytes": "65536",
    "reconnect.backoff.max.ms": "1000",
    "security.protocol": "PLAINTEXT",
    "session.timeout.ms": "10000",
    "transaction.timeout.ms": "10000",
}
_JAAS_OPTION = re.compile(r"""([\w.]+)\s*=\s*(?:"((?:\\.|[^"\\])*)"|'((?:\\.|[^'\\])*)'|([^\s;"']+))""")


def checked(given: Mapping[str, str]) -> dict[str, str]:
    """The properties under one spelling each, with defaults. No error quotes a value: it may be a secret."""
    properties = dict(_DEFAULTS)
    for name, value in given.items():
        standard = ALIASES.get(name, name)
        if standard not in ACCEPTED:
            raise _invalid(name, _why_refused(name))
        properties[standard] = _checked_value(standard, value)
    if jaas := properties.pop("sasl.jaas.config", None):
        properties = _credentials_in(jaas) | properties
    properties.setdefault("heartbeat.interval.ms", str(min(1000, int(properties["session.timeout.ms"]) // 3)))
    _check_security(properties)
    return properties


def tls_context(properties: Mapping[str, str]) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = properties.get("ssl.endpoint.identification.algorithm") != "none"
    authority, certificate, key = map(properties.get, FILES)
    try:
        if authority:
            context.load_verify_locations(authority)
        else:
            context.load_default_certs()
    except OSError as error:
        raise _invalid("ssl.ca.location", f"is not a readable PEM file: {error.strerror}") from None
    try:
        if certificate:
            # Given no password at all, OpenSSL would ask for one on the terminal.
            context.load_cert_chain(certificate, key, properties.get("ssl.key.password", ""))
    except OSError as error:
        problem = "and 'ssl.key.location' must be a matching PEM pair, which 'ssl.key.password' opens if encrypted"
        raise _invalid("ssl.certificate.location", f"{problem}: {error.strerror}") from None
    return context


def _invalid(name: str, problem: str) -> MonitorError:
    # A line pasted from a .properties file has its value in the name.
    return MonitorError(f"`kafka.properties`: {excerpt(name.partition('=')[0], 60)} {problem}")


def _why_refused(name: str) -> str:
    if name in _FIXED:
        return "cannot be set: counting each event exactly once depends on it"
    if name in _OWN_SETTINGS:
        return f"cannot be set here: use `{_OWN_SETTINGS[name]}`"
    if name.startswith(("ssl.truststore.", "ssl.keystore.")):
        return f"is for Java clients: give PEM files as {', '.join(FILES)}"
    similar = get_close_matches(name, ACCEPTED, 1, 0.8)
    return "is not a property that the monitor accepts" + (f"; did you mean {similar[0]!r}?" if similar else "")


def _checked_value(name: str, value: str) -> str:
    if name in NUMBERS and not re.fullmatch(r"[0-9]{1,9}", value):
        raise _invalid(name, "must be a whole number of up to nine digits")
    if name not in CHOICES:
        return value
    # Java clients turn the host name check off with an empty value.
    spelled = {choice.lower(): choice for choice in CHOICES[name]}.get(value.strip().lower() or "none")
    if spelled is None:
        raise _invalid(name, f"must be one of {', '.join(CHOICES[name])}")
    return spelled


def _credentials_in(jaas: str) -> dict[str, str]:
    options = {name: re.sub(r"\\(.)", r"\1", "".join(value)) for name, *value in _JAAS_OPTION.findall(jaas)}
    if "username" not in options or "password" not in options:
        raise _invalid("sasl.jaas.config", 'must hold username="..." and password="..."')
    return {"sasl.username": options["username"], "sasl.password": options["password"]}


def _check_security(properties: Mapping[str, str]) -> None:
    protocol = properties["security.protocol"]
    for name in CREDENTIALS:
        if "SASL" in protocol and not properties.get(name):
            raise _invalid(name, f"is needed with security.protocol {protocol}")
        if "SASL" not in protocol and name in properties:
            raise _invalid(name, "has no effect unless security.protocol is SASL_SSL or SASL_PLAINTEXT")
    for name in FILES:
        if "SSL" not in protocol and name in properties:
            raise _invalid(name, "has no effect unless security.protocol is SSL or SASL_SSL")
    if ("ssl.certificate.location" in properties) != ("ssl.key.location" in properties):
        raise _invalid("ssl.certificate.location", "and 'ssl.key.location' go together")
    if "SSL" in protocol:
        tls_context(properties)
