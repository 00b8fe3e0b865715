"""A tally: confusion counts plus score summaries, for each segment of one field.

Tallies add up, and every metric is a function of one.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from msgspec import field, structs

from monitor.codec import StoredValue, stored_as
from monitor.stats.arrays import SEGMENT_BITS, WITHIN_SEGMENT, Codes, Floats, Ints, Selection, counted, rows_of_segment
from monitor.stats.calibration import Calibrations
from monitor.stats.confusion import Confusion
from monitor.stats.events import NONE, SCORE, Events
from monitor.stats.sketch import Sketch, Sketches


@dataclass(frozen=True)
class Resolution:
    """How many bins each segment's sketches may take."""

    bins: int
    shared: int
    """A model with many score columns divides this many bins among them..."""
    least: int
    """...but each keeps this many."""

    def per_sketch(self, *keys: Ints) -> int:
        """For sketches with these keys."""
        columns = np.count_nonzero(np.bincount(np.concatenate(keys) & WITHIN_SEGMENT))
        return max(self.least, min(self.bins, self.shared // max(int(columns), 1)))


EXACT = Resolution(2**40, 2**40, 2**40)


class Tally(StoredValue, rename=stored_as("confusion sketches calibrations"), frozen=True):
    """Sketches and calibrations have the same keys: a segment, and one more than a class code or SCORE."""

    confusion: Confusion = field(default_factory=Confusion)
    sketches: Sketches = field(default_factory=Sketches)
    calibrations: Calibrations = field(default_factory=Calibrations)

    @staticmethod
    def of(events: Events, positive: int, resolution: Resolution, segments: Codes | None = None) -> "Tally":
        """`positive` is the class that SCORE speaks for."""
        if not len(events):
            return Tally()
        confusion = Confusion.of(events, segments)
        parts: list[tuple[Selection, Floats, Codes | None]] = []
        if (score := events.score) is not None:
            missing = np.isnan(score)
            rows: Selection = np.flatnonzero(~missing) if missing.any() else slice(None)
            parts.append((rows, score[rows], None))
        if (sparse := events.class_scores) is not None:
            parts.append((sparse.rows, sparse.values, sparse.keys))

        columns = []
        for rows, scores, classes in (part for part in parts if len(part[1])):
            actual = events.actual[rows]
            is_positive = actual == (positive if classes is None else classes)
            masks = events.arriving[rows], is_positive, (actual != NONE) & ~is_positive
            weight = None if events.weight is None else events.weight[rows]
            columns.append((*_keyed(None if segments is None else segments[rows], classes), scores, masks, weight))
        if not columns:
            return Tally(confusion)
        limit, sketches, calibrations = resolution.per_sketch(*(keys for keys, *_ in columns)), [], []
        for keys, group, scores, masks, weight in columns:
            labelled = masks[1] | masks[2]
            rows = slice(None) if labelled.all() else np.flatnonzero(labelled)
            sketches.append(Sketches.of(keys, group, scores, masks, limit, weight))
            group, weight = None if group is None else group[rows], None if weight is None else weight[rows]
            calibrations.append(Calibrations.of(keys, group, scores[rows], masks[1][rows], weight))
        if len(columns) == 1:
            return Tally(confusion, sketches[0], calibrations[0])
        return Tally(confusion, Sketches.merge(sketches, limit), Calibrations.merge(calibrations))

    @staticmethod
    def merge(parts: Sequence["Tally"], resolution: Resolution) -> "Tally":
        confusion = Confusion.merge([part.confusion for part in parts])
        if not (scored := [part for part in parts if len(part.sketches.keys)]):
            return Tally(confusion)
        every = [part.calibrations for part in scored]
        calibrations = Calibrations.merge(every) if every[1:] else every[0]
        limit = resolution.per_sketch(calibrations.keys)
        return Tally(confusion, Sketches.merge([part.sketches for part in scored], limit), calibrations)

    @property
    def score_keys(self) -> dict[int, int]:
        """In a tally of one segment: SCORE or a class code, and its place among the sketches."""
        return {key - 1: place for place, key in enumerate(self.sketches.keys.tolist())}

    def settled(self, resolution: Resolution) -> dict[int, Sketch]:
        """Of a tally of one segment: its sketches, by SCORE or class code."""
        return dict(zip(self.score_keys, self.sketches.settled(resolution.per_sketch(self.sketches.keys)), strict=True))

    def trimmed(self, resolution: Resolution) -> "Tally":
        return structs.replace(self, sketches=self.sketches.trimmed(resolution.per_sketch(self.sketches.keys)))

    def of_segment(self, segment: int) -> "Tally":
        if segment == 0 and not any((part.keys[-1:] >> SEGMENT_BITS).any() for part in (self.confusion, self.sketches)):
            return self
        rows = rows_of_segment(self.sketches.keys, segment)
        return self._with_scores(self.confusion.of_segment(segment), rows, self.sketches.keys[rows] & WITHIN_SEGMENT)

    def amended(self, was: "Tally", now: "Tally") -> "Tally":
        """With events that were counted as `was` counted as `now`. Both are exact, and differ only in labels."""
        held = np.isin(now.sketches.keys, self.sketches.keys)
        changes = structs.replace(now.sketches, counts=now.sketches.counts - was.sketches.counts)
        differences = Calibrations(now.sketches.keys[held], (now.calibrations.sums - was.calibrations.sums)[held])
        return Tally(
            Confusion.merge([self.confusion, now.confusion]).without(was.confusion),
            self.sketches.amended(changes),
            Calibrations.merge([self.calibrations, differences]),
        )

    def recoded(self, segments: Codes, classes: Codes | None = None) -> "Tally":
        """With segment i renamed `segments[i]`, and classes likewise. A class that maps to NONE is left out."""
        keys = self.sketches.keys
        was = now = (keys & WITHIN_SEGMENT) - 1
        if classes is not None:
            now = np.append(classes, SCORE)[was]
        kept = np.flatnonzero((now != NONE) | (was == SCORE))
        keys = (segments[keys >> SEGMENT_BITS].astype(np.int64) << SEGMENT_BITS) + now + 1
        return self._with_scores(self.confusion.recoded(segments, classes), kept, keys[kept])

    def halves(self) -> list["Tally"]:
        """Two tallies that add up to this one, the counts first; or none, if it is a single cell or sketch."""
        cells, sketches = len(self.confusion.keys), len(self.sketches.keys)
        if cells and sketches:
            return [Tally(self.confusion), structs.replace(self, confusion=Confusion())]
        middle = (cells + sketches) // 2
        return [
            self._with_scores(self.confusion[half], half, self.sketches.keys[half])
            for half in ((slice(middle), slice(middle, None)) if middle else ())
        ]

    @property
    def segments(self) -> Ints:
        """Those for which it holds anything."""
        return np.union1d(self.confusion.segment, self.sketches.keys >> SEGMENT_BITS)

    @property
    def nbytes(self) -> int:
        arrays = (array for part in structs.astuple(self) for array in structs.astuple(part))
        return sum(array.nbytes for array in arrays if array is not None)

    def _with_scores(self, confusion: Confusion, which: Ints | slice, keys: Ints) -> "Tally":
        calibrations = Calibrations.merge([Calibrations(keys, self.calibrations.sums[which])])
        return Tally(confusion, self.sketches.select(which).rekeyed(keys), calibrations)


def _keyed(segments: Codes | None, classes: Codes | None) -> tuple[Ints, Ints | None]:
    """The distinct keys of some scores, and each score's place among them: None if there is one key."""
    if segments is None and classes is None:
        return np.array([SCORE + 1]), None
    width = 1 if classes is None else int(classes.max()) + 2
    cells = np.asarray((0 if segments is None else segments * width) + (0 if classes is None else classes + 1))
    distinct, _ = counted(cells, int(cells.max()) + 1)
    places = np.empty(distinct[-1] + 1, dtype=np.int64)
    places[distinct] = np.arange(len(distinct))
    return (distinct // width << SEGMENT_BITS) + distinct % width, places.take(cells) if len(distinct) > 1 else None
