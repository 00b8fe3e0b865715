"""Scores for each class, in the shapes that models give them."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import chain, count
from typing import Any

import numpy as np

from monitor.config.settings import MAX_CLASSES
from monitor.events.batch import ClassScores, Sieve
from monitor.events.inner_text import vector_in
from monitor.events.readers import Spell, as_scores, no_number
from monitor.events.records import Values, is_null
from monitor.text import folded, name_of


def side_by_side(columns: Mapping[str, tuple[str, Values]], sieve: Sieve) -> ClassScores | None:
    """Scores that come in a field for each class. `columns` has each class's field and values."""
    if not columns:
        return None
    given = list(columns.values())
    matrix = np.column_stack([as_scores(values) for _, values in given])

    def fault(row: int) -> str:
        field, values = given[int(is_faulty[row].argmax())]
        return no_number(field, values[row])

    sieve.lose(spoiled := np.flatnonzero((is_faulty := np.isinf(matrix)).any(axis=1)), "unreadable_score", fault)
    matrix[spoiled] = np.nan
    keys = np.tile(np.arange(len(columns), dtype=np.int32), len(matrix))
    return ClassScores(np.full(len(matrix), len(columns)), keys, matrix.ravel(), list(columns))


def vectors_of(values: Values, names: Values | None, field: str, names_field: str, sieve: Sieve) -> list[Any]:
    """Each event's scores as an object keyed by class, as an array in the order of `classes`, or as None."""
    if not names_field and _are_plain(values):
        return list(values)
    vectors: list[Any] = []
    faults: dict[int, str] = {}
    for row, value in enumerate(values):
        try:
            vectors.append(_vector(value, names_field, None if names is None else names[row]))
        except (ValueError, OverflowError) as error:
            faults[row] = f"`{field}` {error}"
            vectors.append(None)
    sieve.lose(list(faults), "unreadable_score", faults.__getitem__)
    return vectors


def _are_plain(values: Values) -> bool:
    kinds = set(map(type, values))
    inner = set(map(type, chain.from_iterable(values))) if kinds in ({dict}, {list}) else None
    return inner == ({str} if kinds == {dict} else {float})


def _vector(value: Any, names_field: str, names: Any) -> dict[Any, Any] | list[Any] | None:
    if not isinstance(value := vector_in(value), dict | list):
        if is_null(value):
            return None
        raise ValueError("is neither an object nor an array")
    if isinstance(value, dict):
        return value if all(type(key) is str for key in value) else _keyed(list(value), list(value.values()))
    if value and isinstance(value[0], dict):  # As Hugging Face's pipelines give them.
        if not all(isinstance(each, dict) and each.keys() >= {"label", "score"} for each in value):
            raise ValueError("holds objects, but not each with a `label` and a `score`")
        return _keyed([each["label"] for each in value], [each["score"] for each in value])
    if value and names_field:
        if not isinstance(names := vector_in(names), list) or len(names) != len(value):
            raise ValueError(f"has {len(value)} scores, but `{names_field}` does not name as many classes")
        return _keyed(names, value)
    return value


def _keyed(names: list[Any], scores: list[Any]) -> dict[str, Any]:
    try:
        keyed = {
            name if type(name) is str else name_of(name) or "": each for name, each in zip(names, scores, strict=True)
        }
    except (ValueError, OverflowError) as error:
        raise ValueError(f"has a class that {error}") from None
    if len(keyed) < len(names):
        raise ValueError("has two scores for one class")
    return keyed


def lose_the_reordered(
    vectors: list[Any], beside: Values, path: str, orders: Sequence[list[str]], spell: Spell, sieve: Sieve
) -> None:
    """An array cannot be trusted if its record lists the declared classes, at `path`, in another order."""
    declared = {tuple(name.casefold() for name in order) for order in orders}
    declared |= {tuple(map(folded, order)) for order in declared}
    shuffled, known = set(map(frozenset, declared)), dict[str, bool]()

    def is_reordered(names: list[Any]) -> bool:
        if (key := repr(names)) not in known:
            try:
                order = tuple((spell(name) or "").casefold() for name in names)
            except (ValueError, OverflowError):
                order = ()
            order = order if frozenset(order) in shuffled else tuple(map(folded, order))
            known[key] = order not in declared and frozenset(order) in shuffled
        return known[key]

    rows = [
        row
        for row, (vector, names) in enumerate(zip(vectors, map(vector_in, beside), strict=True))
        if isinstance(vector, list) and isinstance(names, list) and len(names) == len(vector) and is_reordered(names)
    ]
    words = f"`{path}` lists the classes in another order than `classes`: set `fields.score_classes: {path}`"
    sieve.lose(rows, "unreadable_score", words, is_ambiguity=True)
    for row in rows:
        vectors[row] = None


def read_class_scores(vectors: list[Any], field: str, spell: Spell, sieve: Sieve) -> ClassScores:
    sizes = np.array([len(each or ()) for each in vectors], dtype=np.int64)
    past_limit = f"`{field}` names more classes than the limit of {MAX_CLASSES:,}"
    sieve.reject(np.flatnonzero(sizes > MAX_CLASSES), "too_many_classes", past_limit)
    sizes *= sieve.kept
    held = [vectors[row] for row in np.flatnonzero(sizes).tolist()]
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
    scores = as_scores(raw)
    is_faulty = np.isinf(scores)
    # A null is a score that was left out, but NaN is one that the model failed to give.
    is_faulty[[entry for entry in np.flatnonzero(np.isnan(scores)).tolist() if raw[entry] not in (None, "")]] = True
    faulty = np.flatnonzero(is_faulty & is_class)

    def fault(row: int) -> str:
        entry = faulty[rows[faulty].searchsorted(row)]
        return no_number(f"{field}.{spelled[keys[entry]]}", raw[entry])

    sieve.lose(spoiled := np.unique(rows[faulty]), "unreadable_score", fault)
    # The best of the other scores may not be the best of all.
    return ClassScores(sizes, keys, np.where(is_class & ~np.isin(rows, spoiled), scores, np.nan), classes)
