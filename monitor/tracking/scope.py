"""The windows of one model, or of one of its segments."""

from typing import NamedTuple

from monitor.config.settings import Settings
from monitor.stats.arrays import Codes
from monitor.stats.events import Events
from monitor.stats.judge import AreaJudge, RateJudge
from monitor.stats.tally import EXACT, Resolution, Tally
from monitor.stats.windows import CountWindow, TimeWindow, slices

ALL = "all"

_MODEL_TOTAL = Resolution(bins=8192, shared=2**18, least=256)
_MODEL_PANE = Resolution(bins=4096, shared=2**14, least=32)
_SEGMENT_TOTAL = Resolution(bins=2048, shared=2**13, least=32)
_SEGMENT_PANE = Resolution(bins=128, shared=2**9, least=32)


class Segment(NamedTuple):
    field: str
    value: str


WHOLE = Segment("", "")
"""In place of a segment: the whole model."""


def resolution_of(segment: Segment) -> Resolution:
    return _MODEL_TOTAL if segment == WHOLE else _SEGMENT_TOTAL


def tallies_of(
    events: Events, segment: Segment, score_class: int, spans: list[int], end: float
) -> list[tuple[float, Tally]]:
    """A tally for each group of events that shares its panes, with one of the group's times."""
    resolution = resolution_of(segment)
    return [(time, Tally.of(events[rows], score_class, resolution)) for time, rows in slices(events.time, spans, end)]


class Scope:
    def __init__(self, settings: Settings, segment: Segment) -> None:
        self.segment = segment
        self.total = Tally()
        pane = _MODEL_PANE if segment == WHOLE else _SEGMENT_PANE
        self.time_windows = {name: TimeWindow(seconds, pane) for name, seconds in settings.time_windows.items()}
        self.count_windows = {name: CountWindow(int(name)) for name in settings.windows if name.isdecimal()}
        self.rate_judges: dict[str, RateJudge] = {}
        self.area_judges: dict[str, AreaJudge] = {}

    def advance(self, end: float) -> None:
        for window in self.time_windows.values():
            window.advance(end)

    def add(self, events: Events, score_class: int, end: float) -> None:
        spans = [window.seconds for window in self.time_windows.values()]
        self.absorb(tallies_of(events, self.segment, score_class, spans, end), end)
        for window in self.count_windows.values():
            window.add(events)

    def absorb(self, tallies: list[tuple[float, Tally]], end: float) -> None:
        self.total = Tally.merge([self.total, *(tally for _, tally in tallies)], resolution_of(self.segment))
        for window in self.time_windows.values():
            window.advance(end)
            window.add(tallies)

    def relabel(self, was: Events, actual: Codes, score_class: int, spans: list[int], end: float) -> None:
        """Correct the labels of counted events, in `all`, count windows and the time windows of `spans`."""
        now = Events(actual, was.predicted, was.time, was.new, was.scores)
        self.total = self.total.amended(Tally.of(was, score_class, EXACT), Tally.of(now, score_class, EXACT))
        for window in (each for each in self.time_windows.values() if each.seconds in spans):
            for time, rows in slices(was.time, [window.seconds], end):
                window.amend(time, Tally.of(was[rows], score_class, EXACT), Tally.of(now[rows], score_class, EXACT))
        for count_window in self.count_windows.values():
            count_window.amend(was, actual)
