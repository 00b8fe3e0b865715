"""The long text report: every figure of one model."""

from collections.abc import Iterator

from monitor.config.settings import VERSION
from monitor.outputs.estimates import estimate_lines
from monitor.outputs.names import amount, metric_name, window_name
from monitor.outputs.sentences import describe, subject_of, where
from monitor.outputs.text_incidents import incident_sections
from monitor.outputs.text_tables import Cell, section, shown, table
from monitor.snapshot import ModelView
from monitor.text import moment
from monitor.tracking.segments import WHOLE, version_named
from monitor.tracking.window_metrics import OUTCOMES, REVIEWS, Figures, WindowMetrics
from monitor.tracking.windows import ALL

_LARGEST_MATRIX = 12
_COMMONEST_CONFUSIONS = 15
_CLASSES_ACROSS = 4
_LATEST_CHANGES = 10
_BRIEF = {"recall": "recall", "precision": "precision", "false_positive_rate": "FPR", "f1": "F1"}
_AREAS = {"roc_auc": "ROC AUC", "pr_auc": "PR AUC"}
_GOALS = {
    "best_f1": "best F1",
    "best_f_beta": "best F{beta:g}",
    "best_youden_j": "best Youden's J",
    "best_recall_at_fpr": "best recall at FPR <= {max_fpr:g}",
    "best_recall_at_precision": "best recall at precision >= {min_precision:g}",
    "cheapest": "cheapest",
    "meets_objectives": "meets the objectives",
}


def has_only_ranges(model: ModelView) -> bool:
    return bool(model.incidents and model.incidents.findings.ranges and not model.diagnosis.counts.labelled)


def full_sections(model: ModelView, notices: dict[str, str], is_live: bool) -> Iterator[str]:
    diagnosis = model.diagnosis
    whole = [model.result(WHOLE.field, 0, window) for window in model.breakdowns[WHOLE.field].windows]
    overall = whole[-1]
    positive = "" if diagnosis.positive is None else f", positive class {diagnosis.classes[diagnosis.positive]}"
    is_by_ranges = has_only_ranges(model)
    size = f"{diagnosis.predictions:,} events" if is_by_ranges else f"{_count(overall.counts.labelled)} labelled"
    yield from ("", f"Model {model.name}: {size}{positive}", *basis_of(overall))
    yield from section("Notices", list(notices.values()))
    yield from incident_sections(model)
    yield from section(
        "Objectives", list(dict.fromkeys(map(describe, model.standing.verdicts)))
    )  # An echo reads alike.
    yield from _breaches(model, is_live)
    if is_by_ranges:
        yield from _changes(model)
        return
    ranges: list[list[Cell]] = [[name, *each] for name, each in model.hourly_flag_rates.items()]
    yield from section("Flag rate by the hour", table(ranges, ["class", "lowest", "highest", "hours"]))
    yield from _confusion(overall)
    yield from section("Classes", _classes(overall))
    figures = [(metric_name(name), value) for name, value in overall.model_figures.items() if value is not None]
    yield from section("Overall", table(figures))
    if diagnosis.positive is not None:
        yield from _thresholds(overall, diagnosis.positive, len(model.releases))
    yield from section("Windows", _comparison([([window_name(each.window)], each) for each in whole[:-1]], ["window"]))
    yield from section("Estimates, ahead of the labels", estimate_lines(model))
    yield from _versions(model)
    segments = [
        (list(each.segment), each)
        for each in model.results()
        if each.segment != WHOLE and each.window == ALL and not model.settings.is_version(each.segment.field)
    ]
    yield from section("Segments", _comparison(segments, ["field", "value"]))
    yield from _changes(model)


def basis_of(overall: WindowMetrics) -> Iterator[str]:
    """What the counts are of, where that is not simply the events."""
    if overall.settings.fields.weight:
        logged = overall.frozen.counts.labelled[0]
        yield f"Counts are weighted: they stand for all events, of which the log holds {logged:,} labelled."
    if overall.reviewed and "unreviewed_flags" not in overall.doubts.notices:
        reviews, wait = _count(overall.reviewed.counts.labelled), overall.settings.labels.default_after
        yield f"Precision is from {reviews} reviews. Other rates wait {wait} for their labels (`labels.default_after`)."


def _versions(model: ModelView) -> Iterator[str]:
    is_dated = any(each in model.breakdowns[WHOLE.field].windows for each in model.settings.time_windows)
    rows = []
    for each in model.releases:
        dates = ["-", "-"] * is_dated
        if is_dated and version_named(each.name):
            dates = [moment(each.first), "serves" if each.serves else moment(each.last)]
        result = model.result(VERSION, model.breakdowns[VERSION].values.index(each.name), ALL)
        rows.append(([each.name, *dates], result))
    yield from section("Versions", _comparison(rows, ["version", *["from", "until"] * is_dated]))


def _count(number: float | None) -> str | None:
    return None if number is None else amount(number)


def _cell(figures: Figures, name: str) -> Cell:
    return _count(figures.get(name)) if name in (*OUTCOMES, REVIEWS) else figures.get(name)


def _breaches(model: ModelView, is_live: bool) -> Iterator[str]:
    rows: list[list[Cell]] = [
        [
            subject_of(each.metric, each.class_) + where(each.segment, each.version),
            moment(each.started),
            ("not yet" if is_live else "not by the end") if each.ended is None else moment(each.ended),
            each.worst,
        ]
        for each in sorted(model.standing.record, key=lambda each: each.started)
    ]
    is_replayed = any(each.traffic for each in model.standing.verdicts)
    lines = table(rows, ["objective", "started", "ended", "worst"]) or ["None."] * is_replayed
    yield from section("Breaches" if is_live else "Breaches, with the events replayed in time order", lines)


def _confusion(result: WindowMetrics) -> Iterator[str]:
    names = [result.diagnosis.classes[code] for code in result.matrix_codes]
    if len(names) > _LARGEST_MATRIX:
        errors = sorted((cell for cell in result.cells if cell[0] != cell[1]), key=lambda cell: -cell[2])
        rows = [(*names, _count(count)) for *names, count in errors[:_COMMONEST_CONFUSIONS]]
        yield from section("Commonest confusions", table(rows, ["actual", "predicted", "events"]))
    elif result.cells:
        counts = {(actual, predicted): count for actual, predicted, count in result.cells}
        matrix: list[list[Cell]] = [
            [actual, *(_count(counts.get((actual, predicted), 0)) for predicted in names)] for actual in names
        ]
        yield from section("Confusion matrix", table(matrix, ["actual \\ predicted", *names]))


def _classes(result: WindowMetrics) -> list[str]:
    classes = {result.diagnosis.classes[code]: figures for code, figures in result.class_figures.items()}
    if len(classes) > _CLASSES_ACROSS:
        columns = {name: name for name in ("tp", "fp", "fn")} | _BRIEF | _areas_in(list(classes.values()))
        rows = [[name, *(_cell(figures, each) for each in columns)] for name, figures in classes.items()]
        return table(rows, ["class", *columns.values()])

    def cell(figures: Figures, metric: str) -> Cell:
        value, error = _cell(figures, metric), figures.get(f"{metric}_max_error")
        return f"{shown(value)} ± {error:.1g}" if error else value

    metrics = [
        metric
        for metric in dict.fromkeys(name for figures in classes.values() for name in figures)
        if not metric.endswith(("_max_error", "_lower", "_upper"))
        and not metric.startswith("estimated_")
        and (metric in _BRIEF or any(figures.get(metric) is not None for figures in classes.values()))
    ]
    return table(
        [[metric_name(metric), *(cell(each, metric) for each in classes.values())] for metric in metrics],
        ["", *classes],
    )


def _areas_in(figures: list[Figures]) -> dict[str, str]:
    return _AREAS if any(each.get("roc_auc") is not None for each in figures) else {}


def _thresholds(result: WindowMetrics, code: int, versions: int) -> Iterator[str]:
    advice = result.thresholds(code) or {}
    rows = [
        [
            _GOALS[goal].format(**cut),
            repr(cut["threshold"]),
            *(_cell(cut, name) for name in (*_BRIEF, "tp", "fp", "fn")),
        ]
        for goal, cut in advice.items()
        if cut
    ]
    lines = table(rows, ["goal", "threshold", *_BRIEF.values(), "tp", "fp", "fn"])
    if cut := advice.get("meets_objectives"):
        lines.append(f"Thresholds from {cut['lowest']!r} to {cut['highest']!r} meet the objectives.")
        if not cut["sure"]:
            lines.append("None meets them by enough to be sure that it will go on doing so.")
    elif "meets_objectives" in advice:
        lines.append("No threshold meets all the objectives.")
    if lines and versions > 1:
        lines.append("This pools all versions, whose scores need not share a scale. `--format html` has each one's.")
    side = "<=" if result.diagnosis.settings.score_direction == "lower" else ">="
    yield from section(f"Thresholds{' by event' * bool(result.incidents)} (positive at score {side} threshold)", lines)


def _comparison(results: list[tuple[list[str], WindowMetrics]], titles: list[str]) -> list[str]:
    figures = [
        result.model_figures
        | result.class_figures.get(-1 if result.diagnosis.positive is None else result.diagnosis.positive, {})
        for _, result in results
    ]
    columns = {"accuracy": "accuracy", "macro_f1": "macro F1"}
    if results and results[0][1].diagnosis.positive is not None:
        columns = {"accuracy": "accuracy"} | _BRIEF | _areas_in(figures)
        columns |= {REVIEWS: REVIEWS} if REVIEWS in figures[0] else {}
    rows = [
        [*names, _count(result.counts.labelled), *(_cell(own, each) for each in columns)]
        for (names, result), own in zip(results, figures, strict=True)
    ]
    return table(rows, [*titles, "labelled", *columns.values()])


def _changes(model: ModelView) -> Iterator[str]:
    news = [each for each in model.changes if not each.expected]
    shown, titles = news[-_LATEST_CHANGES:], ["metric", "class", "time", "event", "before", "after"]
    titles += ["version"] * any(each.version for each in shown)
    rows: list[list[Cell]] = [
        [
            metric_name(each.metric),
            each.class_,
            None if each.time != each.time else moment(each.time),
            each.event,
            each.before,
            each.after,
            each.version,
        ]
        for each in shown
    ]
    lines = table([row[: len(titles)] for row in rows], titles)
    if len(news) < len(model.changes):
        lines.append("Changes that recur at their time of day or week are left out.")
    yield from section("Changes" if len(shown) == len(news) else f"Changes (the last {len(shown)})", lines)
