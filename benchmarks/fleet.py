"""A fleet of binary models with 100 segments each, and every pane full: `python -m benchmarks.fleet [MODELS...]`.

The panes are filled in process and checkpointed. The real `monitor run` then resumes from that state, with the default
client, on a topic that gets 200 events a second for each model.
"""

import re
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import msgspec
import numpy as np
import psutil
from confluent_kafka import Producer
from scipy.special import expit

from benchmarks.capacity import TIMED, stopwatches
from benchmarks.draining import MB, peak_memory, sample, table
from benchmarks.speed import BROKER_JVM
from benchmarks.workload import REGIONS
from monitor.config.settings import Settings
from monitor.stats.columns import Names
from monitor.stats.events import SEGMENT
from monitor.wiring import stored_engine
from tests.score_shapes import as_events
from tests.services.kafka import Broker
from tests.services.monitor import Service, settings_file

RATE, SECONDS, FAULTS, MISSES = 200, 120, 10, 400
LIMITS = [{"metric": "recall", "min": 0.7}, {"metric": "false_positive_rate", "max": 0.1}]
SETTINGS = {"segments": ["region"], "objectives": [*LIMITS, *(each | {"per_segment": True} for each in LIMITS)]}
VALUES = [f"r{number}" for number in range(REGIONS)]


def draw(random, count):
    """Recall is 0.84, and the FPR 0.023."""
    actual = (random.random(count) < 0.05).astype(int)
    scores = expit(random.normal(size=count) + 3 * actual - 2)
    return actual, (scores >= 0.5).astype(int), scores


def fill(folder, models, topic):
    """Each pane gets more distinct scores than it has bins."""
    random, settings = np.random.default_rng(0), msgspec.convert(SETTINGS | {"kafka": {"topic": topic}}, Settings)
    per_span = 60 * REGIONS * (200 if models <= 5 else 65)
    with stored_engine(settings, time.time(), folder) as (engine, checkpoints):
        for number in range(models):
            engine.ledger.add_model(f"m{number}").state.classes.admit("0", 1)
        for start, end in ((-86400, -3600), (-3600, -300), (-300, 0)):
            now = time.time()
            for model in engine.ledger.models.values():
                model.state.last_event = now
                actual, predicted, scores = draw(random, per_span)
                events = as_events(actual, scores, now + np.linspace(start, end, per_span), predicted)
                regions = Names(np.arange(per_span, dtype=np.int32) % REGIONS, VALUES)
                engine.ledger.fold(model, events.replaced(**{SEGMENT + "region": regions}), now)
        engine.review(time.time())  # A running monitor has judged what it stores.
        checkpoints.capture(b"{}", None)()
    return 3 * per_span


class Traffic:
    """Every segment gets an event in turn, so that a count tells how old it is."""

    def __init__(self, broker, topic, models):
        self.producer, self.topic, self.models = Producer(broker.client_config(linger_ms=20)), topic, models
        self.began, self.stop = time.monotonic(), threading.Event()

    def run(self):
        random, sent = np.random.default_rng(1), 0
        while not self.stop.wait(0.02):
            due = int((time.monotonic() - self.began) * RATE * self.models)
            for turn, row in enumerate(zip(*(each.tolist() for each in draw(random, due - sent)), strict=True), sent):
                self.send(turn % self.models, turn // self.models % REGIONS, *row)
            sent = due
            self.producer.poll(0)

    def send(self, model, region, *row):
        value = b'{"model": "m%d", "region": "r%d", "actual": %d, "predicted": %d, "score": %r}' % (model, region, *row)
        self.producer.produce(self.topic, value)


def probe(service, stop):
    answers = []
    while not stop.wait(0.25):
        began = time.monotonic()
        answers.append((service.get("/healthz")[0], time.monotonic() - began))
    return answers


def ages(text, elapsed, filled, faulty):
    """For each model and exported segment, how long ago an event was sent that its `all` does not yet count."""
    found = re.findall(r'^classifier_predictions\{model="m(\d+)",window="all"\} (\S+)', text, re.MULTILINE)
    yield from (elapsed - (float(count) - filled) / RATE for model, count in found if int(model) not in faulty)
    segments = {}
    pattern = r'^classifier_segment_outcomes\{.*model="m(\d+)".*segment="(\w+)",window="all"\} (\S+)'
    for model, segment, count in re.findall(pattern, text, re.MULTILINE):
        if int(model) not in faulty:
            segments[model, segment] = segments.get((model, segment), 0) + float(count)
    yield from (elapsed - (count * REGIONS - filled) / RATE for count in segments.values())


def seconds_to_breach(service, traffic, model, region):
    breached = (
        'classifier_segment_objective_breached{class="1",field="region",metric="recall",'
        f'model="m{model}",segment="r{region}"}} 1.0'
    )
    assert breached not in service.get("/metrics")[1]
    for _ in range(MISSES):
        traffic.send(model, region, 1, 0, 0.1)
    began = time.monotonic()
    while breached not in service.get("/metrics")[1]:
        assert time.monotonic() - began < 60
        time.sleep(0.4)
    return time.monotonic() - began


def measure(broker, models):
    topic = broker.create_topic(4)
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor() as pool:
        filled = fill(Path(folder), models, topic)
        config = settings_file(folder, **SETTINGS, kafka={"bootstrap_servers": broker.address, "topic": topic})
        began = time.monotonic()
        with Service("run", "--config", config, "--state-dir", folder, command=TIMED) as service:
            restart, process = time.monotonic() - began, psutil.Process(service.process.pid)
            traffic, idle = Traffic(broker, topic, models), sum(process.cpu_times()[:2])
            sending, probing = pool.submit(traffic.run), pool.submit(probe, service, traffic.stop)
            try:
                lags, oldest, delays = [], [], []
                while (elapsed := time.monotonic() - traffic.began) < SECONDS:
                    text = service.get("/metrics")[1]
                    sent = elapsed * RATE * models + MISSES * len(delays)
                    lags.append((sent - sample(text, "classifier_monitor_events_total")) / (RATE * models))
                    oldest.append(max(ages(text, elapsed, filled, {models - 1})))
                    if elapsed > (len(delays) + 1) * SECONDS / (FAULTS + 1):
                        delays.append(seconds_to_breach(service, traffic, models - 1, len(delays)))
                    time.sleep(2)
                busy = (sum(process.cpu_times()[:2]) - idle) / elapsed
                peak = peak_memory(process.pid)
            finally:
                traffic.stop.set()
            sending.result()
            answers, spent = probing.result(), stopwatches(service)
    first, last = lags[: len(lags) // 3], lags[-len(lags) // 3 :]
    return {
        "Events a second": f"{RATE * models:,}",
        "Lag: first third, last third; highest": f"{np.mean(first):.1f} s, {np.mean(last):.1f} s; {max(lags):.1f} s",
        "From evidence to the breach in /metrics, slowest": f"{max(delays):.1f} s",
        "Longest time between reviews": f"{spent['between reviews']:.2f} s",
        "Oldest gauge": f"{max(oldest):.1f} s",
        "Series": f"{sum(not line.startswith('#') for line in text.splitlines()):,}",
        "Peak memory": f"{peak / MB:,.0f} MB",
        "Share of one core": f"{busy:.0%}",
        "/healthz failures; slowest answer": (
            f"{sum(status != 200 for status, _ in answers)} of {len(answers)}; {max(each for _, each in answers):.2f} s"
        ),
        "Restart until it serves": f"{restart:.1f} s",
    }


def main(sizes):
    with Broker(jvm=BROKER_JVM) as broker:
        columns = [measure(broker, models) for models in sizes]
    table(["Models", *map(str, sizes)], [[name, *(each[name] for each in columns)] for name in columns[0]])


if __name__ == "__main__":
    main(list(map(int, sys.argv[1:])) or [5, 25, 50])
