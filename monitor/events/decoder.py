"""Records or rows to a Batch, by the field names in the settings."""

import numpy as np

from monitor.config.settings import Fields, Settings, listed
from monitor.events.batch import Batch, Labels
from monitor.events.declared import declared_columns, ids_in, label_spelling, shown
from monitor.events.fields import FieldReader, Unpacked
from monitor.events.formats import unwraps
from monitor.events.paths import readings
from monitor.events.positions import Positions
from monitor.events.readers import read_names
from monitor.events.records import Records, Rows, as_list, is_null
from monitor.stats.arrays import Floats, Ints, Mask
from monitor.stats.columns import Column, Columns, Names, Sparse


class Decoder:
    def __init__(self, settings: Settings, joins_labels: bool) -> None:
        self._fields, self._declared = settings.fields, declared_columns(settings, joins_labels)
        self._keeps_unscored, self._has_predicted = settings.has_incidents and not joins_labels, False
        self._keeps_positions = settings.examples.keep > 0
        own = settings.labels.fields
        self._label_id, self._label_actual = own.id or settings.fields.id, own.actual or settings.fields.actual
        self._spell_actual = label_spelling(settings.label_map.actual, settings)
        fields = [field for each in self._declared for field in each.fields]
        label_fields = [self._label_id, self._label_actual]
        paths = [path for field in (*fields, *label_fields, *settings.skip) for path in listed(field)]
        self._schema_advice: dict[str, str] = {}
        events, labels = unwraps(settings, {key for path in paths for key, _ in readings(path)}, self._schema_advice)
        vectors = [] if isinstance(settings.fields.scores, dict) else listed(settings.fields.scores)
        self._events = FieldReader(settings, fields, events, vectors)
        self._labels = FieldReader(settings, label_fields, labels)
        self.has_batches = bool(self._events.starred or self._labels.starred)
        self.keys, self.label_keys = self._events.keys, self._labels.keys

    @property
    def paths_found(self) -> set[str]:
        """The paths at which some record so far has had a value."""
        return self._events.found | self._labels.found

    @property
    def advice(self) -> list[str]:
        """What the records so far suggest is wrong with a path."""
        return [*self._schema_advice.values(), *self._events.advice.values()]

    def events(self, chunk: Records | Rows, arrival: float) -> Batch:
        """`arrival` is the time of records that carry none."""
        return self._read(chunk, arrival, set_labels_aside=False)[0]

    def labels(self, chunk: Records | Rows, arrival: float) -> Labels:
        labels, field = self._labels.read(chunk), shown(self._label_actual)
        sieve, values = labels.sieve, labels.at(self._label_actual)
        absent = [
            row for row, each in enumerate([None] * len(sieve.kept) if values is None else values) if each is None
        ]
        if absent and (record_of := labels.record_of) is not None:  # Among labels, a null only keeps their places.
            absent = np.compress(~np.isin(record_of[absent], np.delete(record_of, absent)), absent).tolist()
        if values is None or isinstance(chunk, Records):  # In a table, a null is an empty cell.
            sieve.reject(absent, "no_label", f"no label in `{field}`: set `labels.fields.actual`")
        actual = read_names(values, field, self._spell_actual, sieve)
        ids = ids_in(labels, self._label_id, "labels.fields.id")
        return Labels(sieve, actual, _record_times(chunk, labels, arrival), ids)

    def events_and_labels(self, records: Records, arrival: float) -> tuple[Batch, Labels]:
        """For a topic that carries both: a record with neither prediction nor score is a label."""
        batch, others = self._read(records, arrival, set_labels_aside=True)
        return batch, self.labels(records.subset(others.tolist()), arrival)

    def _read(self, chunk: Records | Rows, arrival: float, set_labels_aside: bool) -> tuple[Batch, Ints]:
        """Also returns the records that were set aside."""
        events = self._events.read(chunk)
        sieve = events.sieve
        columns = {each.name: each.read(events) for each in self._declared if each.predicts}
        predicts = np.logical_or.reduce([_has_value(each) for each in columns.values() if each is not None])
        self._has_predicted |= bool(np.any(predicts))
        if self._keeps_unscored and self._has_predicted and not np.all(predicts):
            # A detector that gives no score misses the incident, so the event must not vanish.
            known = (events.at(each) for each in (self._fields.actual, self._fields.entity) if each)
            for values in (each for each in known if each is not None):
                predicts = predicts | np.array([not is_null(each) for each in as_list(values)])
        sieve.reject_if_scores_were_lost(np.flatnonzero(~predicts))
        bare = aside = np.flatnonzero(sieve.kept & ~predicts)
        if set_labels_aside:
            record_of = np.arange(len(chunk)) if events.record_of is None else events.record_of
            aside = np.setdiff1d(record_of[bare], np.delete(record_of, bare))
            sieve.kept[np.isin(record_of, aside)] = False
        sieve.reject(bare, "no_prediction", _no_prediction(self._fields))

        columns |= {each.name: each.read(events) for each in self._declared if not each.predicts}
        if self._keeps_positions and isinstance(chunk.position, Positions):
            columns |= {**chunk.position.columns(events.record_of), "element": events.elements}
        time = columns["record_time"] = _record_times(chunk, events, arrival)
        if isinstance(own := columns.get("time"), np.ndarray):
            time = np.where(np.isnan(own), time, own)
            time[sieve.lost("unreadable_time")] = np.nan
        return Batch(sieve, Columns.of(**columns | {"time": time})), aside


def _no_prediction(fields: Fields) -> str:
    if fields.scores != Fields().scores and not isinstance(fields.scores, dict):
        return f"nothing in `{shown(fields.scores)}` or `{shown(fields.predicted)}`: check `fields.scores`"
    return (
        f"nothing in `{shown(fields.predicted)}` or `{shown(fields.score)}`: set `fields.predicted` or `fields.score`"
    )


def _has_value(column: Column) -> Mask:
    if isinstance(column, Sparse):
        return column.keeping(~np.isnan(column.values)).sizes > 0
    return column.present() if isinstance(column, Names) else ~np.isnan(column)


def _record_times(chunk: Records | Rows, events: Unpacked, arrival: float) -> Floats:
    if isinstance(chunk, Rows) or chunk.times is None:
        return np.full(len(events.sieve.kept), arrival)
    times = np.where(np.isnan(chunk.times), arrival, chunk.times)
    return times if events.record_of is None else times.take(events.record_of)
