"""`kafka.properties` as the arguments of kafka-python's constructors."""

import re
import socket
from collections.abc import Mapping
from typing import Any

import kafka

from monitor.sources.kafka.failures import invalid_property
from monitor.sources.kafka.properties import COMMON, SWITCH, tls_context, unknown_property

_DEFAULTS = {
    key.replace("_", "."): default
    for kind in (kafka.KafkaAdminClient, kafka.KafkaProducer, kafka.KafkaConsumer)
    for key, default in kind.DEFAULT_CONFIG.items()
}
_RENAMED = {"sasl.username": "sasl_plain_username", "sasl.password": "sasl_plain_password"}
_SOCKET_OPTIONS = {
    "socket.keepalive.enable": (socket.SOL_SOCKET, socket.SO_KEEPALIVE),
    "socket.nagle.disable": (socket.IPPROTO_TCP, socket.TCP_NODELAY),
    "socket.receive.buffer.bytes": (socket.SOL_SOCKET, socket.SO_RCVBUF),
    "socket.send.buffer.bytes": (socket.SOL_SOCKET, socket.SO_SNDBUF),
}


def check_options(properties: Mapping[str, str]) -> None:
    for name, value in properties.items():
        if name not in COMMON and name not in _DEFAULTS:
            raise unknown_property(name, "kafka-python", _DEFAULTS)
        _typed(name, value)


def options_for(kind: Any, properties: Mapping[str, str]) -> dict[str, Any]:
    """Those that this kind of client takes."""
    options = {}
    for name, value in properties.items():
        if (key := _RENAMED.get(name, name.replace(".", "_"))) in kind.DEFAULT_CONFIG:
            options[key] = _typed(name, value)
    if options.get("compression_type") == "none":
        del options["compression_type"]
    if "SSL" in properties["security.protocol"]:
        options["ssl_context"] = tls_context(properties)
    options["socket_options"] = _socket_options({"socket.nagle.disable": "true", **properties})
    return options


def _typed(name: str, value: str) -> object:
    """The library checks no types, and would fail on text much later. Its default shows what it expects."""
    default = _DEFAULTS.get(name)
    if isinstance(default, bool):
        if value.lower() not in SWITCH:
            raise invalid_property(name, "must be true or false")
        return value.lower() == "true"
    if isinstance(default, int | float):
        if not re.fullmatch(r"[0-9]{1,10}", value):
            raise invalid_property(name, "must be a whole number")
        return int(value)
    return value


def _socket_options(properties: Mapping[str, str]) -> list[tuple[int, int, int]]:
    given = {option: properties.get(name, "0") for name, option in _SOCKET_OPTIONS.items()}
    numbers = {option: int(value == "true" if value in SWITCH else value) for option, value in given.items()}
    return [(*option, number) for option, number in numbers.items() if number]  # Zero leaves the system's choice.
