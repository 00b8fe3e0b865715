"""A Polars column's values, without pyarrow."""

from typing import Any

import polars as pl

from monitor.events.records import Times, Values
from monitor.sources.frames.values import from_numpy, from_objects, in_lists, in_objects

_NUMPY_HAS = (pl.Boolean, pl.Int8, pl.Int16, pl.Int32, pl.Int64, pl.UInt8, pl.UInt16, pl.UInt32, pl.UInt64)


def from_polars(series: Any) -> Values:
    kind = series.dtype
    if kind.is_float():
        return from_numpy(series.to_numpy())
    if kind in _NUMPY_HAS:
        return from_numpy(series.fill_null(strategy="zero").to_numpy(), series.is_null().to_numpy())
    if kind in (pl.Datetime, pl.Date):
        return Times(series.to_numpy(), is_utc=bool(getattr(kind, "time_zone", None)))
    if kind == pl.Struct:
        fields = {name: from_polars(series.struct.field(name)) for name in series.struct.fields}
        return in_objects(fields, series.is_null().to_numpy())
    if kind in (pl.List, pl.Array):
        lists = series.arr.to_list() if kind == pl.Array else series
        sizes = lists.list.len()
        return in_lists(from_polars(lists.filter(sizes > 0).explode()), sizes.to_list())
    return from_objects(series.to_list())
