"""One model's rows of a batch to its events: labels become codes, and missing predictions are derived."""

import numpy as np

from monitor.config.settings import ModelSettings
from monitor.events.batch import Batch, ClassScores, Sieve
from monitor.stats.arrays import Codes, Floats, Ints, starts_of
from monitor.stats.columns import Sparse
from monitor.stats.events import NONE, Events
from monitor.tracking.model import Model
from monitor.tracking.vocabulary import SURPLUS, UNDECLARED, Classes, refusal


def admit(model: Model, batch: Batch, rows: Ints) -> Events:
    """Rows that the model cannot take are rejected in the batch."""
    sieve, classes = batch.sieve, model.state.classes
    view = slice(None) if len(rows) == len(sieve.kept) else rows
    own = batch.columns.replaced(model=None)[view]

    def coded(name: str) -> Codes:
        column = own.names[name]
        codes = _admitted(classes, column.names, column.codes)
        if codes.min() < NONE:
            for refused in (UNDECLARED, SURPLUS):
                if len(at := np.flatnonzero(codes == refused)):
                    sieve.reject(rows[at], *refusal(refused, column.at(at[0])))
        return codes

    actual, predicted, scores = coded("actual"), coded("predicted"), None
    if isinstance(given := batch.columns.sparse.get("scores"), ClassScores):
        scores = _class_scores(model, own.sparse["scores"], given.classes, rows, sieve)
    score = _single_score(model, own.arrays.get("score"), scores)
    columns = {"actual": actual, "predicted": predicted, "score": score, "scores": scores}
    events = Events.of(**own.columns | columns, arriving=np.ones(len(rows), dtype=bool)).where(sieve.kept[view])
    if model.conditions.replaces_predictions and len(events) and events.predicted.max() > NONE:
        model.has_replaced_predictions = True
        events = events.replaced(predicted=np.full(len(events), NONE, dtype=np.int32))
    if len(events) and events.predicted.min() == NONE:
        return events.replaced(predicted=_with_derived(model, events))
    return events


def _admitted(classes: Classes, names: list[str | None], codes: Codes) -> Codes:
    """The commonest names are admitted first, so they are the ones that fit under the limit."""
    counts = np.bincount(codes, minlength=len(names))
    lookup = np.zeros(len(counts), dtype=np.int32)
    for code in np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)].tolist():
        lookup[code] = classes.admit(names[code], int(counts[code]))
    return lookup.take(codes)


def _class_scores(model: Model, given: Sparse, keys: list[str | int], rows: Ints, sieve: Sieve) -> Sparse | None:
    """Keyed by class code, with at most one score for a class in a row."""
    declared = model.settings.classes or []
    is_place = np.array([isinstance(key, int) for key in keys], dtype=bool)
    if is_place.any():
        lengths = np.zeros(len(sieve.kept), dtype=np.int64)
        lengths[rows] = given.keeping(is_place.take(given.keys)).sizes
        sieve.reject(
            np.flatnonzero((lengths != 0) & (lengths != len(declared))),
            "invalid_score",
            lambda row: (
                f"an array of {lengths[row]} scores needs as many `classes`, in its order; there are {len(declared)}"
            ),
        )
    given = given.keeping(~np.isnan(given.values) & sieve.kept[rows].repeat(given.sizes))
    names = [(declared[key] if key < len(declared) else None) if isinstance(key, int) else key for key in keys]
    codes = _admitted(model.state.classes, names, given.keys)
    for refused in (UNDECLARED, SURPLUS):
        if len(at := np.flatnonzero(codes == refused)):
            sieve.reject(np.unique(rows[given.rows[at]]), *refusal(refused, names[given.keys[at[0]]]))
    scores = Sparse(given.sizes, codes, given.values).keeping(codes > NONE)
    if np.count_nonzero(np.bincount(scores.keys)) < np.count_nonzero(np.bincount(given.keys)):
        first = np.zeros(len(scores.keys), dtype=bool)  # Two spellings of a class may meet in a row.
        first[np.unique(scores.rows << 16 | scores.keys, return_index=True)[1]] = True
        scores = scores.keeping(first)
    return scores if len(scores.keys) else None


def _single_score(model: Model, score: Floats | None, class_scores: Sparse | None) -> Floats | None:
    """The positive class's score: `score`, or else that class's own."""
    if class_scores is None:
        return score
    names, scored = model.state.classes.names, np.flatnonzero(np.bincount(class_scores.keys)).tolist()
    binary = model.settings.positive or all(names[code] in ("0", "1") for code in scored)
    if not binary or model.score_class not in scored:
        return score
    own = class_scores.dense(model.score_class)
    return own if score is None else np.where(np.isnan(score), own, score)


def _with_derived(model: Model, events: Events) -> Codes:
    predicted, settings, classes = events.predicted, model.settings, model.state.classes
    sign = -1 if settings.score_direction == "lower" else 1
    score, pair = events.score, settings.threshold_classes
    if model.has_replaced_predictions and not pair and settings.positive and len(classes.names) == 2:
        pair = settings.positive, classes.names[1 - model.score_class]  # The file's own predictions name the other.
    if settings.threshold is not None and score is not None and pair:
        derive = (predicted == NONE) & ~np.isnan(score)
        if derive.any():
            positive, negative = (np.int32(classes.ensure(name)) for name in pair)
            flagged = sign * score >= sign * settings.threshold
            predicted = np.where(derive, np.where(flagged, positive, negative), predicted)
            model.state.thresholded |= pair == settings.threshold_classes
    if model.has_replaced_predictions:
        return predicted
    # One class's score alone does not say that it was the likeliest.
    if (scores := events.class_scores) and len(rows := np.flatnonzero((predicted == NONE) & (scores.sizes > 1))):
        scores, order = scores[rows], _in_tie_order(classes, settings)
        merit, starts = sign * scores.values, starts_of(scores.sizes)
        is_best = merit == np.maximum.reduceat(merit, starts).repeat(scores.sizes)
        ranks = np.where(is_best, np.argsort(order).take(scores.keys), len(order))
        predicted = predicted.copy()
        predicted[rows] = np.take(order, np.minimum.reduceat(ranks, starts))
        model.state.ranked = True
    return predicted


def _in_tie_order(classes: Classes, settings: ModelSettings) -> list[int]:
    """A tie goes to the class declared first, or else to the first by name."""
    rank = {name: index for index, name in enumerate(settings.classes or [])}
    return sorted(range(len(classes.names)), key=lambda code: (rank.get(classes.names[code], 0), classes.names[code]))
