"""The flags that stand for settings."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from monitor.config.load import load_settings
from monitor.config.settings import ModelSettings, Objective, Settings
from monitor.errors import MonitorError

# Each flag that stands for a setting: the setting, and what the flag takes (None for a switch) and does.
FLAGS: dict[str, tuple[str, str | None, str]] = {
    "bootstrap-servers": ("kafka.bootstrap_servers", "HOST:PORT", "Kafka's address. [default: localhost:9092]"),
    "topic": ("kafka.topic", "NAME", "A topic of events; repeatable. [default: predictions]"),
    "labels-topic": ("kafka.labels_topic", "NAME", "A topic of labels, to be joined by id."),
    "incidents-topic": ("kafka.incidents_topic", "NAME", "A topic of true incidents, as ranges of time."),
    "summary-topic": ("kafka.summary_topic", "NAME", "The topic that carries workers' tallies."),
    "client": ("kafka.client", "NAME", "kafka-python or librdkafka. [default: kafka-python]"),
    "listen": ("listen", "HOST:PORT", "Where to serve. [default: 127.0.0.1:8710]"),
    "state-dir": ("state_dir", "FOLDER", "Where checkpoints go. [default: under ~/.local/state]"),
    "actual": ("fields.actual", "FIELD", "The field with the true class. [default: actual]"),
    "predicted": ("fields.predicted", "FIELD", "The field with the predicted class. [default: predicted]"),
    "score": ("fields.score", "FIELD", "The field with the score. [default: score]"),
    "scores": (
        "fields.scores",
        "[CLASS=]FIELD,...",
        "Scores for each class: cat=p_cat,dog=p_dog; or fields named after the classes, as cat,dog; or one field that "
        "holds them all. Repeatable. [default: scores]",
    ),
    "timestamp": ("fields.timestamp", "FIELD", "The field with the event's time."),
    "id": ("fields.id", "FIELD", "The field by which labels are joined. [default: id]"),
    "weight": ("fields.weight", "FIELD", "In a sampled log, the field with how many events each stands for."),
    "entity": ("fields.entity", "FIELD", "The field that says whose time series an event is in. Turns incidents on."),
    "by-incident": ("incidents.enabled", None, "Count incidents caught and false alarms, as well as events."),
    "positive": ("positive", "CLASS", "The class that the score speaks for."),
    "classes": ("classes", "CLASS", "A class; repeat for each. [default: discovered]"),
    "threshold": ("threshold", "SCORE", "Derives the prediction of an event that has none; in `report`, of all."),
    "score-direction": ("score_direction", "higher|lower", "Which scores mean positive. [default: higher]"),
    "score-of": ("score_of", "positive|predicted", "The class that the score is for. [default: positive]"),
    "window": ("windows", "SIZE", "A duration or a number of events; repeatable. [default: 5m 1h 24h 10000]"),
    "segment": ("segments", "FIELD", "A field to break the figures down by; repeatable."),
}
READING = [flag for flag, (setting, *_) in FLAGS.items() if not setting.startswith(("kafka.", "listen", "state_dir"))]
"""Those that say how events are read, wherever they come from. They are the Python API's keywords too."""


def variable_for(name: str) -> str:
    """Of a flag, or of a setting."""
    return "MONITOR_" + name.upper().replace("-", "_")


def settings_from(
    config: Path | Mapping[str, object] | None,
    min_recall: float | None = None,
    max_fpr: float | None = None,
    **flags: Any,
) -> Settings:
    variables = [variable_for(flag) for flag in (*FLAGS, "config", "min-recall", "max-fpr")]
    return with_limits(load_settings(config, by_setting(flags), flag_variables=variables), min_recall, max_fpr)


def by_setting(flags: Mapping[str, object]) -> dict[str, object]:
    given = {**flags, "scores": _score_fields(flags.get("scores"))}
    return {FLAGS[name.replace("_", "-")][0]: value for name, value in given.items()}


def _score_fields(given: object) -> object:
    """`--scores` as `fields.scores` takes it: one field, or a mapping of class to field."""
    if not given or isinstance(given, Mapping):
        return given or None
    items = [
        part.strip()
        for each in (given if isinstance(given, list | tuple) else [given])
        for part in str(each).split(",")
    ]
    if len(items) == 1 and "=" not in items[0]:
        return items[0]
    fields: dict[str, str] = {}
    for item in items:
        name, field = map(str.strip, item.split("=", 1) if "=" in item else (item, item))
        if not (name and field):
            raise MonitorError(f"--scores takes CLASS=FIELD or FIELD, as in cat=p_cat,dog=p_dog, not {item!r}")
        if name in fields or field in fields.values():
            raise MonitorError(f"--scores names {name if name in fields else field!r} twice")
        fields[name] = field
    return fields


def with_limits(settings: Settings, min_recall: float | None, max_fpr: float | None) -> Settings:
    for flag, limit in (("--min-recall", min_recall), ("--max-fpr", max_fpr)):
        if limit is not None and not (isinstance(limit, int | float) and 0 <= limit <= 1):
            shown = f"{limit:g}" if isinstance(limit, float) else repr(limit)
            raise MonitorError(f"{flag} takes a share from 0 to 1, such as 0.8, not {shown}")
    if min_recall is not None:
        _set_objective(settings, Objective(metric="recall", min=min_recall))
    if max_fpr is not None:
        _set_objective(settings, Objective(metric="false_positive_rate", max=max_fpr))
    return settings


def _set_objective(settings: Settings, new: Objective) -> None:
    """It replaces the file's objective on the same metric for the positive class, in every model."""

    def with_it(given: list[Objective] | None, resolved: ModelSettings) -> list[Objective]:
        """The others stay as given, since a model that inherits them may spell their classes otherwise."""
        same = [(new.metric, class_, False) for class_ in (None, resolved.positive or "1")]
        pairs = zip(given or [], resolved.objectives or [], strict=True)
        return [own for own, each in pairs if (each.metric, each.class_, each.per_segment) not in same] + [new]

    for name, own in settings.models.items():
        if own and own.objectives is not None:
            own.objectives = with_it(own.objectives, settings.for_model(name))
    settings.objectives = with_it(settings.objectives, settings.for_model(""))
