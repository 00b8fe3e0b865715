"""What the monitor is measured against. Each runs as its own process, and prints its seconds and counts as JSON.

`usual ADDRESS TOPIC N` is kafka-python, json.loads and river; `jsonl PATH` is the same without Kafka, and `csv PATH`
has the csv module in place of json; `unlabelled ADDRESS TOPIC N` is `usual` on predictions that have no label yet;
`kafka-python ...` and `librdkafka ...` only consume.
"""

import csv
import gc
import json
import re
import sys
import time
from itertools import islice
from pathlib import Path

POLL_RECORDS = 10_000
WINDOW = 10_000


class RiverMetrics:
    """Cumulative and rolling confusion matrices, ROC AUC, and rolling ROC and PR AUC, read once a second."""

    def __init__(self):
        from river import metrics, utils

        self.confusion = metrics.ConfusionMatrix()
        self.rolling = utils.Rolling(metrics.ConfusionMatrix, window_size=WINDOW)
        self.areas = [metrics.ROCAUC(), metrics.RollingROCAUC(WINDOW), metrics.RollingPRAUC(WINDOW)]
        self.next_reading = time.monotonic() + 1

    def update(self, events):
        """Each event is a label, a prediction and a score."""
        cumulative, rolling = self.confusion.update, self.rolling.update
        roc, rolling_roc, rolling_pr = (area.update for area in self.areas)
        for actual, predicted, score in events:
            cumulative(actual, predicted)
            rolling(actual, predicted)
            roc(actual, score)
            rolling_roc(actual, score)
            rolling_pr(actual, score)
        if time.monotonic() >= self.next_reading:
            self.next_reading += 1
            self.readings = [area.get() for area in self.areas]

    def counts(self):
        return [[str(a), str(p), int(self.confusion[a][p])] for a in (0, 1) for p in (0, 1)]


def from_json(values):
    return ((event["actual"], event["predicted"], event["score"]) for event in map(json.loads, values))


def from_unlabelled_json(values):
    """The baseline has no join. Each prediction stands in for its own label, so that river does its usual work."""
    return ((event["predicted"], event["predicted"], event["score"]) for event in map(json.loads, values))


def from_csv(rows):
    return ((int(actual), int(predicted), float(score)) for actual, predicted, score, _ in rows)


PARSERS = {"usual": from_json, "jsonl": from_json, "unlabelled": from_unlabelled_json, "csv": from_csv}


def kafka_python_polls(address, topic):
    from kafka import KafkaConsumer, TopicPartition

    consumer = KafkaConsumer(
        bootstrap_servers=address,
        auto_offset_reset="earliest",
        isolation_level="read_committed",
        max_poll_records=POLL_RECORDS,
    )
    consumer.assign([TopicPartition(topic, number) for number in consumer.partitions_for_topic(topic)])
    while True:
        for records in consumer.poll(100).values():
            yield [record.value for record in records]


def librdkafka_polls(address, topic):
    from confluent_kafka import Consumer, TopicPartition

    consumer = Consumer(
        {
            "bootstrap.servers": address,
            "group.id": "bare",
            "enable.auto.commit": False,
            "fetch.queue.backoff.ms": 10,
            "check.crcs": True,
        }
    )
    consumer.assign(
        [TopicPartition(topic, number, 0) for number in consumer.list_topics(topic).topics[topic].partitions]
    )
    while True:
        yield [message.value() for message in consumer.consume(POLL_RECORDS, 0.1)]


def main(kind, *arguments):
    gc.set_threshold(200_000)  # As the monitor does.
    metrics = RiverMetrics() if kind in PARSERS else None
    __import__("confluent_kafka" if kind == "librdkafka" else "kafka")
    began, read = time.monotonic(), 0
    if kind in ("jsonl", "csv"):
        with open(arguments[0], newline="") as file:
            rows = islice(csv.reader(file), 1, None) if kind == "csv" else file
            while some := list(islice(rows, POLL_RECORDS)):
                metrics.update(PARSERS[kind](some))
                read += len(some)
    else:
        address, topic, events = arguments
        polls = (librdkafka_polls if kind == "librdkafka" else kafka_python_polls)(address, topic)
        while read < int(events):
            values = next(polls)
            read += len(values)
            if metrics:
                metrics.update(PARSERS[kind](values))
    seconds = time.monotonic() - began
    # getrusage would give the parent's peak, which a child inherits.
    peak = int(re.search(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())[1]) * 1024
    print(json.dumps({"seconds": seconds, "read": read, "counts": metrics and metrics.counts(), "peak": peak}))


if __name__ == "__main__":
    main(*sys.argv[1:])
