"""One model's rows of a batch to its events: labels become codes."""

import numpy as np

from monitor.events.batch import Batch, ClassScores, Sieve
from monitor.stats.arrays import Codes, Ints
from monitor.stats.columns import Sparse
from monitor.stats.events import NONE, Events
from monitor.tracking.derivation import with_derived
from monitor.tracking.incidents import Incidents
from monitor.tracking.model import Model
from monitor.tracking.vocabulary import SURPLUS, UNDECLARED, Classes, Use, refusal


def admit(model: Model, batch: Batch, rows: Ints) -> Events:
    """Rows that the model cannot take are rejected in the batch."""
    sieve, classes = batch.sieve, model.state.classes
    view = slice(None) if len(rows) == len(sieve.kept) else rows
    own = batch.columns.replaced(model=None)[view]

    def coded(name: Use) -> Codes:
        column = own.names[name]
        codes = _admitted(classes, column.names, column.codes, name)
        if codes.min() < NONE:
            for refused in (UNDECLARED, SURPLUS):
                if len(at := np.flatnonzero(codes == refused)):
                    sieve.reject(rows[at], *refusal(refused, column.at(at[0])))
        return codes

    predicted, actual, scores = coded("predicted"), coded("actual"), None
    if isinstance(given := batch.columns.sparse.get("scores"), ClassScores):
        scores = _class_scores(model, own.sparse["scores"], given.classes, rows, sieve)
        is_bare = (predicted == NONE) & np.isnan(own.arrays.get("score", np.nan))
        sieve.reject_if_scores_were_lost(rows[is_bare & (scores.sizes == 0 if scores else True)])
    columns = {"actual": actual, "predicted": predicted, "scores": scores}
    events = Events.of(**own.columns | columns, arriving=np.ones(len(rows), dtype=bool)).where(sieve.kept[view])
    if model.follows_incidents and len(events):
        events = model.accumulator(Incidents).numbered(events)
    return with_derived(model, events)


def _admitted(classes: Classes, names: list[str | None], codes: Codes, use: Use) -> Codes:
    """The commonest names are admitted first, so they are the ones that fit under the limit."""
    counts = np.bincount(codes, minlength=len(names))
    lookup = np.zeros(len(counts), dtype=np.int32)
    for code in np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)].tolist():
        lookup[code] = classes.admit(names[code], int(counts[code]), use)
    return lookup.take(codes)


def _class_scores(model: Model, given: Sparse, keys: list[str | int], rows: Ints, sieve: Sieve) -> Sparse | None:
    """Keyed by class code, with at most one score for a class in a row."""
    declared = model.settings.classes or []
    is_place = np.array([isinstance(key, int) for key in keys], dtype=bool)
    if is_place.any():
        lengths = np.zeros(len(sieve.kept), dtype=np.int64)
        lengths[rows] = given.keeping(is_place.take(given.keys)).sizes
        fits = (lengths == 0) | (lengths == len(declared))
        sieve.lose(
            np.flatnonzero(~fits),
            "unreadable_score",
            lambda row: (
                f"an array of {lengths[row]} scores needs as many `classes`, in its order; there are {len(declared)}"
            ),
        )
        given = given.keeping(fits[rows].repeat(given.sizes))
    given = given.keeping(~np.isnan(given.values) & sieve.kept[rows].repeat(given.sizes))
    names = [(declared[key] if key < len(declared) else None) if isinstance(key, int) else key for key in keys]
    codes = _admitted(model.state.classes, names, given.keys, "scores")
    for refused in (UNDECLARED, SURPLUS):
        if len(at := np.flatnonzero(codes == refused)):
            sieve.reject(np.unique(rows[given.rows[at]]), *refusal(refused, names[given.keys[at[0]]]))
    scores = Sparse(given.sizes, codes, given.values).keeping(codes > NONE)
    if np.count_nonzero(np.bincount(scores.keys)) < np.count_nonzero(np.bincount(given.keys)):
        first = np.zeros(len(scores.keys), dtype=bool)  # Two spellings of a class may meet in a row.
        first[np.unique(scores.rows << 16 | scores.keys, return_index=True)[1]] = True
        scores = scores.keeping(first)
    return scores if len(scores.keys) else None
