"""The further columns of a prediction, as the bytes that wait with it and back."""

from collections.abc import Mapping
from itertools import repeat
from operator import itemgetter
from typing import Any

import msgspec
import numpy as np

from monitor.join.entries import Tails
from monitor.join.entry import reading_joins
from monitor.stats.columns import Column, Columns, Names, Sparse
from monitor.stats.events import Events

Values = dict[str, float | str | dict[int, float] | None]

_OWN_COLUMNS = {
    "actual",
    "predicted",
    "time",
    "record_time",
    "arriving",
    "score",
    "entity",
    "origin",
    "number",
    "own_time",
}
_TAILS_PER_STEP = 500  # As objects, scores take ten times the room.
_LENGTH = "time"  # Columns take their length from an array, and no tail has this one.
# A prediction's own time goes before the map, as a MessagePack float. Within it, it would make every map distinct.
_STAMP, _FLOAT = np.dtype([("marker", "u1"), ("time", ">f8")]), 0xCB

_encode, _decode = msgspec.msgpack.Encoder().encode, msgspec.msgpack.Decoder(Values).decode


def tail_of(values: Mapping[str, object]) -> bytes:
    return _encode(values) if values else b""


def tails_of(events: Events) -> Tails:
    columns = {name: each.tolist() for name, each in events.columns.items() if name not in _OWN_COLUMNS}
    rows = map(dict, map(zip, repeat(list(columns)), zip(*columns.values(), strict=True)))
    tails = np.fromiter(map(_encode, rows) if columns else repeat(b""), object, len(events))
    if "own_time" not in events.arrays:
        return tails
    stamps = np.empty(len(events), _STAMP)
    stamps["marker"], stamps["time"] = _FLOAT, events.arrays["own_time"]
    return np.asarray(stamps.view(f"V{_STAMP.itemsize}").astype(object) + tails)


def without_id(tail: bytes) -> bytes:
    start = _STAMP.itemsize if tail.startswith(bytes([_FLOAT])) else 0
    values = _decode(tail[start:]) if tail[start:] else {}
    return tail[:start] + tail_of({name: values[name] for name in values if name != "id"})


def columns_of(tails: Tails) -> dict[str, Column]:
    stamps = tails.astype(f"S{_STAMP.itemsize}").view(_STAMP)
    if not (is_stamped := stamps["marker"] == _FLOAT).any():
        return _columns_of_maps(tails)
    maps = tails.copy()
    maps[is_stamped] = np.fromiter(map(itemgetter(slice(_STAMP.itemsize, None)), tails[is_stamped].tolist()), object)
    return _columns_of_maps(maps) | {"own_time": np.where(is_stamped, stamps["time"], np.nan)}


def _columns_of_maps(tails: Tails) -> dict[str, Column]:
    """Segments repeat, so each distinct one is decoded once."""
    distinct = list(dict.fromkeys(tails.tolist()))
    if not any(distinct):
        return {}
    places = {tail: place for place, tail in enumerate(distinct)}
    parts = [_decoded(distinct[start : start + _TAILS_PER_STEP]) for start in range(0, len(places), _TAILS_PER_STEP)]
    chosen = np.fromiter(map(places.__getitem__, tails.tolist()), np.int64, len(tails))
    return Columns.concatenate(parts)[chosen].replaced(**{_LENGTH: None}).columns


def _decoded(tails: list[bytes]) -> Columns:
    with reading_joins():
        rows = [_decode(tail) if tail else {} for tail in tails]
    examples = {name: value for row in rows for name, value in row.items() if value not in (None, {})}
    columns = {name: _column([row.get(name) for row in rows], each) for name, each in examples.items()}
    return Columns.of(**columns, **{_LENGTH: np.zeros(len(rows))})


def _column(values: list[Any], example: object) -> Column:
    if isinstance(example, dict):
        return Sparse.of([each or {} for each in values])
    return Names.of(values) if isinstance(example, str) else np.array(values, dtype=np.float64)
