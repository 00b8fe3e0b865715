import signal
import time
from contextlib import ExitStack

from tests.end_to_end.flow import WINDOWS, Flow
from tests.end_to_end.streams import counts_in
from tests.services import wait_until
from tests.services.monitor import Service, monitor

QUICK_GROUP = {"session.timeout.ms": "2000", "heartbeat.interval.ms": "200", "transaction.timeout.ms": "4000"}


def partitions_of(worker):
    return len(worker.report()["monitor"]["lag"])


def test_workers_that_join_die_and_pause_add_up_to_a_single_process(broker, configure, client, tmp_path):
    flow, settings = Flow(broker), {"windows": [*WINDOWS, 1000], "segments": ["region"]}
    kafka = {"client": client, "summary_topic": broker.create_topic(2), "properties": QUICK_GROUP}
    config = configure(flow.topic, kafka, **settings)
    with ExitStack() as stack:
        with flow.sending(0.1, seconds=0):
            merger = stack.enter_context(Service("run", config))
        wait_until(lambda: merger.value("classifier_monitor_lag_events", topic=flow.topic, partition="0"))
        assert merger.value("classifier_monitor_workers") == 0

        with flow.sending(0.2, seconds=3):
            first, second = (stack.enter_context(Service("worker", config)) for _ in range(2))
            wait_until(lambda: partitions_of(first) == partitions_of(second) == 3, 60)
        with flow.sending(0.2, seconds=3):
            counted = first.report()["events"]
            first.report_at(counted + 1)
            first.kill()
            first.start()
            wait_until(lambda: partitions_of(first) == partitions_of(second) == 3, 60)
        with flow.sending(0.25, seconds=3):
            time.sleep(0.8)  # So that it holds events which it has not published.
            second.process.send_signal(signal.SIGSTOP)
            wait_until(lambda: partitions_of(first) == 6, 60)
        with flow.sending(1, seconds=3):
            second.process.send_signal(signal.SIGCONT)
            wait_until(lambda: partitions_of(first) == partitions_of(second) == 3, 60)
            first.kill()
        flow.await_all(merger)
        wait_until(lambda: broker.committed(f"{configure.group}-workers") == flow.ends())
        assert merger.value("classifier_monitor_workers") >= 2
        assert second.value("classifier_monitor_events_total") > 0 and second.get("/readyz")[0] == 200
        assert all("Count windows (1000) are left out" in each.log for each in (merger, second))

        began = time.monotonic()
        assert second.stop() == 0 and time.monotonic() - began < 2
        merger.kill()
        merged = flow.await_all(merger.start())

    settings |= {"windows": WINDOWS, "state_dir": str(tmp_path / "single")}
    with Service("run", configure(flow.topic, {"client": "librdkafka"}, **settings)) as single:
        assert counts_in(merged) == counts_in(flow.await_all(single))
    flow.assert_counted_once(merged)


def test_a_worker_refuses_what_it_cannot_do(tmp_path):
    (tmp_path / "monitor.yml").write_text("kafka: {labels_topic: labels, summary_topic: summaries}")
    assert "cannot join labels" in monitor("worker", "--config", tmp_path / "monitor.yml", status=2).stderr
    assert "`kafka.summary_topic`" in monitor("worker", status=2).stderr
