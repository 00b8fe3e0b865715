"""Why a figure or a chart is missing, in words."""

from monitor.outputs.page.selection import label_delay
from monitor.tracking.doubts import UNEVEN_LABELS
from monitor.tracking.estimates import REASONS
from monitor.tracking.segments import WHOLE
from monitor.tracking.window_metrics import WindowMetrics, source_of

_WITHHELD = "Withheld: see the notice above."
_ONLY_ELSEWHERE = "only the positive class of the whole model has them, in time windows and for all events"


def why_withheld(result: WindowMetrics) -> str | None:
    return result.rates_withheld and result.doubts.notices.get(result.rates_withheld, UNEVEN_LABELS)


def why_no_counts(result: WindowMetrics) -> str | None:
    """None if the confusion matrix holds anything."""
    if result.doubts.spoil("outcomes", None):
        return why_withheld(result)
    if result.counts.tp.any() or result.counts.fn.any():
        return None
    return _why_no_labels(result) or "The labelled events have no prediction: set `fields.predicted`, or `threshold`."


def why_undefined(result: WindowMetrics, code: int) -> dict[str, str]:
    """For each leading figure, the reason that applies if it is missing."""
    general = _WITHHELD if result.rates_withheld else why_no_counts(result)
    absent = "No labelled event is of this class."
    areas = _why_no_ranking(result, code)
    return {
        "recall": general or absent,
        "false_positive_rate": general or "Every labelled event is of this class.",
        "precision": _why_no_reviews(result, code) or general or "No labelled event was predicted to be of this class.",
        "flag_rate": _WITHHELD if "flag_rate" in result.withholds(code) else "This window holds no predictions.",
        "f1": general or absent,
        "roc_auc": areas,
        "pr_auc": areas,
    }


def why_no_scores(result: WindowMetrics, code: int) -> str:
    diagnosis = result.diagnosis
    if diagnosis.score_key(code) is not None:
        return "No event in this window has a score for this class."
    if not diagnosis.score_keys:
        return "The events have no scores: set `fields.score` or `fields.scores`."
    if diagnosis.positive is None and "no_positive_class" in result.doubts.notices:
        return "The score speaks for the positive class, and none is known: set `positive`."
    return "The events have no score for this class."


def why_no_estimates(result: WindowMetrics, code: int) -> str | None:
    """None if there are some, or if nobody would miss them."""
    found, diagnosis = result.estimates.findings, result.diagnosis
    reason = found.reasons.get(result.window)
    if reason in ("fully_labelled", "no_predictions", "no_scores"):
        return None
    if result.segment != WHOLE or code != diagnosis.positive or result.window not in result.estimates.spans:
        return _ONLY_ELSEWHERE if found.intervals else None
    return reason and REASONS[reason]


def _why_no_reviews(result: WindowMetrics, code: int) -> str | None:
    """None unless precision comes from reviews."""
    if source_of("precision", result, code) is result:
        return None
    if any(each.kind == "unreviewed_flags" for each in result.doubts.about(code)):
        return "Withheld: too few flags have a review."
    return _WITHHELD if "precision" in result.withholds(code) else "No flag was reviewed in this window."


def _why_no_ranking(result: WindowMetrics, code: int) -> str:
    if result.sketch(code) is None:
        return why_no_scores(result, code)
    if "roc_auc" in result.withholds(code):
        return _WITHHELD
    return _why_no_labels(result) or "This needs labelled, scored events both of this class and of another."


def _why_no_labels(result: WindowMetrics) -> str | None:
    if result.counts.labelled:
        return None
    if label_delay(result):
        wait = result.settings.labels.default_after
        return (
            f"Waiting for labels. An event counts only {wait} after its prediction (`labels.default_after`), "
            "since until then a miss may still be reported. None has come of age in this window."
        )
    if result.predictions or not result.diagnosis.counts.labelled:
        return f"No event in this window has a label{' yet' * result.diagnosis.is_live}."
    return "This window holds no events."
