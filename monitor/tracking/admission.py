"""One model's rows of a batch to its events: labels become codes, and missing predictions are derived."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from monitor.config.settings import ModelSettings
from monitor.events.batch import Batch, Names, Sieve
from monitor.stats.arrays import Codes, Floats, Ints
from monitor.stats.events import NONE, SCORE, Events
from monitor.tracking.model import Model
from monitor.tracking.vocabulary import SURPLUS, UNDECLARED, Classes, SegmentValues, refusal


def admit(model: Model, batch: Batch, rows: Ints, segment_limit: float) -> tuple[Events, Ints]:
    """The events, and the rows that they came from. Rows that the model cannot take are rejected in the batch."""
    sieve, state = batch.sieve, model.state
    whole = len(rows) == len(sieve.kept)
    view = slice(None) if whole else rows

    def classes_in(column: Names) -> Codes:
        codes = _coded(column, column.codes[view], state.classes.admit)
        if codes.min() < NONE:
            for refused in (UNDECLARED, SURPLUS):
                if len(at := rows[codes == refused]):
                    sieve.reject(at, *refusal(refused, column[at[0]]))
        return codes

    actual, predicted = classes_in(batch.actual), classes_in(batch.predicted)
    scores = _class_scores(model, batch, rows)
    if (single := _single_score(model, None if batch.score is None else batch.score[view], scores)) is not None:
        scores[SCORE] = single
    events = Events(actual, predicted, batch.time[view], np.ones(len(rows), dtype=bool), scores)
    if not (kept := sieve.kept[view]).all():
        events, rows = events.where(kept), rows[kept]

    def segments_in(column: Names, values: SegmentValues) -> Codes:
        return _coded(column, column.codes[rows], lambda name, _: values.admit(name, segment_limit))

    segments = list(map(segments_in, batch.segments, state.segments.values()))
    return replace(events, predicted=_with_derived(model, events), segments=segments), rows


def _coded(column: Names, codes: Codes, admit: Callable[[str | None, int], int]) -> Codes:
    """The commonest names are admitted first, so they are the ones that fit under a limit."""
    counts = np.bincount(codes, minlength=len(column.names))
    lookup = np.zeros(len(counts), dtype=np.int32)
    for code in np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)].tolist():
        lookup[code] = admit(column.names[code], int(counts[code]))
    return lookup.take(codes)


def _class_scores(model: Model, batch: Batch, rows: Ints) -> dict[int, Floats]:
    declared = model.settings.classes or []
    if batch.array_lengths is not None:
        _check_arrays(batch.array_lengths, len(declared), rows, batch.sieve)
    scores: dict[int, Floats] = {}
    for key, column in batch.class_scores.items():
        values = column[rows]
        scored = ~np.isnan(values)
        if not scored.any() or (isinstance(key, int) and key >= len(declared)):
            continue
        name = declared[key] if isinstance(key, int) else key
        code = model.state.classes.admit(name, int(np.count_nonzero(scored)))
        if code < NONE:
            batch.sieve.reject(rows[scored], *refusal(code, name))
        else:
            scores[code] = np.where(scored, values, scores[code]) if code in scores else values
    return scores


def _check_arrays(lengths: Ints, classes: int, rows: Ints, sieve: Sieve) -> None:
    sieve.reject(
        rows[(lengths[rows] != 0) & (lengths[rows] != classes)],
        "invalid_score",
        lambda row: f"an array of {lengths[row]} scores needs as many `classes`, in its order; there are {classes}",
    )


def _single_score(model: Model, score: Floats | None, class_scores: dict[int, Floats]) -> Floats | None:
    """The positive class's score: `score`, or else that class's own."""
    names = model.state.classes.names
    binary = model.settings.positive or all(names[code] in ("0", "1") for code in class_scores)
    own = class_scores.get(model.score_class) if binary else None
    if score is None or own is None:
        return own if score is None else score
    return np.where(np.isnan(score), own, score)


def _with_derived(model: Model, events: Events) -> Codes:
    predicted, settings, classes = events.predicted, model.settings, model.state.classes
    if not len(events) or predicted.min() > NONE:
        return predicted
    sign = -1 if settings.score_direction == "lower" else 1
    if settings.threshold is not None and SCORE in events.scores and (pair := settings.threshold_classes):
        score = events.scores[SCORE]
        if (derive := (predicted == NONE) & ~np.isnan(score)).any():
            positive, negative = (np.int32(classes.ensure(name)) for name in pair)
            predicted = np.where(
                derive, np.where(sign * score >= sign * settings.threshold, positive, negative), predicted
            )
            model.state.thresholded = True
    codes = _in_tie_order(classes, settings, [key for key in events.scores if key != SCORE])
    if len(codes) > 1 and len(rows := np.flatnonzero(predicted == NONE)):
        matrix = sign * np.array([events.scores[code][rows] for code in codes])
        # One class's score alone does not say that it was the likeliest.
        comparable = np.count_nonzero(~np.isnan(matrix), axis=0) > 1
        predicted = predicted.copy()
        predicted[rows[comparable]] = np.take(codes, np.nanargmax(matrix[:, comparable], axis=0))
        model.state.ranked = True
    return predicted


def _in_tie_order(classes: Classes, settings: ModelSettings, codes: list[int]) -> list[int]:
    """A tie goes to the class declared first, or else to the first by name."""
    rank = {name: index for index, name in enumerate(settings.classes or [])}
    return sorted(codes, key=lambda code: (rank.get(classes.names[code], 0), classes.names[code]))
