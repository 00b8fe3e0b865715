"""Finds bursts, such as a nightly export of labels. Order within one means nothing, so it is judged as one batch."""

import math
from bisect import bisect_left, bisect_right

from msgspec import structs

from monitor.codec import Stored, stored_as

_FASTER = 5
_USUAL_SECONDS = 7 * 86400
_HABIT_HALF_LIFE = 30 * 86400
_LONGEST_SECONDS = 2 * 3600
_LEAST_PATIENCE, _PATIENCE_FACTOR = 2.0, 3
_NOT_WORTH_WAITING = 1.0


class Burst(Stored, rename=stored_as("start count peak peak_time pause longest_pause")):
    """It lasts while its events have come five times as fast as usual."""

    start: float = -math.inf
    count: float = 0
    peak: float = 0
    """How far it has been ahead of that pace."""
    peak_time: float = -math.inf
    pause: float = 0.0
    """The longest before the peak."""
    longest_pause: float = 0.0


class Bursts(Stored, rename=stored_as("time seconds count longest_pause length pause burst open_since until")):
    """It waits only as long as earlier bursts have lasted, so a first flood of errors pages at once."""

    time: float = -math.inf
    seconds: float = 0.0
    count: float = 0.0
    """So many events in so many seconds are usual."""
    longest_pause: float = 0.0
    length: float = 0.0
    pause: float = 0.0
    """These two are the longest among recent bursts."""
    burst: Burst | None = None
    open_since: float = math.inf
    """When the batch began that is still open."""
    until: float = -math.inf
    """Events up to this time join it."""

    @property
    def is_open(self) -> bool:
        return not math.isinf(self.open_since)

    def take(self, times: list[float], counts: list[int]) -> list[float]:
        """Takes ascending times, each with its events. Returns when each batch that they close has ended."""
        ends: list[float] = []
        late = bisect_left(times, min(self.time, self.open_since))
        if late:  # Another partition tells of the same past.
            other = structs.replace(self, time=times[0], burst=None, open_since=math.inf, until=-math.inf)
            ends = [*other.take(times[:late], counts[:late]), times[late - 1]]
            self.count += sum(counts[:late])
        first_export = -math.inf if self.count else _end_of_first_export(times)
        for time, count in zip(times[late:], counts[late:], strict=True):
            if time > self.until and time > first_export:
                ends += self.close()
            self._add(max(time, self.time), count)
        return ends

    def close(self, quiet: float = math.inf) -> list[float]:
        """Closes the open batch, if nothing can join it after so many seconds without an event."""
        if not self.is_open or self.until - self.time > quiet:
            return []
        self.open_since = math.inf
        return [self.time]

    def _add(self, time: float, count: int) -> None:
        pause = time - self.time if self.count else 0.0
        if pause > (_FASTER - 1) * self.seconds:  # Only now does it show that all so far was one burst.
            self._learn(self.seconds, self.longest_pause)
        fade, habit = math.exp(-pause / _USUAL_SECONDS), 0.5 ** (pause / _HABIT_HALF_LIFE)
        self.seconds, self.count = self.seconds * fade + _USUAL_SECONDS * (1 - fade), self.count * fade + count
        self.time, self.longest_pause = time, max(self.longest_pause, pause)
        self.length, self.pause = self.length * habit, self.pause * habit

        spacing, burst = self.seconds / self.count / _FASTER, self.burst
        if burst is None or time > burst.start + (burst.count + 1) * spacing:
            if burst:
                self._learn(burst.peak_time - burst.start, burst.pause)
            burst, pause = Burst(time), 0.0
        self.burst, burst.count, burst.longest_pause = burst, burst.count + count, max(burst.longest_pause, pause)
        if (ahead := burst.count - (time - burst.start) / (spacing or 1)) > burst.peak:
            burst.peak, burst.peak_time, burst.pause = ahead, time, burst.longest_pause
        self.open_since = min(self.open_since, time)
        until = min(
            burst.start + min((burst.count + 1) * spacing, _patience(self.length)),
            burst.peak_time + _patience(self.pause),
        )
        self.until = until if until - time > _NOT_WORTH_WAITING else time

    def _learn(self, length: float, pause: float) -> None:
        if length <= _LONGEST_SECONDS:  # A longer one is a working day, whose order is real.
            self.length, self.pause = max(self.length, length), max(self.pause, pause)


def _end_of_first_export(times: list[float]) -> float:
    """A file or a backlog shows at once that a stream began with a burst. Live, only the silence after it can."""
    early = bisect_right(times, times[0] + _LONGEST_SECONDS) if times else 0
    is_followed_by_silence = early < len(times) and times[early] - times[early - 1] > (_FASTER - 1) * _LONGEST_SECONDS
    return times[early - 1] if is_followed_by_silence else -math.inf


def _patience(seconds: float) -> float:
    return min(_LEAST_PATIENCE + _PATIENCE_FACTOR * seconds, _LONGEST_SECONDS)
