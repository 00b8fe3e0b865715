"""Raw values to typed columns. Each reader rejects the rows that it cannot read, and no others."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from itertools import chain, count
from typing import Any

import numpy as np

from monitor.config.settings import MAX_CLASSES
from monitor.events.batch import Names, Sieve
from monitor.stats.arrays import Codes, Floats, Ints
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
            codes = np.frombuffer(bytes(values), np.uint8).astype(np.int32)  # Small integers are their own codes.
            return codes, range(codes.max() + 1)
    distinct: dict[object, int] = defaultdict(count().__next__)
    try:
        return np.fromiter(map(distinct.__getitem__, values), np.int32, len(values)), distinct
    except TypeError:
        return _factorized([_NESTED if isinstance(each, list | dict) else each for each in values])


def read_ids(values: Sequence[Any] | None, field: str, setting: str, sieve: Sieve) -> list[str | None]:
    with suppress(TypeError):  # Ids are mostly distinct, and mostly plain text that needs no spelling.
        ids: list[Any] = list(map(str.strip, values or ()))
        if ids and all(ids) and all(map(str.isascii, ids)) and max(map(len, ids)) <= MAX_LABEL_LENGTH:
            return ids
    column = read_names(values, field, name_of, sieve)
    sieve.reject(np.flatnonzero(~column.present()), "no_id", f"no id in `{field}`: set `{setting}`")
    return list(map(column.names.__getitem__, column.codes.tolist()))


def read_scores(values: Sequence[Any] | None, field: str, sieve: Sieve) -> Floats | None:
    """NaN where a score is missing."""
    if values is None:
        return None
    try:
        scores = np.fromiter(values, np.float64, len(values))
        needs_care = ((scores == 0) | (scores == 1)).any() and bool in map(type, values)
    except (TypeError, ValueError, OverflowError):
        needs_care = True
    if needs_care:
        scores = np.fromiter(map(_as_score, values), np.float64, len(values))
    sieve.reject(
        np.flatnonzero(np.isinf(scores)),
        "invalid_score",
        lambda row: f"`{field}` is {excerpt(values[row])}, not a finite number",
    )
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


def read_class_scores(
    values: Sequence[Any], field: str, spell: Spell, sieve: Sieve
) -> tuple[dict[str | int, Floats], Ints]:
    """Scores that come as an object keyed by class, or as an array; and the length of each array."""
    sieve.reject(
        [row for row, value in enumerate(values) if not isinstance(value, dict | list) and value not in (None, "")],
        "invalid_score",
        f"`{field}` is neither an object nor an array",
    )
    sizes = np.array([len(value) if isinstance(value, dict | list) else 0 for value in values])
    past_limit = f"`{field}` names more classes than the limit of {MAX_CLASSES:,}"
    sieve.reject(np.flatnonzero(sizes > MAX_CLASSES), "too_many_classes", past_limit)
    objects = [
        value if kept and isinstance(value, dict) else {} for value, kept in zip(values, sieve.kept, strict=True)
    ]
    arrays = [value if kept and isinstance(value, list) else [] for value, kept in zip(values, sieve.kept, strict=True)]
    lengths = np.fromiter(map(len, arrays), np.int64, len(arrays))

    columns: dict[str | int, Floats] = {}

    def add(name: str | int, column: list[Any]) -> None:
        scores = read_scores(column, f"{field}.{name}", sieve)
        assert scores is not None
        columns[name] = np.where(np.isnan(scores), columns[name], scores) if name in columns else scores

    keys = [key for key, _ in Counter(chain.from_iterable(objects)).most_common()]
    if surplus := set(keys[MAX_CLASSES:]):
        rows = [row for row, scores in enumerate(objects) if not surplus.isdisjoint(scores)]
        sieve.reject(rows, "too_many_classes", past_limit)
    for key in keys[:MAX_CLASSES]:
        try:
            if (name := spell(key)) is not None:
                add(name, [scores.get(key) for scores in objects])
        except OverflowError as error:
            rows = [row for row, scores in enumerate(objects) if key in scores]
            sieve.reject(rows, "label_too_long", f"a class in `{field}` {error}")
    for index in range(lengths.max()):
        add(index, [scores[index] if index < len(scores) else None for scores in arrays])
    return columns, lengths
