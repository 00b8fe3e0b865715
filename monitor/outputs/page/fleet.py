"""A row for each model, worst first: its verdict, a few rates, one trend, and how fresh it is."""

from collections.abc import Mapping

from monitor.outputs.cautions import last_real_label
from monitor.outputs.headlines import Headline
from monitor.outputs.page.selection import Menu, View
from monitor.outputs.page.trends import trends_of
from monitor.outputs.report import Json
from monitor.snapshot import ModelView, Snapshot
from monitor.stats.confusion import HITS_AND_MISSES
from monitor.tracking.segments import WHOLE
from monitor.tracking.window_metrics import source_of
from monitor.tracking.windows import ALL

_BY_INCIDENT = ("incident_recall", "false_alarms_per_day")


def fleet_rows(snapshot: Snapshot, headlines: Mapping[ModelView, Headline], live: bool) -> list[Json]:
    return [_row(snapshot, Menu(model, live), headline) for model, headline in headlines.items()]


def _row(snapshot: Snapshot, menu: Menu, headline: Headline) -> Json:
    """Its figures are those of the view on which the model's own page opens."""
    model, view = menu.model, menu.view({})
    result, code = view.result, view.code
    judged = [each for each in view.verdicts if each.segment in (WHOLE, result.segment)]
    breached = [each.objective.metric for each in view.breaches if not each.objective.is_by_incident]
    metrics = list(dict.fromkeys([*HITS_AND_MISSES, *breached]))
    figures = {} if code is None or not menu.has_figures_by_event else result.figures([code], metrics)[code]
    return {
        "selection": view.selection,
        "headline": headline,
        "rates": figures | {name: value for name, value in result.incident_figures.items() if name in _BY_INCIDENT},
        "limits": {each.objective.metric: each.objective.limits for each in judged},
        "trend": _trend(snapshot, menu, view, next((each for each in breached if each in HITS_AND_MISSES), "recall")),
        "last_event": model.last_event,
        "last_label": last_real_label(model),
    }


def _trend(snapshot: Snapshot, menu: Menu, view: View, metric: str) -> Json | None:
    """Over the shortest window that reaches back to the first event, or else the longest time window."""
    if (code := view.code) is None:
        return None
    segment, names = view.result.segment, snapshot.settings.time_windows_by_length
    segment = WHOLE if menu.model.settings.is_version(segment.field) else segment
    windows = [menu.results[segment, name] for name in names if name in menu.windows]
    longest = next((each for each in windows if each.is_partial), windows[-1] if windows else view.result)
    if segment == WHOLE and not (menu.live and windows and not longest.is_partial):
        longest = menu.results[WHOLE, ALL]
    if metric in longest.withholds(code):
        return None
    found = trends_of(snapshot, source_of(metric, longest, code), code, [metric])
    return found and found["rates"][metric] | {"metric": metric, "span": found["span"], "window": longest.window}
