"""How much less evidence is worth when errors come in runs."""

import numpy as np
from msgspec import field

from monitor.codec import Stored, stored_as
from monitor.stats.arrays import Ints, Mask, narrowed, no_ints

_REMEMBERED = 500
_MOST = 100.0
_OUTAGE = 20  # A stretch with this many times the usual errors is an incident, not the stream's habit.


def design_effect(errors: Ints, trials: Ints) -> float:
    """The variance of the error count over what independent errors would give, from consecutive stretches of a stream.

    Dividing counts by it gives the effective sample size. It compares each stretch with its neighbour, and leaves out
    the largest step, so a change in the error rate does not pass for clustering.
    """
    if len(errors) < 4:
        return 1.0
    usual = errors <= _OUTAGE * max(np.median(errors), 1)
    errors, trials = errors[usual], trials[usual]
    rate = errors.sum() / trials.sum()
    if len(errors) < 4 or not 0 < rate < 1:
        return 1.0
    steps = np.diff(errors - rate * trials) ** 2
    variance = (steps.sum() - steps.max()) / (len(steps) - 1) / 2
    return float(np.clip(variance / (trials.mean() * rate * (1 - rate)), 1, _MOST))


def _run_length_effect(errors: Ints, trials: Ints) -> float:
    """The design effect of a two-state chain with these mean run lengths: 2 / (1 / errors + 1 / successes) - 1.

    It assumes more than `design_effect`, but is steady after a handful of runs. The longest run may be an incident,
    and the longest gap the good times before one, so both are left out.
    """
    if len(errors) < 2:
        return 1.0
    usual = (errors <= _OUTAGE * np.median(errors)) & (np.arange(len(errors)) != np.argmax(errors))
    run, gap = errors[usual].mean(), max(np.sort(trials - errors)[:-1].mean(), 1)
    return float(min(2 / (1 / run + 1 / gap) - 1, _MOST))


class Clustering(Stored, rename=stored_as("errors trials open_errors open_trials effect")):
    """The latest stretches of a stream of trials. A stretch ends where a run of errors does."""

    errors: Ints = field(default_factory=no_ints)
    trials: Ints = field(default_factory=no_ints)
    open_errors: int = 0
    open_trials: int = 0
    effect: float = 1.0

    def add(self, is_error: Mask) -> None:
        """Take the next trials, in order."""
        if not (self.open_errors or np.count_nonzero(is_error)):
            self.open_trials += len(is_error)
            return
        follows_error = np.concatenate(([self.open_errors > 0], is_error))[:-1]
        ends = np.flatnonzero(follows_error & ~is_error)
        errors_before = np.searchsorted(np.flatnonzero(is_error), ends)
        if len(ends):
            self.add_stretches(
                np.diff(errors_before, prepend=-self.open_errors), np.diff(ends, prepend=-self.open_trials)
            )
            self.effect = max(self.effect, _run_length_effect(self.errors, self.trials))
            self.open_errors = self.open_trials = 0
            is_error = is_error[ends[-1] :]
        self.open_errors += int(np.count_nonzero(is_error))
        self.open_trials += len(is_error)

    def add_stretches(self, errors: Ints, trials: Ints) -> None:
        errors = np.concatenate((self.errors, errors[-_REMEMBERED:]))[-_REMEMBERED:]
        trials = np.concatenate((self.trials, trials[-_REMEMBERED:]))[-_REMEMBERED:]
        self.errors, self.trials, self.effect = narrowed(errors), narrowed(trials), design_effect(errors, trials)
