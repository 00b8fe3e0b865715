"""What the settings say of a table's columns."""

from collections.abc import Iterable
from dataclasses import dataclass

from monitor.config.settings import Field, Settings, listed

NOT_AVAILABLE = frozenset({"NA", "N/A", "n/a"})


@dataclass(frozen=True)
class Roles:
    labels: frozenset[str] = frozenset()
    scores: frozenset[str] = frozenset()
    groups: frozenset[str] = frozenset()
    """The segments, the model and the entity."""
    named: frozenset[str] = frozenset()
    """The labels that the settings name."""
    has_classes: bool = False
    na_is_text: frozenset[str] = frozenset()
    """Segments, where NA may be North America; and the label fields, if the settings name NA as a label."""

    @staticmethod
    def of_a_sheet(entity_fields: list[str]) -> "Roles":
        return Roles(na_is_text=frozenset(entity_fields))

    @staticmethod
    def of(settings: Settings) -> "Roles":
        fields, models = settings.fields, settings.for_each_model
        named = {*settings.label_map.actual, *settings.label_map.predicted}
        named.update(name for each in models for name in (*(each.classes or []), each.positive) if name)
        labels = _paths([fields.actual, fields.predicted, settings.labels.fields.actual or []])
        return Roles(
            labels,
            frozenset(fields.score_paths),
            _paths([*settings.segment_fields.values(), fields.model, fields.entity or []]),
            frozenset(named),
            any(each.classes for each in models),
            _paths(
                [
                    *settings.segment_fields.values(),
                    fields.entity or [],
                    *(() if NOT_AVAILABLE.isdisjoint(map(str.upper, named)) else labels),
                ]
            ),
        )


def _paths(fields: Iterable[Field]) -> frozenset[str]:
    return frozenset(path for field in fields for path in listed(field))
