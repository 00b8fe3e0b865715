"""The times at which a detector could not have erred. They show no recovery."""

from functools import cached_property

import numpy as np

from monitor.incidents.outcomes import CELLS, MOSTLY, TELLING_EVENTS, Kind, Outcomes, edges_by_age
from monitor.stats.arrays import Floats, Mask

_HOUR = 3600
_UNUSUAL = 3


class BlindSpots:
    """One that flags most events catches everything and hardly ends an alarm. One that gets no events raises none."""

    def __init__(self, log: Outcomes, newest: float) -> None:
        self._log, self._newest = log, newest
        edges = edges_by_age(newest)
        self._ends = np.append(edges[edges < newest], newest)

    def hide(self, time: float, outages: bool) -> bool:
        cell = int(self._ends[:-1].searchsorted(time))
        return bool(self.flags_most[cell] or (outages and self._is_outage[cell]))

    @cached_property
    def flags_most(self) -> Mask:
        """For each cell: of the events outside incidents in the hour up to its end, or in the latest few."""
        outside, flagged = (np.append(0, np.cumsum(self._count(each))) for each in (Kind.OUTSIDE, Kind.FLAGGED_OUTSIDE))
        # What a range takes back is only an estimate, and may be more than its cell had.
        outside = np.maximum.accumulate(outside)
        enough = outside.searchsorted(outside[1:] - TELLING_EVENTS, "right") - 1
        first = np.minimum(self._ends.searchsorted(self._ends - _HOUR, "right"), enough).clip(0)
        return np.asarray(flagged[1:] - flagged[first] >= MOSTLY * (outside[1:] - outside[first]).clip(TELLING_EVENTS))

    @cached_property
    def _is_outage(self) -> Mask:
        """For each cell: whether it is in a silence of over an hour, and far longer than was usual before it."""
        times = np.union1d(self._log.time[(self._log.kind == Kind.OUTSIDE) & (self._log.count > 0)], [self._newest])
        lengths, is_outage = np.diff(times), np.zeros(len(self._ends), dtype=bool)
        # Old events are pooled, which leaves gaps as wide as a cell.
        silences = lengths - 2 * (self._newest - times[:-1]) / CELLS
        for gap in np.flatnonzero(silences > _HOUR).tolist():
            # It is usual if half of the time before it went in such silences, as it does between nightly batches.
            alike = lengths[:gap][(silences[:gap] > 0) & (lengths[:gap] * _UNUSUAL > lengths[gap])].sum()
            if alike <= (times[gap] - times[0]) / 2:
                first, last = self._ends.searchsorted(times[gap : gap + 2]).tolist()
                is_outage[first + 1 : last + 1] = True
        return is_outage

    def _count(self, kind: Kind) -> Floats:
        own = self._log.where(self._log.kind == kind)
        return np.asarray(np.bincount(self._ends[:-1].searchsorted(own.time), own.count, len(self._ends)))
