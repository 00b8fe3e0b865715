"""Events whose label and prediction differ, and which of them are the latest of each class and segment."""

from collections.abc import Iterable
from itertools import product
from typing import Literal, Self

import numpy as np

from monitor.stats.arrays import Codes, Ints, ranges, run_starts, stable_order, starts_of
from monitor.stats.events import SEGMENT, Events

Side = Literal["actual", "predicted"]
"""The column by which an error belongs to a class: as its miss, or as its false alarm."""

FULL_LISTS = 10
"""Lists of one kind, such as each class's misses, share the room that so many full ones take."""

_NEWNESS = ("element", "item", "number", "time")


class Examples(Events, frozen=True):
    """`time` is the prediction's. An example is in several lists, and stays while any of them has room for it."""

    def kept(self, keep: int) -> Ints:
        """The rows that some list of `keep` holds, oldest first."""
        columns = [None, *(name for name in self.arrays if name.startswith(SEGMENT))]
        return self._held(columns, [None, "actual", "predicted"], keep)[::-1]

    def latest(self, keep: int, of_class: tuple[Side, int] | None, in_segment: tuple[str, int] | None) -> Self:
        """One list, newest first. Older ones that stay for another list's sake are left out, so it skips none."""
        (side, code), (field, segment) = of_class or (None, 0), in_segment or (None, 0)
        column = field and SEGMENT + field
        rows = self._held({None, column}, {None, side}, keep)
        for name, wanted in ((side, code), (column, segment)):
            rows = rows[self.arrays[name][rows] == wanted] if name else rows
        return self[rows[:keep]]

    def recoded(self, classes: Codes) -> Self:
        """Class i becomes `classes[i]`. Without those that this leaves with no class, or makes right."""
        own = self.replaced(actual=classes[self.actual], predicted=classes[self.predicted])
        return own.where(own.errors)

    def _held(self, segment_columns: Iterable[str | None], sides: Iterable[Side | None], keep: int) -> Ints:
        """The rows in these kinds of list, newest first. None stands for the whole model, and for all errors."""
        # By time, then by position, then as they came. One without a time is before all others.
        order = np.lexsort([np.fmax(self.arrays[name], -np.inf) for name in _NEWNESS if name in self.arrays])[::-1]
        is_held = np.zeros(len(self), dtype=bool)
        for kind in product(segment_columns, sides):
            lists = np.zeros(len(self), dtype=np.int64)
            for codes in (self.arrays[name] for name in kind if name):
                lists = lists * (int(codes.max(initial=0)) + 2) + codes + 1
            is_held[_first_of_each(lists[order], keep, FULL_LISTS * keep)] = True
        return np.asarray(order[is_held])


def _first_of_each(lists: Ints, most: int, room: int) -> Ints:
    """Up to `most` rows of each list. Where they pass `room`, the longest lists give way."""
    order = stable_order(lists, int(lists.max(initial=0)))
    starts = run_starts(lists[order])
    sizes = np.diff(starts, append=len(order)).clip(max=most)
    rows = order[ranges(starts, sizes)]
    if len(rows) <= room:
        return rows
    ranks = np.arange(len(rows)) - starts_of(sizes).repeat(sizes)
    return rows[np.argpartition(ranks * len(lists) + rows, room)[:room]]
