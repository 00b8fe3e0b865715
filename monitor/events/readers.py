"""Raw values to typed columns. A value that cannot be read costs its own event, or only itself."""

import math
import re
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import count
from typing import Any
from zoneinfo import ZoneInfo

import msgspec
import numpy as np
from numpy.typing import NDArray

from monitor.events.batch import Sieve
from monitor.events.records import Coded, Values, as_list, is_null
from monitor.events.times import WrongOrder, parse_times
from monitor.stats.arrays import Codes, Floats
from monitor.stats.columns import Names
from monitor.text import MAX_LABEL_LENGTH, entity_of, excerpt, name_of

Spell = Callable[[object], str | None]

_NESTED = object()
_NOT_A_NUMBER = math.inf
_LARGEST = sys.float_info.max
_LIGHTEST, _HEAVIEST = 1e-12, 1e12
_FEW_VALUES = 256
_POINT_ZERO = re.compile(r"\.0+(?: |$)")


def read_names(values: Values | None, field: str, spell: Spell, sieve: Sieve) -> Names:
    """Spells each distinct value once."""
    if values is None:
        return Names.missing(len(sieve.kept))
    codes, distinct = _factorized(values)
    names: list[str | None] = []
    faults: dict[str, dict[int, str]] = defaultdict(dict)
    for code, value in enumerate(distinct):
        try:
            names.append(spell(value))
        except (ValueError, OverflowError) as error:
            faults["label_too_long" if isinstance(error, OverflowError) else "invalid_label"][code] = str(error)
            names.append(None)
    for reason, details in faults.items():
        sieve.reject(np.flatnonzero(np.isin(codes, list(details))), reason, f"`{field}` {next(iter(details.values()))}")
    return Names(codes, names)


def _factorized(values: Values) -> tuple[Codes, Iterable[object]]:
    """A code for each value, and the value that each code stands for."""
    if isinstance(values, Coded):
        inner, meanings = _factorized(values.distinct)
        return inner.take(values.codes), meanings
    if isinstance(values, np.ndarray):
        if values.dtype.kind in "iu" and len(values) and (low := int(values.min())) + _FEW_VALUES > int(values.max()):
            return (values - low).astype(np.uint8).astype(np.int32), range(low, int(values.max()) + 1)
        numbers, which = np.unique(values, return_inverse=True)
        return which.astype(np.int32), numbers.tolist()
    if values and type(values[0]) is int:
        with suppress(TypeError, ValueError):
            codes = _small_codes(values)  # Small integers are their own codes.
            return codes, range(codes.max() + 1)
    distinct: dict[object, int] = defaultdict(count().__next__)
    try:
        with suppress(ValueError):
            return _small_codes(map(distinct.__getitem__, values)), distinct
        return np.fromiter(map(distinct.__getitem__, values), np.int32, len(values)), distinct
    except TypeError:
        return _factorized([_NESTED if isinstance(each, list | dict) else each for each in values])


def _small_codes(codes: Iterable[int]) -> Codes:
    """Quicker than `np.fromiter`, but ValueError for one that does not fit a byte."""
    return np.frombuffer(bytearray(codes), np.uint8).astype(np.int32)


def read_ids(values: Values | None, field: str, setting: str, sieve: Sieve) -> list[str | None]:
    if ids := _plain(values):
        return ids
    column = read_names(values, field, name_of, sieve)
    sieve.reject(np.flatnonzero(~column.present()), "no_id", f"no id in `{field}`: set `{setting}`")
    return column.tolist()


def read_entities(values: Values | None, field: str, sieve: Sieve) -> NDArray[np.object_]:
    """Empty text where there is none."""
    if not isinstance(values, Coded) and (names := _plain(values)) and not _POINT_ZERO.search(" ".join(names)):
        return np.fromiter(names, object, len(names))
    column = read_names(values, field, entity_of, sieve)
    return np.array([name or "" for name in column.names], dtype=object).take(column.codes)


def _plain(values: Values | None) -> list[Any] | None:
    """Ids and entities are mostly distinct, and mostly plain text or integers, which need no spelling."""
    if values is not None and len(values := as_list(values)):
        are_integers = type(values[0]) is int and set(map(type, values)) == {int}
        with suppress(TypeError, ValueError):
            names: list[Any] = list(map(repr if are_integers else str.strip, values))
            if all(names) and "".join(names).isascii() and max(map(len, names)) <= MAX_LABEL_LENGTH:
                return names
    return None


def read_times(
    values: Values | None, field: str, zone: ZoneInfo, date_order: str | None, sieve: Sieve
) -> Floats | None:
    """NaN where a time is missing or unreadable."""
    if values is None:
        return None
    coded = values if isinstance(values, Coded) else Coded(np.arange(len(values), dtype=np.int32), values)
    times, faults = parse_times(coded.distinct, zone, date_order)

    def fault(row: int) -> str:
        return f"`{field}` {excerpt(_at(values, row))} {faults[int(coded.codes[row])]}"

    for is_ambiguity in (True, False) if faults else ():
        codes = [code for code, each in faults.items() if isinstance(each, WrongOrder) == is_ambiguity]
        sieve.lose(np.flatnonzero(np.isin(coded.codes, codes)), "unreadable_time", fault, is_ambiguity)
    return times.take(coded.codes)


def read_scores(values: Values | None, field: str, sieve: Sieve) -> Floats | None:
    """NaN where a score is missing or unreadable."""
    if values is None:
        return None
    scores = as_scores(values)
    if len(faulty := np.flatnonzero(np.isinf(scores))):
        sieve.lose(faulty, "unreadable_score", lambda row: no_number(field, _at(values, row)))
        scores[faulty] = np.nan
    return scores


def read_weights(values: Values | None, field: str, sieve: Sieve) -> Floats:
    """A guess at a missing one would bend every figure, so its event is rejected too."""
    weights = np.full(len(sieve.kept), np.nan) if values is None else as_scores(values)

    def fault(row: int) -> str:
        if values is None or is_null(value := _at(values, row)):
            return f"no weight in `{field}` (`fields.weight`): an event that was not sampled has the weight 1"
        size = f" from {_LIGHTEST:g} to {_HEAVIEST:g}" if 0 < weights[row] < math.inf else ""
        return f"the weight in `{field}` is {excerpt(value)}, not a positive number{size}"

    sieve.reject(np.flatnonzero(~((weights >= _LIGHTEST) & (weights <= _HEAVIEST))), "invalid_weight", fault)
    return weights


def _at(values: Values, row: int) -> object:
    return next(iter(as_list(values[row : row + 1])))


def no_number(field: str, value: object) -> str:
    advice = f": `{field}.0` is its first element, and `fields.scores` takes a row" if isinstance(value, list) else ""
    return f"`{field}` is {excerpt(value)}, not a number{advice}"


def as_scores(values: Values) -> Floats:
    """Infinite for a value that is no number. A true infinity becomes the largest float, and so ranks at an end."""
    if isinstance(values, Coded):
        return as_scores(values.distinct).take(values.codes)
    if isinstance(values, np.ndarray) and values.dtype.kind in "fiu":
        return _finite(values.astype(np.float64))
    if len(values) and type(values[0]) is str:
        with suppress(msgspec.ValidationError, ValueError):
            return _finite(_from_text(values))
    with suppress(TypeError, ValueError, OverflowError):
        scores = np.fromiter(values, np.float64, len(values))
        if not (((scores == 0) | (scores == 1)).any() and not {bool, np.bool_}.isdisjoint(map(type, values))):
            return _finite(scores)
    return np.fromiter(map(_as_score, values), np.float64, len(values))


def as_printed(value: float) -> float:
    """The shortest decimal that is this float32. Merely widened, 0.7 would miss a threshold of 0.7."""
    return float(str(np.float32(value)))


def _finite(scores: Floats) -> Floats:
    return scores.clip(-_LARGEST, _LARGEST, out=scores)


def _from_text(cells: Values) -> Floats:
    """msgspec reads numbers four times as fast as `float`, but only those that are spelled as in JSON."""
    filled = cells if all(cells) else ["nan" if cell == "" else cell for cell in cells]
    scores = np.fromiter(msgspec.convert(filled, list[float], strict=False), np.float64, len(cells))
    if not scores.all() and "-0" in cells:
        raise ValueError("msgspec takes -0 for an integer, which has no sign")
    return scores


def _as_score(value: object) -> float:
    if value is None or (isinstance(value, str) and not value.strip()):
        return math.nan
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        return _NOT_A_NUMBER
    try:
        number = float(value if isinstance(value, str) else max(min(value, _LARGEST), -_LARGEST))
        return math.copysign(_LARGEST, number) if math.isinf(number) else number
    except ValueError:
        return _NOT_A_NUMBER
