"""Decides which trials are ready to be judged, and in what batches."""

import math

import numpy as np
from msgspec import field

from monitor.codec import Stored, stored_as
from monitor.stats.arrays import Floats
from monitor.stats.bursts import Bursts
from monitor.stats.steps import Steps

_WRITING_TICKS, _FEW_TICKS = 500, 16


class Intake(Stored, rename=stored_as("ticks grid arrived bursts writing")):
    """For one kind of trial: a model's labelled events, or its predictions."""

    ticks: Steps = field(default_factory=Steps)
    """When those came that are not yet batched."""
    grid: float = 1.0
    """Waiting trials are pooled over so many seconds. It widens when there are very many."""
    arrived: float = -math.inf
    """When the last came, by the clock."""
    bursts: Bursts = field(default_factory=Bursts)
    writing: Bursts = field(default_factory=Bursts)
    """Where events carry their own times, a burst shows only in the times of their records."""

    def note_writing(self, written: Steps) -> None:
        if len(written):
            ticks = written.on_grid(max(float(np.ptp(written.time)) / _WRITING_TICKS, 1))
            self.writing.take(ticks.time.tolist(), ticks.trials.tolist())

    def batch_ends(self, quiet: float, read_up_to: float = math.inf) -> Floats:
        """When each complete batch ended, given that nothing has come for `quiet` seconds."""
        self.writing.close(quiet)
        if self.writing.is_open:
            return np.zeros(0)
        every = self.ticks.on_grid(self.grid)
        ticks, self.ticks = every.where(every.time <= read_up_to), every.where(every.time > read_up_to)
        if len(self.ticks) < _FEW_TICKS:
            self.grid = 1.0
        return np.array([*self.bursts.take(ticks.time.tolist(), ticks.trials.tolist()), *self.bursts.close(quiet)])

    def rewind(self, now: float) -> None:
        """For a clock that was ahead. What was learnt of bursts is lost."""
        self.arrived, self.bursts, self.writing = now, Bursts(), Bursts()
        self.ticks = self.ticks.at(np.minimum(self.ticks.time, now))
