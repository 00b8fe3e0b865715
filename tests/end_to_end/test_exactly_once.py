import os
import random
import signal
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

from tests.end_to_end.flow import WINDOWS, Flow
from tests.end_to_end.streams import confusion_of, counts_in, stream, unlabelled
from tests.join.oracle import Oracle
from tests.services import wait_until
from tests.services.monitor import Service, as_json, result_in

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


def freeze_in_a_checkpoint(service, file, broker, topic):
    def caught():
        for _ in range(100):
            service.process.send_signal(signal.SIGSTOP)
            os.waitid(os.P_PID, service.process.pid, os.WSTOPPED)
            if is_writing(file):
                return True
            service.process.send_signal(signal.SIGCONT)
            time.sleep(0.002)
        # An idle monitor has nothing to write. This moves its offsets, and none of its counts.
        with broker.transaction(topic, [b"aborted"], commit=False):
            pass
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
            freeze_in_a_checkpoint(service, tmp_path / client / "state.sqlite", broker, flow.topic)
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


def test_kills_leave_the_join_as_one_record_at_a_time_would(broker, configure, tmp_path):
    """One partition has both kinds of record, so that they have one order."""
    chance, topic, oracle, began = random.Random(0), broker.create_topic(1), Oracle(3600), time.time() - 5 * 3600
    events = unlabelled(stream(24_000))
    timed = [(each["id"] / 2, each) for each in events + chance.sample(events, 1000)]
    timed += [(each["id"] / 2 + 1, each | {"model": "shadow"}) for each in chance.sample(events, 1000)]
    for each in chance.choices(events, k=20_000):
        delay = chance.choice([-100, 30, 600, 3000, 5000]) + chance.randrange(60)
        timed.append((each["id"] / 2 + delay, {"id": each["id"], "actual": chance.randrange(2)}))
    timed = [(int(began + second), record) for second, record in sorted(timed, key=lambda each: each[0])]
    timed.append((int(began) + 5 * 3600 - 60, {"id": "last", "predicted": 0}))
    config = configure(topic, {"labels_topic": topic}, labels={"max_age": "1h"}, checkpoint_interval=0.05)
    resumed_from = set()
    with Service("run", config) as service:
        for kill, start in enumerate(range(0, len(timed), 8000)):
            times, records = zip(*timed[start : start + 8000], strict=True)
            wait_until(lambda: service.get("/readyz")[0] == 200, 60)
            broker.produce(topic, as_json(records), timestamps=times)
            time.sleep(chance.uniform(0, 0.4))
            if kill % 2:
                freeze_in_a_checkpoint(service, tmp_path / "state/state.sqlite", broker, topic)
            service.kill()
            resumed_from.add(service.start().report()["events"])
        for second, record in timed:
            oracle.add(record, second)
        oracle.sweep(timed[-1][0])
        settled = ("pending", "matched", "expired", "repeated_predictions")
        report = service.report_when(lambda now: all(now["join"][name] == oracle.counts[name] for name in settled))
    assert report["events"] == len(oracle.arrivals) and len(resumed_from) > 3
    for model in ("default", "shadow"):
        own = [each for each in oracle.pairs if each.event.get("model", "default") == model]
        expected = confusion_of([each.event | {"actual": each.counted_as} for each in own])
        assert result_in(report, model=model)["confusion"] == expected
