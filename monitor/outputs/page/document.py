"""Puts the page's files together as one document, under a policy that lets nothing else load or run."""

import base64
import hashlib
import re
from functools import cache
from importlib.metadata import distribution
from importlib.resources import files
from pathlib import Path
from string import Template

import msgspec

from monitor.outputs.report import Json

_STYLES = ("theme.css", "layout.css", "parts.css")
# They share one scope. Only the last draws anything as it loads.
_SCRIPTS = (
    "dom.js",
    "words.js",
    "selection.js",
    "charts.js",
    "objectives.js",
    "answers.js",
    "figures.js",
    "estimates.js",
    "matrix.js",
    "marks.js",
    "trends.js",
    "rankings.js",
    "examples.js",
    "versions.js",
    "threshold.js",
    "curves.js",
    "timeline.js",
    "incidents.js",
    "record.js",
    "fleet.js",
    "health.js",
    "sources.js",
    "main.js",
)


@cache
def plotly_script() -> str:
    """Read as a file, since importing plotly would cost time and memory for nothing."""
    return Path(str(distribution("plotly").locate_file("plotly/package_data/plotly.min.js"))).read_text("utf-8")


@cache
def plotly_url() -> str:
    return f"assets/plotly-{distribution('plotly').version}.min.js"


@cache
def live_document() -> tuple[str, str]:
    """The document, and its Content-Security-Policy."""
    policy = _policy("'self'") + "; connect-src 'self'"
    return _document(policy, "", f'<script async src="{plotly_url()}"></script>'), policy


def saved_document(data: Json) -> str:
    # Without a "<", no name can close the element or open a comment in it.
    encoded = msgspec.json.encode(data).decode().replace("<", "\\u003c")
    return _document(
        _policy(_hash(plotly_script())),
        f'<script type="application/json" id="saved-data">{encoded}</script>',
        f"<script>{plotly_script()}</script>",
    )


def _document(policy: str, data: str, plotly: str) -> str:
    # Plotly adds a style sheet for maps, which the policy would refuse, unless an element already has its id.
    taken_ids = re.findall(r'getElementById\("([0-9a-f]{64})"\)', plotly_script())
    return Template(_joined("page.html")).substitute(
        policy=policy,
        style=_joined(*_STYLES),
        script=_joined(*_SCRIPTS),
        placeholders="".join(f'<template id="{each}"></template>' for each in taken_ids),
        data=data,
        plotly=plotly,
    )


def _policy(plotly_source: str) -> str:
    # Plotly keeps its own rules in a style element that it leaves empty.
    return (
        f"default-src 'none'; script-src {_hash(_joined(*_SCRIPTS))} {plotly_source}; "
        f"style-src {_hash(_joined(*_STYLES))} {_hash('')}; img-src data:; base-uri 'none'; form-action 'none'"
    )


def _joined(*names: str) -> str:
    return "\n".join((files(__package__) / "assets" / name).read_text("utf-8") for name in names)


def _hash(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"
