"""Whether a figure can be trusted, decided in one table: each doubt's test, what it withholds, and its words."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

from monitor.stats import coverage, metrics
from monitor.stats.confusion import PerClass
from monitor.stats.events import OTHER_SEGMENT, SCORE
from monitor.text import first_few, natural
from monitor.tracking.diagnosis import Diagnosis
from monitor.tracking.misreading import CONFIDENCE, INVERTED, MISMATCHED, PARTIAL
from monitor.tracking.reviews import TOO_FEW
from monitor.tracking.windows import ALL, MOST_FULL_SEGMENTS

_USUAL_REPEATS = 0.1
_USUAL_GAPS = 0.01
_UNITS = ("d", 86400), ("h", 3600), ("m", 60), ("s", 1)

COUNTS = frozenset({"outcomes"})
FLAG_RATE = frozenset({"flag_rate"})
# These are conditioned on the prediction, so it does not matter which predictions get labels.
PRECISION = frozenset({"precision", "precision_lower", "precision_upper"})
BY_PREDICTION = PRECISION | {"negative_predictive_value"}
BY_LABEL = frozenset(each.name for each in metrics.RATE_METRICS) - FLAG_RATE - BY_PREDICTION
SCORES = frozenset(metrics.helps_of(metrics.SCORE_METRICS, metrics.CALIBRATION_METRICS))


class Window(NamedTuple):
    name: str
    counts: PerClass


@dataclass(frozen=True)
class Doubt:
    kind: str
    """As `notices` and `withheld` name it."""
    applies: Callable[[Diagnosis], object]
    """Whether it is in question for the model at all."""
    words: Callable[[Diagnosis], str] | None
    """The notice, with the setting that mends it."""
    withholds: frozenset[str] = frozenset()
    of_class: Callable[[Diagnosis, int | None], bool] = lambda diagnosis, code: True
    in_window: Callable[[Diagnosis, Window, int], bool] = lambda diagnosis, window, code: True
    blocks: Literal["always", "in a window", "for want of evidence"] = "always"
    """When it makes an objective on a withheld metric unevaluable."""
    obstacle: str | None = None
    """The reason that such an objective gives, if not `kind`."""
    spares_rates: bool = False
    """It casts no doubt on the labels or the predictions, so accuracy and the like stand."""


def _listed(diagnosis: Diagnosis, codes: list[int]) -> str:
    return first_few([repr(name) for name in sorted((diagnosis.classes[code] for code in codes), key=natural)])


def _then_reset(own: Diagnosis) -> str:
    return " What was counted stays as it was read, so then start afresh (--reset)." * own.is_live


def _lacks_positive(own: Diagnosis) -> bool:
    wanted = SCORE in own.score_keys or any(each.class_ is None for each in own.settings.objectives or [])
    lacks = own.positive is None and bool(own.occurring) and (wanted or len(own.occurring) == 2)
    return lacks and not _is_mismatched(own)


def _cannot_threshold(own: Diagnosis) -> bool:
    underived = own.counts.flagged.sum() < own.predictions and not own.settings.threshold_classes
    wanted = own.settings.threshold is not None and not own.has_replaced_predictions
    return own.misnamed_predictions or (wanted and underived)


def _replaced(own: Diagnosis) -> str:
    left = _unpredicted(own)
    unscored = f" {left:,} events have no score, and so no prediction." if left else ""
    return f"The scores are judged at {own.settings.threshold!r}, in place of the file's own predictions.{unscored}"


def _is_skewed(own: Diagnosis, window: Window, code: int) -> bool:
    return coverage.surely_skewed(
        own.with_reference_mix(window.counts.outcomes(code), code, not window.name.isdecimal())
    )


def _is_mismatched(own: Diagnosis) -> bool:
    """Two other doubts know better why some names differ."""
    return bool(own.misreading.mismatch) and not own.misnamed_predictions and not own.is_ambiguous(own.counts)


def _mismatched(own: Diagnosis) -> str:
    assert own.misreading.mismatch
    actual, predicted = own.misreading.mismatch
    remedy = "Map one side's names to the other's with `label_map`."
    if all(re.fullmatch(r"-?\d*\.\d+(e-?\d+)?|\d+e-\d+", own.classes[code]) for code in predicted):
        remedy = (
            "If those are scores, name their field in `fields.score` (--score), not in `fields.predicted`, and set "
            "`threshold`. If they are classes, map them with `label_map`."
        )
    return (
        f"Only the labels use {_listed(own, actual)}, and only the predictions use {_listed(own, predicted)}, "
        f"so the figures are withheld. {remedy}{_then_reset(own)}"
    )


def _is_confidence(own: Diagnosis) -> bool:
    return own.positive is not None and own.misreading.is_confidence


_SEND_ALL_SCORES = "send every class's score in `fields.scores`"


def _confidence(own: Diagnosis) -> str:
    remedy = _SEND_ALL_SCORES if own.misreading.has_many_classes else "set `score_of: predicted` (--score-of predicted)"
    return (
        "The score looks like the confidence in whichever class was predicted, so the figures that rest on it are "
        f"withheld: {remedy}.{_then_reset(own)} If it is the positive class's own score, set `score_of: positive`."
    )


def _unturned(own: Diagnosis) -> str:
    if own.misreading.has_many_classes:
        return (
            "`score_of: predicted` needs two classes, and there are more, so the figures that rest on the score are "
            f"withheld: {_SEND_ALL_SCORES} instead."
        )
    return "`score_of: predicted` needs scores from 0 to 1. Some are not, so what rests on them is withheld."


def _unpredicted(own: Diagnosis) -> int:
    return own.predictions - int(own.counts.flagged.sum())


def _lacks_predictions(own: Diagnosis) -> bool:
    """Other doubts explain it under a threshold, and under `score_of: predicted`."""
    is_explained = own.has_replaced_predictions or own.settings.score_of == "predicted" or _cannot_threshold(own)
    return _USUAL_GAPS * own.predictions < _unpredicted(own) < own.predictions and not is_explained


def _partial(own: Diagnosis) -> str:
    top_one = " With two classes, `score_of: predicted` reads the top one alone." * (
        own.misreading.clues.most_scores == 1
    )
    return (
        "Events have scores for only their likeliest classes, so the classes' areas and calibration are withheld: "
        f"{_SEND_ALL_SCORES}.{top_one}{_then_reset(own)}"
    )


def _is_partial_for(own: Diagnosis, code: int | None) -> bool:
    return code is None or code != own.positive or not own.misreading.has_own_score(code)


def _is_inverted(own: Diagnosis) -> bool:
    return own.positive is not None and own.misreading.is_inverted and not Doubts(own).spoil("roc_auc", own.positive)


def _inverted(own: Diagnosis) -> str:
    side = "higher" if own.settings.score_direction == "lower" else "lower"
    return (
        f"Events of the class {_listed(own, [own.positive or 0])} mostly have {side} scores than the rest, so ROC AUC "
        f"is far below 0.5. If that is how the score is meant, set `score_direction: {side}`. "
        "Otherwise check `positive` and `fields.score`."
    )


def _scores_match_no_class(own: Diagnosis) -> bool:
    keys = own.score_keys.keys()
    return len(keys) > 1 and own.counts.labelled > 0 and keys.isdisjoint([SCORE, *own.occurring])


def _unmatched_scores(own: Diagnosis) -> str:
    return (
        f"The scores are for {_listed(own, list(own.score_keys))}, but the classes are {_listed(own, own.occurring)}, "
        "so there are no areas: map each class to its field with `fields.scores` (--scores CLASS=FIELD), "
        "or check `label_map`."
    )


def _late(own: Diagnosis) -> str:
    assert own.lateness
    seconds = own.lateness.nearly_all_by
    unit, length = next(each for each in _UNITS if seconds >= 2 * each[1] or each[1] == 1)
    delay = f"{math.ceil(seconds / length)}{unit}"
    remedy = (
        f"Nearly all come within {delay}: set `labels.default_after` to that."
        if own.lateness.is_known
        else f"They still come after {delay}: set `labels.default_after` to more than that."
    )
    return (
        f"{own.lateness.labels:,} real labels have overturned the default one, so the newest figures are not final: "
        f"misses are still to be found, and flags that look false may be right. {remedy}"
    )


_SET_A_DEFAULT = "so the affected rates are withheld: set `labels.default_label` and `labels.default_after`."
UNEVEN_LABELS = f"Labels reach some predictions more often, or sooner, than others, {_SET_A_DEFAULT}"

DOUBTS = [
    Doubt(
        "no_positive_class",
        _lacks_positive,
        lambda own: (
            f"The classes are {_listed(own, own.occurring)}, and none is known to be the positive one: "
            "set `positive` (--positive). Until then, what needs a positive class is left out."
        ),
    ),
    Doubt(
        "unknown_positive_class",
        lambda own: own.unknown_positive,
        lambda own: f"`positive` is {own.settings.positive!r}, but the classes seen are {_listed(own, own.occurring)}.",
    ),
    Doubt(
        "stray_labels",
        lambda own: own.strays and own.is_zero_or_one and not own.settings.classes,
        lambda own: (
            f"Stray labels among 0 and 1 count as classes of their own: {_listed(own, own.strays)}. "
            "`label_map` can map them, or mark them unlabelled."
        ),
    ),
    Doubt(
        "ambiguous_labels",
        lambda own: own.spellings,
        lambda own: (
            f"The labels {_listed(own, own.spellings[0])} differ only in letter case, which is ambiguous: "
            "list one spelling in `classes` to merge them, or all to keep them apart."
        ),
        withholds=FLAG_RATE | BY_PREDICTION | BY_LABEL | SCORES,
        in_window=lambda own, window, code: own.is_ambiguous(window.counts),
        blocks="in a window",
    ),
    Doubt(
        "unnamed_classes",
        _cannot_threshold,
        lambda own: (
            "`threshold` needs the names of both classes: set two `classes` (--classes) and `positive`. "
            "Until then, there are no confusion counts."
        ),
        withholds=COUNTS | FLAG_RATE | BY_PREDICTION | BY_LABEL,
        of_class=lambda own, code: own.misnamed_predictions,
        obstacle="no_predictions",
    ),
    Doubt(MISMATCHED, _is_mismatched, _mismatched, withholds=FLAG_RATE | BY_PREDICTION | BY_LABEL | SCORES),
    Doubt("replaced_predictions", lambda own: own.has_replaced_predictions, _replaced),
    Doubt(
        "unmatched_labels",
        lambda own: own.labels_match_nothing,
        lambda own: (
            "No label has the id of a prediction, so the rates are withheld: "
            "check that `fields.id` and `labels.fields.id` name the same ids, spelled the same way."
        ),
        withholds=BY_PREDICTION | BY_LABEL | SCORES,
    ),
    Doubt(
        "biased_labels",
        lambda own: own.only_one_class_labelled,
        lambda own: f"Only one class is ever labelled, {_SET_A_DEFAULT}",
        withholds=BY_PREDICTION | BY_LABEL | SCORES,
        in_window=lambda own, window, code: window.counts.labelled > 0,
    ),
    Doubt(
        "biased_labels",
        lambda own: own.delays is not None and any(map(own.is_biased, own.occurring)),
        lambda own: UNEVEN_LABELS,
        withholds=BY_LABEL | SCORES,
        of_class=lambda own, code: code is not None and own.is_biased(code),
        in_window=lambda own, window, code: window.counts.labelled > 0 and window.name != ALL,
    ),
    Doubt(
        "biased_labels",
        lambda own: own.delays is not None and own.labels_follow_scores,
        lambda own: f"Events with some scores get labels more often than others, {_SET_A_DEFAULT}",
        withholds=SCORES,
    ),
    Doubt(
        "biased_labels",
        lambda own: own.inline_labels_are_chosen,
        lambda own: (
            "Events get labels by their score or prediction, so the affected rates are withheld: label a fair sample. "
            "If no label means a negative, give those events that label."
        ),
        withholds=BY_LABEL | SCORES,
    ),
    # One window may be an unfair sample while the labels as a whole are not.
    Doubt(
        "biased_labels",
        lambda own: own.delays is not None,
        None,
        withholds=BY_LABEL | SCORES,
        in_window=_is_skewed,
        blocks="for want of evidence",
    ),
    Doubt(
        "unreviewed_flags",
        lambda own: own.review_coverage is not None and own.review_coverage < TOO_FEW,
        lambda own: (
            f"Precision comes from reviews, but only {own.review_coverage:.0%} of the flags that are a day old have "
            f"one. It is withheld until {TOO_FEW:.0%} do: check the review queue, and what sends its outcomes."
        ),
        withholds=PRECISION,
        of_class=lambda own, code: own.is_reviewed(code),
        blocks="in a window",
        spares_rates=True,
    ),
    Doubt("late_labels", lambda own: own.lateness, _late),
    # Predictions that were made from a misread score are no better than it is.
    Doubt(
        CONFIDENCE,
        lambda own: own.has_replaced_predictions and (_is_confidence(own) or own.misreading.cannot_turn_confidence),
        None,
        withholds=FLAG_RATE | BY_PREDICTION | BY_LABEL,
    ),
    Doubt(CONFIDENCE, _is_confidence, _confidence, SCORES, lambda own, code: code == own.positive, spares_rates=True),
    Doubt(
        CONFIDENCE,
        lambda own: own.misreading.cannot_turn_confidence,
        _unturned,
        withholds=SCORES,
        of_class=lambda own, code: code == own.positive,
        spares_rates=True,
    ),
    Doubt(
        CONFIDENCE,
        lambda own: own.settings.score_of == "predicted" and _unpredicted(own),
        lambda own: (
            f"{_unpredicted(own):,} events have no prediction, so under `score_of: predicted` their scores speak for "
            "no class, and are left out: check `fields.predicted`."
        ),
    ),
    Doubt(PARTIAL, lambda own: own.misreading.is_partial, _partial, SCORES, _is_partial_for, spares_rates=True),
    Doubt(INVERTED, _is_inverted, _inverted),
    Doubt(
        "missing_predictions",
        _lacks_predictions,
        lambda own: (
            f"{_unpredicted(own):,} of {own.predictions:,} events have no prediction, so the rates leave them out: "
            "set `threshold` to derive it from the score, or check `fields.predicted`."
        ),
    ),
    Doubt(
        "missing_scores",
        lambda own: own.unscored > _USUAL_GAPS * own.predictions and own.settings.score_of != "predicted",
        lambda own: f"{own.unscored:,} of {own.predictions:,} events have no score, so the areas leave them out.",
    ),
    Doubt("unmatched_scores", _scores_match_no_class, _unmatched_scores),
    Doubt(
        "repeated_ids",
        lambda own: own.repeats > _USUAL_REPEATS * (own.repeats + own.predictions),
        lambda own: (
            f"{own.repeats:,} of {own.repeats + own.predictions:,} predictions repeat an id, and are left out. "
            "If they are different cases, `fields.id` must name a field that tells them apart."
        ),
    ),
    Doubt(
        "untimed_events",
        lambda own: own.settings.objectives and 0 < own.untimed < own.predictions,
        lambda own: (
            f"{own.untimed:,} of {own.predictions:,} events have no time. They count toward the objectives, but are "
            "not replayed, so a breach among them is not listed."
        ),
    ),
    Doubt(
        "newest_first",
        lambda own: own.is_newest_first,
        lambda own: (
            "The file has its newest rows first, so no changes are reported, and a window of a count holds its oldest "
            "events. Sort it by time, oldest first."
        ),
    ),
    Doubt(
        "long_runs",
        lambda own: own.positive is not None and own.long_runs,
        lambda own: (
            "The positives come in long runs ({:,}, of about {:,} events each), and these figures count every event. "
            "If one flag in a run is enough to catch it, add --by-incident."
        ).format(*own.long_runs or ()),
    ),
    Doubt(
        "pooled_segments",
        lambda own: own.pooled_fields,
        lambda own: (
            f"Not every value of {' and '.join(map(repr, own.pooled_fields))} has a segment of its own. The others "
            f"are pooled in {OTHER_SEGMENT}, where a bad one can hide: raise `max_segment_values` (at most 1,000), "
            "or segment by a field with fewer values."
        ),
    ),
    Doubt(
        "compact_segments",
        lambda own: own.has_compact_segments,
        lambda own: (
            f"There are over {MOST_FULL_SEGMENTS} segments in all, so each has coarser panes and areas, and no count "
            "window. With fewer `segments`, or a lower `max_segment_values`, they keep their detail."
        ),
    ),
    Doubt(
        "undeclared_labels",
        lambda own: own.has_only_outsiders and not own.is_dead_outside,
        lambda own: (
            f"All the labels, or all the predictions, are outside `classes`: {_listed(own, own.outsiders)}. "
            f"The rates are withheld: map them with `label_map`, or correct `classes`.{_then_reset(own)}"
        ),
        withholds=FLAG_RATE | BY_PREDICTION | BY_LABEL | SCORES,
    ),
    Doubt(
        "undeclared_labels",
        lambda own: own.outsiders,
        lambda own: (
            f"Labels outside `classes` count as other classes: {_listed(own, own.outsiders)}. If one stands for a "
            "declared class, or for a missing label, map it with `label_map`. Otherwise add it to `classes`."
        ),
    ),
    Doubt(
        "folded_labels",
        lambda own: own.folded_words and not (own.settings.classes or own.is_zero_or_one),
        lambda own: (
            f"These labels are read as 1 or 0, along with any other that means it: "
            f"{', '.join(map(repr, own.folded_words))}. To keep them apart and as written, list the `classes`."
        ),
    ),
]


MISREADINGS = (MISMATCHED, CONFIDENCE, PARTIAL, "undeclared_labels")
"""A broken model may look like one of these from its start."""


class Doubts:
    """The doubts that are in question for one model."""

    def __init__(self, diagnosis: Diagnosis) -> None:
        self._diagnosis = diagnosis
        self._withholding = [each for each in DOUBTS if each.withholds and each.applies(diagnosis)]

    @cached_property
    def notices(self) -> dict[str, str]:
        """What the user should know or set, by kind."""
        notices: dict[str, str] = {}
        for each in DOUBTS:
            if each.words and each.applies(self._diagnosis):
                notices.setdefault(each.kind, each.words(self._diagnosis))
        return notices

    def about(self, code: int | None) -> list[Doubt]:
        """Those that may withhold some figure of a class."""
        return [each for each in self._withholding if each.of_class(self._diagnosis, code)]

    def in_window(self, window: Window, code: int) -> list[Doubt]:
        return [each for each in self.about(code) if each.in_window(self._diagnosis, window, code)]

    def spoil(self, metric: str, code: int | None) -> Doubt | None:
        """The first doubt that spoils a metric, whichever the window."""
        return next((each for each in self.about(code) if each.blocks == "always" and metric in each.withholds), None)
