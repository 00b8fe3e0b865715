"""SIGTERM and Ctrl-C end every long-running command, with status 0, within two seconds."""

import signal
import socket
import time

import pytest

from tests.end_to_end.streams import stream
from tests.services import wait_until
from tests.services.monitor import Service, as_json, settings_file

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


def test_without_its_broker_it_serves_is_not_ready_and_stops(client, tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        kafka = {"bootstrap_servers": address, "client": client, "properties": {"request.timeout.ms": 1000}}
        with Service("run", "--config", settings_file(tmp_path, kafka=kafka)) as service:
            wait_until(lambda: address in service.get("/readyz")[1])
            assert (service.get("/readyz")[0], service.get("/healthz")[0]) == (503, 200)
            assert service.value("classifier_monitor_connected") == 0
            assert "No objectives are set" in service.log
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


def test_the_demo_stops():
    with Service("demo") as service:
        wait_until(lambda: service.value("classifier_accuracy", window="all"))
        assert_stops(service, signal.SIGINT)
