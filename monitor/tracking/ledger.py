"""All models' counts. Nothing else writes them."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import product
from typing import TypeVar

import numpy as np

from monitor.config.settings import MAX_SEGMENT_VALUES, MAX_VERSIONS, Settings, seconds_in
from monitor.events.batch import Batch
from monitor.incidents.ranges import Range, Ranges
from monitor.stats.arrays import Codes, Floats, Ints, groups, no_ints
from monitor.stats.columns import Names
from monitor.stats.events import SEGMENT, Events
from monitor.stats.examples import Examples
from monitor.stats.time_window import MAX_CLOCK_LEAD
from monitor.tracking.admission import admit
from monitor.tracking.incidents import Incidents
from monitor.tracking.increment import Dated, Increment
from monitor.tracking.model import Accumulator, Conditions, Model, ModelState, Retraction
from monitor.tracking.of_events import OfEvents
from monitor.tracking.of_tallies import OfTallies
from monitor.tracking.rejections import Rejections
from monitor.tracking.reviews import Reviews
from monitor.tracking.segments import WHOLE
from monitor.tracking.tallied import Refused, Tallied
from monitor.tracking.windows import MOST_FULL_SEGMENTS, Windows

DEFAULT_MODEL = "default"

_LIVE_SEGMENT_VALUES = 100

SomeEvents = TypeVar("SomeEvents", bound=Events)


class Ledger:
    def __init__(
        self,
        settings: Settings,
        kinds: Sequence[type[Accumulator]],
        *,
        live: bool,
        joins_labels: bool,
        has_ranges: bool,
        since: float,
    ) -> None:
        """Each model gets an accumulator of each of `kinds`."""
        self.settings, self.live, self.since, self._kinds = settings, live, since, kinds
        self.conditions = Conditions(settings, live, since, joins_labels, Ranges() if has_ranges else None)
        self.events = 0
        self.rejections = Rejections(logs=live)
        self.models: dict[str, Model] = {}
        self._newest = -math.inf
        self._emptied: set[Model] = set()
        self._segment_limit = settings.max_segment_values or (_LIVE_SEGMENT_VALUES if live else MAX_SEGMENT_VALUES)
        self._idle = seconds_in(settings.retire_after) if live else math.inf
        for name in settings.models:
            self.add_model(name)

    def add_model(self, name: str, state: ModelState | None = None) -> Model:
        self.models[name] = Model(name, self.conditions, self._kinds, state)
        return self.models[name]

    def is_retired(self, model: Model, now: float) -> bool:
        return now - (model.state.last_event or self.since) > self._idle and model.name not in self.settings.models

    def end(self, now: float) -> float | None:
        """Where the time windows end. A file without times has none."""
        return now if self.live else self._newest if math.isfinite(self._newest) else None

    def admit(self, batch: Batch, now: float) -> Iterator[tuple[Model, Events]]:
        """Each model's events in a batch. What cannot be taken is rejected in the batch."""
        kept, column = np.flatnonzero(batch.sieve.kept), batch.columns.names["model"]
        spelled = Names.of(name or DEFAULT_MODEL for name in column.names)
        by_model = groups(spelled.codes.take(column.codes[kept]))
        rows_of = {spelled.names[code] or DEFAULT_MODEL: kept[rows] for code, rows in by_model}
        for model in self._models_for(sorted(rows_of, key=lambda name: -len(rows_of[name])), now):
            if len(events := admit(model, batch, rows_of.pop(model.name))):
                self.rejections.accepted_by[model.name] += len(events)
                yield model, events
        if rows_of:
            surplus, limit = np.sort(np.concatenate(list(rows_of.values()))), self.settings.max_models
            words = f"the model {column.at(surplus[0])!r} would pass `max_models` ({limit})"
            batch.sieve.reject(surplus, "too_many_models", words)
        for code, count in Counter(column.codes[np.concatenate([no_ints(), *batch.sieve.refused])].tolist()).items():
            if (name := column.names[code]) is not None and name in self.models:
                self.rejections.rejected_by[name] += count
            elif name:
                self.rejections.note_unknown_model(name, count)

    def knows_label(self, model: str, label: str) -> bool:
        return self.models[model].state.classes.knows(label)

    def is_third_class(self, model: str, code: int) -> bool:
        declared, names = self.models[model].settings.classes or [], self.models[model].state.classes.names
        return len(declared) == 2 and code >= 0 and names[code] not in declared

    def default_class(self, model: str) -> int:
        return self.models[model].default_class

    def admit_label(self, model: str, label: str, events: int = 1, is_default: bool = False) -> int:
        """The class code of a label that came apart from its predictions; below 0 if the model cannot take it."""
        own = self.models[model]
        own.writes += 1
        code = own.state.classes.admit(label, events)
        return own.state.classes.ensure(label) if code < 0 and is_default else code  # Junk has filled the limit.

    def fold(self, model: Model, events: Events, now: float) -> None:
        """Counts events. One dated far past the clock is flagged, and counts in no time window."""
        future = events.time > now + MAX_CLOCK_LEAD
        if not self.live:
            model.untimed += int(np.count_nonzero(np.isnan(events.time) & events.arriving))
            steps = np.diff(events.time)
            model.steps_on += int(np.count_nonzero(steps > 0))
            model.steps_back += int(np.count_nonzero(steps < 0))
        if future.any():
            model.state.future += int(np.count_nonzero(future & events.arriving))
            events = events.replaced(time=np.where(future, math.nan, events.time))
        for field in model.state.segments:
            if (column := events.names.get(SEGMENT + field)) is not None:
                when = np.nan_to_num(events.arrays.get("predicted_at", events.time), nan=now)
                oldest, newest = np.full(len(column.names), math.inf), np.full(len(column.names), -math.inf)
                np.maximum.at(newest, column.codes, when)
                if self.settings.is_version(field):
                    np.minimum.at(oldest, column.codes, when)
                counts = np.bincount(column.codes, minlength=len(newest))
                self._place(model, field, column.names, counts, oldest, newest, now)
        self._newest = max(self._newest, float(np.fmax.reduce(events.time, initial=-math.inf)))
        self._add(OfEvents(model, now, self.end(now) or 0.0, self.events, _after_tracing(model, events)))

    def merge(
        self, name: str, summaries: Sequence[Tallied], examples: Sequence[Examples | None], now: float
    ) -> list[tuple[int, Refused]]:
        """Counts what workers have tallied. Returns what cannot be taken, each with its place among the summaries."""
        model = next(self._models_for([name], now), None)
        if model is None:
            words = f"the model {name!r} would pass `max_models`"
            return list(enumerate(Refused("too_many_models", each.whole.predictions, words) for each in summaries))
        state, refusals, picked = model.state, [], []
        by_field, by_slot = (defaultdict[str, list[Dated]](list) for _ in range(2))
        for piece in (piece for each in summaries for piece in each.pieces if piece.field in state.segments):
            confusion, values = piece.tally.confusion, len(piece.values)
            counts = 1 + np.bincount(confusion.segment, confusion.counts, values).astype(np.int64)
            times = np.full(values, np.fmin(piece.time, now))
            self._place(model, piece.field, [*piece.values], counts, times, times, now)
        for at, each in enumerate(summaries):
            state.thresholded |= each.thresholded
            state.ranked |= each.ranked
            state.future += each.future
            classes, refused = each.class_codes(state.classes)
            if refused:
                refusals.append((at, refused))
            if own := examples[at]:
                picked.append(_with_segment_codes(model, own.recoded(classes)))
            for piece in each.pieces:
                if piece.field == WHOLE.field:
                    segments = np.zeros(1, np.int32)
                elif piece.field in state.segments:
                    segments = state.segments[piece.field].codes_of([*piece.values])
                else:
                    continue
                by_field[piece.field].append(dated := (piece.time, piece.tally.recoded(segments, classes)))
                if not (piece.is_pooled or math.isnan(piece.time)):
                    by_slot[piece.field].append(dated)
        clues, cohorts = [each.clues for each in summaries], [one for each in summaries for one in each.cohorts]
        self._add(OfTallies(model, now, now, self.events, by_field, by_slot, clues, cohorts))
        for accumulator, own in product(model.accumulators.values(), picked):
            accumulator.add_examples(own)
        return refusals

    def retract(self, model: Model, retraction: Retraction) -> None:
        """Moves pairs that were counted to their new labels."""
        model.writes += 1
        retraction = retraction._replace(was=_after_tracing(model, retraction.was, retraction.actual))
        for accumulator in model.accumulators.values():
            accumulator.retract(retraction)

    def answer(self, model: Model, answers: Sequence[Events], changed: Iterable[Retraction], now: float) -> None:
        """Takes real labels ahead of their pairs, or long after. Their predictions have been folded."""
        model.writes += 1
        for events in answers:
            model.state.last_label = now
            increment = OfEvents(model, now, now, self.events, _after_tracing(model, events))
            for accumulator in model.accumulators.values():
                accumulator.add_answers(increment)
        for retraction in changed:
            retraction = retraction._replace(was=_after_tracing(model, retraction.was, retraction.actual))
            for accumulator in model.accumulators.values():
                accumulator.retract_answers(retraction)

    def note_read_up_to(self, time: float, now: float) -> None:
        for model in (each for each in self.models.values() if not self.is_retired(each, now)):
            model.writes += sum(each.read_up_to(time) for each in model.accumulators.values())

    def add_range(self, new: Range) -> bool:
        """False if there is no room. The oldest make way, and stay counted as they were."""
        ranges = self.conditions.ranges
        assert ranges is not None
        if self.live and not ranges.has_room_for(new):
            if not (
                oldest := ranges.oldest(max((each.state.latest for each in self.models.values()), default=-math.inf))
            ):
                return False
            for model in self.models.values():
                model.accumulator(Incidents).close_ranges(oldest)
            for each in oldest:
                del ranges.by_key[each.key]
        was = ranges.by_key.get(new.key)
        for model in self.models.values() if ranges.put(new) else ():
            model.writes += 1
            model.accumulator(Incidents).note_range(new, was)
        return True

    def expire_entities(self, now: float) -> None:
        for model in self.models.values() if self.live and self.conditions.followers else ():
            model.writes += model.accumulator(Incidents).expire(now)

    def note_matches(
        self, model: Model, repeats: int, predicted: Codes, delays: Floats, time: float, now: float
    ) -> None:
        """How many of its predictions the join left out, and how long the labels of others took."""
        model.writes += 1
        model.state.repeats += repeats
        if len(delays):
            model.state.delays = model.state.delays.plus(predicted, delays, time)
            model.state.label_cadence = model.state.label_cadence.plus(now)

    def note_whether_labels_match(self, match_nothing: bool) -> None:
        if match_nothing != self.conditions.labels_match_nothing:
            self.conditions.labels_match_nothing = match_nothing
            for model in self.models.values():
                model.writes += 1

    def limit_memory(self, now: float) -> None:
        """Makes all segments compact if there are many."""
        active = (model for model in self.models.values() if not self.is_retired(model, now))
        segments = sum(len(values.names) for model in active for values in model.state.segments.values())
        if segments > MOST_FULL_SEGMENTS and not self.conditions.is_crowded:
            self.conditions.is_crowded = True
            for windows in self._windows_to_change(self.models.values()):
                windows.compact()

    def _add(self, increment: Increment) -> None:
        model, state = increment.model, increment.model.state
        model.writes += 1
        for accumulator in model.accumulators.values():
            accumulator.add(increment)
        if len(times := increment.times):
            if math.isinf(state.earliest):
                self._empty_the_retired(min(float(times[-1]), increment.now))
            was_misdated = state.latest > increment.now + MAX_CLOCK_LEAD
            state.latest = float(times[-1]) if was_misdated else max(state.latest, float(times[-1]))
            state.earliest = min(state.earliest, float(times[0]))
        if increment.has_labels:
            state.last_label = increment.now
            if not self.conditions.joins_labels:
                state.label_cadence = state.label_cadence.plus(increment.now)
        self.events += increment.predictions

    def _models_for(self, names: list[str], now: float) -> Iterator[Model]:
        """Those that fit under `max_models`, toward which declared and retired models do not count."""
        room = None
        for name in names:
            model = self.models.get(name)
            if name not in self.settings.models and (model is None or self.is_retired(model, now)):
                if room is None:
                    others = [each for each in self.models.values() if each.name not in self.settings.models]
                    room = self.settings.max_models - sum(not self.is_retired(each, now) for each in others)
                if (room := room - 1) < 0:
                    continue
            model = model or self.add_model(name)
            model.state.first_event, model.state.last_event = model.state.first_event or now, now
            model.state.event_cadence = model.state.event_cadence.plus(now)
            model.writes += 1
            yield model

    def _empty_the_retired(self, time: float) -> None:
        """When a model begins, retired ones give up the panes that have left their windows, so memory does not grow."""
        retired = {each for each in self.models.values() if self.is_retired(each, time)}
        for windows in self._windows_to_change(retired - self._emptied):
            windows.expire(time)
        self._emptied = retired

    def _place(
        self,
        model: Model,
        field: str,
        names: list[str | None],
        counts: Ints,
        oldest: Floats,
        newest: Floats,
        now: float,
    ) -> None:
        values = model.state.segments[field]
        before = len(values.names)
        if self.settings.is_version(field):
            moves = values.admit_latest(names, counts, oldest, newest, MAX_VERSIONS)
        else:
            moves = values.admit(names, counts, newest, self._segment_limit, self._idle)
        if moves is not None:
            for accumulator in model.accumulators.values():
                accumulator.merge_segments(field, moves)
        if len(values.names) > before:
            self.limit_memory(now)

    @staticmethod
    def _windows_to_change(models: Iterable[Model]) -> Iterator[Windows]:
        for model in (each for each in models if Windows in each.accumulators):
            model.writes += 1
            yield from filter(None, (model.accumulator(Windows), model.accumulator(Reviews).windows))


def _after_tracing(model: Model, events: Events, corrected: Codes | None = None) -> Events:
    """Hands them to `add_traced`, and returns them as they are counted. A count window would store every id."""
    events = _with_segment_codes(model, events)
    traced = events if corrected is None else events.replaced(actual=corrected)
    for accumulator in model.accumulators.values():
        accumulator.add_traced(traced)
    return events.untraced


def _with_segment_codes(model: Model, events: SomeEvents) -> SomeEvents:
    columns = {}
    for field, values in model.state.segments.items():
        names = events.names.get(SEGMENT + field) or Names.missing(len(events))
        codes = values.codes_of(names.names).take(names.codes)
        if (predicted_at := events.arrays.get("predicted_at")) is not None:
            codes = values.as_of(codes, predicted_at)
        columns[SEGMENT + field] = codes
    return events.replaced(**columns)
