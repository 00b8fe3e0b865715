"""The text report's sections on incidents."""

import math
from collections.abc import Iterator

from monitor.outputs.names import metric_name, window_name
from monitor.outputs.sentences import headline, span
from monitor.outputs.text_tables import Cell, section, table
from monitor.snapshot import ModelView
from monitor.text import moment
from monitor.tracking.incident_view import IncidentView
from monitor.tracking.segments import WHOLE
from monitor.tracking.windows import ALL

_MOST_ROWS = 20
_COLUMNS = {
    "incidents": "incidents",
    "incidents_caught": "caught",
    "false_alarms": "false alarms",
    "false_alarms_per_day": "a day",
    "incident_f1": "incident F1",
}


def incident_sections(model: ModelView) -> Iterator[str]:
    if (view := model.incidents) is None:
        return
    if not view.withheld(ALL):
        figures = view.figures(WHOLE.field, 0, ALL)
        known = [(metric_name(name), value) for name, value in figures.items() if value is not None]
        yield from section("By incident", [headline(figures), *table(known)])
        yield from _incidents(view)
    yield from _thresholds(view)
    if not view.withheld(ALL):
        results = [each for each in model.results() if not each.window.isdecimal()]
        windows = [
            ([window_name(each.window)], each) for each in results if each.segment == WHOLE and each.window != ALL
        ]
        segments = [(list(each.segment), each) for each in results if each.segment != WHOLE and each.window == ALL]
        for title, names, own in (("window", ["window"], windows), ("segment", ["field", "value"], segments)):
            rows: list[list[Cell]] = [[*name, *map(each.incident_figures.get, _COLUMNS)] for name, each in own]
            yield from section(f"Incidents by {title}", table(rows, [*names, *_COLUMNS.values()]))


def _incidents(view: IncidentView) -> Iterator[str]:
    found = view.findings
    when, long = (moment, span) if found.has_times else ("event {:,.0f}".format, "{:,.0f} events".format)
    every = sorted(found.incidents.rows(), key=lambda each: (not math.isnan(each[3]), each[1]))
    has_entities = any(entity for entity, *_ in every)
    rows: list[list[Cell]] = [
        [
            *[entity or ("(all)" if entity is None else "(none)")] * has_entities,
            when(start),
            when(end) if math.isfinite(end) else "open",
            ("missed" if end <= found.seen.newest or not view.diagnosis.is_live else "not yet")
            if math.isnan(detected)
            else f"after {long(detected - start)}"
            if detected > start
            else "at once",
        ]
        for entity, start, end, detected in every[:_MOST_ROWS]
    ]
    title = "Incidents, missed ones first" + f" ({len(rows)} of {len(every):,})" * (len(every) > len(rows))
    yield from section(title, table(rows, [*["entity"] * has_entities, "start", "end", "caught"]))


def _thresholds(view: IncidentView) -> Iterator[str]:
    every, step = view.advice, math.ceil(len(view.advice) / _MOST_ROWS)
    best = max(every, key=lambda each: each["incident_f1"] or 0, default=None)
    meeting = [each for each in every if each["meets_objectives"]]
    wanted = [best, *every[-1:], *meeting[:1], *meeting[-1:]]
    rows: list[list[Cell]] = [
        [
            each["incidents_caught"],
            repr(each["threshold"]),
            *(each[name] for name in ("false_alarms", "false_alarms_per_day", "false_positive_rate", "incident_f1")),
            *["yes" if each["meets_objectives"] else "no"] * (each["meets_objectives"] is not None),
        ]
        for place, each in enumerate(every)
        if place % step == 0 or each in wanted
    ]
    header = ["caught", "threshold", "false alarms", "a day", "FPR", "incident F1", "meets the objectives"]
    lines = table(rows, header[: len(rows[0])]) if rows else []
    lines += [f"The JSON report has all {len(every):,}."] * (len(every) > len(rows))
    side = "<=" if view.diagnosis.settings.score_direction == "lower" else ">="
    yield from section(f"Thresholds by incident (flagged at score {side} threshold)", lines)
