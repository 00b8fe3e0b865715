"""What a model's labels turn out to mean: its positive class, and the facts by which its figures are doubted."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from monitor.config.settings import ModelSettings
from monitor.stats import coverage
from monitor.stats.arrays import Floats
from monitor.stats.confusion import Outcomes, PerClass
from monitor.stats.events import SCORE
from monitor.stats.lateness import Lateness
from monitor.stats.metrics import Scored
from monitor.stats.ranking import Ranking
from monitor.stats.score_meaning import size_of
from monitor.stats.tally import Tally
from monitor.stats.vocabularies import STRAY_SHARE
from monitor.stats.weights import Weights
from monitor.stats.windows import Frozen
from monitor.text import place_in_any_case
from monitor.tracking.cohorts import Cohorts, Held
from monitor.tracking.label_runs import LabelRuns
from monitor.tracking.late_labels import LateLabels
from monitor.tracking.misreading import MISMATCHED, Misreading
from monitor.tracking.model import Model
from monitor.tracking.reviews import Reviews
from monitor.tracking.runs import Effects, Runs
from monitor.tracking.track_record import TrackRecord
from monitor.tracking.windows import Windows

_MOSTLY_LABELLED, _NEARLY_ALL = 0.8, 0.95
_ENOUGH_COHORTS = 8


@dataclass(frozen=True)
class Diagnosis:
    """Everything here follows from the cumulative counts, so it is the same in every window."""

    settings: ModelSettings
    classes: tuple[str, ...]
    total: Tally
    thresholded: bool
    delays: coverage.Delays | None
    """None unless labels are joined as they come, which is when they may be an unfair sample."""
    repeats: int
    labels_match_nothing: bool
    pooled_fields: tuple[str, ...]
    """The segment fields that have had more values than places."""
    has_compact_segments: bool
    effects: Effects
    cohorts: Held
    lacks_default_label: bool
    has_replaced_predictions: bool
    untimed: int
    is_newest_first: bool
    is_live: bool
    folded_words: tuple[str, ...]
    misreading: Misreading
    long_runs: tuple[int, int] | None
    default_class: int
    review_coverage: float | None
    """The share of due flags that have a review, if precision comes from reviews."""
    lateness: Lateness | None

    @staticmethod
    def of(model: Model) -> "Diagnosis":
        state, conditions = model.state, model.conditions
        return Diagnosis(
            model.settings,
            tuple(state.classes.names),
            model.accumulator(Windows).total,
            state.thresholded,
            state.delays if conditions.labels_as_they_come else None,
            state.repeats,
            conditions.labels_match_nothing,
            tuple(
                name
                for name, values in state.segments.items()
                if values.has_pooled and not conditions.settings.is_version(name)
            ),
            conditions.is_crowded and bool(state.segments),
            model.accumulator(Runs).effects,
            model.accumulator(Cohorts).held,
            conditions.settings.labels.default_label is None or not conditions.joins_labels,
            model.has_replaced_predictions,
            model.untimed,
            model.is_newest_first,
            conditions.live,
            tuple(state.classes.words),
            model.accumulator(TrackRecord).misreading,
            model.accumulator(LabelRuns).long_runs,
            model.default_class,
            model.accumulator(Reviews).coverage,
            model.accumulator(LateLabels).lateness,
        )

    @cached_property
    def predictions(self) -> int:
        return int(self.total.confusion.predictions)

    @cached_property
    def score_keys(self) -> dict[int, int]:
        return self.total.score_keys

    @cached_property
    def counts(self) -> PerClass:
        return self.misreading.counts

    @cached_property
    def weights(self) -> Weights | None:
        return Weights.of(self.total.confusion, 1, len(self.classes))

    def weight_effects(self, window: Frozen, metric: str, code: int, rate: float | None = None) -> Floats | None:
        """In each of a window's segments. None without weights."""
        return window.weights.effects(metric, code, self.weights, rate) if self.weights and window.weights else None

    def scored(self, ranking: Ranking, confidence: float, code: int, field: str, segment: int) -> Scored:
        of_misses = float(self.weights.effects("recall", code, self.weights)[0]) if self.weights else 0.0
        has_rates = self.counts.flagged.any()
        return Scored(ranking, confidence, self.effects.of_classes(code, field, segment), of_misses * has_rates)

    @cached_property
    def _codes(self) -> dict[str, int]:
        return {name: code for code, name in enumerate(self.classes)}

    @cached_property
    def occurring(self) -> list[int]:
        codes: list[int] = (self.counts.actual + self.counts.flagged).nonzero()[0].tolist()
        return codes

    @cached_property
    def strays(self) -> list[int]:
        return [code for code in self.occurring if self.classes[code] not in ("0", "1")]

    @cached_property
    def is_zero_or_one(self) -> bool:
        """Once the predictions have agreed with such labels, other answers are errors, and change nothing."""

        def few_strays(counts: Floats) -> bool:
            return bool(counts[self.strays].sum() < STRAY_SHARE * max(counts.sum(), 1))

        return few_strays(self.counts.actual) and (
            few_strays(self.counts.flagged) or MISMATCHED in self.misreading.ruled_out
        )

    @cached_property
    def positive(self) -> int | None:
        if self.settings.positive:
            return self._codes[self.settings.positive]
        if self.settings.classes:
            evident = set(self.settings.classes) == {"0", "1"}
        else:
            evident = (self.thresholded or self._codes.get("0") in self.occurring) and self.is_zero_or_one
        return self._codes.get("1") if evident else None

    @property
    def flagged_class(self) -> int | None:
        """The class that a flag names. A model that flags everything never shows its other class."""
        return self.code_of("1") if self.positive is None and self.is_zero_or_one else self.positive

    def code_of(self, name: str | None) -> int | None:
        """The class that an objective speaks of: by default the positive one."""
        if name is None or name in self._codes:
            return self.positive if name is None else self._codes[name]
        return place_in_any_case(name, self.classes)

    @cached_property
    def featured(self) -> list[int]:
        """The positive class, and those with an objective."""
        names = [None, *(each.class_ for each in self.settings.objectives or [])]
        return sorted({code for code in map(self.code_of, names) if code is not None})

    @cached_property
    def named(self) -> list[int]:
        """The classes that the settings speak of."""
        return sorted({*self.featured, *(self._codes[name] for name in self.settings.classes or [])})

    def is_reviewed(self, code: int | None) -> bool:
        """Whether the class's precision comes from reviews."""
        return self.review_coverage is not None and code != self.default_class

    def score_key(self, code: int) -> int | None:
        """Where tallies keep this class's scores, if it has had any."""
        key = SCORE if code == self.positive and SCORE in self.score_keys else code
        return key if key in self.score_keys else None

    @cached_property
    def misnamed_predictions(self) -> bool:
        """The threshold gave predictions of 0 and 1, and the labels have turned out to be something else."""
        return self.thresholded and not self.settings.classes and not self.is_zero_or_one

    @cached_property
    def unknown_positive(self) -> bool:
        others = len(self.occurring) >= 2 and not self.settings.classes and not self.is_zero_or_one
        return others and self.positive is not None and self.positive not in self.occurring

    @cached_property
    def spellings(self) -> list[list[int]]:
        by_folded = defaultdict(list)
        for code in [] if self.settings.classes else self.occurring:
            by_folded[self.classes[code].casefold()].append(code)
        return [codes for codes in by_folded.values() if len(codes) > 1]

    def is_ambiguous(self, counts: PerClass) -> bool:
        """Whether these counts mix spellings of one word by more than a stray's share."""
        mixes = ((counts.actual + counts.flagged)[codes] for codes in self.spellings)
        return any(mix.sum() - mix.max() >= STRAY_SHARE * max(mix.sum(), 1) for mix in mixes)

    @cached_property
    def only_one_class_labelled(self) -> bool:
        partly = self.counts.labelled < _MOSTLY_LABELLED * self.predictions
        return self.delays is not None and partly and int((self.counts.actual > 0).sum()) == 1

    def is_biased(self, code: int) -> bool:
        """Whether the way labels come in spoils this class's rates in every sliding window."""
        if self.delays is None:
            return False
        skewed = coverage.surely_skewed(self._among_the_due(code))
        return self.only_one_class_labelled or skewed or self.delays.differ(code)

    def _among_the_due(self, code: int) -> Outcomes:
        """The cumulative outcomes. If their labels look uneven, then with only the predictions that are due for one."""
        total = self.counts.outcomes(code)
        if coverage.looks_fair(total) or not (even := self.cohorts.evenness(self.counts.labelled)):
            return total
        if even.is_complete:
            return total._replace(flagged=total.tp + total.fp, unflagged=total.fn + total.tn)
        if code == self.positive or (self.positive is not None and len(self.occurring) == 2):
            flagged, unflagged = even.due if code == self.positive else even.due[::-1]
            return total._replace(flagged=flagged, unflagged=unflagged)
        return total

    @cached_property
    def labels_follow_scores(self) -> bool:
        """Whether some scores are much likelier than others to get a label."""
        if not self.lacks_default_label or not 0 < self.counts.labelled < self.predictions:
            return False
        keys = {key for code in self.featured if (key := self.score_key(code)) is not None}
        sketches = self.total.sketches.select(np.array([self.score_keys[key] for key in sorted(keys)], dtype=np.int64))
        if not any(coverage.surely_skewed(coverage.by_score(each)) for each in sketches):
            return False
        # After a shift in the scores, it looks like that for as long as the newest predictions are not yet due.
        even = self.cohorts.evenness(self.counts.labelled)
        return not (even and (even.by_score if keys == {SCORE} else even.is_complete))

    @cached_property
    def inline_labels_are_chosen(self) -> bool:
        """Unlabelled events may just be newer, and differ for that reason. So it takes their times, or a stark gap."""
        if self.delays is not None or not self.lacks_default_label:
            return False
        if self.thresholded or self.has_replaced_predictions or not self.counts.flagged.any():
            return self.labels_follow_scores
        return any(map(self._are_chosen_by_prediction, self.featured))

    def _are_chosen_by_prediction(self, code: int) -> bool:
        seen = self.counts.outcomes(code)
        if not coverage.surely_skewed(seen):
            return False
        if not (seen.fn or seen.tn):
            return True
        is_telling = len(self.cohorts.cohorts) >= _ENOUGH_COHORTS or seen.tp + seen.fp >= _NEARLY_ALL * seen.flagged
        if not (code == self.positive and is_telling and (even := self.cohorts.evenness(self.counts.labelled))):
            return False
        return coverage.surely_skewed(seen._replace(flagged=even.at_one_time[0], unflagged=even.at_one_time[1]))

    @cached_property
    def outsiders(self) -> list[int]:
        """The classes that occur, and that `classes` leaves out."""
        declared = set(self.settings.classes or self.classes)
        return [code for code in self.occurring if self.classes[code] not in declared]

    @cached_property
    def has_only_outsiders(self) -> bool:
        """No label so far, or no prediction, has been of a declared class."""
        return any(0 < side[self.outsiders].sum() == side.sum() for side in (self.counts.actual, self.counts.flagged))

    @cached_property
    def is_dead_outside(self) -> bool:
        """Its one answer is outside `classes`, and its labels are not. That is a fault under any names."""
        counts = self.counts
        return bool(np.count_nonzero(counts.flagged) == 1 and counts.actual[self.outsiders].sum() < counts.labelled)

    @cached_property
    def unscored(self) -> int:
        """How many events have no score at all, if others have one for the positive class."""
        if len(self.score_keys) > 1 or (scores := self.misreading.scores) is None:
            return 0
        return self.predictions - size_of(scores)

    def with_reference_mix(self, seen: Outcomes, code: int, own_predictions: bool) -> Outcomes:
        """Coverage needs a mix of predictions to compare with; where a window has none, the cumulative one serves.

        Predictions that are all on one side make any labels look fair. They are trusted only if all labels so far are.
        """
        if self.delays is None:
            return seen
        if own_predictions and seen.flagged and seen.unflagged:
            return self._among_the_due(code) if seen == self.counts.outcomes(code) else seen
        total = self._among_the_due(code)
        if own_predictions and (seen.flagged or seen.unflagged) and coverage.looks_fair(total):
            return seen
        return seen._replace(flagged=total.flagged, unflagged=total.unflagged)
