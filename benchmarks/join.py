"""The label join's speed and memory with 5 million pending predictions: `python -m benchmarks.join [CLIENT...]`."""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.capacity import seconds_to_restart
from benchmarks.draining import MB, drain, peak_memory, sample, table
from benchmarks.speed import BROKER_JVM, filled, running
from tests.services import wait_until
from tests.services.kafka import Broker
from tests.services.monitor import result_in

PENDING, LABELS = 5_000_000, 1_000_000
FLAGGED_ABOVE, POSITIVE_ABOVE = 0.9, 0.8


def label_orders(random):
    """Which predictions are labelled, and in which order. None is labelled twice."""
    return {
        "oldest first, shuffled by up to 100,000 places": np.argsort(np.arange(LABELS) + random.random(LABELS) * 10**5),
        "scattered over all that are pending": LABELS + random.choice(PENDING - LABELS, LABELS, replace=False),
    }


def seconds_to_join(service):
    began, matched = time.monotonic(), "classifier_monitor_join_matched_total"
    wait_until(lambda: time.sleep(0.2) or sample(service.get("/metrics")[1], matched) == LABELS, 600)
    return time.monotonic() - began


def measure(broker, client, folder, predictions, ids, scores, orders):
    labels = broker.create_topic(3)
    with running(broker, predictions, client, "--labels-topic", labels, "--state-dir", folder) as service:
        drained = drain(service, PENDING)
        assert drained.report["join"]["pending"] == PENDING
        yield "Predictions stored a second, up to 5 million pending", f"{drained.rate:,.0f}"
        peak, misses = drained.peak_memory, 0
        for order, rows in orders.items():
            service.stop()
            values = [b'{"id": "%s", "actual": %d}' % (ids[row], scores[row] > POSITIVE_ABOVE) for row in rows.tolist()]
            broker.produce(labels, values)
            restart = seconds_to_restart(service)
            yield f"Labels joined a second, {order}", f"{LABELS / seconds_to_join(service):,.0f}"
            misses += sum(POSITIVE_ABOVE < scores[row] <= FLAGGED_ABOVE for row in rows.tolist())
            assert result_in(service.report())["classes"]["1"]["fn"] == misses
            peak = max(peak, peak_memory(service.process.pid))
        service.stop()
    yield "Peak memory", f"{peak / MB:.0f} MB"
    yield "The state folder at the end", f"{sum(file.stat().st_size for file in Path(folder).iterdir()) / MB:.0f} MB"
    yield "Restart until it serves", f"{restart:.1f} s"


def main(clients):
    random = np.random.default_rng(0)
    digits = random.bytes(16 * PENDING).hex().encode()
    ids = [digits[start : start + 32] for start in range(0, len(digits), 32)]
    scores, orders = random.random(PENDING).tolist(), label_orders(random)
    values = [
        b'{"id": "%s", "predicted": %d, "score": %r}' % (id, score > FLAGGED_ABOVE, score)
        for id, score in zip(ids, scores, strict=True)
    ]
    with Broker(jvm=BROKER_JVM) as broker:
        predictions = filled(broker, values)
        for client in clients:
            with tempfile.TemporaryDirectory() as folder:
                table([client, "Result"], list(measure(broker, client, folder, predictions, ids, scores, orders)))


if __name__ == "__main__":
    main(sys.argv[1:] or ["librdkafka", "kafka-python"])
