"""A tally of one segment, as state formats 1 and 2 and summary format 1 stored it. These classes are frozen."""

from collections.abc import Mapping

import msgspec
import numpy as np

from monitor.stats.arrays import SEGMENT_BITS, Floats, Ints, narrowed
from monitor.stats.calibration import Calibrations
from monitor.stats.confusion import Confusion
from monitor.stats.sketch import Sketches
from monitor.stats.tally import Tally


class _Sketch(msgspec.Struct):
    low: Floats
    high: Floats
    counts: Ints
    shift: int


class _Calibration(msgspec.Struct):
    counts: Ints
    score_sums: Floats
    squared_error: float
    surprise: float
    outside: int


class _Scores(msgspec.Struct):
    sketch: _Sketch
    calibration: _Calibration


class SingleTally(msgspec.Struct):
    confusion: Confusion
    scores: dict[int, _Scores]


def combined(by_segment: Mapping[int, SingleTally]) -> Tally:
    ordered = sorted(by_segment.items())
    confusion = Confusion.merge([tally.confusion.as_segment(segment) for segment, tally in ordered])
    scores = {
        (segment << SEGMENT_BITS) + key + 1: tally.scores[key]
        for segment, tally in ordered
        for key in sorted(tally.scores)
    }
    if not scores:
        return Tally(confusion)
    keys, sketches = np.array(list(scores)), [each.sketch for each in scores.values()]
    sums = [
        np.concatenate((each.counts.ravel(), each.score_sums, [each.squared_error, each.surprise, each.outside]))
        for each in (own.calibration for own in scores.values())
    ]
    return Tally(
        confusion,
        Sketches(
            keys,
            np.array([len(each.low) for each in sketches]),
            np.array([each.shift for each in sketches]),
            np.concatenate([each.low for each in sketches]),
            np.concatenate([each.high for each in sketches]),
            narrowed(np.concatenate([each.counts for each in sketches], axis=1)),
        ),
        Calibrations(keys, np.array(sums)),
    )
