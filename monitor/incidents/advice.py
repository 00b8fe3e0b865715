"""Which thresholds would have caught how many incidents, and at the price of how many false alarms."""

from collections.abc import Callable

import numpy as np

from monitor.incidents.findings import Cut
from monitor.incidents.tables import Points, Spans
from monitor.stats.arrays import Floats, Ints, Mask
from monitor.stats.ranking import shortest_threshold

_MOST_CUTS, _FEWEST_CUTS = 1000, 50
_MOST_WORK = 100_000_000  # Each cut goes through the events that it flags.


def cuts_of(
    points: Points,
    merit: Floats,
    peaks: Floats,
    outside: Mask,
    is_false: Callable[[Ints, Ints], Mask],
    gap: float,
    sign: int,
) -> list[Cut]:
    """Strictest first. `merit` is each point's score times `sign`, and `peaks` is the highest in each incident.

    `is_false` is given the first and last rows of alarms.
    """
    peaks = np.sort(peaks[peaks > -np.inf])
    levels, most = np.unique(peaks), int(np.clip(_MOST_WORK // len(points), _FEWEST_CUTS, _MOST_CUTS))
    if len(levels) > most:
        levels = levels[np.linspace(0, len(levels) - 1, most).round().astype(np.int64)]
    own = np.nan_to_num(sign * points.score, nan=-np.inf)
    ranked, ranked_outside = np.sort(own), np.sort(own[outside])
    rows, cuts = np.arange(len(points)), []
    for level in levels.tolist():
        rows = rows[merit[rows] >= level]
        goes_on = rows[1:] == rows[:-1] + 1
        if gap:
            goes_on |= points.time[rows[1:]] - points.time[rows[:-1] + 1] <= gap
        is_apart = ~goes_on | (points.entity[rows[1:]] != points.entity[rows[:-1]])
        false_alarms = np.count_nonzero(is_false(rows[np.append(True, is_apart)], rows[np.append(is_apart, True)]))
        below = int(ranked.searchsorted(level))
        cuts.append(
            Cut(
                shortest_threshold(sign * level, sign * float(ranked[below - 1] if below else -np.inf)),
                len(peaks) - int(peaks.searchsorted(level)),
                int(false_alarms),
                1 - int(ranked_outside.searchsorted(level)) / len(ranked_outside) if len(ranked_outside) else 0.0,
            )
        )
    return cuts[::-1]


def highest(merit: Floats, first: Ints, stop: Ints) -> Floats:
    """Of the rows from each `first` to before its `stop`."""
    own = (merit[begin:end].max(initial=-np.inf) for begin, end in zip(first.tolist(), stop.tolist(), strict=True))
    return np.fromiter(own, np.float64, len(first))


def spans_between(points: Points, first: Ints, last: Ints) -> Spans:
    return Spans.of(entity=points.entity[first], start=points.time[first], end=points.time[last])
