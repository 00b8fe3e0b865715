import os
import random
import signal
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

from tests.end_to_end.flow import WINDOWS, Flow
from tests.end_to_end.streams import counts_in
from tests.services import wait_until
from tests.services.monitor import Service

KILLS = 10
CLIENTS = ("kafka-python", "librdkafka")


def is_writing(file):
    """Whether another process holds the write lock, as the monitor does for the length of a checkpoint."""
    with closing(sqlite3.connect(file, timeout=0)) as probe:
        try:
            probe.execute("BEGIN IMMEDIATE")
        except sqlite3.OperationalError as error:
            return error.sqlite_errorcode == sqlite3.SQLITE_BUSY
        return False


def freeze_in_a_checkpoint(service, file):
    def caught():
        for _ in range(100):
            service.process.send_signal(signal.SIGSTOP)
            os.waitid(os.P_PID, service.process.pid, os.WSTOPPED)
            if is_writing(file):
                return True
            service.process.send_signal(signal.SIGCONT)
            time.sleep(0.002)
        return False

    wait_until(caught)


def test_ten_kills_and_a_broker_restart_lose_and_repeat_nothing(broker, configure, tmp_path):
    """A monitor for each client reads the same topic, so that they share the wait for the broker."""
    flow, services = Flow(broker), {}
    chances = {client: random.Random(client) for client in CLIENTS}
    resumed_from = {client: set() for client in CLIENTS}

    def service_for(name, client):
        kafka = {"client": client, "group": f"{configure.group}-{name}"}
        settings = {"windows": WINDOWS, "segments": ["region"], "checkpoint_interval": 0.05}
        return Service("run", configure(flow.topic, kafka, state_dir=str(tmp_path / name), **settings))

    def kill_and_start(client, in_a_checkpoint):
        service = services[client]
        time.sleep(chances[client].uniform(0.2, 0.7))
        if in_a_checkpoint:
            freeze_in_a_checkpoint(service, tmp_path / client / "state.sqlite")
        service.kill()
        resumed_from[client].add(service.start().report()["events"])

    with ExitStack() as stack:
        services |= {client: stack.enter_context(service_for(client, client)) for client in CLIENTS}
        pool = stack.enter_context(ThreadPoolExecutor())
        for kill in range(KILLS):
            wait_until(lambda: all(each.get("/readyz")[0] == 200 for each in services.values()), 60)
            with flow.sending(1 / (KILLS + 2), seconds=0.8):
                list(pool.map(kill_and_start, CLIENTS, [kill % 2] * 2))
            if kill == KILLS // 2:
                with flow.sending(1 / (KILLS + 2), seconds=0.8):
                    broker.restart()
        with flow.sending(1, seconds=0):
            steady = stack.enter_context(service_for("uninterrupted", "librdkafka"))
        flow.assert_counted_once(uninterrupted := flow.await_all(steady))
        for client, service in services.items():
            flow.assert_counted_once(report := flow.await_all(service))
            assert counts_in(report) == counts_in(uninterrupted)
            assert len(resumed_from[client]) > KILLS // 2
        wait_until(lambda: all(broker.committed(f"{configure.group}-{client}") == flow.ends() for client in CLIENTS))
