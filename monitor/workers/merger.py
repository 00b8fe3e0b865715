"""Adds workers' summaries to a ledger."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from monitor.events.batch import Rejection
from monitor.events.records import Records, Rows
from monitor.stats.examples import Examples
from monitor.status import Partition, SourceStatus
from monitor.tracking.ledger import Ledger
from monitor.tracking.tallied import Tallied
from monitor.workers import summary
from monitor.workers.format1 import as_declared
from monitor.workers.terms import disagreement, terms_of

_HEARD_WITHIN = 30
_CHANGEOVER_SECONDS = 60
_BYTES_PER_FOLD = 16_000_000


class Merger:
    def __init__(
        self, ledger: Ledger, input_lag: Callable[[], Mapping[Partition, int]], resumed_at: float = -math.inf
    ) -> None:
        """`resumed_at` is when it started from a checkpoint, and so perhaps with a new window or segment."""
        self._lenient_until = resumed_at + _CHANGEOVER_SECONDS
        self._ledger, self._input_lag = ledger, input_lag
        self._waiting: dict[str, list[tuple[Tallied, Examples | None, str]]] = defaultdict(list)
        """By model, each with its examples and its position."""
        self._bytes_waiting = 0
        self._heard: dict[str, tuple[float, float | None]] = {}
        """When each worker last wrote, and how far behind it was."""

    def take(self, records: Records | Rows, now: float) -> None:
        assert isinstance(records, Records)
        rejections = self._ledger.rejections
        for row, message in enumerate(records.values):
            try:
                one = summary.decode(message)
            except ValueError as error:
                rejections.add([Rejection("incompatible_summary", 1, records.position(row), str(error))], now)
                continue
            written = now if records.times is None else float(np.fmin(records.times[row], now))
            self._heard[one.worker] = written, one.behind_since
            rejections.counts.update(one.rejected)
            rejections.examples.update(one.rejection_examples)
            if one.model:
                tallied = as_declared(one.model, self._ledger.settings)
                self._take_model(tallied, one.examples, records.position(row), written, now)
            self._bytes_waiting += len(message or b"")
            if self._bytes_waiting > _BYTES_PER_FOLD:
                self.fold(now)

    def fold(self, now: float) -> None:
        waiting, self._waiting, self._bytes_waiting = self._waiting, defaultdict(list), 0
        for name, own in waiting.items():
            summaries, examples, positions = zip(*own, strict=True)
            for at, refused in self._ledger.merge(name, summaries, examples, now):
                self._ledger.rejections.add(
                    [Rejection(refused.reason, refused.events, positions[at], refused.detail)], now
                )

    def workers(self, now: float) -> int:
        self._heard = {worker: heard for worker, heard in self._heard.items() if now - heard[0] < _HEARD_WITHIN}
        return len(self._heard)

    def with_workers(self, status: SourceStatus, now: float) -> SourceStatus:
        """The workers' backlog is the monitor's too."""
        behind = [behind for written, behind in self._heard.values() if now - written < _HEARD_WITHIN]
        slowest = min((each for each in [status.behind_since, *behind] if each is not None), default=None)
        return replace(status, lag={**status.lag, **self._input_lag()}, behind_since=slowest)

    def _take_model(
        self, tallied: Tallied, examples: Examples | None, position: str, written: float, now: float
    ) -> None:
        terms = terms_of(self._ledger.settings, tallied.name)
        if written <= self._lenient_until:  # What is new counts from about then on, as it does without workers.
            terms |= {"windows": [], "segments": []}
        if setting := disagreement(tallied.terms, terms):
            also = " or `fields.version`" if setting == "segments" else ""
            words = f"its worker has another `{setting}`{also} than this monitor"
            self._ledger.rejections.add(
                [Rejection("incompatible_summary", tallied.whole.predictions, position, words)], now
            )
        else:
            self._waiting[tallied.name].append((tallied, examples, position))
