"""The monitor beside the usual stack, on one real broker: `make bench`. Every run's counts are checked."""

import json
import subprocess
import sys
import tempfile
import time
from collections import Counter
from statistics import median

import numpy as np
from confluent_kafka import Producer

from benchmarks import accuracy, workload
from benchmarks.draining import MB, drain, sample, table
from tests.services.kafka import Broker
from tests.services.monitor import Service, monitor, result_in

EVENTS = 2_000_000
FILE_EVENTS = 5_000_000
ROUNDS = 2
BROKER_JVM = ["-Xmx1g"]


def filled(broker, values, partitions=4, repeats=1):
    topic = broker.create_topic(partitions)
    for _ in range(repeats):
        broker.produce(topic, values)
    return topic


def running(broker, topic, client, *flags, **options):
    return Service(
        "run", "--bootstrap-servers", broker.address, "--topic", topic, "--client", client, *flags, **options
    )


def ours(broker, topic, expected, client="librdkafka", flags=(), scrape_every=1.0):
    with running(broker, topic, client, *flags) as service:
        drained = drain(service, expected.total(), scrape_every)
    assert workload.counts_in(drained.result) == expected
    return drained


def theirs(expected, *arguments):
    output = subprocess.run(
        [sys.executable, "-m", "benchmarks.baseline", *map(str, arguments)], stdout=subprocess.PIPE, check=True
    )
    found = json.loads(output.stdout)
    assert found["read"] == expected.total()
    assert found["counts"] is None or Counter({(a, p): count for a, p, count in found["counts"]}) == expected
    return found


def seconds_from_event_to_gauge(broker, client):
    topic, producer, delays = broker.create_topic(4), Producer(broker.client_config(linger_ms=0)), []
    pauses = np.random.default_rng(0).random(21)
    with running(broker, topic, client) as service:
        for sent, pause in enumerate(pauses, 1):
            time.sleep(pause)
            began = time.monotonic()
            producer.produce(topic, b'{"actual": 1, "predicted": 1, "score": 0.9}')
            producer.flush()
            while sample(service.get("/metrics")[1], "classifier_monitor_events_total") < sent:
                time.sleep(0.01)
            delays.append(time.monotonic() - began)
    return delays[1:]  # The first also waits for the connection.


def file_seconds():
    load = workload.binary(FILE_EVENTS)
    with tempfile.NamedTemporaryFile(suffix=".jsonl") as file:
        file.write(b"\n".join(load.values))
        file.flush()
        began = time.monotonic()
        theirs(load.counts, "file", file.name)
        usual, own = time.monotonic() - began, []
        for _ in range(ROUNDS):
            began = time.monotonic()
            output = monitor("report", file.name, "--format", "json").stdout
            own.append(time.monotonic() - began)
            assert workload.counts_in(result_in(json.loads(output))) == load.counts
    return usual, median(own)


def main():
    load, many = workload.binary(EVENTS), workload.multiclass(EVENTS)
    with Broker(jvm=BROKER_JVM) as broker:
        plain, wide, classes = filled(broker, load.values), filled(broker, load.values, 64), filled(broker, many.values)
        long = filled(broker, load.values, repeats=10)
        references = {kind: [] for kind in ("usual", "kafka-python", "librdkafka")}
        variants = {
            "kafka-python": (plain, load.counts, "kafka-python"),
            "librdkafka": (plain, load.counts),
            "64 partitions": (wide, load.counts),
            "100 segments": (plain, load.counts, "librdkafka", ["--segment", "region"]),
            "150 classes": (classes, many.counts),
        }
        runs = {name: [] for name in variants}
        for _ in range(ROUNDS):  # In turns, so that a slow spell of the machine falls on all alike.
            for kind, found in references.items():
                found.append(theirs(load.counts, kind, broker.address, plain, EVENTS))
            for name, arguments in variants.items():
                runs[name].append(ours(broker, *arguments))
        runs["20 million events"] = [ours(broker, long, load.times(10), scrape_every=0.1)]
        delays = {client: seconds_from_event_to_gauge(broker, client) for client in ("kafka-python", "librdkafka")}
    usual_file, own_file = file_seconds()

    other = {kind: median(EVENTS / each["seconds"] for each in found) for kind, found in references.items()}
    rate = {name: median(each.rate for each in found) for name, found in runs.items()}
    peak = {name: max(each.peak_memory for each in found) / MB for name, found in runs.items()}
    titles = {
        "usual": "kafka-python, json.loads and river",
        "kafka-python": "kafka-python alone",
        "librdkafka": "librdkafka alone",
    }
    table(
        ["Draining a topic", "Events a second", "Peak memory"],
        [
            [titles[kind], f"{other[kind]:,.0f}", f"{max(each['peak'] for each in references[kind]) / MB:.0f} MB"]
            for kind in other
        ]
        + [[f"`run`, {name}", f"{rate[name]:,.0f}", f"{peak[name]:.0f} MB"] for name in rate],
    )
    fast, scrapes = rate["librdkafka"], runs["20 million events"][0].scrapes
    table(
        ["Measured side by side", "Result"],
        [
            *(
                [
                    f"`run` with {client}",
                    f"{rate[client] / other['usual']:.1f}x the baseline; "
                    f"{rate[client] / other[client]:.0%} of the client alone",
                ]
                for client in delays
            ),
            [
                "`report` on 5 million JSON lines",
                f"{usual_file / own_file:.1f}x: {own_file:.1f} s against {usual_file:.1f} s",
            ],
            *(
                [f"Cost per event, {name}", f"{fast / rate[name] - 1:+.0%}"]
                for name in ("20 million events", "64 partitions")
            ),
            *([name, f"{rate[name] / fast:.0%} of the plain rate"] for name in ("100 segments", "150 classes")),
            [
                "Scrape under full load",
                f"median {median(scrapes) * 1000:.0f} ms, "
                f"p99 {np.quantile(scrapes, 0.99) * 1000:.0f} ms, of {len(scrapes)}",
            ],
            *(
                [f"Event to gauge, {client}", f"median {median(each):.2f} s, at most {max(each):.2f} s"]
                for client, each in delays.items()
            ),
        ],
    )
    accuracy.main()


if __name__ == "__main__":
    main()
