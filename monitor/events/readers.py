"""Raw values to typed columns. Each reader rejects the rows that it cannot read, and no others."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import chain, count
from typing import Any
from zoneinfo import ZoneInfo

import msgspec
import numpy as np

from monitor.config.settings import MAX_CLASSES
from monitor.events.batch import ClassScores, Sieve
from monitor.events.times import WrongOrder, parse_times
from monitor.stats.arrays import Codes, Floats
from monitor.stats.columns import Names
from monitor.text import MAX_LABEL_LENGTH, excerpt, name_of

Spell = Callable[[object], str | None]

_NESTED = object()
_NOT_A_NUMBER = math.inf


def read_names(values: Sequence[Any] | None, field: str, spell: Spell, sieve: Sieve) -> Names:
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


def _factorized(values: Sequence[Any]) -> tuple[Codes, Iterable[object]]:
    """A code for each value, and the value that each code stands for."""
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


def read_ids(values: Sequence[Any] | None, field: str, setting: str, sieve: Sieve) -> list[str | None]:
    if values:
        # Ids are mostly distinct, and mostly plain text or integers, which need no spelling.
        are_integers = type(values[0]) is int and set(map(type, values)) == {int}
        with suppress(TypeError, ValueError):
            ids: list[Any] = list(map(repr if are_integers else str.strip, values))
            if all(ids) and "".join(ids).isascii() and max(map(len, ids)) <= MAX_LABEL_LENGTH:
                return ids
    column = read_names(values, field, name_of, sieve)
    sieve.reject(np.flatnonzero(~column.present()), "no_id", f"no id in `{field}`: set `{setting}`")
    return column.tolist()


def read_times(
    values: Sequence[Any] | None, field: str, zone: ZoneInfo, date_order: str | None, sieve: Sieve
) -> Floats | None:
    """NaN where a time is missing."""
    if values is None:
        return None
    times, faults = parse_times(values, zone, date_order)
    for is_ambiguity in (True, False):
        rows = sorted(row for row, fault in faults.items() if isinstance(fault, WrongOrder) == is_ambiguity)
        sieve.reject(
            rows, "invalid_timestamp", lambda row: f"`{field}` {excerpt(values[row])} {faults[row]}", is_ambiguity
        )
    return times


def read_scores(values: Sequence[Any] | None, field: str, sieve: Sieve) -> Floats | None:
    """NaN where a score is missing."""
    if values is None:
        return None
    scores = _as_scores(values)
    sieve.reject(np.flatnonzero(np.isinf(scores)), "invalid_score", lambda row: _no_number(field, values[row]))
    return scores


def _no_number(field: str, value: object) -> str:
    return f"`{field}` is {excerpt(value)}, not a finite number"


def _as_scores(values: Sequence[Any]) -> Floats:
    if values and type(values[0]) is str:
        with suppress(msgspec.ValidationError, ValueError):
            return _from_text(values)
    with suppress(TypeError, ValueError, OverflowError):
        scores = np.fromiter(values, np.float64, len(values))
        if not (((scores == 0) | (scores == 1)).any() and bool in map(type, values)):
            return scores
    return np.fromiter(map(_as_score, values), np.float64, len(values))


def _from_text(cells: Sequence[Any]) -> Floats:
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
        return float(value)
    except (ValueError, OverflowError):
        return _NOT_A_NUMBER


def side_by_side(columns: Mapping[str, Floats]) -> ClassScores | None:
    """Scores that come in a field for each class."""
    if not columns:
        return None
    matrix = np.column_stack(list(columns.values()))
    keys = np.tile(np.arange(len(columns), dtype=np.int32), len(matrix))
    return ClassScores(np.full(len(matrix), len(columns)), keys, matrix.ravel(), list(columns))


def read_class_scores(values: Sequence[Any] | None, field: str, spell: Spell, sieve: Sieve) -> ClassScores | None:
    """Scores that come as an object keyed by class, or as an array."""
    if not values:
        return None
    sieve.reject(
        [row for row, value in enumerate(values) if not isinstance(value, dict | list) and value not in (None, "")],
        "invalid_score",
        f"`{field}` is neither an object nor an array",
    )
    sizes = np.array([len(value) if isinstance(value, dict | list) else 0 for value in values])
    past_limit = f"`{field}` names more classes than the limit of {MAX_CLASSES:,}"
    sieve.reject(np.flatnonzero(sizes > MAX_CLASSES), "too_many_classes", past_limit)
    sizes *= sieve.kept
    held = [values[row] for row in np.flatnonzero(sizes).tolist()]
    raw = list(chain.from_iterable(each.values() if isinstance(each, dict) else each for each in held))
    places: dict[Any, int] = defaultdict(count().__next__)
    given = chain.from_iterable(each if isinstance(each, dict) else range(len(each)) for each in held)
    keys, rows = np.fromiter(map(places.__getitem__, given), np.int32, len(raw)), np.arange(len(sizes)).repeat(sizes)

    spelled, classes = list(places), list(places)
    named = [code for code in np.argsort(-np.bincount(keys), kind="stable").tolist() if type(classes[code]) is not int]
    sieve.reject(np.unique(rows[np.isin(keys, named[MAX_CLASSES:])]), "too_many_classes", past_limit)
    for code in named[:MAX_CLASSES]:
        try:
            classes[code] = spell(classes[code])
        except OverflowError as error:
            sieve.reject(rows[keys == code], "label_too_long", f"a class in `{field}` {error}")
    is_class = np.array([each is not None for each in classes], dtype=bool).take(keys)
    scores = _as_scores(raw)
    faulty = np.flatnonzero(np.isinf(scores) & is_class)

    def fault(row: int) -> str:
        entry = faulty[rows[faulty].searchsorted(row)]
        return _no_number(f"{field}.{spelled[keys[entry]]}", raw[entry])

    sieve.reject(np.unique(rows[faulty]), "invalid_score", fault)
    return ClassScores(sizes, keys, np.where(is_class, scores, np.nan), classes)
