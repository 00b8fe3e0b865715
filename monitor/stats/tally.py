"""A tally: a confusion matrix plus score summaries. Tallies add up, and every metric is a function of one."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from monitor.stats.arrays import Codes
from monitor.stats.calibration import Calibration
from monitor.stats.confusion import Confusion
from monitor.stats.events import NONE, SCORE, Events
from monitor.stats.sketch import Sketch


@dataclass(frozen=True)
class Resolution:
    """How many bins a tally's sketches may take."""

    bins: int
    shared: int
    """A model with many score columns divides this many bins among them..."""
    least: int
    """...but each keeps this many."""

    def per_sketch(self, sketches: int) -> int:
        return max(self.least, min(self.bins, self.shared // max(sketches, 1)))


EXACT = Resolution(2**40, 2**40, 2**40)


@dataclass(frozen=True)
class Scores:
    sketch: Sketch
    calibration: Calibration


@dataclass(frozen=True)
class Tally:
    confusion: Confusion = field(default_factory=Confusion.empty)
    scores: dict[int, Scores] = field(default_factory=dict)
    """Keyed by class code, or SCORE."""

    @staticmethod
    def of(events: Events, positive: int, resolution: Resolution) -> "Tally":
        """`positive` is the class that SCORE speaks for."""
        if not len(events):
            return Tally()
        scores = {}
        limit = resolution.per_sketch(len(events.scores))
        for key, values in events.scores.items():
            actual, new = events.actual, events.new
            if (missing := np.isnan(values)).any():
                values, actual, new = values[~missing], actual[~missing], new[~missing]
            if not len(values):
                continue
            labelled, is_positive = actual != NONE, actual == (positive if key == SCORE else key)
            scores[key] = Scores(
                Sketch.of(values, new, is_positive, labelled & ~is_positive, limit),
                Calibration.of(values[labelled], is_positive[labelled]),
            )
        return Tally(Confusion.of(events), scores)

    @staticmethod
    def merge(parts: Sequence["Tally"], resolution: Resolution) -> "Tally":
        if not parts:
            return Tally()
        by_key: dict[int, list[Scores]] = {}
        for part in parts:
            for key, scores in part.scores.items():
                by_key.setdefault(key, []).append(scores)
        limit = resolution.per_sketch(len(by_key))
        return Tally(
            Confusion.merge([part.confusion for part in parts]),
            {
                key: Scores(
                    Sketch.merge([scores.sketch for scores in each], limit),
                    Calibration.merge([scores.calibration for scores in each]),
                )
                for key, each in by_key.items()
            },
        )

    def amended(self, was: "Tally", now: "Tally") -> "Tally":
        """With events that were counted as `was` counted as `now`. Both are exact, and differ only in labels."""
        scores = dict(self.scores)
        for key in was.scores.keys() & scores.keys():
            old, new, own = was.scores[key], now.scores[key], scores[key]
            changes = replace(new.sketch, counts=new.sketch.counts - old.sketch.counts)
            scores[key] = Scores(
                own.sketch.amended(changes), own.calibration.plus(new.calibration).plus(old.calibration, times=-1)
            )
        return Tally(Confusion.merge([self.confusion, now.confusion]).without(was.confusion), scores)

    def recoded(self, codes: Codes) -> "Tally":
        """With class i renamed `codes[i]`; a class that maps to NONE is left out."""
        return Tally(
            self.confusion.recoded(codes),
            {
                key if key == SCORE else int(codes[key]): scores
                for key, scores in self.scores.items()
                if key == SCORE or codes[key] != NONE
            },
        )
