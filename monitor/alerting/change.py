"""A change in one of a model's rates, or in its scores."""

from monitor.codec import StoredValue, stored_as

SCORE_DISTRIBUTION = "score_distribution"

_SETTLES_IN = 3600
_DAY = 86400
_FEW_FLAGS = 0.02
_BETTER = {"recall": 1, "accuracy": 1, "false_positive_rate": -1}


class Change(
    StoredValue,
    rename=stored_as("class_ metric event time before after size is_return expected version is_canary is_stoppage"),
    frozen=True,
    omit_defaults=True,
):
    class_: str | None
    metric: str
    event: int
    time: float
    """NaN for events without times."""
    before: float
    after: float
    size: float
    is_return: bool = False
    """It undoes the change before it."""
    expected: bool = False
    """It belongs to a daily or weekly cycle."""
    version: str | None = None
    """The version that began with it."""
    is_canary: bool = False
    """`after` is that version's alone, and `before` is that of those beside it."""
    is_stoppage: bool = False

    @property
    def step(self) -> float:
        return self.after - self.before

    @property
    def improves(self) -> bool:
        return self.step * _BETTER.get(self.metric, 0) > 0

    @property
    def alarming(self) -> bool:
        return not (self.improves or self.is_return or self.expected)

    def goes_with(self, other: "Change") -> bool:
        return (self.step > 0) == (other.step > 0)

    def resumes(self, last: "Change") -> bool:
        """Flags are back after a stoppage, and not as a flood. The first few overstate their rate."""
        return last.is_stoppage and self.before < last.before / 2 and 0 < self.step < 2 * last.before + _FEW_FLAGS

    def undoes(self, last: "Change", in_cycle: bool) -> bool:
        # An improvement that has lasted is the new normal, and losing it is news.
        if last.is_return or (last.improves and self.time - last.time > _SETTLES_IN):
            return False
        if last.is_stoppage:
            return self.resumes(last)
        if in_cycle and self.time - last.time < _DAY:  # The level to return to has moved meanwhile.
            return not self.goes_with(last) and abs(self.step) < 3 * abs(last.step)
        return not in_cycle and abs(self.after - last.before) < abs(last.step) / 2
