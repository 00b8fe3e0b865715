"""What follows from an event's scores: the positive class's score, and a prediction where there is none."""

import numpy as np

from monitor.config.settings import ModelSettings
from monitor.stats.arrays import Codes, Floats, starts_of
from monitor.stats.columns import Sparse
from monitor.stats.events import NONE, SCORE, Events
from monitor.tracking.clues import OWN_PREDICTION
from monitor.tracking.model import Model
from monitor.tracking.vocabulary import Classes


def with_derived(model: Model, events: Events) -> Events:
    if model.settings.score_of == "predicted":
        events = _from_confidence(model, events)
    events = events.replaced(score=_single_score(model, events.score, events.class_scores))
    if model.conditions.replaces_predictions and len(events) and events.predicted.max() > NONE:
        model.has_replaced_predictions = True
        own = {OWN_PREDICTION: events.predicted.astype(np.float64)}
        events = events.replaced(predicted=np.full(len(events), NONE, dtype=np.int32), **own)
    if len(events) and events.predicted.min() == NONE:
        return events.replaced(predicted=_predictions(model, events))
    return events


def _from_confidence(model: Model, events: Events) -> Events:
    """The score is s where the positive class is predicted, and 1 - s elsewhere. Without a prediction there is none."""
    predicted, confidence, scores = events.predicted, events.score, events.class_scores
    if scores and (is_lone := scores.sizes == 1).any():  # The top class alone is a prediction with its confidence.
        rows, entries = np.flatnonzero(is_lone), starts_of(scores.sizes)[is_lone]
        predicted, confidence = predicted.copy(), events.scores_of(SCORE).copy()
        predicted[rows] = np.where(predicted[rows] == NONE, scores.keys[entries], predicted[rows])
        is_wanted = np.isnan(confidence[rows]) & (predicted[rows] == scores.keys[entries])
        confidence[rows[is_wanted]] = scores.values[entries[is_wanted]]
        scores = None if is_lone[scores.sizes > 0].all() else scores.keeping(~is_lone.repeat(scores.sizes))
    if confidence is None:
        return events
    # Rounded, so that 1 - 0.9 ties with 0.1, and meets a threshold of 0.1.
    turned = np.where(np.abs(confidence) <= 1, (1 - confidence.clip(-1, 1)).round(15), 1 - confidence)
    score = np.where(predicted == model.score_class, confidence, np.where(predicted == NONE, np.nan, turned))
    return events.replaced(predicted=predicted, score=score, scores=scores)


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


def _predictions(model: Model, events: Events) -> Codes:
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
