"""Memory, checkpoints, restarts, segments, the join and workers, at size: `python -m benchmarks.capacity [PART...]`."""

import json
import sys
import time
import uuid
from statistics import median

import numpy as np
import psutil

from benchmarks import workload
from benchmarks.draining import MB, drain, peak_memory, sample, table
from benchmarks.speed import BROKER_JVM, EVENTS, filled, running
from tests.services import wait_until
from tests.services.kafka import Broker
from tests.services.monitor import Service, result_in

TIMED = [sys.executable, "-m", "benchmarks.timed"]
PENDING = 5_000_000


def stopwatches(service):
    service.stop()
    return json.loads(service.log.splitlines()[-1])


def seconds_to_restart(service):
    service.kill()
    began = time.monotonic()
    service.start()
    return time.monotonic() - began


def long_run(broker):
    load = workload.binary(EVENTS)
    with running(broker, filled(broker, load.values, repeats=10), "librdkafka", command=TIMED) as service:
        drained = drain(service, 10 * EVENTS, scrape_every=0.5)
        assert workload.counts_in(drained.result) == load.times(10)
        spent, seconds = stopwatches(service), 10 * EVENTS / drained.rate
        restart = seconds_to_restart(service)
        assert service.report()["events"] == 10 * EVENTS
    early = next(memory for counted, memory in drained.memory.items() if counted >= EVENTS)
    late = drained.memory[10 * EVENTS]
    yield "Resident memory after 2 and 20 million events", f"{early / MB:.0f} MB and {late / MB:.0f} MB"
    yield "Time spent on checkpoints", f"{spent['checkpoint'] / seconds:.1%}"
    yield "Time spent on drift detection", f"{spent['drift'] / seconds:.1%}"
    yield "Restart until it serves", f"{restart:.1f} s"


def full_panes(broker):
    """Each pane of each window gets more distinct scores than it has bins, and so do the count windows."""
    per_pane, topic = 500 * workload.REGIONS, broker.create_topic(4)
    load, now = workload.binary(60 * per_pane), time.time()
    for start, end in ((-86400, -3600), (-3600, -300)):
        broker.produce(topic, load.values, timestamps=now + np.linspace(start, end, len(load.values)))
    # The shortest window is dated ahead, so that its panes are still there once they have been read.
    broker.produce(topic, load.values, timestamps=time.time() + np.linspace(-100, 200, len(load.values)))
    with running(broker, topic, "librdkafka", "--segment", "region") as service:
        drained = drain(service, 3 * len(load.values))
        assert workload.counts_in(drained.result) == load.times(3)
        series = len(service.series())
        service.stop()
        restart = seconds_to_restart(service)
    yield "100 segments, every pane full: peak memory", f"{drained.peak_memory / MB:.0f} MB"
    yield f"The same: slowest scrape, of {series:,} series", f"{max(drained.scrapes):.2f} s"
    yield "The same: restart until it serves", f"{restart:.1f} s"


def join(broker):
    random = np.random.default_rng(0)
    ids = [str(uuid.UUID(bytes=random.bytes(16))).encode() for _ in range(PENDING)]
    scores = random.random(PENDING).tolist()
    predictions = filled(
        broker,
        [b'{"id": "%s", "predicted": %d, "score": %r}' % (id, s > 0.9, s) for id, s in zip(ids, scores, strict=True)],
    )
    labels, chosen = broker.create_topic(3), random.choice(PENDING, 1_000_000, replace=False).tolist()
    with running(broker, predictions, "librdkafka", "--labels-topic", labels) as service:
        drained = drain(service, PENDING)
        assert drained.report["join"]["pending"] == PENDING
        peak = drained.peak_memory
        service.stop()
        broker.produce(labels, [b'{"id": "%s", "actual": %d}' % (ids[row], scores[row] > 0.8) for row in chosen])
        restart = seconds_to_restart(service)
        began = time.monotonic()
        matched = "classifier_monitor_join_matched_total"
        wait_until(lambda: time.sleep(0.2) or sample(service.get("/metrics")[1], matched) == len(chosen), 600)
        rate = len(chosen) / (time.monotonic() - began)
        assert result_in(service.report())["classes"]["1"]["fn"] == sum(0.8 < scores[row] <= 0.9 for row in chosen)
        peak = max(peak, peak_memory(service.process.pid))
    yield "5 million pending predictions: peak memory", f"{peak / MB:.0f} MB"
    yield "The same: predictions stored a second", f"{drained.rate:,.0f}"
    yield "The same: labels joined a second, in random order", f"{rate:,.0f}"
    yield "The same: restart until it serves", f"{restart:.1f} s"


def workers(broker):
    load, summaries = workload.binary(EVENTS), broker.create_topic()
    topic, events = filled(broker, load.values, repeats=5), 5 * EVENTS
    flags = [
        "--bootstrap-servers",
        broker.address,
        "--topic",
        topic,
        "--summary-topic",
        summaries,
        "--client",
        "librdkafka",
    ]
    with Service("run", *flags, command=TIMED) as merging, Service("worker", *flags, command=TIMED) as worker:
        process = psutil.Process(worker.process.pid)
        idle = sum(process.cpu_times()[:2])
        drained = drain(merging, events)
        assert workload.counts_in(drained.result) == load.times(5)
        whole = sum(process.cpu_times()[:2]) - idle
        tally, merge = stopwatches(worker)["tally"], stopwatches(merging)["merge"]
    size = median(sorted(map(len, broker.consume(summaries)))[-5:])
    yield "One worker: events a second", f"{drained.rate:,.0f}"
    yield (
        "Processor time per million events: a worker",
        f"{whole / events * 1e9:,.0f} ms, of which tallying {tally / events * 1e9:.0f} ms",
    )
    yield (
        "The same: the merge",
        f"{merge / events * 1e9:.1f} ms: {merge / whole:.2%} of the worker's, {merge / tally:.1%} of tallying",
    )
    yield "A summary", f"{size / 1000:.0f} kB"


def main(wanted):
    with Broker(jvm=BROKER_JVM) as broker:
        for part in (long_run, full_panes, join, workers):
            if part.__name__ in wanted or not wanted:
                table([part.__name__, "Result"], list(part(broker)))


if __name__ == "__main__":
    main(sys.argv[1:])
