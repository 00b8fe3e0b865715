"""What tallies do not keep of how a model writes its scores. Clues add up, and travel in workers' summaries."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from hashlib import blake2b

import numpy as np
from msgspec import field

from monitor.codec import StoredValue, stored_as
from monitor.stats.arrays import starts_of
from monitor.stats.events import NONE, Events
from monitor.stats.score_meaning import HISTORY, Sides, least_confidence
from monitor.stats.sketch import Sketch, Sketches
from monitor.stats.vocabularies import STRAY_SHARE
from monitor.tracking.model import Model

OWN_PREDICTION = "own_prediction"
"""A column with the predictions that a threshold has replaced."""

_BINS = 256
_MOST_SETS = 64
_NO_SCORES = Sketch(np.zeros(0), np.zeros(0), np.zeros((3, 0), dtype=np.int64))


class Clues(StoredValue, rename=stored_as("by_side class_sets"), frozen=True):
    by_side: Sketches = field(default_factory=Sketches)
    """The single score, under the key 1 where the positive class was predicted, and 0 where another was."""
    class_sets: list[tuple[int, int, int]] = field(default_factory=list)
    """The commonest sets of classes that events have scores for: each one's size, checksum and events."""

    @staticmethod
    def of(events: Events, model: Model) -> "Clues":
        return Clues(_by_side(events, model), _class_sets(events, model))

    @staticmethod
    def merge(parts: Iterable["Clues"]) -> "Clues":
        sketches, events = [], Counter[tuple[int, int]]()
        for part in parts:
            sketches.append(part.by_side)
            events.update({(size, checksum): count for size, checksum, count in part.class_sets})
        return Clues(Sketches.merge(sketches, _BINS), [(*key, n) for key, n in events.most_common(_MOST_SETS)])

    @property
    def sides(self) -> Sides:
        held = dict(zip(self.by_side.keys.tolist(), self.by_side, strict=True))
        return Sides(held.get(0, _NO_SCORES), held.get(1, _NO_SCORES))

    @property
    def most_scores(self) -> int:
        """In one event."""
        return max((size for size, _, _ in self.class_sets), default=0)

    @property
    def class_sets_vary(self) -> bool:
        """Events with equally many scores have them for different classes. Gaining a class does not do that."""
        by_size = defaultdict(list)
        for size, _, events in self.class_sets:
            by_size[size].append(events)
        others = sum(sum(each) - max(each) for each in by_size.values())
        return others > STRAY_SHARE * sum(map(sum, by_size.values()))


def _by_side(events: Events, model: Model) -> Sketches:
    if (score := events.score) is None or model.settings.score_of:
        return Sketches()
    predicted = events.arrays.get(OWN_PREDICTION, events.predicted)
    # It saves a worker a second sketch: most models give the other class scores that are plainly no confidence.
    unflagged = (predicted > NONE) & (predicted != model.score_class)
    is_impossible = (score < least_confidence(len(model.state.classes.names))) | (score > 1)
    if np.count_nonzero(unflagged & is_impossible) > max(int(np.count_nonzero(unflagged)), HISTORY) / 2:
        return Sketches()
    if not len(rows := np.flatnonzero((predicted > NONE) & ~np.isnan(score))):
        return Sketches()
    keys, group = np.unique((predicted[rows] == model.score_class).astype(np.int64), return_inverse=True)
    is_positive = events.actual[rows] == model.score_class
    masks = events.arriving[rows], is_positive, (events.actual[rows] != NONE) & ~is_positive
    return Sketches.of(keys, group if len(keys) > 1 else None, score[rows], masks, _BINS)


def _class_sets(events: Events, model: Model) -> list[tuple[int, int, int]]:
    if (scores := events.class_scores) is None or not len(scores.keys):
        return []
    # By name, since each worker has its own codes.
    names = (name.encode(errors="replace") for name in model.state.classes.names)
    checksums = np.array([int.from_bytes(blake2b(name, digest_size=6).digest()) for name in names])
    scored = scores.sizes > 0
    sums = np.add.reduceat(checksums.take(scores.keys), starts_of(scores.sizes)[scored])
    arriving = events.arriving[scored]
    distinct, first, counts = np.unique(sums[arriving], return_index=True, return_counts=True)
    sizes, kept = scores.sizes[scored][arriving][first], np.argsort(-counts, kind="stable")[:_MOST_SETS]
    return list(zip(sizes[kept].tolist(), distinct[kept].tolist(), counts[kept].tolist(), strict=True))
