"""The further columns of a prediction, as the bytes that wait with it and back."""

from collections.abc import Mapping
from itertools import repeat
from typing import Any

import msgspec
import numpy as np

from monitor.join.entries import Tails
from monitor.join.entry import reading_joins
from monitor.stats.columns import Column, Columns, Names, Sparse
from monitor.stats.events import Events

Values = dict[str, float | str | dict[int, float] | None]

_OWN_COLUMNS = {"id", "actual", "predicted", "time", "record_time", "arriving", "score", "entity"}
_TAILS_PER_STEP = 500  # As objects, scores take ten times the room.
_LENGTH = "time"  # Columns take their length from an array, and no tail has this one.

_encode, _decode = msgspec.msgpack.Encoder().encode, msgspec.msgpack.Decoder(Values).decode


def tail_of(values: Mapping[str, object]) -> bytes:
    return _encode(values) if values else b""


def tails_of(events: Events) -> Tails:
    columns = {name: each.tolist() for name, each in events.columns.items() if name not in _OWN_COLUMNS}
    rows = map(dict, map(zip, repeat(list(columns)), zip(*columns.values(), strict=True)))
    return np.fromiter(map(_encode, rows) if columns else repeat(b""), object, len(events))


def columns_of(tails: Tails) -> dict[str, Column]:
    """Segments repeat, so each distinct tail is decoded once."""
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
