import contextlib
import uuid

import pytest

from monitor.config.settings import KafkaSettings
from monitor.sources.kafka.reader import TopicReader


@pytest.fixture
def settings(broker, client):
    def make(**changes):
        return KafkaSettings(**{"bootstrap_servers": broker.address, "client": client, "group": group} | changes)

    group = uuid.uuid4().hex
    return make


@pytest.fixture
def closing():
    """Close something when the test ends."""
    with contextlib.ExitStack() as stack:
        yield lambda thing: stack.enter_context(contextlib.closing(thing))


@pytest.fixture
def open_reader(settings, closing):
    return lambda *topics, saved=None, **changes: closing(TopicReader(settings(**changes), topics, saved))
