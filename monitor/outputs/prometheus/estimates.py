"""The series about estimates, beside the estimated figures themselves."""

from monitor.outputs.prometheus.families import Families
from monitor.snapshot import ModelView
from monitor.stats.estimates import METRICS
from monitor.tracking.segments import WHOLE
from monitor.tracking.window_metrics import WindowMetrics
from monitor.tracking.windows import ALL

_RECORD = {
    "checked": "How many of the latest estimates were checked against their labels.",
    "mean_error": "Their mean absolute error.",
    "held": "The share of their intervals that held what the labels showed.",
}


def add_early_warnings(families: Families, model: ModelView) -> None:
    raised = {(each.class_, each.metric): each.value for each in model.standing.early_warnings}
    for verdict in model.standing.verdicts:
        objective = verdict.objective
        if objective.metric in METRICS and verdict.segment == WHOLE:
            labels = {"model": model.name, "class": verdict.class_ or "", "metric": objective.metric}
            value = raised.get((labels["class"], objective.metric))
            help = "1 while an estimate warns that the objective will be missed."
            families.gauge("objective_estimate_missed", help, labels, value is not None)
            families.gauge("objective_estimate", "The estimate that warns.", labels, value)


def add_estimates(families: Families, result: WindowMetrics) -> None:
    found, model = result.estimates.findings, {"model": result.model}
    if (reason := found.reasons.get(result.window)) not in (None, "no_scores", "fully_labelled"):
        help = "1 while a window lacks labels, and has no estimate."
        families.gauge("estimate_unavailable", help, model | {"window": result.window, "reason": str(reason)}, 1)
    for metric, record in found.records.items() if result.window == ALL else ():
        for name, help in _RECORD.items():
            families.gauge(f"estimate_{name}", help, model | {"metric": metric}, getattr(record, name))
