"""What a model's labels turn out to mean: its positive class, and which figures would mislead."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

from monitor.config.settings import ModelSettings
from monitor.stats import coverage
from monitor.stats.arrays import Floats
from monitor.stats.confusion import Outcomes, PerClass
from monitor.stats.events import SCORE
from monitor.stats.tally import Tally

_STRAY_SHARE = 0.01
_MOSTLY_LABELLED = 0.8
_NAMES_SHOWN = 5
_USUAL_REPEATS = 0.1

NOTICES = {
    "no_positive_class": "No positive class is set or evident, and something needs one.",
    "unknown_positive_class": "`positive` names a class that does not occur.",
    "stray_labels": "A few labels are neither 0 nor 1.",
    "ambiguous_labels": "Undeclared labels differ only in letter case.",
    "unnamed_classes": "`threshold` cannot give predictions, since the two classes are not named.",
    "biased_labels": "Joined labels are not a fair sample, so the rates that this affects are withheld.",
    "unmatched_labels": "No label has the id of a prediction, so the rates are withheld.",
    "repeated_ids": "Over a tenth of the predictions repeat an id, and are left out.",
}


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

    @cached_property
    def counts(self) -> PerClass:
        return self.total.confusion.per_class(len(self.classes))

    @cached_property
    def _codes(self) -> dict[str, int]:
        return {name: code for code, name in enumerate(self.classes)}

    @cached_property
    def occurring(self) -> list[int]:
        codes: list[int] = (self.counts.actual + self.counts.flagged).nonzero()[0].tolist()
        return codes

    @cached_property
    def _strays(self) -> list[int]:
        return [code for code in self.occurring if self.classes[code] not in ("0", "1")]

    @cached_property
    def _is_zero_or_one(self) -> bool:
        def few_strays(counts: Floats) -> bool:
            return bool(counts[self._strays].sum() < _STRAY_SHARE * max(counts.sum(), 1))

        return few_strays(self.counts.actual) and few_strays(self.counts.flagged)

    @cached_property
    def positive(self) -> int | None:
        if self.settings.positive:
            return self._codes[self.settings.positive]
        if self.settings.classes:
            evident = set(self.settings.classes) == {"0", "1"}
        else:
            evident = (self.thresholded or self._codes.get("0") in self.occurring) and self._is_zero_or_one
        return self._codes.get("1") if evident else None

    def code_of(self, name: str | None) -> int | None:
        """The class that an objective speaks of: by default the positive one."""
        if name is None:
            return self.positive
        matches = [code for code, each in enumerate(self.classes) if each.casefold() == name.casefold()]
        return self._codes.get(name, matches[0] if len(matches) == 1 else None)

    def score_key(self, code: int, tally: Tally) -> int | None:
        """Where a tally keeps this class's scores."""
        key = SCORE if code == self.positive and SCORE in self.total.scores else code
        return key if key in tally.scores else None

    @cached_property
    def misnamed_predictions(self) -> bool:
        """The threshold gave predictions of 0 and 1, and the labels have turned out to be something else."""
        return self.thresholded and not self.settings.classes and not self._is_zero_or_one

    @cached_property
    def unknown_positive(self) -> bool:
        others = len(self.occurring) >= 2 and not self.settings.classes and not self._is_zero_or_one
        return others and self.positive is not None and self.positive not in self.occurring

    @cached_property
    def _spellings(self) -> list[list[int]]:
        by_folded = defaultdict(list)
        for code in [] if self.settings.classes else self.occurring:
            by_folded[self.classes[code].casefold()].append(code)
        return [codes for codes in by_folded.values() if len(codes) > 1]

    def is_ambiguous(self, counts: PerClass) -> bool:
        """Whether these counts mix spellings of one word by more than a stray's share."""
        mixes = ((counts.actual + counts.flagged)[codes] for codes in self._spellings)
        return any(mix.sum() - mix.max() >= _STRAY_SHARE * max(mix.sum(), 1) for mix in mixes)

    @cached_property
    def only_one_class_labelled(self) -> bool:
        partly = self.counts.labelled < _MOSTLY_LABELLED * self.total.confusion.predictions
        return self.delays is not None and partly and int((self.counts.actual > 0).sum()) == 1

    def is_biased(self, code: int) -> bool:
        """Whether the way labels come in spoils this class's rates in every sliding window."""
        if self.delays is None:
            return False
        skewed = coverage.surely_skewed(self.counts.outcomes(code))
        return self.only_one_class_labelled or skewed or self.delays.differ(code)

    def with_reference_mix(self, seen: Outcomes, code: int, own_predictions: bool) -> Outcomes:
        """Coverage needs a mix of predictions to compare with; where a window has none, the cumulative one serves.

        Predictions that are all on one side make any labels look fair. They are trusted only if all labels so far are.
        """
        if self.delays is None or (own_predictions and seen.flagged and seen.unflagged):
            return seen
        total = self.counts.outcomes(code)
        if own_predictions and (seen.flagged or seen.unflagged) and coverage.looks_fair(total):
            return seen
        return seen._replace(flagged=total.flagged, unflagged=total.unflagged)

    @cached_property
    def notices(self) -> dict[str, str]:
        """What the user should know or set, keyed as in NOTICES."""
        notices, settings = {}, self.settings
        wants_positive = SCORE in self.total.scores or any(each.class_ is None for each in settings.objectives or [])
        if self.positive is None and self.occurring and (wants_positive or len(self.occurring) == 2):
            notices["no_positive_class"] = (
                f"The classes are {self._listed(self.occurring)}, and none is known to be the positive one: "
                "set `positive` (--positive). Until then, what needs a positive class is left out."
            )
        if self.unknown_positive:
            notices["unknown_positive_class"] = (
                f"`positive` is {settings.positive!r}, but the classes so far are {self._listed(self.occurring)}."
            )
        if self._strays and self._is_zero_or_one and not settings.classes:
            notices["stray_labels"] = (
                f"Stray labels among 0 and 1 count as classes of their own: {self._listed(self._strays)}. "
                "`label_map` can map them, or mark them unlabelled."
            )
        if self._spellings:
            notices["ambiguous_labels"] = (
                f"The labels {self._listed(self._spellings[0])} differ only in letter case, which is ambiguous: "
                "list one spelling in `classes` to merge them, or all to keep them apart."
            )
        underived = self.counts.flagged.sum() < self.total.confusion.predictions and not settings.threshold_classes
        if self.misnamed_predictions or (settings.threshold is not None and underived):
            notices["unnamed_classes"] = (
                "`threshold` needs the names of both classes: set two `classes` (--classes) and `positive`. "
                "Until then, there are no confusion counts."
            )
        return notices | self._join_notices()

    def _join_notices(self) -> dict[str, str]:
        notices, read = {}, self.repeats + self.total.confusion.predictions
        if any(map(self.is_biased, self.occurring)):
            notices["biased_labels"] = (
                "Only one class is ever labelled"
                if self.only_one_class_labelled
                else "Labels reach some predictions more often, or sooner, than others"
            ) + ", so the affected rates are withheld: set `labels.default_label` and `labels.default_after`."
        if self.labels_match_nothing:
            notices["unmatched_labels"] = (
                "No label has the id of a prediction, so the rates are withheld: "
                "check that `fields.id` and `labels.fields.id` name the same ids, spelled the same way."
            )
        if self.repeats > _USUAL_REPEATS * read:
            notices["repeated_ids"] = (
                f"{self.repeats:,} of {read:,} predictions repeat an id, and are left out. "
                "If they are different cases, `fields.id` must name a field that tells them apart."
            )
        return notices

    def _listed(self, codes: list[int]) -> str:
        names = sorted(self.classes[code] for code in codes)
        more = f" and {len(names) - _NAMES_SHOWN} more" if len(names) > _NAMES_SHOWN else ""
        return ", ".join(map(repr, names[:_NAMES_SHOWN])) + more
