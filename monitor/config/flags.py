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
    return {FLAGS[name.replace("_", "-")][0]: value for name, value in flags.items()}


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
