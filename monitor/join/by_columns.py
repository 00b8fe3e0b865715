"""The rules of by_entry.py on columns, for the usual case: an id's one prediction and its first label."""

import math
from collections.abc import Iterator

import numpy as np
from msgspec.structs import replace

from monitor.join.entries import Entries
from monitor.join.names import UNLISTED, NameList
from monitor.join.terms import Terms
from monitor.stats.arrays import Floats, Ints, Mask, groups
from monitor.stats.events import NONE


class ByColumns:
    def __init__(self, terms: Terms, names: NameList) -> None:
        self._terms, self._counts, self._names = terms, terms.counts, names

    def add(self, held: Entries, read: Entries, turns: Ints, is_alone: Mask) -> tuple[Ints, Entries]:
        """Adds what was `read` to what is `held`, where that is the usual case. Returns those rows, and their entries.

        `is_alone` says which ids occur only once here.
        """
        labelled = read.has_label
        entries = replace(
            read if read.has_prediction.any() else held,
            key=held.key,
            claimed=held.claimed,
            label_name=np.where(labelled, read.label_name, held.label_name),
            labelled_at=np.where(labelled, read.labelled_at, held.labelled_at),
        )
        is_second = (held.has_prediction & read.has_prediction) | (held.has_label & labelled)
        is_usual = is_alone & ~is_second & ~held.is_packed & (held.counted_as == NONE)
        is_usual &= (entries.model != UNLISTED) & (entries.label_name != UNLISTED)
        for model, label, rows in self._by_label(entries, is_usual & entries.has_prediction & entries.has_label):
            is_usual[rows] = self._terms.classes.knows_label(model, label)
        usual = np.flatnonzero(is_usual)
        entries = entries[usual]
        self._counts.pending += _count(read.has_prediction[usual])
        self._counts.early_labels += _count(labelled[usual])
        self._meet(entries)
        self.settle(entries, turns[usual])
        return usual, entries

    def settle(self, entries: Entries, turns: Ints, watermark: float = -math.inf) -> None:
        terms = self._terms
        released = entries.has_prediction & (entries.counted_as == NONE)
        if terms.delay is not None:
            released &= self._due(entries) <= watermark
        if terms.default is None:
            released &= entries.label != NONE
        entries.counted_as[released], entries.counted_in_run[released] = entries.label[released], terms.run
        self._counts.pending -= _count(released)
        for model, rows in self._by_model(entries, released):
            if terms.default is not None and len(unlabelled := rows[entries.label[rows] == NONE]):
                code = terms.classes.admit_label(model, terms.default, len(unlabelled), is_default=True)
                entries.counted_as[unlabelled] = code
                self._counts.defaulted += len(unlabelled)
            terms.joined[model].counted.add(turns[rows], entries[rows])
        self._schedule(entries)

    def expire(self, entries: Entries, watermark: float) -> None:
        counts, max_age = self._counts, self._terms.max_age
        expired = entries.has_prediction & (entries.time + max_age <= watermark)
        unlabelled = _count(expired & (entries.counted_as == NONE))
        counts.pending -= unlabelled
        counts.expired += unlabelled
        entries.model[expired], entries.counted_as[expired], entries.tail[expired] = NONE, NONE, b""
        # A prediction that is left has not expired, and keeps its label.
        ended = entries.has_label & ~entries.has_prediction & (entries.labelled_at + max_age <= watermark)
        orphans = _count(ended & ~entries.claimed)
        counts.orphans += orphans
        counts.early_labels -= orphans
        entries.label_name[ended], entries.claimed[ended] = NONE, False
        self._schedule(entries)

    def _meet(self, entries: Entries) -> None:
        terms, delays = self._terms, entries.labelled_at - entries.time
        meets = entries.has_prediction & entries.has_label & (np.abs(delays) < terms.max_age)
        self._counts.early_labels -= _count(meets & ~entries.claimed)
        entries.claimed |= meets
        for model, label, rows in self._by_label(entries, meets):
            entries.label[rows] = terms.classes.admit_label(model, label, len(rows))
        for model, rows in self._by_model(entries, meets):
            terms.joined[model].match(entries.predicted[rows].astype(np.int32), delays[rows].clip(min=0))
            if terms.delay:
                self._answer(model, entries, rows)
        if terms.delay is None:
            entries.counted_at[meets] = np.maximum(entries.time, entries.labelled_at)[meets]

    def _answer(self, model: str, entries: Entries, rows: Ints) -> None:
        terms, labels = self._terms, entries.label[rows]
        thirds = [code for code in np.unique(labels).tolist() if terms.classes.is_third_class(model, code)]
        is_late = entries.labelled_at[rows] >= entries.counted_at[rows]
        if len(rows := rows[terms.is_answer(model, entries.predicted[rows], is_late) & ~np.isin(labels, thirds)]):
            answers = entries[rows]
            terms.joined[model].answers.add(np.zeros(len(rows), np.int64), replace(answers, counted_as=answers.label))

    def _due(self, entries: Entries) -> Floats:
        expiry = entries.time + self._terms.max_age
        if self._terms.delay is None:
            return expiry
        return np.where(entries.counted_as == NONE, np.minimum(entries.counted_at, expiry), expiry)

    def _schedule(self, entries: Entries) -> None:
        entries.due = np.where(entries.has_prediction, self._due(entries), entries.labelled_at + self._terms.max_age)

    def _by_model(self, entries: Entries, chosen: Mask) -> Iterator[tuple[str, Ints]]:
        rows = np.flatnonzero(chosen)
        return ((self._names[model], rows[own]) for model, own in groups(entries.model[rows]))

    def _by_label(self, entries: Entries, chosen: Mask) -> Iterator[tuple[str, str, Ints]]:
        for model, rows in self._by_model(entries, chosen):
            for label, own in groups(entries.label_name[rows]):
                yield model, self._names[label], rows[own]


def _count(mask: Mask) -> int:
    return int(np.count_nonzero(mask))
