"""Builds the Grafana dashboard. `python -m tools.dashboard` rewrites the committed JSON."""

import json
from pathlib import Path

from grafana_foundation_sdk.builders.dashboard import Dashboard, Row
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.models.dashboard import DashboardCursorSync

from tools.dashboard import health, model
from tools.dashboard.variables import variables

PATH = Path(__file__).parents[2] / "config/grafana/dashboards/classifier-monitor.json"

ROWS = {
    "Objectives": model.objectives,
    "Estimates, ahead of the labels": model.estimates,
    "Versions": model.versions,
    "Incidents": model.incidents,
    "Predictions and labels": model.counts,
    "Scores": model.scores,
    "Drift": model.drift,
    "Segments": model.segments,
    "All models": health.models,
    "The monitor": health.monitors,
}


def render() -> str:
    dashboard = (
        Dashboard("Classifier monitor")
        .uid("classifier-monitor")
        .description("How deployed classifiers are doing. A gap in a line means that the figure is undefined.")
        .tags(["classifier-monitor"])
        .readonly()
        .tooltip(DashboardCursorSync.CROSSHAIR)
        .time("now-1h", "now")
        .refresh("10s")
        .variables([*variables()])
    )
    for title, panels in ROWS.items():
        dashboard.with_row(Row(title))
        for panel in panels():
            dashboard.with_panel(panel)
    built = dashboard.build()
    for number, placed in enumerate(built.panels or [], 1):
        placed.id_val = number
    return json.dumps(built, cls=JSONEncoder, indent=2, sort_keys=True) + "\n"
