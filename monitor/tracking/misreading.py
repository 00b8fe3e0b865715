"""The ways in which a model's events may be misread: what suggests each, and what rules it out."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from monitor.config.settings import ModelSettings
from monitor.stats import score_meaning
from monitor.stats.confusion import PerClass
from monitor.stats.events import SCORE
from monitor.stats.score_meaning import HISTORY, are_probabilities, size_of
from monitor.stats.sketch import NEGATIVES, POSITIVES, Sketch
from monitor.stats.tally import Tally
from monitor.stats.vocabularies import STRAY_SHARE, Mismatch, Vocabularies
from monitor.tracking.clues import Clues

MISMATCHED, CONFIDENCE = "mismatched_labels", "score_of_predicted_class"
INVERTED, PARTIAL = "inverted_scores", "partial_scores"

_TELLING_SPREAD = 5


@dataclass(frozen=True)
class Misreading:
    settings: ModelSettings
    classes: tuple[str, ...]
    total: Tally
    clues: Clues
    ruled_out: frozenset[str]
    """By the model's past. If it now looks like one of these, it has broken."""

    @cached_property
    def mismatch(self) -> Mismatch | None:
        if MISMATCHED in self.ruled_out or not (found := self._vocabularies.mismatch or self._as_outlier_detectors_do):
            return None
        names = {self.classes[code] for code in (*found.actual, *found.predicted)}
        return None if names <= {"0", "1"} or names <= {*(self.settings.classes or [])} else found

    @cached_property
    def is_confidence(self) -> bool:
        if CONFIDENCE in self.ruled_out or self.settings.score_of or self._sign < 0 or not self.scores:
            return False
        return score_meaning.is_confidence(self.scores, self.clues.sides, len(self.classes))

    @cached_property
    def has_many_classes(self) -> bool:
        # A true label outside two declared classes is only one more kind of negative.
        events = np.sort(self.counts.flagged + (0 if self.settings.classes else self.counts.actual))
        return len(self.settings.classes or []) > 2 or bool(events[:-2].sum() > STRAY_SHARE * events.sum())

    @cached_property
    def cannot_turn_confidence(self) -> bool:
        """`score_of: predicted` is set, but 1 - score is not the other class's probability."""
        if CONFIDENCE in self.ruled_out or self.settings.score_of != "predicted" or not self.scores:
            return False
        return self.has_many_classes or not are_probabilities(self.scores)

    @cached_property
    def is_inverted(self) -> bool:
        if INVERTED in self.ruled_out or not self.scores:
            return False
        return score_meaning.is_inverted(self.scores, self._sign)

    @cached_property
    def is_partial(self) -> bool:
        """Events have scores for only some classes, and likelier for their own. Chance gaps favour no class."""
        if PARTIAL in self.ruled_out or not self.clues.class_sets_vary:
            return False
        labelled, excess, variance = max(self.counts.labelled, 1), 0.0, 0.0
        for code, sketch in self._class_scores.items():
            own, scored = int(sketch.counts[POSITIVES].sum()), int(sketch.counts[[POSITIVES, NEGATIVES]].sum())
            share = self.counts.actual[code] / labelled
            excess += own - scored * share
            variance += scored * share * (1 - share) * (1 - scored / labelled)
        spread = math.sqrt(max(variance, 0))
        is_never_whole = self.clues.most_scores < len(self._class_scores)
        return excess > max(3 * spread, 1) or (is_never_whole and spread < _TELLING_SPREAD)

    def has_the_facts_of(self, other: "Misreading") -> bool:
        is_same = self.total is other.total and self.clues is other.clues and self.settings is other.settings
        return is_same and (self.classes, self.ruled_out) == (other.classes, other.ruled_out)

    def has_own_score(self, code: int) -> bool:
        """Whether the positive class's scores come from more than the scores for each class."""
        among_others = self._class_scores.get(code)
        return self.scores is not None and size_of(self.scores) > (size_of(among_others) if among_others else 0)

    def rules_out(self, kind: str) -> bool:
        """Whether these counts are many enough, and plain enough, to settle it for good."""
        if kind == MISMATCHED:
            return self._vocabularies.agree and not self._as_outlier_detectors_do
        if kind == PARTIAL:
            sizes = list(map(size_of, self._class_scores.values()))
            lacks_a_class = len(sizes) < np.count_nonzero(self.counts.actual + self.counts.flagged)
            needed = 8 * HISTORY if lacks_a_class else HISTORY
            is_even = len(sizes) > 1 and min(sizes) >= max(needed, (1 - STRAY_SHARE) * max(sizes))
            return is_even and not self.clues.class_sets_vary
        if not self.scores:
            return False
        if kind == INVERTED:
            return score_meaning.is_upright(self.scores, self._sign)
        if self.settings.score_of == "predicted":
            return size_of(self.scores) >= 2 * HISTORY and not self.cannot_turn_confidence
        return score_meaning.is_no_confidence(self.scores, self.clues.sides, len(self.classes))

    @property
    def _sign(self) -> int:
        return -1 if self.settings.score_direction == "lower" else 1

    @cached_property
    def counts(self) -> PerClass:
        return self.total.confusion.per_class(len(self.classes))

    @cached_property
    def _vocabularies(self) -> Vocabularies:
        return Vocabularies(self.total.confusion, self.counts)

    @cached_property
    def _as_outlier_detectors_do(self) -> Mismatch | None:
        """Predictions of 1 and -1 beside labels of 0 and 1, however rare the -1."""
        sides = self.counts.actual, self.counts.flagged
        actual, predicted = ({self.classes[code]: code for code in np.flatnonzero(each).tolist()} for each in sides)
        is_so = predicted.keys() == {"1", "-1"} and actual.keys() - {"1"} == {"0"}
        return Mismatch([actual["0"]], [predicted["-1"]]) if is_so else None

    @cached_property
    def scores(self) -> Sketch | None:
        """The single score's sketch comes first."""
        return next(iter(self.total.sketches)) if SCORE in self.total.score_keys else None

    @cached_property
    def _class_scores(self) -> dict[int, Sketch]:
        sketches = zip(self.total.score_keys, self.total.sketches, strict=True)
        return {key: each for key, each in sketches if key != SCORE}
