"""Check `kafka.properties`. Those named here mean the same with both clients; any other is the library's to judge."""

import re
import ssl
from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from urllib.parse import unquote

from monitor.errors import MonitorError
from monitor.redaction import note_secret
from monitor.sources.kafka.failures import invalid_property
from monitor.sources.kafka.jaas import properties_in
from monitor.sources.kafka.reserved import is_so_already, why_reserved

NUMBERS = (
    "connections.max.idle.ms",
    "delivery.timeout.ms",
    "fetch.max.bytes",
    "fetch.max.wait.ms",
    "fetch.min.bytes",
    "heartbeat.interval.ms",
    "max.partition.fetch.bytes",
    "max.poll.interval.ms",
    "max.request.size",
    "metadata.max.age.ms",
    "reconnect.backoff.max.ms",
    "reconnect.backoff.ms",
    "request.timeout.ms",
    "retry.backoff.ms",
    "session.timeout.ms",
    "socket.receive.buffer.bytes",
    "socket.send.buffer.bytes",
    "transaction.timeout.ms",
)
SWITCH = ("true", "false")
CHOICES = {
    "client.dns.lookup": ("use_all_dns_ips", "resolve_canonical_bootstrap_servers_only"),
    "compression.type": ("none", "gzip", "snappy", "lz4", "zstd"),
    "sasl.mechanism": ("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER"),
    "sasl.oauthbearer.header.urlencode": SWITCH,
    "security.protocol": ("PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"),
    "socket.keepalive.enable": SWITCH,
    "socket.nagle.disable": SWITCH,
    "ssl.endpoint.identification.algorithm": ("https", "none"),
}
FILES = ("ssl.ca.location", "ssl.certificate.location", "ssl.key.location")
_PASSWORD = ("sasl.username", "sasl.password")
_OAUTH_NEEDS = ("sasl.oauthbearer.token.endpoint.url", "sasl.oauthbearer.client.id", "sasl.oauthbearer.client.secret")
OAUTH = (
    *_OAUTH_NEEDS,
    "https.ca.location",
    "https.ca.pem",
    "sasl.oauthbearer.audience",
    "sasl.oauthbearer.extensions",
    "sasl.oauthbearer.header.urlencode",
    "sasl.oauthbearer.scope",
)
_TEXTS = ("client.id", "client.rack", "sasl.jaas.config", "ssl.cipher.suites", "ssl.crl.location", "ssl.key.password")
COMMON = (*NUMBERS, *CHOICES, *FILES, *_PASSWORD, *OAUTH, *_TEXTS)
ALIASES = {
    "compression.codec": "compression.type",
    "fetch.message.max.bytes": "max.partition.fetch.bytes",
    "fetch.wait.max.ms": "fetch.max.wait.ms",
    "max.in.flight": "max.in.flight.requests.per.connection",
    "message.max.bytes": "max.request.size",
    "message.send.max.retries": "retries",
    "message.timeout.ms": "delivery.timeout.ms",
    "queue.buffering.max.ms": "linger.ms",
    "receive.buffer.bytes": "socket.receive.buffer.bytes",
    "request.required.acks": "acks",
    "sasl.mechanisms": "sasl.mechanism",
    "sasl.oauthbearer.client.credentials.client.id": "sasl.oauthbearer.client.id",
    "sasl.oauthbearer.client.credentials.client.secret": "sasl.oauthbearer.client.secret",
    "sasl.plain.password": "sasl.password",
    "sasl.plain.username": "sasl.username",
    "send.buffer.bytes": "socket.send.buffer.bytes",
    "socket.timeout.ms": "request.timeout.ms",
    "ssl.cafile": "ssl.ca.location",
    "ssl.certfile": "ssl.certificate.location",
    "ssl.ciphers": "ssl.cipher.suites",
    "ssl.crlfile": "ssl.crl.location",
    "ssl.keyfile": "ssl.key.location",
    "ssl.password": "ssl.key.password",
}

_DEFAULTS = {
    "client.id": "classifier-monitor",
    # The broker gathers a light stream into a few fetches a second, which costs far less than one for each record.
    "fetch.max.wait.ms": "100",
    "fetch.min.bytes": "65536",
    "reconnect.backoff.max.ms": "1000",
    "security.protocol": "PLAINTEXT",
    "session.timeout.ms": "10000",
}
_LONGEST_TRANSACTION_MS = 900_000
"""What a broker allows by default."""
_SECRET = re.compile(r".*\.(password|secret|key\.pem)")
_HARMLESS_WITHOUT_TLS = ("ssl.endpoint.identification.algorithm", "ssl.key.password")


def checked(given: Mapping[str, str]) -> dict[str, str]:
    """The properties under one spelling each, with defaults. No error quotes a value: it may be a secret."""
    properties = dict(_DEFAULTS)
    for name, value in given.items():
        standard = _standard(name)
        if not (why := why_reserved(standard)):
            properties[standard] = _checked_value(standard, value)
        elif not is_so_already(standard, value):
            raise invalid_property(name, f"cannot be set: {why}")
    if jaas := properties.pop("sasl.jaas.config", None):
        properties = properties_in(jaas, properties.get("sasl.mechanism") == "OAUTHBEARER") | properties
    _note_secrets(properties)
    return _timeouts(properties) | properties


def check_security(properties: Mapping[str, str]) -> None:
    """Comes after the library's check of names, or a misspelt one would be reported as missing."""
    protocol, mechanism = properties["security.protocol"], properties.get("sasl.mechanism")
    is_oauth = mechanism == "OAUTHBEARER"
    for name in ("sasl.mechanism", *(_OAUTH_NEEDS if is_oauth else _PASSWORD)):
        if "SASL" in protocol and not properties.get(name):
            cause = f"sasl.mechanism {mechanism}" if mechanism else f"security.protocol {protocol}"
            raise invalid_property(name, f"is needed with {cause}")
    for name in properties:
        if name.startswith("sasl.") and "SASL" not in protocol:
            raise invalid_property(name, "has no effect unless security.protocol is SASL_SSL or SASL_PLAINTEXT")
        if name.startswith("ssl.") and "SSL" not in protocol and name not in _HARMLESS_WITHOUT_TLS:
            raise invalid_property(name, "has no effect unless security.protocol is SSL or SASL_SSL")
        if name in (_PASSWORD if is_oauth else OAUTH):
            condition = "if" if is_oauth else "unless"
            raise invalid_property(name, f"has no effect {condition} sasl.mechanism is OAUTHBEARER")
    if ("ssl.certificate.location" in properties) != ("ssl.key.location" in properties):
        raise invalid_property("ssl.certificate.location", "and 'ssl.key.location' go together")
    if "SSL" in protocol:
        tls_context(properties)


def unknown_property(name: str, library: str, own_names: Iterable[str]) -> MonitorError:
    if name.startswith(("ssl.truststore.", "ssl.keystore.")):
        return invalid_property(name, f"is for Java clients: give PEM files as {', '.join(FILES)}")
    names = [each for each in (*COMMON, *own_names) if not why_reserved(each)]
    similar = get_close_matches(name.partition("=")[0].lower().replace("_", "."), names, 1, 0.8)
    advice = f"; did you mean {similar[0]!r}?" if similar else ""
    return invalid_property(name, f"is not a property that {library} knows{advice}")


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
        raise invalid_property("ssl.ca.location", f"is not a readable PEM file: {error.strerror}") from None
    try:
        if certificate:
            # Given no password at all, OpenSSL would ask for one on the terminal.
            context.load_cert_chain(certificate, key, properties.get("ssl.key.password", ""))
    except OSError as error:
        problem = "and 'ssl.key.location' must be a matching PEM pair, which 'ssl.key.password' opens if encrypted"
        raise invalid_property("ssl.certificate.location", f"{problem}: {error.strerror}") from None
    try:
        if revoked := properties.get("ssl.crl.location"):
            context.load_verify_locations(revoked)
            context.verify_flags |= ssl.VERIFY_CRL_CHECK_LEAF
    except OSError as error:
        raise invalid_property("ssl.crl.location", f"is not a readable PEM file: {error.strerror}") from None
    try:
        if ciphers := properties.get("ssl.cipher.suites"):
            context.set_ciphers(ciphers)
    except ssl.SSLError:
        raise invalid_property("ssl.cipher.suites", "must be a list of ciphers as OpenSSL names them") from None
    return context


def _standard(name: str) -> str:
    # librdkafka also takes any of a topic's properties behind this prefix.
    while name.startswith("topic.") and not name.startswith(("topic.metadata.", "topic.blacklist")):
        name = name.removeprefix("topic.")
    return ALIASES.get(name, name)


def _checked_value(name: str, value: str) -> str:
    if name in NUMBERS and not re.fullmatch(r"[0-9]{1,9}", value):
        raise invalid_property(name, "must be a whole number of up to nine digits")
    if name not in CHOICES:
        return value
    # Java clients turn the host name check off with an empty value.
    spelled = {choice.lower(): choice for choice in CHOICES[name]}.get(value.strip().lower() or "none")
    if spelled is None:
        raise invalid_property(name, f"must be one of {', '.join(CHOICES[name])}")
    return spelled


def _timeouts(properties: Mapping[str, str]) -> dict[str, str]:
    """The defaults that follow from other timeouts. A request cannot outlast the delivery or transaction it is for."""
    request = int(properties.get("request.timeout.ms", 0))
    return {
        "delivery.timeout.ms": str(max(8000, 2 * request)),
        "heartbeat.interval.ms": str(min(1000, int(properties["session.timeout.ms"]) // 3)),
        "transaction.timeout.ms": str(min(max(10_000, request + 1000), _LONGEST_TRANSACTION_MS)),
    }


def _note_secrets(properties: Mapping[str, str]) -> None:
    for name, value in properties.items():
        if _SECRET.fullmatch(name):
            note_secret(value)
        elif in_address := re.search(r"://[^:/]*:(.*)@", value):
            note_secret(in_address[1])
            note_secret(unquote(in_address[1]))
