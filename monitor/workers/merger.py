"""Adds workers' summaries to a ledger."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from monitor.events.batch import Rejection
from monitor.events.records import Records, Rows
from monitor.stats.events import NONE
from monitor.stats.tally import Tally
from monitor.status import Partition, SourceStatus
from monitor.tracking.ledger import Ledger
from monitor.tracking.model import Model
from monitor.tracking.scope import WHOLE, Segment
from monitor.tracking.vocabulary import refusal
from monitor.workers import summary
from monitor.workers.summary import ModelSummary, disagreement, terms_of

_HEARD_WITHIN = 30
_BYTES_PER_FOLD = 16_000_000


class Merger:
    def __init__(self, ledger: Ledger, input_lag: Callable[[], Mapping[Partition, int]]) -> None:
        self._ledger, self._input_lag = ledger, input_lag
        self._waiting: dict[Model, dict[Segment, list[tuple[float, Tally]]]] = {}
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
            if one.model and (refused := self._take_model(one.model, now)):
                rejections.add([Rejection(refused[0], refused[1], records.position(row), refused[2])], now)
            self._bytes_waiting += len(message or b"")
            if self._bytes_waiting > _BYTES_PER_FOLD:
                self.fold(now)

    def fold(self, now: float) -> None:
        waiting, self._waiting, self._bytes_waiting = self._waiting, {}, 0
        for model, tallies in waiting.items():
            self._ledger.absorb(model, tallies, now)

    def workers(self, now: float) -> int:
        self._heard = {worker: heard for worker, heard in self._heard.items() if now - heard[0] < _HEARD_WITHIN}
        return len(self._heard)

    def with_workers(self, status: SourceStatus, now: float) -> SourceStatus:
        """The workers' backlog is the monitor's too."""
        behind = [behind for written, behind in self._heard.values() if now - written < _HEARD_WITHIN]
        slowest = min((each for each in [status.behind_since, *behind] if each is not None), default=None)
        return replace(status, lag={**status.lag, **self._input_lag()}, behind_since=slowest)

    def _take_model(self, part: ModelSummary, now: float) -> tuple[str, int, str] | None:
        """The reason, number and fault of whatever events were refused."""
        ledger = self._ledger
        whole = [piece.tally.confusion for piece in part.pieces if piece.segment == WHOLE]
        events = sum(confusion.predictions for confusion in whole)
        if setting := disagreement(part.terms, terms_of(ledger.settings, part.name)):
            return "incompatible_summary", events, f"its worker has another `{setting}` than this monitor"
        if (model := ledger.model_for(part.name, now)) is None:
            return "too_many_models", events, f"the model {part.name!r} would pass `max_models`"

        state = model.state
        state.thresholded |= part.thresholded
        state.ranked |= part.ranked
        state.future += part.future
        seen = np.zeros(len(part.classes))
        for confusion in whole:
            counts = confusion.per_class(len(part.classes))
            seen += counts.actual + counts.flagged
        admitted = [state.classes.admit(name, int(count)) for name, count in zip(part.classes, seen, strict=True)]
        codes = np.maximum(np.array(admitted, dtype=np.int32), NONE)
        waiting, lost = self._waiting.setdefault(model, defaultdict(list, {WHOLE: []})), events
        for piece in (each for each in part.pieces if each.segment == WHOLE or each.segment.field in state.segments):
            segment, tally = piece.segment, piece.tally.recoded(codes)
            if segment == WHOLE:
                lost -= tally.confusion.predictions
            else:
                values = state.segments[segment.field]
                segment = Segment(segment.field, values.names[values.admit(segment.value, ledger.segment_limit)])
            waiting[segment].append((piece.time, tally))
        if min(admitted, default=0) >= 0:
            return None
        reason, words = refusal(min(admitted), part.classes[int(np.argmin(admitted))])
        return reason, max(lost, int(seen[codes == NONE].sum())), words
