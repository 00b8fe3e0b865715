"""A real Apache Kafka broker on loopback. `python -m tests.services.kafka` runs one on port 9092."""

import base64
import hashlib
import subprocess
import sys
import uuid
from pathlib import Path

import pytest

from tests.services import free_port
from tests.services.java import QUICK_JVM, JavaServer, from_maven
from tests.services.kafka_topics import Topics

POM = Path(__file__).with_name("pom.xml")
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


def jars(version="4.3.0"):
    def fetch(maven, scratch):
        (scratch / "pom.xml").write_bytes(POM.read_bytes())
        goal = ["dependency:copy-dependencies", "-DoutputDirectory=jars", f"-Dkafka.version={version}"]
        subprocess.run([*maven, *goal], cwd=scratch, check=True)

    return from_maven(f"kafka-{version}-{hashlib.sha256(POM.read_bytes()).hexdigest()[:12]}", fetch)


def new_cluster_id():
    return base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")


class Node(JavaServer):
    """A broker, a controller or both."""

    def __init__(self, port, properties, cluster_id, format_arguments=(), jvm=QUICK_JVM):
        super().__init__(jars(), "kafka.Kafka", port, jvm)
        self.configure(PROPERTIES | {"log.dirs": self.data} | properties)
        self._format_arguments = [f"--cluster-id={cluster_id}", "-c", self.config, *format_arguments]

    def start(self):
        if not self.data.exists():
            command = [*self.java, "kafka.tools.StorageTool", "format", *self._format_arguments]
            subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
        super().start()


class Broker(Node, Topics):
    """`listeners` maps the names of further listeners to their security protocols; `addresses` says where they are."""

    def __init__(self, port=None, *, listeners=None, properties=None, format_arguments=(), jvm=QUICK_JVM):
        protocols = {"PLAINTEXT": "PLAINTEXT", "CONTROLLER": "PLAINTEXT", **(listeners or {})}
        self.addresses = {name: f"127.0.0.1:{free_port()}" for name in protocols}
        port = port or free_port()
        self.address = self.addresses["PLAINTEXT"] = f"127.0.0.1:{port}"
        config = {
            "listeners": ",".join(f"{name}://{address}" for name, address in self.addresses.items()),
            "listener.security.protocol.map": ",".join(f"{name}:{each}" for name, each in protocols.items()),
            "controller.quorum.voters": f"1@{self.addresses['CONTROLLER']}",
            **(properties or {}),
        }
        super().__init__(port, config, new_cluster_id(), format_arguments, jvm)

    def start(self):
        """Return once the broker serves."""
        super().start()
        self.connect()


class OldBroker(JavaServer, Topics):
    """A release from before KRaft, with its ZooKeeper."""

    def __init__(self, version):
        super().__init__(jars(version), "kafka.Kafka", free_port())
        self.address = f"127.0.0.1:{self.port}"
        self._keeper = keeper = JavaServer(
            jars(version), "org.apache.zookeeper.server.ZooKeeperServerMain", free_port()
        )
        where = {"dataDir": keeper.data, "clientPortAddress": "127.0.0.1", "clientPort": keeper.port}
        keeper.configure(where | {"admin.enableServer": "false", "forceSync": "no"})
        own = {"listeners": f"PLAINTEXT://{self.address}", "zookeeper.connect": f"127.0.0.1:{keeper.port}"}
        self.configure(PROPERTIES | own | {"log.dirs": self.data})

    def __enter__(self):
        self._keeper.start()
        self.start()
        self.connect()
        return self

    def __exit__(self, *exception):
        super().__exit__()
        self._keeper.__exit__()


def main():
    try:
        with Broker(9092) as broker:
            print(f"Kafka is listening on {broker.address}. Ctrl-C stops it and deletes its topics.", flush=True)
            broker.process.wait()
            sys.exit(broker.log.read_text())
    except (pytest.skip.Exception, RuntimeError) as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        pass


if __name__ == "__main__":
    main()
