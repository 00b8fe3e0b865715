"""Records or rows to a Batch, by the field names in the settings."""

import numpy as np

from monitor.config.settings import Settings
from monitor.errors import MonitorError
from monitor.events.batch import Batch, Labels
from monitor.events.declared import declared_columns, label_spelling
from monitor.events.payloads import PayloadReader, Unwrap
from monitor.events.readers import read_ids, read_names
from monitor.events.records import Records, Rows
from monitor.stats.arrays import Floats, Ints, Mask
from monitor.stats.columns import Column, Columns, Names, Sparse


class Decoder:
    def __init__(self, settings: Settings, joins_labels: bool) -> None:
        self._fields, self._declared = settings.fields, declared_columns(settings, joins_labels)
        own = settings.labels.fields
        self._label_id, self._label_actual = own.id or settings.fields.id, own.actual or settings.fields.actual
        self._spell_actual = label_spelling(settings.label_map.actual)
        self.paths = [path for each in self._declared for path in each.paths]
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
        absent = [row for row, value in enumerate(values or [None] * len(chunk)) if value is None]
        sieve.reject(absent, "no_label", f"no label in `{self._label_actual}`: set `labels.fields.actual`")
        actual = read_names(values, self._label_actual, self._spell_actual, sieve)
        ids = read_ids(column(self._label_id), self._label_id, "labels.fields.id", sieve)
        return Labels(sieve, actual, _record_times(chunk, arrival), ids)

    def events_and_labels(self, records: Records, arrival: float) -> tuple[Batch, Labels]:
        """For a topic that carries both: a record with neither prediction nor score is a label."""
        batch, bare = self._read(records, arrival, set_bare_aside=True)
        return batch, self.labels(records.subset(bare.tolist()), arrival)

    def _read(self, chunk: Records | Rows, arrival: float, set_bare_aside: bool) -> tuple[Batch, Ints]:
        sieve, values_at = self._events.read(chunk)
        columns = {each.name: each.read(values_at, sieve) for each in self._declared if each.predicts}
        predicts = np.logical_or.reduce([_has_value(each) for each in columns.values() if each is not None])
        bare = np.flatnonzero(sieve.kept & ~predicts)
        if set_bare_aside:
            sieve.kept[bare] = False
        predicted, score = self._fields.predicted, self._fields.score
        sieve.reject(
            bare, "no_prediction", f"nothing in `{predicted}` or `{score}`: set `fields.predicted` or `fields.score`"
        )

        columns |= {each.name: each.read(values_at, sieve) for each in self._declared if not each.predicts}
        time = columns["record_time"] = _record_times(chunk, arrival)
        if isinstance(own := columns.get("time"), np.ndarray):
            time = np.where(np.isnan(own), time, own)
        return Batch(sieve, Columns.of(**columns | {"time": time})), bare


def _has_value(column: Column) -> Mask:
    if isinstance(column, Sparse):
        return column.keeping(~np.isnan(column.values)).sizes > 0
    return column.present() if isinstance(column, Names) else ~np.isnan(column)


def _record_times(chunk: Records | Rows, arrival: float) -> Floats:
    if isinstance(chunk, Rows) or chunk.times is None:
        return np.full(len(chunk), arrival)
    return np.where(np.isnan(chunk.times), arrival, chunk.times)


def _registry(settings: Settings) -> Unwrap | None:
    if settings.schema_registry is None:
        return None
    try:
        from monitor.events.registry import RegistryDecoder
    except ImportError as error:
        raise MonitorError(f"`schema_registry` needs the `registry` extra, which brings {error.name}") from None
    return RegistryDecoder(settings.schema_registry).unwrap
