"""Joins labels to predictions by id, in whichever order they are read.

Which label a prediction gets depends only on their record times, so a replay joins the same pairs as a live run.
The usual ids in a batch go by columns, and the others one by one.
"""

from collections.abc import Iterator

import numpy as np
from msgspec import field, structs

from monitor.codec import Stored, stored_as
from monitor.config.settings import Settings
from monitor.events.batch import Labels, Rejection
from monitor.join.by_columns import ByColumns
from monitor.join.by_entry import ByEntry
from monitor.join.carried import tails_of
from monitor.join.entries import Entries
from monitor.join.entry import Entry, Prediction, keys_of
from monitor.join.pairs import Joined
from monitor.join.pending import Pending
from monitor.join.terms import Classes, Terms
from monitor.stats.arrays import Floats, Ints
from monitor.stats.columns import Names
from monitor.stats.coverage import DELAY_BUCKETS
from monitor.stats.events import NONE, SCORE, Events
from monitor.stats.time_window import MAX_CLOCK_LEAD
from monitor.status import JoinCounts
from monitor.text import folded, without_zero_decimals

SWEEP_SIZE = 100_000
_ENTRIES_PER_EDIT = 500  # So few stay in the processor's cache.
_BYTES_PER_VALUE = 12
# A topic may begin with a few labels for predictions older than any that are read.
_STRAY_LABELS = 10


class JoinState(Stored, rename=stored_as("counts newest quiet swept_to")):
    counts: JoinCounts = field(default_factory=lambda: JoinCounts(delay_counts=[0] * (len(DELAY_BUCKETS) + 1)))
    newest: float = 0.0
    """The latest record time read."""
    quiet: float = 0.0
    """For how many seconds since `newest` was read there has been nothing to read."""
    swept_to: float = 0.0
    """The highest watermark so far. One may fall back, as it does to 0 while the source cannot tell."""


class Join:
    """It writes no counts: `drain` returns arrivals, pairs and retractions for the ledger."""

    def __init__(
        self,
        settings: Settings,
        live: bool,
        classes: Classes,
        run: int,
        pending: Pending,
        state: JoinState | None,
        has_batches: bool,
    ) -> None:
        self._live, self.pending, self.state = live, pending, state or JoinState()
        self._terms = Terms(settings.labels, live, classes, run, self.state.counts, pending.names)
        self._examples = settings.examples
        self._by_columns, self._by_entry = ByColumns(self._terms, pending.names), ByEntry(self._terms)
        self._next_turn, self._has_batches = 0, has_batches
        self._has_swept = False
        self.bulk = 0
        """About how many values the entries that were read since the last `drain` carry."""

    def counts(self) -> JoinCounts:
        return structs.replace(self.state.counts)

    @property
    def labels_match_nothing(self) -> bool:
        """Live, a match is not overdue until a prediction has taken the default label."""
        counts = self.state.counts
        strays = 0 if counts.matched else counts.early_labels + counts.orphans
        return bool(strays >= _STRAY_LABELS and counts.defaulted if self._live else strays)

    def add_predictions(self, model: str, classes: list[str], events: Events, now: float) -> None:
        """A label that an event carries serves as that id's label."""
        times, names = self._read_times(events.record_time if self._live else events.time, now), self.pending.names
        origins = events.names.get("origin") or Names.missing(len(events))
        names.add([model, *classes, *filter(None, origins.names)])
        read = Entries.empty(
            len(events),
            label_name=np.where(events.actual == NONE, NONE, names.codes([*classes, None]).take(events.actual)),
            model=names.code(model),
            time=times,
            predicted=events.predicted,
            score=events.scores_of(SCORE),
            tail=tails_of(self._as_carried(events, now)),
            counted_at=times + (self._terms.delay or 0),
            labelled_at=times,
            origin=names.codes(origins.names).take(origins.codes),
            number=events.arrays.get("number", 0.0),
        )
        keys, new = self._keys(events.arrays["id"].tolist()), np.ones(len(events), dtype=bool)
        places, turns, others = self._add_usual(keys, read)
        columns = read.origin, read.number, read.time, read.predicted, read.score, read.tail, read.counted_at
        values = zip(*(each[others].tolist() for each in columns), strict=True)
        rows = zip(self._edit(places[others]), others.tolist(), values, events.actual[others].tolist(), strict=True)
        for entry, row, (origin, number, *own), actual in rows:
            prediction = Prediction(model, *own)
            prediction.origin, prediction.number = origin, number
            new[row] = self._by_entry.add_prediction(entry, keys[row], prediction)
            if actual != NONE:
                self._by_entry.add_label(entry, keys[row], prediction.time, classes[actual])
            self._by_entry.settle(entry, keys[row], turns[row])
        # A prediction counts toward flag rate and score distribution now, and comes back when it is labelled.
        unlabelled = np.full(len(events), NONE, dtype=np.int32)
        self._terms.joined[model].arrivals.append(
            events.untraced.replaced(actual=unlabelled, predicted_at=times).where(new)
        )

    def add_labels(self, labels: Labels, rows: slice, now: float) -> None:
        kept = rows.start + np.flatnonzero(labels.sieve.kept[rows] & labels.actual[rows].present())
        keys, actual = self._keys([labels.ids[row] or "" for row in kept.tolist()]), labels.actual[kept]
        times, names = self._read_times(labels.record_time[kept], now), self.pending.names
        # In a file they come before any class is known, and nothing is kept. Yes and no have few spellings.
        names.add(name for name in actual.names if name and (not self._live or folded(name) != name))
        read = Entries.empty(len(kept), label_name=names.codes(actual.names).take(actual.codes), labelled_at=times)
        places, turns, others = self._add_usual(keys, read)
        columns = others.tolist(), times[others].tolist(), actual[others].tolist()
        for entry, row, time, label in zip(self._edit(places[others]), *columns, strict=True):
            self._by_entry.add_label(entry, keys[row], time, label or "")
            self._by_entry.settle(entry, keys[row], turns[row])

    def sweep(self, watermark: float) -> bool:
        """Release and expire what is due, given that every record up to `watermark` was read. True if more is due."""
        state, self._has_swept = self.state, True
        state.swept_to = max(min(state.swept_to, state.newest + state.quiet), watermark)
        keys, more_is_due = self.pending.take_due(watermark, SWEEP_SIZE)
        (places, held), turns = self.pending.load(keys), self._turns(len(keys))
        usual, others = np.flatnonzero(~held.is_packed), np.flatnonzero(held.is_packed)
        self._by_columns.settle(entries := held[usual], turns.start + usual, watermark)
        self._by_columns.expire(entries, watermark)
        self.pending.put(places[usual], entries)
        for entry, row in zip(self._edit(places[others]), others.tolist(), strict=True):
            self._by_entry.settle(entry, keys[row], turns[row], watermark)
            self._by_entry.expire(entry, watermark)
        return more_is_due

    def drain(self) -> tuple[dict[str, Joined], list[Rejection], float | None]:
        """Since the last call: what was made for each model, the labels that one could not take, and any watermark."""
        terms, counts = self._terms, self.state.counts
        joined, rejections, terms.rejections, self.bulk = dict(terms.joined), terms.rejections, [], 0
        terms.joined.clear()
        delays = np.concatenate([np.zeros(0), *(each.delays for each in joined.values())])
        counts.matched += len(delays)
        in_buckets = np.bincount(np.searchsorted(DELAY_BUCKETS, delays), minlength=len(counts.delay_counts))
        counts.delay_counts = (counts.delay_counts + in_buckets).tolist()
        counts.delay_sum += float(delays.sum())
        swept_to, self._has_swept = self.state.swept_to if self._has_swept else None, False
        return joined, rejections, swept_to

    def _as_carried(self, events: Events, now: float) -> Events:
        """An example shows the prediction's own time, where the join goes by its record's."""
        if self._live and self._examples.keep and (events.time != events.record_time).any():
            events = events.replaced(own_time=np.where(events.time > now + MAX_CLOCK_LEAD, np.nan, events.time))
        return events if self._examples.keeps_ids else events.replaced(id=None)

    def _add_usual(self, keys: list[bytes], read: Entries) -> tuple[Ints, range, Ints]:
        """Returns each record's place and turn, and the rows that are left to add."""
        (places, held), turns = self.pending.load(keys), self._turns(len(keys))
        self.bulk += held.tail_bytes // _BYTES_PER_VALUE
        _, which, occurrences = np.unique(places, return_inverse=True, return_counts=True)
        usual, entries = self._by_columns.add(held, read, np.arange(turns.start, turns.stop), occurrences[which] == 1)
        self.pending.put(places[usual], entries)
        return places, turns, np.delete(np.arange(len(keys)), usual)

    def _edit(self, places: Ints) -> Iterator[Entry]:
        """The entry at each place. Each is put back some steps later, so read to the end."""
        for start in range(0, len(places), _ENTRIES_PER_EDIT):
            distinct, which = np.unique(places[start : start + _ENTRIES_PER_EDIT], return_inverse=True)
            held = self.pending.at(distinct)
            entries = held.tolist(self.pending.names)
            yield from map(entries.__getitem__, which.tolist())
            self.pending.put(distinct, Entries.of(held.key, entries, self.pending.names))

    def _turns(self, count: int) -> range:
        self._next_turn += count
        return range(self._next_turn - count, self._next_turn)

    def _keys(self, ids: list[str]) -> list[bytes]:
        """pandas saves whole numbers as 7.0 in a column that has a gap."""
        if self._has_batches:  # A label for a request is for its batch of one.
            ids = [each.removesuffix("/0") for each in ids]
        return keys_of(ids if self._live else map(without_zero_decimals, ids))

    def _read_times(self, times: Floats, now: float) -> Floats:
        """A bad clock must not age the whole join. In a file, a missing time is before all others."""
        sound = np.where(times > now + MAX_CLOCK_LEAD, now if self._live else 0.0, np.nan_to_num(times))
        self.state.newest = min(self.state.newest, now + MAX_CLOCK_LEAD)
        if (newest := float(sound.max(initial=0))) > self.state.newest:
            self.state.newest, self.state.quiet = newest, 0.0
        return sound
