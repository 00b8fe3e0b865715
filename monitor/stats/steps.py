"""A rate's trials by segment and time."""

from collections.abc import Iterable

import numpy as np
from msgspec import field, structs

from monitor.codec import StoredValue, stored_as
from monitor.stats.arrays import (
    Amounts,
    Floats,
    Ints,
    Mask,
    Selection,
    no_floats,
    no_ints,
    run_starts,
    stable_order,
    sum_type,
)

_CELLS_PER_DOUBLING, _FINEST_SECONDS = 4, 4


class Steps(StoredValue, rename=stored_as("segment time hits trials"), frozen=True):
    """In each row, trials whose order is unknown, and the time of the last."""

    segment: Ints = field(default_factory=no_ints)
    time: Floats = field(default_factory=no_floats)
    hits: Amounts = field(default_factory=no_ints)
    trials: Amounts = field(default_factory=no_ints)

    @staticmethod
    def concatenate(parts: Iterable["Steps"]) -> "Steps":
        held = [part for part in parts if len(part)] or [Steps()]
        return held[0] if len(held) == 1 else Steps(*map(np.concatenate, zip(*map(structs.astuple, held), strict=True)))

    @staticmethod
    def by_segment(time: float, hits: Amounts, misses: Amounts) -> "Steps":
        return Steps(np.arange(len(hits)), np.full(len(hits), time), hits, hits + misses).where(hits + misses > 0)

    def __len__(self) -> int:
        return len(self.time)

    def __getitem__(self, rows: Selection) -> "Steps":
        return Steps(self.segment[rows], self.time[rows], self.hits[rows], self.trials[rows])

    def where(self, mask: Mask) -> "Steps":
        return self if mask.all() else self[np.flatnonzero(mask)]

    def at(self, time: Floats) -> "Steps":
        return structs.replace(self, time=time)

    def pooled(self, cells: Floats | Ints) -> "Steps":
        """One row for each segment and cell, in that order."""
        if not len(self):
            return self
        order: Selection = slice(None)
        if (cells[1:] < cells[:-1]).any():
            order = np.argsort(cells, kind="stable")
        if highest := int(self.segment.max()):
            order = np.arange(len(self))[order][stable_order(self.segment[order], highest)]
        ordered = self[order]
        starts = run_starts(ordered.segment, cells[order])
        return Steps(
            ordered.segment[starts].astype(np.int64),
            np.maximum.reduceat(ordered.time, starts),
            np.add.reduceat(ordered.hits, starts, dtype=sum_type(self.hits)),
            np.add.reduceat(ordered.trials, starts, dtype=sum_type(self.trials)),
        )

    def on_grid(self, seconds: float) -> "Steps":
        return self.pooled(np.floor(self.time / seconds))

    def aged(self) -> "Steps":
        """Pooled more coarsely the older they are, so that a year takes about a hundred rows a segment."""
        age = self.time.max(initial=0) - self.time
        width = 2 ** np.floor(np.log2(np.maximum(age / _CELLS_PER_DOUBLING, _FINEST_SECONDS)))
        return self.pooled(np.floor(self.time / width) * width)

    def amended(self, added: "Steps", removed: "Steps") -> "Steps":
        """For one segment. A removed trial comes out of the first row that ends at or after its time and has one."""
        both = Steps.concatenate([self, added, Steps(removed.segment, removed.time, -removed.hits, -removed.trials)])
        rows = both.pooled(both.time)
        hits, misses = (
            np.diff(np.maximum.accumulate(np.cumsum(each).clip(0)), prepend=0)
            for each in (rows.hits, rows.trials - rows.hits)
        )
        return Steps(rows.segment, rows.time, hits, hits + misses).where(hits + misses > 0)


def finest(accounts: Iterable[Steps]) -> Steps:
    """Each account goes back further than the one before, in coarser rows. Each time is told by the finest that can."""
    told = Steps()
    for coarse in accounts:
        for cut in [-np.inf, *np.unique(coarse.time).tolist()]:
            # Rows need not end together, so the finer ones are taken only where they hold the same trials.
            later = told.where(told.time > cut)
            if np.isclose(later.trials.sum(), coarse.trials[coarse.time > cut].sum(), rtol=1e-9):
                told = Steps.concatenate([coarse.where(coarse.time <= cut), later])
                break
        else:
            told = coarse
    return told
