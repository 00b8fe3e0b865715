"""The panels about the selected model."""

from tools.dashboard.panels import SHARE, Panel, curve, lines, lit, matrix, rows, styled
from tools.dashboard.queries import (
    MODEL,
    MODEL_CLASS,
    MODEL_WINDOW,
    MODEL_WINDOW_CLASS,
    figure,
    named,
    of_one_monitor,
    restored,
    where,
)

_STANDING = {"breached": "_breached", "value": "_value", "at best": "_bound", "objective": ""} | {
    name: f"_{name}" for name in ("doubtful", "unevaluable")
}
_OPTIONAL_LABELS = ("class", "field", "segment", "version")


def objectives() -> list[Panel]:
    def of_model(suffix: str) -> str:
        return _lacking(f"classifier_objective{suffix}{{{MODEL}}}", "field, segment")

    def of_all(suffix: str) -> str:
        return f"{of_model(suffix)} or classifier_segment_objective{suffix}{{{MODEL}}}"

    standing = {"pages": f"({of_all('_severity')}) == bool 2"}
    standing |= {name: of_all(suffix) for name, suffix in _STANDING.items()}
    standing["estimate warns"] = of_model("_estimate_missed")
    table = _table(
        "How the objectives stand",
        "What the alerts read. The monitor picks the deciding window, so the selected one plays no part. "
        "A version's breach also shows in the whole model's row, but only its own row can page.",
        standing,
        ["metric", "class", "field", "segment"],
        width=24,
    )
    lit(table, "pages", "red")
    for state in ("breached", "doubtful", "unevaluable", "estimate warns"):
        lit(table, state, "orange")
    return [
        _bounded("Recall", "recall", "The share of the class's events that were flagged."),
        _bounded("False positive rate", "false_positive_rate", "The share of other events that were flagged."),
        _bounded("Precision", "precision", "The share of flags that were right; from reviews, if they are in use."),
        table,
    ]


def estimates() -> list[Panel]:
    def graph(name: str, words: str) -> Panel:
        parts = {"estimate": "", "from": "_lower", "to": "_upper"}
        series = {part: f"classifier_estimated_{name}{end}{{{MODEL_WINDOW_CLASS}}}" for part, end in parts.items()}
        series["objective"] = f"({_limit(name)} and on (job, instance) {series['estimate']})"
        description = (
            "Not measured: estimated from the scores of the predictions made in the window. It assumes that a score "
            "means what it meant before. Only for the positive class, in time windows and `all`, while labels lack."
        )
        query = of_one_monitor(named(series), "figure")
        panel = lines(f"Estimated {words}", description, SHARE, {"{{figure}}": query}, width=6)
        for legend, colour in zip(series, ("purple", "super-light-purple", "super-light-purple", "red"), strict=True):
            styled(panel, legend, colour, dashed=True)
        return panel

    checks = {_words(name): f"classifier_estimate_{name}{{{MODEL}}}" for name in ("checked", "mean_error", "held")}
    return [
        graph("recall", "recall"),
        graph("false_positive_rate", "false positive rate"),
        graph("precision", "precision"),
        graph("roc_auc", "ROC AUC"),
        _table(
            "How the estimates have done",
            "How many were checked against their labels, their mean absolute error, and the share of their intervals "
            "that held. An interval that has not been checked may be too narrow.",
            checks,
            ["metric"],
            width=12,
        ).no_value("No estimate has been checked"),
        _table(
            "Why a window has no estimate",
            "A window that has its labels needs none, and is not listed. Nor is a model without scores.",
            {"unavailable": f"classifier_estimate_unavailable{{{MODEL}}}"},
            ["window", "reason"],
            width=12,
        ),
    ]


def incidents() -> list[Panel]:
    def own(name: str, matchers: str = MODEL_WINDOW) -> str:
        return f"classifier_{name}{{{matchers}}}"

    def graph(title: str, description: str, unit: str, series: dict[str, str]) -> Panel:
        description += " Incidents are rare, so select a long time window, or `all`."
        panel = lines(title, description, unit, {"{{figure}}": of_one_monitor(named(series), "figure")}, width=6)
        if "objective" in series:
            styled(panel, "objective", "red", dashed=True)
        return panel

    def objective(metric: str) -> dict[str, str]:
        return {"objective": _limit(metric, MODEL)}

    names = ["incidents", "incidents_caught", "false_alarms", "false_alarms_per_day", "incident_f1"]
    return [
        _table(
            "Incidents by window",
            "Empty unless incidents are on. The monitor's own page lists them, and draws each entity's scores.",
            {_words(name): own(name, MODEL) for name in names},
            ["window"],
            width=24,
        ),
        graph(
            "Incidents caught and missed",
            "An incident is caught if a flag falls inside it.",
            "short",
            {"caught": own("incidents_caught"), "missed": f"{own('incidents')} - {own('incidents_caught')}"},
        ),
        graph(
            "Incident recall",
            "By chance is what random flags would catch at the same FPR. A recall near it shows no skill.",
            SHARE,
            {"incident recall": own("incident_recall"), "by chance": own("incident_recall_by_chance")}
            | objective("incident_recall"),
        ),
        graph(
            "False alarms a day",
            "Of all entities together. With ranges, a window has none unless it is longer than `incidents.settle`.",
            "short",
            {"false alarms a day": own("false_alarms_per_day")} | objective("false_alarms_per_day"),
        ),
        graph(
            "Time to detect",
            "From a caught incident's start to its first flag.",
            "s",
            {"median": own("time_to_detect_seconds")},
        ),
    ]


def counts() -> list[Panel]:
    errors = ["specificity", "false_negative_rate", "negative_predictive_value", "f1", "f_beta"]
    standardized = ["standardized_precision", "standardized_negative_predictive_value"]
    overall = ["accuracy", "balanced_accuracy", "macro_f1", "weighted_f1", "mcc", "kappa"]
    outcomes = f"classifier_outcomes{{{MODEL_WINDOW_CLASS}}}"
    reviews = f'label_replace(classifier_reviews{{{MODEL_WINDOW_CLASS}}}, "outcome", "reviews", "", "")'
    coverage = {
        "all events": f"classifier_labelled_events{{{MODEL_WINDOW}}} / (classifier_predictions{{{MODEL_WINDOW}}} > 0)",
        "flagged": f"classifier_label_coverage_flagged{{{MODEL_WINDOW_CLASS}}}",
        "unflagged": f"classifier_label_coverage_unflagged{{{MODEL_WINDOW_CLASS}}}",
    }
    return [
        matrix(
            "Confusion matrix",
            "Labelled events in the window, weighted if `fields.weight` is set: a row for each actual class, a column "
            "for each predicted one. Past 20 classes, only the largest cells are shown.",
            figure("confusion", MODEL_WINDOW, by="actual, predicted"),
            row="actual",
            column="predicted",
            width=8,
        ),
        lines(
            "Outcomes",
            "The selected class against the rest, in the window. Reviews show where precision comes from them. "
            "With `fields.weight`, each event counts as so many as it stands for.",
            "short",
            {"{{outcome}}": of_one_monitor(f"{outcomes} or {reviews}", "outcome")},
        ),
        lines(
            "Flag rate and prevalence",
            "How often the class is predicted, and how often it is true. The flag rate needs no labels.",
            SHARE,
            _figures(["flag_rate", "prevalence"]),
        ),
        lines(
            "Other rates of the class",
            "Standardized values are those at a prevalence of 50%.",
            SHARE,
            _figures(errors + standardized),
        ),
        lines("All classes together", "MCC and kappa run from -1 to 1.", "none", _figures(overall, MODEL_WINDOW)),
        lines(
            "Labels per prediction",
            "Joined labels are also split by prediction. Where those two lines part, labels are not a fair sample.",
            SHARE,
            {"{{figure}}": of_one_monitor(named(coverage), "figure")},
        ),
    ]


def scores() -> list[Panel]:
    advice = ["threshold", "recall", "false_positive_rate", "precision"]
    return [
        _bounded("ROC AUC", "roc_auc", "The chance that a positive outranks a negative. Guessing gives 50%."),
        _curve("ROC curve", "false_positive_rate", "recall"),
        lines(
            "Calibration",
            "Only for scores that are probabilities. Lower is better.",
            "none",
            _figures(["brier", "log_loss", "expected_calibration_error"]),
        ),
        _bounded("PR AUC", "pr_auc", "Average precision. Guessing gives the prevalence."),
        _curve("Precision-recall curve", "recall", "precision"),
        _table(
            "Thresholds",
            "The cut that would have served each goal best in the window.",
            {_words(name): f"classifier_advised_{name}{{{MODEL_WINDOW_CLASS}}}" for name in advice},
            ["goal"],
            width=8,
        ),
    ]


def drift() -> list[Panel]:
    change = {"in force": f"classifier_drift{{{MODEL}}}"}
    change |= {name: f"classifier_drift_{name}{{{MODEL}}}" for name in ("before", "after", "size")}
    change["minutes ago"] = f"round((time() - classifier_drift_timestamp_seconds{{{MODEL}}}) / 60)"
    same, version = "ignoring (version, exported_version)", restored(f"classifier_drift_version{{{MODEL}}}", "version")
    change = {
        name: f"({each} * {same} group_left (version) {version} or {same} {_lacking(each, 'version')})"
        for name, each in change.items()
    }
    return [
        _table(
            "Latest changes",
            "For scores, before and after are medians, and the size is a distance. The version is the one that "
            "began with the change. Changes that a daily or weekly cycle explains are left out.",
            change,
            ["metric", "class", "version"],
            width=12,
        ),
        lines(
            "Changes in force",
            "1 while a change alerts.",
            "none",
            {"{{metric}} {{class}}": figure("drift", MODEL, by="metric, class")},
            width=6,
        ),
        lines(
            "Score distance",
            "The Kolmogorov-Smirnov distance between the window's scores and all scores. It needs no labels.",
            "none",
            _figures(["score_distance"]),
            width=6,
        ),
    ]


def versions() -> list[Panel]:
    def by_version(title: str, name: str, description: str) -> Panel:
        own = where(f"segment_{name}", MODEL_WINDOW_CLASS, 'field="version"')
        queries = {"version {{segment}}": of_one_monitor(own, "segment"), "objective": of_one_monitor(_limit(name))}
        panel = lines(title, f"Empty unless `fields.version` is set. {description}", SHARE, queries, width=6)
        styled(panel, "objective", "red", dashed=True)
        return panel

    late = "Where labels come late, these are of former versions."
    return [
        by_version("Flag rate by version", "flag_rate", "It needs no labels, so a line starts with its release."),
        by_version("Precision by version", "precision", "It is from reviews, if they are in use."),
        by_version("Recall by version", "recall", late),
        by_version("False positive rate by version", "false_positive_rate", late),
    ]


def segments() -> list[Panel]:
    def by_segment(title: str, name: str, unit: str, matchers: str) -> Panel:
        query = of_one_monitor(where(f"segment_{name}", matchers, 'field!="version"'), "field, segment")
        description = (
            "Empty unless `segments` names a field, and for classes other than the positive one and those with an "
            "objective. Past `export.max_series`, only the longest window and `all` have every busy segment."
        )
        return lines(title, description, unit, {"{{field}}: {{segment}}": query}, width=6)

    return [
        by_segment("Recall by segment", "recall", SHARE, MODEL_WINDOW_CLASS),
        by_segment("False positive rate by segment", "false_positive_rate", SHARE, MODEL_WINDOW_CLASS),
        by_segment("Precision by segment", "precision", SHARE, MODEL_WINDOW_CLASS),
        by_segment("Flag rate by segment", "flag_rate", SHARE, MODEL_WINDOW_CLASS),
    ]


def _lacking(expression: str, labels: str) -> str:
    """For series that have no such labels of their own, so that a target's are not shown in their place."""
    return f"max without ({labels}) ({expression})"


def _limit(metric: str, matchers: str = MODEL_CLASS) -> str:
    return where("objective", matchers, f'metric="{metric}"')


def _bounded(title: str, name: str, description: str) -> Panel:
    series = {
        _words(name): f"classifier_{name}{{{MODEL_WINDOW_CLASS}}}",
        "lower bound": f"classifier_{name}_lower{{{MODEL_WINDOW_CLASS}}}",
        "upper bound": f"classifier_{name}_upper{{{MODEL_WINDOW_CLASS}}}",
        "objective": _limit(name),
    }
    description += " The bounds allow for errors that come in runs."
    panel = lines(title, description, SHARE, {"{{figure}}": of_one_monitor(named(series), "figure")})
    styled(panel, _words(name), "blue")
    styled(panel, "lower bound", "super-light-blue", dashed=True)
    styled(panel, "upper bound", "super-light-blue", dashed=True)
    styled(panel, "objective", "red", dashed=True)
    return panel


def _curve(title: str, x: str, y: str) -> Panel:
    axes = {_words(name): f"classifier_curve_{name}{{{MODEL_WINDOW_CLASS}}}" for name in (x, y)}
    description = "Up to 20 real thresholds in the window, at the end of the time range."
    return curve(title, description, of_one_monitor(named(axes), "figure, point"), _words(x), _words(y))


def _table(title: str, description: str, figures: dict[str, str], labels: list[str], width: int) -> Panel:
    query = of_one_monitor(named(figures), ", ".join(["figure", *labels]))
    # Grafana would merge a row that lacks a label into one that has it.
    for label in (each for each in labels if each in _OPTIONAL_LABELS):
        query = f'label_replace({query}, "{label}", "-", "{label}", "")'
    return rows(title, description, query, labels, list(figures), width)


def _figures(names: list[str], matchers: str = MODEL_WINDOW_CLASS) -> dict[str, str]:
    return {_words(name): figure(name, matchers) for name in names}


def _words(name: str) -> str:
    return name.replace("_", " ")
