"""The further columns of a prediction, as the bytes that wait with it and back."""

from collections.abc import Mapping
from itertools import repeat
from typing import Any

import msgspec
import numpy as np

from monitor.join.entries import Tails
from monitor.join.entry import reading_joins
from monitor.stats.columns import Column, Names, Sparse
from monitor.stats.events import Events

Values = dict[str, float | str | dict[int, float] | None]

_OWN_COLUMNS = {"id", "actual", "predicted", "time", "record_time", "arriving", "score"}

_encode, _decode = msgspec.msgpack.Encoder().encode, msgspec.msgpack.Decoder(Values).decode


def tail_of(values: Mapping[str, object]) -> bytes:
    return _encode(values) if values else b""


def tails_of(events: Events) -> Tails:
    columns = {name: each.tolist() for name, each in events.columns.items() if name not in _OWN_COLUMNS}
    rows = map(dict, map(zip, repeat(list(columns)), zip(*columns.values(), strict=True)))
    return np.fromiter(map(_encode, rows) if columns else repeat(b""), object, len(events))


def columns_of(tails: Tails) -> dict[str, Column]:
    """Segments repeat, so each distinct tail is decoded once."""
    places = dict.fromkeys(tails.tolist(), 0)
    with reading_joins():
        rows = [_decode(tail) if tail else {} for tail in places]
    examples = {name: value for row in rows for name, value in row.items() if value is not None}
    if not examples:
        return {}
    places.update(zip(places, range(len(places)), strict=True))
    chosen = np.fromiter(map(places.__getitem__, tails.tolist()), np.int64, len(tails))
    return {name: _column([row.get(name) for row in rows], each)[chosen] for name, each in examples.items()}


def _column(values: list[Any], example: object) -> Column:
    if isinstance(example, dict):
        return Sparse.of([each or {} for each in values])
    return Names.of(values) if isinstance(example, str) else np.array(values, dtype=np.float64)
