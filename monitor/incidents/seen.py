"""How many events a model has had followed, and when it had events and labels."""

import math
from typing import Any

import numpy as np
from msgspec import field, structs
from numpy.typing import ArrayLike

from monitor.codec import StoredValue, stored_as
from monitor.incidents.matching import first_overlap, merged
from monitor.incidents.tables import Points, Spans
from monitor.stats.arrays import Floats, Mask
from monitor.stats.events import NONE

_LONGEST_SILENCE, _USUAL = 7 * 86400, 4
_GAP_EVENTS, _GAP_SECONDS = 100, 600


class Seen(
    StoredValue,
    rename=stored_as("events labelled positive unnamed last_unnamed last_label after_labels gaps spells fields_since"),
    frozen=True,
):
    """The events that were followed."""

    events: int = 0
    labelled: int = 0
    positive: int = 0
    unnamed: int = 0
    last_unnamed: float = -math.inf
    last_label: float = -math.inf
    after_labels: int = 0
    gaps: Spans = field(default_factory=Spans.blank)
    """When many events went without a label."""
    spells: Spans = field(default_factory=Spans.blank)
    """When the model had events, with no silence of over a week."""
    fields_since: dict[str, float] = field(default_factory=dict)
    """For a segment field that was added later, the time after which it has everything."""

    @property
    def newest(self) -> float:
        return float(self.spells.end[-1]) if len(self.spells) else -math.inf

    @property
    def watched(self) -> Spans:
        """Long silences are left out, or one wrong date would dilute a rate. Between monthly batches they are usual."""
        spells = self.spells
        if len(spells) < _USUAL or np.median(spells.end - spells.start) > _LONGEST_SILENCE:
            return spells
        return merged(spells, _USUAL * float(np.median(spells.start[1:] - spells.end[:-1])))

    def rewound(self, time: float) -> "Seen":
        spells = merged(self.spells.capped(time, "start", "end"), _LONGEST_SILENCE)
        last = {name: min(getattr(self, name), time) for name in ("last_label", "last_unnamed")}
        return structs.replace(self, spells=spells, gaps=self.gaps.where(self.gaps.end <= time), **last)

    @property
    def labelled_until(self) -> float:
        """Infinite unless the labels have stopped."""
        return self.last_label if _is_a_gap(self.after_labels, self.newest - self.last_label) else math.inf

    def plus(self, points: Points, unnamed: int) -> "Seen":
        """`unnamed` is the number of the entity with no name, or NONE."""
        time, is_labelled = points.time, points.truth != NONE
        if not len(time):
            return self
        nameless = time[points.entity == unnamed]
        moments = np.unique(time) if np.ptp(time) > _LONGEST_SILENCE else np.array([time.min(), time.max()])
        return structs.replace(
            self._plus_labels(time, is_labelled),
            events=self.events + len(time),
            labelled=self.labelled + int(np.count_nonzero(is_labelled)),
            positive=self.positive + int(np.count_nonzero(points.truth > 0)),
            unnamed=self.unnamed + len(nameless),
            last_unnamed=float(nameless.max(initial=self.last_unnamed)),
            spells=merged(self.spells.plus(_spans(moments, moments)), _LONGEST_SILENCE),
        )

    def has_truth(self, time: Floats) -> Mask:
        """Whether labels were coming then. If not, an alarm may have been true or false."""
        return np.isnan(first_overlap(self.gaps, _spans(time, time))) & (time <= self.labelled_until)

    def seconds_until(self, time: ArrayLike) -> Floats:
        """For how long the model had been watched by then, outside the gaps in its labels."""
        own = self.watched
        watched, first, last = (
            _seconds_within(own.start, own.end, each) for each in (time, self.gaps.start, self.gaps.end)
        )
        return watched - _seconds_within(first, last, watched)

    def _plus_labels(self, time: Floats, is_labelled: Mask) -> "Seen":
        is_new = time > self.last_label
        bare, labels = np.sort(time[is_new & ~is_labelled]), time[is_new & is_labelled]
        if not len(labels):
            return structs.replace(self, after_labels=self.after_labels + len(bare))
        last, gaps = float(labels.max()), self.gaps
        if self.after_labels + len(bare) > _GAP_EVENTS:
            labels = np.append(self.last_label, np.sort(labels))
            between = np.diff(bare.searchsorted(labels), prepend=-self.after_labels)
            between[1] += between[0]
            rows = np.flatnonzero(_is_a_gap(between[1:], np.diff(labels)))
            gaps = gaps.plus(_spans(np.nextafter(labels[rows], np.inf), np.nextafter(labels[rows + 1], -np.inf)))
        return structs.replace(self, last_label=last, after_labels=int(np.count_nonzero(bare > last)), gaps=gaps)


def _is_a_gap(events: Any, seconds: Any) -> Any:
    return (events > _GAP_EVENTS) & (seconds > _GAP_SECONDS)


def _spans(start: Floats, end: Floats) -> Spans:
    return Spans.blank(len(start)).replaced(start=start, end=end)


def _seconds_within(start: Floats, end: Floats, until: ArrayLike) -> Floats:
    """Of spans that are in order, and do not overlap."""
    totals = np.cumsum(end - start)
    knots = np.column_stack((start, end)).ravel(), np.column_stack((totals - (end - start), totals)).ravel()
    return np.asarray(np.interp(np.asarray(until), *knots) if len(start) else np.zeros(np.shape(until)))
