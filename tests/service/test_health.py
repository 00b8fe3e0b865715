"""An ingestion failure never leaves frozen gauges looking healthy."""

import socket
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from threading import Event

import pytest

from monitor.config.settings import Settings
from monitor.events.records import Records
from monitor.outputs import pulse, server
from monitor.service.loop import Loop
from monitor.status import SourceStatus
from monitor.wiring import engine_for
from tests.services import wait_until


class Source:
    """Has the records that it is given, and hangs or fails on demand."""

    def __init__(self):
        self.answering, self.failure, self.records = Event(), None, []
        self.answering.set()

    def poll(self, timeout):
        Event().wait(timeout)
        self.answering.wait()
        if self.failure:
            raise self.failure
        return [self.records.pop()] if self.records else []

    def status(self):
        return SourceStatus()


class Running:
    def __init__(self):
        self.source, self.listener, self.engine = Source(), server.listen("127.0.0.1:0"), engine_for(Settings(), 0)

    @contextmanager
    def started(self):
        stop = Event()
        with ThreadPoolExecutor(1) as pool:
            self.loop = pool.submit(Loop(self.engine, self.source).run, self.listener, stop)
            try:
                yield
            finally:
                stop.set()
                self.source.answering.set()

    def status(self, path):
        try:
            with urllib.request.urlopen(server.url_of(self.listener) + path, timeout=30) as response:
                response.read()
                return response.status
        except urllib.error.HTTPError as error:
            return error.code

    def await_all(self, expected):
        wait_until(lambda: {*map(self.status, ("/healthz", "/readyz", "/metrics", "/api/report"))} == {expected})


def test_every_endpoint_fails_while_ingestion_hangs_and_after_it_has_died(monkeypatch):
    monkeypatch.setattr(pulse, "STALLED_AFTER", 0.7)
    running = Running()
    with running.started():
        running.await_all(200)
        running.source.answering.clear()
        running.await_all(503)
        running.source.answering.set()
        running.await_all(200)
        running.source.failure = RuntimeError("a fault in the source")
        with pytest.raises(RuntimeError, match="a fault in the source"):
            running.loop.result(30)
        running.await_all(503)


def test_long_work_is_alive_but_its_figures_are_not_served_and_endless_work_is_not_alive(monkeypatch):
    monkeypatch.setattr(pulse, "STALLED_AFTER", 0.7)
    running, done = Running(), Event()
    running.engine.take = lambda chunk, now: done.wait(60)
    with running.started():
        running.source.records.append(Records("test", [b"{}"], str))
        wait_until(lambda: not running.source.records and running.status("/metrics") == 503)
        assert running.status("/healthz") == 200
        monkeypatch.setattr(pulse, "LONGEST_WORK", 1)
        running.source.records.append(Records("test", [b"{}"], str))
        ended, done = done, Event()
        ended.set()
        wait_until(lambda: not running.source.records and running.status("/healthz") == 503)
        done.set()


def test_idle_connections_make_room():
    running = Running()
    with running.started(), ExitStack() as stack:
        running.await_all(200)
        for number in range(350):
            idle = stack.enter_context(socket.create_connection(running.listener.getsockname(), timeout=30))
            if number % 2:
                idle.sendall(b"GET /metr")
        assert (running.status("/metrics"), running.status("/healthz")) == (200, 200)


def test_slow_reports_leave_threads_for_the_probes(monkeypatch):
    running, release, waiting = Running(), Event(), []

    def slow(self, snapshot):
        waiting.append(1)
        release.wait(60)
        yield b"{}"

    monkeypatch.setattr(server.Reports, "encoded", slow)
    with running.started(), ThreadPoolExecutor(20) as pool:
        try:
            answers = [pool.submit(running.status, "/api/report") for _ in range(20)]
            wait_until(lambda: len(waiting) + sum(each.done() for each in answers) == 20)
            assert (running.status("/metrics"), running.status("/healthz")) == (200, 200)
        finally:
            release.set()
        assert {each.result() for each in answers} == {200, 429}
        running.await_all(200)
