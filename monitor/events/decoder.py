"""Records or rows to a Batch, by the field names in the settings."""

from collections.abc import Mapping
from zoneinfo import ZoneInfo

import numpy as np

from monitor.config.settings import Settings
from monitor.errors import MonitorError
from monitor.events.batch import Batch, Labels, Sieve
from monitor.events.columns import Spell, read_class_scores, read_ids, read_names, read_scores
from monitor.events.payloads import Column, PayloadReader, Unwrap
from monitor.events.records import Records, Rows
from monitor.events.times import parse_times
from monitor.stats.arrays import Floats, Ints
from monitor.text import excerpt, label_of, name_of


class Decoder:
    def __init__(self, settings: Settings, joins_labels: bool) -> None:
        self._settings, self._fields, self._joins_labels = settings, settings.fields, joins_labels
        fields, own = settings.fields, settings.labels.fields
        self._label_id, self._label_actual = own.id or fields.id, own.actual or fields.actual
        self._spell_actual = _mapping(settings.label_map.actual)
        self._spell_predicted = _mapping(settings.label_map.predicted)
        score_paths = [fields.scores] if isinstance(fields.scores, str) else list(fields.scores.values())
        self.paths = [fields.actual, fields.predicted, fields.score, *score_paths, fields.model, *settings.segments]
        self.paths += [fields.timestamp] if fields.timestamp else []
        self.paths += [fields.id] if joins_labels else []
        self.label_paths = [self._label_id, self._label_actual]
        unwrap = _registry(settings)
        self._events, self._labels = PayloadReader(self.paths, unwrap), PayloadReader(self.label_paths, unwrap)

    @property
    def paths_found(self) -> set[str]:
        """The paths at which some record so far has had a value."""
        return self._events.found | self._labels.found

    def events(self, chunk: Records | Rows, arrival: float) -> Batch:
        """`arrival` is the time of records that carry none."""
        return self._read(chunk, arrival, set_bare_aside=False)[0]

    def labels(self, chunk: Records | Rows, arrival: float) -> Labels:
        sieve, column = self._labels.read(chunk)
        values = column(self._label_actual)
        absent = [row for row in range(len(chunk)) if values is None or values[row] is None]
        sieve.reject(absent, "no_label", f"no label in `{self._label_actual}`: set `labels.fields.actual`")
        actual = read_names(values, self._label_actual, self._spell_actual, sieve)
        ids = read_ids(column(self._label_id), self._label_id, "labels.fields.id", sieve)
        return Labels(sieve, actual, _record_times(chunk, arrival), ids)

    def events_and_labels(self, records: Records, arrival: float) -> tuple[Batch, Labels]:
        """For a topic that carries both: a record with neither prediction nor score is a label."""
        batch, bare = self._read(records, arrival, set_bare_aside=True)
        return batch, self.labels(records.subset(bare.tolist()), arrival)

    def _read(self, chunk: Records | Rows, arrival: float, set_bare_aside: bool) -> tuple[Batch, Ints]:
        fields = self._fields
        sieve, column = self._events.read(chunk)
        predicted = read_names(column(fields.predicted), fields.predicted, self._spell_predicted, sieve)
        score = read_scores(column(fields.score), fields.score, sieve)
        class_scores, array_lengths = self._class_scores(column, sieve)

        bare = np.flatnonzero(~predicted.present() & sieve.kept)
        for scores in [*class_scores.values(), *([] if score is None else [score])]:
            bare = bare[np.isnan(scores[bare])]
        if set_bare_aside:
            sieve.kept[bare] = False
        sieve.reject(
            bare,
            "no_prediction",
            f"nothing in `{fields.predicted}` or `{fields.score}`: set `fields.predicted` or `fields.score`",
        )

        record_time = _record_times(chunk, arrival)
        return Batch(
            sieve=sieve,
            model=read_names(column(fields.model), fields.model, name_of, sieve),
            actual=read_names(column(fields.actual), fields.actual, self._spell_actual, sieve),
            predicted=predicted,
            score=score,
            class_scores=class_scores,
            array_lengths=array_lengths,
            time=self._event_times(column, record_time, sieve),
            record_time=record_time,
            segments=[read_names(column(field), field, name_of, sieve) for field in self._settings.segments],
            ids=read_ids(column(fields.id), fields.id, "fields.id", sieve) if self._joins_labels else [],
        ), bare

    def _class_scores(self, column: Column, sieve: Sieve) -> tuple[dict[str | int, Floats], Ints | None]:
        where = self._fields.scores
        if isinstance(where, dict):
            columns = {label_of(name): read_scores(column(path), path, sieve) for name, path in where.items()}
            return {name: scores for name, scores in columns.items() if name and scores is not None}, None
        values = column(where)
        return read_class_scores(values, where, self._spell_predicted, sieve) if values else ({}, None)

    def _event_times(self, column: Column, record_time: Floats, sieve: Sieve) -> Floats:
        field = self._fields.timestamp
        if field is None or (values := column(field)) is None:
            return record_time
        times, faults = parse_times(values, ZoneInfo(self._settings.timezone), self._settings.date_order)
        sieve.reject(sorted(faults), "invalid_timestamp", lambda row: f"`{field}` {excerpt(values[row])} {faults[row]}")
        return np.where(np.isnan(times), record_time, times)


def _record_times(chunk: Records | Rows, arrival: float) -> Floats:
    if isinstance(chunk, Rows) or chunk.times is None:
        return np.full(len(chunk), arrival)
    return np.where(np.isnan(chunk.times), arrival, chunk.times)


def _mapping(label_map: Mapping[str, str | None]) -> Spell:
    """Spells a label, then maps it: by its exact spelling, or else in any letter case."""
    exact = {label_of(source): label_of(target) for source, target in label_map.items()}
    folded = {source and source.casefold(): target for source, target in exact.items()}

    def spell(value: object) -> str | None:
        label = label_of(value)
        return exact[label] if label in exact else folded.get(label and label.casefold(), label)

    return spell


def _registry(settings: Settings) -> Unwrap | None:
    if settings.schema_registry is None:
        return None
    try:
        from monitor.events.registry import RegistryDecoder
    except ImportError as error:
        raise MonitorError(f"`schema_registry` needs the `registry` extra, which brings {error.name}") from None
    return RegistryDecoder(settings.schema_registry).unwrap
