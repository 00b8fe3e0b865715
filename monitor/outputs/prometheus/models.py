"""The series that describe a model. Those that could multiply with classes or segments are bounded."""

import math
from heapq import nlargest

from monitor.alerting.objectives import Verdict
from monitor.outputs.prometheus.estimates import add_early_warnings, add_estimates
from monitor.outputs.prometheus.families import Families, Labels
from monitor.snapshot import ModelView
from monitor.stats import metrics
from monitor.stats.advice import spread_along_curves
from monitor.tracking.estimates import ESTIMATED
from monitor.tracking.segments import WHOLE, Segment
from monitor.tracking.window_metrics import OUTCOMES, REVIEWS, SCORE_DISTANCE, Figures, WindowMetrics

_LARGEST_MATRIX = 20
_FEW_CLASSES = 10
_CURVE_POINTS = 20
_SEVERITIES = {"none": 0, "warning": 1, "critical": 2}

HELP = metrics.SEGMENT_GAUGES | {
    **ESTIMATED,
    SCORE_DISTANCE: "Kolmogorov-Smirnov distance between the window's scores and all scores, labelled or not.",
    REVIEWS: "Reviewed flags in the window, where precision comes from them.",
}


def add_standing(families: Families, model: ModelView) -> None:
    """All that the alert rules read of a model."""
    own, diagnosis = {"model": model.name}, model.diagnosis
    if diagnosis.positive is not None:
        positive = own | {"class": diagnosis.classes[diagnosis.positive]}
        families.gauge("positive_class", "1 for the class that the score speaks for.", positive, 1)
    for window in model.breakdowns[WHOLE.field].windows:
        help = "1 if the window speaks of the present, so that it may page."
        families.gauge("window_current", help, own | {"window": window}, window in model.standing.current_windows)
    for verdict in model.standing.verdicts:
        _add_verdict(families, own, verdict)
    add_early_warnings(families, model)
    _add_drift(families, model)


def add_window(families: Families, result: WindowMetrics) -> None:
    """Every figure of a whole model's window."""
    labels = {"model": result.model, "window": result.window}
    families.gauge("partial", "1 while the window is younger than its length.", labels, result.is_partial)
    if outsiders := result.diagnosis.outsiders:
        help = "Labelled events whose true class is not one of `classes`."
        families.gauge("undeclared_labels", help, labels, float(result.counts.actual[outsiders].sum()))
    _add_figures(
        families, result, [*metrics.COUNTS, *metrics.OVERALL_METRICS, *metrics.BY_INCIDENT], result.class_figures
    )
    add_estimates(families, result)
    for code in result.codes if len(result.codes) <= _FEW_CLASSES else result.diagnosis.featured:
        _add_thresholds(families, result, code, labels | {"class": result.diagnosis.classes[code]})


class SegmentGauges:
    """The figures that `export.segment_metrics` chooses."""

    def __init__(self, names: list[str]) -> None:
        self._names = names
        self._of_class = [name for name in names if name in metrics.CLASS_METRICS]
        self._of_class += OUTCOMES if "outcomes" in names else ()
        self._others = sum(name not in (*metrics.CLASS_METRICS, "outcomes", "confusion") for name in names)

    def add(self, families: Families, result: WindowMetrics) -> None:
        _add_figures(families, result, self._names, result.figures(result.diagnosis.featured, self._of_class))

    def most_series(self, model: ModelView) -> int:
        """In one window of one segment."""
        classes = len(model.diagnosis.classes)
        cells = classes**2 if "confusion" in self._names and classes <= _FEW_CLASSES else 0
        return self._others + cells + len(self._of_class) * len(model.diagnosis.featured)


def _place(labels: Labels, segment: Segment) -> tuple[str, Labels]:
    """Segments have names of their own, so that a sum over the plain names never counts twice."""
    return (
        ("", labels) if segment == WHOLE else ("segment_", labels | {"field": segment.field, "segment": segment.value})
    )


def _add_figures(families: Families, result: WindowMetrics, names: list[str], by_class: dict[int, Figures]) -> None:
    prefix, labels = _place({"model": result.model, "window": result.window}, result.segment)
    for name in names:
        if name in metrics.OVERALL_METRICS:
            families.gauge(prefix + name, HELP[name], labels, result.model_figure(name))
        elif name in metrics.BY_INCIDENT:
            families.gauge(prefix + name, HELP[name], labels, result.incident_figures.get(name))
        elif name in ("predictions", "labelled_events"):
            size = result.predictions if name == "predictions" else result.counts.labelled
            families.gauge(prefix + name, HELP[name], labels, size)
        elif name == "confusion" and (result.segment == WHOLE or len(result.diagnosis.classes) <= _FEW_CLASSES):
            for actual, predicted, count in _bounded_cells(result):
                families.gauge(prefix + name, HELP[name], labels | {"actual": actual, "predicted": predicted}, count)
    for code, figures in by_class.items():
        of_class = labels | {"class": result.diagnosis.classes[code]}
        for name, value in figures.items():
            if name in OUTCOMES:
                families.gauge(f"{prefix}outcomes", HELP["outcomes"], of_class | {"outcome": name}, value)
            else:
                families.gauge(prefix + name, HELP[name], of_class, value)


def _bounded_cells(result: WindowMetrics) -> list[tuple[str, str, float]]:
    if len(result.matrix_codes) > _LARGEST_MATRIX:
        half = _LARGEST_MATRIX**2 // 2
        right = nlargest(half, (cell for cell in result.cells if cell[0] == cell[1]), key=lambda cell: cell[2])
        return right + nlargest(half, (cell for cell in result.cells if cell[0] != cell[1]), key=lambda cell: cell[2])
    names = [result.diagnosis.classes[code] for code in result.matrix_codes] if result.cells else []
    counts = {(actual, predicted): count for actual, predicted, count in result.cells}
    return [(actual, predicted, counts.get((actual, predicted), 0)) for actual in names for predicted in names]


def _add_thresholds(families: Families, result: WindowMetrics, code: int, labels: Labels) -> None:
    if (ranking := result.ranking(code)) is None:
        return
    cuts = spread_along_curves(ranking.cuts, _CURVE_POINTS)
    curves = {
        "threshold": cuts.threshold,
        "recall": cuts.tp / cuts.positives,
        "false_positive_rate": cuts.fp / cuts.negatives,
        "precision": cuts.tp / (cuts.tp + cuts.fp),
    }
    advice = result.thresholds(code) or {}
    for name, values in curves.items():
        help = f"The {name} at one point of the ROC and PR curves."
        for point, value in enumerate(values.tolist()):
            families.gauge(f"curve_{name}", help, labels | {"point": str(point)}, value)
        for goal, cut in advice.items():
            help = f"The {name} of the cut that best serves a goal."
            families.gauge(f"advised_{name}", help, labels | {"goal": goal}, cut and cut[name])


def _add_verdict(families: Families, model: Labels, verdict: Verdict) -> None:
    objective = verdict.objective
    prefix, labels = _place(model | {"class": verdict.class_ or "", "metric": objective.metric}, verdict.segment)
    name = f"{prefix}objective"
    families.gauge(name, "The objective's limit; of two, the one in question.", labels, verdict.limit.value)
    families.gauge(f"{name}_breached", "1 while the objective is breached.", labels, verdict.state == "breached")
    families.gauge(f"{name}_value", "The metric in the window that decides the objective.", labels, verdict.value)
    families.gauge(f"{name}_bound", "The best value that this evidence leaves plausible.", labels, verdict.bound)
    if verdict.state == "breached":
        help = "While it is breached: 2 for critical, 1 for warning and 0 for none."
        families.gauge(
            f"{name}_severity",
            help,
            labels,
            _SEVERITIES["none" if verdict.is_echo else objective.severity or "critical"],
        )
    elif verdict.state == "doubtful":
        families.gauge(f"{name}_doubtful", "1 while the limit is missed, but not yet breached.", labels, 1)
    elif verdict.obstacle:
        help = "1 while the objective cannot be evaluated."
        families.gauge(f"{name}_unevaluable", help, labels | {"reason": verdict.obstacle}, 1)


def _add_drift(families: Families, model: ModelView) -> None:
    news = (each for each in (*model.changes, *model.standing.alarms) if not each.expected)
    for change in {(each.class_, each.metric): each for each in news}.values():
        labels = {"model": model.name, "class": change.class_ or "", "metric": change.metric}
        families.gauge("drift", "1 while the latest change is in force.", labels, change in model.standing.alarms)
        families.gauge(
            "drift_before", "The rate, or the median score, before the latest change.", labels, change.before
        )
        families.gauge("drift_after", "The rate, or the median score, after the latest change.", labels, change.after)
        families.gauge("drift_size", "The latest change's size; for scores, their distance.", labels, change.size)
        time = None if math.isnan(change.time) else change.time
        families.gauge("drift_timestamp_seconds", "When the latest change was detected, in event time.", labels, time)
        if change.version is not None:
            families.gauge(
                "drift_version", "1 for the version that began with it.", labels | {"version": change.version}, 1
            )
