"""An ingestion failure never leaves frozen gauges looking healthy."""

import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest

from monitor.config.settings import Settings
from monitor.engine import Engine
from monitor.outputs import server
from monitor.service.loop import Monitor
from monitor.status import SourceStatus
from monitor.tracking.ledger import Ledger
from tests.services import wait_until


class Source:
    """Has no records, and hangs or fails on demand."""

    def __init__(self):
        self.answering, self.failure = Event(), None
        self.answering.set()

    def poll(self, timeout):
        Event().wait(timeout)
        self.answering.wait()
        if self.failure:
            raise self.failure
        return []

    def status(self):
        return SourceStatus()


def test_every_endpoint_fails_while_ingestion_hangs_and_after_it_has_died(monkeypatch):
    monkeypatch.setattr(server, "STALLED_AFTER", 0.7)
    source, stop, listener = Source(), Event(), server.listen("127.0.0.1:0")
    engine = Engine(Ledger(Settings(), live=True, joins_labels=False, since=0))

    def status(path):
        try:
            with urllib.request.urlopen(server.url_of(listener) + path, timeout=30) as response:
                return response.status
        except urllib.error.HTTPError as error:
            return error.code

    def await_all(expected):
        wait_until(lambda: {*map(status, ("/healthz", "/readyz", "/metrics", "/api/report"))} == {expected})

    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(Monitor(engine, source).run, listener, stop)
        try:
            await_all(200)
            source.answering.clear()
            await_all(503)
            source.answering.set()
            await_all(200)
            source.failure = RuntimeError("a fault in the source")
            with pytest.raises(RuntimeError, match="a fault in the source"):
                running.result(30)
            await_all(503)
        finally:
            stop.set()
            source.answering.set()
