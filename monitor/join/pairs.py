"""The pairs and corrections that the join has made, until the windows take them."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from monitor.config.settings import Settings
from monitor.join.entry import Prediction
from monitor.stats.arrays import Codes
from monitor.stats.events import NONE, Events
from monitor.tracking.ledger import Ledger
from monitor.tracking.model import Model

Pair = tuple[Prediction, int]

# So few are still in the processor's cache when they are turned into columns.
_PAIRS_PER_PACK = 500


@dataclass
class Layout:
    """Numbers the monitor's runs. A window or segment field added after a pair was counted does not hold it."""

    run: int = 0
    spans: dict[int, int] = field(default_factory=dict)
    """For each time window's seconds, the run since which it has been configured."""
    fields: dict[str, int] = field(default_factory=dict)

    def begin_run(self, settings: Settings) -> None:
        self.run += 1
        self.spans = {seconds: self.spans.get(seconds, self.run) for seconds in settings.time_windows.values()}
        self.fields = {name: self.fields.get(name, self.run) for name in settings.segments}


class Correction(NamedTuple):
    was: Events
    actual: Codes
    spans: list[int]
    """The time windows in which these pairs were counted."""


class Joined(NamedTuple):
    """What one model's windows have yet to take: new pairs, then corrections."""

    model: Model
    pairs: list[Events]
    corrections: list[Correction]


class Pairs:
    def __init__(self, ledger: Ledger, layout: Layout) -> None:
        self._ledger, self._layout = ledger, layout
        layout.begin_run(ledger.settings)
        self._new: dict[str, list[Pair]] = defaultdict(list)
        self._packed: dict[str, list[Events]] = defaultdict(list)
        self._corrected: dict[str, dict[tuple[bytes, float], Pair]] = defaultdict(dict)
        """By key and time, each corrected prediction with the class under which the windows have it."""

    def release(self, prediction: Prediction, code: int) -> None:
        prediction.counted_as, prediction.counted_in_run = code, self._layout.run
        new = self._new[prediction.model]
        new.append((prediction, code))
        if len(new) == _PAIRS_PER_PACK:
            self._pack(prediction.model)

    def correct(self, key: bytes, prediction: Prediction) -> None:
        """Move a counted pair to its new label."""
        corrected, which = self._corrected[prediction.model], (key, prediction.time)
        _, was = corrected.get(which, (prediction, prediction.counted_as))
        corrected[which], prediction.counted_as = (prediction, was), prediction.label

    def drain(self) -> list[Joined]:
        for name in list(self._new):
            self._pack(name)
        models = [self._ledger.models[name] for name in sorted({*self._packed, *self._corrected})]
        joined = [Joined(model, self._packed[model.name], self._corrections(model)) for model in models]
        self._packed.clear()
        self._corrected.clear()
        return joined

    def _pack(self, name: str) -> None:
        self._packed[name].append(self._events(self._ledger.models[name], self._new.pop(name), self._layout.run))

    def _corrections(self, model: Model) -> list[Correction]:
        by_run = defaultdict(list)
        for prediction, was in self._corrected[model.name].values():
            by_run[prediction.counted_in_run].append((prediction, was))
        return [
            Correction(
                self._events(model, pairs, run),
                np.array([prediction.counted_as for prediction, _ in pairs], dtype=np.int32),
                [seconds for seconds, since in self._layout.spans.items() if since <= run],
            )
            for run, pairs in by_run.items()
        ]

    def _events(self, model: Model, pairs: list[Pair], run: int) -> Events:
        predictions = [prediction for prediction, _ in pairs]
        time = np.array([each.counted_at for each in predictions], dtype=np.float64)

        def segment_codes(name: str) -> Codes:
            values, limit = model.state.segments[name], self._ledger.segment_limit
            names = [each.segments.get(name) for each in predictions]
            held = dict.fromkeys(filter(None, names)) if self._layout.fields[name] <= run else {}
            codes: dict[str | None, int] = {value: values.admit(value, limit) for value in held}
            return np.array([codes.get(value, NONE) for value in names], dtype=np.int32)

        return Events(
            np.array([code for _, code in pairs], dtype=np.int32),
            np.array([each.predicted for each in predictions], dtype=np.int32),
            np.where(time == 0, np.nan, time),
            np.zeros(len(pairs), dtype=bool),
            {
                key: np.array([each.scores.get(key, np.nan) for each in predictions])
                for key in {key for each in predictions for key in each.scores}
            },
            list(map(segment_codes, model.state.segments)),
        )
