"""The page's data. The live page gets one view at a time, and a saved report carries many, in the same form."""

import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

import numpy as np

from monitor.alerting.objectives import Verdict
from monitor.outputs.page import answers, incidents, rates, reasons, scores
from monitor.outputs.page.selection import (
    Menu,
    View,
    has_present_breach,
    has_warning,
    label_delay,
    model_named,
    selection_of,
)
from monitor.outputs.page.timeline import live_story
from monitor.outputs.report import Json, overview
from monitor.snapshot import ModelView, Snapshot
from monitor.stats.arrays import as_count
from monitor.tracking.window_metrics import WindowMetrics

_LIVE_CUTS = 500
_LARGEST_MATRIX = 20
_COMMONEST_CONFUSIONS = 10
_WEAKEST_CLASSES = 10


def live_data(snapshot: Snapshot, wanted: Mapping[str, str]) -> Json:
    """`wanted` is the page's URL query, with the `threshold` at which its slider stands."""
    if not snapshot.models:
        return frame(snapshot, []) | {"selection": None, "scopes": [], "views": [], "stories": []}
    menu = Menu(model_named(snapshot, wanted.get("model")), live=True)
    view, held = menu.view(wanted), []
    with suppress(ValueError):
        held = list(filter(math.isfinite, [float(wanted.get("threshold", ""))]))
    stories = live_story(menu.model, wanted.get("entity"))
    entity = {"entity": stories[0]["timelines"][0]["entity"]} if stories else {}
    return frame(snapshot, [menu]) | {
        "selection": view.selection | entity,
        "stories": stories,
        "scopes": [scope_data(menu.model, view.result)],
        "views": [view_data(snapshot, view, _LIVE_CUTS, held)],
    }


def frame(snapshot: Snapshot, menus: list[Menu]) -> Json:
    """What does not depend on the window, segment or class. Only the models of `menus` are told in full."""
    summary = overview(replace(snapshot, models=[menu.model for menu in menus]))
    del summary["incidents"]  # These two can be long, and the page has its own choice of each.
    for model in summary["models"]:
        del model["incident_thresholds"]
    verdicts = (verdict for menu in menus for verdict in menu.model.standing.verdicts)
    for objective, verdict in zip(summary["objectives"], verdicts, strict=True):
        objective |= {"is_echo": verdict.is_echo, "is_former": verdict.former == "alone"}
    return {
        "overview": summary,
        "models": [
            {
                "name": model.name,
                "breached": has_present_breach(model),
                "warned": has_warning(model) and not has_present_breach(model),
                "last_event": model.last_event,
            }
            for model in snapshot.models
        ],
        "menus": [menu.as_json() | {"incident_advice": incidents.advice(menu.model)} for menu in menus],
        "confidence": snapshot.settings.confidence,
        "window_seconds": snapshot.settings.time_windows,
    }


def scope_data(model: ModelView, result: WindowMetrics) -> Json:
    """What a window of a model or segment shows for all its classes."""
    return {
        "selection": selection_of(result),
        "predictions": result.predictions,
        "labelled": result.counts.labelled,
        "logged": _logged(result) if model.settings.fields.weight else None,
        "label_delay": label_delay(result),
        "withheld": reasons.why_withheld(result),
        "why_no_counts": reasons.why_no_counts(result),
        "figures": result.model_figures,
        "incidents": incidents.by_incident(model, result),
        "class_count": len(result.codes),
        "matrix": _matrix(result) if len(result.matrix_codes) <= _LARGEST_MATRIX else None,
        "confusions": _commonest_confusions(result),
        "weakest": [_class_row(result, code) for code in weakest_classes(result)[:_WEAKEST_CLASSES]],
    }


def _logged(result: WindowMetrics) -> Json:
    counts = result.frozen.counts
    return {"predictions": counts.predictions[result.place], "labelled": counts.labelled[result.place]}


def view_data(snapshot: Snapshot, view: View, most_cuts: int, held: list[float]) -> Json:
    result, code = view.result, view.code
    if code is None:
        return {"selection": view.selection, "figures": {}, "reasons": {}}
    breach = view.breach
    advice, calibration = result.thresholds(code), result.calibration(code)
    since_change = answers.since_change(view, code)
    offered = [*(advice or {}).values(), ((since_change or {}).get("advice") or {}).get("meets_objectives")]
    advised = [cut["threshold"] for cut in offered if cut]
    return {
        "selection": view.selection,
        "figures": result.class_figures.get(code, {}),
        "reasons": reasons.why_undefined(result, code) | {"scores": reasons.why_no_scores(result, code)},
        "why_no_estimates": reasons.why_no_estimates(result, code),
        "trends": rates.trends(snapshot, view, code),
        "review_trends": rates.review_trends(snapshot, view, code),
        "segments": rates.worst_segments(view, code),
        "versions": rates.versions(view, code),
        "advice": advice,
        "since_change": since_change,
        "how_bad": breach and _how_bad(breach),
        "commonest_entity": (
            incidents.commonest_entity(view.model, breach) if breach and breach.objective.is_by_incident else None
        ),
        "cuts": scores.cuts(result, code, most_cuts, advised + held),
        "distribution": scores.distribution(result, code),
        "reliability": calibration and calibration.reliability(),
    }


def _how_bad(breach: Verdict) -> Json:
    """A window that reaches back before the change makes it look milder."""
    worst = breach.since_onset or breach
    return {"metric": breach.objective.metric, "value": worst.value, "bound": worst.bound, "cut_at": worst.cut_at}


def weakest_classes(result: WindowMetrics) -> list[int]:
    """Those that are missed most often come first."""
    return sorted(result.codes, key=lambda code: -result.counts.fn[code])


def _class_row(result: WindowMetrics, code: int) -> Json:
    figures = result.class_figures[code]
    return {"class": result.diagnosis.classes[code]} | {name: figures[name] for name in ("fn", "recall", "precision")}


def _matrix(result: WindowMetrics) -> Json:
    names = [result.diagnosis.classes[code] for code in result.matrix_codes]
    counts = {(actual, predicted): count for actual, predicted, count in result.cells}
    return {"classes": names, "rows": [[counts.get((actual, each), 0) for each in names] for actual in names]}


def _commonest_confusions(result: WindowMetrics) -> list[tuple[str, str, float]]:
    names = result.diagnosis.classes
    actual, predicted, counts = result.confusion.cells()
    errors = np.flatnonzero(actual != predicted)
    rows = errors[np.argsort(-counts[errors], kind="stable")[:_COMMONEST_CONFUSIONS]]
    return [(names[actual[row]], names[predicted[row]], as_count(float(counts[row]))) for row in rows]
