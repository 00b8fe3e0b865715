"""`evaluate`: what `monitor report` does, for a frame or a file."""

import os
from typing import Unpack

from monitor.api.keywords import Keywords, settings_for
from monitor.api.report import Report
from monitor.evaluation import Input, snapshot_of
from monitor.sources.frames import Frame


def evaluate(
    events: object,
    *,
    labels: object = None,
    incidents: object = None,
    no_times: bool = False,
    **keywords: Unpack[Keywords],
) -> Report:
    """The figures for a pandas, Polars or Arrow table, a dict of arrays, or a file's path.

    Keywords are the flags of `monitor report`. `config` is a path or a dict of settings, and `labels` is a second table
    or file, to be joined by id. `incidents` is one of true incidents, each with a start and an end.
    Raises MonitorError for settings or data that cannot be used.
    """
    settings, advice = settings_for("evaluate", keywords), list[str]()
    own, apart = _input("the frame", events), None if labels is None else _input("the frame of labels", labels)
    rethreshold = keywords.get("threshold") is not None
    ranges = None if incidents is None else _input("the frame of incidents", incidents)
    snapshot = snapshot_of(
        settings, own, apart, ranges, times=not no_times, rethreshold=rethreshold, warn=advice.append
    )
    return Report(
        snapshot, advice, own if isinstance(own, str) else "a frame", apart if isinstance(apart, str) else None
    )


def _input(name: str, given: object) -> Input:
    return os.fspath(given) if isinstance(given, str | os.PathLike) else Frame(name, given)
