"""What the join has made for one model, until the ledger takes it; and predictions to and from columns."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import repeat
from typing import Any

import numpy as np

from monitor.join.entry import Prediction
from monitor.stats.columns import Column, Names, Sparse
from monitor.stats.events import SCORE, SEGMENT, Events
from monitor.tracking.model import Retraction

Pair = tuple[Prediction, int]

# So few are still in the processor's cache when they are turned into columns.
_PAIRS_PER_PACK = 500
_OWN_COLUMNS = {"id", "actual", "predicted", "time", "record_time", "arriving", "score"}


class Joined:
    def __init__(self) -> None:
        self.arrivals: list[Events] = []
        """New predictions, without their labels."""
        self.repeats = 0
        self.matched: list[int] = []
        """The predicted class of each prediction that has met its first label."""
        self.delays: list[float] = []
        self._new: list[Pair] = []
        self._packed: list[Events] = []
        self._corrected: dict[tuple[bytes, float], Pair] = {}
        """By key and time, each corrected prediction with the class under which the ledger has it."""

    def release(self, prediction: Prediction, code: int, run: int) -> None:
        prediction.counted_as, prediction.counted_in_run = code, run
        self._new.append((prediction, code))
        if len(self._new) == _PAIRS_PER_PACK:
            self._packed.append(_events(self._new))
            self._new = []

    def correct(self, key: bytes, prediction: Prediction) -> None:
        """Move a counted pair to its new label."""
        which = key, prediction.time
        _, was = self._corrected.get(which, (prediction, prediction.counted_as))
        self._corrected[which], prediction.counted_as = (prediction, was), prediction.label

    def pairs(self) -> list[Events]:
        return [*self._packed, _events(self._new)] if self._new else self._packed

    def retractions(self) -> Iterator[Retraction]:
        by_run = defaultdict(list)
        for prediction, was in self._corrected.values():
            by_run[prediction.counted_in_run].append((prediction, was))
        for run, pairs in by_run.items():
            yield Retraction(_events(pairs), np.array([each.counted_as for each, _ in pairs], dtype=np.int32), run)


def carried(events: Events) -> Iterator[tuple[dict[int, float], dict[str, str], dict[str, float | str] | None]]:
    """Each event's `scores`, `segments` and `others`, as a Prediction keeps them."""
    scores = [{}] * len(events) if events.score is None else [{SCORE: each} for each in events.score.tolist()]
    if events.class_scores:
        scores = list(map(dict.__or__, scores, events.class_scores.tolist()))
    columns = {name: each for name, each in (events.arrays | events.names).items() if name not in _OWN_COLUMNS}
    segments = {name.removeprefix(SEGMENT): columns.pop(name) for name in list(columns) if name.startswith(SEGMENT)}
    return zip(
        scores, _rows(segments) if segments else repeat({}), _rows(columns) if columns else repeat(None), strict=False
    )


def _rows(columns: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    for values in zip(*(each.tolist() for each in columns.values()), strict=True):
        yield {name: value for name, value in zip(columns, values, strict=True) if value is not None}


def _events(pairs: list[Pair]) -> Events:
    predictions = [prediction for prediction, _ in pairs]
    time = np.array([each.counted_at for each in predictions], dtype=np.float64)
    columns: dict[str, Column] = {}
    for field in {field for each in predictions for field in each.segments}:
        columns[SEGMENT + field] = Names.of([each.segments.get(field) for each in predictions])
    for name, example in {
        name: value for each in predictions if each.others for name, value in each.others.items()
    }.items():
        values: list[Any] = [(each.others or {}).get(name) for each in predictions]
        columns[name] = Names.of(values) if isinstance(example, str) else np.array(values, dtype=np.float64)
    keys = {key for each in predictions for key in each.scores}
    if SCORE in keys:
        columns["score"] = np.array([each.scores.get(SCORE, np.nan) for each in predictions])
    if keys - {SCORE}:
        scores = Sparse.of([each.scores for each in predictions])
        columns["scores"] = scores.keeping((scores.keys != SCORE) & ~np.isnan(scores.values))
    return Events.of(
        actual=np.array([code for _, code in pairs], dtype=np.int32),
        predicted=np.array([each.predicted for each in predictions], dtype=np.int32),
        time=np.where(time == 0, np.nan, time),
        record_time=time,
        predicted_at=np.array([each.time for each in predictions], dtype=np.float64),
        arriving=np.zeros(len(pairs), dtype=bool),
        **columns,
    )
