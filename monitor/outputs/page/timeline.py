"""A model's incidents and alarms one by one: the list of them, and each entity's timeline."""

import math
from collections.abc import Iterable, Iterator
from itertools import chain

import msgspec
import numpy as np
from numpy.typing import ArrayLike

from monitor.incidents.findings import Trace
from monitor.incidents.live import MOST_LISTED
from monitor.incidents.matching import WHOLE_MODEL
from monitor.incidents.traces import MOST_TRACED
from monitor.outputs.report import Json
from monitor.snapshot import ModelView
from monitor.stats.arrays import Floats, Ints
from monitor.text import natural
from monitor.tracking.incident_view import IncidentView

OUTCOMES = ("missed", "open", "caught", "false", "waiting")
"""In the order of the list."""
_MISSED, _OPEN, _CAUGHT, _FALSE, _WAITING = range(len(OUTCOMES))

_LISTED, _FEWEST_LISTED = 200, 20  # Of each outcome.
_SAVED_BYTES, _BYTES_PER_SCORE = 3_000_000, 16
_FEWEST_SCORES, _MOST_SCORES = 500, 40_000
_CELLS_IN_A_CLOSE_UP, _LEAST_MARGIN = 45, 15


class Marks:
    """Incidents, and alarms that touch none: by outcome, and then the latest first."""

    def __init__(self, view: IncidentView) -> None:
        self.view, found = view, view.findings
        incidents, alarms = found.incidents, found.alarms
        lasts = (incidents.end > found.seen.newest) & view.diagnosis.is_live
        # Against ranges an alarm is dated at its start, and against labels once it is over.
        waits = alarms.end >= view.settled if found.ranges is None else alarms.start > view.settled
        outcome = np.append(
            np.select([~np.isnan(incidents.detected), lasts], [_CAUGHT, _OPEN], _MISSED),
            np.where(waits, _WAITING, _FALSE),
        )
        both = incidents.plus(alarms)
        self.names = sorted({*found.traced, *(each for each in both.entity.names if each is not None)}, key=natural)
        self._numbers = {name: number for number, name in enumerate(self.names)}
        numbers = [WHOLE_MODEL if each is None else self._numbers[each] for each in both.entity.names]
        entity = np.array(numbers, dtype=np.int64)[both.entity.codes]
        order = np.lexsort((both.end, entity, -both.start, outcome))
        self._outcome, self._entity = outcome[order], entity[order]
        self._times = np.column_stack((both.start, both.end, both.detected))[order]
        self._by_entity = np.argsort(self._entity, kind="stable")
        self._firsts = self._entity[self._by_entity].searchsorted(np.arange(WHOLE_MODEL, len(self.names) + 1))

    def listing(self, most: int) -> Json:
        """The first `most` of each outcome."""
        rows = self._first_of_each(np.arange(len(self._outcome)), most)
        return {
            "rows": [[*mark, name] for mark, name in zip(self._marks(rows), self._names_of(rows), strict=True)],
            "totals": self._totals(np.arange(len(self._outcome))),
        }

    def entities(self, most: int) -> list[str]:
        """As the listing comes to them; then those with marks that it leaves out; then the rest."""
        every = np.arange(len(self._outcome))
        numbers = np.concatenate(
            (self._entity[self._first_of_each(every, most)], self._entity, np.arange(len(self.names)))
        )
        numbers = numbers[np.sort(np.unique(numbers, return_index=True)[1])]
        return [self.names[number] for number in numbers.tolist() if number != WHOLE_MODEL]

    def has_any(self, name: str) -> bool:
        return len(self._rows_of(name)) > 0

    def missed(self, name: str) -> int:
        return self._totals(self._rows_of(name))["missed"]

    def commonest(self, outcome: str, since: float) -> Json | None:
        """The entity that has had the most of this outcome since then."""
        rows = np.flatnonzero((self._outcome == OUTCOMES.index(outcome)) & (self._times[:, 1] > since))
        numbers, counts = np.unique(self._entity[rows][self._entity[rows] != WHOLE_MODEL], return_counts=True)
        if len(self.names) < 2 or not len(numbers):
            return None
        name = self.names[numbers[counts.argmax()]]
        return {"entity": name, "count": int(counts.max()), "of": len(rows), "entities": len(numbers)}

    def timeline(self, name: str | None, most_scores: int) -> Json:
        """With no name, that of the ranges of the whole model."""
        every = self._rows_of(name)
        rows = self._first_of_each(every, max(most_scores // 10, _LISTED))
        trace = None if name is None else self.view.findings.trace(name)
        scores = None
        if trace is not None:
            near = np.sort(np.append(rows, self._rows_of(None)))
            kept = _thinned(trace, self._times[near], most_scores)
            scores = _compact(kept) | {"of": len(trace.time)}
        return {"entity": name, "marks": self._marks(rows), "totals": self._totals(every), "scores": scores}

    def _rows_of(self, name: str | None) -> Ints:
        if (number := WHOLE_MODEL if name is None else self._numbers.get(name)) is None:
            return self._by_entity[:0]
        return self._by_entity[self._firsts[number + 1] : self._firsts[number + 2]]

    def _first_of_each(self, rows: Ints, most: int) -> Ints:
        outcome = self._outcome[rows]
        return rows[np.arange(len(rows)) - outcome.searchsorted(outcome) < most]

    def _totals(self, rows: Ints) -> dict[str, int]:
        return dict(zip(OUTCOMES, np.bincount(self._outcome[rows], minlength=len(OUTCOMES)).tolist(), strict=True))

    def _marks(self, rows: Ints) -> list[list[str | float]]:
        """Outcome, start, end and first flag. What is not finite is encoded as null."""
        pairs = zip(self._outcome[rows].tolist(), self._times[rows].tolist(), strict=True)
        return [[OUTCOMES[outcome], *times] for outcome, times in pairs]

    def _names_of(self, rows: Ints) -> list[str | None]:
        return [None if number == WHOLE_MODEL else self.names[number] for number in self._entity[rows].tolist()]


def marks_of(model: ModelView) -> Marks | None:
    """None where they cannot be trusted: without flags, for one, every incident would look missed."""
    view = model.incidents
    if view is None or view.spoiler or view.obstacle == "unfollowed_events" or not view.findings.seen.events:
        return None
    return Marks(view)


def live_story(model: ModelView, wanted: str | None) -> list[Json]:
    """With one timeline. Any entity may be asked for, since most have nothing by which they are known here."""
    if (marks := marks_of(model)) is None:
        return []
    entities = marks.entities(_LISTED)
    entity = next(iter(entities), "") if wanted is None else wanted
    timeline = marks.timeline(entity, _MOST_SCORES)
    return [_story(model, marks, _LISTED, list(dict.fromkeys([*entities, entity]))) | {"timelines": [timeline]}]


def saved_stories(models: Iterable[ModelView]) -> Iterator[Json]:
    """The models share the room equally, and each fills its part with the timelines that come first."""
    judged = [(model, marks) for model in models if (marks := marks_of(model))]
    for model, marks in judged:
        room, listed = _SAVED_BYTES // len(judged), max(_LISTED // len(judged), _FEWEST_LISTED)
        entities = marks.entities(listed)
        marked = {name for name in entities if marks.has_any(name)}
        held: dict[str, msgspec.Raw] = {}
        for place, name in enumerate(entities):
            if room <= 0:
                break
            # Entities with nothing to show come last, and share what the others leave.
            sharing = (len(marked) if name in marked else len(entities)) - place + 1
            most_scores = int(np.clip(room // _BYTES_PER_SCORE // sharing, _FEWEST_SCORES, _MOST_SCORES))
            held[name] = msgspec.Raw(msgspec.json.encode(marks.timeline(name, most_scores)))
            room -= len(held[name])
        named = (row[-1] for row in marks.listing(listed)["rows"] if row[-1] is not None)
        offered = list(dict.fromkeys(chain(held, named)))
        yield _story(model, marks, listed, offered) | {"timelines": list(held.values())}


def _story(model: ModelView, marks: Marks, listed: int, entities: list[str]) -> Json:
    view, found = marks.view, marks.view.findings
    is_live = view.diagnosis.is_live
    return marks.listing(listed) | {
        "model": model.name,
        "entities": [(name, marks.missed(name)) for name in entities],
        "entity_count": len(marks.names),
        "whole": marks.timeline(None, listed * _MOST_SCORES // _LISTED),
        "has_times": found.has_times,
        "first": float(found.seen.watched.start[0]),
        "last": found.seen.newest,
        "settle": None if found.ranges is None else view.settings.incidents.settle,
        "most_traced": MOST_TRACED if is_live else None,
        "most_kept": MOST_LISTED if is_live and max(len(found.incidents), len(found.alarms)) >= MOST_LISTED else None,
    }


def _thinned(trace: Trace, marks: Floats, most: int) -> Trace:
    """Half of the scores go to the whole stretch, and half to close-ups of the first marks."""
    time, length = trace.time, len(trace.time)
    if length <= most:
        return trace
    cells = most // 8  # Each keeps two scores. Some are even in time and some in events, for bursts and silences.
    by_time, by_event = np.linspace(time[0], time[-1], cells + 1), (np.arange(cells) + 0.5) * length / cells
    edges: list[ArrayLike] = [time.searchsorted(by_time), by_event, [1, length - 1]]
    close_ups = marks[: max(2 * cells // _CELLS_IN_A_CLOSE_UP, 4)]
    for start, end, detected in close_ups.tolist():
        first, stop, flag = time.searchsorted(start), time.searchsorted(end, "right"), time.searchsorted(detected)
        margin = max(stop - first, _LEAST_MARGIN)
        detail = max(2 * cells // len(close_ups), _CELLS_IN_A_CLOSE_UP)
        edges += [np.linspace(first - margin, stop + margin, detail), [first, stop, flag, flag + 1]]
    return trace.extremes(np.unique(np.concatenate(edges).astype(np.int64)).searchsorted(np.arange(length), "right"))


def _compact(trace: Trace) -> Json:
    """Times as steps, to the millisecond. Scores get more digits where they lie close together."""
    low, high = (float(each(trace.score)) if len(trace.score) else 0.0 for each in (np.min, np.max))
    crowding = max(abs(low), abs(high)) / (high - low) if 0 < high - low < math.inf else 1
    digits = 6 + max(round(math.log10(crowding)), 0)
    return {
        "steps": (np.diff(np.round(trace.time * 1000), prepend=0) / 1000).tolist(),
        "values": [float(f"{each:.{digits}g}") for each in trace.score.tolist()],
    }
