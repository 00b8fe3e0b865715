"""What the join has made for one model, until the ledger takes it."""

from array import array
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from msgspec.structs import replace

from monitor.join.carried import columns_of
from monitor.join.entries import Entries, prefixes_of
from monitor.join.entry import Prediction
from monitor.join.names import NameList
from monitor.stats.arrays import Codes, Floats, Ints
from monitor.stats.events import NONE, Events
from monitor.tracking.model import Retraction

# So few are still in the processor's cache when they are turned into columns.
_PAIRS_PER_PACK = 500


class Pairs:
    """They come by columns and one by one. Each has a turn, which puts them back in the order of their records."""

    def __init__(self, as_events: Callable[[Entries], Events]) -> None:
        self._as_events = as_events
        self._columns: list[tuple[Ints, Entries]] = []
        self._single: list[tuple[int, bytes, Prediction]] = []
        self._corrected: dict[tuple[bytes, float], tuple[Prediction, int]] = {}
        """By key and time, each corrected prediction as the ledger has it, with its new class."""

    def add(self, turns: Ints, entries: Entries) -> None:
        self._columns.append((turns, entries))

    def add_one(self, turn: int, key: bytes, prediction: Prediction) -> None:
        self._single.append((turn, key, replace(prediction)))
        if len(self._single) == _PAIRS_PER_PACK:
            self._pack()

    def correct(self, key: bytes, was: Prediction, code: int) -> None:
        which = key, was.time
        self._corrected[which] = self._corrected[which][0] if which in self._corrected else replace(was), code

    def events(self) -> list[Events]:
        self._pack()
        if not self._columns:
            return []
        turns, entries = zip(*self._columns, strict=True)
        return [self._as_events(Entries.concatenate(entries)[np.argsort(np.concatenate(turns), kind="stable")])]

    def retractions(self) -> Iterator[Retraction]:
        by_run = defaultdict(list)
        for (key, _), (was, code) in self._corrected.items():
            by_run[was.counted_in_run].append((key, was, code))
        for run, pairs in by_run.items():
            keys, predictions, codes = zip(*pairs, strict=True)
            events = self._as_events(Entries.of_predictions(keys, predictions))
            yield Retraction(events, np.array(codes, dtype=np.int32), run)

    def _pack(self) -> None:
        if self._single:
            turns, keys, predictions = zip(*self._single, strict=True)
            self.add(np.array(turns), Entries.of_predictions(keys, predictions))
            self._single = []


class Joined:
    def __init__(self, names: NameList) -> None:
        self.arrivals: list[Events] = []
        """New predictions, without their labels."""
        self.repeats = 0
        self.matched: array[int] = array("i")
        """The predicted class of each prediction that has met its first label."""
        self.delays: array[float] = array("d")
        self.counted = Pairs(partial(_events, names))
        self.answers = Pairs(partial(_answers, names))
        """Where pairs wait for a default label: real labels, dated as they came."""

    def match(self, predicted: Codes, delays: Floats) -> None:
        self.matched.frombytes(predicted.tobytes())
        self.delays.frombytes(delays.tobytes())


def _answers(names: NameList, pairs: Entries) -> Events:
    dated = replace(pairs, counted_at=np.maximum(pairs.time, pairs.labelled_at))
    return _events(names, dated).replaced(defaulted=None, is_late=pairs.labelled_at >= pairs.counted_at)


def _events(names: NameList, pairs: Entries) -> Events:
    return Events.of(
        actual=pairs.counted_as.astype(np.int32),
        predicted=pairs.predicted.astype(np.int32),
        score=None if np.isnan(pairs.score).all() else pairs.score,
        time=np.where(pairs.counted_at == 0, np.nan, pairs.counted_at),
        record_time=pairs.counted_at,
        predicted_at=pairs.time,
        pair=prefixes_of(pairs.key).astype(np.float64),
        arriving=np.zeros(len(pairs), dtype=bool),
        defaulted=(pairs.label == NONE).astype(np.float64) if (pairs.label == NONE).any() else None,
        origin=names.column(pairs.origin.astype(np.int32)),
        number=pairs.number,
        **columns_of(pairs.tail),
    )
