"""Memory, checkpoints, restarts, segments and workers, at size: `python -m benchmarks.capacity [PART...]`."""

import json
import sys
import time
from statistics import median

import numpy as np
import psutil

from benchmarks import workload
from benchmarks.draining import MB, drain, table
from benchmarks.speed import BROKER_JVM, EVENTS, filled, running
from tests.services.kafka import Broker
from tests.services.monitor import Service

TIMED = [sys.executable, "-m", "benchmarks.timed"]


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


def workers(broker):
    """Events are dated at a worker's pace, so that a summary spans as many panes as it would live."""
    load, topic, summaries = workload.binary(EVENTS), broker.create_topic(), broker.create_topic()
    events, start = 5 * EVENTS, time.time() - 20
    for repeat in range(5):
        broker.produce(topic, load.values, timestamps=start + (repeat * EVENTS + np.arange(EVENTS)) / 400_000)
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
        spent, merge = stopwatches(worker), stopwatches(merging)["merge"]
    size = median(sorted(map(len, broker.consume(summaries)))[-3:])
    fold = spent["decode"] + spent["tally"]
    yield "One worker: events a second", f"{drained.rate:,.0f}"
    for step, seconds in (
        ("a worker in all", whole),
        ("its decoding and tallying", fold),
        ("its tallying", spent["tally"]),
    ):
        yield (
            f"Processor time per million events: {step}",
            f"{seconds / events * 1e9:,.0f} ms; the merge is {merge / seconds:.1%} of it",
        )
    yield "Processor time per million events: the merge", f"{merge / events * 1e9:.1f} ms"
    yield "A summary", f"{size / 1000:.0f} kB"


def main(wanted):
    with Broker(jvm=BROKER_JVM) as broker:
        for part in (long_run, full_panes, workers):
            if part.__name__ in wanted or not wanted:
                table([part.__name__, "Result"], list(part(broker)))


if __name__ == "__main__":
    main(sys.argv[1:])
