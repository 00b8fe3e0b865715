"""Which versions of a request a broker takes. librdkafka asks each one, but tells only its debug log."""

import logging
import re
import time
from logging.handlers import BufferingHandler

from confluent_kafka.admin import AdminClient

from monitor.sources.kafka.failures import connection_failure
from monitor.sources.kafka.librdkafka.connector import Connector

_VERSIONS = re.compile(r"ApiKey .*\((\d+)\) Versions \d+\.\.(\d+)")
_LIST_IS_WHOLE = "Feature"


def newest_version(owner: Connector, request_key: int) -> int:
    log, lines = logging.Logger("versions"), BufferingHandler(100_000)
    log.addHandler(lines)
    admin = owner.create(AdminClient, {"debug": "feature", "log_level": 7, "logger": log})
    deadline = time.monotonic() + owner.patience
    while time.monotonic() < deadline:
        admin.poll(0.05)
        text = "\n".join(line.getMessage() for line in lines.buffer)
        if (listed := dict(_VERSIONS.findall(text))) and _LIST_IS_WHOLE in text.partition("ApiKey")[2]:
            return int(listed.get(str(request_key), -1))
    raise connection_failure(owner.servers, "no answer")
