"""Python's and numpy's values, as the decoder takes them."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import date
from decimal import Decimal
from enum import Enum
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from monitor.events.records import Coded, Times, Values, as_list
from monitor.stats.arrays import Floats, Mask

_SCALARS = frozenset({str, int, float, bool, type(None)})
_NULLS = ("NAType", "NaTType")  # Those of pandas, which need not be installed.
_FEW_VALUES = 256


def plain(value: Any) -> Any:
    """A copy, as JSON would have it."""
    if type(value) in _SCALARS:
        return value
    if isinstance(value, np.float32 | np.float16):
        return float(str(value))
    if isinstance(value, np.datetime64):
        return Times(np.array([value]), is_utc=False)[0]
    if isinstance(value, np.ndarray) and value.ndim:
        return list(as_list(from_numpy(value)))
    is_labelled_series = hasattr(value, "iloc") and value.ndim == 1 and list(value.index) != list(range(len(value)))
    if isinstance(value, Mapping) or is_labelled_series:
        return {str(plain(key)): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return from_objects(value)
    if isinstance(value, Enum):
        return plain(value.value)
    if type(value).__name__ in _NULLS:
        return None
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, Decimal):
        is_whole = value.is_finite() and value == value.to_integral_value()
        return int(value) if is_whole else float(value)
    if isinstance(value, bytes | bytearray):
        return value.decode("utf-8", "backslashreplace")
    if isinstance(value, float | np.floating):
        return float(value)
    if hasattr(value, "tolist"):
        return plain(value.tolist())
    return from_objects(value) if isinstance(value, Iterable) and not isinstance(value, str) else str(value)


def from_objects(objects: Iterable[Any]) -> list[Any]:
    values = list(objects)
    return values if _SCALARS.issuperset(map(type, values)) else list(map(plain, values))


def from_numpy(array: NDArray[Any], nulls: Mask | None = None) -> Values:
    """What the array holds where `nulls` is set does not matter."""
    if array.ndim > 1:
        return in_lists(from_numpy(array.reshape(-1, *array.shape[2:])), [array.shape[1]] * len(array))
    if isinstance(array, np.ma.MaskedArray):
        return from_numpy(array.data, np.ma.getmaskarray(array))
    kind, nulls = array.dtype.kind, nulls if nulls is not None and nulls.any() else None
    if kind == "f":
        numbers = _as_printed(array) if array.itemsize < 8 else array.astype(np.float64, copy=False)
        return numbers if nulls is None else np.where(nulls, np.nan, numbers)
    if kind == "M":
        return Times(array if nulls is None else np.where(nulls, np.array("NaT", array.dtype), array), is_utc=False)
    if kind == "b":
        return coded(array, [False, True], nulls)
    if nulls is None:
        return array if kind in "iu" else from_objects(array.tolist())
    if kind in "iu" and array.min() >= 0 and array.max() < _FEW_VALUES:
        return coded(array, range(int(array.max()) + 1), nulls)
    return with_nulls(from_objects(array.tolist()), nulls)  # As floats, large ids would run together.


def coded(codes: NDArray[Any], distinct: Values, nulls: Mask | None) -> Coded:
    own = codes.astype(np.int32)
    if nulls is not None:
        own[nulls] = len(distinct)
    return Coded(own, [*as_list(distinct), None])


def with_nulls(values: list[Any], nulls: Mask) -> list[Any]:
    for row in np.flatnonzero(nulls).tolist():
        values[row] = None
    return values


def in_lists(elements: Values, sizes: Iterable[int | None]) -> list[Any]:
    """Consecutive elements as a list for each size. A null has neither a size nor elements."""
    left = iter(_nested(elements))
    return [None if size is None else list(islice(left, size)) for size in sizes]


def in_objects(fields: Mapping[str, Values], nulls: Mask) -> list[Any]:
    rows = zip(nulls.tolist(), *map(_nested, fields.values()), strict=True)
    return [None if is_null else dict(zip(fields, row, strict=True)) for is_null, *row in rows]


def _nested(values: Values) -> Sequence[Any]:
    """Only a whole column may have NaN for null."""
    if isinstance(values, np.ndarray) and values.dtype.kind == "f":
        return with_nulls(values.tolist(), np.isnan(values))
    return as_list(values)


def _as_printed(narrow: NDArray[Any]) -> Floats:
    """Each as the shortest decimal that stands for it. Merely widened, a float32 0.7 would miss a threshold of 0.7."""
    with np.errstate(all="ignore"):
        wide = narrow.astype(np.float64)
        rows = np.flatnonzero(np.isfinite(wide) & (wide != 0))
        least = 6 if narrow.itemsize == 4 else 1  # A float32 keeps any six digits, so fewer need no try.
        scale = 10.0 ** (least - 1 - np.floor(np.log10(np.abs(wide[rows]))))
        for _ in range(least, 10):
            rounded = np.rint(wide[rows] * scale) / scale
            # A scale below 1 is not exact, but then the number is whole.
            rounded = np.where(scale < 1, np.rint(rounded), rounded)
            fits = rounded.astype(narrow.dtype) == narrow[rows]
            wide[rows[fits]] = rounded[fits]
            rows, scale = rows[~fits], scale[~fits] * 10
    return wide
