"""The label join at 1 and at 50 million pending predictions: `python -m benchmarks.join [MILLIONS]`.

It needs some 12 GB of disk. The default client reads the topics, and every count is checked.
"""

import os
import re
import sqlite3
import sys
import tempfile
import time
from contextlib import closing, suppress
from pathlib import Path

import numpy as np

from benchmarks.draining import MB, sample, table
from benchmarks.speed import BROKER_JVM, running
from tests.services import wait_until
from tests.services.kafka import Broker
from tests.services.monitor import result_in

MILLION, LABELS = 1_000_000, 500_000
ROUNDS = 3
SCORES = np.random.default_rng(0).random(10_007)
FLAGGED_ABOVE, POSITIVE_ABOVE = 0.9, 0.8


def scores_of(ids):
    return SCORES[ids % len(SCORES)]


class Trial:
    """A monitor with its own topics and state. Records are written while it is down, so that they take no core."""

    def __init__(self, broker, folder):
        self.broker, self.folder = broker, Path(folder)
        self.predictions, self.labels = broker.create_topic(4), broker.create_topic(4)
        flags = "--labels-topic", self.labels, "--state-dir", folder
        self.service = running(broker, self.predictions, "kafka-python", *flags)
        self.is_labelled = np.zeros(0, dtype=bool)
        self.peak = 0

    def predict(self, count):
        first = len(self.is_labelled)
        self.is_labelled = np.append(self.is_labelled, np.zeros(count, dtype=bool))
        tails = [b'", "predicted": %d, "score": %r}' % (each > FLAGGED_ABOVE, each) for each in SCORES.tolist()]
        values = (b'{"id": "order-%d%s' % (each, tails[each % len(tails)]) for each in range(first, first + count))
        self.broker.produce(self.predictions, values)
        return count

    def label(self, ids):
        self.is_labelled[ids] = True
        rows = zip(ids.tolist(), (scores_of(ids) > POSITIVE_ABOVE).tolist(), strict=True)
        self.broker.produce(self.labels, (b'{"id": "order-%d", "actual": %d}' % row for row in rows))
        return len(ids)

    def rates(self, random):
        """Of predictions, labels in rough order, and scattered labels. As many are pending afterwards as before."""
        predictions = self.rate(self.predict(2 * LABELS))
        oldest = np.flatnonzero(~self.is_labelled)[:LABELS]
        ordered = self.rate(self.label(oldest[np.argsort(np.arange(LABELS) + random.random(LABELS) * 10**5)]))
        return predictions, ordered, self.scattered_rate(random, is_cached=True)

    def scattered_rate(self, random, is_cached):
        """The system may or may not have kept the state file in its cache, so this sees to one or the other."""
        count = self.label(random.choice(np.flatnonzero(~self.is_labelled), LABELS, replace=False))
        with open(self.folder / "state.sqlite", "rb") as file:
            while is_cached and file.read(1 << 24):
                pass
            if not is_cached:
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        return self.rate(count)

    def rate(self, records):
        """From when it serves until it has read the last of them."""
        self._start()
        return records / self._finish()

    def disk(self):
        return sum(file.stat().st_size for file in self.folder.iterdir())

    def seconds_after_a_kill(self):
        self.predict(MILLION)
        self._start()
        time.sleep(1.5)
        self.service.kill()
        seconds = self._start()
        self._finish()
        return seconds

    def seconds_from_a_backup(self):
        with closing(sqlite3.connect(file := self.folder / "state.sqlite")) as connection:
            connection.execute("VACUUM INTO ?", (str(copy := self.folder / "backup"),))
        for each in self.folder.glob("state.sqlite*"):
            each.unlink()
        copy.rename(file)
        self.label(np.flatnonzero(~self.is_labelled)[::100])
        seconds = self._start()
        self._finish()
        return seconds

    def _start(self):
        began = time.monotonic()
        self.service.start(wait=False)
        wait_until(self._serves, 600)
        return time.monotonic() - began

    def _serves(self):
        """The port is open while an index is rebuilt, which may outlast a request."""
        self._note_memory()
        with suppress(TimeoutError):
            return self.service.get("/healthz")[0] == 200

    def _finish(self):
        pending, text = np.count_nonzero(~self.is_labelled), ""
        while not text or sample(text, "classifier_monitor_join_pending") != pending:
            for _ in range(10):
                time.sleep(0.05)
                self._note_memory()
            text = self.service.get("/metrics")[1]
        started, *ends = (
            sample(text, f"classifier_monitor_{name}_timestamp_seconds\\S*")
            for name in ("start", "last_event", "model_last_label")
        )
        report, scores = self.service.report(), scores_of(np.flatnonzero(self.is_labelled))
        assert (report["events"], report["join"]["matched"]) == (len(self.is_labelled), len(scores))
        if len(scores):
            misses = np.count_nonzero((scores > POSITIVE_ABOVE) & (scores <= FLAGGED_ABOVE))
            assert result_in(report)["classes"]["1"]["fn"] == misses
        assert self.service.stop() == 0
        return max(ends) - started

    def _note_memory(self):
        """What the system cannot take back: all but the mapped files."""
        status = Path(f"/proc/{self.service.process.pid}/status").read_text()
        self.peak = max(self.peak, 1024 * sum(map(int, re.findall(r"Rss(?:Anon|Shmem):\s+(\d+)", status))))


def main(millions):
    random = np.random.default_rng(0)
    with Broker(jvm=BROKER_JVM) as broker, tempfile.TemporaryDirectory() as folder:

        def filled(name, count):
            trial = Trial(broker, f"{folder}/{name}")
            trial.filling = trial.rate(trial.predict(count))
            trial.bytes_each = trial.disk() / count
            return trial

        large, rounds = filled("large", millions * MILLION), []
        for number in range(ROUNDS):  # A labelled id is still kept, so the small state is made anew.
            trials = filled(number, MILLION), large
            rounds.append([trial.rates(random) for trial in trials])
        kinds = "Predictions a second", "Labels a second, in rough order", "Labels a second, scattered"
        rates = zip(kinds, np.median(rounds, axis=0).T, strict=True)
        table(
            ["Pending predictions", "1 million", f"{millions} million"],
            [
                ["Predictions a second, from none to so many", *(f"{each.filling:,.0f}" for each in trials)],
                *([kind, *(f"{each:,.0f}" for each in own)] for kind, own in rates),
                [
                    "The same, with the file not cached",
                    *(f"{each.scattered_rate(random, False):,.0f}" for each in trials),
                ],
                ["Disk for each prediction", *(f"{each.bytes_each:.0f} bytes" for each in trials)],
                ["Restart after `kill -9`", *(f"{each.seconds_after_a_kill():.1f} s" for each in trials)],
                ["Start from a backup", *(f"{each.seconds_from_a_backup():.1f} s" for each in trials)],
                ["Peak memory, without mapped files", *(f"{each.peak / MB:.0f} MB" for each in trials)],
            ],
        )


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 50)
