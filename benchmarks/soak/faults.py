"""What goes wrong. Each fault leaves every broker and monitor running again, though not yet whole."""

import time
from concurrent.futures import ThreadPoolExecutor

from benchmarks.soak.subjects import seconds_to_agree
from tests.services import wait_until

ROUTINE = ("preferred_election", "rolling_restart")
TRUNCATING = ("unclean_election", "unclean_election_while_stopped")
KINDS = ("leader_kill", "freeze", "two_brokers", "monitor_kill", *ROUTINE, *TRUNCATING)


class Faults:
    def __init__(self, cluster, traffic, subjects, random):
        self._cluster, self._traffic, self._subjects, self._random = cluster, traffic, subjects, random

    def leader_kill(self):
        leader = self._some_leader()
        leader.stop(kill=True)
        time.sleep(self._random.uniform(0, 12))
        leader.start()

    def freeze(self):
        with self._some_leader().frozen():
            time.sleep(self._random.uniform(2, 20))

    def two_brokers(self):
        """One is frozen and then restarted, while another is down for 30 seconds."""
        frozen, down = self._random.sample(list(self._cluster.brokers.values()), 2)
        with frozen.frozen():
            time.sleep(self._random.uniform(1, 5))
            down.stop(kill=True)
            time.sleep(10)
        frozen.stop(kill=True)
        frozen.start()
        time.sleep(20)
        down.start()

    def monitor_kill(self):
        victims = [self._random.choice(each.services) for each in self._subjects]
        for each in victims:
            time.sleep(self._random.uniform(0, 1.5))
            each.kill()
        start_all(victims)

    def preferred_election(self):
        """A broker hands over its partitions as it stops, and is given them back."""
        self._some_leader().restart()
        wait_until(self._cluster.is_whole, 120)
        self._cluster.elect_preferred_leaders()

    def rolling_restart(self):
        for broker in self._random.sample(list(self._cluster.brokers.values()), 3):
            broker.restart()
            wait_until(self._cluster.is_whole, 120)
        self._cluster.elect_preferred_leaders()

    def unclean_election(self, stopped=()):
        """Cuts 500 records that were counted. The 900 that follow outgrow the offset which the readers had."""
        cluster, traffic = self._cluster, self._traffic
        partition = cluster.partition(traffic.fragile)
        [number] = set(partition.replicas) - {partition.leader}
        leader, follower = cluster.brokers[partition.leader], cluster.brokers[number]
        follower.stop()
        traffic.send_fragile(500)
        seconds_to_agree(self._subjects, traffic.tally, 120)
        for each in stopped:
            assert each.stop() == 0
        leader.stop(kill=True)
        follower.start()
        wait_until(lambda: cluster.partition(traffic.fragile).leader == number, 120)
        traffic.send_fragile(900)
        leader.start()
        start_all(stopped)

    def unclean_election_while_stopped(self):
        self.unclean_election([service for each in self._subjects for service in each.services])

    def _some_leader(self):
        return self._cluster.brokers[self._cluster.partition(self._traffic.steady, self._random.randrange(6)).leader]


def start_all(services):
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda each: each.start(), services))
