"""The settings on which a worker and the monitor must agree, for their tallies to add up."""

from typing import Any

import msgspec

from monitor.config.settings import Settings, overlap


def terms_of(settings: Settings, model: str) -> dict[str, Any]:
    own = settings.for_model(model)
    return {
        "kafka.topic": settings.kafka.topics,
        **settings.fields.counted,
        "positive": own.positive or "1",
        "classes": own.classes or None,
        "score_direction": own.score_direction or "higher",
        "score_of": own.score_of or "positive",
        "label_map": msgspec.to_builtins(settings.label_map),
        "windows": sorted(set(settings.time_windows.values())),
        "segments": sorted(settings.segment_fields),
    }


def disagreement(theirs: dict[str, Any], own: dict[str, Any]) -> str | None:
    """The first setting that rules a summary out.

    So that processes can be changed one at a time, workers may have more windows and segments, and need only share
    a topic, and a path for each field.
    """
    for setting, value in own.items():
        other = theirs.get(setting)
        if setting in ("windows", "segments"):
            agrees = {*value} <= {*(other or [])}
        else:
            agrees = overlap(value, other) if setting.startswith(("kafka.", "fields.")) else value == other
        if not agrees:
            return setting
    return None
