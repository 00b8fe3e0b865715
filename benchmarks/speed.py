"""The monitor beside the usual stack, on one real broker: `make bench`. Every run's counts are checked.

`python -m benchmarks.speed [--scale SHARE] [SECTION...]` runs some of it, or runs it on a share of the events.
"""

import json
import subprocess
import sys
import tempfile
import time
from collections import Counter
from itertools import chain
from statistics import median

import click
import numpy as np
from confluent_kafka import Producer

from benchmarks import accuracy, frames, workload
from benchmarks.draining import MB, drain, drain_pairs, sample, table
from tests.services.kafka import Broker
from tests.services.monitor import Service, monitor, result_in
from tests.sources.kafka.segments import record_counts, segment

EVENTS = 2_000_000
FILE_EVENTS = 5_000_000
ENTITIES = 100_000
LARGE_EVENTS = 3500
ROUNDS = 2
BROKER_JVM = ["-Xmx1g"]
DEFAULT_CLIENT = "kafka-python"
CLIENTS = (DEFAULT_CLIENT, "librdkafka")


def filled(broker, values, partitions=4, repeats=1, **producer):
    topic = broker.create_topic(partitions)
    for _ in range(repeats):
        broker.produce(topic, values, **producer)
    return topic


def filled_in_threes(broker, values):
    topic = filled(broker, values, batch_num_messages=3)
    counts = Counter(count for partition in range(4) for count in record_counts(segment(broker, topic, partition)))
    assert max(counts) == 3 and counts[3] > 0.99 * counts.total(), counts
    return topic


def running(broker, topic, client, *flags, **options):
    return Service(
        "run", "--bootstrap-servers", broker.address, "--topic", topic, "--client", client, *flags, **options
    )


def ours(broker, topic, expected, client=DEFAULT_CLIENT, flags=(), scrape_every=1.0):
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


def in_turns(contenders):
    """The median rate and the peak memory of each. In turns, so that a slow spell of the machine falls on all alike."""
    rounds = [{name: run() for name, run in contenders.items()} for _ in range(ROUNDS)]
    rates = {name: median(each[name][0] for each in rounds) for name in contenders}
    return rates, {name: max(each[name][1] for each in rounds) for name in contenders}


def our_turn(*arguments):
    return lambda: ((drained := ours(*arguments)).rate, drained.peak_memory)


def their_turn(expected, kind, broker, topic):
    events = expected.total()
    return lambda: (events / (found := theirs(expected, kind, broker.address, topic, events))["seconds"], found["peak"])


def compare(title, rates, peaks):
    """The first is the one that the others are set against."""
    unit = next(iter(rates.values()))
    rows = [[name, f"{rate:,.0f}", f"{rate / unit:.2f}x", f"{peaks[name] / MB:.0f} MB"] for name, rate in rates.items()]
    table([title, "Records a second", "Against the first", "Peak memory"], rows)


def beside_the_baseline(title, broker, topic, counts):
    contenders = {"The baseline": their_turn(counts, "usual", broker, topic)}
    contenders |= {f"`run` with {client}": our_turn(broker, topic, counts, client) for client in CLIENTS}
    compare(title, *in_turns(contenders))
    broker.delete_topic(topic)


def small(broker, scale):
    load = workload.binary(round(EVENTS * scale))
    beside_the_baseline("75-byte events", broker, filled(broker, load.values), load.counts)


def wide(broker, scale):
    load = workload.with_features(round(EVENTS * scale))
    beside_the_baseline("600-byte events", broker, filled(broker, load.values), load.counts)


def threes(broker, scale):
    load = workload.with_features(round(EVENTS * scale))
    beside_the_baseline("600-byte events, three to a batch", broker, filled_in_threes(broker, load.values), load.counts)


def join(broker, scale):
    load = workload.with_features(events := round(EVENTS * scale))
    predictions, labels = (filled(broker, values) for values in workload.labels_apart(load))

    def joining():
        with running(broker, predictions, DEFAULT_CLIENT, "--labels-topic", labels) as service:
            rate, peak, report = drain_pairs(service, events)
        assert workload.counts_in(result_in(report)) == load.counts
        return rate, peak

    usual = their_turn(load.flags(), "unlabelled", broker, predictions)
    contenders = {"The baseline, on the predictions alone": usual, "`run`, on both topics": joining}
    compare("600-byte predictions and their labels", *in_turns(contenders))


def files(_, scale):
    load, rows = workload.binary(events := round(FILE_EVENTS * scale)), []
    for kind, lines in (("jsonl", load.values), ("csv", workload.as_csv(load))):
        with tempfile.NamedTemporaryFile(suffix=f".{kind}") as file:
            file.write(b"\n".join(lines))
            file.flush()
            began = time.monotonic()
            theirs(load.counts, kind, file.name)
            usual, own = time.monotonic() - began, []
            for _ in range(ROUNDS):
                began = time.monotonic()
                output = monitor("report", file.name, "--format", "json").stdout
                own.append(time.monotonic() - began)
                assert workload.counts_in(result_in(json.loads(output))) == load.counts
        rows.append([kind, f"{usual:.1f} s", f"{median(own):.1f} s", f"{usual / median(own):.1f}x"])
    table([f"A file of {events:,} events, whole process", "The baseline", "`report`", "Against the baseline"], rows)


def shapes(broker, scale):
    load, many = workload.binary(events := round(EVENTS * scale)), workload.multiclass(events)
    plain, long = filled(broker, load.values), filled(broker, load.values, repeats=10)
    contenders = {
        "`run`": our_turn(broker, plain, load.counts),
        "64 partitions": our_turn(broker, filled(broker, load.values, 64), load.counts),
        "100 segments": our_turn(broker, plain, load.counts, DEFAULT_CLIENT, ["--segment", "region"]),
        "150 classes": our_turn(broker, filled(broker, many.values), many.counts),
        **{f"{client} alone": their_turn(load.counts, client, broker, plain) for client in CLIENTS},
    }
    rates, peaks = in_turns(contenders)
    drained, name = ours(broker, long, load.times(10), scrape_every=0.1), f"{10 * events:,} events (one run)"
    compare("75-byte events", rates | {name: drained.rate}, peaks | {name: drained.peak_memory})
    middle, slow = np.quantile(drained.scrapes, [0.5, 0.99]) * 1000
    row = [str(len(drained.scrapes)), f"{middle:.0f} ms", f"{slow:.0f} ms"]
    table(["Scrapes under full load", "Median", "p99"], [row])


def incidents(broker, scale):
    load, expected = workload.of_entities(round(5 * EVENTS * scale), ENTITIES)
    topic, ranges = filled(broker, load.values), broker.create_topic(1)  # Dealt in turn, an entity keeps its partition.
    start = time.time() - 3600
    broker.produce(
        ranges,
        [b'{"entity": "host-%06d", "start": %f, "end": %f}' % (each, start, start + 7200) for each in range(1000)],
    )

    flagged = (each for row, each in enumerate(load.values) if row % ENTITIES < 1000 and b'"predicted": 1' in each)
    caught = len({json.loads(each)["host"] for each in flagged})  # The ranges go on, so the others do not count yet.

    def turn(wanted, *flags):
        def run():
            drained = ours(broker, topic, load.counts, flags=flags)
            found = [drained.result["metrics"].get(name) for name in ("incidents_caught", "incidents", "false_alarms")]
            assert found == wanted, found
            return drained.rate, drained.peak_memory

        return run

    contenders = {
        "Incidents off": turn([None] * 3),
        "From labels": turn(expected, "--entity", "host"),
        "From 1,000 ranges": turn([caught, caught, 0], "--entity", "host", "--incidents-topic", ranges),
    }
    compare(f"{ENTITIES:,} entities", *in_turns(contenders))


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


def latency(broker, _):
    delays = {client: seconds_from_event_to_gauge(broker, client) for client in CLIENTS}
    rows = [[client, f"{median(each):.2f} s", f"{max(each):.2f} s"] for client, each in delays.items()]
    table(["Event to gauge", "Median", "At most"], rows)


def memory(broker, scale):
    events, rows = round(LARGE_EVENTS * scale), []
    for name, lead in (("From the start", 0), ("After 100,000 ordinary events", 100_000)):
        ordinary, large = workload.binary(lead), workload.mostly_zeros(events)
        topic = filled(broker, chain(ordinary.values, large.values), 1, compression_type="zstd")
        peaks = [ours(broker, topic, ordinary.counts + large.counts, client).peak_memory for client in CLIENTS]
        rows.append([name, *(f"{peak / MB:.0f} MB" for peak in peaks)])
    table([f"Peak memory on {events:,} zstd records of 900 kB", *CLIENTS], rows)


SECTIONS = {each.__name__: each for each in (small, wide, threes, join, files, shapes, incidents, latency, memory)}
SECTIONS["frames"] = lambda _, scale: frames.main(round(FILE_EVENTS * scale))
SECTIONS["accuracy"] = lambda *_: accuracy.main()


@click.command()
@click.option("--scale", default=1.0, help="The share of the events to use.")
@click.argument("sections", nargs=-1, type=click.Choice(list(SECTIONS)))
def main(scale, sections):
    with Broker(jvm=BROKER_JVM) as broker:
        for name in sections or SECTIONS:
            SECTIONS[name](broker, scale)


if __name__ == "__main__":
    main()
