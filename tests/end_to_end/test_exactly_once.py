import os
import random
import signal
import sqlite3
import time
from contextlib import closing

from tests.end_to_end.flow import WINDOWS, Flow
from tests.end_to_end.streams import counts_in
from tests.services import wait_until
from tests.services.monitor import Service

KILLS = 10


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


def test_ten_kills_and_a_broker_restart_lose_and_repeat_nothing(broker, configure, client, tmp_path):
    chance, flow = random.Random(client), Flow(broker)
    config = configure(flow.topic, {"client": client}, windows=WINDOWS, segments=["region"], checkpoint_interval=0.05)
    resumed_from = []
    with Service("run", config) as service:
        for kill in range(KILLS):
            resumed_from.append(service.report()["events"])
            wait_until(lambda: service.get("/readyz")[0] == 200)
            with flow.sending(1 / (KILLS + 2)):
                time.sleep(chance.uniform(0.1, 0.6))
                if kill % 2:
                    freeze_in_a_checkpoint(service, tmp_path / "state/state.sqlite")
                service.kill()
            service.start()
            if kill == KILLS // 2:
                with flow.sending(1 / (KILLS + 2)):
                    broker.restart()
        with flow.sending(1):
            pass
        flow.await_all(service)
        wait_until(lambda: broker.committed(configure.group) == flow.ends())
        interrupted = service.report()

    with Service("run", config, "--state-dir", tmp_path / "uninterrupted") as service:
        uninterrupted = flow.await_all(service)
    assert len(set(resumed_from)) > KILLS // 2
    assert counts_in(interrupted) == counts_in(uninterrupted)
    flow.assert_counted_once(interrupted)
