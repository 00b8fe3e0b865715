"""Three real Kafka brokers on loopback. Their controller is a process of its own, so any two of them may be down."""

import contextlib
from concurrent.futures import ThreadPoolExecutor

from confluent_kafka import ElectionType, KafkaException

from tests.services import free_port, wait_until
from tests.services.kafka import Node, new_cluster_id
from tests.services.kafka_topics import Topics

REPLICATED = {
    "offsets.topic.replication.factor": 3,
    "offsets.topic.num.partitions": 3,
    "transaction.state.log.replication.factor": 3,
    "transaction.state.log.min.isr": 2,
    "transaction.state.log.num.partitions": 3,
    "min.insync.replicas": 2,
    "auto.create.topics.enable": "false",
    "auto.leader.rebalance.enable": "false",
    # Kafka's defaults, so that a dead or frozen broker keeps its partitions for as long as it would in production.
    "broker.heartbeat.interval.ms": 2000,
    "broker.session.timeout.ms": 9000,
}


class Cluster(Topics):
    def __init__(self):
        cluster_id, port = new_cluster_id(), free_port()
        common = REPLICATED | {
            "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT",
            "controller.quorum.voters": f"0@127.0.0.1:{port}",
        }

        def node(number, role, listener, port):
            own = {"node.id": number, "process.roles": role, "listeners": f"{listener}://127.0.0.1:{port}"}
            return Node(port, common | own, cluster_id)

        self._controller = node(0, "controller", "CONTROLLER", port)
        self.brokers = {number: node(number, "broker", "PLAINTEXT", free_port()) for number in (1, 2, 3)}
        self.address = ",".join(f"127.0.0.1:{each.port}" for each in self.brokers.values())
        self._running = contextlib.ExitStack()

    def __enter__(self):
        with contextlib.ExitStack() as stack, ThreadPoolExecutor() as pool:
            list(pool.map(stack.enter_context, [self._controller, *self.brokers.values()]))
            self.connect()
            wait_until(self.is_whole, 120)
            self._running = stack.pop_all()
        return self

    def __exit__(self, *exception):
        self._running.close()

    def is_whole(self):
        """Whether every broker is listed, and every replica is in sync."""
        found = self._metadata()
        partitions = [each for topic in found.topics.values() for each in topic.partitions.values()]
        return len(found.brokers) == 3 and all(set(each.isrs) == set(each.replicas) for each in partitions)

    def partition(self, topic, number=0):
        """Its `leader`, `replicas` and `isrs`."""
        return self._metadata().topics[topic].partitions[number]

    def elect_preferred_leaders(self):
        def is_held():
            self.connect()  # An older client may be waiting for a broker that has been away.
            with contextlib.suppress(KafkaException, TimeoutError):
                return self.admin.elect_leaders(ElectionType.PREFERRED).result(5) is not None

        wait_until(is_held, 120)

    def _metadata(self):
        def answer():
            with contextlib.suppress(KafkaException):
                found = self.admin.list_topics(timeout=2)
                return found if found.brokers else None

        return wait_until(answer, 120)
