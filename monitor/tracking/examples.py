"""A model's latest misses and false alarms."""

import math
from collections.abc import Iterator, Mapping

import numpy as np

from monitor import codec
from monitor.stats.arrays import Codes, Floats, Ints
from monitor.stats.columns import Names, Sparse
from monitor.stats.events import NONE, POSITION, SEGMENT, Events
from monitor.stats.examples import Examples
from monitor.text import name_of
from monitor.tracking.increment import Increment
from monitor.tracking.model import Accumulator, Model, Part

_PART = Part("examples")
_OF_A_PAIR = ("pair", "predicted_at")


class LatestErrors(Accumulator):
    kinds = (_PART.kind,)

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self._settings = model.conditions.settings.examples
        # Spare ones take the places of those that a correction removes.
        self._keep = self._settings.keep * (2 if model.conditions.joins_labels else 1)
        self.held: Examples | None = None
        """It may have more than the lists hold: thinning waits until their number has doubled."""
        self._thinned = 0

    def add(self, increment: Increment) -> None:
        """An increment has no positions."""

    def add_traced(self, events: Events) -> None:
        if not self._keep:
            return
        if self.held and "pair" in events.arrays:
            self.held = _without(self.held, events)
        if len(rows := np.flatnonzero(events.errors)):
            self.add_examples(self._examples(events, rows))

    def add_examples(self, examples: Examples) -> None:
        examples = self._as_configured(examples)
        self.held = Examples.concatenate([self.held, examples]) if self.held else examples
        if len(self.held) > 2 * self._thinned:
            self.held = self.held[self.held.kept(self._keep)]
            self._thinned = len(self.held)

    def take(self) -> Examples | None:
        """For a worker to send, with their segments by name."""
        held, self.held = self.held, None
        if not held:
            return None
        values = {SEGMENT + field: each.names for field, each in self.model.state.segments.items()}
        named = {name: Names(held.arrays[name], [*values[name]]) for name in values}
        return held.replaced(**named)[held.kept(self._keep)]

    def merge_segments(self, field: str, codes: Codes) -> None:
        if self.held:
            moved = np.append(codes, np.int32(NONE))[self.held.arrays[SEGMENT + field]]
            self.held = self.held.replaced(**{SEGMENT + field: moved})

    def encode(self) -> Iterator[tuple[Part, bytes]]:
        """As bytes, so that what `restore` has dropped is dropped from the file too."""
        if self.held:
            yield _PART, codec.encode(self.held[self.held.kept(self._keep)])

    def restore(self, parts: Mapping[Part, bytes]) -> list[str]:
        if _PART in parts:
            self.add_examples(codec.decode(parts[_PART], Examples))
        return []

    def _examples(self, events: Events, rows: Ints) -> Examples:
        """Scores and ids are looked up only for those of these rows that are among the latest."""
        wanted = ("actual", "predicted", *POSITION, *(SEGMENT + field for field in self.model.state.segments))
        keys = {name: events.arrays[name][rows] for name in wanted if name in events.arrays}
        own = Examples.of(**keys, time=self._times(events, rows))
        kept = own.kept(self._keep) if len(own) > self._keep else slice(None)
        own, chosen = own[kept], events[rows[kept]]
        ids = chosen.columns.get("id") if self._settings.ids else None
        return own.replaced(
            origin=chosen.names.get("origin"),
            id=None if ids is None else Names.of(map(_id_of, ids.tolist())),
            score=chosen.score,
            actual_score=_scores_for(chosen.class_scores, own.actual),
            predicted_score=_scores_for(chosen.class_scores, own.predicted),
            **{name: chosen.arrays.get(name) for name in _OF_A_PAIR},
        )

    def _times(self, events: Events, rows: Ints) -> Floats:
        """The prediction's own, or else its record's. A wrong clock must not hold the first place for long."""
        if "predicted_at" not in events.arrays:
            own, written = events.time[rows], events.record_time[rows]
            return np.where(np.isnan(own), np.minimum(written, self.model.state.last_event or math.inf), own)
        written = np.where(events.predicted_at[rows] == 0, np.nan, events.predicted_at[rows])
        own = events.arrays["own_time"][rows] if "own_time" in events.arrays else written
        return np.where(np.isnan(own), written, own)

    def _as_configured(self, examples: Examples) -> Examples:
        """They may come from an earlier run, or from a worker, with other settings."""
        unwanted = [name for name in examples.columns if name.startswith(SEGMENT)] + ["id"] * (not self._settings.ids)
        unknown = np.full(len(examples), NONE, dtype=np.int32)
        segments = {SEGMENT + name: examples.arrays.get(SEGMENT + name, unknown) for name in self.model.state.segments}
        return examples.replaced(**dict.fromkeys(unwanted) | segments)


def _without(held: Examples, pairs: Events) -> Examples:
    """An id may be used again, so a pair is known by its time too."""
    if "pair" not in held.arrays or not len(rows := np.flatnonzero(np.isin(pairs.pair, held.pair))):
        return held
    told = pairs.pair[rows] + 1j * pairs.predicted_at[rows]
    return held.where(~np.isin(held.pair + 1j * held.predicted_at, told))


def _scores_for(scores: Sparse | None, codes: Codes) -> Floats | None:
    """Each row's score for its own class."""
    if scores is None:
        return None
    column, entries = np.full(len(scores), np.nan), scores.keys == codes.repeat(scores.sizes)
    column[scores.rows[entries]] = scores.values[entries]
    return column


def _id_of(value: object) -> str | None:
    """A list or an object would be part of the payload."""
    try:
        return name_of(value)
    except (ValueError, OverflowError):
        return None
