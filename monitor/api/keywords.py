"""Keywords to settings."""

import os
from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any, Literal, SupportsFloat, SupportsInt, TypedDict

from monitor.config.flags import READING, by_setting, with_limits
from monitor.config.load import VARIABLES, load_settings
from monitor.config.settings import Settings
from monitor.sources.frames import plain

_PLURALS = {"windows": "window", "segments": "segment"}
KEYWORDS = ["config", "min_recall", "max_fpr", *(flag.replace("-", "_") for flag in READING), *_PLURALS]


class Keywords(TypedDict, total=False):
    """`KEYWORDS`, for type checkers and editors."""

    config: str | os.PathLike[str] | Mapping[str, Any] | None
    min_recall: float | None
    max_fpr: float | None
    actual: str | list[str] | None
    predicted: str | list[str] | None
    score: str | list[str] | None
    scores: str | Iterable[str] | Mapping[Any, str] | None
    timestamp: str | list[str] | None
    id: str | list[str] | None
    weight: str | list[str] | None
    entity: str | list[str] | None
    by_incident: bool | None
    positive: str | SupportsInt | None
    classes: Iterable[str | int] | None
    threshold: SupportsFloat | None
    score_direction: Literal["higher", "lower"] | None
    score_of: Literal["positive", "predicted"] | None
    window: str | int | Iterable[str | int] | None
    windows: Iterable[str | int] | None
    segment: str | Iterable[str] | None
    segments: Iterable[str] | None


def settings_for(caller: str, keywords: Mapping[str, Any]) -> Settings:
    for name in (each for each in keywords if each not in KEYWORDS):
        raise unexpected(caller, name, KEYWORDS)
    for plural, flag in _PLURALS.items():
        if plural in keywords and flag in keywords:
            raise TypeError(f"{caller}() takes {flag!r} or {plural!r}, not both")
    config = keywords.get("config")
    flags = {_PLURALS.get(name, name): plain(value) for name, value in keywords.items() if name != "config"}
    min_recall, max_fpr = flags.pop("min_recall", None), flags.pop("max_fpr", None)
    # The others stay, since a file that is shared with the service may refer to them for its secrets.
    environ = {name: value for name, value in os.environ.items() if name not in VARIABLES}
    config = plain(config) if config is None or isinstance(config, Mapping) else Path(config)
    return with_limits(load_settings(config, by_setting(flags), environ, origin="keywords"), min_recall, max_fpr)


def unexpected(caller: str, name: str, known: list[str]) -> TypeError:
    near = get_close_matches(name, known, n=1, cutoff=0.75)
    advice = f"did you mean {near[0]!r}?" if near else f"it takes {', '.join(known)}"
    return TypeError(f"{caller}() got an unexpected keyword {name!r}; {advice}")
