"""Estimates in words, and in the JSON report."""

from typing import Any

from monitor.alerting.early_warnings import EarlyWarning
from monitor.outputs.names import capitalised, counted, figure, in_window, metric_name, window_name
from monitor.outputs.sentences import subject_of
from monitor.outputs.text_tables import Cell, shown, table
from monitor.snapshot import ModelView
from monitor.tracking.estimates import REASONS
from monitor.tracking.windows import ALL

_GOES_WITHOUT_SAYING = ("no_scores", "fully_labelled", "no_predictions")


def describe_warning(warning: EarlyWarning) -> str:
    value, at_best = figure(warning.value, 1, warning.limit), figure(warning.bound, warning.limit)
    return (
        f"{capitalised(subject_of(warning.metric, warning.class_))} is estimated at {value} "
        f"{in_window(warning.window)}, and {at_best} at best; the objective is {warning.limit:g}. "
        "This is not a measurement."
    )


def estimates_json(model: ModelView) -> dict[str, Any]:
    found = model.estimates.findings
    return {
        "unavailable": dict(found.reasons),
        "learnt_until": found.learnt_until,
        "checks": {metric: record._asdict() for metric, record in found.records.items()},
        "warnings": [
            {name: getattr(each, name) for name in ("metric", "window", "value", "bound", "since")}
            | {"message": describe_warning(each)}
            for each in model.standing.early_warnings
        ],
    }


def estimate_lines(model: ModelView) -> list[str]:
    found = model.estimates.findings
    rows: list[list[Cell]] = [
        [window_name(window), metric_name(metric), *interval]
        for window, own in found.intervals.items()
        for metric, interval in own.items()
    ]
    lines = table(rows, ["window", "metric", "estimate", "from", "to"])
    lines += (
        f"Checked against labels {counted(each.checked, 'time')}, {metric_name(metric)} was off by "
        f"{shown(each.mean_error)} on average, and its interval held in {each.held:.0%}."
        for metric, each in found.records.items()
    )
    if rows and not found.records:
        lines.append("No estimate has been checked against labels, so these intervals may be too narrow.")
    reason = found.reasons.get(ALL)
    if not rows and reason and reason not in _GOES_WITHOUT_SAYING and model.diagnosis.counts.labelled:
        lines.append(f"There are none: {REASONS[reason]}.")
    return lines + [describe_warning(each) for each in model.standing.early_warnings]
