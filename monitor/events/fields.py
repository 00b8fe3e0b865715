"""A chunk's values for each field: envelopes opened, batches unpacked into events, and fallbacks tried."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import chain, islice, repeat
from typing import Any, Literal

import numpy as np

from monitor.config.settings import Field, Settings, listed
from monitor.events.batch import REST_OF_BATCH, SKIPPED, Rejection, Sieve
from monitor.events.faults import UnreadableRecord
from monitor.events.inner_text import opened, vector_in
from monitor.events.paths import EACH, Elements, Steps, advice, follow, readings, replaced
from monitor.events.payloads import PayloadReader, Unwrap, about_the_record, unless_null
from monitor.events.positions import in_batch
from monitor.events.records import Coded, Records, Rows, Values, as_list, is_null
from monitor.stats.arrays import Floats, Ints, Mask, starts_of
from monitor.text import label_of, name_of

Repeat = Literal["same", "numbered", "never"]
"""What the events of a batch get of a value that their record has once."""

_NO_BATCH = -1
_RECORDS_LOOKED_AT = 100


class FieldReader:
    def __init__(
        self, settings: Settings, fields: Iterable[Field], unwrap: Unwrap | None, vectors: Sequence[str] = ()
    ) -> None:
        """`vectors` are the paths that give an event a score for each class."""
        self.settings, self._vectors = settings, vectors
        paths = dict.fromkeys(path for field in fields for path in listed(field))
        self.starred = [path for path in paths if EACH in path.split(".")]
        self.keys = list(dict.fromkeys(key for path in (*paths, *settings.skip) for key, _ in readings(path)))
        """The keys of a record, or the columns of a table, that may be read."""
        self._payloads = PayloadReader(self.keys, unwrap)
        own = (*listed(settings.fields.predicted), *listed(settings.fields.score))
        self._advised = [path for path in own if path in paths and "." in path]
        self._usual_size = 1
        self.found: set[str] = set()
        """The paths at which some record so far has had a value."""
        self.advice: dict[str, str] = {}
        """By path, what may be wrong with it."""

    def read(self, chunk: Records | Rows) -> "Unpacked":
        if isinstance(chunk, Records) and any(key.startswith("@header:") for key in self.keys):
            chunk = replace(chunk, headers=cache(chunk.headers))  # Each header's field would parse them all again.
        sieve, skip = Sieve(np.ones(len(chunk), dtype=bool), chunk.position), self.settings.skip
        # A record that its headers rule out is not parsed: it may be large, or in another format.
        for path, unwanted in skip.items():
            _skip(sieve, path, about_the_record(chunk, path), unwanted)
        is_skipped = ~sieve.kept
        records = _Opened(self, self._payloads.read(chunk, sieve))
        is_parsed = sieve.kept.copy()
        for path, unwanted in skip.items():
            _skip(sieve, path, records.at(path), unwanted)
        is_skipped |= is_parsed & ~sieve.kept
        for key in self.keys if self.settings.decode else ():
            records.under(key)
        batches = {path: records.batches(path, path in self._vectors) for path in self.starred}
        sizes = records.sizes({path: each for path, each in batches.items() if each is not None})
        sieve.reject_each(records.faults)
        for path in (each for each in self._advised if each not in self.advice):
            if words := records.advice(path):
                self.advice[path] = words
        if self.starred:
            self._count_the_rest(sieve, sizes, is_skipped)
        return Unpacked(records, sieve, batches, sizes)

    def _count_the_rest(self, sieve: Sieve, sizes: Ints | None, is_skipped: Mask) -> None:
        """A record whose batch cannot be measured is taken to be like the latest that could."""
        sizes = np.full(len(sieve.kept), _NO_BATCH) if sizes is None else sizes
        if sieve.kept.any():
            self._usual_size = max(round(np.abs(sizes[sieve.kept]).mean()), 1)
        lost = sizes[~sieve.kept & ~is_skipped]
        if rest := int((np.where(lost > 0, lost, self._usual_size) - 1).sum()):
            sieve.rejections.append(Rejection(REST_OF_BATCH, rest, "", ""))


def _skip(sieve: Sieve, path: str, values: Values | None, unwanted: list[str]) -> None:
    if values is None:
        return
    names = set(map(_spelled, unwanted))
    rows = [
        row
        for row, value in enumerate(as_list(values))
        if not is_null(value) and (EACH in names or _spelled(value) in names)
    ]
    sieve.reject(rows, SKIPPED, f"`skip` names its `{path}`")


def _spelled(value: object, spell: Callable[[object], str | None] = label_of) -> str | None:
    """None for a value that is no name."""
    try:
        return spell(value)
    except (ValueError, OverflowError):
        return None


class _Opened:
    """A value for each record. One that cannot be opened or unpacked is noted in `faults`."""

    def __init__(self, reader: FieldReader, under: Callable[[str], Values | None]) -> None:
        self._settings, self._found, self._raw = reader.settings, reader.found, under
        self._by_key: dict[str, Values | None] = {}
        self.faults: dict[int, UnreadableRecord] = {}

    def under(self, key: str) -> Values | None:
        if key not in self._by_key:
            values, decode = self._raw(key), self._settings.decode
            for path in sorted(decode, key=len):
                if values is not None and (steps := dict(readings(path)).get(key)) is not None:
                    change = partial(replaced, steps=steps, change=partial(opened, steps=decode[path]))
                    values = self._each(path, change, values)
            self._by_key[key] = values
        return self._by_key[key]

    def at(self, path: str) -> Values | None:
        found = None
        for key, steps in readings(path):
            if (values := self.under(key)) is not None and (steps or self._settings.decode):
                values = unless_null(self._along(path, steps, values))
            found = _first_of(found, values)
        if found is not None:
            self._found.add(path)
        return found

    def batches(self, path: str, is_vector: bool) -> Values | None:
        """`at`, with a flat tensor of scores cut into its rows."""
        values = self.at(path)
        if not isinstance(values, list):
            return values
        widths = self._classes_in_each(len(values)) if is_vector else repeat(None)
        return self._each(path, lambda pair: _in_rows(*pair), list(zip(values, widths, strict=False)))

    def sizes(self, batches: dict[str, Values]) -> Ints | None:
        """How many events each record's batch holds. None if no record has one."""
        sizes = {
            path: np.array([len(each) if type(each) is Elements else _NO_BATCH for each in values])
            for path, values in batches.items()
            if isinstance(values, list)
        }
        if not sizes:
            return None
        largest: Ints = np.maximum.reduce(list(sizes.values()))
        for path, own in sizes.items():
            for row in np.flatnonzero((own != _NO_BATCH) & (own != largest)).tolist():
                other = max(sizes, key=lambda each: sizes[each][row])
                words = f"`{path}` gives {own[row]} events, but `{other}` gives {largest[row]}"
                self.faults.setdefault(row, UnreadableRecord("malformed", words))
        return largest if (largest != _NO_BATCH).any() else None

    def advice(self, path: str) -> str | None:
        for key, steps in readings(path):
            if steps and (values := self.under(key)) is not None:
                for value in islice(values, _RECORDS_LOOKED_AT):
                    try:
                        if words := advice(path, value, steps):
                            return words
                    except UnreadableRecord:
                        continue
        return None

    def _classes_in_each(self, count: int) -> list[int]:
        """How many classes each record's scores are for; 0 if nothing says."""
        settings = self._settings

        def once(field: Field) -> Sequence[Any]:
            found = None
            for path in listed(field):
                found = _first_of(found, self.at(path))
            return [None] * count if found is None else as_list(found)

        if settings.fields.score_classes:
            return [
                len(each) if type(each) is list else 0 for each in map(vector_in, once(settings.fields.score_classes))
            ]
        widths = {name: len(settings.for_model(name).classes or []) for name in settings.models}
        models = (_spelled(each, name_of) or "default" for each in once(settings.fields.model))
        return [widths.get(name, len(settings.classes or [])) for name in models]

    def _along(self, path: str, steps: Steps, values: Values) -> list[Any]:
        if self._settings.decode or any(step == EACH or step.isdecimal() for step in steps):
            return self._each(path, lambda value: follow(value, steps), values)
        for step in steps:  # Most paths only name keys, and a whole column goes faster.
            values = [value.get(step) if isinstance(value, dict) else None for value in values]
        return list(values)

    def _each(self, path: str, change: Callable[[Any], Any], values: Values) -> list[Any]:
        changed: list[Any] = []
        left = iter(as_list(values))
        while True:
            try:
                changed.extend(map(change, left))
                return changed
            except UnreadableRecord as fault:
                self.faults.setdefault(len(changed), UnreadableRecord(fault.reason, f"`{path}` {fault.detail}"))
                changed.append(None)


def _in_rows(value: Any, classes: int | None) -> Any:
    """A value for each event: a row of scores if there are `classes`, and otherwise a single one."""
    if type(value) is not Elements or not value or isinstance(vector_in(value[0]), list | dict):
        return value
    if classes == 0:
        raise UnreadableRecord("invalid_score", "is a flat tensor: `classes` must say how many scores make an event")
    if value.row_lengths and (classes or 1) not in value.row_lengths:
        mend = f"there are {classes} classes" if classes else "this field takes one: `fields.scores` takes a row"
        raise UnreadableRecord("malformed", f"has {min(value.row_lengths)} values for each event, but {mend}")
    if classes is None:
        return value
    if len(value) % classes:
        raise UnreadableRecord("malformed", f"has {len(value)} scores, which make no whole rows of {classes} classes")
    return Elements(value[start : start + classes] for start in range(0, len(value), classes))


class Unpacked:
    """A value for each event. A record is one event unless it holds a batch."""

    def __init__(self, records: _Opened, sieve: Sieve, batches: dict[str, Values | None], sizes: Ints | None) -> None:
        self._records, self._batches, self.sieve = records, batches, sieve
        self.record_of: Ints | None = None
        """Each event's record; None if they are one to one."""
        if sizes is None:
            return
        sieve.reject(np.flatnonzero(sizes == 0), SKIPPED, "its batch is empty")
        self._counts = np.abs(sizes) * sieve.kept
        self.record_of = record_of = np.arange(len(sizes)).repeat(self._counts)
        places = np.arange(len(record_of)) - starts_of(self._counts).take(record_of)
        self._places = places = np.where(sizes.take(record_of) == _NO_BATCH, _NO_BATCH, places)

        def position(row: int) -> str:
            record = sieve.position(int(record_of[row]))
            return record if places[row] == _NO_BATCH else in_batch(record, places[row])

        self.sieve = Sieve(np.ones(len(record_of), dtype=bool), position, sieve.rejections)

    @property
    def elements(self) -> Floats | None:
        """Each event's place in its record's batch; NaN if that holds none."""
        return None if self.record_of is None else np.where(self._places == _NO_BATCH, np.nan, self._places)

    def at(self, field: Field, repeat: Repeat = "same") -> Values | None:
        """None if no event has a value."""
        found = None
        for path in listed(field):
            values = self._batches[path] if path in self._batches else self._records.at(path)
            if values is not None and self.record_of is not None:
                values = self._by_event(values, self.record_of, repeat, may_hold_batches=path in self._batches)
            found = _first_of(found, values)
        return found

    def _by_event(self, values: Values, record_of: Ints, how: Repeat, may_hold_batches: bool) -> Values | None:
        if how == "same" and not may_hold_batches:
            return Coded(record_of.astype(np.int32), values) if len(record_of) else None
        are_batches = np.zeros(len(values), dtype=bool)
        are_batches[record_of] = self._places != _NO_BATCH

        def spread(value: Any, count: int, is_batch: bool) -> Iterable[Any]:
            if type(value) is Elements:
                return value if count else ()
            if is_batch and how == "numbered" and (name := _spelled(value, name_of)):
                return [f"{name}/{place}" for place in range(count)]
            return repeat(None if is_batch and how == "never" else value, count)

        parts = map(spread, as_list(values), self._counts.tolist(), are_batches.tolist())
        return unless_null(list(chain.from_iterable(parts)))


def _first_of(first: Values | None, second: Values | None) -> Values | None:
    if first is None or second is None:
        return second if first is None else first
    return [other if is_null(one) else one for one, other in zip(as_list(first), as_list(second), strict=True)]
