"""A worker's tallies, by field and place in time, until they are sent."""

import math
from collections import defaultdict
from dataclasses import replace
from typing import NamedTuple

from monitor.stats.arrays import Codes
from monitor.stats.cohorts import Cohort, cohorts_of, dated, pooled
from monitor.stats.cycle import DAY, SLOT
from monitor.stats.tally import Tally
from monitor.stats.time_window import PANES, TimeWindow, tick_of
from monitor.tracking.clues import Clues
from monitor.tracking.increment import Dated, Increment
from monitor.tracking.model import Accumulator, Model
from monitor.tracking.of_events import OfEvents
from monitor.tracking.segments import WHOLE
from monitor.tracking.tallied import Piece, Tallied
from monitor.tracking.windows import resolution_of
from monitor.workers.summary import trimmed
from monitor.workers.terms import terms_of

_MOST_BINS = 4096


class Place(NamedTuple):
    panes: tuple[object, ...]
    slot: int | None
    """Drift needs it for the whole model and its versions. It is None for all but a fold's last day of events."""


class Outbox(Accumulator):
    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self._tallies: dict[str, dict[Place, list[Dated]]] = defaultdict(lambda: defaultdict(list))
        self._future_sent, self._clues = 0, Clues()
        self._cohorts: tuple[Cohort, ...] = ()

    def add(self, increment: Increment) -> None:
        self._clues = Clues.merge([self._clues, increment.clues])
        assert isinstance(increment, OfEvents)
        new = cohorts_of(dated(increment.events), self.model.score_class, increment.now)
        self._cohorts = pooled([*self._cohorts, *new], increment.now)
        settings, newest = self.model.conditions.settings, int(increment.times[-1:].sum() // SLOT)
        spans, last_day = settings.time_windows.values(), range(newest - DAY, newest + 1)
        windows = [TimeWindow(seconds, resolution_of(WHOLE.field), keeps_past=False) for seconds in spans]
        edges = {edge for window in windows for edge in window.make_room(increment.ticks, increment.end)}
        for field in (WHOLE.field, *self.model.state.segments):
            slots = last_day if field == WHOLE.field or settings.is_version(field) else range(0)
            cuts = edges | {tick_of(slot * SLOT) for slot in slots}
            for time, tally in increment.tallies(field, cuts, resolution_of(field)):
                panes = tuple(time * PANES >= each.floor and each.span_at(tick_of(time)) for each in windows)
                slot = int(time // SLOT) if slots and time >= slots.start * SLOT else None
                self._tallies[field][Place(panes, slot)].append((time, tally))

    def merge_segments(self, field: str, codes: Codes) -> None:
        for own in self._tallies[field].values():
            own[:] = [(time, tally.recoded(codes)) for time, tally in own]

    def take(self) -> Tallied | None:
        model, state = self.model, self.model.state
        pieces = [self._piece(field, *each) for field, own in self._tallies.items() for each in own.items()]
        if not pieces:
            return None
        # The monitor may fold between two messages, and drift does not go back in time.
        pieces.sort(key=lambda each: -math.inf if each.is_pooled else each.time // SLOT)
        future, self._future_sent = state.future - self._future_sent, state.future
        clues, self._clues = self._clues, Clues()
        cohorts, self._cohorts = self._cohorts, ()
        self._tallies.clear()
        terms = terms_of(model.conditions.settings, model.name)
        names, words = state.classes.names, tuple(state.classes.words)
        return Tallied(model.name, terms, names, state.thresholded, state.ranked, future, pieces, words, clues, cohorts)

    def _piece(self, field: str, place: Place, own: list[Dated]) -> Piece:
        full = resolution_of(field)
        tally = Tally.merge([tally for _, tally in own], replace(full, bins=min(full.bins, _MOST_BINS)))
        values = [WHOLE.value] if field == WHOLE.field else self.model.state.segments[field].names
        return trimmed(Piece(field, values, own[0][0], tally, place.slot is None))
