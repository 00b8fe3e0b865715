"""A real Apache Kafka broker on loopback. `python -m tests.services.kafka` runs one on port 9092."""

import base64
import contextlib
import fcntl
import hashlib
import itertools
import logging
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import uuid
from pathlib import Path

import pytest
from confluent_kafka import Consumer, ConsumerGroupTopicPartitions, KafkaException, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewPartitions, NewTopic, OffsetSpec

from tests.services import free_port, require, wait_until

POM = Path(__file__).with_name("pom.xml")
QUICK_JVM = ["-Xmx400m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData"]
QUEUED_BYTES = 950_000_000  # A producer refuses to queue more than a gibibyte.
PROPERTIES = {
    "process.roles": "broker,controller",
    "node.id": 1,
    "controller.listener.names": "CONTROLLER",
    "inter.broker.listener.name": "PLAINTEXT",
    "offsets.topic.replication.factor": 1,
    "offsets.topic.num.partitions": 1,
    "transaction.state.log.replication.factor": 1,
    "transaction.state.log.min.isr": 1,
    "transaction.state.log.num.partitions": 1,
    "transaction.abort.timed.out.transaction.cleanup.interval.ms": 1000,
    "group.initial.rebalance.delay.ms": 0,
    "group.min.session.timeout.ms": 500,
    "broker.heartbeat.interval.ms": 200,
    "broker.session.timeout.ms": 3000,
    "log.cleaner.dedupe.buffer.size": 2_000_000,
    "log.index.size.max.bytes": 1_000_000,
    # Tests send records dated years back, which must not expire under them.
    "log.retention.ms": -1,
    # Left on, so that a client which asks for a topic to be created gets it, and a test can notice.
    "auto.create.topics.enable": "true",
}

# Kills the JVM when standard input closes, as it does however this process ends. The shell becomes the JVM.
TIED_TO_STDIN = 'exec 3<&0; (read -r _ <&3; kill -0 $$ && kill -9 $$) & exec "$@"'


def from_maven(name, fetch):
    """A cached folder of jars. On first use, `fetch` gets Maven's command and a folder in which to make `jars`."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "classifier-monitor"
    cache.mkdir(parents=True, exist_ok=True)
    with open(cache / "maven.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (cache / name).exists():
            maven = [require("mvn", "Maven (apt install maven)"), "--batch-mode", "--quiet"]
            with tempfile.TemporaryDirectory(dir=cache) as scratch:
                fetch(maven, Path(scratch))
                Path(scratch, "jars").rename(cache / name)
    return cache / name


def jars():
    def fetch(maven, scratch):
        shutil.copy(POM, scratch)
        subprocess.run([*maven, "dependency:copy-dependencies", "-DoutputDirectory=jars"], cwd=scratch, check=True)

    return from_maven(f"kafka-{hashlib.sha256(POM.read_bytes()).hexdigest()[:12]}", fetch)


def _metadata(client, topic=None):
    """Asks until a broker is listed: one that has just started or thawed is fenced, and lists none or hangs up."""

    def answer():
        with contextlib.suppress(KafkaException):
            found = client.list_topics(topic, timeout=10)
            return found if found.brokers else None

    return wait_until(answer, 120)


class Broker:
    """`listeners` maps the names of further listeners to their security protocols; `addresses` says where they are."""

    def __init__(self, port=None, *, listeners=None, properties=None, format_arguments=(), jvm=QUICK_JVM):
        self._java = [require("java", "Java 17 or later (apt install default-jre-headless)"), *jvm]
        self._java += ["-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-cp", f"{jars()}/*"]
        protocols = {"PLAINTEXT": "PLAINTEXT", "CONTROLLER": "PLAINTEXT", **(listeners or {})}
        self.addresses = {name: f"127.0.0.1:{free_port()}" for name in protocols}
        self.port = port or free_port()
        self.address = self.addresses["PLAINTEXT"] = f"127.0.0.1:{self.port}"
        self._folder = tempfile.TemporaryDirectory(prefix="kafka-")
        self.data = Path(self._folder.name, "data")
        self.log = Path(self._folder.name, "broker.log")
        self._config = Path(self._folder.name, "server.properties")
        self._format_arguments = format_arguments
        self._process = None
        self.admin = None
        config = PROPERTIES | {
            "log.dirs": self.data,
            "listeners": ",".join(f"{name}://{address}" for name, address in self.addresses.items()),
            "listener.security.protocol.map": ",".join(f"{name}:{each}" for name, each in protocols.items()),
            "controller.quorum.voters": f"1@{self.addresses['CONTROLLER']}",
            **(properties or {}),
        }
        self._config.write_text("".join(f"{key}={value}\n" for key, value in config.items()))

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *exception):
        self.stop(kill=True)
        self._folder.cleanup()

    def start(self):
        """Return once the broker serves. Its topics survive a stop."""
        if self._process:
            return
        if self._is_listening():
            raise RuntimeError(f"{self.address} is already in use")
        with open(self.log, "ab") as log:
            if not self.data.exists():
                cluster = base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")
                arguments = ["format", f"--cluster-id={cluster}", "-c", self._config, *self._format_arguments]
                subprocess.run([*self._java, "kafka.tools.StorageTool", *arguments], stdout=log, check=True)
            command = ["sh", "-c", TIED_TO_STDIN, "sh", *self._java, "kafka.Kafka", self._config]
            self._process = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=log, stderr=log, start_new_session=True
            )
        wait_until(lambda: self._process.poll() is not None or self._is_listening(), 120)
        if self._process.poll() is not None:
            raise RuntimeError(f"The broker exited:\n{self.log.read_text()[-4000:]}")
        self.admin = AdminClient(self.client_config(allow_auto_create_topics=False))
        _metadata(self.admin)

    def stop(self, kill=False):
        if self._process:
            self.admin = None
            (self._process.kill if kill else self._process.terminate)()
            self._process.wait()
            self._process.stdin.close()
            self._process = None

    def restart(self):
        self.stop()
        self.start()

    @contextlib.contextmanager
    def frozen(self):
        """Connections stay open, and nothing answers."""
        self._process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self._process.send_signal(signal.SIGCONT)

    def client_config(self, **config):
        """For a confluent_kafka client. Underscores in the names stand for dots."""
        base = {"bootstrap.servers": self.address, "log_level": 0, "logger": logging.getLogger(__name__)}
        return base | {key.replace("_", "."): value for key, value in config.items()}

    def topics(self):
        return set(_metadata(self.admin).topics)

    def create_topic(self, partitions=1, *, name=None, **config):
        """Return the topic's name, a new one unless given. Underscores in `config` stand for dots."""
        name = name or f"topic-{uuid.uuid4().hex[:12]}"
        config = {key.replace("_", "."): str(value) for key, value in config.items()}
        self.admin.create_topics([NewTopic(name, partitions, 1, config=config)])[name].result()
        self._await_partitions(name, partitions)
        return name

    def delete_topic(self, topic):
        self.admin.delete_topics([topic])[topic].result()
        wait_until(lambda: topic not in self.topics())

    def add_partitions(self, topic, total):
        self.admin.create_partitions([NewPartitions(topic, total)])[topic].result()
        self._await_partitions(topic, total)

    def delete_records(self, topic, partition, before):
        """Do what retention does."""
        for deletion in self.admin.delete_records([TopicPartition(topic, partition, before)]).values():
            deletion.result()

    def end_offsets(self, topic):
        wanted = {TopicPartition(topic, number): OffsetSpec.latest() for number in self._partitions(topic)}
        found = self.admin.list_offsets(wanted, request_timeout=30) if wanted else {}
        return {each.partition: future.result().offset for each, future in found.items()}

    def committed(self, group):
        """A group's offsets, by (topic, partition)."""
        found = self.admin.list_consumer_group_offsets([ConsumerGroupTopicPartitions(group)])[group].result()
        return {(each.topic, each.partition): each.offset for each in found.topic_partitions}

    def produce(self, topic, values, *, keys=None, partitions=None, timestamps=None, headers=None, **config):
        """Send values and wait for the broker to have them.

        `keys`, `partitions`, `timestamps` (epoch seconds) and `headers` hold one item for each value. `partitions`
        may also be one number; without it, values are dealt to the partitions in turn. `config` is the producer's.
        """
        if partitions is None:
            partitions = itertools.cycle(self._partitions(topic))
        elif isinstance(partitions, int):
            partitions = itertools.repeat(partitions)
        keys, timestamps, headers = (itertools.repeat(None) if x is None else x for x in (keys, timestamps, headers))
        failures = []
        defaults = {"enable_idempotence": True, "linger_ms": 50, "queue_buffering_max_messages": 500_000}
        reports = {"delivery.report.only.error": True, "on_delivery": lambda error, _: failures.append(error)}
        producer = self._producer(topic, self.client_config(**defaults | config) | reports)
        rows = zip(values, keys, partitions, timestamps, headers, strict=False)
        queued = 0
        for count, (value, key, partition, seconds, header) in enumerate(rows, 1):
            producer.produce(topic, value, key, partition, timestamp=round((seconds or 0) * 1000), headers=header)
            queued += len(value or b"")
            if count % 200_000 == 0 or queued > QUEUED_BYTES:
                producer.flush(120)
                queued = 0
        assert producer.flush(120) == 0 and not failures, failures[:1]

    @contextlib.contextmanager
    def transaction(self, topic, values, *, partition=0, commit=True):
        """Write values in a transaction that stays open for the length of the `with` block."""
        producer = self._producer(topic, self.client_config(transactional_id=uuid.uuid4().hex, retry_backoff_ms=10))
        producer.init_transactions(30)
        producer.begin_transaction()
        for value in values:
            producer.produce(topic, value, partition=partition)
        producer.flush(30)
        yield
        (producer.commit_transaction if commit else producer.abort_transaction)(30)

    def consume(self, topic):
        """The values of a topic's committed records, partition by partition."""
        consumer = Consumer(self.client_config(group_id="tests", enable_partition_eof=True, fetch_wait_max_ms=10))
        values = []
        with contextlib.closing(consumer):
            for number in self._partitions(topic):
                consumer.assign([TopicPartition(topic, number, 0)])
                while not (message := consumer.poll(30)).error():
                    values.append(message.value())
        return values

    def _producer(self, topic, config):
        producer = Producer(config)
        _metadata(producer, topic)
        return producer

    def _partitions(self, topic):
        found = _metadata(self.admin).topics.get(topic)
        return sorted(found.partitions) if found else []

    def _await_partitions(self, topic, count):
        def all_are_served():
            with contextlib.suppress(KafkaException):
                return len(self.end_offsets(topic)) == count

        wait_until(all_are_served)

    def _is_listening(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0


def main():
    try:
        with Broker(9092) as broker:
            print(f"Kafka is listening on {broker.address}. Ctrl-C stops it and deletes its topics.", flush=True)
            broker._process.wait()
            sys.exit(broker.log.read_text())
    except (pytest.skip.Exception, RuntimeError) as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        pass


if __name__ == "__main__":
    main()
