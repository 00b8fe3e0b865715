"""A pandas column's values."""

from typing import Any

import numpy as np
import pandas as pd

from monitor.events.records import Times, Values
from monitor.sources.frames.values import coded, from_numpy


def from_pandas(array: Any) -> Values:
    """`array` is what a series or an index holds."""
    kind = array.dtype
    if isinstance(kind, pd.ArrowDtype):
        from monitor.sources.frames.from_arrow import from_arrow

        return from_arrow(array.__arrow_array__())
    if isinstance(kind, pd.DatetimeTZDtype):
        return Times(array.tz_convert(None).to_numpy(), is_utc=True)
    if isinstance(kind, pd.StringDtype | pd.CategoricalDtype):
        codes, distinct = array.factorize()
        return coded(codes, from_numpy(np.asarray(distinct)), codes < 0)
    if isinstance(array, pd.arrays.IntegerArray | pd.arrays.FloatingArray | pd.arrays.BooleanArray):
        return from_numpy(array.to_numpy(kind.numpy_dtype, na_value=kind.type(0)), array.isna())
    return from_numpy(np.asarray(array))
