"""A model's predictions by when they were made. Windows will not do: a joined pair enters them with its label."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from monitor import codec
from monitor.codec import StoredValue
from monitor.stats.cohorts import Cohort, Table, cohorts_of, dated, pooled
from monitor.stats.events import Events
from monitor.stats.label_waits import Evenness, Waits, evenness
from monitor.stats.time_window import MAX_CLOCK_LEAD
from monitor.tracking.increment import Increment
from monitor.tracking.model import Accumulator, Model, Part, Retraction
from monitor.tracking.of_events import OfEvents
from monitor.tracking.of_tallies import OfTallies

Found = TypeVar("Found")

_MOST_WAITING_EVENTS, _MOST_WAITING_FOLDS = 5000, 32
_STALE_GROWTH, _STALE_SECONDS = 1.02, 60


@dataclass(frozen=True, eq=False)
class Held:
    """The cohorts at one moment. The newest events wait until they are read, which a fully labelled stream never is."""

    counted: tuple[Cohort, ...] = ()
    waiting: tuple[Events, ...] = ()
    positive: int = 0
    newest: float = 0.0
    due_after: float = 0.0
    """The time that labels take; infinite in a file, which does not say."""
    written: float = 0.0
    """When it last changed, by the clock."""
    memory: dict[str, tuple[float, float, Any]] = field(default_factory=dict)
    """Shared with later moments."""

    @cached_property
    def cohorts(self) -> tuple[Cohort, ...]:
        new = cohorts_of(Events.concatenate(self.waiting), self.positive, self.newest) if self.waiting else ()
        return pooled([*self.counted, *new], self.newest)

    def recall(self, name: str, labelled: float, find: Callable[[], Found]) -> Found:
        """What is costly and changes slowly is found again only after a minute, or with notably more labels."""
        before, written, found = self.memory.get(name, (0, -math.inf, None))
        if abs(self.written - written) >= _STALE_SECONDS or not before <= labelled <= _STALE_GROWTH * before:
            self.memory[name] = _, _, found = labelled, self.written, find()
        return found  # type: ignore[no-any-return]

    def evenness(self, labelled: float) -> Evenness | None:
        """None unless they hold most of the model's labels, as after an upgrade they do not."""
        if not (self.counted or self.waiting):
            return None
        found = self.recall("evenness", labelled, lambda: evenness(Table(self.cohorts), self.newest - self.due_after))
        return found if found.labels > labelled / 2 else None


class Cohorts(Accumulator):
    kinds = ("cohort", "waits")

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self.held, self.waits = Held(), Waits()
        self._began = math.inf

    def add(self, increment: Increment) -> None:
        if isinstance(increment, OfTallies):
            self._move_on(max((each.last for each in increment.cohorts), default=0), increment.now)
            self._count(*increment.cohorts)
        elif isinstance(increment, OfEvents) and len(events := self._known(increment.events)):
            self._note_waits(events, increment.now)
            self._move_on(float((events := dated(events)).time.max()), increment.now)
            if (
                len(waiting := self.held.waiting) >= _MOST_WAITING_FOLDS
                or sum(map(len, waiting)) >= _MOST_WAITING_EVENTS
            ):
                self._count()
            self.held = replace(self.held, waiting=(*self.held.waiting, events))

    def retract(self, retraction: Retraction) -> None:
        was, held = retraction.was, self.held
        if len(now := self._known(was.replaced(actual=retraction.actual))):
            old = cohorts_of(dated(self._known(was)), held.positive, held.newest)
            self._count(*cohorts_of(dated(now), held.positive, held.newest), *(each.negated() for each in old))

    def encode(self) -> Iterator[tuple[Part, StoredValue]]:
        if self.held.waiting:
            self._count()
        if self.waits.time:
            yield Part("waits"), self.waits
        yield from ((Part("cohort", window=repr(each.first)), each) for each in self.held.counted)

    def restore(self, parts: Mapping[Part, bytes]) -> list[str]:
        if data := parts.get(Part("waits")):
            self.waits = codec.decode(data, Waits)
        if cohorts := [codec.decode(parts[part], Cohort) for part in parts if part.kind == "cohort"]:
            self.held, self._began = Held(tuple(cohorts)), min(each.first for each in cohorts)
            self._move_on(max(each.last for each in cohorts), self.model.conditions.started)
        return []

    def _known(self, events: Events) -> Events:
        """A prediction that was read before there were cohorts is in none, so its label must not be."""
        if (times := events.arrays.get("predicted_at")) is None:
            return events
        self._began = float(times.min(where=events.arriving, initial=self._began))
        return events.where(times >= self._began)

    def _note_waits(self, events: Events, now: float) -> None:
        conditions = self.model.conditions
        if conditions.live and conditions.labels_as_they_come and len(pairs := events.where(~events.arriving)):
            seconds = np.nan_to_num(pairs.time - pairs.arrays["predicted_at"])
            self.waits = self.waits.plus(pairs, seconds, self.model.score_class, now)

    def _move_on(self, newest: float, now: float) -> None:
        self.held = replace(
            self.held,
            positive=self.model.score_class,
            newest=min(max(self.held.newest, newest), now + MAX_CLOCK_LEAD),
            due_after=self.waits.due_after if self.model.conditions.live else math.inf,
            written=now,
        )

    def _count(self, *others: Cohort) -> None:
        held = self.held
        self.held = replace(held, counted=pooled([*held.cohorts, *others], held.newest), waiting=())
