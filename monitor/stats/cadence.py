"""How long a stream usually pauses, so that a longer pause can be told from a quiet hour or a nightly batch."""

from monitor.codec import StoredValue, stored_as

_SHORTEST_STOP, _TIMES_THE_USUAL = 30.0, 2.0
_REMEMBERED_SECONDS, _REMEMBERED_PAUSES = 22 * 86400, 3


class Cadence(StoredValue, rename=stored_as("last pauses"), frozen=True):
    last: float | None = None
    pauses: tuple[tuple[float, float], ...] = ()
    """The length and the end of the longest recent ones, longest first."""

    def plus(self, now: float) -> "Cadence":
        if self.last is None or (now - self.last) * _TIMES_THE_USUAL < _SHORTEST_STOP:
            return Cadence(now, self.pauses)
        recent = [each for each in self.pauses if now - each[1] < _REMEMBERED_SECONDS]
        return Cadence(now, tuple(sorted([*recent, (now - self.last, now)], reverse=True)[:_REMEMBERED_PAUSES]))

    def patience(self, unsure: float) -> float:
        """The seconds of silence after which it has stopped. One long pause is an outage, and three are a habit."""
        if self.last is None:
            return unsure
        usual = _TIMES_THE_USUAL * self.pauses[-1][0] if self.pauses[1:] else 0
        return max(usual if len(self.pauses) == _REMEMBERED_PAUSES else min(usual, unsure), _SHORTEST_STOP)
