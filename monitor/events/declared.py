"""The columns of an event. One that is declared here reaches the ledger, the join and the checkpoint."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from zoneinfo import ZoneInfo

import numpy as np

from monitor.config.settings import Settings
from monitor.events.batch import Sieve
from monitor.events.payloads import ValuesAt
from monitor.events.readers import Spell, read_class_scores, read_ids, read_names, read_scores, read_times, side_by_side
from monitor.stats.columns import Column, Names
from monitor.stats.events import MISSING_SEGMENT, SEGMENT
from monitor.text import label_of, name_of


@dataclass(frozen=True)
class Declared:
    name: str
    paths: Sequence[str]
    """The fields of a record that it is read from."""
    read: Callable[[ValuesAt, Sieve], Column | None]
    predicts: bool = False
    """An event needs a value in one such column."""


def declared_columns(settings: Settings, joins_labels: bool) -> list[Declared]:
    fields, spell_predicted = settings.fields, label_spelling(settings.label_map.predicted)
    return [
        names("predicted", fields.predicted, spell_predicted, predicts=True),
        numbers("score", fields.score, predicts=True),
        _class_scores(fields.scores, spell_predicted),
        names("model", fields.model),
        names("actual", fields.actual, label_spelling(settings.label_map.actual)),
        *([_times(fields.timestamp, settings)] if fields.timestamp else []),
        *map(_segment, settings.segments),
        *([_ids(fields.id)] if joins_labels else []),
    ]


def numbers(name: str, path: str, predicts: bool = False) -> Declared:
    return Declared(name, [path], lambda at, sieve: read_scores(at(path), path, sieve), predicts)


def names(name: str, path: str, spell: Spell = name_of, predicts: bool = False) -> Declared:
    return Declared(name, [path], lambda at, sieve: read_names(at(path), path, spell, sieve), predicts)


def label_spelling(label_map: Mapping[str, str | None]) -> Spell:
    """Spells a label, then maps it: by its exact spelling, or else in any letter case."""
    exact = {label_of(source): label_of(target) for source, target in label_map.items()}
    folded = {source and source.casefold(): target for source, target in exact.items()}

    def spell(value: object) -> str | None:
        label = label_of(value)
        return exact[label] if label in exact else folded.get(label and label.casefold(), label)

    return spell


def _class_scores(where: str | dict[str, str], spell: Spell) -> Declared:
    if isinstance(where, str):
        return Declared("scores", [where], lambda at, sieve: read_class_scores(at(where), where, spell, sieve), True)

    def read(at: ValuesAt, sieve: Sieve) -> Column | None:
        columns = {label_of(name): read_scores(at(path), path, sieve) for name, path in where.items()}
        return side_by_side({name: scores for name, scores in columns.items() if name and scores is not None})

    return Declared("scores", list(where.values()), read, predicts=True)


def _times(path: str, settings: Settings) -> Declared:
    zone = ZoneInfo(settings.timezone)
    return Declared("time", [path], lambda at, sieve: read_times(at(path), path, zone, settings.date_order, sieve))


def _segment(path: str) -> Declared:
    def read(at: ValuesAt, sieve: Sieve) -> Names:
        column = read_names(at(path), path, name_of, sieve)
        return Names(column.codes, [name or MISSING_SEGMENT for name in column.names])

    return Declared(SEGMENT + path, [path], read)


def _ids(path: str) -> Declared:
    return Declared(
        "id", [path], lambda at, sieve: np.array(read_ids(at(path), path, "fields.id", sieve), dtype=object)
    )
