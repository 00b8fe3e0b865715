"""SIGTERM and Ctrl-C end every long-running command, with status 0, within two seconds."""

import signal
import socket
import time

import pytest

from tests.end_to_end.streams import stream
from tests.services import wait_until
from tests.services.monitor import Service, as_json

SIGNALS = {"kafka-python": signal.SIGTERM, "librdkafka": signal.SIGINT}


def assert_stops(service, number):
    began = time.monotonic()
    assert service.stop(number) == 0
    assert time.monotonic() - began < 2
    assert "Traceback" not in service.log


def test_a_connected_monitor_stops_and_saves_what_it_has_read(broker, configure, client):
    topic = broker.create_topic(2)
    broker.produce(topic, as_json(stream(1000)))
    with Service("run", configure(topic, {"client": client}, checkpoint_interval=3600)) as service:
        service.report_at(1000)
        assert_stops(service, SIGNALS[client])
        assert "with 1,000 events counted" in service.start().log


def test_a_connected_worker_stops(broker, configure, client):
    config = configure(broker.create_topic(), {"client": client, "summary_topic": broker.create_topic()})
    with Service("worker", config) as service:
        service.report_when(lambda report: report["monitor"]["lag"])
        assert_stops(service, SIGNALS[client])


@pytest.mark.parametrize("command", ["run", "worker"])
def test_it_stops_while_the_broker_does_not_answer(command, client):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        flags = f"--bootstrap-servers=127.0.0.1:{silent.getsockname()[1]}", f"--client={client}"
        with Service(command, *flags, "--summary-topic=summaries") as service:
            silent.settimeout(30)
            with silent.accept()[0]:
                assert_stops(service, SIGNALS[client])


@pytest.mark.parametrize("number", SIGNALS.values())
def test_it_stops_on_an_open_pipe(number):
    with Service("run", "--input", "-") as service:
        service.write(stream(10))
        service.report_at(10)
        assert_stops(service, number)


@pytest.mark.parametrize("number", SIGNALS.values())
def test_the_demo_stops(number):
    with Service("demo") as service:
        wait_until(lambda: service.value("classifier_accuracy", window="all"))
        assert_stops(service, number)
