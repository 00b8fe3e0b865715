"""Records or rows to true incidents, each a range of time."""

import math
import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from datetime import date, datetime, timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
from msgspec import json, structs

from monitor.config.settings import Settings, listed
from monitor.events.batch import Sieve
from monitor.events.fields import FieldReader, Unpacked
from monitor.events.formats import unwraps
from monitor.events.paths import EACH
from monitor.events.readers import read_names
from monitor.events.records import Records, Rows, Times, as_list, is_null
from monitor.events.times import parse_times
from monitor.incidents.ranges import Range
from monitor.text import entity_of, excerpt, name_of


class BadSheet(Exception):
    pass


class Read(NamedTuple):
    sieve: Sieve
    ranges: dict[int, Range]
    """By row."""


class RangeReader:
    def __init__(self, settings: Settings) -> None:
        def paths(name: str) -> list[str]:
            """A sheet is flat, so a path's last step or a header's name serves too."""
            own = [each for each in listed(getattr(settings.fields, name) or []) if each not in ("@key", "@topic")]
            whole = (path for path in own if not path.startswith("@") and EACH not in path.split("."))
            steps = (path.removeprefix("@header:").split(".")[-1] for path in own)
            return list(dict.fromkeys([name, *whole, *(step for step in steps if step != EACH)]))

        self.entity_fields = paths("entity")
        ids = [] if "id" in self.entity_fields else ["id"]
        self._names = {"id": ids, "model": paths("model"), "entity": self.entity_fields}
        self._has_entities = bool(settings.fields.entity)
        self._zone, self._date_order = ZoneInfo(settings.timezone), settings.date_order
        plain = structs.replace(settings, protobuf=None, decode={}, skip={})  # Those three describe events.
        fields = ["start", "end", *(path for own in self._names.values() for path in own)]
        self._reader = FieldReader(plain, fields, unwraps(plain, fields, {})[0])
        self.keys = self._reader.keys

    def read(self, chunk: Records | Rows, arrival: float) -> Read:
        """One with an id and no times withdraws the range of that id. So does a tombstone with the id for its key."""
        if isinstance(chunk, Records):
            chunk = replace(chunk, values=[_unless_tombstone(chunk, row) for row in range(len(chunk))])
        rows = self._reader.read(chunk)
        sieve, ranges = rows.sieve, {}
        spell = {"id": name_of, "model": name_of, "entity": entity_of}
        names = [read_names(rows.at(own), name, spell[name], sieve).tolist() for name, own in self._names.items()]
        times = getattr(chunk, "times", None)
        written = np.full(len(chunk), arrival) if times is None else np.nan_to_num(times, nan=arrival)
        columns = *names, self._times(rows, "start"), self._times(rows, "end"), written.tolist()
        for row, (id_, model, entity, start, end, time) in enumerate(zip(*columns, strict=True)):
            if isinstance(chunk, Rows) and math.isnan(start) and math.isnan(end) and not (id_ or model or entity):
                continue  # A blank row.
            if math.isnan(start) and not (id_ and math.isnan(end)):
                sieve.reject([row], "invalid_range", "it has no `start`")
            elif end < start:
                sieve.reject([row], "invalid_range", "its `end` is before its `start`")
            elif sieve.kept[row]:
                ranges[row] = Range.of(id_, model, entity, start, math.inf if math.isnan(end) else end, time)
        sieve.rejections[:] = (replace(each, reason="invalid_range") for each in sieve.rejections)
        return Read(sieve, ranges)

    def sheet(self, chunks: Iterable[Records | Rows], warn: Callable[[str], None], is_whole: bool) -> list[Range]:
        """Each row weighs much, so one that cannot be read raises BadSheet. A whole one can withdraw only its own."""
        held: dict[str, Range] = {}
        replaced = []
        for chunk in chunks:
            sieve, ranges = self.read(chunk, 0)
            for row, new in ranges.items():
                was, held[new.key] = held.get(new.key, new), new
                if new.is_withdrawn and was is new and is_whole:
                    sieve.reject([row], "invalid_range", "it has no `start`")
                elif not new.is_withdrawn and _are_apart(was, new):
                    replaced.append(sieve.position(row))
            for fault in sieve.rejections:
                raise BadSheet(f"{fault.position}: {fault.detail}")
        if replaced:
            words = "replaces a range of another entity, model or time, with the same `id`. Give each its own."
            warn(f"{replaced[0]} {words}" + f" So do {len(replaced) - 1:,} more rows." * (len(replaced) > 1))
        standing = [each for each in held.values() if not each.is_withdrawn]
        if len(standing) > 1 and all(math.isinf(each.end) for each in standing) and is_whole:
            raise BadSheet("No incident has an `end`: check how that field is spelled.")
        if self._has_entities and not is_whole and standing and not any(each.entity for each in standing):
            columns = " or ".join(map(repr, dict.fromkeys(self._names["entity"])))
            warn(f"No incident names an entity in {columns}, so each is for the whole model, and any flag catches it.")
        return list(held.values())

    def _times(self, rows: Unpacked, field: str) -> list[float]:
        if (values := rows.at(field)) is None:
            return [math.nan] * len(rows.sieve.kept)
        is_of_days = not isinstance(values, Times) or values.moments.dtype == "M8[D]"
        given = [None if is_null(each) else each for each in as_list(values)]
        times, faults = parse_times(given, self._zone, self._date_order)
        rows.sieve.reject(list(faults), "invalid_range", lambda row: f"`{field}` {excerpt(given[row])} {faults[row]}")
        pairs = zip(times.tolist(), given, strict=True)
        return [
            self._day_end(time) if field == "end" and is_of_days and _is_day(each) else time for time, each in pairs
        ]

    def _day_end(self, midnight: float) -> float:
        """The end is inside the incident, so an end that is a day takes in all of it."""
        if math.isnan(midnight):
            return midnight
        return (datetime.fromtimestamp(midnight, self._zone) + timedelta(days=1)).timestamp() - 0.001


def _are_apart(one: Range, other: Range) -> bool:
    return (one.model, one.entity) != (other.model, other.entity) or one.end < other.start or other.end < one.start


def _unless_tombstone(records: Records, row: int) -> bytes | None:
    if (value := records.values[row]) is None and (key := records.key(row)):
        return json.encode({"id": key.decode(errors="replace")})
    return value


def _is_day(value: object) -> bool:
    text = str(value).strip().removesuffix(".0")
    is_number = text.replace(".", "", 1).isdecimal()
    return type(value) is date or (len(text) == len("20240131") if is_number else not re.search(r":|\dT\d|\de", text))
