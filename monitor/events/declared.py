"""The columns of an event. One that is declared here reaches the ledger, the join and the checkpoint."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import starmap
from zoneinfo import ZoneInfo

import numpy as np

from monitor.config.settings import Field, Settings, listed
from monitor.events.class_scores import lose_the_reordered, read_class_scores, side_by_side, vectors_of
from monitor.events.fields import Unpacked
from monitor.events.paths import sibling
from monitor.events.readers import Spell, read_entities, read_ids, read_names, read_scores, read_times, read_weights
from monitor.events.records import as_list
from monitor.stats.columns import Column, Names
from monitor.stats.events import MISSING_SEGMENT, SEGMENT
from monitor.text import folded, name_of, written_label

_LISTS_OF_CLASSES = ("labels", "classes", "names")  # As Hugging Face, TensorFlow Serving and Seldon call them.


@dataclass(frozen=True)
class Declared:
    name: str
    fields: Sequence[Field]
    """Where in a record it is read from."""
    read: Callable[[Unpacked], Column | None]
    predicts: bool = False
    """An event needs a value in one such column."""


def declared_columns(settings: Settings, joins_labels: bool) -> list[Declared]:
    fields, spell_predicted = settings.fields, label_spelling(settings.label_map.predicted, settings)
    return [
        names("predicted", fields.predicted, spell_predicted, predicts=True),
        numbers("score", fields.score, predicts=True),
        _scores_side_by_side(fields.scores)
        if isinstance(fields.scores, dict)
        else _vectors(fields.scores, settings, spell_predicted),
        names("model", fields.model),
        names("actual", fields.actual, label_spelling(settings.label_map.actual, settings)),
        *([_times(fields.timestamp, settings)] if fields.timestamp else []),
        *starmap(_segment, settings.segment_fields.items()),
        *([_weights(fields.weight)] if fields.weight else []),
        *([_entities(fields.entity)] if fields.entity else []),
        *([_ids(fields.id)] if joins_labels else [_raw_ids(fields.id)] if settings.examples.keeps_ids else []),
    ]


def shown(field: Field) -> str:
    return " or ".join(listed(field))


def numbers(name: str, field: Field, predicts: bool = False) -> Declared:
    return Declared(name, [field], lambda each: read_scores(each.at(field), shown(field), each.sieve), predicts)


def names(name: str, field: Field, spell: Spell = name_of, predicts: bool = False) -> Declared:
    return Declared(name, [field], lambda each: read_names(each.at(field), shown(field), spell, each.sieve), predicts)


def ids_in(events: Unpacked, field: Field, setting: str) -> list[str | None]:
    return read_ids(events.at(field, "numbered"), shown(field), setting, events.sieve)


def label_spelling(label_map: Mapping[str, str | None], settings: Settings) -> Spell:
    """Spells a label, then maps it: by its exact spelling, or else in any letter case, or else as yes is 1.

    The last is not tried for a label that some model lists among many classes.
    """
    exact = {written_label(source): written_label(target) for source, target in label_map.items()}
    any_case = {source.casefold(): target for source, target in exact.items() if source}
    any_word = {folded(source): target for source, target in any_case.items()}
    models = settings.for_each_model
    own_names = {name.casefold() for each in models if not each.folds_words for name in each.classes or []}

    def spell(value: object) -> str | None:
        if (label := written_label(value)) in exact:
            return exact[label]
        if label is None or not exact:
            return label
        if (key := label.casefold()) in any_case:
            return any_case[key]
        return label if key in own_names else any_word.get(folded(key), label)

    return spell


def _scores_side_by_side(fields: dict[str, Field]) -> Declared:
    def read(events: Unpacked) -> Column | None:
        columns = {}
        for name, field in fields.items():
            if (label := written_label(name)) and (values := events.at(field)) is not None:
                columns[label] = shown(field), values
        return side_by_side(columns, events.sieve)

    return Declared("scores", list(fields.values()), read, predicts=True)


def _vectors(field: Field, settings: Settings, spell: Spell) -> Declared:
    named = settings.fields.score_classes
    orders = [each.classes for each in settings.for_each_model if each.classes]
    beside = [sibling(path, name) for path in listed(field) for name in _LISTS_OF_CLASSES if orders and not named]

    def read(events: Unpacked) -> Column | None:
        # One set of scores cannot be that of each event in a batch.
        if (values := events.at(field, "never")) is None:
            return None
        vectors = vectors_of(
            values, events.at(named) if named else None, shown(field), shown(named or ""), events.sieve
        )
        for path in beside:
            if (lists := events.at(path)) is not None:
                lose_the_reordered(vectors, lists, path, orders, spell, events.sieve)
        return read_class_scores(vectors, shown(field), spell, events.sieve)

    return Declared("scores", [field, *([named] if named else beside)], read, predicts=True)


def _times(field: Field, settings: Settings) -> Declared:
    zone, order = ZoneInfo(settings.timezone), settings.date_order
    return Declared("time", [field], lambda each: read_times(each.at(field), shown(field), zone, order, each.sieve))


def _segment(name: str, field: Field) -> Declared:
    def read(events: Unpacked) -> Names:
        column = read_names(events.at(field), shown(field), name_of, events.sieve)
        return Names(column.codes, [value or MISSING_SEGMENT for value in column.names])

    return Declared(SEGMENT + name, [field], read)


def _weights(field: Field) -> Declared:
    return Declared("weight", [field], lambda each: read_weights(each.at(field), shown(field), each.sieve))


def _entities(field: Field) -> Declared:
    return Declared("entity", [field], lambda each: read_entities(each.at(field), shown(field), each.sieve))


def _ids(field: Field) -> Declared:
    return Declared("id", [field], lambda each: np.array(ids_in(each, field, "fields.id"), dtype=object))


def _raw_ids(field: Field) -> Declared:
    """An event counts without one, and only an example's is ever spelled."""

    def read(events: Unpacked) -> Column | None:
        values = events.at(field, "numbered")
        return None if values is None else np.fromiter(as_list(values), object, len(values))

    return Declared("id", [field], read)
