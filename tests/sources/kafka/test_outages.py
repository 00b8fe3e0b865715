"""Each outage takes seconds, so both clients go through the same one side by side."""

import socket
import socketserver
import struct
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from monitor.config.settings import KafkaSettings
from monitor.errors import MonitorError
from monitor.sources.kafka.choice import client_for
from monitor.sources.kafka.group_lag import GroupLag
from monitor.sources.kafka.member import GroupMember
from monitor.sources.kafka.newest import newest_records
from monitor.sources.kafka.producer import Producer
from monitor.sources.kafka.reader import TopicReader
from tests.services import free_port, wait_until
from tests.services.monitor import monitor, settings_file
from tests.sources.kafka.reading import CLIENTS, await_problem, numbered, read, read_until

IMPATIENT = {"request.timeout.ms": "1500", "delivery.timeout.ms": "2000", "transaction.timeout.ms": "3000"}


def for_both(address, **settings):
    return [KafkaSettings(bootstrap_servers=address, client=each, properties=IMPATIENT, **settings) for each in CLIENTS]


def side_by_side(work, items):
    with ThreadPoolExecutor(len(items)) as pool:
        return list(pool.map(work, items))


@contextmanager
def stopped(broker):
    broker.stop()
    try:
        yield
    finally:
        broker.start()


def test_readers_outlast_a_broker_that_is_down_at_start_or_goes_down(broker, closing):
    topic = broker.create_topic(2)
    broker.produce(topic, numbered(10))
    running = [closing(TopicReader(each, [topic], None)) for each in for_both(broker.address)]
    producers = [Producer(each) for each in for_both(broker.address)]
    for reader, producer in zip(running, producers, strict=True):
        assert len(read(reader, 10)) == 10
        producer.send(f"{topic}-out", [b"delivered"])
        producer.flush()

    def fails_to_deliver(producer):
        with pytest.raises(MonitorError, match="not every record was delivered"), producer:
            producer.send(f"{topic}-out", [b"lost"])

    with stopped(broker):
        starting = [closing(TopicReader(each, [topic], None)) for each in for_both(broker.address)]
        side_by_side(fails_to_deliver, producers)
        for reader in running + starting:
            assert await_problem(reader, f"cannot reach Kafka at {broker.address}") == []
            assert reader.status().behind_since == 0
            reader.commit(reader.cursor())
    broker.produce(topic, numbered(20, 10))
    for reader in running + starting:
        expected = numbered(20, 10 if reader in running else 0)
        assert sorted(read(reader, len(expected))) == sorted(expected)
        status = reader.status()
        assert (status.connected, status.problem, status.resets, status.missed) == (True, None, {}, {})


def test_frozen_broker_is_noticed_and_an_unanswered_publish_counts_once(broker, closing):
    topic = broker.create_topic()
    broker.produce(topic, numbered(10))
    readers = [closing(TopicReader(each, [topic], None)) for each in for_both(broker.address)]
    workers = for_both(broker.address, topic=topic)
    for settings in workers:
        settings.summary_topic = settings.group = broker.create_topic()
    members = [closing(GroupMember(each)) for each in workers]
    for source in readers + members:
        assert read(source, 10) == numbered(10)
    with broker.frozen():
        assert side_by_side(lambda member: member.publish(numbered(10)), members) == [False, False]
        side_by_side(lambda source: await_problem(source, "cannot reach Kafka"), readers + members)
        assert not any(source.status().connected for source in readers + members)
    broker.produce(topic, numbered(15, 10))
    for reader in readers:
        assert read(reader, 5) == numbered(15, 10)
    for member, settings in zip(members, workers, strict=True):
        wait_until(lambda member=member: member.publish(read_until(member, lambda values, _: b"event-14" in values)))
        wait_until(lambda settings=settings: broker.consume(settings.summary_topic) == numbered(15))


def test_one_off_commands_give_up_on_an_unreachable_broker():
    address = f"127.0.0.1:{free_port()}"

    def gives_up(case):
        command, settings = case
        with pytest.raises(MonitorError, match=f"cannot reach Kafka at {address}.*bootstrap_servers"):
            command(settings)

    commands = (Producer, lambda settings: newest_records(settings, "any", 5))
    side_by_side(gives_up, [(command, settings) for command in commands for settings in for_both(address)])


def test_a_silent_address_among_the_brokers_holds_no_connection_up_for_long(broker):
    def connects(settings):
        client_for(settings).admin().close()

    with socket.create_server(("127.0.0.1", 0)) as mute:
        addresses = f"127.0.0.1:{mute.getsockname()[1]},{broker.address}"
        side_by_side(connects, [KafkaSettings(bootstrap_servers=addresses, client=each) for each in CLIENTS] * 8)


def test_group_lag_is_unknown_without_a_broker(closing, caplog):
    lags = [closing(GroupLag(each)) for each in for_both(f"127.0.0.1:{free_port()}")]
    wait_until(lambda: caplog.text.count("cannot learn the workers' lag") == 2)
    assert [each.lag() for each in lags] == [{}, {}]


PROCESS = """
import sys
from monitor.config.settings import KafkaSettings
from monitor.sources.kafka.leaving import without_c_exit_handlers
from monitor.sources.kafka.group_lag import GroupLag
from monitor.sources.kafka.member import GroupMember
from monitor.sources.kafka.reader import TopicReader

with without_c_exit_handlers():
    client, topic, *addresses = sys.argv[1:]
    opened, sources = [], []
    for address in addresses:
        # Any call that waited for a silent broker would outlast the test.
        patient = {"request.timeout.ms": "200000"}
        settings = KafkaSettings(bootstrap_servers=address, client=client, topic=topic, summary_topic=topic + "-out",
                                 group=topic, properties=patient)
        sources += [TopicReader(settings, [topic], None), GroupMember(settings)]
        opened.append(GroupLag(settings))
    while not all(source.status().connected for source in sources[:2]):
        for source in sources:
            source.poll(0.01)
    sources[0].commit(sources[0].cursor())
    for each in sources + opened:
        each.close()
"""


def test_process_ends_silently_whether_the_broker_answers_refuses_or_says_nothing(broker, client):
    topic = broker.create_topic()
    broker.produce(topic, numbered(10))
    with socket.create_server(("127.0.0.1", 0)) as mute:
        addresses = [broker.address, f"127.0.0.1:{free_port()}", f"127.0.0.1:{mute.getsockname()[1]}"]
        command = [sys.executable, "-c", PROCESS, client, topic, *addresses]
        ended = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert (ended.returncode, ended.stdout, ended.stderr) == (0, "", "")


@pytest.mark.parametrize(("arguments", "status"), [(["--version"], 0), (["report", "absent.csv"], 2)])
def test_command_ends_with_its_status_and_output_before_the_librarys_exit_handlers(arguments, status):
    """A handler that aborts stands for OpenSSL's, which only does so now and then."""
    handler = "import ctypes; c = ctypes.CDLL(None); c.__cxa_atexit(c.abort, None, None)"
    program = f"import confluent_kafka; {handler}; from monitor.cli import main; main()"
    ended = subprocess.run([sys.executable, "-c", program, *arguments], capture_output=True, text=True)
    assert ended.returncode == status and ("absent.csv" in ended.stderr if status else "version" in ended.stdout)


class WakingBroker(socketserver.StreamRequestHandler):
    """Answers ApiVersions, and Metadata version 4 with itself at first, then with no brokers, as a fenced one does."""

    times_listed = 0

    def handle(self):
        while size := self.rfile.read(4):
            request = self.rfile.read(int.from_bytes(size))
            key, _, _, client = struct.unpack_from(">hhih", request)
            if key == 18:
                body = struct.pack(">hb hhhb hhhb ib", 0, 3, 18, 0, 3, 0, 3, 0, 4, 0, 0, 0)
            else:
                count, name = request[10 + client :][:4], request[14 + client : -1]
                topic = b"\0\3" + name + bytes(5) if int.from_bytes(count, signed=True) == 1 else b""
                itself = struct.pack(">iih9sih", 1, 1, 9, b"127.0.0.1", self.server.server_address[1], -1)
                brokers = bytes(4) if WakingBroker.times_listed else itself
                WakingBroker.times_listed += 1
                body = bytes(4) + brokers + struct.pack(">hii", -1, 1, bool(topic)) + topic
            self.wfile.write((4 + len(body)).to_bytes(4) + request[4:8] + body)


def test_librdkafka_outlives_a_broker_that_lists_no_brokers(tmp_path):
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), WakingBroker) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = f"127.0.0.1:{server.server_address[1]}"
        kafka = {"client": "librdkafka", "bootstrap_servers": address, "properties": IMPATIENT}
        assert address in monitor("check", "--config", settings_file(tmp_path, kafka=kafka), status=2).stderr
        server.shutdown()
