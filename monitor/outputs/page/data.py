"""The page's data. The live page gets one view at a time, and a saved report carries many, in the same form."""

import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace

from monitor.outputs import cautions
from monitor.outputs.examples import SIDES, examples_json, why_no_examples
from monitor.outputs.headlines import Headline, headline_of_all, headlines_of_uncounted, state_of, worst_first
from monitor.outputs.names import window_name
from monitor.outputs.page import comparisons, incidents, reasons, scores, trends
from monitor.outputs.page.answers import answers
from monitor.outputs.page.fleet import fleet_rows
from monitor.outputs.page.selection import Menu, View, label_delay
from monitor.outputs.page.timeline import live_story
from monitor.outputs.report import Json, overview
from monitor.snapshot import ModelView, Snapshot
from monitor.tracking.window_metrics import WindowMetrics
from monitor.tracking.windows import ALL

_MOST_UNCOUNTED = 5
_LIVE_CUTS = 500
_LARGEST_MATRIX = 20
_CHOICES = ("model", "window", "class", "segment", "entity")


def live_data(snapshot: Snapshot, wanted: Mapping[str, str]) -> Json:
    """`wanted` is the page's URL query. One that chooses nothing gets all the models, if there are several."""
    headlines = dict(worst_first(snapshot))
    if not (len(snapshot.models) == 1 or (snapshot.models and any(map(wanted.get, _CHOICES)))):
        parts: Json = {name: [] for name in ("stories", "views", *SHARED_PARTS)}
        fleet = fleet_rows(snapshot, headlines, live=True)
        return frame(snapshot, headlines, []) | parts | {"selection": None, "fleet": fleet}
    menu = Menu(min(headlines, key=lambda each: each.name != wanted.get("model")), live=True)
    view, held = menu.view(wanted), []
    with suppress(ValueError):
        held = list(filter(math.isfinite, [float(wanted.get("threshold", ""))]))
    stories = live_story(menu.model, wanted.get("entity"))
    entity = {"entity": stories[0]["timelines"][0]["entity"]} if stories else {}
    return (
        frame(snapshot, headlines, [menu])
        | {name: [shared_part(name, view)] for name in SHARED_PARTS}
        | {
            "selection": view.selection | entity,
            "stories": stories,
            "views": [view_data(snapshot, view, _LIVE_CUTS, held)],
        }
    )


def frame(snapshot: Snapshot, headlines: Mapping[ModelView, Headline], menus: list[Menu]) -> Json:
    """What does not depend on the window, segment or class. Only the models of `menus` are told in full."""
    summary = overview(replace(snapshot, models=[menu.model for menu in menus]))
    del summary["incidents"]  # These two can be long, and the page has its own choice of each.
    for model in summary["models"]:
        del model["incident_thresholds"]
    verdicts = (verdict for menu in menus for verdict in menu.model.standing.verdicts)
    for objective, verdict in zip(summary["objectives"], verdicts, strict=True):
        objective |= {"is_echo": verdict.is_echo, "state": state_of(verdict)}
    return {
        "overview": summary,
        "headline": headline_of_all(snapshot, list(headlines.values())),
        "as_of": cautions.as_of(snapshot),
        "some_rejected": cautions.some_rejected(snapshot),
        "uncounted": [f"{each}." for each in headlines_of_uncounted(snapshot)[:_MOST_UNCOUNTED]],
        "models": [{"name": model.name, "state": headlines[model].state} for model in snapshot.models],
        "menus": [menu.as_json() | _about(menu.model) | {"headline": headlines[menu.model]} for menu in menus],
        "confidence": snapshot.settings.confidence,
        "window_names": {each: window_name(each) for each in (*snapshot.settings.windows, ALL)},
        "window_seconds": snapshot.settings.time_windows,
    }


def _about(model: ModelView) -> Json:
    def class_of(name: str | None) -> str | None:
        return name if (code := model.diagnosis.code_of(name)) is None else model.diagnosis.classes[code]

    return {
        "incident_advice": incidents.advice(model),
        "last_event": model.last_event,
        "last_label": cautions.last_real_label(model),
        "revisions": [
            {"time": each.time, "before": each.before, "after": each.after}
            | {"subject": each.term.subject, "class": class_of(each.term.class_), "per_segment": each.term.per_segment}
            for each in model.revisions
        ],
    }


def _scope(view: View) -> Json:
    """What a window of a model or segment shows for all its classes."""
    model, result = view.model, view.result
    return {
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
        "confusions": comparisons.commonest_confusions(result),
        "classes": comparisons.ranked_classes(model, result) if len(result.codes) > 2 else [],
    }


def _peers(view: View) -> Json:
    if view.code is None:
        return {"segments": None, "versions": []}
    return {"segments": comparisons.ranked_segments(view, view.code), "versions": comparisons.versions(view, view.code)}


def _examples(view: View) -> Json:
    absence = why_no_examples(view.model)
    listed: Json = {outcome: examples_json(view.model, outcome, view.code, view.result.segment) for outcome in SIDES}
    return listed | {"why_none": absence and absence.words}


SHARED_PARTS: dict[str, tuple[tuple[str, ...], Callable[[View], Json]]] = {
    "scopes": (("model", "field", "segment", "window"), _scope),
    "peers": (("model", "window", "class"), _peers),
    "examples": (("model", "field", "segment", "class"), _examples),
}
"""What several views have in common: the keys of the selection on which each depends, and how it is made."""


def shared_part(name: str, view: View) -> Json:
    keys, make = SHARED_PARTS[name]
    return {"selection": {key: view.selection[key] for key in keys}} | make(view)


def view_data(snapshot: Snapshot, view: View, most_cuts: int, held: list[float]) -> Json:
    result, code = view.result, view.code
    if code is None:
        return {"selection": view.selection, "figures": {}, "reasons": {}, "answers": [], "confusions": []}
    advice, calibration = result.thresholds(code), result.calibration(code)
    answered = [answers(view, code, breach) for breach in view.breaches]
    mending = (((each["since_change"] or {}).get("advice") or {}).get("meets_objectives") for each in answered)
    advised = [cut["threshold"] for cut in (*(advice or {}).values(), *mending) if cut]
    return {
        "selection": view.selection,
        "figures": result.class_figures.get(code, {}),
        "reasons": reasons.why_undefined(result, code) | {"scores": reasons.why_no_scores(result, code)},
        "why_no_estimates": reasons.why_no_estimates(result, code),
        "trends": trends.trends(snapshot, view, code),
        "review_trends": trends.review_trends(snapshot, view, code),
        "confusions": comparisons.commonest_confusions(result, code),
        "advice": advice,
        "answers": answered,
        "cuts": scores.cuts(result, code, most_cuts, advised + held),
        "distribution": scores.distribution(result, code),
        "reliability": calibration and calibration.reliability(),
    }


def _logged(result: WindowMetrics) -> Json:
    counts = result.frozen.counts
    return {"predictions": counts.predictions[result.place], "labelled": counts.labelled[result.place]}


def _matrix(result: WindowMetrics) -> Json:
    names = [result.diagnosis.classes[code] for code in result.matrix_codes]
    counts = {(actual, predicted): count for actual, predicted, count in result.cells}
    return {"classes": names, "rows": [[counts.get((actual, each), 0) for each in names] for actual in names]}
